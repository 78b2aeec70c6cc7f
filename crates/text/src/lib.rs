//! LLVM IR as text: [`read`] and [`print`].
//!
//! The reader takes LLVM 22's grammar, typed pointers and the newer spellings of floats, in one
//! pass and without allocating for a token. It checks only what it needs to build the module;
//! `ferrocast_ir::verify` checks the rest. The printer writes LLVM 22's spelling, and what it
//! prints of a valid module reads back as the same module.

mod names;
mod printer;
mod reader;

pub use printer::{constant_to_string, print, type_to_string};
pub use reader::read;
