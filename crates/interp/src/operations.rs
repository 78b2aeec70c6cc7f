//! The instructions whose result depends on their operands alone.

use crate::float::{self, NEAREST};
use crate::integer::{self, fits_signed, fits_unsigned};
use crate::memory::Byte;
use crate::{Datum, Interpreter, Result, Scalar, State};
use ferrocast_ir::{Flags, Inst, Op, POISON_LANE, Type};
use rustc_apfloat::Round;
use std::cmp::Ordering;
use std::ops::Range;

impl Interpreter<'_> {
    pub(crate) fn operate_or_forgive(&mut self, inst: &Inst, operands: &[Datum]) -> Result<Datum> {
        let strict = self.operate(inst, operands)?;
        if self.forgiven.is_none() || !strict.lanes.iter().any(Scalar::is_poison) {
            return Ok(strict);
        }
        let plain = self.operate(&inst.with_flags(Flags::NONE), operands)?;
        if let Some(forgiven) = self.forgiven.as_mut().filter(|_| plain != strict) {
            forgiven.insert(inst.origin);
        }
        Ok(plain)
    }

    pub(crate) fn operate(&mut self, inst: &Inst, operands: &[Datum]) -> Result<Datum> {
        let (ty, first) = (inst.ty, &operands[0]);
        let pick = |index: &Scalar| {
            usize::try_from(&index.bits)
                .ok()
                .filter(|&at| at < first.lanes.len())
        };
        let lanes = match inst.op {
            Op::BitCast => {
                let shape = self.shape(first.ty)?;
                let mut bytes = vec![Byte::UNINITIALIZED; shape.size as usize];
                shape.encode(&first.lanes, &mut bytes);
                return Ok(self.shape(ty)?.decode(ty, &bytes));
            }
            Op::Freeze => {
                let shape = self.shape(ty)?;
                let frozen =
                    first
                        .lanes
                        .iter()
                        .zip(&shape.leaves)
                        .map(|(lane, leaf)| match lane.state {
                            State::Poison | State::Undef => {
                                Scalar::undef(leaf.width).with_state(State::Chosen)
                            }
                            _ => lane.clone(),
                        });
                frozen.collect()
            }
            Op::ExtractElement => {
                let index = operands[1].first();
                let lane = pick(index).map_or(Scalar::POISON, |at| first.lanes[at].clone());
                return Ok(Datum::scalar(ty, lane.depending_on(index)));
            }
            Op::InsertElement => {
                let (index, mut lanes) = (operands[2].first(), first.lanes.clone());
                match pick(index) {
                    Some(at) => lanes[at] = operands[1].first().clone(),
                    None => lanes.fill(Scalar::POISON),
                }
                lanes
                    .into_iter()
                    .map(|lane| lane.depending_on(index))
                    .collect()
            }
            Op::ShuffleVector => {
                let lane = |&index: &u32| match (index as usize).checked_sub(first.lanes.len()) {
                    _ if index == POISON_LANE => Scalar::POISON,
                    Some(index) => operands[1].lanes[index].clone(),
                    None => first.lanes[index as usize].clone(),
                };
                self.module.indices[inst.indices()]
                    .iter()
                    .map(lane)
                    .collect()
            }
            Op::ExtractValue => first.lanes[self.member_lanes(first.ty, inst)?].into(),
            Op::InsertValue => {
                let mut lanes = first.lanes.clone();
                lanes[self.member_lanes(ty, inst)?].clone_from_slice(&operands[1].lanes);
                lanes
            }
            Op::Select if !self.module.types.is_vector(first.ty) => {
                let chosen = &operands[if first.first().is_true() { 1 } else { 2 }];
                let lanes = chosen
                    .lanes
                    .iter()
                    .map(|lane| lane.clone().depending_on(first.first()));
                lanes
                    .map(|lane| self.restrict(inst.flags, ty, lane))
                    .collect()
            }
            _ => {
                return self.lanewise(inst, operands, |this, lane| {
                    this.operate_on_lane(inst, operands, lane)
                });
            }
        };
        Ok(Datum { ty, lanes })
    }

    /// Computes a scalar or each lane of a vector, and applies the fast-math flags.
    pub(crate) fn lanewise(
        &self,
        inst: &Inst,
        operands: &[Datum],
        compute: impl Fn(&Self, usize) -> Result<Scalar>,
    ) -> Result<Datum> {
        let checks_operands =
            inst.op != Op::Select && inst.flags.has_any(Flags::NNAN | Flags::NINF);
        let mut result = Datum {
            ty: inst.ty,
            ..Datum::void()
        };
        for lane in 0..self.module.types.lanes(inst.ty).unwrap_or(1) as usize {
            let is_excluded = |operand: &Datum| {
                self.restrict(inst.flags, operand.ty, operand.lane(lane).clone())
                    .is_poison()
            };
            let broken = checks_operands && operands.iter().any(is_excluded);
            result.lanes.push(
                self.restrict(inst.flags, inst.ty, compute(self, lane)?)
                    .poison_if(broken),
            );
        }
        Ok(result)
    }

    /// Which lanes of a flattened aggregate the path of `inst` leads to.
    fn member_lanes(&mut self, mut ty: Type, inst: &Inst) -> Result<Range<usize>> {
        let (module, mut start) = (self.module, 0);
        for &index in &module.indices[inst.indices()] {
            for member in (0..index.into()).filter_map(|before| module.types.member(ty, before)) {
                start += self.shape(member)?.leaves.len();
            }
            ty = module
                .types
                .member(ty, index.into())
                .expect("readers check the path");
        }
        Ok(start..start + self.shape(ty)?.leaves.len())
    }

    fn operate_on_lane(&self, inst: &Inst, operands: &[Datum], lane: usize) -> Result<Scalar> {
        let (from, a) = (operands[0].ty, operands[0].lane(lane));
        let b = || operands[1].lane(lane);
        Ok(match inst.op {
            op if op.is_int_binary() => integer::binary(op, inst.flags, self.width(from), a, b())?,
            op if op.is_binary() => float::arithmetic(op, self.format(from)?, a, b(), NEAREST),
            Op::FNeg => {
                let format = self.format(from)?;
                float::with_sign(format, a, !float::is_negative(format, a))
            }
            Op::ICmp => {
                integer::compare(inst.int_predicate(), inst.flags, self.width(from), a, b())
            }
            Op::FCmp => {
                let outcome = match float::order(self.format(from)?, a, b()) {
                    Some(Ordering::Equal) => 1,
                    Some(Ordering::Greater) => 2,
                    Some(Ordering::Less) => 4,
                    None => 8,
                };
                Scalar::new(inst.float_predicate() as u8 & outcome != 0)
                    .depending_on(a)
                    .depending_on(b())
            }
            Op::Select => operands[if a.is_true() { 1 } else { 2 }]
                .lane(lane)
                .clone()
                .depending_on(a),
            Op::GetElementPtr => {
                self.element_address(inst.flags, inst.element_type(), operands, lane)?
            }
            _ => self.cast(inst, from, a)?.depending_on(a),
        })
    }

    fn cast(&self, inst: &Inst, from: Type, value: &Scalar) -> Result<Scalar> {
        let (flags, from_width, width) = (inst.flags, self.width(from), self.width(inst.ty));
        if flags.has(Flags::NNEG) && integer::is_negative(value, from_width) {
            return Ok(Scalar::POISON);
        }
        Ok(match inst.op {
            Op::Trunc => {
                let broken = flags.has(Flags::NUW) && !fits_unsigned(&value.bits, width)
                    || flags.has(Flags::NSW) && !fits_signed(&value.signed(from_width), width);
                Scalar::wrapped(value.bits.clone(), width).poison_if(broken)
            }
            Op::SExt => Scalar::wrapped(value.signed(from_width), width),
            Op::FpTrunc | Op::FpExt => float::narrow(
                self.format(inst.ty)?,
                float::widen(self.format(from)?, value),
                NEAREST,
            ),
            Op::FpToUi | Op::FpToSi => {
                let fits = if inst.op == Op::FpToSi {
                    fits_signed
                } else {
                    fits_unsigned
                };
                let whole = float::to_integer(self.format(from)?, value, Round::TowardZero);
                whole
                    .filter(|whole| fits(whole, width))
                    .map_or(Scalar::POISON, |whole| Scalar::wrapped(whole, width))
            }
            Op::UiToFp => float::from_scaled(self.format(inst.ty)?, &value.bits, 0, NEAREST),
            Op::SiToFp => {
                float::from_scaled(self.format(inst.ty)?, &value.signed(from_width), 0, NEAREST)
            }
            Op::AddrSpaceCast => self.cast_space(value, self.space(from), self.space(inst.ty))?,
            _ => Scalar::wrapped(value.bits.clone(), width),
        })
    }
}
