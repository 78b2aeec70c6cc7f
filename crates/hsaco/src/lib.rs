//! The output side of the AMDGPU back end: code objects and their assembly text.
//!
//! - The input is a [`Module`], which knows nothing of the IR.
//! - `llvm-mc` makes of [`assembly`] the code, data, descriptors and metadata of [`object`].
//! - Nothing here inserts waits or resolves hazards.

mod assembly;
mod code;
mod descriptor;
mod document;
mod elf;
mod entry;
mod image;
mod islands;
mod lines;
mod link;
mod metadata;
mod module;
mod shader;

pub use entry::*;
pub use ferrocast_gcn::Error;
pub use module::*;

use image::Image;

pub fn assembly(module: &Module) -> Result<String, Error> {
    assembly::print(module, &Image::build(module)?)
}

/// A relocatable ELF object.
pub fn object(module: &Module) -> Result<Vec<u8>, Error> {
    elf::write(module, Image::build(module)?, false)
}

/// A shared object that the runtime can load: an `.hsaco` file.
pub fn code_object(module: &Module) -> Result<Vec<u8>, Error> {
    elf::write(module, Image::build(module)?, true)
}

fn about(name: &[u8], problem: impl std::fmt::Display) -> Error {
    Error(format!("`{}`: {problem}", String::from_utf8_lossy(name)))
}
