//! The `ferrocast` command.

#[cfg(target_os = "linux")]
mod heap;

use std::process::ExitCode;

#[cfg(target_os = "linux")]
#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

// With the unwinder linked in, no time goes to loading `libgcc_s`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
#[link(name = "gcc_eh", kind = "static", modifiers = "+whole-archive")]
unsafe extern "C" {}

fn main() -> ExitCode {
    ferrocast::cli::main(std::env::args_os().collect()).into()
}
