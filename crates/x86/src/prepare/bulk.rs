//! Short copies and fills become unaligned accesses, and the rest call the C library.

use super::library;
use ferrocast_ir::{Build, Intrinsic, Op, Outcome, Rewriter, Type, Value};
use smallvec::SmallVec;

const MOST_ACCESSES: u64 = 8;

fn filled(b: &mut Rewriter, byte: Value, ty: Type) -> Value {
    let Some(lanes) = b.module.types.lanes(ty) else {
        let wide = b.resize(byte, ty, false);
        return b.binary_imm(Op::Mul, wide, (u64::MAX / 255).into());
    };
    let empty = b.poison(ty);
    let first = b.insert_lane(empty, byte, 0);
    b.shuffle(first, empty, &vec![0; lanes as usize])
}

/// The last access may overlap the one before it. Everything is read before anything is written.
fn unrolled(b: &mut Rewriter, [to, from]: [Value; 2], length: u64, size: u64, is_fill: bool) {
    let ty = match size {
        ..=8 => b.module.types.int(size as u32 * 8),
        _ => b.module.types.vector(Type::I8, size as u32),
    };
    let offsets = (0..length.div_ceil(size)).map(|at| (at * size).min(length - size) as i64);
    let fill = is_fill.then(|| filled(b, from, ty));
    let read = |offset| {
        fill.unwrap_or_else(|| {
            let address = b.ptr_offset(from, offset);
            b.load(ty, address, 1)
        })
    };
    let values: SmallVec<[Value; 8]> = offsets.clone().map(read).collect();
    for (offset, value) in offsets.zip(values) {
        let address = b.ptr_offset(to, offset);
        b.store(value, address, 1);
    }
}

pub fn expand(b: &mut Rewriter, widest: u8, call: Value, which: Intrinsic) -> Outcome {
    let (operands, is_fill) = (b.operands(call), which.is_memory_fill());
    let (to, from) = (operands[0], operands[1]);
    let is_volatile = b.module.as_int(operands[3]) != Some(0);
    let is_flat = b.ty(to) == Type::PTR && (is_fill || b.ty(from) == Type::PTR);
    let name = match (b.module.as_int(operands[2]), which) {
        (Some(0), _) => return Outcome::Remove,
        (Some(length), _)
            if !is_volatile && length <= (MOST_ACCESSES * u64::from(widest)).into() =>
        {
            let size = (1u64 << length.ilog2()).min(widest.into());
            unrolled(b, [to, from], length as u64, size, is_fill);
            return Outcome::Remove;
        }
        (_, Intrinsic::MemCpy | Intrinsic::MemMove | Intrinsic::MemSet) if is_flat => which.name(),
        _ => return Outcome::Keep,
    };
    let from = if is_fill {
        b.resize(from, Type::I32, false)
    } else {
        from
    };
    let length = b.resize(operands[2], Type::I64, false);
    library::call(b, name, Type::PTR, &[to, from, length]);
    Outcome::Remove
}
