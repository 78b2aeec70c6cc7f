//! Operands as nine-bit codes, with the rules that all formats share.

use crate::constant::{inline_code, inline_value, literal_value, literal_word};
use crate::{Bank, Chip, Descriptor, Extra, Flags, Format, Inst, Op, Operand, Slot, Traits, Type};

pub(super) type Refusal = &'static str;

pub(super) const LITERAL: u32 = 255;
pub(super) const FIRST_VGPR: u32 = 256;

pub(super) fn require(condition: bool, reason: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(reason) }
}

/// `value`, if it fits a field of `width` bits.
pub(super) fn fitted(value: u8, width: u32) -> Result<u32, Refusal> {
    require(u32::from(value) >> width == 0, "a modifier is out of range")?;
    Ok(value.into())
}

pub(super) fn bits(word: u32, at: u32, width: u32) -> u32 {
    word >> at & ((1 << width) - 1)
}

pub(super) struct Writer<'a> {
    pub chip: &'a Chip,
    pub inst: &'a Inst,
    pub descriptor: &'static Descriptor,
    pub opcode: u32,
    pub literal: Option<u32>,
}

impl<'a> Writer<'a> {
    #[inline]
    pub fn new(chip: &'a Chip, inst: &'a Inst) -> Result<Self, Refusal> {
        let opcode = inst
            .op
            .opcode(chip)
            .ok_or("the chip has no such operation")?;
        let descriptor = inst.op.descriptor();
        // Without a branch for each place, since nearly every instruction passes.
        let spare =
            |operand: Operand, slot: Slot| !matches!(operand, Operand::None) & !slot.is_present();
        let spares = [0, 1, 2, 3].map(|at| spare(inst.src[at], descriptor.src[at]));
        if spares != [false; 4] {
            let is_tied = |at: usize| {
                descriptor.traits.has(Traits::READS_DESTINATION) && inst.src[at] == inst.dst[0]
            };
            require(
                (0..4).all(|at| !spares[at] || is_tied(at)),
                "it has too many sources",
            )?;
        }
        let surplus = [0, 1].map(|at| spare(inst.dst[at], descriptor.dst[at]));
        require(surplus == [false; 2], "it has too many destinations")?;
        Ok(Writer {
            chip,
            inst,
            descriptor,
            opcode,
            literal: None,
        })
    }

    /// Refuses flags other than these.
    pub fn allow(&self, flags: Flags) -> Result<(), Refusal> {
        require(
            self.inst.modifiers.flags.without(flags) == Flags::NONE,
            "a flag does not apply",
        )
    }

    pub fn forbid_arithmetic(&self) -> Result<(), Refusal> {
        require(
            !self.inst.modifiers.has_arithmetic(),
            "an arithmetic modifier does not apply",
        )
    }

    pub fn forbid_extra(&self) -> Result<(), Refusal> {
        require(
            self.inst.modifiers.extra == Extra::None,
            "a modifier does not apply",
        )
    }

    pub fn forbid_offset(&self) -> Result<(), Refusal> {
        require(self.inst.modifiers.offset == 0, "it takes no immediate")
    }

    pub fn flag(&self, flag: Flags, at: u32) -> u32 {
        u32::from(self.inst.has(flag)) << at
    }

    /// The low eight bits of a destination's code; zero if the operation has none.
    #[inline]
    pub fn dst(&mut self, index: usize) -> Result<u32, Refusal> {
        let slot = self.descriptor.dst[index];
        if !slot.is_present() {
            return Ok(0);
        }
        let code = self.code(
            self.inst.dst[index],
            slot,
            self.inst.dst_dwords(self.chip, index),
        )?;
        require(
            !(128..FIRST_VGPR).contains(&code),
            "a destination cannot be written",
        )?;
        Ok(code & 0xff)
    }

    /// A source's code; zero if the operation has none.
    #[inline]
    pub fn src(&mut self, index: usize) -> Result<u32, Refusal> {
        let slot = self.descriptor.src[index];
        if !slot.is_present() {
            return Ok(0);
        }
        self.code(
            self.inst.src[index],
            slot,
            self.inst.src_dwords(self.chip, index),
        )
    }

    pub fn code(&mut self, operand: Operand, slot: Slot, dwords: u8) -> Result<u32, Refusal> {
        use Bank::*;
        match (operand, slot.bank) {
            (Operand::Vgpr(first), Any | Vector | VectorOrAccumulator)
            | (Operand::Agpr(first), Accumulator | VectorOrAccumulator) => {
                require(
                    u32::from(first) + u32::from(dwords) <= 256,
                    "a register is out of range",
                )?;
                let misaligned = self.chip.aligned_vgprs && dwords > 1 && first % 2 == 1;
                require(!misaligned, "a tuple of vector registers is not aligned")?;
                Ok(FIRST_VGPR + u32::from(first))
            }
            (Operand::Constant(constant), Any | ScalarOrConstant | Literal) => {
                let inline = inline_code(constant.bits(), slot.ty);
                match inline.filter(|_| slot.bank != Literal && !self.inst.has(Flags::LITERAL)) {
                    Some(code) => Ok(code),
                    None => self.add_literal(constant.bits(), slot.ty),
                }
            }
            (Operand::Constant(constant), Number) if constant.bits() < 255 => {
                Ok(constant.bits() as u32)
            }
            (Operand::None, _) => Err("an operand is missing"),
            (Operand::Vgpr(_) | Operand::Agpr(_) | Operand::Constant(_), _)
            | (_, Vector | Accumulator | VectorOrAccumulator | Literal | Number) => {
                Err("an operand is of the wrong kind")
            }
            _ => scalar_code(self.chip, operand, dwords),
        }
    }

    fn add_literal(&mut self, bits: u64, ty: Type) -> Result<u32, Refusal> {
        let word = literal_word(bits, ty).ok_or("a constant does not fit a literal")?;
        require(
            *self.literal.get_or_insert(word) == word,
            "it has two literals",
        )?;
        Ok(LITERAL)
    }

    /// Checks the scalar values that a vector instruction with these source codes reads.
    pub fn check_constant_bus(&self, codes: [u32; 3]) -> Result<(), Refusal> {
        let (chip, inst) = (self.chip, self.inst);
        let mut values = [(0, 0); 4];
        let mut count = 0;
        if self
            .descriptor
            .traits
            .has(Traits::READS_VCC | Traits::READS_M0)
        {
            let vcc = self.descriptor.traits.has(Traits::READS_VCC);
            values[0] = if vcc {
                (106, chip.mask_dwords())
            } else {
                (m0_code(chip), 1)
            };
            count = 1;
        }
        for (index, code) in codes.into_iter().enumerate() {
            let free = matches!(code, 128..=208 | 240..=250 | FIRST_VGPR..)
                || inst.src[index] == Operand::Null
                || !self.descriptor.src[index].is_present()
                || (inst.op == Op::v_writelane_b32 && index == 1 && inst.src[1] == Operand::M0);
            if !free {
                let value = (code, inst.src_dwords(chip, index));
                if !values[..count].contains(&value) {
                    values[count] = value;
                    count += 1;
                }
            }
        }
        let shift = matches!(
            inst.op,
            Op::v_lshlrev_b64 | Op::v_lshrrev_b64 | Op::v_ashrrev_i64
        );
        let limit = if shift { 1 } else { chip.constant_bus };
        require(
            count <= limit.into(),
            "it reads too many scalar registers and literals",
        )
    }
}

fn m0_code(chip: &Chip) -> u32 {
    if chip.is_gfx11() { 125 } else { 124 }
}

#[inline]
fn scalar_code(chip: &Chip, operand: Operand, dwords: u8) -> Result<u32, Refusal> {
    let (code, room) = match operand {
        Operand::Sgpr(first) => (u32::from(first), chip.sgprs.saturating_sub(first)),
        Operand::Ttmp(first) => (108 + u32::from(first), 16u8.saturating_sub(first)),
        Operand::FlatScratch if !chip.is_gfx11() => (102, 2),
        Operand::FlatScratchHi if !chip.is_gfx11() => (103, 1),
        Operand::Vcc => (106, 2),
        Operand::VccHi => (107, 1),
        Operand::M0 => (m0_code(chip), 1),
        Operand::Null if chip.is_gfx11() => (124, 2),
        Operand::Exec => (126, 2),
        Operand::ExecHi => (127, 1),
        Operand::SharedBase => (235, 2),
        Operand::SharedLimit => (236, 2),
        Operand::PrivateBase => (237, 2),
        Operand::PrivateLimit => (238, 2),
        Operand::Vccz if !chip.is_gfx11() => (251, 2),
        Operand::Execz if !chip.is_gfx11() => (252, 2),
        Operand::Scc => (253, 2),
        _ => return Err("the chip has no such register"),
    };
    require(dwords <= room, "a register is out of range")?;
    let aligned = code >= 128 || code & (u32::from(dwords.min(4)).next_power_of_two() - 1) == 0;
    require(aligned, "a tuple of scalar registers is not aligned")?;
    Ok(code)
}

pub(super) struct Reader<'a> {
    pub chip: &'a Chip,
    bytes: &'a [u8],
    /// The words before a literal.
    pub words: usize,
    has_literal: bool,
}

impl<'a> Reader<'a> {
    pub fn new(chip: &'a Chip, bytes: &'a [u8]) -> Self {
        Reader {
            chip,
            bytes,
            words: 1,
            has_literal: false,
        }
    }

    /// Zero beyond the end, which `size` then reveals.
    pub fn word(&self, index: usize) -> u32 {
        let bytes = self
            .bytes
            .get(index * 4..)
            .and_then(|rest| rest.first_chunk());
        bytes.map_or(0, |bytes| u32::from_le_bytes(*bytes))
    }

    pub fn size(&self) -> usize {
        4 * (self.words + usize::from(self.has_literal))
    }

    pub fn start(&self, format: Format, opcode: u32) -> Result<Inst, Refusal> {
        let op = Op::from_opcode(self.chip, format, opcode).ok_or("there is no such opcode")?;
        Ok(Inst::new(op, &[], &[]))
    }

    /// Sets a destination from its eight-bit field, if the operation has it.
    pub fn dst(&mut self, inst: &mut Inst, index: usize, field: u32) -> Result<(), Refusal> {
        let slot = inst.op.descriptor().dst[index];
        inst.dst[index] = match slot.bank {
            _ if !slot.is_present() => Operand::None,
            Bank::Scalar => self.scalar(field)?,
            Bank::Accumulator => Operand::Agpr(field as u8),
            _ => Operand::Vgpr(field as u8),
        };
        Ok(())
    }

    /// Sets a source from its code, if the operation has it.
    pub fn src(&mut self, inst: &mut Inst, index: usize, code: u32) -> Result<(), Refusal> {
        let slot = inst.op.descriptor().src[index];
        let constant = |bits| Operand::imm64(bits).ok_or("a constant is out of range");
        inst.src[index] = match (slot.bank, code) {
            _ if !slot.is_present() => Operand::None,
            (Bank::Number, _) => Operand::imm(code),
            (Bank::Literal, _) | (_, LITERAL) => {
                self.has_literal = true;
                let bits = literal_value(self.word(self.words), slot.ty);
                let forced = slot.bank != Bank::Literal && inline_code(bits, slot.ty).is_some();
                inst.modifiers.flags |= Flags::LITERAL.when(forced);
                constant(bits)?
            }
            (Bank::Accumulator, FIRST_VGPR..) => Operand::Agpr(code as u8),
            (_, FIRST_VGPR..) => Operand::Vgpr(code as u8),
            (_, 128..=208 | 240..=248) => constant(inline_value(code, slot.ty))?,
            _ => self.scalar(code)?,
        };
        Ok(())
    }

    pub fn scalar(&self, code: u32) -> Result<Operand, Refusal> {
        Ok(match (code, self.chip.is_gfx11()) {
            _ if code < self.chip.sgprs.into() => Operand::Sgpr(code as u8),
            (102, _) => Operand::FlatScratch,
            (103, _) => Operand::FlatScratchHi,
            (106, _) => Operand::Vcc,
            (107, _) => Operand::VccHi,
            (108..124, _) => Operand::Ttmp(code as u8 - 108),
            (124, true) => Operand::Null,
            (124, false) | (125, true) => Operand::M0,
            (126, _) => Operand::Exec,
            (127, _) => Operand::ExecHi,
            (235, _) => Operand::SharedBase,
            (236, _) => Operand::SharedLimit,
            (237, _) => Operand::PrivateBase,
            (238, _) => Operand::PrivateLimit,
            (251, false) => Operand::Vccz,
            (252, false) => Operand::Execz,
            (253, _) => Operand::Scc,
            _ => return Err("there is no such operand"),
        })
    }
}
