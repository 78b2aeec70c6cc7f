//! The facts of a result, from the facts of the operands.

use crate::{Facts, mask, signed};
use ferrocast_ir::{Flags, Intrinsic, Op};

/// The signed bounds of an exact sum, difference or product.
#[inline]
fn exact_signed(op: Op, a: Facts, b: Facts) -> (i128, i128) {
    let [a_min, a_max, b_min, b_max] = [a.min, a.max, b.min, b.max].map(i128::from);
    match op {
        Op::Add => (a_min + b_min, a_max + b_max),
        Op::Sub => (a_min - b_max, a_max - b_min),
        _ => {
            let [p, q, r, s] = [a_min * b_min, a_min * b_max, a_max * b_min, a_max * b_max];
            (p.min(q).min(r.min(s)), p.max(q).max(r.max(s)))
        }
    }
}

/// The flags that an operation on such operands can never violate.
#[inline]
pub fn provable_flags(op: Op, a: Facts, b: Facts, bits: u32) -> Flags {
    let ((a_min, a_max), (_, b_max)) = (a.unsigned(bits), b.unsigned(bits));
    let fits = |exact: Option<u64>| exact.is_some_and(|exact| exact <= mask(bits));
    match op {
        Op::Add | Op::Sub | Op::Mul => {
            let (whole, (min, max)) = (Facts::unknown(bits), exact_signed(op, a, b));
            let unsigned = match op {
                Op::Add => a_max.checked_add(b_max),
                Op::Sub => a_min.checked_sub(b_max),
                _ => a_max.checked_mul(b_max),
            };
            Flags::NUW.when(fits(unsigned))
                | Flags::NSW.when(min >= whole.min.into() && max <= whole.max.into())
        }
        Op::Shl if b_max < bits.into() => {
            let room = bits - b_max as u32;
            Flags::NUW.when(a_max <= mask(room)) | Flags::NSW.when(a.fits_signed(room))
        }
        Op::LShr | Op::AShr => Flags::EXACT.when(b_max <= a.trailing_zeros().into()),
        Op::Or => Flags::DISJOINT.when(a.zeros | b.zeros == mask(bits)),
        _ => Flags::NONE,
    }
}

/// The known bits of `a + b + carry`: a carry into a bit is known where the least and the
/// greatest sum agree on it.
#[inline]
fn sum_bits(a: Facts, b: Facts, carry: u64) -> (u64, u64) {
    let least = a.ones.wrapping_add(b.ones).wrapping_add(carry);
    let greatest = (!a.zeros).wrapping_add(!b.zeros).wrapping_add(carry);
    let carries_differ = (least ^ a.ones ^ b.ones) ^ (greatest ^ a.zeros ^ b.zeros);
    let known = (a.zeros | a.ones) & (b.zeros | b.ones) & !carries_differ;
    (!least & known, least & known)
}

#[inline]
fn with_bounds(
    bits_known: (u64, u64),
    (min, max): (i128, i128),
    no_wrap: bool,
    bits: u32,
) -> Facts {
    let mut facts = Facts::unknown(bits);
    let (least, greatest) = (i128::from(facts.min), i128::from(facts.max));
    if no_wrap || (min >= least && max <= greatest) {
        (facts.min, facts.max) = (
            min.clamp(least, greatest) as i64,
            max.clamp(least, greatest) as i64,
        );
    }
    (facts.zeros, facts.ones) = (bits_known.0 & mask(bits), bits_known.1 & mask(bits));
    facts.settled(bits)
}

fn shift(op: Op, flags: Flags, a: Facts, b: Facts, bits: u32) -> Facts {
    let (least, most) = b.unsigned(bits);
    if least >= bits.into() {
        return Facts::unknown(bits);
    }
    let (least, most) = (least as u32, most.min(u64::from(bits) - 1) as u32);
    let (min, max) = (i128::from(a.min), i128::from(a.max));
    let known = |exact: (u64, u64), loose: u64| if least == most { exact } else { (loose, 0) };
    match op {
        Op::Shl => {
            let low = mask(a.trailing_zeros() + least);
            let bounds = (
                (min << least).min(min << most),
                (max << least).max(max << most),
            );
            with_bounds(
                known((a.zeros << least | low, a.ones << least), low),
                bounds,
                flags.has(Flags::NSW),
                bits,
            )
        }
        Op::LShr => {
            let (zeros, ones) = known((a.zeros >> least, a.ones >> least), 0);
            let (min, max) = a.unsigned(bits);
            Facts {
                zeros,
                ones,
                ..Facts::unknown(bits)
            }
            .and(
                Facts::between_unsigned(min >> most, max >> least, bits),
                bits,
            )
        }
        _ => {
            let moved = |known: u64| (signed(known, bits) >> least) as u64;
            let bounds = (
                (min >> least).min(min >> most),
                (max >> least).max(max >> most),
            );
            with_bounds(
                known((moved(a.zeros), moved(a.ones)), 0),
                bounds,
                false,
                bits,
            )
        }
    }
}

fn division(op: Op, a: Facts, b: Facts, bits: u32) -> Facts {
    let ((a_min, a_max), (b_min, b_max)) = (a.unsigned(bits), b.unsigned(bits));
    let (min, max) = (i128::from(a.min), i128::from(a.max));
    match op {
        Op::UDiv => Facts::between_unsigned(a_min / b_max.max(1), a_max / b_min.max(1), bits),
        Op::SDiv if b.min >= 0 => {
            let least = i128::from(b.min.max(1));
            Facts::between((min / least).min(0), (max / least).max(0), bits)
        }
        Op::SDiv => Facts::unknown(bits),
        _ => {
            let bounded = if op == Op::URem {
                Facts::between_unsigned(0, a_max.min(b_max.saturating_sub(1)), bits)
            } else {
                let limit = (i128::from(b.min).abs().max(i128::from(b.max).abs()) - 1).max(0);
                Facts::between(min.clamp(-limit, 0), max.clamp(0, limit), bits)
            };
            // Taking away multiples of the divisor leaves the bits below its lowest set one.
            let low = mask(b.trailing_zeros());
            bounded.and(Facts::from_bits(a.zeros & low, a.ones & low, bits), bits)
        }
    }
}

#[inline]
pub fn binary_facts(op: Op, flags: Flags, a: Facts, b: Facts, bits: u32) -> Facts {
    let arithmetic =
        |known| with_bounds(known, exact_signed(op, a, b), flags.has(Flags::NSW), bits);
    let bounded = |zeros, ones, min, max| {
        Facts {
            zeros,
            ones,
            min,
            max,
        }
        .settled(bits)
    };
    let whole = Facts::unknown(bits);
    // A bitwise operation cannot disturb the run of sign bits that both operands have.
    let reach =
        mask(64 - ((!a.min).max(!b.min).max(a.max).max(b.max).max(0)).leading_zeros()) as i64;
    match op {
        Op::Add => arithmetic(sum_bits(a, b, 0)),
        Op::Sub => {
            let difference = arithmetic(sum_bits(
                a,
                Facts {
                    zeros: b.ones,
                    ones: b.zeros,
                    ..b
                },
                1,
            ));
            match flags.has(Flags::NUW) && a.is_non_negative() {
                true => difference.and(
                    Facts {
                        min: 0,
                        max: a.max,
                        ..whole
                    },
                    bits,
                ),
                false => difference,
            }
        }
        Op::Mul => arithmetic((
            mask(a.trailing_zeros() + b.trailing_zeros()),
            a.ones & b.ones & 1,
        )),
        Op::And => {
            let limit = |facts: Facts| {
                if facts.is_non_negative() {
                    facts.max
                } else {
                    reach
                }
            };
            bounded(
                a.zeros | b.zeros,
                a.ones & b.ones,
                !reach,
                limit(a).min(limit(b)),
            )
        }
        Op::Or if a.zeros | b.zeros == mask(bits) || flags.has(Flags::DISJOINT) => with_bounds(
            (a.zeros & b.zeros, a.ones | b.ones),
            exact_signed(Op::Add, a, b),
            true,
            bits,
        ),
        Op::Or => bounded(a.zeros & b.zeros, a.ones | b.ones, a.min.min(b.min), reach),
        Op::Xor if b.as_constant() == Some(-1) => bounded(a.ones, a.zeros, !a.max, !a.min),
        Op::Xor => bounded(
            a.zeros & b.zeros | a.ones & b.ones,
            a.zeros & b.ones | a.ones & b.zeros,
            !reach,
            reach,
        ),
        Op::Shl | Op::LShr | Op::AShr => shift(op, flags, a, b, bits),
        _ => division(op, a, b, bits),
    }
}

/// Of `trunc`, `zext` or `sext`.
#[inline]
pub fn resize_facts(op: Op, flags: Flags, a: Facts, from: u32, to: u32) -> Facts {
    let bounds = (a.min.into(), a.max.into());
    match op {
        Op::Trunc => with_bounds((a.zeros, a.ones), bounds, flags.has(Flags::NSW), to),
        Op::SExt => with_bounds(
            (signed(a.zeros, from) as u64, signed(a.ones, from) as u64),
            bounds,
            false,
            to,
        ),
        _ => {
            let (min, max) = a.unsigned(from);
            let max = if flags.has(Flags::NNEG) {
                max.min(mask(from - 1))
            } else {
                max
            };
            with_bounds(
                (a.zeros | !mask(from), a.ones),
                (min.into(), max.into()),
                false,
                to,
            )
        }
    }
}

/// Of an intrinsic on integers of one width; `b` is ignored if it takes one.
pub fn intrinsic_facts(which: Intrinsic, a: Facts, b: Facts, bits: u32) -> Facts {
    let ((a_min, a_max), (b_min, b_max)) = (a.unsigned(bits), b.unsigned(bits));
    let unsigned = |min, max| Facts::between_unsigned(min, max, bits);
    let either = a.or(b);
    match which {
        Intrinsic::SMin => Facts {
            max: a.max.min(b.max),
            ..either
        }
        .settled(bits),
        Intrinsic::SMax => Facts {
            min: a.min.max(b.min),
            ..either
        }
        .settled(bits),
        Intrinsic::UMin => either.and(unsigned(a_min.min(b_min), a_max.min(b_max)), bits),
        Intrinsic::UMax => either.and(unsigned(a_min.max(b_min), a_max.max(b_max)), bits),
        Intrinsic::Abs => unsigned(0, a.min.unsigned_abs().max(a.max.unsigned_abs())),
        Intrinsic::CtPop => unsigned(
            a.ones.count_ones().into(),
            (bits - a.zeros.count_ones()).into(),
        ),
        Intrinsic::Ctlz => {
            let leading = |value: u64| u64::from(value.leading_zeros() - (64 - bits));
            unsigned(leading(a_max), leading(a_min))
        }
        Intrinsic::Cttz => unsigned(
            a.trailing_zeros().into(),
            a.ones.trailing_zeros().min(bits).into(),
        ),
        Intrinsic::USubSat => unsigned(a_min.saturating_sub(b_max), a_max.saturating_sub(b_min)),
        _ => Facts::unknown(bits),
    }
}
