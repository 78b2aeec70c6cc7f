//! LLVM bitcode: [`read`] a module, take parts of one through a [`LazyModule`], or [`write`] one.
//!
//! The reader takes what LLVM has written since 3.8 and upgrades it as LLVM does. It checks only
//! what it needs to build the module; `ferrocast_ir::verify` checks the rest. No count in a file
//! is believed before the file has shown that it is long enough to hold that much.

mod codes;
mod debug_layouts;
mod encodings;
mod reader;
mod writer;

pub use reader::{LazyModule, read};
pub use writer::write;

/// Whether `source` begins as bitcode does, with or without the wrapper header.
pub fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(&codes::MAGIC) || source.starts_with(&codes::WRAPPER_MAGIC)
}
