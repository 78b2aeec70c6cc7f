//! Facts about targets: address spaces, data layouts and what their own intrinsics do.
//!
//! A target only states facts. Passes decide what to do with them, and the interpreter and the
//! validator read the same tables.

mod costs;
mod form;
mod intrinsics;
mod spaces;
mod usage;
pub mod x86;

pub use costs::*;
pub use form::Form;
pub use intrinsics::*;
pub use spaces::*;
pub use usage::Usage;

/// A family of machines that share their address spaces.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Arch {
    Nvptx,
    Amdgpu,
    /// SPIR-V for OpenCL.
    SpirvKernel,
    /// SPIR-V for Vulkan.
    SpirvShader,
    X86_64,
    ZOs,
    Unknown,
}

impl Arch {
    pub fn of_triple(triple: &str) -> Self {
        match triple.split('-').next().unwrap_or_default() {
            "nvptx" | "nvptx64" => Self::Nvptx,
            "amdgcn" => Self::Amdgpu,
            // Triton's LLVM names the chip's version too, as in `amdgpu9.42`.
            arch if arch.starts_with("amdgpu") => Self::Amdgpu,
            "x86_64" | "amd64" => Self::X86_64,
            "s390x" | "systemz" if triple.contains("-zos") => Self::ZOs,
            "spir" | "spir64" => Self::SpirvKernel,
            arch if arch.starts_with("spirv32") || arch.starts_with("spirv64") => Self::SpirvKernel,
            arch if arch.starts_with("spirv") => Self::SpirvShader,
            _ => Self::Unknown,
        }
    }

    /// Whether the output is for any machine, so that the driver shapes loops and accesses.
    pub fn is_portable(self) -> bool {
        self == Self::SpirvKernel
    }

    /// Whether threads run in groups that may diverge.
    pub fn is_gpu(self) -> bool {
        !matches!(self, Self::X86_64 | Self::ZOs | Self::Unknown)
    }
}

/// The data layout of a module that states only its triple.
pub fn default_layout(triple: &str) -> Option<&'static str> {
    Some(match Arch::of_triple(triple) {
        Arch::Nvptx if triple.starts_with("nvptx64") => {
            "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
        }
        Arch::Nvptx => {
            "e-p:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
        }
        Arch::Amdgpu => {
            "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32\
             -p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128\
             -v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
        }
        Arch::SpirvKernel if triple.starts_with("spirv32") => {
            "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512\
             -v1024:1024-n8:16:32:64-G1"
        }
        Arch::SpirvKernel if triple.contains("-amd-amdhsa") => {
            "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024\
             -n32:64-S32-G1-P4-A0"
        }
        Arch::SpirvKernel if triple.starts_with("spirv64-intel") => {
            "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024\
             -n8:16:32:64-G1-P9-A0"
        }
        Arch::SpirvKernel => {
            "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024\
             -n8:16:32:64-G1"
        }
        Arch::SpirvShader => {
            "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024\
             -n8:16:32:64-G10"
        }
        Arch::X86_64 if triple.ends_with("x32") => {
            "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64\
             -S128"
        }
        Arch::X86_64 => {
            "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
        }
        Arch::ZOs => "E-m:l-p1:32:32-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64",
        Arch::Unknown => return None,
    })
}
