//! The targets whose code is run, and how a generated kernel is spelled for each.
//!
//! Kernels are generated as NVPTX spells them, since that has the fewest rules, and ported line by
//! line.

mod amdgpu;
mod lines;
mod spirv;
mod x86;

use ferrocast_target::Arch;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Nvptx,
    Amdgpu,
    Spirv,
    X86,
}

impl Target {
    pub fn of_cpu(cpu: &str) -> Self {
        if cpu.starts_with("gfx") {
            Self::Amdgpu
        } else if cpu.starts_with("spirv") {
            Self::Spirv
        } else if !cpu.is_empty() && ferrocast_target::x86::Features::of_cpu(cpu).is_some() {
            Self::X86
        } else {
            Self::Nvptx
        }
    }

    pub fn of_triple(triple: &str) -> Option<Self> {
        match Arch::of_triple(triple) {
            Arch::Nvptx => Some(Self::Nvptx),
            Arch::Amdgpu => Some(Self::Amdgpu),
            Arch::SpirvKernel => Some(Self::Spirv),
            Arch::X86_64 => Some(Self::X86),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Nvptx => "PTX",
            Self::Amdgpu => "AMDGPU",
            Self::Spirv => "SPIR-V",
            Self::X86 => "x86-64",
        }
    }

    pub fn triple(self) -> &'static str {
        match self {
            Self::Nvptx => crate::compiler::TRIPLE,
            Self::Amdgpu => "amdgcn-amd-amdhsa",
            Self::Spirv => "spirv64",
            Self::X86 => "x86_64-unknown-linux-gnu",
        }
    }

    pub fn features(self) -> &'static str {
        match self {
            Self::Nvptx => "+ptx88",
            Self::Amdgpu | Self::Spirv | Self::X86 => "",
        }
    }

    pub fn usual_cpus(self) -> &'static [&'static str] {
        match self {
            Self::Nvptx => &["sm_52", "sm_75", "sm_80", "sm_90"],
            Self::Amdgpu => &["gfx900", "gfx942", "gfx1100"],
            // SPIR-V has versions in place of chips.
            Self::Spirv => &["spirv64v1.1", "spirv64v1.4"],
            Self::X86 => &["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"],
        }
    }

    /// OpenCL has no recursion, no indirect calls and no allocas of varying size.
    pub fn has_call_stack(self) -> bool {
        self != Self::Spirv
    }

    /// Whether code differs when all threads of a wave agree on a value.
    pub fn has_scalar_unit(self) -> bool {
        self == Self::Amdgpu
    }

    /// With `is_uniform`, each thread is a workgroup of its own, so that no value is divergent.
    pub fn port(self, ir: String, is_uniform: bool) -> String {
        match self {
            Self::Nvptx => ir,
            Self::Amdgpu => amdgpu::port(&ir, is_uniform),
            Self::Spirv => spirv::port(&ir),
            Self::X86 => x86::port(&ir),
        }
    }
}

/// Whether a ported kernel's threads are workgroups.
pub fn runs_as_workgroups(ir: &str) -> bool {
    ir.contains(amdgpu::WORKGROUP)
}

/// The lanes of a wave on one of AMD's chips.
pub fn wave_size(cpu: &str) -> u32 {
    if cpu.starts_with("gfx1") { 32 } else { 64 }
}
