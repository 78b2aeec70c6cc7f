//! Turns the `memcpy`s and `memset`s of allocas that can be split into loads and stores.

use super::pieces::from_bits;
use super::survey::{Leaf, Leaves, Survey, has_plain_bits};
use crate::manager::Function;
use ferrocast_ir::{
    AttributeKind, Build, Intrinsic, Module, Op, Outcome, Rewriter, Slot, Type, Value, align_at,
};

/// A longer copy stays, and so does its alloca.
const MOST_CHUNKS: usize = 256;
const LARGEST_CHUNK: u64 = 4096;

/// The parts of a call's bytes in the types that they are otherwise accessed or declared with.
fn chunks(
    b: &mut Rewriter,
    survey: &Survey,
    leaves: &mut Leaves,
    ends: &[Value],
    length: u64,
    align: u64,
) -> Option<Vec<Leaf>> {
    let (mut accessed, mut declared) = (Vec::new(), Vec::new());
    for pointer in ends.iter().filter_map(|&end| survey.pointer(end)) {
        let candidate = &survey.candidates[pointer.candidate as usize];
        let relative = |(offset, ty): Leaf| Some((offset.checked_sub(pointer.offset.into())?, ty));
        accessed.extend(
            survey
                .slices_of(pointer.candidate)
                .iter()
                .filter_map(|slice| relative((slice.start.into(), slice.ty))),
        );
        let own = leaves.of(b.module, candidate.ty);
        declared.extend(
            own.iter()
                .flat_map(|own| own.iter())
                .filter(|leaf| leaf.1 != Type::I8)
                .filter_map(|&leaf| relative(leaf)),
        );
    }
    for list in [&mut accessed, &mut declared] {
        // A type with padding would not copy every bit.
        list.retain(|&(offset, ty)| {
            offset < length
                && b.module.store_size(ty) <= LARGEST_CHUNK
                && b.module.bit_size(ty) == b.module.store_size(ty) * 8
                && has_plain_bits(b.module, ty)
        });
        list.sort_by_key(|&(offset, ty)| (offset, b.module.store_size(ty)));
    }
    let (mut chunks, mut offset) = (Vec::new(), 0);
    while offset < length {
        let next = |list: &[Leaf]| {
            list.get(list.partition_point(|leaf| leaf.0 < offset))
                .copied()
        };
        let fits =
            |leaf: &Leaf, end| leaf.0 == offset && offset + b.module.store_size(leaf.1) <= end;
        let gap_end = accessed
            .get(accessed.partition_point(|leaf| leaf.0 <= offset))
            .map_or(length, |leaf| leaf.0);
        let known = next(&accessed)
            .filter(|leaf| fits(leaf, length))
            .or(next(&declared).filter(|leaf| fits(leaf, gap_end)));
        let ty = known.map(|leaf| leaf.1).unwrap_or_else(|| {
            let end = next(&declared)
                .map(|leaf| leaf.0)
                .filter(|&start| start > offset)
                .map_or(gap_end, |start| start.min(gap_end));
            b.module.types.int(
                align_at(align.clamp(4, 8), offset).min(1 << (end - offset).ilog2()) as u32 * 8,
            )
        });
        chunks.push((offset, ty));
        offset += b.module.store_size(ty);
        (chunks.len() <= MOST_CHUNKS).then_some(())?;
    }
    Some(chunks)
}

pub fn is_bytes(module: &Module, ty: Type) -> bool {
    module.types.scalar(ty) == Type::I8 && module.types.lanes(ty).is_some()
}

fn filled(b: &mut Rewriter, byte: Value, ty: Type) -> Value {
    let size = b.module.store_size(ty);
    if b.module.as_int(byte) == Some(0) {
        return b.module.zero(ty).into();
    }
    let whole = b.module.types.int(size as u32 * 8);
    let (wide, ones) = (
        b.resize(byte, whole, false),
        b.module.wide_int(
            whole,
            &vec![u64::MAX / 255; size.div_ceil(8) as usize],
            false,
        ),
    );
    let bits = if size == 1 {
        wide
    } else {
        b.binary(Op::Mul, wide, ones.into())
    };
    from_bits(b, bits, ty)
}

fn expand_one(
    b: &mut Rewriter,
    survey: &Survey,
    leaves: &mut Leaves,
    call: Value,
    which: Intrinsic,
) -> Option<()> {
    let operands = b.operands(call);
    let ends = &operands[..1 + usize::from(which.is_memory_transfer())];
    ends.iter()
        .any(|&end| {
            survey
                .candidate_of(end)
                .is_some_and(|candidate| candidate.can_split())
        })
        .then_some(())?;
    let attributes = b.module.call_site(&b.body[call]).attributes;
    let aligns = [0, 1].map(|at| {
        b.module
            .attributes
            .int(attributes, Slot::Param(at), AttributeKind::Align)
            .unwrap_or(1)
    });
    let chunks = chunks(
        b,
        survey,
        leaves,
        ends,
        b.module.as_int(operands[2])? as u64,
        aligns[0],
    )?;
    let read = |&(offset, ty): &Leaf| match *ends {
        [_, source] => {
            let address = b.ptr_offset(source, offset as i64);
            // As one number, a poison byte would spoil the others.
            let bytes = match b.module.store_size(ty) {
                1 => Type::I8,
                size => b.module.types.vector(Type::I8, size as u32),
            };
            b.load(bytes, address, align_at(aligns[1], offset))
        }
        _ => filled(b, operands[1], ty),
    };
    let values: Vec<Value> = chunks.iter().map(read).collect();
    for (&(offset, _), value) in chunks.iter().zip(values) {
        let address = b.ptr_offset(ends[0], offset as i64);
        b.store(value, address, align_at(aligns[0], offset));
    }
    Some(())
}

pub fn expand(f: &mut Function, survey: &Survey) -> bool {
    if !survey
        .candidates
        .iter()
        .any(|candidate| candidate.has_bulk_access && candidate.can_split())
    {
        return false;
    }
    let (mut b, mut leaves) = (Rewriter::new(f.module, f.body), Leaves::default());
    b.visit_all(|b, value| {
        let which = b
            .module
            .intrinsic_of(b.body, value)
            .filter(|which| which.is_bulk());
        which
            .and_then(|which| expand_one(b, survey, &mut leaves, value, which))
            .map_or(Outcome::Keep, |()| Outcome::Remove)
    })
}
