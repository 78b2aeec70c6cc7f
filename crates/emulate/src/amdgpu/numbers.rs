//! Bit fields, float modes, 8-bit floats, and the steps of division and range reduction.

use crate::ieee::{Format, Rounding};
use rustc_apfloat::ieee::{Double, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

/// The `MODE` register.
#[derive(Clone, Copy)]
pub struct Mode(pub u32);

impl Mode {
    fn field(self, at: u32, format: Format) -> u32 {
        self.0 >> (at + 2 * u32::from(format != Format::Single)) & 3
    }

    pub fn rounding(self, format: Format) -> Rounding {
        [Rounding::Even, Rounding::Up, Rounding::Down, Rounding::Zero]
            [self.field(0, format) as usize]
    }

    pub fn flushes_inputs(self, format: Format) -> bool {
        self.field(4, format) & 1 == 0
    }

    pub fn flushes_results(self, format: Format) -> bool {
        self.field(4, format) & 2 == 0
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 >> 8 & 1 == 1
    }

    pub fn is_ieee(self) -> bool {
        self.0 >> 9 & 1 == 1
    }
}

/// The number in the low `width` bits.
pub fn extend(bits: u64, width: u32, is_signed: bool) -> i128 {
    let high = bits << (64 - width);
    if is_signed {
        (high as i64 >> (64 - width)).into()
    } else {
        (high >> (64 - width)).into()
    }
}

pub fn bit_field(value: i128, at: u32, width: u32, is_signed: bool) -> i128 {
    if width == 0 {
        0
    } else {
        extend((value >> at) as u64, width.min(64), is_signed)
    }
}

/// How many leading bits equal the sign, or -1 if all do.
pub fn leading_sign_bits(value: i128, width: u32) -> i128 {
    match value ^ value >> 127 {
        0 => -1,
        magnitude => (magnitude.leading_zeros() + width - 128).into(),
    }
}

pub fn quiet_bit(format: Format) -> u64 {
    1 << (format.fields().1 - 1)
}

pub fn infinity(format: Format) -> u64 {
    format.largest() + 1
}

pub fn is_nan(format: Format, bits: u64) -> bool {
    bits & format.nan() > infinity(format)
}

pub fn is_signaling(format: Format, bits: u64) -> bool {
    is_nan(format, bits) && bits & quiet_bit(format) == 0
}

/// Every NaN becomes the same one, so that no result depends on the order of operands.
pub fn canonical(format: Format, bits: u64) -> u64 {
    if is_nan(format, bits) {
        infinity(format) | quiet_bit(format)
    } else {
        bits
    }
}

/// The bit of `v_cmp_class` that a value has.
pub fn class(format: Format, bits: u64) -> u32 {
    let rank = match bits & format.nan() {
        _ if is_nan(format, bits) => return u32::from(!is_signaling(format, bits)),
        0 => 0,
        _ if format.is_subnormal(bits) => 1,
        magnitude => 2 + u32::from(magnitude == infinity(format)),
    };
    if bits & format.sign() == 0 {
        6 + rank
    } else {
        5 - rank
    }
}

fn biased_exponent(format: Format, bits: u64) -> i32 {
    ((bits & format.nan()) >> format.fields().1) as i32
}

/// A finite value as digits and the power of two that scales them.
fn parts(value: f64) -> (u64, i32) {
    let biased = biased_exponent(Format::Double, value.to_bits());
    (
        value.to_bits() & ((1 << 52) - 1) | u64::from(biased != 0) << 52,
        biased.max(1) - 1075,
    )
}

pub fn scale(format: Format, value: f64, power: i32, rounding: Rounding) -> u64 {
    if !value.is_finite() {
        return format.round(value, rounding);
    }
    let (digits, own) = parts(value);
    format.round_scaled(
        value.is_sign_negative(),
        digits,
        own + power.clamp(-5000, 5000),
        rounding,
    )
}

/// The power of two that brings a value to between a half and one; zero where there is none.
pub fn frexp_exponent(value: f64) -> i32 {
    let (digits, power) = parts(value);
    digits
        .checked_ilog2()
        .filter(|_| value.is_finite())
        .map_or(0, |top| top as i32 + power + 1)
}

/// By how much `v_div_scale` and `v_div_fmas` scale.
fn division_step(format: Format) -> i32 {
    if format == Format::Single { 64 } else { 128 }
}

/// Scales one operand of a division away from the ends of the range. Also says whether the
/// quotient changes.
pub fn scale_for_division(format: Format, [own, denominator, numerator]: [u64; 3]) -> (u64, bool) {
    let [below, above] = [denominator, numerator].map(|bits| format.value(bits));
    let (step, (exponent_bits, fraction_bits, _)) = (division_step(format), format.fields());
    let least_normal = format.value(1 << fraction_bits);
    let is_tiny = |value: f64| value.abs() < least_normal;
    let gap = biased_exponent(format, numerator) - biased_exponent(format, denominator);
    let only = |operand: u64, power: i32| (if own == operand { power } else { 0 }, true);
    let (power, changes) = match () {
        () if below == 0.0 || above == 0.0 => return (format.nan(), false),
        () if gap >= 3 << (exponent_bits - 3) => only(denominator, step),
        () if is_tiny(below) => (step, false),
        () if is_tiny(1.0 / below) && is_tiny(above / below) => only(denominator, -step),
        () if is_tiny(1.0 / below) => (-step, false),
        () if is_tiny(above / below) => only(numerator, step),
        () if biased_exponent(format, numerator) <= fraction_bits as i32 + 1 => (step, false),
        () => (0, false),
    };
    (
        scale(format, format.value(own), power, Rounding::Even),
        changes,
    )
}

/// A fused multiply-add that undoes the scaling of a quotient before it rounds.
pub fn fuse_and_unscale(format: Format, operands: [f64; 3]) -> u64 {
    let [a, b, c] = operands.map(|value| -> Quad {
        Double::from_bits(value.to_bits().into())
            .convert(&mut false)
            .value
    });
    let sum = a.mul_add_r(b, c, Round::TowardZero);
    let odd =
        Quad::from_bits(sum.value.to_bits() | u128::from(sum.status.contains(Status::INEXACT)));
    let scaled = odd.scalbn(if operands[2].abs() >= 2.0 {
        division_step(format)
    } else {
        -division_step(format)
    });
    match format {
        Format::Single => FloatConvert::<Single>::convert(scaled, &mut false)
            .value
            .to_bits() as u64,
        _ => FloatConvert::<Double>::convert(scaled, &mut false)
            .value
            .to_bits() as u64,
    }
}

pub fn fix_quotient(format: Format, [quotient, denominator, numerator]: [f64; 3]) -> f64 {
    let plain = numerator / denominator;
    let is_ordinary = |value: f64| value.is_finite() && value != 0.0;
    let underflow = frexp_exponent(format.value(1)) - 3;
    match () {
        () if !is_ordinary(numerator) || !is_ordinary(denominator) => plain,
        () if format != Format::Half
            && frexp_exponent(numerator) - frexp_exponent(denominator) < underflow =>
        {
            0f64.copysign(plain)
        }
        () if !quotient.is_finite() => f64::INFINITY.copysign(plain),
        () => quotient.copysign(plain),
    }
}

/// The fraction of 2/π.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// The 53 bits of 2/π that matter for reducing `angle`, or a later such segment.
pub fn segment_of_two_over_pi(angle: u64, segment: u32) -> u64 {
    let exponent = biased_exponent(Format::Double, angle);
    let skipped = 53 * segment as usize + (exponent - 1077).max(0) as usize;
    let bit = |at: usize| {
        TWO_OVER_PI
            .get(at / 64)
            .map_or(0, |word| word >> (63 - at % 64) & 1)
    };
    let digits = (skipped..skipped + 53).fold(0, |digits, at| digits << 1 | bit(at));
    let power = if exponent >= 1968 { 128 } else { 0 } - 53 - skipped as i32;
    Format::Double.round_scaled(false, digits, power, Rounding::Zero)
}

/// gfx942's 8-bit floats, by the width of their fraction. They have no infinities, and the bits of
/// a negative zero are their NaN.
#[derive(Clone, Copy)]
pub struct Minifloat(u32);

impl Minifloat {
    pub const FP8: Self = Self(3);
    pub const BF8: Self = Self(2);
    const NAN: u8 = 0x80;

    fn magnitude(self, code: u32) -> f64 {
        let (biased, fraction) = (code >> self.0, code & ((1 << self.0) - 1));
        let power = biased.max(1) as i32 - (1 << (6 - self.0)) - self.0 as i32;
        f64::from(fraction | u32::from(biased != 0) << self.0) * 2f64.powi(power)
    }

    pub fn value(self, bits: u8) -> f64 {
        match bits {
            Self::NAN => f64::NAN,
            0..Self::NAN => self.magnitude(bits.into()),
            _ => -self.magnitude(u32::from(bits) & 127),
        }
    }

    /// To nearest even, or up if the dropped part and `noise`, a fraction, add up to one.
    pub fn round(self, value: f64, noise: Option<f64>) -> u8 {
        let Some(above) = (1..=128).find(|&code| self.magnitude(code) > value.abs()) else {
            return Self::NAN;
        };
        let (low, high) = (self.magnitude(above - 1), self.magnitude(above));
        let dropped = (value.abs() - low) / (high - low);
        let is_up = noise.map_or(dropped > 0.5 || dropped == 0.5 && above % 2 == 0, |noise| {
            dropped + noise >= 1.0
        });
        match (above - u32::from(!is_up)) as u8 {
            code @ 1..Self::NAN if value < 0.0 => code | 0x80,
            code => code,
        }
    }
}
