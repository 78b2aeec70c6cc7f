//! The 64 bytes from which the hardware starts a kernel, and the registers inside them.

use crate::{Inputs, Kernel, Resources};
use ferrocast_gcn::{Chip, Setting};
use std::fmt::Write;

pub(crate) const SIZE: u64 = 64;
/// Where the distance from the descriptor to the code is.
pub(crate) const ENTRY_FIELD: u64 = 16;

impl Resources {
    /// With the special registers that the hardware takes from the end of the allocation.
    pub fn total_sgprs(&self, chip: &Chip) -> u32 {
        self.sgprs
            + match chip.xnack {
                _ if chip.is_gfx11() => 2 * u32::from(self.uses_vcc),
                _ if self.uses_flat_scratch || chip.architected_scratch => 6,
                Setting::Any | Setting::On => 4,
                _ => 2 * u32::from(self.uses_vcc),
            }
    }

    pub fn total_vgprs(&self) -> u32 {
        if self.agprs == 0 {
            self.vgprs
        } else {
            self.first_agpr() + self.agprs
        }
    }

    fn first_agpr(&self) -> u32 {
        self.vgprs.max(1).next_multiple_of(4)
    }

    /// Also counts the registers that the hardware fills, whether or not code reads them.
    pub(crate) fn with_inputs(mut self, chip: &Chip, inputs: &Inputs) -> Resources {
        let scratch_offset = u32::from(self.uses_scratch() && !chip.architected_scratch);
        self.sgprs = self.sgprs.max(inputs.given_sgprs() + scratch_offset);
        let ids = if chip.packed_work_item_ids {
            0
        } else {
            inputs.last_work_item_id
        };
        self.vgprs = self.vgprs.max(u32::from(ids) + 1);
        self
    }

    pub(crate) fn check(&self, chip: &Chip) -> Result<(), String> {
        let most_scratch = if chip.is_gfx11() {
            0x7fff * 256
        } else {
            0x1fff * 1024
        };
        for (what, needed, most) in [
            ("SGPRs", self.sgprs, chip.sgprs.into()),
            ("VGPRs", self.vgprs, chip.vgprs.into()),
            ("AGPRs", self.agprs, chip.agprs.into()),
            ("bytes of LDS", self.lds_size, chip.lds_size),
            (
                "bytes of stack",
                self.scratch_size,
                most_scratch / u32::from(chip.wave_size),
            ),
        ] {
            if needed > most {
                return Err(format!(
                    "it needs {needed} {what}, and {} has {most}",
                    chip.name
                ));
            }
        }
        Ok(())
    }

    /// The low ten bits of every `PGM_RSRC1`.
    pub(crate) fn register_blocks(&self, chip: &Chip) -> u32 {
        let granule = if chip.agprs > 0 || chip.wave_size == 32 {
            8
        } else {
            4
        };
        let scalar = if chip.is_gfx11() {
            1
        } else {
            self.total_sgprs(chip).max(1)
        };
        (self.total_vgprs().max(1).div_ceil(granule) - 1) | (scalar.div_ceil(8) - 1) << 6
    }

    /// What all stages have in `PGM_RSRC1`.
    pub(crate) fn rsrc1(&self, chip: &Chip) -> u32 {
        self.register_blocks(chip)
            | u32::from(self.mode.denormals_32 & 3) << 16
            | u32::from(self.mode.denormals_16_64 & 3) << 18
            | u32::from(self.mode.dx10_clamp) << 21
            | u32::from(self.mode.ieee) << 23
    }

    /// On gfx11, loads return in order and every wave makes progress.
    pub(crate) fn compute_rsrc1(&self, chip: &Chip) -> u32 {
        let modes = if chip.is_gfx11() {
            0b110 | u32::from(!chip.cu_mode)
        } else {
            0
        };
        self.rsrc1(chip) | modes << 29
    }

    pub(crate) fn compute_rsrc2(&self, inputs: &Inputs) -> u32 {
        u32::from(self.uses_scratch())
            | (inputs.user_sgprs() & 31) << 1
            | bits(&inputs.workgroup_id) << 7
            | u32::from(inputs.last_work_item_id & 3) << 11
    }
}

fn bits(flags: &[bool]) -> u32 {
    flags
        .iter()
        .rev()
        .fold(0, |word, &flag| word << 1 | u32::from(flag))
}

/// The 128-byte lines that gfx11 fetches before a wave starts.
fn prefetched_lines(code_size: u64) -> u32 {
    code_size.div_ceil(128).min(63) as u32
}

pub(crate) fn encode(chip: &Chip, kernel: &Kernel, code_size: u64) -> [u32; 16] {
    let (inputs, resources) = (
        &kernel.inputs,
        kernel.resources.with_inputs(chip, &kernel.inputs),
    );
    let mut words = [0; 16];
    words[..3].copy_from_slice(&[
        resources.lds_size,
        resources.scratch_size,
        kernel.kernarg_size,
    ]);
    if chip.is_gfx11() {
        words[11] = prefetched_lines(code_size) << 4;
    } else if chip.agprs > 0 {
        words[11] = resources.first_agpr() / 4 - 1;
    }
    words[12] = resources.compute_rsrc1(chip);
    words[13] = resources.compute_rsrc2(inputs);
    words[14] = bits(&[
        inputs.private_segment_buffer,
        inputs.dispatch_ptr,
        inputs.queue_ptr,
        inputs.kernarg_segment_ptr,
        inputs.dispatch_id,
        inputs.flat_scratch_init,
    ]) | bits(&[chip.wave_size == 32, resources.dynamic_stack]) << 10;
    words
}

/// The directives between `.amdhsa_kernel` and its end.
pub(crate) fn print(chip: &Chip, kernel: &Kernel, code_size: u64, out: &mut String) {
    let (inputs, resources) = (
        &kernel.inputs,
        kernel.resources.with_inputs(chip, &kernel.inputs),
    );
    let (architected, gfx11, gfx942) = (chip.architected_scratch, chip.is_gfx11(), chip.agprs > 0);
    let mut field = |exists: bool, name: &str, value: u32| {
        if exists {
            let _ = writeln!(out, "\t\t.amdhsa_{name} {value}");
        }
    };
    field(true, "group_segment_fixed_size", resources.lds_size);
    field(true, "private_segment_fixed_size", resources.scratch_size);
    field(true, "kernarg_size", kernel.kernarg_size);
    field(true, "user_sgpr_count", inputs.user_sgprs());
    for (exists, name, value) in [
        (
            !architected,
            "user_sgpr_private_segment_buffer",
            inputs.private_segment_buffer,
        ),
        (true, "user_sgpr_dispatch_ptr", inputs.dispatch_ptr),
        (true, "user_sgpr_queue_ptr", inputs.queue_ptr),
        (
            true,
            "user_sgpr_kernarg_segment_ptr",
            inputs.kernarg_segment_ptr,
        ),
        (true, "user_sgpr_dispatch_id", inputs.dispatch_id),
        (
            !architected,
            "user_sgpr_flat_scratch_init",
            inputs.flat_scratch_init,
        ),
        (true, "user_sgpr_private_segment_size", false),
        (gfx11, "wavefront_size32", chip.wave_size == 32),
        (true, "uses_dynamic_stack", resources.dynamic_stack),
        (
            architected,
            "enable_private_segment",
            resources.uses_scratch(),
        ),
        (
            !architected,
            "system_sgpr_private_segment_wavefront_offset",
            resources.uses_scratch(),
        ),
        (true, "system_sgpr_workgroup_id_x", inputs.workgroup_id[0]),
        (true, "system_sgpr_workgroup_id_y", inputs.workgroup_id[1]),
        (true, "system_sgpr_workgroup_id_z", inputs.workgroup_id[2]),
        (true, "system_sgpr_workgroup_info", false),
        (true, "reserve_vcc", resources.uses_vcc),
        (
            !architected,
            "reserve_flat_scratch",
            resources.uses_flat_scratch,
        ),
        (true, "dx10_clamp", resources.mode.dx10_clamp),
        (true, "ieee_mode", resources.mode.ieee),
        (gfx11, "workgroup_processor_mode", !chip.cu_mode),
        (gfx11, "memory_ordered", true),
        (gfx11, "forward_progress", true),
    ] {
        field(exists, name, value.into());
    }
    field(gfx942, "user_sgpr_kernarg_preload_length", 0);
    field(
        true,
        "system_vgpr_workitem_id",
        inputs.last_work_item_id.into(),
    );
    field(true, "next_free_vgpr", resources.total_vgprs());
    field(true, "next_free_sgpr", resources.sgprs);
    field(gfx942, "accum_offset", resources.first_agpr());
    field(
        true,
        "float_denorm_mode_32",
        resources.mode.denormals_32.into(),
    );
    field(
        true,
        "float_denorm_mode_16_64",
        resources.mode.denormals_16_64.into(),
    );
    field(gfx11, "inst_pref_size", prefetched_lines(code_size));
}
