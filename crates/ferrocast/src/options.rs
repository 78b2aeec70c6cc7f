//! What a caller can choose.

use crate::Source;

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
}
