//! VOP1, VOP2, VOPC and VOP3, with DPP and SDWA.

use super::Encoded;
use super::fields::{FIRST_VGPR, LITERAL, Reader, Refusal, Writer, bits, fitted, require};
use crate::{
    Bank, Chip, Extra, Flags, Format, Forms, Inst, Operand, Select, Traits, Type, Unused, dpp,
};

/// Codes of the first source that announce another word.
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP: u32 = 250;

const FIRST_VOP2: u32 = 0x100;
const DESTINATION_HIGH: u8 = 8;

fn first_vop1(chip: &Chip) -> u32 {
    if chip.is_gfx11() { 0x180 } else { 0x140 }
}

fn writes_only_exec(chip: &Chip, inst: &Inst) -> bool {
    chip.is_gfx11() && inst.op.is(Traits::WRITES_EXEC)
}

/// Whether a VALU instruction gets the 32-bit encoding, perhaps with a DPP or SDWA word.
pub(crate) fn is_short(chip: &Chip, inst: &Inst) -> bool {
    let (descriptor, forms, modifiers) =
        (inst.op.descriptor(), chip.forms(inst.op), &inst.modifiers);
    let (form, takes_signs) = match modifiers.extra {
        Extra::Sdwa { .. } => return true,
        Extra::Dpp { .. } => (Forms::SHORT_DPP, true),
        Extra::Dpp8 { .. } => (Forms::SHORT_DPP, false),
        _ => (Forms::SHORT, false),
    };
    if !forms.has(form)
        || inst.has(Flags::LONG | Flags::CLAMP)
        || modifiers.omod != 0
        || (modifiers.neg | modifiers.abs != 0 && !takes_signs)
        || (descriptor.src[1].is_present()
            && descriptor.src[1].bank != Bank::Literal
            && !inst.src[1].is_vector())
    {
        return false;
    }
    let mut unencoded_halves = modifiers.op_sel;
    let places = [
        (inst.src[0], descriptor.src[0], 1),
        (inst.src[1], descriptor.src[1], 2),
        (inst.src[2], descriptor.src[2], 4),
        (inst.dst[0], descriptor.dst[0], DESTINATION_HIGH),
        (inst.dst[1], descriptor.dst[1], 0),
    ];
    for (operand, slot, bit) in places {
        match operand {
            Operand::Vcc => {}
            _ if slot.ty == Type::Mask && !writes_only_exec(chip, inst) => return false,
            // The top bit of the register's number picks the half.
            Operand::Vgpr(128..) if slot.half && chip.is_gfx11() => return false,
            Operand::Vgpr(_) if slot.half && chip.is_gfx11() => unencoded_halves &= !bit,
            _ => {}
        }
    }
    unencoded_halves == 0
}

pub(super) fn encode(writer: &mut Writer) -> Result<Encoded, Refusal> {
    let (chip, inst, descriptor) = (writer.chip, writer.inst, writer.descriptor);
    let (forms, modifiers) = (chip.forms(inst.op), &inst.modifiers);
    if *modifiers != Default::default() {
        check_modifiers(writer, forms)?;
    }
    let dst = if writes_only_exec(chip, inst) {
        require(
            inst.dst[0] == Operand::Exec,
            "its destination must be `exec`",
        )?;
        126
    } else {
        writer.dst(0)?
    };
    let mut codes = [writer.src(0)?, writer.src(1)?, writer.src(2)?];
    writer.check_constant_bus(codes)?;
    if let Extra::Sdwa { .. } = modifiers.extra {
        return encode_sdwa(writer, dst, codes);
    }
    if is_short(chip, inst) {
        let half = |bit: u8| u32::from(modifiers.op_sel & bit != 0) << 7;
        let second = if descriptor.src[1].bank == Bank::Literal {
            2
        } else {
            1
        };
        codes[0] |= half(1);
        let signs = [
            modifiers.neg,
            modifiers.abs,
            modifiers.neg >> 1,
            modifiers.abs >> 1,
        ];
        let signs = (20..)
            .zip(signs)
            .map(|(at, bit)| u32::from(bit & 1) << at)
            .sum();
        let lanes = lane_word(writer, &mut codes[0], signs)?;
        let word = short_word(
            writer,
            dst | half(DESTINATION_HIGH),
            codes[0],
            codes[second] | half(1 << second),
        );
        return Ok(Encoded::one(word).and(lanes));
    }
    let lanes = lane_word(writer, &mut codes[0], 0)?;
    let form = if lanes.is_some() {
        Forms::LONG_DPP
    } else {
        Forms::LONG
    };
    require(
        forms.has(form),
        "no encoding takes these operands and modifiers",
    )?;
    let unfit = lanes.is_some() && descriptor.src[1].is_present() && !inst.src[1].is_vector();
    require(!unfit, "with DPP the second source must be a VGPR")?;
    require(
        writer.literal.is_none() || chip.long_literals,
        "a 64-bit encoding cannot have a literal",
    )?;
    let middle = if descriptor.dst[1].is_present() {
        require(modifiers.abs == 0, "an operation with a carry has no `abs`")?;
        writer.dst(1)?
    } else {
        u32::from(modifiers.abs | modifiers.op_sel << 3)
    };
    let prefix = if chip.is_gfx11() {
        0xd400_0000
    } else {
        0xd000_0000
    };
    let first = prefix | writer.opcode << 16 | writer.flag(Flags::CLAMP, 15) | middle << 8 | dst;
    let second = codes[0] | codes[1] << 9 | codes[2] << 18;
    let signs = u32::from(modifiers.omod) << 27 | u32::from(modifiers.neg) << 29;
    Ok(Encoded::two(first, second | signs).and(lanes))
}

fn check_modifiers(writer: &Writer, forms: Forms) -> Result<(), Refusal> {
    let modifiers = &writer.inst.modifiers;
    let lanes = match modifiers.extra {
        Extra::None | Extra::Sdwa { .. } => Flags::NONE,
        _ => Flags::BOUND_CTRL | Flags::FETCH_INACTIVE,
    };
    writer
        .allow(Flags::LONG | Flags::LITERAL | Flags::CLAMP.when(forms.has(Forms::CLAMP)) | lanes)?;
    writer.forbid_offset()?;
    let floats = (0..3).map(|index| u8::from(writer.descriptor.src[index].ty.is_float()) << index);
    require(
        (modifiers.neg | modifiers.abs) & !floats.sum::<u8>() == 0,
        "only floats have `neg` and `abs`",
    )?;
    fitted(modifiers.omod, if forms.has(Forms::OMOD) { 2 } else { 0 })?;
    let selects = forms.has(Forms::OP_SEL) || (writer.chip.is_gfx11() && !forms.has(Forms::LONG));
    fitted(modifiers.op_sel, if selects { 4 } else { 0 })?;
    require(
        modifiers.op_sel_hi | modifiers.neg_hi == 0,
        "it is not a packed operation",
    )
}

fn short_word(writer: &Writer, dst: u32, first: u32, second: u32) -> u32 {
    let (opcode, second) = (writer.opcode, (second & 0xff) << 9);
    match opcode.checked_sub(first_vop1(writer.chip)) {
        Some(opcode) => 0x7e00_0000 | dst << 17 | opcode << 9 | first,
        None if opcode >= FIRST_VOP2 => (opcode - FIRST_VOP2) << 25 | dst << 17 | second | first,
        None => 0x7c00_0000 | opcode << 17 | second | first,
    }
}

/// The DPP word, if there is one. It takes over the first source, whose code then announces it.
pub(super) fn lane_word(
    writer: &Writer,
    first: &mut u32,
    signs: u32,
) -> Result<Option<u32>, Refusal> {
    let (chip, inst) = (writer.chip, writer.inst);
    let inactive = inst.has(Flags::FETCH_INACTIVE);
    let (code, word) = match inst.modifiers.extra {
        Extra::None => return Ok(None),
        Extra::Dpp {
            control,
            row_mask,
            bank_mask,
        } => {
            let wide = writer.descriptor.src[0].dwords > 1 || writer.descriptor.dst[0].dwords > 1;
            let wide = wide && writer.descriptor.dst[0].ty != Type::Mask;
            let exists = dpp::exists(chip, control) && (!wide || control & !15 == dpp::ROW_SHARE);
            require(
                exists && (chip.is_gfx11() || !inactive),
                "the chip has no such DPP control",
            )?;
            let flags = writer.flag(Flags::FETCH_INACTIVE, 18) | writer.flag(Flags::BOUND_CTRL, 19);
            let masks = fitted(bank_mask, 4)? << 24 | fitted(row_mask, 4)? << 28;
            (DPP, u32::from(control) << 8 | flags | signs | masks)
        }
        Extra::Dpp8 { lanes: [a, b, c] } if chip.is_gfx11() && !inst.has(Flags::BOUND_CTRL) => {
            (DPP8 + u32::from(inactive), u32::from_le_bytes([0, a, b, c]))
        }
        _ => return Err("a modifier does not apply"),
    };
    require(
        *first >= FIRST_VGPR && writer.literal.is_none(),
        "DPP reads a VGPR, and no literal",
    )?;
    Ok(Some(word | std::mem::replace(first, code) & 0xff))
}

fn encode_sdwa(writer: &mut Writer, dst: u32, codes: [u32; 3]) -> Result<Encoded, Refusal> {
    let (inst, descriptor, modifiers) = (writer.inst, writer.descriptor, &writer.inst.modifiers);
    let Extra::Sdwa {
        dst: part,
        unused,
        src,
        sign_extend,
    } = modifiers.extra
    else {
        return Err("a modifier does not apply");
    };
    let possible = writer.chip.forms(inst.op).has(Forms::SDWA) && modifiers.op_sel == 0;
    require(possible && !inst.has(Flags::LONG), "it has no SDWA form")?;
    require(!codes.contains(&LITERAL), "SDWA cannot have a literal")?;
    let masks = [
        (inst.dst[1], descriptor.dst[1]),
        (inst.src[2], descriptor.src[2]),
    ];
    let implicit = masks
        .iter()
        .all(|&(operand, slot)| !slot.is_present() || operand == Operand::Vcc);
    require(implicit, "with SDWA a mask must be `vcc`")?;
    let mut word = codes[0] & 0xff;
    if descriptor.dst[0].ty == Type::Mask {
        require(!inst.has(Flags::CLAMP), "a flag does not apply")?;
        word |= if inst.dst[0] == Operand::Vcc {
            0
        } else {
            (0x80 | dst) << 8
        };
    } else {
        word |= (part as u32) << 8 | (unused as u32) << 11 | writer.flag(Flags::CLAMP, 13);
        word |= u32::from(modifiers.omod) << 14;
    }
    for index in (0..2).filter(|&index| descriptor.src[index].is_present()) {
        let [extend, neg, abs] =
            [sign_extend, modifiers.neg, modifiers.abs].map(|mask| u32::from(mask >> index & 1));
        require(
            extend == 0 || !descriptor.src[index].ty.is_float(),
            "a float cannot be sign-extended",
        )?;
        let scalar = u32::from(codes[index] < FIRST_VGPR);
        word |= (src[index] as u32 | extend << 3 | neg << 4 | abs << 5 | scalar << 7)
            << (16 + 8 * index);
    }
    Ok(Encoded::two(short_word(writer, dst, SDWA, codes[1]), word))
}

pub(super) fn decode_short(reader: &mut Reader) -> Result<Inst, Refusal> {
    let (chip, word) = (reader.chip, reader.word(0));
    let opcode = match word >> 25 {
        0x3f => first_vop1(chip) + bits(word, 9, 8),
        0x3e => bits(word, 17, 8),
        opcode => FIRST_VOP2 + opcode,
    };
    let mut inst = reader.start(Format::Valu, opcode)?;
    require(
        chip.forms(inst.op).has(Forms::SHORT),
        "there is no such opcode",
    )?;
    let descriptor = inst.op.descriptor();
    let compares = descriptor.dst[0].ty == Type::Mask;
    let mut dst = match compares {
        true if writes_only_exec(chip, &inst) => 126,
        true => 106,
        false => bits(word, 17, 8),
    };
    let second = FIRST_VGPR + bits(word, 9, 8);
    let third = if descriptor.src[2].ty == Type::Mask {
        106
    } else {
        second
    };
    let mut codes = [bits(word, 0, 9), second, third];
    if codes[0] == SDWA && !chip.is_gfx11() {
        let word = reader.word(1);
        reader.words = 2;
        codes[0] = FIRST_VGPR * (1 - bits(word, 23, 1)) + bits(word, 0, 8);
        codes[1] -= FIRST_VGPR * bits(word, 31, 1);
        if compares && bits(word, 15, 1) == 1 {
            dst = bits(word, 8, 7);
        }
        read_sdwa(&mut inst, word)?;
    } else if let Some(word) = read_lanes(reader, &mut inst, &mut codes[0]) {
        inst.modifiers.neg = (bits(word, 20, 1) | bits(word, 22, 1) << 1) as u8;
        inst.modifiers.abs = (bits(word, 21, 1) | bits(word, 23, 1) << 1) as u8;
    }
    if chip.is_gfx11() {
        for (index, code) in codes.iter_mut().enumerate() {
            let slot = descriptor.src[index];
            if slot.half && slot.bank != Bank::Literal && *code >= FIRST_VGPR + 128 {
                *code -= 128;
                inst.modifiers.op_sel |= 1 << index;
            }
        }
        if descriptor.dst[0].half && dst >= 128 {
            dst -= 128;
            inst.modifiers.op_sel |= DESTINATION_HIGH;
        }
    }
    reader.dst(&mut inst, 0, dst)?;
    reader.dst(&mut inst, 1, 106)?;
    for (index, code) in codes.into_iter().enumerate() {
        reader.src(&mut inst, index, code)?;
    }
    Ok(inst)
}

fn read_sdwa(inst: &mut Inst, word: u32) -> Result<(), Refusal> {
    let descriptor = inst.op.descriptor();
    let select = |at| {
        Select::ALL
            .get(bits(word, at, 3) as usize)
            .copied()
            .ok_or("there is no such part")
    };
    let pair = |at| (bits(word, at, 1) | bits(word, at + 8, 1) << 1) as u8;
    let (mut dst, mut unused) = (Select::Dword, Unused::Pad);
    if descriptor.dst[0].ty != Type::Mask {
        dst = select(8)?;
        unused = *Unused::ALL
            .get(bits(word, 11, 2) as usize)
            .ok_or("there is no such padding")?;
        inst.modifiers.flags |= Flags::CLAMP.when(bits(word, 13, 1) == 1);
        inst.modifiers.omod = bits(word, 14, 2) as u8;
    }
    let second = if descriptor.src[1].is_present() {
        select(24)?
    } else {
        Select::Dword
    };
    inst.modifiers.extra = Extra::Sdwa {
        dst,
        unused,
        src: [select(16)?, second],
        sign_extend: pair(19),
    };
    (inst.modifiers.neg, inst.modifiers.abs) = (pair(20), pair(21));
    Ok(())
}

/// Reads the DPP word that `first` announces, if any. Returns it if it has room for signs.
pub(super) fn read_lanes(reader: &mut Reader, inst: &mut Inst, first: &mut u32) -> Option<u32> {
    let (word, modifiers) = (reader.word(reader.words), &mut inst.modifiers);
    match *first {
        DPP => {
            modifiers.extra = Extra::Dpp {
                control: bits(word, 8, 9) as u16,
                row_mask: bits(word, 28, 4) as u8,
                bank_mask: bits(word, 24, 4) as u8,
            };
            modifiers.flags |= Flags::FETCH_INACTIVE.when(bits(word, 18, 1) == 1);
            modifiers.flags |= Flags::BOUND_CTRL.when(bits(word, 19, 1) == 1);
        }
        DPP8 | DPP8_FETCH_INACTIVE if reader.chip.is_gfx11() => {
            let [_, lanes @ ..] = word.to_le_bytes();
            modifiers.extra = Extra::Dpp8 { lanes };
            modifiers.flags |= Flags::FETCH_INACTIVE.when(*first == DPP8_FETCH_INACTIVE);
        }
        _ => return None,
    }
    reader.words += 1;
    (std::mem::replace(first, FIRST_VGPR + bits(word, 0, 8)) == DPP).then_some(word)
}

pub(super) fn decode_long(reader: &mut Reader) -> Result<Inst, Refusal> {
    let (first, second) = (reader.word(0), reader.word(1));
    reader.words = 2;
    let mut inst = reader.start(Format::Valu, bits(first, 16, 10))?;
    require(
        reader.chip.forms(inst.op).has(Forms::LONG),
        "there is no such opcode",
    )?;
    let dst = if writes_only_exec(reader.chip, &inst) {
        126
    } else {
        bits(first, 0, 8)
    };
    reader.dst(&mut inst, 0, dst)?;
    if inst.op.descriptor().dst[1].is_present() {
        reader.dst(&mut inst, 1, bits(first, 8, 7))?;
    } else {
        inst.modifiers.abs = bits(first, 8, 3) as u8;
        inst.modifiers.op_sel = bits(first, 11, 4) as u8;
    }
    inst.modifiers.flags |= Flags::CLAMP.when(bits(first, 15, 1) == 1);
    inst.modifiers.omod = bits(second, 27, 2) as u8;
    inst.modifiers.neg = bits(second, 29, 3) as u8;
    read_long_sources(reader, &mut inst, second)?;
    let could_be_short = is_short(reader.chip, &inst);
    Ok(inst.with_flags(Flags::LONG.when(could_be_short)))
}

pub(super) fn read_long_sources(
    reader: &mut Reader,
    inst: &mut Inst,
    word: u32,
) -> Result<(), Refusal> {
    let mut codes = [0, 9, 18].map(|at| bits(word, at, 9));
    if reader.chip.is_gfx11() {
        read_lanes(reader, inst, &mut codes[0]);
    }
    require(
        reader.chip.long_literals || !codes.contains(&LITERAL),
        "it cannot have a literal",
    )?;
    codes
        .into_iter()
        .enumerate()
        .try_for_each(|(index, code)| reader.src(inst, index, code))
}
