//! The payloads of `memory(...)` and `captures(...)`, in their bitcode encodings.

/// A part of memory that `memory(...)` speaks of.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MemoryRegion {
    Argument,
    Inaccessible,
    Errno,
    Other,
    Target0,
    Target1,
}

impl MemoryRegion {
    pub const ALL: [MemoryRegion; 6] = [
        Self::Argument,
        Self::Inaccessible,
        Self::Errno,
        Self::Other,
        Self::Target0,
        Self::Target1,
    ];
}

/// What a call may do to memory: a read bit and a write bit for each [`MemoryRegion`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MemoryEffects(pub u16);

impl MemoryEffects {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(0x555);
    pub const WRITE: Self = Self(0xaaa);
    pub const ANY: Self = Self(0xfff);

    /// Reading and writing `region`, and nothing else.
    pub const fn only(region: MemoryRegion) -> Self {
        Self(3 << (2 * region as u16))
    }

    /// The two bits of `region`: 1 for reading, 2 for writing.
    pub const fn access(self, region: MemoryRegion) -> u16 {
        self.0 >> (2 * region as u16) & 3
    }

    pub const fn with_access(self, region: MemoryRegion, access: u16) -> Self {
        Self(self.0 & !Self::only(region).0 | access << (2 * region as u16))
    }

    pub const fn intersect(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn may_read(self) -> bool {
        self.0 & Self::READ.0 != 0
    }

    pub const fn may_write(self) -> bool {
        self.0 & Self::WRITE.0 != 0
    }

    pub const fn is_none(self) -> bool {
        self.0 == 0
    }

    /// Whether only memory behind pointer arguments is touched.
    pub const fn only_arguments(self) -> bool {
        self.0 & !Self::only(MemoryRegion::Argument).0 == 0
    }
}

/// The components of `captures(...)`. The payload holds those of the return value in its low four
/// bits and those of every other way of escaping in the next four.
pub const CAPTURE_COMPONENTS: [(&str, u64); 4] = [
    ("address", 3),
    ("address_is_null", 1),
    ("provenance", 12),
    ("read_provenance", 4),
];
