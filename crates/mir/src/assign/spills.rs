//! Stores the values that are reloaded, and lays out the spill area.

use super::{Assigner, Location};
use crate::{Kind, Label, Opcode, Reg};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Slots that belong to no strand: for breaking a cycle of moves, and for a unit that is borrowed.
pub const CYCLE: Reg = Reg(u32::MAX - 1);
pub const BORROWED: Reg = Reg(u32::MAX - 2);

#[derive(Default)]
pub struct Spills {
    /// The phis whose slots are written on an edge, with the edge's position.
    pub on_edges: Vec<(Reg, u32)>,
    /// The operands that became slots.
    pub folded: Vec<usize>,
}

impl Assigner<'_> {
    fn store(&mut self, reg: Reg, unit: u8) {
        let slot = Location::Slot(self.plan.strands[reg.index()]);
        self.emit_move(
            slot,
            Location::Unit(unit),
            reg,
            self.function.classes[reg.index()].bytes,
        );
    }

    fn insert_stores(&mut self) {
        for rank in 0..self.function.order.len() {
            let label = self.function.order[rank];
            let live = self.liveness.live_in(rank);
            for (reg, unit) in std::mem::take(&mut self.entries[rank]) {
                if self.is_reloaded[reg.index()] && live.binary_search(&reg).is_err() {
                    self.store(reg, unit);
                }
            }
            let mut insts = std::mem::take(&mut self.function[label].insts);
            for inst in insts.drain(..) {
                self.out.push(inst);
                self.location = inst.location;
                for index in inst
                    .range()
                    .filter(|_| ![Opcode::MOVE, Opcode::SWAP].contains(&inst.opcode))
                {
                    let def = self.function.operands[index];
                    if def.is_def() && !def.is_last() && self.is_reloaded[def.value as usize] {
                        self.store(Reg(def.value), def.unit);
                    }
                }
            }
            self.function[label].insts = std::mem::replace(&mut self.out, insts);
        }
    }

    /// Strands whose slots are never needed at the same time share one.
    fn lay_out(&self) -> (FxHashMap<Reg, u32>, u32) {
        let mut hulls: FxHashMap<Reg, (u32, u32, u8)> = FxHashMap::default();
        let mut cover = |reg: Reg, start: u32, end: u32| {
            let hull = hulls
                .entry(self.plan.strands[reg.index()])
                .or_insert((start, end, 0));
            *hull = (
                hull.0.min(start),
                hull.1.max(end),
                hull.2.max(self.function.classes[reg.index()].bytes),
            );
        };
        let reloaded = self
            .liveness
            .defined
            .iter()
            .filter(|reg| self.is_reloaded[reg.index()]);
        for &reg in reloaded.chain(self.spills.on_edges.iter().map(|written| &written.0)) {
            let segments = self.liveness.segments(reg);
            cover(reg, segments[0].0, segments[segments.len() - 1].1);
        }
        self.spills
            .on_edges
            .iter()
            .for_each(|&(phi, position)| cover(phi, position, position + 1));
        let mut hulls: Vec<_> = hulls
            .into_iter()
            .map(|(strand, hull)| (hull, strand))
            .collect();
        hulls.sort_unstable();

        let (mut offsets, mut size) = (FxHashMap::default(), 0u32);
        let mut in_use: [BinaryHeap<Reverse<(u32, u32)>>; 8] = Default::default();
        for ((start, end, bytes), strand) in hulls {
            let slots = &mut in_use[bytes.trailing_zeros() as usize];
            let offset = match slots.peek() {
                Some(&Reverse((until, offset))) if until <= start => {
                    slots.pop();
                    offset
                }
                _ => {
                    size = size.next_multiple_of(bytes.into()) + u32::from(bytes);
                    size - u32::from(bytes)
                }
            };
            slots.push(Reverse((end, offset)));
            offsets.insert(strand, offset);
        }
        (offsets, size)
    }

    /// Gives the size of the spill area. `order` has the blocks that were put on edges.
    pub(super) fn finish_spills(&mut self, order: Vec<Label>) -> u32 {
        if self.is_reloaded.contains(&true) {
            self.insert_stores();
        }
        self.function.order = order;
        let (mut offsets, mut size) = self.lay_out();
        let widest = u32::from(self.widest);
        let (bank, operands) = (self.bank.number, &mut self.function.operands);
        let folded = self.spills.folded.iter().copied();
        for index in folded.chain(self.first_new_operand..operands.len()) {
            let operand = &mut operands[index];
            if operand.kind == Kind::Slot && operand.unit == bank {
                operand.value = *offsets.entry(Reg(operand.value)).or_insert_with(|| {
                    size = size.next_multiple_of(widest) + widest;
                    size - widest
                });
            }
        }
        size
    }
}
