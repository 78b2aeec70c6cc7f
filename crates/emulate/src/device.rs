//! The host's view: buffers and launches.

use crate::memory::Memory;
use crate::program::Program;
use crate::{Error, Result, block};

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub dynamic_shared: u32,
    /// How many instructions all threads together may execute.
    pub most_steps: u64,
}

/// A program with its memory, which lasts from one launch to the next.
pub struct Device<'p> {
    program: &'p Program,
    memory: Memory,
    printed: Vec<Vec<String>>,
}

/// What the threads of a running block have in common.
pub(crate) struct Machine<'p, 'd> {
    pub program: &'p Program,
    pub launch: &'d Launch,
    pub memory: &'d mut Memory,
    pub printed: &'d mut Vec<Vec<String>>,
    pub block: [u32; 3],
    pub steps: u64,
}

impl<'p> Device<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self {
            program,
            memory: program.memory.clone(),
            printed: Vec::new(),
        }
    }

    /// Copies `bytes` to a new buffer in global memory, and returns its address.
    pub fn allocate(&mut self, bytes: &[u8]) -> u64 {
        self.memory.global.allocate_with(bytes)
    }

    /// Copies `bytes` to a new buffer in constant memory, and returns its address in that space.
    pub fn allocate_constant(&mut self, bytes: &[u8]) -> u64 {
        self.memory.constant.allocate_with(bytes)
    }

    /// Bytes of global memory, if they lie within one buffer.
    pub fn read(&mut self, address: u64, size: usize) -> Option<&[u8]> {
        self.memory
            .global
            .get(address, size as u64)
            .map(|bytes| &*bytes)
    }

    /// For each call of `vprintf` so far, its format and then its values.
    pub fn printed(&self) -> &[Vec<String>] {
        &self.printed
    }

    /// Runs a kernel on the bytes of its arguments, and returns how many instructions its threads
    /// executed, counting those whose guard was false.
    pub fn launch(&mut self, name: &str, launch: &Launch, arguments: &[Vec<u8>]) -> Result<u64> {
        let program = self.program;
        let kernel = program.kernels().find(|kernel| kernel.name == name);
        let kernel = kernel.ok_or_else(|| Error::fault(format!("no kernel is named `{name}`")))?;
        let sizes = kernel
            .kernel_parameters
            .iter()
            .map(|parameter| parameter.size as usize);
        if !sizes.clone().eq(arguments.iter().map(Vec::len)) {
            let sizes: Vec<_> = sizes.collect();
            return Err(Error::fault(format!(
                "`{name}` takes arguments of {sizes:?} bytes"
            )));
        }
        let count = |shape: [u32; 3]| shape.iter().fold(1u32, |n, &size| n.saturating_mul(size));
        let limit = kernel.most_threads.map_or(1024, count).min(1024);
        if count(launch.block) > limit
            || kernel
                .required_threads
                .is_some_and(|shape| shape != launch.block)
        {
            return Err(Error::fault(format!(
                "`{name}` cannot run in blocks of {:?}",
                launch.block
            )));
        }
        for (parameter, argument) in kernel.kernel_parameters.iter().zip(arguments) {
            let bytes = self
                .memory
                .parameters
                .get(parameter.address, parameter.size);
            bytes
                .expect("the parser allocated it")
                .copy_from_slice(argument);
        }

        let (memory, printed) = (&mut self.memory, &mut self.printed);
        let mut machine = Machine {
            program,
            launch,
            memory,
            printed,
            block: [0; 3],
            steps: 0,
        };
        let [width, height, _] = launch.grid;
        for index in 0..count(launch.grid) {
            machine.block = [
                index % width,
                index / width % height,
                index / width / height,
            ];
            machine.memory.shared.clone_from(&program.memory.shared);
            machine.memory.shared.place(
                program.dynamic_shared_address(),
                launch.dynamic_shared.into(),
            );
            block::run(kernel, count(launch.block), &mut machine)?;
        }
        Ok(machine.steps)
    }
}
