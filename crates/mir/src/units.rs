//! Physical registers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not};

/// A physical register, by its number in its bank.
pub type Unit = u8;

/// A set of the units of one bank.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Units([u64; 4]);

impl Units {
    pub const NONE: Self = Self([0; 4]);

    /// The units below 64 whose bits are set.
    pub const fn of_bits(bits: u64) -> Self {
        Self([bits, 0, 0, 0])
    }

    #[inline]
    pub fn has(&self, unit: Unit) -> bool {
        self.0[usize::from(unit >> 6)] >> (unit & 63) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, unit: Unit) {
        self.0[usize::from(unit >> 6)] |= 1 << (unit & 63);
    }

    #[inline]
    pub fn remove(&mut self, unit: Unit) {
        self.0[usize::from(unit >> 6)] &= !(1 << (unit & 63));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::NONE
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// In ascending order.
    pub fn iter(self) -> impl Iterator<Item = Unit> {
        let (mut word, mut at) = (self.0[0], 0);
        std::iter::from_fn(move || {
            while word == 0 {
                at += 1;
                word = *self.0.get(at)?;
            }
            let bit = word.trailing_zeros();
            word &= word - 1;
            Some((at as u32 * 64 + bit) as Unit)
        })
    }

    /// One more than the highest unit.
    pub fn end(self) -> u32 {
        let top = self.0.iter().rposition(|&word| word != 0);
        top.map_or(0, |at| 64 * at as u32 + self.0[at].ilog2() + 1)
    }
}

impl FromIterator<Unit> for Units {
    fn from_iter<I: IntoIterator<Item = Unit>>(units: I) -> Self {
        let mut set = Self::NONE;
        units.into_iter().for_each(|unit| set.insert(unit));
        set
    }
}

impl BitOr for Units {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }
}

impl BitOrAssign for Units {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for Units {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] & other.0[at]))
    }
}

impl Not for Units {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

/// What the allocator may do with one bank.
#[derive(Clone, Copy)]
pub struct Bank<'a> {
    /// As in [`crate::Class::bank`].
    pub number: u8,
    /// The units to give out, best first. Others are used only where fixed or preferred.
    pub order: &'a [Unit],
    /// The units that an instruction destroys: entry `n - 1` for [`crate::Inst::clobbers`] `n`.
    pub clobbers: &'a [Units],
    /// Whether values flow along [`crate::Block::lane_successors`].
    pub is_per_lane: bool,
    /// Whether the back end can write [`crate::Opcode::SWAP`].
    pub can_swap: bool,
}

impl Bank<'_> {
    #[inline]
    pub(crate) fn destroyed_by(&self, inst: &crate::Inst) -> Units {
        let set = self
            .clobbers
            .get(usize::from(inst.clobbers).wrapping_sub(1));
        set.copied().unwrap_or_default()
    }
}

/// What the allocation of one bank needs.
#[derive(Clone, Copy, Default, Debug)]
pub struct Allocation {
    /// Every unit that an operand names.
    pub used: Units,
    /// The size of the bank's own spill area. Each slot is aligned to its size.
    pub spill_bytes: u32,
}
