//! Exports and interpolation.

use super::Encoded;
use super::fields::{FIRST_VGPR, Reader, Refusal, Writer, bits, fitted, require};
use super::vector::read_long_sources;
use crate::{Chip, Extra, Flags, Format, Inst, Op, Operand};

pub(super) fn encode(writer: &mut Writer) -> Result<Encoded, Refusal> {
    let modifiers = &writer.inst.modifiers;
    writer.forbid_offset()?;
    if writer.descriptor.format == Format::Vinterp {
        writer.allow(Flags::CLAMP)?;
        let wait = match modifiers.extra {
            Extra::None => 0,
            Extra::WaitForExports(wait) => fitted(wait, 3)?,
            _ => return Err("a modifier does not apply"),
        };
        let others = modifiers.abs | modifiers.omod | modifiers.op_sel_hi | modifiers.neg_hi;
        require(others == 0, "an arithmetic modifier does not apply")?;
        let selects = fitted(modifiers.op_sel, 4)? << 11 | writer.flag(Flags::CLAMP, 15);
        let first = 0xcd00_0000 | writer.opcode << 16 | selects | wait << 8 | writer.dst(0)?;
        let sources = writer.src(0)? | writer.src(1)? << 9 | writer.src(2)? << 18;
        return Ok(Encoded::two(
            first,
            sources | fitted(modifiers.neg, 3)? << 29,
        ));
    }
    writer.forbid_arithmetic()?;
    let (index, channel, wait) = match (writer.descriptor.format, modifiers.extra) {
        (Format::Exp, Extra::Export { target }) => return encode_export(writer, target),
        (
            Format::Vintrp | Format::Ldsdir,
            Extra::Attribute {
                index,
                channel,
                wait,
            },
        ) => (index, channel, wait),
        _ => return Err("its target or attribute is missing"),
    };
    writer.allow(Flags::NONE)?;
    let attribute = fitted(index, 6)? << 10 | fitted(channel, 2)? << 8;
    Ok(Encoded::one(
        if writer.descriptor.format == Format::Ldsdir {
            0xce00_0000
                | writer.opcode << 20
                | fitted(wait, 4)? << 16
                | attribute
                | writer.dst(0)?
        } else {
            let source = writer.src(0)?;
            require(
                wait == 0 && !(3..FIRST_VGPR).contains(&source),
                "a field is out of range",
            )?;
            0xd400_0000 | writer.dst(0)? << 18 | writer.opcode << 16 | attribute | source & 0xff
        },
    ))
}

fn export_flags(chip: &Chip) -> &'static [(Flags, u32)] {
    if chip.is_gfx11() {
        &[(Flags::DONE, 11), (Flags::ROW_EN, 13)]
    } else {
        &[(Flags::COMPR, 10), (Flags::DONE, 11), (Flags::VM, 12)]
    }
}

fn encode_export(writer: &mut Writer, target: u8) -> Result<Encoded, Refusal> {
    let (inst, gfx11) = (writer.inst, writer.chip.is_gfx11());
    let flags = export_flags(writer.chip);
    writer.allow(flags.iter().fold(Flags::NONE, |all, entry| all | entry.0))?;
    let exists = match target {
        0..=8 | 12..=15 => true,
        9 | 32..=63 => !gfx11,
        16 | 20..=22 => gfx11,
        _ => false,
    };
    require(exists, "the chip has no such target")?;
    let mut first = if gfx11 { 0xf800_0000 } else { 0xc400_0000 } | u32::from(target) << 4;
    first |= flags
        .iter()
        .map(|&(flag, at)| writer.flag(flag, at))
        .sum::<u32>();
    let mut second = 0;
    for index in (0..4).filter(|&index| inst.src[index] != Operand::None) {
        require(
            index < 2 || !inst.has(Flags::COMPR),
            "it has too many sources",
        )?;
        first |= if inst.has(Flags::COMPR) {
            3 << (2 * index)
        } else {
            1 << index
        };
        second |= (writer.src(index)? & 0xff) << (8 * index);
    }
    Ok(Encoded::two(first, second))
}

pub(super) fn decode(reader: &mut Reader, format: Format) -> Result<Inst, Refusal> {
    let (first, second) = (reader.word(0), reader.word(1));
    let field = |at, width| bits(first, at, width) as u8;
    let attribute = |wait| Extra::Attribute {
        index: field(10, 6),
        channel: field(8, 2),
        wait,
    };
    let opcode = match format {
        Format::Exp => 0,
        Format::Vintrp => field(16, 2),
        Format::Ldsdir => field(20, 2),
        _ => field(16, 7),
    };
    let mut inst = reader.start(format, opcode.into())?;
    reader.dst(
        &mut inst,
        0,
        bits(first, if format == Format::Vintrp { 18 } else { 0 }, 8),
    )?;
    match format {
        Format::Exp => {
            reader.words = 2;
            inst.modifiers.extra = Extra::Export {
                target: field(4, 6),
            };
            for &(flag, at) in export_flags(reader.chip) {
                inst.modifiers.flags |= flag.when(field(at, 1) == 1);
            }
            let step = if inst.has(Flags::COMPR) { 2 } else { 1 };
            for index in (0..4 / step).filter(|index| field(index * step, step) != 0) {
                inst.src[index as usize] = Operand::Vgpr(bits(second, 8 * index, 8) as u8);
            }
        }
        Format::Vintrp => {
            let bank = if inst.op == Op::v_interp_mov_f32 {
                0
            } else {
                FIRST_VGPR
            };
            reader.src(&mut inst, 0, bank + bits(first, 0, 8))?;
            inst.modifiers.extra = attribute(0);
        }
        Format::Ldsdir => inst.modifiers.extra = attribute(field(16, 4)),
        _ => {
            reader.words = 2;
            read_long_sources(reader, &mut inst, second)?;
            inst.modifiers.extra = Extra::WaitForExports(field(8, 3));
            inst.modifiers.op_sel = field(11, 4);
            inst.modifiers.neg = bits(second, 29, 3) as u8;
            inst.modifiers.flags |= Flags::CLAMP.when(field(15, 1) == 1);
        }
    }
    Ok(inst)
}
