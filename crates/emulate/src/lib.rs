//! A PTX emulator, used only to test the compiler. The one for AMD GPUs is [`amdgpu`].
//!
//! It reads PTX text and shares nothing with the back end. An instruction or modifier that it does
//! not know is an error, and so is an access that is out of bounds, misaligned or in the wrong
//! state space. Registers and memory that were never written hold fixed garbage.
//!
//! Blocks run in order, and each thread runs until it waits for others. The order of memory
//! accesses between threads therefore does not depend on how a kernel was compiled.

pub mod amdgpu;
mod block;
mod convert;
mod decode;
mod device;
mod float;
mod ieee;
mod instruction;
mod integer;
mod lex;
mod matrix;
mod memory;
mod parse;
mod program;
mod runtime;
mod thread;
mod types;
mod warp;

pub use device::{Device, Launch};
pub use program::{Function, Program, Variable};

/// Why a program could not be read or run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    /// The line of the PTX text, or 0 if no line is to blame.
    pub line: u32,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is malformed, or uses something that the emulator does not know.
    Unreadable,
    /// A bad access, a deadlock, a trap or a failed assertion.
    Fault,
    /// The launch used up its instruction budget.
    OutOfSteps,
}

impl Error {
    fn unreadable(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Unreadable,
            line: 0,
            message: message.into(),
        }
    }

    fn fault(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Fault,
            line: 0,
            message: message.into(),
        }
    }

    fn at(mut self, line: u32) -> Self {
        if self.line == 0 {
            self.line = line;
        }
        self
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            0 => f.write_str(&self.message),
            line => write!(f, "PTX line {line}: {}", self.message),
        }
    }
}

impl std::error::Error for Error {}

type Result<T> = std::result::Result<T, Error>;
