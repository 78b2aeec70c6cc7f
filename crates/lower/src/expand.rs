//! Replaces a scalar operation that the machine lacks by simpler ones.

mod access;
mod convert;
mod float;
mod integer;

use crate::{Machine, Operation, wide};
use ferrocast_analysis::flatten_address;
use ferrocast_ir::{
    Build, Diagnostic, Flags, FloatFormat, IntPredicate, Intrinsic, Op, Outcome, Rewriter, Type,
    TypeKind, Value,
};

pub fn expand(
    b: &mut Rewriter,
    machine: &dyn Machine,
    value: Value,
) -> Result<Outcome, Diagnostic> {
    let inst = b.body[value];
    let Some(&first) = b.body.operands(value).first() else {
        return Ok(Outcome::Keep);
    };
    if machine.keeps(b.module, b.body, value) {
        return Ok(Outcome::Keep);
    }
    let ty = b.ty(first);
    wide::check_width(b, value, inst.ty)?;
    wide::check_width(b, value, ty)?;
    if let Some(outcome) = machine.expand(b, value) {
        return Ok(outcome);
    }
    let operation = match inst.op {
        Op::Load | Op::Store => return access::split(b, machine, value),
        Op::GetElementPtr => return Ok(flatten_address(b, value).into()),
        Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr => {
            return Ok(resize_pointer_cast(b, value, first).into());
        }
        Op::Switch => return Ok(narrow_switch(b, value, first)),
        Op::FpTrunc | Op::FpExt | Op::FpToUi | Op::FpToSi | Op::UiToFp | Op::SiToFp => {
            return Ok(convert::expand(b, machine, inst.op, first, inst.ty).into());
        }
        Op::Call => match b.module.intrinsic_of(b.body, value) {
            Some(Intrinsic::Other) => return Ok(convert::half_bits(b, value).into()),
            None => return Ok(Outcome::Keep),
            Some(which) => match without_code(b, which, value) {
                Outcome::Keep if which.is_lanewise() => Operation::Intrinsic(which),
                outcome => return Ok(outcome),
            },
        },
        op if op <= Op::FNeg || matches!(op, Op::ICmp | Op::FCmp) => Operation::Plain(op),
        _ => return Ok(Outcome::Keep),
    };
    if machine.supports(b.module, operation, inst.flags, ty) {
        return Ok(Outcome::Keep);
    }
    let mut operands = b.operands(value);
    if inst.op == Op::Call {
        operands.truncate(b.module.arguments(b.body, value).len());
    }
    Ok(match b.module.types[ty] {
        TypeKind::Int(bits) => integer::expand(b, operation, &inst, &operands, bits).into(),
        TypeKind::Float(format) => {
            float::expand(b, machine, operation, &inst, &operands, format).into()
        }
        _ => Outcome::Keep,
    })
}

/// Expands an intrinsic on integer vectors, if that takes no branch and no other width.
pub fn expand_in_every_lane(b: &mut Rewriter, which: Intrinsic, call: Value) -> Option<Value> {
    use Intrinsic::*;
    if matches!(
        which,
        CtPop | Ctlz | BSwap | BitReverse | SMulOverflow | UMulOverflow
    ) {
        return None;
    }
    let (inst, operands) = (b.body[call], b.operands(call));
    let arguments = &operands[..b.module.arguments(b.body, call).len()];
    let bits = b.width(b.ty(operands[0]));
    integer::expand(b, Operation::Intrinsic(which), &inst, arguments, bits)
}

/// Whether a format is one of those of at most 64 bits, which have expansions.
fn is_native(format: FloatFormat) -> bool {
    format.bits() <= 64
}

/// Intrinsics that only inform the optimizer, or only move bits.
fn without_code(b: &mut Rewriter, which: Intrinsic, call: Value) -> Outcome {
    use Intrinsic::*;
    let (ty, operands) = (b.body[call].ty, b.operands(call));
    Outcome::Replace(match which {
        Expect | ExpectWithProbability => operands[0],
        IsConstant => b.int(ty, b.module.as_splat_bits(operands[0]).is_some().into()),
        ObjectSize => b.int(
            ty,
            if b.module.as_int(operands[1]) == Some(0) {
                -1
            } else {
                0
            },
        ),
        InvariantStart => b.undef(ty),
        InvariantEnd | NoAliasScopeDecl | Assume | DoNothing | SideEffect | Prefetch | VaEnd => {
            return Outcome::Remove;
        }
        PtrMask => {
            let bits = b.as_bits(operands[0]);
            let cleared = b.not(operands[1]);
            let cleared = b.resize(cleared, b.ty(bits), false);
            let excess = b.binary(Op::And, bits, cleared);
            let back = b.negate(excess);
            b.ptr_add(operands[0], back, Flags::NONE)
        }
        _ => return Outcome::Keep,
    })
}

fn resize_pointer_cast(b: &mut Rewriter, cast: Value, source: Value) -> Option<Value> {
    let (op, to) = (b.body[cast].op, b.body[cast].ty);
    if b.module.bit_size(to) == b.module.bit_size(b.ty(source)) {
        return None;
    }
    if op == Op::IntToPtr {
        let exact = b.bits_type(to);
        let number = b.resize(source, exact, false);
        return Some(b.cast(op, number, to));
    }
    let number = b.as_bits(source);
    Some(b.resize(number, to, false))
}

/// A switch on a boolean or a wide integer becomes one on the number of the matching case.
fn narrow_switch(b: &mut Rewriter, switch: Value, selector: Value) -> Outcome {
    if (2..=64).contains(&b.width(b.ty(selector))) {
        return Outcome::Keep;
    }
    let mut number = b.int(Type::I32, 0);
    for at in (2..b.body.operands(switch).len()).step_by(2) {
        let matches = b.icmp(IntPredicate::Eq, selector, b.body.operand(switch, at));
        let own = b.int(Type::I32, at as i128);
        number = b.select(matches, own, number);
        b.body.operands_mut(switch)[at] = own;
    }
    b.body.operands_mut(switch)[0] = number;
    // Counting as a change has the new comparisons looked at in the next round.
    b.placed.push(switch);
    Outcome::Remove
}
