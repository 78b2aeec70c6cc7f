//! Expansions of intrinsics that serve scalars and vectors alike.

use super::Processor;
use ferrocast_ir::{Build, Flags, FloatPredicate, Intrinsic, Op, Rewriter, Type, Value};
use ferrocast_target::x86::Features;

/// The low and the high `width` bits of every group of twice as many, both in the low place.
fn halves(b: &mut Rewriter, x: Value, width: u8) -> [Value; 2] {
    let high = b.binary_imm(Op::LShr, x, width.into());
    [x, high].map(|half| b.binary_imm(Op::And, half, (u64::MAX / ((1 << width) + 1)).into()))
}

fn count_ones(b: &mut Rewriter, mut x: Value, bits: u32) -> Value {
    for width in [1, 2, 4] {
        let [low, high] = halves(b, x, width);
        x = b.binary(Op::Add, low, high);
    }
    let sums = b.binary_imm(Op::Mul, x, (u64::MAX / 255).into());
    b.binary_imm(Op::LShr, sums, i128::from(bits) - 8)
}

fn reverse_bits(b: &mut Rewriter, mut x: Value, bits: u32) -> Value {
    if bits > 8 {
        x = b.intrinsic(Intrinsic::BSwap, &[x]);
    }
    for width in [4, 2, 1] {
        let [low, high] = halves(b, x, width);
        let raised = b.binary_imm(Op::Shl, low, width.into());
        x = b.binary(Op::Or, raised, high);
    }
    x
}

/// The minima and maxima that put -0 below +0.
fn extreme(b: &mut Rewriter, which: Intrinsic, flags: Flags, [x, y]: [Value; 2]) -> Value {
    use Intrinsic::*;
    let (ty, is_least) = (b.ty(x), matches!(which, Minimum | MinimumNum));
    let mut result = b.intrinsic_with(
        if is_least { MinNum } else { MaxNum },
        flags | Flags::NSZ,
        ty,
        &[x, y],
    );
    if !flags.has(Flags::NSZ) {
        let [x_bits, y_bits] = [x, y].map(|value| b.as_bits(value));
        let either = b.binary(if is_least { Op::Or } else { Op::And }, x_bits, y_bits);
        let (either, is_tie) = (b.reinterpret(either, ty), b.fcmp(FloatPredicate::Oeq, x, y));
        result = b.select(is_tie, either, result);
    }
    if flags.has(Flags::NNAN) {
        return result;
    }
    let tested = if matches!(which, Minimum | Maximum) {
        [x, y]
    } else {
        [result; 2]
    };
    let (is_nan, nan) = (
        b.fcmp(FloatPredicate::Uno, tested[0], tested[1]),
        b.float(ty, f64::NAN),
    );
    b.select(is_nan, nan, result)
}

pub fn intrinsic(b: &mut Rewriter, cpu: Processor, call: Value, which: Intrinsic) -> Option<Value> {
    use Intrinsic::*;
    let (inst, operands) = (b.body[call], b.operands(call));
    let (x, lane) = (operands[0], b.module.types.scalar(inst.ty));
    let is_vector = lane != inst.ty;
    Some(match (which, lane) {
        (CtPop, _) if !is_vector && cpu.has(Features::POPCNT) => return None,
        (CtPop, Type::I8 | Type::I16 | Type::I32 | Type::I64) => count_ones(b, x, b.width(lane)),
        (BitReverse, Type::I8 | Type::I16 | Type::I32 | Type::I64) => {
            reverse_bits(b, x, b.width(lane))
        }
        (Minimum | Maximum | MinimumNum | MaximumNum, Type::FLOAT | Type::DOUBLE) => {
            extreme(b, which, inst.flags, [x, operands[1]])
        }
        (FMulAdd, Type::FLOAT | Type::DOUBLE) if cpu.has(Features::FMA) => {
            b.intrinsic_with(Fma, inst.flags, inst.ty, &operands[..3])
        }
        (FMulAdd, Type::FLOAT | Type::DOUBLE) => {
            let product = b.binary_with(Op::FMul, inst.flags, x, operands[1]);
            b.binary_with(Op::FAdd, inst.flags, product, operands[2])
        }
        (Round, Type::FLOAT | Type::DOUBLE) if is_vector => {
            // Adding a full half would round the float just below it up to one.
            let precision = b.module.types.float_format(lane)?.precision();
            let almost_half = b.float(inst.ty, 0.5 - 0.5f64.powi(precision as i32 + 1));
            let nudge = b.intrinsic(CopySign, &[almost_half, x]);
            let moved = b.binary(Op::FAdd, x, nudge);
            b.intrinsic(Trunc, &[moved])
        }
        _ => return None,
    })
}
