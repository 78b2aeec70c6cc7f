//! Limits on input. They are far above real use, and keep time, memory and stack in bounds.

/// Bytes in one input file.
pub const FILE_SIZE: usize = 1 << 30;
/// Levels of types within types, constants within constants, or metadata written inline.
pub const NESTING: usize = 256;
/// Bits in an integer type.
pub const INTEGER_BITS: u64 = 1 << 16;
/// Lanes in a vector type.
pub const LANES: u64 = 1 << 16;
/// Members of one type or constant once shared parts are written out, as text does.
pub const EXPANSION: u64 = 1 << 24;
/// Characters in a decimal or hexadecimal number.
pub const LITERAL_LENGTH: usize = 20_000;
/// Operands in one abbreviation of a bitcode file.
pub const ABBREVIATION: u64 = 64;
/// Items that a bitcode file may ask for by repeating its parts, beyond one for each of its bits.
pub const BITCODE_EXPANSION: u64 = 1 << 22;
/// LLVM's own bound on address spaces.
pub const ADDRESS_SPACE: u64 = (1 << 24) - 1;
/// LLVM's own bound on alignment, in bytes.
pub const ALIGNMENT: u64 = 1 << 32;

/// The refusal of input that goes past a limit.
pub fn exceeded(what: &str, limit: impl std::fmt::Display) -> String {
    format!("{what} exceeds the limit of {limit}")
}
