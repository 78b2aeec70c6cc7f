//! One wave: its registers, and the loop that executes its instructions.

use super::hazards::Hazards;
use super::loader::{CodeObject, IMAGE_BASE};
use super::memory::{Memory, PRIVATE_APERTURE, SHARED_APERTURE, Scratch};
use super::numbers::Mode;
use super::step::{Action, Step};
use super::waits::Outstanding;
use crate::memory::GARBAGE;
use crate::{Error, Result};
use ferrocast_gcn::{Chip, Format, Inst, Op, Operand};

pub const FLAT_SCRATCH: usize = 120;
pub const VCC: usize = 106;
pub const M0: usize = 124;
pub const EXEC: usize = 126;
const FIRST_TTMP: usize = 128;
pub const FIRST_VGPR: usize = 256;
pub const FIRST_AGPR: usize = 512;
pub const REGISTERS: usize = 768;

/// A vector register.
pub type Row = [u32; 64];

/// Numbers all registers in one sequence.
pub fn index_of(operand: Operand) -> Option<usize> {
    Some(match operand {
        Operand::Sgpr(number) => number.into(),
        Operand::Vgpr(number) => FIRST_VGPR + usize::from(number),
        Operand::Agpr(number) => FIRST_AGPR + usize::from(number),
        Operand::Ttmp(number) => FIRST_TTMP + usize::from(number),
        Operand::Vcc => VCC,
        Operand::VccHi => VCC + 1,
        Operand::Exec => EXEC,
        Operand::ExecHi => EXEC + 1,
        Operand::M0 => M0,
        Operand::FlatScratch => FLAT_SCRATCH,
        Operand::FlatScratchHi => FLAT_SCRATCH + 1,
        _ => return None,
    })
}

pub fn name_of(register: usize) -> String {
    match register {
        FIRST_AGPR.. => format!("a{}", register - FIRST_AGPR),
        FIRST_VGPR.. => format!("v{}", register - FIRST_VGPR),
        FIRST_TTMP.. => format!("ttmp{}", register - FIRST_TTMP),
        EXEC.. => "exec".to_owned(),
        M0.. => "m0".to_owned(),
        FLAT_SCRATCH.. => "flat_scratch".to_owned(),
        VCC.. => "vcc".to_owned(),
        _ => format!("s{register}"),
    }
}

/// The lanes whose bits are set.
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        mask &= mask.checked_sub(1)?;
        Some(lane)
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub chip: Chip,
    pub status: Status,
    /// Of the next instruction.
    pub pc: u64,
    pub executed: u64,
    pub scalars: [u32; FIRST_VGPR],
    pub scc: bool,
    pub mode: Mode,
    /// Whether `s_set_gpr_idx_on` is in force.
    pub indexes_registers: bool,
    pub scratch: Scratch,
    /// What gfx900's code must make of its scratch resource and of `flat_scratch`.
    pub scratch_address: u64,
    pub outstanding: Outstanding,
    pub hazards: Option<Hazards>,
    /// The VGPRs, and then the AGPRs.
    vectors: Vec<Row>,
    /// How many SGPRs, VGPRs and AGPRs it was given.
    limits: [usize; 3],
}

impl Wave {
    pub fn new(chip: Chip, limits: [u16; 3], scratch_size: u32) -> Self {
        let (limits, garbage) = (limits.map(usize::from), GARBAGE as u32);
        Self {
            chip,
            status: Status::Running,
            pc: 0,
            executed: 0,
            scalars: [garbage; FIRST_VGPR],
            scc: true,
            mode: Mode(0),
            indexes_registers: false,
            scratch: Scratch::new(scratch_size),
            scratch_address: 0,
            outstanding: Outstanding::default(),
            hazards: Some(Hazards::default()),
            vectors: vec![
                std::array::from_fn(|lane| garbage.rotate_left(lane as u32));
                limits[1] + limits[2]
            ],
            limits,
        }
    }

    pub fn lane_count(&self) -> usize {
        self.chip.wave_size.into()
    }

    pub fn exec(&self) -> u64 {
        self.mask(Operand::Exec)
    }

    pub fn mask(&self, operand: Operand) -> u64 {
        self.scalar(operand, self.chip.mask_dwords())
    }

    pub fn set_mask(&mut self, operand: Operand, mask: u64) {
        self.set_scalar(operand, self.chip.mask_dwords(), mask);
    }

    pub fn set_pair(&mut self, register: usize, value: u64) {
        self.scalars[register] = value as u32;
        self.scalars[register + 1] = (value >> 32) as u32;
    }

    /// One or two dwords of an operand that is no vector register. An absent one is zero.
    pub fn scalar(&self, operand: Operand, dwords: u8) -> u64 {
        let value = match (index_of(operand), operand) {
            (Some(at), _) => u64::from(self.scalars[at]) | u64::from(self.scalars[at + 1]) << 32,
            (_, Operand::Constant(constant)) => constant.bits(),
            (_, Operand::SharedBase) => SHARED_APERTURE,
            (_, Operand::SharedLimit) => SHARED_APERTURE | u64::from(u32::MAX),
            (_, Operand::PrivateBase) => PRIVATE_APERTURE,
            (_, Operand::PrivateLimit) => PRIVATE_APERTURE | u64::from(u32::MAX),
            (_, Operand::Vccz) => (self.mask(Operand::Vcc) == 0).into(),
            (_, Operand::Execz) => (self.exec() == 0).into(),
            (_, Operand::Scc) => self.scc.into(),
            _ => 0,
        };
        if dwords > 1 {
            value
        } else {
            value & u64::from(u32::MAX)
        }
    }

    pub fn set_scalar(&mut self, operand: Operand, dwords: u8, value: u64) {
        match index_of(operand) {
            Some(register) if dwords > 1 => self.set_pair(register, value),
            Some(register) => self.scalars[register] = value as u32,
            None => {}
        }
    }

    fn position(&self, register: usize) -> usize {
        match register.checked_sub(FIRST_AGPR) {
            Some(number) => self.limits[1] + number,
            None => register - FIRST_VGPR,
        }
    }

    pub fn row(&self, register: usize) -> &Row {
        &self.vectors[self.position(register)]
    }

    pub fn row_mut(&mut self, register: usize) -> &mut Row {
        let position = self.position(register);
        &mut self.vectors[position]
    }

    /// A dword of any operand, as one lane sees it.
    pub fn dword(&self, operand: Operand, dword: usize, lane: usize) -> u32 {
        match index_of(operand) {
            Some(register @ FIRST_VGPR..) => self.row(register + dword)[lane],
            Some(register) => self.scalars[register + dword],
            None => (self.scalar(operand, 2) >> (32 * dword.min(1))) as u32,
        }
    }

    pub fn value(&self, operand: Operand, dwords: u8, lane: usize) -> u64 {
        let high = if dwords > 1 {
            self.dword(operand, 1, lane)
        } else {
            0
        };
        u64::from(self.dword(operand, 0, lane)) | u64::from(high) << 32
    }

    pub fn set_dword(&mut self, operand: Operand, dword: usize, lane: usize, value: u32) {
        match index_of(operand) {
            Some(register @ FIRST_VGPR..) => self.row_mut(register + dword)[lane] = value,
            Some(register) => self.scalars[register + dword] = value,
            None => {}
        }
    }

    /// Runs until the wave waits, ends or has taken `most` steps. Returns how many it took.
    pub fn run(&mut self, code: &CodeObject, memory: &mut Memory, most: u32) -> Result<u32> {
        let mut steps = 0;
        while self.status == Status::Running && steps < most {
            let (address, step) = (self.pc, code.step_at(self.pc)?);
            self.pc += step.size;
            let outcome = match self.indexed(&step.inst) {
                Some(inst) => self.execute(&step.rewritten(&code.chip, inst), memory),
                None => self.execute(step, memory),
            };
            outcome.map_err(|error| Error {
                message: format!(
                    "{}, in `{}` at {:#x}",
                    error.message,
                    step.text(&code.chip),
                    address - IMAGE_BASE
                ),
                ..error
            })?;
            self.executed += u64::from(step.does_work);
            steps += 1;
        }
        Ok(steps)
    }

    /// The plain instruction that one with relative registers stands for now.
    fn indexed(&self, inst: &Inst) -> Option<Inst> {
        let m0 = self.scalars[M0];
        let (op, source, destination) = match inst.op {
            Op::s_movrels_b32 => (Op::s_mov_b32, m0, 0),
            Op::s_movrels_b64 => (Op::s_mov_b64, m0, 0),
            Op::s_movreld_b32 => (Op::s_mov_b32, 0, m0),
            Op::s_movreld_b64 => (Op::s_mov_b64, 0, m0),
            Op::s_movrelsd_2_b32 => (Op::s_mov_b32, m0 & 0x3ff, m0 >> 16 & 0x3ff),
            Op::v_movrels_b32 => (Op::v_mov_b32, m0, 0),
            Op::v_movreld_b32 => (Op::v_mov_b32, 0, m0),
            Op::v_movrelsd_b32 => (Op::v_mov_b32, m0, m0),
            Op::v_movrelsd_2_b32 => (Op::v_mov_b32, m0 & 0x3ff, m0 >> 16 & 0x3ff),
            Op::v_swaprel_b32 => (Op::v_swap_b32, m0 & 0x3ff, m0 >> 16 & 0x3ff),
            op if self.indexes_registers && op.format() == Format::Valu => {
                let mut inst = *inst;
                let operands = inst.src[..3].iter_mut().chain(&mut inst.dst[..1]);
                for (bit, operand) in (12..).zip(operands).filter(|entry| entry.1.is_vector()) {
                    *operand = self.shifted(*operand, (m0 >> bit & 1) * (m0 & 0xff), bit == 15);
                }
                return Some(inst);
            }
            _ => return None,
        };
        let mut plain = Inst { op, ..*inst };
        plain.src[0] = self.shifted(inst.src[0], source, false);
        plain.dst[0] = self.shifted(inst.dst[0], destination, true);
        Some(plain)
    }

    /// Beyond the wave's registers, the hardware reads the first and drops a write.
    fn shifted(&self, operand: Operand, by: u32, is_written: bool) -> Operand {
        let (number, limit, register): (_, _, fn(u8) -> Operand) = match operand {
            Operand::Sgpr(number) => (
                number,
                self.limits[0].min(self.chip.sgprs.into()),
                Operand::Sgpr,
            ),
            Operand::Vgpr(number) => (number, self.limits[1], Operand::Vgpr),
            _ => return operand,
        };
        match u32::from(number).wrapping_add(by) {
            number if (number as usize) < limit => register(number as u8),
            _ if is_written => Operand::Null,
            _ => register(0),
        }
    }

    pub fn check_allocated(&self, registers: std::ops::Range<usize>) -> Result<()> {
        let limit = match registers.start {
            FIRST_AGPR.. => FIRST_AGPR + self.limits[2],
            FIRST_VGPR.. => FIRST_VGPR + self.limits[1],
            VCC.. => return Ok(()),
            _ => self.limits[0],
        };
        if registers.end > limit {
            let name = name_of(registers.end - 1);
            return Err(Error::fault(format!(
                "the descriptor does not allocate {name}"
            )));
        }
        Ok(())
    }

    fn execute(&mut self, step: &Step, memory: &mut Memory) -> Result<()> {
        for span in step.reads.iter().chain(&step.writes) {
            self.check_allocated(span.registers())?;
        }
        self.outstanding.check(step)?;
        if let Some(hazards) = &mut self.hazards {
            hazards.advance(&self.chip, step)?;
        }
        let inst = &step.inst;
        match &step.action {
            Action::Scalar(rule) => return self.execute_scalar(inst, rule),
            Action::Vector(rule, None) => self.execute_vector(inst, rule),
            Action::Vector(rule, Some(other)) => {
                self.execute_dual([(inst, rule), (step.second.as_ref().unwrap_or(inst), other)]);
            }
            Action::AcrossLanes => self.move_across_lanes(step),
            Action::Matrix => self.multiply_matrices(inst),
            Action::Memory(transfer) => return self.transfer(step, transfer, memory),
            Action::Image => return self.access_image(step, memory),
            Action::Nothing => {}
            Action::Unknown => return Err(Error::unreadable("the instruction is not emulated")),
        }
        Ok(())
    }
}
