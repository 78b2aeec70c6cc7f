//! The facts about each chip that are not opcodes.

use crate::{Error, Format, Forms, Op};
use std::ops::RangeInclusive;

/// Chips of one generation share their encodings, and differ in which opcodes they have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    Gfx9,
    /// CDNA 3: gfx9's encodings with accumulator registers and other cache bits.
    Gfx94,
    Gfx11,
}

/// The state of a feature that code may require. The order is that of the ELF header's flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Unsupported,
    Any,
    Off,
    On,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    pub name: &'static str,
    pub generation: Generation,
    /// Its column in `opcodes.txt`.
    pub(crate) column: u8,
    /// The low byte of the ELF header's flags.
    pub elf_machine: u8,
    pub wave_size: u8,
    /// The SGPRs that an instruction can name, without `vcc` and the other special ones.
    pub sgprs: u8,
    pub vgprs: u16,
    /// They share one file with the VGPRs.
    pub agprs: u16,
    /// Vector registers for each lane of one SIMD, at this wave size.
    pub vgprs_per_simd: u16,
    /// Vector registers are allocated in multiples of this.
    pub vgpr_granule: u8,
    /// Whether tuples of vector registers start at even numbers.
    pub aligned_vgprs: bool,
    pub waves_per_simd: u8,
    /// The most LDS that a workgroup can have, in bytes.
    pub lds_size: u32,
    /// The scalar registers and literals that one vector instruction can read. A 64-bit shift
    /// can read only one on every chip.
    pub constant_bus: u8,
    /// Whether VOP3 and VOP3P instructions can have a literal.
    pub long_literals: bool,
    /// Whether the hardware points `scratch_*` instructions at the wave's memory by itself.
    pub architected_scratch: bool,
    /// Whether the three work-item ids arrive in `v0`, ten bits each.
    pub packed_work_item_ids: bool,
    pub xnack: Setting,
    pub sramecc: Setting,
    /// Whether a workgroup stays on one compute unit, and so shares one vector cache.
    pub cu_mode: bool,
}

impl Chip {
    pub const GFX900: Chip = Chip {
        name: "gfx900",
        generation: Generation::Gfx9,
        column: 0,
        elf_machine: 0x2c,
        wave_size: 64,
        sgprs: 102,
        vgprs: 256,
        agprs: 0,
        vgprs_per_simd: 256,
        vgpr_granule: 4,
        aligned_vgprs: false,
        waves_per_simd: 10,
        lds_size: 65536,
        constant_bus: 1,
        long_literals: false,
        architected_scratch: false,
        packed_work_item_ids: false,
        xnack: Setting::Any,
        sramecc: Setting::Unsupported,
        cu_mode: true,
    };

    pub const GFX942: Chip = Chip {
        name: "gfx942",
        generation: Generation::Gfx94,
        column: 1,
        elf_machine: 0x4c,
        agprs: 256,
        vgprs_per_simd: 512,
        vgpr_granule: 8,
        aligned_vgprs: true,
        waves_per_simd: 8,
        architected_scratch: true,
        packed_work_item_ids: true,
        sramecc: Setting::Any,
        ..Chip::GFX900
    };

    pub const GFX1100: Chip = Chip {
        name: "gfx1100",
        generation: Generation::Gfx11,
        column: 2,
        elf_machine: 0x41,
        wave_size: 32,
        sgprs: 106,
        vgprs_per_simd: 1536,
        vgpr_granule: 24,
        waves_per_simd: 16,
        constant_bus: 2,
        long_literals: true,
        architected_scratch: true,
        packed_work_item_ids: true,
        xnack: Setting::Unsupported,
        cu_mode: false,
        ..Chip::GFX900
    };

    pub const ALL: [Chip; crate::op::CHIPS] = [Chip::GFX900, Chip::GFX942, Chip::GFX1100];

    /// Takes a name such as `gfx942`, or a target id such as `gfx942:sramecc+:xnack-`.
    pub fn from_name(id: &str) -> Result<Chip, Error> {
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or_default();
        let Some(mut chip) = Chip::ALL.into_iter().find(|chip| chip.name == name) else {
            let known = Chip::ALL.map(|chip| chip.name).join(", ");
            return Err(Error(format!(
                "the AMD chip `{name}` is not supported; these are: {known}"
            )));
        };
        for part in parts {
            match part {
                "xnack+" | "xnack-" | "sramecc+" | "sramecc-" => {
                    chip.set(&part[..part.len() - 1], part.ends_with('+'));
                }
                _ => return Err(Error(format!("`{part}` is not a setting of {name}"))),
            }
        }
        Ok(chip)
    }

    /// Applies a list such as `+wavefrontsize64,-xnack`. Features that only repeat what the chip
    /// has are passed over.
    pub fn with_features(mut self, features: &str) -> Result<Chip, Error> {
        for feature in features.split(',') {
            match feature.split_at_checked(1) {
                Some(("+", "wavefrontsize32")) if !self.is_gfx11() => {
                    return Err(Error(format!("{} has no waves of 32 lanes", self.name)));
                }
                Some((sign, name)) => self.set(name, sign == "+"),
                None => {}
            }
        }
        Ok(self)
    }

    fn set(&mut self, feature: &str, on: bool) {
        let setting = if on { Setting::On } else { Setting::Off };
        match feature {
            "xnack" if self.xnack != Setting::Unsupported => self.xnack = setting,
            "sramecc" if self.sramecc != Setting::Unsupported => self.sramecc = setting,
            "cumode" if self.is_gfx11() => self.cu_mode = on,
            "wavefrontsize32" | "wavefrontsize64" if on && self.is_gfx11() => {
                let (old, new) = (
                    self.wave_size,
                    if feature.ends_with("64") { 64 } else { 32 },
                );
                self.vgprs_per_simd =
                    self.vgprs_per_simd * u16::from(old / 32) / u16::from(new / 32);
                self.vgpr_granule = self.vgpr_granule * (old / 32) / (new / 32);
                self.wave_size = new;
            }
            _ => {}
        }
    }

    #[inline]
    pub fn is_gfx11(&self) -> bool {
        self.generation == Generation::Gfx11
    }

    #[inline]
    pub fn has(&self, op: Op) -> bool {
        op.opcode(self).is_some()
    }

    #[inline]
    pub fn forms(&self, op: Op) -> Forms {
        op.descriptor().forms[usize::from(self.column)]
    }

    /// Whether a load may run again after a page fault, and so needs its address until it is done.
    #[inline]
    pub fn replays_loads(&self) -> bool {
        matches!(self.xnack, Setting::Any | Setting::On)
    }

    /// The registers in a lane mask.
    #[inline]
    pub fn mask_dwords(&self) -> u8 {
        self.wave_size / 32
    }

    /// The values that fit the offset field of a memory operation.
    pub fn offset_range(&self, op: Op) -> RangeInclusive<i32> {
        match op.format() {
            Format::Smem if op.descriptor().src[0].dwords == 4 => 0..=0xf_ffff,
            Format::Smem => -0x10_0000..=0xf_ffff,
            Format::Ds => 0..=0xffff,
            Format::Flat | Format::Mubuf | Format::Mtbuf => 0..=0xfff,
            Format::Global | Format::Scratch => -0x1000..=0xfff,
            _ => 0..=0,
        }
    }

    /// The name and settings, as in `gfx942:sramecc+:xnack-`.
    pub fn target_id(&self) -> String {
        let mut id = self.name.to_string();
        for (name, setting) in [(":sramecc", self.sramecc), (":xnack", self.xnack)] {
            match setting {
                Setting::On => id.extend([name, "+"]),
                Setting::Off => id.extend([name, "-"]),
                Setting::Any | Setting::Unsupported => {}
            }
        }
        id
    }
}
