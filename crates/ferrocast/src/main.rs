//! The `ferrocast` command.

#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
mod code_pages;
#[cfg(target_os = "linux")]
mod heap;

#[cfg(target_os = "linux")]
#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

/// Rust's own entry point reads `/proc/self/maps`, which is 4% of a small compilation.
#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    // SAFETY: no handler is installed. A closed pipe is then an error of `write`, as usual in Rust.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    code_pages::tended(|| ferrocast::cli::main(std::env::args_os().collect()).into())
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    ferrocast::cli::main(std::env::args_os().collect()).into()
}
