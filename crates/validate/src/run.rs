//! Runs one function on symbolic inputs, along all of its paths at once.
//!
//! Blocks are visited in order, each under the condition on which it is reached, and states merge
//! where paths join. What the run leaves behind is compared in [`crate::refinement`].

mod access;
mod bulk;
mod calls;
mod constants;
mod control;
mod entry;
mod float;
mod intrinsics;
mod library;
mod memory;
mod operations;
mod pointer;
mod promises;
mod variables;
mod x86;

pub use calls::{Event, Observation};
pub use entry::Input;
pub use memory::{Moment, Place, Reach};
pub use variables::Role;

use crate::choices::Choices;
use crate::value::{Lane, Lanes};
use crate::world::World;
use crate::{Function, Obstacle, Result};
use ferrocast_ir::{Const, GlobalId, Module};
use ferrocast_smt::{Format, Term, term_count};
use rustc_hash::FxHashMap;
use std::time::Instant;

/// The width of the count of events.
const TIME_BITS: u32 = 16;
const MOST_TERMS: usize = 400_000;
const MOST_STEPS: usize = 3_000_000;
/// How many steps go by between two looks at the clock.
const STRETCH: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Source,
    Target,
}

#[derive(Clone, Copy)]
pub struct Plan {
    /// How often a loop may repeat where that depends on the input.
    pub unroll: u32,
    /// Whether calls of defined functions are followed, and not treated as events.
    pub follows_calls: bool,
    pub undef_inputs: bool,
    pub deadline: Instant,
}

/// What differs from path to path.
#[derive(Clone)]
pub struct State {
    /// The condition on which the branches lead here.
    pub path: Term,
    pub memory: Moment,
    /// How many events have happened.
    pub time: Term,
    /// The least and the greatest that `time` can be.
    pub period: (u32, u32),
    /// For each of [`Run::locals`], whether it is within its lifetime.
    alive: Vec<Term>,
}

/// A promise whose meaning is not modelled. The target may make it where the source does.
pub struct Claim {
    pub condition: Term,
    pub name: String,
    pub subject: Term,
}

pub struct Run<'a> {
    pub world: &'a World,
    pub function: Function<'a>,
    module: &'a Module,
    side: Side,
    plan: Plan,
    steps: usize,
    /// The functions being run, outermost first.
    stack: Vec<GlobalId>,
    constants: FxHashMap<Const, Lanes>,
    /// For the bits of a float, those of the same number with a plainer NaN.
    numbers: FxHashMap<(Term, Format), Term>,
    /// For a result of arithmetic, whether an operand is a signaling NaN; else it is none either.
    may_signal: FxHashMap<Term, Term>,
    variables: variables::Variables,
    memory: memory::History,
    /// Objects whose addresses have become integers.
    exposed: Vec<Term>,
    /// The condition and time of each call that may free memory.
    frees: Vec<(Term, Term)>,
    /// The objects that a parameter's attributes keep from being freed.
    lasting: Vec<Term>,
    nested_initializers: u32,
    /// What has been read of the memory that the caller left.
    pub initial_bytes: Vec<(Place, Lane)>,
    pub state: State,
    pub choices: Choices,
    /// No call so far has failed to return.
    pub running: Term,
    /// Each way to undefined behaviour, with its cause.
    pub faults: Vec<(Term, &'static str)>,
    /// A loop repeats more often than the plan allows.
    pub beyond: Term,
    pub events: Vec<Event>,
    pub observations: Vec<Observation>,
    /// Where a call that is no event unwinds or hangs, and whether memory can be seen then.
    pub halts: Vec<(State, bool)>,
    pub claims: Vec<Claim>,
    /// Each stored value with its address, as guesses for the source's choices.
    pub stores: Vec<(Term, Lanes)>,
    pub result: Lanes,
}

impl<'a> Run<'a> {
    pub fn new(world: &'a World, function: Function<'a>, side: Side, plan: Plan) -> Self {
        let (memory, start) = memory::History::new();
        Self {
            world,
            function,
            module: function.module,
            side,
            plan,
            steps: 0,
            stack: Vec::new(),
            constants: FxHashMap::default(),
            numbers: FxHashMap::default(),
            may_signal: FxHashMap::default(),
            variables: variables::Variables::default(),
            memory,
            exposed: Vec::new(),
            frees: Vec::new(),
            lasting: Vec::new(),
            nested_initializers: 0,
            initial_bytes: Vec::new(),
            state: State {
                path: Term::truth(true),
                memory: start,
                time: Term::zero(TIME_BITS),
                period: (0, 0),
                alive: Vec::new(),
            },
            choices: Choices::default(),
            running: Term::truth(true),
            faults: Vec::new(),
            beyond: Term::truth(false),
            events: Vec::new(),
            observations: Vec::new(),
            halts: Vec::new(),
            claims: Vec::new(),
            stores: Vec::new(),
            result: Lanes::new(),
        }
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps % STRETCH < steps && Instant::now() > self.plan.deadline {
            return Err(Obstacle::OutOfTime);
        }
        match self.steps > MOST_STEPS
            || self.events.len() >> (TIME_BITS - 1) != 0
            || term_count() > MOST_TERMS
        {
            true => Err(Obstacle::TooLarge),
            false => Ok(()),
        }
    }

    /// The condition on which the run gets here; after the run, on which it returns.
    pub fn here(&self) -> Term {
        self.state.path & self.running
    }

    fn fault(&mut self, condition: Term, cause: &'static str) {
        let condition = self.here() & self.choices.settled(condition);
        if !condition.is_zero() {
            self.faults.push((condition, cause));
        }
    }

    fn doubt(&mut self, condition: Term, reason: impl Into<String>) {
        self.world.doubt(self.state.path & condition, reason);
    }

    /// Notes a promise that is not modelled, on which the optimizer may have relied.
    fn claim(&mut self, condition: Term, name: String, subject: Term, what: &str) {
        self.doubt(Term::truth(true), what);
        self.claims.push(Claim {
            condition,
            name,
            subject,
        });
    }

    /// Makes poison and `undef` undefined behaviour, and gives the steady value.
    fn require_defined(&mut self, lane: Lane, cause: &'static str) -> Lane {
        let (mut first, mut second) = ([lane], [lane]);
        self.choices.settle(&mut first);
        self.choices.settle(&mut second);
        self.fault(
            first[0].poison | first[0].bits.differs(second[0].bits),
            cause,
        );
        Lane {
            poison: Term::truth(false),
            ..first[0]
        }
    }

    fn merge(&mut self, first: &State, second: &State) -> State {
        let count = first.alive.len().max(second.alive.len());
        let alive = |at: usize| match (first.alive.get(at), second.alive.get(at)) {
            (Some(&yes), Some(&no)) => first.path.select(yes, no),
            (yes, no) => *yes.or(no).expect("one of them is that long"),
        };
        State {
            path: first.path | second.path,
            memory: self.memory.merge(first.path, first.memory, second.memory),
            time: first.path.select(first.time, second.time),
            period: (
                first.period.0.min(second.period.0),
                first.period.1.max(second.period.1),
            ),
            alive: (0..count).map(alive).collect(),
        }
    }
}
