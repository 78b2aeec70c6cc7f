//! Rewrites of floats that depend on the value of a constant, or on two formats' precisions.

use crate::Simplifier;
use ferrocast_ir::fold::float;
use ferrocast_ir::{
    Build, Flags, FloatFormat, FloatPredicate, Inst, IntPredicate, Op, Type, Value,
};

/// Below this a constant may be subnormal, and so be taken for zero.
const LEAST_NORMAL_HALF: f64 = 1.0 / 16384.0;

/// The least number from `low` up to `end` for which a test holds that never stops holding.
fn first_where(mut low: i128, mut end: i128, holds: impl Fn(i128) -> bool) -> i128 {
    while low < end {
        let middle = low + (end - low) / 2;
        (low, end) = if holds(middle) {
            (low, middle)
        } else {
            (middle + 1, end)
        };
    }
    low
}

impl Simplifier<'_> {
    fn format_of(&self, ty: Type) -> Option<FloatFormat> {
        self.module.types.float_format(self.module.types.scalar(ty))
    }

    pub(crate) fn compare_floats(&mut self, value: Value) -> Option<Value> {
        let (inst, right) = (self.body[value], self.body.operand(value, 1));
        let (format, constant) = (
            self.format_of(self.ty(right))?,
            self.module.as_splat_bits(right),
        );
        let holds = match inst.float_predicate() {
            FloatPredicate::False => false,
            FloatPredicate::True => true,
            predicate if float::is_nan(format, constant?) => predicate >= FloatPredicate::Uno,
            _ => return self.compare_converted(value, format, constant?),
        };
        Some(self.number(inst.ty, holds.into()))
    }

    /// Conversion keeps the order of integers, so those that convert to less than a constant, to
    /// it, and to more, are three ranges.
    fn compare_converted(
        &mut self,
        compare: Value,
        format: FloatFormat,
        constant: u128,
    ) -> Option<Value> {
        let (inst, converted) = (self.body[compare], self.body.operand(compare, 0));
        let signed = self.body.is(converted, Op::SiToFp);
        (signed || self.body.is(converted, Op::UiToFp)).then_some(())?;
        let (integer, limit) = (
            self.body.operand(converted, 0),
            float::to_f64(format, constant)?,
        );
        let bits = self
            .lanes_of(integer)
            .integer_bits()
            .filter(|_| format.bits() <= 64)?;
        (limit == 0.0 || limit.abs() >= LEAST_NORMAL_HALF).then_some(())?;
        let facts = self.facts(integer, bits);
        let (low, end) = match (signed, facts.unsigned(bits)) {
            (true, _) => (facts.min.into(), i128::from(facts.max) + 1),
            (false, (least, greatest)) => (least.into(), i128::from(greatest) + 1),
        };
        let boundary = |predicate| {
            let converted = |number: i128| float::from_int(format, number as u128, true);
            first_where(low, end, |number| {
                converted(number).and_then(|own| float::compare(predicate, format, own, constant))
                    == Some(true)
            })
        };
        let (equal, greater) = (boundary(FloatPredicate::Oge), boundary(FloatPredicate::Ogt));
        let [if_equal, if_greater, if_less] = [1, 2, 4].map(|bit| inst.detail & bit != 0);
        let (below, from) = match signed {
            true => (IntPredicate::Slt, IntPredicate::Sge),
            false => (IntPredicate::Ult, IntPredicate::Uge),
        };
        let edge = if if_equal == if_less { greater } else { equal };
        let (predicate, number) = match if_less == if_greater {
            true if if_equal == if_less || equal == greater => {
                return Some(self.number(inst.ty, if_less.into()));
            }
            true if greater - equal > 1 => return None,
            true => (
                if if_equal {
                    IntPredicate::Eq
                } else {
                    IntPredicate::Ne
                },
                equal,
            ),
            false if edge == low || edge == end => {
                return Some(self.number(inst.ty, (if_less == (edge == end)).into()));
            }
            false => (if if_less { below } else { from }, edge),
        };
        Some(self.icmp_imm(predicate, integer, number))
    }

    /// A value of at most the type `narrow` that extends to exactly this one.
    fn narrow_source(&mut self, value: Value, narrow: Type) -> Option<Value> {
        if value.is_const() {
            let shorter = self
                .module
                .fold(&Inst::new(Op::FpTrunc, narrow), &[value])?
                .into();
            let back = self
                .module
                .fold(&Inst::new(Op::FpExt, self.ty(value)), &[shorter])?;
            return (value == back.into()).then_some(shorter);
        }
        let source = self
            .body
            .is(value, Op::FpExt)
            .then(|| self.body.operand(value, 0))?;
        (self.ty(source) == narrow || self.width(self.ty(source)) < self.width(narrow))
            .then_some(source)
    }

    /// Rounding first to over twice the precision and then to the result's gives what rounding
    /// once does (Figueroa, 1995). A remainder is always exact.
    pub(crate) fn narrow_float(&mut self, cast: Value) -> Option<Value> {
        let (own, wide) = (self.body[cast], self.body.operand(cast, 0));
        let (inst, operands) = (
            *self.body.get(wide).filter(|_| self.has_one_use(wide))?,
            self.operands(wide),
        );
        let (from, to) = (
            self.format_of(inst.ty).filter(|from| from.bits() <= 64)?,
            self.format_of(own.ty)?,
        );
        if let (Op::Select, &[condition, yes, no]) = (inst.op, &operands[..]) {
            let is_exact = |arm| {
                self.narrow_source(arm, own.ty)
                    .is_some_and(|source| source.is_local())
            };
            [yes, no].into_iter().any(is_exact).then_some(())?;
            let [yes, no] = [yes, no].map(|arm| self.cast(Op::FpTrunc, arm, own.ty));
            return Some(self.select(condition, yes, no));
        }
        let is_innocuous = inst.op == Op::FRem || from.precision() >= 2 * to.precision() + 2;
        ((Op::FAdd..=Op::FRem).contains(&inst.op) && is_innocuous).then_some(())?;
        let sources = [
            self.narrow_source(operands[0], own.ty)?,
            self.narrow_source(operands[1], own.ty)?,
        ];
        let [a, b] = sources.map(|source| self.cast(Op::FpExt, source, own.ty));
        let flags = inst.flags & (own.flags | Flags::NNAN | Flags::NSZ);
        Some(self.binary_with(inst.op, flags, a, b))
    }
}
