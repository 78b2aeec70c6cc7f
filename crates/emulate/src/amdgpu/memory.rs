//! Global memory, LDS and scratch, with checked access.

use super::loader::{CodeObject, IMAGE_BASE};
use crate::memory::{GARBAGE, Segment};
use crate::{Error, Result};

/// The first buffers straddle a multiple of 4 GiB, so that a lost carry is caught.
const HEAP_BASE: u64 = 0x7f00_ffff_fe00;
pub const SHARED_APERTURE: u64 = 0x0001_0000_0000_0000;
pub const PRIVATE_APERTURE: u64 = 0x0002_0000_0000_0000;
/// Where gfx900's scratch resource points.
pub const SCRATCH_BASE: u64 = 0x6000_0000_0000;

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Global(u64),
    Lds(u64),
    /// In the stack of the lane that makes the access.
    Scratch(u64),
    /// Beyond the range of a buffer: it reads zero and ignores writes.
    Nowhere,
}

impl Place {
    pub fn plus(self, bytes: i64) -> Self {
        match self {
            Self::Global(address) => Self::Global(address.wrapping_add_signed(bytes)),
            Self::Lds(address) => Self::Lds(address.wrapping_add_signed(bytes)),
            Self::Scratch(address) => Self::Scratch(address.wrapping_add_signed(bytes)),
            Self::Nowhere => self,
        }
    }

    pub fn is_aligned(self, size: usize) -> bool {
        match self {
            Self::Global(address) | Self::Lds(address) | Self::Scratch(address) => {
                address.is_multiple_of(size as u64)
            }
            Self::Nowhere => true,
        }
    }
}

/// The private memory of one wave. A lane's part grows as it is touched.
pub struct Scratch {
    size: u64,
    lanes: Vec<Vec<u8>>,
}

impl Scratch {
    pub fn new(size: u32) -> Self {
        Self {
            size: size.next_multiple_of(4).into(),
            lanes: vec![Vec::new(); 64],
        }
    }
}

pub struct Memory<'c> {
    pub global: Segment,
    pub lds: Vec<u8>,
    pub runs_backwards: bool,
    code: &'c CodeObject,
    image: Vec<u8>,
    nowhere: [u8; 64],
}

impl<'c> Memory<'c> {
    pub fn new(code: &'c CodeObject) -> Self {
        Self {
            global: Segment::starting_at(HEAP_BASE),
            lds: Vec::new(),
            runs_backwards: false,
            code,
            image: code.image.clone(),
            nowhere: [0; 64],
        }
    }

    pub fn bytes<'a>(
        &'a mut self,
        (scratch, lane): (&'a mut Scratch, usize),
        place: Place,
        size: usize,
        writes: bool,
    ) -> Result<&'a mut [u8]> {
        let within = |address: u64, limit: u64| address.saturating_add(size as u64) <= limit;
        let bytes = match place {
            Place::Global(address) if address >= HEAP_BASE => self.global.get(address, size as u64),
            Place::Global(address) => (self.code.mappings.iter())
                .any(|mapping| {
                    address >= mapping.range.start
                        && within(address, mapping.range.end)
                        && (mapping.is_writable || !writes)
                })
                .then(|| &mut self.image[(address - IMAGE_BASE) as usize..][..size]),
            Place::Lds(address) => within(address, self.lds.len() as u64)
                .then(|| &mut self.lds[address as usize..][..size]),
            Place::Scratch(address) => within(address, scratch.size).then(|| {
                let (stack, start) = (&mut scratch.lanes[lane], address as usize);
                stack.resize(stack.len().max(start + size), GARBAGE as u8);
                &mut stack[start..][..size]
            }),
            Place::Nowhere => {
                self.nowhere.fill(0);
                Some(&mut self.nowhere[..size])
            }
        };
        bytes.ok_or_else(|| {
            let verb = if writes { "writes" } else { "reads" };
            Error::fault(format!(
                "lane {lane} {verb} {size} bytes at {place:x?}, out of bounds"
            ))
        })
    }
}
