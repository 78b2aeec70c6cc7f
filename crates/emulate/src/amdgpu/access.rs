//! Loads, stores and atomic operations: scalar, LDS, flat, global, scratch and buffer.

use super::memory::{Memory, PRIVATE_APERTURE, Place, SHARED_APERTURE};
use super::numbers::{canonical, extend};
use super::step::Step;
use super::waits::Queue;
use super::wave::{M0, Wave, lanes_of};
use crate::ieee::{self, Rounding};
use crate::memory::{from_bytes, to_bytes};
use crate::{Error, Result};
use ferrocast_gcn::{Flags, Format, Inst, Operand, Traits};

/// The old value, the data and the second data, extended as the name says.
type Update = fn(i128, i128, i128) -> i128;

#[derive(Clone, Copy)]
enum Kind {
    Load,
    Store,
    Atomic(Update),
    /// On each float of this format.
    FloatAtomic(ieee::Format, fn(f64, f64, f64) -> f64),
}

pub struct Transfer {
    kind: Kind,
    /// The bytes at each address.
    size: usize,
    is_signed: bool,
    /// For an access to half a register, the bit at which that starts.
    half: Option<u32>,
    /// For one with two addresses, what its offsets count.
    stride: Option<u64>,
    into_lds: bool,
    adds_lane: bool,
}

impl Transfer {
    pub fn of(inst: &Inst) -> Option<Self> {
        let (op, descriptor) = (inst.op, inst.op.descriptor());
        let parts: Vec<&str> = op.name().split('_').collect();
        let has = |words: &[&str]| parts.iter().any(|part| words.contains(part));
        if has(&[
            "format",
            "gws",
            "ordered",
            "memtime",
            "memrealtime",
            "param",
            "direct",
        ]) || descriptor.format == Format::Smem && has(&["scratch"])
        {
            return None;
        }
        let data = descriptor.src[if descriptor.format == Format::Smem {
            2
        } else {
            1
        }];
        let has_two = op.is(Traits::TWO_OFFSETS);
        let size = match () {
            () if has(&["byte", "ubyte", "sbyte", "b8", "u8", "i8"]) => 1,
            () if has(&["short", "ushort", "sshort", "b16", "u16", "i16"]) => 2,
            () if descriptor.dst[0].is_present() => {
                (4 * usize::from(descriptor.dst[0].dwords)) >> usize::from(has_two)
            }
            () => 4 * usize::from(data.dwords.max(1)),
        };
        let kind = match () {
            () if op.is(Traits::LOAD) => Kind::Load,
            () if op.is(Traits::STORE) => Kind::Store,
            () if op.is(Traits::ATOMIC) => atomic(&parts)?,
            () => return None,
        };
        Some(Self {
            kind,
            size,
            is_signed: has(&["sbyte", "sshort", "i8", "i16", "i32", "i64", "smin", "smax"]),
            half: has(&["d16"]).then(|| 16 * u32::from(has(&["hi"]))),
            stride: has_two.then(|| (size as u64) << (6 * u32::from(op.name().contains("st64")))),
            into_lds: has(&["lds"]) || inst.has(Flags::LDS),
            adds_lane: has(&["addtid"]),
        })
    }
}

fn atomic(parts: &[&str]) -> Option<Kind> {
    let stem = parts
        .iter()
        .find(|part| !["s", "ds", "flat", "global", "buffer", "atomic", "pk"].contains(part))?;
    let format = match *parts.last()? {
        "f16" => ieee::Format::Half,
        "bf16" => ieee::Format::BFloat,
        "f32" => ieee::Format::Single,
        "f64" => ieee::Format::Double,
        _ => return integer_atomic(stem).map(Kind::Atomic),
    };
    let update: fn(f64, f64, f64) -> f64 = match *stem {
        "add" => |old, data, _| old + data,
        "min" => |old, data, _| {
            if old.is_nan() || !data.is_nan() && data.total_cmp(&old).is_lt() {
                data
            } else {
                old
            }
        },
        "max" => |old, data, _| {
            if old.is_nan() || !data.is_nan() && data.total_cmp(&old).is_gt() {
                data
            } else {
                old
            }
        },
        "cmpswap" | "cmpstore" => |old, data, expected| if old == expected { data } else { old },
        "cmpst" => |old, expected, data| if old == expected { data } else { old },
        _ => return None,
    };
    Some(Kind::FloatAtomic(format, update))
}

fn integer_atomic(stem: &str) -> Option<Update> {
    Some(match stem {
        "swap" | "wrxchg" | "wrxchg2" | "wrxchg2st64" => |_, data, _| data,
        "add" => |old, data, _| old + data,
        "sub" => |old, data, _| old - data,
        "rsub" => |old, data, _| data - old,
        "csub" => |old, data, _| (old - data).max(0),
        "min" | "smin" | "umin" => |old, data, _| old.min(data),
        "max" | "smax" | "umax" => |old, data, _| old.max(data),
        "and" => |old, data, _| old & data,
        "or" => |old, data, _| old | data,
        "xor" => |old, data, _| old ^ data,
        "inc" => |old, data, _| if old >= data { 0 } else { old + 1 },
        "dec" => |old, data, _| {
            if old == 0 || old > data {
                data
            } else {
                old - 1
            }
        },
        "mskor" => |old, mask, data| old & !mask | data,
        "wrap" => |old, data, back| if old >= data { old - data } else { old + back },
        "cmpswap" | "cmpstore" => |old, data, expected| if old == expected { data } else { old },
        "cmpst" => |old, expected, data| if old == expected { data } else { old },
        _ => return None,
    })
}

/// A buffer resource.
struct Resource {
    base: u64,
    stride: u64,
    records: u64,
    is_swizzled: bool,
    last: u32,
}

/// The scalar unit drops the low two bits of each part before it adds them, which no code means it
/// to do. A buffer's offsets are added first, and so are one part.
fn check_scalar_address(parts: &[u64], offset: i64) -> Result<()> {
    if parts.iter().any(|part| part % 4 != 0) {
        return Err(Error::fault(format!(
            "a part of the scalar address {parts:x?} is misaligned"
        )));
    }
    if offset < 0 {
        return Err(Error::fault("a scalar access has a negative offset"));
    }
    Ok(())
}

impl Wave {
    pub fn transfer(
        &mut self,
        step: &Step,
        transfer: &Transfer,
        memory: &mut Memory,
    ) -> Result<()> {
        let (inst, format) = (&step.inst, step.inst.op.format());
        let mut lanes: Vec<usize> = lanes_of(if format == Format::Smem {
            1
        } else {
            self.exec()
        })
        .collect();
        if memory.runs_backwards {
            lanes.reverse();
        }
        // Buffers check their range dword by dword.
        let is_buffer = format == Format::Mubuf || inst.op.descriptor().src[0].dwords == 4;
        let piece = if is_buffer && matches!(transfer.kind, Kind::Load | Kind::Store) {
            transfer.size.min(4)
        } else {
            transfer.size
        };
        let pieces = if transfer.stride.is_some() {
            2
        } else {
            transfer.size / piece
        };
        let (mut touches_lds, mut touches_others) = (false, lanes.is_empty());
        for lane in lanes {
            // A result may overwrite the address, so it is delivered last.
            let mut result = [0; 64];
            for number in 0..pieces {
                let place = self.place(inst, transfer, lane, number, piece)?;
                if let Place::Lds(address) = place {
                    self.outstanding.check_lds(address, piece)?;
                    touches_lds = true;
                } else {
                    touches_others = true;
                }
                self.access(
                    inst,
                    transfer,
                    (lane, number, place),
                    memory,
                    &mut result[number * piece..][..piece],
                )?;
            }
            self.deliver(inst, transfer, lane, &result[..pieces * piece], memory)?;
        }
        let is_counted = !self.chip.is_gfx11() || inst.dst[0] != Operand::None;
        match format {
            Format::Smem => self.outstanding.issue(Queue::Scalar, step, true),
            Format::Ds => self.outstanding.issue(Queue::Lds, step, true),
            Format::Flat => {
                // On gfx9, the counter of memory that it does not touch may fall early.
                if touches_lds || self.chip.is_gfx11() {
                    self.outstanding.issue(Queue::Lds, step, touches_lds);
                }
                if is_counted && (touches_others || self.chip.is_gfx11()) {
                    self.outstanding.issue(Queue::Vector, step, touches_others);
                }
            }
            _ if is_counted => self.outstanding.issue(Queue::Vector, step, true),
            _ => {}
        }
        Ok(())
    }

    fn access(
        &mut self,
        inst: &Inst,
        transfer: &Transfer,
        (lane, number, place): (usize, usize, Place),
        memory: &mut Memory,
        result: &mut [u8],
    ) -> Result<()> {
        let (format, size) = (inst.op.format(), result.len());
        let dwords = size.div_ceil(4);
        // The operand and the dword at which each piece of data starts.
        let data_at = |number: usize| match format {
            Format::Ds => (inst.src[1 + number], 0),
            Format::Smem => (inst.src[2], number * dwords),
            _ => (inst.src[1], number * dwords),
        };
        let mut data = [[0; 16]; 2];
        let compares = inst.op.is(Traits::ATOMIC)
            && transfer.stride.is_none()
            && (inst
                .src_dwords(&self.chip, 1)
                .max(inst.src_dwords(&self.chip, 2) * u8::from(format == Format::Smem))
                as usize
                > dwords
                || format == Format::Ds);
        let count = if matches!(transfer.kind, Kind::Load) {
            0
        } else {
            1 + usize::from(compares)
        };
        for (at, bytes) in data.iter_mut().enumerate().take(count) {
            let (operand, first) = data_at(number + at);
            for (dword, bytes) in bytes.chunks_mut(4).take(dwords).enumerate() {
                to_bytes(
                    (self.dword(operand, first + dword, lane) >> transfer.half.unwrap_or(0)).into(),
                    bytes,
                );
            }
        }
        let is_atomic = inst.op.is(Traits::ATOMIC);
        if is_atomic && !place.is_aligned(size) {
            return Err(Error::fault(format!("{place:x?} is misaligned")));
        }
        if is_atomic && size == 8 && matches!(place, Place::Scratch(_)) {
            return Err(Error::fault("a 64-bit atomic operation reaches the stack"));
        }
        let bytes = memory.bytes((&mut self.scratch, lane), place, size, count > 0)?;
        result.copy_from_slice(bytes);
        match transfer.kind {
            Kind::Load => {}
            Kind::Store => bytes.copy_from_slice(&data[0][..size]),
            Kind::Atomic(update) => {
                let [old, first, second] = [&*result, &data[0], &data[1]].map(|bytes| {
                    extend(
                        from_bytes(&bytes[..size]),
                        8 * size as u32,
                        transfer.is_signed,
                    )
                });
                to_bytes(update(old, first, second) as u64, bytes);
            }
            Kind::FloatAtomic(float, update) => {
                let width = (float.sign().ilog2() as usize + 1) / 8;
                for (at, bytes) in bytes.chunks_mut(width).enumerate() {
                    let bits = [&*result, &data[0], &data[1]]
                        .map(|bytes| from_bytes(&bytes[at * width..][..width]));
                    let [old, first, second] = bits.map(|bits| float.value(bits));
                    to_bytes(
                        canonical(
                            float,
                            float.round(update(old, first, second), Rounding::Even),
                        ),
                        bytes,
                    );
                }
            }
        }
        Ok(())
    }

    fn deliver(
        &mut self,
        inst: &Inst,
        transfer: &Transfer,
        lane: usize,
        bytes: &[u8],
        memory: &mut Memory,
    ) -> Result<()> {
        for (dword, bytes) in bytes.chunks(4).enumerate() {
            let mut value = extend(
                from_bytes(bytes),
                8 * bytes.len() as u32,
                transfer.is_signed,
            ) as u32;
            if transfer.into_lds {
                let address = u64::from(self.scalars[M0] & 0x3ffff)
                    .wrapping_add_signed(inst.modifiers.offset.into())
                    + 4 * lane as u64;
                to_bytes(
                    value.into(),
                    memory.bytes((&mut self.scratch, lane), Place::Lds(address), 4, true)?,
                );
                self.outstanding.expect_in_lds(address..address + 4);
            }
            if let Some(at) = transfer.half {
                // With error correction, gfx942 does not keep the other half.
                let kept = if self.chip.agprs > 0 {
                    0
                } else {
                    self.dword(inst.dst[0], 0, lane)
                };
                value = kept & !(0xffff << at) | (value & 0xffff) << at;
            }
            self.set_dword(inst.dst[0], dword, lane, value);
        }
        Ok(())
    }

    fn resource(&self, operand: Operand) -> Resource {
        let [low, high, records, last] = [0, 1, 2, 3].map(|dword| self.dword(operand, dword, 0));
        Resource {
            base: u64::from(low) | u64::from(high & 0xffff) << 32,
            stride: (high >> 16 & 0x3fff).into(),
            records: records.into(),
            is_swizzled: high >> if self.chip.is_gfx11() { 30 } else { 31 } != 0,
            last,
        }
    }

    /// Where the `number`th piece of a lane's access lies. The parts of an address are unsigned and
    /// their sum does not wrap, except in LDS.
    fn place(
        &self,
        inst: &Inst,
        transfer: &Transfer,
        lane: usize,
        number: usize,
        size: usize,
    ) -> Result<Place> {
        let part =
            |index: usize| self.value(inst.src[index], inst.src_dwords(&self.chip, index), lane);
        let own = if transfer.adds_lane {
            4 * lane as i64
        } else {
            0
        };
        let offset = i64::from(inst.modifiers.offset) + (number * size) as i64 + own;
        Ok(match inst.op.format() {
            Format::Smem if inst.src_dwords(&self.chip, 0) == 4 => {
                let (resource, offset) = (
                    self.resource(inst.src[0]),
                    part(1).wrapping_add_signed(offset),
                );
                check_scalar_address(&[resource.base, offset], inst.modifiers.offset.into())?;
                match offset < resource.records * resource.stride.max(1) {
                    true => Place::Global(resource.base + offset),
                    false => Place::Nowhere,
                }
            }
            Format::Smem => {
                check_scalar_address(&[part(0), part(1), offset as u64], part(1) as i64 + offset)?;
                Place::Global(part(0).wrapping_add(part(1))).plus(offset)
            }
            Format::Ds => {
                let base = if transfer.adds_lane {
                    u64::from(self.scalars[M0] & 0xffff)
                } else {
                    part(0)
                };
                let offset = transfer.stride.map_or(offset as u64, |stride| {
                    stride * (inst.modifiers.offset as u64 >> (8 * number) & 0xff)
                });
                Place::Lds((base + offset) & u64::from(u32::MAX))
            }
            Format::Global => Place::Global(part(0).wrapping_add(part(2))).plus(offset),
            Format::Scratch => {
                self.check_flat_scratch()?;
                let has_both = inst.src[0] != Operand::None && inst.src[2] != Operand::None;
                if self.chip.is_gfx11()
                    && has_both
                    && (part(0) & 3) + (part(2).wrapping_add_signed(offset) & 3) >= 4
                {
                    return Err(Error::fault(
                        "hazard: gfx11 loses the carry out of the low two bits of these addresses",
                    ));
                }
                Place::Scratch(part(0) + part(2)).plus(offset)
            }
            // The aperture is chosen before the offset is added.
            Format::Flat => match (part(0) >> 32 << 32, part(0) & u64::from(u32::MAX)) {
                (SHARED_APERTURE, address) => Place::Lds(address),
                (PRIVATE_APERTURE, address) => self
                    .check_flat_scratch()
                    .map(|()| Place::Scratch(address))?,
                _ => Place::Global(part(0)),
            }
            .plus(offset),
            _ => self.place_in_buffer(inst, lane, offset as u64, size as u64)?,
        })
    }

    fn check_flat_scratch(&self) -> Result<()> {
        match self.chip.architected_scratch
            || self.scalar(Operand::FlatScratch, 2) == self.scratch_address
        {
            true => Ok(()),
            false => Err(Error::fault(
                "`flat_scratch` does not point to the wave's scratch memory",
            )),
        }
    }

    fn place_in_buffer(
        &self,
        inst: &Inst,
        lane: usize,
        immediate: u64,
        size: u64,
    ) -> Result<Place> {
        let (resource, scalar) = (self.resource(inst.src[2]), self.scalar(inst.src[3], 1));
        let is_indexed = inst.has(Flags::IDXEN);
        let vector = |is_on: bool, dword: bool| {
            if is_on {
                u64::from(self.dword(inst.src[0], dword.into(), lane))
            } else {
                0
            }
        };
        let (index, offset) = (
            vector(is_indexed, false),
            vector(inst.has(Flags::OFFEN), is_indexed) + immediate,
        );
        if resource.is_swizzled {
            let (distance, lanes) = (
                (resource.base + scalar).wrapping_sub(self.scratch_address),
                self.lane_count() as u64,
            );
            return match distance < 1 << 24 && distance.is_multiple_of(4 * lanes) {
                true => Ok(Place::Scratch(
                    (distance / lanes + offset) & u64::from(u32::MAX),
                )),
                false => Err(Error::fault(
                    "a swizzled resource does not point to the wave's scratch memory",
                )),
            };
        }
        let index = index + u64::from(resource.last >> 23 & 1) * lane as u64;
        let is_raw = resource.stride == 0 || !is_indexed;
        let is_inside = match if self.chip.is_gfx11() {
            resource.last >> 28 & 3
        } else {
            1 + 2 * u32::from(is_raw)
        } {
            0 => index < resource.records && offset + size <= resource.stride,
            1 => index < resource.records,
            2 => resource.records != 0,
            _ => offset + scalar + size <= resource.records,
        };
        Ok(if is_inside {
            Place::Global(resource.base + scalar + index * resource.stride + offset)
        } else {
            Place::Nowhere
        })
    }
}
