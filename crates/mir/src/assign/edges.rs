//! The moves on each edge, which take the values from where one block leaves them to where the
//! next expects them.

use super::spills::{BORROWED, CYCLE};
use super::{Assigner, Location};
use crate::{Edge, Inst, Label, Opcode, Reg, Unit};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub(super) struct Move {
    pub to: Location,
    pub from: Location,
    pub reg: Reg,
}

impl Assigner<'_> {
    /// Goes through a unit if neither end is one. `spare` holds nothing on this edge.
    fn transfer(&mut self, Move { to, from, reg }: Move, spare: Option<Unit>) {
        let bytes = self.function.classes[reg.index()].bytes;
        if matches!(to, Location::Unit(_)) || matches!(from, Location::Unit(_)) {
            return self.emit_move(to, from, reg, bytes);
        }
        let between = Location::Unit(spare.unwrap_or(self.bank.order[0]));
        if spare.is_none() {
            self.emit_move(Location::Slot(BORROWED), between, reg, self.widest);
        }
        self.emit_move(between, from, reg, bytes);
        self.emit_move(to, between, reg, bytes);
        if spare.is_none() {
            self.emit_move(between, Location::Slot(BORROWED), reg, self.widest);
        }
    }

    /// Each move's source is the next one's destination.
    fn rotate(&mut self, cycle: &[Move], spare: Option<Unit>) {
        let is_in_units = cycle
            .iter()
            .all(|step| matches!(step.to, Location::Unit(_)));
        let (&last, rest) = cycle.split_last().expect("a cycle has moves");
        if is_in_units && self.bank.can_swap {
            for step in rest {
                let swap =
                    self.create_pair(Opcode::SWAP, step.to, step.from, step.reg, self.widest);
                self.out.push(swap);
            }
            return;
        }
        let aside = spare
            .filter(|_| is_in_units)
            .map_or(Location::Slot(CYCLE), Location::Unit);
        self.transfer(Move { to: aside, ..last }, spare);
        rest.iter().for_each(|&step| self.transfer(step, spare));
        self.transfer(
            Move {
                from: aside,
                ..last
            },
            spare,
        );
    }

    /// Writes moves that are to happen all at once.
    pub(super) fn sequence(&mut self, moves: &[Move], spare: Option<Unit>) {
        if let [only] = *moves {
            return self.transfer(only, spare);
        }
        let mut writers: FxHashMap<Location, (Move, u32)> =
            moves.iter().map(|&step| (step.to, (step, 0))).collect();
        for step in moves {
            writers.entry(step.from).and_modify(|writer| writer.1 += 1);
        }
        for step in moves {
            let mut next = step.to;
            while let Some(&(step, 0)) = writers.get(&next) {
                writers.remove(&next);
                self.transfer(step, spare);
                writers.entry(step.from).and_modify(|writer| writer.1 -= 1);
                next = step.from;
            }
        }
        for step in moves {
            let (mut cycle, mut next) = (Vec::new(), step.to);
            while let Some((step, _)) = writers.remove(&next) {
                cycle.push(step);
                next = step.from;
            }
            if !cycle.is_empty() {
                self.rotate(&cycle, spare);
            }
        }
    }

    /// Writes the moves of one edge that leaves the block whose exit is the present state.
    fn resolve(&mut self, from: usize, index: usize, wanted: &mut [Option<Unit>]) {
        let edge = &self.function[self.function.order[from]].edges(self.bank.is_per_lane)[index];
        let to = self.liveness.rank(edge.to);
        if self.follows_on(to) {
            return;
        }
        let copies = edge.copies.clone();
        let (entry, mut moves, mut busy) =
            (std::mem::take(&mut self.entries[to]), Vec::new(), self.held);
        let live = self.liveness.live_in(to);
        for &(reg, unit) in &entry {
            busy.insert(unit);
            wanted[reg.index()] = Some(unit);
            if self.homes[reg.index()] != Some(unit) && live.binary_search(&reg).is_ok() {
                moves.push(Move {
                    to: Location::Unit(unit),
                    from: self.source(reg),
                    reg,
                });
            }
        }
        for (phi, value) in copies {
            if !self.is_read_phi(phi) || self.is_undefined(value) {
                continue;
            }
            let slot = Location::Slot(self.plan.strands[phi.index()]);
            let step = Move {
                to: wanted[phi.index()].map_or(slot, Location::Unit),
                from: self.source(value),
                reg: phi,
            };
            if step.to == slot {
                self.spills
                    .on_edges
                    .push((phi, self.liveness.places[from].end - 1));
            }
            if step.to != step.from {
                moves.push(step);
            }
        }
        entry.iter().for_each(|held| wanted[held.0.index()] = None);
        self.entries[to] = entry;
        if !moves.is_empty() {
            self.sequence(&moves, self.spare_unit(|unit| !busy.has(unit)));
        }
    }

    /// A free unit, at best one that the function uses anyway.
    pub(super) fn spare_unit(&self, is_free: impl Fn(Unit) -> bool) -> Option<Unit> {
        let units = || self.bank.order.iter().copied();
        let used = units().find(|&unit| self.used.has(unit) && is_free(unit));
        used.or_else(|| units().find(|&unit| is_free(unit)))
    }

    /// Gives the order of the blocks with the new ones among them.
    pub(super) fn resolve_edges(&mut self) -> Vec<Label> {
        let mut order = Vec::with_capacity(self.function.order.len());
        let mut wanted = vec![None; self.homes.len()];
        for rank in 0..self.function.order.len() {
            order.push(self.function.order[rank]);
            if self.last_follower(rank).is_some() {
                continue;
            }
            for (reg, unit) in std::mem::take(&mut self.exits[rank]) {
                self.settle(reg, unit);
            }
            self.put_on_edges(rank, &mut order, |this, index| {
                this.resolve(rank, index, &mut wanted)
            });
            self.release_all();
        }
        order
    }

    /// Puts on each edge of a block what `write` makes for it. New blocks are added to `order`.
    pub(super) fn put_on_edges(
        &mut self,
        rank: usize,
        order: &mut Vec<Label>,
        mut write: impl FnMut(&mut Self, usize),
    ) {
        let label = self.function.order[rank];
        let count = self.function[label].edges(self.bank.is_per_lane).len();
        for index in 0..count {
            write(self, index);
            if self.out.is_empty() {
                continue;
            }
            let block = &mut self.function.blocks[label.index()];
            let terminator = block.insts.len() - 1;
            let reads = |inst: &Inst| {
                self.function.operands[inst.range()]
                    .iter()
                    .any(|operand| operand.reg().is_some())
            };
            if self.bank.is_per_lane || count == 1 && !reads(&block.insts[terminator]) {
                assert!(count == 1, "a lane's critical edge was not split");
                block
                    .insts
                    .splice(terminator..terminator, self.out.drain(..));
                continue;
            }
            let between = self.function.new_block();
            let edge = std::mem::replace(
                &mut self.function[label].successors[index],
                Edge::to(between),
            );
            self.function[between].successors.push(edge);
            self.function[between].insts = std::mem::take(&mut self.out);
            self.function
                .append(between, Inst::new(self.function.jump, 0), &[]);
            order.push(between);
        }
    }
}
