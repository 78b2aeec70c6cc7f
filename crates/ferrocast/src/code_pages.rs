//! Keeps the command's code in huge pages. Linux caches a file that it has read or copied as small
//! ones, and mapping those makes a small compilation half as long again.

#![allow(unsafe_code)]

use crate::heap::HUGE_PAGE;

/// A small compilation takes up to 20 faults with huge pages, and over 100 without.
const USUAL_FAULTS: libc::c_long = 32;

// The linker defines these.
unsafe extern "C" {
    static __executable_start: u8;
    static etext: u8;
}

fn faults() -> libc::c_long {
    // SAFETY: the struct holds only numbers, and the call writes no more than it.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_minflt
    }
}

/// After a run with many faults, has Linux gather the cached code, which lasts for later runs.
/// Asking costs too much to do every time. A refusal changes nothing.
pub fn tended<T>(run: impl FnOnce() -> T) -> T {
    let before = faults();
    let result = run();
    if faults() - before > USUAL_FAULTS {
        let (start, end) = (&raw const __executable_start, &raw const etext);
        let size = (end.addr() - start.addr()).next_multiple_of(HUGE_PAGE);
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(start.cast_mut().cast(), size, libc::MADV_COLLAPSE) };
    }
    result
}
