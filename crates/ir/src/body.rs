//! The instructions and blocks of one function.

use crate::{Block, Const, Inst, Op, Symbol, Type, Value, short};
use std::ops::{Index, IndexMut, Range};

#[derive(Clone, Default, Debug)]
pub struct BlockData {
    /// Phis first, a terminator last.
    pub insts: Vec<Value>,
    pub name: Symbol,
}

/// An instruction exists only while a block of `order` lists it; other slots are garbage.
#[derive(Clone, Default, Debug)]
pub struct Body {
    insts: Vec<Inst>,
    operands: Vec<Value>,
    /// May be shorter than `insts`. Names need not be unique.
    names: Vec<Symbol>,
    parameter_count: u32,
    pub blocks: Vec<BlockData>,
    /// The blocks of the function, entry first.
    pub order: Vec<Block>,
}

impl Body {
    /// A body with these parameters and no block.
    pub fn new(parameters: &[Type]) -> Self {
        let mut body = Self::default();
        body.set_parameters(parameters);
        body
    }

    pub fn reserve(&mut self, instructions: usize, operands: usize) {
        self.insts.reserve(instructions);
        self.operands.reserve(operands);
    }

    /// Moves the contents to a body with a little room to spare, and keeps this one's memory.
    pub fn take_fitted(&mut self) -> Self {
        fn fitted<T: Copy>(items: &mut Vec<T>) -> Vec<T> {
            if items.len() > 1 << 14 {
                return std::mem::take(items);
            }
            let mut copy = Vec::with_capacity(items.len() + items.len() / 4 + 8);
            copy.append(items);
            copy
        }
        Self {
            insts: fitted(&mut self.insts),
            operands: fitted(&mut self.operands),
            names: std::mem::take(&mut self.names),
            parameter_count: std::mem::take(&mut self.parameter_count),
            blocks: self.blocks.drain(..).collect(),
            order: fitted(&mut self.order),
        }
    }

    /// Gives an empty body its parameters.
    pub fn set_parameters(&mut self, parameters: &[Type]) {
        let argument = |&ty: &Type| Inst::new(Op::Argument, ty);
        self.insts.extend(parameters.iter().map(argument));
        self.parameter_count = parameters.len() as u32;
    }

    pub fn parameter_count(&self) -> usize {
        self.parameter_count as usize
    }

    pub fn parameters(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.parameter_count()).map(Value::local)
    }

    /// The length of a table that is indexed by local value.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// How many instructions the blocks hold.
    pub fn size(&self) -> usize {
        self.order.iter().map(|&b| self[b].insts.len()).sum()
    }

    #[inline]
    pub fn entry(&self) -> Block {
        self.order[0]
    }

    /// Every instruction, in the order of the blocks.
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = Value> {
        let listed = |&block: &Block| self[block].insts.iter().copied();
        self.order.iter().flat_map(listed)
    }

    /// Makes an empty block, which is not yet in `order`.
    pub fn new_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block(self.blocks.len() as u32 - 1)
    }

    /// Makes an empty block at the end of `order`.
    pub fn append_block(&mut self) -> Block {
        let block = self.new_block();
        self.order.push(block);
        block
    }

    /// Makes an instruction, which is not yet in a block.
    #[inline]
    pub fn create(&mut self, mut inst: Inst, operands: &[Value]) -> Value {
        inst.first_operand = self.operands.len() as u32;
        inst.operand_count = operands.len() as u32;
        short::extend(&mut self.operands, operands);
        self.insts.push(inst);
        Value::local(self.insts.len() - 1)
    }

    /// Makes a copy of an instruction, which is not yet in a block.
    #[inline]
    pub fn duplicate(&mut self, value: Value) -> Value {
        self.create(self[value], &short::copy::<_, 4>(self.operands(value)))
    }

    /// Makes an instruction at the end of `block`.
    #[inline]
    pub fn append(&mut self, block: Block, inst: Inst, operands: &[Value]) -> Value {
        let value = self.create(inst, operands);
        self[block].insts.push(value);
        value
    }

    /// Turns an instruction into another, keeping its place and its uses.
    pub fn rewrite(&mut self, value: Value, inst: Inst, operands: &[Value]) {
        let old = self[value];
        self[value] = Inst {
            first_operand: old.first_operand,
            operand_count: old.operand_count,
            ..inst
        };
        self.set_operands(value, operands);
    }

    /// The instruction or argument, if `value` is one.
    #[inline]
    pub fn get(&self, value: Value) -> Option<&Inst> {
        self.insts.get(value.index())
    }

    /// Whether `value` is an instruction with this opcode.
    #[inline]
    pub fn is(&self, value: Value, op: Op) -> bool {
        self.get(value).is_some_and(|inst| inst.op == op)
    }

    #[inline]
    fn operand_range(&self, value: Value) -> Range<usize> {
        let inst = &self[value];
        let first = inst.first_operand as usize;
        first..first + inst.operand_count as usize
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        &self.operands[self.operand_range(value)]
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let range = self.operand_range(value);
        &mut self.operands[range]
    }

    #[inline]
    pub fn operand(&self, value: Value, index: usize) -> Value {
        debug_assert!(index < self[value].operand_count as usize);
        self.operands[self[value].first_operand as usize + index]
    }

    /// Every instruction and parameter, garbage included.
    pub fn all_instructions_mut(&mut self) -> &mut [Inst] {
        &mut self.insts
    }

    /// Every operand slot, garbage included, for sweeps that rename values.
    pub fn all_operands_mut(&mut self) -> &mut [Value] {
        &mut self.operands
    }

    pub fn set_operands(&mut self, value: Value, operands: &[Value]) {
        let inst = &mut self.insts[value.index()];
        if operands.len() > inst.operand_count as usize {
            inst.first_operand = self.operands.len() as u32;
            self.operands.extend_from_slice(operands);
        } else {
            let first = inst.first_operand as usize;
            self.operands[first..first + operands.len()].copy_from_slice(operands);
        }
        inst.operand_count = operands.len() as u32;
    }

    /// Adds operands. A long list that has to move gets room to grow, so that phis which grow by
    /// turns take linear space.
    pub fn extend_operands(&mut self, value: Value, more: &[Value]) {
        const LONG: usize = 32;
        let range = self.operand_range(value);
        let inst = &mut self.insts[value.index()];
        inst.operand_count += more.len() as u32;
        let is_newest = range.end == self.operands.len();
        match self.operands.get_mut(range.end..range.end + more.len()) {
            Some(room) if room.iter().all(|&slot| slot == Value::SPARE) => {
                room.copy_from_slice(more)
            }
            None if is_newest => self.operands.extend_from_slice(more),
            _ => {
                let room = if range.len() < LONG { 0 } else { range.len() };
                inst.first_operand = self.operands.len() as u32;
                self.operands.extend_from_within(range);
                self.operands.extend_from_slice(more);
                self.operands
                    .resize(self.operands.len() + room, Value::SPARE);
            }
        }
    }

    pub fn name(&self, value: Value) -> Symbol {
        self.names.get(value.index()).copied().unwrap_or_default()
    }

    #[inline]
    pub fn set_name(&mut self, value: Value, name: Symbol) {
        if value.index() >= self.names.len() {
            if name == Symbol::EMPTY {
                return;
            }
            self.names.resize(value.index() + 1, Symbol::EMPTY);
        }
        self.names[value.index()] = name;
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        *self[block].insts.last().expect("a block has a terminator")
    }

    /// The target of each edge that leaves `block`; two edges may have one target.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone {
        let operands = self.operands(self.terminator(block));
        operands.iter().filter_map(|operand| operand.as_block())
    }

    #[inline]
    pub fn phis(&self, block: Block) -> &[Value] {
        let insts = &self[block].insts;
        &insts[..insts.iter().take_while(|&&v| self[v].op == Op::Phi).count()]
    }

    /// A phi's value on each edge, and the block that the edge leaves.
    #[inline]
    pub fn incoming(&self, phi: Value) -> impl ExactSizeIterator<Item = (Value, Block)> + Clone {
        let pairs = self.operands(phi).chunks_exact(2);
        pairs.map(|pair| (pair[0], pair[1].block()))
    }

    pub fn incoming_from(&self, phi: Value, from: Block) -> Option<Value> {
        let found = self.incoming(phi).find(|&(_, block)| block == from);
        found.map(|(value, _)| value)
    }

    /// Drops the entries of a phi for which `keep` says no.
    pub fn retain_incoming(&mut self, phi: Value, mut keep: impl FnMut(Block) -> bool) {
        let operands = self.operands_mut(phi);
        let mut kept = 0;
        for at in (0..operands.len()).step_by(2) {
            if keep(operands[at + 1].block()) {
                operands.copy_within(at..at + 2, kept);
                kept += 2;
            }
        }
        operands[kept..].fill(Value::SPARE);
        self[phi].operand_count = kept as u32;
    }

    /// The callee of a call.
    #[inline]
    pub fn callee(&self, call: Value) -> Value {
        self.operands[self.operand_range(call).end - 1]
    }

    /// The address of a load, store or atomic operation.
    #[inline]
    pub fn address(&self, access: Value) -> Value {
        self.operand(access, usize::from(self[access].op == Op::Store))
    }

    /// Renumbers the instructions without the garbage among them, if that is most of them.
    pub fn compact(&mut self) {
        let size = self.parameter_count() + self.size();
        if self.value_count() < 2 * size + 64 {
            return;
        }
        let mut numbers = vec![Value::NONE; self.value_count()];
        let mut new = Self {
            parameter_count: self.parameter_count,
            ..Self::default()
        };
        new.reserve(size + size / 2, 3 * size);
        for value in self.parameters().chain(self.instructions()) {
            numbers[value.index()] = new.create(self[value], self.operands(value));
            if !self.names.is_empty() {
                new.set_name(numbers[value.index()], self.name(value));
            }
        }
        let renumber =
            |value: &mut Value| *value = numbers.get(value.index()).copied().unwrap_or(*value);
        new.operands.iter_mut().for_each(renumber);
        for block in &self.order {
            self.blocks[block.index()]
                .insts
                .iter_mut()
                .for_each(renumber);
        }
        (new.blocks, new.order) = (
            std::mem::take(&mut self.blocks),
            std::mem::take(&mut self.order),
        );
        *self = new;
    }

    /// Calls `visit` for each operand of an instruction, as [`Value::const_or_false`] gives it.
    #[inline]
    pub fn each_constant(&self, mut visit: impl FnMut(Const)) {
        for &block in &self.order {
            for &value in &self[block].insts {
                for operand in self.operands(value) {
                    visit(operand.const_or_false());
                }
            }
        }
    }

    /// How often each local value is an operand.
    pub fn use_counts(&self) -> Vec<u32> {
        // The last place counts everything that is not local, which spares a branch.
        let others = self.value_count();
        let mut counts = vec![0; others + 1];
        for &block in &self.order {
            for &value in &self[block].insts {
                for operand in self.operands(value) {
                    counts[operand.index().min(others)] += 1;
                }
            }
        }
        counts.pop();
        counts
    }

    /// Takes out of their blocks the instructions for which `keep` says no.
    #[inline]
    pub fn retain(&mut self, keep: impl Fn(Value) -> bool) {
        for block in &self.order {
            let (insts, mut kept) = (&mut self.blocks[block.index()].insts, 0);
            for at in 0..insts.len() {
                let value = insts[at];
                insts[kept] = value;
                kept += usize::from(keep(value));
            }
            insts.truncate(kept);
        }
    }

    /// The block of each instruction. Arguments and garbage count as in the entry block.
    pub fn homes(&self) -> Vec<Block> {
        let mut homes = vec![self.entry(); self.value_count()];
        for &block in &self.order[1..] {
            for &value in &self[block].insts {
                homes[value.index()] = block;
            }
        }
        homes
    }
}

impl Index<Value> for Body {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Body {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}

impl Index<Block> for Body {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }
}

impl IndexMut<Block> for Body {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block.index()]
    }
}

#[test]
fn phis_that_grow_by_turns_take_linear_space() {
    let mut body = Body::new(&[Type::I32; 2]);
    let phis = [0, 1].map(|_| body.create(Inst::new(Op::Phi, Type::I32), &[]));
    let entry = |at: usize, from: u32| [Value::local(at), Block(from).into()];
    for from in 0..1000 {
        for (at, &phi) in phis.iter().enumerate() {
            body.extend_operands(phi, &entry(at, from));
            body.retain_incoming(phi, |source| source.0 % 3 != 0);
        }
    }
    for (at, &phi) in phis.iter().enumerate() {
        let kept = (0..1000).filter(|from| from % 3 != 0);
        assert_eq!(
            body.operands(phi),
            Vec::from_iter(kept.flat_map(|from| entry(at, from)))
        );
    }
    assert!(body.operands.len() < 20_000);
}
