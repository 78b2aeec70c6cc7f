//! Remembers short types such as `<4 x float>` and `ptr addrspace(1)` by their text.

use ferrocast_ir::Type;

const LONGEST: usize = 16;
const PLACES: usize = 32;

#[derive(Clone, Copy)]
struct Spelling {
    text: u128,
    /// Covers the bytes of `text` that count.
    mask: u128,
    length: usize,
    ty: Type,
}

#[derive(Clone, Default)]
pub(super) struct Spellings(Box<[Option<Spelling>; PLACES]>);

/// Only the first eight bytes are sure to be a type's own, but a pointer's space comes later.
#[inline]
fn place(text: u128) -> usize {
    let space = if text as u8 == b'p' {
        (text >> 112) as u8
    } else {
        0
    };
    let hash = (text as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 59;
    (hash as usize + usize::from(space)) % PLACES
}

impl Spellings {
    /// The type that a text starts with, and its length.
    #[inline]
    pub fn find(&self, text: &[u8; LONGEST]) -> Option<(Type, usize)> {
        let text = u128::from_le_bytes(*text);
        let known = self.0[place(text)].as_ref()?;
        (text & known.mask == known.text).then_some((known.ty, known.length))
    }

    pub fn note(&mut self, spelling: &[u8], ty: Type) {
        // What ends in a bracket cannot go on, unless that is in a comment. `*` leaves a pointee.
        let is_closed = matches!(spelling.last(), Some(b'>' | b']' | b')'));
        let length = spelling.len();
        if !is_closed
            || !(8..=LONGEST).contains(&length)
            || spelling.iter().any(|byte| b";*".contains(byte))
        {
            return;
        }
        let mut padded = [0; LONGEST];
        padded[..length].copy_from_slice(spelling);
        let (text, mask) = (
            u128::from_le_bytes(padded),
            u128::MAX >> (8 * (LONGEST - length)),
        );
        self.0[place(text)] = Some(Spelling {
            text,
            mask,
            length,
            ty,
        });
    }
}
