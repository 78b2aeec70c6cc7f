//! Conversions to and from floats that a machine lacks. Each rounds exactly once.

use super::float::{Fields, power_of_two};
use super::integer::{signed_minimum, with_sign};
use super::is_native;
use crate::Machine;
use ferrocast_ir::{
    Build, FloatFormat, FloatPredicate, IntPredicate, Intrinsic, Op, Rewriter, Type, Value,
};

pub fn expand(
    b: &mut Rewriter,
    machine: &dyn Machine,
    op: Op,
    value: Value,
    to: Type,
) -> Option<Value> {
    let from = b.ty(value);
    let formats = [from, to].map(|ty| b.module.types.float_format(ty));
    if machine.converts(from, to) || !formats.iter().flatten().copied().all(is_native) {
        return None;
    }
    let signed = matches!(op, Op::FpToSi | Op::SiToFp);
    match formats {
        [Some(_), Some(_)] => between_floats(b, value, from, to),
        [Some(format), None] => Some(to_integer(b, op, signed, value, format, to)),
        [None, Some(format)] => Some(from_integer(b, op, signed, value, format, to)),
        [None, None] => None,
    }
}

/// The old intrinsics that keep a `half` in an `i16`, one of which libdevice calls.
pub fn half_bits(b: &mut Rewriter, call: Value) -> Option<Value> {
    let callee = b.module.direct_callee(b.body, call)?;
    let direction = b.module.name_of(callee).strip_prefix(b"llvm.convert.")?;
    let (&[value], to) = (b.module.arguments(b.body, call), b.body[call].ty) else {
        return None;
    };
    match (b.ty(value), to) {
        (Type::I16, Type::FLOAT | Type::DOUBLE) if direction.starts_with(b"from.fp16") => {
            let half = b.reinterpret(value, Type::HALF);
            Some(b.cast(Op::FpExt, half, to))
        }
        (Type::FLOAT | Type::DOUBLE, Type::I16) if direction.starts_with(b"to.fp16") => {
            let half = b.cast(Op::FpTrunc, value, Type::HALF);
            Some(b.reinterpret(half, to))
        }
        _ => None,
    }
}

fn between_floats(b: &mut Rewriter, value: Value, from: Type, to: Type) -> Option<Value> {
    Some(match (from, to) {
        (Type::BFLOAT, Type::FLOAT) => {
            let bits = b.as_bits(value);
            let bits = b.resize(bits, Type::I32, false);
            let bits = b.binary_imm(Op::Shl, bits, 16);
            b.reinterpret(bits, to)
        }
        (Type::BFLOAT, _) | (Type::HALF, Type::DOUBLE) => {
            let single = b.cast(Op::FpExt, value, Type::FLOAT);
            b.cast(Op::FpExt, single, to)
        }
        (Type::FLOAT, Type::BFLOAT) => {
            let bits = b.as_bits(value);
            let high = b.binary_imm(Op::LShr, bits, 16);
            let is_odd = b.binary_imm(Op::And, high, 1);
            let biased = b.binary_imm(Op::Add, bits, 0x7fff);
            let biased = b.binary(Op::Add, biased, is_odd);
            let (rounded, quiet) = (
                b.binary_imm(Op::LShr, biased, 16),
                b.binary_imm(Op::Or, high, 0x40),
            );
            let is_nan = b.fcmp(FloatPredicate::Uno, value, value);
            let result = b.select(is_nan, quiet, rounded);
            let result = b.resize(result, Type::I16, false);
            b.reinterpret(result, to)
        }
        (Type::DOUBLE, Type::BFLOAT | Type::HALF) => {
            let nearest = b.cast(Op::FpTrunc, value, Type::FLOAT);
            let back = b.cast(Op::FpExt, nearest, from);
            let [exact, rounded] = [value, back].map(|x| b.intrinsic(Intrinsic::FAbs, &[x]));
            let (inexact, too_big) = (
                b.fcmp(FloatPredicate::One, rounded, exact),
                b.fcmp(FloatPredicate::Ogt, rounded, exact),
            );
            let odd = round_to_odd(b, nearest, inexact, too_big);
            b.cast(Op::FpTrunc, odd, to)
        }
        _ => return None,
    })
}

/// Of a result that was rounded to nearest, the neighbour of the exact value whose last bit is 1.
/// Rounding that to a format at least two bits narrower equals rounding the exact value.
pub fn round_to_odd(b: &mut Rewriter, nearest: Value, inexact: Value, too_big: Value) -> Value {
    let bits = b.as_bits(nearest);
    let [sticky, excess] = [inexact, too_big].map(|flag| b.resize(flag, b.ty(bits), false));
    let truncated = b.binary(Op::Sub, bits, excess);
    let odd = b.binary(Op::Or, truncated, sticky);
    b.reinterpret(odd, b.ty(nearest))
}

fn to_integer(
    b: &mut Rewriter,
    op: Op,
    signed: bool,
    value: Value,
    format: FloatFormat,
    to: Type,
) -> Value {
    let bits = b.width(to);
    if format.bits() == 16 {
        let single = b.cast(Op::FpExt, value, Type::FLOAT);
        return b.cast(op, single, to);
    }
    if bits <= 64 {
        let whole = b.cast(op, value, if bits < 32 { Type::I32 } else { Type::I64 });
        return b.resize(whole, to, false);
    }
    // Below 2^63 the machine can do it; from there on the significand only moves left.
    let (magnitude, fields) = (
        b.intrinsic(Intrinsic::FAbs, &[value]),
        Fields::of(b, value, format),
    );
    let small = b.cast(Op::FpToUi, magnitude, Type::I64);
    let small = b.resize(small, to, false);
    let distance = b.binary_imm(
        Op::Sub,
        fields.exponent,
        (Fields::bias(format) + format.precision() - 1).into(),
    );
    let [significand, distance] =
        [fields.significand, distance].map(|part| b.resize(part, to, false));
    let large = b.binary(Op::Shl, significand, distance);
    let is_small = b.icmp_imm(
        IntPredicate::Ult,
        fields.exponent,
        (Fields::bias(format) + 63).into(),
    );
    let result = b.select(is_small, small, large);
    if !signed {
        return result;
    }
    let sign = b.resize(fields.is_negative, to, true);
    with_sign(b, result, sign)
}

fn from_integer(
    b: &mut Rewriter,
    op: Op,
    signed: bool,
    value: Value,
    format: FloatFormat,
    to: Type,
) -> Value {
    let (from, bits) = (b.ty(value), b.width(b.ty(value)));
    if format == FloatFormat::BFloat && bits <= FloatFormat::Single.precision() {
        let exact = b.cast(op, value, Type::FLOAT);
        return b.cast(Op::FpTrunc, exact, to);
    }
    if bits < 64 && bits != 32 {
        let wider = b.resize(value, if bits < 32 { Type::I32 } else { Type::I64 }, signed);
        return b.cast(op, wider, to);
    }
    if signed {
        let (negative, sign) = (
            b.icmp_imm(IntPredicate::Slt, value, 0),
            b.binary_imm(Op::AShr, value, i128::from(bits) - 1),
        );
        let magnitude = with_sign(b, value, sign);
        let magnitude = b.cast(Op::UiToFp, magnitude, to);
        let negated = b.unary(Op::FNeg, magnitude);
        return b.select(negative, negated, magnitude);
    }
    // Keep the leading bits, and fold all the others into the last of them.
    let (working, kept) = if format.bits() == 16 {
        (Type::FLOAT, Type::I32)
    } else {
        (to, Type::I64)
    };
    let kept_bits = if format.bits() == 16 {
        FloatFormat::Single.precision()
    } else {
        64
    };
    let defined = b.int(Type::I1, 0);
    let leading = b.intrinsic(Intrinsic::Ctlz, &[value, defined]);
    let (leading, most) = (
        b.resize(leading, Type::I32, false),
        b.int(Type::I32, (bits - kept_bits).into()),
    );
    let dropped = b.intrinsic(Intrinsic::USubSat, &[most, leading]);
    let distance = b.resize(dropped, from, false);
    let top = b.binary(Op::LShr, value, distance);
    let back = b.binary(Op::Shl, top, distance);
    let inexact = b.icmp(IntPredicate::Ne, back, value);
    let [top, sticky] = [top, inexact].map(|part| b.resize(part, kept, false));
    let top = b.binary(Op::Or, top, sticky);
    let rounded = b.cast(Op::UiToFp, top, working);
    let largest = b.int(Type::I32, if working == Type::FLOAT { 127 } else { 1023 });
    let dropped = b.intrinsic(Intrinsic::UMin, &[dropped, largest]);
    let scale = power_of_two(b, working, dropped);
    let scaled = b.binary(Op::FMul, rounded, scale);
    b.cast(Op::FpTrunc, scaled, to)
}

/// `fptosi.sat` or `fptoui.sat` of a float or double.
pub fn saturate(b: &mut Rewriter, signed: bool, value: Value, to: Type) -> Value {
    let (ty, zero) = (b.ty(value), b.int(to, 0));
    let least = if signed { signed_minimum(b, to) } else { zero };
    let greatest = b.not(least);
    let limit = 2f64.powi((b.width(to) - u32::from(signed)) as i32);
    let (upper, lower) = (
        b.float(ty, limit),
        b.float(ty, if signed { -limit } else { 0.0 }),
    );
    let mut result = b.cast(if signed { Op::FpToSi } else { Op::FpToUi }, value, to);
    let cases = [
        (FloatPredicate::Oge, upper, greatest),
        (FloatPredicate::Ole, lower, least),
        (FloatPredicate::Uno, value, zero),
    ];
    for (predicate, bound, answer) in cases {
        let applies = b.fcmp(predicate, value, bound);
        result = b.select(applies, answer, result);
    }
    result
}
