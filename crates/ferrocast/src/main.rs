//! The `ferrocast` command.

#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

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
    // The linker defines these.
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    // Code that is not yet cached is then read in large pieces, which later runs map faster.
    let (start, end) = (&raw const __executable_start, &raw const etext);
    heap::ask_for_huge_pages(start.cast_mut(), end.addr() - start.addr());
    // SAFETY: no handler is installed. A closed pipe is then an error of `write`, as usual in Rust.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    ferrocast::cli::main(std::env::args_os().collect()).into()
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    ferrocast::cli::main(std::env::args_os().collect()).into()
}
