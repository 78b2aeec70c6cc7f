//! SOP1, SOP2, SOPC, SOPK and SOPP.

use super::Encoded;
use super::fields::{Reader, Refusal, Writer, bits, require};
use crate::{Flags, Format, Inst, Op, Operand, Traits};

pub(super) fn encode(writer: &mut Writer) -> Result<Encoded, Refusal> {
    writer.allow(Flags::LITERAL)?;
    writer.forbid_arithmetic()?;
    writer.forbid_extra()?;
    let (traits, offset) = (writer.descriptor.traits, writer.inst.modifiers.offset);
    if traits.has(Traits::IMMEDIATE) {
        let most = if traits.has(Traits::BRANCH) {
            0x7fff
        } else {
            0xffff
        };
        require(
            (-0x8000..=most).contains(&offset),
            "the immediate is out of range",
        )?;
    } else {
        writer.forbid_offset()?;
    }
    let immediate = u32::from(offset as u16);
    let (opcode, dst, first, second) = (
        writer.opcode,
        writer.dst(0)?,
        writer.src(0)?,
        writer.src(1)?,
    );
    Ok(Encoded::one(match writer.descriptor.format {
        Format::Sop1 => 0xbe80_0000 | dst << 16 | opcode << 8 | first,
        Format::Sop2 => 0x8000_0000 | opcode << 23 | dst << 16 | second << 8 | first,
        Format::Sopc => 0xbf00_0000 | opcode << 16 | second << 8 | first,
        Format::Sopk => {
            let register = if writer.literal.is_some() {
                0
            } else {
                dst | first
            };
            require(register < 128, "an operand is of the wrong kind")?;
            let counts = matches!(
                writer.inst.op,
                Op::s_waitcnt_vscnt
                    | Op::s_waitcnt_vmcnt
                    | Op::s_waitcnt_expcnt
                    | Op::s_waitcnt_lgkmcnt
            );
            require(
                !counts || writer.inst.src[0] == Operand::Null,
                "its register must be `null`",
            )?;
            0xb000_0000 | opcode << 23 | register << 16 | immediate
        }
        _ => 0xbf80_0000 | opcode << 16 | immediate,
    }))
}

pub(super) fn decode(reader: &mut Reader) -> Result<Inst, Refusal> {
    let word = reader.word(0);
    let (format, opcode) = match bits(word, 23, 7) {
        0x7d => (Format::Sop1, bits(word, 8, 8)),
        0x7e => (Format::Sopc, bits(word, 16, 7)),
        0x7f => (Format::Sopp, bits(word, 16, 7)),
        opcode @ 0x60.. => (Format::Sopk, opcode - 0x60),
        opcode => (Format::Sop2, opcode),
    };
    let mut inst = reader.start(format, opcode)?;
    let register = bits(word, 16, 7);
    reader.dst(&mut inst, 0, register)?;
    reader.src(
        &mut inst,
        0,
        if format == Format::Sopk {
            register
        } else {
            bits(word, 0, 8)
        },
    )?;
    reader.src(&mut inst, 1, bits(word, 8, 8))?;
    if inst.op.is(Traits::BRANCH) {
        inst.modifiers.offset = (word as i16).into();
    } else if inst.op.is(Traits::IMMEDIATE) {
        inst.modifiers.offset = (word as u16).into();
    }
    Ok(inst)
}
