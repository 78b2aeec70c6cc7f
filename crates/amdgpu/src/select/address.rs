//! Pointers, and how an address is spread over an instruction's fields.

use super::{Outcome, Selector};
use crate::build::{EXEC, ONES, Term, Word, Words, ZERO};
use crate::code::Special;
use crate::settings::Kind;
use ferrocast_analysis::alloca_size;
use ferrocast_gcn::Op::s_mov_b64;
use ferrocast_ir::{Flags, IntPredicate, Op, Value, sign_extend};
use ferrocast_target::amdgpu::{CONSTANT_32, FLAT, LOCAL, PRIVATE};
use smallvec::smallvec;
use std::ops::RangeInclusive;

/// The most bytes of private memory that a lane can have.
pub const LARGEST_FRAME: u64 = (1 << 17) - 1024;

/// The alignment of the stack pointer.
pub const STACK_ALIGNMENT: u32 = 16;

/// How an instruction adds up the fields of its address.
#[derive(Clone, Copy, PartialEq)]
pub enum Sum {
    /// At the address's own width, as the IR does.
    Wrapping,
    /// Each is zero-extended first, so a 32-bit sum that wraps must not be split.
    Widened,
    /// The register alone chooses the memory, so it must stay in the object.
    InObject,
}

/// The registers and the immediate of an address.
#[derive(Default)]
pub struct Address {
    pub vector: Words,
    pub scalar: Words,
    pub offset: i32,
}

impl Selector<'_> {
    pub(super) fn space(&self, pointer: Value) -> u32 {
        self.module.types.space(self.ty(pointer)).unwrap_or(FLAT)
    }

    pub(super) fn step(&mut self, value: Value, operands: &[Value]) -> Outcome {
        let (&[base, bytes], 32 | 64) = (operands, self.bits(value)) else {
            return Err(format!(
                "pointers of address space {} are not supported here",
                self.space(value)
            ));
        };
        let base = self.pair(base);
        let result = match self.bits(value) {
            32 => {
                let bytes = self.word(bytes);
                self.b.add(base.low(), bytes).into()
            }
            _ => self.add_to(base, bytes),
        };
        self.define_term(value, result)
    }

    /// The greatest that a 32-bit number or address can be.
    fn greatest_word(&mut self, mut value: Value) -> u64 {
        let mut steps = 0;
        for _ in 0..4 {
            match (self.word(value).constant(), self.source(value)) {
                (Some(known), _) => return steps + u64::from(known),
                (_, Some((inst, _))) if inst.op == Op::Alloca => return steps + LARGEST_FRAME,
                (_, Some((inst, &[base, bytes]))) if inst.op == Op::GetElementPtr => {
                    if inst.flags.has(Flags::INBOUNDS) && self.space(value) == PRIVATE {
                        return steps + LARGEST_FRAME;
                    }
                    (value, steps) = (base, steps + self.greatest(bytes));
                }
                _ => break,
            }
        }
        steps
            + if self.module.types.int_bits(self.ty(value)).is_some() {
                self.greatest(value)
            } else {
                u32::MAX.into()
            }
    }

    /// The two parts of a sum, if an instruction that adds them by this rule gets the same number.
    /// Every kind of address is split here and nowhere else.
    pub(super) fn split(&mut self, value: Value, rule: Sum) -> Option<[Value; 2]> {
        let (inst, &[a, b]) = self.source(value)? else {
            return None;
        };
        let is_sum = matches!(inst.op, Op::Add | Op::GetElementPtr)
            || inst.op == Op::Or && inst.flags.has(Flags::DISJOINT);
        let is_exact = is_sum
            && match rule {
                Sum::Wrapping => true,
                Sum::InObject => inst.flags.has(Flags::INBOUNDS),
                Sum::Widened => {
                    // Nothing lies before the start of an object.
                    let goes_forward = inst.flags.has(Flags::NUSW)
                        && self.facts(b).is_non_negative()
                        || inst.flags.has(Flags::INBOUNDS) && self.body.is(a, Op::Alloca);
                    goes_forward
                        || inst.flags.has_any(Flags::NUW | Flags::DISJOINT)
                        || self.greatest_word(a) + self.greatest_word(b) <= u32::MAX.into()
                }
            };
        is_exact.then_some([a, b])
    }

    /// Takes constants off a sum, for as long as their total is in `range`.
    pub(super) fn peel(
        &mut self,
        mut value: Value,
        rule: Sum,
        range: RangeInclusive<i64>,
    ) -> (Value, i64) {
        let mut total = 0i64;
        for _ in 0..8 {
            let Some([a, b]) = self.split(value, rule) else {
                break;
            };
            let (bits, (x, y)) = (self.bits(value), (self.pair(a), self.pair(b)));
            let (rest, constant) = match (x.constant(), y.constant()) {
                (_, Some(constant)) => (a, constant),
                (Some(constant), _) if bits == 32 => (b, constant),
                _ => break,
            };
            let constant = if rule == Sum::Widened {
                constant as i64
            } else {
                sign_extend(constant.into(), bits) as i64
            };
            match total
                .checked_add(constant)
                .filter(|total| range.contains(total))
            {
                Some(more) => (value, total) = (rest, more),
                None => break,
            }
        }
        (value, total)
    }

    /// `base + by`, made once in a block.
    fn moved(&mut self, base: Term, by: i64) -> Term {
        let known = self.moved_addresses.entry((self.b.block, base.words, by));
        *known.or_insert_with(|| self.b.add_wide(base, Term::wide(by as u64)))
    }

    /// Puts what the immediate cannot hold into the base, in a way that nearby accesses share.
    fn fit(&mut self, base: Term, offset: i64, range: RangeInclusive<i32>) -> (Term, i32) {
        if let Some(offset) = i32::try_from(offset)
            .ok()
            .filter(|offset| range.contains(offset))
        {
            return (base, offset);
        }
        let near = offset.rem_euclid(i64::from(*range.end()) + 1);
        (self.moved(base, offset - near), near as i32)
    }

    /// A pointer to device memory as a base and a constant.
    pub(super) fn based(&mut self, pointer: Value) -> (Value, i64) {
        match self.space(pointer) {
            CONSTANT_32 => self.peel(pointer, Sum::Widened, 0..=u32::MAX.into()),
            _ => self.peel(pointer, Sum::Wrapping, -1 << 40..=1 << 40),
        }
    }

    pub(super) fn wide_pointer(&mut self, pointer: Value) -> Term {
        let pair = self.pair(pointer);
        if self.bits(pointer) == 64 {
            return pair;
        }
        let text = self
            .module
            .string_attribute(self.id, "amdgpu-32bit-address-high-bits")
            .unwrap_or("0");
        let high = text
            .strip_prefix("0x")
            .map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
        Term::pair(pair.low(), high.unwrap_or(0).into())
    }

    /// Of a uniform pointer. A scalar load must not have a negative immediate, and it drops the
    /// low two bits of each field before it adds them.
    pub(super) fn scalar_address(&mut self, base: Value, offset: i64) -> (Words, i32) {
        let base = self.wide_pointer(base);
        let mut base = Term::of(&self.b.in_bank(&base.words, false));
        if offset & 3 != 0 {
            base = self.moved(base, offset & 3);
        }
        let (base, offset) = self.fit(base, offset & !3, 0..=0xf_ffff);
        (Words::from_slice(&base.words), offset)
    }

    pub(super) fn global_address(&mut self, pointer: Value) -> Address {
        let (base, offset) = self.based(pointer);
        let whole = self.wide_pointer(base);
        let parts = self
            .split(base, Sum::Wrapping)
            .filter(|_| self.bits(base) == 64 && whole.is_vector());
        let (base, index) = match parts.map(|parts| parts.map(|part| self.pair(part))) {
            Some([base, index]) if !base.is_vector() && index.high() == ZERO => (base, index.low()),
            _ => (whole, ZERO),
        };
        let (base, offset) = self.fit(base, offset, -0x1000..=0xfff);
        match base.is_vector() {
            true => Address {
                vector: Words::from_slice(&base.words),
                offset,
                ..Address::default()
            },
            false => Address {
                vector: smallvec![index],
                scalar: Words::from_slice(&base.words),
                offset,
            },
        }
    }

    pub(super) fn flat_address(&mut self, pointer: Value) -> Address {
        let (base, offset) = self.peel(pointer, Sum::InObject, 0..=0xfff);
        Address {
            vector: self.words(base),
            offset: offset as i32,
            ..Address::default()
        }
    }

    /// The immediate is a multiple of `unit`, and at most `most`.
    pub(super) fn local_address(&mut self, pointer: Value, unit: i64, most: i64) -> Address {
        let (base, offset) = self.peel(pointer, Sum::Wrapping, i32::MIN.into()..=i32::MAX.into());
        let (base, offset) = match self.word(base) {
            Word::Constant(known) => (ZERO, offset + i64::from(known)),
            base => (base, offset),
        };
        let near = if offset % unit == 0 && offset >= 0 {
            offset % ((most / unit + 1) * unit)
        } else {
            0
        };
        Address {
            vector: smallvec![self.b.add(base, ((offset - near) as u32).into())],
            offset: near as i32,
            ..Address::default()
        }
    }

    pub(super) fn frame_base(&self) -> Word {
        if self.settings.kind == Kind::Callable {
            Word::Special(Special::FramePointer)
        } else {
            ZERO
        }
    }

    /// `offset` is not negative, and adding it to `base` does not wrap.
    pub(super) fn scratch_address(&mut self, base: Word, offset: u32) -> Address {
        let (base, offset) = base
            .constant()
            .map_or((base, offset), |known| (ZERO, known.wrapping_add(offset)));
        let (base, offset) = (
            self.b.add(base, (offset & !0xfff).into()),
            offset as i32 & 0xfff,
        );
        match base {
            ZERO if self.b.chip.architected_scratch => Address {
                offset,
                ..Address::default()
            },
            Word::Vector(_) => Address {
                vector: smallvec![base],
                offset,
                ..Address::default()
            },
            _ => Address {
                scalar: smallvec![base],
                offset,
                ..Address::default()
            },
        }
    }

    pub(super) fn private_address(&mut self, pointer: Value) -> Address {
        let (base, offset) = self.peel(pointer, Sum::Widened, 0..=LARGEST_FRAME as i64);
        let (base, start) = match self.inputs.slots.get(&base) {
            Some(&start) => (self.frame_base(), start),
            None => (self.word(base), 0),
        };
        self.scratch_address(base, start + offset as u32)
    }

    pub(super) fn reserve(&mut self, size: u64, align: u64) -> Outcome<u32> {
        let start = u64::from(self.b.code.frame_size).next_multiple_of(align.max(4));
        let end = start.checked_add(size).filter(|&end| end <= LARGEST_FRAME);
        self.b.code.frame_size = end.ok_or(format!(
            "the stack frame is larger than the limit of {LARGEST_FRAME} bytes"
        ))? as u32;
        Ok(start as u32)
    }

    fn round_up(&mut self, address: Word, align: u32) -> Word {
        let beyond = self.b.add(address, (align - 1).into());
        self.b.and(beyond, align.wrapping_neg().into())
    }

    pub(super) fn allocate(&mut self, value: Value) -> Outcome {
        let (inst, align) = (
            &self.body[value],
            self.body[value].align().min(1 << 31) as u32,
        );
        if ![PRIVATE, FLAT].contains(&self.space(value)) {
            return Err("an `alloca` on AMDGPU must be in address space 0 or 5".to_owned());
        }
        let excess = if self.settings.kind == Kind::Callable {
            align.saturating_sub(STACK_ALIGNMENT)
        } else {
            0
        };
        if let Some(size) =
            alloca_size(self.module, self.body, value).filter(|_| self.control.place == 0)
        {
            let start =
                self.reserve(size.saturating_add(excess.into()), (align - excess).into())?;
            let address = self.b.add(self.frame_base(), start.into());
            let address = if excess > 0 {
                self.round_up(address, align)
            } else {
                address
            };
            self.inputs
                .slots
                .extend((excess == 0).then_some((value, start)));
            let address = if address.reg().is_none() && address.constant().is_none() {
                self.b.copy(address, false)
            } else {
                address
            };
            return self.define_allocated(value, address);
        }
        let count = self.body.operand(value, 0);
        let is_uniform = self.is_uniform(count);
        let (count, top) = (self.extended(count, false), self.stack_top());
        let size = self.b.mul(
            count,
            (self.module.alloc_size(inst.element_type()) as u32).into(),
        );
        let size = if is_uniform {
            size
        } else {
            self.largest_size(size)
        };
        let start = if align > STACK_ALIGNMENT {
            self.round_up(top, align)
        } else {
            top
        };
        let end = self.b.add(start, size);
        let end = self.round_up(end, STACK_ALIGNMENT);
        self.set_stack_top(end);
        self.define_allocated(value, start)
    }

    /// A wave has one stack pointer, so every lane gets the most that any asks for.
    fn largest_size(&mut self, size: Word) -> Word {
        let (size, mut largest) = (self.round_up(size, STACK_ALIGNMENT), ZERO);
        for bit in (STACK_ALIGNMENT.ilog2()..=LARGEST_FRAME.ilog2()).rev() {
            let guess = self.b.or(largest, (1 << bit).into());
            let reaches = self.b.compare(IntPredicate::Uge, size, guess);
            let lanes = self.b.lanes_where(EXEC.into(), reaches, true);
            let halves = &lanes.words[..self.b.chip.mask_dwords().into()];
            let either = halves.iter().fold(ZERO, |all, &half| self.b.or(all, half));
            let any = self.b.compare(IntPredicate::Ne, either, ZERO);
            largest = self.b.select(any, guess, largest);
        }
        largest
    }

    fn define_allocated(&mut self, alloca: Value, address: Word) -> Outcome {
        let high = if self.space(alloca) == FLAT {
            self.aperture(false)
        } else {
            ZERO
        };
        self.define_term(alloca, Term::pair(address, high))
    }

    /// The high half of the flat addresses of LDS or of private memory.
    pub(super) fn aperture(&mut self, is_shared: bool) -> Word {
        let base = Word::Special(if is_shared {
            Special::SharedBase
        } else {
            Special::PrivateBase
        });
        self.b.outside_loops(|b| b.emit(s_mov_b64, &[&[base]])[1])
    }

    pub(super) fn cast_pointer(&mut self, value: Value, source: Value) -> Outcome {
        let (from, to, pointer) = (self.space(source), self.space(value), self.pair(source));
        let is_wide = |space| crate::symbols::is_in_device_memory(space);
        let result = match (from, to) {
            _ if is_wide(from) && is_wide(to) => pointer,
            (CONSTANT_32, _) if is_wide(to) => self.wide_pointer(source),
            (_, CONSTANT_32) if is_wide(from) => pointer,
            (LOCAL | PRIVATE, FLAT) => {
                let flat = Term::pair(pointer.low(), self.aperture(from == LOCAL));
                let is_real = if self.greatest_word(source) < u32::MAX.into() {
                    Term::TRUE
                } else {
                    self.b.compare(IntPredicate::Ne, pointer.low(), ONES)
                };
                self.b.select_wide(is_real, flat, Term::wide(0))
            }
            (FLAT, LOCAL | PRIVATE) => {
                let is_real = self
                    .b
                    .compare_wide(IntPredicate::Ne, pointer, Term::wide(0));
                self.b.select(is_real, pointer.low(), ONES).into()
            }
            _ => {
                return Err(format!(
                    "AMDGPU has no cast from address space {from} to {to}"
                ));
            }
        };
        self.define_term(value, result)
    }
}
