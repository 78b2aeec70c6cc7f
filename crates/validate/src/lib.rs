//! Decides whether one function refines another: whether all that it can do, the other could.
//!
//! Both run on the same symbolic inputs, and a solver looks for inputs on which they part. What is
//! not modelled exactly is replaced by an unknown that can do at least as much, so a proof stands.
//! A counterexample that may rest on such an unknown is not believed, and leaves the question
//! undecided. The crate shares nothing with the optimizer but the IR and the targets' tables.
//! `docs/proofs.md` states the model.

mod choices;
mod example;
mod guesses;
mod ieee;
mod integer;
mod objects;
mod refinement;
mod replay;
mod run;
mod schedule;
mod search;
mod value;
mod world;

pub use ferrocast_smt::Program;

use ferrocast_ir::{AttributeKind, AttributeList, Body, GlobalId, Module, Type};
use ferrocast_smt::{Answer, OUT_OF_TIME, Solver, Term};
use ferrocast_target::Arch;
use refinement::Comparison;
use run::{Plan, Run, Side};
use search::{Finding, Search};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use world::World;

/// A function whose name starts so tells whether its argument is poison, which no instruction can.
/// It lets a precondition say that something holds of a value unless that is poison.
pub const POISON_TEST: &str = "llvm.ferrocast.is.poison";

/// Most faults show within so many rounds of a loop, and fewer rounds are faster to check.
const FIRST_UNROLL: u32 = 2;

/// A function, possibly as it was before its module changed.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub module: &'a Module,
    pub id: GlobalId,
    pub attributes: AttributeList,
    pub body: &'a Body,
}

impl<'a> Function<'a> {
    /// `None` if it has no body.
    pub fn new(module: &'a Module, id: GlobalId) -> Option<Self> {
        Some(Self {
            module,
            id,
            attributes: module[id].attributes,
            body: module[id].body()?,
        })
    }

    fn signature(self) -> (Type, &'a [Type], bool) {
        let signature = self.module.types.signature(self.module[self.id].value_type);
        signature.expect("it is a function")
    }

    fn defined_callees(self) -> BTreeSet<&'a [u8]> {
        let (module, body) = (self.module, self.body);
        let calls = body
            .instructions()
            .filter(|&value| body[value].op.is_call());
        let callees = calls.filter_map(|call| module.direct_callee(body, call));
        let defined = callees.filter(|&id| module[id].body().is_some());
        defined.map(|id| module.name_of(id)).collect()
    }
}

/// Whether one function refines another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Proved,
    /// Proved for the runs in which no loop of the source repeats more often than this, not
    /// counting rounds that are certain.
    Bounded(u32),
    /// With the counterexample, as lines of text.
    Refuted(String),
    /// With the reason.
    Undecided(String),
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Proved => write!(out, "proved"),
            Self::Bounded(rounds) => write!(
                out,
                "proved for runs in which no loop repeats more than {rounds} times"
            ),
            Self::Refuted(example) => write!(out, "refuted: {example}"),
            Self::Undecided(reason) => write!(out, "undecided: {reason}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// Without one, only concrete runs and enumeration are tried.
    pub solver: Option<Program>,
    /// For each pair of functions.
    pub timeout: Duration,
    /// How often a loop may repeat where that depends on the input.
    pub unroll: u32,
    /// Whether arguments may be `undef`. They may always be poison.
    pub undef_inputs: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            solver: Program::find(),
            timeout: Duration::from_secs(10),
            unroll: 16,
            undef_inputs: true,
        }
    }
}

/// Why a function cannot be turned into a formula.
enum Obstacle {
    Unsupported(String),
    TooLarge,
    OutOfTime,
}

type Result<T> = std::result::Result<T, Obstacle>;

fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(Obstacle::Unsupported(what.into()))
}

/// Keeps one solver process for many questions.
pub struct Checker {
    pub settings: Settings,
    solver: Solver,
}

impl Checker {
    pub fn new(settings: Settings) -> Self {
        let solver = Solver::new(settings.solver.clone());
        Self { settings, solver }
    }

    /// Whether `target` refines `source`.
    pub fn check(&mut self, source: Function, target: Function) -> Verdict {
        self.solver.allow(self.settings.timeout);
        // Plain arguments make for clearer counterexamples, and for much smaller formulas.
        let verdict = self.check_with(source, target, false);
        let is_defined = |at| {
            source
                .module
                .attributes
                .has_param(source.attributes, at, AttributeKind::NoUndef)
        };
        let matters =
            self.settings.undef_inputs && !(0..source.body.parameter_count()).all(is_defined);
        if !matters || !matches!(verdict, Verdict::Proved | Verdict::Bounded(_)) {
            return verdict;
        }
        match self.check_with(source, target, true) {
            Verdict::Undecided(reason) => Verdict::Undecided(format!(
                "it holds unless an argument is undef; for that case, {reason}"
            )),
            Verdict::Proved => verdict,
            Verdict::Bounded(rounds) if let Verdict::Bounded(plain) = verdict => {
                Verdict::Bounded(rounds.min(plain))
            }
            other => other,
        }
    }

    fn check_with(&mut self, source: Function, target: Function, undef_inputs: bool) -> Verdict {
        let callees = [source, target].map(Function::defined_callees);
        let follows_calls = callees[0] != callees[1];
        let plan = Plan {
            unroll: self.settings.unroll,
            follows_calls,
            undef_inputs,
            deadline: Instant::now() + self.solver.time_left(),
        };
        match self.check_unrolled(source, target, plan) {
            Verdict::Undecided(reason)
                if !follows_calls && !callees[0].is_empty() && self.has_time() =>
            {
                match self.check_unrolled(
                    source,
                    target,
                    Plan {
                        follows_calls: true,
                        ..plan
                    },
                ) {
                    Verdict::Undecided(_) => Verdict::Undecided(reason),
                    verdict => verdict,
                }
            }
            verdict => verdict,
        }
    }

    fn has_time(&self) -> bool {
        !self.solver.time_left().is_zero()
    }

    fn check_unrolled(&mut self, source: Function, target: Function, plan: Plan) -> Verdict {
        let (most, mut best) = (plan.unroll, None);
        let mut unroll = most.min(FIRST_UNROLL);
        loop {
            let plan = Plan { unroll, ..plan };
            let (verdict, has_loop) =
                match ferrocast_smt::scope(|| self.attempt(source, target, plan)) {
                    Ok(outcome) => outcome,
                    Err(Obstacle::TooLarge) if best.is_none() && unroll > 1 => {
                        best = Some(Verdict::Undecided("the functions are too large".to_owned()));
                        unroll = 1;
                        continue;
                    }
                    Err(Obstacle::TooLarge) => (
                        Verdict::Undecided("the functions are too large".to_owned()),
                        false,
                    ),
                    Err(Obstacle::OutOfTime) => (Verdict::Undecided(OUT_OF_TIME.to_owned()), false),
                    Err(Obstacle::Unsupported(what)) => {
                        (Verdict::Undecided(format!("{what} is not modelled")), false)
                    }
                };
            let verdict = match (best, verdict) {
                (Some(bounded @ Verdict::Bounded(_)), Verdict::Undecided(_)) => return bounded,
                (_, verdict @ (Verdict::Proved | Verdict::Refuted(_))) => return verdict,
                (_, verdict) => verdict,
            };
            if !has_loop || !(FIRST_UNROLL..most).contains(&unroll) || !self.has_time() {
                return verdict;
            }
            (best, unroll) = (Some(verdict), most.min(unroll.saturating_mul(4)));
        }
    }

    /// Also gives whether a loop was cut short.
    fn attempt(
        &mut self,
        source: Function,
        target: Function,
        plan: Plan,
    ) -> Result<(Verdict, bool)> {
        let [first, second] = [source.module, target.module];
        let setting = |module: &Module| {
            (
                Arch::of_triple(&module.triple),
                module.layout.text.clone(),
                module.layout.implied,
            )
        };
        if setting(first) != setting(second) {
            return unsupported("a change of target or data layout");
        }
        let world = World::new(
            setting(first).0,
            first.layout.clone(),
            !std::ptr::eq(first, second),
        );
        // A rotated or peeled loop reaches its header once more, or once less.
        let longer = Plan {
            unroll: plan.unroll.saturating_add(1),
            ..plan
        };
        let mut runs = [
            Run::new(&world, source, Side::Source, plan),
            Run::new(&world, target, Side::Target, longer),
        ];
        runs[0].compare_signatures(target)?;
        let inputs = runs[0].make_inputs()?;
        runs[1].start(&inputs)?;
        runs[0].start(&inputs)?;
        let comparison = Comparison::of(&mut runs)?;
        let has_loop = runs.iter().any(|run| !run.beyond.is_zero());
        let mut search = Search::new(&runs, &inputs, &comparison);
        let verdict = match search.run(&mut self.solver) {
            Finding::Nothing => self.coverage(&mut search, &runs[0], plan),
            Finding::Unsure(reason) => Verdict::Undecided(reason),
            Finding::Example(model) => {
                example::describe(model, &mut search, &runs, &inputs, &comparison)
            }
        };
        Ok((verdict, has_loop))
    }

    /// How much a proof says, given that it leaves out the runs that loop for too long.
    fn coverage(&mut self, search: &mut Search, source: &Run, plan: Plan) -> Verdict {
        let defined = search.facts & !Term::any(source.faults.iter().map(|fault| fault.0));
        let mut ask = |formula| {
            self.solver
                .satisfy(search.first_guess.apply(defined & formula))
        };
        if matches!(ask(source.beyond), Answer::Impossible) {
            return Verdict::Proved;
        }
        match ask(!source.beyond) {
            Answer::Possible(_) => Verdict::Bounded(plan.unroll),
            Answer::Impossible => Verdict::Undecided(format!(
                "no run ends within {} rounds of each loop",
                plan.unroll
            )),
            Answer::Unknown(reason) => Verdict::Undecided(reason),
        }
    }
}
