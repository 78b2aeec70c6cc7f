//! Loads, stores and atomic operations.

use super::Run;
use super::memory::{Content, Place, Write};
use super::variables::Role;
use crate::objects;
use crate::value::{Kind, Lane, Lanes, Part, Tag, kinds, parts, swap_bytes};
use crate::{Result, unsupported};
use ferrocast_ir::{Inst, MemoryEffects, MemoryRegion, MetaKind, Op, Ordering, Type};
use ferrocast_smt::Term;

/// The bit of each use in [`ferrocast_ir::MemoryEffects::access`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read = 1,
    Write = 2,
}

/// A pointer with what an instruction says of it.
#[derive(Clone, Copy)]
pub struct Address {
    pub pointer: Lane,
    pub space: u32,
    pub align: u64,
}

pub fn is_aligned(address: Term, align: u64) -> Term {
    match align.trailing_zeros().min(address.width()) {
        0 => Term::truth(true),
        zeros => !address.low_bits(zeros).is_nonzero(),
    }
}

impl Part {
    fn bits(self) -> u32 {
        self.kind.width() * self.lanes
    }

    /// The bytes, counted from the part's start, that hold bits of a lane.
    fn bytes_of(self, lane: u32, big_endian: bool) -> std::ops::Range<usize> {
        let padding = self.bits().next_multiple_of(8) - self.bits();
        let first = lane * self.kind.width() + if big_endian { padding } else { 0 };
        (first / 8) as usize..(first + self.kind.width()).div_ceil(8) as usize
    }
}

impl Run<'_> {
    /// The bytes that a store of a value of some size writes.
    pub(super) fn encode(&mut self, ty: Type, mut lanes: &[Lane]) -> Result<Content> {
        let (big_endian, size) = (
            self.module.layout.big_endian,
            self.module.store_size(ty) as u32,
        );
        let (mut pieces, mut marks) = (Vec::new(), Lanes::new());
        let blank = Lane::defined(Term::truth(false));
        for part in parts(self.module, ty)? {
            let own;
            (own, lanes) = lanes.split_at(part.lanes as usize);
            let (start, length) = (part.offset as usize, part.bits().div_ceil(8));
            if start > marks.len() {
                pieces.push(self.choices.undef(8 * (start - marks.len()) as u32));
            }
            let mut bits = Vec::from_iter(own.iter().map(|lane| lane.bits));
            if big_endian {
                bits.reverse();
            }
            if 8 * length > part.bits() {
                bits.push(self.choices.undef(8 * length - part.bits()));
            }
            let bits = Term::concat(&bits);
            pieces.push(if big_endian { swap_bytes(bits) } else { bits });
            marks.resize(start + length as usize, blank);
            for (at, &lane) in (0..).zip(own) {
                for mark in &mut marks[start..][part.bytes_of(at, big_endian)] {
                    *mark = Content::mark(lane).poison_if(mark.poison);
                }
            }
        }
        if size as usize > marks.len() {
            pieces.push(self.choices.undef(8 * (size - marks.len() as u32)));
            marks.resize(size as usize, blank);
        }
        let bits = Term::concat(&pieces);
        Ok(Content { bits, marks })
    }

    fn decode_pointer(&mut self, address: Lane, marks: &[Lane], space: u32) -> Lane {
        let object = marks[0].object();
        let is_whole = Term::all(
            marks
                .iter()
                .map(|mark| objects::same(mark.object(), object)),
        );
        let is_pointer = is_whole & !objects::is_nothing(object);
        let stored = Lane {
            provenance: marks[0].provenance,
            ..address
        };
        let stored = stored.pointing_into(self.in_space(object, space));
        if is_pointer.is_ones() {
            return stored;
        }
        let is_null = !address.bits.is_nonzero();
        let is_odd = is_pointer.select(is_null, !is_null) & !address.poison;
        self.doubt(is_odd, "the provenance of a pointer in memory");
        Lane::select(is_pointer, stored, self.wild(address, space))
    }

    pub(super) fn decode(&mut self, ty: Type, content: &Content) -> Result<Lanes> {
        let (big_endian, mut lanes) = (self.module.layout.big_endian, Lanes::new());
        for part in parts(self.module, ty)? {
            let own = content.part(part.offset as u32, part.bits().div_ceil(8));
            let bits = if big_endian {
                swap_bytes(own.bits)
            } else {
                own.bits
            };
            self.doubt(
                Term::truth(part.bits() % 8 != 0),
                "a load of part of a byte",
            );
            for at in 0..part.lanes {
                let (width, marks) = (part.kind.width(), &own.marks[part.bytes_of(at, big_endian)]);
                let position = if big_endian { part.lanes - 1 - at } else { at };
                let lane = Lane::computed(bits.extract(position * width, width), marks);
                lanes.push(match part.kind {
                    Kind::Pointer { space, .. } => self.decode_pointer(lane, marks, space),
                    _ => {
                        marks
                            .iter()
                            .for_each(|&mark| self.leak(mark, Some("is loaded as an integer")));
                        lane
                    }
                });
            }
        }
        self.choices.renew(&mut lanes);
        Ok(lanes)
    }

    /// Whether the attributes of the function and its parameters forbid this use of a pointer.
    pub(super) fn is_forbidden(&mut self, pointer: Lane, purpose: Use) -> Term {
        let (source, effects) = (
            pointer.source(),
            self.module.attributes.memory(self.function.attributes),
        );
        let forbids = |region| Term::truth(effects.access(region) & purpose as u16 == 0);
        let by_function = (source.has(Tag::Argument)).select(
            forbids(MemoryRegion::Argument),
            forbids(MemoryRegion::Other),
        );
        let by_parameter = source.has(if purpose == Use::Read {
            Tag::NoRead
        } else {
            Tag::NoWrite
        });
        if by_function.is_zero() {
            return by_parameter;
        }
        let is_copy = self.has_role(source.object, Role::Copy);
        self.doubt(
            is_copy & by_function,
            "whether `memory` speaks of a `byval` parameter",
        );
        let is_exempt = is_copy
            | self.has_role(source.object, Role::Stack)
            | !self.world.is_writable(source.object) & !source.has(Tag::Argument);
        by_parameter | by_function & !is_exempt
    }

    /// Checks an access of `length` bytes, which happens if `length` is not 0.
    pub(super) fn locate(&mut self, address: Address, length: Term, purpose: Use) -> Place {
        let path = self.state.path;
        self.state.path &= length.is_nonzero();
        let pointer = self.require_defined(address.pointer, "an address is poison or undef");
        let object = pointer.object();
        let is_inside = self.is_inside(pointer, address.space, length);
        self.fault(!is_inside, "an access is out of bounds");
        self.fault(
            !is_aligned(pointer.bits, address.align),
            "an access is misaligned",
        );
        let is_dead = !self.is_alive(object);
        match purpose {
            // A dead alloca holds poison.
            Use::Read => self.fault(is_dead & !objects::is_local(object), "freed memory is read"),
            Use::Write => {
                self.fault(is_dead, "an object is written outside its lifetime");
                self.fault(!self.world.is_writable(object), "a constant is written");
            }
        }
        if self.world.arch.is_read_only(address.space) {
            self.doubt(
                self.world.is_writable(object),
                "whether constant memory can change",
            );
        }
        let is_forbidden = self.is_forbidden(pointer, purpose);
        self.fault(is_forbidden, "an access breaks the promise of an attribute");
        self.state.path = path;
        Place {
            object,
            offset: self.offset(pointer, address.space).zext(64),
            align: address.align,
        }
    }

    pub(super) fn store_content(&mut self, place: Place, content: Content) {
        let mut marks = content.marks.clone();
        marks.dedup();
        for mark in marks.into_iter().filter(|mark| mark.provenance.is_some()) {
            self.hold(mark, place.object);
            let escapes = !mark.poison & !objects::is_local(place.object);
            self.fault(
                escapes & mark.source().has(Tag::NoCapture),
                "a `captures(none)` pointer is stored",
            );
        }
        self.write(Write::Store(place, content));
    }

    pub(super) fn load(&mut self, ty: Type, address: Address) -> Result<Lanes> {
        if parts(self.module, ty)?.is_empty() {
            return Ok(Lanes::new());
        }
        let size = self.module.store_size(ty) as u32;
        let place = self.locate(address, Term::constant(64, size), Use::Read);
        let content = self.read(self.state.memory, place, size)?;
        self.decode(ty, &content)
    }

    pub(super) fn store(&mut self, ty: Type, value: &[Lane], address: Address) -> Result<()> {
        if !value.is_empty() {
            let content = self.encode(ty, value)?;
            let place = self.locate(address, Term::constant(64, content.size()), Use::Write);
            self.stores.push((address.pointer.bits, value.to_vec()));
            self.store_content(place, content);
        }
        Ok(())
    }

    pub(super) fn memory_instruction(
        &mut self,
        inst: &Inst,
        types: &[Type],
        operands: &[Lanes],
    ) -> Result<Lanes> {
        let (access, at) = (inst.access(), usize::from(inst.op == Op::Store));
        if inst.op == Op::Fence {
            return self.ordered_access(inst, None, Type::VOID, &[]);
        }
        let Kind::Pointer { space, .. } = Kind::of(self.module, types[at])? else {
            return unsupported("an address that is no pointer");
        };
        let address = Address {
            pointer: operands[at][0],
            space,
            align: inst.align(),
        };
        self.note_aliasing_metadata(inst, address.pointer.bits);
        let is_plain = !access.volatile && access.ordering <= Ordering::Unordered;
        let mut lanes = match (inst.op, is_plain) {
            (Op::Load, true) => self.load(inst.ty, address)?,
            (Op::Store, true) => {
                return self
                    .store(types[0], &operands[0], address)
                    .map(|()| Lanes::new());
            }
            (Op::Load, false) => self.ordered_access(inst, Some(address), inst.ty, &[])?,
            (Op::Store, false) => {
                self.ordered_access(inst, Some(address), types[0], &operands[0])?
            }
            _ => self.ordered_access(inst, Some(address), types[1], &operands[1..].concat())?,
        };
        let kinds = kinds(self.module, inst.ty)?;
        self.apply_metadata(inst, &kinds, &mut lanes)?;
        if self
            .module
            .metadata
            .attachment(inst.attachments, MetaKind::NOUNDEF)
            .is_some()
        {
            self.require_all_defined(&mut lanes);
        }
        Ok(lanes)
    }

    /// A volatile or atomic operation is an event, in which other threads or devices take part.
    fn ordered_access(
        &mut self,
        inst: &Inst,
        address: Option<Address>,
        ty: Type,
        values: &[Lane],
    ) -> Result<Lanes> {
        let (access, mut operands) = (inst.access(), values.to_vec());
        self.doubt(Term::truth(true), "a volatile or atomic access");
        self.claim_effects(MemoryEffects::ANY);
        values.iter().for_each(|&value| self.leak(value, None));
        let size = parts(self.module, ty).map(|_| {
            if ty == Type::VOID {
                0
            } else {
                self.module.store_size(ty) as u32
            }
        })?;
        let mut place = None;
        if let Some(address) = address.filter(|_| size > 0) {
            let pointer = self.require_defined(address.pointer, "an address is poison or undef");
            self.fault(
                !is_aligned(pointer.bits, address.align),
                "an access is misaligned",
            );
            let (object, offset) = (
                pointer.object(),
                self.offset(pointer, address.space).zext(64),
            );
            let found = Place {
                object,
                offset,
                align: address.align,
            };
            if access.volatile {
                let tags = [Tag::NoRead, Tag::NoWrite].map(|tag| pointer.source().has(tag));
                self.claim_about_parameter(pointer, Term::any(tags));
            } else {
                let purpose = if inst.op == Op::Load {
                    Use::Read
                } else {
                    Use::Write
                };
                self.locate(address, offset.like(size.into()), purpose);
            }
            // The same memory may be named through any address space.
            operands.extend([Lane::defined(object), Lane::defined(offset)]);
            if inst.op != Op::Store {
                operands.extend(self.read(self.state.memory, found, size)?.bytes());
            }
            place = Some(found);
        }
        let scope = self
            .module
            .symbols
            .text(self.module.sync_scope_name(access.scope));
        let widths = Vec::from_iter(operands.iter().map(|lane| lane.bits.width()));
        let key = format!(
            "{} {} {scope} {widths:?}",
            inst.op.name(),
            inst.aux & 0xffff
        );
        let time = self.state.time;
        self.synchronize(key, operands, access.ordering > Ordering::Monotonic);
        let leaked = self.leaked(&[]);
        match (inst.op, place) {
            (Op::Store, Some(place)) => {
                let content = self.encode(ty, values)?;
                self.store_content(place, content);
            }
            (Op::AtomicRmw | Op::CmpXchg, Some(place)) => {
                let content = self.foreign_content(Some(time), place, size, &leaked);
                self.write(Write::Store(place, content));
            }
            _ => {}
        }
        let lent = Vec::from_iter(place.map(|place| place.object));
        self.arbitrary("result", &[time], inst.ty, &lent)
    }
}
