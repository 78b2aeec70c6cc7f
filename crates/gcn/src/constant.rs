//! Constants, and which of them an operand field or a literal can hold.

use crate::Type;

/// The bits of a constant operand. Every constant that some instruction can hold is a word and a
/// way to widen it, which keeps operands small.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Constant {
    word: u32,
    widening: Widening,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Widening {
    Zeros,
    Ones,
    HighHalf,
    InverseTwoPi,
}

const HALVES: [u16; 9] = [
    0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118,
];
const BFLOATS: [u16; 9] = [
    0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22,
];
const INVERSE_TWO_PI: u64 = 0x3fc4_5f30_6dc9_c882;
/// The values of the operand codes from 240 on.
pub(crate) const INLINE_FLOATS: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    f64::from_bits(INVERSE_TWO_PI),
];

impl Constant {
    pub const fn new(word: u32) -> Constant {
        Constant {
            word,
            widening: Widening::Zeros,
        }
    }

    /// `None` for bits that no instruction can hold.
    pub const fn wide(bits: u64) -> Option<Constant> {
        let (word, widening) = match (bits as u32, (bits >> 32) as u32) {
            (low, 0) => (low, Widening::Zeros),
            (low, u32::MAX) => (low, Widening::Ones),
            (0, high) => (high, Widening::HighHalf),
            _ if bits == INVERSE_TWO_PI => (0, Widening::InverseTwoPi),
            _ => return None,
        };
        Some(Constant { word, widening })
    }

    pub const fn bits(self) -> u64 {
        match self.widening {
            Widening::Zeros => self.word as u64,
            Widening::Ones => self.word as u64 | (u64::MAX << 32),
            Widening::HighHalf => (self.word as u64) << 32,
            Widening::InverseTwoPi => INVERSE_TWO_PI,
        }
    }
}

impl std::fmt::Debug for Constant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.bits())
    }
}

pub(crate) fn width(ty: Type) -> u32 {
    match ty {
        Type::B16 | Type::F16 | Type::Bf16 => 16,
        Type::B64 | Type::I64 | Type::F64 | Type::Mask => 64,
        _ => 32,
    }
}

/// Whether an operand of this type can be these bits at no cost. Bits above the type's width do
/// not count. For a packed type they are both halves, before `op_sel` and `op_sel_hi` pick.
#[inline]
pub fn is_inline_constant(bits: u64, ty: Type) -> bool {
    inline_code(bits, ty).is_some()
}

/// Whether a literal can give an operand of this type these bits. Only 64-bit types have others.
pub fn is_literal_constant(bits: u64, ty: Type) -> bool {
    literal_word(bits, ty).is_some()
}

#[inline]
pub(crate) fn inline_code(bits: u64, ty: Type) -> Option<u32> {
    let unused = 64 - width(ty);
    match (bits << unused) as i64 >> unused {
        value @ 0..=64 => Some(128 + value as u32),
        value @ -16..0 => Some((192 - value) as u32),
        // The hardware gives 16-bit integers the low half of a `float`, and `bfloat` a `half`.
        _ if matches!(ty, Type::B16 | Type::Bf16 | Type::Bf16x2) => None,
        _ => (240..249).find(|&code| inline_value(code, ty) == bits << unused >> unused),
    }
}

/// The bits of an operand code from 128 to 208 or from 240 to 248.
#[inline]
pub(crate) fn inline_value(code: u32, ty: Type) -> u64 {
    let bits = match (code.checked_sub(240).map(|index| index as usize), ty) {
        (None, _) if code <= 192 => u64::from(code - 128),
        (None, _) => (192 - i64::from(code)) as u64,
        (Some(index), Type::F16 | Type::F16x2) => HALVES[index].into(),
        (Some(index), Type::Bf16 | Type::Bf16x2) => BFLOATS[index].into(),
        (Some(index), _) if width(ty) == 64 => INLINE_FLOATS[index].to_bits(),
        (Some(index), _) => (INLINE_FLOATS[index] as f32).to_bits().into(),
    };
    bits & (u64::MAX >> (64 - width(ty)))
}

pub(crate) fn literal_word(bits: u64, ty: Type) -> Option<u32> {
    match ty {
        Type::F64 => (bits as u32 == 0).then_some((bits >> 32) as u32),
        // AMD's manuals have these sign-extended, but no other compiler relies on it.
        Type::I64 => (bits < 1 << 31).then_some(bits as u32),
        Type::B64 | Type::Mask => u32::try_from(bits).ok(),
        _ => Some(bits as u32 & (u32::MAX >> (32 - width(ty)))),
    }
}

pub(crate) fn literal_value(word: u32, ty: Type) -> u64 {
    match ty {
        Type::F64 => u64::from(word) << 32,
        Type::I64 => word as i32 as u64,
        _ if width(ty) == 16 => u64::from(word as u16),
        _ => word.into(),
    }
}
