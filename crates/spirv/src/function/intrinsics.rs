//! The target-independent intrinsics that legalization leaves.

use super::Writer;
use crate::words::Id;
use ferrocast_ir::{Flags, Intrinsic, Op, Type, Value};
use spirv::{Op as Spv, OpenclStd100Op};

/// The library function that does the same, and how many of the arguments it takes.
fn equivalent(which: Intrinsic) -> Option<(OpenclStd100Op, usize)> {
    use {Intrinsic::*, OpenclStd100Op::*};
    Some(match which {
        Abs => (s_abs, 1),
        SMax => (s_max, 2),
        SMin => (s_min, 2),
        UMax => (u_max, 2),
        UMin => (u_min, 2),
        CtPop => (popcount, 1),
        Ctlz => (clz, 1),
        Cttz => (ctz, 1),
        SAddSat => (s_add_sat, 2),
        UAddSat => (u_add_sat, 2),
        SSubSat => (s_sub_sat, 2),
        USubSat => (u_sub_sat, 2),
        FAbs => (fabs, 1),
        CopySign => (copysign, 2),
        Sqrt => (sqrt, 1),
        // `mad` may have any accuracy.
        Fma | FMulAdd => (fma, 3),
        MinNum | MinimumNum => (fmin, 2),
        MaxNum | MaximumNum => (fmax, 2),
        Floor => (floor, 1),
        Ceil => (ceil, 1),
        Trunc => (trunc, 1),
        Rint | NearbyInt | RoundEven => (rint, 1),
        Round => (round, 1),
        Sin => (sin, 1),
        Cos => (cos, 1),
        Tan => (tan, 1),
        Tanh => (tanh, 1),
        Exp => (exp, 1),
        Exp2 => (exp2, 1),
        Exp10 => (exp10, 1),
        Log => (log, 1),
        Log2 => (log2, 1),
        Log10 => (log10, 1),
        Pow => (pow, 2),
        _ => return None,
    })
}

impl Writer<'_, '_> {
    /// `None` for those that are looked up by name, as builtins are.
    pub(super) fn intrinsic(
        &mut self,
        which: Intrinsic,
        call: Value,
        arguments: &[Value],
    ) -> Option<Id> {
        use Intrinsic::*;
        let ty = self.body[call].ty;
        Some(match which {
            _ if self.module.types.scalar(ty) == Type::BFLOAT => return None,
            MinNum | MaxNum | MinimumNum | MaximumNum if !self.body[call].flags.has(Flags::NSZ) => {
                self.extreme(matches!(which, MinNum | MinimumNum), ty, arguments)
            }
            _ if let Some((op, count)) = equivalent(which) => {
                let operands = self.ids(&arguments[..count]);
                self.library(op, ty, &operands)
            }
            FShl | FShr => self.funnel_shift(which == FShl, ty, arguments),
            BSwap | BitReverse => {
                let id = self.id(arguments[0]);
                self.mirror(id, ty, if which == BSwap { 8 } else { 1 })
            }
            MemCpy | MemCpyInline | MemMove => self.copy(call, arguments),
            LifetimeStart | LifetimeEnd => match *arguments {
                [variable] if self.body.is(variable, Op::Alloca) => {
                    let (op, variable) = (
                        if which == LifetimeStart {
                            Spv::LifetimeStart
                        } else {
                            Spv::LifetimeStop
                        },
                        self.slot(variable),
                    );
                    self.perform(op, &[variable.id, 0])
                }
                _ => 0,
            },
            _ => return None,
        })
    }

    /// `fmin` and `fmax` may give either of two zeros, so equal operands have their bits joined.
    fn extreme(&mut self, is_least: bool, ty: Type, arguments: &[Value]) -> Id {
        let (op, join) = match is_least {
            true => (OpenclStd100Op::fmin, Spv::BitwiseOr),
            false => (OpenclStd100Op::fmax, Spv::BitwiseAnd),
        };
        let lane = self
            .unit
            .int(self.module.bit_size(self.module.types.scalar(ty)) as u32);
        let (ints, bools) = (
            self.unit.vector(lane, self.lanes(ty)),
            self.shaped(ty, Type::I1),
        );
        let sides = [0, 1].map(|at| self.id(arguments[at]));
        let bits = sides.map(|side| self.emit(Spv::Bitcast, ints, &[side]));
        let joined = self.emit(join, ints, &bits);
        let choice = [
            self.emit(Spv::FOrdEqual, bools, &sides),
            self.make(Spv::Bitcast, ty, &[joined]),
            self.library(op, ty, &sides),
        ];
        self.make(Spv::Select, ty, &choice)
    }

    fn funnel_shift(&mut self, is_leftward: bool, ty: Type, arguments: &[Value]) -> Id {
        let top = self.module.bit_size(self.module.types.scalar(ty)) - 1;
        let [high, low] = [0, 1].map(|at| self.id(arguments[at]));
        let (kept, other, along, against) = match is_leftward {
            true => (high, low, Spv::ShiftLeftLogical, Spv::ShiftRightLogical),
            false => (low, high, Spv::ShiftRightLogical, Spv::ShiftLeftLogical),
        };
        let parts = match self
            .module
            .as_splat_bits(arguments[2])
            .map(|amount| amount as u64 & top)
        {
            Some(0) => return kept,
            Some(amount) if high == low => {
                let leftward = self.unit.splat(
                    ty,
                    if is_leftward {
                        amount
                    } else {
                        top + 1 - amount
                    },
                );
                return self.library(OpenclStd100Op::rotate, ty, &[high, leftward]);
            }
            Some(amount) => [
                self.with_number(along, ty, kept, amount),
                self.with_number(against, ty, other, top + 1 - amount),
            ],
            None => {
                let amount = self.id(arguments[2]);
                let amount = self.with_number(Spv::BitwiseAnd, ty, amount, top);
                // Two steps, because one of the whole width is undefined.
                let rest = [
                    self.with_number(against, ty, other, 1),
                    self.with_number(Spv::BitwiseXor, ty, amount, top),
                ];
                [
                    self.make(along, ty, &[kept, amount]),
                    self.make(against, ty, &rest),
                ]
            }
        };
        self.make(Spv::BitwiseOr, ty, &parts)
    }

    /// Reverses the order of the groups of `finest` bits, by swapping ever smaller halves.
    pub fn mirror(&mut self, mut id: Id, ty: Type, finest: u64) -> Id {
        let mut step = self.module.bit_size(self.module.types.scalar(ty)) / 2;
        let half = self.unit.splat(ty, step);
        id = self.library(OpenclStd100Op::rotate, ty, &[id, half]);
        while step > finest {
            step /= 2;
            let low_groups = u64::MAX / ((1 << step) + 1);
            let (low, high) = (
                self.with_number(Spv::BitwiseAnd, ty, id, low_groups),
                self.with_number(Spv::ShiftRightLogical, ty, id, step),
            );
            let parts = [
                self.with_number(Spv::ShiftLeftLogical, ty, low, step),
                self.with_number(Spv::BitwiseAnd, ty, high, low_groups),
            ];
            id = self.make(Spv::BitwiseOr, ty, &parts);
        }
        id
    }
}
