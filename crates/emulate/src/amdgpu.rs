//! An emulator of AMD GPUs. It loads a code object as the runtime would, and runs its bytes.
//!
//! It shares the instruction decoder with the back end, and nothing else. These are errors: touching
//! a register whose load has not been waited for, a known hazard, a register or an address that the
//! kernel was not given, and an instruction that is not emulated. What was never written holds
//! garbage.
//!
//! Workgroups run in order, and each wave runs until it reaches a barrier or has had a long turn.

mod access;
mod arithmetic;
mod device;
mod hazards;
mod images;
mod lanes;
mod loader;
mod matrix;
mod memory;
mod numbers;
mod scalar;
mod step;
mod vector;
mod waits;
mod wave;

pub use device::Device;
pub use loader::{CodeObject, Kernel, Parameter};
