//! Decides which values are in which units as a block starts.

use super::Assigner;
use crate::{Reg, Unit, Units};
use smallvec::SmallVec;

impl Assigner<'_> {
    fn try_settle(&mut self, reg: Reg, unit: Option<Unit>) -> bool {
        let free = unit.filter(|&unit| !self.held.has(unit));
        free.inspect(|&unit| self.settle(reg, unit)).is_some()
    }

    /// The live values that are in a unit at the end of some of these blocks: where the first has
    /// it, and whether all have it in a unit.
    fn arrivals(&self, rank: usize, earlier: &[u32]) -> Vec<(Reg, Unit, bool)> {
        let mut held = Vec::new();
        for &from in earlier {
            let exits = &self.exits[from as usize];
            held.reserve(exits.len());
            for &(reg, unit) in exits {
                if self.entered[reg.index()] == rank as u32 {
                    held.push((reg, unit, true));
                }
            }
        }
        if earlier.len() > 1 {
            held.sort_by_key(|held| held.0);
            let runs = held.chunk_by(|one, next| one.0 == next.0);
            return (runs.map(|run| (run[0].0, run[0].1, run.len() == earlier.len()))).collect();
        }
        held
    }

    /// Gives the units to what the loop uses, so that reloads happen before it.
    fn enter_loop(&mut self, rank: usize, arrivals: &[(Reg, Unit, bool)]) {
        let (start, end) = self.place.in_loop;
        let crowding = self
            .crowding
            .get(self.crowding.partition_point(|&at| at < start));
        let is_crowded = crowding.is_some_and(|&at| at < end);
        let clobbers = &self.plan.clobbers[self
            .plan
            .clobbers
            .partition_point(|clobber| clobber.0 < start)..];
        let in_loop = clobbers
            .iter()
            .take_while(|clobber| clobber.0 < end)
            .take(64);
        let destroyed = in_loop.fold(Units::NONE, |all, clobber| all | clobber.1);

        // A planned value that the loop does not use holds its unit all through it, and can lend it.
        let (mut lent, mut wanting) = (Units::NONE, Vec::new());
        for &reg in self.liveness.live_in(rank) {
            let next = self.liveness.next_use(reg, start).filter(|&at| at < end);
            match (next, self.plan.units[reg.index()]) {
                (Some(_), Some(unit)) => _ = self.try_settle(reg, Some(unit)),
                (Some(at), None) => wanting.push((at, reg)),
                (None, Some(unit)) => lent.insert(unit),
                (None, None) => {}
            }
        }
        let is_spare =
            |unit: Unit| lent.has(unit) || self.plan.occupancy.is_free(unit, (start, end));
        let mut spare: Units = match is_crowded
            || !arrivals
                .iter()
                .all(|arrival| self.plan.units[arrival.0.index()].is_some())
        {
            true => self
                .bank
                .order
                .iter()
                .copied()
                .filter(|&unit| is_spare(unit))
                .collect(),
            false => Units::NONE,
        };
        spare = spare & !destroyed;
        let phis = self.unsettled_phis(rank);
        wanting.sort_unstable();
        for reg in phis
            .into_iter()
            .chain(wanting.into_iter().map(|wanting| wanting.1))
        {
            let open = spare & !self.held;
            let recent = self.recent[self.plan.strands[reg.index()].index()];
            let unit = recent.filter(|&unit| open.has(unit));
            self.try_settle(
                reg,
                unit.or((open & !lent).iter().next()).or(open.iter().next()),
            );
        }
        // Short-lived values that have no planned unit need some room too.
        let mut to_leave = if is_crowded {
            self.bank.order.len() / 8 + 1
        } else {
            0
        };
        to_leave = to_leave.saturating_sub((spare & !self.held & !lent).iter().count());
        for &(reg, unit, _) in arrivals {
            match self.plan.units[reg.index()] {
                _ if self.homes[reg.index()].is_some() => {}
                Some(_) if to_leave > 0 => to_leave -= 1,
                Some(planned) => _ = self.try_settle(reg, Some(planned)),
                None if !is_crowded && spare.has(unit) && !lent.has(unit) => {
                    _ = self.try_settle(reg, Some(unit))
                }
                None => {}
            }
        }
    }

    /// The block's phis that are read and have no unit yet.
    fn unsettled_phis(&self, rank: usize) -> SmallVec<[Reg; 8]> {
        let phis = self.function[self.function.order[rank]]
            .phis
            .iter()
            .copied();
        phis.filter(|&phi| self.is_read_phi(phi) && self.homes[phi.index()].is_none())
            .collect()
    }

    pub(super) fn is_read_phi(&self, phi: Reg) -> bool {
        self.liveness.events(phi).len() > 1
    }

    pub(super) fn enter(&mut self, rank: usize, follows_on: bool) {
        let predecessors = self.liveness.predecessors.get(rank);
        let earlier = &predecessors[..predecessors.partition_point(|&from| (from as usize) < rank)];
        for reg in self.liveness.live_in(rank) {
            self.entered[reg.index()] = rank as u32;
        }
        if follows_on && earlier == [rank as u32 - 1] {
            for unit in self.held.iter() {
                let reg = self.holders[usize::from(unit)];
                if self.entered[reg.index()] != rank as u32 {
                    self.release(reg);
                }
            }
            return;
        }
        self.release_all();
        let mut arrivals = Vec::new();
        if let ([_], &[from]) = (predecessors, earlier) {
            for at in 0..self.exits[from as usize].len() {
                let (reg, unit) = self.exits[from as usize][at];
                if self.entered[reg.index()] == rank as u32 {
                    self.settle(reg, unit);
                }
            }
            if self.last_follower(from as usize) == Some(rank) {
                self.exits[from as usize] = Vec::new();
            }
        } else {
            arrivals = self.arrivals(rank, earlier);
        }
        if follows_on {
            return;
        }
        let phis = self.unsettled_phis(rank);
        for &phi in &phis {
            self.try_settle(phi, self.plan.units[phi.index()]);
        }
        if earlier.len() < predecessors.len() {
            self.enter_loop(rank, &arrivals);
        } else if predecessors.len() > 1 {
            for &(reg, ..) in &arrivals {
                self.try_settle(reg, self.plan.units[reg.index()]);
            }
            for &(reg, unit, is_everywhere) in &arrivals {
                if is_everywhere && self.homes[reg.index()].is_none() {
                    self.try_settle(reg, Some(unit));
                }
            }
        }
        // A phi that finds no unit lives in its slot.
        for phi in phis {
            if self.homes[phi.index()].is_none() {
                self.try_settle(phi, self.free_unit(phi, Units::NONE));
            }
        }
    }
}
