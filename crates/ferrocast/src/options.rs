//! What a caller can choose.

use crate::Source;
use ferrocast_ir::parallel::Threads;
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

impl Emit {
    /// The kind that `--emit` calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "asm" => Self::Assembly,
            "obj" => Self::Object,
            "relocatable" => Self::Relocatable,
            "llvm-ir" => Self::LlvmIr,
            "llvm-bc" => Self::LlvmBitcode,
            "mir" => Self::MachineIr,
            _ => return None,
        })
    }
}

/// The settings of one compilation. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug)]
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
    /// Gives the sources' floating-point operations every fast-math flag. Libraries keep theirs.
    pub fast_math: bool,
    /// Lets the sources' products and sums be fused, as `fast_math` does too.
    pub contract: bool,
    /// Treats subnormal `float`s as zero in PTX and AMDGPU code. On the other targets the program
    /// that runs the code sets this mode.
    pub flush_to_zero: bool,
    /// Whether the sources' line information is kept, as it is by default.
    pub line_info: bool,
    /// The most threads that work on the functions of a large module: 1 by default, and 0 for one
    /// per core. The output does not depend on it.
    pub threads: usize,
    /// Whether a separate checker follows the register allocator.
    pub(crate) checks_registers: bool,
    /// The stage of the back end after which machine IR is written.
    pub(crate) stop_after: Option<String>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            target: None,
            cpu: None,
            features: None,
            data_layout: None,
            level: Level::default(),
            emit: Emit::default(),
            libraries: Vec::new(),
            fast_math: false,
            contract: false,
            flush_to_zero: false,
            line_info: true,
            threads: 1,
            checks_registers: false,
            stop_after: None,
        }
    }
}

impl Options<'_> {
    pub(crate) fn threads(&self) -> Threads {
        match self.threads {
            0 => Threads::OnePerCore,
            1 => Threads::One,
            limit => Threads::AtMost(limit),
        }
    }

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
