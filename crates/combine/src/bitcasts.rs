//! Bitcasts, and what can be done on either side of one.
//!
//! A lane is poison if any lane that shares a bit with it was. So an operation may always move
//! into the type that it is cast to, and never into lanes wider than both.

use crate::Simplifier;
use crate::lanes::Source;
use ferrocast_ir::{Build, Inst, Op, Type, Value};
use smallvec::SmallVec;

const MOST_LANES: u32 = 16;

impl Simplifier<'_> {
    pub(crate) fn bitcast_source(&self, value: Value) -> Option<Value> {
        self.body
            .is(value, Op::BitCast)
            .then(|| self.body.operand(value, 0))
    }

    pub(crate) fn has_integers(&self, ty: Type) -> bool {
        self.module
            .types
            .int_bits(self.module.types.scalar(ty))
            .is_some()
    }

    /// The lane that is the `place`th of `count` from the low end of an integer, and the reverse.
    fn by_significance(&self, place: u32, count: u32) -> u32 {
        if self.module.layout.big_endian {
            count - 1 - place
        } else {
            place
        }
    }

    pub(crate) fn bitcast(&mut self, value: Value) -> Option<Value> {
        let (ty, source) = (self.body[value].ty, self.body.operand(value, 0));
        if self.ty(source) == ty {
            return Some(source);
        }
        if let (Some(1), Source::Scalar(only)) =
            (self.lane_count(source), self.source_of(source, 0))
        {
            return Some(self.cast(Op::BitCast, only, ty));
        }
        let (inst, operands) = (*self.body.get(source)?, self.operands(source));
        match inst.op {
            Op::BitCast => Some(self.cast(Op::BitCast, operands[0], ty)),
            _ if !self.has_one_use(source) || !self.is_number(ty) => None,
            Op::ShuffleVector => self.bitcast_of_shuffle(source, ty),
            Op::ExtractElement => self.bitcast_of_lane(operands[0], operands[1], ty),
            Op::Or | Op::Shl | Op::ZExt if self.lane_count(source).is_none() => {
                self.unpack_integer(source, ty)
            }
            Op::And | Op::Or | Op::Xor | Op::Select => self.operate_after_cast(inst, &operands, ty),
            _ => None,
        }
    }

    fn is_number(&self, ty: Type) -> bool {
        self.has_integers(ty) || crate::matching::Lanes::of(self.module, ty).bits != 0
    }

    fn operate_after_cast(&mut self, inst: Inst, operands: &[Value], ty: Type) -> Option<Value> {
        let (condition, &[a, b]) = operands.split_last_chunk()?;
        let types = &self.module.types;
        let fits = match condition {
            [] => self.has_integers(ty) && types.is_vector(ty) && types.is_vector(inst.ty),
            [condition, ..] => match self.ty(*condition) {
                Type::I1 => types.is_vector(ty) == types.is_vector(inst.ty),
                _ => types.lanes(ty).is_some() && types.lanes(ty) == types.lanes(inst.ty),
            },
        };
        let comes_back = |side| {
            self.has_one_use(side)
                && self
                    .bitcast_source(side)
                    .is_some_and(|source| self.ty(source) == ty)
        };
        (fits && (comes_back(a) || comes_back(b))).then_some(())?;
        let [a, b] = [a, b].map(|side| self.cast(Op::BitCast, side, ty));
        Some(match condition {
            [] => self.binary(inst.op, a, b),
            [condition, ..] => self.select(*condition, a, b),
        })
    }

    /// `and`, `or` or `xor` of two vectors that were cast from one type.
    pub(crate) fn logic_before_cast(&mut self, value: Value) -> Option<Value> {
        let (inst, sides) = (
            self.body[value],
            [0, 1].map(|at| self.body.operand(value, at)),
        );
        let (a, ty) = self
            .bitcast_source(sides[0])
            .map(|source| (source, self.ty(source)))?;
        let types = &self.module.types;
        (self.has_integers(ty)
            && types.is_vector(ty)
            && types.is_vector(inst.ty)
            && self.has_one_use(sides[0]))
        .then_some(())?;
        let b = match self.bitcast_source(sides[1]) {
            Some(source) => Some(source).filter(|&source| self.ty(source) == ty)?,
            // A constant is worth moving only to meet another.
            None if self.body.is(a, inst.op)
                && self.body.operand(a, 1).is_const()
                && self.is_defined(sides[1]) =>
            {
                self.module.reinterpret(sides[1].as_const()?, ty)?.into()
            }
            None => return None,
        };
        let result = self.binary(inst.op, a, b);
        Some(self.cast(Op::BitCast, result, inst.ty))
    }

    fn bitcast_of_lane(&mut self, vector: Value, index: Value, ty: Type) -> Option<Value> {
        if self.lane_count(vector) == Some(1) {
            return Some(self.cast(Op::BitCast, vector, ty));
        }
        let source = self
            .bitcast_source(vector)
            .filter(|_| self.has_one_use(vector))?;
        (self.module.types.is_vector(self.ty(source)) && !self.module.types.is_vector(ty))
            .then_some(())?;
        let whole = self.module.types.with_scalar(self.ty(vector), ty);
        let vector = self.cast(Op::BitCast, source, whole);
        Some(self.insert(Inst::new(Op::ExtractElement, ty), &[vector, index]))
    }

    /// A vector from an integer that shifts and `or`s have packed out of whole lanes.
    fn unpack_integer(&mut self, integer: Value, ty: Type) -> Option<Value> {
        let count = self
            .module
            .types
            .lanes(ty)
            .filter(|&count| count <= MOST_LANES)?;
        let (bits, mut lanes) = (
            self.width(ty),
            SmallVec::<[Option<Value>; 4]>::from_elem(None, count as usize),
        );
        // Each part with its place, and the place from which its bits have been shifted out.
        let mut pending = SmallVec::<[_; 4]>::from_slice(&[(integer, 0, count)]);
        for _ in 0..4 * count {
            let Some((part, place, end)) = pending.pop() else {
                let zero = self.module.zero(ty).into();
                let mut whole = if lanes.contains(&None) {
                    zero
                } else {
                    self.poison(ty)
                };
                for (at, lane) in (0..).zip(lanes).filter_map(|(at, lane)| Some((at, lane?))) {
                    let lane = self.cast(Op::BitCast, lane, self.module.types.scalar(ty));
                    whole = self.insert_lane(whole, lane, at);
                }
                return Some(whole);
            };
            let (own, mut fill) = (self.width(self.ty(part)), |place, lane| {
                (place < end
                    && lanes[self.by_significance(place, count) as usize]
                        .replace(lane)
                        .is_none())
                .then_some(())
            });
            if own == bits {
                fill(place, part)?;
                continue;
            }
            (own.is_multiple_of(bits) && self.has_one_use(part)).then_some(())?;
            let (end, operands) = (end.min(place + own / bits), self.body.operands(part));
            match self.body[part].op {
                Op::Or => pending.extend(operands.iter().map(|&side| (side, place, end))),
                Op::ZExt => pending.push((operands[0], place, end)),
                Op::Shl => {
                    let places =
                        self.module
                            .as_int(operands[1])
                            .filter(|&places| places < own.into())? as u32;
                    places.is_multiple_of(bits).then_some(())?;
                    pending.push((operands[0], place + places / bits, end));
                }
                _ => return None,
            }
        }
        None
    }

    /// A truncation that picks one lane of a vector that was cast to an integer.
    pub(crate) fn lane_of_integer(&mut self, cast: Value) -> Option<Value> {
        let (ty, mut whole, mut places) = (self.body[cast].ty, self.body.operand(cast, 0), 0);
        if self.body.is(whole, Op::LShr) && self.has_one_use(whole) {
            (whole, places) = (
                self.body.operand(whole, 0),
                self.module.as_int(self.body.operand(whole, 1))?,
            );
        }
        let vector = self
            .bitcast_source(whole)
            .filter(|&source| self.lane_count(source).is_some())?;
        let (bits, all) = (self.module.types.int_bits(ty)?, self.width(self.ty(whole)));
        let is_lane = bits >= 8
            && all.is_multiple_of(bits)
            && places.is_multiple_of(bits.into())
            && places < all.into();
        (is_lane && (self.width(self.ty(vector)) == bits || self.has_one_use(whole)))
            .then_some(())?;
        let lanes = self.module.types.vector(ty, all / bits);
        let vector = self.cast(Op::BitCast, vector, lanes);
        Some(self.extract_lane(
            vector,
            self.by_significance(places as u32 / bits, all / bits),
        ))
    }

    /// A lane of a bitcast, from the scalar whose bits it has.
    pub(crate) fn lane_of_bitcast(&mut self, cast: Value, lane: u32, ty: Type) -> Option<Value> {
        let source = self.body.operand(cast, 0);
        let (from, to) = (self.width(self.ty(source)), self.width(ty));
        let ratio = Some(from / to).filter(|_| from.is_multiple_of(to) && self.is_number(ty))?;
        let (place, is_vector) = (
            self.by_significance(lane % ratio, ratio),
            self.module.types.is_vector(self.ty(source)),
        );
        let origin = if is_vector {
            self.source_of(source, lane / ratio)
        } else {
            Source::Scalar(source)
        };
        match origin {
            Source::Scalar(scalar) if ratio == 1 => Some(self.cast(Op::BitCast, scalar, ty)),
            _ if !self.has_one_use(cast) => None,
            Source::Scalar(scalar)
                if self.has_integers(ty)
                    && self.has_integers(self.ty(scalar))
                    && (place == 0 || is_vector) =>
            {
                let moved = self.binary_imm(Op::LShr, scalar, (place * to).into());
                Some(self.cast(Op::Trunc, moved, ty))
            }
            Source::Lane(earlier, at)
                if earlier != source && self.ty(earlier) == self.ty(source) =>
            {
                let vector = self.cast(Op::BitCast, earlier, self.ty(cast));
                Some(self.extract_lane(vector, at * ratio + lane % ratio))
            }
            _ => None,
        }
    }

    /// Inserts before a cast that both the vector and the lane have been through.
    pub(crate) fn insert_before_cast(
        &mut self,
        vector: Value,
        scalar: Value,
        index: Value,
    ) -> Option<Value> {
        let op = self.body.get(scalar)?.op;
        (matches!(op, Op::BitCast | Op::ZExt | Op::SExt | Op::FpExt) && self.has_one_use(scalar))
            .then_some(())?;
        let (ty, lane) = (self.ty(vector), self.body.operand(scalar, 0));
        (!self.module.types.is_vector(self.ty(lane)) && self.is_number(self.ty(lane)))
            .then_some(())?;
        let inner_type = self.module.types.with_scalar(ty, self.ty(lane));
        let inner = match self.body.is(vector, op) && self.has_one_use(vector) {
            true => {
                Some(self.body.operand(vector, 0)).filter(|&inner| self.ty(inner) == inner_type)?
            }
            false if op == Op::BitCast && self.module.is_undefined(vector) => {
                self.cast(op, vector, inner_type)
            }
            false => return None,
        };
        let inserted = self.insert(
            Inst::new(Op::InsertElement, inner_type),
            &[inner, lane, index],
        );
        Some(self.cast(op, inserted, ty))
    }
}
