//! The intrinsics that copy, fill or mask memory.

use super::Run;
use super::access::{Address, Use};
use super::calls::Call;
use super::memory::{Place, Write};
use crate::objects::same;
use crate::value::{Kind, Lane, Lanes, lane_of};
use crate::{Result, unsupported};
use ferrocast_ir::{AttributeKind, Intrinsic};
use ferrocast_smt::Term;

/// A copy of up to so many bytes is a load and a store.
const SHORT_COPY: u64 = 8;

impl Run<'_> {
    pub(super) fn argument_address(&self, call: &Call, at: usize, lane: usize) -> Result<Address> {
        let Kind::Pointer { space, .. } = Kind::of(self.module, call.types[at])? else {
            return unsupported("an address that is no pointer");
        };
        Ok(Address {
            pointer: lane_of(&call.arguments[at], lane),
            space,
            align: call
                .parameter_int(self.module, at, AttributeKind::Align)
                .unwrap_or(1),
        })
    }

    pub(super) fn copy_or_fill(&mut self, which: Intrinsic, call: &Call) -> Result<()> {
        let length = self.require_defined(call.arguments[2][0], "a length is poison or undef");
        let length = length.bits.zext(64);
        let destination = self.argument_address(call, 0, 0)?;
        self.note_aliasing_metadata(call.inst, destination.pointer.bits);
        let to = self.locate(destination, length, Use::Write);
        if which.is_memory_fill() {
            self.write(Write::Fill(to, length, Some(call.arguments[1][0])));
            return Ok(());
        }
        let from = self.locate(self.argument_address(call, 1, 0)?, length, Use::Read);
        if which != Intrinsic::MemMove {
            let distance = to.offset - from.offset;
            let overlaps = distance.is_nonzero() & (distance.ult(length) | (-distance).ult(length));
            self.fault(
                same(to.object, from.object) & overlaps,
                "the two sides of a `memcpy` overlap",
            );
        }
        match length.small() {
            Some(0) => {}
            Some(size @ ..=SHORT_COPY) => {
                let content = self.read(self.state.memory, from, size as u32)?;
                self.store_content(to, content);
            }
            _ => self.copy(to, length, from),
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, to: Place, length: Term, from: Place) {
        for pointer in self.held_by(from.object) {
            self.hold(pointer, to.object);
        }
        self.write(Write::Copy(to, length, from));
    }

    pub(super) fn masked(&mut self, which: Intrinsic, call: &Call) -> Result<Lanes> {
        let loads = matches!(which, Intrinsic::MaskedLoad | Intrinsic::MaskedGather);
        let is_contiguous = matches!(which, Intrinsic::MaskedLoad | Intrinsic::MaskedStore);
        let (pointers, mask, data) = if loads { (0, 1, 2) } else { (1, 2, 0) };
        let element = self.module.types.scalar(call.types[data]);
        if call.arguments.len() != 3 || !self.module.bit_size(element).is_multiple_of(8) {
            return unsupported("this form of masked access");
        }
        let mut lanes = call.arguments[data].clone();
        for (at, lane) in lanes.iter_mut().enumerate() {
            let mut address = self.argument_address(call, pointers, at)?;
            if is_contiguous {
                let (offset, bits) = (
                    self.module.store_size(element) * at as u64,
                    address.pointer.bits,
                );
                address.pointer.bits = bits + bits.like(offset);
                address.align = 1 << (address.align | offset).trailing_zeros();
            }
            self.note_aliasing_metadata(call.inst, address.pointer.bits);
            let enabled = call.arguments[mask][at];
            self.doubt(
                enabled.poison | Term::truth(enabled.is_unsteady()),
                "a mask that is poison or undef",
            );
            let is_enabled = self.choices.settled(enabled.bits);
            let (path, before) = (self.state.path, self.state.memory);
            self.state.path &= is_enabled;
            match loads {
                true => {
                    *lane = Lane::select(is_enabled, self.load(element, address)?[0], *lane)
                        .poison_if(enabled.poison)
                }
                false => self.store(element, &[lane.poison_if(enabled.poison)], address)?,
            }
            self.state.path = path;
            self.state.memory = self.memory.merge(is_enabled, self.state.memory, before);
        }
        Ok(if loads { lanes } else { Lanes::new() })
    }
}
