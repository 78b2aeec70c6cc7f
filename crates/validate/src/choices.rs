//! The places where the IR allows several results.
//!
//! The target may take any of them. The source must find one that matches, so its choices are
//! quantified, and each remembers what would be a good guess.

use crate::value::Lane;
use ferrocast_smt::{Substitution, Symbol, Term};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Freedom {
    Undef,
    Freeze,
    NanPayload,
    /// The sign of a zero, whether to fuse, and the like.
    Alternative,
}

#[derive(Clone, Copy)]
pub struct Choice {
    pub variable: Term,
    pub freedom: Freedom,
    /// What the choice is about. Like choices of the two functions tend to have the same.
    pub subject: Option<Term>,
    pub default: Term,
}

#[derive(Default)]
pub struct Choices(pub Vec<Choice>);

impl Choices {
    pub fn choose(&mut self, freedom: Freedom, subject: Option<Term>, default: Term) -> Term {
        // What is chosen about an unsteady value is chosen anew with it.
        let is_marked = freedom == Freedom::Undef || subject.is_some_and(Term::is_marked);
        let variable = Symbol::new(default.width(), is_marked).apply(&[]);
        self.0.push(Choice {
            variable,
            freedom,
            subject,
            default,
        });
        variable
    }

    pub fn alternative(&mut self, subject: Term, default: Term) -> Term {
        self.choose(Freedom::Alternative, Some(subject), default)
    }

    /// Bits that are chosen anew at each use.
    pub fn undef(&mut self, width: u32) -> Term {
        self.choose(Freedom::Undef, None, Term::zero(width))
    }

    fn replace_undef(&mut self, lanes: &mut [Lane], freedom: Freedom) {
        if !lanes.iter().any(|lane| lane.is_unsteady()) {
            return;
        }
        let mut substitution = Substitution::of_marked();
        let mut fresh = |term: Term| {
            let is_variable = term.operands().is_empty();
            is_variable.then(|| self.choose(freedom, None, term.like(0)))
        };
        for lane in lanes {
            *lane = lane.map(|term| substitution.apply_with(term, &mut fresh));
        }
    }

    /// Prepares a value for one more use.
    pub fn renew(&mut self, lanes: &mut [Lane]) {
        self.replace_undef(lanes, Freedom::Undef);
    }

    /// Fixes each `undef` inside a value for good.
    pub fn settle(&mut self, lanes: &mut [Lane]) {
        self.replace_undef(lanes, Freedom::Freeze);
    }

    pub fn settled(&mut self, term: Term) -> Term {
        let mut lanes = [Lane::defined(term)];
        self.settle(&mut lanes);
        lanes[0].bits
    }
}
