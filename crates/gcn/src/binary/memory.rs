//! SMEM, DS, flat, buffer and image instructions, each as one 64-bit number.

use super::Encoded;
use super::fields::{Reader, Refusal, Writer, fitted, require};
use crate::{Bank, Chip, Dimension, Extra, Flags, Format, Generation, Inst, Operand, Slot, Traits};

/// Where each flag that a format has on a chip is stored.
#[rustfmt::skip]
fn flag_places(chip: &Chip, format: Format) -> &'static [(Flags, u8)] {
    use {Flags as F, Format::*, Generation::*};
    match (format, chip.generation) {
        (Smem, Gfx11) => &[(F::DLC, 13), (F::GLC, 14)],
        (Smem, _) => &[(F::GLC, 16)],
        (Ds, Gfx9 | Gfx94) => &[(F::GDS, 16)],
        (Ds, Gfx11) => &[(F::GDS, 17)],
        (Flat | Global | Scratch, Gfx9) => &[(F::GLC, 16), (F::SLC, 17)],
        (Flat | Global | Scratch, Gfx94) => &[(F::SC0, 16), (F::NT, 17), (F::SC1, 25)],
        (Flat | Global | Scratch, Gfx11) => &[(F::DLC, 13), (F::GLC, 14), (F::SLC, 15)],
        (Mubuf, Gfx9) => &[(F::OFFEN, 12), (F::IDXEN, 13), (F::GLC, 14), (F::LDS, 16), (F::SLC, 17), (F::TFE, 55)],
        (Mubuf, Gfx94) => &[(F::OFFEN, 12), (F::IDXEN, 13), (F::SC0, 14), (F::SC1, 15), (F::LDS, 16), (F::NT, 17)],
        (Mtbuf, Gfx9) => &[(F::OFFEN, 12), (F::IDXEN, 13), (F::GLC, 14), (F::SLC, 54)],
        (Mtbuf, Gfx94) => &[(F::OFFEN, 12), (F::IDXEN, 13), (F::SC0, 14), (F::SC1, 53), (F::NT, 54)],
        (Mubuf, Gfx11) => &[(F::SLC, 12), (F::DLC, 13), (F::GLC, 14), (F::TFE, 53), (F::OFFEN, 54), (F::IDXEN, 55)],
        (Mtbuf, Gfx11) => &[(F::SLC, 12), (F::DLC, 13), (F::GLC, 14), (F::OFFEN, 54), (F::IDXEN, 55)],
        (Mimg, Gfx11) => &[
            (F::UNORM, 7), (F::SLC, 12), (F::DLC, 13), (F::GLC, 14), (F::R128, 15), (F::A16, 16),
            (F::D16, 17), (F::TFE, 53), (F::LWE, 54),
        ],
        (Mimg, _) => &[
            (F::UNORM, 12), (F::GLC, 13), (F::A16, 15), (F::TFE, 16), (F::LWE, 17), (F::SLC, 25),
            (F::D16, 63),
        ],
        _ => &[],
    }
}

/// The place and width of the opcode.
fn opcode_place(chip: &Chip, format: Format) -> (u32, u32) {
    match format {
        Format::Ds if !chip.is_gfx11() => (17, 8),
        Format::Smem | Format::Ds => (18, 8),
        Format::Mtbuf => (15, 4),
        Format::Mubuf | Format::Mimg if chip.is_gfx11() => (18, 8),
        _ => (18, 7),
    }
}

/// The bit that moves the data to AGPRs.
fn accumulator_bit(format: Format) -> u32 {
    if format == Format::Ds { 25 } else { 55 }
}

/// The bit that says that a scratch instruction has a vector address.
fn scratch_address_bit(chip: &Chip) -> Option<u32> {
    match chip.generation {
        Generation::Gfx9 => None,
        Generation::Gfx94 => Some(13),
        Generation::Gfx11 => Some(55),
    }
}

/// The scalar address that means none.
fn no_scalar_address(chip: &Chip) -> u32 {
    if chip.is_gfx11() { 124 } else { 127 }
}

fn at(value: u32, place: u32) -> u64 {
    u64::from(value) << place
}

pub(super) fn encode(writer: &mut Writer) -> Result<Encoded, Refusal> {
    let (chip, inst, descriptor) = (writer.chip, writer.inst, writer.descriptor);
    let format = descriptor.format;
    writer.forbid_arithmetic()?;
    require(
        chip.offset_range(inst.op).contains(&inst.modifiers.offset),
        "the offset is out of range",
    )?;
    let mut flags = inst.modifiers.flags;
    if descriptor.traits.has(Traits::ATOMIC) && format != Format::Ds {
        flags = flags.without(Flags::GLC) | Flags::GLC.when(inst.dst[0] != Operand::None);
    }
    let mut bits = at(writer.opcode, opcode_place(chip, format).0);
    if flags != Flags::NONE {
        for &(flag, place) in flag_places(chip, format) {
            bits |= u64::from(flags.has(flag)) << place;
            flags = flags.without(flag);
        }
        require(flags == Flags::NONE, "a flag does not apply")?;
    }
    if !matches!(format, Format::Mtbuf | Format::Mimg) {
        writer.forbid_extra()?;
    }
    bits |= match format {
        Format::Smem => encode_scalar(writer)?,
        Format::Ds => {
            let [dst, first, second] = data_registers(writer, &mut bits)?;
            let registers =
                at(writer.src(0)? & 0xff, 32) | at(first, 40) | at(second, 48) | at(dst, 56);
            0xd800_0000 | inst.modifiers.offset as u64 | registers
        }
        Format::Flat | Format::Global | Format::Scratch => encode_flat(writer)?,
        Format::Mubuf | Format::Mtbuf => encode_buffer(writer)?,
        _ => encode_image(writer)?,
    };
    require(writer.literal.is_none(), "it cannot have a literal")?;
    Ok(Encoded::two(bits as u32, (bits >> 32) as u32))
}

/// Whether the destination may be left out.
fn result_is_optional(writer: &Writer) -> bool {
    let atomic =
        writer.descriptor.traits.has(Traits::ATOMIC) && writer.descriptor.format != Format::Ds;
    atomic || writer.inst.has(Flags::LDS)
}

/// The numbers of the destination and the data sources, which are all in one bank.
fn data_registers(writer: &mut Writer, bits: &mut u64) -> Result<[u32; 3], Refusal> {
    let (chip, inst, descriptor) = (writer.chip, writer.inst, writer.descriptor);
    let accumulators = chip.agprs > 0
        && [inst.dst[0], inst.src[1]]
            .iter()
            .any(|operand| matches!(operand, Operand::Agpr(_)));
    *bits |= u64::from(accumulators) << accumulator_bit(descriptor.format);
    let bank = if accumulators {
        Bank::Accumulator
    } else {
        Bank::Vector
    };
    let mut numbers = [0; 3];
    if descriptor.dst[0].is_present()
        && !(inst.dst[0] == Operand::None && result_is_optional(writer))
    {
        numbers[0] = writer.code(
            inst.dst[0],
            Slot {
                bank,
                ..descriptor.dst[0]
            },
            inst.dst_dwords(chip, 0),
        )? & 0xff;
    }
    for index in (1..3).filter(|&index| descriptor.src[index].bank == Bank::Vector) {
        let slot = Slot {
            bank,
            ..descriptor.src[index]
        };
        numbers[index] = writer.code(inst.src[index], slot, inst.src_dwords(chip, index))? & 0xff;
    }
    Ok(numbers)
}

/// The one data field of a buffer or image instruction, in its place.
fn shared_data(writer: &mut Writer) -> Result<u64, Refusal> {
    let (inst, mut bits) = (writer.inst, 0);
    let [dst, data, _] = data_registers(writer, &mut bits)?;
    let both = inst.dst[0] != Operand::None && writer.descriptor.src[1].is_present();
    require(!both || dst == data, "the result must replace the data")?;
    Ok(bits | at(dst | data, 40))
}

fn encode_scalar(writer: &mut Writer) -> Result<u64, Refusal> {
    let (chip, inst) = (writer.chip, writer.inst);
    let stored = writer.src(2)?;
    let data = if inst.dst[0] == Operand::None && result_is_optional(writer) {
        stored
    } else {
        writer.dst(0)?
    };
    let data = if writer.descriptor.src[2].is_present() {
        require(
            inst.dst[0] == Operand::None || data == stored,
            "the result must replace the data",
        )?;
        stored
    } else {
        data
    };
    let base = writer.src(0)?;
    let register = (inst.src[1] != Operand::None)
        .then(|| writer.src(1))
        .transpose()?;
    require(
        data < 124 && base < 128 && register < Some(128),
        "an operand is of the wrong kind",
    )?;
    let common = at(data, 6) | at(base >> 1, 0);
    let offset = at(inst.modifiers.offset as u32 & 0x1f_ffff, 32);
    let addressed = writer.descriptor.src[0].is_present();
    require(addressed || offset == 0, "it takes no offset")?;
    if chip.is_gfx11() {
        return Ok(0xf400_0000
            | common
            | offset
            | at(register.unwrap_or(if addressed { 124 } else { 0 }), 57));
    }
    Ok(0xc000_0000
        | common
        | match register {
            None => at(addressed.into(), 17) | offset,
            Some(register) if offset == 0 => at(register, 32),
            Some(register) => 1 << 17 | 1 << 14 | offset | at(register, 57),
        })
}

fn encode_flat(writer: &mut Writer) -> Result<u64, Refusal> {
    let (chip, inst, format) = (writer.chip, writer.inst, writer.descriptor.format);
    let segment = match format {
        Format::Flat => 0,
        Format::Scratch => 1,
        _ => 2,
    };
    let mut bits = 0xdc00_0000 | at(segment, if chip.is_gfx11() { 16 } else { 14 });
    let [dst, data, _] = data_registers(writer, &mut bits)?;
    let (vector, scalar) = (inst.src[0] != Operand::None, inst.src[2] != Operand::None);
    if format == Format::Scratch {
        match scratch_address_bit(chip) {
            Some(place) => bits |= u64::from(vector) << place,
            None => require(vector != scalar, "it needs one address, vector or scalar")?,
        }
    }
    let address = if vector || format != Format::Scratch {
        writer.src(0)? & 0xff
    } else {
        0
    };
    let base = match scalar {
        true => writer.src(2)?,
        false if format == Format::Flat && !chip.is_gfx11() => 0,
        false => no_scalar_address(chip),
    };
    require(
        !scalar || (base < 126 && base != no_scalar_address(chip)),
        "an operand is of the wrong kind",
    )?;
    let offset = at(inst.modifiers.offset as u32 & 0x1fff, 0);
    Ok(bits | offset | at(address, 32) | at(data, 40) | at(base, 48) | at(dst, 56))
}

/// A resource or sampler, which counts in fours.
fn descriptor_field(writer: &mut Writer, index: usize) -> Result<u32, Refusal> {
    Ok(writer.src(index)? >> 2)
}

fn encode_buffer(writer: &mut Writer) -> Result<u64, Refusal> {
    let inst = writer.inst;
    let addressed = inst.has(Flags::OFFEN | Flags::IDXEN);
    require(
        addressed == (inst.src[0] != Operand::None),
        "an address goes with `offen` or `idxen`",
    )?;
    require(
        !inst.has(Flags::LDS) || (inst.op.is(Traits::LOAD) && inst.dst[0] == Operand::None),
        "a flag does not apply",
    )?;
    let address = if addressed { writer.src(0)? & 0xff } else { 0 };
    let prefix = match (writer.descriptor.format, inst.modifiers.extra) {
        (Format::Mubuf, _) => 0xe000_0000,
        (_, Extra::BufferFormat(format)) => 0xe800_0000 | at(fitted(format, 7)?, 19),
        _ => return Err("its format is missing"),
    };
    let scalars = at(descriptor_field(writer, 2)?, 48) | at(writer.src(3)?, 56);
    Ok(prefix | inst.modifiers.offset as u64 | at(address, 32) | shared_data(writer)? | scalars)
}

fn encode_image(writer: &mut Writer) -> Result<u64, Refusal> {
    let Extra::Image { dmask, dimension } = writer.inst.modifiers.extra else {
        return Err("its mask and dimension are missing");
    };
    let sampler = descriptor_field(writer, 3)?;
    let varying = if writer.chip.is_gfx11() {
        at(dimension as u32, 2) | at(sampler, 58)
    } else {
        at(dimension.has_layers().into(), 14) | at(sampler, 53)
    };
    let registers =
        at(writer.src(0)? & 0xff, 32) | shared_data(writer)? | at(descriptor_field(writer, 2)?, 48);
    Ok(0xf000_0000 | at(fitted(dmask, 4)?, 8) | varying | registers)
}

pub(super) fn decode(reader: &mut Reader, format: Format) -> Result<Inst, Refusal> {
    let chip = reader.chip;
    let bits = at(reader.word(1), 32) | at(reader.word(0), 0);
    reader.words = 2;
    let field = |place: u32, width: u32| (bits >> place & ((1 << width) - 1)) as u32;
    let signed =
        |place: u32, width: u32| (field(place, width) << (32 - width)) as i32 >> (32 - width);
    let (place, width) = opcode_place(chip, format);
    let mut inst = reader.start(format, field(place, width))?;
    let descriptor = inst.op.descriptor();
    for &(flag, place) in flag_places(chip, format) {
        inst.modifiers.flags |= flag.when(field(place.into(), 1) == 1);
    }
    let mut returns = descriptor.dst[0].is_present() && !inst.has(Flags::LDS);
    if descriptor.traits.has(Traits::ATOMIC) && format != Format::Ds {
        returns = inst.has(Flags::GLC);
        inst.modifiers.flags = inst.modifiers.flags.without(Flags::GLC);
    }
    let vgpr = |place| Operand::Vgpr(field(place, 8) as u8);
    let accumulators = chip.agprs > 0 && field(accumulator_bit(format), 1) == 1;
    let data = |place| {
        if accumulators {
            Operand::Agpr(field(place, 8) as u8)
        } else {
            vgpr(place)
        }
    };
    let scalar = |code: u32, present: bool| {
        if present {
            reader.scalar(code)
        } else {
            Ok(Operand::None)
        }
    };
    let resource =
        |index: usize, place| scalar(field(place, 5) << 2, descriptor.src[index].is_present());
    let (dst, sources) = match format {
        Format::Smem => {
            let (register, has_register, has_offset) = match (field(17, 1), field(14, 1)) {
                _ if chip.is_gfx11() => (field(57, 7), field(57, 7) != 124, true),
                (0, 0) => (field(32, 7), true, false),
                (offset, register) => (field(57, 7), register == 1, offset == 1),
            };
            inst.modifiers.offset = if has_offset { signed(32, 21) } else { 0 };
            let data = reader.scalar(field(6, 7))?;
            (
                data,
                [
                    reader.scalar(field(0, 6) << 1)?,
                    scalar(register, has_register)?,
                    data,
                    Operand::None,
                ],
            )
        }
        Format::Ds => {
            inst.modifiers.offset = field(0, 16) as i32;
            (data(56), [vgpr(32), data(40), data(48), Operand::None])
        }
        Format::Flat | Format::Global | Format::Scratch => {
            let to_lds = chip.generation == Generation::Gfx9 && field(13, 1) == 1;
            require(!to_lds, "flat loads into LDS are not supported")?;
            inst.modifiers.offset = if format == Format::Flat {
                field(0, 12) as i32
            } else {
                signed(0, 13)
            };
            let based =
                format != Format::Flat && ![127, no_scalar_address(chip)].contains(&field(48, 7));
            let vector = format != Format::Scratch
                || scratch_address_bit(chip).map_or(!based, |place| field(place, 1) == 1);
            let address = if vector { vgpr(32) } else { Operand::None };
            (
                data(56),
                [
                    address,
                    data(40),
                    scalar(field(48, 7), based)?,
                    Operand::None,
                ],
            )
        }
        Format::Mubuf | Format::Mtbuf => {
            inst.modifiers.offset = field(0, 12) as i32;
            if format == Format::Mtbuf {
                inst.modifiers.extra = Extra::BufferFormat(field(19, 7) as u8);
            }
            let address = if inst.has(Flags::OFFEN | Flags::IDXEN) {
                vgpr(32)
            } else {
                Operand::None
            };
            let resource = resource(2, 48)?;
            require(field(56, 8) != 255, "it cannot have a literal")?;
            reader.src(&mut inst, 3, field(56, 8))?;
            (data(40), [address, data(40), resource, inst.src[3]])
        }
        _ => {
            require(
                !chip.is_gfx11() || field(0, 1) == 0,
                "scattered image addresses are not supported",
            )?;
            let dimension = if chip.is_gfx11() {
                field(2, 3)
            } else {
                4 * field(14, 1)
            };
            inst.modifiers.extra = Extra::Image {
                dmask: field(8, 4) as u8,
                dimension: Dimension::ALL[dimension as usize],
            };
            let sampler = resource(3, if chip.is_gfx11() { 58 } else { 53 })?;
            (data(40), [vgpr(32), data(40), resource(2, 48)?, sampler])
        }
    };
    inst.dst[0] = if returns { dst } else { Operand::None };
    for (index, source) in sources.into_iter().enumerate() {
        inst.src[index] = if descriptor.src[index].is_present() {
            source
        } else {
            Operand::None
        };
    }
    Ok(inst)
}
