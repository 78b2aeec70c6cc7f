//! Traversals of terms.

use crate::term::Operands;
use crate::{Op, Term};
use rustc_hash::{FxHashMap, FxHashSet};

fn gather(roots: &[Term], parts: impl Fn(Term) -> Operands) -> Vec<Term> {
    let (mut seen, mut pending, mut found) = (FxHashSet::default(), roots.to_vec(), Vec::new());
    while let Some(term) = pending.pop() {
        if seen.insert(term) {
            found.push(term);
            pending.extend(parts(term));
        }
    }
    found.sort_unstable();
    found
}

/// The roots and all terms inside them, each after its operands.
pub fn reachable(roots: &[Term]) -> Vec<Term> {
    gather(roots, Term::operands)
}

/// Rebuilds terms with other values for their symbols, and remembers what it has done.
#[derive(Default)]
pub struct Substitution {
    /// If set, terms without a mark are not entered.
    only_marked: bool,
    done: FxHashMap<Term, Term>,
}

impl Substitution {
    pub fn of_marked() -> Self {
        Self {
            only_marked: true,
            ..Self::default()
        }
    }

    /// Does nothing if `variable` has already been met.
    pub fn set(&mut self, variable: Term, value: Term) {
        self.done.entry(variable).or_insert(value);
    }

    pub fn apply(&mut self, root: Term) -> Term {
        self.apply_with(root, |_| None)
    }

    /// `replace` sees each application of a symbol once, after its arguments have been rebuilt.
    pub fn apply_with(
        &mut self,
        root: Term,
        mut replace: impl FnMut(Term) -> Option<Term>,
    ) -> Term {
        let only_marked = self.only_marked;
        let is_skipped = |term: Term| only_marked && !term.is_marked();
        if is_skipped(root) {
            return root;
        }
        let parts = |term: Term| match is_skipped(term) || self.done.contains_key(&term) {
            true => Operands::new(),
            false => term.operands(),
        };
        for term in gather(&[root], parts) {
            if is_skipped(term) || self.done.contains_key(&term) {
                continue;
            }
            let old = term.operands();
            let operands: Operands = old.iter().map(|o| *self.done.get(o).unwrap_or(o)).collect();
            let mut new = match operands == old {
                true => term,
                false => term.rebuild(&operands),
            };
            if matches!(term.op(), Op::Apply(_)) {
                new = replace(new).unwrap_or(new);
            }
            self.done.insert(term, new);
        }
        self.done[&root]
    }
}

fn arms(term: Term) -> Operands {
    match term.op() {
        Op::Select => term.operands()[1..].into(),
        _ => Operands::new(),
    }
}

/// What a tree of selects chooses among.
pub fn cases(root: Term) -> Vec<Term> {
    let mut all = gather(&[root], arms);
    all.retain(|term| term.op() != Op::Select);
    all
}

/// Applies `map` to each case of a tree of selects, and keeps the conditions.
pub fn map_cases(root: Term, mut map: impl FnMut(Term) -> Term) -> Term {
    if root.op() != Op::Select {
        return map(root);
    }
    let mut mapped: FxHashMap<Term, Term> = FxHashMap::default();
    for term in gather(&[root], arms) {
        let new = match arms(term)[..] {
            [yes, no] => term.operands()[0].select(mapped[&yes], mapped[&no]),
            _ => map(term),
        };
        mapped.insert(term, new);
    }
    mapped[&root]
}
