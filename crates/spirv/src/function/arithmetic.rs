//! Arithmetic, comparisons and conversions, of scalars and vectors alike.

use super::Writer;
use crate::layout::is_integer;
use crate::sources::sources_of;
use crate::types::container;
use crate::words::Id;
use ferrocast_ir::{Body, Flags, Inst, Op, Type, Value, low_mask, sign_extend};
use spirv::{Decoration, FPFastMathMode, Op as Spv, OpenclStd100Op};

/// The operations up to [`Op::FNeg`], in their order.
const ARITHMETIC: [Spv; 19] = {
    use Spv::*;
    [
        IAdd,
        ISub,
        IMul,
        UDiv,
        SDiv,
        UMod,
        SRem,
        ShiftLeftLogical,
        ShiftRightLogical,
        ShiftRightArithmetic,
        BitwiseAnd,
        BitwiseOr,
        BitwiseXor,
        FAdd,
        FSub,
        FMul,
        FDiv,
        FRem,
        FNegate,
    ]
};

const INT_COMPARISONS: [Spv; 10] = {
    use Spv::*;
    [
        IEqual,
        INotEqual,
        UGreaterThan,
        UGreaterThanEqual,
        ULessThan,
        ULessThanEqual,
        SGreaterThan,
        SGreaterThanEqual,
        SLessThan,
        SLessThanEqual,
    ]
};

/// Without `false` and `true`, which come first and last.
const FLOAT_COMPARISONS: [Spv; 14] = {
    use Spv::*;
    [
        FOrdEqual,
        FOrdGreaterThan,
        FOrdGreaterThanEqual,
        FOrdLessThan,
        FOrdLessThanEqual,
        FOrdNotEqual,
        Ordered,
        Unordered,
        FUnordEqual,
        FUnordGreaterThan,
        FUnordGreaterThanEqual,
        FUnordLessThan,
        FUnordLessThanEqual,
        FUnordNotEqual,
    ]
};

/// SPIR-V has no `freeze`, so what reaches one is written so that it is never undefined.
pub fn frozen_values(body: &Body) -> Vec<bool> {
    let is_freeze = |&value: &Value| body[value].op == Op::Freeze;
    sources_of(body, body.instructions().filter(is_freeze).collect())
}

impl Writer<'_, '_> {
    fn lane_bits(&self, ty: Type) -> u32 {
        self.module.bit_size(self.module.types.scalar(ty)) as u32
    }

    /// An operation whose second operand is a constant.
    pub fn with_number(&mut self, op: Spv, ty: Type, id: Id, number: u64) -> Id {
        let number = self.unit.splat(ty, number);
        self.make(op, ty, &[id, number])
    }

    /// An integer with the bits above an odd width filled in.
    #[inline]
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Id {
        let ty = self.type_of(value);
        let Some(bits) = self.module.types.int_bits(ty).filter(|_| !is_integer(ty)) else {
            return self.id(value);
        };
        if let Some(known) = self.module.as_int(value) {
            return self.unit.splat(
                ty,
                if signed {
                    sign_extend(known, bits) as u64
                } else {
                    known as u64
                },
            );
        }
        let (id, spare) = (self.id(value), u64::from(container(bits) - bits));
        if !signed {
            return self.with_number(Spv::BitwiseAnd, ty, id, low_mask(bits) as u64);
        }
        let raised = self.with_number(Spv::ShiftLeftLogical, ty, id, spare);
        self.with_number(Spv::ShiftRightArithmetic, ty, raised, spare)
    }

    /// 0 or `truth` in each lane of `ty`.
    pub fn number_from(&mut self, condition: Id, ty: Type, truth: u64) -> Id {
        let [yes, no] = [truth, 0].map(|number| self.unit.splat(ty, number));
        self.make(Spv::Select, ty, &[condition, yes, no])
    }

    /// Whether each lane of an integer is not zero.
    pub fn is_set(&mut self, id: Id, ty: Type) -> Id {
        let (bools, zero) = (self.shaped(ty, Type::I1), self.unit.splat(ty, 0));
        self.emit(Spv::INotEqual, bools, &[id, zero])
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Id {
        let from = self.type_of(value);
        let (old, new) = (self.lane_bits(from), self.lane_bits(to));
        if old == new || old.min(new) > 64 && old.div_ceil(64) == new.div_ceil(64) {
            return self.id(value);
        }
        if old.max(new) > 64 {
            return self
                .unit
                .refuse("an integer of more than 64 bits cannot be used here");
        }
        if old == 1 {
            let condition = self.id(value);
            return self.number_from(condition, to, if signed { u64::MAX } else { 1 });
        }
        let id = if old < new {
            self.extended(value, signed)
        } else {
            self.id(value)
        };
        if new == 1 {
            let low = self.with_number(Spv::BitwiseAnd, from, id, 1);
            return self.is_set(low, from);
        }
        match container(old) == container(new) {
            true => id,
            false => self.make(
                if signed { Spv::SConvert } else { Spv::UConvert },
                to,
                &[id],
            ),
        }
    }

    /// A pointer as a number.
    pub fn address_bits(&mut self, pointer: Value) -> Id {
        let ty = self.unit.size_type();
        if pointer
            .as_const()
            .is_some_and(|constant| self.module.is_zero(constant))
        {
            return self.unit.splat(ty, 0);
        }
        let pointer = self.slot(pointer).id;
        self.make(Spv::ConvertPtrToU, ty, &[pointer])
    }

    pub(super) fn compute(&mut self, value: Value, inst: &Inst, operands: &[Value]) -> Id {
        let (ty, first) = (inst.ty, operands[0]);
        let op = match inst.op {
            op if op <= Op::FNeg => return self.arithmetic(value, inst, operands),
            Op::ICmp => {
                let predicate = inst.int_predicate();
                let sides = [0, 1].map(|at| match self.space_of(first) {
                    Some(_) => self.address_bits(operands[at]),
                    None => self.extended(operands[at], predicate.is_signed()),
                });
                return self.make(INT_COMPARISONS[predicate as usize], ty, &sides);
            }
            Op::FCmp => {
                let Some(&op) = FLOAT_COMPARISONS.get(usize::from(inst.detail).wrapping_sub(1))
                else {
                    let op = if inst.detail == 0 {
                        Spv::ConstantFalse
                    } else {
                        Spv::ConstantTrue
                    };
                    let (whole, lane) = (self.unit.ty(ty), self.unit.ty(Type::I1));
                    let lane = self.unit.constant_of(op, lane, &[]);
                    return self.unit.repeat(whole, lane, self.lanes(ty));
                };
                let sides = [self.id(first), self.id(operands[1])];
                return self.make(op, ty, &sides);
            }
            Op::Select => {
                let condition = if self.unit.environment.version < 4 {
                    self.spread(first, ty)
                } else {
                    self.id(first)
                };
                let operands = [condition, self.id(operands[1]), self.id(operands[2])];
                return self.make(Spv::Select, ty, &operands);
            }
            Op::Trunc | Op::ZExt | Op::SExt => return self.resize(first, ty, inst.op == Op::SExt),
            Op::PtrToInt | Op::PtrToAddr => return self.address_bits(first),
            Op::Freeze => return self.id(first),
            Op::BitCast if self.unit.ty(ty) == self.unit.ty(self.type_of(first)) => {
                return self.id(first);
            }
            Op::BitCast => Spv::Bitcast,
            Op::FpTrunc | Op::FpExt => Spv::FConvert,
            Op::FpToUi => Spv::ConvertFToU,
            Op::FpToSi => Spv::ConvertFToS,
            Op::UiToFp => Spv::ConvertUToF,
            Op::SiToFp => Spv::ConvertSToF,
            op => return self.lacks(op.name()),
        };
        let operand = self.id(first);
        let id = self.make(op, ty, &[operand]);
        if matches!(inst.op, Op::FpToUi | Op::FpToSi)
            && self.is_frozen.get(value.index()) == Some(&true)
        {
            self.unit.decorate(id, Decoration::SaturatedConversion, &[]);
        }
        id
    }

    fn arithmetic(&mut self, value: Value, inst: &Inst, operands: &[Value]) -> Id {
        let (ty, lane) = (inst.ty, self.module.types.scalar(inst.ty));
        let is_frozen = self.is_frozen.get(value.index()) == Some(&true);
        let sides = match (inst.op, operands) {
            (op, &[x, y]) if op.is_division() => {
                [x, y].map(|side| self.extended(side, matches!(op, Op::SDiv | Op::SRem)))
            }
            (Op::Shl | Op::LShr | Op::AShr, &[x, y]) => {
                let shifted = if inst.op == Op::Shl {
                    self.id(x)
                } else {
                    self.extended(x, inst.op == Op::AShr)
                };
                let (mut amount, top) =
                    (self.extended(y, false), container(self.lane_bits(ty)) - 1);
                if is_frozen
                    && self
                        .module
                        .as_splat_bits(y)
                        .is_none_or(|amount| amount > top.into())
                {
                    amount = self.with_number(Spv::BitwiseAnd, ty, amount, top.into());
                }
                [shifted, amount]
            }
            (_, &[x, y]) => [self.id(x), self.id(y)],
            _ => [self.id(operands[0]), 0],
        };
        let op = match inst.op {
            // Only the library's remainder has to be exact.
            Op::FRem => return self.remainder(ty, sides[0], sides[1]),
            Op::And if lane == Type::I1 => Spv::LogicalAnd,
            Op::Or if lane == Type::I1 => Spv::LogicalOr,
            Op::Xor if lane == Type::I1 => Spv::LogicalNotEqual,
            op => ARITHMETIC[op as usize],
        };
        let id = self.make(op, ty, &sides[..operands.len()]);
        if inst.flags != Flags::NONE && !is_frozen {
            self.promise(id, inst, is_integer(lane));
        }
        id
    }

    /// For a multiple of a subnormal divisor, Intel's CPU runtime can give the divisor, not zero.
    pub fn remainder(&mut self, ty: Type, dividend: Id, divisor: Id) -> Id {
        let rest = self.library(OpenclStd100Op::fmod, ty, &[dividend, divisor]);
        let sizes = [rest, divisor].map(|id| self.library(OpenclStd100Op::fabs, ty, &[id]));
        let (bools, zero) = (self.shaped(ty, Type::I1), self.unit.splat(ty, 0));
        let is_whole = self.emit(Spv::FOrdEqual, bools, &sizes);
        let zero = self.library(OpenclStd100Op::copysign, ty, &[zero, dividend]);
        self.make(Spv::Select, ty, &[is_whole, zero, rest])
    }

    fn promise(&mut self, id: Id, inst: &Inst, is_whole_integer: bool) {
        let has = |flag| inst.flags.has(flag);
        if is_whole_integer && self.unit.environment.version >= 4 {
            for (flag, decoration) in [
                (Flags::NSW, Decoration::NoSignedWrap),
                (Flags::NUW, Decoration::NoUnsignedWrap),
            ] {
                if has(flag) {
                    self.unit.decorate(id, decoration, &[]);
                }
            }
        }
        let mut mode = FPFastMathMode::NONE;
        mode.set(FPFastMathMode::NOT_NAN, has(Flags::NNAN));
        mode.set(FPFastMathMode::NOT_INF, has(Flags::NINF));
        mode.set(FPFastMathMode::NSZ, has(Flags::NSZ));
        mode.set(FPFastMathMode::ALLOW_RECIP, has(Flags::ARCP));
        mode.set(FPFastMathMode::FAST, has(Flags::FAST));
        if !mode.is_empty() && inst.op != Op::FNeg {
            self.unit
                .decorate(id, Decoration::FPFastMathMode, &[mode.bits()]);
        }
    }
}
