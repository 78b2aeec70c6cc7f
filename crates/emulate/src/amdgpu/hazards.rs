//! Dependences that the hardware does not check, and that code must keep apart itself.
//!
//! On gfx9 the distance is in wait states: one for each instruction between the two, and one more
//! for each count of an `s_nop`. On gfx11 it is in vector instructions.

use super::step::{ACCUMULATED, IMPLICIT, Span, Step};
use super::wave::{EXEC, FIRST_VGPR, M0, REGISTERS, name_of};
use crate::{Error, Result};
use ferrocast_gcn::{Chip, Extra, Format, Generation, Inst, Op, Operand, Select, Traits};

/// What executes an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Scalar,
    Memory,
    Vector,
    /// A vector instruction that writes above the low end of a register, or a part that SDWA selects.
    Partial,
    Transcendental,
    Dot,
    /// A matrix product of narrow elements, with its number of passes.
    Narrow(u8),
    Single(u8),
    Double(u8),
    Wmma,
}

impl Unit {
    pub fn of(inst: &Inst) -> Self {
        let (op, name) = (inst.op, inst.op.name());
        match op.format() {
            Format::Mfma => {
                let passes = match () {
                    () if name.contains("_4x4x") => 2,
                    () if name.contains("b_") && !name.contains("bf8_")
                        || name.ends_with("_f32") =>
                    {
                        8
                    }
                    () => 4,
                } << u8::from(name.contains("_32x32x"));
                match name.rsplit('_').next() {
                    Some("f32") => Self::Single(passes),
                    Some("f64") => Self::Double(2 * passes),
                    _ => Self::Narrow(passes),
                }
            }
            Format::Wmma => Self::Wmma,
            format if format.is_scalar_alu() => Self::Scalar,
            format if !format.is_vector_alu() => Self::Memory,
            _ if op.is(Traits::TRANSCENDENTAL) => Self::Transcendental,
            _ if name.starts_with("v_dot") => Self::Dot,
            _ if matches!(inst.modifiers.extra, Extra::Sdwa { dst, .. } if dst != Select::Dword) => {
                Self::Partial
            }
            Format::Valu if inst.modifiers.op_sel & 8 != 0 => Self::Partial,
            // These number a byte with two bits.
            _ if name.starts_with("v_cvt_sr_") && inst.modifiers.op_sel & 4 != 0 => Self::Partial,
            _ => Self::Vector,
        }
    }

    fn is_vector(self) -> bool {
        !matches!(self, Self::Scalar | Self::Memory)
    }

    fn is_mfma(self) -> bool {
        matches!(self, Self::Narrow(_) | Self::Single(_) | Self::Double(_))
    }

    /// The wait states until other vector instructions may touch a matrix product's result.
    fn latency(self) -> u8 {
        match self {
            Self::Narrow(passes) | Self::Double(passes @ 8) => passes + 3,
            Self::Single(passes) | Self::Double(passes) => passes + 2,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy)]
struct Write {
    op: Op,
    unit: Unit,
    span: Span,
    /// The clocks just after it.
    at: Clocks,
}

#[derive(Clone, Copy, Default)]
struct Clocks {
    wait_states: u64,
    vector: u64,
    transcendental: u64,
}

pub struct Hazards {
    now: Clocks,
    writes: Vec<Option<Write>>,
    /// The wait state until which a store may still read each register.
    stored_until: Vec<u64>,
    /// The same for the sum of a matrix product, which another product may overwrite.
    summed_until: Vec<u64>,
    /// The last matrix product of doubles, and the wait state after it.
    double_product: Option<(Op, u64)>,
    /// The last `s_setreg`: its register, and the wait state after it.
    setting: Option<(i32, u64)>,
    /// The vector clock when all vector results were last known to be written.
    drained: u64,
}

impl Default for Hazards {
    fn default() -> Self {
        Self {
            now: Clocks::default(),
            writes: vec![None; REGISTERS],
            stored_until: vec![0; REGISTERS],
            summed_until: vec![0; REGISTERS],
            double_product: None,
            setting: None,
            drained: 0,
        }
    }
}

fn too_soon(what: &str, writer: Op, needed: u64, found: u64) -> Error {
    Error::fault(format!(
        "hazard: {what} needs {needed} wait states after `{writer:?}`, and has {found}"
    ))
}

impl Hazards {
    /// Checks the instruction that issues next, and records it.
    pub fn advance(&mut self, chip: &Chip, step: &Step) -> Result<()> {
        let (inst, format) = (&step.inst, step.inst.op.format());
        if chip.is_gfx11() {
            self.check_gfx11(step)?;
        } else {
            self.check_gfx9(chip, step)?;
        }
        self.now.wait_states += 1 + if inst.op == Op::s_nop {
            inst.modifiers.offset as u64 & 15
        } else {
            0
        };
        self.now.vector += u64::from(step.unit.is_vector());
        self.now.transcendental += u64::from(step.unit == Unit::Transcendental);
        if format.is_vector_memory()
            || format == Format::Ds
            || inst.op == Op::s_waitcnt_depctr && inst.modifiers.offset >> 12 & 15 == 0
        {
            self.drained = self.now.vector;
        }
        for &span in &step.writes {
            self.writes[span.registers()].fill(Some(Write {
                op: inst.op,
                unit: step.unit,
                span,
                at: self.now,
            }));
        }
        let has_offset_register = matches!(format, Format::Mubuf | Format::Mtbuf)
            && !matches!(inst.src[3], Operand::Constant(_));
        for span in &step.reads {
            let (until, delay) = match (step.unit, span.slot) {
                (Unit::Narrow(passes), 2) if !inst.op.is(Traits::READS_DESTINATION) => {
                    (&mut self.summed_until, passes - 1)
                }
                (Unit::Memory, 1)
                    if span.count > 2
                        && format.is_vector_memory()
                        && format != Format::Mimg
                        && !has_offset_register =>
                {
                    (
                        &mut self.stored_until,
                        1 + u8::from(chip.generation == Generation::Gfx94),
                    )
                }
                _ => continue,
            };
            for until in &mut until[span.registers()] {
                *until = (self.now.wait_states + u64::from(delay)).max(*until);
            }
        }
        if matches!(step.unit, Unit::Double(_)) {
            self.double_product = Some((inst.op, self.now.wait_states));
        }
        Ok(())
    }

    fn check_gfx9(&mut self, chip: &Chip, step: &Step) -> Result<()> {
        let (inst, now) = (&step.inst, self.now.wait_states);
        let exec = Span {
            first: EXEC as u16,
            count: 2,
            slot: IMPLICIT,
        };
        let reads = step
            .reads
            .iter()
            .chain(step.unit.is_vector().then_some(&exec));
        for (&span, is_read) in reads
            .map(|span| (span, true))
            .chain(step.writes.iter().map(|span| (span, false)))
        {
            for register in span.registers() {
                let read_until = match step.unit.is_mfma() {
                    true => self.stored_until[register],
                    false => self.stored_until[register].max(self.summed_until[register]),
                };
                if !is_read && step.unit.is_vector() && now < read_until {
                    let (name, missing) = (name_of(register), read_until - now);
                    return Err(Error::fault(format!(
                        "hazard: a store or matrix product reads {name} for {missing} more wait states"
                    )));
                }
                let Some(write) =
                    self.writes[register].filter(|write| now - write.at.wait_states < 20)
                else {
                    continue;
                };
                let needed = match is_read {
                    true => read_delay(step, span, &write).max(if chip.agprs > 0 {
                        cdna_read_delay(step, span, &write)
                    } else {
                        0
                    }),
                    false => write_delay(chip, step, &write),
                };
                let found = now - write.at.wait_states;
                if found < needed.into() {
                    let what = format!(
                        "{} {}",
                        if is_read { "reading" } else { "writing" },
                        name_of(register)
                    );
                    return Err(too_soon(&what, write.op, needed.into(), found));
                }
            }
        }
        if let Some((product, at)) = self.double_product
            && matches!(inst.op, Op::v_fma_f64 | Op::v_fmac_f64)
            && now - at < 2
        {
            return Err(too_soon("a fused product of doubles", product, 2, now - at));
        }
        if matches!(
            inst.op,
            Op::s_getreg_b32 | Op::s_setreg_b32 | Op::s_setreg_imm32_b32
        ) {
            let register = inst.modifiers.offset & 63;
            if let Some((_, at)) = self
                .setting
                .filter(|&(set, at)| set == register && now - at < 2)
            {
                return Err(too_soon(
                    "a hardware register",
                    Op::s_setreg_b32,
                    2,
                    now - at,
                ));
            }
            if inst.op != Op::s_getreg_b32 {
                self.setting = Some((register, now + 1));
            }
        }
        Ok(())
    }

    fn check_gfx11(&self, step: &Step) -> Result<()> {
        if !step.unit.is_vector() {
            return Ok(());
        }
        let is_last = |write: &Write| write.unit.is_vector() && write.at.vector == self.now.vector;
        if matches!(
            step.inst.op,
            Op::v_permlane16_b32 | Op::v_permlanex16_b32 | Op::v_permlane64_b32
        ) && self.writes[EXEC].as_ref().is_some_and(is_last)
        {
            return Err(Error::fault(
                "hazard: a vector instruction must come between `v_cmpx` and a permutation",
            ));
        }
        for span in step.reads.iter().filter(|span| span.slot != IMPLICIT) {
            for register in span.registers() {
                let Some(write) = &self.writes[register] else {
                    continue;
                };
                let why = match write.unit {
                    Unit::Wmma if step.unit == Unit::Wmma && span.slot < 2 && is_last(write) => {
                        "another vector instruction"
                    }
                    Unit::Transcendental
                        if write.at.vector > self.drained
                            && self.now.vector - write.at.vector <= 5
                            && self.now.transcendental - write.at.transcendental <= 1 =>
                    {
                        "`s_waitcnt_depctr` with `va_vdst(0)`"
                    }
                    _ => continue,
                };
                let (name, writer) = (name_of(register), write.op);
                return Err(Error::fault(format!(
                    "hazard: reading {name} so soon after `{writer:?}` needs {why}"
                )));
            }
        }
        Ok(())
    }
}

fn selects_lane(op: Op) -> bool {
    matches!(op, Op::v_readlane_b32 | Op::v_writelane_b32)
}

/// The wait states that gfx9 needs between two writes of a register.
fn write_delay(chip: &Chip, step: &Step, write: &Write) -> u8 {
    match write.unit {
        Unit::Partial => u8::from(chip.agprs > 0 && step.unit.is_vector()),
        _ if step.unit.is_mfma() => 0,
        Unit::Dot if write.op != step.inst.op && step.unit.is_vector() => 3,
        unit => unit.latency(),
    }
}

/// The wait states that every gfx9 chip needs between a write and a read.
fn read_delay(step: &Step, span: Span, write: &Write) -> u8 {
    let (inst, register) = (&step.inst, usize::from(span.first));
    let has_dpp = matches!(inst.modifiers.extra, Extra::Dpp { .. });
    match register {
        M0 if write.unit == Unit::Scalar => u8::from(span.slot == IMPLICIT),
        _ if !write.unit.is_vector() => 0,
        FIRST_VGPR.. => 2 * u8::from(has_dpp),
        EXEC if has_dpp => 5,
        _ if inst.op.format().is_vector_memory() => 5,
        _ if matches!(inst.op, Op::v_div_fmas_f32 | Op::v_div_fmas_f64)
            && span.slot == IMPLICIT
            && register != EXEC =>
        {
            4
        }
        _ if selects_lane(inst.op) && span.slot == 1 => 4,
        _ => 0,
    }
}

/// What gfx942 needs beyond [`read_delay`].
fn cdna_read_delay(step: &Step, span: Span, write: &Write) -> u8 {
    let (op, reader, register) = (step.inst.op, step.unit, usize::from(span.first));
    let reads_lane = matches!(op, Op::v_readlane_b32 | Op::v_readfirstlane_b32);
    let is_sum = span.slot
        == if op.is(Traits::READS_DESTINATION) {
            ACCUMULATED
        } else {
            2
        };
    let is_same = (span.first, span.count) == (write.span.first, write.span.count);
    match write.unit {
        Unit::Scalar | Unit::Memory => 0,
        _ if register == EXEC && span.slot == IMPLICIT => {
            4 * u8::from(reads_lane || selects_lane(op) || reader.is_mfma())
        }
        _ if register < FIRST_VGPR => 2 * u8::from(reader.is_vector()),
        Unit::Narrow(passes) | Unit::Single(passes) | Unit::Double(passes)
            if reader.is_mfma() && is_sum =>
        {
            match write.unit {
                Unit::Double(4) => 4,
                _ if is_same => 2 * u8::from(passes == 2),
                Unit::Single(_) => passes,
                _ => passes + 1,
            }
        }
        Unit::Double(passes) if reader == Unit::Memory => 9 * passes / 4,
        unit if unit.is_mfma() => unit.latency(),
        Unit::Dot if op == write.op && is_sum => 0,
        Unit::Dot => 3,
        _ if reader.is_mfma() => 2,
        Unit::Transcendental => u8::from(reader.is_vector() && reader != Unit::Transcendental),
        Unit::Partial => reader.is_vector().into(),
        _ => u8::from(reads_lane && span.slot == 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fewest wait states before the last line with which gfx942 may run these.
    fn needed(lines: &[&str]) -> usize {
        let chip = Chip::from_name("gfx942").unwrap();
        let (last, earlier) = lines.split_last().unwrap();
        let passes = |&count: &usize| {
            let mut hazards = Hazards::default();
            [earlier, &vec!["s_nop 0"; count], &[last]]
                .concat()
                .iter()
                .all(|line| {
                    let (inst, mut bytes) =
                        (ferrocast_gcn::parse(&chip, line).unwrap(), Vec::new());
                    ferrocast_gcn::encode(&chip, &inst)
                        .unwrap()
                        .append_to(&mut bytes);
                    hazards
                        .advance(&chip, &Step::decode(&chip, &bytes).unwrap())
                        .is_ok()
                })
        };
        (0..20).find(passes).unwrap()
    }

    #[test]
    fn a_matrix_product_waits_for_a_store_but_not_for_another_product() {
        let product = "v_mfma_f32_4x4x4_16b_f16 v[4:7], v[0:1], v[2:3], 0";
        let sum = "v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], v[4:7]";
        assert_eq!(
            needed(&["global_store_dwordx4 v[0:1], v[4:7], off", product]),
            2
        );
        assert_eq!(
            needed(&["global_store_dwordx2 v[0:1], v[4:5], off", product]),
            0
        );
        assert_eq!(needed(&[sum, product]), 0);
    }

    #[test]
    fn a_store_does_not_shorten_the_reading_of_a_sum() {
        let sum = "v_mfma_f32_32x32x8_f16 v[32:47], v[0:1], v[2:3], v[16:31]";
        let store = "global_store_dwordx4 v[0:1], v[16:19], off";
        assert_eq!(needed(&[sum, store, "v_mov_b32 v16, 1"]), 6);
    }

    #[test]
    fn fused_doubles_wait_for_a_matrix_product_of_them() {
        let product = "v_mfma_f64_4x4x4_4b_f64 v[0:1], v[2:3], v[4:5], 0";
        assert_eq!(
            needed(&[product, "v_fma_f64 v[6:7], v[8:9], v[8:9], v[8:9]"]),
            2
        );
        assert_eq!(needed(&[product, "v_add_f64 v[6:7], v[8:9], v[8:9]"]), 0);
    }

    #[test]
    fn a_result_above_the_low_end_is_not_touched_at_once() {
        for next in ["v_mov_b32 v3, v0", "v_mov_b32 v0, 1"] {
            assert_eq!(
                needed(&["v_cvt_sr_fp8_f32 v0, v1, v2 op_sel:[0,0,1,0]", next]),
                1
            );
            assert_eq!(
                needed(&["v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]", next]),
                1
            );
            assert_eq!(needed(&["v_cvt_sr_fp8_f32 v0, v1, v2", next]), 0);
        }
    }
}
