//! Integer instructions and intrinsics, on one lane.

use crate::value::{Lane, swap_bytes};
use ferrocast_ir::{Flags, IntPredicate, Intrinsic, Op};
use ferrocast_smt::Term;

pub fn least_signed(width: u32) -> Term {
    Term::bit_at(width, width - 1)
}

fn magnitude(value: Term) -> Term {
    value.sign().select(-value, value)
}

/// Whether truncating to `width` bits changes the number.
pub fn is_cut(value: Term, width: u32, signed: bool) -> Term {
    let restored = value.zext(width).extend(value.width(), signed);
    restored.differs(value)
}

/// Compares with the extreme factors, which is much cheaper than a product of twice the width.
fn multiple_overflows(a: Term, factor: Term, signed: bool) -> Term {
    let (width, least) = (a.width(), least_signed(a.width()));
    if factor.is_zero() {
        return Term::truth(false);
    }
    if !signed {
        return Term::ones(width).udiv(factor).ult(a);
    }
    let [below, above] = [least, !least].map(|end| end.udiv(magnitude(factor)));
    match factor.sign().is_zero() {
        true => a.slt(-below) | above.slt(a),
        false if factor.is_ones() => a.equals(least),
        false => a.slt(-above) | below.slt(a),
    }
}

/// Whether an `add`, `sub`, `mul` or `shl` gives other than the exact result.
pub fn overflows(op: Op, a: Term, b: Term, signed: bool) -> Term {
    let width = a.width();
    match (op, signed) {
        (Op::Add | Op::Sub, _) if b.is_zero() => Term::truth(false),
        (Op::Add, _) if a.is_zero() => Term::truth(false),
        (Op::Add, false) => (a + b).ult(a),
        (Op::Sub, false) => a.ult(b),
        (Op::Add, true) => a.sign().equals(b.sign()) & (a + b).sign().differs(a.sign()),
        (Op::Sub, true) => a.sign().differs(b.sign()) & (a - b).sign().differs(a.sign()),
        (Op::Shl, false) => a.shift_left(b).lshr(b).differs(a),
        (Op::Shl, true) => a.shift_left(b).ashr(b).differs(a),
        _ if b.is_constant() => multiple_overflows(a, b, signed),
        _ if a.is_constant() => multiple_overflows(b, a, signed),
        _ => {
            let exact = a.extend(2 * width, signed) * b.extend(2 * width, signed);
            is_cut(exact, width, signed)
        }
    }
}

/// What it gives where it is not poison or undefined.
pub fn arithmetic(op: Op, a: Term, b: Term) -> Term {
    let negated_if = |is_negative: Term, value: Term| is_negative.select(-value, value);
    match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::UDiv => a.udiv(b),
        Op::URem => a.urem(b),
        Op::SDiv => negated_if(a.sign() ^ b.sign(), magnitude(a).udiv(magnitude(b))),
        Op::SRem => negated_if(a.sign(), magnitude(a).urem(magnitude(b))),
        Op::Shl => a.shift_left(b),
        Op::LShr => a.lshr(b),
        Op::AShr => a.ashr(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        _ => unreachable!("`{}` is no integer arithmetic", op.name()),
    }
}

fn is_too_far(amount: Term) -> Term {
    amount.like(u64::from(amount.width()) - 1).ult(amount)
}

pub fn binary(op: Op, flags: Flags, left: Lane, right: Lane) -> Lane {
    let (a, b) = (left.bits, right.bits);
    let mut result = Lane::computed(arithmetic(op, a, b), &[left, right]);
    if matches!(op, Op::Shl | Op::LShr | Op::AShr) {
        result.poison |= is_too_far(b);
    }
    for (flag, signed) in [(Flags::NUW, false), (Flags::NSW, true)] {
        if flags.has(flag) {
            result.poison |= overflows(op, a, b, signed);
        }
    }
    if flags.has(Flags::DISJOINT) {
        result.poison |= (a & b).is_nonzero();
    }
    if flags.has(Flags::EXACT) {
        result.poison |= match op {
            Op::UDiv => a.urem(b).is_nonzero(),
            Op::SDiv => magnitude(a).urem(magnitude(b)).is_nonzero(),
            _ => result.bits.shift_left(b).differs(a),
        };
    }
    result
}

/// When a division is undefined behaviour.
pub fn division_traps(op: Op, left: Lane, right: Lane) -> Term {
    let width = left.bits.width();
    let may_be_least = left.poison | left.bits.equals(least_signed(width));
    let overflows = may_be_least & right.bits.equals(Term::ones(width));
    let is_signed = Term::truth(matches!(op, Op::SDiv | Op::SRem));
    right.poison | !right.bits.is_nonzero() | is_signed & overflows
}

pub fn compare(predicate: IntPredicate, a: Term, b: Term) -> Term {
    match predicate {
        IntPredicate::Eq => a.equals(b),
        IntPredicate::Ne => a.differs(b),
        IntPredicate::Ugt => b.ult(a),
        IntPredicate::Uge => b.ule(a),
        IntPredicate::Ult => a.ult(b),
        IntPredicate::Ule => a.ule(b),
        IntPredicate::Sgt => b.slt(a),
        IntPredicate::Sge => b.sle(a),
        IntPredicate::Slt => a.slt(b),
        IntPredicate::Sle => a.sle(b),
    }
}

pub fn resize(op: Op, flags: Flags, source: Lane, width: u32) -> Lane {
    let (a, has) = (source.bits, |flag| Term::truth(flags.has(flag)));
    let is_broken = match op {
        Op::Trunc if flags != Flags::NONE => {
            has(Flags::NUW) & is_cut(a, width, false) | has(Flags::NSW) & is_cut(a, width, true)
        }
        _ => has(Flags::NNEG) & a.sign(),
    };
    Lane::new(a.extend(width, op == Op::SExt), source.poison | is_broken)
}

fn count_ones(value: Term) -> Term {
    let narrow = value.width().ilog2() + 1;
    let bits = (0..value.width()).map(|at| value.bit(at).zext(narrow));
    Term::sum(&Vec::from_iter(bits)).zext(value.width())
}

/// How many zeros come before the first one, from the top or from the bottom.
pub fn count_zeros(value: Term, from_top: bool) -> Term {
    let (width, narrow) = (value.width(), value.width().ilog2() + 1);
    let step = |further: Term, count: u32| {
        let bit = value.bit(if from_top { width - 1 - count } else { count });
        bit.select(Term::constant(narrow, count), further)
    };
    let all = Term::constant(narrow, width);
    (0..width).rev().fold(all, step).zext(width)
}

fn saturate(op: Op, a: Term, b: Term, signed: bool) -> Term {
    let least = least_signed(a.width());
    let limit = match (signed, op) {
        (true, _) => a.sign().select(least, !least),
        (false, Op::Sub) => a.like(0),
        (false, _) => Term::ones(a.width()),
    };
    overflows(op, a, b, signed).select(limit, arithmetic(op, a, b))
}

fn funnel(high: Term, low: Term, amount: Term, is_left: bool) -> Term {
    let width = high.width();
    let amount = amount.zext(width + 1);
    let places = amount.urem(amount.like(width.into())).zext(2 * width);
    let both = Term::concat(&[low, high]);
    match is_left {
        true => both.shift_left(places).extract(width, width),
        false => both.lshr(places).zext(width),
    }
}

/// A lane-wise intrinsic of integers with one result, which has `width` bits.
pub fn intrinsic(which: Intrinsic, operands: &[Lane], width: u32) -> Option<Lane> {
    use Intrinsic::*;
    let a = operands.first()?.bits;
    let b = operands.get(1).map_or(a, |lane| lane.bits);
    let order = |below: Term, above: Term| above.zext(width) - below.zext(width);
    let bits = match which {
        Abs => magnitude(a),
        SMax => b.slt(a).select(a, b),
        SMin => a.slt(b).select(a, b),
        UMax => b.ult(a).select(a, b),
        UMin => a.ult(b).select(a, b),
        SCmp => order(a.slt(b), b.slt(a)),
        UCmp => order(a.ult(b), b.ult(a)),
        BitReverse => Term::concat(&Vec::from_iter((0..width).rev().map(|at| a.bit(at)))),
        BSwap => swap_bytes(a),
        CtPop => count_ones(a),
        Ctlz | Cttz => count_zeros(a, which == Ctlz),
        FShl | FShr => funnel(a, b, operands[2].bits, which == FShl),
        SAddSat | UAddSat => saturate(Op::Add, a, b, which == SAddSat),
        SSubSat | USubSat => saturate(Op::Sub, a, b, which == SSubSat),
        SShlSat | UShlSat => saturate(Op::Shl, a, b, which == SShlSat),
        Expect | ExpectWithProbability => return Some(operands[0]),
        _ => return None,
    };
    Some(Lane::computed(bits, operands).poison_if(match which {
        Abs => b & a.equals(least_signed(width)),
        Ctlz | Cttz => b & !a.is_nonzero(),
        SShlSat | UShlSat => is_too_far(b),
        _ => Term::truth(false),
    }))
}
