//! What is cheap to say of the products and quotients that a solver is not shown.

use crate::script::is_costly;
use crate::{FloatOp, Op, Term};

/// Only so many terms are related to each other in pairs.
const MOST_RELATED: usize = 12;

fn alone(term: Term, a: Term, b: Term) -> Term {
    let (zero, one, is) = (term.like(0), term.like(1), |value| term.equals(value));
    let by = |value, result| b.equals(value).implies(is(result));
    match term.op() {
        Op::UDiv => {
            let cases = [
                term.ule(a),
                a.ult(b).implies(is(zero)),
                by(a, one),
                by(one, a),
            ];
            b.is_nonzero().implies(Term::all(cases))
        }
        Op::URem => {
            let cases = [
                term.ult(b),
                term.ule(a),
                a.ult(b).implies(is(a)),
                by(a, zero),
            ];
            b.is_nonzero().implies(Term::all(cases))
        }
        _ => {
            let of = |value, result| a.equals(value).implies(is(result));
            Term::all([by(zero, zero), of(zero, zero), by(one, a), of(one, b)])
        }
    }
}

/// An operation on wider operands that mean the same gives the same.
fn related(narrow: Term, wide: Term) -> Term {
    let (ours, theirs) = (narrow.operands(), wide.operands());
    if narrow.op() == Op::Mul {
        let low = |term: Term| term.zext(narrow.width());
        let agree = |first: usize| {
            ours[0].equals(low(theirs[first])) & ours[1].equals(low(theirs[1 - first]))
        };
        return (agree(0) | agree(1)).implies(narrow.equals(low(wide)));
    }
    let is_extended = |ours: Term, theirs| ours.zext(wide.width()).equals(theirs);
    let agree = is_extended(ours[0], theirs[0]) & is_extended(ours[1], theirs[1]);
    (agree & ours[1].is_nonzero()).implies(is_extended(narrow, wide))
}

/// The magnitude of a float product or quotient does not depend on the operands' signs.
fn float_lemmas(terms: &[Term]) -> Term {
    let magnitude = |term: Term| term.zext(term.width() - 1);
    let is_product = |term: &Term| matches!(term.op(), Op::Float(FloatOp::Mul | FloatOp::Div, _));
    let all = Vec::from_iter(terms.iter().copied().filter(is_product).take(MOST_RELATED));
    let mut truth = Term::truth(true);
    for (at, &term) in all.iter().enumerate() {
        let (Op::Float(op, format), ours) = (term.op(), term.operands()) else {
            continue;
        };
        let is_nan = magnitude(format.infinity()).ult(magnitude(term));
        truth &= is_nan.select(
            term.equals(format.nan()),
            term.sign().equals(ours[0].sign() ^ ours[1].sign()),
        );
        for other in all[..at].iter().filter(|other| other.op() == term.op()) {
            let theirs = other.operands();
            let agree = |first: usize| {
                Term::all(
                    [0, 1].map(|at| magnitude(ours[at]).equals(magnitude(theirs[at ^ first]))),
                )
            };
            let is_alike = agree(0) | Term::truth(op == FloatOp::Mul) & agree(1);
            truth &= is_alike.implies(magnitude(term).equals(magnitude(*other)));
        }
    }
    truth
}

/// A truth about the arithmetic among `terms`.
pub fn lemmas(terms: &[Term]) -> Term {
    let is_arithmetic = |term: &Term| match term.op() {
        Op::Mul => !term.operands()[1].is_constant(),
        op => matches!(op, Op::UDiv | Op::URem),
    };
    let all = Vec::from_iter(terms.iter().copied().filter(is_arithmetic));
    let mut truth = float_lemmas(terms);
    for (at, &wide) in all.iter().enumerate().filter(|(_, term)| is_costly(**term)) {
        truth &= alone(wide, wide.operands()[0], wide.operands()[1]);
        for &narrow in all
            .iter()
            .take(if at < MOST_RELATED { MOST_RELATED } else { 0 })
        {
            if narrow.op() == wide.op() && narrow.width() < wide.width() {
                truth &= related(narrow, wide);
            }
        }
    }
    truth
}

pub fn commutes(op: Op) -> bool {
    matches!(op, Op::Mul | Op::Float(FloatOp::Add | FloatOp::Mul, _))
}
