//! The three things that can run a kernel: the interpreter, the emulator and a GPU.

mod cuda;

pub use cuda::Gpu;

use anyhow::{Result, anyhow};
use ferrocast_emulate::{Device, Error, Launch, Program};
use ferrocast_interp::{Byte, Datum, Grid, Interpreter, Scalar, Stop};
use ferrocast_ir::{AttributeKind, GlobalId, Module, Slot};
use ferrocast_target::nvptx;

/// The alignment that the CUDA driver gives to a buffer.
const BUFFER_ALIGN: u64 = 256;

/// A launch with everything that it reads.
#[derive(Clone)]
pub struct Workload {
    pub kernel: String,
    pub grid: Grid,
    pub buffers: Vec<Buffer>,
    pub arguments: Vec<Argument>,
    pub most_steps: u64,
}

#[derive(Clone)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    /// The address space of the pointer to it.
    pub space: u32,
}

/// The bytes of a parameter, or of what a `byval` parameter points to.
#[derive(Clone, Default)]
pub struct Argument {
    pub bytes: Vec<u8>,
    /// The offsets at which addresses go. One ends with `bytes` if it has under eight left.
    pub pointers: Vec<(usize, Pointee)>,
}

#[derive(Clone, Copy)]
pub enum Pointee {
    Buffer(usize),
    /// At this offset of dynamic shared memory.
    Shared(u64),
}

impl Argument {
    fn resolved(&self, buffers: &[u64], shared: u64) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &(offset, pointee) in &self.pointers {
            let address = match pointee {
                Pointee::Buffer(index) => buffers[index],
                Pointee::Shared(offset) => shared + offset,
            };
            bytes[offset..]
                .iter_mut()
                .zip(address.to_le_bytes())
                .for_each(|(to, from)| *to = from);
        }
        bytes
    }
}

/// What a run of PTX left behind.
pub struct Run {
    pub buffers: Vec<Vec<u8>>,
    pub printed: Vec<Vec<String>>,
    /// Executed instructions in the emulator, and nanoseconds on a GPU.
    pub cost: u64,
}

pub fn emulate(program: &Program, workload: &Workload) -> Result<Run, Error> {
    let mut device = Device::new(program);
    let allocate = |buffer: &Buffer| match buffer.space {
        nvptx::CONSTANT => device.allocate_constant(&buffer.bytes),
        _ => device.allocate(&buffer.bytes),
    };
    let addresses: Vec<u64> = workload.buffers.iter().map(allocate).collect();
    let resolve =
        |argument: &Argument| argument.resolved(&addresses, program.dynamic_shared_address());
    let arguments: Vec<_> = workload.arguments.iter().map(resolve).collect();
    let launch = Launch {
        grid: workload.grid.blocks,
        block: workload.grid.threads,
        dynamic_shared: workload.grid.dynamic_shared,
        most_steps: workload.most_steps,
    };
    let cost = device.launch(&workload.kernel, &launch, &arguments)?;
    let read = |(buffer, address): (&Buffer, u64)| match buffer.space {
        nvptx::CONSTANT => Some(buffer.bytes.clone()),
        _ => device.read(address, buffer.bytes.len()).map(<[u8]>::to_vec),
    };
    let buffers = workload
        .buffers
        .iter()
        .zip(addresses)
        .map(read)
        .collect::<Option<_>>();
    Ok(Run {
        buffers: buffers.expect("buffers are never freed"),
        printed: device.printed().to_vec(),
        cost,
    })
}

/// An error of the emulator, with the line of `ptx` that it speaks of.
pub fn located(ptx: &str, error: &Error) -> anyhow::Error {
    match error
        .line
        .checked_sub(1)
        .and_then(|index| ptx.lines().nth(index as usize))
    {
        Some(line) => anyhow!("{error}, in `{}`", line.trim()),
        None => anyhow!("{error}"),
    }
}

/// Launches `kernel`, and gives what the IR says of each buffer afterwards.
pub fn interpret(
    interpreter: &mut Interpreter,
    module: &Module,
    kernel: GlobalId,
    workload: &Workload,
) -> Result<Vec<Vec<Byte>>, Stop> {
    let allocate =
        |buffer: &Buffer| interpreter.allocate(buffer.space, &buffer.bytes, BUFFER_ALIGN);
    let pointers = workload
        .buffers
        .iter()
        .map(allocate)
        .collect::<Result<Vec<Scalar>, _>>()?;
    let addresses: Vec<u64> = pointers
        .iter()
        .map(|pointer| pointer.low() as u64)
        .collect();
    let signature = module.types.signature(module[kernel].value_type);
    let (_, parameters, _) = signature.expect("a kernel is a function");
    let mut arguments = Vec::new();
    for (index, (&ty, argument)) in parameters.iter().zip(&workload.arguments).enumerate() {
        let bytes = argument.resolved(&addresses, interpreter.dynamic_shared().low() as u64);
        let is_copied = module.attributes.has(
            module[kernel].attributes,
            Slot::Param(index),
            AttributeKind::ByVal,
        );
        arguments.push(match (module.types.space(ty), &argument.pointers[..]) {
            (Some(space), _) if is_copied => {
                Datum::scalar(ty, interpreter.allocate(space, &bytes, BUFFER_ALIGN)?)
            }
            (Some(_), &[(_, Pointee::Buffer(index))]) => Datum::scalar(ty, pointers[index].clone()),
            _ => interpreter.datum_from_bytes(ty, &bytes)?,
        });
    }
    interpreter.steps_left = workload.most_steps;
    interpreter.launch(kernel, workload.grid, &arguments)?;
    Ok(pointers
        .iter()
        .map(|pointer| interpreter.bytes(pointer).to_vec())
        .collect())
}
