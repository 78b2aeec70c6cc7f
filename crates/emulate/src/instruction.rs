//! The decoded form of an instruction.

use crate::convert::Conversion;
use crate::float::{FloatMode, FloatOp};
use crate::integer::IntegerOp;
use crate::matrix::Product;
use crate::types::{Space, Type};
use smallvec::SmallVec;

/// A cell of a frame. Registers, literals and addresses of variables all have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

impl Slot {
    pub const ZERO: Self = Self(0);
    pub const TRUE: Self = Self::ZERO.negated();
    pub const SINK: Self = Self(2);

    pub fn new(index: usize) -> Self {
        Self((index as u32) << 1)
    }

    pub const fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }

    pub fn index(self) -> usize {
        (self.0 >> 1) as usize
    }

    pub fn read(self, cells: &[u64]) -> u64 {
        cells[self.index()] ^ u64::from(self.0 & 1)
    }
}

/// A cell, cut to its register's width, plus a displacement.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub space: Space,
    pub base: Slot,
    pub base_bits: u8,
    pub offset: i64,
}

pub struct Instruction {
    pub op: Op,
    pub ty: Type,
    pub guard: Slot,
    pub outputs: SmallVec<[Slot; 4]>,
    pub inputs: SmallVec<[Slot; 4]>,
    pub line: u32,
}

pub enum Op {
    /// Fences and hints, which change nothing when threads take turns.
    Nothing,
    Move,
    Pack,
    Unpack,
    Integer(IntegerOp),
    Float(FloatOp, FloatMode),
    Convert(Conversion),
    /// `setp`, or `set` with the bits that stand for true in one lane of `result`.
    Compare {
        test: Comparison,
        result: Option<(Type, u64)>,
    },
    Select,
    SelectBySign {
        by: Type,
        flush: bool,
    },
    ToGeneric(Space),
    FromGeneric(Space),
    IsInSpace(Space),
    Load {
        from: Address,
        polls: bool,
    },
    Store(Address),
    Atomic(AtomicOp, Address),
    CopyAsync {
        to: Address,
        from: Address,
    },
    CommitCopies,
    WaitForCopies {
        commit: bool,
    },
    Allocate,
    SaveStack,
    RestoreStack,
    Branch(u32),
    BranchIndexed(u32),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Barrier(Barrier),
    /// The last input is the mask of the lanes that take part.
    Warp(WarpOp),
}

/// The orderings that make a comparison true, and how its outcome joins a third operand.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub holds: u8,
    pub flush: bool,
    pub join: Logic,
}

impl Comparison {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
}

impl Logic {
    pub const NAMES: [(&str, Self); 3] = [("and", Self::And), ("or", Self::Or), ("xor", Self::Xor)];

    pub fn apply(self, a: u64, b: u64) -> u64 {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicOp {
    Logic(Logic),
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    Exchange,
    CompareExchange,
}

/// Where an argument or result of a call is kept.
#[derive(Clone, Copy)]
pub enum Passed {
    Cell(Slot),
    Frame { offset: u64, size: u64 },
}

pub struct Call {
    pub callee: Slot,
    pub arguments: Vec<Passed>,
    pub results: Vec<Passed>,
}

/// The inputs are the barrier's number, a thread count (0 for all) and a predicate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy)]
pub enum WarpOp {
    Sync,
    ActiveMask,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(AtomicOp),
    Elect,
    LoadMatrix { from: Address, transposed: bool },
    StoreMatrix { to: Address, transposed: bool },
    Product(Product),
}
