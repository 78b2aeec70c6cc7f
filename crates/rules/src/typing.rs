//! Gives each term of a rule its type, by unification.

use crate::{Kind, Rule, Term, Ty, Typing};
use std::collections::HashMap;

/// What is known of a set of terms that have one type.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Unknown,
    Integer,
    Bool,
    Float,
    SameAs(usize),
}

#[derive(Default)]
struct Solver {
    sorts: Vec<Sort>,
    variables: HashMap<String, usize>,
    is_in_pattern: bool,
}

impl Solver {
    fn fresh(&mut self, sort: Sort) -> usize {
        self.sorts.push(sort);
        self.sorts.len() - 1
    }

    fn root(&self, set: usize) -> usize {
        match self.sorts[set] {
            Sort::SameAs(other) => self.root(other),
            _ => set,
        }
    }

    fn unify(&mut self, a: usize, b: usize) -> Result<usize, String> {
        let (a, b) = (self.root(a), self.root(b));
        let sort = match (self.sorts[a], self.sorts[b]) {
            (Sort::Unknown, sort) | (sort, Sort::Unknown) => sort,
            (Sort::Integer, Sort::Bool) | (Sort::Bool, Sort::Integer) => Sort::Bool,
            (first, second) if first == second => first,
            _ => return Err("an integer is mixed with a float".to_owned()),
        };
        // The lower number stays, so that types of the pattern are known by their numbers.
        self.sorts[a.max(b)] = Sort::SameAs(a.min(b));
        self.sorts[a.min(b)] = sort;
        Ok(a.min(b))
    }

    fn variable(&mut self, name: &str) -> Result<usize, String> {
        if self.is_in_pattern && !self.variables.contains_key(name) {
            let set = self.fresh(Sort::Unknown);
            self.variables.insert(name.to_owned(), set);
        }
        self.variables
            .get(name)
            .copied()
            .ok_or_else(|| format!("the pattern has no `{name}`"))
    }

    /// Gives the term's set, which it also leaves in its type.
    fn visit(&mut self, term: &mut Term) -> Result<usize, String> {
        let of_kind = |is_float| if is_float { Sort::Float } else { Sort::Integer };
        let own = self.fresh(match term.kind {
            _ if term.ty == Ty::Bool => Sort::Bool,
            Kind::Integer(_) | Kind::Constant(_) => Sort::Integer,
            Kind::Float(_) => Sort::Float,
            _ => Sort::Unknown,
        });
        term.ty = Ty::Integer(own);
        let application = match &mut term.kind {
            Kind::Value(name) | Kind::Constant(name) => {
                return self.variable(name).and_then(|set| self.unify(own, set));
            }
            Kind::Integer(_) | Kind::Float(_) => return Ok(own),
            Kind::Apply(application) => application,
        };
        let (result, arguments) = match application.operation.typing {
            Typing::Integer | Typing::Fact => (Sort::Integer, Sort::SameAs(own)),
            Typing::Float => (Sort::Float, Sort::SameAs(own)),
            Typing::Select => (Sort::Unknown, Sort::SameAs(own)),
            Typing::CompareIntegers => (Sort::Bool, Sort::Integer),
            Typing::CompareFloats => (Sort::Bool, Sort::Float),
            Typing::Cast {
                from_float,
                to_float,
            } => (of_kind(to_float), of_kind(from_float)),
            Typing::Measure => (Sort::Integer, Sort::Unknown),
            Typing::Test => (Sort::Bool, Sort::Unknown),
        };
        self.sorts[own] = result;
        let shared = self.fresh(arguments);
        for (at, argument) in application.arguments.iter_mut().enumerate() {
            let is_condition = at == 0 && application.operation.typing == Typing::Select;
            let (expected, set) = (
                if is_condition {
                    self.fresh(Sort::Bool)
                } else {
                    shared
                },
                self.visit(argument)?,
            );
            self.unify(expected, set)?;
        }
        for name in application.name.iter().chain(&application.typed_as) {
            let set = self.variable(name)?;
            self.unify(own, set)?;
        }
        Ok(own)
    }

    fn settle(&self, term: &mut Term, pattern_sets: usize) -> Result<(), String> {
        let Ty::Integer(set) = term.ty else {
            unreachable!("every term has been visited")
        };
        let root = self.root(set);
        term.ty = match self.sorts[root] {
            Sort::Bool => Ty::Bool,
            Sort::Float if root < pattern_sets => Ty::Float(root),
            _ if root < pattern_sets => Ty::Integer(root),
            _ => Ty::Word,
        };
        if let Kind::Apply(application) = &mut term.kind {
            application
                .arguments
                .iter_mut()
                .try_for_each(|argument| self.settle(argument, pattern_sets))?;
        }
        match term.ty == Ty::Word && !term.is_constant() {
            true => Err("the type of an instruction is open; give it with `:`".to_owned()),
            false => Ok(()),
        }
    }
}

pub fn assign(rule: &mut Rule) -> Result<(), String> {
    let mut solver = Solver {
        is_in_pattern: true,
        ..Solver::default()
    };
    let pattern = solver.visit(&mut rule.pattern)?;
    let pattern_sets = solver.sorts.len();
    solver.is_in_pattern = false;
    let replacement = solver.visit(&mut rule.replacement)?;
    solver.unify(pattern, replacement)?;
    for test in rule.condition.iter_mut().chain(&mut rule.profit) {
        let (set, boolean) = (solver.visit(test)?, solver.fresh(Sort::Bool));
        solver.unify(set, boolean)?;
    }
    let tests = rule.condition.iter_mut().chain(&mut rule.profit);
    [&mut rule.pattern, &mut rule.replacement]
        .into_iter()
        .chain(tests)
        .try_for_each(|term| solver.settle(term, pattern_sets))?;
    match rule
        .condition
        .iter()
        .chain(&rule.profit)
        .all(Term::is_constant)
    {
        true => Ok(()),
        false => Err("a condition can ask about a value only through the analyses".to_owned()),
    }
}
