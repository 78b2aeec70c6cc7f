//! The names of objects in memory.
//!
//! A name has three fields, from the least significant: the *home*, which is the narrowest address
//! space that holds the object; a number; and whether the object is *local*, that is, out of the
//! reach of other code unless its address leaks. Number 0 names no object.

use ferrocast_smt::{Term, map_cases};
use ferrocast_target::{Arch, Cast, nvptx};

pub const HOME_BITS: u32 = 3;
pub const NUMBER_BITS: u32 = 12;
pub const WIDTH: u32 = HOME_BITS + NUMBER_BITS + 1;

pub fn nothing() -> Term {
    Term::zero(WIDTH)
}

pub fn name(home: Term, number: Term, is_local: bool) -> Term {
    Term::concat(&[home, number, Term::truth(is_local)])
}

pub fn is_local(object: Term) -> Term {
    map_cases(object, Term::sign)
}

pub fn is_nothing(object: Term) -> Term {
    map_cases(object, |case| {
        !case.extract(HOME_BITS, NUMBER_BITS + 1).is_nonzero()
    })
}

pub fn home_of(object: Term) -> Term {
    map_cases(object, |case| case.zext(HOME_BITS))
}

pub fn same(first: Term, second: Term) -> Term {
    let compare = |a: Term, b: Term| match (a.sign() ^ b.sign()).is_ones() {
        true => Term::truth(false),
        false => a.equals(b),
    };
    match first == second {
        true => Term::truth(true),
        false if first.op() == ferrocast_smt::Op::Select => {
            map_cases(first, |a| compare(a, second))
        }
        false => map_cases(second, |b| compare(first, b)),
    }
}

/// The home of everything that a pointer of `space` can point into, if that is one window.
pub fn window(arch: Arch, space: u32) -> Option<Term> {
    let flat = arch.flat_space()?;
    let is_window =
        arch.window(space, flat).is_some() && !is_cluster(arch, space) && space < 1 << HOME_BITS;
    is_window.then(|| Term::constant(HOME_BITS, space))
}

/// The home of a variable that is declared in `space`.
pub fn home_of_variable(arch: Arch, space: u32, is_on_stack: bool) -> Term {
    let is_flat = arch
        .flat_space()
        .is_some_and(|flat| arch.cast(space, flat) == Cast::SameBits);
    let home = match arch.stack_space() {
        Some(stack) if is_flat && is_on_stack => stack,
        _ if is_flat => nvptx::GLOBAL,
        _ => space,
    };
    let other = if is_cluster(arch, home) {
        home
    } else {
        nvptx::GLOBAL
    };
    window(arch, home).unwrap_or(Term::constant(HOME_BITS, other))
}

/// Whether an object can be reached through the window `space`.
pub fn is_in_window(arch: Arch, object: Term, space: u32) -> Term {
    let is_at = |space: u32| home_of(object).equals(Term::constant(HOME_BITS, space));
    match is_cluster(arch, space) {
        true => is_at(nvptx::SHARED) | is_at(nvptx::CLUSTER),
        false => is_at(space),
    }
}

/// An object that other code names with arbitrary bits. It knows only the locals that have
/// `leaked`, each on a condition.
pub fn foreign(bits: Term, leaked: &[(Term, Term)]) -> Term {
    let outside = Term::concat(&[bits.zext(WIDTH - 1), Term::truth(false)]);
    let choose = |other, &(condition, local): &(Term, Term)| {
        (condition & bits.equals(local)).select(local, other)
    };
    leaked.iter().fold(outside, choose)
}

pub fn is_cluster(arch: Arch, space: u32) -> bool {
    arch == Arch::Nvptx && space == nvptx::CLUSTER
}

/// Gives the unknown objects among the cases of `object` one of the two homes within a cluster.
pub fn settle_in_cluster(object: Term) -> Term {
    const _: () = assert!(nvptx::SHARED == 0b011 && nvptx::CLUSTER == 0b111);
    let home = |case: Term| Term::concat(&[Term::ones(2), case.bit(2)]);
    map_cases(object, |case| settle_in(case, home(case)))
}

/// Gives the unknown objects among the cases of `object` this home.
pub fn settle_in(object: Term, home: Term) -> Term {
    map_cases(object, |case| match case.is_constant() {
        true => case,
        false => name(home, case.extract(HOME_BITS, NUMBER_BITS), false),
    })
}
