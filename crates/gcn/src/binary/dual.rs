//! VOPD: two vector operations of a 32-lane wave in one instruction.

use super::Encoded;
use super::fields::{FIRST_VGPR, Reader, Refusal, Writer, bits, require};
use crate::{Bank, Chip, Error, Inst, Op, Operand, Type};

/// Each operation's opcode. Those from 16 on can only come second.
const OPCODES: [(u32, Op); 16] = [
    (0, Op::v_fmac_f32),
    (1, Op::v_fmaak_f32),
    (2, Op::v_fmamk_f32),
    (3, Op::v_mul_f32),
    (4, Op::v_add_f32),
    (5, Op::v_sub_f32),
    (6, Op::v_subrev_f32),
    (7, Op::v_mul_legacy_f32),
    (8, Op::v_mov_b32),
    (9, Op::v_cndmask_b32),
    (10, Op::v_max_f32),
    (11, Op::v_min_f32),
    (12, Op::v_dot2c_f32_f16),
    (16, Op::v_add_u32),
    (17, Op::v_lshlrev_b32),
    (18, Op::v_and_b32),
];

struct Half {
    opcode: u32,
    dst: u32,
    /// The codes that the three read ports get, where they are used.
    ports: [Option<u32>; 3],
    /// The low 17 bits of its word.
    sources: u32,
    literal: Option<u32>,
}

fn half(chip: &Chip, inst: &Inst) -> Result<Half, Refusal> {
    let entry = OPCODES.iter().find(|entry| entry.1 == inst.op);
    let opcode = entry.ok_or("an operation cannot be paired")?.0;
    let mut writer = Writer::new(chip, inst)?;
    let plain = inst.modifiers == Default::default() && super::is_short(chip, inst);
    require(plain, "an operation needs a longer encoding")?;
    let (dst, codes) = (
        writer.dst(0)?,
        [writer.src(0)?, writer.src(1)?, writer.src(2)?],
    );
    let slots = writer.descriptor.src;
    let mut ports = [0, 1, 2].map(|index| slots[index].is_present().then_some(codes[index]));
    if matches!(inst.op, Op::v_fmac_f32 | Op::v_dot2c_f32_f16) {
        ports[2] = Some(FIRST_VGPR + dst);
    }
    let second = codes[if slots[1].bank == Bank::Literal { 2 } else { 1 }];
    Ok(Half {
        opcode,
        dst,
        ports,
        sources: codes[0] | (second & 0xff) << 9,
        literal: writer.literal,
    })
}

fn pair(chip: &Chip, x: &Inst, y: &Inst) -> Result<Encoded, Refusal> {
    require(
        chip.is_gfx11() && chip.wave_size == 32,
        "the chip has no pairs",
    )?;
    let (x, y) = (half(chip, x)?, half(chip, y)?);
    require(x.opcode < 16, "the first operation can only come second")?;
    require(
        (x.dst ^ y.dst) & 1 == 1,
        "one destination must be even and one odd",
    )?;
    for (index, bank_mask) in [3, 3, 1].into_iter().enumerate() {
        if let (Some(a @ FIRST_VGPR..), Some(b @ FIRST_VGPR..)) = (x.ports[index], y.ports[index]) {
            require((a ^ b) & bank_mask != 0, "two sources are in the same bank")?;
        }
    }
    require(
        x.literal.is_none() || y.literal.is_none() || x.literal == y.literal,
        "it has two literals",
    )?;
    let ports = [x.ports, y.ports];
    let codes = ports.as_flattened();
    let distinct_scalar = |&index: &usize| {
        matches!(codes[index], Some(0..128 | 235..=238 | 251..FIRST_VGPR))
            && !codes[..index].contains(&codes[index])
    };
    require(
        (0..6).filter(distinct_scalar).count() <= 2,
        "it reads too many scalar registers and literals",
    )?;
    let first = 0xc800_0000 | x.opcode << 22 | y.opcode << 17 | x.sources;
    Ok(
        Encoded::two(first, x.dst << 24 | (y.dst >> 1) << 17 | y.sources)
            .and(x.literal.or(y.literal)),
    )
}

pub fn can_pair(chip: &Chip, x: &Inst, y: &Inst) -> bool {
    let is_listed = |inst: &Inst| OPCODES.iter().any(|entry| entry.1 == inst.op);
    let differ =
        !matches!((x.dst[0], y.dst[0]), (Operand::Vgpr(a), Operand::Vgpr(b)) if (a ^ b) & 1 == 0);
    differ && is_listed(x) && is_listed(y) && pair(chip, x, y).is_ok()
}

/// Encodes two operations as one instruction, in which both read before either writes.
pub fn encode_dual(chip: &Chip, x: &Inst, y: &Inst) -> Result<Encoded, Error> {
    pair(chip, x, y).map_err(|reason| {
        Error(format!(
            "{} cannot pair {:?} with {:?}: {reason}",
            chip.name, x.op, y.op
        ))
    })
}

pub(super) fn decode(reader: &mut Reader) -> Result<[Inst; 2], Refusal> {
    let (first, second) = (reader.word(0), reader.word(1));
    reader.words = 2;
    let mut half = |opcode: u32, dst: u32, word: u32| {
        let op = OPCODES
            .iter()
            .find(|entry| entry.0 == opcode)
            .ok_or("there is no such opcode")?
            .1;
        let mut inst = Inst::new(op, &[Operand::Vgpr(dst as u8)], &[]);
        let register = FIRST_VGPR + bits(word, 9, 8);
        let third = if op.descriptor().src[2].ty == Type::Mask {
            106
        } else {
            register
        };
        for (index, code) in [bits(word, 0, 9), register, third].into_iter().enumerate() {
            reader.src(&mut inst, index, code)?;
        }
        Ok::<_, Refusal>(inst)
    };
    let x = half(bits(first, 22, 4), second >> 24, first)?;
    let y = half(
        bits(first, 17, 5),
        bits(second, 17, 7) << 1 | (1 - bits(second, 24, 1)),
        second,
    )?;
    Ok([x, y])
}
