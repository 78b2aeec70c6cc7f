//! What each instruction of `instructions.txt` looks like: operands, encoding and effects.

use ferrocast_target::x86::Features;

include!(concat!(env!("OUT_DIR"), "/forms.rs"));

pub const NO_DIGIT: u8 = 0xff;

/// Where the operands of an [`Inst`](crate::inst::Inst) go. `R` is the register field of the
/// ModRM byte, `M` its other field, which may be memory, and `V` the extra register of VEX.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shape {
    /// `R = d`, `M = b`.
    Rm,
    /// `R = d`, `V = a`, `M = b`. Without VEX, `d` is `a`.
    Rvm,
    /// The same, and `d` is `c`.
    Acc,
    /// The same as `Rvm` with a selector `c`, which is `xmm0` without VEX.
    Rvmr,
    /// `R = d`, `M = b`, `V = a`.
    Rmv,
    /// `M = d`, `R = a`.
    Mr,
    /// Memory, `V = c`, `R = a`.
    Mvr,
    /// `V = d`, `M = b`. Without VEX, `d` is `b`.
    Vm,
    /// `M = d`, which is `b`.
    M,
    /// `M = d`, only written.
    Set,
    /// `M = b`, only read.
    Use,
    /// `R = a`, `M = b`, both only read.
    Cmp,
    /// `M = b`, `R = a`, both only read.
    Pmc,
    /// Memory, `R = d`, which is `a`.
    Swap,
    /// `b` is added to the opcode.
    Plus,
    /// `R = d`, which is `c`, and memory with a vector of indices. The mask, `a` or `mask`, is lost.
    Gather,
    /// Memory with a vector of indices, `R = a`. The mask is lost.
    Scatter,
    Bare,
    Pseudo,
}

/// The kind of register in one place, and the bytes that memory in that place has.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    /// A vector of the instruction's size, halved this many times.
    Part(u8),
    /// An `xmm` register, of which this many bytes count.
    Xmm(u8),
    /// A general register of at least 32 bits, of which this many bytes count.
    Word(u8),
    /// A general register of this many bytes.
    Exact(u8),
    /// A general register of the instruction's size.
    Sized,
    Mask,
}

impl Class {
    pub fn bytes(self, size: u8) -> u8 {
        match self {
            Self::Part(halvings) => size >> halvings,
            Self::Xmm(bytes) | Self::Word(bytes) | Self::Exact(bytes) => bytes,
            Self::Sized => size,
            Self::Mask => 8,
        }
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Part(_) | Self::Xmm(_))
    }
}

pub mod note {
    pub const HAS_LEGACY: u64 = 1;
    pub const HAS_VEX: u64 = 1 << 1;
    pub const HAS_EVEX: u64 = 1 << 2;
    /// The mnemonic ends in the letter of its size.
    pub const SIZED: u64 = 1 << 3;
    /// The opcode before this one works on bytes.
    pub const BYTE: u64 = 1 << 4;
    /// It changes the flags.
    pub const FLAGS: u64 = 1 << 5;
    /// It reads the flags.
    pub const READS: u64 = 1 << 6;
    pub const COMMUTES: u64 = 1 << 7;
    /// An immediate of its size, but at most 32 bits.
    pub const IMM: u64 = 1 << 8;
    /// The opcode two after this one takes a byte for its immediate.
    pub const SHORT: u64 = 1 << 9;
    /// An immediate byte.
    pub const IB: u64 = 1 << 10;
    pub const NOMEM: u64 = 1 << 11;
    pub const ONLYMEM: u64 = 1 << 12;
    /// The count `a` is in `cl`.
    pub const CL: u64 = 1 << 13;
    /// A condition is part of the opcode.
    pub const CC: u64 = 1 << 14;
    /// It has the operand-size prefix.
    pub const WORD: u64 = 1 << 15;
    /// It stays although its results are unused, and loads do not move across it.
    pub const EFFECT: u64 = 1 << 16;
    /// The `W` bit is set: always, under EVEX only, or under VEX and EVEX.
    pub const W1: u64 = 1 << 17;
    pub const EW1: u64 = 1 << 18;
    pub const VW1: u64 = 1 << 19;
    pub const L1: u64 = 1 << 20;
    /// Its operand is written after `*`.
    pub const STAR: u64 = 1 << 21;
    /// A whole vector in memory need not be aligned, even without VEX.
    pub const UNALIGNED: u64 = 1 << 22;
    /// A short displacement counts lanes.
    pub const LANEWISE: u64 = 1 << 23;
    /// A product and sum in the order 231.
    pub const FUSED: u64 = 1 << 24;
    /// Its 256-bit form came with AVX2.
    pub const AVX2: u64 = 1 << 25;
    /// Assembly must ask for VEX by name.
    pub const VEX: u64 = 1 << 26;
    /// It has no form below 256 bits, or below 512.
    pub const WIDE: u64 = 1 << 27;
    pub const WIDEST: u64 = 1 << 28;
    /// Under EVEX, one lane in memory can stand for all.
    pub const BROADCASTS: u64 = 1 << 29;
}

pub struct Form {
    pub feature: Features,
    notes: u64,
    /// As in VEX: none, `66`, `F3`, `F2`.
    pub prefix: u8,
    /// As in VEX: none, `0F`, `0F38`, `0F3A`.
    pub map: u8,
    pub opcode: u8,
    pub digit: u8,
    pub shape: Shape,
    /// In Intel's order.
    pub classes: [Class; 3],
    /// The bytes that each bit of a write mask governs; 0 if we never give it one.
    pub lane: u8,
}

impl Form {
    #[inline]
    pub fn is(&self, any_of: u64) -> bool {
        self.notes & any_of != 0
    }

    /// The class of the operand that may be memory.
    pub fn memory_class(&self) -> Class {
        use Shape::*;
        self.classes[match self.shape {
            Rvm | Acc | Rvmr => 2,
            Rm | Rmv | Vm | Cmp => 1,
            _ => 0,
        }]
    }

    /// Whether the instruction's size is that of a vector, not of a general register.
    pub fn is_packed(&self) -> bool {
        !matches!(self.shape, Shape::Bare | Shape::Pseudo)
            && (self.classes.iter()).any(|class| matches!(class, Class::Part(_)))
    }

    pub fn uses_vectors(&self) -> bool {
        !matches!(self.shape, Shape::Bare | Shape::Pseudo)
            && self.classes.iter().any(|class| class.is_vector())
    }
}

impl Op {
    #[inline]
    pub fn form(self) -> &'static Form {
        &FORMS[self as usize]
    }

    /// The instruction this many rows further down.
    #[inline]
    pub fn plus(self, rows: usize) -> Self {
        ALL[self as usize + rows]
    }

    /// Of rows for lanes of 1, 2, 4 and 8 bytes, the one for `bytes`.
    #[inline]
    pub fn for_lane(self, bytes: u8) -> Self {
        self.plus(bytes.ilog2() as usize)
    }

    /// The mnemonic, and the one under EVEX if that is another.
    pub fn names(self) -> (&'static str, &'static str) {
        let mut words = NAMES[NAME_STARTS[self as usize].into()..].split(' ');
        (words.next().unwrap_or(""), words.next().unwrap_or(""))
    }

    /// The instructions that can stand for `llvm.x86.NAME`, the best first.
    pub fn for_intrinsic(name: &[u8]) -> impl Iterator<Item = Self> + Clone {
        let spelling = |&(start, end, _): &(u16, u16, Op)| {
            &SPELLINGS.as_bytes()[usize::from(start)..usize::from(end)]
        };
        let first = INTRINSICS.partition_point(|entry| spelling(entry) < name);
        let count = INTRINSICS[first..].partition_point(|entry| spelling(entry) == name);
        INTRINSICS[first..first + count].iter().map(|entry| entry.2)
    }
}
