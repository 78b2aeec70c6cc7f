//! A decoded PTX module.

use crate::instruction::{Instruction, Passed, Slot};
use crate::memory::{Memory, Segment};
use crate::{Result, parse};

/// Function addresses lie outside every state space.
const CODE_BASE: u64 = 0x5500_0000_0000;

#[derive(Default)]
pub struct Program {
    /// The first instruction that hardware may approximate, or that `ptxas` may fuse with another.
    /// The emulator rounds it exactly, so running it cannot show that it was not permitted.
    pub first_inexact_line: Option<u32>,
    pub(crate) functions: Vec<Function>,
    /// The module's variables, with their initial values.
    pub(crate) memory: Memory,
}

impl Program {
    pub fn parse(text: &str) -> Result<Self> {
        parse::module(text)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions
            .iter()
            .filter(|function| function.is_kernel && function.is_defined)
    }

    /// The shared address at which a launch's dynamic shared memory starts.
    pub fn dynamic_shared_address(&self) -> u64 {
        self.memory.shared.end().next_multiple_of(1024)
    }

    pub(crate) fn function_address(index: usize) -> u64 {
        CODE_BASE + 16 * index as u64
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<&Function> {
        let offset = address
            .checked_sub(CODE_BASE)
            .filter(|offset| offset % 16 == 0)?;
        self.functions.get((offset / 16) as usize)
    }
}

/// A kernel parameter.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub(crate) address: u64,
    pub size: u64,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub kernel_parameters: Vec<Variable>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
    /// `.maxntid`
    pub most_threads: Option<[u32; 3]>,
    pub(crate) is_kernel: bool,
    pub(crate) is_defined: bool,
    pub(crate) parameters: Vec<Passed>,
    pub(crate) results: Vec<Passed>,
    pub(crate) code: Vec<Instruction>,
    /// The instruction that each label stands before.
    pub(crate) labels: Vec<u32>,
    pub(crate) branch_tables: Vec<Vec<u32>>,
    /// What the cells hold on entry, apart from those in `bindings`.
    pub(crate) cells: Vec<u64>,
    pub(crate) bindings: Vec<(Slot, Binding)>,
    pub(crate) frame: Segment,
    pub(crate) frame_align: u64,
}

/// A value that is known only when a function is entered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Binding {
    Frame(u64),
    DynamicShared(u64),
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    /// The lanes whose order against this one is among these comparison outcomes.
    LaneMask(u8),
    DynamicSharedSize,
}
