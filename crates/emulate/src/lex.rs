//! Splits PTX text into tokens.

use crate::{Error, Result};

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    line: u32,
}

/// A cursor over the tokens. Past the end it yields the empty string.
pub struct Tokens<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

/// A mnemonic keeps its dots and `::`; a directive ends at the next dot.
fn word_length(bytes: &[u8]) -> usize {
    let mut end = 1;
    loop {
        match bytes[end..] {
            [b':', b':', ..] => end += 2,
            [b'.', ..] if bytes[0] != b'.' => end += 1,
            [byte, ..] if is_word_byte(byte) => end += 1,
            _ => return end,
        }
    }
}

fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut end = 1;
    loop {
        match bytes.get(end)? {
            b'"' => return Some(end + 1),
            b'\\' => end += 2,
            _ => end += 1,
        }
    }
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let (mut tokens, mut rest, mut line) = (Vec::new(), text, 1);
        while let Some(&first) = rest.as_bytes().first() {
            let bytes = rest.as_bytes();
            let (length, kept) = match bytes {
                [b'/', b'/', ..] => (Some(rest.find('\n').unwrap_or(rest.len())), false),
                [b'/', b'*', ..] => (rest.find("*/").map(|end| end + 2), false),
                [b'"', ..] => (string_length(bytes), true),
                _ if first.is_ascii_whitespace() => (Some(1), false),
                _ if is_word_byte(first) || matches!(first, b'%' | b'.') => {
                    (Some(word_length(bytes)), true)
                }
                _ => (first.is_ascii().then_some(1), true),
            };
            let length = length.ok_or_else(|| Error::unreadable("malformed token").at(line))?;
            let (text, after) = rest.split_at(length);
            if kept {
                tokens.push(Token { text, line });
            } else {
                line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
            }
            rest = after;
        }
        Ok(Self { tokens, next: 0 })
    }

    pub fn peek_at(&self, ahead: usize) -> &'a str {
        self.tokens
            .get(self.next + ahead)
            .map_or("", |token| token.text)
    }

    pub fn peek(&self) -> &'a str {
        self.peek_at(0)
    }

    pub fn take(&mut self) -> Result<&'a str> {
        let token = self.tokens.get(self.next);
        let token = token.ok_or_else(|| Error::unreadable("unexpected end of text"))?;
        self.next += 1;
        Ok(token.text)
    }

    /// The line of the token that was taken last.
    pub fn line(&self) -> u32 {
        self.tokens
            .get(self.next.saturating_sub(1))
            .map_or(1, |token| token.line)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        match self.take()? {
            found if found == text => Ok(()),
            found => Err(Error::unreadable(format!(
                "expected `{text}`, found `{found}`"
            ))),
        }
    }

    pub fn skip_line(&mut self) {
        let line = self.line();
        while self
            .tokens
            .get(self.next)
            .is_some_and(|token| token.line == line)
        {
            self.next += 1;
        }
    }

    pub fn skip_past(&mut self, text: &str) -> Result<()> {
        while self.take()? != text {}
        Ok(())
    }

    pub fn at_number(&self) -> bool {
        self.peek()
            .starts_with(|c: char| c.is_ascii_digit() || c == '-')
    }

    pub fn literal(&mut self) -> Result<Literal> {
        let negative = self.eat("-");
        let text = self.take()?;
        let literal = Literal::parse(text);
        let literal = literal.ok_or_else(|| Error::unreadable(format!("bad number `{text}`")))?;
        Ok(match literal {
            _ if !negative => literal,
            Literal::Integer(value) => Literal::Integer(value.wrapping_neg()),
            Literal::Single(bits) => Literal::Single(bits ^ (1 << 31)),
            Literal::Double(bits) => Literal::Double(bits ^ (1 << 63)),
        })
    }

    pub fn integer(&mut self) -> Result<u64> {
        match self.literal()? {
            Literal::Integer(value) => Ok(value),
            _ => Err(Error::unreadable("expected an integer")),
        }
    }

    /// An optional `+ N` or `- N`.
    pub fn displacement(&mut self) -> Result<u64> {
        if self.eat("+") || self.peek() == "-" {
            self.integer()
        } else {
            Ok(0)
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Literal {
    Integer(u64),
    Single(u32),
    Double(u64),
}

impl Literal {
    fn parse(text: &str) -> Option<Self> {
        let integer = |digits: &str, radix| {
            u64::from_str_radix(digits.trim_end_matches('U'), radix)
                .ok()
                .map(Self::Integer)
        };
        match text.split_at_checked(2).unwrap_or(("", "")) {
            ("0f" | "0F", digits) if digits.len() == 8 => {
                u32::from_str_radix(digits, 16).ok().map(Self::Single)
            }
            ("0d" | "0D", digits) if digits.len() == 16 => {
                u64::from_str_radix(digits, 16).ok().map(Self::Double)
            }
            ("0x" | "0X", digits) => integer(digits, 16),
            ("0b" | "0B", digits) => integer(digits, 2),
            _ if text.contains('.') => text.parse().ok().map(|x: f64| Self::Double(x.to_bits())),
            _ if text.starts_with('0') => integer(text, 8),
            _ => integer(text, 10),
        }
    }
}
