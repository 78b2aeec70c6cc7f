//! What both functions run in: the same objects, the same callees, the same unknowns.

use crate::objects::{self, NUMBER_BITS};
use crate::{Obstacle, Result, unsupported};
use ferrocast_ir::{DataLayout, Origin};
use ferrocast_smt::{Symbol, Term, map_cases};
use ferrocast_target::{Arch, WindowNull, nvptx};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

/// An object with a constant name.
#[derive(Clone)]
pub struct Known {
    /// Its address in `space`.
    pub start: Term,
    pub space: u32,
    /// Of 64 bits.
    pub size: Term,
    pub is_writable: Term,
    /// It may be part of another object, like what a `noalias` parameter reaches.
    pub is_view: bool,
}

/// An `alloca` of the target, whose name and address one of the source may share.
pub struct Offer {
    pub object: Term,
    pub align: u64,
    pub origin: Origin,
    pub name: Vec<u8>,
}

/// A reason not to believe a counterexample in which `condition` holds.
pub struct Doubt {
    pub condition: Term,
    pub reason: String,
}

#[derive(Default)]
struct Tables {
    symbols: FxHashMap<(String, Vec<u32>, u32), Symbol>,
    known: FxHashMap<Term, Known>,
    named: FxHashMap<String, Term>,
    facts: Vec<Term>,
    stated: FxHashSet<Term>,
    doubts: Vec<Doubt>,
    declarations: FxHashMap<String, String>,
}

pub struct World {
    pub arch: Arch,
    pub layout: DataLayout,
    /// Whether the two functions are from different modules.
    pub compares_modules: bool,
    pub offers: RefCell<Vec<Offer>>,
    tables: RefCell<Tables>,
}

impl World {
    pub fn new(arch: Arch, layout: DataLayout, compares_modules: bool) -> Self {
        Self {
            arch,
            layout,
            compares_modules,
            offers: RefCell::default(),
            tables: RefCell::default(),
        }
    }

    /// Applies the unknown function of this name.
    pub fn unknown(&self, name: &str, arguments: &[Term], width: u32) -> Term {
        let widths = arguments.iter().map(|term| term.width()).collect();
        let symbols = &mut self.tables.borrow_mut().symbols;
        let entry = symbols.entry((name.to_owned(), widths, width));
        entry
            .or_insert_with(|| Symbol::new(width, false))
            .apply(arguments)
    }

    /// States what is true of every run.
    pub fn assume(&self, fact: Term) {
        let tables = &mut *self.tables.borrow_mut();
        if tables.stated.insert(fact) {
            tables.facts.push(fact);
        }
    }

    pub fn facts(&self) -> Vec<Term> {
        self.tables.borrow().facts.clone()
    }

    pub fn doubt(&self, condition: Term, reason: impl Into<String>) {
        if !condition.is_zero() {
            let reason = reason.into();
            (self.tables.borrow_mut().doubts).push(Doubt { condition, reason });
        }
    }

    pub fn take_doubts(&self) -> Vec<Doubt> {
        std::mem::take(&mut self.tables.borrow_mut().doubts)
    }

    /// Refuses two modules that describe one global differently.
    pub fn declare(&self, name: &str, description: String) -> Result<()> {
        let declarations = &mut self.tables.borrow_mut().declarations;
        match declarations.insert(name.to_owned(), description.clone()) {
            Some(other) if other != description => unsupported(format!("a change of {name}")),
            _ => Ok(()),
        }
    }

    /// Whether anything is unknown but arguments and choices.
    pub fn has_objects(&self) -> bool {
        let tables = self.tables.borrow();
        !tables.known.is_empty() || !tables.symbols.is_empty()
    }

    pub fn known(&self, object: Term) -> Option<Known> {
        self.tables.borrow().known.get(&object).cloned()
    }

    pub fn named(&self, name: &str) -> Option<Term> {
        self.tables.borrow().named.get(name).copied()
    }

    pub fn name_of(&self, object: Term) -> Option<String> {
        let tables = self.tables.borrow();
        let found = tables.named.iter().find(|entry| *entry.1 == object);
        found.map(|entry| entry.0.clone())
    }

    /// Makes an object. One with a `name` is the same for both functions.
    pub fn create(
        &self,
        name: Option<&str>,
        home: Term,
        is_local: bool,
        known: Known,
    ) -> Result<Term> {
        let tables = &mut *self.tables.borrow_mut();
        let number = tables.known.len() as u32 + 1;
        if number >= 1 << (NUMBER_BITS - 1) {
            return Err(Obstacle::TooLarge);
        }
        let object = objects::name(home, Term::constant(NUMBER_BITS, number), is_local);
        tables.known.insert(object, known);
        tables
            .named
            .extend(name.map(|name| (name.to_owned(), object)));
        Ok(object)
    }

    /// An unknown address that is a multiple of `align`.
    pub fn aligned_address(&self, space: u32, align: u64) -> Term {
        let width = self.layout.pointer(space).bits;
        match align.trailing_zeros().min(width - 1) {
            0 => Term::variable(width),
            zeros => Term::concat(&[Term::zero(zeros), Term::variable(width - zeros)]),
        }
    }

    /// Where address 0 of `space` lies among 64-bit flat addresses.
    pub fn window_base(&self, space: u32) -> Term {
        let is_cluster = objects::is_cluster(self.arch, space);
        let space = if is_cluster { nvptx::SHARED } else { space };
        let flat = self.arch.flat_space();
        match flat.and_then(|flat| self.arch.window(space, flat)) {
            None | Some(WindowNull::Zero) => Term::zero(64),
            Some(_) => {
                let half = self.layout.pointer(flat.unwrap_or(0)).bits.min(64) / 2;
                let high = self.unknown(&format!("window {space}"), &[], half);
                self.assume(high.is_nonzero());
                Term::concat(&[Term::zero(half), high]).zext(64)
            }
        }
    }

    fn property(&self, object: Term, mut of: impl FnMut(Term, Option<Known>) -> Term) -> Term {
        map_cases(object, |case| of(case, self.known(case)))
    }

    fn unknown_size(&self, object: Term) -> Term {
        self.unknown("size", &[object], 62).zext(64)
    }

    pub fn size(&self, object: Term) -> Term {
        self.property(object, |case, known| match known {
            Some(known) => known.size,
            None if objects::is_nothing(case).is_ones() => Term::zero(64),
            None => self.unknown_size(case),
        })
    }

    pub fn is_writable(&self, object: Term) -> Term {
        self.property(object, |case, known| match known {
            Some(known) => known.is_writable,
            None => self.unknown("writable", &[case], 1),
        })
    }

    /// The object's first address as `space` sees it, in the width of an index.
    pub fn start(&self, object: Term, space: u32) -> Term {
        let (width, base) = (
            self.layout.pointer(space).index_bits,
            self.window_base(space),
        );
        self.property(object, |case, known| match known {
            Some(known) if self.window_base(known.space) == base => known.start.zext(width),
            Some(known) => (self.flat_start(&known) - base).low_bits(width),
            None => (self.unknown("start", &[case], 64) - base).low_bits(width),
        })
    }

    fn flat_start(&self, known: &Known) -> Term {
        known.start.zext(64) + self.window_base(known.space)
    }

    /// Tells the unknown functions what is known of `object`, for pointers that may turn out to
    /// point into it.
    pub fn publish(&self, object: Term) {
        let known = self.known(object).expect("it has been created");
        self.assume(
            self.unknown_size(object)
                .equals(known.size.zext(62).zext(64)),
        );
        self.assume(
            self.unknown("start", &[object], 64)
                .equals(self.flat_start(&known)),
        );
        self.assume(
            self.unknown("writable", &[object], 1)
                .equals(known.is_writable),
        );
    }

    pub fn is_view(&self, object: Term) -> Term {
        self.property(object, |_, known| {
            Term::truth(known.is_some_and(|known| known.is_view))
        })
    }

    /// That two different objects share no address.
    pub fn are_apart(&self, first: Term, second: Term) -> Term {
        let extent = |object: Term| {
            let start = self.property(object, |case, known| match known {
                Some(known) => self.flat_start(&known),
                None => self.unknown("start", &[case], 64),
            });
            (start, self.size(object))
        };
        let ((a, a_size), (b, b_size)) = (extent(first), extent(second));
        let is_exempt = objects::same(first, second) | self.is_view(first) | self.is_view(second);
        let is_empty = !a_size.is_nonzero() | !b_size.is_nonzero();
        is_exempt | is_empty | a_size.ule(b - a) & b_size.ule(a - b)
    }
}
