//! Splits a formula into cases in which its shifts, products and quotients are by constants.

use crate::script::is_costly;
use crate::{Op, Substitution, Term, reachable};

const MOST_PIVOTS: usize = 6;

/// A term, and the few values that it may turn out to be limited to.
pub struct Pivot {
    term: Term,
    values: Vec<Term>,
}

impl Pivot {
    pub fn is_outside(&self) -> Term {
        Term::all(self.values.iter().map(|&value| self.term.differs(value)))
    }

    /// The formula for each of the values.
    pub fn cases(&self, formula: Term) -> impl Iterator<Item = Term> {
        self.values.iter().map(move |&value| {
            let mut substitution = Substitution::default();
            substitution.set(self.term, value);
            self.term.equals(value) & substitution.apply(formula)
        })
    }
}

/// The amounts of wide shifts, and the variables that might be powers of two; oldest first.
pub fn pivots(formula: Term) -> Vec<Pivot> {
    let mut found: Vec<(Term, bool)> = Vec::new();
    for term in reachable(&[formula]) {
        let is_shift = matches!(term.op(), Op::Shl | Op::LShr | Op::AShr);
        if is_shift && (16..=128).contains(&term.width()) {
            found.push((term.operands()[1], false));
        } else if is_costly(term) && matches!(term.op(), Op::Mul | Op::UDiv | Op::URem) {
            let is_variable = |part: &Term| {
                matches!(part.op(), Op::Apply(_)) && (16..=128).contains(&part.width())
            };
            let operands = term
                .operands()
                .into_iter()
                .flat_map(|one| one.operands().into_iter().chain([one]));
            found.extend(
                operands
                    .filter(is_variable)
                    .map(|variable| (variable, true)),
            );
        }
    }
    found.sort_unstable();
    found.dedup();
    let pivot = |(term, is_power): (Term, bool)| {
        let value = |at| {
            if is_power {
                Term::bit_at(term.width(), at)
            } else {
                term.like(at.into())
            }
        };
        let values = (0..term.width()).map(value).collect();
        Pivot { term, values }
    };
    found.into_iter().take(MOST_PIVOTS).map(pivot).collect()
}

/// The same formula, as a choice among the amounts of its first wide shift.
pub fn without_first_shift(formula: Term) -> Term {
    match pivots(formula)
        .iter()
        .find(|pivot| pivot.values[0].is_zero())
    {
        Some(pivot) => Term::any(pivot.cases(formula)) | formula & pivot.is_outside(),
        None => formula,
    }
}
