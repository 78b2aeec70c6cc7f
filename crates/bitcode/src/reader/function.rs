//! A function's block: its basic blocks, names, locations and attachments.

use ferrocast_ir::{
    Block, Body, DebugKind, GlobalId, Inst, Meta, MetaKind, Op, Shape, Symbol, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fields::{Fields, lookup, unknown};
use super::stream::{Entry, Record, Scope};
use super::types::TypeId;
use super::{Reader, Result, malformed};
use crate::codes::{block, function, metadata, name};

#[derive(Default)]
pub(super) struct Locals {
    pub function: Option<GlobalId>,
    pub body: Body,
    /// The operands of the instruction being read, and its type as the file states it.
    pub operands: Vec<Value>,
    pub stated_type: Option<TypeId>,
    /// The bundles for the next call: their tags and lengths, and their operands.
    pub bundles: Vec<u32>,
    pub bundle_operands: Vec<Value>,
    /// How many blocks the function declares, and how many are complete.
    block_count: u32,
    pub finished_blocks: u32,
    /// The instructions as attachments number them.
    instructions: Vec<Value>,
    /// The block of the last of them.
    pub last_block: Block,
    last_location: Meta,
    /// Where the instructions for an old constant expression go, if they may be made.
    pub expansion_block: Option<Block>,
    /// The instructions made for the constant at hand, by value number.
    pub expanded: FxHashMap<usize, Value>,
    /// Blocks for the instructions of a phi's constants, by the edge that they split.
    pub edge_blocks: FxHashMap<(Block, Block), Block>,
    pub temporaries: Temporaries,
}

/// The names that the reader has made up in one function.
#[derive(Clone, Default)]
pub(super) struct Temporaries {
    stems: SmallVec<[&'static str; 3]>,
    last_suffix: u32,
}

impl Reader<'_> {
    pub(super) fn body(&mut self, id: GlobalId, ty: TypeId, start: usize) -> Result<()> {
        self.locals.function = Some(id);
        let mut scope = (self.stream).enter_at(&self.module_scope, start, block::FUNCTION)?;
        let (values, nodes) = (self.values.count(), self.metadata.count());
        let signature = self.module.types.signature(self.types.get(ty));
        self.locals.body = Body::new(signature.map_or(&[], |parts| parts.1));
        // An index may give many functions one body, so each reading is paid for.
        let length = (scope.end - self.stream.bits.at) / 32;
        self.spend(self.locals.body.parameter_count() + length)?;
        for parameter in self.locals.body.parameters() {
            let stated = self.types.part(ty, parameter.index() + 1);
            self.values.push(parameter, Some(stated));
        }
        let mut record = std::mem::take(&mut self.record);
        loop {
            match self.stream.next(&mut scope, &mut record)? {
                Entry::End => break,
                Entry::Record(function::BLOCK_COUNT) => self.blocks(&scope, record.fields())?,
                Entry::Record(code) => self.statement(code, record.fields())?,
                Entry::Block(inner) => match inner.id {
                    block::CONSTANTS => self.constant_block(inner, &mut record)?,
                    block::METADATA => self.metadata_block(inner, &mut record)?,
                    block::ATTACHMENTS => self.attachment_block(id, inner, &mut record)?,
                    block::NAMES if self.options.keep_names => self.names(inner, &mut record)?,
                    _ => self.stream.skip(&inner),
                },
            }
        }
        self.record = record;
        self.values.truncate(values);
        self.metadata.truncate(nodes);
        self.finish_body(id)
    }

    fn finish_body(&mut self, id: GlobalId) -> Result<()> {
        if self.locals.block_count == 0 || self.locals.finished_blocks != self.locals.block_count {
            return malformed("a function does not have the blocks that it declares");
        }
        if !self.values.forward.is_empty() {
            return malformed("a value is used but never defined");
        }
        if !self.locals.edge_blocks.is_empty() {
            self.split_edges();
        }
        let mut locals = std::mem::take(&mut self.locals);
        locals.instructions.clear();
        (self.locals.operands, self.locals.instructions) = (locals.operands, locals.instructions);
        let function = self.module[id].function_mut().expect("it has a body");
        (function.body, function.is_deferred) = (Some(Box::new(locals.body)), false);
        Ok(())
    }

    fn blocks(&mut self, scope: &Scope, mut fields: Fields) -> Result<()> {
        let (count, locals) = (fields.index()?, &mut self.locals);
        if locals.block_count != 0 || count == 0 || count > self.stream.room(scope).min(1 << 29) {
            return malformed("a function declares an impossible number of blocks");
        }
        locals.block_count = count as u32;
        locals.body.blocks.resize_with(count, Default::default);
        locals.body.order.extend((0..count as u32).map(Block));
        Ok(())
    }

    #[inline]
    pub(super) fn block(&self, number: u64) -> Result<Block> {
        match number < self.locals.block_count.into() {
            true => Ok(Block(number as u32)),
            false => unknown("block", number),
        }
    }

    #[inline]
    pub(super) fn block_operand(&mut self, fields: &mut Fields) -> Result<()> {
        let block = self.block(fields.number()?)?;
        self.locals.operands.push(block.into());
        Ok(())
    }

    #[inline]
    fn statement(&mut self, code: u32, fields: Fields) -> Result<()> {
        match code {
            function::LOCATION | function::SAME_LOCATION => {
                if code == function::LOCATION {
                    self.locals.last_location = self.location(fields)?;
                }
                let last = self.last_instruction()?;
                self.locals.body[last].location = self.locals.last_location;
                return Ok(());
            }
            function::DEBUG_VALUE..=function::DEBUG_DECLARE_VALUE => {
                return self.debug_record(code, fields);
            }
            function::BLOCK_ADDRESS_USERS => return Ok(()),
            _ => {}
        }
        let block = self.block(self.locals.finished_blocks.into())?;
        self.locals.expansion_block = Some(block);
        self.locals.operands.clear();
        if code == function::BUNDLE {
            return self.bundle(fields);
        }
        let mut inst = self.instruction(code, fields)?;
        inst.origin = self.options.start;
        let value = self.define_value(inst)?;
        let locals = &mut self.locals;
        if !locals.bundles.is_empty() {
            return malformed("an operand bundle is not followed by a call");
        }
        locals.body[block].insts.push(value);
        locals.instructions.push(value);
        locals.last_block = block;
        locals.finished_blocks += u32::from(inst.op.is_terminator());
        Ok(())
    }

    #[inline]
    fn define_value(&mut self, inst: Inst) -> Result<Value> {
        let stated = self.locals.stated_type.take();
        let Locals { body, operands, .. } = &mut self.locals;
        if inst.ty == Type::VOID {
            return Ok(body.create(inst, operands));
        }
        let forward = &mut self.values.forward;
        let number = self.values.numbered.len() as u32;
        let value = match (!forward.is_empty()).then(|| forward.remove(&number)) {
            Some(Some(slot)) if body[slot].ty != inst.ty => {
                return malformed("a value is used with one type and defined with another");
            }
            Some(Some(slot)) => {
                body.rewrite(slot, inst, operands);
                slot
            }
            _ => body.create(inst, operands),
        };
        self.values.push(value, stated);
        Ok(value)
    }

    pub(super) fn last_instruction(&self) -> Result<Value> {
        match self.locals.instructions.last() {
            Some(&last) => Ok(last),
            None => malformed("debug information comes before any instruction"),
        }
    }

    fn location(&mut self, mut fields: Fields) -> Result<Meta> {
        let (line, column) = (fields.number()? as u32, fields.number()?);
        let scope = self.metadata.node(fields.number()?.wrapping_sub(1))?;
        let inlined_at = self.metadata.optional(fields.number()?)?;
        let numbers = [
            line.into(),
            if column > 0xffff { 0 } else { column },
            0,
            0,
            fields.or_zero() & 1,
            fields.or_zero(),
            fields.or_zero() & 0xff,
        ];
        let operands = [Meta::NONE, Meta::NONE, scope, inlined_at];
        let shape = Shape::Debug(DebugKind::Location);
        Ok(self.module.metadata.intern(shape, &operands, &numbers))
    }

    fn names(&mut self, mut scope: Scope, record: &mut Record) -> Result<()> {
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            let mut fields = record.fields();
            let (number, symbol) = (fields.number()?, self.name(&fields.text())?);
            if code == name::BLOCK {
                let block = self.block(number)?;
                self.locals.body[block].name = symbol;
            } else if number >= self.values.count() as u64 {
                return unknown("value", number);
            } else if self.values.known(number as usize).is_local() {
                (self.locals.body).set_name(self.values.known(number as usize), symbol);
            }
        }
        Ok(())
    }

    fn attachment_block(
        &mut self,
        id: GlobalId,
        mut scope: Scope,
        record: &mut Record,
    ) -> Result<()> {
        while let Some(code) = self.stream.next_record(&mut scope, record)? {
            let mut fields = record.fields();
            if code != metadata::ATTACHMENT {
                continue;
            }
            if fields.len().is_multiple_of(2) {
                let items = self.attachments(fields)?;
                self.module[id].attachments = self.module.metadata.make_attachments(&items);
                continue;
            }
            let value = *lookup(&self.locals.instructions, fields.number()?, "instruction")?;
            let mut items = self.attachments(fields)?;
            items.sort_by_key(|item| item.0);
            items.dedup_by_key(|item| item.0);
            if let Some(&(MetaKind::DBG, location)) = items.first() {
                self.locals.body[value].location = location;
                items.remove(0);
            }
            if self.locals.body[value].op != Op::DebugRecord {
                self.locals.body[value].attachments = self.module.metadata.make_attachments(&items);
            }
        }
        Ok(())
    }

    /// Names a new value or block as LLVM does: a stem that is taken gets the next suffix.
    pub(super) fn temporary_name(&mut self, stem: &'static str) -> Symbol {
        let made = &mut self.locals.temporaries;
        if !self.options.keep_names {
            Symbol::EMPTY
        } else if made.stems.contains(&stem) {
            made.last_suffix += 1;
            (self.module.symbols).intern(format!("{stem}{}", made.last_suffix))
        } else {
            made.stems.push(stem);
            self.module.symbols.intern(stem)
        }
    }

    /// Puts each of the edge blocks on its edge, just before the block that it leads to.
    fn split_edges(&mut self) {
        let Locals {
            body, edge_blocks, ..
        } = &mut self.locals;
        for from in body.order.clone() {
            let terminator = body.terminator(from);
            for operand in body.operands_mut(terminator) {
                let edge = operand
                    .as_block()
                    .and_then(|to| edge_blocks.get(&(from, to)));
                *operand = edge.map_or(*operand, |&edge| edge.into());
            }
            for phi in body.phis(from).to_vec() {
                let mut seen = rustc_hash::FxHashSet::default();
                body.retain_incoming(phi, |source| {
                    !edge_blocks.contains_key(&(source, from)) || seen.insert(source)
                });
                for operand in body.operands_mut(phi).iter_mut().skip(1).step_by(2) {
                    let edge = edge_blocks.get(&(operand.block(), from));
                    *operand = edge.map_or(*operand, |&edge| edge.into());
                }
            }
        }
        let mut places: Vec<_> = body.order.iter().map(|&b| (b, u32::MAX, b)).collect();
        let mut edges: Vec<_> = edge_blocks.iter().map(|(e, &b)| (e.1, b.0, b)).collect();
        edges.sort_unstable();
        for &(to, _, edge) in &edges {
            let mut branch = Inst::new(Op::Br, Type::VOID);
            branch.origin = self.options.start;
            body.append(edge, branch, &[to.into()]);
        }
        places.extend(edges);
        places.sort_unstable();
        body.order = places.into_iter().map(|place| place.2).collect();
    }
}
