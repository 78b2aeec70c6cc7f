//! The vector unit: operands, modifiers and results around what an operation computes.

use super::arithmetic::{Lane, Meaning, Rule, format_of, saturate};
use super::lanes::dpp_source;
use super::numbers::{canonical, extend};
use super::wave::{Wave, lanes_of};
use crate::ieee::{Format, Rounding};
use ferrocast_gcn::{
    self as gcn, Extra, Flags, Forms, Inst, Op, Operand, Select, Slot, Traits, Type, Unused,
};

/// What an instruction is about to write.
struct Results {
    values: [u64; 64],
    written: u64,
    mask: u64,
}

/// How one source becomes a number.
#[derive(Clone, Copy)]
struct Source {
    operand: Operand,
    dwords: u8,
    /// The part of the register, whether that is extended with its sign, and the width that is used.
    shift: u32,
    part: u32,
    extends_sign: bool,
    width: u32,
    clear: u64,
    flip: u64,
    flushed: Option<Format>,
    /// Whether it is a half that stands for a float.
    widens: bool,
}

fn width_of(slot: Slot, is_packed: bool) -> u32 {
    match slot.ty {
        Type::B16 | Type::F16 | Type::Bf16 => 16,
        Type::B16x2 | Type::F16x2 if is_packed => 16,
        _ if is_packed => 32,
        _ => 32 * u32::from(slot.dwords.clamp(1, 2)),
    }
}

/// The place and width of a part.
fn field(select: Select) -> (u32, u32) {
    [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)][select as usize]
}

fn ones(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

impl Source {
    fn read(&self, wave: &Wave, lane: usize) -> u64 {
        let part = extend(
            wave.value(self.operand, self.dwords, lane) >> self.shift,
            self.part,
            self.extends_sign,
        );
        let bits = part as u64 & ones(self.width) & !self.clear ^ self.flip;
        let bits = self.flushed.map_or(bits, |format| format.flush(bits));
        if self.widens {
            Format::Single.round(Format::Half.value(bits), Rounding::Even)
        } else {
            bits
        }
    }
}

impl Wave {
    pub fn execute_vector(&mut self, inst: &Inst, rule: &Rule) {
        let results = self.compute(inst, rule);
        self.commit(inst, &results);
    }

    pub fn execute_dual(&mut self, halves: [(&Inst, &Rule); 2]) {
        for (inst, results) in halves.map(|(inst, rule)| (inst, self.compute(inst, rule))) {
            self.commit(inst, &results);
        }
    }

    fn commit(&mut self, inst: &Inst, results: &Results) {
        for (operand, slot) in inst.dst.into_iter().zip(inst.op.descriptor().dst) {
            if slot.ty == Type::Mask {
                self.set_mask(operand, results.mask);
                continue;
            }
            for dword in 0..usize::from(slot.dwords) {
                for lane in lanes_of(results.written) {
                    self.set_dword(
                        operand,
                        dword,
                        lane,
                        (results.values[lane] >> (32 * dword)) as u32,
                    );
                }
            }
        }
        if inst.op.is(Traits::WRITES_EXEC) {
            self.set_mask(Operand::Exec, results.mask);
        }
    }

    /// A source as the low or high half of a packed operation sees it; others have only a low one.
    fn source(&self, inst: &Inst, rule: &Rule, index: usize, is_high: bool) -> Option<Source> {
        let (descriptor, modifiers) = (inst.op.descriptor(), &inst.modifiers);
        let (mut operand, slot) = match descriptor.src[index] {
            slot if slot.is_present() && slot.ty != Type::Mask => (inst.src[index], slot),
            _ if index == 2 && inst.op.is(Traits::READS_DESTINATION) => {
                (inst.dst[0], descriptor.dst[0])
            }
            _ => return None,
        };
        let bit = |mask: u8| mask >> index & 1 == 1;
        let (mut width, mut format) = (width_of(slot, rule.is_packed), format_of(slot.ty));
        let (mut selects_high, mut negates) = (bit(modifiers.op_sel), bit(modifiers.neg));
        if is_high {
            (selects_high, negates) = (
                descriptor.format == gcn::Format::Valu || bit(modifiers.op_sel_hi),
                bit(modifiers.neg_hi),
            );
        }
        let widens = inst.op.is(Traits::MIXED) && bit(modifiers.op_sel_hi);
        if widens {
            width = 16;
        } else if inst.op.is(Traits::MIXED) {
            format = Some(Format::Single);
            // The decoder spells an inline float as a half.
            if let Operand::Constant(constant) = operand
                && (65..=0xffff).contains(&constant.bits())
                && gcn::is_inline_constant(constant.bits(), Type::F16)
            {
                operand = Operand::imm((Format::Half.value(constant.bits()) as f32).to_bits());
            }
        }
        if inst.op == Op::v_pk_fmac_f16 {
            format = Some(Format::Half);
            width = 16;
        }
        let shifts =
            selects_high && (rule.is_packed || width == 16 || slot.half && self.chip.is_gfx11());
        let (mut shift, mut part, mut extends_sign) = (
            if shifts {
                width.min(if rule.is_packed { 32 } else { 16 })
            } else {
                0
            },
            width,
            false,
        );
        if let (
            Extra::Sdwa {
                src, sign_extend, ..
            },
            0..2,
        ) = (modifiers.extra, index)
        {
            ((shift, part), extends_sign) = (field(src[index]), bit(sign_extend));
        }
        let sign = format.map_or(0, Format::sign);
        let holds_two = !rule.is_packed
            && !inst.op.is(Traits::MIXED)
            && matches!(slot.ty, Type::F16x2 | Type::Bf16x2);
        let flushes = |&format: &Format| {
            !holds_two
                && !rule.keeps_subnormals
                && (rule.lacks_subnormals || self.mode.flushes_inputs(format))
        };
        Some(Source {
            operand,
            dwords: slot.dwords,
            shift,
            part,
            extends_sign,
            width,
            clear: sign * u64::from(bit(modifiers.abs)),
            flip: (sign * u64::from(negates))
                | ((sign << 16) * u64::from(holds_two && bit(modifiers.neg_hi))),
            flushed: format.filter(flushes),
            widens,
        })
    }

    fn compute(&self, inst: &Inst, rule: &Rule) -> Results {
        let (descriptor, exec) = (inst.op.descriptor(), self.exec());
        let mut results = Results {
            values: [0; 64],
            written: 0,
            mask: 0,
        };
        let mask_in = match descriptor.src[2].ty {
            Type::Mask => self.mask(inst.src[2]),
            _ if inst.op.is(Traits::READS_VCC) => self.mask(Operand::Vcc),
            _ => 0,
        };
        let is_mixed = inst.op.is(Traits::MIXED);
        let width = if inst.op == Op::v_pk_fmac_f16 {
            16
        } else {
            width_of(descriptor.dst[0], rule.is_packed)
        };
        let format = if is_mixed {
            Some(Format::Single)
        } else {
            format_of(descriptor.src[0].ty)
        };
        let result = if is_mixed || inst.op == Op::v_pk_fmac_f16 {
            format
        } else {
            format_of(descriptor.dst[0].ty)
        };
        let result = result.filter(|_| {
            inst.op != Op::v_pk_mov_b32
                && (rule.is_packed
                    || descriptor.dst[0].dwords == 1
                    || descriptor.dst[0].ty == Type::F64)
        });
        let mut inputs = Lane {
            bits: [0; 3],
            index: 0,
            flag: false,
            clamps: inst.has(Flags::CLAMP),
            op_sel: inst.modifiers.op_sel,
            neg: inst.modifiers.neg,
            mode: self.mode,
            format: format.unwrap_or(Format::Single),
            result: result.unwrap_or(Format::Single),
        };
        for half in 0..1 + u32::from(rule.is_packed) {
            let mut sources = [0, 1, 2].map(|index| self.source(inst, rule, index, half == 1));
            if inst.op == Op::v_pk_mov_b32 {
                sources[0] = self.source(inst, rule, half as usize, false);
            }
            let widths = sources.map(|source| source.map_or(32, |source| source.width));
            for lane in lanes_of(exec) {
                let Some(neighbour) = dpp_source(inst, lane, exec) else {
                    continue;
                };
                let read = |index: usize, lane: usize| {
                    sources[index]
                        .as_ref()
                        .map_or(0, |source| source.read(self, lane))
                };
                inputs.bits = [
                    neighbour.map_or(0, |lane| read(0, lane)),
                    read(1, lane),
                    read(2, lane),
                ];
                (inputs.index, inputs.flag) = (lane as u32, mask_in >> lane & 1 == 1);
                let mut bits = evaluate(rule, &mut inputs, widths, width, format.is_some());
                if let Some(format) = result {
                    bits = self.finish_float(inst, rule, format, bits);
                }
                let flag = if descriptor.dst[0].ty == Type::Mask {
                    bits != 0
                } else {
                    inputs.flag
                };
                results.values[lane] |= (bits & ones(width)) << (half * width);
                results.mask |= u64::from(flag) << lane;
                results.written |= 1 << lane;
            }
        }
        if descriptor.dst[0].ty != Type::Mask {
            self.merge_parts(inst, &mut results);
        }
        results
    }

    fn finish_float(&self, inst: &Inst, rule: &Rule, format: Format, mut bits: u64) -> u64 {
        let (mode, omod) = (self.mode, usize::from(inst.modifiers.omod));
        if omod != 0 && !mode.is_ieee() && mode.flushes_results(format) {
            bits = format.round(
                format.value(bits) * [1.0, 2.0, 4.0, 0.5][omod],
                mode.rounding(format),
            );
        }
        if inst.has(Flags::CLAMP) {
            bits = match format.value(bits) {
                value if value.is_nan() && !mode.clamps_nan_to_zero() => bits,
                value if value > 0.0 => format.round(value.min(1.0), Rounding::Even),
                _ => 0,
            };
        }
        if rule.lacks_subnormals || !rule.keeps_subnormals && mode.flushes_results(format) {
            bits = format.flush(bits);
        }
        canonical(format, bits)
    }

    /// Places a result that is narrower than its register.
    fn merge_parts(&self, inst: &Inst, results: &mut Results) {
        let (op, forms) = (inst.op, self.chip.forms(inst.op));
        let narrows = op.is(Traits::MIXED) && op.is(Traits::READS_DESTINATION);
        let (select, unused) = match inst.modifiers.extra {
            Extra::Sdwa { dst, unused, .. } if dst != Select::Dword => (dst, unused),
            _ if matches!(op, Op::v_fma_mixhi_f16 | Op::v_mad_mixhi_f16) => {
                (Select::Word1, Unused::Preserve)
            }
            _ if narrows => (Select::Word0, Unused::Preserve),
            _ if width_of(op.descriptor().dst[0], false) != 16 => return,
            _ if inst.modifiers.op_sel & 8 != 0 => (Select::Word1, Unused::Preserve),
            // On gfx9, only the operations that came with `op_sel` keep the other half.
            _ if self.chip.is_gfx11() || forms.has(Forms::OP_SEL) && !forms.has(Forms::SHORT) => {
                (Select::Word0, Unused::Preserve)
            }
            _ => return,
        };
        let (shift, width) = field(select);
        for lane in lanes_of(results.written) {
            let mut bits = results.values[lane];
            if narrows {
                bits = canonical(
                    Format::Half,
                    Format::Half
                        .round(Format::Single.value(bits), self.mode.rounding(Format::Half)),
                );
            }
            let kept = match unused {
                Unused::Preserve => self.value(inst.dst[0], 1, lane) & !(ones(width) << shift),
                _ => 0,
            };
            results.values[lane] =
                kept | (extend(bits, width, unused == Unused::SignExtend) as u64) << shift;
        }
    }
}

fn evaluate(rule: &Rule, lane: &mut Lane, widths: [u32; 3], width: u32, is_float: bool) -> u64 {
    let integer = |index: usize| extend(lane.bits[index], widths[index], rule.is_signed);
    let float = |index: usize| lane.format.value(lane.bits[index]);
    match rule.meaning {
        Meaning::Bits(compute) => compute(lane),
        Meaning::Float(compute) => lane.round(compute(float(0), float(1), float(2))),
        Meaning::ToInteger(round) => {
            saturate(round(float(0)) as i128, width, rule.is_signed) as u64
        }
        Meaning::Integer(compute) => {
            let exact = compute(integer(0), integer(1), integer(2) + i128::from(lane.flag));
            let saturated = saturate(exact, width, rule.is_signed);
            lane.flag = exact >> width & 1 == 1;
            (if lane.clamps { saturated } else { exact }) as u64
        }
        Meaning::Compare(holds) => {
            let order = if is_float {
                float(0).partial_cmp(&float(1))
            } else {
                Some(integer(0).cmp(&integer(1)))
            };
            (holds >> order.map_or(3, |order| order as i8 + 1) & 1).into()
        }
    }
}
