//! Loads and stores of vectors and aggregates, in the widest parts that their alignment allows.

use super::{Scalarizer, Values};
use ferrocast_ir::{
    AttributeKind, Build, Inst, Intrinsic, Op, Ordering, Outcome, Slot, Type, Value, align_at,
};

/// A part of an access that the machine does at once, or that scalar expansion will split.
struct Chunk {
    ty: Type,
    /// The type that it has in memory, if the lanes are not whole registers there.
    as_integer: Option<Type>,
    offset: u64,
    /// Whether it packs lanes that are apart in the whole, as two of `<3 x half>` are.
    is_repacked: bool,
}

impl Scalarizer<'_, '_> {
    fn chunks(
        &mut self,
        ty: Type,
        offset: u64,
        (inst, space): (&Inst, u32),
        chunks: &mut Vec<Chunk>,
    ) {
        if self.b.module.types.is_aggregate(ty) {
            for (at, member) in (0..).zip(self.member_types(ty)) {
                self.chunks(
                    member,
                    offset + self.b.module.member_offset(ty, at),
                    (inst, space),
                    chunks,
                );
            }
            return;
        }
        if !self.b.module.types.is_vector(ty) || self.machine.has_vector(self.b.module, ty) {
            return chunks.push(Chunk {
                ty,
                as_integer: None,
                offset,
                is_repacked: false,
            });
        }
        let (element, (piece, per_piece)) = (self.b.module.types.scalar(ty), self.piece_of(ty));
        let bits = self.b.module.bit_size(piece);
        if !bits.is_multiple_of(8) || inst.access().ordering != Ordering::NotAtomic {
            let as_integer = Some(self.b.module.types.int(self.b.module.bit_size(ty) as u32));
            return chunks.push(Chunk {
                ty,
                as_integer,
                offset,
                is_repacked: false,
            });
        }
        let (size, count, mut done) = (bits / 8, self.count(ty), 0);
        while done < count {
            let offset = offset + done * size;
            let usable = self
                .machine
                .usable_alignment(space, align_at(inst.align(), offset));
            let room = usable.min(self.machine.widest_access()) / size;
            let fits = if matches!(size, 1 | 2 | 4 | 8) {
                room.clamp(1, 4)
            } else {
                1
            };
            let taken = fits.min(1 << (count - done).ilog2()) as u32;
            let ty = if taken == 1 {
                piece
            } else {
                self.b.module.types.vector(element, taken * per_piece)
            };
            let as_integer = (per_piece > 1 && room == 0).then_some(Type::I32);
            chunks.push(Chunk {
                ty,
                as_integer,
                offset,
                is_repacked: self.packed_lanes(ty) > per_piece,
            });
            done += u64::from(taken);
        }
    }

    pub(super) fn access(&mut self, value: Value) -> Outcome {
        let (inst, address) = (self.b.body[value], self.b.body.address(value));
        let stored = (inst.op == Op::Store).then(|| self.b.body.operand(value, 0));
        let mut chunks = Vec::new();
        let space = self.b.module.types.space(self.b.ty(address)).unwrap_or(0);
        self.chunks(
            self.b.ty(stored.unwrap_or(value)),
            0,
            (&inst, space),
            &mut chunks,
        );
        let mut pieces = stored.map_or(Values::new(), |stored| self.pieces(stored));
        let mut taken = 0;
        for Chunk {
            ty,
            as_integer,
            offset,
            is_repacked,
        } in chunks
        {
            let address = self.b.ptr_offset(address, offset as i64);
            let part = inst.with_align(align_at(inst.align(), offset));
            if stored.is_none() {
                let loaded = self.b.insert(
                    Inst {
                        ty: as_integer.unwrap_or(ty),
                        ..part
                    },
                    &[address],
                );
                match as_integer {
                    Some(int) => pieces.extend(self.recast(int, Values::from_slice(&[loaded]), ty)),
                    None if is_repacked => pieces.extend(self.lanes(loaded)),
                    None => self.take_apart(loaded, &mut pieces),
                }
                continue;
            }
            let per_piece = if is_repacked {
                self.packed_lanes(ty)
            } else {
                1
            };
            let count = self.count(ty) as usize * per_piece as usize;
            let mut own = &pieces[taken..taken + count];
            taken += count;
            let whole = match as_integer {
                Some(int) => {
                    let frozen = own
                        .iter()
                        .map(|&piece| self.b.unary(Op::Freeze, piece))
                        .collect();
                    self.recast(ty, frozen, int)[0]
                }
                None if is_repacked => {
                    let packed = self.pack(ty, own);
                    self.put_together(ty, &mut &packed[..])
                }
                None => self.put_together(ty, &mut own),
            };
            self.b.insert(part, &[whole, address]);
        }
        if stored.is_some() {
            Outcome::Remove
        } else {
            self.define(value, &pieces)
        }
    }

    /// Accesses each lane under its own branch.
    pub(super) fn masked_access(
        &mut self,
        call: Value,
        which: Intrinsic,
        arguments: &[Value],
    ) -> Outcome {
        let is_load = matches!(which, Intrinsic::MaskedLoad | Intrinsic::MaskedGather);
        let (data, address, mask) = if is_load { (2, 0, 1) } else { (0, 1, 2) };
        let element = self.b.module.types.scalar(self.b.ty(arguments[data]));
        if arguments.len() != 3 || !self.b.module.bit_size(element).is_multiple_of(8) {
            return self.keep_whole(call);
        }
        let attributes = self.b.module.call_site(&self.b.body[call]).attributes;
        let align = self
            .b
            .module
            .attributes
            .int(attributes, Slot::Param(address), AttributeKind::Align)
            .unwrap_or(1);
        let [mut lanes, addresses, mask] =
            [data, address, mask].map(|at| self.lanes(arguments[at]));
        for (at, lane) in lanes.iter_mut().enumerate() {
            let (address, offset) = match addresses.get(at) {
                Some(&own) => (own, 0),
                None => (addresses[0], at as u64 * self.b.module.store_size(element)),
            };
            let old = *lane;
            [*lane] = self.b.when(mask[at], [old], |b| {
                let address = b.ptr_offset(address, offset as i64);
                if is_load {
                    return [b.load(element, address, align_at(align, offset))];
                }
                b.store(old, address, align_at(align, offset));
                [old]
            });
        }
        if is_load {
            self.define_lanes(call, &lanes)
        } else {
            Outcome::Remove
        }
    }
}
