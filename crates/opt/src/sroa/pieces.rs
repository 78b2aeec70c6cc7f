//! Cuts allocas into pieces, and values into the same pieces.

use super::survey::{Slice, Survey, has_plain_bits};
use ferrocast_ir::{Build, Module, Op, Rewriter, Type, Value};
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Piece {
    pub start: u32,
    pub end: u32,
    pub ty: Type,
}

/// The pieces of all allocas; the position of each is the number of its variable.
pub struct Pieces {
    pub all: Vec<Piece>,
    /// By candidate; `None` if it stays in memory.
    pub ranges: Vec<Option<Range<usize>>>,
}

/// The type and size of a vector's lanes, if they are whole bytes.
fn lanes_in_bytes(module: &Module, ty: Type) -> Option<(Type, u32)> {
    let (lane, bits) = (
        module.types.scalar(ty),
        module.bit_size(module.types.scalar(ty)),
    );
    (module.types.lanes(ty).is_some() && bits % 8 == 0).then_some((lane, bits as u32 / 8))
}

fn cut(module: &mut Module, slices: &[Slice], pieces: &mut Vec<Piece>) -> Option<()> {
    let mut edges: SmallVec<[u32; 16]> = slices
        .iter()
        .flat_map(|slice| [slice.start, slice.end])
        .collect();
    edges.sort_unstable();
    edges.dedup();
    let (mut rest, mut widest) = (slices, slices.first().copied());
    for pair in edges.windows(2) {
        let (start, end) = (pair[0], pair[1]);
        let starting = rest.split_off(..rest.partition_point(|slice| slice.start <= start))?;
        let before = widest.filter(|slice| slice.start < start && slice.end > start);
        widest = starting
            .iter()
            .chain(&widest)
            .max_by_key(|slice| slice.end)
            .copied();
        let Some(cover) = widest.filter(|slice| slice.end > start) else {
            continue;
        };
        if (before.is_some() || starting.len() > 1)
            && !starting
                .iter()
                .chain(&before)
                .all(|slice| has_plain_bits(module, slice.ty))
        {
            return None;
        }
        // A type without padding keeps all its bits, narrow lanes keep poison apart, and a pointer
        // keeps its provenance.
        let rank = |ty: &Type| {
            (
                module.bit_size(*ty),
                module.types.lanes(*ty),
                module.types.space(module.types.scalar(*ty)).is_some(),
            )
        };
        let is_whole = |ty: &Type| {
            before.is_none() && cover.end == end
                || module.bit_size(*ty) == u64::from(end - start) * 8
        };
        let exact = starting
            .iter()
            .filter(|slice| slice.end == end)
            .map(|slice| slice.ty)
            .max_by_key(rank)
            .filter(is_whole);
        let lanes = lanes_in_bytes(module, cover.ty)
            .filter(|(_, size)| (start - cover.start) % size == 0 && (end - start) % size == 0);
        let ty = match (exact, lanes) {
            (Some(ty), _) => ty,
            (None, Some((lane, size))) if size == end - start => lane,
            (None, Some((lane, size))) => module.types.vector(lane, (end - start) / size),
            (None, None) => module.types.checked_int(u64::from(end - start) * 8).ok()?,
        };
        pieces.push(Piece { start, end, ty });
    }
    Some(())
}

impl Pieces {
    pub fn new(module: &mut Module, survey: &Survey) -> Self {
        let mut all = Vec::new();
        let of_candidate = |(at, candidate): (u32, &super::survey::Candidate)| {
            let first = all.len();
            (candidate.can_split() && !candidate.has_bulk_access)
                .then(|| cut(module, survey.slices_of(at), &mut all))??;
            Some(first..all.len())
        };
        let ranges = (0..).zip(&survey.candidates).map(of_candidate).collect();
        Self { all, ranges }
    }

    /// The pieces that make up these bytes.
    pub fn within(&self, own: &Range<usize>, start: u32, size: u64) -> Range<usize> {
        if let [only] = self.all[own.clone()]
            && only.start == start
            && size > 0
        {
            return own.clone();
        }
        let position = |offset| {
            own.start + self.all[own.clone()].partition_point(|piece| piece.start < offset)
        };
        position(start)..position(start + size as u32)
    }
}

/// The integer that fills the same bytes.
fn to_bits(b: &mut Rewriter, value: Value) -> Value {
    let ty = b.ty(value);
    let [exact, padded] = [b.module.bit_size(ty), b.module.store_size(ty) * 8]
        .map(|bits| b.module.types.int(bits as u32));
    let bits = b.reinterpret(value, exact);
    b.resize(bits, padded, false)
}

pub fn from_bits(b: &mut Rewriter, bits: Value, ty: Type) -> Value {
    let exact = b.module.types.int(b.module.bit_size(ty) as u32);
    let bits = b.resize(bits, exact, false);
    b.reinterpret(bits, ty)
}

fn convert(b: &mut Rewriter, value: Value, ty: Type) -> Value {
    match b.module.bit_size(b.ty(value)) == b.module.bit_size(ty) {
        _ if b.ty(value) == ty => value,
        true => b.reinterpret(value, ty),
        false => {
            let bits = to_bits(b, value);
            from_bits(b, bits, ty)
        }
    }
}

/// How far `inner` is from the low end of an integer that fills `outer`, in bits.
fn shift(module: &Module, outer: Piece, inner: Piece) -> i128 {
    8 * i128::from(if module.layout.big_endian {
        outer.end - inner.end
    } else {
        inner.start - outer.start
    })
}

/// The part `inner` of a value that fills `outer`. Other lanes do not poison it.
pub fn extract(b: &mut Rewriter, mut value: Value, mut outer: Piece, inner: Piece) -> Value {
    if (outer.start, outer.end) == (inner.start, inner.end) {
        return convert(b, value, inner.ty);
    }
    if let Some((_, size)) = lanes_in_bytes(b.module, outer.ty)
        .filter(|_| outer.end - outer.start > inner.end - inner.start)
    {
        let lanes: SmallVec<[u32; 8]> = ((inner.start - outer.start) / size
            ..(inner.end - outer.start).div_ceil(size))
            .collect();
        value = match lanes[..] {
            [lane] => b.extract_lane(value, lane),
            _ => {
                let blank = b.poison(outer.ty);
                b.shuffle(value, blank, &lanes)
            }
        };
        let start = outer.start + lanes[0] * size;
        outer = Piece {
            start,
            end: start + lanes.len() as u32 * size,
            ty: b.ty(value),
        };
    }
    if (outer.start, outer.end) == (inner.start, inner.end) {
        return convert(b, value, inner.ty);
    }
    let (bits, own) = (
        to_bits(b, value),
        b.module.types.int((inner.end - inner.start) * 8),
    );
    let moved = b.binary_imm(Op::LShr, bits, shift(b.module, outer, inner));
    let bits = b.resize(moved, own, false);
    from_bits(b, bits, inner.ty)
}

/// The value that fills `whole`, from those of the pieces that cover it.
pub fn assemble(b: &mut Rewriter, whole: Piece, parts: &[(Piece, Value)]) -> Value {
    if let [(only, value)] = *parts {
        return extract(b, value, only, whole);
    }
    if let Some((ty, size)) = lanes_in_bytes(b.module, whole.ty) {
        let lane = |start: u32| {
            let rest = &parts[parts.partition_point(|part| part.0.end <= start)..];
            assemble(
                b,
                Piece {
                    start,
                    end: start + size,
                    ty,
                },
                &rest[..rest.partition_point(|part| part.0.start < start + size)],
            )
        };
        let lanes: SmallVec<[Value; 8]> = (whole.start..whole.end)
            .step_by(size as usize)
            .map(lane)
            .collect();
        return b.compose(whole.ty, &lanes);
    }
    let wide = b.module.types.int((whole.end - whole.start) * 8);
    let mut sum = b.int(wide, 0);
    for &(piece, value) in parts {
        // Bytes that were never written may be anything, and so zero.
        if b.module.is_undefined(value) {
            continue;
        }
        let (start, end) = (piece.start.max(whole.start), piece.end.min(whole.end));
        let own = Piece {
            start,
            end,
            ty: b.module.types.int((end - start) * 8),
        };
        let bits = extract(b, value, piece, own);
        let bits = b.resize(bits, wide, false);
        let moved = b.binary_imm(Op::Shl, bits, shift(b.module, whole, own));
        sum = b.binary(Op::Or, sum, moved);
    }
    from_bits(b, sum, whole.ty)
}
