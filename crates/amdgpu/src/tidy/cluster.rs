//! Hides latency: later loads, with the arithmetic of their addresses, move up to join an earlier
//! one, so that the wave waits once for them all.

use super::merge::is_held_by;
use super::{reads_scc, writes_scc};
use crate::code::{Details, Order};
use ferrocast_mir::{Function, Inst, Kind, Operand};

/// How many instructions after a load are looked at.
const WINDOW: usize = 64;

/// The most registers that the loads which move may fill.
const LARGEST_CLUSTER: u32 = 32;

struct Clusterer<'a> {
    operands: &'a [Operand],
    room: u32,
    /// The number of the window at hand.
    round: u32,
    /// For each register, the last round in which it was too late for the cluster.
    is_late: Vec<u32>,
    /// The last round in which the cluster needed it.
    is_needed: Vec<u32>,
    staying: Vec<Inst>,
}

impl Clusterer<'_> {
    fn regs(&self, inst: &Inst, kind: Kind) -> impl Iterator<Item = usize> + use<'_> {
        let operands = self.operands[inst.range()].iter();
        operands
            .filter(move |operand| operand.kind == kind)
            .map(|operand| operand.value as usize)
    }

    fn mark(marks: &mut [u32], operands: &[Operand], kind: Kind, round: u32) {
        operands
            .iter()
            .filter(|operand| operand.kind == kind)
            .for_each(|operand| marks[operand.value as usize] = round);
    }

    /// A bit for each load of the window that depends on nothing which must stay behind.
    fn free_loads(&mut self, window: &[Inst]) -> u64 {
        let (mut loads, mut room, mut stored, mut is_scc_late) = (0, self.room, 0, false);
        for (at, inst) in window.iter().enumerate() {
            let order = Details::of(inst).order;
            let mut is_late = is_scc_late && reads_scc(inst)
                || self
                    .regs(inst, Kind::Use)
                    .any(|reg| self.is_late[reg] == self.round);
            match order {
                Order::Fixed => break,
                Order::Store(memories) => stored |= memories,
                Order::Load(_) if !is_late && !is_held_by(order, Order::Store(stored)) => {
                    let words = self.regs(inst, Kind::Def).count() as u32;
                    let Some(left) = room.checked_sub(if at == 0 { 0 } else { words }) else {
                        break;
                    };
                    (loads, room) = (loads | 1 << at, left);
                }
                _ => {}
            }
            is_late |= order != Order::Free;
            if writes_scc(inst) {
                is_scc_late = is_late;
            }
            if is_late {
                Self::mark(
                    &mut self.is_late,
                    &self.operands[inst.range()],
                    Kind::Def,
                    self.round,
                );
            }
        }
        loads
    }

    /// Adds what the loads depend on. `None` if that would part `scc` from a reader.
    fn with_addresses(&mut self, window: &[Inst], mut moving: u64) -> Option<u64> {
        let (last, mut reader_moves) = (moving.ilog2() as usize, None);
        for (at, inst) in window[..=last].iter().enumerate().rev() {
            let is_needed = self
                .regs(inst, Kind::Def)
                .any(|reg| self.is_needed[reg] == self.round);
            let serves = if writes_scc(inst) {
                reader_moves.take()
            } else {
                None
            };
            if serves == Some(false) && is_needed {
                return None;
            }
            let moves = is_needed || serves == Some(true) || moving >> at & 1 == 1;
            if reads_scc(inst) {
                reader_moves = Some(moves);
            }
            if moves {
                moving |= 1 << at;
                Self::mark(
                    &mut self.is_needed,
                    &self.operands[inst.range()],
                    Kind::Use,
                    self.round,
                );
            }
        }
        Some(moving)
    }

    /// The window begins with a load. Gives the length of the cluster, which then begins it.
    fn gather(&mut self, window: &mut [Inst]) -> usize {
        self.round += 1;
        let loads = self.free_loads(window);
        let Some(moving) = self.with_addresses(window, loads) else {
            return 1;
        };
        let mut placed = 0;
        for at in 0..=moving.ilog2() as usize {
            if moving >> at & 1 == 1 {
                window[placed] = window[at];
                placed += 1;
            } else {
                self.staying.push(window[at]);
            }
        }
        window[placed..][..self.staying.len()].copy_from_slice(&self.staying);
        self.staying.clear();
        placed
    }
}

/// `spare` is how many more vector registers the function can afford.
pub fn cluster_loads(function: &mut Function, spare: u32) {
    let count = function.classes.len();
    let mut clusterer = Clusterer {
        operands: &function.operands,
        room: (spare / 2).clamp(4, LARGEST_CLUSTER),
        round: 0,
        is_late: vec![0; count],
        is_needed: vec![0; count],
        staying: Vec::new(),
    };
    for block in &mut function.blocks {
        let (mut at, count) = (0, block.insts.len());
        while at < count {
            at += match Details::of(&block.insts[at]).order {
                Order::Load(_) => clusterer.gather(&mut block.insts[at..count.min(at + WINDOW)]),
                _ => 1,
            };
        }
    }
}
