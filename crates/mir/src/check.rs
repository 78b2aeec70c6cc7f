//! Checks an allocation by following, for each unit and slot, which values it holds. It uses
//! neither the allocator's liveness nor its plan.

use crate::{Bank, Edge, Function, Inst, Kind, Opcode, Operand, Reg, tuples};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Place {
    Unit(u8),
    Slot(u32),
}

#[derive(Clone, Default, PartialEq)]
struct State {
    holds: BTreeMap<Place, BTreeSet<Reg>>,
    places: BTreeMap<Reg, BTreeSet<Place>>,
    /// The values that have been given on some path. Any place will do for the others.
    given: BTreeSet<Reg>,
}

impl State {
    fn held(&self, place: Place) -> BTreeSet<Reg> {
        self.holds.get(&place).cloned().unwrap_or_default()
    }

    fn add(&mut self, place: Place, reg: Reg) {
        self.holds.entry(place).or_default().insert(reg);
        self.places.entry(reg).or_default().insert(place);
    }

    fn fill(&mut self, place: Place, regs: BTreeSet<Reg>) {
        for reg in self.holds.remove(&place).unwrap_or_default() {
            self.places
                .entry(reg)
                .and_modify(|places| _ = places.remove(&place));
        }
        regs.into_iter().for_each(|reg| self.add(place, reg));
    }

    fn forget(&mut self, reg: Reg) {
        for place in self.places.remove(&reg).unwrap_or_default() {
            self.holds
                .entry(place)
                .and_modify(|regs| _ = regs.remove(&reg));
        }
    }

    fn has(&self, place: Place, reg: Reg) -> bool {
        !self.given.contains(&reg)
            || self
                .holds
                .get(&place)
                .is_some_and(|regs| regs.contains(&reg))
    }

    fn meet(&self, other: &Self) -> Self {
        let mut met = Self {
            given: &self.given | &other.given,
            ..Self::default()
        };
        for (&place, regs) in self.holds.iter().chain(&other.holds) {
            let in_both = regs
                .iter()
                .filter(|&&reg| self.has(place, reg) && other.has(place, reg));
            in_both.for_each(|&reg| met.add(place, reg));
        }
        met
    }
}

struct Checker<'a> {
    before: &'a [Operand],
    function: &'a Function,
    bank: &'a Bank<'a>,
}

impl Checker<'_> {
    fn place(&self, operand: Operand) -> Option<Place> {
        match operand.reg() {
            Some(reg) => {
                (self.function.bank(reg) == self.bank.number).then_some(Place::Unit(operand.unit))
            }
            None => (operand.kind == Kind::Slot && operand.unit == self.bank.number)
                .then_some(Place::Slot(operand.value)),
        }
    }

    /// The operand as it was before allocation, if it was there.
    fn original(&self, index: usize) -> Operand {
        *self
            .before
            .get(index)
            .unwrap_or(&self.function.operands[index])
    }

    fn constraints(&self, inst: &Inst) -> Result<(), &'static str> {
        let operands = self.function.operands(inst);
        let is_ours = |operand: &Operand| matches!(self.place(*operand), Some(Place::Unit(_)));
        for tuple in tuples(operands).filter(|tuple| is_ours(&tuple[0])) {
            let is_in_line = (u32::from(tuple[0].unit)..)
                .zip(tuple)
                .all(|(unit, operand)| unit == operand.unit.into());
            if !is_in_line || u32::from(tuple[0].unit) % tuple[0].alignment() != 0 {
                return Err("a tuple is broken or misaligned");
            }
        }
        for (index, operand) in inst
            .range()
            .zip(operands)
            .filter(|(_, operand)| is_ours(operand))
        {
            let sharers = || {
                operands
                    .iter()
                    .filter(|other| is_ours(other) && other.unit == operand.unit)
            };
            let is_defined = |other: &&Operand| other.is_def() || !operand.is_early();
            if operand.is_fixed() && self.original(index).unit != operand.unit {
                return Err("a fixed operand moved");
            } else if operand
                .tied_to()
                .is_some_and(|partner| operands[partner].unit != operand.unit)
            {
                return Err("tied operands differ");
            } else if operand.is_def() && sharers().filter(|other| other.is_def()).count() > 1 {
                return Err("two defs share a unit");
            } else if operand.is_def()
                && !sharers().all(|other| is_defined(&other) || self.is_never_defined(*other))
            {
                return Err("an early def shares a unit with a use");
            }
        }
        Ok(())
    }

    fn is_never_defined(&self, operand: Operand) -> bool {
        let is_phi = self
            .function
            .blocks
            .iter()
            .any(|block| block.phis.contains(&Reg(operand.value)));
        !is_phi
            && !self
                .before
                .iter()
                .any(|other| other.is_def() && other.value == operand.value)
    }

    /// Gives a use that does not find its value, if there is one.
    fn step(&self, state: &mut State, inst: &Inst) -> Option<Reg> {
        let operands = self.function.operands(inst);
        if let (Opcode::MOVE | Opcode::SWAP, &[to, from]) = (inst.opcode, operands) {
            if let (Some(to), Some(from)) = (self.place(to), self.place(from)) {
                let (old, mut moved) = (state.held(to), state.held(from));
                moved.retain(|reg| {
                    u64::from(self.function.classes[reg.index()].bytes) <= inst.payload
                });
                state.fill(to, moved);
                if inst.opcode == Opcode::SWAP {
                    state.fill(from, old);
                }
            }
            return None;
        }
        let placed = || {
            inst.range()
                .zip(operands)
                .filter_map(|(index, &operand)| Some((self.original(index), self.place(operand)?)))
        };
        let lost = placed()
            .find(|(operand, place)| !operand.is_def() && !state.has(*place, Reg(operand.value)));
        for unit in self.bank.destroyed_by(inst).iter() {
            state.fill(Place::Unit(unit), BTreeSet::new());
        }
        for (def, place) in placed().filter(|(operand, _)| operand.is_def()) {
            let reg = Reg(def.value);
            // A repeat gives the same value again, so the other copies stay good.
            if inst.range().start < self.before.len() {
                state.forget(reg);
            }
            state.fill(place, BTreeSet::from([reg]));
            state.given.insert(reg);
        }
        lost.map(|(operand, _)| Reg(operand.value))
    }

    fn cross(&self, state: &State, edge: &Edge) -> State {
        let mut next = state.clone();
        for phi in &self.function[edge.to].phis {
            next.forget(*phi);
            next.given.remove(phi);
        }
        for &(phi, value) in edge
            .copies
            .iter()
            .filter(|copy| state.given.contains(&copy.1))
        {
            next.given.insert(phi);
            state
                .places
                .get(&value)
                .into_iter()
                .flatten()
                .for_each(|&place| next.add(place, phi));
        }
        next.meet(&next)
    }
}

/// Debug builds check unasked, but not a large function: the cost is its blocks times its registers.
pub fn is_checked_anyway(function: &Function) -> bool {
    cfg!(debug_assertions) && function.blocks.len() * function.classes.len() < 1 << 20
}

/// `before` is the function's operands as they were before any bank was allocated.
pub fn check(before: &[Operand], function: &Function, bank: &Bank) -> Result<(), String> {
    let checker = Checker {
        before,
        function,
        bank,
    };
    let mut entries: Vec<Option<State>> = vec![None; function.blocks.len()];
    entries[function.order[0].index()] = Some(State::default());
    let mut is_stale = vec![true; function.blocks.len()];
    while function.order.iter().any(|label| is_stale[label.index()]) {
        for &label in &function.order {
            let is_due = std::mem::take(&mut is_stale[label.index()]);
            let Some(mut state) = entries[label.index()].clone().filter(|_| is_due) else {
                continue;
            };
            for (index, inst) in function[label].insts.iter().enumerate() {
                let at = |what: &str| format!("block {}, instruction {index}: {what}", label.0);
                checker.constraints(inst).map_err(at)?;
                if let Some(reg) = checker.step(&mut state, inst) {
                    return Err(at(&format!("%{} is not where it is read", reg.0)));
                }
            }
            for edge in function[label].edges(bank.is_per_lane) {
                let (arriving, entry) =
                    (checker.cross(&state, edge), &mut entries[edge.to.index()]);
                let met = entry
                    .as_ref()
                    .map_or(arriving.clone(), |known| known.meet(&arriving));
                is_stale[edge.to.index()] |= entry.as_ref() != Some(&met);
                *entry = Some(met);
            }
        }
    }
    Ok(())
}
