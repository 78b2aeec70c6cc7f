//! What each target's address spaces are, and what a cast between two of them means.

use crate::Arch;

/// NVPTX's address spaces.
pub mod nvptx {
    pub const GENERIC: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const SHARED: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const LOCAL: u32 = 5;
    pub const CLUSTER: u32 = 7;
    pub const PARAMETER: u32 = 101;
}

/// AMDGPU's address spaces.
pub mod amdgpu {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    /// Constant memory with 32-bit addresses.
    pub const CONSTANT_32: u32 = 6;
}

/// The address spaces of SPIR-V for OpenCL.
pub mod spirv {
    pub const FUNCTION: u32 = 0;
    pub const CROSS_WORKGROUP: u32 = 1;
    pub const UNIFORM_CONSTANT: u32 = 2;
    pub const WORKGROUP: u32 = 3;
    pub const GENERIC: u32 = 4;
}

/// What the null pointer of the wider space is inside a window.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum WindowNull {
    /// Address 0 of the window is a real address. The wider null casts to some address that is
    /// not poison, and casting that back gives null again.
    Unspecified,
    /// The two nulls, both 0, cast to each other.
    Zero,
    /// The wider null and the all-ones address cast to each other; address 0 is a real one.
    AllOnes,
}

/// The meaning of an `addrspacecast`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Cast {
    SameBits,
    /// The source space is a window of the destination.
    OutOfWindow(WindowNull),
    /// The destination is a window of the source. A pointer outside it, unless null, gives poison.
    IntoWindow(WindowNull),
    SignExtend,
    /// Keeps the low `bits` bits, and fills the rest of the destination with zeros.
    KeepLow {
        bits: u32,
    },
    /// Nothing is known, so nothing folds.
    Opaque,
}

/// What two casts in a row come to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum CastPair {
    /// One cast from the first space to the last, or none if they are the same.
    Direct,
    Poison,
    Both,
}

impl Arch {
    /// The space whose pointers can point into the others.
    pub fn flat_space(self) -> Option<u32> {
        match self {
            Self::Nvptx | Self::Amdgpu | Self::SpirvShader => Some(0),
            Self::SpirvKernel => Some(spirv::GENERIC),
            _ => None,
        }
    }

    /// If `inner` is a window of `outer`, what null is in it.
    pub fn window(self, inner: u32, outer: u32) -> Option<WindowNull> {
        match self {
            Self::Nvptx => {
                use nvptx::*;
                match (inner, outer) {
                    (GLOBAL, GENERIC) => Some(WindowNull::Zero),
                    (SHARED | CONSTANT | LOCAL | CLUSTER | PARAMETER, GENERIC)
                    | (SHARED, CLUSTER) => Some(WindowNull::Unspecified),
                    _ => None,
                }
            }
            Self::Amdgpu => {
                use amdgpu::*;
                matches!((inner, outer), (LOCAL | PRIVATE, FLAT)).then_some(WindowNull::AllOnes)
            }
            Self::SpirvKernel => {
                use spirv::*;
                let is_window = matches!(inner, FUNCTION | CROSS_WORKGROUP | WORKGROUP);
                (is_window && outer == GENERIC).then_some(WindowNull::Zero)
            }
            _ => None,
        }
    }

    pub fn cast(self, from: u32, to: u32) -> Cast {
        if from == to {
            return Cast::SameBits;
        }
        if let Some(null) = self.window(from, to) {
            return Cast::OutOfWindow(null);
        }
        if let Some(null) = self.window(to, from) {
            return Cast::IntoWindow(null);
        }
        match (self, from, to) {
            (Self::Amdgpu, 0 | 1 | 4, 0 | 1 | 4) => Cast::SameBits,
            (Self::X86_64, 0 | 272, 0 | 272) | (Self::X86_64, 270 | 271, 270 | 271) => {
                Cast::SameBits
            }
            (Self::X86_64, 270, 0 | 272) => Cast::SignExtend,
            (Self::X86_64, 271, 0 | 272) | (Self::X86_64, 0 | 272, 270 | 271) => {
                Cast::KeepLow { bits: 32 }
            }
            (Self::ZOs, 0, 1) | (Self::ZOs, 1, 0) => Cast::KeepLow { bits: 31 },
            _ => Cast::Opaque,
        }
    }

    pub fn cast_pair(self, first: u32, middle: u32, last: u32) -> CastPair {
        use Cast::*;
        let (inner, direct) = (self.cast(first, middle), self.cast(first, last));
        let is_direct = match (inner, self.cast(middle, last)) {
            (Opaque, _) | (_, Opaque) => false,
            // Where a window's null is the wider null, that one pointer is in every window.
            (OutOfWindow(WindowNull::Unspecified), IntoWindow(_))
                if self.are_disjoint(first, last) =>
            {
                return CastPair::Poison;
            }
            (OutOfWindow(_) | IntoWindow(_), _) | (SameBits, OutOfWindow(_) | IntoWindow(_)) => {
                direct != Opaque
            }
            (SameBits, outer) => direct == outer,
            (_, SameBits) => direct == inner,
            // Widening and narrowing again gives the same bits; narrowing first loses some.
            (SignExtend | KeepLow { bits: 32 }, _) => matches!(first, 270 | 271),
            _ => false,
        };
        if is_direct {
            CastPair::Direct
        } else {
            CastPair::Both
        }
    }

    /// Whether no byte of memory is in both spaces.
    pub fn are_disjoint(self, first: u32, second: u32) -> bool {
        let Some(flat) = self.flat_space() else {
            return false;
        };
        let is_window = |space| self.window(space, flat).is_some();
        if first == second || first == flat || second == flat {
            return false;
        }
        match self {
            Self::Amdgpu => first.max(second) <= 5 && (is_window(first) || is_window(second)),
            // Kernel parameters are reached through the constant and the global window.
            Self::Nvptx if first.max(second) == nvptx::PARAMETER => false,
            _ => is_window(first) && is_window(second) && self.cast(first, second) == Cast::Opaque,
        }
    }

    /// How many bytes one instruction can move at an address of this space and alignment.
    pub fn usable_alignment(self, space: u32, align: u64) -> u64 {
        match (self, space) {
            (Self::Amdgpu, amdgpu::GLOBAL | amdgpu::CONSTANT) => align.max(16),
            (Self::Amdgpu, amdgpu::PRIVATE) if align >= 4 => align.max(16),
            // LDS instructions can take two offsets.
            (Self::Amdgpu, amdgpu::LOCAL) if align >= 4 => align * 2,
            _ => align,
        }
    }

    /// Whether a kernel cannot write the memory of this space.
    pub fn is_read_only(self, space: u32) -> bool {
        match self {
            Self::Nvptx => space == nvptx::CONSTANT,
            Self::Amdgpu => space == amdgpu::CONSTANT,
            Self::SpirvKernel => space == spirv::UNIFORM_CONSTANT,
            _ => false,
        }
    }

    /// Whether an object may be at address 0 of this space.
    pub fn null_is_valid(self, space: u32) -> bool {
        match self {
            Self::Nvptx => space > nvptx::GLOBAL,
            Self::Amdgpu => !matches!(space, 0 | 1 | 4),
            Self::SpirvKernel => space > spirv::GENERIC,
            _ => space != 0,
        }
    }
}
