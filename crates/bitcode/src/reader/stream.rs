//! The container: bits, abbreviations, blocks and records.

use std::ops::Range;

use ferrocast_ir::limits;

use super::{Result, fail, malformed};
use crate::codes::{block, entry};

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Char6,
    Array,
    Blob,
}

/// A part of [`Stream::encodings`].
type Abbreviation = Range<u32>;

/// A block that is being read.
#[derive(Clone, Default)]
pub struct Scope {
    pub id: u32,
    /// In bits, like every position.
    pub end: usize,
    width: u32,
    own: Vec<Abbreviation>,
}

pub enum Entry {
    End,
    /// The stream stands at the start of its contents.
    Block(Scope),
    Record(u32),
}

#[derive(Default)]
pub struct Record {
    pub operands: Vec<u64>,
    /// In bytes.
    pub blob: Range<usize>,
    /// Where the record began.
    pub start: usize,
    /// A code, and how many operands of its records are enough for whoever reads them.
    pub brief: Option<(u32, usize)>,
}

/// Reads as zeros past the end, which whoever reads a record or a header then notices.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

impl Bits<'_> {
    /// At least 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let byte = self.at / 8;
        let word = match self.bytes.get(byte..byte + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().expect("eight bytes")),
            None => last_word(self.bytes, byte),
        };
        word >> (self.at % 8)
    }

    /// `width` is at most 32.
    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.at += width as usize;
        value
    }

    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        if chunk & more == 0 {
            return chunk;
        }
        let (mut value, mut shift) = (chunk & (more - 1), 0);
        while chunk & more != 0 {
            shift += width - 1;
            if shift >= 64 {
                self.at = self.bytes.len() * 8 + 1;
                break;
            }
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
        }
        value
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding) -> u64 {
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width.into()),
            Encoding::Variable(width) => self.variable(width.into()),
            _ => CHAR6[self.fixed(6) as usize].into(),
        }
    }

    /// A count of things that each take at least `width` bits before `end`.
    #[inline(always)]
    fn count(&mut self, width: usize, end: usize) -> Result<usize> {
        let count = self.variable(6);
        if count.saturating_mul(width as u64) > end.saturating_sub(self.at) as u64 {
            return malformed("a record is longer than its block");
        }
        Ok(count as usize)
    }

    #[inline(always)]
    fn array(&mut self, element: Encoding, end: usize, operands: &mut Vec<u64>) -> Result<()> {
        let width = match element {
            Encoding::Variable(width) | Encoding::Fixed(width) => u32::from(width),
            _ => 6,
        };
        let (start, count) = (operands.len(), self.count(width as usize, end)?);
        operands.resize(start + count, 0);
        let slots = &mut operands[start..];
        match element {
            Encoding::Variable(6) => self.fill_small(slots),
            Encoding::Variable(_) => slots.fill_with(|| self.variable(width)),
            Encoding::Fixed(9..) => slots.fill_with(|| self.fixed(width)),
            Encoding::Fixed(_) => self.fill_narrow(slots, width, |bits| bits),
            _ => self.fill_narrow(slots, 6, |bits| CHAR6[bits as usize].into()),
        }
        Ok(())
    }

    /// Fixed fields of at most eight bits, seven to a load.
    #[inline(always)]
    fn fill_narrow(&mut self, slots: &mut [u64], width: u32, decode: impl Fn(u64) -> u64) {
        for group in slots.chunks_mut(7) {
            let mut word = self.peek();
            self.at += group.len() * width as usize;
            for slot in group {
                *slot = decode(word & ((1 << width) - 1));
                word >>= width;
            }
        }
    }

    /// Steps over numbers in six-bit chunks.
    #[inline(always)]
    fn skip_small(&mut self, mut count: usize) {
        const TOP_BITS: u64 = 0o404040404040404040;
        while count > 0 {
            let (mut ends, mut length) = (!self.peek() & TOP_BITS, 54);
            while ends != 0 && count > 0 {
                count -= 1;
                length = if count == 0 {
                    ends.trailing_zeros() + 1
                } else {
                    54
                };
                ends &= ends - 1;
            }
            self.at += length as usize;
        }
    }

    /// Numbers in six-bit chunks, nine to a load, with no branch on where a number ends.
    #[inline(always)]
    fn fill_small(&mut self, slots: &mut [u64]) {
        let (mut filled, mut value, mut shift) = (0, 0, 0);
        loop {
            let mut word = self.peek();
            for _ in 0..9 {
                let Some(slot) = slots.get_mut(filled) else {
                    return;
                };
                // All ones if another chunk follows.
                let more = (word >> 5 & 1).wrapping_neg();
                *slot = value | (word & 31).wrapping_shl(shift);
                (value, shift) = (*slot & more, shift.wrapping_add(5) & more as u32);
                filled += !more as usize & 1;
                word >>= 6;
                self.at += 6;
            }
        }
    }
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    (rest.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte))
}

pub struct Stream<'a> {
    pub bits: Bits<'a>,
    encodings: Vec<Encoding>,
    /// The abbreviations that every block of a kind starts with.
    shared: [Vec<Abbreviation>; block::SYNC_SCOPES as usize + 1],
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bits: Bits { bytes, at: 32 },
            encodings: Vec::new(),
            shared: Default::default(),
        }
    }

    /// What surrounds the outermost blocks.
    pub fn file_scope(&self) -> Scope {
        Scope {
            id: u32::MAX,
            end: self.bits.bytes.len() * 8,
            width: 2,
            own: Vec::new(),
        }
    }

    pub fn skip(&mut self, scope: &Scope) {
        self.bits.at = scope.end;
    }

    /// How many more entries `scope` could hold.
    pub fn room(&self, scope: &Scope) -> usize {
        scope.end.saturating_sub(self.bits.at) / scope.width as usize
    }

    #[inline]
    pub fn next(&mut self, scope: &mut Scope, record: &mut Record) -> Result<Entry> {
        loop {
            record.start = self.bits.at;
            let entry = match self.bits.fixed(scope.width) as u32 {
                entry::END => {
                    self.bits.align();
                    Entry::End
                }
                entry::BLOCK => Entry::Block(self.header(scope)?),
                entry::DEFINITION => {
                    scope.own.push(self.definition()?);
                    continue;
                }
                id => Entry::Record(self.record(scope, id, record)?),
            };
            if self.bits.at > scope.end {
                return malformed("a block is cut short");
            }
            return Ok(entry);
        }
    }

    /// The code of the next record of a block that holds nothing else of interest.
    #[inline]
    pub fn next_record(&mut self, scope: &mut Scope, record: &mut Record) -> Result<Option<u32>> {
        loop {
            match self.next(scope, record)? {
                Entry::End => return Ok(None),
                Entry::Block(inner) => self.skip(&inner),
                Entry::Record(code) => return Ok(Some(code)),
            }
        }
    }

    /// Reads a record of `scope` again, and leaves the position as it is.
    pub fn record_at(&mut self, scope: &Scope, start: usize, record: &mut Record) -> Result<u32> {
        let resume = std::mem::replace(&mut self.bits.at, start);
        let id = self.bits.fixed(scope.width) as u32;
        let code = self.record(scope, id, record)?;
        self.bits.at = resume;
        Ok(code)
    }

    /// Enters the block of kind `id` that is said to begin at `start`, within `outer`.
    pub fn enter_at(&mut self, outer: &Scope, start: usize, id: u32) -> Result<Scope> {
        self.bits.at = start.min(outer.end);
        if self.bits.fixed(outer.width) == entry::BLOCK.into() {
            let scope = self.header(outer)?;
            if scope.id == id {
                return Ok(scope);
            }
        }
        malformed("an offset does not lead to the block that it should")
    }

    fn header(&mut self, outer: &Scope) -> Result<Scope> {
        let (id, width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.align();
        let length = self.bits.fixed(32) as usize * 32;
        if self.bits.at + length > outer.end {
            return malformed("a block is cut short");
        }
        if !(2..=32).contains(&width) {
            return malformed("a block has an impossible width of codes");
        }
        Ok(Scope {
            id: u32::try_from(id).unwrap_or(u32::MAX),
            end: self.bits.at + length,
            width: width as u32,
            own: Vec::new(),
        })
    }

    #[inline]
    fn record(&mut self, scope: &Scope, id: u32, record: &mut Record) -> Result<u32> {
        // A copy stays in registers.
        let mut bits = self.bits;
        let operands = &mut record.operands;
        operands.clear();
        record.blob = 0..0;
        let code;
        if id == entry::RECORD {
            code = bits.variable(6);
            let count = bits.count(6, scope.end)?;
            let brief = record.brief.filter(|brief| u64::from(brief.0) == code);
            let kept = brief.map_or(count, |brief| brief.1.min(count));
            operands.resize(kept, 0);
            bits.fill_small(operands);
            bits.skip_small(count - kept);
        } else {
            let shared = (self.shared.get(scope.id as usize)).map_or(&[][..], Vec::as_slice);
            let index = id.wrapping_sub(entry::FIRST_ABBREVIATION) as usize;
            let found = (shared.get(index)).or_else(|| scope.own.get(index - shared.len()));
            let Some(range) = found else {
                return malformed("a record uses an abbreviation that is not defined");
            };
            let encodings = &self.encodings[range.start as usize..range.end as usize];
            code = bits.scalar(encodings[0]);
            for &encoding in &encodings[1..] {
                match encoding {
                    Encoding::Array => {
                        bits.array(encodings[encodings.len() - 1], scope.end, operands)?;
                        break;
                    }
                    Encoding::Blob => {
                        let length = bits.count(8, scope.end)?;
                        bits.align();
                        record.blob = bits.at / 8..bits.at / 8 + length;
                        bits.at += length * 8;
                        bits.align();
                    }
                    _ => operands.push(bits.scalar(encoding)),
                }
            }
        }
        self.bits = bits;
        Ok(u32::try_from(code).unwrap_or(u32::MAX))
    }

    fn definition(&mut self) -> Result<Abbreviation> {
        let (start, count) = (self.encodings.len(), self.bits.variable(5));
        if count > limits::ABBREVIATION {
            let what = "the number of operands in an abbreviation";
            return fail(limits::exceeded(what, limits::ABBREVIATION));
        }
        for _ in 0..count {
            let encoding = self.encoding()?;
            self.encodings.push(encoding);
        }
        use Encoding::*;
        let scalars = match &self.encodings[start..] {
            [scalars @ .., Array, Fixed(_) | Variable(_) | Char6] | [scalars @ .., Blob] => scalars,
            scalars => scalars,
        };
        if scalars.is_empty() || scalars.iter().any(|part| matches!(part, Array | Blob)) {
            return malformed("an abbreviation has an impossible shape");
        }
        Ok(start as u32..self.encodings.len() as u32)
    }

    fn encoding(&mut self) -> Result<Encoding> {
        if self.bits.fixed(1) == 1 {
            return Ok(Encoding::Literal(self.bits.variable(8)));
        }
        Ok(match self.bits.fixed(3) {
            kind @ (1 | 2) => match (kind, self.bits.variable(5)) {
                (_, 0) => Encoding::Literal(0),
                (1, width @ ..=32) => Encoding::Fixed(width as u8),
                (_, width @ 2..=32) => Encoding::Variable(width as u8),
                _ => return malformed("an abbreviation has an impossible width"),
            },
            3 => Encoding::Array,
            4 => Encoding::Char6,
            5 => Encoding::Blob,
            _ => return malformed("an abbreviation has an unknown encoding"),
        })
    }

    /// Reads the block that defines abbreviations for other blocks.
    pub fn block_info(&mut self, scope: &Scope, record: &mut Record) -> Result<()> {
        const SET_BLOCK: u32 = 1;
        let mut subject = usize::MAX;
        while self.bits.at < scope.end {
            match self.bits.fixed(scope.width) as u32 {
                entry::END => break,
                entry::DEFINITION => {
                    let abbreviation = self.definition()?;
                    if let Some(list) = self.shared.get_mut(subject) {
                        list.push(abbreviation);
                    }
                }
                id => {
                    if self.record(scope, id, record)? == SET_BLOCK {
                        subject = record.fields().index()?;
                    }
                }
            }
        }
        self.skip(scope);
        Ok(())
    }
}

#[test]
fn skipping_numbers_ends_where_reading_them_does() {
    let bytes = Vec::from_iter((0..400u32).map(|at| (at.wrapping_mul(0x9e37_79b9) >> 13) as u8));
    for count in 0..100 {
        let (bytes, at) = (&bytes[..], count % 8);
        let (mut read, mut skipped) = (Bits { bytes, at }, Bits { bytes, at });
        read.fill_small(&mut vec![0; count]);
        skipped.skip_small(count);
        assert_eq!(skipped.at, read.at);
    }
}
