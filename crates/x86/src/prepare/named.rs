//! Rewrites the x86 intrinsics that the IR can say in its own terms. The verifier has not checked
//! their signatures.

use super::Processor;
use crate::shape::{Kind, Shape};
use ferrocast_ir::{
    Build, Flags, FloatPredicate, Inst, IntPredicate, Intrinsic, Op, Outcome, Rewriter, Type, Value,
};
use smallvec::SmallVec;

/// The rounding argument that asks for nothing special.
pub const CURRENT_ROUNDING: u128 = 4;

struct Named<'r, 'a> {
    b: &'r mut Rewriter<'a>,
    cpu: Processor,
    result: Type,
}

impl Named<'_, '_> {
    fn shape(&self, value: Value) -> Option<Shape> {
        match self.cpu.kind(self.b.module, self.b.ty(value)) {
            Kind::Vector(shape) => Some(shape),
            _ => None,
        }
    }

    fn has_floats(&self, value: Value) -> bool {
        matches!(
            self.b.module.types.scalar(self.b.ty(value)),
            Type::FLOAT | Type::DOUBLE
        )
    }

    /// The first lanes of a vector, with zeros after its last.
    fn first_lanes(&mut self, vector: Value, count: u32) -> Option<Value> {
        let (own, zeros) = (
            self.b.module.types.lanes(self.b.ty(vector))?,
            self.b.module.zero(self.b.ty(vector)),
        );
        let lanes: SmallVec<[u32; 16]> = (0..count).map(|at| at.min(own)).collect();
        Some(if own == count {
            vector
        } else {
            self.b.shuffle(vector, zeros.into(), &lanes)
        })
    }

    /// Booleans, from a vector of them or from the signs of another's lanes.
    fn booleans(&mut self, mut mask: Value, count: u32) -> Option<Value> {
        if self.shape(mask).is_some() {
            let bits = self.b.as_bits(mask);
            mask = self.b.icmp_imm(IntPredicate::Slt, bits, 0);
        }
        matches!(self.cpu.kind(self.b.module, self.b.ty(mask)), Kind::Mask(_))
            .then(|| self.first_lanes(mask, count))?
    }

    fn access(
        &mut self,
        which: Intrinsic,
        data: Value,
        pointer: Value,
        mask: Value,
    ) -> Option<Outcome> {
        let (ty, mask) = (
            self.b.ty(data),
            self.booleans(mask, self.shape(data)?.count)?,
        );
        if matches!(which, Intrinsic::MaskedStore | Intrinsic::MaskedScatter) {
            self.b
                .intrinsic_with(which, Flags::NONE, Type::VOID, &[data, pointer, mask]);
            return (self.result == Type::VOID).then_some(Outcome::Remove);
        }
        let loaded = self
            .b
            .intrinsic_with(which, Flags::NONE, ty, &[pointer, mask, data]);
        let loaded = self.first_lanes(loaded, self.b.module.types.lanes(self.result)?)?;
        (self.b.ty(loaded) == self.result).then_some(Outcome::Replace(loaded))
    }

    fn scattered(
        &mut self,
        which: Intrinsic,
        [data, base, indices, mask, scale]: [Value; 5],
    ) -> Option<Outcome> {
        let count = self.shape(data)?.count.min(self.shape(indices)?.count);
        let scale = self
            .b
            .module
            .as_int(scale)
            .filter(|scale| matches!(scale, 1 | 2 | 4 | 8))?;
        (self.b.ty(base) == Type::PTR
            && self.b.bits_type(self.b.ty(indices)) == self.b.ty(indices))
        .then_some(())?;
        let (data, indices) = (
            self.first_lanes(data, count)?,
            self.first_lanes(indices, count)?,
        );
        let (step, ty) = (
            self.b.module.types.int(scale as u32 * 8),
            self.b.module.types.vector(Type::PTR, count),
        );
        let pointers = self.b.insert(
            Inst::new(Op::GetElementPtr, ty).with_aux(step.0),
            &[base, indices],
        );
        self.access(which, data, pointers, mask)
    }

    fn compare(&mut self, predicate: FloatPredicate, x: Value, y: Value) -> Option<Value> {
        (self.shape(x).is_some() && self.has_floats(x) && self.b.ty(x) == self.b.ty(y))
            .then(|| self.b.fcmp(predicate, x, y))
    }

    fn rewrite(&mut self, stem: &str, arguments: &[Value]) -> Option<Outcome> {
        use {FloatPredicate::*, Intrinsic::*};
        let is_default = |rest: &[Value]| {
            rest.iter()
                .all(|&mode| self.b.module.as_int(mode) == Some(CURRENT_ROUNDING))
        };
        let value = match (stem, arguments) {
            ("maskload", &[pointer, mask])
                if self.b.ty(pointer) == Type::PTR
                    && self.b.module.types.is_vector(self.result) =>
            {
                let zeros = self.b.module.zero(self.result).into();
                return self.access(MaskedLoad, zeros, pointer, mask);
            }
            ("maskstore", &[pointer, mask, data]) if self.b.ty(pointer) == Type::PTR => {
                return self.access(MaskedStore, data, pointer, mask);
            }
            (_, &[data, base, indices, mask, scale]) if stem.starts_with("gather") => {
                return self.scattered(MaskedGather, [data, base, indices, mask, scale]);
            }
            (_, &[base, mask, indices, data, scale]) if stem.starts_with("scatter") => {
                return self.scattered(MaskedScatter, [data, base, indices, mask, scale]);
            }
            ("cmp", &[x, y, code, mask, ref rest @ ..])
                if is_default(rest) && self.b.ty(mask) == self.result =>
            {
                // The upper sixteen differ only in which operands raise an exception.
                let predicates = [
                    Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord, Ueq, Ult, Ule, False, One, Oge, Ogt,
                    True,
                ];
                let holds =
                    self.compare(predicates[self.b.module.as_int(code)? as usize % 16], x, y)?;
                (self.b.ty(holds) == self.result).then(|| self.b.binary(Op::And, holds, mask))?
            }
            ("sitofp" | "uitofp", &[x, mode]) if is_default(&[mode]) => {
                let floats = matches!(
                    self.b.module.types.scalar(self.result),
                    Type::FLOAT | Type::DOUBLE
                );
                let is_typed = floats
                    && self.b.module.types.lanes(self.result) == Some(self.shape(x)?.count)
                    && self.b.bits_type(self.b.ty(x)) == self.b.ty(x);
                is_typed.then(|| {
                    self.b.cast(
                        if stem == "sitofp" {
                            Op::SiToFp
                        } else {
                            Op::UiToFp
                        },
                        x,
                        self.result,
                    )
                })?
            }
            (_, &[x, y]) if self.result == Type::I32 => {
                let relation = stem.trim_start_matches('u').strip_prefix("comi")?;
                let relations = [
                    ("eq", Oeq),
                    ("neq", Une),
                    ("lt", Olt),
                    ("le", Ole),
                    ("gt", Ogt),
                    ("ge", Oge),
                ];
                let holds =
                    self.compare(relations.into_iter().find(|own| own.0 == relation)?.1, x, y)?;
                let first = self.b.extract_lane(holds, 0);
                self.b.resize(first, Type::I32, false)
            }
            _ => return None,
        };
        Some(Outcome::Replace(value))
    }
}

pub fn rewrite(b: &mut Rewriter, cpu: Processor, call: Value) -> Option<Outcome> {
    let name = b
        .module
        .name_of(b.module.direct_callee(b.body, call)?)
        .strip_prefix(b"llvm.x86.")?;
    let stem = str::from_utf8(name)
        .ok()?
        .split('.')
        .skip(1)
        .find(|&word| word != "mask")?
        .to_owned();
    let (arguments, result, before) = (
        SmallVec::<[Value; 5]>::from(b.module.arguments(b.body, call)),
        b.body[call].ty,
        b.placed.len(),
    );
    let outcome = Named { b, cpu, result }.rewrite(&stem, &arguments);
    if outcome.is_none() {
        b.placed.truncate(before);
    }
    outcome
}
