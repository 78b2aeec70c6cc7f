//! The record of one instruction.

mod access;
mod call;
mod flags;
mod op;
mod predicates;

pub use access::*;
pub use call::*;
pub use flags::*;
pub use op::*;
pub use predicates::*;

use crate::{Attachments, Indices, Meta, Origin, Type};

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    /// A predicate, or an alignment as a power of two; see [`Op`].
    pub detail: u8,
    pub flags: Flags,
    /// The result's type.
    pub ty: Type,
    /// A type, path, mask, access or call site; see [`Op`].
    pub aux: u32,
    /// With the next field, where the body keeps the operands. Only the body sets them.
    pub first_operand: u32,
    pub operand_count: u32,
    /// The `!dbg` location.
    pub location: Meta,
    /// All other metadata.
    pub attachments: Attachments,
    pub origin: Origin,
}

const _: () = assert!(size_of::<Inst>() == 32);

impl Inst {
    /// In the `detail` of an alloca, above the alignment.
    pub const IN_ALLOCA: u8 = 1 << 6;
    /// In the `detail` of an alloca, above the alignment.
    pub const SWIFT_ERROR: u8 = 1 << 7;

    #[inline]
    pub const fn new(op: Op, ty: Type) -> Self {
        Self {
            op,
            detail: 0,
            flags: Flags::NONE,
            ty,
            aux: 0,
            first_operand: 0,
            operand_count: 0,
            location: Meta::NONE,
            attachments: Attachments::NONE,
            origin: Origin::UNKNOWN,
        }
    }

    #[inline]
    pub const fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    #[inline]
    pub const fn with_detail(self, detail: u8) -> Self {
        Self { detail, ..self }
    }

    #[inline]
    pub const fn with_aux(self, aux: u32) -> Self {
        Self { aux, ..self }
    }

    /// With an alignment in bytes, which is a power of two.
    #[inline]
    pub const fn with_align(self, bytes: u64) -> Self {
        self.with_detail(bytes.trailing_zeros() as u8)
    }

    /// With the source position of `other`.
    #[inline]
    pub const fn at(self, other: &Self) -> Self {
        Self {
            location: other.location,
            origin: other.origin,
            ..self
        }
    }

    /// The alignment in bytes of an alloca or memory access.
    #[inline]
    pub const fn align(&self) -> u64 {
        1 << (self.detail & 63)
    }

    #[inline]
    pub const fn access(&self) -> Access {
        Access::unpack(self.aux)
    }

    /// Whether this is a load or store that is neither volatile nor atomic.
    #[inline]
    pub fn is_plain_access(&self) -> bool {
        matches!(self.op, Op::Load | Op::Store) && self.aux == 0
    }

    #[inline]
    pub const fn int_predicate(&self) -> IntPredicate {
        IntPredicate::ALL[self.detail as usize]
    }

    #[inline]
    pub const fn float_predicate(&self) -> FloatPredicate {
        FloatPredicate::ALL[self.detail as usize]
    }

    /// The allocated type of an alloca, or the source element type of a `getelementptr`.
    #[inline]
    pub const fn element_type(&self) -> Type {
        Type(self.aux)
    }

    /// The path of an aggregate operation, or the mask of a shuffle.
    #[inline]
    pub const fn indices(&self) -> Indices {
        Indices(self.aux)
    }
}
