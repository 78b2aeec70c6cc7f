//! Calls of the intrinsics whose meaning is modelled.

use super::Run;
use super::access::is_aligned;
use super::calls::Call;
use crate::integer::{self, arithmetic, overflows};
use crate::value::{Kind, Lane, Lanes, kinds, lane_of};
use crate::{Result, objects, unsupported};
use ferrocast_ir::{Flags, Inst, Intrinsic, Op};
use ferrocast_smt::Term;
use ferrocast_target::{SpaceQuery, space_query};

impl Run<'_> {
    /// `None` leaves the call to be treated like that of any unknown function.
    pub(super) fn intrinsic(&mut self, which: Intrinsic, call: &Call) -> Result<Option<Lanes>> {
        use Intrinsic::*;
        let first = call
            .arguments
            .first()
            .and_then(|lanes| lanes.first())
            .copied();
        let is_volatile = || {
            call.arguments
                .get(3)
                .is_none_or(|flag| !flag[0].bits.is_zero())
        };
        match (which, first) {
            (Assume, Some(condition)) => self.assume(condition, call)?,
            (DoNothing | NoAliasScopeDecl | Prefetch, _) => {}
            (LifetimeStart | LifetimeEnd, Some(_)) => {
                let pointer = call.arguments[call.arguments.len() - 1][0];
                self.mark_lifetime(pointer, which == LifetimeStart);
            }
            (MemCpy | MemCpyInline | MemMove | MemSet | MemSetInline, _) if !is_volatile() => {
                self.copy_or_fill(which, call)?;
            }
            (MaskedLoad | MaskedStore | MaskedGather | MaskedScatter, _) => {
                return self.masked(which, call).map(Some);
            }
            (IsConstant, Some(value)) => {
                self.doubt(Term::truth(true), "`llvm.is.constant`");
                let answer = self
                    .choices
                    .alternative(value.bits, Term::truth(value.bits.is_constant()));
                return Ok(Some(vec![Lane::defined(answer)]));
            }
            (ObjectSize | VaStart | StackRestore, _) => {
                return unsupported(format!("`{}`", call.name));
            }
            // Nothing has checked the signatures of these.
            (Other, Some(first)) if !call.arguments.iter().any(Vec::is_empty) => {
                let kinds = kinds(self.module, call.inst.ty)?;
                let suits = |lanes: &Lanes| {
                    let widths = lanes.iter().map(|lane| lane.bits.width());
                    widths.eq(kinds.iter().map(|kind| kind.width()))
                };
                return Ok(self.target_intrinsic(call, first)?.filter(suits));
            }
            _ if which.is_lanewise() => return self.lanewise(which, call).map(Some),
            _ if which.is_pure() => return Ok(Some(vec![self.reduce(which, call)?])),
            _ => return Ok(None),
        }
        Ok(Some(Lanes::new()))
    }

    fn target_intrinsic(&mut self, call: &Call, first: Lane) -> Result<Option<Lanes>> {
        if let Some(name) = call.name.strip_prefix("llvm.x86.") {
            let kinds = kinds(self.module, call.inst.ty)?;
            return Ok(super::x86::apply(name, &call.arguments, &kinds));
        }
        let bits = match space_query(&call.name) {
            Some(SpaceQuery::Test(space)) => {
                self.doubt(!first.bits.is_nonzero(), "which window null is in");
                objects::is_in_window(self.world.arch, first.object(), space)
            }
            _ if call.name.starts_with(crate::POISON_TEST) => {
                return Ok(Some(vec![Lane::defined(first.poison)]));
            }
            _ => match (call.name.as_str(), &call.arguments[..]) {
                ("llvm.nvvm.mulhi.ull" | "llvm.nvvm.mulhi.ui", [a, b]) => {
                    let width = first.bits.width();
                    let product = a[0].bits.zext(2 * width) * b[0].bits.zext(2 * width);
                    return Ok(Some(vec![Lane::computed(
                        product.extract(width, width),
                        &[a[0], b[0]],
                    )]));
                }
                _ => return Ok(None),
            },
        };
        Ok(Some(vec![Lane::computed(bits, &[first])]))
    }

    fn assume(&mut self, condition: Lane, call: &Call) -> Result<()> {
        let condition = self.require_defined(condition, "an assumption is poison or undef");
        self.fault(!condition.bits, "an assumption is false");
        for (tag, operands) in &call.bundles {
            let mut lanes: Lanes = operands
                .iter()
                .flat_map(|operand| operand.1.clone())
                .collect();
            let holds = match (tag.as_str(), &mut lanes[..]) {
                ("ignore" | "cold", _) => continue,
                ("noundef", lanes) => {
                    self.require_all_defined(lanes);
                    continue;
                }
                ("nonnull", [pointer]) => !pointer.poison & pointer.bits.is_nonzero(),
                ("align", [pointer, align, offset @ ..])
                    if let Some(align) = align.bits.small() =>
                {
                    let width = pointer.bits.width();
                    let address = offset
                        .iter()
                        .fold(pointer.bits, |sum, offset| sum - offset.bits.sext(width));
                    let holds = if align.is_power_of_two() {
                        is_aligned(address, align)
                    } else {
                        !address.is_nonzero()
                    };
                    holds & !Lane::computed(address, &lanes).poison
                }
                ("dereferenceable", [pointer, size]) if let Some(size) = size.bits.small() => {
                    self.require_dereferenceable(
                        pointer,
                        Kind::of(self.module, operands[0].0)?,
                        size,
                        false,
                    );
                    continue;
                }
                _ => return unsupported(format!("this assumption of `{tag}`")),
            };
            self.fault(!holds, "an assumption is false");
        }
        Ok(())
    }

    /// One lane of an intrinsic with one result.
    pub(super) fn scalar_intrinsic(
        &mut self,
        which: Intrinsic,
        flags: Flags,
        (from, to): (Kind, Kind),
        operands: &[Lane],
    ) -> Lane {
        let modelled = match (from, operands) {
            (Kind::Integer(_), _) => integer::intrinsic(which, operands, to.width()),
            (Kind::Float(format), _) => self.float_intrinsic(which, flags, (format, to), operands),
            (Kind::Pointer { width, .. }, &[pointer, mask]) if which == Intrinsic::PtrMask => {
                let kept = !(!mask.bits).zext(width);
                Some(
                    pointer
                        .with_bits(pointer.bits & kept)
                        .poison_if(mask.poison),
                )
            }
            _ => None,
        };
        modelled.unwrap_or_else(|| {
            self.opaque(
                &format!("llvm.{} {from:?}", which.name()),
                flags,
                operands,
                to,
            )
        })
    }

    fn lanewise(&mut self, which: Intrinsic, call: &Call) -> Result<Lanes> {
        let (kinds, from) = (
            kinds(self.module, call.inst.ty)?,
            Kind::of(self.module, call.types[0])?,
        );
        let count = call.arguments[0].len();
        let lane = |(at, &to): (usize, &Kind)| {
            let operands: Lanes = call
                .arguments
                .iter()
                .map(|lanes| lane_of(lanes, at % count))
                .collect();
            let Some((op, signed)) = which.checked_operation() else {
                return self.scalar_intrinsic(which, call.inst.flags, (from, to), &operands);
            };
            let (a, b) = (operands[0].bits, operands[1].bits);
            let bits = if at < count {
                arithmetic(op, a, b)
            } else {
                overflows(op, a, b, signed)
            };
            Lane::computed(bits, &operands)
        };
        Ok(kinds.iter().enumerate().map(lane).collect())
    }

    fn reduce(&mut self, which: Intrinsic, call: &Call) -> Result<Lane> {
        use Intrinsic::*;
        let (kind, flags, lanes) = (
            Kind::of(self.module, call.inst.ty)?,
            call.inst.flags,
            call.arguments.concat(),
        );
        let mut total = lanes[0];
        for &lane in &lanes[1..] {
            let plain = |op| integer::binary(op, Flags::NONE, total, lane);
            let mut pairwise =
                |which| self.scalar_intrinsic(which, flags, (kind, kind), &[total, lane]);
            total = match which {
                ReduceAdd => plain(Op::Add),
                ReduceMul => plain(Op::Mul),
                ReduceAnd => plain(Op::And),
                ReduceOr => plain(Op::Or),
                ReduceXor => plain(Op::Xor),
                ReduceSMax => pairwise(SMax),
                ReduceSMin => pairwise(SMin),
                ReduceUMax => pairwise(UMax),
                ReduceUMin => pairwise(UMin),
                ReduceFMax => pairwise(MaxNum),
                ReduceFMin => pairwise(MinNum),
                ReduceFMaximum => pairwise(Maximum),
                ReduceFMinimum => pairwise(Minimum),
                _ => {
                    let op = if which == ReduceFAdd {
                        Op::FAdd
                    } else {
                        Op::FMul
                    };
                    let inst = Inst::new(op, call.inst.ty).with_flags(flags);
                    self.float_instruction(&inst, kind, kind, &[total, lane])?
                }
            };
        }
        Ok(total)
    }
}
