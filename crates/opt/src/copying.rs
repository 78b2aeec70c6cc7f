//! Copies blocks within a function.

use crate::cost::spend;
use ferrocast_ir::{Block, Body, Op, Value};

/// What each value and block of the original is in the latest copy.
pub struct Copier {
    values: Vec<Value>,
    blocks: Vec<Option<Block>>,
}

impl Copier {
    pub fn new(body: &Body) -> Self {
        Self {
            values: vec![Value::NONE; body.value_count()],
            blocks: vec![None; body.blocks.len()],
        }
    }

    #[inline]
    pub fn get(&self, value: Value) -> Value {
        match value.as_block() {
            Some(block) => self
                .blocks
                .get(block.index())
                .copied()
                .flatten()
                .map_or(value, Value::from),
            None => self
                .values
                .get(value.index())
                .and_then(|copy| copy.some())
                .unwrap_or(value),
        }
    }

    /// Copies `blocks`, of which the first is entered with its phis having the values `inputs`.
    /// Edges to the first block and out of the blocks keep their targets, whose phis are not told.
    pub fn copy(&mut self, body: &mut Body, blocks: &[Block], inputs: &[Value]) -> Block {
        let first_new = body.value_count();
        for (phi, &input) in body.phis(blocks[0]).iter().zip(inputs) {
            self.values[phi.index()] = input;
        }
        for &block in blocks {
            let (copy, skipped) = (
                body.append_block(),
                if block == blocks[0] { inputs.len() } else { 0 },
            );
            self.blocks[block.index()] = Some(copy);
            let mut insts = body[block].insts[skipped..].to_vec();
            for value in &mut insts {
                self.values[value.index()] = body.duplicate(*value);
                *value = self.values[value.index()];
            }
            body[copy].insts = insts;
        }
        for value in (first_new..body.value_count()).map(Value::local) {
            let kept = if body[value].op == Op::Phi {
                Value::NONE
            } else {
                blocks[0].into()
            };
            body.operands_mut(value)
                .iter_mut()
                .filter(|operand| **operand != kept)
                .for_each(|operand| *operand = self.get(*operand));
        }
        self.get(blocks[0].into()).block()
    }

    /// Has the originals stand for themselves again.
    pub fn forget(&mut self, body: &Body, blocks: &[Block]) {
        for &block in blocks {
            self.blocks[block.index()] = None;
            body[block]
                .insts
                .iter()
                .for_each(|value| self.values[value.index()] = Value::NONE);
        }
    }
}

/// A copy has to find its original's entries in the phis that it leads to. That takes quadratic time
/// where many originals lead to one block, so long phis come out of a budget.
pub struct PhiBudget(usize);

impl PhiBudget {
    const LONG: usize = 128;

    pub fn full() -> Self {
        Self(1 << 22)
    }

    pub fn affords(&mut self, body: &Body, targets: impl Iterator<Item = Block>) -> bool {
        let lengths = targets
            .flat_map(|to| body.phis(to))
            .map(|&phi| body.operands(phi).len());
        let cost = lengths.filter(|&length| length > Self::LONG).sum();
        spend(&mut self.0, cost)
    }
}

/// Gives `from` a copy of `block` to itself. Values of `block` must have been spilled.
pub fn copy_for_predecessor(
    body: &mut Body,
    copier: &mut Copier,
    block: Block,
    from: Block,
) -> Block {
    let inputs: Vec<Value> = body
        .phis(block)
        .iter()
        .filter_map(|&phi| body.incoming_from(phi, from))
        .collect();
    let copy = copier.copy(body, &[block], &inputs);
    body.redirect(from, block, copy);
    body.limit_incoming(block, from, 0);
    for next in Vec::from_iter(body.successors(block)) {
        for phi in body.phis(next).to_vec() {
            let input = body
                .incoming_from(phi, block)
                .expect("an entry for each edge");
            body.extend_operands(phi, &[copier.get(input), copy.into()]);
        }
    }
    copier.forget(body, &[block]);
    copy
}
