//! AMD's GPU instruction sets as data: what each chip has, and how it is spelled in bits and text.
//!
//! - `opcodes.txt` lists the instructions. Its tables are generated when the crate is built.
//! - There is one [`Op`] for each meaning, whatever a chip calls it or however it encodes it.
//! - [`encode`] refuses what the chip cannot do. What it accepts, [`print`] spells so that
//!   `llvm-mc` makes the same bytes, and [`decode`] and [`parse`] read back.
//! - Nothing here knows the IR, and nothing inserts waits or resolves hazards.

/// Declares a set of named bits.
macro_rules! bit_set {
    ($(#[$doc:meta])* $name:ident($int:ty) { $($(#[$bit_doc:meta])* $bit:ident = $at:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $int);

        impl $name {
            pub const NONE: Self = Self(0);
            $($(#[$bit_doc])* pub const $bit: Self = Self(1 << $at);)*

            /// Whether any bit of `other` is set.
            pub const fn has(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }

            pub const fn with(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }

            pub const fn without(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }

            /// These bits if `condition` holds, else none.
            pub const fn when(self, condition: bool) -> Self {
                if condition { self } else { Self::NONE }
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;
            fn bitor(self, other: Self) -> Self {
                self.with(other)
            }
        }

        impl std::ops::BitOrAssign for $name {
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }
    };
}

mod binary;
mod chip;
mod constant;
mod inst;
mod modifiers;
mod op;
mod text;
mod waits;

pub use binary::{Decoded, Encoded, can_pair, decode, encode, encode_dual};
pub use chip::{Chip, Generation, Setting};
pub use constant::{Constant, is_inline_constant, is_literal_constant};
pub use inst::{Inst, Operand};
pub use modifiers::{Dimension, Extra, Flags, Modifiers, Select, Unused, dpp};
pub use op::{Bank, Descriptor, Format, Forms, Op, Slot, Traits, Type};
pub use text::{parse, print, print_dual, print_with_symbol};
pub use waits::Waits;

/// What was refused, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
