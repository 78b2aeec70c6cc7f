//! Legalization: rewrites a function until it holds only what a [`Machine`] can do directly.
//!
//! Afterwards arithmetic is on scalars of at most 64 bits, or on vectors that fit one 32-bit
//! register. Other vectors, aggregates and wider integers remain only where they are put together
//! or taken apart for a load, store, call, parameter or return. Every access is aligned enough
//! and every address step is in bytes. A machine may keep more than that. What has no expansion
//! stays, for the back end to refuse.

mod atomics;
mod bulk;
mod census;
mod constants;
mod division;
mod expand;
mod image;
mod scalarize;
mod wide;

pub use constants::holds_expression;
pub use division::{HighProducts, divide_by_constant};
pub use expand::expand_in_every_lane;
pub use image::{Image, Reference};
pub use scalarize::{packed_lanes, reduction_step};

use census::Census;
use ferrocast_analysis::{Knowledge, substitute_and_sweep};
use ferrocast_ir::{
    Body, Diagnostic, Flags, Intrinsic, Module, Op, Outcome, Rewriter, RmwOp, Type, Value,
};

/// The most scalars that one value may be split into.
pub const MOST_PARTS: u64 = 1 << 14;

/// The widest integer that a back end takes.
pub const WIDEST_INTEGER: u32 = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operation {
    Plain(Op),
    Intrinsic(Intrinsic),
}

/// What a back end can do directly.
pub trait Machine {
    /// Whether it has `operation` on operands of type `ty`, a scalar or a packed vector.
    fn supports(&self, module: &Module, operation: Operation, flags: Flags, ty: Type) -> bool;

    /// Whether it converts between two scalars, of which one or both are floats.
    fn converts(&self, from: Type, to: Type) -> bool;

    /// Whether it has this atomic update; `None` asks about compare-and-swap.
    fn has_atomic(&self, operation: Option<RmwOp>, ty: Type) -> bool;

    /// Whether an `atomicrmw` that it has works on all that a pointer of this space may point to.
    fn reaches_memory(&self, _module: &Module, _update: &ferrocast_ir::Inst, _space: u32) -> bool {
        true
    }

    /// The most bytes that one load or store moves.
    fn widest_access(&self) -> u64;
    /// How many bytes it moves at once at an address of this space and alignment.
    fn usable_alignment(&self, _space: u32, align: u64) -> u64 {
        align
    }

    /// The intrinsic that gives the high half of an unsigned 64-bit product.
    fn multiply_high(&self) -> &'static str;

    /// Whether narrow lanes share 32-bit registers.
    fn packs_lanes(&self) -> bool {
        true
    }

    /// Whether it has values of this vector or aggregate type, which are then never left in pieces.
    fn holds(&self, _module: &Module, _ty: Type) -> bool {
        false
    }

    /// Whether it takes an instruction as it is. It must hold the types that are involved, and keep
    /// the phis of every type that it holds.
    fn keeps(&self, _module: &Module, _body: &Body, _value: Value) -> bool {
        false
    }

    /// Whether it keeps vectors of this type whole, however long they are.
    fn has_vector(&self, _: &Module, _: Type) -> bool {
        false
    }

    /// Whether it does this instruction on whole vectors or wide integers, as it stands.
    fn takes_whole(&self, _: &Module, _: &Body, _: Value) -> bool {
        false
    }

    /// Its own verdict on an instruction, which goes before the common expansions.
    fn expand(&self, _: &mut Rewriter, _: Value) -> Option<Outcome> {
        None
    }
}

fn rewrite(
    module: &mut Module,
    body: &mut Body,
    pass: impl FnOnce(&mut Rewriter) -> Result<bool, Diagnostic>,
) -> Result<(), Diagnostic> {
    let mut rewriter = Rewriter::new(module, body);
    pass(&mut rewriter)?;
    rewriter.finish();
    Ok(())
}

pub fn legalize(
    module: &mut Module,
    body: &mut Body,
    knowledge: &Knowledge,
    machine: &dyn Machine,
) -> Result<(), Diagnostic> {
    body.drop_unreachable();
    let mut census = Census::of(module, body);
    if census.needs_first_round {
        let first = body.value_count();
        rewrite(module, body, |b| {
            constants::expand_in_phis(b);
            b.visit(|b, value| {
                constants::expand_operands(b, value);
                Ok(match b.body[value].op {
                    Op::Call => bulk::expand(b, knowledge.arch, machine, value),
                    Op::AtomicRmw | Op::CmpXchg => {
                        atomics::expand(b, knowledge.arch, machine, value)?
                    }
                    Op::DebugRecord => Outcome::Remove,
                    _ => Outcome::Keep,
                })
            })
        })?;
        (first..body.value_count()).for_each(|new| census.note(module, body, Value::local(new)));
    }
    let count = body.value_count();
    // Each visit brings operands up to date, so they share one substitution.
    let mut b = Rewriter::new(module, body);
    if census.has_compounds {
        scalarize::run(&mut b, machine)?;
    }
    // Each expansion is in terms of simpler operations, so the rounds are few. A round looks
    // only at what the one before has made.
    let (mut first, mut end) = (0, b.body.value_count());
    while b.visit_from(first, |b, value| expand::expand(b, machine, value))?
        && end < b.body.value_count()
    {
        (first, end) = (end, b.body.value_count());
    }
    let mut substitution = b.substitution;
    let mut added = (count..body.value_count()).map(Value::local);
    if census.has_wide_integers || added.any(|value| wide::is_involved(module, body, value)) {
        std::mem::take(&mut substitution).apply(body);
        rewrite(module, body, |b| wide::run(b, machine))?;
    }
    substitute_and_sweep(module, body, knowledge, substitution);
    Ok(())
}
