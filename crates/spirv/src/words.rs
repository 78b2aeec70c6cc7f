//! Instructions as the words of the binary form.

use ferrocast_ir::short;
use smallvec::SmallVec;
use spirv::Op;

/// A result's number. 0 is none.
pub type Id = u32;

pub type Operands = SmallVec<[u32; 16]>;

/// An instruction counts its words in 16 bits.
pub const MOST_WORDS: usize = 0xffff;

/// A run of instructions.
#[derive(Default)]
pub struct Section {
    pub words: Vec<u32>,
    pub has_overflowed: bool,
}

impl Section {
    #[inline]
    pub fn put(&mut self, op: Op, operands: &[u32]) {
        self.put_both(op, operands, &[]);
    }

    #[inline]
    pub fn put_both(&mut self, op: Op, first: &[u32], rest: &[u32]) {
        let length = 1 + first.len() + rest.len();
        self.has_overflowed |= length > MOST_WORDS;
        self.words.reserve(length);
        self.words.push((length as u32) << 16 | op as u32);
        short::extend(&mut self.words, first);
        short::extend(&mut self.words, rest);
    }
}

/// A literal string, which ends in at least one zero byte.
pub fn string(text: &[u8]) -> Operands {
    let word = |bytes: &[u8]| {
        bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u32::from(byte))
    };
    let mut words: Operands = text.chunks(4).map(word).collect();
    words.resize(text.len() / 4 + 1, 0);
    words
}

/// Each instruction's opcode and operands.
pub fn instructions(mut words: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    std::iter::from_fn(move || {
        let first = *words.first()?;
        let own = words.split_off(..first as usize >> 16)?;
        Some((Op::from_u32(first & 0xffff)?, &own[1..]))
    })
}

pub fn to_bytes(sections: &[Vec<u32>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(sections.iter().map(Vec::len).sum());
    for section in sections {
        bytes.extend(section.iter().map(|word| word.to_le_bytes()));
    }
    bytes.into_flattened()
}
