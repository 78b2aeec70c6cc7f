//! Meets the constraints of one instruction.

use super::{Assigner, NOBODY, Refusal};
use crate::{Inst, Kind, Operand, Reg, Unit, Units};
use smallvec::SmallVec;
use std::ops::Range;

type Tuples = SmallVec<[Range<usize>; 6]>;

type Few = SmallVec<[Operand; 8]>;

fn names(operands: &[Operand], unit: Unit) -> bool {
    operands.iter().any(|operand| operand.unit == unit)
}

fn span(first: Unit, width: usize) -> impl Iterator<Item = Unit> + Clone {
    (0..width).map(move |at| first + at as Unit)
}

impl Assigner<'_> {
    #[inline]
    fn at(&self, index: usize) -> Operand {
        self.function.operands[index]
    }

    #[inline]
    fn reg_at(&self, index: usize) -> Reg {
        Reg(self.at(index).value)
    }

    fn dies_in(&self, reg: Reg, inst: &Inst) -> bool {
        let is_last = |operand: &Operand| {
            operand.kind == Kind::Use && operand.value == reg.0 && operand.is_last()
        };
        self.function.operands(inst).iter().any(is_last)
    }

    /// Has the use at `index` read `unit`, which is locked. The value's home stays as it is, unless
    /// it has none and the instruction leaves the unit alone.
    fn supply(&mut self, index: usize, unit: Unit, is_overwritten: bool) {
        let reg = self.reg_at(index);
        if self.holders[usize::from(unit)] != reg {
            self.vacate(unit, Units::NONE);
            self.fetch(reg, unit);
            if self.homes[reg.index()].is_none() && !is_overwritten && !self.is_undefined(reg) {
                self.settle(reg, unit);
            }
        }
        self.function.operands[index].unit = unit;
    }

    /// Supplies a run of uses, first those whose units are free, so that few values are displaced.
    fn supply_all(
        &mut self,
        uses: &mut SmallVec<[(usize, Unit); 8]>,
        inst: &Inst,
        are_overwritten: bool,
    ) {
        uses.iter().for_each(|&(_, unit)| self.locked.insert(unit));
        while !uses.is_empty() {
            let is_easy = |&(index, unit): &(usize, Unit)| {
                [NOBODY, self.reg_at(index)].contains(&self.holders[usize::from(unit)])
            };
            let (index, unit) = uses.remove(uses.iter().position(is_easy).unwrap_or(0));
            let reg = self.reg_at(index);
            self.supply(index, unit, are_overwritten);
            // A dying value needs no other home, which may be the unit that the next use wants.
            if let Some(home) = self.homes[reg.index()]
                && home != unit
                && uses
                    .iter()
                    .any(|wanted| wanted.1 == home && self.reg_at(wanted.0) != reg)
                && self.dies_in(reg, inst)
            {
                self.release(reg);
                self.settle(reg, unit);
            }
        }
    }

    /// The first unit for a tuple outside `barred`, where it displaces least. `wished` goes first.
    fn choose(
        &mut self,
        tuple: &Range<usize>,
        wished: &[Option<Unit>],
        barred: Units,
    ) -> Result<Unit, Refusal> {
        let (alignment, width) = (self.at(tuple.start).alignment(), tuple.len());
        let fits = |first: Unit| {
            u32::from(first) % alignment == 0
                && usize::from(first) + width <= 256
                && span(first, width).all(|unit| !barred.has(unit))
        };
        let wished = wished
            .iter()
            .flatten()
            .copied()
            .filter(|&first| fits(first));
        let allowed = self.allowed;
        let others = self.bank.order.iter().copied().filter(|&first| fits(first));
        let others = others.filter(|&first| span(first, width).all(|unit| allowed.has(unit)));
        let mut best = None;
        for first in wished.chain(others) {
            let mut cost = 0;
            for (index, unit) in tuple.clone().zip(span(first, width)) {
                if ![NOBODY, self.reg_at(index)].contains(&self.holders[usize::from(unit)]) {
                    cost += (1 << 32) / (self.dispensability(unit) + 1) + 1;
                }
            }
            if cost == 0 {
                return Ok(first);
            }
            if best.is_none_or(|(least, _)| cost < least) {
                best = Some((cost, first));
            }
        }
        best.map(|best| best.1).ok_or(Refusal::OutOfRegisters)
    }

    /// Where a tuple would start if each member were in the unit that `of` gives it.
    pub(super) fn common_start(&self, tuple: &Range<usize>, of: &[Option<Unit>]) -> Option<Unit> {
        let first = of[self.reg_at(tuple.start).index()]?;
        let is_in_line = |(at, index): (usize, usize)| {
            of[self.reg_at(index).index()].map(usize::from) == Some(usize::from(first) + at)
        };
        let is_aligned = u32::from(first) % self.at(tuple.start).alignment() == 0;
        (is_aligned && tuple.clone().enumerate().all(is_in_line)).then_some(first)
    }

    fn gather(&mut self, tuple: &Range<usize>, first: Unit, inst: &Inst, is_overwritten: bool) {
        self.supply_all(
            &mut tuple.clone().zip(span(first, tuple.len())).collect(),
            inst,
            is_overwritten,
        );
    }

    /// Takes a tuple's units for it if it is already in line.
    #[inline]
    fn use_in_place(&mut self, tuple: &Range<usize>) -> bool {
        let Some(first) = self.common_start(tuple, &self.homes) else {
            return false;
        };
        for (index, unit) in tuple.clone().zip(span(first, tuple.len())) {
            self.function.operands[index].unit = unit;
            self.locked.insert(unit);
        }
        true
    }

    fn use_elsewhere(&mut self, tuple: &Range<usize>, inst: &Inst) -> Result<(), Refusal> {
        let reg = self.reg_at(tuple.start);
        if tuple.len() > 1 {
            let wished = [
                self.plan.gathering.get(&(tuple.start as u32)).copied(),
                self.common_start(tuple, &self.plan.units),
            ];
            // A unit that another use reads can be shared if it holds the right value.
            let barred = self.locked;
            if let Some(first) = wished[0].or(wished[1]) {
                let agree = |(index, unit): (usize, Unit)| {
                    !barred.has(unit) || self.holders[usize::from(unit)] == self.reg_at(index)
                };
                if tuple.clone().zip(span(first, tuple.len())).all(agree) {
                    self.gather(tuple, first, inst, false);
                    return Ok(());
                }
            }
            let first = self.choose(tuple, &wished, barred)?;
            self.gather(tuple, first, inst, false);
        } else if self.is_undefined(reg) {
            self.function.operands[tuple.start].unit = self.bank.order[0];
            self.used.insert(self.bank.order[0]);
        } else if self.at(tuple.start).may_be_slot() && self.repeats[reg.index()].is_none() {
            let slot = self.source(reg);
            self.function.operands[tuple.start] = self.operand_at(slot, Kind::Use);
            self.spills.folded.push(tuple.start);
        } else {
            let unit = self.take_unit(reg, self.locked)?;
            self.gather(tuple, unit, inst, false);
        }
        Ok(())
    }

    /// Puts a tied use where its def will be.
    fn use_tied(
        &mut self,
        def: &Range<usize>,
        tuple: &Range<usize>,
        inst: &Inst,
        destroyed: Units,
    ) -> Result<(), Refusal> {
        let all_die = tuple
            .clone()
            .all(|index| self.dies_in(self.reg_at(index), inst));
        let in_place = self.common_start(tuple, &self.homes).filter(|_| all_die);
        let planned = self.common_start(def, &self.plan.units);
        let mut barred = self.locked | destroyed;
        // What lives on must not be overwritten where it is.
        for reg in tuple.clone().map(|index| self.reg_at(index)) {
            if let Some(home) = self.homes[reg.index()].filter(|_| !self.dies_in(reg, inst)) {
                barred.insert(home);
            }
        }
        let first = match (tuple.len(), in_place) {
            (1, None) => self.take_unit(self.reg_at(def.start), barred)?,
            _ => self.choose(tuple, &[planned, in_place], barred)?,
        };
        self.gather(tuple, first, inst, true);
        for (index, unit) in def.clone().zip(span(first, def.len())) {
            self.function.operands[index].unit = unit;
        }
        Ok(())
    }

    /// Gives a def its units outside `barred`, and adds them to it.
    fn define(&mut self, tuple: &Range<usize>, barred: &mut Units) -> Result<(), Refusal> {
        let reg = self.reg_at(tuple.start);
        let planned = self.common_start(tuple, &self.plan.units);
        let is_open = |first: &Unit| span(*first, tuple.len()).all(|unit| !barred.has(unit));
        let first = match planned.filter(is_open) {
            Some(first) if tuple.len() > 1 || !self.held.has(first) => first,
            Some(first) => self.free_unit(reg, *barred).unwrap_or(first),
            None if tuple.len() == 1 => self.take_unit(reg, *barred)?,
            None => {
                let recent = self.recent[self.plan.strands[reg.index()].index()];
                let is_allowed = |first: &Unit| {
                    (0..tuple.len() as u8).all(|at| {
                        first
                            .checked_add(at)
                            .is_some_and(|unit| self.allowed.has(unit))
                    })
                };
                self.choose(tuple, &[recent.filter(is_allowed)], *barred)?
            }
        };
        span(first, tuple.len()).for_each(|unit| barred.insert(unit));
        for (index, unit) in tuple.clone().zip(span(first, tuple.len())) {
            self.vacate(unit, *barred | self.doomed);
            self.function.operands[index].unit = unit;
        }
        Ok(())
    }

    /// Settles the usual instruction, whose uses are all in place and whose defs' planned units
    /// are free. Otherwise it changes nothing that matters.
    #[inline]
    fn as_planned(&mut self, inst: &Inst) -> bool {
        let (classes, operands) = (
            &self.function.classes,
            &mut self.function.operands[inst.range()],
        );
        let is_ours = |operand: &Operand| {
            operand
                .reg()
                .is_some_and(|reg| classes[reg.index()].bank == self.bank.number)
        };
        // Sets of units would be read whole just after a part is written, which stalls a processor.
        let (mut previous, mut freed, mut written) = (0u32, Few::default(), Few::default());
        for operand in operands.iter_mut().filter(|operand| is_ours(operand)) {
            let places = if operand.is_def() {
                &self.plan.units
            } else {
                &self.homes
            };
            let Some(unit) = places[operand.value as usize].filter(|_| operand.is_unconstrained())
            else {
                return false;
            };
            let is_in_line = if operand.follows() {
                u32::from(unit) == previous + 1
            } else {
                u32::from(unit) & (operand.alignment() - 1) == 0
            };
            if !is_in_line
                || operand.is_def()
                    && (names(&written, unit) || self.homes[operand.value as usize].is_some())
            {
                return false;
            }
            (operand.unit, previous) = (unit, unit.into());
            if operand.is_def() {
                written.push(*operand);
            } else if operand.is_last() {
                freed.push(*operand);
            }
        }
        let is_taken = |def: &Operand| self.held.has(def.unit) && !names(&freed, def.unit);
        if written.iter().any(is_taken) {
            return false;
        }
        for operand in &freed {
            self.release(Reg(operand.value));
        }
        for def in &written {
            match def.is_last() {
                true => self.used.insert(def.unit),
                false => self.settle(Reg(def.value), def.unit),
            }
        }
        true
    }

    #[inline]
    pub(super) fn instruction(&mut self, inst: &Inst) -> Result<(), Refusal> {
        if inst.clobbers == 0 && self.as_planned(inst) {
            self.doomed = Units::NONE;
            return Ok(());
        }
        self.with_repairs(inst)
    }

    #[inline(never)]
    fn with_repairs(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let (mut uses, mut defs) = (Tuples::new(), Tuples::new());
        let mut fixed = SmallVec::<[(usize, Unit); 8]>::new();
        let mut written = Units::NONE;
        let (mut index, end) = (inst.range().start, inst.range().end);
        while index < end {
            let (head, start) = (self.at(index), index);
            index += 1;
            while index < end && self.at(index).follows() {
                index += 1;
            }
            match (self.is_ours(head), head.is_def(), head.is_fixed()) {
                (false, ..) => {}
                (_, false, false) => uses.push(start..index),
                (_, false, true) => fixed.extend((start..index).map(|at| (at, self.at(at).unit))),
                (_, true, is_fixed) => {
                    defs.push(start..index);
                    if is_fixed {
                        (start..index).for_each(|at| written.insert(self.at(at).unit));
                    }
                }
            }
        }
        let clobbered = self.bank.destroyed_by(inst);
        self.doomed = clobbered | written;
        self.locked = Units::NONE;

        self.supply_all(&mut fixed, inst, false);
        for index in defs.iter().flat_map(Range::clone) {
            let def = self.at(index);
            if def.is_fixed() && def.is_early() {
                self.locked.insert(def.unit);
                self.vacate(def.unit, self.doomed);
            }
        }
        for def in &defs {
            if let Some(partner) = self.at(def.start).tied_to() {
                let start = inst.range().start + partner;
                uses.retain(|tuple| tuple.start != start);
                self.use_tied(def, &(start..start + def.len()), inst, written)?;
                def.clone().for_each(|at| written.insert(self.at(at).unit));
            }
        }
        uses.retain(|tuple| !self.use_in_place(tuple));
        // The widest have the fewest places to go.
        uses.sort_by_key(|tuple| std::cmp::Reverse(tuple.len()));
        for tuple in &uses {
            if !self.use_in_place(tuple) {
                self.use_elsewhere(tuple, inst)?;
            }
        }

        let is_free = |def: Operand| !def.is_fixed() && def.tied_to().is_none();
        for def in &defs {
            if is_free(self.at(def.start)) && self.at(def.start).is_early() {
                let mut barred = self.locked | self.doomed;
                self.define(def, &mut barred)?;
                for at in def.clone() {
                    self.locked.insert(self.at(at).unit);
                    written.insert(self.at(at).unit);
                }
            }
        }
        for index in inst.range() {
            let operand = self.at(index);
            if self.is_ours(operand) && (operand.is_def() || operand.is_last()) {
                self.release(Reg(operand.value));
            }
        }
        self.doomed |= written;
        for unit in (self.held & self.doomed).iter() {
            self.vacate(unit, self.doomed);
        }
        for def in &defs {
            if is_free(self.at(def.start)) && !self.at(def.start).is_early() {
                self.define(def, &mut written)?;
            }
        }
        self.used |= written;
        for index in defs.into_iter().flatten() {
            let def = self.at(index);
            if !def.is_last() {
                self.settle(Reg(def.value), def.unit);
            }
        }
        Ok(())
    }
}
