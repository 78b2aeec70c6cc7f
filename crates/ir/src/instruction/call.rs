//! What a call says besides its operands.

use crate::{AttributeList, Indices, Type, spelled_enum};

spelled_enum! {
    TailKind {
        None = "",
        Tail = "tail",
        MustTail = "musttail",
        NoTail = "notail",
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Convention(pub u32);

impl Convention {
    pub const C: Self = Self(0);
    pub const FAST: Self = Self(8);
    pub const PTX_KERNEL: Self = Self(71);
    pub const SPIR_FUNCTION: Self = Self(75);
    pub const SPIR_KERNEL: Self = Self(76);
    pub const AMDGPU_KERNEL: Self = Self(91);

    pub fn is_kernel(self) -> bool {
        matches!(
            self,
            Self::PTX_KERNEL | Self::SPIR_KERNEL | Self::AMDGPU_KERNEL
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct CallSite {
    pub signature: Type,
    pub attributes: AttributeList,
    pub convention: Convention,
    pub tail: TailKind,
    /// For each operand bundle, its tag (a [`crate::Symbol`]) and how many operands it has.
    pub bundles: Indices,
}

impl CallSite {
    pub fn plain(signature: Type) -> Self {
        Self {
            signature,
            attributes: AttributeList::EMPTY,
            convention: Convention::C,
            tail: TailKind::None,
            bundles: Indices::EMPTY,
        }
    }
}
