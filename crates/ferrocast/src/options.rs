//! What a caller can choose.

use crate::Source;
use ferrocast_target::Form;

/// How hard to optimize.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
pub enum Level {
    O0,
    O1,
    O2,
    #[default]
    O3,
}

/// What to write.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Emit {
    /// The target's assembly language, such as PTX.
    #[default]
    Assembly,
    /// The optimized module as text.
    LlvmIr,
    /// The optimized module as bitcode.
    LlvmBitcode,
    /// A loadable AMDGPU code object, a SPIR-V binary or an x86-64 ELF object.
    Object,
    /// The same for a linker. It differs from [`Emit::Object`] only on AMDGPU.
    Relocatable,
    /// Machine IR with register banks, as text for people to read.
    MachineIr,
}

/// The settings of one compilation. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// A triple such as `nvptx64-nvidia-cuda`, in place of the module's.
    pub target: Option<String>,
    /// A chip such as `sm_80`, in place of the one that the module's functions name.
    pub cpu: Option<String>,
    /// A list such as `+ptx88`, in place of the one that the module's functions name.
    pub features: Option<String>,
    /// A data layout, in place of the module's.
    pub data_layout: Option<String>,
    pub level: Level,
    pub emit: Emit,
    /// Modules from which only what is needed is taken, and made internal. Order does not matter.
    pub libraries: Vec<Source<'a>>,
    /// Whether a separate checker follows the register allocator.
    pub(crate) checks_registers: bool,
    /// The stage of the back end after which machine IR is written.
    pub(crate) stop_after: Option<String>,
}

impl Options<'_> {
    /// What to ask of a back end, unless the output is LLVM IR.
    pub(crate) fn form(&self) -> Option<Form<'_>> {
        Some(match self.emit {
            Emit::LlvmIr | Emit::LlvmBitcode => return None,
            Emit::Assembly => Form::Assembly,
            Emit::Object => Form::Object,
            Emit::Relocatable => Form::Relocatable,
            Emit::MachineIr => Form::MachineIr(self.stop_after.as_deref()),
        })
    }
}
