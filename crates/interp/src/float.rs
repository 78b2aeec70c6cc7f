//! Exact floating-point operations on one lane.
//!
//! A quad holds every value of every other supported format, so comparisons and conversions go
//! through it.

use crate::{Interpreter, Result, Scalar, State, unsupported};
use dashu_int::IBig;
use dashu_int::ops::{BitTest, SquareRootRem, UnsignedAbs};
use ferrocast_ir::{Flags, FloatFormat, Op, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round};
use std::cmp::Ordering;

pub const NEAREST: Round = Round::NearestTiesToEven;

/// Evaluates `$body` with `$F` as the type of a format.
macro_rules! in_format {
    ($format:expr, $F:ident => $body:expr) => {
        match $format {
            FloatFormat::Half => {
                type $F = Half;
                $body
            }
            FloatFormat::BFloat => {
                type $F = BFloat;
                $body
            }
            FloatFormat::Single => {
                type $F = Single;
                $body
            }
            FloatFormat::Double => {
                type $F = Double;
                $body
            }
            FloatFormat::X87 => {
                type $F = X87DoubleExtended;
                $body
            }
            FloatFormat::Quad => {
                type $F = Quad;
                $body
            }
            FloatFormat::DoubleDouble => unreachable!("`Interpreter::format` refuses it"),
        }
    };
}

impl Interpreter<'_> {
    /// The format of a float or of a vector's lanes, if it can be computed with.
    pub(crate) fn format(&self, ty: Type) -> Result<FloatFormat> {
        match self.module.types.float_format(self.module.types.scalar(ty)) {
            Some(FloatFormat::DoubleDouble) => unsupported("arithmetic on `ppc_fp128`"),
            Some(format) => Ok(format),
            None => unsupported("a floating-point operation on this type"),
        }
    }

    /// Applies fast-math flags to an operand or a result.
    pub(crate) fn restrict(&self, flags: Flags, ty: Type, value: Scalar) -> Scalar {
        if !flags.has_any(Flags::NNAN | Flags::NINF | Flags::NSZ) {
            return value;
        }
        let Ok(format) = self.format(ty) else {
            return value;
        };
        let exact = widen(format, &value);
        let open = flags.has(Flags::NSZ) && exact.is_zero();
        let state = value
            .state
            .worst(if open { State::Chosen } else { State::Defined });
        let broken = flags.has(Flags::NNAN) && exact.is_nan()
            || flags.has(Flags::NINF) && exact.is_infinite();
        value.with_state(state).poison_if(broken)
    }
}

fn outcome<F: Float>(format: FloatFormat, value: F) -> Scalar {
    match value.is_nan() {
        true => Scalar::new(F::NAN.to_bits()).with_state(State::Nan(format)),
        false => Scalar::new(value.to_bits()),
    }
}

pub fn widen(format: FloatFormat, value: &Scalar) -> Quad {
    in_format!(format, F => F::from_bits(value.low()).convert(&mut false).value)
}

pub fn narrow(format: FloatFormat, value: Quad, round: Round) -> Scalar {
    in_format!(format, F => outcome::<F>(format, value.convert_r(round, &mut false).value))
}

pub fn to_host(format: FloatFormat, value: &Scalar) -> f64 {
    f64::from_bits(narrow(FloatFormat::Double, widen(format, value), NEAREST).low() as u64)
}

pub fn from_host(format: FloatFormat, value: f64) -> Scalar {
    narrow(
        format,
        widen(FloatFormat::Double, &Scalar::new(value.to_bits())),
        NEAREST,
    )
}

pub fn sign_bit(format: FloatFormat) -> u128 {
    1 << (format.bits() - 1)
}

/// Changes only the sign, so even a NaN keeps its payload.
pub fn with_sign(format: FloatFormat, value: &Scalar, negative: bool) -> Scalar {
    let bits = value.low() & !sign_bit(format) | if negative { sign_bit(format) } else { 0 };
    Scalar::new(bits).with_state(if value.state == State::Undef {
        State::Chosen
    } else {
        value.state
    })
}

pub fn is_negative(format: FloatFormat, value: &Scalar) -> bool {
    value.low() & sign_bit(format) != 0
}

/// The bit that `llvm.is.fpclass` and `nofpclass` use for this value's class.
pub fn class(format: FloatFormat, value: &Scalar) -> u32 {
    in_format!(format, F => {
        let x = F::from_bits(value.low());
        let rank = [x.is_zero(), x.is_denormal(), x.is_finite()].iter().position(|&is| is).unwrap_or(3);
        match x.is_nan() {
            true => 1 << u32::from(!x.is_signaling()),
            false if x.is_negative() => 1 << (5 - rank),
            false => 1 << (6 + rank),
        }
    })
}

pub fn arithmetic(op: Op, format: FloatFormat, a: &Scalar, b: &Scalar, round: Round) -> Scalar {
    let result = in_format!(format, F => {
        let (x, y) = (F::from_bits(a.low()), F::from_bits(b.low()));
        let result = match op {
            Op::FAdd => x.add_r(y, round),
            Op::FSub => x.sub_r(y, round),
            Op::FMul => x.mul_r(y, round),
            Op::FDiv => x.div_r(y, round),
            _ => x.c_fmod(y),
        };
        outcome(format, result.value)
    });
    result.depending_on(a).depending_on(b)
}

pub fn fused(format: FloatFormat, [a, b, c]: [&Scalar; 3], round: Round) -> Scalar {
    let result = in_format!(format, F => {
        let [x, y, z] = [a, b, c].map(|value| F::from_bits(value.low()));
        outcome(format, x.mul_add_r(y, z, round).value)
    });
    result.depending_on(a).depending_on(b).depending_on(c)
}

pub fn order(format: FloatFormat, a: &Scalar, b: &Scalar) -> Option<Ordering> {
    widen(format, a).partial_cmp(&widen(format, b))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    /// `minnum`: skips a quiet NaN, and may or may not skip a signaling one.
    Num,
    /// `minimumnum`
    SkipNan,
    /// `minimum`
    KeepNan,
}

pub fn extreme(
    kind: Extreme,
    largest: bool,
    format: FloatFormat,
    a: &Scalar,
    b: &Scalar,
) -> Scalar {
    let (x, y) = (widen(format, a), widen(format, b));
    let picked = match x.partial_cmp(&y) {
        Some(Ordering::Equal) if x.is_negative() == largest => y,
        Some(Ordering::Equal) => x,
        Some(order) if order.is_gt() == largest => x,
        Some(_) => y,
        None if kind == Extreme::KeepNan => Quad::NAN,
        None if x.is_nan() => y,
        None => x,
    };
    let result = narrow(format, picked, NEAREST);
    let signaling =
        kind == Extreme::Num && !picked.is_nan() && (class(format, a) | class(format, b)) & 1 != 0;
    (if signaling {
        result.with_state(State::Chosen)
    } else {
        result
    })
    .depending_on(a)
    .depending_on(b)
}

/// Rounds `digits * 2^scale` once.
pub fn from_scaled(format: FloatFormat, digits: &IBig, scale: i32, round: Round) -> Scalar {
    // Dropped digits leave a sticky bit. For narrower formats the quad is then exact.
    let kept = if format == FloatFormat::Quad {
        126
    } else {
        112
    };
    let magnitude = digits.unsigned_abs();
    let dropped = magnitude.bit_len().saturating_sub(kept);
    let sticky = magnitude
        .trailing_zeros()
        .is_some_and(|zeros| zeros < dropped);
    let top = (Scalar::new(magnitude >> dropped).low() | u128::from(sticky)) as i128;
    let value = Quad::from_i128_r(if *digits < IBig::ZERO { -top } else { top }, round).value;
    narrow(format, value.scalbn_r(scale + dropped as i32, round), round)
}

/// The digits and scale of a finite value's magnitude.
fn decompose(value: Quad) -> (IBig, i32) {
    let biased = (value.to_bits() >> 112 & 0x7fff) as i32;
    let digits = value.to_bits() & ((1 << 112) - 1) | u128::from(biased != 0) << 112;
    (digits.into(), biased.max(1) - 16383 - 112)
}

/// The value rounded to an integer; `None` for infinities and NaN.
pub fn to_integer(format: FloatFormat, value: &Scalar, round: Round) -> Option<IBig> {
    let whole = widen(format, value).round_to_integral(round).value;
    let (digits, scale) = whole.is_finite().then(|| decompose(whole))?;
    let magnitude = if scale < 0 {
        digits >> -scale as usize
    } else {
        digits << scale as usize
    };
    Some(if whole.is_negative() {
        -magnitude
    } else {
        magnitude
    })
}

pub fn to_saturated(
    format: FloatFormat,
    value: &Scalar,
    round: Round,
    signed: bool,
    width: u32,
) -> Scalar {
    let whole = to_integer(format, value, round).unwrap_or_else(|| match widen(format, value) {
        exact if exact.is_nan() => IBig::ZERO,
        exact if exact.is_negative() => IBig::NEG_ONE << width as usize,
        _ => IBig::ONE << width as usize,
    });
    crate::integer::saturate(whole, signed, width).depending_on(value)
}

pub fn to_integral(format: FloatFormat, value: &Scalar, round: Round) -> Scalar {
    narrow(
        format,
        widen(format, value).round_to_integral(round).value,
        NEAREST,
    )
    .depending_on(value)
}

pub fn square_root(format: FloatFormat, value: &Scalar, round: Round) -> Scalar {
    let exact = widen(format, value);
    let result = if exact.is_negative() && !exact.is_zero() {
        narrow(format, Quad::NAN, round)
    } else if exact.is_finite_non_zero() {
        let (digits, scale) = decompose(exact);
        let shift = 256 + scale.rem_euclid(2);
        let (root, rest) = (digits << shift as usize).unsigned_abs().sqrt_rem();
        let digits = IBig::from(root) * 2 + u8::from(!rest.is_zero());
        from_scaled(format, &digits, (scale - shift) / 2 - 1, round)
    } else {
        narrow(format, exact, round)
    };
    result.depending_on(value)
}

/// `value * 2^power`, rounded once.
pub fn scale(format: FloatFormat, value: &Scalar, power: i32) -> Scalar {
    let power = power.clamp(-1 << 16, 1 << 16);
    in_format!(format, F => outcome(format, F::from_bits(value.low()).scalbn(power)))
        .depending_on(value)
}
