//! Machine IR, and the register allocator that every machine back end uses.
//!
//! A virtual register fills one *unit* of one bank: a 32-bit register on AMDGPU, a general or
//! vector register on x86-64. A wider value is a *tuple*, a run of operands that must be given
//! consecutive units. Code is in SSA form with phis as copies on edges, but a register may also be
//! assigned more than once.
//!
//! [`allocate`] handles one bank. It plans a unit for each register over its whole life, then walks
//! the code to repair what the plan could not give, if there is any such thing. It inserts only the
//! pseudo-instructions of [`Opcode`] and repeats of instructions that say they may be repeated, so a
//! back end must write those without touching its condition flags. [`check`] shares nothing with it.

mod assign;
mod check;
mod function;
mod liveness;
mod occupancy;
mod plan;
mod print;
mod units;
mod webs;

pub use assign::{Refusal, allocate};
pub use check::{check, is_checked_anyway};
pub use function::*;
pub use print::{Names, print};
pub use units::*;
