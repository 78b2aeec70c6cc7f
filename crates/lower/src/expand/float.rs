//! Expansions of float operations.

use super::convert::{round_to_odd, saturate};
use super::integer::signed_minimum;
use super::is_native;
use crate::{Machine, Operation};
use ferrocast_ir::{
    Build, Flags, FloatFormat, FloatPredicate, Inst, IntPredicate, Intrinsic, Op, Rewriter, Type,
    Value,
};
use smallvec::SmallVec;

/// A float taken apart: if finite, it is `significand * 2^(exponent - bias - precision + 1)`.
pub struct Fields {
    pub is_negative: Value,
    /// An `i32`, biased, and 1 for subnormals.
    pub exponent: Value,
    /// An `i64`.
    pub significand: Value,
}

impl Fields {
    pub fn bias(format: FloatFormat) -> u32 {
        (1 << (format.bits() - format.precision() - 1)) - 1
    }

    pub fn of(b: &mut Rewriter, value: Value, format: FloatFormat) -> Self {
        let (bits, fraction_bits) = (b.as_bits(value), format.precision() - 1);
        let is_negative = b.icmp_imm(IntPredicate::Slt, bits, 0);
        let field = b.binary_imm(Op::LShr, bits, fraction_bits.into());
        let field = b.resize(field, Type::I32, false);
        let field = b.binary_imm(Op::And, field, (Self::bias(format) * 2 + 1).into());
        let (is_subnormal, one) = (b.icmp_imm(IntPredicate::Eq, field, 0), b.int(Type::I32, 1));
        let fraction = b.binary_imm(Op::And, bits, (1 << fraction_bits) - 1);
        let normal = b.binary_imm(Op::Or, fraction, 1 << fraction_bits);
        let significand = b.select(is_subnormal, fraction, normal);
        Self {
            is_negative,
            exponent: b.select(is_subnormal, one, field),
            significand: b.resize(significand, Type::I64, false),
        }
    }
}

/// Two to the power of an `i32` that is in the range of normal numbers.
pub fn power_of_two(b: &mut Rewriter, ty: Type, exponent: Value) -> Value {
    let (format, int) = (
        b.module.types.float_format(ty).expect("a float"),
        b.bits_type(ty),
    );
    let biased = b.binary_imm(Op::Add, exponent, Fields::bias(format).into());
    let biased = b.resize(biased, int, false);
    let bits = b.binary_imm(Op::Shl, biased, (format.precision() - 1).into());
    b.reinterpret(bits, ty)
}

pub fn expand(
    b: &mut Rewriter,
    machine: &dyn Machine,
    operation: Operation,
    inst: &Inst,
    operands: &[Value],
    format: FloatFormat,
) -> Option<Value> {
    use Intrinsic::*;
    let (x, ty) = (operands[0], b.ty(operands[0]));
    let which = match operation {
        _ if format == FloatFormat::DoubleDouble => return None,
        Operation::Plain(Op::FNeg) | Operation::Intrinsic(FAbs | CopySign) => {
            return Some(sign_operation(b, operands, inst.op));
        }
        _ if !is_native(format) => return None,
        Operation::Intrinsic(IsFpClass) => {
            return Some(is_class(b, x, b.module.as_int(operands[1])?, format));
        }
        Operation::Intrinsic(Fma) if format.bits() == 16 => return Some(narrow_fma(b, operands)),
        Operation::Intrinsic(FMulAdd) => {
            if machine.supports(b.module, Operation::Intrinsic(Fma), inst.flags, ty) {
                return Some(b.intrinsic_with(Fma, inst.flags, ty, operands));
            }
            let product = b.binary_with(Op::FMul, inst.flags, x, operands[1]);
            return Some(b.binary_with(Op::FAdd, inst.flags, product, operands[2]));
        }
        _ if format.bits() == 16 => return Some(promote(b, operation, inst, operands)),
        Operation::Plain(Op::FRem) => return Some(remainder(b, x, operands[1], format)),
        Operation::Plain(_) => return None,
        Operation::Intrinsic(which) => which,
    };
    Some(match which {
        Minimum | Maximum => {
            let number = b.intrinsic(
                if which == Minimum {
                    MinimumNum
                } else {
                    MaximumNum
                },
                operands,
            );
            let (unordered, nan) = (
                b.fcmp(FloatPredicate::Uno, x, operands[1]),
                b.float(ty, f64::NAN),
            );
            b.select(unordered, nan, number)
        }
        Round => {
            // Adding a full half would round the float just below it up to one.
            let almost_half = b.float(ty, 0.5 - 0.5f64.powi(format.precision() as i32 + 1));
            let nudge = b.intrinsic(CopySign, &[almost_half, x]);
            let moved = b.binary(Op::FAdd, x, nudge);
            b.intrinsic(Trunc, &[moved])
        }
        LRound | LLRound | LRint | LLRint => {
            let whole = b.intrinsic(
                if matches!(which, LRint | LLRint) {
                    Rint
                } else {
                    Round
                },
                &[x],
            );
            b.cast(Op::FpToSi, whole, inst.ty)
        }
        Canonicalize => {
            let one = b.float(ty, 1.0);
            b.binary(Op::FMul, x, one)
        }
        FpToSiSat | FpToUiSat => saturate(b, which == FpToSiSat, x, inst.ty),
        Ldexp => scale(b, x, operands[1], format),
        Frexp => normalize(b, x, inst.ty, format)?,
        PowI => integer_power(b, x, operands[1]),
        _ => return None,
    })
}

/// `fneg`, `fabs` or `copysign`, on the bits.
fn sign_operation(b: &mut Rewriter, operands: &[Value], op: Op) -> Value {
    let bits = b.as_bits(operands[0]);
    let sign = signed_minimum(b, b.ty(bits));
    let rest = b.not(sign);
    let mut result = if op == Op::FNeg {
        b.binary(Op::Xor, bits, sign)
    } else {
        b.binary(Op::And, bits, rest)
    };
    if let Some(&other) = operands.get(1) {
        let other = b.as_bits(other);
        let other_sign = b.binary(Op::And, other, sign);
        result = b.binary(Op::Or, result, other_sign);
    }
    b.reinterpret(result, b.ty(operands[0]))
}

/// Does a 16-bit operation in a wider format, where rounding twice gives the same result.
fn promote(b: &mut Rewriter, operation: Operation, inst: &Inst, operands: &[Value]) -> Value {
    let narrow = b.ty(operands[0]);
    // Scaling into the subnormals of `float` would round a first time.
    let wide = if operation == Operation::Intrinsic(Intrinsic::Ldexp) {
        Type::DOUBLE
    } else {
        Type::FLOAT
    };
    let widen = |&operand: &Value| {
        if b.ty(operand) == narrow {
            b.cast(Op::FpExt, operand, wide)
        } else {
            operand
        }
    };
    let operands: SmallVec<[Value; 3]> = operands.iter().map(widen).collect();
    let flags = inst.flags.without(Flags::CONTRACT);
    let second = b.module.types.member(inst.ty, 1);
    let ty = match second {
        Some(second) => b.module.types.literal_struct(&[wide, second], false),
        None if inst.ty == narrow => wide,
        None => inst.ty,
    };
    let result = match operation {
        Operation::Plain(_) => b.insert(Inst { ty, flags, ..*inst }, &operands),
        Operation::Intrinsic(which) => b.intrinsic_with(which, flags, ty, &operands),
    };
    if second.is_none() {
        return b.cast(Op::FpTrunc, result, inst.ty);
    }
    let [fraction, exponent] = [0, 1].map(|at| b.extract_value(result, &[at]));
    let fraction = b.cast(Op::FpTrunc, fraction, narrow);
    b.compose(inst.ty, &[fraction, exponent])
}

/// In a double the product is exact, and the error of the sum can be recovered.
fn narrow_fma(b: &mut Rewriter, operands: &[Value]) -> Value {
    let [x, y, addend] = [0, 1, 2].map(|at| b.cast(Op::FpExt, operands[at], Type::DOUBLE));
    let product = b.binary(Op::FMul, x, y);
    let sum = b.binary(Op::FAdd, product, addend);
    let addend_part = b.binary(Op::FSub, sum, product);
    let product_part = b.binary(Op::FSub, sum, addend_part);
    let lost = [
        b.binary(Op::FSub, product, product_part),
        b.binary(Op::FSub, addend, addend_part),
    ];
    let (error, zero) = (
        b.binary(Op::FAdd, lost[0], lost[1]),
        b.float(Type::DOUBLE, 0.0),
    );
    let (inexact, direction) = (
        b.fcmp(FloatPredicate::One, error, zero),
        b.binary(Op::FMul, error, sum),
    );
    let too_big = b.fcmp(FloatPredicate::Olt, direction, zero);
    let odd = round_to_odd(b, sum, inexact, too_big);
    b.cast(Op::FpTrunc, odd, b.ty(operands[0]))
}

/// The exact remainder, by long division of the significands.
fn remainder(b: &mut Rewriter, x: Value, y: Value, format: FloatFormat) -> Value {
    let ty = b.ty(x);
    // They decide branches, which poison must not.
    let [x, y] = [x, y].map(|value| b.unary(Op::Freeze, value));
    let [x_size, y_size] = [x, y].map(|value| b.intrinsic(Intrinsic::FAbs, &[value]));
    let [infinity, zero, nan] = [f64::INFINITY, 0.0, f64::NAN].map(|number| b.float(ty, number));
    let valid = [
        b.fcmp(FloatPredicate::Olt, x_size, infinity),
        b.fcmp(FloatPredicate::Ogt, y_size, zero),
    ];
    let valid = b.binary(Op::And, valid[0], valid[1]);
    let (trivial, reaches) = (
        b.select(valid, x, nan),
        b.fcmp(FloatPredicate::Oge, x_size, y_size),
    );
    let divides = b.binary(Op::And, valid, reaches);
    let [result] = b.when(divides, [trivial], |b| {
        let (dividend, divisor) = (Fields::of(b, x, format), Fields::of(b, y, format));
        let distance = b.binary(Op::Sub, dividend.exponent, divisor.exponent);
        let room = b.int(Type::I32, (64 - format.precision()).into());
        let [rest, _] = b.repeat([dividend.significand, distance], |b, [rest, distance]| {
            let step = b.intrinsic(Intrinsic::UMin, &[distance, room]);
            let places = b.resize(step, Type::I64, false);
            let moved = b.binary(Op::Shl, rest, places);
            let state = [
                b.binary(Op::URem, moved, divisor.significand),
                b.binary(Op::Sub, distance, step),
            ];
            (state, b.icmp_imm(IntPredicate::Ne, state[1], 0))
        });
        let (rest, unit) = (
            b.cast(Op::UiToFp, rest, ty),
            b.float(ty, 0.5f64.powi(format.precision() as i32 - 1)),
        );
        let exponent = b.binary_imm(Op::Sub, divisor.exponent, Fields::bias(format).into());
        let (fraction, power) = (
            b.binary(Op::FMul, rest, unit),
            power_of_two(b, ty, exponent),
        );
        let size = b.binary(Op::FMul, fraction, power);
        [b.intrinsic(Intrinsic::CopySign, &[size, x])]
    });
    result
}

fn clamp(b: &mut Rewriter, value: Value, least: i128, greatest: i128) -> Value {
    let [least, greatest] = [least, greatest].map(|bound| b.int_like(value, bound));
    let raised = b.intrinsic(Intrinsic::SMax, &[value, least]);
    b.intrinsic(Intrinsic::SMin, &[raised, greatest])
}

/// `ldexp`. The fraction is scaled exactly to a normal number, so only the last product rounds.
fn scale(b: &mut Rewriter, x: Value, by: Value, format: FloatFormat) -> Value {
    let (ty, bias) = (b.ty(x), i128::from(Fields::bias(format)));
    let by = if b.width(b.ty(by)) < 32 {
        b.resize(by, Type::I32, true)
    } else {
        by
    };
    let by = clamp(b, by, -4 * bias, 4 * bias);
    let (by, pair) = (
        b.resize(by, Type::I32, true),
        b.module.types.literal_struct(&[ty, Type::I32], false),
    );
    let parts = b.intrinsic_with(Intrinsic::Frexp, Flags::NONE, pair, &[x]);
    let [fraction, exponent] = [0, 1].map(|at| b.extract_value(parts, &[at]));
    let total = b.binary(Op::Add, exponent, by);
    let first = clamp(b, total, 2 - bias, bias);
    let second = b.binary(Op::Sub, total, first);
    let second = clamp(b, second, 1 - bias, bias);
    [first, second]
        .into_iter()
        .fold(fraction, |product, exponent| {
            let power = power_of_two(b, ty, exponent);
            b.binary(Op::FMul, product, power)
        })
}

/// `frexp`.
fn normalize(b: &mut Rewriter, x: Value, result: Type, format: FloatFormat) -> Option<Value> {
    let (ty, fields) = (b.ty(x), Fields::of(b, x, format));
    let (defined, precision) = (b.int(Type::I1, 0), i128::from(format.precision()));
    let leading = b.intrinsic(Intrinsic::Ctlz, &[fields.significand, defined]);
    let leading = b.resize(leading, Type::I32, false);
    let (digits, minus_length) = (
        b.cast(Op::UiToFp, fields.significand, ty),
        b.binary_imm(Op::Sub, leading, 64),
    );
    let unit = power_of_two(b, ty, minus_length);
    let fraction = b.binary(Op::FMul, digits, unit);
    let fraction = b.intrinsic(Intrinsic::CopySign, &[fraction, x]);
    let exponent = b.binary(Op::Sub, fields.exponent, minus_length);
    let exponent = b.binary_imm(
        Op::Sub,
        exponent,
        i128::from(Fields::bias(format)) + precision - 1,
    );
    let (is_ordinary, zero) = (is_class(b, x, 0b01_1001_1000, format), b.int(Type::I32, 0));
    let (fraction, exponent) = (
        b.select(is_ordinary, fraction, x),
        b.select(is_ordinary, exponent, zero),
    );
    let exponent = b.resize(exponent, b.module.types.member(result, 1)?, true);
    Some(b.compose(result, &[fraction, exponent]))
}

/// `powi`, by squaring.
fn integer_power(b: &mut Rewriter, x: Value, exponent: Value) -> Value {
    let (one, defined) = (b.float(b.ty(x), 1.0), b.int(Type::I1, 0));
    let count = b.intrinsic(Intrinsic::Abs, &[exponent, defined]);
    let [power, ..] = b.repeat([one, x, count], |b, [power, square, count]| {
        let (is_odd, more) = (
            b.resize(count, Type::I1, false),
            b.binary(Op::FMul, power, square),
        );
        let state = [
            b.select(is_odd, more, power),
            b.binary(Op::FMul, square, square),
            b.binary_imm(Op::LShr, count, 1),
        ];
        (state, b.icmp_imm(IntPredicate::Ne, state[2], 0))
    });
    let (negative, inverse) = (
        b.icmp_imm(IntPredicate::Slt, exponent, 0),
        b.binary(Op::FDiv, one, power),
    );
    b.select(negative, inverse, power)
}

/// `is.fpclass`. Each class is a range of magnitudes, with either sign or with one.
fn is_class(b: &mut Rewriter, x: Value, classes: u128, format: FloatFormat) -> Value {
    let (bits, normal) = (b.as_bits(x), 1i128 << (format.precision() - 1));
    let (infinity, sign) = (
        i128::from(Fields::bias(format) * 2 + 1) * normal,
        1i128 << (format.bits() - 1),
    );
    let quiet = infinity + normal / 2;
    let magnitude = b.binary_imm(Op::And, bits, sign - 1);
    // The class's bit for negative and for positive values, and its range.
    let ranges = [
        (0, 0, infinity + 1, quiet),
        (1, 1, quiet, sign),
        (2, 9, infinity, infinity + 1),
        (3, 8, normal, infinity),
        (4, 7, 1, normal),
        (5, 6, 0, 1),
    ];
    let mut result = b.int(Type::I1, 0);
    for (negative, positive, start, end) in ranges {
        let (tested, first) = match (classes >> negative & 1 == 1, classes >> positive & 1 == 1) {
            (true, true) => (magnitude, start),
            (true, false) => (bits, start + sign),
            (false, true) => (bits, start),
            (false, false) => continue,
        };
        let distance = b.binary_imm(Op::Sub, tested, first);
        let inside = b.icmp_imm(IntPredicate::Ult, distance, end - start);
        result = b.binary(Op::Or, result, inside);
    }
    result
}
