//! A fast optimizing compiler from LLVM IR to GPU code.
//!
//! ```
//! use ferrocast::{Options, Source, compile};
//!
//! let kernel = r#"
//!     target triple = "nvptx64-nvidia-cuda"
//!     define ptx_kernel void @set(ptr %out) {
//!       store i32 7, ptr %out
//!       ret void
//!     }"#;
//! let mut options = Options::default();
//! options.cpu = Some("sm_80".to_owned());
//! let ptx = compile(&[Source::new("set.ll", kernel.as_bytes())], &options)?;
//! assert!(String::from_utf8_lossy(&ptx).contains(".entry set("));
//! # Ok::<(), ferrocast::Diagnostic>(())
//! ```

#[doc(hidden)]
pub mod cli;
mod diagnostic;
mod input;
mod job;
mod options;
mod output;

pub use diagnostic::{Diagnostic, Position};
pub use input::Source;
pub use options::{Emit, Level, Options};

/// Reads `sources`, links them into one module, optimizes it and generates code.
pub fn compile(sources: &[Source], options: &Options) -> Result<Vec<u8>, Diagnostic> {
    let pipeline = ferrocast_opt::Pipeline::standard(options.level as u8);
    job::run(sources, options, &pipeline, &mut ferrocast_opt::Unobserved)
}
