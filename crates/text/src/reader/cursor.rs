//! The lexical layer. There is no token stream: the grammar asks for what it expects next.
//!
//! Between calls the cursor rests on the first byte of a token, or at the end of the source.

use std::borrow::Cow;

/// A complaint about the byte at `offset`.
pub(crate) struct Error {
    pub offset: usize,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Box<Error>>;

#[cold]
pub(crate) fn fail_at<T>(offset: usize, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Error {
        offset,
        message: message.into(),
    }))
}

/// What follows `%`, `@` or `$`, or precedes the colon of a label.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Text(text) => write!(out, "{}", String::from_utf8_lossy(text)),
        }
    }
}

const SPACE: u8 = 1;
/// Letters, digits and `_`.
const WORD: u8 = 2;
/// Those of `WORD`, and `-`, `$` and `.`.
const NAME: u8 = 4;
/// Begins a comment, or may.
const COMMENT: u8 = 8;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b' ' | b'\t' | b'\r' | b'\n' => SPACE,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => WORD | NAME,
            b'-' | b'$' | b'.' => NAME,
            b';' | b'/' => COMMENT,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
fn is(byte: u8, class: u8) -> bool {
    CLASSES[byte as usize] & class != 0
}

/// Whether `byte` may stand in a name without quotes.
pub(crate) fn is_name_byte(byte: u8) -> bool {
    is(byte, NAME)
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub source: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let mut cursor = Self { source, at: 0 };
        cursor.advance(if source.starts_with("\u{feff}".as_bytes()) {
            3
        } else {
            0
        });
        cursor
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.source.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.source[self.at..]
    }

    /// Zero past the end.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.source.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline(always)]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.byte(self.at + ahead)
    }

    /// Steps over `length` bytes and the space after them.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        let mut at = self.at + length;
        at += usize::from(self.byte(at) == b' ');
        self.at = if is(self.byte(at), SPACE | COMMENT) {
            self.after_space(at)
        } else {
            at
        };
    }

    fn after_space(&self, mut at: usize) -> usize {
        if let Some(&[b'\n', b' ', b' ', next]) = self.source.get(at..at + 4)
            && !is(next, SPACE | COMMENT)
        {
            return at + 3;
        }
        loop {
            at = self.run_end(at, SPACE);
            let rest = &self.source[at..];
            at += match rest {
                [b';', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'/', b'*', body @ ..] => match memchr::memmem::find(body, b"*/") {
                    Some(length) => length + 4,
                    None => return at,
                },
                _ => return at,
            };
        }
    }

    #[inline(always)]
    fn run_end(&self, mut at: usize, class: u8) -> usize {
        while is(self.byte(at), class) {
            at += 1;
        }
        at
    }

    #[cold]
    pub fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        fail_at(self.at, message)
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let length = (self.run_end(self.at + 1, NAME) - self.at).min(40);
        match self.rest().get(..length) {
            Some(token) => self.fail(format!("expected {what}, found `{}`", token.escape_ascii())),
            None => self.fail(format!("expected {what}, found the end of the file")),
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) {
            Ok(())
        } else {
            self.expected_byte(byte)
        }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Result<()> {
        self.expected(&format!("`{}`", byte as char))
    }

    /// The keyword at the cursor. It is empty if there is none, or if it is really a label.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        let end = self.run_end(self.at, WORD);
        let next = self.byte(end);
        if (next == b':' || is(next, NAME)) && self.byte(self.run_end(end, NAME)) == b':' {
            return &[];
        }
        &self.source[self.at..end]
    }

    #[inline(always)]
    pub fn at_word(&self, word: &str) -> bool {
        let next = self.peek_at(word.len());
        self.rest().starts_with(word.as_bytes()) && !is(next, NAME) && next != b':'
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            self.expected(&format!("`{word}`"))
        }
    }

    /// Steps over the keyword at the cursor if `meaning` knows it.
    #[inline(always)]
    pub fn eat_known<T>(&mut self, meaning: impl FnOnce(&'a [u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let found = meaning(word)?;
        self.advance(word.len());
        Some(found)
    }

    pub fn expect_known<T>(
        &mut self,
        what: &str,
        meaning: impl FnOnce(&'a [u8]) -> Option<T>,
    ) -> Result<T> {
        self.eat_known(meaning)
            .map_or_else(|| self.expected(what), Ok)
    }

    /// Steps over `text`, which is punctuation.
    #[inline(always)]
    pub fn eat_text(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text.as_bytes());
        if found {
            self.advance(text.len());
        }
        found
    }

    /// Steps over `word:` and returns the word.
    #[inline]
    pub fn eat_field(&mut self) -> Option<&'a [u8]> {
        let end = self.run_end(self.at, WORD);
        let word = &self.source[self.at..end];
        if word.is_empty() || self.byte(end) != b':' {
            return None;
        }
        self.advance(word.len() + 1);
        Some(word)
    }

    /// Steps over a block's label and its colon.
    pub fn eat_label(&mut self) -> Result<Option<Name<'a>>> {
        let end = match self.peek() {
            b'"' => self.at + self.string_length()?,
            _ => self.run_end(self.at, NAME),
        };
        if end == self.at || self.byte(end) != b':' {
            return Ok(None);
        }
        let text = &self.source[self.at..end];
        let name = if text[0] == b'"' || text.iter().all(u8::is_ascii_digit) {
            self.name(0)?
        } else {
            self.advance(text.len());
            Name::Text(text.into())
        };
        self.advance(1);
        Ok(Some(name))
    }

    /// The digits from `start` on as a number, and where they end. Overflow gives `None`.
    #[inline(always)]
    pub fn digits(&self, start: usize) -> (Option<u64>, usize) {
        let (mut value, mut end) = (0u64, start);
        while let digit @ 0..=9 = self.byte(end).wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            end += 1;
        }
        match end - start {
            0 => (None, end),
            1..=19 => (Some(value), end),
            _ => (
                str::from_utf8(&self.source[start..end])
                    .ok()
                    .and_then(|text| text.parse().ok()),
                end,
            ),
        }
    }

    #[inline(always)]
    pub fn u64(&mut self) -> Result<u64> {
        match self.digits(self.at) {
            (Some(value), end)
                if !is(self.byte(end), WORD) || self.byte(end) == b'x' && value != 0 =>
            {
                self.advance(end - self.at);
                Ok(value)
            }
            _ => self.unusual_u64(),
        }
    }

    #[cold]
    fn unusual_u64(&mut self) -> Result<u64> {
        let hexadecimal = |word: &[u8]| {
            u64::from_str_radix(str::from_utf8(word.strip_prefix(b"u0x")?).ok()?, 16).ok()
        };
        self.expect_known("an unsigned 64-bit number", hexadecimal)
    }

    /// A number that is at most `largest`.
    #[inline(always)]
    pub fn at_most(&mut self, largest: u64) -> Result<u64> {
        let start = self.at;
        match self.u64()? {
            value if value <= largest => Ok(value),
            _ => fail_at(start, format!("this number may be at most {largest}")),
        }
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Result<u32> {
        Ok(self.at_most(u32::MAX.into())? as u32)
    }

    pub fn i64(&mut self) -> Result<i64> {
        if self.peek() != b'-' {
            return Ok(self.at_most(i64::MAX as u64)? as i64);
        }
        self.at += 1;
        Ok((self.at_most(1 << 63)? as i64).wrapping_neg())
    }

    /// The bytes of a number in any of its spellings.
    pub fn peek_number(&self) -> &'a [u8] {
        let mut end = self.at;
        while is(self.byte(end), NAME) || self.byte(end) == b'+' {
            end += 1;
        }
        &self.source[self.at..end]
    }

    /// The number after a sigil such as `!` or `#`.
    #[inline(always)]
    pub fn sigil_number(&mut self) -> Result<u32> {
        match self.digits(self.at + 1) {
            (Some(value), end) if value < u32::MAX.into() => {
                self.advance(end - self.at);
                Ok(value as u32)
            }
            _ => self.expected("a number below 4294967295"),
        }
    }

    /// The name that begins `skip` bytes ahead, after its sigil.
    #[inline(always)]
    pub fn name(&mut self, skip: usize) -> Result<Name<'a>> {
        let start = self.at + skip;
        match self.byte(start) {
            b'0'..=b'9' => match self.digits(start) {
                (Some(value), end) if value < u32::MAX.into() => {
                    self.advance(end - self.at);
                    Ok(Name::Number(value as u32))
                }
                _ => self.expected("a number below 4294967295"),
            },
            b'"' => self.quoted_name(start),
            first if is(first, NAME) => {
                let end = self.run_end(start + 1, NAME);
                self.advance(end - self.at);
                Ok(Name::Text(self.source[start..end].into()))
            }
            _ => self.expected("a name"),
        }
    }

    fn quoted_name(&mut self, start: usize) -> Result<Name<'a>> {
        let inner = &self.source[start + 1..];
        let length = (inner.iter()).position(|byte| matches!(byte, b'"' | b'\\' | 0));
        self.at = start;
        if let Some(length) = length.filter(|&length| inner[length] == b'"') {
            self.advance(length + 2);
            return Ok(Name::Text(inner[..length].into()));
        }
        let text = self.string()?;
        if text.contains(&0) {
            return fail_at(start, "a name may not contain a zero byte");
        }
        Ok(Name::Text(text))
    }

    /// Whether the cursor is at `!name`, as opposed to `!0`, `!{` or `!"text"`.
    #[inline(always)]
    pub fn at_metadata_name(&self) -> bool {
        let first = self.peek_at(1);
        self.peek() == b'!' && (is(first, NAME) && !first.is_ascii_digit() || first == b'\\')
    }

    pub fn metadata_name(&mut self) -> Result<Cow<'a, [u8]>> {
        if !self.at_metadata_name() {
            return self.expected("a metadata name");
        }
        let start = self.at + 1;
        let mut end = self.run_end(start, NAME);
        let escaped = self.byte(end) == b'\\';
        while self.byte(end) == b'\\' {
            end = self.run_end(end + 1, NAME);
        }
        self.advance(end - self.at);
        let text = &self.source[start..end];
        Ok(if escaped { unescape(text) } else { text.into() })
    }

    /// The length of the string at the cursor, with its quotes.
    fn string_length(&self) -> Result<usize> {
        if self.peek() != b'"' {
            return self.expected("a string");
        }
        match memchr::memchr(b'"', &self.rest()[1..]) {
            Some(length) => Ok(length + 2),
            None => self.fail("this string is never closed"),
        }
    }

    /// The text between the quotes, with its escapes still in it.
    pub fn raw_string(&mut self) -> Result<&'a [u8]> {
        let length = self.string_length()?;
        let text = &self.rest()[1..length - 1];
        self.advance(length);
        Ok(text)
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.raw_string().map(unescape)
    }
}

/// Resolves `\\` and `\XX`; any other backslash stands for itself.
pub(crate) fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', text).is_none() {
        return text.into();
    }
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let (mut plain, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some(&first) = rest.first() {
        let (byte, length) = match *rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => digit(high)
                .zip(digit(low))
                .map_or((first, 1), |(high, low)| (high << 4 | low, 3)),
            _ => (first, 1),
        };
        plain.push(byte);
        rest = &rest[length..];
    }
    plain.into()
}
