//! Vector rewrites that the target's costs decide: LLVM's `vector-combine`.
//!
//! Each lowers the cost, or at equal cost the number of instructions. The one exception moves a
//! bitcast towards the inputs, and nothing moves it back at equal cost, so they cannot cycle.

mod blends;
mod shuffles;

use crate::Simplifier;
use crate::lanes::Source;
use crate::walk::Operands;
use ferrocast_ir::{Attachments, Build, Flags, Inst, Intrinsic, Op, POISON_LANE, Type, Value};
use ferrocast_target::Shape;

/// The operation that a reduction applies between lanes, and one that undoes it.
const REDUCTIONS: [(Intrinsic, Op); 6] = [
    (Intrinsic::ReduceAdd, Op::Add),
    (Intrinsic::ReduceAdd, Op::Sub),
    (Intrinsic::ReduceMul, Op::Mul),
    (Intrinsic::ReduceAnd, Op::And),
    (Intrinsic::ReduceOr, Op::Or),
    (Intrinsic::ReduceXor, Op::Xor),
];

impl Simplifier<'_> {
    fn shape(&self, ty: Type) -> Option<Shape> {
        let types = &self.module.types;
        let has_floats = types.float_format(types.scalar(ty)).is_some();
        Some(Shape {
            bits: self.width(ty),
            lanes: types.lanes(ty)?,
            has_floats,
        })
    }

    /// The operands of an instruction whose every lane depends on that lane of its vectors alone.
    fn lanewise_operands(&self, value: Value) -> Option<&[Value]> {
        let (inst, operands) = (self.body.get(value)?, self.body.operands(value));
        match inst.op {
            Op::BitCast => None,
            Op::Call => {
                let which = self.module.intrinsic_of(self.body, value)?;
                let is_plain = which.is_lanewise()
                    && self.module.types.is_vector(inst.ty)
                    && inst.operand_count as usize
                        == self.module.arguments(self.body, value).len() + 1;
                is_plain.then(|| &operands[..operands.len() - 1])
            }
            op => (op <= Op::Select).then_some(operands),
        }
    }

    /// Does what `like` does, to operands with another number of lanes.
    fn redo(&mut self, like: Value, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        match self.module.intrinsic_of(self.body, like) {
            Some(which) => self.intrinsic_with(which, flags, ty, operands),
            None => self.insert(
                Inst {
                    ty,
                    flags,
                    attachments: Attachments::NONE,
                    ..self.body[like]
                },
                operands,
            ),
        }
    }

    /// An operation whose first operand is an extraction, an insertion or a call.
    pub(crate) fn across_lanes(&mut self, value: Value) -> Option<Value> {
        match self.body.get(*self.body.operands(value).first()?)?.op {
            Op::ExtractElement => self.operate_before_extraction(value),
            Op::InsertElement => self.operate_before_insertion(value),
            Op::Call => self.operate_before_reduction(value),
            _ => None,
        }
    }

    fn extraction(&self, value: Value) -> Option<(Value, u32)> {
        let &[vector, index] = self
            .body
            .is(value, Op::ExtractElement)
            .then(|| self.body.operands(value))?
        else {
            return None;
        };
        Some((
            vector,
            self.lane_index(index)
                .filter(|&lane| Some(lane) < self.lane_count(vector))?,
        ))
    }

    fn operate_before_extraction(&mut self, value: Value) -> Option<Value> {
        let (inst, costs) = (self.body[value], self.costs);
        let &[a, b] = self.body.operands(value) else {
            return None;
        };
        (inst.op.is_binary()
            && !inst.op.is_division()
            && !matches!(inst.op, Op::FDiv | Op::FRem | Op::Shl | Op::LShr | Op::AShr)
            || matches!(inst.op, Op::ICmp | Op::FCmp))
        .then_some(())?;
        let ((left, lane), (right, other)) = (self.extraction(a)?, self.extraction(b)?);
        let shape = self
            .shape(self.ty(left))
            .filter(|_| lane == other && self.ty(left) == self.ty(right))?;
        let are_free = self.use_count(a).max(self.use_count(b)) <= 1 + u32::from(a == b);
        let saved = costs.lane_move(shape, lane) * u32::from(a != b);
        (are_free
            && a != b
            && costs.operation(shape) <= 1 + saved
            && !self.aliasing.knowledge.arch.is_gpu())
        .then_some(())?;
        let ty = self.module.types.with_scalar(self.ty(left), inst.ty);
        let whole = self.redo(value, inst.flags, ty, &[left, right]);
        Some(self.extract_lane(whole, lane))
    }

    /// An operation on vectors that are constant but for one lane.
    fn operate_before_insertion(&mut self, value: Value) -> Option<Value> {
        let (inst, operands) = (
            self.body[value],
            Operands::from_slice(self.lanewise_operands(value)?),
        );
        let index = self.body.operand(operands[0], 2);
        let lane = self
            .lane_index(index)
            .filter(|_| operands.len() > 1 && !inst.op.is_division())?;
        let is_lone = |operand: &Value| {
            self.body.is(*operand, Op::InsertElement)
                && self.has_one_use(*operand)
                && self.body.operand(*operand, 0).is_const()
                && self.lane_index(self.body.operand(*operand, 2)) == Some(lane)
        };
        operands.iter().all(is_lone).then_some(())?;
        let [mut constants, scalars] = [0, 1].map(|at| {
            operands
                .iter()
                .map(|&operand| self.body.operand(operand, at))
                .collect::<Operands>()
        });
        constants.extend((inst.op == Op::Call).then(|| self.body.callee(value)));
        let rest = self.module.fold(&inst, &constants)?.into();
        let scalar = self.redo(
            value,
            inst.flags,
            self.module.types.scalar(inst.ty),
            &scalars,
        );
        Some(self.insert(
            Inst::new(Op::InsertElement, inst.ty),
            &[rest, scalar, index],
        ))
    }

    fn operate_before_reduction(&mut self, value: Value) -> Option<Value> {
        let (inst, &[a, b]) = (self.body[value], self.body.operands(value)) else {
            return None;
        };
        let which = self.module.intrinsic_of(self.body, a)?;
        let is_pair = REDUCTIONS.contains(&(which, inst.op))
            && self.body.is(b, Op::Call)
            && self.body.callee(a) == self.body.callee(b);
        (is_pair && self.has_one_use(a) && self.has_one_use(b)).then_some(())?;
        let combined = self.binary(inst.op, self.body.operand(a, 0), self.body.operand(b, 0));
        Some(self.intrinsic_with(which, Flags::NONE, inst.ty, &[combined]))
    }

    /// Turns the insertion of another vector's lane, or of one scalar everywhere, into a shuffle.
    pub(crate) fn shuffle_for_insertion(&mut self, value: Value, lane: u32) -> Option<Value> {
        let (vector, scalar, ty) = (
            self.body.operand(value, 0),
            self.body.operand(value, 1),
            self.body[value].ty,
        );
        // A GPU has each lane at hand.
        let shape = self.shape(ty).filter(|shape| {
            shape.lanes <= shuffles::MOST_LANES && !self.aliasing.knowledge.arch.is_gpu()
        })?;
        if shape.lanes > 2
            && (0..shape.lanes).all(|at| self.source_of(value, at) == Source::Scalar(scalar))
        {
            let blank = self.poison(ty);
            let first = self.insert_lane(blank, scalar, 0);
            return Some(self.shuffle(first, blank, &vec![0; shape.lanes as usize]));
        }
        let is_negated = self.body.is(scalar, Op::FNeg) && self.has_one_use(scalar);
        let extracted = if is_negated {
            self.body.operand(scalar, 0)
        } else {
            scalar
        };
        let (source, from) = self
            .extraction(extracted)
            .filter(|_| self.has_one_use(extracted))?;
        let source_shape = self.shape(self.ty(source))?;
        let old =
            self.costs.lane_move(source_shape, from) + self.costs.lane_move(shape, lane).max(1);
        if is_negated {
            let mask: Vec<u32> = (0..shape.lanes)
                .map(|at| if at == lane { shape.lanes + from } else { at })
                .collect();
            (self.ty(source) == ty
                && self.costs.operation(shape) + self.costs.shuffle(shape, &mask) <= old + 2)
                .then_some(())?;
            let negated = self.redo(scalar, self.body[scalar].flags, ty, &[source]);
            return Some(self.shuffle(vector, negated, &mask));
        }
        let pick = |at| {
            if at == lane {
                (source, from)
            } else {
                (vector, at)
            }
        };
        let picks: Vec<_> = (0..shape.lanes).map(pick).collect();
        self.cheapest_shuffle(&picks, ty, &[value, extracted], shuffles::weight(old) + 1)
    }

    /// Casts the operands of a shuffle in place of its result.
    pub(crate) fn bitcast_of_shuffle(&mut self, shuffle: Value, ty: Type) -> Option<Value> {
        let sources = [0, 1].map(|at| self.body.operand(shuffle, at));
        let (from, to) = (self.shape(self.ty(sources[0]))?, self.shape(ty)?);
        let (all, old_mask) = (
            from.bits.checked_mul(from.lanes)?,
            &self.module.indices[self.body[shuffle].indices()],
        );
        (all.is_multiple_of(to.bits) && to.lanes.max(all / to.bits) <= shuffles::MOST_LANES)
            .then_some(())?;
        let (mask, new) = (
            scale_mask(old_mask, from.bits, to.bits)?,
            Shape {
                lanes: all / to.bits,
                ..to
            },
        );
        (self.costs.shuffle(new, &mask) <= self.costs.shuffle(from, old_mask)).then_some(())?;
        let source_type = self
            .module
            .types
            .vector(self.module.types.scalar(ty), new.lanes);
        let added_casts = |&source: &Value| match self.bitcast_source(source) {
            Some(origin) => {
                i32::from(self.ty(origin) != source_type) - i32::from(self.has_one_use(source))
            }
            None => i32::from(source.is_local()),
        };
        (sources.iter().map(added_casts).sum::<i32>() <= 1).then_some(())?;
        let [a, b] = sources.map(|source| self.cast(Op::BitCast, source, source_type));
        Some(self.shuffle(a, b, &mask))
    }
}

/// The mask that moves the same bits in lanes of another width.
fn scale_mask(mask: &[u32], from: u32, to: u32) -> Option<Vec<u32>> {
    if to.is_multiple_of(from) {
        return ferrocast_target::widen_mask(mask, to / from);
    }
    let parts = |&lane: &u32| {
        (0..from / to).map(move |part| {
            if lane == POISON_LANE {
                lane
            } else {
                lane * (from / to) + part
            }
        })
    };
    from.is_multiple_of(to)
        .then(|| mask.iter().flat_map(parts).collect())
}
