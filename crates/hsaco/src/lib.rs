//! The output side of the AMDGPU back end: code objects and their assembly text.
//!
//! - The input is a [`Module`], which knows nothing of the IR.
//! - Nothing here inserts waits or resolves hazards.

mod entry;
mod module;

pub use entry::*;
pub use module::*;
