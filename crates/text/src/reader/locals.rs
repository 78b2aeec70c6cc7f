//! A function's body: its blocks, and the names of its values.
//!
//! A value that is used before its definition gets its slot at once, holding an `Op::Argument`
//! beyond the parameters, which the definition overwrites.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use ferrocast_ir::{Block, Body, GlobalId, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::Reader;
use super::cursor::{Name, Result, fail_at};
use super::numbering::Numbering;

/// Room for this many names spares most functions the growth of the table.
const FIRST_NAMES: usize = 400;

/// The labels of a function that `blockaddress` may name, and where each was first named.
#[derive(Clone, Default)]
struct Labels<'a> {
    blocks: FxHashMap<Name<'a>, (Block, usize)>,
    /// Whether the body has been read.
    complete: bool,
}

#[derive(Clone, Default)]
pub(super) struct LocalScope<'a> {
    /// The function being read.
    pub function: Option<GlobalId>,
    pub body: Body,
    named: FxHashMap<Cow<'a, [u8]>, Value>,
    numbered: Numbering<Value>,
    next_number: u32,
    /// How many values and blocks are used and not yet defined.
    undefined: usize,
    /// For each block, where it was first used if it is not yet defined.
    block_uses: Vec<Option<usize>>,
    /// The instructions of the block being read.
    block: Vec<Value>,
    labels: FxHashMap<GlobalId, Labels<'a>>,
    /// Whether labels outlive their function. Only `blockaddress` needs that, so the first reading
    /// of a file does without, and fails if there is one for an earlier function.
    pub keeps_labels: bool,
}

impl<'a> LocalScope<'a> {
    /// Whether one function may name the blocks of another.
    pub fn shares_labels(&self) -> bool {
        !self.labels.is_empty()
    }

    #[inline(always)]
    fn find(&self, name: &Name<'a>) -> Option<Value> {
        match name {
            Name::Number(number) => self.numbered.get(*number),
            Name::Text(text) => self.named.get(text).copied(),
        }
    }

    fn bind(&mut self, name: Name<'a>, value: Value) {
        match name {
            Name::Number(number) => self.numbered.insert(number, value),
            Name::Text(text) => drop(self.named.insert(text, value)),
        }
    }

    fn bindings(&self) -> impl Iterator<Item = (Name<'a>, Value)> {
        let named = self
            .named
            .iter()
            .map(|(text, &value)| (Name::Text(text.clone()), value));
        named.chain(
            self.numbered
                .iter()
                .map(|(number, value)| (Name::Number(number), value)),
        )
    }

    /// Binds `name`, or the next number, to `fresh`; if it is already bound, returns that instead.
    #[inline(always)]
    fn declare(
        &mut self,
        name: Option<Name<'a>>,
        offset: usize,
        fresh: Value,
    ) -> Result<Option<Value>> {
        let number = match name {
            Some(Name::Text(text)) if !text.is_empty() => {
                return Ok(match self.named.entry(text) {
                    Entry::Occupied(entry) => Some(*entry.get()),
                    Entry::Vacant(entry) => {
                        entry.insert(fresh);
                        None
                    }
                });
            }
            Some(Name::Number(number)) => number,
            _ => self.next_number,
        };
        if number < self.next_number || number == u32::MAX {
            return fail_at(
                offset,
                format!("the number here must be {} or more", self.next_number),
            );
        }
        self.next_number = number + 1;
        let earlier = self.numbered.get(number);
        if earlier.is_none() {
            self.numbered.insert(number, fresh);
        }
        Ok(earlier)
    }

    fn forward_block(&mut self, name: Name<'a>, offset: usize) -> Block {
        let block = self.body.new_block();
        self.block_uses.push(Some(offset));
        self.undefined += 1;
        self.bind(name, block.into());
        block
    }

    /// Where `value` was first used, if it is still undefined.
    fn first_use(&self, value: Value, reader: &Reader) -> Option<usize> {
        match value.as_block() {
            Some(block) => self.block_uses[block.index()],
            None => self
                .is_placeholder(value)
                .then(|| reader.offset(self.body[value].origin)),
        }
    }

    fn is_placeholder(&self, value: Value) -> bool {
        self.body.is(value, Op::Argument) && value.index() >= self.body.parameter_count()
    }
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        match self.cursor.peek() {
            b'%' => self.local(ty),
            _ => Ok(self.constant(ty)?.into()),
        }
    }

    #[inline]
    pub(super) fn typed_value(&mut self) -> Result<(Value, Type)> {
        let ty = self.ty()?;
        Ok((self.value(ty)?, ty))
    }

    fn local(&mut self, ty: Type) -> Result<Value> {
        let offset = self.cursor.at;
        let name = self.cursor.name(1)?;
        let Some(value) = self.locals.find(&name) else {
            return self.forward_local(name, offset, ty);
        };
        match self
            .locals
            .body
            .get(value)
            .map_or(Type::LABEL, |inst| inst.ty)
        {
            found if found == ty => Ok(value),
            found => self.mismatch(offset, &format!("`%{name}`"), found, ty),
        }
    }

    fn forward_local(&mut self, name: Name<'a>, offset: usize, ty: Type) -> Result<Value> {
        if self.locals.function.is_none() {
            return fail_at(offset, "a local name cannot be used outside a function");
        }
        if ty == Type::LABEL {
            return Ok(self.locals.forward_block(name, offset).into());
        }
        let placeholder = Inst::new(Op::Argument, ty);
        let value = self.locals.body.create(placeholder, &[]);
        self.locals.body[value].origin = self.origin(offset);
        self.locals.undefined += 1;
        self.locals.bind(name, value);
        Ok(value)
    }

    /// A block's name without the word `label`.
    pub(super) fn block_name(&mut self) -> Result<Value> {
        if self.cursor.peek() != b'%' {
            return self.cursor.expected("the name of a block");
        }
        self.local(Type::LABEL)
    }

    pub(super) fn label(&mut self) -> Result<Value> {
        self.cursor.expect_word("label")?;
        self.block_name()
    }

    /// Reads `@function, %block`. Blocks named ahead of their function get its first handles.
    pub(super) fn block_of_function(&mut self) -> Result<(GlobalId, Block)> {
        let function = self.global_reference(None)?;
        self.cursor.expect(b',')?;
        if self.locals.function == Some(function) || self.cursor.peek() != b'%' {
            return Ok((function, self.block_name()?.block()));
        }
        let (offset, name) = (self.cursor.at, self.cursor.name(1)?);
        let labels = self.locals.labels.entry(function).or_default();
        let fresh = Block(labels.blocks.len() as u32);
        match labels.blocks.entry(name) {
            Entry::Occupied(entry) => Ok((function, entry.get().0)),
            Entry::Vacant(_) if labels.complete => {
                fail_at(offset, "the function has no such block")
            }
            Entry::Vacant(entry) => Ok((function, entry.insert((fresh, offset)).0)),
        }
    }

    pub(super) fn finish_block_addresses(&self) -> Result<()> {
        let unread = self
            .locals
            .labels
            .values()
            .filter(|labels| !labels.complete);
        match unread
            .flat_map(|labels| labels.blocks.values())
            .map(|entry| entry.1)
            .min()
        {
            Some(offset) => fail_at(offset, "this names a block of something that has no body"),
            None => Ok(()),
        }
    }

    pub(super) fn body(
        &mut self,
        id: GlobalId,
        signature: Type,
        parameters: Vec<(usize, Option<Name<'a>>)>,
    ) -> Result<Body> {
        let locals = &mut self.locals;
        locals.body.set_parameters(
            self.module
                .types
                .signature(signature)
                .map_or(&[], |parts| parts.1),
        );
        locals.function = Some(id);
        locals.next_number = 0;
        locals.named.reserve(FIRST_NAMES);
        let mut early: Vec<_> = locals
            .labels
            .remove(&id)
            .unwrap_or_default()
            .blocks
            .into_iter()
            .collect();
        early.sort_by_key(|(_, (block, _))| *block);
        for (name, (_, offset)) in early {
            locals.forward_block(name, offset);
        }
        for (index, (offset, name)) in parameters.into_iter().enumerate() {
            let symbol = self.kept_name(&name);
            self.locals.body.set_name(Value::local(index), symbol);
            if self
                .locals
                .declare(name, offset, Value::local(index))?
                .is_some()
            {
                return fail_at(offset, "this name is defined twice");
            }
        }
        self.cursor.expect(b'{')?;
        loop {
            self.block()?;
            while self.cursor.at_word("uselistorder") {
                self.use_list_order()?;
            }
            if self.cursor.eat(b'}') {
                return self.finish_body(id);
            }
        }
    }

    fn finish_body(&mut self, id: GlobalId) -> Result<Body> {
        if self.locals.undefined > 0 {
            let uses = self
                .locals
                .bindings()
                .filter_map(|(name, value)| Some((self.locals.first_use(value, self)?, name)));
            if let Some((offset, name)) = uses.min_by_key(|found| found.0) {
                return fail_at(offset, format!("`%{name}` is never defined"));
            }
        }
        let locals = &mut self.locals;
        if locals.keeps_labels {
            let blocks = locals
                .bindings()
                .filter_map(|(name, value)| Some((name, (value.as_block()?, 0))))
                .collect();
            locals.labels.insert(
                id,
                Labels {
                    blocks,
                    complete: true,
                },
            );
        }
        // Clearing costs the table's capacity, which one huge function must not make all others pay.
        if locals.named.capacity() > 16 * locals.named.len() + 1024 {
            locals.named = FxHashMap::default();
        }
        locals.named.clear();
        locals.numbered.clear();
        locals.block_uses.clear();
        locals.function = None;
        Ok(locals.body.take_fitted())
    }

    #[inline(always)]
    fn kept_name(&mut self, name: &Option<Name<'a>>) -> ferrocast_ir::Symbol {
        match name {
            Some(Name::Text(text)) if self.options.keep_names => self.module.symbols.intern(text),
            _ => ferrocast_ir::Symbol::EMPTY,
        }
    }

    fn block(&mut self) -> Result<()> {
        let (offset, name) = (self.cursor.at, self.cursor.eat_label()?);
        let symbol = self.kept_name(&name);
        let locals = &mut self.locals;
        let fresh = Block(locals.body.blocks.len() as u32);
        let block = match locals
            .declare(name, offset, fresh.into())?
            .map(Value::as_block)
        {
            None => {
                locals.block_uses.push(None);
                locals.body.new_block()
            }
            Some(Some(block)) if locals.block_uses[block.index()].take().is_some() => {
                locals.undefined -= 1;
                block
            }
            Some(_) => {
                return fail_at(
                    offset,
                    "this label is defined twice, or is also used as a value",
                );
            }
        };
        locals.body.order.push(block);
        locals.body[block].name = symbol;
        while !self.statement()?.is_terminator() {}
        self.locals.body[block].insts = self.locals.block.clone();
        self.locals.block.clear();
        Ok(())
    }

    /// Reads one instruction with its name and metadata.
    #[inline(always)]
    fn statement(&mut self) -> Result<Op> {
        let offset = self.cursor.at;
        let mut name = None;
        if self.cursor.peek() == b'%' {
            name = Some(self.cursor.name(1)?);
            self.cursor.expect(b'=')?;
        }
        self.operands.clear();
        let pending_groups = self.groups.uses.len();
        let mut inst = self.instruction()?;
        inst.origin = self.origin(offset);
        if self.cursor.peek() == b',' {
            self.instruction_attachments(&mut inst)?;
        }
        let value = if inst.ty != Type::VOID {
            self.define(name, offset, inst)?
        } else if name.is_none() {
            self.locals.body.create(inst, &self.operands)
        } else {
            return fail_at(offset, "an instruction without a result cannot have a name");
        };
        if let Some(group_use) = self.groups.uses.get_mut(pending_groups) {
            group_use.1 = value;
        }
        self.locals.block.push(value);
        Ok(inst.op)
    }

    #[inline(always)]
    fn define(&mut self, name: Option<Name<'a>>, offset: usize, inst: Inst) -> Result<Value> {
        let symbol = self.kept_name(&name);
        let locals = &mut self.locals;
        let value = match locals.declare(name, offset, Value::local(locals.body.value_count()))? {
            None => locals.body.create(inst, &self.operands),
            Some(value) if !locals.is_placeholder(value) => {
                return fail_at(
                    offset,
                    "this name is defined twice, or is also used as a label",
                );
            }
            Some(value) if locals.body[value].ty != inst.ty => {
                let expected = locals.body[value].ty;
                return self.mismatch(
                    offset,
                    "this value, which is used earlier,",
                    inst.ty,
                    expected,
                );
            }
            Some(value) => {
                locals.undefined -= 1;
                locals.body.rewrite(value, inst, &self.operands);
                value
            }
        };
        if self.options.keep_names {
            locals.body.set_name(value, symbol);
        }
        Ok(value)
    }
}
