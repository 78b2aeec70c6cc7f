//! The stack frame, spills, and what a function does first and last.
//!
//! The stack grows upwards and is counted in bytes of one lane. A frame has the incoming arguments
//! and the allocas, then the spill areas, then the saved VGPRs.

use super::{RETURN_ADDRESS, Writer};
use crate::allocate::{Registers, SPARE_SGPR};
use crate::code::{Special, VCC};
use crate::select::{LARGEST_FRAME, STACK_ALIGNMENT, Selected};
use ferrocast_gcn::Op::*;
use ferrocast_gcn::{Chip, Inst, Operand as Field};
use ferrocast_hsaco::{Resources, Role, Stage};

const STACK_POINTER: Field = Field::Sgpr(Special::STACK_POINTER);
const FRAME_POINTER: Field = Field::Sgpr(Special::FRAME_POINTER);
const SPARE: Field = Field::Sgpr(SPARE_SGPR);

pub struct Frame {
    /// The register that points at the frame. An entry point's frame is at 0, and may need none.
    pub base: Field,
    spills: u32,
    saves: u32,
    size: u32,
}

impl Frame {
    pub fn new(chip: &Chip, selected: &Selected, registers: &Registers) -> Result<Self, String> {
        let is_callable = matches!(selected.role, Role::Callable);
        let spills = selected.code.frame_size.next_multiple_of(4);
        let saves = spills + registers.accumulators.spill_bytes + registers.vectors.spill_bytes
            - 4 * registers.spill_agprs;
        let saved = if is_callable {
            registers.saved_vgprs.len() + registers.lane_vgprs.len()
        } else {
            0
        };
        let size = (saves + 4 * saved as u32).next_multiple_of(if selected.moves_stack {
            STACK_ALIGNMENT
        } else {
            4
        });
        if u64::from(size) > LARGEST_FRAME {
            return Err(format!(
                "the stack frame is larger than the limit of {LARGEST_FRAME} bytes"
            ));
        }
        if matches!(selected.role, Role::Shader(_))
            && (selected.moves_stack || size > 0 && !chip.architected_scratch)
        {
            return Err(format!(
                "the shader needs a stack, which is not supported on {}",
                chip.name
            ));
        }
        let base = match is_callable {
            true if !selected.moves_stack => STACK_POINTER,
            false if chip.architected_scratch || saves == spills => Field::None,
            _ => FRAME_POINTER,
        };
        Ok(Self {
            base,
            spills,
            saves,
            size,
        })
    }
}

impl Writer<'_> {
    fn access_frame(&mut self, is_store: bool, register: Field, mut base: Field, offset: u32) {
        let far = Field::imm(offset & !0xfff);
        if offset > 0xfff && base == Field::None {
            self.copy(SPARE, far);
        } else if offset > 0xfff {
            // The sum is even, so its lowest bit can carry `scc` across the addition.
            self.put(s_addc_u32, &[SPARE], &[base, far]);
            self.put(s_bitcmp1_b32, &[], &[SPARE, Field::imm(0)]);
            self.put(s_bitset0_b32, &[SPARE], &[Field::imm(0)]);
        }
        base = if offset > 0xfff { SPARE } else { base };
        let inst = match is_store {
            true => Inst::new(scratch_store_dword, &[], &[Field::None, register, base]),
            false => Inst::new(
                scratch_load_dword,
                &[register],
                &[Field::None, Field::None, base],
            ),
        };
        self.listing.add(inst.with_offset(offset as i32 & 0xfff));
    }

    fn access_slot(&mut self, is_store: bool, register: Field, offset: u32) {
        let (word, lanes) = (offset / 4, u32::from(self.chip.wave_size));
        if !register.is_vector() {
            let (holder, lane) = (
                Field::Vgpr(self.registers.lane_vgprs[(word / lanes) as usize]),
                Field::imm(word % lanes),
            );
            return match is_store {
                true => self.put(v_writelane_b32, &[holder], &[register, lane]),
                false => self.put(v_readlane_b32, &[register], &[holder, lane]),
            };
        }
        if let Field::Agpr(_) = register {
            return self.access_frame(
                is_store,
                register,
                self.frame.base,
                self.frame.spills + offset,
            );
        }
        let accumulators = self.registers.accumulators;
        let agpr = Field::Agpr((accumulators.used.end() + word) as u8);
        match word.checked_sub(self.registers.spill_agprs) {
            Some(word) => self.access_frame(
                is_store,
                register,
                self.frame.base,
                self.frame.spills + accumulators.spill_bytes + 4 * word,
            ),
            None if is_store => self.copy(agpr, register),
            None => self.copy(register, agpr),
        }
    }

    pub(super) fn spill(&mut self, register: Field, offset: u32) {
        self.access_slot(true, register, offset);
    }

    pub(super) fn reload(&mut self, register: Field, offset: u32) {
        self.access_slot(false, register, offset);
    }

    fn keep_scalars(&mut self, is_store: bool) {
        let offsets = (self.registers.scalars.spill_bytes..).step_by(4);
        for (&unit, offset) in self.registers.saved_sgprs.iter().zip(offsets) {
            self.access_slot(is_store, Field::Sgpr(unit), offset);
        }
    }

    /// The stack pointer is at the frame's start.
    fn keep_vectors(&mut self, is_store: bool) {
        let (registers, mut offsets) = (self.registers, (self.frame.saves..).step_by(4));
        let mut keep = |this: &mut Self, units: &[u8]| {
            for (&unit, offset) in units.iter().zip(&mut offsets) {
                this.access_frame(is_store, Field::Vgpr(unit), STACK_POINTER, offset);
            }
        };
        keep(self, &registers.saved_vgprs);
        if !registers.lane_vgprs.is_empty() {
            // Scalars overwrite the lanes that wait in the caller too.
            let (widen, restore, all) = match self.chip.wave_size {
                32 => (s_or_saveexec_b32, s_mov_b32, Field::imm(u32::MAX)),
                _ => (
                    s_or_saveexec_b64,
                    s_mov_b64,
                    Field::imm64(u64::MAX).expect("an inline constant"),
                ),
            };
            self.put(widen, &[Field::Vcc], &[all]);
            keep(self, &registers.lane_vgprs);
            self.put(restore, &[Field::Exec], &[Field::Vcc]);
        }
    }

    fn sets_up_scratch(&self) -> bool {
        !self.chip.architected_scratch
            && matches!(self.selected.role, Role::Kernel(_))
            && (self.frame.size > 0 || self.selected.moves_stack)
    }

    pub(super) fn prologue(&mut self) {
        let (size, moves_stack) = (Field::imm(self.frame.size), self.selected.moves_stack);
        match &self.selected.role {
            Role::Callable => {
                // A caller does not wait for its own loads.
                self.put(s_waitcnt, &[], &[]);
                self.keep_vectors(true);
                self.keep_scalars(true);
                if moves_stack {
                    self.copy(FRAME_POINTER, STACK_POINTER);
                    self.put(s_add_i32, &[STACK_POINTER], &[STACK_POINTER, size]);
                }
            }
            Role::Kernel(kernel) => {
                if self.sets_up_scratch() {
                    let (base, wave_offset) = (
                        kernel.inputs.user_sgprs() as u8 - 2,
                        kernel.inputs.given_sgprs() as u8,
                    );
                    self.put(
                        s_add_u32,
                        &[Field::FlatScratch],
                        &[Field::Sgpr(base), Field::Sgpr(wave_offset)],
                    );
                    self.put(
                        s_addc_u32,
                        &[Field::FlatScratchHi],
                        &[Field::Sgpr(base + 1), Field::imm(0)],
                    );
                }
                if self.frame.base != Field::None {
                    self.copy(self.frame.base, Field::imm(0));
                }
                if moves_stack {
                    self.copy(STACK_POINTER, size);
                }
            }
            Role::Shader(_) => {}
        }
    }

    pub(super) fn epilogue(&mut self) {
        if self.selected.moves_stack {
            self.copy(STACK_POINTER, FRAME_POINTER);
        }
        self.keep_scalars(false);
        self.keep_vectors(false);
        self.put(s_setpc_b64, &[], &[RETURN_ADDRESS]);
    }

    pub(super) fn resources(&self) -> Resources {
        let (registers, selected) = (self.registers, self.selected);
        let given = match &selected.role {
            Role::Kernel(kernel) => {
                kernel.inputs.given_sgprs() as u8 + u8::from(self.sets_up_scratch())
            }
            Role::Shader(shader) if let Stage::Compute(inputs) = &shader.stage => {
                inputs.given_sgprs() as u8
            }
            _ => 0,
        };
        let reserved = match self.frame.size {
            0x1000.. => SPARE_SGPR + 1,
            _ if selected.moves_stack || self.frame.base != Field::None => {
                Special::FRAME_POINTER + 1
            }
            _ => 0,
        };
        let highest = registers
            .scalars
            .used
            .iter()
            .filter(|&unit| unit < VCC)
            .last();
        let lane_end = registers
            .lane_vgprs
            .last()
            .map_or(0, |&unit| u32::from(unit) + 1);
        Resources {
            sgprs: highest
                .map_or(0, |unit| unit + 1)
                .max(given)
                .max(reserved)
                .into(),
            vgprs: registers.vectors.used.end().max(lane_end),
            agprs: registers.accumulators.used.end() + registers.spill_agprs,
            uses_vcc: registers.scalars.used.has(VCC)
                || registers.scalars.used.has(VCC + 1)
                || lane_end > 0
                || !self.code.assembly.is_empty(),
            uses_flat_scratch: self.sets_up_scratch(),
            // The wave is told where its scratch is only if it has some.
            scratch_size: self.frame.size.max(4 * u32::from(self.sets_up_scratch())),
            dynamic_stack: selected.has_dynamic_stack,
            sgpr_spills: registers.scalars.spill_bytes / 4,
            vgpr_spills: registers.vectors.spill_bytes / 4,
            ..Resources::default()
        }
    }
}
