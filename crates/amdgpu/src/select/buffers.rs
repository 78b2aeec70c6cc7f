//! Buffers and images, which are reached through descriptors.

use super::address::Sum;
use super::intrinsics::{MALFORMED, exactly};
use super::memory::{Segment, load_op};
use super::{Outcome, Selector};
use crate::build::{Request, Shift, Word, Words, ZERO, request};
use crate::builtins::{Buffer, BufferAccess};
use crate::code::{Order, memory};
use crate::settings::Kind;
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{Dimension, Extra, Flags, Inst, Traits};
use ferrocast_hsaco::Stage;
use ferrocast_ir::{MetaKind, Type, Value};

const SCALAR_LOADS: [Op; 5] = [
    s_buffer_load_dword,
    s_buffer_load_dwordx2,
    s_buffer_load_dwordx4,
    s_buffer_load_dwordx8,
    s_buffer_load_dwordx16,
];

/// For loads and stores, of words and of halves, by the number of channels.
#[rustfmt::skip]
const FORMATTED: [[[Op; 4]; 2]; 2] = [
    [[buffer_load_format_x, buffer_load_format_xy, buffer_load_format_xyz, buffer_load_format_xyzw], [buffer_load_format_d16_x, buffer_load_format_d16_xy, buffer_load_format_d16_xyz, buffer_load_format_d16_xyzw]],
    [[buffer_store_format_x, buffer_store_format_xy, buffer_store_format_xyz, buffer_store_format_xyzw], [buffer_store_format_d16_x, buffer_store_format_d16_xy, buffer_store_format_d16_xyz, buffer_store_format_d16_xyzw]],
];

const LARGEST_IMMEDIATE: i64 = 0xfff;

/// In the last argument of each intrinsic.
const VOLATILE: u32 = 1 << 31;

impl Selector<'_> {
    fn policy(&self, bits: u32) -> Flags {
        let chip = self.b.chip;
        let known = [
            (1, Flags::GLC),
            (2, Flags::SLC),
            (4, Flags::DLC.when(chip.is_gfx11())),
            (16, Flags::SC1.when(self.b.is_cdna())),
        ];
        let bits = if bits & VOLATILE == 0 {
            bits
        } else {
            bits | 1 | 4 | 16
        };
        known.into_iter().fold(Flags::NONE, |flags, (bit, flag)| {
            flags | flag.when(bits & bit != 0)
        })
    }

    fn descriptor_order(&self, call: Value, op: Op, policy: u32) -> Order {
        match self
            .module
            .metadata
            .attachment(self.body[call].attachments, MetaKind::INVARIANT_LOAD)
        {
            _ if op.is(Traits::ATOMIC) || policy & VOLATILE != 0 => Order::Fixed,
            _ if op.is(Traits::STORE) => Order::Store(memory::GLOBAL),
            Some(_) => Order::Load(0),
            None => Order::Load(memory::GLOBAL),
        }
    }

    pub(super) fn make_resource(&mut self, value: Value, arguments: &[Value]) -> Outcome<Words> {
        let [base, stride, records, flags] =
            exactly(arguments)?.map(|argument| self.pair(argument));
        let (high, stride) = (
            self.b.extend(base.high(), 16, false),
            self.b.shift(Shift::Left, stride.low(), 16.into()),
        );
        let words = [
            base.low(),
            self.b.or(high, stride),
            records.low(),
            flags.low(),
        ];
        // In registers of its own, it need not be gathered again for each access.
        let is_uniform = self.is_uniform(value);
        Ok(words
            .into_iter()
            .map(|word| {
                if is_uniform {
                    self.b.copy(word, false)
                } else {
                    word
                }
            })
            .collect())
    }

    /// An offset as a word and an immediate of at most `most`.
    fn offset_parts(&mut self, offset: Value, most: i64) -> (Value, Word, i32) {
        let (rest, immediate) = self.peel(offset, Sum::Widened, 0..=most);
        match self.word(rest) {
            Word::Constant(known) if i64::from(known) + immediate <= most => {
                (rest, ZERO, known as i32 + immediate as i32)
            }
            word => (rest, word, immediate as i32),
        }
    }

    pub(super) fn scalar_buffer_load(
        &mut self,
        value: Value,
        arguments: &[Value],
    ) -> Outcome<Words> {
        let [resource, offset, policy] = exactly(arguments)?;
        let (resource, ty) = (self.sized_words(resource, 4)?, self.body[value].ty);
        let (count, size) = (self.word_count(ty), self.module.store_size(ty));
        if size % 4 != 0 || !(1..=16).contains(&count) || self.ty(offset) != Type::I32 {
            return Err(self.unsupported(value));
        }
        let flags = self.policy(self.immediate(policy)? & 5);
        if self.is_uniform(offset) {
            let (register, immediate) = match self.offset_parts(offset, 0xf_ffff) {
                (_, register, immediate) if immediate % 4 == 0 => (register, immediate),
                // gfx9's manuals leave open whether each field loses its low two bits.
                _ => (self.word(offset), 0),
            };
            let form = request(SCALAR_LOADS[count.next_power_of_two().ilog2() as usize])
                .offset(immediate)
                .flags(flags)
                .order(Order::Load(0));
            let register = [register];
            let mut words = self.b.emit(
                Request {
                    is_early: true,
                    ..form
                },
                &[&resource, if register == [ZERO] { &[] } else { &register }],
            );
            words.truncate(count);
            return Ok(words);
        }
        let (rest, mut vector, immediate) =
            self.offset_parts(offset, LARGEST_IMMEDIATE + 4 - size as i64);
        let mut scalar = ZERO;
        if let Some(parts) = self.split(rest, Sum::Widened)
            && let Some(at) = parts.iter().position(|&part| self.is_uniform(part))
        {
            (scalar, vector) = (self.word(parts[at]), self.word(parts[1 - at]));
        }
        let mut words = Words::new();
        for start in (0..size).step_by(16) {
            let form = request(load_op(Segment::Buffer, (size - start).min(16))?)
                .offset(immediate + start as i32);
            words.extend(self.b.emit(
                form.flags(flags | Flags::OFFEN).order(Order::Load(0)),
                &[&[vector], &[], &resource, &[scalar]],
            ));
        }
        Ok(words)
    }

    fn buffer_op(&mut self, buffer: Buffer, ty: Type, data: &mut Words) -> Outcome<Op> {
        let (size, lane) = (
            self.module.store_size(ty),
            self.module.bit_size(self.module.types.scalar(ty)),
        );
        if self.module.types.is_aggregate(ty)
            || lane % 8 != 0
            || self.word_count(ty) as u64 != size.div_ceil(4)
        {
            return Err("AMDGPU cannot move such a value through a buffer".to_owned());
        }
        match buffer.access {
            BufferAccess::Atomic([buffer_atomic_add_f32, _])
                if lane == 16 && self.module.types.scalar(ty) == Type::HALF =>
            {
                Ok(buffer_atomic_pk_add_f16)
            }
            BufferAccess::Atomic(ops) if matches!(lane, 32 | 64) && size * 8 == lane => {
                Ok(ops[usize::from(size == 8)])
            }
            BufferAccess::Atomic(_) => Err(MALFORMED.to_owned()),
            access if buffer.is_formatted => {
                let ops =
                    FORMATTED[usize::from(access == BufferAccess::Store)][usize::from(lane == 16)];
                ops.get((size * 8 / lane) as usize - 1)
                    .copied()
                    .filter(|_| matches!(lane, 16 | 32))
                    .ok_or_else(|| MALFORMED.to_owned())
            }
            BufferAccess::Load => load_op(Segment::Buffer, size),
            BufferAccess::Store => self.narrowest_store(Segment::Buffer, size, data),
        }
    }

    /// An atomic operation leaves the old value where its data was.
    fn emit_with_data(&mut self, call: Value, form: Request, sources: &[&[Word]]) -> Words {
        let count = self.word_count(self.body[call].ty);
        if !form.op.is(Traits::ATOMIC) {
            return self.b.emit(form, sources);
        }
        if self.uses[call.index()] == 0 {
            self.b.emit_into(form, [&[], &[]], sources);
            return smallvec::smallvec![Word::Undefined; count];
        }
        let mut words = self.b.emit(
            Request {
                tied: Some(1),
                width: Some(sources[1].len()),
                ..form
            },
            sources,
        );
        words.truncate(count);
        words
    }

    pub(super) fn buffer(
        &mut self,
        value: Value,
        buffer: Buffer,
        arguments: &[Value],
    ) -> Outcome<Words> {
        let (given, rest) = arguments
            .split_at_checked(buffer.resource())
            .ok_or(MALFORMED)?;
        let (resource, index, [offset, scalar, policy]) = match (rest, buffer.has_index) {
            (&[resource, offset, scalar, policy], false) => {
                (resource, None, [offset, scalar, policy])
            }
            (&[resource, index, offset, scalar, policy], true) => {
                (resource, Some(index), [offset, scalar, policy])
            }
            _ => return Err(MALFORMED.to_owned()),
        };
        let (ty, policy) = (
            given
                .first()
                .map_or(self.body[value].ty, |&data| self.ty(data)),
            self.immediate(policy)?,
        );
        if self.ty(offset) != Type::I32 || self.word_count(ty) == 0 {
            return Err(MALFORMED.to_owned());
        }
        let mut data: Words = given.iter().flat_map(|&data| self.words(data)).collect();
        let (op, resource, scalar) = (
            self.buffer_op(buffer, ty, &mut data)?,
            self.sized_words(resource, 4)?,
            self.word(scalar),
        );
        let (_, offset, immediate) = self.offset_parts(offset, LARGEST_IMMEDIATE);
        let address: Words = index
            .map(|index| self.word(index))
            .into_iter()
            .chain(Some(offset).filter(|&offset| offset != ZERO))
            .collect();
        let cache = self
            .policy(policy)
            .without((Flags::GLC | Flags::DLC).when(op.is(Traits::ATOMIC)));
        let form = request(op)
            .offset(immediate)
            .flags(cache | Flags::IDXEN.when(buffer.has_index) | Flags::OFFEN.when(offset != ZERO));
        let words = self.emit_with_data(
            value,
            form.order(self.descriptor_order(value, op, policy)),
            &[&address, &data, &resource, &[scalar]],
        );
        if buffer.access == BufferAccess::Load && !buffer.is_formatted {
            self.b
                .narrowed(words[0], 8 * self.module.store_size(ty).min(4) as u32);
        }
        Ok(words)
    }

    pub(super) fn image(
        &mut self,
        value: Value,
        op: Op,
        dimension: Dimension,
        arguments: &[Value],
    ) -> Outcome<Words> {
        let samples = op.descriptor().src[3].is_present();
        let name = op.name();
        let needs_neighbours = samples
            && !name
                .split('_')
                .any(|part| matches!(part, "l" | "lz" | "d" | "cd"));
        if needs_neighbours && matches!(self.settings.kind, Kind::Shader(Stage::Pixel { .. })) {
            return Err(
                "sampling with implicit derivatives in a pixel shader is not supported".to_owned(),
            );
        }
        let (given, has_mask) = match op {
            image_atomic_cmpswap => (2, false),
            _ if op.is(Traits::ATOMIC) => (1, false),
            _ => (usize::from(op.is(Traits::STORE)), true),
        };
        let (front, back) =
            arguments.split_at(arguments.len().saturating_sub(if samples { 5 } else { 3 }));
        let (head, coordinates) = front
            .split_at_checked(given + usize::from(has_mask))
            .ok_or(MALFORMED)?;
        let ty = if given > 0 {
            self.ty(head[0])
        } else {
            self.body[value].ty
        };
        let (policy, is_half) = (
            self.immediate(back[back.len() - 1])?,
            self.module.bit_size(self.module.types.scalar(ty)) == 16,
        );
        if self.immediate(back[back.len() - 2])? != 0
            || self.module.types.is_aggregate(ty)
            || coordinates
                .iter()
                .any(|&coordinate| self.bits(coordinate) != 32)
        {
            return Err(
                "image operations with a status or with 16-bit coordinates are not supported"
                    .to_owned(),
            );
        }
        let mut data: Words = head[..given]
            .iter()
            .flat_map(|&data| self.words(data))
            .collect();
        let dmask = if has_mask {
            self.immediate(head[given])? as u8 & 15
        } else {
            ((1u32 << data.len().min(4)) - 1) as u8
        };
        let is_unnormalized = !samples || self.immediate(back[2])? != 0;
        let cache = self
            .policy(policy)
            .without((Flags::GLC | Flags::DLC).when(op.is(Traits::ATOMIC)));
        let form = request(op)
            .extra(Extra::Image { dmask, dimension })
            .flags(cache | Flags::UNORM.when(is_unnormalized) | Flags::D16.when(is_half));
        let model = Inst {
            modifiers: form.modifiers,
            ..Inst::new(op, &[], &[])
        };
        if coordinates.len() != usize::from(model.src_dwords(self.b.chip, 0)) {
            return Err(MALFORMED.to_owned());
        }
        let count = self.word_count(self.body[value].ty);
        if dmask == 0 {
            return Ok(smallvec::smallvec![Word::Undefined; count]);
        }
        if given > 0 {
            data.resize(model.src_dwords(self.b.chip, 1).into(), Word::Undefined);
        }
        let address: Words = coordinates
            .iter()
            .map(|&coordinate| self.word(coordinate))
            .collect();
        let (resource, sampler) = (
            self.sized_words(back[0], 8)?,
            if samples {
                self.sized_words(back[1], 4)?
            } else {
                Words::new()
            },
        );
        let form = Request {
            width: Some(model.dst_dwords(self.b.chip, 0).into()),
            ..form.order(self.descriptor_order(value, op, policy))
        };
        let mut words = self.emit_with_data(value, form, &[&address, &data, &resource, &sampler]);
        words.resize(count, Word::Undefined);
        Ok(words)
    }
}
