//! Edits of the control-flow graph that keep phis in step.

use crate::{Block, Body, Cfg, Inst, Op, Type, Value};
use smallvec::SmallVec;

impl Body {
    /// Tells the phis of `block` that what came from `old` now comes from `new`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        for at in 0..self.phis(block).len() {
            let phi = self[block].insts[at];
            for operand in self.operands_mut(phi) {
                if *operand == old.into() {
                    *operand = new.into();
                }
            }
        }
    }

    /// The targets of `block`'s edges, each once.
    pub fn distinct_successors(&self, block: Block) -> SmallVec<[Block; 4]> {
        let mut successors: SmallVec<[Block; 4]> = self.successors(block).collect();
        successors.sort_unstable();
        successors.dedup();
        successors
    }

    /// Updates phis after the terminator of `old` has moved to `new`.
    pub fn move_outgoing_edges(&mut self, old: Block, new: Block) {
        for successor in self.distinct_successors(new) {
            self.rename_predecessor(successor, old, new);
        }
    }

    /// Points the edges from `block` to `old` at `new`, leaving phis alone. Gives their number.
    pub fn redirect(&mut self, block: Block, old: Block, new: Block) -> usize {
        let operands = self.operands_mut(self.terminator(block));
        let edges = operands
            .iter_mut()
            .filter(|operand| **operand == old.into());
        edges.map(|operand| *operand = new.into()).count()
    }

    /// Leaves the phis of `block` with `edges` entries from `from`; they have at least as many.
    pub fn limit_incoming(&mut self, block: Block, from: Block, edges: usize) {
        for at in 0..self.phis(block).len() {
            let mut seen = 0;
            self.retain_incoming(self[block].insts[at], |source| {
                seen += usize::from(source == from);
                source != from || seen <= edges
            });
        }
    }

    /// Replaces a terminator by a jump to one of its targets, or by `unreachable`.
    pub fn keep_only_edge(&mut self, block: Block, target: Option<Block>) {
        for successor in self.distinct_successors(block) {
            self.limit_incoming(successor, block, usize::from(Some(successor) == target));
        }
        let terminator = self.terminator(block);
        let old = self[terminator];
        match target {
            Some(target) => self.rewrite(terminator, Inst { op: Op::Br, ..old }, &[target.into()]),
            None => self.rewrite(
                terminator,
                Inst::new(Op::Unreachable, Type::VOID).at(&old),
                &[],
            ),
        }
    }

    /// Makes a block that only jumps to `target`, at the source position of `like`.
    pub fn jump_block(&mut self, target: Block, like: Value) -> Block {
        let block = self.append_block();
        let jump = Inst::new(Op::Br, Type::VOID).at(&self[like]);
        self.append(block, jump, &[target.into()]);
        block
    }

    /// Sends the edges from `sources` to `target` through one new block, and gives it.
    pub fn funnel(&mut self, sources: &[Block], target: Block) -> Block {
        let middle = self.jump_block(target, self.terminator(sources[0]));
        let mut sources: SmallVec<[Block; 8]> = sources.into();
        sources.sort_unstable();
        for &source in &sources {
            self.redirect(source, target, middle);
        }
        let is_source = |block: Block| sources.binary_search(&block).is_ok();
        for phi in self.phis(target).to_vec() {
            let moved = self.incoming(phi).filter(|&(_, from)| is_source(from));
            let moved: SmallVec<[Value; 8]> =
                moved.flat_map(|(v, from)| [v, from.into()]).collect();
            let mut merged = moved[0];
            if moved.iter().step_by(2).any(|&value| value != merged) {
                merged = self.create(self[phi], &moved);
                self.insert_before_terminator(middle, merged);
            }
            self.retain_incoming(phi, |from| !is_source(from));
            self.extend_operands(phi, &[merged, middle.into()]);
        }
        middle
    }

    /// Moves the entry block's allocas of constant size to its start.
    pub fn put_allocas_first(&mut self) {
        let entry = self.entry();
        let mut insts = std::mem::take(&mut self[entry].insts);
        insts.sort_by_key(|&value| {
            !(self.is(value, Op::Alloca) && self.operand(value, 0).is_const())
        });
        self[entry].insts = insts;
    }

    /// Puts each instruction at the start of its block, oldest first.
    pub fn prepend_all(&mut self, mut placed: Vec<(Block, Value)>) {
        placed.sort_unstable();
        for own in placed.chunk_by(|one, next| one.0 == next.0) {
            let values = own.iter().map(|placed| placed.1);
            self[own[0].0].insts.splice(0..0, values);
        }
    }

    pub fn insert_before_terminator(&mut self, block: Block, value: Value) {
        let insts = &mut self[block].insts;
        insts.insert(insts.len() - 1, value);
    }

    /// Drops the blocks that `cfg` does not reach. Gives whether there were any.
    pub fn remove_unreachable(&mut self, cfg: &Cfg) -> bool {
        self.retain_blocks(cfg.order.len(), |block| cfg.is_reachable(block))
    }

    /// Drops the debug records of values that are gone. A value need not dominate its record, so
    /// its block can go while the record stays.
    pub fn drop_stale_records(&mut self) {
        let (mut is_listed, mut early) = (vec![false; self.value_count()], Vec::new());
        is_listed[..self.parameter_count()].fill(true);
        let names_unlisted = |record, is_listed: &[bool]| {
            let mut operands = self.operands(record).iter();
            operands.any(|operand| is_listed.get(operand.index()) == Some(&false))
        };
        // Nearly every record comes after its value, and needs no second look.
        for &block in &self.order {
            for &value in &self[block].insts {
                is_listed[value.index()] = true;
                if self[value].op == Op::DebugRecord && names_unlisted(value, &is_listed) {
                    early.push(value);
                }
            }
        }
        early.retain(|&record| names_unlisted(record, &is_listed));
        if !early.is_empty() {
            early
                .iter()
                .for_each(|record| is_listed[record.index()] = false);
            self.retain(|value| is_listed[value.index()]);
        }
    }

    /// `count` is how many blocks stay.
    pub(crate) fn retain_blocks(&mut self, count: usize, stays: impl Fn(Block) -> bool) -> bool {
        if count == self.order.len() {
            return false;
        }
        self.order.retain(|&block| stays(block));
        for rank in 0..count {
            let block = self.order[rank];
            for at in 0..self.phis(block).len() {
                self.retain_incoming(self[block].insts[at], &stays);
            }
        }
        true
    }
}
