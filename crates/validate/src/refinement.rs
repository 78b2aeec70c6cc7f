//! The ways in which the target's run can fail to refine the source's.

use crate::objects;
use crate::run::{Event, Moment, Observation, Place, Reach, Role, Run};
use crate::value::Lane;
use crate::world::World;
use crate::{Obstacle, Result};
use ferrocast_smt::Term;
use rustc_hash::FxHashMap;

const MOST_PAIRS: usize = 20_000;

pub struct Failure {
    pub condition: Term,
    pub what: String,
}

/// A byte that the two functions leave different.
pub struct Difference {
    pub condition: Term,
    pub place: Place,
    pub bytes: [Lane; 2],
}

#[derive(Default)]
pub struct Comparison {
    pub failures: Vec<Failure>,
    pub differences: Vec<Difference>,
    /// Terms of the source, each with one of the target that it should equal.
    pub wishes: Vec<(Term, Term)>,
    /// The same for bytes of memory. These depend on a witness.
    pub byte_wishes: Vec<(Term, Term)>,
    /// The variables that say which byte is compared. One byte stands for all, since a single
    /// difference refutes.
    pub witnesses: Vec<Term>,
}

struct Comparer<'r, 'a> {
    runs: &'r mut [Run<'a>; 2],
    world: &'a World,
    witness: Place,
    pairs: usize,
    found: Comparison,
}

fn any_byte(witnesses: &mut Vec<Term>) -> Place {
    let [object, offset] = [objects::WIDTH, 62].map(Term::variable);
    witnesses.extend([object, offset]);
    Place {
        object: objects::foreign(object, &[]),
        offset: offset.zext(64),
        align: 1,
    }
}

fn may_coincide(first: &Event, second: &Event) -> bool {
    first.period.0 <= second.period.1 && second.period.0 <= first.period.1
}

impl Comparison {
    pub fn of(runs: &mut [Run; 2]) -> Result<Self> {
        let mut found = Self::default();
        let mut comparer = Comparer {
            world: runs[0].world,
            runs,
            witness: any_byte(&mut found.witnesses),
            pairs: 0,
            found,
        };
        comparer.faults();
        comparer.events()?;
        comparer.ends()?;
        comparer.claims();
        comparer.observations()?;
        comparer.stores();
        Ok(comparer.found)
    }
}

impl Comparer<'_, '_> {
    fn fail(&mut self, condition: Term, what: impl Into<String>) {
        if !condition.is_zero() {
            let what = what.into();
            self.found.failures.push(Failure { condition, what });
        }
    }

    fn count_pair(&mut self) -> Result<()> {
        self.pairs += 1;
        self.runs[0].spend(1)?;
        if self.pairs > MOST_PAIRS {
            Err(Obstacle::TooLarge)
        } else {
            Ok(())
        }
    }

    fn faults(&mut self) {
        let [source, target] = &*self.runs;
        let shared = rustc_hash::FxHashSet::from_iter(source.faults.iter().map(|fault| fault.0));
        self.world.doubt(
            target.beyond,
            "a loop of the target that repeats more often than the source's",
        );
        for run in [source, target] {
            self.world.doubt(
                run.has_ambiguous_leaks(),
                "which local object becomes which",
            );
        }
        let (beyond, faults) = (target.beyond, target.faults.clone());
        for (condition, cause) in faults
            .into_iter()
            .filter(|fault| !shared.contains(&fault.0))
        {
            self.fail(
                condition,
                format!("the target has undefined behaviour: {cause}"),
            );
        }
        self.fail(beyond, "the target does not end");
    }

    fn refines_once(&mut self, source: Lane, target: Lane, when: Term) -> Term {
        self.found.wishes.push((source.bits, target.bits));
        let is_equal = source.bits.equals(target.bits);
        let Some(provenance) = source.provenance else {
            return source.poison | !target.poison & is_equal;
        };
        let (object, is_whole) = (provenance.object, source.bits.width() > 8);
        let is_null = Term::truth(is_whole)
            & !source.bits.is_nonzero()
            & !self.world.size(object).is_nonzero();
        let is_kept =
            objects::same(object, target.object()) | objects::is_nothing(object) | is_null;
        let is_lost = when & !source.poison & !target.poison & is_equal & !is_kept;
        self.world
            .doubt(is_lost, "the provenance of equal addresses");
        let is_on_stack = self.runs[0].has_role(object, Role::Stack) & !is_kept & when;
        self.world
            .doubt(is_on_stack, "which local object becomes which");
        source.poison | !target.poison & is_equal & is_kept
    }

    /// `when` is the condition on which it matters.
    fn refines(&mut self, source: &[Lane], target: &[Lane], when: Term) -> Term {
        let mut holds = Term::truth(true);
        for (&source, &target) in source.iter().zip(target).filter(|pair| pair.0 != pair.1) {
            holds &= self.refines_once(source, target, when);
            // A value that can differ from use to use refines only another that can.
            if target.is_unsteady() {
                let mut again = [[source], [target]];
                for (run, lane) in self.runs.iter_mut().zip(&mut again) {
                    run.choices.renew(lane);
                }
                holds &= self.refines_once(again[0][0], again[1][0], when);
            }
        }
        holds
    }

    /// Where `reach` may look, each place with the condition on which it does.
    fn places(&self, reach: &Reach, any: Place) -> Vec<(Term, Place)> {
        let locals = self.runs[0].locals().into_iter();
        let places = locals
            .map(|(object, _)| Place { object, ..any })
            .chain([any]);
        let is_seen = |place: Place| {
            reach.covers(place.object) & place.offset.ult(self.world.size(place.object))
        };
        places
            .map(|place| (is_seen(place), place))
            .filter(|pair| !pair.0.is_zero())
            .collect()
    }

    fn memory_refines(&mut self, moments: [Moment; 2], reach: &Reach, when: Term) -> Result<Term> {
        let mut holds = Term::truth(true);
        for (is_seen, place) in self.places(reach, self.witness) {
            if place.object.is_constant() && self.runs[1].role(place.object).is_none() {
                // The target has nothing of that name, which shows where the address is compared.
                self.world
                    .doubt(when & is_seen, "which local object becomes which");
                continue;
            }
            let mut source = self.runs[0].read(moments[0], place, 1)?.bytes();
            self.runs[0].choices.renew(&mut source);
            let target = self.runs[1].read(moments[1], place, 1)?.bytes();
            let earlier = self.found.wishes.len();
            let differs = is_seen & !self.refines(&source, &target, when & is_seen);
            self.found
                .byte_wishes
                .extend(self.found.wishes.drain(earlier..));
            if !differs.is_zero() {
                let (condition, bytes) = (when & differs, [source[0], target[0]]);
                self.found.differences.push(Difference {
                    condition,
                    place,
                    bytes,
                });
            }
            holds &= !differs;
        }
        Ok(holds)
    }

    fn event_refines(&mut self, source: &Event, target: &Event, when: Term) -> Result<Term> {
        if source.promises != target.promises {
            let is_new_to = |event: &Event, promise| {
                !event.promises.contains(promise) && !event.granted.contains(promise)
            };
            if source
                .promises
                .iter()
                .any(|promise| is_new_to(target, promise))
            {
                self.world
                    .doubt(when, "a change in the attributes of a call");
            }
            if target
                .promises
                .iter()
                .any(|promise| is_new_to(source, promise))
            {
                return Ok(Term::truth(false));
            }
        }
        let mut reach = source.reach.clone();
        reach.is_open |= target.reach.is_open;
        reach.objects.extend(&target.reach.objects);
        let operands = self.refines(&source.operands, &target.operands, when);
        Ok(operands & self.memory_refines([source.memory, target.memory], &reach, when)?)
    }

    fn events(&mut self) -> Result<()> {
        let [sources, targets] = [0, 1].map(|side| std::mem::take(&mut self.runs[side].events));
        let mut is_answered = vec![Term::truth(false); sources.len()];
        for target in &targets {
            let mut is_matched = Term::truth(false);
            self.runs[0].spend(sources.len() / 16)?;
            for (source, is_answered) in sources.iter().zip(&mut is_answered) {
                if source.key == target.key && may_coincide(source, target) {
                    self.count_pair()?;
                    let at_once = source.time.equals(target.time);
                    let when = source.condition & target.condition & at_once;
                    *is_answered |= target.condition & at_once;
                    if !when.is_zero() {
                        is_matched |= source.condition
                            & at_once
                            & self.event_refines(source, target, when)?;
                    }
                }
            }
            let what = format!("{} in the target has no match in the source", target.title);
            self.fail(target.condition & !is_matched, what);
        }
        for (source, is_answered) in sources.iter().zip(is_answered) {
            self.fail(
                source.condition & !is_answered,
                format!("the target leaves out {}", source.title),
            );
        }
        (self.runs[0].events, self.runs[1].events) = (sources, targets);
        Ok(())
    }

    fn ends(&mut self) -> Result<()> {
        let reach = Reach {
            is_open: true,
            objects: self.runs[0].views().collect(),
        };
        let [source, target] = &*self.runs;
        let (returns, results) = (
            [source.here(), target.here()],
            [source.result.clone(), target.result.clone()],
        );
        let (both, moments) = (
            returns[0] & returns[1],
            [source.state.memory, target.state.memory],
        );
        let halts = [source.halts.clone(), target.halts.clone()];
        self.fail(returns[0] & !returns[1], "the target does not return");
        if !both.is_zero() {
            let refines = self.refines(&results[0], &results[1], both);
            self.fail(both & !refines, "the results differ");
            let refines = self.memory_refines(moments, &reach, both)?;
            self.fail(both & !refines, "memory differs");
        }
        for (source, is_seen) in &halts[0] {
            let mut is_matched = Term::truth(false);
            for (target, _) in &halts[1] {
                self.count_pair()?;
                let (moments, when) = ([source.memory, target.memory], source.path & target.path);
                is_matched |= match is_seen {
                    true => target.path & self.memory_refines(moments, &reach, when)?,
                    false => target.path,
                };
            }
            self.world.doubt(
                source.path,
                "a call that writes nothing and does not return",
            );
            self.fail(
                source.path & !is_matched,
                "the source hangs or unwinds, and the target differs",
            );
        }
        Ok(())
    }

    fn claims(&mut self) {
        let [source, target] = &*self.runs;
        let mut made: FxHashMap<(&str, u32), Vec<(Term, Term)>> = FxHashMap::default();
        for claim in &source.claims {
            let key = (claim.name.as_str(), claim.subject.width());
            made.entry(key)
                .or_default()
                .push((claim.condition, claim.subject));
        }
        let mut unfounded = Vec::new();
        for claim in &target.claims {
            let like = made
                .get(&(claim.name.as_str(), claim.subject.width()))
                .map_or(&[][..], |like| like);
            if !like.contains(&(claim.condition, claim.subject)) {
                // Those with the very same subject are enough, nearly always.
                let has_same = like.iter().any(|other| other.1 == claim.subject);
                let candidates = like
                    .iter()
                    .filter(|other| !has_same || other.1 == claim.subject)
                    .take(64);
                let is_made = Term::any(
                    candidates.map(|&(when, subject)| when & subject.equals(claim.subject)),
                );
                unfounded.push((claim.condition & !is_made, claim.name.clone()));
            }
        }
        for (condition, name) in unfounded {
            self.world.doubt(condition, name.clone());
            self.fail(condition, format!("the target adds {name}"));
        }
    }

    /// Calls that see the same memory have the same version. Each pair has its own witness, which
    /// the solver is free to put where the two differ.
    fn observations(&mut self) -> Result<()> {
        let sided = |side: usize| {
            std::mem::take(&mut self.runs[side].observations)
                .into_iter()
                .map(move |one| (side, one))
        };
        let all: Vec<(usize, Observation)> = [0, 1].into_iter().flat_map(sided).collect();
        for (at, (side, one)) in all.iter().enumerate() {
            for (other_side, other) in all[..at].iter().filter(|other| other.1.key == one.key) {
                self.count_pair()?;
                let pairs = one.arguments.iter().zip(&other.arguments);
                let mut is_same = Term::all(pairs.map(|(&a, &b)| a.equals(b)));
                if is_same.is_zero() {
                    continue;
                }
                let mut reach = one.reach.clone();
                reach.is_open |= other.reach.is_open;
                reach.objects.extend(&other.reach.objects);
                let witness = any_byte(&mut self.found.witnesses);
                for (is_seen, place) in self.places(&reach, witness) {
                    let a = self.runs[*side].read(one.memory, place, 1)?.bytes()[0];
                    let b = self.runs[*other_side].read(other.memory, place, 1)?.bytes()[0];
                    let is_equal = a.bits.equals(b.bits) & objects::same(a.object(), b.object());
                    is_same &= is_seen.implies(a.poison.equals(b.poison) & (a.poison | is_equal));
                }
                self.world
                    .assume(is_same.implies(one.version.equals(other.version)));
            }
        }
        Ok(())
    }

    /// Stores to one address, or else stores in the same order, probably store the same.
    fn stores(&mut self) {
        let [source, target] = &*self.runs;
        let by_address: FxHashMap<_, _> = target
            .stores
            .iter()
            .map(|store| (store.0, &store.1))
            .collect();
        let mut in_order = target.stores.iter().rev();
        for (address, lanes) in source.stores.iter().rev() {
            let next = in_order.next().map(|store| &store.1);
            let theirs = by_address
                .get(address)
                .copied()
                .or(next)
                .into_iter()
                .flatten();
            let pairs = lanes
                .iter()
                .zip(theirs)
                .map(|(ours, theirs)| (ours.bits, theirs.bits));
            self.found
                .wishes
                .extend(pairs.filter(|pair| pair.0.width() == pair.1.width()));
        }
    }
}
