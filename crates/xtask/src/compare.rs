//! Whether the memory that one run left is a result that the IR allows.

use ferrocast_interp::{Byte, State};
use ferrocast_ir::FloatFormat;

pub fn is_nan(format: FloatFormat, bytes: impl DoubleEndedIterator<Item = u8>) -> bool {
    let bits = bytes
        .rev()
        .fold(0u128, |bits, byte| bits << 8 | u128::from(byte));
    let (magnitude, fraction) = (u128::MAX >> (129 - format.bits()), format.precision() - 1);
    bits & magnitude > magnitude >> fraction << fraction
}

/// The first offset at which `found` is not allowed by `expected`.
pub fn first_difference(expected: &[Byte], found: &[Byte]) -> Option<usize> {
    let lost = |found: &Byte| match found.state {
        State::Poison | State::Undef => found.open,
        _ => 0,
    };
    let is_wrong = |offset: &usize| {
        let (wanted, byte) = (expected[*offset], found[*offset]);
        match wanted.state {
            State::Nan(format) => {
                // A NaN that is misaligned or partly overwritten says nothing about its bytes.
                let whole = *offset..*offset + format.bits() as usize / 8;
                let is_same = |bytes: &[Byte]| bytes.iter().all(|byte| byte.state == wanted.state);
                let values = || found[whole.clone()].iter().map(|byte| byte.value);
                byte.state == State::Poison
                    || offset.is_multiple_of(whole.len())
                        && expected.get(whole.clone()).is_some_and(is_same)
                        && !is_nan(format, values())
            }
            State::Chosen if byte.state == State::Poison => true,
            _ => (wanted.value ^ byte.value | lost(&byte)) & !wanted.open != 0,
        }
    };
    (0..expected.len()).find(is_wrong)
}

pub fn defined(bytes: &[u8]) -> Vec<Byte> {
    bytes.iter().map(|&value| Byte::defined(value)).collect()
}

/// The aligned eight bytes around `offset` on both sides, each as one number.
pub fn describe(expected: &[Byte], found: &[Byte], offset: usize) -> String {
    let start = offset / 8 * 8;
    let spell = |byte: &Byte| match byte.state {
        _ if byte.open != 0xff => format!("{:02x}", byte.value),
        State::Nan(_) => "NN".to_owned(),
        State::Poison => "PP".to_owned(),
        State::Undef => "UU".to_owned(),
        _ => "??".to_owned(),
    };
    let [expected, found]: [String; 2] = [expected, found].map(|bytes| {
        bytes[start..bytes.len().min(start + 8)]
            .iter()
            .rev()
            .map(spell)
            .collect()
    });
    format!("expected 0x{expected}, found 0x{found}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_ir_leaves_open_may_differ() {
        let nan = [Byte::new(0, State::Nan(FloatFormat::Half)); 2];
        let poison = [Byte::new(0, State::Poison); 2];
        assert_eq!(
            first_difference(&defined(&[1, 2]), &defined(&[1, 3])),
            Some(1)
        );
        assert_eq!(first_difference(&nan, &defined(&[1, 0xfc])), None);
        assert_eq!(first_difference(&nan, &defined(&[0, 0xfc])), Some(0));
        assert_eq!(first_difference(&poison, &defined(&[1, 2])), None);
        assert_eq!(first_difference(&defined(&[0, 0]), &poison), Some(0));
    }
}
