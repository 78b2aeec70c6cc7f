//! Instructions that only compute.

use super::Run;
use super::control::Frame;
use crate::choices::Freedom;
use crate::value::{Kind, Lane, Lanes, kinds, lane_of, regroup};
use crate::{Result, integer, unsupported};
use ferrocast_ir::{Flags, Inst, Op, POISON_LANE, Type, Value};
use ferrocast_smt::Term;

/// Whether `index`, of any width, is the number `at`.
fn is_index(index: Term, at: usize) -> Term {
    let index = index.zext(index.width().max(32));
    index.equals(index.like(at as u64))
}

fn is_past_end(index: Lane, count: usize) -> Term {
    let wide = index.bits.zext(index.bits.width().max(32));
    index.poison | wide.like(count as u64).ule(wide)
}

/// The lane at `index`, or the last one if there is none.
pub fn pick(lanes: &[Lane], index: Term) -> Lane {
    let last = lanes[lanes.len() - 1];
    if let Some(at) = index.small() {
        return lanes.get(at as usize).copied().unwrap_or(last);
    }
    let choose =
        |other, (at, &lane): (usize, &Lane)| Lane::select(is_index(index, at), lane, other);
    lanes.iter().enumerate().rev().skip(1).fold(last, choose)
}

impl<'a> Run<'a> {
    pub(super) fn instruction(&mut self, frame: &mut Frame<'a>, value: Value) -> Result<Lanes> {
        let (body, inst) = (frame.body, &frame.body[value]);
        match inst.op {
            Op::Call => return self.call(frame, value),
            Op::LandingPad => return self.landing_pad(inst.ty),
            _ => {}
        }
        let type_of = |&operand: &Value| self.module.type_of(body, operand);
        let types: Vec<Type> = body.operands(value).iter().map(type_of).collect();
        let operands = self.operands(frame, body.operands(value))?;
        match inst.op {
            Op::Alloca => self.alloca(frame, value, operands[0][0]),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg | Op::Fence => {
                self.memory_instruction(inst, &types, &operands)
            }
            _ => self.operation(inst, &types, &operands),
        }
    }

    /// Where the member at the end of an aggregate operation's path starts and ends.
    fn member_lanes(&self, inst: &Inst, mut ty: Type) -> Result<std::ops::Range<usize>> {
        let (module, mut start) = (self.module, 0);
        for &index in &module.indices[inst.indices()] {
            let member = |at: u32| module.types.member(ty, at.into()).expect("it is in range");
            for earlier in 0..index {
                start += kinds(module, member(earlier))?.len();
            }
            ty = member(index);
        }
        Ok(start..start + kinds(module, ty)?.len())
    }

    /// An instruction without effects, or a constant expression.
    pub(super) fn operation(
        &mut self,
        inst: &Inst,
        types: &[Type],
        operands: &[Lanes],
    ) -> Result<Lanes> {
        let kinds = kinds(self.module, inst.ty)?;
        let lanes = match (inst.op, operands) {
            (Op::Freeze, [value]) => {
                let mut value = value.clone();
                self.choices.settle(&mut value);
                value.into_iter().map(|lane| self.freeze(lane)).collect()
            }
            (Op::Select, [conditions, yes, no]) => {
                let select = |at: usize| {
                    let condition = lane_of(conditions, at);
                    Lane::select(condition.bits, yes[at], no[at]).poison_if(condition.poison)
                };
                self.with_fast_math(inst, (0..kinds.len()).map(select).collect())?
            }
            (Op::BitCast, [value]) if value.len() == kinds.len() => value.clone(),
            (Op::BitCast, [value]) => {
                regroup(value, kinds[0].width(), self.module.layout.big_endian)
            }
            (Op::ExtractElement, [vector, index]) => {
                vec![pick(vector, index[0].bits).poison_if(is_past_end(index[0], vector.len()))]
            }
            (Op::InsertElement, [vector, element, index]) => {
                let is_lost = is_past_end(index[0], vector.len());
                let insert = |(at, &old): (usize, &Lane)| {
                    Lane::select(is_index(index[0].bits, at), element[0], old).poison_if(is_lost)
                };
                vector.iter().enumerate().map(insert).collect()
            }
            (Op::ShuffleVector, _) => {
                let both = operands.concat();
                let take = |&at: &u32| match at {
                    POISON_LANE => Lane::poison(kinds[0].width()),
                    _ => both[at as usize],
                };
                self.module.indices[inst.indices()]
                    .iter()
                    .map(take)
                    .collect()
            }
            (Op::ExtractValue, [whole]) => whole[self.member_lanes(inst, types[0])?].to_vec(),
            (Op::InsertValue, [whole, member]) => {
                let mut whole = whole.clone();
                whole[self.member_lanes(inst, types[0])?].copy_from_slice(member);
                whole
            }
            (op, _) if op.is_pure() => {
                let from = Kind::of(self.module, types[0])?;
                let lane = |at: usize| {
                    let operands: Lanes = operands.iter().map(|lanes| lane_of(lanes, at)).collect();
                    self.scalar_operation(inst, from, kinds[0], &operands)
                };
                (0..kinds.len()).map(lane).collect::<Result<_>>()?
            }
            (op, _) => return unsupported(format!("`{}`", op.name())),
        };
        Ok(lanes)
    }

    fn freeze(&mut self, lane: Lane) -> Lane {
        if lane.poison.is_zero() {
            return lane;
        }
        let bits = (self.choices).choose(Freedom::Freeze, Some(lane.bits), lane.bits);
        if lane.provenance.is_some() {
            self.doubt(lane.poison, "the provenance of a frozen poison pointer");
        }
        Lane {
            bits: lane.poison.select(bits, lane.bits),
            poison: Term::truth(false),
            ..lane
        }
    }

    fn scalar_operation(
        &mut self,
        inst: &Inst,
        from: Kind,
        to: Kind,
        operands: &[Lane],
    ) -> Result<Lane> {
        let (op, mut a, mut b) = (inst.op, operands[0], operands[operands.len() - 1]);
        Ok(match (op, from) {
            _ if op.is_division() => {
                // An `undef` operand traps if any of its values does.
                let mut steady = [a, b];
                self.choices.settle(&mut steady);
                let traps = integer::division_traps(op, steady[0], steady[1]);
                self.fault(traps, "a division by zero or poison, or one that overflows");
                b.poison = Term::truth(false);
                integer::binary(op, inst.flags, a, b)
            }
            _ if op.is_int_binary() => integer::binary(op, inst.flags, a, b),
            (Op::Trunc | Op::ZExt | Op::SExt, _) => integer::resize(op, inst.flags, a, to.width()),
            (Op::ICmp, _) => {
                if matches!(from, Kind::Pointer { .. }) {
                    self.compare_addresses(a, b);
                }
                if inst.flags.has(Flags::SAMESIGN) {
                    a.poison |= a.bits.sign() ^ b.bits.sign();
                }
                Lane::computed(
                    integer::compare(inst.int_predicate(), a.bits, b.bits),
                    &[a, b],
                )
            }
            (Op::GetElementPtr, Kind::Pointer { space, .. }) => {
                self.element_address(inst, space, operands)?
            }
            (Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr | Op::AddrSpaceCast, _) => {
                self.pointer_cast(op, a, from, to)?
            }
            _ => self.float_instruction(inst, from, to, operands)?,
        })
    }
}
