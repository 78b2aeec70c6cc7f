//! The flags of an instruction.

/// Promises about an instruction's operands or result, and licences to approximate it.
/// Dropping any of them is always sound.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Flags(pub u16);

impl Flags {
    pub const NONE: Self = Self(0);
    pub const NUW: Self = Self(1);
    pub const NSW: Self = Self(1 << 1);
    pub const EXACT: Self = Self(1 << 2);
    pub const DISJOINT: Self = Self(1 << 3);
    pub const NNEG: Self = Self(1 << 4);
    pub const SAMESIGN: Self = Self(1 << 5);
    /// Always set together with [`Self::NUSW`], which it implies.
    pub const INBOUNDS: Self = Self(1 << 6);
    pub const NUSW: Self = Self(1 << 7);
    pub const REASSOC: Self = Self(1 << 8);
    pub const NNAN: Self = Self(1 << 9);
    pub const NINF: Self = Self(1 << 10);
    pub const NSZ: Self = Self(1 << 11);
    pub const ARCP: Self = Self(1 << 12);
    pub const CONTRACT: Self = Self(1 << 13);
    pub const AFN: Self = Self(1 << 14);
    pub const FAST: Self = Self(0x7f00);
    /// The flags whose violation gives poison.
    pub const POISONING: Self = Self(0xff | Self::NNAN.0 | Self::NINF.0);

    /// Whether all of `other` is set.
    #[inline]
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether any of `other` is set.
    #[inline]
    pub const fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// These flags if `condition` holds, else none.
    #[inline]
    pub const fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitAnd for Flags {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl std::ops::BitOrAssign for Flags {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
