//! Errors as users see them.

use std::fmt;

/// How many characters of a long source line are shown on each side of the error.
const CONTEXT: usize = 100;

/// A place in a text file.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Position {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// The line, or the part of a long one around the column.
    pub excerpt: String,
    /// How many characters of `excerpt` come before the column.
    indent: usize,
}

impl Position {
    pub(crate) fn of_byte(text: &[u8], offset: usize) -> Self {
        let (before, after) = text.split_at(offset.min(text.len()));
        let before = before.strip_prefix("\u{feff}".as_bytes()).unwrap_or(before);
        let ends_line = |byte: &u8| *byte == b'\n';
        let left = String::from_utf8_lossy(before.rsplit(ends_line).next().unwrap_or_default());
        let right = String::from_utf8_lossy(after.split(ends_line).next().unwrap_or_default());
        let passed = left.chars().count();
        let indent = passed.min(CONTEXT);
        let shown = left
            .chars()
            .skip(passed - indent)
            .chain(right.trim_end().chars().take(CONTEXT));
        Self {
            line: before.iter().filter(|byte| ends_line(byte)).count() + 1,
            column: passed + 1,
            excerpt: shown
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect(),
            indent,
        }
    }
}

/// Why a compilation failed. It prints as `file:line:column: error: cause` and the source line.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    pub message: String,
    /// The name of the source at fault, if one is.
    pub file: Option<String>,
    /// Bitcode has no positions.
    pub position: Option<Box<Position>>,
}

impl Diagnostic {
    pub(crate) fn new(file: Option<&str>, message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            file: file.map(str::to_owned),
            position: None,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let message = &self.message;
        match (&self.file, self.position.as_deref()) {
            (
                Some(file),
                Some(Position {
                    line,
                    column,
                    excerpt,
                    indent,
                }),
            ) => {
                write!(
                    out,
                    "{file}:{line}:{column}: error: {message}\n{excerpt}\n{:indent$}^",
                    ""
                )
            }
            (Some(file), None) => write!(out, "{file}: error: {message}"),
            (None, _) => write!(out, "error: {message}"),
        }
    }
}

impl std::error::Error for Diagnostic {}
