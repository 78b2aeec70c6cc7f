//! Builds the atomic operations that a machine lacks from compare-and-swap.

use crate::Machine;
use ferrocast_analysis::underlying_object;
use ferrocast_ir::{
    Access, Build, Diagnostic, Flags, Inst, IntPredicate, Intrinsic, Op, Ordering, Outcome,
    Rewriter, RmwOp, Type, Value,
};
use ferrocast_target::Arch;

/// What an update leaves in memory.
fn updated(b: &mut Rewriter, operation: RmwOp, old: Value, operand: Value) -> Value {
    let mut call = |which| b.intrinsic(which, &[old, operand]);
    let op = match operation {
        RmwOp::Xchg => return operand,
        RmwOp::Max => return call(Intrinsic::SMax),
        RmwOp::Min => return call(Intrinsic::SMin),
        RmwOp::UMax => return call(Intrinsic::UMax),
        RmwOp::UMin => return call(Intrinsic::UMin),
        RmwOp::FMax => return call(Intrinsic::MaxNum),
        RmwOp::FMin => return call(Intrinsic::MinNum),
        RmwOp::FMaximum => return call(Intrinsic::Maximum),
        RmwOp::FMinimum => return call(Intrinsic::Minimum),
        RmwOp::USubSat => return call(Intrinsic::USubSat),
        RmwOp::Add => Op::Add,
        RmwOp::Sub => Op::Sub,
        RmwOp::And => Op::And,
        RmwOp::Or => Op::Or,
        RmwOp::Xor => Op::Xor,
        RmwOp::FAdd => Op::FAdd,
        RmwOp::FSub => Op::FSub,
        RmwOp::Nand => {
            let both = b.binary(Op::And, old, operand);
            return b.not(both);
        }
        RmwOp::UIncWrap => {
            let wraps = b.icmp(IntPredicate::Uge, old, operand);
            let (zero, next) = (b.int_like(old, 0), b.binary_imm(Op::Add, old, 1));
            return b.select(wraps, zero, next);
        }
        RmwOp::UDecWrap => {
            let previous = b.binary_imm(Op::Add, old, -1);
            return b.intrinsic(Intrinsic::UMin, &[previous, operand]);
        }
        RmwOp::USubCond => {
            let (fits, less) = (
                b.icmp(IntPredicate::Uge, old, operand),
                b.binary(Op::Sub, old, operand),
            );
            return b.select(fits, less, old);
        }
    };
    b.binary(op, old, operand)
}

/// Gives the old value, after storing `update` of it without any other thread in between.
fn swap_loop(
    b: &mut Rewriter,
    inst: Inst,
    mut address: Value,
    ty: Type,
    update: impl Fn(&mut Rewriter, Value) -> Value,
) -> Value {
    let bits = b.module.bit_size(ty) as u32;
    let (field, word) = (b.module.types.int(bits), b.module.types.int(bits.max(32)));
    let mut shift = b.int(word, 0);
    if bits < 32 && inst.align() < 4 {
        let offset_type = b.offset_type(b.ty(address));
        let number = b.cast(Op::PtrToInt, address, offset_type);
        let byte = b.binary_imm(Op::And, number, 3);
        let back = b.negate(byte);
        address = b.ptr_add(address, back, Flags::NONE);
        let byte = b.resize(byte, word, false);
        shift = b.binary_imm(Op::Shl, byte, 3);
    }
    let (access, align) = (inst.access(), u64::from(bits.max(32) / 8));
    let ordering = match (access.ordering, access.failure_ordering) {
        (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
        (success, failure) => success.max(failure),
    };
    let access = Access {
        ordering,
        failure_ordering: Ordering::Monotonic,
        weak: false,
        ..access
    };
    let first = b.load(word, address, align);
    let [_, old] = {
        let unset = b.undef(ty);
        b.repeat([first, unset], |b, [seen, _]| {
            let moved = b.binary(Op::LShr, seen, shift);
            let old_bits = b.resize(moved, field, false);
            let old = b.reinterpret(old_bits, ty);
            let new = update(b, old);
            let mut new = b.reinterpret(new, field);
            if field != word {
                let change = b.binary(Op::Xor, old_bits, new);
                let change = b.resize(change, word, false);
                let change = b.binary(Op::Shl, change, shift);
                new = b.binary(Op::Xor, seen, change);
            }
            let pair = b.module.types.literal_struct(&[word, Type::I1], false);
            let swap = Inst::new(Op::CmpXchg, pair)
                .with_align(align)
                .with_aux(access.pack());
            let outcome = b.insert(swap, &[address, seen, new]);
            let (found, swapped) = (
                b.extract_value(outcome, &[0]),
                b.extract_value(outcome, &[1]),
            );
            ([found, old], b.not(swapped))
        })
    };
    old
}

pub fn expand(
    b: &mut Rewriter,
    arch: Arch,
    machine: &dyn Machine,
    value: Value,
) -> Result<Outcome, Diagnostic> {
    let (inst, operands) = (b.body[value], b.operands(value));
    let (address, operand) = (operands[0], operands[1]);
    let (ty, operation) = (
        b.ty(operand),
        (inst.op == Op::AtomicRmw).then(|| inst.access().operation),
    );
    let size = b.module.store_size(ty);
    if inst.align() < size || !size.is_power_of_two() {
        return Err(Diagnostic::new(
            inst.origin,
            "an atomic operation must be aligned to its size",
        ));
    }
    let word = b.module.types.int(size.max(4) as u32 * 8);
    let object = underlying_object(b.module, b.body, address);
    let is_private = [address, object]
        .iter()
        .any(|&pointer| b.module.types.space(b.ty(pointer)) == arch.stack_space());
    if !is_private {
        let space = b.module.types.space(b.ty(address)).unwrap_or(0);
        if machine.has_atomic(operation, ty)
            && (operation.is_none() || machine.reaches_memory(b.module, &inst, space))
        {
            return Ok(Outcome::Keep);
        }
        if operation == Some(RmwOp::Sub) && machine.has_atomic(Some(RmwOp::Add), ty) {
            let access = Access {
                operation: RmwOp::Add,
                ..inst.access()
            };
            let negated = b.negate(operand);
            return Ok(Outcome::Replace(
                b.insert(inst.with_aux(access.pack()), &[address, negated]),
            ));
        }
        if !machine.has_atomic(None, word) {
            let message = format!("this chip has no atomic operations on {size} bytes");
            return Err(Diagnostic::new(inst.origin, message));
        }
    }
    let update = |b: &mut Rewriter, old| match operation {
        Some(operation) => updated(b, operation, old, operand),
        None => {
            let matches = b.icmp(IntPredicate::Eq, old, operand);
            b.select(matches, operands[2], old)
        }
    };
    let old = if is_private {
        let old = b.load(ty, address, size);
        let new = update(b, old);
        b.store(new, address, size);
        old
    } else {
        swap_loop(b, inst, address, ty, update)
    };
    if operation.is_some() {
        return Ok(Outcome::Replace(old));
    }
    let swapped = b.icmp(IntPredicate::Eq, old, operand);
    Ok(Outcome::Replace(b.compose(inst.ty, &[old, swapped])))
}
