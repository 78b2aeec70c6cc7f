//! Expansions of integer operations, at any width.

use crate::Operation;
use ferrocast_ir::{Build, Inst, IntPredicate, Intrinsic, Op, Rewriter, Type, Value};

pub fn expand(
    b: &mut Rewriter,
    operation: Operation,
    inst: &Inst,
    operands: &[Value],
    bits: u32,
) -> Option<Value> {
    match operation {
        Operation::Intrinsic(which) => intrinsic(b, which, inst.ty, operands, bits),
        Operation::Plain(op) if bits == 1 => Some(boolean(b, op, inst, operands[0], operands[1])),
        Operation::Plain(op) if op.is_division() => {
            Some(divide(b, op, operands[0], operands[1], bits))
        }
        // The rest are split into words afterwards.
        Operation::Plain(_) => None,
    }
}

fn boolean(b: &mut Rewriter, op: Op, inst: &Inst, x: Value, y: Value) -> Value {
    use IntPredicate::*;
    match op {
        Op::Add | Op::Sub => b.binary(Op::Xor, x, y),
        Op::Mul => b.binary(Op::And, x, y),
        Op::URem | Op::SRem => b.int(Type::I1, 0),
        Op::ICmp => {
            // As a signed number, true is the lesser value.
            let (op, inverted, other) = match inst.int_predicate() {
                Ne => return b.binary(Op::Xor, x, y),
                Eq => (Op::Xor, y, x),
                Ugt | Slt => (Op::And, y, x),
                Ult | Sgt => (Op::And, x, y),
                Uge | Sle => (Op::Or, y, x),
                Ule | Sge => (Op::Or, x, y),
            };
            let inverted = b.not(inverted);
            b.binary(op, other, inverted)
        }
        // The only divisor is 1 and the only shift is by 0.
        _ => x,
    }
}

/// `value`, negated if `sign` is all ones.
pub fn with_sign(b: &mut Rewriter, value: Value, sign: Value) -> Value {
    let flipped = b.binary(Op::Xor, value, sign);
    b.binary(Op::Sub, flipped, sign)
}

/// Long division, one bit a step.
fn divide(b: &mut Rewriter, op: Op, x: Value, y: Value, bits: u32) -> Value {
    let top = i128::from(bits) - 1;
    if matches!(op, Op::SDiv | Op::SRem) {
        let [x_sign, y_sign] = [x, y].map(|value| b.binary_imm(Op::AShr, value, top));
        let (x, y) = (with_sign(b, x, x_sign), with_sign(b, y, y_sign));
        let (unsigned, sign) = match op {
            Op::SDiv => (Op::UDiv, b.binary(Op::Xor, x_sign, y_sign)),
            _ => (Op::URem, x_sign),
        };
        let magnitude = b.binary(unsigned, x, y);
        return with_sign(b, magnitude, sign);
    }
    let (ty, zero, steps) = (b.ty(x), b.int_like(x, 0), b.int(Type::I32, bits.into()));
    let [quotient, remainder, _] = b.repeat([x, zero, steps], |b, [digits, remainder, left]| {
        // The remainder is below the part of the dividend taken so far, so doubling cannot overflow.
        let (next, doubled) = (
            b.binary_imm(Op::LShr, digits, top),
            b.binary_imm(Op::Shl, remainder, 1),
        );
        let partial = b.binary(Op::Or, doubled, next);
        let (fits, less) = (
            b.icmp(IntPredicate::Uge, partial, y),
            b.binary(Op::Sub, partial, y),
        );
        let (digit, moved) = (b.resize(fits, ty, false), b.binary_imm(Op::Shl, digits, 1));
        let state = [
            b.binary(Op::Or, moved, digit),
            b.select(fits, less, partial),
            b.binary_imm(Op::Add, left, -1),
        ];
        (state, b.icmp_imm(IntPredicate::Ne, state[2], 0))
    });
    if op == Op::UDiv { quotient } else { remainder }
}

/// The least signed value, at any width.
pub fn signed_minimum(b: &mut Rewriter, ty: Type) -> Value {
    let top = b.width(ty) as usize - 1;
    let mut words = vec![0; top / 64 + 1];
    words[top / 64] = 1 << (top % 64);
    b.module.wide_int(ty, &words, false).into()
}

/// The wrapped result of an operation, and whether it wrapped.
fn checked(
    b: &mut Rewriter,
    op: Op,
    signed: bool,
    x: Value,
    y: Value,
    bits: u32,
) -> (Value, Value) {
    let (ty, result) = (b.ty(x), b.binary(op, x, y));
    let wrapped = match (op, signed) {
        (Op::Add, false) => b.icmp(IntPredicate::Ult, result, x),
        (Op::Sub, false) => b.icmp(IntPredicate::Ult, x, y),
        (Op::Mul, _) => {
            let double = b.module.types.int((bits * 2).max(32).next_multiple_of(32));
            let [x, y] = [x, y].map(|value| b.resize(value, double, signed));
            let exact = b.binary(Op::Mul, x, y);
            let result = b.resize(exact, ty, false);
            let back = b.resize(result, double, signed);
            return (result, b.icmp(IntPredicate::Ne, back, exact));
        }
        _ => {
            let fell = b.icmp(IntPredicate::Slt, result, x);
            let downward = if op == Op::Add {
                IntPredicate::Slt
            } else {
                IntPredicate::Sgt
            };
            let should_fall = b.icmp_imm(downward, y, 0);
            b.binary(Op::Xor, fell, should_fall)
        }
    };
    (result, wrapped)
}

fn saturating(b: &mut Rewriter, op: Op, signed: bool, x: Value, y: Value, bits: u32) -> Value {
    let (result, wrapped) = match op {
        Op::Shl => {
            let shifted = b.binary(Op::Shl, x, y);
            let back = b.binary(if signed { Op::AShr } else { Op::LShr }, shifted, y);
            (shifted, b.icmp(IntPredicate::Ne, back, x))
        }
        _ => checked(b, op, signed, x, y, bits),
    };
    // A signed result only ever leaves the range on the side of the first operand.
    let limit = if signed {
        let (sign, least) = (
            b.binary_imm(Op::AShr, x, i128::from(bits) - 1),
            signed_minimum(b, b.ty(x)),
        );
        let greatest = b.not(least);
        b.binary(Op::Xor, greatest, sign)
    } else {
        b.int_like(x, if op == Op::Sub { 0 } else { -1 })
    };
    b.select(wrapped, limit, result)
}

fn funnel_shift(
    b: &mut Rewriter,
    leftward: bool,
    [high, low, amount]: [Value; 3],
    bits: u32,
) -> Value {
    let (kept, other, along, against) = match leftward {
        true => (high, low, Op::Shl, Op::LShr),
        false => (low, high, Op::LShr, Op::Shl),
    };
    if bits == 1 {
        return kept;
    }
    let top = b.int_like(amount, i128::from(bits) - 1);
    let amount = match bits.is_power_of_two() {
        true => b.binary(Op::And, amount, top),
        false => b.binary_imm(Op::URem, amount, bits.into()),
    };
    let incoming = match b.module.as_splat_bits(amount) {
        Some(0) => return kept,
        Some(known) => b.binary_imm(against, other, i128::from(bits) - known as i128),
        None => {
            let (once, rest) = (
                b.binary_imm(against, other, 1),
                b.binary(Op::Sub, top, amount),
            );
            b.binary(against, once, rest)
        }
    };
    let moved = b.binary(along, kept, amount);
    b.binary(Op::Or, moved, incoming)
}

/// Counts or mirrors bits in words of the machine's sizes, after padding to a whole number of them.
fn by_words(b: &mut Rewriter, which: Intrinsic, value: Value, bits: u32) -> Option<Value> {
    use Intrinsic::*;
    let word_bits = if bits <= 32 || which == BSwap { 32 } else { 64 };
    if bits == word_bits {
        return None;
    }
    let (ty, padded_bits) = (b.ty(value), bits.next_multiple_of(word_bits));
    let [word, padded] = [word_bits, padded_bits].map(|bits| b.module.types.int(bits));
    let (whole, spare) = (
        b.resize(value, padded, false),
        i128::from(padded_bits - bits),
    );
    let is_mirror = matches!(which, BSwap | BitReverse);
    let mut result = b.int(if is_mirror { padded } else { word }, 0);
    for start in (0..padded_bits).step_by(word_bits as usize) {
        let part = b.binary_imm(Op::LShr, whole, start.into());
        let part = b.resize(part, word, false);
        let above = i128::from(padded_bits - word_bits - start);
        result = if which == Ctlz {
            let defined = b.int(Type::I1, 0);
            let count = b.intrinsic(Ctlz, &[part, defined]);
            let count = b.binary_imm(Op::Add, count, above - spare);
            let is_empty = b.icmp_imm(IntPredicate::Eq, part, 0);
            if start == 0 {
                count
            } else {
                b.select(is_empty, result, count)
            }
        } else if is_mirror {
            let mirrored = b.intrinsic(which, &[part]);
            let mirrored = b.resize(mirrored, padded, false);
            let mirrored = b.binary_imm(Op::Shl, mirrored, above);
            b.binary(Op::Or, result, mirrored)
        } else {
            let count = b.intrinsic(CtPop, &[part]);
            b.binary(Op::Add, result, count)
        };
    }
    let result = b.binary_imm(Op::LShr, result, if is_mirror { spare } else { 0 });
    Some(b.resize(result, ty, false))
}

fn intrinsic(
    b: &mut Rewriter,
    which: Intrinsic,
    result: Type,
    arguments: &[Value],
    bits: u32,
) -> Option<Value> {
    use {IntPredicate::*, Intrinsic::*};
    let (x, y) = (arguments[0], arguments[arguments.len().min(2) - 1]);
    if let Some((op, signed)) = which.checked_operation() {
        let (value, wrapped) = checked(b, op, signed, x, y, bits);
        return Some(b.compose(result, &[value, wrapped]));
    }
    let mut pick = |predicate| {
        let first = b.icmp(predicate, x, y);
        b.select(first, x, y)
    };
    Some(match which {
        SMax => pick(Sgt),
        SMin => pick(Slt),
        UMax => pick(Ugt),
        UMin => pick(Ult),
        Abs => {
            let sign = b.binary_imm(Op::AShr, x, i128::from(bits) - 1);
            with_sign(b, x, sign)
        }
        SCmp | UCmp => {
            let above = if which == SCmp { Sgt } else { Ugt };
            let [above, below] = [above, above.swapped()].map(|predicate| {
                let holds = b.icmp(predicate, x, y);
                b.resize(holds, result, false)
            });
            b.binary(Op::Sub, above, below)
        }
        SAddSat | UAddSat => saturating(b, Op::Add, which == SAddSat, x, y, bits),
        SSubSat | USubSat => saturating(b, Op::Sub, which == SSubSat, x, y, bits),
        SShlSat | UShlSat => saturating(b, Op::Shl, which == SShlSat, x, y, bits),
        FShl | FShr => funnel_shift(b, which == FShl, [x, y, arguments[2]], bits),
        Cttz => {
            let (below, inverted) = (b.binary_imm(Op::Add, x, -1), b.not(x));
            let trailing = b.binary(Op::And, below, inverted);
            b.intrinsic(CtPop, &[trailing])
        }
        CtPop | Ctlz | BSwap | BitReverse => by_words(b, which, x, bits)?,
        _ => return None,
    })
}
