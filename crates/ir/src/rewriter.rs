//! Rewrites a body instruction by instruction.

use crate::{Block, Body, Build, Const, Diagnostic, Inst, Module, Op, Substitution, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What becomes of the visited instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Outcome {
    Keep,
    Replace(Value),
    /// It goes, and the visitor has dealt with its uses.
    Remove,
}

impl From<Option<Value>> for Outcome {
    fn from(replacement: Option<Value>) -> Self {
        replacement.map_or(Self::Keep, Self::Replace)
    }
}

/// Builds instructions just before the visited one, with its source position.
pub struct Rewriter<'a> {
    pub module: &'a mut Module,
    pub body: &'a mut Body,
    pub substitution: Substitution,
    /// The block being filled; its list of instructions is `placed` until it ends.
    pub block: Block,
    pub placed: Vec<Value>,
    pub position: Inst,
    ends: FxHashMap<Block, Block>,
}

impl Build for Rewriter<'_> {
    #[inline]
    fn parts(&self) -> (&Module, &Body) {
        (self.module, self.body)
    }

    #[inline]
    fn module_mut(&mut self) -> &mut Module {
        self.module
    }

    fn insert(&mut self, inst: Inst, operands: &[Value]) -> Value {
        if let Some(constant) = self.module.fold(&inst, operands) {
            return constant.into();
        }
        if let Some(same) = self.neutral_operation(inst.op, operands) {
            return same;
        }
        let value = self.body.create(inst.at(&self.position), operands);
        self.placed.push(value);
        value
    }
}

impl<'a> Rewriter<'a> {
    pub fn new(module: &'a mut Module, body: &'a mut Body) -> Self {
        Self {
            block: body.entry(),
            position: Inst::new(Op::Unreachable, Type::VOID),
            substitution: Substitution::for_body(body),
            module,
            body,
            placed: Vec::new(),
            ends: FxHashMap::default(),
        }
    }

    /// Spares every expansion from testing for offsets and shifts of zero.
    fn neutral_operation(&self, op: Op, operands: &[Value]) -> Option<Value> {
        let is_zero = |value: Value| self.module.as_int(value) == Some(0);
        match (op, operands) {
            (Op::Add | Op::Or | Op::Xor, &[zero, other]) if is_zero(zero) => Some(other),
            (Op::And | Op::Mul, &[a, b]) => [a, b].into_iter().find(|&v| is_zero(v)),
            (
                Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr,
                &[other, zero],
            ) => is_zero(zero).then_some(other),
            (Op::Select, &[condition, yes, no]) => match condition.as_const()? {
                Const::TRUE => Some(yes),
                Const::FALSE => Some(no),
                _ => None,
            },
            _ => None,
        }
    }

    /// Visits the instructions of every reachable block, definitions before their uses but for
    /// phis, with operands brought up to date. Gives whether any was replaced or removed.
    pub fn visit(
        &mut self,
        visitor: impl FnMut(&mut Self, Value) -> Result<Outcome, Diagnostic>,
    ) -> Result<bool, Diagnostic> {
        self.visit_from(0, visitor)
    }

    /// [`Self::visit`], for the values from number `first` on.
    pub fn visit_from(
        &mut self,
        first: usize,
        visitor: impl FnMut(&mut Self, Value) -> Result<Outcome, Diagnostic>,
    ) -> Result<bool, Diagnostic> {
        Self::visit_within(self, |itself| itself, first, visitor)
    }

    /// [`Self::visit_from`], for a pass whose state holds the rewriter.
    pub fn visit_within<P>(
        pass: &mut P,
        rewriter: impl Fn(&mut P) -> &mut Self,
        first: usize,
        mut visitor: impl FnMut(&mut P, Value) -> Result<Outcome, Diagnostic>,
    ) -> Result<bool, Diagnostic> {
        let (mut changed, mut splits) = (false, Vec::new());
        for block in rewriter(pass).body.reverse_postorder() {
            let mut old = std::mem::take(&mut rewriter(pass).body[block].insts);
            rewriter(pass).block = block;
            rewriter(pass).placed.reserve(old.len());
            for &value in &old {
                let this = rewriter(pass);
                if value.index() < first {
                    this.placed.push(value);
                    continue;
                }
                this.substitution.update(this.body, value);
                this.position = this.body[value];
                let outcome = visitor(pass, value)?;
                changed |= outcome != Outcome::Keep;
                match outcome {
                    Outcome::Keep => rewriter(pass).placed.push(value),
                    Outcome::Replace(new) => rewriter(pass).substitution.replace(value, new),
                    Outcome::Remove => {}
                }
            }
            old.clear();
            let this = rewriter(pass);
            this.body[this.block].insts = std::mem::replace(&mut this.placed, old);
            if this.block != block {
                splits.push((block, this.block));
            }
        }
        let this = rewriter(pass);
        for &(start, end) in &splits {
            this.body.move_outgoing_edges(start, end);
        }
        this.ends.extend(splits);
        Ok(changed)
    }

    /// The block that now has the terminator that `block` had before it was visited.
    pub fn block_ending(&self, block: Block) -> Block {
        self.ends.get(&block).copied().unwrap_or(block)
    }

    /// [`Self::visit`], for a visitor that cannot fail.
    pub fn visit_all(&mut self, mut visitor: impl FnMut(&mut Self, Value) -> Outcome) -> bool {
        self.visit(|rewriter, value| Ok(visitor(rewriter, value))) == Ok(true)
    }

    /// Outside a visit, goes on building before the terminator of `block`, which it gives.
    pub fn resume_before_end(&mut self, block: Block) -> Value {
        self.placed = std::mem::take(&mut self.body[block].insts);
        let terminator = self.placed.pop().expect("a block has a terminator");
        (self.block, self.position) = (block, self.body[terminator]);
        terminator
    }

    /// Closes the block that [`Self::resume_before_end`] opened.
    pub fn leave(&mut self, terminator: Value) {
        self.placed.push(terminator);
        self.body[self.block].insts = std::mem::take(&mut self.placed);
    }

    /// Adds instructions just before the terminator of a block, outside a visit.
    pub fn at_end<T>(&mut self, block: Block, build: impl FnOnce(&mut Self) -> T) -> T {
        let terminator = self.resume_before_end(block);
        let result = build(self);
        self.leave(terminator);
        result
    }

    /// Replaces the uses that visiting did not reach.
    pub fn finish(self) {
        self.substitution.apply(self.body);
    }

    /// Makes an alloca at the start of the function.
    pub fn stack_slot(&mut self, ty: Type, align: u64) -> Value {
        let pointer = self.module.types.pointer(self.module.layout.alloca_space);
        let inst = Inst::new(Op::Alloca, pointer)
            .with_aux(ty.0)
            .with_align(align);
        let one = self.int(Type::I32, 1);
        let slot = self.body.create(
            Inst {
                origin: self.position.origin,
                ..inst
            },
            &[one],
        );
        let entry = self.body.entry();
        match self.block == entry {
            true => self.placed.insert(0, slot),
            false => self.body[entry].insts.insert(0, slot),
        }
        slot
    }

    /// Ends the current block with a branch, and goes on in `next`.
    fn branch(&mut self, operands: &[Value], next: Block) {
        let inst = Inst::new(Op::Br, Type::VOID).at(&self.position);
        self.placed.push(self.body.create(inst, operands));
        self.body[self.block].insts = std::mem::take(&mut self.placed);
        self.block = next;
    }

    fn phi(&mut self, incoming: &[Value]) -> Value {
        let inst = Inst::new(Op::Phi, self.ty(incoming[0])).at(&self.position);
        let phi = self.body.create(inst, incoming);
        self.placed.push(phi);
        phi
    }

    /// Runs what `then` builds only if `condition` holds. Gives its results, or else `otherwise`.
    pub fn when<const N: usize>(
        &mut self,
        condition: Value,
        otherwise: [Value; N],
        then: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        let (before, inside, after) = (
            self.block,
            self.body.append_block(),
            self.body.append_block(),
        );
        self.branch(&[condition, inside.into(), after.into()], inside);
        let (results, last) = (then(self), self.block);
        self.branch(&[after.into()], after);
        std::array::from_fn(|at| {
            self.phi(&[otherwise[at], before.into(), results[at], last.into()])
        })
    }

    /// Runs what `step` builds at least once. From the state it gives the next state and whether
    /// to go round again. The result is the last state.
    pub fn repeat<const N: usize>(
        &mut self,
        start: [Value; N],
        step: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (before, head, after) = (
            self.block,
            self.body.append_block(),
            self.body.append_block(),
        );
        self.branch(&[head.into()], head);
        let state = start.map(|value| self.phi(&[value, before.into()]));
        let (next, again) = step(self, state);
        for (phi, value) in state.into_iter().zip(next) {
            self.body.extend_operands(phi, &[value, self.block.into()]);
        }
        self.branch(&[again, head.into(), after.into()], after);
        next
    }

    /// A copy of an instruction's operands, to read while building.
    pub fn operands(&self, value: Value) -> SmallVec<[Value; 6]> {
        crate::short::copy(self.body.operands(value))
    }
}
