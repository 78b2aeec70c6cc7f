//! Copies of a loop's body, one after another.

use super::Nest;
use crate::copying::Copier;
use crate::manager::Function;
use ferrocast_analysis::LoopId;
use ferrocast_ir::{Attachments, Block, Body, Const, Inst, MetaKind, Op, Type, Value};

/// Each copy keeps its exits, and its back edge still leads to the original header.
pub struct Copies<'n> {
    blocks: &'n [Block],
    latch: Block,
    /// Those of the header, and what the back edge brings them.
    pub phis: Vec<Value>,
    carried: Vec<Value>,
    /// Each phi just outside the loop, its entries from the loop, and those from the copies.
    exit_phis: Vec<(Value, Vec<Value>, Vec<Value>)>,
}

impl<'n> Copies<'n> {
    pub fn new(body: &mut Body, nest: &'n Nest, id: LoopId) -> Self {
        let (blocks, [_, latch]) = (nest.loops.blocks(id), nest.entry_and_latch(id));
        let mut exits: Vec<Block> = nest
            .loops
            .exits(body, id)
            .into_iter()
            .map(|(_, to)| to)
            .collect();
        exits.sort_unstable();
        exits.dedup();
        let closing = body.terminator(latch);
        body[closing].attachments = Attachments::NONE;
        let leaving = |phi| {
            let entries = body
                .incoming(phi)
                .filter(|&(_, from)| nest.loops.contains(id, from));
            entries
                .flat_map(|(value, from)| [value, from.into()])
                .collect()
        };
        let phis = body.phis(blocks[0]).to_vec();
        Self {
            carried: phis
                .iter()
                .filter_map(|&phi| body.incoming_from(phi, latch))
                .collect(),
            exit_phis: exits
                .iter()
                .flat_map(|&exit| body.phis(exit))
                .map(|&phi| (phi, leaving(phi), Vec::new()))
                .collect(),
            blocks,
            latch,
            phis,
        }
    }

    /// What the latest copy hands to the next iteration.
    pub fn carried(&self, copier: &Copier) -> Vec<Value> {
        self.carried
            .iter()
            .map(|&value| copier.get(value))
            .collect()
    }

    /// Gives the header and the latch of a new copy.
    pub fn add(
        &mut self,
        body: &mut Body,
        copier: &mut Copier,
        inputs: &[Value],
    ) -> (Block, Block) {
        let header = copier.copy(body, self.blocks, inputs);
        for (_, entries, added) in &mut self.exit_phis {
            added.extend(entries.iter().map(|&entry| copier.get(entry)));
        }
        (header, copier.get(self.latch.into()).block())
    }

    /// Tells the exits of the copies, and gives the header's phis.
    pub fn finish(self, body: &mut Body, copier: &mut Copier) -> Vec<Value> {
        self.exit_phis
            .into_iter()
            .for_each(|(phi, _, added)| body.extend_operands(phi, &added));
        copier.forget(body, self.blocks);
        self.phis
    }
}

/// Makes a branch take its first side or its second, whichever `first` says.
pub fn decide(body: &mut Body, block: Block, first: bool) {
    body.operands_mut(body.terminator(block))[0] = Const::bool(first).into();
}

pub fn forbid_unrolling(f: &mut Function, branch: Value) {
    let name = f.module.symbols.intern("llvm.loop.unroll.disable");
    let metadata = &mut f.module.metadata;
    let name = metadata.string(name);
    let property = metadata.tuple(&[name]);
    let node = metadata.self_referential_tuple(&[property]);
    f.body[branch].attachments = metadata.with_attachment(Attachments::NONE, MetaKind::LOOP, node);
}

/// What follows the last copy.
#[derive(Clone, Copy)]
pub enum Ending {
    /// The loop has been left by then.
    Nothing,
    Repetition,
    /// The same, and only this copy of this block can take its exit.
    Counted(Block, usize),
}

/// Makes the loop's body `count` times as long. Threads leave together exactly where they did.
pub fn repeat_body(
    f: &mut Function,
    nest: &Nest,
    copier: &mut Copier,
    id: LoopId,
    count: usize,
    ending: Ending,
) {
    let (header, [_, latch], body) = (
        nest.loops[id].header,
        nest.entry_and_latch(id),
        &mut *f.body,
    );
    let (mut copies, mut parts, mut idle_tests) = (
        Copies::new(body, nest, id),
        vec![(header, latch)],
        Vec::new(),
    );
    for at in 0..count {
        if at > 0 {
            let inputs = copies.carried(copier);
            parts.push(copies.add(body, copier, &inputs));
        }
        if let Ending::Counted(exiting, kept) = ending
            && at != kept
        {
            let stays = nest
                .loops
                .contains(id, body.operand(body.terminator(exiting), 1).block());
            idle_tests.push((copier.get(exiting.into()).block(), stays));
        }
    }
    let (carried, last) = (copies.carried(copier), parts[count - 1].1);
    let phis = copies.finish(body, copier);
    idle_tests
        .into_iter()
        .for_each(|(block, stays)| decide(body, block, stays));
    parts
        .windows(2)
        .for_each(|pair| _ = body.redirect(pair[0].1, header, pair[1].0));
    body.limit_incoming(header, latch, 0);
    if let Ending::Nothing = ending {
        let (end, position) = (body.append_block(), body[body.terminator(last)]);
        body.append(
            end,
            Inst::new(Op::Unreachable, Type::VOID).at(&position),
            &[],
        );
        body.redirect(last, header, end);
    } else {
        phis.into_iter()
            .zip(carried)
            .for_each(|(phi, value)| body.extend_operands(phi, &[value, last.into()]));
        forbid_unrolling(f, f.body.terminator(last));
    }
}
