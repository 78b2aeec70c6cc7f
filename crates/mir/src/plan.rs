//! Gives each web, and each register that is in none, units for its whole life if there are any.

use crate::liveness::{Liveness, Special};
use crate::occupancy::Occupancy;
use crate::webs::{Web, Webs};
use crate::{Bank, Function, Reg, Unit, Units};
use rustc_hash::FxHashMap;

pub struct Plan {
    pub units: Vec<Option<Unit>>,
    /// For each register, a member of its strand, which stands for all of them.
    pub strands: Vec<Reg>,
    /// Where to gather the tuple that starts at an operand.
    pub gathering: FxHashMap<u32, Unit>,
    pub occupancy: Occupancy,
    /// The units of the bank's order.
    pub allowed: Units,
    /// Each position of an instruction that clobbers, with what it destroys.
    pub clobbers: Vec<(u32, Units)>,
}

#[derive(Clone, Copy)]
enum Subject {
    Lone(Reg),
    Web(u32),
}

struct Planner<'a> {
    bank: &'a Bank<'a>,
    liveness: &'a Liveness,
    wishes: Vec<Option<Unit>>,
    plan: Plan,
}

impl Planner<'_> {
    fn place_lone(&mut self, reg: Reg) {
        let (segments, occupancy) = (self.liveness.segments(reg), &mut self.plan.occupancy);
        let wish = self.wishes[reg.index()];
        let probe = occupancy.probe(segments[0]);
        let is_free = |&unit: &Unit| {
            probe(unit) && (segments.iter()).all(|&segment| occupancy.is_free(unit, segment))
        };
        let first = wish
            .filter(is_free)
            .or_else(|| self.bank.order.iter().copied().find(is_free));
        drop(probe);
        if let Some(unit) = first {
            segments
                .iter()
                .for_each(|&segment| occupancy.take(unit, segment));
            self.plan.units[reg.index()] = Some(unit);
        }
    }

    fn place_web(&mut self, web: &Web, places: &[Option<(u32, i32)>]) {
        let index = |reg: Reg| places[reg.index()].expect("a member").1 - web.low;
        let wished: Units = web
            .members
            .iter()
            .filter_map(|reg| self.wishes[reg.index()])
            .collect();
        let wishes = (web.members.iter())
            .filter_map(|&reg| Some(i32::from(self.wishes[reg.index()]?) - index(reg)))
            .take(4);
        let (allowed, occupancy) = (self.plan.allowed | wished, &mut self.plan.occupancy);
        let probe = web.strands[0]
            .iter()
            .next()
            .map(|held| occupancy.probe(held.0));
        let fits = |&first: &i32| {
            (first - web.low - web.phase) & (web.alignment - 1) == 0
                && Unit::try_from(first).is_ok_and(|unit| {
                    allowed.has(unit) && probe.as_ref().is_none_or(|probe| probe(unit))
                })
                && (first..).zip(&web.strands).all(|(unit, strand)| {
                    Unit::try_from(unit).is_ok_and(|unit| {
                        allowed.has(unit)
                            && strand.iter().all(|held| occupancy.is_free(unit, held.0))
                    })
                })
        };
        let others = || self.bank.order.iter().map(|&unit| unit.into()).find(fits);
        let found = { wishes }.find(fits).or_else(others);
        drop(probe);
        let Some(first) = found else {
            return;
        };
        for (unit, strand) in (first..).zip(&web.strands) {
            strand
                .iter()
                .for_each(|held| occupancy.take(unit as Unit, held.0));
        }
        for &reg in &web.members {
            self.plan.units[reg.index()] = Some((first + index(reg)) as Unit);
        }
        for &(operand, offset) in &web.gathered {
            self.plan
                .gathering
                .insert(operand, (first + offset - web.low) as Unit);
        }
    }

    /// Lower goes first. With room for all, this order wastes the fewest units.
    fn rank_by_shape(&self, members: &[Reg], width: usize) -> u64 {
        let has_wish = members.iter().any(|reg| self.wishes[reg.index()].is_some());
        let start = members
            .iter()
            .map(|&reg| self.liveness.segments(reg)[0].0)
            .min();
        u64::from(!has_wish) << 48 | (256 - width as u64) << 32 | u64::from(start.unwrap_or(0))
    }

    /// Lower goes first: what is touched most for the time that it holds its units.
    fn rank_by_worth(&self, members: &[Reg]) -> u64 {
        let segments = members.iter().flat_map(|&reg| self.liveness.segments(reg));
        let length: f32 = segments.map(|segment| (segment.1 - segment.0) as f32).sum();
        let weight: f32 = members.iter().map(|&reg| self.liveness.weight(reg)).sum();
        ((length + 24.0) / (weight + 0.01)).to_bits().into()
    }
}

/// Finds what each register would like, and what each instruction destroys.
fn constraints(
    function: &Function,
    bank: &Bank,
    liveness: &Liveness,
) -> (Vec<Option<Unit>>, Vec<(u32, Units)>) {
    let preferred = |class: &crate::Class| class.preferred.filter(|_| class.bank == bank.number);
    let mut wishes: Vec<_> = function.classes.iter().map(preferred).collect();
    let mut clobbers = Vec::new();
    for Special { inst, position } in &liveness.special {
        let mut destroyed = bank.destroyed_by(inst);
        for operand in function
            .operands(inst)
            .iter()
            .filter(|operand| operand.is_fixed())
        {
            if let Some(reg) = operand
                .reg()
                .filter(|&reg| function.bank(reg) == bank.number)
            {
                wishes[reg.index()].get_or_insert(operand.unit);
                if operand.is_def() {
                    destroyed.insert(operand.unit);
                }
            }
        }
        if !destroyed.is_empty() {
            clobbers.push((*position, destroyed));
        }
    }
    (wishes, clobbers)
}

impl Plan {
    pub fn new(function: &Function, bank: &Bank, liveness: &Liveness) -> Self {
        let Webs { webs, places } = Webs::new(function, bank, liveness);
        let (wishes, clobbers) = constraints(function, bank, liveness);
        let allowed: Units = bank.order.iter().copied().collect();
        let mut occupancy = Occupancy::new(liveness.end());
        for &(position, destroyed) in &clobbers {
            destroyed
                .iter()
                .for_each(|unit| occupancy.take(unit, (position + 1, position + 2)));
        }
        let has_calls = clobbers
            .iter()
            .any(|clobber| clobber.0 > 1 && clobber.1.iter().nth(3).is_some());
        let is_crowded = has_calls
            || liveness.defined.len() > bank.order.len() && liveness.pressure() > bank.order.len();

        let mut strands: Vec<Reg> = (0..function.classes.len() as u32).map(Reg).collect();
        for strand in webs.iter().flat_map(|web| &web.strands) {
            let mut members = strand
                .iter()
                .map(|held| held.1)
                .filter(|reg| reg.index() < places.len());
            if let Some(first) = members.next() {
                members.for_each(|reg| strands[reg.index()] = first);
            }
        }
        let units = vec![None; function.classes.len()];
        let plan = Self {
            units,
            strands,
            gathering: FxHashMap::default(),
            occupancy,
            allowed,
            clobbers,
        };
        let mut planner = Planner {
            bank,
            liveness,
            wishes,
            plan,
        };

        let rank = |members: &[Reg], width| match is_crowded && !members.is_empty() {
            true => planner.rank_by_worth(members),
            false if is_crowded => 0,
            false => planner.rank_by_shape(members, width),
        };
        let lone = liveness
            .defined
            .iter()
            .filter(|reg| places[reg.index()].is_none());
        let mut queue = Vec::with_capacity(liveness.defined.len());
        queue.extend(lone.map(|&reg| (rank(&[reg], 1), Subject::Lone(reg))));
        for (index, web) in (0..).zip(&webs).filter(|(_, web)| !web.strands.is_empty()) {
            queue.push((rank(&web.members, web.strands.len()), Subject::Web(index)));
        }
        queue.sort_by_key(|entry| entry.0);
        for (_, subject) in queue {
            match subject {
                Subject::Lone(reg) => planner.place_lone(reg),
                Subject::Web(index) => planner.place_web(&webs[index as usize], &places),
            }
        }
        planner.plan
    }
}
