//! Reads what follows the operands.

use super::parse::{Parsed, Parser, integer, position, unknown};
use super::{DIMENSIONS, OUTPUT_SCALES, PADDINGS, SELECTS, dpp_names, flag_names, op_sel_bits};
use crate::{Dimension, Extra, Flags, Format, Select, Unused};

/// Packs a list such as `[1,0,3]` into fields of `width` bits, at the given indices.
fn packed(list: &str, width: u8, indices: &[u8]) -> Parsed<u32> {
    let items = list
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .ok_or_else(|| unknown(list))?;
    items
        .split(',')
        .enumerate()
        .try_fold(0, |all, (position, item)| {
            match (integer::<u32>(item)?, indices.get(position)) {
                (0, _) => Ok(all),
                (value, Some(index)) if value >> width == 0 => Ok(all | value << (index * width)),
                _ => Err(unknown(list)),
            }
        })
}

impl Parser<'_> {
    /// The extra fields, which become `neutral` if there are none yet.
    fn extra(&mut self, neutral: Extra) -> &mut Extra {
        let extra = &mut self.inst.modifiers.extra;
        if *extra == Extra::None {
            *extra = neutral;
        }
        extra
    }

    pub(super) fn sdwa(&mut self) -> &mut Extra {
        let unused = if self.inst.op.descriptor().dst[0].ty == crate::Type::Mask {
            Unused::Pad
        } else {
            Unused::Preserve
        };
        self.extra(Extra::Sdwa {
            dst: Select::Dword,
            unused,
            src: [Select::Dword; 2],
            sign_extend: 0,
        })
    }

    pub(super) fn modifier(&mut self, word: &str) -> Parsed<()> {
        let (op, modifiers) = (self.inst.op, &mut self.inst.modifiers);
        let (name, value) = word.split_once(':').unwrap_or((word, ""));
        let mask = || packed(value, 1, op_sel_bits(op)).map(|mask| mask as u8);
        if let Some(entry) = flag_names(self.chip, op.format())
            .iter()
            .find(|entry| entry.1 == word)
        {
            modifiers.flags |= entry.0;
            return Ok(());
        }
        match name {
            "clamp" => modifiers.flags |= Flags::CLAMP,
            // Both `bound_ctrl:0` and `bound_ctrl:1` set the bit, for historical reasons.
            "bound_ctrl" => modifiers.flags |= Flags::BOUND_CTRL,
            "fi" => modifiers.flags |= Flags::FETCH_INACTIVE.when(integer::<u8>(value)? != 0),
            "mul" | "div" if value == "1" => {}
            "mul" | "div" => modifiers.omod = position(&OUTPUT_SCALES, word)? as u8 + 1,
            "offset" => modifiers.offset = integer(value)?,
            "offset0" => modifiers.offset |= i32::from(integer::<u8>(value)?),
            "offset1" => modifiers.offset |= i32::from(integer::<u8>(value)?) << 8,
            "op_sel" => modifiers.op_sel |= mask()?,
            "op_sel_hi" => modifiers.op_sel_hi = mask()? | 7 << op_sel_bits(op).len() & 7,
            "neg_lo" => modifiers.neg = mask()?,
            "neg_hi" => modifiers.neg_hi = mask()?,
            "format" => modifiers.extra = Extra::BufferFormat(integer(value)?),
            "wait_exp" => modifiers.extra = Extra::WaitForExports(integer(value)?),
            "dpp8" => {
                let [lanes @ .., _] = packed(value, 3, &[0, 1, 2, 3, 4, 5, 6, 7])?.to_le_bytes();
                modifiers.extra = Extra::Dpp8 { lanes };
            }
            _ => return self.extra_field(word, name, value),
        }
        Ok(())
    }

    fn extra_field(&mut self, word: &str, name: &str, value: &str) -> Parsed<()> {
        let chip = self.chip;
        let extra = match self.inst.op.format() {
            Format::Mfma => self.extra(Extra::Matrix {
                cbsz: 0,
                abid: 0,
                blgp: 0,
            }),
            Format::Mimg => self.extra(Extra::Image {
                dmask: 0,
                dimension: Dimension::D1,
            }),
            Format::Ldsdir => self.extra(Extra::Attribute {
                index: 0,
                channel: 0,
                wait: 0,
            }),
            _ if name.ends_with("_sel") || name == "dst_unused" => self.sdwa(),
            _ => self.extra(Extra::Dpp {
                control: 0b1110_0100,
                row_mask: 15,
                bank_mask: 15,
            }),
        };
        let select = || position(&SELECTS, value).map(|index| Select::ALL[index]);
        match (name, extra) {
            ("cbsz", Extra::Matrix { cbsz: field, .. })
            | ("abid", Extra::Matrix { abid: field, .. })
            | ("blgp", Extra::Matrix { blgp: field, .. })
            | ("dmask", Extra::Image { dmask: field, .. })
            | ("wait_vdst", Extra::Attribute { wait: field, .. })
            | (
                "row_mask",
                Extra::Dpp {
                    row_mask: field, ..
                },
            )
            | (
                "bank_mask",
                Extra::Dpp {
                    bank_mask: field, ..
                },
            ) => *field = integer(value)?,
            ("neg", Extra::Matrix { blgp, .. }) => *blgp = packed(value, 1, &[0, 1, 2])? as u8,
            ("da", Extra::Image { dimension, .. }) => *dimension = Dimension::D1Array,
            ("dim", Extra::Image { dimension, .. }) => {
                *dimension = Dimension::ALL
                    [position(&DIMENSIONS, value.trim_start_matches("SQ_RSRC_IMG_"))?];
            }
            ("dst_sel", Extra::Sdwa { dst, .. }) => *dst = select()?,
            ("src0_sel", Extra::Sdwa { src, .. }) => src[0] = select()?,
            ("src1_sel", Extra::Sdwa { src, .. }) => src[1] = select()?,
            ("dst_unused", Extra::Sdwa { unused, .. }) => {
                *unused = Unused::ALL[position(&PADDINGS, value)?]
            }
            ("quad_perm", Extra::Dpp { control, .. }) => {
                *control = packed(value, 2, &[0, 1, 2, 3])? as u16
            }
            (_, Extra::Dpp { control, .. }) => {
                let argument: u16 = if value.is_empty() {
                    0
                } else {
                    integer(value).map_err(|_| unknown(word))?
                };
                let found = dpp_names(chip)
                    .into_iter()
                    .find(|&(known, _, least, count)| {
                        known == name && (least..least + count).contains(&argument)
                    });
                let (_, first, least, _) = found.ok_or_else(|| unknown(word))?;
                *control = first + argument - least;
            }
            _ => return Err(unknown(word)),
        }
        Ok(())
    }
}
