//! Splits scalar loads and stores that are too wide, of an odd size or not aligned.

use crate::Machine;
use ferrocast_analysis::accessed_type;
use ferrocast_ir::{
    Attachments, Build, Diagnostic, Inst, Op, Ordering, Outcome, Rewriter, Type, TypeKind, Value,
    align_at,
};

pub fn split(
    b: &mut Rewriter,
    machine: &dyn Machine,
    access: Value,
) -> Result<Outcome, Diagnostic> {
    let (inst, ty) = (b.body[access], accessed_type(b.module, b.body, access));
    if !matches!(
        b.module.types[ty],
        TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_)
    ) {
        return Ok(Outcome::Keep);
    }
    let bits = b.module.bit_size(ty);
    let size = bits.div_ceil(8);
    let is_atomic = inst.access().ordering != Ordering::NotAtomic;
    let space = b
        .module
        .types
        .space(b.ty(b.body.address(access)))
        .unwrap_or(0);
    let usable = |align| {
        if is_atomic {
            align
        } else {
            machine.usable_alignment(space, align)
        }
    };
    if matches!(bits, 8 | 16 | 32 | 64) && usable(inst.align()) >= size {
        return Ok(Outcome::Keep);
    }
    if is_atomic {
        let message = "an atomic access must be of at most 8 bytes and aligned to its size";
        return Err(Diagnostic::new(inst.origin, message));
    }
    let (address, int) = (b.body.address(access), b.bits_type(ty));
    let padded = b.module.types.int(size as u32 * 8);
    let mut whole = match inst.op {
        Op::Store => {
            let number = b.as_bits(b.body.operand(access, 0));
            b.resize(number, padded, false)
        }
        _ => b.int(padded, 0),
    };
    let mut offset = 0;
    while offset < size {
        let align = align_at(inst.align(), offset);
        let length = usable(align)
            .min(1 << (size - offset).ilog2())
            .min(machine.widest_access());
        let word = b.module.types.int(length.min(8) as u32 * 8);
        let words = length.div_ceil(8) as u32;
        let moved = if words > 1 {
            b.module.types.vector(word, words)
        } else {
            word
        };
        let address = b.ptr_offset(address, offset as i64);
        let part = Inst {
            attachments: Attachments::NONE,
            ..inst.with_align(length.min(align))
        };
        let position = |at: u32| i128::from(offset * 8) + i128::from(at * 64);
        if inst.op == Op::Store {
            let cut = |at| {
                let shifted = b.binary_imm(Op::LShr, whole, position(at));
                b.resize(shifted, word, false)
            };
            let pieces: Vec<Value> = (0..words).map(cut).collect();
            let value = if words > 1 {
                b.compose(moved, &pieces)
            } else {
                pieces[0]
            };
            b.insert(
                Inst {
                    ty: Type::VOID,
                    ..part
                },
                &[value, address],
            );
        } else {
            let loaded = b.insert(Inst { ty: moved, ..part }, &[address]);
            for at in 0..words {
                let piece = if words > 1 {
                    b.extract_lane(loaded, at)
                } else {
                    loaded
                };
                let piece = b.resize(piece, padded, false);
                let piece = b.binary_imm(Op::Shl, piece, position(at));
                whole = b.binary(Op::Or, whole, piece);
            }
        }
        offset += length;
    }
    if inst.op == Op::Store {
        return Ok(Outcome::Remove);
    }
    let number = b.resize(whole, int, false);
    Ok(Outcome::Replace(b.reinterpret(number, ty)))
}
