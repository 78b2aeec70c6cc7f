//! Formulas over bit vectors, floats and unknown functions, and the means to decide them.
//!
//! Every [`Term`] is a bit vector; one of width 1 is a truth value. Terms are interned and
//! simplified as they are built, so equal handles mean equal values. They live in an arena of the
//! current thread, which [`scope`] empties. A [`Solver`] tries concrete values, enumerates small
//! spaces, and hands the rest to an SMT solver's process. It answers [`Answer::Impossible`] only on
//! a complete argument. Nothing here recurses on the depth of a term.

mod build;
mod evaluate;
mod float;
mod lemmas;
mod process;
mod script;
mod solver;
mod split;
mod sum;
mod term;
mod walk;

pub use dashu_int::UBig;
pub use evaluate::Model;
pub use float::{FloatOp, Format, Rounding};
pub use process::Program;
pub use solver::{Answer, OUT_OF_TIME, Solver, edge_value};
pub use term::{Op, Symbol, Term, scope, term_count};
pub use walk::{Substitution, cases, map_cases, reachable};
