//! Integer arithmetic on zero-extended values of up to 128 bits. `None` is poison.

use crate::{Flags, IntPredicate, Intrinsic, Op, low_mask, sign_extend};

fn fits_signed(value: i128, bits: u32) -> bool {
    sign_extend(value as u128, bits) == value
}

/// Whether an `add`, `sub` or `mul` wraps as unsigned, and as signed.
#[inline]
pub fn wraps(op: Op, a: u128, b: u128, bits: u32) -> (bool, bool) {
    let (x, y) = (sign_extend(a, bits), sign_extend(b, bits));
    let (unsigned, signed) = match op {
        Op::Add => (a.checked_add(b), x.checked_add(y)),
        Op::Sub => (a.checked_sub(b), x.checked_sub(y)),
        _ => (a.checked_mul(b), x.checked_mul(y)),
    };
    (
        unsigned.is_none_or(|exact| exact > low_mask(bits)),
        signed.is_none_or(|exact| !fits_signed(exact, bits)),
    )
}

/// A division that is undefined behaviour gives poison too.
#[inline]
pub fn binary(op: Op, flags: Flags, a: u128, b: u128, bits: u32) -> Option<u128> {
    let (x, y, mask) = (sign_extend(a, bits), sign_extend(b, bits), low_mask(bits));
    let broken = |flag, broken: bool| (!(flags.has(flag) && broken)).then_some(());
    if op <= Op::Mul && flags != Flags::NONE {
        let (unsigned, signed) = wraps(op, a, b, bits);
        broken(Flags::NUW, unsigned).and(broken(Flags::NSW, signed))?;
    }
    let result = match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UDiv => broken(Flags::EXACT, a.checked_rem(b)? != 0).map(|()| a / b)?,
        Op::URem => a.checked_rem(b)?,
        Op::SDiv | Op::SRem => {
            let quotient = x.checked_div(y).filter(|&q| fits_signed(q, bits))?;
            broken(Flags::EXACT, x % y != 0)?;
            (if op == Op::SDiv { quotient } else { x % y }) as u128
        }
        Op::Shl | Op::LShr | Op::AShr if b >= bits.into() => return None,
        Op::Shl => {
            let shifted = a << b & mask;
            broken(Flags::NUW, shifted >> b != a)?;
            broken(Flags::NSW, sign_extend(shifted, bits) >> b != x)?;
            shifted
        }
        Op::LShr => broken(Flags::EXACT, a >> b << b != a).map(|()| a >> b)?,
        Op::AShr => broken(Flags::EXACT, a >> b << b != a).map(|()| (x >> b) as u128)?,
        Op::And => a & b,
        Op::Or => broken(Flags::DISJOINT, a & b != 0).map(|()| a | b)?,
        Op::Xor => a ^ b,
        _ => unreachable!("not an integer operation"),
    };
    Some(result & mask)
}

#[inline]
pub fn compare(predicate: IntPredicate, a: u128, b: u128, bits: u32) -> bool {
    use IntPredicate::*;
    let order = match predicate.is_signed() {
        true => sign_extend(a, bits).cmp(&sign_extend(b, bits)),
        false => a.cmp(&b),
    };
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    }
}

/// `trunc`, `zext` or `sext`.
#[inline]
pub fn resize(op: Op, flags: Flags, a: u128, from: u32, to: u32) -> Option<u128> {
    let signed = sign_extend(a, from);
    let broken = flags.has(Flags::NUW) && a > low_mask(to)
        || flags.has(Flags::NSW) && !fits_signed(signed, to)
        || flags.has(Flags::NNEG) && signed < 0;
    let wide = if op == Op::SExt { signed as u128 } else { a };
    (!broken).then_some(wide & low_mask(to))
}

/// An intrinsic whose arguments are integers of `bits` bits, or flags. The outer `None` means
/// that it is no such intrinsic.
#[inline]
pub fn intrinsic(which: Intrinsic, arguments: &[u128], bits: u32) -> Option<Option<u128>> {
    use Intrinsic::*;
    let (a, b) = (*arguments.first()?, arguments.get(1).copied().unwrap_or(0));
    let (x, y, mask) = (sign_extend(a, bits), sign_extend(b, bits), low_mask(bits));
    let (spare, highest) = (128 - bits, (mask >> 1) as i128);
    let clamp = |exact: i128| exact.clamp(!highest, highest) as u128;
    let result = match which {
        Abs if b != 0 && x == !highest => return Some(None),
        Ctlz | Cttz if b != 0 && a == 0 => return Some(None),
        SShlSat | UShlSat if b >= bits.into() => return Some(None),
        Abs => x.unsigned_abs(),
        SMax => x.max(y) as u128,
        SMin => x.min(y) as u128,
        UMax => a.max(b),
        UMin => a.min(b),
        SCmp => return Some(Some(x.cmp(&y) as i128 as u128)),
        UCmp => return Some(Some(a.cmp(&b) as i128 as u128)),
        BitReverse => a.reverse_bits() >> spare,
        BSwap => a.swap_bytes() >> spare,
        CtPop => a.count_ones().into(),
        Ctlz => (a.leading_zeros() - spare).into(),
        Cttz => a.trailing_zeros().min(bits).into(),
        FShl | FShr => match (arguments[2] % u128::from(bits)) as u32 {
            0 if which == FShl => a,
            0 => b,
            by if which == FShl => a << by | b >> (bits - by),
            by => a << (bits - by) | b >> by,
        },
        SAddSat => clamp(x.saturating_add(y)),
        SSubSat => clamp(x.saturating_sub(y)),
        UAddSat => a.saturating_add(b).min(mask),
        USubSat => a.saturating_sub(b),
        SShlSat => {
            binary(Op::Shl, Flags::NSW, a, b, bits)
                .unwrap_or(if x < 0 { !highest } else { highest } as u128)
        }
        UShlSat => binary(Op::Shl, Flags::NUW, a, b, bits).unwrap_or(mask),
        _ => return None,
    };
    Some(Some(result & mask))
}
