//! Loads and stores.

use super::address::Address;
use super::{Outcome, Selector};
use crate::build::{Request, Shift, Word, Words, request};
use crate::builtins::Builtin;
use crate::code::{Order, SCALAR_LOADS, memory};
use crate::flow::Level;
use ferrocast_analysis::accessed_type;
use ferrocast_gcn::Op::{self, *};
use ferrocast_ir::Value;
use ferrocast_target::amdgpu::{CONSTANT, CONSTANT_32, FLAT, GLOBAL, LOCAL, PRIVATE};

#[derive(Clone, Copy, PartialEq)]
pub enum Segment {
    Flat,
    Global,
    Scratch,
    Local,
    Buffer,
}

impl Segment {
    pub fn memories(self) -> u8 {
        [
            memory::ANY,
            memory::GLOBAL,
            memory::PRIVATE,
            memory::LOCAL,
            memory::GLOBAL,
        ][self as usize]
    }
}

/// For each segment: 1, 2, 4, 8, 12 and 16 bytes, and then a signed byte and a signed short.
#[rustfmt::skip]
const LOADS: [[Op; 8]; 5] = [
    [flat_load_ubyte, flat_load_ushort, flat_load_dword, flat_load_dwordx2, flat_load_dwordx3, flat_load_dwordx4, flat_load_sbyte, flat_load_sshort],
    [global_load_ubyte, global_load_ushort, global_load_dword, global_load_dwordx2, global_load_dwordx3, global_load_dwordx4, global_load_sbyte, global_load_sshort],
    [scratch_load_ubyte, scratch_load_ushort, scratch_load_dword, scratch_load_dwordx2, scratch_load_dwordx3, scratch_load_dwordx4, scratch_load_sbyte, scratch_load_sshort],
    [ds_read_u8, ds_read_u16, ds_read_b32, ds_read_b64, ds_read_b96, ds_read_b128, ds_read_i8, ds_read_i16],
    [buffer_load_ubyte, buffer_load_ushort, buffer_load_dword, buffer_load_dwordx2, buffer_load_dwordx3, buffer_load_dwordx4, buffer_load_sbyte, buffer_load_sshort],
];

/// The same sizes, and then the third byte and the high half of a register.
#[rustfmt::skip]
const STORES: [[Op; 8]; 5] = [
    [flat_store_byte, flat_store_short, flat_store_dword, flat_store_dwordx2, flat_store_dwordx3, flat_store_dwordx4, flat_store_byte_d16_hi, flat_store_short_d16_hi],
    [global_store_byte, global_store_short, global_store_dword, global_store_dwordx2, global_store_dwordx3, global_store_dwordx4, global_store_byte_d16_hi, global_store_short_d16_hi],
    [scratch_store_byte, scratch_store_short, scratch_store_dword, scratch_store_dwordx2, scratch_store_dwordx3, scratch_store_dwordx4, scratch_store_byte_d16_hi, scratch_store_short_d16_hi],
    [ds_write_b8, ds_write_b16, ds_write_b32, ds_write_b64, ds_write_b96, ds_write_b128, ds_write_b8_d16_hi, ds_write_b16_d16_hi],
    [buffer_store_byte, buffer_store_short, buffer_store_dword, buffer_store_dwordx2, buffer_store_dwordx3, buffer_store_dwordx4, buffer_store_byte_d16_hi, buffer_store_short_d16_hi],
];

fn column(size: u64) -> Outcome<usize> {
    let column = [1, 2, 4, 8, 12, 16].iter().position(|&known| known == size);
    column.ok_or_else(|| format!("AMDGPU cannot move {size} bytes at once"))
}

pub fn load_op(segment: Segment, size: u64) -> Outcome<Op> {
    Ok(LOADS[segment as usize][column(size)?])
}

pub fn store_op(segment: Segment, size: u64) -> Outcome<Op> {
    Ok(STORES[segment as usize][column(size)?])
}

impl Selector<'_> {
    pub(super) fn is_uniform(&self, value: Value) -> bool {
        !value.is_local()
            || self.flow.levels[value.index()] != Level::Divergent
                && !self.has_escaped[value.index()]
    }

    pub(super) fn segment(&self, pointer: Value) -> Outcome<Segment> {
        Ok(match self.space(pointer) {
            FLAT => Segment::Flat,
            GLOBAL | CONSTANT | CONSTANT_32 => Segment::Global,
            PRIVATE => Segment::Scratch,
            LOCAL => Segment::Local,
            space => return Err(format!("memory in address space {space} is not supported")),
        })
    }

    pub(super) fn address(&mut self, segment: Segment, pointer: Value) -> Address {
        match segment {
            Segment::Flat => self.flat_address(pointer),
            Segment::Scratch => self.private_address(pointer),
            Segment::Local => self.local_address(pointer, 1, 0xffff),
            _ => self.global_address(pointer),
        }
    }

    /// A flat, global, scratch or LDS instruction with one tuple of data, or with none.
    pub(super) fn access(&mut self, form: Request, address: &Address, data: &[Word]) -> Words {
        let (form, descriptor) = (form.offset(address.offset), form.op.descriptor());
        let sources = [&address.vector[..], data, &address.scalar[..]];
        self.b.emit(form, &sources[..descriptor.source_count()])
    }

    /// `count` is a power of two.
    pub(super) fn scalar_load(
        &mut self,
        base: &[Word],
        offset: i32,
        count: usize,
        order: Order,
    ) -> Words {
        let form = request(SCALAR_LOADS[count.ilog2() as usize])
            .offset(offset)
            .order(order);
        // After a page fault the load runs again, and needs its address.
        let is_early = count > 1 && self.b.chip.replays_loads();
        self.b.emit(Request { is_early, ..form }, &[base])
    }

    fn load_as_scalar(&mut self, value: Value, pointer: Value, size: u64) -> Option<Words> {
        let loads = &self.flow.scalar_loads;
        if !self.is_uniform(pointer)
            || !loads.allow(self.module, self.body, value)
            || self.body[value].align() < size.min(4)
        {
            return None;
        }
        let (base, offset) = self.based(pointer);
        let builtin = self.builtins.called_by(self.module, self.body, base);
        let skipped = match self.body[value].align() {
            4.. => 0,
            _ if matches!(builtin, Some(Builtin::Input(_))) => offset & 3,
            _ => return None,
        };
        let is_invariant = loads.is_invariant(self.module, self.body, value);
        self.has_changing_loads |= !is_invariant;
        let (base, offset) = match self.inputs.hidden_offset(builtin, offset - skipped) {
            Some(place) => place,
            None => self.scalar_address(base, offset - skipped),
        };
        let mut words = self.scalar_load(
            &base,
            offset,
            size.div_ceil(4) as usize,
            Order::Load(if is_invariant { 0 } else { memory::GLOBAL }),
        );
        words[0] = self
            .b
            .shift(Shift::Right, words[0], (8 * skipped as u32).into());
        Some(words)
    }

    /// The bytes that an access moves. Its value must have the same form in words as in memory.
    fn moved_size(&self, access: Value) -> Outcome<u64> {
        let ty = accessed_type(self.module, self.body, access);
        let lane = self.module.bit_size(self.module.types.scalar(ty));
        match !self.module.types.is_vector(ty)
            || self.packed_size(ty).is_some()
            || lane.is_multiple_of(32)
        {
            true => Ok(self.module.store_size(ty)),
            false => Err("AMDGPU cannot move such a vector".to_owned()),
        }
    }

    /// The address and the two offsets with which LDS moves a value in halves, if it must.
    fn halves(&mut self, access: Value, segment: Segment, size: u64) -> Option<Address> {
        if segment != Segment::Local || self.body[access].align() >= size {
            return None;
        }
        let half = size as i64 / 2;
        let mut address = self.local_address(self.body.address(access), half, 128 * half - 1);
        address.offset = address.offset / half as i32 * 0x101 + 0x100;
        Some(address)
    }

    /// Whether a narrow load's only use is to have its sign extended.
    pub(super) fn wants_sign(&self, load: Value) -> bool {
        self.inputs.sign_extended.binary_search(&load).is_ok()
    }

    pub(super) fn define_loaded(
        &mut self,
        value: Value,
        mut words: Words,
        size: u64,
        is_signed: bool,
    ) -> Outcome {
        if size < 4 && is_signed {
            self.b.note_signed(words[0], size as u32 * 8);
        } else if size < 4 {
            words[0] = self.b.narrowed(words[0], size as u32 * 8);
        }
        self.define_stored(value, &words)
    }

    pub(super) fn load(&mut self, value: Value) -> Outcome {
        let (inst, pointer, size) = (
            &self.body[value],
            self.body.address(value),
            self.moved_size(value)?,
        );
        let segment = self.segment(pointer)?;
        let column = column(size)?;
        if size != 12
            && let Some(words) = self.load_as_scalar(value, pointer, size)
        {
            return self.define(value, &words);
        }
        let is_signed = size < 4 && self.wants_sign(value);
        let (op, address) = match self.halves(value, segment, size) {
            Some(address) => (
                if size == 8 {
                    ds_read2_b32
                } else {
                    ds_read2_b64
                },
                address,
            ),
            None => (
                LOADS[segment as usize][if is_signed { column + 6 } else { column }],
                self.address(segment, pointer),
            ),
        };
        let order = match inst.aux {
            0 if self
                .flow
                .scalar_loads
                .is_invariant(self.module, self.body, value) =>
            {
                Order::Load(0)
            }
            0 => Order::Load(segment.memories()),
            _ => Order::Fixed,
        };
        let flags = self.begin_access(inst, segment)?;
        let words = self.access(request(op).flags(flags).order(order), &address, &[]);
        self.end_access(inst, segment)?;
        self.define_loaded(value, words, size, is_signed)
    }

    /// The store of `size` bytes of `data`, which may come to be a register whose high half they are.
    pub(super) fn narrowest_store(
        &self,
        segment: Segment,
        size: u64,
        data: &mut Words,
    ) -> Outcome<Op> {
        match (size, self.b.byte(data[0], 0), self.b.half(data[0], false)) {
            (1, (word @ Word::Vector(_), 2), _) | (2, _, (word @ Word::Vector(_), true)) => {
                data[0] = word;
                Ok(STORES[segment as usize][5 + size as usize])
            }
            (1, (word @ Word::Vector(_), 0), _) | (2, _, (word @ Word::Vector(_), false)) => {
                data[0] = word;
                store_op(segment, size)
            }
            _ => store_op(segment, size),
        }
    }

    pub(super) fn store(&mut self, value: Value) -> Outcome {
        let (inst, pointer, size) = (
            &self.body[value],
            self.body.address(value),
            self.moved_size(value)?,
        );
        let (segment, mut data) = (
            self.segment(pointer)?,
            self.words(self.body.operand(value, 0)),
        );
        column(size)?;
        let order = if inst.aux == 0 {
            Order::Store(segment.memories())
        } else {
            Order::Fixed
        };
        if let Some(address) = self.halves(value, segment, size) {
            let (low, high) = data.split_at(data.len() / 2);
            let form = request(if size == 8 {
                ds_write2_b32
            } else {
                ds_write2_b64
            })
            .offset(address.offset)
            .order(order);
            self.b.emit(form, &[&address.vector, low, high]);
            return Ok(());
        }
        let (op, address) = (
            self.narrowest_store(segment, size, &mut data)?,
            self.address(segment, pointer),
        );
        let flags = self.begin_access(inst, segment)?;
        self.access(request(op).flags(flags).order(order), &address, &data);
        self.end_access(inst, segment)
    }
}
