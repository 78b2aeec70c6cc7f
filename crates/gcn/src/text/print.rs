//! Prints mnemonics and operands.

use super::{CHANNELS, EXPORT_TARGETS, INTERPOLATION_PARAMETERS, Place, SPECIAL_REGISTERS, places};
use crate::constant::{inline_code, literal_word};
use crate::{
    Bank, Chip, Extra, Flags, Format, Forms, Inst, Op, Operand, Slot, Traits, Type, Waits,
};
use std::fmt::{Result, Write};

/// Appends one line without its indentation or end.
pub fn print(chip: &Chip, inst: &Inst, out: &mut String) {
    // Writing to a string cannot fail.
    let _ = Printer {
        chip,
        inst,
        symbol: None,
        out,
    }
    .instruction();
}

/// Prints `symbol` in the place of a branch's distance, or else of the literal.
pub fn print_with_symbol(chip: &Chip, inst: &Inst, symbol: &str, out: &mut String) {
    let _ = Printer {
        chip,
        inst,
        symbol: Some(symbol),
        out,
    }
    .instruction();
}

pub fn print_dual(chip: &Chip, x: &Inst, y: &Inst, out: &mut String) {
    for (inst, prefix) in [(x, "v_dual"), (y, " :: v_dual")] {
        out.extend([prefix, &inst.op.name_on(chip)[1..]]);
        let explicit = |place: &Place| !(inst.op == Op::v_cndmask_b32 && *place == Place::Src(2));
        let _ = Printer {
            chip,
            inst,
            symbol: None,
            out,
        }
        .list(places(chip, inst, false).filter(explicit));
    }
}

pub(super) struct Printer<'a> {
    pub chip: &'a Chip,
    pub inst: &'a Inst,
    symbol: Option<&'a str>,
    pub out: &'a mut String,
}

impl Printer<'_> {
    fn instruction(&mut self) -> Result {
        let (chip, inst) = (self.chip, self.inst);
        self.out.push_str(inst.op.name_on(chip));
        let forms = chip.forms(inst.op);
        let short = inst.op.format() == Format::Valu && crate::binary::is_short(chip, inst);
        let both = forms.has(Forms::SHORT) && forms.has(Forms::LONG);
        self.out.push_str(match inst.modifiers.extra {
            Extra::Sdwa { .. } => "_sdwa",
            Extra::Dpp { .. } | Extra::Dpp8 { .. } if short => "_dpp",
            Extra::Dpp { .. } | Extra::Dpp8 { .. } => "_e64_dpp",
            _ if both && !short => "_e64",
            _ if both && inst.dst[0] != Operand::None => "_e32",
            _ => "",
        });
        if let Extra::Export { target } = inst.modifiers.extra {
            match EXPORT_TARGETS
                .iter()
                .find(|&&(_, first, count)| (first..first + count).contains(&target))
            {
                Some((name, _, 1)) => write!(self.out, " {name}")?,
                Some((name, first, _)) => write!(self.out, " {name}{}", target - first)?,
                None => write!(self.out, " {target}")?,
            }
        }
        if inst.op != Op::s_endpgm || inst.modifiers.offset != 0 {
            self.list(places(chip, inst, inst.dst[0] != Operand::None))?;
        }
        self.modifiers(short)
    }

    fn list(&mut self, places: impl Iterator<Item = Place>) -> Result {
        let (chip, inst, descriptor) = (self.chip, self.inst, self.inst.op.descriptor());
        for (position, place) in places.enumerate() {
            self.out.push_str(if position == 0 { " " } else { ", " });
            match place {
                Place::Dst(index) => {
                    let high = inst.modifiers.op_sel & 8 != 0;
                    self.operand(
                        inst.dst[index],
                        descriptor.dst[index],
                        inst.dst_dwords(chip, index),
                        high,
                    )?;
                }
                Place::Src(index) => self.source(index)?,
                Place::Immediate => self.immediate()?,
                Place::ScalarOffset if inst.src[1] != Operand::None => self.source(1)?,
                Place::ScalarOffset => write!(self.out, "{}", inst.modifiers.offset)?,
                Place::Attribute => {
                    if let Extra::Attribute { index, channel, .. } = inst.modifiers.extra {
                        write!(
                            self.out,
                            "attr{index}.{}",
                            CHANNELS[usize::from(channel & 3)]
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    fn source(&mut self, index: usize) -> Result {
        let (inst, modifiers) = (self.inst, &self.inst.modifiers);
        let set = |mask: u8| mask >> index & 1 == 1;
        let listed =
            matches!(inst.op.format(), Format::Vop3p | Format::Wmma) && !inst.op.is(Traits::MIXED);
        let (open, close) = match (inst.src[index], modifiers.extra) {
            (_, Extra::Sdwa { sign_extend, .. }) if set(sign_extend) => ("sext(", ")"),
            _ if listed || !set(modifiers.neg) => ("", ""),
            // A minus sign would become part of the number.
            (Operand::Constant(_), _) => ("neg(", ")"),
            _ => ("-", ""),
        };
        let bar = if set(modifiers.abs) { "|" } else { "" };
        self.out.extend([open, bar]);
        let (slot, dwords) = (
            inst.op.descriptor().src[index],
            inst.src_dwords(self.chip, index),
        );
        self.operand(inst.src[index], slot, dwords, set(modifiers.op_sel))?;
        self.out.extend([bar, close]);
        Ok(())
    }

    fn operand(&mut self, operand: Operand, slot: Slot, dwords: u8, high: bool) -> Result {
        let (bank, first) = match operand {
            Operand::None => return self.out.write_str("off"),
            Operand::Constant(constant) => return self.constant(constant.bits(), slot),
            Operand::Sgpr(first) => ("s", first),
            Operand::Vgpr(first) => ("v", first),
            Operand::Agpr(first) => ("a", first),
            Operand::Ttmp(first) => ("ttmp", first),
            _ => {
                let names = SPECIAL_REGISTERS.iter().find(|entry| entry.0 == operand);
                let name = names.map_or("", |&(_, one, two)| {
                    if dwords > 1 && !two.is_empty() {
                        two
                    } else {
                        one
                    }
                });
                return self.out.write_str(name);
            }
        };
        if dwords > 1 {
            return write!(
                self.out,
                "{bank}[{first}:{}]",
                u32::from(first) + u32::from(dwords) - 1
            );
        }
        write!(self.out, "{bank}{first}")?;
        if slot.half && self.chip.is_gfx11() && operand.is_vector() {
            self.out.push_str(if high { ".h" } else { ".l" });
        }
        Ok(())
    }

    fn constant(&mut self, bits: u64, slot: Slot) -> Result {
        if slot.bank == Bank::Number {
            return match INTERPOLATION_PARAMETERS.get(bits as usize) {
                Some(name) if self.inst.op == Op::v_interp_mov_f32 => self.out.write_str(name),
                _ => write!(self.out, "{bits}"),
            };
        }
        let forced = slot.bank == Bank::Literal || self.inst.has(Flags::LITERAL);
        match (
            inline_code(bits, slot.ty).filter(|_| !forced),
            literal_word(bits, slot.ty),
            self.symbol,
        ) {
            (Some(code @ ..=192), ..) => write!(self.out, "{}", code - 128),
            (Some(code @ ..=208), ..) => write!(self.out, "-{}", code - 192),
            (Some(248), ..) if crate::constant::width(slot.ty) == 64 => {
                self.out.write_str("0.15915494309189532")
            }
            (Some(248), ..) => self.out.write_str("0.15915494"),
            (Some(code), ..) => write!(
                self.out,
                "{:.1}",
                crate::constant::INLINE_FLOATS[code as usize - 240]
            ),
            (None, _, Some(symbol)) => self.out.write_str(symbol),
            (None, Some(word), _) => {
                let ty = if slot.ty == Type::F64 {
                    Type::B64
                } else {
                    slot.ty
                };
                let looks_inline = inline_code(word.into(), ty).is_some()
                    || matches!(ty, Type::Bf16 | Type::Bf16x2);
                if looks_inline && slot.bank != Bank::Literal {
                    write!(self.out, "lit({word:#x})")
                } else {
                    write!(self.out, "{word:#x}")
                }
            }
            (None, None, _) => write!(self.out, "{bits:#x}"),
        }
    }

    fn immediate(&mut self) -> Result {
        let (chip, op, value) = (self.chip, self.inst.op, self.inst.modifiers.offset);
        if op.is(Traits::BRANCH) {
            return match self.symbol {
                Some(label) => self.out.write_str(label),
                None => write!(self.out, "{value}"),
            };
        }
        let value = value as u16;
        let (waits, none) = (Waits::from_immediate(chip, value.into()), Waits::none(chip));
        if op == Op::s_waitcnt && waits != none && waits.immediate(chip) == value.into() {
            let counts = [
                ("vmcnt", waits.vm, none.vm),
                ("expcnt", waits.exp, none.exp),
                ("lgkmcnt", waits.lgkm, none.lgkm),
            ];
            for (name, count, _) in counts.into_iter().filter(|entry| entry.1 != entry.2) {
                write!(self.out, "{name}({count}) ")?;
            }
            self.out.pop();
            Ok(())
        } else if value < 16 {
            write!(self.out, "{value}")
        } else {
            write!(self.out, "{value:#x}")
        }
    }
}
