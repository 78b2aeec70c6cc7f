//! Operands.

use crate::{Const, Meta, handle};
use std::hint::select_unpredictable;

handle!(
    /// A basic block of one function.
    Block
);

/// An operand: an argument or instruction of one function, a constant, a block or metadata.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ValueKind {
    /// An argument or instruction, by its number in the body.
    Local(u32),
    Const(Const),
    Block(Block),
    Meta(Meta),
}

const TAG: u32 = 3 << 30;
const CONST: u32 = 1 << 30;
const BLOCK: u32 = 2 << 30;
const META: u32 = 3 << 30;

impl Value {
    /// Marks an empty slot of a table. It is never an operand of a finished instruction.
    pub const NONE: Self = Self(u32::MAX);
    /// Marks a slot among the operands of a body that no instruction owns.
    pub(crate) const SPARE: Self = Self(u32::MAX - 1);

    #[inline]
    pub const fn local(index: usize) -> Self {
        Self(index as u32)
    }

    /// The number of a local value. That of any other value is beyond every table of locals.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn is_local(self) -> bool {
        self.0 & TAG == 0
    }

    #[inline]
    pub const fn is_const(self) -> bool {
        self.0 & TAG == CONST
    }

    #[inline]
    pub fn as_const(self) -> Option<Const> {
        self.is_const().then_some(Const(self.0 & !TAG))
    }

    /// [`Const::FALSE`] stands in for what is no constant, which spares a branch.
    #[inline]
    pub fn const_or_false(self) -> Const {
        select_unpredictable(self.is_const(), Const(self.0 & !TAG), Const::FALSE)
    }

    #[inline]
    pub fn as_block(self) -> Option<Block> {
        (self.0 & TAG == BLOCK).then_some(Block(self.0 & !TAG))
    }

    #[inline]
    pub fn as_meta(self) -> Option<Meta> {
        (self.0 & TAG == META).then_some(Meta(self.0 & !TAG))
    }

    /// The block that this operand is known to be.
    #[inline]
    pub fn block(self) -> Block {
        debug_assert_eq!(self.0 & TAG, BLOCK);
        Block(self.0 & !TAG)
    }

    /// `None` for [`Self::NONE`].
    #[inline]
    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    #[inline]
    pub const fn kind(self) -> ValueKind {
        let index = self.0 & !TAG;
        match self.0 & TAG {
            0 => ValueKind::Local(index),
            CONST => ValueKind::Const(Const(index)),
            BLOCK => ValueKind::Block(Block(index)),
            _ => ValueKind::Meta(Meta(index)),
        }
    }
}

impl From<Const> for Value {
    #[inline]
    fn from(constant: Const) -> Self {
        Self(CONST | constant.0)
    }
}

impl From<Block> for Value {
    #[inline]
    fn from(block: Block) -> Self {
        Self(BLOCK | block.0)
    }
}

impl From<Meta> for Value {
    #[inline]
    fn from(meta: Meta) -> Self {
        Self(META | meta.0)
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kind().fmt(formatter)
    }
}
