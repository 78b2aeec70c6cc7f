//! `vload`, `vstore`, asynchronous copies and `prefetch`.

use super::conversions::rounding;
use super::{Name, Numbers};
use crate::function::{Scope, Writer};
use crate::mangling::Number;
use crate::words::{Id, Operands};
use ferrocast_ir::{Type, Value};
use ferrocast_target::spirv::{CROSS_WORKGROUP, GENERIC, UNIFORM_CONSTANT, WORKGROUP};
use spirv::{FPRoundingMode, Op, OpenclStd100Op};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Plain,
    Half,
    /// Three halves take the room of four.
    AlignedHalf,
}

#[derive(Clone, Copy)]
pub enum Transfer {
    Load(Element),
    Store(Element, Option<FPRoundingMode>),
    /// These two have what is moved, and whether a scope comes before the other arguments.
    Copy(Number, bool),
    Wait(bool),
    Prefetch(Number),
}

pub fn recognize(name: Name, numbers: &Numbers) -> Option<Transfer> {
    let pointee = || numbers.iter().copied().find(|number| number.is_pointer);
    let name = match name {
        Name::OpenCl("async_work_group_copy" | "async_work_group_strided_copy") => {
            return Some(Transfer::Copy(pointee()?, false));
        }
        Name::Spirv("GroupAsyncCopy") => return Some(Transfer::Copy(pointee()?, true)),
        Name::OpenCl("wait_group_events") => return Some(Transfer::Wait(false)),
        Name::Spirv("GroupWaitEvents") => return Some(Transfer::Wait(true)),
        Name::OpenCl("prefetch") | Name::Spirv("ocl_prefetch") => {
            return Some(Transfer::Prefetch(pointee()?));
        }
        Name::OpenCl(name) => name,
        Name::Spirv(name) => name.strip_prefix("ocl_")?.split("_R").next()?,
        Name::Intrinsic(_) => return None,
    };
    let rest = name.strip_prefix("vload").or(name.strip_prefix("vstore"))?;
    let (element, rest) = match rest.split_once("_half") {
        Some(("", rest)) => (Element::Half, rest),
        Some(("a", rest)) => (Element::AlignedHalf, rest),
        _ => (Element::Plain, rest),
    };
    let (count, suffix) = rest.split_once('_').unwrap_or((rest, "r"));
    let is_known = ["", "n", "2", "3", "4", "8", "16"].contains(&count)
        && (suffix == "r" || rounding(suffix).is_some());
    is_known.then(|| match name.starts_with("vload") {
        true => Transfer::Load(element),
        false => Transfer::Store(element, rounding(suffix)),
    })
}

impl Writer<'_, '_> {
    /// The offset and the pointer of a `vload` or `vstore` of a `ty`.
    fn place(
        &mut self,
        element: Element,
        ty: Type,
        offset: Value,
        pointer: Value,
    ) -> Option<[Id; 2]> {
        let (lane, _) = (self.module.types.scalar(ty), self.space_of(pointer)?);
        let stored = match element {
            Element::Plain if self.has_numbers(ty) && lane != ty => self.unit.stored(lane),
            Element::Half | Element::AlignedHalf if matches!(lane, Type::FLOAT | Type::DOUBLE) => {
                self.unit.stored(Type::HALF)
            }
            _ => return None,
        };
        Some([
            self.integer(offset, self.unit.size_type())?,
            self.pointing_to(self.specific(pointer), stored),
        ])
    }

    fn pointing_to_numbers(&mut self, pointer: Value, number: Number) -> Option<Id> {
        (number.lanes == 1 || crate::layout::is_vector_length(number.lanes)).then_some(())?;
        let lane = if number.lanes == 1 {
            self.unit.stored(number.lane)
        } else {
            self.unit.ty(number.lane)
        };
        let pointee = self.unit.vector(lane, number.lanes);
        Some(self.pointing_to(pointer, pointee))
    }

    /// The scope of an asynchronous copy, and the other arguments.
    fn copy_scope<'a>(
        &mut self,
        has_scope: bool,
        arguments: &'a [Value],
    ) -> Option<(Id, &'a [Value])> {
        Some(match has_scope {
            true => (
                self.integer(*arguments.first()?, Type::I32)?,
                &arguments[1..],
            ),
            false => (self.unit.word(Scope::Workgroup as u32), arguments),
        })
    }

    pub(super) fn transfer(
        &mut self,
        transfer: Transfer,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Id> {
        use OpenclStd100Op::*;
        let size = self.unit.size_type();
        Some(match (transfer, arguments) {
            (Transfer::Load(element), &[offset, pointer, ..]) => {
                let [offset, pointer] = self.place(element, ty, offset, pointer)?;
                let op = match element {
                    Element::Plain => vloadn,
                    _ if self.module.types.scalar(ty) != Type::FLOAT => return None,
                    _ if ty == Type::FLOAT => {
                        return Some(self.library(vload_half, ty, &[offset, pointer]));
                    }
                    Element::Half => vload_halfn,
                    Element::AlignedHalf => vloada_halfn,
                };
                self.library(op, ty, &[offset, pointer, self.lanes(ty)])
            }
            (Transfer::Store(element, mode), &[value, offset, pointer, ref rest @ ..])
                if ty == Type::VOID =>
            {
                (self.space_of(self.specific(pointer))? != UNIFORM_CONSTANT).then_some(())?;
                let mut operands = Operands::from_slice(&[self.id(value)]);
                operands.extend(self.place(element, self.type_of(value), offset, pointer)?);
                let mode = match rest {
                    [mode] => Some(FPRoundingMode::from_u32(self.literal(*mode)?)?),
                    _ => mode,
                };
                operands.extend(mode.map(|mode| mode as u32));
                let [unrounded, rounded] = match element {
                    Element::Plain if mode.is_some() => return None,
                    Element::Plain => [vstoren; 2],
                    _ if self.lanes(self.type_of(value)) == 1 => [vstore_half, vstore_half_r],
                    Element::Half => [vstore_halfn, vstore_halfn_r],
                    Element::AlignedHalf => [vstorea_halfn, vstorea_halfn_r],
                };
                self.library(
                    if mode.is_some() { rounded } else { unrounded },
                    ty,
                    &operands,
                )
            }
            (Transfer::Copy(number, has_scope), _) => {
                let (scope, &[to, from, count, ref stride @ .., event]) =
                    self.copy_scope(has_scope, arguments)?
                else {
                    return None;
                };
                let spaces = [self.space_of(to)?, self.space_of(from)?];
                let fits = matches!(
                    spaces,
                    [WORKGROUP, CROSS_WORKGROUP] | [CROSS_WORKGROUP, WORKGROUP]
                );
                (fits && self.unit.is_handle(ty, "Event")).then_some(())?;
                let operands = [
                    scope,
                    self.pointing_to_numbers(to, number)?,
                    self.pointing_to_numbers(from, number)?,
                    self.integer(count, size)?,
                    match stride {
                        [stride] => self.integer(*stride, size)?,
                        _ => self.unit.splat(size, 1),
                    },
                    self.exactly(event, ty)?,
                ];
                self.make(Op::GroupAsyncCopy, ty, &operands)
            }
            (Transfer::Wait(has_scope), _) if ty == Type::VOID => {
                let (scope, &[count, events]) = self.copy_scope(has_scope, arguments)? else {
                    return None;
                };
                let (event, _) = (
                    self.unit.declare(Op::TypeEvent, &[]),
                    self.space_of(events)?,
                );
                // Runtimes have this function only for generic pointers.
                let operands = [
                    scope,
                    self.integer(count, Type::I32)?,
                    self.in_space(events, GENERIC, event),
                ];
                self.perform(Op::GroupWaitEvents, &operands)
            }
            (Transfer::Prefetch(number), &[pointer, count]) if ty == Type::VOID => {
                (self.space_of(pointer)? == CROSS_WORKGROUP).then_some(())?;
                let operands = [
                    self.pointing_to_numbers(pointer, number)?,
                    self.integer(count, size)?,
                ];
                self.library(prefetch, ty, &operands)
            }
            _ => return None,
        })
    }
}
