//! Looks for inputs on which no choice of the source matches the target.
//!
//! The source's choices are guessed. Each example that the solver finds is answered, if it can be,
//! with a further guess that defeats it, until an example stands or none is left.

use crate::guesses::{Guesser, STRATEGIES};
use crate::refinement::Comparison;
use crate::run::{Input, Run};
use crate::value::Kind;
use crate::world::Doubt;
use ferrocast_smt::{Answer, Model, Solver, Substitution, Term, reachable};
use rustc_hash::FxHashMap;

const MOST_ROUNDS: usize = 16;

pub enum Finding {
    Nothing,
    Example(Model),
    Unsure(String),
}

pub struct Search<'a> {
    pub facts: Term,
    pub first_guess: Substitution,
    /// The source is defined, and is not seen to match the target.
    failure: Term,
    /// A loop of the source is cut short.
    beyond: Term,
    /// The same, for each guess so far.
    goal: Term,
    /// The choices that `failure` depends on.
    pub universal: Vec<Term>,
    guesser: Guesser<'a>,
    unused_strategies: Vec<usize>,
    /// Which byte differs may depend on the choices, so each further guess has these renamed.
    witnesses: Vec<Term>,
    renamings: Vec<Substitution>,
    /// Terms of which a choice may have to take the value.
    landmarks: Vec<Term>,
    doubts: Vec<Doubt>,
    /// What makes an example easy to read and to replay.
    tidiness: Term,
}

fn tidiness(source: &Run, inputs: &[Vec<Input>]) -> Term {
    let is_tidy = |input: &Input| match input.kind {
        Kind::Pointer { space, .. } => {
            let (object, world) = (input.lane.object(), source.world);
            let (size, start) = (world.size(object), world.start(object, space));
            let is_inside = source.offset(input.lane, space).zext(64).ule(size);
            let is_small =
                size.ule(size.like(256)) & !start.zext(8).is_nonzero() & start.is_nonzero();
            !size.is_nonzero() | is_small & is_inside & world.is_writable(object)
        }
        _ => Term::truth(true),
    };
    Term::all(inputs.iter().flatten().map(is_tidy))
}

impl<'a> Search<'a> {
    pub fn new(runs: &'a [Run; 2], inputs: &[Vec<Input>], comparison: &Comparison) -> Self {
        let ([source, target], world) = (runs, runs[0].world);
        let fails = Term::any(comparison.failures.iter().map(|failure| failure.condition));
        // Only the first guess may leave an input out by looping, since the verdict counts on it.
        let failure =
            (fails | source.beyond) & !Term::any(source.faults.iter().map(|fault| fault.0));
        let guesser = Guesser::new(&source.choices.0, &target.choices.0, comparison);
        let mut universal = reachable(&[failure]);
        let mut witnesses = comparison.witnesses.clone();
        let has_witness = witnesses
            .iter()
            .any(|one| universal.binary_search(one).is_ok());
        universal.retain(|term| guesser.variables.contains(term));
        if !has_witness || universal.iter().all(|variable| variable.is_marked()) {
            witnesses.clear();
        }
        let (tidiness, mut first_guess) = (tidiness(source, inputs), guesser.guess(STRATEGIES[0]));
        let mut facts = Term::all(world.facts());
        // The inputs without `undef` have been seen to.
        let undefs = Term::any(inputs.iter().flatten().map(|input| input.is_undef));
        if !undefs.is_zero() {
            facts &= undefs;
        }
        let choices = target.choices.0.iter().map(|choice| choice.variable);
        let lanes =
            (target.result.iter().copied()).chain(inputs.iter().flatten().map(|input| input.lane));
        Self {
            goal: first_guess.apply(facts & failure & !source.beyond),
            beyond: source.beyond,
            landmarks: choices.chain(lanes.map(|lane| lane.bits)).collect(),
            unused_strategies: (1..STRATEGIES.len()).collect(),
            doubts: world.take_doubts(),
            facts,
            first_guess,
            failure,
            universal,
            guesser,
            tidiness,
            witnesses,
            renamings: Vec::new(),
        }
    }

    /// A guess that gives each choice its value in `answer`, in a form that may serve other inputs.
    fn generalize(&self, model: &mut Model, answer: &mut Model) -> Substitution {
        let mut known = FxHashMap::default();
        for (&term, value) in self.landmarks.iter().zip(model.values(&self.landmarks)) {
            known.entry((term.width(), value)).or_insert(term);
        }
        self.guesser.substitution(|choice, resolve| {
            let (width, value) = (choice.variable.width(), answer.value(choice.variable));
            if self.universal.binary_search(&choice.variable).is_err() {
                return choice.variable.like(0);
            }
            let mut own = self.guesser.candidates(choice).map(&mut *resolve);
            let term = own.find(|&term| !term.is_constant() && model.value(term) == value);
            let term = term.or(known.get(&(width, value.clone())).copied());
            term.unwrap_or(Term::constant(width, value))
        })
    }

    fn add(&mut self, instance: Term) {
        let mut renaming = Substitution::default();
        for &witness in &self.witnesses {
            renaming.set(witness, Term::variable(witness.width()));
        }
        if self.witnesses.is_empty() {
            self.goal &= instance;
        } else {
            self.goal &= renaming.apply(instance);
            self.renamings.push(renaming);
        }
    }

    /// Adds a guess that defeats `model`, and gives whether there is one.
    fn answer(&mut self, solver: &mut Solver, model: &mut Model) -> Result<bool, String> {
        if self.universal.is_empty() {
            return Ok(false);
        }
        let mut fails = self.failure;
        for renaming in &mut self.renamings {
            fails |= renaming.apply(self.failure);
        }
        for (at, &strategy) in self.unused_strategies.iter().enumerate() {
            let instance = self
                .guesser
                .guess(STRATEGIES[strategy])
                .apply(self.facts & self.failure);
            if !model.holds(instance) {
                self.unused_strategies.remove(at);
                self.add(instance);
                return Ok(true);
            }
        }
        let mut fix = |term: Term| {
            let is_fixed = !self.guesser.variables.contains(&term)
                && term.operands().iter().all(|one| one.is_constant());
            is_fixed.then(|| Term::constant(term.width(), model.value(term)))
        };
        let [matches, loops] = [!fails, self.beyond]
            .map(|part| Substitution::default().apply_with(self.facts & part, &mut fix));
        match solver.satisfy(matches) {
            Answer::Impossible => match solver.satisfy(loops) {
                Answer::Impossible => Ok(false),
                Answer::Unknown(reason) => Err(reason),
                Answer::Possible(_) => Err("the source may choose to loop for longer".to_owned()),
            },
            Answer::Unknown(reason) => Err(reason),
            Answer::Possible(mut answer) => {
                let instance = self
                    .generalize(model, &mut answer)
                    .apply(self.facts & self.failure);
                self.add(instance);
                Ok(true)
            }
        }
    }

    fn find(&mut self, solver: &mut Solver, also: Term) -> Finding {
        for _ in 0..MOST_ROUNDS {
            match solver.satisfy(self.goal & also) {
                Answer::Impossible => return Finding::Nothing,
                Answer::Unknown(reason) => return Finding::Unsure(reason),
                Answer::Possible(mut model) => match self.answer(solver, &mut model) {
                    Ok(true) => {}
                    Ok(false) => return Finding::Example(model),
                    Err(reason) => return Finding::Unsure(reason),
                },
            }
        }
        let formula = self.goal & also & self.failure;
        match self
            .witnesses
            .is_empty()
            .then(|| solver.satisfy_for_all(formula, &self.universal))
        {
            Some(Answer::Impossible) => Finding::Nothing,
            _ => Finding::Unsure(
                "no matching choice for `undef`, `freeze` or a NaN was found".to_owned(),
            ),
        }
    }

    pub fn run(&mut self, solver: &mut Solver) -> Finding {
        let mut model = match self.find(solver, Term::truth(true)) {
            Finding::Example(model) => model,
            other => return other,
        };
        let conditions = Vec::from_iter(
            self.doubts
                .iter()
                .map(|doubt| self.first_guess.apply(doubt.condition)),
        );
        let is_sure = !Term::any(conditions.iter().copied());
        if let Some(at) = model
            .values(&conditions)
            .iter()
            .position(|holds| !holds.is_zero())
        {
            let reason = format!(
                "a difference depends on {}, which is not modelled exactly",
                self.doubts[at].reason
            );
            match self.find(solver, is_sure) {
                Finding::Example(sure) => model = sure,
                _ => return Finding::Unsure(reason),
            }
        }
        if !model.holds(self.tidiness) {
            solver.allow(solver.time_left() / 4);
            if let tidy @ Finding::Example(_) = self.find(solver, is_sure & self.tidiness) {
                return tidy;
            }
        }
        Finding::Example(model)
    }
}
