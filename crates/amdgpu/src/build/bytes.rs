//! Moves bytes and halves within registers.

use super::{Builder, REUSE_DISTANCE, Shift, Word, ZERO};
use ferrocast_gcn::Op::*;
use smallvec::SmallVec;

/// A word and the index of one of its bytes.
pub type Byte = (Word, u8);

/// How a register's bits follow from those of others.
#[derive(Clone, Copy)]
pub enum Makeup {
    /// Another word, moved right by so many bits.
    Shifted(Word, u32),
    /// The same, with zeros from the register's width on.
    Field(Word, u32),
    /// It is the sign extension of its own low bits.
    Signed(u32),
    Bytes([Byte; 4]),
}

/// The selector of `v_perm_b32` that gives a zero.
const ZERO_BYTE: u32 = 0x0c;

impl Builder<'_> {
    pub(super) fn note(&mut self, word: Word, makeup: Makeup) {
        self.makeups
            .extend(word.reg().map(|reg| (reg, (makeup, self.clock))));
    }

    pub(super) fn makeup(&self, word: Word) -> Option<Makeup> {
        let &(makeup, made) = self.makeups.get(&word.reg()?)?;
        (self.clock - made < 8 * REUSE_DISTANCE || matches!(makeup, Makeup::Signed(_)))
            .then_some(makeup)
    }

    pub fn note_signed(&mut self, word: Word, bits: u32) {
        self.note(word, Makeup::Signed(bits));
    }

    /// Where a byte of a word first was.
    pub fn byte(&self, word: Word, at: u8) -> Byte {
        let start = u32::from(at) * 8;
        match (word, self.makeup(word)) {
            (Word::Constant(bits), _) => ((bits >> start & 0xff).into(), 0),
            _ if self.width(word) <= start => (ZERO, 0),
            (_, Some(Makeup::Bytes(bytes))) => bytes[usize::from(at)],
            (_, Some(Makeup::Shifted(source, by))) if by % 8 == 0 => (source, at + (by / 8) as u8),
            (_, Some(Makeup::Field(source, by)))
                if by % 8 == 0 && start + 8 <= self.width(word) =>
            {
                (source, at + (by / 8) as u8)
            }
            _ => (word, at),
        }
    }

    /// A word that has this half of `word` as one of its own, and whether that is the high one.
    pub fn half(&self, word: Word, high: bool) -> (Word, bool) {
        let first = 2 * u8::from(high);
        match (self.byte(word, first), self.byte(word, first + 1)) {
            ((source @ (Word::Scalar(_) | Word::Vector(_)), at @ (0 | 2)), second)
                if second == (source, at + 1) =>
            {
                (source, at == 2)
            }
            _ => (word, high),
        }
    }

    /// A lane of `size` bytes, with anything above it.
    pub fn lane(&mut self, word: Word, lane: u8, size: u8) -> Word {
        let (source, start) = self.byte(word, lane * size);
        match source.reg().is_some()
            && (1..size).all(|at| self.byte(word, lane * size + at) == (source, start + at))
        {
            true => self.shift(Shift::Right, source, (u32::from(start) * 8).into()),
            false => self.shift(Shift::Right, word, u32::from(lane * size * 8).into()),
        }
    }

    /// Packs lanes of one or two bytes, from the low end.
    pub fn pack(&mut self, lanes: &[Word], size: u8) -> Word {
        let byte = |at: u8| {
            lanes
                .get(usize::from(at / size))
                .map_or((Word::Undefined, 0), |&lane| self.byte(lane, at % size))
        };
        self.gather([0, 1, 2, 3].map(byte))
    }

    pub fn swap_bytes(&mut self, word: Word) -> Word {
        match word {
            Word::Scalar(_) => self.op(v_perm_b32, &[ZERO, word, 0x0001_0203.into()]),
            _ => self.gather([3, 2, 1, 0].map(|at| self.byte(word, at))),
        }
    }

    pub fn gather(&mut self, bytes: [Byte; 4]) -> Word {
        let (mut sources, mut known) = (SmallVec::<[Word; 4]>::new(), 0);
        for (at, &(word, _)) in bytes.iter().enumerate() {
            match word.constant() {
                Some(byte) => known |= byte << (8 * at),
                None if !sources.contains(&word) => sources.push(word),
                None => {}
            }
        }
        let is_in_place = |(at, byte): (u8, &Byte)| {
            byte.0 == Word::Undefined
                || *byte == self.byte(sources[0], at)
                || *byte == (sources[0], at)
        };
        match sources[..] {
            [] => return known.into(),
            [only] if (0..).zip(&bytes).all(is_in_place) => return only,
            _ => {}
        }
        let mut result = known.into();
        if sources.iter().any(|word| word.is_vector()) {
            for pair in sources.chunks(2) {
                let part = self.permute(pair[pair.len() - 1], pair[0], &bytes);
                result = self.or(result, part);
            }
        } else {
            result = self.gather_scalars(&bytes, result);
        }
        self.note(result, Makeup::Bytes(bytes));
        result
    }

    /// Those of the bytes that are in two words, with zeros for the others.
    fn permute(&mut self, high: Word, low: Word, bytes: &[Byte; 4]) -> Word {
        let pick = |&(word, at): &Byte| match word {
            _ if word == low => u32::from(at),
            _ if word == high => u32::from(at) + 4,
            _ => ZERO_BYTE,
        };
        match bytes
            .iter()
            .rev()
            .fold(0, |all, byte| all << 8 | pick(byte))
        {
            0x0c0c_0302 => self.op(v_lshrrev_b32, &[16.into(), low]),
            0x0100_0c0c => self.op(v_lshlrev_b32, &[16.into(), low]),
            0x0504_0302 => self.op(v_alignbit_b32, &[high, low, 16.into()]),
            0x0504_0100 if self.width(low) <= 16 => self.op(v_lshl_or_b32, &[high, 16.into(), low]),
            selector => self.op(v_perm_b32, &[high, low, selector.into()]),
        }
    }

    fn gather_scalars(&mut self, bytes: &[Byte; 4], mut result: Word) -> Word {
        if let [
            (low, first @ (0 | 2)),
            second,
            (high, third @ (0 | 2)),
            fourth,
        ] = *bytes
            && [second, fourth] == [(low, first + 1), (high, third + 1)]
        {
            let low = self.shift(Shift::Right, low, (u32::from(first) * 8).into());
            return self.op(
                if third == 0 {
                    s_pack_ll_b32_b16
                } else {
                    s_pack_lh_b32_b16
                },
                &[low, high],
            );
        }
        let mut position = 0;
        for run in bytes.chunk_by(|a, b| *b == (a.0, a.1 + 1)) {
            let bits = run.len() as u32 * 8;
            if run[0].0.constant().is_none() {
                let field = self.shift(Shift::Right, run[0].0, (u32::from(run[0].1) * 8).into());
                let field = if position + bits < 32 {
                    self.extend(field, bits, false)
                } else {
                    field
                };
                let field = self.shift(Shift::Left, field, position.into());
                result = self.or(result, field);
            }
            position += bits;
        }
        result
    }
}
