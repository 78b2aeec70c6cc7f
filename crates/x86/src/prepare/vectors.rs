//! Rewrites vector operations that the processor lacks as ones that it has, on whole vectors.

use super::whole::is_selected;
use super::{MULTIPLY_HIGH, Processor, expansions, named};
use crate::shape::Kind;
use ferrocast_ir::{
    Build, Flags, Inst, IntPredicate, Intrinsic, Op, Outcome, POISON_LANE, Rewriter, Type, Value,
};
use ferrocast_lower::{Operation, divide_by_constant, expand_in_every_lane, reduction_step};
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

/// Does an instruction on lanes of another type, to which `widen` converts.
fn promoted(b: &mut Rewriter, value: Value, lane: Type, widen: [Op; 2], narrow: Op) -> Value {
    let (inst, mut operands) = (b.body[value], b.operands(value));
    let wide = b.module.types.with_scalar(inst.ty, lane);
    for (operand, op) in operands.iter_mut().zip(widen) {
        *operand = b.cast(op, *operand, wide);
    }
    if inst.op == Op::FCmp {
        return b.insert(inst, &operands);
    }
    let flags = inst.flags & Flags::FAST.without(Flags::CONTRACT);
    let result = b.insert(
        Inst {
            ty: wide,
            flags,
            ..inst
        },
        &operands,
    );
    b.cast(narrow, result, inst.ty)
}

/// Booleans lie in memory as the bits of an integer.
pub fn boolean_access(b: &mut Rewriter, cpu: Processor, access: Value) -> Option<Outcome> {
    let ty = ferrocast_analysis::accessed_type(b.module, b.body, access);
    let Kind::Mask(count) = cpu.kind(b.module, ty) else {
        return None;
    };
    let (inst, address) = (b.body[access], b.body.address(access));
    let int = b.module.types.int(count);
    if inst.op == Op::Load {
        let bits = b.insert(Inst { ty: int, ..inst }, &[address]);
        return Some(Outcome::Replace(b.cast(Op::BitCast, bits, ty)));
    }
    let bits = b.cast(Op::BitCast, b.body.operand(access, 0), int);
    b.insert(inst, &[bits, address]);
    Some(Outcome::Remove)
}

pub fn instruction(b: &mut Rewriter, cpu: Processor, value: Value) -> Outcome {
    use Op::*;
    let inst = b.body[value];
    if !inst.op.is_binary() && inst.op != FCmp {
        return Outcome::Keep;
    }
    let ty = b.ty(b.body.operand(value, 0));
    let Kind::Vector(shape) = cpu.kind(b.module, ty) else {
        return Outcome::Keep;
    };
    if is_selected(cpu, b.module, b.body, value) {
        return Outcome::Keep;
    }
    let extension = if matches!(inst.op, AShr | SDiv | SRem) {
        SExt
    } else {
        ZExt
    };
    let is_by_constant = b.module.as_splat_bits(b.body.operand(value, 1)).is_some();
    Outcome::Replace(match inst.op {
        Shl | LShr | AShr if cpu.has(Features::AVX2) => {
            let lane = if cpu.has(Features::AVX512) {
                Type::I16
            } else {
                Type::I32
            };
            promoted(b, value, lane, [extension, ZExt], Trunc)
        }
        UDiv | SDiv | URem | SRem if shape.lane == 1 && is_by_constant => {
            promoted(b, value, Type::I16, [extension; 2], Trunc)
        }
        UDiv | SDiv | URem | SRem => return divide_by_constant(b, value, MULTIPLY_HIGH).into(),
        FAdd | FSub | FMul | FDiv | FCmp
            if b.module.types.scalar(ty) == Type::HALF && cpu.has(Features::F16C) =>
        {
            promoted(b, value, Type::FLOAT, [FpExt; 2], FpTrunc)
        }
        _ => return Outcome::Keep,
    })
}

fn apply(b: &mut Rewriter, step: Operation, flags: Flags, operands: [Value; 2]) -> Value {
    match step {
        Operation::Plain(op) => b.binary_with(op, flags, operands[0], operands[1]),
        Operation::Intrinsic(which) => b.intrinsic_with(which, flags, b.ty(operands[0]), &operands),
    }
}

/// Joins the halves of a vector until one lane is left.
fn reduce(
    b: &mut Rewriter,
    step: Operation,
    flags: Flags,
    arguments: &[Value],
    count: u32,
) -> Value {
    let (&(mut vector), start) = arguments.split_last().expect("a vector");
    let mut width = count;
    while width > 1 {
        width /= 2;
        let halves = [0, width].map(|first| {
            let mut lanes: SmallVec<[u32; 16]> = (first..first + width).collect();
            lanes.resize(lanes.len().max(2), POISON_LANE);
            b.shuffle(vector, vector, &lanes)
        });
        vector = apply(b, step, flags, halves);
    }
    let total = b.extract_lane(vector, 0);
    start
        .iter()
        .fold(total, |total, &start| apply(b, step, flags, [start, total]))
}

fn reduce_booleans(b: &mut Rewriter, which: Intrinsic, mask: Value, count: u32) -> Value {
    use Intrinsic::*;
    let int = b.module.types.int(count);
    let bits = b.cast(Op::BitCast, mask, int);
    match which {
        ReduceOr | ReduceUMax | ReduceSMin => b.icmp_imm(IntPredicate::Ne, bits, 0),
        ReduceAdd | ReduceXor => {
            let ones = b.intrinsic(CtPop, &[bits]);
            b.resize(ones, Type::I1, false)
        }
        _ => b.icmp_imm(IntPredicate::Eq, bits, -1),
    }
}

fn swap_bytes(b: &mut Rewriter, vector: Value, lane: u32, bytes: u32) -> Value {
    let ty = b.module.types.vector(Type::I8, bytes);
    let flat = b.cast(Op::BitCast, vector, ty);
    let order: Vec<u32> = (0..bytes).map(|at| at ^ (lane - 1)).collect();
    let swapped = b.shuffle(flat, flat, &order);
    b.cast(Op::BitCast, swapped, b.ty(vector))
}

/// `llvm.masked.compressstore` or `llvm.masked.expandload`, where the processor lacks them.
fn step_through_memory(b: &mut Rewriter, cpu: Processor, call: Value) -> Option<Outcome> {
    let name = b.module.name_of(b.module.direct_callee(b.body, call)?);
    let is_load = name.starts_with(b"llvm.masked.expandload.");
    (is_load || name.starts_with(b"llvm.masked.compressstore.")).then_some(())?;
    let (mut data, mut address, mask) = match *b.module.arguments(b.body, call) {
        [address, mask, data] if is_load && b.ty(data) == b.body[call].ty => (data, address, mask),
        [data, address, mask] if !is_load && b.body[call].ty == Type::VOID => (data, address, mask),
        _ => return None,
    };
    let Kind::Vector(shape) = cpu.kind(b.module, b.ty(data)) else {
        return None;
    };
    let is_typed =
        b.ty(address) == Type::PTR && cpu.kind(b.module, b.ty(mask)) == Kind::Mask(shape.count);
    (is_typed && !cpu.compresses(shape)).then_some(())?;
    for at in 0..shape.count {
        let (is_active, old) = (b.extract_lane(mask, at), b.extract_lane(data, at));
        let [next, lane] = b.when(is_active, [address, old], |b| {
            let next = b.ptr_offset(address, shape.lane.into());
            if is_load {
                return [next, b.load(b.ty(old), address, 1)];
            }
            b.store(old, address, 1);
            [next, old]
        });
        address = next;
        if is_load {
            data = b.insert_lane(data, lane, at);
        }
    }
    Some(if is_load {
        Outcome::Replace(data)
    } else {
        Outcome::Remove
    })
}

pub fn call(b: &mut Rewriter, cpu: Processor, call: Value, which: Intrinsic) -> Outcome {
    use Intrinsic::*;
    let inst = b.body[call];
    let arguments: SmallVec<[Value; 4]> = b.module.arguments(b.body, call).into();
    if which == Other {
        return (named::rewrite(b, cpu, call).or_else(|| step_through_memory(b, cpu, call)))
            .unwrap_or(Outcome::Keep);
    }
    if let (Some(step), Some(&vector)) = (reduction_step(which), arguments.last()) {
        let may_regroup =
            !matches!(which, ReduceFAdd | ReduceFMul) || inst.flags.has(Flags::REASSOC);
        return Outcome::Replace(match cpu.kind(b.module, b.ty(vector)) {
            Kind::Mask(count @ ..=64) => reduce_booleans(b, which, vector, count),
            Kind::Vector(shape) if shape.count.is_power_of_two() && may_regroup => {
                reduce(b, step, inst.flags & Flags::FAST, &arguments, shape.count)
            }
            _ => return Outcome::Keep,
        });
    }
    let Kind::Vector(shape) = cpu.kind(b.module, inst.ty) else {
        return Outcome::Keep;
    };
    if is_selected(cpu, b.module, b.body, call) {
        return Outcome::Keep;
    }
    Outcome::from(match which {
        BSwap => Some(swap_bytes(
            b,
            arguments[0],
            shape.lane.into(),
            shape.bytes(),
        )),
        UAddSat | USubSat => {
            let (x, y) = (arguments[0], arguments[1]);
            let (room, op) = if which == UAddSat {
                (b.not(x), Op::Add)
            } else {
                (x, Op::Sub)
            };
            let step = b.intrinsic(UMin, &[room, y]);
            Some(b.binary(op, x, step))
        }
        SAddSat | SSubSat | SShlSat | UShlSat | FShl | FShr | Cttz => {
            expand_in_every_lane(b, which, call)
        }
        _ => expansions::intrinsic(b, cpu, call, which),
    })
}
