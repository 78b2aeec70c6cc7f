//! Decides formulas, by the cheapest means first.

use crate::evaluate::Circuit;
use crate::lemmas::lemmas;
use crate::process::{Fault, Process, Reply};
use crate::script::{Script, is_costly};
use crate::split::{Pivot, pivots, without_first_shift};
use crate::term::mask;
use crate::{Model, Op, Program, Term, UBig};
use fastrand::Rng;
use std::time::{Duration, Instant};

/// How many operations concrete runs and enumeration may each take, with a solver and without.
const SAMPLING: [usize; 2] = [1 << 13, 1 << 21];
const ENUMERATION: [usize; 2] = [1 << 15, 1 << 26];
/// How many it may take once the solver has found a formula hard.
const LAST_ENUMERATION: usize = 1 << 23;

/// How long one way of asking is tried before the next.
const SHORT_TRY: Duration = Duration::from_millis(700);

const NO_SOLVER: &str = "this needs an SMT solver; install Z3 (`pip install z3-solver` or \
                         `apt install z3`), Bitwuzla or cvc5, or name one with --solver";
pub const OUT_OF_TIME: &str = "the time limit was reached";

#[derive(Debug)]
pub enum Answer {
    Possible(Model),
    Impossible,
    Unknown(String),
}

pub struct Solver {
    program: Option<Program>,
    process: Option<Process>,
    deadline: Instant,
}

/// A number that is likely to be special, as an integer or as a float.
pub fn edge_value(rng: &mut Rng, width: u32) -> UBig {
    let power = |position: u32| UBig::ONE << position as usize;
    let value = match rng.u8(..10) {
        _ if width == 1 => (rng.u8(..4) == 0).into(),
        0 => UBig::ZERO,
        1 => rng.u8(..4).into(),
        2 => rng.u32(..=width + 1).into(),
        3 => mask(width) ^ UBig::from(rng.u8(..3)),
        4 => power(width - 1) + rng.u8(..3) - UBig::ONE,
        5 => power(rng.u32(..width)) + rng.u8(..3) - UBig::ONE,
        6 => mask(rng.u32(..=width)) ^ mask(rng.u32(..=width)),
        _ => {
            (0..width.div_ceil(64)).fold(UBig::ZERO, |high, _| high << 64 | UBig::from(rng.u64(..)))
        }
    };
    value & mask(width)
}

impl Solver {
    /// Without a program, only concrete runs and enumeration are tried.
    pub fn new(program: Option<Program>) -> Self {
        Self {
            program,
            process: None,
            deadline: Instant::now(),
        }
    }

    /// Gives the questions that follow this much time in all.
    pub fn allow(&mut self, time: Duration) {
        self.deadline = Instant::now() + time.min(Duration::from_secs(u32::MAX.into()));
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Whether the truth value `formula` can hold. A model is checked before it is given.
    pub fn satisfy(&mut self, formula: Term) -> Answer {
        if formula.is_zero() {
            return Answer::Impossible;
        }
        if self.time_left().is_zero() {
            return Answer::Unknown(OUT_OF_TIME.to_owned());
        }
        let mut circuit = Circuit::new(&[formula]);
        let is_alone = usize::from(self.program.is_none());
        if let Some(model) = sample(&mut circuit, SAMPLING[is_alone]) {
            return Answer::Possible(model);
        }
        if let Some(answer) = enumerate(&mut circuit, ENUMERATION[is_alone]) {
            return answer;
        }
        if let Some(answer) = self.ask_roughly(formula, self.short_time()) {
            return answer;
        }
        match self.ask_exactly(formula, self.short_time()) {
            Answer::Unknown(reason) if reason == OUT_OF_TIME && !self.time_left().is_zero() => {
                self.persist(formula, &mut circuit)
            }
            answer => answer,
        }
    }

    fn short_time(&self) -> Duration {
        (self.time_left() / 4).min(SHORT_TRY.max(self.time_left() / 80))
    }

    /// The means that pay only on hard formulas.
    fn persist(&mut self, formula: Term, circuit: &mut Circuit) -> Answer {
        if let Some(answer) = enumerate(circuit, LAST_ENUMERATION) {
            return answer;
        }
        let has = |test: fn(Op) -> bool| circuit.terms.iter().any(|term| test(term.op()));
        if has(|op| op == Op::Sum)
            && !has(|op| matches!(op, Op::Float(..)))
            && self.is_impossible_in_integers(formula)
        {
            return Answer::Impossible;
        }
        if let Some(answer) = self.ask_roughly(formula, self.time_left() / 6) {
            return answer;
        }
        self.ask_by_cases(formula, &pivots(formula))
    }

    /// Sums and comparisons of wide numbers are far easier as integer arithmetic than as circuits.
    fn is_impossible_in_integers(&self, formula: Term) -> bool {
        let process = self.program.as_ref().and_then(Process::in_integers);
        let reply = process
            .map(|process| process.ask(&Script::new(formula, &[], false), self.short_time()));
        matches!(reply, Some(Ok(Reply::Contradictory)))
    }

    /// Leaves out the meaning of costly operations, which often does not matter.
    fn ask_roughly(&mut self, formula: Term, limit: Duration) -> Option<Answer> {
        let mut circuit = Circuit::new(&[formula]);
        if !circuit.terms.iter().any(|&term| is_costly(term)) {
            return None;
        }
        let script = Script::new(formula & lemmas(&circuit.terms), &[], true);
        match self.ask(&script, limit, &mut circuit) {
            Answer::Possible(model) if model.clone().holds(formula) => {
                Some(Answer::Possible(model))
            }
            Answer::Impossible => Some(Answer::Impossible),
            _ => None,
        }
    }

    fn ask_exactly(&mut self, formula: Term, limit: Duration) -> Answer {
        if formula.is_zero() {
            return Answer::Impossible;
        }
        match self.ask(
            &Script::new(formula, &[], false),
            limit,
            &mut Circuit::new(&[formula]),
        ) {
            Answer::Possible(model) if !model.clone().holds(formula) => {
                Answer::Unknown("the solver's example does not hold when it is run".to_owned())
            }
            answer => answer,
        }
    }

    /// Asks about each value of the first pivot that can take no others, in turn.
    fn ask_by_cases(&mut self, formula: Term, pivots: &[Pivot]) -> Answer {
        let is_limited = |pivot: &&Pivot| {
            let (outside, limit) = (formula & pivot.is_outside(), self.time_left() / 8);
            let script = Script::new(outside, &[], true);
            matches!(
                self.ask(&script, limit, &mut Circuit::new(&[outside])),
                Answer::Impossible
            )
        };
        let Some(pivot) = pivots.iter().find(is_limited) else {
            return self.ask_exactly(formula, self.time_left());
        };
        for case in pivot.cases(formula) {
            match self.ask_exactly(without_first_shift(case), self.time_left()) {
                Answer::Impossible => {}
                answer => return answer,
            }
        }
        Answer::Impossible
    }

    /// Whether `formula` can hold for all values of the `universal` variables at once. The model
    /// is not checked.
    pub fn satisfy_for_all(&mut self, formula: Term, universal: &[Term]) -> Answer {
        let script = Script::new(formula, universal, false);
        self.ask(
            &script,
            self.time_left(),
            &mut Circuit::new(&script.unknowns),
        )
    }

    fn reply(
        &mut self,
        program: &Program,
        script: &Script,
        limit: Duration,
    ) -> Result<Reply, Fault> {
        let process = match self.process.take() {
            Some(process) => process,
            None => Process::start(program)?,
        };
        let reply = process.ask(script, limit)?;
        self.process = Some(process);
        Ok(reply)
    }

    fn ask(&mut self, script: &Script, limit: Duration, circuit: &mut Circuit) -> Answer {
        let Some(program) = self.program.clone() else {
            return Answer::Unknown(NO_SOLVER.to_owned());
        };
        if limit.is_zero() {
            return Answer::Unknown(OUT_OF_TIME.to_owned());
        }
        let began = Instant::now();
        Answer::Unknown(match self.reply(&program, script, limit) {
            Ok(Reply::Contradictory) => return Answer::Impossible,
            Ok(Reply::Satisfied(values)) => {
                let (terms, mut model) = (circuit.terms.clone(), Model::default());
                circuit.run(&mut model, |at, width| {
                    let index = script.unknowns.binary_search(&terms[at]);
                    index.map_or(UBig::ZERO, |index| &values[index] & mask(width))
                });
                return Answer::Possible(model);
            }
            Ok(Reply::GaveUp) if began.elapsed() < limit * 3 / 4 => "the solver gave up".to_owned(),
            Ok(Reply::GaveUp) | Err(Fault::OutOfTime) => OUT_OF_TIME.to_owned(),
            Err(Fault::Broken(why)) => format!("the solver {program} {why}"),
        })
    }
}

fn sample(circuit: &mut Circuit, budget: usize) -> Option<Model> {
    let (mut rng, mut model) = (Rng::with_seed(1), Model::default());
    let bits: u64 = circuit.unknowns().map(|unknown| u64::from(unknown.1)).sum();
    for round in 0..(budget / circuit.terms.len() + 2).min(1 << bits.min(20)) {
        model.clear();
        let choose = |_, width| match round {
            0 => UBig::ZERO,
            _ => edge_value(&mut rng, width),
        };
        if circuit.run(&mut model, choose) {
            return Some(model);
        }
    }
    None
}

/// Tries every value of every application, if the budget suffices.
fn enumerate(circuit: &mut Circuit, budget: usize) -> Option<Answer> {
    let (mut starts, mut bits) = (vec![0; circuit.terms.len()], 0u32);
    for (at, width) in circuit.unknowns() {
        starts[at] = bits;
        bits = bits.saturating_add(width);
    }
    if bits > 30 || circuit.terms.len() << bits > budget.max(circuit.terms.len()) {
        return None;
    }
    let mut model = Model::default();
    for number in 0..1u64 << bits {
        model.clear();
        let choose =
            |at: usize, width: u32| UBig::from(number >> starts[at] & ((1u64 << width) - 1));
        if circuit.run(&mut model, choose) {
            return Some(Answer::Possible(model));
        }
    }
    Some(Answer::Impossible)
}
