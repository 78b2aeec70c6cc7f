//! Where the System V ABI puts arguments and results.

use crate::inst::{RAX, RCX, RDI, RDX, RSI};
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

pub const WORD_ARGUMENTS: [u8; 6] = [RDI, RSI, RDX, RCX, 8, 9];
pub const VECTOR_ARGUMENTS: u8 = 8;
const WORD_RESULTS: [u8; 3] = [RAX, RDX, RCX];

/// What one register can hold of an argument or result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Piece {
    Word,
    /// The low word of an `i128`, which goes where the high word can follow it.
    LowWord,
    HighWord,
    Float,
    Vector(u8),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Unit(u8),
    /// At this offset among the arguments in memory.
    Stack(u32),
}

/// The bytes of the widest register in which a vector is passed.
pub fn widest_passed(features: Features) -> u8 {
    match features {
        _ if features.has(Features::AVX512F) => 64,
        _ if features.has(Features::AVX) => 32,
        _ => 16,
    }
}

/// What the arguments so far have taken.
#[derive(Clone, Copy, Default)]
pub struct Arguments {
    is_variadic: bool,
    pub words: u8,
    pub vectors: u8,
    /// Saturates, so that the caller can refuse it.
    pub stack_bytes: u32,
    pub stack_align: u32,
    is_pair_in_memory: bool,
}

impl Arguments {
    pub fn new(is_variadic: bool) -> Self {
        Self {
            is_variadic,
            ..Self::default()
        }
    }

    pub fn in_memory(&mut self, bytes: u64, align: u64) -> u32 {
        let narrow = |number: u64| number.min(1 << 30) as u32;
        let start = narrow(u64::from(self.stack_bytes).next_multiple_of(align.max(8)));
        self.stack_bytes = start + narrow(bytes).max(1).next_multiple_of(8);
        self.stack_align = self.stack_align.max(narrow(align));
        start
    }

    pub fn place(&mut self, piece: Piece) -> Place {
        let left = WORD_ARGUMENTS.len() - usize::from(self.words);
        if piece == Piece::LowWord {
            self.is_pair_in_memory = left < 2;
        }
        let (bytes, align) = match piece {
            Piece::LowWord if self.is_pair_in_memory => (8, 16),
            Piece::HighWord if self.is_pair_in_memory => (8, 8),
            Piece::Word if left == 0 => (8, 8),
            Piece::Word | Piece::LowWord | Piece::HighWord => {
                self.words += 1;
                return Place::Unit(WORD_ARGUMENTS[usize::from(self.words) - 1]);
            }
            Piece::Float if self.vectors == VECTOR_ARGUMENTS => (8, 8),
            Piece::Vector(bytes)
                if self.vectors == VECTOR_ARGUMENTS || bytes > 16 && self.is_variadic =>
            {
                (bytes, bytes)
            }
            Piece::Float | Piece::Vector(_) => {
                self.vectors += 1;
                return Place::Unit(self.vectors - 1);
            }
        };
        Place::Stack(self.in_memory(bytes.into(), align.into()))
    }
}

/// The unit of each piece of a result. `None` if the result goes through memory, whose address
/// is a hidden first argument.
pub fn result_units(pieces: &[Piece]) -> Option<SmallVec<[u8; 4]>> {
    let (mut words, mut vectors) = (WORD_RESULTS.into_iter(), 0..4);
    let unit = |piece: &Piece| match piece {
        Piece::Float => vectors.next().filter(|&unit| unit < 2),
        Piece::Vector(_) => vectors.next(),
        _ => words.next(),
    };
    pieces.iter().map(unit).collect()
}
