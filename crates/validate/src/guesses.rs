//! Guesses at the choices with which the source matches the target.
//!
//! Any guess is sound: if the source matches with it on every input, the target refines it.

use crate::choices::{Choice, Freedom};
use crate::refinement::Comparison;
use ferrocast_smt::{Op, Substitution, Term, reachable};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub enum Clue {
    /// The target's choice about the same thing.
    Subject,
    /// What makes a compared value come out equal.
    Wish,
    /// The target's next choice of that kind.
    Order,
    Default,
    /// Zeros and ones in turn, which makes two uses of `undef` differ.
    Contrast,
}

/// In each, the first clue that gives something wins. Zero comes last.
pub const STRATEGIES: [&[Clue]; 6] = [
    &[Clue::Subject, Clue::Wish, Clue::Order, Clue::Default],
    &[Clue::Wish, Clue::Default],
    &[Clue::Subject, Clue::Order, Clue::Default],
    &[Clue::Default],
    &[],
    &[Clue::Contrast],
];

pub struct Guesser<'a> {
    source: &'a [Choice],
    target: &'a [Choice],
    pub variables: FxHashSet<Term>,
    wished: FxHashMap<Term, Term>,
}

impl<'a> Guesser<'a> {
    pub fn new(source: &'a [Choice], target: &'a [Choice], comparison: &Comparison) -> Self {
        let mut guesser = Self {
            source,
            target,
            variables: source.iter().map(|choice| choice.variable).collect(),
            wished: FxHashMap::default(),
        };
        if !source.is_empty() {
            // Only `undef` is chosen for each byte by itself, and so may depend on which it is.
            guesser.solve(&comparison.byte_wishes);
            guesser.wished.retain(|variable, _| variable.is_marked());
            guesser.solve(&comparison.wishes);
        }
        guesser
    }

    /// Works each wish backwards through the operations that can be undone.
    fn solve(&mut self, wishes: &[(Term, Term)]) {
        let mut open = self.variables.clone();
        for term in reachable(&Vec::from_iter(wishes.iter().map(|wish| wish.0))) {
            if term.operands().iter().any(|operand| open.contains(operand)) {
                open.insert(term);
            }
        }
        let mut pending = VecDeque::from_iter(wishes.iter().copied());
        let mut pieces: FxHashMap<Term, Term> = FxHashMap::default();
        while let Some((term, goal)) = pending.pop_front() {
            if !open.remove(&term) {
                continue;
            }
            let operands = term.operands();
            let youngest = operands
                .iter()
                .copied()
                .filter(|one| open.contains(one))
                .max();
            match (term.op(), youngest) {
                (Op::Apply(_), None) if operands.is_empty() => _ = self.wished.insert(term, goal),
                (Op::Select, _) => pending.extend([(operands[1], goal), (operands[2], goal)]),
                (Op::And | Op::Or, _) => pending.extend([(operands[0], goal), (operands[1], goal)]),
                (Op::Not, Some(part)) => pending.push_back((part, !goal)),
                (Op::Sum, Some(part)) => pending.push_back((part, goal - (term - part))),
                (Op::Xor, Some(part)) => {
                    pending.push_back((part, goal ^ operands[usize::from(operands[0] == part)]));
                }
                (Op::Mul, Some(part)) if operands[1].is_ones() => pending.push_back((part, -goal)),
                (Op::SignExtend, Some(part)) => pending.push_back((part, goal.zext(part.width()))),
                (Op::Concat, _) => {
                    let mut low = 0;
                    for part in operands {
                        pending.push_back((part, goal.extract(low, part.width())));
                        low += part.width();
                    }
                }
                (Op::Extract { low }, Some(whole)) => {
                    let placed = goal.zext(whole.width()).shift_left(whole.like(low.into()));
                    match self.variables.contains(&whole) {
                        true => *pieces.entry(whole).or_insert(placed) |= placed,
                        false => pending.push_back((whole, placed)),
                    }
                }
                _ => {}
            }
        }
        for (variable, value) in pieces {
            self.wished.entry(variable).or_insert(value);
        }
    }

    /// The terms that a choice is likely to have to equal.
    pub fn candidates(&self, choice: &Choice) -> impl Iterator<Item = Term> {
        self.wished
            .get(&choice.variable)
            .copied()
            .into_iter()
            .chain([choice.default])
    }

    /// Replaces each choice of the source by what `pick` gives, with the earlier ones replaced.
    pub fn substitution(
        &self,
        mut pick: impl FnMut(&Choice, &mut dyn FnMut(Term) -> Term) -> Term,
    ) -> Substitution {
        let mut substitution = Substitution::default();
        for choice in self.source {
            let unmade = |term: Term| self.variables.contains(&term).then(|| term.like(0));
            let mut resolve = |term| substitution.apply_with(term, unmade);
            let value = pick(choice, &mut resolve);
            let value = resolve(value);
            substitution.set(choice.variable, value);
        }
        substitution
    }

    pub fn guess(&self, clues: &[Clue]) -> Substitution {
        let mut queues: FxHashMap<(Freedom, u32, Option<Term>), VecDeque<Term>> =
            FxHashMap::default();
        for choice in self.target {
            let subjects = [None].into_iter().chain(choice.subject.map(Some));
            for subject in subjects {
                let key = (choice.freedom, choice.variable.width(), subject);
                queues.entry(key).or_default().push_back(choice.variable);
            }
        }
        let mut is_high = false;
        self.substitution(|choice, resolve| {
            let width = choice.variable.width();
            // The last one serves again, as when two like operations have become one.
            let mut take = |subject| {
                let queue = queues.get_mut(&(choice.freedom, width, subject))?;
                if queue.len() > 1 {
                    queue.pop_front()
                } else {
                    queue.front().copied()
                }
            };
            let next = take(None);
            is_high = !is_high;
            let follow = |clue: &Clue| match clue {
                Clue::Subject => take(Some(resolve(choice.subject?))),
                Clue::Wish => self.wished.get(&choice.variable).copied(),
                Clue::Order => next,
                Clue::Default => Some(choice.default),
                Clue::Contrast => is_high.then(|| Term::ones(width)),
            };
            clues.iter().find_map(follow).unwrap_or(Term::zero(width))
        })
    }
}
