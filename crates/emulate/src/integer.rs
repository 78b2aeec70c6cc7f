//! Integer, logic and bit-field instructions.

use crate::instruction::Logic;
use crate::types::{Kind, Type, mask};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Low,
    High,
    Wide,
}

#[derive(Clone, Copy, Default)]
pub struct Carry {
    pub reads: bool,
    pub writes: bool,
}

#[derive(Clone, Copy)]
pub enum Permutation {
    Selectors,
    Forward,
    Backward,
    Replicate8,
    ClampLeft,
    ClampRight,
    Replicate16,
}

#[derive(Clone, Copy)]
pub enum IntegerOp {
    Add(Carry),
    Subtract(Carry),
    AddSaturating,
    SubtractSaturating,
    /// `mul` too, with an addend of zero.
    MultiplyAdd(Part, Carry),
    MultiplyAdd24(Part),
    Divide,
    Remainder,
    Abs,
    Negate,
    Min {
        relu: bool,
    },
    Max {
        relu: bool,
    },
    AbsoluteDifference,
    /// `dp4a` and `dp2a`: `count` lanes of the first input times bytes of the second from `first`.
    Dot {
        count: u32,
        first: u32,
        signed_bytes: bool,
    },
    Logic(Logic),
    Not,
    IsZero,
    Table,
    ShiftLeft,
    ShiftRight,
    Funnel {
        left: bool,
        clamp: bool,
    },
    CountOnes,
    LeadingZeros,
    FindTop {
        as_shift: bool,
    },
    Reverse,
    Extract,
    Insert,
    Mask {
        clamp: bool,
    },
    Extend {
        clamp: bool,
    },
    Permute(Permutation),
}

/// Bits of the result above its width are unspecified, except in predicates.
pub fn evaluate(op: IntegerOp, ty: Type, inputs: [u64; 4], flag: &mut bool) -> u64 {
    if ty.lanes > 1 {
        let lane = Type::scalar(ty.kind, ty.bits);
        return ty.map(inputs, |inputs| evaluate(op, lane, inputs, flag));
    }
    let [a, b, c, d] = inputs;
    let (x, y, all) = (ty.value(a), ty.value(b), mask(ty.bits));
    let limit = |amount: u64, clamp| {
        if clamp {
            (amount as u32).min(32)
        } else {
            amount as u32 & 31
        }
    };
    let mut sum = |a: u64, b: u64, sign: i128, carry: Carry| {
        let exact =
            i128::from(a & all) + sign * (i128::from(b & all) + i128::from(carry.reads && *flag));
        if carry.writes {
            *flag = exact >> ty.bits != 0;
        }
        exact as u64
    };
    match op {
        IntegerOp::Add(carry) => sum(a, b, 1, carry),
        IntegerOp::Subtract(carry) => sum(a, b, -1, carry),
        IntegerOp::AddSaturating => ty.clamp(x + y),
        IntegerOp::SubtractSaturating => ty.clamp(x - y),
        IntegerOp::MultiplyAdd(Part::Wide, _) => ((x * y) as u64).wrapping_add(c),
        IntegerOp::MultiplyAdd(Part::Low, carry) => sum(a.wrapping_mul(b), c, 1, carry),
        IntegerOp::MultiplyAdd(Part::High, carry) => {
            sum((x.wrapping_mul(y) >> ty.bits) as u64, c, 1, carry)
        }
        IntegerOp::MultiplyAdd24(part) => {
            let narrow = Type::scalar(ty.kind, 24);
            let product = narrow.value(a) * narrow.value(b);
            ((if part == Part::High {
                product >> 16
            } else {
                product
            }) as u64)
                .wrapping_add(c)
        }
        // Dividing by zero gives an unspecified value and does not trap.
        IntegerOp::Divide => x.checked_div(y).unwrap_or(-1) as u64,
        IntegerOp::Remainder => x.checked_rem(y).unwrap_or(-1) as u64,
        IntegerOp::Abs => x.unsigned_abs() as u64,
        IntegerOp::Negate => -x as u64,
        IntegerOp::Min { relu } => (if relu { x.min(y).max(0) } else { x.min(y) }) as u64,
        IntegerOp::Max { relu } => (if relu { x.max(y).max(0) } else { x.max(y) }) as u64,
        IntegerOp::AbsoluteDifference => (x.abs_diff(y) as u64).wrapping_add(c),
        IntegerOp::Dot {
            count,
            first,
            signed_bytes,
        } => {
            let lane = Type::scalar(ty.kind, 32 / count);
            let byte = Type::scalar(
                if signed_bytes {
                    Kind::Signed
                } else {
                    Kind::Unsigned
                },
                8,
            );
            let term = |i| lane.value(a >> (i * lane.bits)) * byte.value(b >> (8 * (first + i)));
            ((0..count).map(term).sum::<i128>() as u64).wrapping_add(c)
        }
        IntegerOp::Logic(logic) => logic.apply(a, b) & all,
        IntegerOp::Not => !a & all,
        IntegerOp::IsZero => u64::from(x == 0),
        IntegerOp::Table => (0..8)
            .filter(|row| d >> row & 1 == 1)
            .fold(0, |result, row| {
                let pick = |input: u64, bit: u32| if row & bit != 0 { input } else { !input };
                result | pick(a, 4) & pick(b, 2) & pick(c, 1)
            }),
        IntegerOp::ShiftLeft => (x << (b as u32).min(ty.bits)) as u64,
        IntegerOp::ShiftRight => (x >> (b as u32).min(ty.bits)) as u64,
        IntegerOp::Funnel { left, clamp } => {
            let (pair, amount) = (b << 32 | a & all, limit(c, clamp));
            if left {
                pair << amount >> 32
            } else {
                pair >> amount
            }
        }
        IntegerOp::CountOnes => (a & all).count_ones().into(),
        IntegerOp::LeadingZeros => ((a & all).leading_zeros() - (64 - ty.bits)).into(),
        IntegerOp::FindTop { as_shift } => match (if x < 0 { !x } else { x }).checked_ilog2() {
            None => u64::MAX,
            Some(top) => (if as_shift { ty.bits - 1 - top } else { top }).into(),
        },
        IntegerOp::Reverse => a.reverse_bits() >> (64 - ty.bits),
        IntegerOp::Extract => low_bits(ty, (x >> (b & 0xff).min(64)) as u64, c as u32 & 0xff),
        IntegerOp::Insert => {
            let start = c as u32 & 0xff;
            let field = mask(d as u32 & 0xff).unbounded_shl(start);
            b & !field | a.unbounded_shl(start) & field
        }
        IntegerOp::Mask { clamp } => mask(limit(b, clamp)) << limit(a, clamp),
        IntegerOp::Extend { clamp } => low_bits(ty, a, limit(b, clamp)),
        IntegerOp::Permute(mode) => permute(mode, b << 32 | a & all, c),
    }
}

/// The low `count` bits, extended as `ty` says.
fn low_bits(ty: Type, bits: u64, count: u32) -> u64 {
    if count == 0 {
        0
    } else {
        Type::scalar(ty.kind, count.min(64)).value(bits) as u64
    }
}

fn permute(mode: Permutation, bytes: u64, control: u64) -> u64 {
    let low = control & 3;
    (0..4).fold(0, |result, place| {
        let selector = match mode {
            Permutation::Selectors => control >> (4 * place) & 15,
            Permutation::Forward => low + place,
            Permutation::Backward => (8 + low - place) & 7,
            Permutation::Replicate8 => low,
            Permutation::ClampLeft => place.max(low),
            Permutation::ClampRight => place.min(low),
            Permutation::Replicate16 => (low & 1) * 2 + (place & 1),
        };
        let byte = (bytes >> (8 * (selector & 7))) as i8;
        let byte = if selector & 8 != 0 { byte >> 7 } else { byte };
        result | u64::from(byte as u8) << (8 * place)
    })
}
