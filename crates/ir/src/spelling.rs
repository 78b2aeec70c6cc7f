//! Enums whose variants are keywords.

/// Declares a fieldless enum with each variant's spelling in LLVM IR.
#[macro_export]
macro_rules! spelled_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $spelling:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$note])* $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $spelling,)*
                }
            }

            pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
                match name.as_ref() {
                    $(name if name == $spelling.as_bytes() => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}
