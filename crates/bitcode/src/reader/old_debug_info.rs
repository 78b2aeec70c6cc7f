//! Brings the debug nodes of older releases to the form that LLVM 22 writes.

use std::borrow::Cow;

use ferrocast_ir::{DebugKind, Meta, MetaKind, Metadata, Op, RecordKind, Shape, Value, limits};
use rustc_hash::FxHashMap;

use super::debug_info::Node;
use super::fields::unknown;
use super::{Reader, Result, malformed};
use crate::debug_layouts::Layout;
use crate::encodings::encode_signed;

const DW_OP_DEREF: u64 = 0x06;
const DW_OP_CONSTU: u64 = 0x10;
const DW_OP_MINUS: u64 = 0x1c;
const DW_OP_PLUS: u64 = 0x22;
const DW_OP_PLUS_UCONST: u64 = 0x23;
const DW_OP_BIT_PIECE: u64 = 0x9d;
const DW_OP_STACK_VALUE: u64 = 0x9f;
const DW_OP_FRAGMENT: u64 = 0x1000;

/// The mark of a main program, in a subprogram's `flags` and now in its `spFlags`.
const OLD_MAIN: u64 = 1 << 21;
const MAIN: u64 = 1 << 8;

/// What can be mended only when every node has been read.
#[derive(Default)]
pub(super) struct OldDebugInfo {
    /// Composite types that other nodes may name by their identifier.
    identified_types: Vec<Meta>,
    /// Each compile unit that lists its subprograms, and that list.
    subprogram_lists: Vec<(Meta, Meta)>,
    /// Each subprogram that names its function, and that constant.
    described_functions: Vec<(Meta, Meta)>,
    /// Each global variable from before `DIGlobalVariableExpression`, and what it describes.
    variables: Vec<(Meta, Meta)>,
    /// Whether the declaration of an argument may start with a needless dereference.
    has_old_declarations: bool,
}

/// Once, the lowest bit said that the rest is inverted.
fn unrotated(number: u64) -> u64 {
    match number & 1 {
        0 => number >> 1,
        _ => !(number >> 1),
    }
}

impl Reader<'_> {
    /// The record in today's layout. Operands that it has no number for go straight into `node`.
    pub(super) fn current_record<'r>(
        &mut self,
        slot: Meta,
        layout: &Layout,
        record: &'r [u64],
        node: &mut Node,
    ) -> Result<Cow<'r, [u64]>> {
        let (marks, version) = (record[0], record[0] >> 1);
        let without = |position: usize| [&record[..position], &record[position + 1..]].concat();
        let with_gap = |position: usize| [&record[..position], &[0], &record[position..]].concat();
        Ok(Cow::Owned(match (layout.kind, record) {
            (DebugKind::Subrange, &[_, count, lower]) if version < 2 => {
                *node.operand("lowerBound") = self.number_node(unrotated(lower));
                *node.operand("count") = match version {
                    0 => self.number_node(count),
                    _ => self.metadata.optional(count)?,
                };
                vec![marks]
            }
            (DebugKind::Enumerator, &[_, value, name]) if marks & 4 == 0 => {
                vec![marks, 64, name, encode_signed(unrotated(value) as i64)]
            }
            (DebugKind::StringType, _) if record.len() == 8 => with_gap(5),
            (DebugKind::TemplateValue, _) if record.len() == 5 => with_gap(4),
            (DebugKind::Module, _) if record.len() < 8 => with_gap(1).into_iter().take(7).collect(),
            (DebugKind::Namespace, &[_, scope, _, name, _]) => vec![marks, scope, name],
            (DebugKind::LocalVariable, _) if marks & 2 == 0 && record.len() > 8 => {
                without(1)[..8].to_vec()
            }
            // A line means nothing without the file, which came later.
            (DebugKind::ImportedEntity, &[_, tag, scope, entity, _, name]) => {
                vec![marks, tag, scope, entity, 0, name]
            }
            (DebugKind::Subprogram, _) if marks & 4 == 0 => self.old_subprogram(slot, record)?,
            (DebugKind::Subprogram, _) if record.get(11).is_some_and(|f| f & OLD_MAIN != 0) => {
                let mut moved = record.to_vec();
                (moved[9], moved[11]) = (record[9] | MAIN, record[11] & !OLD_MAIN);
                moved
            }
            (DebugKind::GlobalVariable, _) if version < 2 && record.len() >= 11 => {
                if version == 0 {
                    let described = self.metadata.optional(record[9])?;
                    self.metadata.old.variables.push((slot, described));
                }
                let align = record.get(11).copied().unwrap_or(0);
                [&record[..9], &[record[10], 0, align]].concat()
            }
            _ => {
                self.note_old_links(slot, layout.kind, record)?;
                return Ok(Cow::Borrowed(record));
            }
        }))
    }

    fn note_old_links(&mut self, slot: Meta, kind: DebugKind, record: &[u64]) -> Result<()> {
        match kind {
            DebugKind::CompositeType if record[0] & 2 == 0 => {
                self.metadata.old.identified_types.push(slot);
            }
            DebugKind::CompileUnit if let Some(&list @ 1..) = record.get(11) => {
                let list = self.metadata.optional(list)?;
                self.metadata.old.subprogram_lists.push((slot, list));
            }
            _ => {}
        }
        Ok(())
    }

    /// Before LLVM 8, four fields held what `spFlags` now does.
    fn old_subprogram(&mut self, slot: Meta, record: &[u64]) -> Result<Vec<u64>> {
        if record.len() < 18 {
            return malformed("a record has too few operands");
        }
        let bit = |position: usize, shift: u32| u64::from(record[position] != 0) << shift;
        let main = if record[13] & OLD_MAIN != 0 { MAIN } else { 0 };
        let flags = record[11] & 3 | bit(7, 2) | bit(8, 3) | bit(14, 4) | main;
        let (mut unit, rest) = match record.len() {
            18 => (0, &record[15..]),
            _ => (record[15], &record[16..]),
        };
        if record[0] & 2 == 0 && unit != 0 {
            let function = self.metadata.optional(std::mem::take(&mut unit))?;
            self.metadata.old.described_functions.push((slot, function));
        }
        let middle = [flags, record[12], record[13] & !OLD_MAIN, unit];
        Ok([&record[..7], &record[9..11], &middle, rest].concat())
    }

    pub(super) fn current_expression(&mut self, version: u64, written: &[u64]) -> Result<Vec<u64>> {
        let mut elements = written.to_vec();
        let fragment = elements.len().checked_sub(3);
        match version {
            3 => return Ok(elements),
            4.. => return unknown("version of `DIExpression`", version),
            0 if let Some(at) = fragment.filter(|&at| elements[at] == DW_OP_BIT_PIECE) => {
                elements[at] = DW_OP_FRAGMENT;
            }
            _ => {}
        }
        if version < 2 {
            self.metadata.old.has_old_declarations = true;
            if elements.first() == Some(&DW_OP_DEREF) {
                let end = fragment.filter(|&at| elements[at] == DW_OP_FRAGMENT);
                elements[..end.unwrap_or(written.len())].rotate_left(1);
            }
        }
        // `plus` and `minus` took their second operand as an argument.
        let (mut rest, mut upgraded) = (&elements[..], Vec::new());
        while let Some((&operation, after)) = rest.split_first() {
            let count = match operation {
                DW_OP_CONSTU | DW_OP_PLUS | DW_OP_MINUS => 1,
                DW_OP_FRAGMENT => 2,
                _ => 0,
            };
            let arguments;
            (arguments, rest) = after.split_at(count.min(after.len()));
            upgraded.push(match operation {
                DW_OP_PLUS => DW_OP_PLUS_UCONST,
                DW_OP_MINUS => DW_OP_CONSTU,
                _ => operation,
            });
            upgraded.extend(arguments);
            upgraded.extend((operation == DW_OP_MINUS).then_some(DW_OP_MINUS));
        }
        Ok(upgraded)
    }

    pub(super) fn finish_old_debug_info(&mut self) {
        let old = std::mem::take(&mut self.metadata.old);
        if !old.identified_types.is_empty() {
            self.resolve_type_names(&old.identified_types);
        }
        let pool = &mut self.module.metadata;
        let unit = DebugKind::Subprogram.field("unit").expect("a field");
        let lists: FxHashMap<Meta, Meta> = (old.subprogram_lists.into_iter())
            .map(|(unit, list)| (list, unit))
            .collect();
        for (list, compile_unit) in lists {
            for subprogram in pool.as_tuple(list).unwrap_or_default().to_vec() {
                if pool.debug_kind(subprogram) == Some(DebugKind::Subprogram) {
                    pool.set_operand(subprogram, unit, compile_unit);
                }
            }
        }
        for (subprogram, function) in old.described_functions {
            self.attach_description(function, subprogram, true);
        }
        self.move_local_imports();
        if !old.variables.is_empty() {
            self.wrap_variables(&old.variables);
        }
        if old.has_old_declarations {
            self.drop_dereferences();
        }
    }

    /// Attaches `node` as `!dbg` if `subject` is a function or variable, as `is_function` asks.
    fn attach_description(&mut self, subject: Meta, node: Meta, is_function: bool) -> Option<()> {
        let module = &mut self.module;
        let id = module.as_global(module.metadata.as_const(subject)?.into())?;
        let fits = match is_function {
            true => module[id].body().is_some(),
            false => module[id].variable().is_some(),
        };
        let mut items = (module.metadata.attachments(module[id].attachments)).to_vec();
        items.retain(|item| !is_function || item.0 != MetaKind::DBG);
        items.push((MetaKind::DBG, node));
        (fits && items.len() <= limits::NESTING)
            .then(|| module[id].attachments = module.metadata.make_attachments(&items))
    }

    /// Before LLVM 3.9 a string could stand for the type that has it as its identifier.
    fn resolve_type_names(&mut self, types: &[Meta]) {
        const FORWARD_DECLARATION: u64 = 4;
        let pool = &mut self.module.metadata;
        let mut by_name = FxHashMap::default();
        for wanted in [0, FORWARD_DECLARATION] {
            for &ty in types {
                if pool.number_field(ty, "flags") & FORWARD_DECLARATION == wanted {
                    by_name.entry(pool.field(ty, "identifier")).or_insert(ty);
                }
            }
        }
        by_name.remove(&Meta::NONE);
        let mut resolved_lists = FxHashMap::default();
        for node in (0..pool.count() as u32).map(Meta) {
            let fields = pool.debug_kind(node).map_or(&[][..], DebugKind::fields);
            for (index, field) in fields.iter().enumerate() {
                let operand = pool.operand(node, index);
                let resolved = match field.name {
                    "scope" | "baseType" | "extraData" | "vtableHolder" | "containingType"
                    | "type" | "entity" => by_name.get(&operand).copied(),
                    "types" if pool.shape(operand) == Shape::Tuple => {
                        Some(*resolved_lists.entry(operand).or_insert_with(|| {
                            let resolve = |ty| *by_name.get(ty).unwrap_or(ty);
                            let list: Vec<_> = pool.operands(operand).iter().map(resolve).collect();
                            pool.tuple(&list)
                        }))
                    }
                    _ => None,
                };
                if let Some(resolved) = resolved {
                    pool.set_operand(node, index, resolved);
                }
            }
        }
    }

    /// Before LLVM 4 a variable named its global, and units and globals named the variable.
    fn wrap_variables(&mut self, variables: &[(Meta, Meta)]) {
        let shape = Shape::Debug(DebugKind::GlobalVariableExpression);
        let mut wrappers = FxHashMap::default();
        for &(variable, described) in variables {
            let module = &mut self.module;
            let constant = module.metadata.as_const(described);
            let number = constant.and_then(|constant| module.as_int(constant.into()));
            let elements = number.map(|number| [DW_OP_CONSTU, number as u64, DW_OP_STACK_VALUE]);
            let elements = elements.as_ref().map_or(&[][..], |elements| elements);
            let expression = match module.metadata.shape(described) {
                Shape::Expression => described,
                _ => module.metadata.intern(Shape::Expression, &[], elements),
            };
            let wrapper = (module.metadata).push(shape, true, &[variable, expression], &[]);
            let has_expression = number.is_some() || expression == described;
            self.attach_description(described, wrapper, false);
            wrappers.insert(variable, (wrapper, has_expression));
        }
        let pool = &mut self.module.metadata;
        let wrap = |pool: &mut Metadata, node: Meta| match wrappers.get(&node) {
            Some(&(wrapper, true)) => wrapper,
            Some(_) => {
                let empty = pool.intern(Shape::Expression, &[], &[]);
                pool.push(shape, true, &[node, empty], &[])
            }
            None => node,
        };
        let units = pool.named("llvm.dbg.cu").iter();
        let mut lists: Vec<Meta> = units.map(|&unit| pool.field(unit, "globals")).collect();
        lists.sort_unstable();
        lists.dedup();
        for list in lists {
            for index in 0..pool.as_tuple(list).map_or(0, <[_]>::len) {
                let wrapped = wrap(pool, pool.operand(list, index));
                pool.set_operand(list, index, wrapped);
            }
        }
        for id in self.module.listed_globals() {
            let (attachments, pool) = (self.module[id].attachments, &mut self.module.metadata);
            let mut items = pool.attachments(attachments).to_vec();
            for item in items.iter_mut().filter(|item| item.0 == MetaKind::DBG) {
                item.1 = wrap(pool, item.1);
            }
            self.module[id].attachments = pool.make_attachments(&items);
        }
    }

    /// Before LLVM 17 a compile unit also listed what its functions import.
    fn move_local_imports(&mut self) {
        let pool = &mut self.module.metadata;
        let mut moved: FxHashMap<Meta, Vec<Meta>> = FxHashMap::default();
        let (mut order, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
        for unit in pool.named("llvm.dbg.cu").to_vec() {
            let list = pool.field(unit, "imports");
            if !seen.insert(list) {
                continue;
            }
            let mut imports = pool.as_tuple(list).unwrap_or_default().to_vec();
            let count = imports.len();
            imports.retain(|&import| {
                let owner = enclosing_subprogram(pool, import);
                order.extend(owner.filter(|owner| !moved.contains_key(owner)));
                owner
                    .map(|owner| moved.entry(owner).or_default().push(import))
                    .is_none()
            });
            if imports.len() < count {
                set_list(pool, unit, "imports", &imports);
            }
        }
        for subprogram in order {
            let retained = pool.operands(pool.field(subprogram, "retainedNodes"));
            let all = [retained, &moved[&subprogram]].concat();
            set_list(pool, subprogram, "retainedNodes", &all);
        }
    }

    fn drop_dereferences(&mut self) {
        for id in self.module.defined_functions() {
            let mut body = self.module.take_body(id).expect("a defined function");
            for value in body.instructions().collect::<Vec<Value>>() {
                if body.is(value, Op::DebugRecord)
                    && body[value].record_kind() == RecordKind::Declare
                    && let &[_, expression, address] = body.operands(value)
                    && body.is(address, Op::Argument)
                    && let Some(expression) = expression.as_meta()
                    && let [DW_OP_DEREF, rest @ ..] = self.module.metadata.numbers(expression)
                {
                    let rest = rest.to_vec();
                    let shorter = (self.module.metadata).intern(Shape::Expression, &[], &rest);
                    body.operands_mut(value)[1] = shorter.into();
                }
            }
            self.module.put_body(id, body);
        }
    }
}

fn enclosing_subprogram(pool: &Metadata, node: Meta) -> Option<Meta> {
    let outer = |&node: &Meta| {
        let scope = pool.field(node, "scope");
        pool.debug_kind(scope)?.is_local_scope().then_some(scope)
    };
    let mut scopes = std::iter::successors(outer(&node), outer).take(limits::NESTING);
    scopes.find(|&scope| pool.debug_kind(scope) == Some(DebugKind::Subprogram))
}

fn set_list(pool: &mut Metadata, node: Meta, name: &str, elements: &[Meta]) {
    if let Some(index) = pool.debug_kind(node).and_then(|kind| kind.field(name)) {
        let list = pool.tuple(elements);
        pool.set_operand(node, index, list);
    }
}
