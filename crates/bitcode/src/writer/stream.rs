//! Packs blocks and records into bits.

use crate::codes::entry;

/// The width of entry codes in every block.
pub const WIDTH: u32 = 3;

pub struct Stream {
    words: Vec<u32>,
    /// The bits that do not yet fill a word, and how many they are.
    partial: u64,
    used: u32,
    /// The width of entry codes outside every open block.
    outer_width: u32,
    /// Where the contents of each open block begin.
    open: Vec<usize>,
}

impl Stream {
    pub fn new(outer_width: u32) -> Self {
        Self {
            words: Vec::new(),
            partial: 0,
            used: 0,
            outer_width,
            open: Vec::new(),
        }
    }

    /// `width` is at most 32.
    #[inline]
    pub fn fixed(&mut self, value: u64, width: u32) {
        self.partial |= value << self.used;
        self.used += width;
        if self.used >= 32 {
            self.words.push(self.partial as u32);
            (self.partial, self.used) = (self.partial >> 32, self.used - 32);
        }
    }

    #[inline]
    pub fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, (32 - self.used) % 32);
    }

    #[inline]
    fn entry(&mut self, code: u32) {
        let is_outside = self.open.is_empty();
        self.fixed(
            code.into(),
            if is_outside { self.outer_width } else { WIDTH },
        );
    }

    pub fn enter(&mut self, block: u32) {
        self.entry(entry::BLOCK);
        self.variable(block.into(), 8);
        self.variable(WIDTH.into(), 4);
        self.align();
        self.words.push(0);
        self.open.push(self.words.len());
    }

    pub fn leave(&mut self) {
        self.entry(entry::END);
        self.align();
        let start = self.open.pop().expect("a block is open");
        self.words[start - 1] = (self.words.len() - start) as u32;
    }

    pub fn record(&mut self, code: u32, operands: &[u64]) {
        self.text(code, operands, &[]);
    }

    /// A record that ends in characters.
    pub fn text(&mut self, code: u32, operands: &[u64], text: &[u8]) {
        self.entry(entry::RECORD);
        self.variable(code.into(), 6);
        self.variable((operands.len() + text.len()) as u64, 6);
        for &operand in operands {
            self.variable(operand, 6);
        }
        for &byte in text {
            self.variable(byte.into(), 6);
        }
    }

    /// A record that ends in raw bytes. That takes an abbreviation, so a block may have only one.
    pub fn blob(&mut self, code: u32, operands: &[u64], bytes: &[u8]) {
        const BLOB: u64 = 5;
        self.entry(entry::DEFINITION);
        self.variable(operands.len() as u64 + 2, 5);
        for &literal in [code.into()].iter().chain(operands) {
            self.fixed(1, 1);
            self.variable(literal, 8);
        }
        self.fixed(BLOB << 1, 4);
        self.entry(entry::FIRST_ABBREVIATION);
        self.variable(bytes.len() as u64, 6);
        self.align();
        bytes.iter().for_each(|&byte| self.fixed(byte.into(), 8));
        self.align();
    }

    /// Continues with what `other` holds. This stream must have just left a block.
    pub fn append(&mut self, other: Self) {
        debug_assert_eq!(self.used, 0);
        self.words.extend(other.words);
        (self.partial, self.used) = (other.partial, other.used);
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.align();
        self.words.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}
