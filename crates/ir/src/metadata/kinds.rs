//! The names under which metadata is attached, such as `!tbaa`.

/// The name of an attachment. Well-known names have the same number in every module, the one
/// that LLVM gives them; others are numbered by the module's [`Metadata`](super::Metadata).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct MetaKind(pub(super) u32);

macro_rules! fixed_kinds {
    ($($constant:ident $name:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Number { $($constant,)* }

        impl MetaKind {
            $(pub const $constant: Self = Self(Number::$constant as u32);)*

            pub(super) const FIXED: &[&str] = &[$($name,)*];

            pub(super) fn fixed(name: &[u8]) -> Option<Self> {
                match name {
                    $(name if name == $name.as_bytes() => Some(Self::$constant),)*
                    _ => None,
                }
            }
        }
    };
}

impl MetaKind {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

fixed_kinds! {
    DBG "dbg"
    TBAA "tbaa"
    PROF "prof"
    FPMATH "fpmath"
    RANGE "range"
    TBAA_STRUCT "tbaa.struct"
    INVARIANT_LOAD "invariant.load"
    ALIAS_SCOPE "alias.scope"
    NOALIAS "noalias"
    NONTEMPORAL "nontemporal"
    MEM_PARALLEL_LOOP_ACCESS "llvm.mem.parallel_loop_access"
    NONNULL "nonnull"
    DEREFERENCEABLE "dereferenceable"
    DEREFERENCEABLE_OR_NULL "dereferenceable_or_null"
    MAKE_IMPLICIT "make.implicit"
    UNPREDICTABLE "unpredictable"
    INVARIANT_GROUP "invariant.group"
    ALIGN "align"
    LOOP "llvm.loop"
    TYPE "type"
    SECTION_PREFIX "section_prefix"
    ABSOLUTE_SYMBOL "absolute_symbol"
    ASSOCIATED "associated"
    CALLEES "callees"
    IRR_LOOP "irr_loop"
    ACCESS_GROUP "llvm.access.group"
    CALLBACK "callback"
    PRESERVE_ACCESS_INDEX "llvm.preserve.access.index"
    VCALL_VISIBILITY "vcall_visibility"
    NOUNDEF "noundef"
    ANNOTATION "annotation"
    NOSANITIZE "nosanitize"
    FUNC_SANITIZE "func_sanitize"
    EXCLUDE "exclude"
    MEMPROF "memprof"
    CALLSITE "callsite"
    KCFI_TYPE "kcfi_type"
    PCSECTIONS "pcsections"
    ASSIGN_ID "DIAssignID"
    CORO_OUTSIDE_FRAME "coro.outside.frame"
    MMRA "mmra"
    NOALIAS_ADDRSPACE "noalias.addrspace"
    CALLEE_TYPE "callee_type"
    NOFREE "nofree"
    CAPTURES "captures"
    ALLOC_TOKEN "alloc_token"
    IMPLICIT_REF "implicit.ref"
}
