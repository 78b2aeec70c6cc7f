//! VOP3P, and the matrix instructions that borrow its encoding.

use super::Encoded;
use super::fields::{Reader, Refusal, Writer, bits, fitted, require};
use super::vector::{lane_word, read_long_sources};
use crate::{Bank, Extra, Flags, Format, Forms, Inst, Operand, Slot, Traits};

fn prefix(writer: &Writer) -> u32 {
    (if writer.chip.is_gfx11() {
        0xcc00_0000
    } else {
        0xd380_0000
    }) | writer.opcode << 16
}

pub(super) fn encode(writer: &mut Writer) -> Result<Encoded, Refusal> {
    let (chip, inst, descriptor) = (writer.chip, writer.inst, writer.descriptor);
    let (forms, modifiers) = (chip.forms(inst.op), &inst.modifiers);
    let lanes = (Flags::BOUND_CTRL | Flags::FETCH_INACTIVE).when(modifiers.extra != Extra::None);
    writer.allow(Flags::LITERAL | Flags::CLAMP.when(forms.has(Forms::CLAMP)) | lanes)?;
    writer.forbid_offset()?;
    let mixed = descriptor.traits.has(Traits::MIXED);
    let (high_signs, unused) = if mixed {
        (modifiers.abs, modifiers.neg_hi)
    } else {
        (modifiers.neg_hi, modifiers.abs)
    };
    require(
        unused | modifiers.omod == 0,
        "an arithmetic modifier does not apply",
    )?;
    let count = descriptor.source_count() as u32;
    let wmma = descriptor.format == Format::Wmma;
    let op_sel = fitted(
        modifiers.op_sel,
        if forms.has(Forms::OP_SEL) { count } else { 0 },
    )?;
    let op_sel_hi = if wmma {
        7
    } else {
        fitted(modifiers.op_sel_hi, 3)? | 7 << count & 7
    };
    require(
        forms.has(Forms::OP_SEL) || op_sel_hi == 7,
        "it has no `op_sel_hi`",
    )?;

    let mut codes = [writer.src(0)?, writer.src(1)?, writer.src(2)?];
    writer.check_constant_bus(codes)?;
    require(
        writer.literal.is_none() || (chip.long_literals && !wmma),
        "it cannot have a literal",
    )?;
    let scalar_sum = wmma && !matches!(inst.src[2], Operand::Vgpr(_) | Operand::Constant(_));
    require(!scalar_sum, "an operand is of the wrong kind")?;
    let lanes = lane_word(writer, &mut codes[0], 0)?;
    require(
        lanes.is_none() || (forms.has(Forms::LONG_DPP) && inst.src[1].is_vector()),
        "it has no such DPP form",
    )?;
    let selects = op_sel << 11 | (op_sel_hi >> 2) << 14 | writer.flag(Flags::CLAMP, 15);
    let first = prefix(writer) | selects | fitted(high_signs, count)? << 8 | writer.dst(0)?;
    let signs = (op_sel_hi & 3) << 27 | fitted(modifiers.neg, count)? << 29;
    Ok(Encoded::two(first, codes[0] | codes[1] << 9 | codes[2] << 18 | signs).and(lanes))
}

pub(super) fn encode_mfma(writer: &mut Writer) -> Result<Encoded, Refusal> {
    let inst = writer.inst;
    writer.allow(Flags::NONE)?;
    writer.forbid_offset()?;
    writer.forbid_arithmetic()?;
    let (cbsz, abid, blgp) = match inst.modifiers.extra {
        Extra::None => (0, 0, 0),
        Extra::Matrix { cbsz, abid, blgp } => {
            (fitted(cbsz, 3)?, fitted(abid, 4)?, fitted(blgp, 3)?)
        }
        _ => return Err("a modifier does not apply"),
    };
    let accumulator = |operand| u32::from(matches!(operand, Operand::Agpr(_)));
    let slot = writer.descriptor.src[2];
    let bank = match (inst.src[2], inst.dst[0]) {
        (Operand::Constant(_), _) => slot.bank,
        (_, Operand::Agpr(_)) if slot.bank == Bank::Any => Bank::Accumulator,
        _ => Bank::Vector,
    };
    let third = writer.code(inst.src[2], Slot { bank, ..slot }, slot.dwords)?;
    require(writer.literal.is_none(), "it cannot have a literal")?;
    if let (Operand::Vgpr(to) | Operand::Agpr(to), Operand::Vgpr(from) | Operand::Agpr(from)) =
        (inst.dst[0], inst.src[2])
    {
        let partly = slot.dwords > 4 && to != from && to.abs_diff(from) < slot.dwords;
        require(!partly, "the sum overlaps the destination in part")?;
    }
    let first =
        prefix(writer) | accumulator(inst.dst[0]) << 15 | abid << 11 | cbsz << 8 | writer.dst(0)?;
    let banks = accumulator(inst.src[0]) << 27 | accumulator(inst.src[1]) << 28;
    Ok(Encoded::two(
        first,
        writer.src(0)? | writer.src(1)? << 9 | third << 18 | banks | blgp << 29,
    ))
}

pub(super) fn decode(reader: &mut Reader) -> Result<Inst, Refusal> {
    let (first, second) = (reader.word(0), reader.word(1));
    reader.words = 2;
    let mut inst = reader.start(Format::Vop3p, bits(first, 16, 7))?;
    reader.dst(&mut inst, 0, bits(first, 0, 8))?;
    read_long_sources(reader, &mut inst, second)?;
    let (descriptor, modifiers) = (inst.op.descriptor(), &mut inst.modifiers);
    let (high_signs, signs) = (bits(first, 8, 3) as u8, bits(second, 29, 3) as u8);
    if descriptor.format == Format::Mfma {
        let abid = bits(first, 11, 4) as u8;
        if high_signs | abid | signs != 0 {
            modifiers.extra = Extra::Matrix {
                cbsz: high_signs,
                abid,
                blgp: signs,
            };
        }
        let move_to_accumulators = |operand: &mut Operand, bit: u32| {
            if let (Operand::Vgpr(first), 1) = (*operand, bit) {
                *operand = Operand::Agpr(first);
            }
        };
        move_to_accumulators(&mut inst.dst[0], bits(first, 15, 1));
        move_to_accumulators(&mut inst.src[0], bits(second, 27, 1));
        move_to_accumulators(&mut inst.src[1], bits(second, 28, 1));
        if descriptor.src[2].bank == Bank::Any {
            move_to_accumulators(&mut inst.src[2], bits(first, 15, 1));
        }
        return Ok(inst);
    }
    modifiers.flags |= Flags::CLAMP.when(bits(first, 15, 1) == 1);
    modifiers.neg = signs;
    modifiers.op_sel = bits(first, 11, 3) as u8;
    if descriptor.format == Format::Vop3p {
        let unused = 7 << descriptor.source_count() & 7;
        modifiers.op_sel_hi = (bits(second, 27, 2) | bits(first, 14, 1) << 2 | unused) as u8;
    }
    if descriptor.traits.has(Traits::MIXED) {
        modifiers.abs = high_signs;
    } else {
        modifiers.neg_hi = high_signs;
    }
    Ok(inst)
}
