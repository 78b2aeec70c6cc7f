//! What can run a kernel: the interpreter, the emulators, a GPU, an OpenCL runtime and this machine.

mod code;
pub mod cuda;
pub mod native;
pub mod opencl;
mod server;

pub use code::{Code, Entry};
pub use cuda::Gpu;

use ferrocast_interp::{Byte, Datum, Grid, Interpreter, Scalar, Stop};
use ferrocast_ir::{AttributeKind, GlobalId, Module, Slot, Type};
use serde::{Deserialize, Serialize};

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
    /// For the interpreter, on AMD's chips.
    pub wave_size: u32,
}

/// A workload without its buffers' contents, as a runtime's process is told it.
#[derive(Serialize, Deserialize)]
struct Launch {
    kernel: String,
    blocks: [u32; 3],
    threads: [u32; 3],
    dynamic_shared: u32,
    arguments: Vec<Argument>,
    /// Whether each buffer is an image.
    images: Vec<bool>,
}

impl Workload {
    pub fn is_changed_by(&self, run: &Run) -> bool {
        run.buffers != self.contents()
    }

    fn launch(&self) -> Launch {
        Launch {
            kernel: self.kernel.clone(),
            blocks: self.grid.blocks,
            threads: self.grid.threads,
            dynamic_shared: self.grid.dynamic_shared,
            arguments: self.arguments.clone(),
            images: self.buffers.iter().map(|buffer| buffer.is_image).collect(),
        }
    }

    fn contents(&self) -> Vec<&[u8]> {
        self.buffers
            .iter()
            .map(|buffer| &buffer.bytes[..])
            .collect()
    }
}

#[derive(Clone)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    /// The address space of the pointer to it.
    pub space: u32,
    /// Whether a kernel is given it as an image of four floats a pixel.
    pub is_image: bool,
}

/// The bytes of a parameter, or of what a `byval` parameter points to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Argument {
    pub bytes: Vec<u8>,
    /// The offsets at which addresses go. One ends with `bytes` if it has under eight left.
    pub pointers: Vec<(usize, Pointee)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Pointee {
    Buffer(usize),
    /// At this offset of dynamic shared memory.
    Shared(u64),
    /// Only on an OpenCL runtime.
    Sampler,
}

impl Argument {
    fn resolved(&self, buffers: &[u64], shared: u64) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &(offset, pointee) in &self.pointers {
            let address = match pointee {
                Pointee::Buffer(index) => buffers[index],
                Pointee::Shared(offset) => shared + offset,
                Pointee::Sampler => 0,
            };
            bytes[offset..]
                .iter_mut()
                .zip(address.to_le_bytes())
                .for_each(|(to, from)| *to = from);
        }
        bytes
    }
}

/// What a run of compiled code left behind.
pub struct Run {
    pub buffers: Vec<Vec<u8>>,
    pub printed: Vec<Vec<String>>,
    /// Executed instructions in the emulator, and nanoseconds elsewhere.
    pub cost: u64,
}

/// What a parameter points to, if the launch passes that in place of the pointer.
pub fn passed_in_memory(module: &Module, kernel: GlobalId, index: usize) -> Option<Type> {
    let pointee = |kind| {
        module
            .attributes
            .ty(module[kernel].attributes, Slot::Param(index), kind)
    };
    pointee(AttributeKind::ByVal).or(pointee(AttributeKind::ByRef))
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
        let is_copied = passed_in_memory(module, kernel, index).is_some();
        arguments.push(match (module.types.space(ty), &argument.pointers[..]) {
            (Some(space), _) if is_copied => {
                Datum::scalar(ty, interpreter.allocate(space, &bytes, BUFFER_ALIGN)?)
            }
            (Some(_), &[(_, Pointee::Buffer(index))]) => Datum::scalar(ty, pointers[index].clone()),
            _ => interpreter.datum_from_bytes(ty, &bytes)?,
        });
    }
    interpreter.steps_left = workload.most_steps;
    interpreter.wave_size = workload.wave_size;
    if ferrocast_target::Arch::of_triple(&module.triple).is_gpu() {
        interpreter.launch(kernel, workload.grid, &arguments)?;
    } else {
        for _ in 0..workload.grid.threads[0] {
            interpreter.call(kernel, &arguments)?;
        }
    }
    Ok(pointers
        .iter()
        .map(|pointer| interpreter.bytes(pointer).to_vec())
        .collect())
}
