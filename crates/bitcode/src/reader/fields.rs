//! Takes the operands of a record one by one.

use smallvec::SmallVec;

use super::stream::Record;
use super::{Result, malformed};
use crate::encodings::decode_signed;
use ferrocast_ir::limits;

pub type Text = SmallVec<[u8; 64]>;

#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

impl Record {
    #[inline]
    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.operands)
    }
}

impl<'r> Fields<'r> {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    /// An operand that older releases did not write.
    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        match self.optional() {
            Some(number) => Ok(number),
            None => malformed("a record has too few operands"),
        }
    }

    #[inline]
    pub fn index(&mut self) -> Result<usize> {
        Ok(usize::try_from(self.number()?).unwrap_or(usize::MAX))
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        u32::try_from(self.number()?).or_else(|_| malformed("a number does not fit in 32 bits"))
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.number().map(decode_signed)
    }

    /// The entry of `table` that the next operand names.
    #[inline]
    pub fn choice<T: Copy>(&mut self, table: &[T], what: &str) -> Result<T> {
        lookup(table, self.number()?, what).copied()
    }

    pub fn take(&mut self, count: usize) -> Result<Fields<'r>> {
        match self.0.split_off(..count) {
            Some(taken) => Ok(Fields(taken)),
            None => malformed("a record has too few operands"),
        }
    }

    /// A count, and then that many operands.
    pub fn counted(&mut self) -> Result<Fields<'r>> {
        let count = self.index()?;
        self.take(count)
    }

    /// Operands up to a zero, which is dropped.
    pub fn terminated(&mut self) -> Result<Fields<'r>> {
        let length = self.0.iter().take_while(|&&byte| byte != 0).count();
        let taken = self.take(length);
        self.number().and(taken)
    }

    pub fn text(self) -> Text {
        self.0.iter().map(|&byte| byte as u8).collect()
    }

    pub fn utf8(self) -> Result<String> {
        String::from_utf8(self.text().into_vec()).or_else(|_| malformed("a string is not UTF-8"))
    }

    /// The words of a wide integer.
    pub fn words(self) -> SmallVec<[u64; 4]> {
        self.0.iter().map(|&w| decode_signed(w) as u64).collect()
    }
}

#[inline]
pub fn lookup<'t, T>(table: &'t [T], number: u64, what: &str) -> Result<&'t T> {
    match usize::try_from(number).ok().and_then(|at| table.get(at)) {
        Some(found) => Ok(found),
        None => unknown(what, number),
    }
}

/// Like [`lookup`], for numbers that count from one so that zero can mean none.
#[inline]
pub fn lookup_optional<T: Copy>(table: &[T], number: u64, what: &str) -> Result<Option<T>> {
    let found = number.checked_sub(1).map(|at| lookup(table, at, what));
    Ok(found.transpose()?.copied())
}

#[cold]
pub fn unknown<T>(what: &str, number: impl Into<u64>) -> Result<T> {
    super::fail(format!(
        "{what} {} is unknown: the file is damaged, or from a release of LLVM outside 3.8 to 22",
        number.into()
    ))
}

/// An alignment is written as one more than its logarithm, or as zero.
#[inline]
pub fn alignment(number: u64) -> Result<Option<u64>> {
    match number {
        0 => Ok(None),
        1..=33 => Ok(Some(1 << (number - 1))),
        _ => super::fail(limits::exceeded("an alignment", limits::ALIGNMENT)),
    }
}

pub fn address_space(number: u64) -> Result<u32> {
    if number > limits::ADDRESS_SPACE {
        return super::fail(limits::exceeded("an address space", limits::ADDRESS_SPACE));
    }
    Ok(number as u32)
}
