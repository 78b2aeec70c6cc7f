//! A function's block: its constants, local metadata, instructions, names and attachments.

use ferrocast_ir::{
    Body, Diagnostic, GlobalId, Meta, Op, RecordKind, Symbol, Type, Value, ValueKind,
};
use rustc_hash::FxHashMap;

use super::Writer;
use crate::codes::{block, function, metadata, name};

#[derive(Default)]
pub(super) struct Locals {
    /// The number of each argument and result, and of each block.
    pub values: Vec<u32>,
    pub blocks: Vec<u32>,
    /// The number that the next result gets.
    pub next: u32,
    /// The numbers as metadata of the values that are described.
    described: FxHashMap<Value, u64>,
    /// The number of each debug record's `DIArgList`.
    lists: FxHashMap<Value, u64>,
}

pub(super) fn block_numbers(body: &Body) -> Vec<u32> {
    let mut numbers = vec![0; body.blocks.len()];
    for (number, block) in (0..).zip(&body.order) {
        numbers[block.index()] = number;
    }
    numbers
}

impl Writer<'_> {
    pub(super) fn function_block(&mut self, id: GlobalId, body: &Body) -> Result<(), Diagnostic> {
        let shared = self.constants.count();
        self.number_locals(body);
        self.out.enter(block::FUNCTION);
        (self.out).record(function::BLOCK_COUNT, &[body.order.len() as u64]);
        self.constant_block(shared);
        self.local_metadata(body);
        let (mut records, mut last_location) = (Vec::new(), Meta::NONE);
        for value in body.instructions() {
            let inst = &body[value];
            let is_needed = inst.location.is_some() || inst.op == Op::DebugRecord;
            if is_needed && self.module.metadata.as_location(inst.location).is_none() {
                let message = "bitcode needs a `DILocation` as this instruction's `!dbg`";
                return Err(Diagnostic::new(inst.origin, message));
            }
            if inst.op == Op::DebugRecord {
                records.push(value);
                continue;
            }
            let code = self.instruction(body, value)?;
            self.emit(code);
            self.locals.next += u32::from(inst.ty != Type::VOID);
            if inst.location.is_some() {
                self.location(inst.location, &mut last_location);
            }
            for record in records.drain(..) {
                self.debug_record(body, record);
            }
        }
        self.names(body);
        self.attachments(id, body);
        self.out.leave();
        self.constants.truncate(shared);
        Ok(())
    }

    fn number_locals(&mut self, body: &Body) {
        let first = (self.globals.len() + self.constants.count()) as u32;
        self.constants.start_function(body.parameter_count());
        let shared = self.constants.count();
        for value in body.instructions() {
            for constant in body.operands(value).iter().filter_map(|v| v.as_const()) {
                self.number_constant(constant);
            }
            if body[value].op == Op::ShuffleVector {
                let mask = self.mask(body[value].ty, body[value].indices());
                self.number_constant(mask);
            }
        }
        let next = first + (body.parameter_count() + self.constants.count() - shared) as u32;
        let mut values = vec![0; body.value_count()];
        let results = body.instructions().filter(|&v| body[v].ty != Type::VOID);
        for (value, number) in body.parameters().zip(first..).chain(results.zip(next..)) {
            values[value.index()] = number;
        }
        self.locals = Locals {
            values,
            blocks: block_numbers(body),
            next,
            ..Locals::default()
        };
    }

    pub(super) fn value_number(&self, value: Value) -> u32 {
        match value.kind() {
            ValueKind::Local(index) => self.locals.values[index as usize],
            ValueKind::Const(constant) => self.constant_number(constant) as u32,
            ValueKind::Block(block) => self.locals.blocks[block.index()],
            ValueKind::Meta(node) => self.metadata.number(node) as u32,
        }
    }

    /// The number of an operand that stands as metadata.
    pub(super) fn described_number(&self, value: Value) -> u64 {
        (value.as_meta()).map_or_else(
            || self.locals.described[&value],
            |n| self.metadata.number(n),
        )
    }

    /// Gives a number as metadata to each value that a debug record or a call describes.
    fn local_metadata(&mut self, body: &Body) {
        let (module, mut described, mut lists) = (self.module, Vec::new(), Vec::new());
        for value in body.instructions() {
            if body[value].op == Op::DebugRecord {
                described.extend(body.operands(value));
                lists.extend(body[value].has_argument_list().then_some(value));
            } else if body[value].op.is_call() {
                let signature = module
                    .types
                    .signature(module.call_site(&body[value]).signature);
                let pairs = signature.iter().flat_map(|s| s.1).zip(body.operands(value));
                described.extend(pairs.filter(|p| *p.0 == Type::METADATA).map(|p| *p.1));
            }
        }
        described.retain(|value: &Value| value.as_meta().is_none());
        if described.is_empty() && lists.is_empty() {
            return;
        }
        self.out.enter(block::METADATA);
        let mut next = self.metadata.count();
        for value in described {
            if *self.locals.described.entry(value).or_insert(next) == next {
                self.push_type(module.type_of(body, value));
                self.record.push(self.value_number(value).into());
                self.emit(metadata::VALUE);
                next += 1;
            }
        }
        for (record, number) in lists.into_iter().zip(next..) {
            for &value in &body.operands(record)[body[record].record_kind().fixed_operands()..] {
                self.record.push(self.described_number(value));
            }
            self.emit(metadata::ARGUMENT_LIST);
            self.locals.lists.insert(record, number);
        }
        self.out.leave();
    }

    fn location(&mut self, location: Meta, last: &mut Meta) {
        if std::mem::replace(last, location) == location {
            return self.emit(function::SAME_LOCATION);
        }
        let pool = &self.module.metadata;
        self.record
            .extend([0, 1].map(|at| pool.number(location, at)));
        self.push_nodes(&[2, 3].map(|at| pool.operand(location, at)));
        self.record
            .extend([4, 5, 6].map(|at| pool.number(location, at)));
        self.emit(function::LOCATION);
    }

    fn debug_record(&mut self, body: &Body, record: Value) {
        let (kind, operands) = (body[record].record_kind(), body.operands(record));
        self.record
            .push(self.metadata.number(body[record].location));
        let (code, positions): (_, &[usize]) = match kind {
            RecordKind::Value => (function::DEBUG_VALUE, &[0, 1, 2]),
            RecordKind::Declare => (function::DEBUG_DECLARE, &[0, 1, 2]),
            RecordKind::DeclareValue => (function::DEBUG_DECLARE_VALUE, &[0, 1, 2]),
            RecordKind::Assign => (function::DEBUG_ASSIGN, &[0, 1, 5, 2, 4, 3]),
            RecordKind::Label => (function::DEBUG_LABEL, &[0]),
        };
        for &position in positions {
            self.record.push(match self.locals.lists.get(&record) {
                Some(&list) if position == kind.fixed_operands() => list,
                _ => self.described_number(operands[position]),
            });
        }
        self.emit(code);
    }

    fn names(&mut self, body: &Body) {
        let values = body.parameters().chain(body.instructions());
        let values = values.filter(|&value| body[value].ty != Type::VOID);
        let values = values.map(|value| (name::VALUE, value, body.name(value)));
        let blocks = (body.order.iter()).map(|&b| (name::BLOCK, Value::from(b), body[b].name));
        let mut named = (values
            .chain(blocks)
            .filter(|entry| entry.2 != Symbol::EMPTY))
        .peekable();
        if named.peek().is_none() {
            return;
        }
        self.out.enter(block::NAMES);
        for (code, value, name) in named {
            let number = self.value_number(value).into();
            self.out.text(code, &[number], &self.module.symbols[name]);
        }
        self.out.leave();
    }

    fn attachments(&mut self, id: GlobalId, body: &Body) {
        let instructions = body
            .instructions()
            .filter(|&v| body[v].op != Op::DebugRecord);
        let numbered = (0..)
            .zip(instructions)
            .map(|(at, v)| (Some(at), body[v].attachments));
        let all = [(None, self.module[id].attachments)]
            .into_iter()
            .chain(numbered);
        let mut attached = all.filter(|(_, list)| !list.is_none()).peekable();
        if attached.peek().is_none() {
            return;
        }
        self.out.enter(block::ATTACHMENTS);
        for (number, list) in attached {
            self.record.extend::<Option<u64>>(number);
            self.push_attachments(list);
            self.emit(metadata::ATTACHMENT);
        }
        self.out.leave();
    }
}
