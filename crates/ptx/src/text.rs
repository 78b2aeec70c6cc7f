//! The buffer that PTX is written to.

#[derive(Default)]
pub struct Text(pub Vec<u8>);

impl Text {
    /// The longest piece takes in the others, so that it never exists twice.
    pub fn join(mut pieces: Vec<Self>) -> Vec<u8> {
        let length = |pieces: &[Self]| pieces.iter().map(|piece| piece.0.len()).sum::<usize>();
        let longest = (0..pieces.len())
            .max_by_key(|&at| pieces[at].0.len())
            .unwrap_or(0);
        let mut whole = std::mem::take(&mut pieces[longest].0);
        let (own, before) = (whole.len(), length(&pieces[..longest]));
        whole.reserve_exact(length(&pieces));
        whole.resize(before + own, 0);
        whole.copy_within(..own, before);
        let mut at = 0;
        for Self(piece) in &pieces[..longest] {
            whole[at..at + piece.len()].copy_from_slice(piece);
            at += piece.len();
        }
        pieces[longest..]
            .iter()
            .for_each(|piece| whole.extend(&piece.0));
        whole
    }

    #[inline]
    pub fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(number))
    }

    /// A register's name. Most are short enough to be made in one word, which spares two copies.
    #[inline]
    pub fn numbered(&mut self, prefix: &str, number: u32) {
        if number >= 10_000 || prefix.len() > 4 {
            self.put(prefix).number(number);
            return;
        }
        let digits = [
            number / 1000,
            number / 100 % 10,
            number / 10 % 10,
            number % 10,
        ];
        let digits = u32::from_le_bytes(digits.map(|digit| digit as u8));
        let zeros = (digits.trailing_zeros() / 8).min(3);
        let digits = u64::from((digits | 0x3030_3030) >> (8 * zeros));
        let word = (prefix.bytes().rev()).fold(digits, |word, byte| word << 8 | u64::from(byte));
        let length = self.0.len() + prefix.len() + 4 - zeros as usize;
        self.0.extend(word.to_le_bytes());
        self.0.truncate(length);
    }

    pub fn hexadecimal(&mut self, number: u64, digits: u32) -> &mut Self {
        let digit = |at: u32| b"0123456789ABCDEF"[(number >> (at * 4)) as usize & 15];
        self.0.extend((0..digits).rev().map(digit));
        self
    }

    /// What follows a name or register to move it by some bytes.
    #[inline]
    pub fn offset(&mut self, bytes: i64) -> &mut Self {
        if bytes == 0 {
            self
        } else {
            self.put("+").number(bytes)
        }
    }

    /// A string literal. PTX is ASCII, and no byte may end the string or its line.
    pub fn quoted(&mut self, bytes: &[u8]) -> &mut Self {
        self.put("\"");
        for &byte in bytes {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => self.put([byte]),
                _ => self.put([
                    b'\\',
                    b'0' + (byte >> 6),
                    b'0' + (byte >> 3 & 7),
                    b'0' + (byte & 7),
                ]),
            };
        }
        self.put("\"")
    }
}
