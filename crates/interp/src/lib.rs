//! The reference meaning of the IR: an interpreter that shares no logic with the optimizer.
//!
//! Integers are computed exactly and then cut to their width, so every flag is checked against the
//! true result. Poison is tracked lane by lane. Where the IR allows several results, one is picked
//! and marked as such (see [`State`]). Undefined behaviour, and anything that the interpreter does
//! not know, stops the run with its place and cause. Nothing here recurses on the input.

mod access;
mod amdgcn;
mod calls;
mod constants;
mod float;
mod grid;
mod integer;
mod intrinsics;
mod math;
mod memory;
mod nvvm;
mod operations;
mod pointer;
mod promises;
mod results;
mod shape;
mod spv;
mod thread;
mod value;
mod waves;

pub use dashu_int::IBig;
pub use grid::Grid;
pub use memory::Byte;
pub use value::{Datum, Scalar, State};

use ferrocast_ir::{Diagnostic, GlobalId, Module, Origin, Type};
use ferrocast_target::Arch;
use memory::Memory;
use std::collections::BTreeSet;
use std::rc::Rc;
use thread::{Place, Status, Thread};

/// A module with its memory, which lasts from one call or launch to the next.
pub struct Interpreter<'m> {
    /// How many more instructions may run.
    pub steps_left: u64,
    /// Whether a branch or an address has depended on a value that the IR leaves open. If so, the
    /// run is one of several that are allowed, even where its results are [`State::Defined`].
    pub followed_a_choice: bool,
    /// If set, an instruction whose flags do not hold runs without them, and is listed here.
    pub forgiven: Option<BTreeSet<Origin>>,
    /// The lanes of a wave on AMD's GPUs.
    pub wave_size: u32,
    module: &'m Module,
    arch: Arch,
    memory: Memory,
    globals: Vec<Scalar>,
    constants: Vec<Option<Datum>>,
    shapes: Vec<Option<Rc<shape::Shape>>>,
    dynamic_shared: Scalar,
    /// What `llvm.amdgcn.dispatch.ptr` and `llvm.amdgcn.implicitarg.ptr` give during a launch.
    dispatch: [Scalar; 2],
}

impl<'m> Interpreter<'m> {
    pub const DEFAULT_STEPS: u64 = 200_000_000;

    /// Allocates and initializes the module's globals.
    pub fn new(module: &'m Module) -> Result<Self> {
        let mut interpreter = Self {
            steps_left: Self::DEFAULT_STEPS,
            followed_a_choice: false,
            forgiven: None,
            wave_size: 64,
            module,
            arch: Arch::of_triple(&module.triple),
            memory: Memory::default(),
            globals: vec![Scalar::POISON; module.global_count()],
            constants: vec![None; module.constants.count()],
            shapes: vec![None; module.types.count()],
            dynamic_shared: Scalar::POISON,
            dispatch: [Scalar::POISON; 2],
        };
        interpreter.create_globals()?;
        Ok(interpreter)
    }

    /// Calls a function on one thread. The result of a `void` function has no lanes.
    pub fn call(&mut self, function: GlobalId, arguments: &[Datum]) -> Result<Datum> {
        let mut thread = Thread::new(Place::default());
        self.start(&mut thread, function, arguments)?;
        let mut threads = [thread];
        self.run_block(&mut threads)?;
        match std::mem::replace(&mut threads[0].status, Status::Ready) {
            Status::Finished(result) => Ok(result),
            _ => unreachable!("a block runs until all its threads have finished"),
        }
    }

    /// Makes an object that holds `bytes`, and returns a pointer into `space` to its start.
    pub fn allocate(&mut self, space: u32, bytes: &[u8], align: u64) -> Result<Scalar> {
        let pointer =
            self.create_object(space, self.heap_space(space), bytes.len() as u64, align)?;
        self.memory[pointer.object].bytes =
            bytes.iter().map(|&value| Byte::defined(value)).collect();
        Ok(pointer)
    }

    /// The contents of the object that `pointer` is derived from; empty if there is none.
    pub fn bytes(&self, pointer: &Scalar) -> &[Byte] {
        &self.memory[pointer.object].bytes
    }

    pub fn bytes_mut(&mut self, pointer: &Scalar) -> &mut [Byte] {
        &mut self.memory[pointer.object].bytes
    }

    /// The address of a global, in its own space.
    pub fn address_of(&self, global: GlobalId) -> &Scalar {
        &self.globals[global.index()]
    }

    /// The start of a launch's dynamic workgroup memory, in the workgroup space.
    pub fn dynamic_shared(&self) -> &Scalar {
        &self.dynamic_shared
    }

    /// The value that a load of type `ty` gives from memory that holds `bytes`.
    pub fn datum_from_bytes(&mut self, ty: Type, bytes: &[u8]) -> Result<Datum> {
        let mut bytes: Vec<Byte> = bytes.iter().map(|&value| Byte::defined(value)).collect();
        let shape = self.shape(ty)?;
        bytes.resize(shape.size as usize, Byte::UNINITIALIZED);
        Ok(shape.decode(ty, &bytes))
    }
}

/// Why a run ended early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    pub cause: Cause,
    pub message: Box<str>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    UndefinedBehavior,
    /// A call of `llvm.trap` or its kin.
    Trap,
    /// The interpreter does not know an operation, or the program exceeds its memory limits.
    Unsupported,
    OutOfSteps,
}

pub type Result<T> = std::result::Result<T, Stop>;

impl Stop {
    #[cold]
    fn new(cause: Cause, message: impl Into<Box<str>>) -> Self {
        Self {
            cause,
            message: message.into(),
            origin: Origin::UNKNOWN,
        }
    }

    fn at(mut self, origin: Origin) -> Self {
        if self.origin == Origin::UNKNOWN {
            self.origin = origin;
        }
        self
    }
}

fn undefined<T>(message: impl Into<Box<str>>) -> Result<T> {
    Err(Stop::new(Cause::UndefinedBehavior, message))
}

fn unsupported<T>(what: impl Into<Box<str>>) -> Result<T> {
    Err(Stop::new(Cause::Unsupported, what))
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let prefix = match self.cause {
            Cause::UndefinedBehavior => "undefined behaviour: ",
            Cause::Trap => "the program stopped in ",
            Cause::Unsupported => "the interpreter does not support ",
            Cause::OutOfSteps => "",
        };
        write!(f, "{prefix}{}", self.message)
    }
}

impl std::error::Error for Stop {}

impl From<Stop> for Diagnostic {
    fn from(stop: Stop) -> Self {
        Diagnostic::new(stop.origin, stop.to_string())
    }
}
