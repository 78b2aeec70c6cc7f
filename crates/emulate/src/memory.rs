//! State spaces, their windows in the generic space, and checked access to them.

use crate::types::Space;
use crate::{Error, Result};
use std::ops::Range;

pub const GARBAGE: u64 = 0xa5c3_96d7_b4e1_f28b;

/// Global addresses equal their generic ones, as on hardware. They need more than 32 bits, so
/// that truncating one is caught.
pub const GLOBAL_BASE: u64 = 0x7f00_0000_0000;
const WINDOW_SIZE: u64 = 1 << 32;
const WINDOWS: [(Space, u64); 4] = [
    (Space::Shared, 0x1100_0000_0000),
    (Space::Local, 0x2200_0000_0000),
    (Space::Const, 0x3300_0000_0000),
    (Space::Param, 0x4400_0000_0000),
];

/// The generic address of address 0 of `space`.
pub fn window(space: Space) -> u64 {
    WINDOWS
        .iter()
        .find(|window| window.0 == space)
        .map_or(0, |window| window.1)
}

/// The space that a generic address lies in, and the address within that space.
pub fn resolve(generic: u64) -> (Space, u64) {
    let inside = WINDOWS
        .iter()
        .find(|window| generic.wrapping_sub(window.1) < WINDOW_SIZE);
    inside.map_or((Space::Global, generic), |&(space, base)| {
        (space, generic - base)
    })
}

/// The memory of one state space: variables, in ascending order, with gaps between them.
#[derive(Clone, Default)]
pub struct Segment {
    base: u64,
    bytes: Vec<u8>,
    variables: Vec<Range<u64>>,
}

impl Segment {
    pub fn starting_at(base: u64) -> Self {
        Self {
            base,
            ..Self::default()
        }
    }

    pub fn end(&self) -> u64 {
        self.base + self.bytes.len() as u64
    }

    /// Adds a variable after a gap. Unless it is the first, it gets no more alignment than it asks
    /// for, so that an access which assumes more is caught.
    pub fn allocate(&mut self, size: u64, align: u64) -> u64 {
        let start = match self.variables.is_empty() {
            true => self.end().next_multiple_of(align),
            false => (self.end() + 16).next_multiple_of(2 * align) + align,
        };
        self.place(start, size);
        start
    }

    /// Adds a buffer that is aligned as the driver's are.
    pub fn allocate_with(&mut self, bytes: &[u8]) -> u64 {
        let address = self.allocate(bytes.len() as u64, 256);
        self.bytes[(address - self.base) as usize..].copy_from_slice(bytes);
        address
    }

    pub fn place(&mut self, start: u64, size: u64) {
        self.bytes
            .resize((start + size - self.base) as usize, GARBAGE as u8);
        self.variables.push(start..start + size);
    }

    /// Adds all variables of `frame`, and returns the address that its offsets count from.
    pub fn push(&mut self, frame: &Segment, align: u64) -> u64 {
        let gap = if self.variables.is_empty() { 0 } else { 16 };
        let base = (self.end() + gap).next_multiple_of(2 * align);
        self.bytes
            .resize((base + frame.end()) as usize, GARBAGE as u8);
        self.variables.extend(
            frame
                .variables
                .iter()
                .map(|at| base + at.start..base + at.end),
        );
        base
    }

    pub fn release(&mut self, end: u64) {
        self.bytes.truncate(end.saturating_sub(self.base) as usize);
        self.variables.truncate(
            self.variables
                .partition_point(|variable| variable.end <= end),
        );
    }

    pub fn get(&mut self, address: u64, size: u64) -> Option<&mut [u8]> {
        let after = self
            .variables
            .partition_point(|variable| variable.start <= address);
        let variable = &self.variables[after.checked_sub(1)?];
        let start = (address - self.base) as usize;
        (address.checked_add(size)? <= variable.end)
            .then(|| &mut self.bytes[start..][..size as usize])
    }
}

/// Everything that the threads of a block can reach, apart from their local memory.
#[derive(Clone)]
pub struct Memory {
    pub global: Segment,
    pub constant: Segment,
    pub shared: Segment,
    pub parameters: Segment,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            global: Segment::starting_at(GLOBAL_BASE),
            constant: Segment::default(),
            shared: Segment::default(),
            parameters: Segment::default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Memory {
    /// The bytes of an access, which must be aligned to its size.
    pub fn access<'a>(
        &'a mut self,
        local: &'a mut Segment,
        (space, address): (Space, u64),
        size: u64,
        access: Access,
    ) -> Result<&'a mut [u8]> {
        let (space, address) = if space == Space::Generic {
            resolve(address)
        } else {
            (space, address)
        };
        let fault = |why: &str| {
            let verb = if access == Access::Read {
                "read"
            } else {
                "write"
            };
            Error::fault(format!(
                "{size}-byte {verb} at {space:?} address {address:#x} is {why}"
            ))
        };
        let segment = match space {
            Space::Const | Space::Param if access == Access::Write => {
                return Err(fault("to read-only memory"));
            }
            Space::Generic | Space::Global => &mut self.global,
            Space::Shared => &mut self.shared,
            Space::Const => &mut self.constant,
            Space::Param => &mut self.parameters,
            Space::Local => local,
        };
        if address & (size - 1) != 0 {
            return Err(fault("misaligned"));
        }
        segment
            .get(address, size)
            .ok_or_else(|| fault("out of bounds"))
    }
}

pub fn from_bytes(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub fn to_bytes(value: u64, bytes: &mut [u8]) {
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}
