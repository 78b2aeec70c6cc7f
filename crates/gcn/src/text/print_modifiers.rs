//! Prints what follows the operands, in the order that assemblers insist on.

use super::print::Printer;
use super::{DIMENSIONS, OUTPUT_SCALES, PADDINGS, SELECTS, dpp_names, flag_names, op_sel_bits};
use crate::{Extra, Flags, Format, Operand, Traits, Type};
use std::fmt::{Result, Write};

impl Printer<'_> {
    pub(super) fn modifiers(&mut self, short: bool) -> Result {
        let (inst, modifiers, format) = (self.inst, &self.inst.modifiers, self.inst.op.format());
        if format.is_scalar_alu() {
            return Ok(());
        }
        let mut flags = modifiers.flags;
        if inst.op.is(Traits::ATOMIC) && format != Format::Ds {
            flags = flags.without(Flags::GLC) | Flags::GLC.when(inst.dst[0] != Operand::None);
        }
        match modifiers.extra {
            Extra::BufferFormat(format) => write!(self.out, " format:{format}")?,
            Extra::Image { dmask, dimension } => {
                write!(self.out, " dmask:{dmask:#x}")?;
                if self.chip.is_gfx11() {
                    write!(
                        self.out,
                        " dim:SQ_RSRC_IMG_{}",
                        DIMENSIONS[dimension as usize]
                    )?;
                } else if dimension.has_layers() {
                    self.out.push_str(" da");
                }
            }
            _ => {}
        }
        let addressing = Flags::IDXEN | Flags::OFFEN;
        self.flags(Flags(flags.0 & addressing.0));
        self.offset()?;
        self.flags(flags.without(addressing));
        if !short {
            self.selections();
        }
        if flags.has(Flags::CLAMP) {
            self.out.push_str(" clamp");
        }
        if let Some(scale) = OUTPUT_SCALES.get(usize::from(modifiers.omod).wrapping_sub(1)) {
            self.out.extend([" ", scale]);
        }
        self.trailing_fields()
    }

    fn flags(&mut self, flags: Flags) {
        if flags != Flags::NONE {
            for (_, name) in flag_names(self.chip, self.inst.op.format())
                .iter()
                .filter(|entry| flags.has(entry.0))
            {
                self.out.extend([" ", name]);
            }
        }
    }

    fn offset(&mut self) -> Result {
        let (inst, offset) = (self.inst, self.inst.modifiers.offset);
        if offset == 0 || (inst.op.format() == Format::Smem && inst.src[1] == Operand::None) {
            Ok(())
        } else if inst.op.is(Traits::TWO_OFFSETS) {
            write!(
                self.out,
                " offset0:{} offset1:{}",
                offset & 0xff,
                offset >> 8
            )
        } else {
            write!(self.out, " offset:{offset}")
        }
    }

    fn bit_list(&mut self, name: &str, mask: u8, bits: &[u8]) {
        self.out.extend([" ", name, ":"]);
        for (position, bit) in bits.iter().enumerate() {
            self.out.extend([
                if position == 0 { "[" } else { "," },
                if mask >> bit & 1 == 1 { "1" } else { "0" },
            ]);
        }
        self.out.push(']');
    }

    fn selections(&mut self) {
        let (op, modifiers) = (self.inst.op, &self.inst.modifiers);
        let bits = op_sel_bits(op);
        // VINTERP shows its halves in the registers' names alone.
        if modifiers.op_sel != 0 && op.format() != Format::Vinterp {
            self.bit_list("op_sel", modifiers.op_sel, bits);
        }
        let mixed = op.is(Traits::MIXED);
        if op.format() == Format::Vop3p
            && bits
                .iter()
                .any(|bit| (modifiers.op_sel_hi >> bit & 1 == 1) == mixed)
        {
            self.bit_list("op_sel_hi", modifiers.op_sel_hi, bits);
        }
        if matches!(op.format(), Format::Vop3p | Format::Wmma) && !mixed {
            for (name, mask) in [("neg_lo", modifiers.neg), ("neg_hi", modifiers.neg_hi)] {
                if mask != 0 {
                    self.bit_list(name, mask, bits);
                }
            }
        }
    }

    fn trailing_fields(&mut self) -> Result {
        let (inst, descriptor) = (self.inst, self.inst.op.descriptor());
        match inst.modifiers.extra {
            Extra::Dpp {
                control,
                row_mask,
                bank_mask,
            } => {
                let names = dpp_names(self.chip);
                match names
                    .iter()
                    .find(|&&(_, first, _, count)| (first..first + count).contains(&control))
                {
                    Some((name, _, 0, 1)) => write!(self.out, " {name}")?,
                    Some((name, first, argument, _)) => {
                        write!(self.out, " {name}:{}", control - first + argument)?
                    }
                    None => {
                        let [a, b, c, d] = [0, 2, 4, 6].map(|at| control >> at & 3);
                        write!(self.out, " quad_perm:[{a},{b},{c},{d}]")?;
                    }
                }
                write!(self.out, " row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}")?;
            }
            Extra::Dpp8 { lanes: [a, b, c] } => {
                let lanes = u32::from_le_bytes([a, b, c, 0]);
                for lane in 0..8 {
                    write!(
                        self.out,
                        "{}{}",
                        if lane == 0 { " dpp8:[" } else { "," },
                        lanes >> (3 * lane) & 7
                    )?;
                }
                self.out.push(']');
            }
            Extra::Sdwa {
                dst, unused, src, ..
            } => {
                if descriptor.dst[0].ty != Type::Mask {
                    write!(
                        self.out,
                        " dst_sel:{} dst_unused:{}",
                        SELECTS[dst as usize], PADDINGS[unused as usize]
                    )?;
                }
                for index in (0..2).filter(|&index| descriptor.src[index].is_present()) {
                    write!(self.out, " src{index}_sel:{}", SELECTS[src[index] as usize])?;
                }
            }
            Extra::Matrix { cbsz, abid, blgp } => {
                let negations = descriptor.dst[0].ty == Type::F64;
                for (name, value) in [
                    ("cbsz", cbsz),
                    ("abid", abid),
                    ("blgp", if negations { 0 } else { blgp }),
                ] {
                    if value != 0 {
                        write!(self.out, " {name}:{value}")?;
                    }
                }
                if negations && blgp != 0 {
                    self.bit_list("neg", blgp, &[0, 1, 2]);
                }
            }
            Extra::Attribute { wait, .. } if descriptor.format == Format::Ldsdir => {
                write!(self.out, " wait_vdst:{wait}")?
            }
            Extra::WaitForExports(wait) => write!(self.out, " wait_exp:{wait}")?,
            _ => {}
        }
        for (flag, text) in [
            (Flags::BOUND_CTRL, " bound_ctrl:1"),
            (Flags::FETCH_INACTIVE, " fi:1"),
        ] {
            if inst.has(flag) {
                self.out.push_str(text);
            }
        }
        Ok(())
    }
}
