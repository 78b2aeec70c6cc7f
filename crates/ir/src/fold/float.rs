//! Exact float arithmetic on bit patterns. `None` means that the operation is not folded.
//!
//! Operations on subnormal inputs are left to run time, where the function's mode may flush them.

use crate::{FloatFormat, FloatPredicate, Intrinsic, Op};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use std::cmp::Ordering;

/// Evaluates the body with the type alias standing for the format; gives `None` for the two
/// formats that are not IEEE's.
macro_rules! with_format {
    ($format:expr, $alias:ident => $body:expr) => {
        with_format!($format, $alias => $body, Half Half, BFloat BFloat, Single Single, Double Double, Quad Quad)
    };
    ($format:expr, $alias:ident => $body:expr, $($name:ident $ty:ident),*) => {
        match $format {
            $(FloatFormat::$name => {
                type $alias = $ty;
                $body
            })*
            FloatFormat::X87 | FloatFormat::DoubleDouble => None,
        }
    };
}

fn input<F: Float>(bits: u128) -> Option<F> {
    Some(F::from_bits(bits)).filter(|value| !value.is_denormal())
}

pub fn binary(op: Op, format: FloatFormat, a: u128, b: u128) -> Option<u128> {
    with_format!(format, F => {
        let (a, b) = (input::<F>(a)?, input::<F>(b)?);
        let result = match op {
            Op::FAdd => a + b,
            Op::FSub => a - b,
            Op::FMul => a * b,
            Op::FDiv => a / b,
            _ => a.c_fmod(b),
        };
        Some(result.value.to_bits())
    })
}

pub fn compare(predicate: FloatPredicate, format: FloatFormat, a: u128, b: u128) -> Option<bool> {
    let outcome = with_format!(format, F => Some(input::<F>(a)?.partial_cmp(&input::<F>(b)?)))?;
    let bit = match outcome {
        Some(Ordering::Equal) => 1,
        Some(Ordering::Greater) => 2,
        Some(Ordering::Less) => 4,
        None => 8,
    };
    Some(predicate as u8 & bit != 0)
}

/// The nearest value in another format, and whether it is the same value.
pub fn convert(from: FloatFormat, to: FloatFormat, bits: u128) -> Option<(u128, bool)> {
    let mut inexact = false;
    let wide: Quad = with_format!(from, F => Some(input::<F>(bits)?.convert(&mut inexact).value))?;
    with_format!(to, F => {
        let narrow: F = wide.convert(&mut inexact).value;
        Some((narrow.to_bits(), !inexact))
    })
}

pub fn from_int(format: FloatFormat, value: u128, signed: bool) -> Option<u128> {
    with_format!(format, F => Some(match signed {
        true => F::from_i128(value as i128).value.to_bits(),
        false => F::from_u128(value).value.to_bits(),
    }))
}

/// The value rounded toward zero and saturated, and whether it was in range.
pub fn to_int(format: FloatFormat, bits: u128, width: u32, signed: bool) -> Option<(u128, bool)> {
    with_format!(format, F => {
        let value = F::from_bits(bits);
        // The library mishandles a signed width of 1, so the range is applied here.
        let unused = 128 - width;
        let (status, whole, kept) = if signed {
            let whole = value.to_i128(128);
            let kept = whole.value.clamp(i128::MIN >> unused, i128::MAX >> unused);
            (whole.status, whole.value as u128, kept as u128)
        } else {
            let whole = value.to_u128(128);
            (whole.status, whole.value, whole.value.min(u128::MAX >> unused))
        };
        let fits = whole == kept && !status.contains(Status::INVALID_OP);
        Some((if value.is_nan() { 0 } else { kept }, fits))
    })
}

/// The nearest value to `value`.
pub fn from_f64(format: FloatFormat, value: f64) -> Option<u128> {
    Some(convert(FloatFormat::Double, format, value.to_bits().into())?.0)
}

/// The value, if a double holds it and it is not subnormal.
pub fn to_f64(format: FloatFormat, bits: u128) -> Option<f64> {
    let (double, exact) = convert(format, FloatFormat::Double, bits)?;
    exact.then(|| f64::from_bits(double as u64))
}

pub fn is_nan(format: FloatFormat, bits: u128) -> bool {
    with_format!(format, F => Some(F::from_bits(bits).is_nan())) == Some(true)
}

fn extremum<F: Float>(a: F, b: F, greatest: bool, nan_wins: bool) -> Option<F> {
    if a.is_signaling() || b.is_signaling() {
        return None;
    }
    let first_is_less = a < b || a == b && a.is_negative();
    Some(match (a.is_nan(), b.is_nan()) {
        (false, false) if first_is_less == greatest => b,
        (false, false) => a,
        (a_is_nan, _) if a_is_nan == nan_wins => a,
        _ => b,
    })
}

/// An intrinsic whose arguments and result are all of one format.
pub fn intrinsic(which: Intrinsic, format: FloatFormat, arguments: &[u128]) -> Option<u128> {
    use Intrinsic::*;
    let sign = 1 << (format.bits() - 1);
    match which {
        _ if format == FloatFormat::DoubleDouble => return None,
        FAbs => return Some(arguments[0] & !sign),
        CopySign => return Some(arguments[0] & !sign | arguments[1] & sign),
        // The root of a double, rounded again to a format under half as wide, is still correct.
        Sqrt if format != FloatFormat::Quad => {
            let root = to_f64(format, arguments[0]).filter(|x| *x >= 0.0)?.sqrt();
            return from_f64(format, root);
        }
        _ => {}
    }
    with_format!(format, F => {
        let at = |index: usize| input::<F>(arguments[index]);
        let rounded = |mode| Some(at(0)?.round_to_integral(mode).value);
        let result = match which {
            Fma | FMulAdd => at(0)?.mul_add(at(1)?, at(2)?).value,
            MinNum | MinimumNum => extremum(at(0)?, at(1)?, false, false)?,
            MaxNum | MaximumNum => extremum(at(0)?, at(1)?, true, false)?,
            Minimum => extremum(at(0)?, at(1)?, false, true)?,
            Maximum => extremum(at(0)?, at(1)?, true, true)?,
            Floor => rounded(self::Round::TowardNegative)?,
            Ceil => rounded(self::Round::TowardPositive)?,
            Trunc => rounded(self::Round::TowardZero)?,
            Rint | NearbyInt | RoundEven => rounded(self::Round::NearestTiesToEven)?,
            Intrinsic::Round => rounded(self::Round::NearestTiesToAway)?,
            _ => return None,
        };
        Some(result.to_bits())
    })
}
