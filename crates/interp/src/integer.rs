//! Integer operations on one lane.

use crate::value::ones;
use crate::{Result, Scalar, State, undefined};
use dashu_int::IBig;
use dashu_int::ops::{Abs, BitTest, UnsignedAbs};
use ferrocast_ir::{Flags, IntPredicate, Intrinsic, Op};

pub fn fits_unsigned(value: &IBig, width: u32) -> bool {
    *value >= IBig::ZERO && value.bit_len() <= width as usize
}

pub fn fits_signed(value: &IBig, width: u32) -> bool {
    let magnitude = if *value < IBig::ZERO { &!value } else { value };
    magnitude.bit_len() < width as usize
}

pub fn saturate(value: IBig, signed: bool, width: u32) -> Scalar {
    let (low, high) = if signed {
        (!ones(width - 1), ones(width - 1))
    } else {
        (IBig::ZERO, ones(width))
    };
    Scalar::wrapped(value.clamp(low, high), width)
}

fn number(value: &Scalar, signed: bool, width: u32) -> IBig {
    if signed {
        value.signed(width)
    } else {
        value.bits.clone()
    }
}

/// The unbounded result of an addition, subtraction, multiplication or left shift.
fn exact(op: Op, signed: bool, width: u32, a: &Scalar, b: &Scalar) -> IBig {
    let x = number(a, signed, width);
    match op {
        Op::Add => x + number(b, signed, width),
        Op::Sub => x - number(b, signed, width),
        Op::Mul => x * number(b, signed, width),
        _ => x << b.low() as usize,
    }
}

pub fn binary(op: Op, flags: Flags, width: u32, a: &Scalar, b: &Scalar) -> Result<Scalar> {
    let (result, broken) = match op {
        Op::Shl | Op::LShr | Op::AShr if b.bits >= width.into() => return Ok(Scalar::POISON),
        Op::Add | Op::Sub | Op::Mul | Op::Shl => {
            let result = exact(op, false, width, a, b);
            let broken = flags.has(Flags::NUW) && !fits_unsigned(&result, width)
                || flags.has(Flags::NSW) && !fits_signed(&exact(op, true, width, a, b), width);
            (result, broken)
        }
        Op::LShr | Op::AShr => {
            let broken = flags.has(Flags::EXACT) && !(&a.bits & ones(b.low() as u32)).is_zero();
            (number(a, op == Op::AShr, width) >> b.low() as usize, broken)
        }
        Op::And => (&a.bits & &b.bits, false),
        Op::Or => (
            &a.bits | &b.bits,
            flags.has(Flags::DISJOINT) && !(&a.bits & &b.bits).is_zero(),
        ),
        Op::Xor => (&a.bits ^ &b.bits, false),
        _ => {
            let signed = matches!(op, Op::SDiv | Op::SRem);
            let (x, y) = (number(a, signed, width), number(b, signed, width));
            if matches!(b.state, State::Poison | State::Undef) {
                return undefined("the divisor is poison or undef");
            } else if y.is_zero() {
                return undefined("division by zero");
            } else if y == IBig::NEG_ONE && (a.is_poison() || !fits_signed(&-&x, width)) {
                return undefined("signed division overflows");
            }
            let broken = flags.has(Flags::EXACT) && !(&x % &y).is_zero();
            (
                if matches!(op, Op::UDiv | Op::SDiv) {
                    x / y
                } else {
                    x % y
                },
                broken,
            )
        }
    };
    Ok(Scalar::wrapped(result, width)
        .depending_on(a)
        .depending_on(b)
        .poison_if(broken))
}

pub fn compare(
    predicate: IntPredicate,
    flags: Flags,
    width: u32,
    a: &Scalar,
    b: &Scalar,
) -> Scalar {
    use IntPredicate::*;
    let signed = matches!(predicate, Sgt | Sge | Slt | Sle);
    let order = number(a, signed, width).cmp(&number(b, signed, width));
    let holds = match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    };
    let broken = flags.has(Flags::SAMESIGN) && is_negative(a, width) != is_negative(b, width);
    Scalar::new(holds)
        .depending_on(a)
        .depending_on(b)
        .poison_if(broken)
}

pub fn is_negative(value: &Scalar, width: u32) -> bool {
    value.bits.bit_len() == width as usize
}

/// The wrapped result and the overflow bit of a `with.overflow` intrinsic.
pub fn with_overflow(intrinsic: Intrinsic, width: u32, a: &Scalar, b: &Scalar) -> [Scalar; 2] {
    use Intrinsic::*;
    let signed = matches!(intrinsic, SAddOverflow | SSubOverflow | SMulOverflow);
    let op = match intrinsic {
        SAddOverflow | UAddOverflow => Op::Add,
        SSubOverflow | USubOverflow => Op::Sub,
        _ => Op::Mul,
    };
    let result = exact(op, signed, width, a, b);
    let fits = if signed {
        fits_signed(&result, width)
    } else {
        fits_unsigned(&result, width)
    };
    [Scalar::wrapped(result, width), Scalar::new(!fits)]
        .map(|part| part.depending_on(a).depending_on(b))
}

/// An intrinsic whose operands have `width` bits, or `None` if it is no integer intrinsic.
pub fn intrinsic(
    intrinsic: Intrinsic,
    width: u32,
    result_width: u32,
    operands: &[&Scalar],
) -> Option<Scalar> {
    use Intrinsic::*;
    let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
    let signed = matches!(intrinsic, SMax | SMin | SCmp | SAddSat | SSubSat | SShlSat);
    let saturated = |op| saturate(exact(op, signed, width, a, b), signed, width).bits;
    let reversed = |unit: usize| {
        let pieces = (0..width as usize)
            .step_by(unit)
            .map(|at| &a.bits >> at & ones(unit as u32));
        pieces.fold(IBig::ZERO, |result, piece| result << unit | piece)
    };
    let result: IBig = match intrinsic {
        Abs if b.is_true() && !fits_signed(&a.signed(width).abs(), width) => {
            return Some(Scalar::POISON);
        }
        Ctlz | Cttz if b.is_true() && a.bits.is_zero() => return Some(Scalar::POISON),
        SShlSat | UShlSat if b.bits >= width.into() => return Some(Scalar::POISON),
        Abs => a.signed(width).abs(),
        SMax | UMax => number(a, signed, width).max(number(b, signed, width)),
        SMin | UMin => number(a, signed, width).min(number(b, signed, width)),
        SCmp | UCmp => (number(a, signed, width).cmp(&number(b, signed, width)) as i8).into(),
        BitReverse => reversed(1),
        BSwap => reversed(8),
        CtPop => (&a.bits).unsigned_abs().count_ones().into(),
        Ctlz => (width as usize - a.bits.bit_len()).into(),
        Cttz => a.bits.trailing_zeros().unwrap_or(width as usize).into(),
        FShl | FShr => {
            let amount = Scalar::new(&operands.get(2)?.bits % IBig::from(width)).low() as usize;
            let pair = &a.bits << width as usize | &b.bits;
            pair >> if intrinsic == FShl {
                width as usize - amount
            } else {
                amount
            }
        }
        SAddSat | UAddSat => saturated(Op::Add),
        SSubSat | USubSat => saturated(Op::Sub),
        SShlSat | UShlSat => saturated(Op::Shl),
        _ => return None,
    };
    let result = Scalar::wrapped(result, result_width);
    Some(
        operands
            .iter()
            .fold(result, |result, operand| result.depending_on(operand)),
    )
}
