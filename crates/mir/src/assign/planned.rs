//! The usual function needs no repair: each register stays in its planned unit, so that there is no
//! state to follow through the code, and only phis can need moves.

use super::edges::Move;
use super::{Assigner, Location};
use crate::liveness::Special;
use crate::{Label, Operand, Reg, tuples};

impl Assigner<'_> {
    fn plan_meets_constraints(&self, Special { inst, .. }: &Special) -> bool {
        let (operands, mut next) = (self.function.operands(inst), inst.range().start);
        let unit_of = |operand: &Operand| self.plan.units[operand.value as usize];
        let is_met = |operand: &Operand| {
            (!operand.is_fixed() || unit_of(operand) == Some(operand.unit))
                && (operand.tied_to()).is_none_or(|at| unit_of(&operands[at]) == unit_of(operand))
        };
        tuples(operands).all(|tuple| {
            let range = next..next + tuple.len();
            next = range.end;
            !self.is_ours(tuple[0])
                || self.common_start(&range, &self.plan.units).is_some() && tuple.iter().all(is_met)
        })
    }

    pub(super) fn plan_is_enough(&self) -> bool {
        self.crowding.is_empty()
            && (self.liveness.special.iter()).all(|special| self.plan_meets_constraints(special))
    }

    /// Gives the order of the blocks with the new ones among them.
    pub(super) fn follow_plan(&mut self) -> Vec<Label> {
        self.name_planned_units();
        let mut order = Vec::with_capacity(self.function.order.len());
        for rank in 0..self.function.order.len() {
            order.push(self.function.order[rank]);
            self.put_on_edges(rank, &mut order, |this, index| {
                this.copy_planned_phis(rank, index)
            });
        }
        order
    }

    fn name_planned_units(&mut self) {
        for (reg, planned) in (0..).map(Reg).zip(&self.plan.units) {
            // What nothing defines may be read from anywhere.
            let unit = planned.unwrap_or(self.bank.order[0]);
            let events = self.liveness.events(reg);
            let mut is_used = planned.is_some() && events.len() > 1;
            for event in events {
                if let Some(operand) = self.function.operands.get_mut(event.operand as usize) {
                    (operand.unit, is_used) = (unit, true);
                }
            }
            if is_used {
                self.used.insert(unit);
            }
        }
    }

    /// Writes the moves of one edge that leaves the block of rank `from`.
    fn copy_planned_phis(&mut self, from: usize, index: usize) {
        let edge = &self.function[self.function.order[from]].edges(self.bank.is_per_lane)[index];
        let location = |reg: Reg| self.plan.units[reg.index()].map(Location::Unit);
        let step = |&(phi, value): &(Reg, Reg)| {
            let (to, from) = (location(phi)?, location(value)?);
            (to != from && self.is_read_phi(phi)).then_some(Move { to, from, reg: phi })
        };
        let moves = Vec::from_iter(edge.copies.iter().filter_map(step));
        if moves.is_empty() {
            return;
        }
        let places = &self.liveness.places;
        let ends = [
            places[from].end - 1,
            places[self.liveness.rank(edge.to)].start,
        ];
        let is_free =
            |unit| (ends.iter()).all(|&at| self.plan.occupancy.is_free(unit, (at, at + 1)));
        self.sequence(&moves, self.spare_unit(is_free));
    }
}
