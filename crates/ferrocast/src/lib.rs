//! A fast optimizing compiler from LLVM IR to PTX, AMDGPU, SPIR-V and x86-64.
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
//!
//! A [`Compiler`] keeps libraries such as libdevice between calls. Nothing else outlives a call,
//! so any number of threads may compile at once.
//!
//! A bug of ferrocast's comes back as a [`Diagnostic`] that names the pass, unless the program is
//! built with `panic = "abort"`.

#[doc(hidden)]
pub mod cli;
mod compiler;
mod diagnostic;
mod guard;
mod input;
mod job;
mod modes;
mod options;
mod output;
mod refinement;

pub use compiler::Compiler;
pub use diagnostic::{Diagnostic, Position};
pub use ferrocast_validate::Verdict;
pub use input::Source;
pub use options::{Emit, Level, Options};
pub use refinement::{CheckOptions, check};

/// Reads `sources`, links them into one module, optimizes it and generates code.
pub fn compile(sources: &[Source], options: &Options) -> Result<Vec<u8>, Diagnostic> {
    let pipeline = ferrocast_opt::Pipeline::standard(options.level as u8);
    guard::guarded(sources, |progress| {
        job::run(sources, options, &pipeline, progress)
    })
}
