//! The command's allocator. A compilation can spend more time on page faults than on compiling, so
//! all memory is asked for in huge pages. Small blocks are reused but never given back.

#![allow(unsafe_code)]

use dlmalloc::Dlmalloc;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

const PAGE: usize = 4 << 10;
pub const HUGE_PAGE: usize = 2 << 20;
const GRAIN: usize = 16;
const LARGEST_SMALL: usize = 16 << 10;
/// Larger blocks come from the system, which can move them without copying and take them back.
const LARGEST_MEDIUM: usize = 32 << 20;
/// Small blocks are cut from medium ones of this size, and those from segments.
const SLAB: usize = 4 * LARGEST_SMALL;
const SEGMENT: usize = 4 * LARGEST_MEDIUM;
const CLASSES: usize = class_of(LARGEST_SMALL).0 + 1;

/// Where the advice is refused, ordinary pages serve.
fn ask_for_huge_pages(block: *mut u8, size: usize) {
    let start = block.map_addr(|address| address & !(PAGE - 1));
    // SAFETY: the advice changes no contents.
    unsafe { libc::madvise(start.cast(), size, libc::MADV_HUGEPAGE) };
}

/// Room for the first segment, one huge page. Most runs then map no memory of their own.
static mut FIRST_SEGMENT: [u8; 2 * HUGE_PAGE] = [0; 2 * HUGE_PAGE];

struct Segments {
    has_started: Cell<bool>,
}

// SAFETY: each segment is new memory, large enough for the request, and is never taken back.
unsafe impl dlmalloc::Allocator for Segments {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let aligned =
            |start: *mut u8| start.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        if !self.has_started.replace(true) && size <= HUGE_PAGE {
            let segment = aligned((&raw mut FIRST_SEGMENT).cast());
            ask_for_huge_pages(segment, HUGE_PAGE);
            return (segment, HUGE_PAGE, 0);
        }
        let (access, kind) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
        // SAFETY: the system chooses the place. Unlike `malloc`, it writes no header to fault on.
        let Ok(start) = (unsafe { mmap_anonymous(null_mut(), SEGMENT + HUGE_PAGE, access, kind) })
        else {
            return (null_mut(), 0, 0);
        };
        let segment = aligned(start.cast());
        // The mark at a segment's end is written at once, and is not worth a huge page.
        ask_for_huge_pages(segment, SEGMENT - HUGE_PAGE);
        (segment, SEGMENT, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        false
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

fn medium() -> MutexGuard<'static, Dlmalloc<Segments>> {
    static MEDIUM: Mutex<Dlmalloc<Segments>> = Mutex::new(Dlmalloc::new_with_allocator(Segments {
        has_started: Cell::new(false),
    }));
    MEDIUM.lock().unwrap_or_else(PoisonError::into_inner)
}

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

#[derive(PartialEq)]
enum Size {
    Small,
    Medium,
    Large,
}

impl Size {
    #[inline]
    fn of(layout: Layout) -> Self {
        match layout.size() {
            ..=LARGEST_SMALL if layout.align() <= GRAIN => Self::Small,
            ..=LARGEST_MEDIUM if layout.align() <= PAGE => Self::Medium,
            _ => Self::Large,
        }
    }
}

impl Pool {
    #[cold]
    fn grow(&self) -> Option<()> {
        // SAFETY: the size is not zero.
        let slab = Some(unsafe { medium().malloc(SLAB, GRAIN) }).filter(|slab| !slab.is_null())?;
        self.next.set(slab);
        self.left.set(SLAB);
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

#[inline(never)]
unsafe fn alloc_beyond_small(layout: Layout) -> *mut u8 {
    if Size::of(layout) == Size::Medium {
        return unsafe { medium().malloc(layout.size(), layout.align()) };
    }
    let block = unsafe { System.alloc(layout) };
    ask_for_huge_pages(block, layout.size() + PAGE);
    block
}

#[inline(never)]
unsafe fn dealloc_beyond_small(block: *mut u8, layout: Layout) {
    match Size::of(layout) {
        Size::Medium => unsafe { medium().free(block, layout.size(), layout.align()) },
        _ => unsafe { System.dealloc(block, layout) },
    }
}

pub struct Heap;

// SAFETY: a small block is aligned to `GRAIN`, has its class's size, and is either in use or on
// one list. Its layout alone says where a block is from.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match Size::of(layout) {
            Size::Small => POOL.with(|pool| pool.take(layout.size())),
            _ => unsafe { alloc_beyond_small(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if Size::of(layout) != Size::Small {
            return unsafe { dealloc_beyond_small(block, layout) };
        }
        let next = POOL.with(|pool| pool.free[class_of(layout.size()).0].replace(block));
        unsafe { block.cast::<*mut u8>().write(next) };
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let new = unsafe { Layout::from_size_align_unchecked(size, old.align()) };
        match (Size::of(old), Size::of(new)) {
            (Size::Small, Size::Small) if class_of(old.size()) == class_of(size) => block,
            (Size::Medium, Size::Medium) => unsafe {
                medium().realloc(block, old.size(), old.align(), size)
            },
            (Size::Large, Size::Large) => unsafe { System.realloc(block, old, size) },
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
    for wanted in 1..=LARGEST_SMALL {
        let (class, size) = class_of(wanted);
        assert!(size >= wanted && size % GRAIN == 0);
        assert_eq!(*sizes[class].get_or_insert(size), size);
    }
}

#[test]
fn a_block_keeps_its_contents_as_it_grows_through_every_size() {
    let mut numbers = Vec::new();
    (0..2 * LARGEST_MEDIUM as u32 / 4).for_each(|number| numbers.push(number));
    for length in [LARGEST_MEDIUM, LARGEST_SMALL, 1] {
        numbers.truncate(length);
        numbers.shrink_to_fit();
        assert!(numbers.iter().copied().eq(0..numbers.len() as u32));
    }
}
