//! The target-independent intrinsics.

use crate::access::Use;
use crate::float::{self, Extreme, NEAREST};
use crate::memory::{Byte, ObjectId, Role};
use crate::thread::Frame;
use crate::value::ones;
use crate::{
    Cause, Datum, Interpreter, Result, Scalar, State, Stop, integer, math, undefined, unsupported,
};
use ferrocast_ir::{AttributeKind, Flags, FloatFormat, Inst, Intrinsic, Op, Slot};
use smallvec::SmallVec;

impl Interpreter<'_> {
    pub(crate) fn intrinsic(
        &mut self,
        frame: &mut Frame,
        intrinsic: Intrinsic,
        inst: &Inst,
        arguments: &[Datum],
    ) -> Result<Datum> {
        use Intrinsic::*;
        match (intrinsic, arguments) {
            (_, [_, ..]) if intrinsic.is_pure() => {
                return self.pure_intrinsic(intrinsic, inst, arguments);
            }
            (MemCpy | MemCpyInline | MemMove, [to, from, length, _]) => {
                self.copy(to, from, length.first(), intrinsic == MemMove)?;
            }
            (MemSet | MemSetInline, [to, byte, length, _]) => {
                let length = self.length(length.first())?;
                let byte = Byte::new(byte.first().low() as u8, byte.first().state);
                self.access(to, length, 1, Use::Write)?.fill(byte);
            }
            (MaskedLoad | MaskedGather | MaskedStore | MaskedScatter, [_, _, _, ..]) => {
                return self.masked(intrinsic, inst, arguments);
            }
            (LifetimeStart | LifetimeEnd, [.., pointer]) => {
                let object = &mut self.memory[pointer.first().object];
                if matches!(object.role, Role::Variable | Role::Dormant) {
                    let byte;
                    (object.role, byte) = match intrinsic {
                        LifetimeStart => (Role::Variable, Byte::UNINITIALIZED),
                        _ => (Role::Dormant, Byte::new(0, State::Poison)),
                    };
                    object.bytes.fill(byte);
                }
            }
            (Assume, [condition]) => {
                self.rely_on(condition.first(), "an assumption")?;
                if !condition.first().is_true() {
                    return undefined("an assumption is false");
                }
            }
            (StackSave, []) => return self.allocate_in_frame(frame, inst.ty, 0, 1),
            (StackRestore, [marker]) => {
                let Some(at) = frame
                    .objects
                    .iter()
                    .position(|&object| object == marker.first().object)
                else {
                    return undefined("restoring a stack that this function did not save");
                };
                frame
                    .objects
                    .drain(at + 1..)
                    .for_each(|object| self.memory.free(object));
            }
            (IsConstant | InvariantStart, _) => return self.filled(inst.ty, |_| Scalar::new(0)),
            // "Unknown" is always a permitted answer.
            (ObjectSize, [_, minimum, ..]) => {
                return self.filled(inst.ty, |width| {
                    Scalar::new(ones(if minimum.first().is_true() { 0 } else { width }))
                });
            }
            (InvariantEnd | NoAliasScopeDecl | DoNothing | SideEffect | Prefetch, _) => {}
            (Trap | DebugTrap | UbsanTrap, _) => return Err(Stop::new(Cause::Trap, "a trap")),
            _ => return unsupported(format!("`llvm.{}`", intrinsic.name())),
        }
        Ok(Datum::void())
    }

    pub(crate) fn unlisted_intrinsic(
        &mut self,
        name: &str,
        inst: &Inst,
        arguments: &[Datum],
    ) -> Result<Datum> {
        let is = |stem| {
            name.strip_prefix("llvm.")
                .is_some_and(|name| name.starts_with(stem))
        };
        let (from, to, value) = match arguments {
            _ if is("dbg.") => return Ok(Datum::void()),
            [value] if is("convert.from.fp16") => {
                (FloatFormat::Half, self.format(inst.ty)?, value.first())
            }
            [value] if is("convert.to.fp16") => {
                (self.format(value.ty)?, FloatFormat::Half, value.first())
            }
            _ => return unsupported(format!("`{name}`")),
        };
        Ok(Datum::scalar(
            inst.ty,
            float::narrow(to, float::widen(from, value), NEAREST).depending_on(value),
        ))
    }

    fn pure_intrinsic(
        &self,
        intrinsic: Intrinsic,
        inst: &Inst,
        arguments: &[Datum],
    ) -> Result<Datum> {
        use Intrinsic::*;
        let (first, last) = (&arguments[0], &arguments[arguments.len() - 1]);
        let width = self.width(first.ty);
        let pairs: Vec<[Scalar; 2]> = match intrinsic {
            Expect | ExpectWithProbability => return Ok(first.clone()),
            _ if !intrinsic.is_lanewise() => {
                return self
                    .reduce(intrinsic, inst.flags, arguments)
                    .map(|result| Datum::scalar(inst.ty, result));
            }
            SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow
            | UMulOverflow => {
                let operands = first.lanes.iter().zip(&last.lanes);
                operands
                    .map(|(a, b)| integer::with_overflow(intrinsic, width, a, b))
                    .collect()
            }
            Frexp => {
                let format = self.format(first.ty)?;
                let width = self
                    .module
                    .types
                    .member(inst.ty, 1)
                    .map_or(32, |exponent| self.width(exponent));
                first
                    .lanes
                    .iter()
                    .map(|lane| math::split_exponent(format, lane, width))
                    .collect()
            }
            _ => {
                return self.lanewise(inst, arguments, |this, lane| {
                    let operands: SmallVec<[&Scalar; 3]> = arguments
                        .iter()
                        .map(|argument| argument.lane(lane))
                        .collect();
                    if intrinsic == PtrMask {
                        let bits = &operands[0].bits
                            & (&last.lane(lane).bits | !ones(this.width(last.ty)));
                        return Ok(Scalar {
                            bits,
                            ..operands[0].clone()
                        }
                        .depending_on(last.lane(lane)));
                    }
                    let result =
                        integer::intrinsic(intrinsic, width, this.width(inst.ty), &operands);
                    result.map_or_else(
                        || this.float_intrinsic(intrinsic, inst.ty, arguments, lane),
                        Ok,
                    )
                });
            }
        };
        let lanes = (0..2)
            .flat_map(|part| pairs.iter().map(move |pair| pair[part].clone()))
            .collect();
        Ok(Datum { ty: inst.ty, lanes })
    }

    /// Folds from the first lane on, after the starting value if there is one.
    fn reduce(&self, intrinsic: Intrinsic, flags: Flags, arguments: &[Datum]) -> Result<Scalar> {
        use Intrinsic::*;
        let (ty, width) = (arguments[0].ty, self.width(arguments[0].ty));
        let lanes = arguments.iter().flat_map(|argument| &argument.lanes);
        let mut lanes =
            lanes.map(|lane| self.restrict(flags.without(Flags::NSZ), ty, lane.clone()));
        let start = lanes.next().unwrap_or(Scalar::POISON);
        lanes.try_fold(start, |a, b| {
            let binary = |op| integer::binary(op, Flags::NONE, width, &a, &b);
            let pick = |which| {
                Ok(integer::intrinsic(which, width, width, &[&a, &b])
                    .expect("an integer intrinsic"))
            };
            let extreme =
                |kind, largest| Ok(float::extreme(kind, largest, self.format(ty)?, &a, &b));
            match intrinsic {
                ReduceAdd => binary(Op::Add),
                ReduceMul => binary(Op::Mul),
                ReduceAnd => binary(Op::And),
                ReduceOr => binary(Op::Or),
                ReduceXor => binary(Op::Xor),
                ReduceSMax => pick(SMax),
                ReduceSMin => pick(SMin),
                ReduceUMax => pick(UMax),
                ReduceUMin => pick(UMin),
                ReduceFAdd => Ok(float::arithmetic(
                    Op::FAdd,
                    self.format(ty)?,
                    &a,
                    &b,
                    NEAREST,
                )),
                ReduceFMul => Ok(float::arithmetic(
                    Op::FMul,
                    self.format(ty)?,
                    &a,
                    &b,
                    NEAREST,
                )),
                ReduceFMax | ReduceFMin => extreme(Extreme::Num, intrinsic == ReduceFMax),
                _ => extreme(Extreme::KeepNan, intrinsic == ReduceFMaximum),
            }
        })
    }

    fn length(&mut self, length: &Scalar) -> Result<u64> {
        self.rely_on(length, "a length")?;
        let length = u64::try_from(&length.bits).unwrap_or(u64::MAX);
        // A length beyond every object is reported by the access, not as a spent budget.
        self.spend(length.min(1 << 26) / 64).map(|()| length)
    }

    fn copy(&mut self, to: &Datum, from: &Datum, length: &Scalar, may_overlap: bool) -> Result<()> {
        let length = self.length(length)?;
        let bytes = self.access(from, length, 1, Use::Read)?.to_vec();
        self.access(to, length, 1, Use::Write)?
            .copy_from_slice(&bytes);
        let [source, target] = [from, to].map(|pointer| {
            self.locate(pointer.first(), self.space(pointer.ty))
                .unwrap_or((ObjectId::NONE, 0))
        });
        if !may_overlap
            && source.0 == target.0
            && (1..length.into()).contains(&source.1.abs_diff(target.1))
        {
            return undefined("the two sides of a memcpy overlap");
        }
        Ok(())
    }

    fn masked(&mut self, intrinsic: Intrinsic, inst: &Inst, arguments: &[Datum]) -> Result<Datum> {
        let loads = matches!(intrinsic, Intrinsic::MaskedLoad | Intrinsic::MaskedGather);
        let (position, last) = (usize::from(!loads), arguments.len() - 1);
        let (mut data, mask) = match loads {
            true => (arguments[last].clone(), &arguments[last - 1]),
            false => (arguments[0].clone(), &arguments[last]),
        };
        let (module, pointers) = (self.module, &arguments[position]);
        let attributes = module.call_site(inst).attributes;
        let align = module
            .attributes
            .int(attributes, Slot::Param(position), AttributeKind::Align);
        let (element, is_contiguous) = (
            module.types.scalar(data.ty),
            !module.types.is_vector(pointers.ty),
        );
        if is_contiguous && !self.width(element).is_multiple_of(8) {
            return unsupported("masked access to lanes that are not whole bytes");
        }
        for (index, (lane, enabled)) in data.lanes.iter_mut().zip(&mask.lanes).enumerate() {
            self.rely_on(enabled, "a mask")?;
            if !enabled.is_true() {
                continue;
            }
            let mut address = pointers.lane(index).clone();
            let offset = if is_contiguous {
                index as u64 * module.store_size(element)
            } else {
                0
            };
            address.bits += offset;
            let pointer = Datum::scalar(module.types.scalar(pointers.ty), address);
            let align = if offset == 0 { align.unwrap_or(1) } else { 1 };
            if loads {
                *lane = self.load(element, &pointer, align)?.first().clone();
            } else {
                self.store(&Datum::scalar(element, lane.clone()), &pointer, align)?;
            }
        }
        Ok(if loads { data } else { Datum::void() })
    }
}
