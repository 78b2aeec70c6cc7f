//! The command's allocator. A small kernel's compilation spends more time on page faults than on
//! compiling, so small blocks are cut from huge pages, and are reused but never given back.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

const HUGE_PAGE: usize = 2 << 20;
const GRAIN: usize = 16;
/// Larger blocks come from the system, which can grow them in place and take them back.
const LARGEST: usize = HUGE_PAGE / 2;
const CLASSES: usize = class_of(LARGEST).0 + 1;

/// Each thread has its own; a block joins the lists of the thread that frees it.
struct Pool {
    /// For each size class, a list that is linked through the blocks' first words.
    free: [Cell<*mut u8>; CLASSES],
    next: Cell<*mut u8>,
    left: Cell<usize>,
}

thread_local! {
    static POOL: Pool = const {
        Pool { free: [const { Cell::new(null_mut()) }; CLASSES], next: Cell::new(null_mut()), left: Cell::new(0) }
    };
}

/// The number and the size of a block's class. There are four classes to each doubling.
const fn class_of(size: usize) -> (usize, usize) {
    let last = (size - 1) / GRAIN;
    let shift = (last | 4).ilog2() as usize - 2;
    (
        4 * shift + (last >> shift),
        (((last >> shift) + 1) << shift) * GRAIN,
    )
}

fn is_pooled(layout: Layout) -> bool {
    layout.size() <= LARGEST && layout.align() <= GRAIN
}

impl Pool {
    #[cold]
    fn grow(&self) -> Option<()> {
        let layout = Layout::from_size_align(HUGE_PAGE, HUGE_PAGE).ok()?;
        // SAFETY: the size is not zero.
        let page = Some(unsafe { System.alloc(layout) }).filter(|page| !page.is_null())?;
        // SAFETY: the range is ours. Where the advice is refused, ordinary pages serve.
        unsafe { libc::madvise(page.cast(), HUGE_PAGE, libc::MADV_HUGEPAGE) };
        self.next.set(page);
        self.left.set(HUGE_PAGE);
        Some(())
    }

    #[inline]
    fn take(&self, size: usize) -> *mut u8 {
        let (class, size) = class_of(size);
        let block = self.free[class].get();
        if !block.is_null() {
            // SAFETY: `dealloc` wrote the link.
            self.free[class].set(unsafe { block.cast::<*mut u8>().read() });
            return block;
        }
        if self.left.get() < size && self.grow().is_none() {
            return null_mut();
        }
        self.left.set(self.left.get() - size);
        self.next.replace(self.next.get().wrapping_add(size))
    }
}

pub struct Heap;

// SAFETY: a pooled block is aligned to `GRAIN`, has its class's size, and is either in use or on
// one list. Its layout alone says whether a block is pooled.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match is_pooled(layout) {
            true => POOL.with(|pool| pool.take(layout.size())),
            false => unsafe { System.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_pooled(layout) {
            return unsafe { System.dealloc(block, layout) };
        }
        let next = POOL.with(|pool| pool.free[class_of(layout.size()).0].replace(block));
        unsafe { block.cast::<*mut u8>().write(next) };
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let new = unsafe { Layout::from_size_align_unchecked(size, old.align()) };
        match (is_pooled(old), is_pooled(new)) {
            (false, false) => unsafe { System.realloc(block, old, size) },
            (true, true) if class_of(old.size()) == class_of(size) => block,
            _ => unsafe {
                let moved = self.alloc(new);
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, old.size().min(size));
                    self.dealloc(block, old);
                }
                moved
            },
        }
    }
}

#[test]
fn each_class_has_one_size_that_holds_its_blocks() {
    let mut sizes = [None; CLASSES];
    for wanted in 1..=LARGEST {
        let (class, size) = class_of(wanted);
        assert!(size >= wanted && size % GRAIN == 0);
        assert_eq!(*sizes[class].get_or_insert(size), size);
    }
}
