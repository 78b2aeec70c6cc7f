//! The known bits and signed bounds of an integer of up to 64 bits.
//!
//! Facts hold of every lane of a vector, and say nothing of a value that is poison.

use ferrocast_ir::IntPredicate;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Facts {
    /// The bits known to be 0, and known to be 1. Bits above the width are in neither.
    pub zeros: u64,
    pub ones: u64,
    pub min: i64,
    pub max: i64,
}

/// The value with the low `bits` bits set, of at most 64.
#[inline]
pub const fn mask(bits: u32) -> u64 {
    match u64::MAX.checked_shl(bits) {
        Some(high) => !high,
        None => u64::MAX,
    }
}

/// The low `bits` bits of `value`, read as signed.
#[inline]
pub const fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl Facts {
    #[inline]
    pub const fn unknown(bits: u32) -> Self {
        let max = (mask(bits) >> 1) as i64;
        Self {
            zeros: 0,
            ones: 0,
            min: !max,
            max,
        }
    }

    #[inline]
    pub const fn constant(value: u64, bits: u32) -> Self {
        let number = signed(value, bits);
        Self {
            zeros: !value & mask(bits),
            ones: value & mask(bits),
            min: number,
            max: number,
        }
    }

    /// From signed bounds, which say nothing unless both are within the type.
    #[inline]
    pub fn between(min: i128, max: i128, bits: u32) -> Self {
        let whole = Self::unknown(bits);
        if min < whole.min.into() || max > whole.max.into() || min > max {
            return whole;
        }
        Self {
            min: min as i64,
            max: max as i64,
            ..whole
        }
        .settled(bits)
    }

    /// From unsigned bounds within the type.
    #[inline]
    pub fn between_unsigned(min: u64, max: u64, bits: u32) -> Self {
        Self::between(signed(min, bits).into(), signed(max, bits).into(), bits)
    }

    /// From the half-open, possibly wrapping interval of `range` attributes and metadata.
    pub fn interval(lower: u64, upper: u64, bits: u32) -> Self {
        Self::between_unsigned(lower, upper.wrapping_sub(1), bits)
    }

    #[inline]
    pub fn from_bits(zeros: u64, ones: u64, bits: u32) -> Self {
        Self {
            zeros: zeros & mask(bits),
            ones: ones & mask(bits),
            ..Self::unknown(bits)
        }
        .settled(bits)
    }

    /// Lets the bits and the bounds sharpen each other. Facts that contradict each other describe
    /// poison or code that never runs, and become unknown.
    #[inline]
    pub fn settled(mut self, bits: u32) -> Self {
        let (all, sign) = (mask(bits), 1 << (bits - 1));
        if (self.min < 0) == (self.max < 0) {
            let shared = !mask(64 - (self.min ^ self.max).leading_zeros()) & all;
            self.ones |= self.min as u64 & shared;
            self.zeros |= !self.min as u64 & shared;
        }
        self.min = self.min.max(signed(self.ones | sign & !self.zeros, bits));
        self.max = self
            .max
            .min(signed(!self.zeros & (self.ones | !sign), bits));
        if self.min > self.max || self.zeros & self.ones != 0 {
            return Self::unknown(bits);
        }
        self
    }

    /// What holds when both do.
    #[inline]
    pub fn and(self, other: Self, bits: u32) -> Self {
        Self {
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
            min: self.min.max(other.min),
            max: self.max.min(other.max),
        }
        .settled(bits)
    }

    /// What holds when either does.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        Self {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    /// The one value that is possible, sign-extended.
    #[inline]
    pub fn as_constant(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    #[inline]
    pub fn is_non_zero(self) -> bool {
        self.min > 0 || self.max < 0 || self.ones != 0
    }

    /// The least and greatest value as unsigned.
    #[inline]
    pub fn unsigned(self, bits: u32) -> (u64, u64) {
        match (self.min < 0) == (self.max < 0) {
            true => (self.min as u64 & mask(bits), self.max as u64 & mask(bits)),
            false => (self.ones, !self.zeros & mask(bits)),
        }
    }

    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Whether the value is within a signed integer of `bits` bits.
    #[inline]
    pub fn fits_signed(self, bits: u32) -> bool {
        let narrow = Self::unknown(bits);
        self.min >= narrow.min && self.max <= narrow.max
    }

    /// The outcome of a comparison, if it is always the same.
    pub fn compare(self, predicate: IntPredicate, other: Self, bits: u32) -> Option<bool> {
        use IntPredicate::*;
        let bounds = |facts: Self| match predicate.is_signed() {
            true => (i128::from(facts.min), i128::from(facts.max)),
            false => (facts.unsigned(bits).0.into(), facts.unsigned(bits).1.into()),
        };
        let less = |(a_min, a_max), (b_min, b_max)| {
            (a_max < b_min || a_min >= b_max).then_some(a_max < b_min)
        };
        match predicate {
            Eq | Ne => {
                let clash = self.ones & other.zeros | self.zeros & other.ones;
                let differ = clash != 0 || self.max < other.min || other.max < self.min;
                let same = self.min == other.max && self.max == other.min;
                (differ || same).then_some(differ == (predicate == Ne))
            }
            Ult | Slt => less(bounds(self), bounds(other)),
            Ugt | Sgt => less(bounds(other), bounds(self)),
            Uge | Sge => less(bounds(self), bounds(other)).map(|holds| !holds),
            Ule | Sle => less(bounds(other), bounds(self)).map(|holds| !holds),
        }
    }

    /// These facts, sharpened by knowing that the comparison with `other` holds.
    pub fn given(self, predicate: IntPredicate, other: Self, bits: u32) -> Self {
        use IntPredicate::*;
        let (least, greatest) = (i128::from(self.min), i128::from(self.max));
        let ((own_min, own_max), (min, max)) = (self.unsigned(bits), other.unsigned(bits));
        let learned = match predicate {
            Eq => other,
            Ne => match other.as_constant() {
                Some(value) if value == self.min => Self::between(least + 1, greatest, bits),
                Some(value) if value == self.max => Self::between(least, greatest - 1, bits),
                _ => return self,
            },
            Slt => Self::between(least, i128::from(other.max) - 1, bits),
            Sle => Self::between(least, other.max.into(), bits),
            Sgt => Self::between(i128::from(other.min) + 1, greatest, bits),
            Sge => Self::between(other.min.into(), greatest, bits),
            Ult if max > own_min => Self::between_unsigned(own_min, max - 1, bits),
            Ule if max >= own_min => Self::between_unsigned(own_min, max, bits),
            Ugt if min < own_max => Self::between_unsigned(min + 1, own_max, bits),
            Uge if min <= own_max => Self::between_unsigned(min, own_max, bits),
            _ => return self,
        };
        self.and(learned, bits)
    }
}
