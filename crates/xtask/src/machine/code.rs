//! Compiled code, loaded into its target's emulator.

use super::{Argument, Buffer, Run, Workload};
use crate::compiler::Compiled;
use crate::target::Target;
use anyhow::{Result, anyhow};
use ferrocast_emulate::amdgpu::{self, CodeObject};
use ferrocast_emulate::{Device, Error, Launch, Program};
use ferrocast_target::nvptx;

/// The pixels in a row of an image that a kernel is given.
const IMAGE_WIDTH: u32 = 128;

pub struct Code {
    pub compiled: Compiled,
    loaded: Loaded,
}

enum Loaded {
    Ptx(Program),
    Amdgpu(CodeObject),
}

/// What a launch must know of a kernel.
pub struct Entry {
    pub name: String,
    pub most_threads: u32,
    pub required_threads: Option<[u32; 3]>,
    /// The bytes of dynamic shared memory that it can be given.
    pub shared_room: u32,
    /// The parameters that are images.
    pub images: Vec<usize>,
    pub wave_size: u32,
}

impl Code {
    pub fn load(target: Target, compiled: Compiled) -> Result<Self> {
        let loaded = match target {
            Target::Nvptx => Loaded::Ptx(
                Program::parse(&compiled.text).map_err(|error| located(&compiled.text, &error))?,
            ),
            Target::Amdgpu => Loaded::Amdgpu(CodeObject::load(&compiled.object)?),
            Target::Spirv => return Err(anyhow!("SPIR-V has no emulator")),
            Target::X86 => anyhow::bail!("x86-64 code is not emulated"),
        };
        Ok(Self { compiled, loaded })
    }

    /// The first line of PTX that a GPU may contract or approximate.
    pub fn inexact_line(&self) -> Option<&str> {
        let Loaded::Ptx(program) = &self.loaded else {
            return None;
        };
        let number = program.first_inexact_line?.max(1);
        self.compiled
            .text
            .lines()
            .nth(number as usize - 1)
            .map(str::trim)
    }

    pub fn entries(&self) -> Vec<Entry> {
        let of_ptx = |kernel: &ferrocast_emulate::Function| Entry {
            name: kernel.name.clone(),
            most_threads: kernel
                .most_threads
                .map_or(1024, |shape| shape.iter().product()),
            required_threads: kernel.required_threads,
            shared_room: 128 << 10,
            images: Vec::new(),
            wave_size: 32,
        };
        let of_amdgpu = |kernel: &amdgpu::Kernel| Entry {
            name: kernel.name.clone(),
            most_threads: kernel.most_threads,
            // Front ends that state a limit generate code for exactly that many threads.
            required_threads: kernel.required_threads.or((!kernel.is_opencl
                && kernel.most_threads < 1024)
                .then_some([kernel.most_threads, 1, 1])),
            shared_room: (64u32 << 10).saturating_sub(kernel.dynamic_shared_address() as u32)
                / 4096
                * 4096,
            images: (0..kernel.parameters.len())
                .filter(|&at| kernel.parameters[at].kind == "image")
                .collect(),
            wave_size: kernel.wave_size(),
        };
        match &self.loaded {
            Loaded::Ptx(program) => program.kernels().map(of_ptx).collect(),
            Loaded::Amdgpu(object) => object.kernels.iter().map(of_amdgpu).collect(),
        }
    }

    pub fn emulate(&self, workload: &Workload) -> Result<Run, Error> {
        match &self.loaded {
            Loaded::Ptx(program) => emulate_ptx(program, workload),
            Loaded::Amdgpu(object) => emulate_amdgpu(amdgpu::Device::new(object), object, workload),
        }
    }

    /// For what the code computes, whether or not it has the wait states that a chip needs.
    pub fn emulate_despite_hazards(&self, workload: &Workload) -> Result<Run, Error> {
        let Loaded::Amdgpu(object) = &self.loaded else {
            return self.emulate(workload);
        };
        let mut device = amdgpu::Device::new(object);
        device.forgives_hazards = true;
        emulate_amdgpu(device, object, workload)
    }

    /// Whether the result depends on the order in which waves and lanes run, as far as one other
    /// order shows. PTX always runs in the interpreter's order.
    pub fn has_race(&self, workload: &Workload, forwards: &Run) -> bool {
        let Loaded::Amdgpu(object) = &self.loaded else {
            return false;
        };
        let mut device = amdgpu::Device::new(object);
        device.runs_backwards = true;
        !emulate_amdgpu(device, object, workload).is_ok_and(|run| run.buffers == forwards.buffers)
    }

    pub fn runs_in_lockstep(&self) -> bool {
        matches!(self.loaded, Loaded::Amdgpu(_))
    }

    pub fn locate(&self, error: &Error) -> anyhow::Error {
        located(&self.compiled.text, error)
    }
}

/// An error of the emulator, with the line of `ptx` that it speaks of.
fn located(ptx: &str, error: &Error) -> anyhow::Error {
    match error
        .line
        .checked_sub(1)
        .and_then(|index| ptx.lines().nth(index as usize))
    {
        Some(line) => anyhow!("{error}, in `{}`", line.trim()),
        None => anyhow!("{error}"),
    }
}

fn launch_of(workload: &Workload) -> Launch {
    Launch {
        grid: workload.grid.blocks,
        block: workload.grid.threads,
        dynamic_shared: workload.grid.dynamic_shared,
        most_steps: workload.most_steps,
    }
}

fn emulate_ptx(program: &Program, workload: &Workload) -> Result<Run, Error> {
    let mut device = Device::new(program);
    let allocate = |buffer: &Buffer| match buffer.space {
        nvptx::CONSTANT => device.allocate_constant(&buffer.bytes),
        _ => device.allocate(&buffer.bytes),
    };
    let addresses: Vec<u64> = workload.buffers.iter().map(allocate).collect();
    let resolve =
        |argument: &Argument| argument.resolved(&addresses, program.dynamic_shared_address());
    let arguments: Vec<_> = workload.arguments.iter().map(resolve).collect();
    let cost = device.launch(&workload.kernel, &launch_of(workload), &arguments)?;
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

fn emulate_amdgpu(
    mut device: amdgpu::Device,
    object: &CodeObject,
    workload: &Workload,
) -> Result<Run, Error> {
    let addresses: Vec<u64> = workload
        .buffers
        .iter()
        .map(|buffer| device.allocate(&buffer.bytes))
        .collect();
    let handle = |(buffer, &address): (&Buffer, &u64)| match buffer.is_image {
        true => device.describe_image(
            address,
            IMAGE_WIDTH,
            buffer.bytes.len() as u32 / 16 / IMAGE_WIDTH,
        ),
        false => address,
    };
    let handles: Vec<u64> = workload
        .buffers
        .iter()
        .zip(&addresses)
        .map(handle)
        .collect();
    let kernel = object
        .kernels
        .iter()
        .find(|kernel| kernel.name == workload.kernel);
    let shared = kernel.map_or(0, |kernel| {
        kernel.dynamic_shared_address().next_multiple_of(16)
    });
    let arguments: Vec<_> = workload
        .arguments
        .iter()
        .map(|argument| argument.resolved(&handles, shared))
        .collect();
    let cost = device.launch(&workload.kernel, &launch_of(workload), &arguments)?;
    let read = |(buffer, address): (&Buffer, u64)| {
        device.read(address, buffer.bytes.len()).map(<[u8]>::to_vec)
    };
    let buffers = workload
        .buffers
        .iter()
        .zip(addresses)
        .map(read)
        .collect::<Option<_>>();
    Ok(Run {
        buffers: buffers.expect("buffers are never freed"),
        printed: Vec::new(),
        cost,
    })
}

/// The interpreter runs no assembly, so these cannot be among the kept kernels.
#[test]
fn hazards_within_inline_assembly_are_padded() {
    use crate::compiler::{Compiler, Job, Product};
    let workload = Workload {
        kernel: "test".to_owned(),
        grid: Default::default(),
        buffers: Vec::new(),
        arguments: Vec::new(),
        most_steps: 1000,
        wave_size: 64,
    };
    let mut faults = Vec::new();
    for [first, second] in [
        [
            "global_store_dwordx4 v[0:1], v[4:7], off",
            "v_mfma_f32_4x4x4_16b_f16 v[4:7], v[0:1], v[2:3], 0",
        ],
        [
            "v_mfma_f64_4x4x4_4b_f64 v[0:1], v[2:3], v[2:3], 0",
            "v_fma_f64 v[4:5], v[6:7], v[6:7], v[6:7]",
        ],
        [
            "v_cvt_sr_fp8_f32 v0, v1, v2 op_sel:[0,0,1,0]",
            "v_mov_b32 v3, v0",
        ],
        [
            "v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]",
            "v_mov_b32 v0, 1",
        ],
    ] {
        // Without lanes, the store needs no address.
        let ir = format!(
            r#"define amdgpu_kernel void @test() {{
                call void asm sideeffect "s_mov_b64 exec, 0\0A{first}\0A{second}", "~{{v[0:7]}}"()
                ret void
            }}"#
        );
        let compiled =
            Compiler::Ferrocast.compile(&Job::of_text(&ir, "gfx942"), Product::OptimizedCode);
        let code = Code::load(Target::Amdgpu, compiled.unwrap()).unwrap();
        faults.extend(code.emulate(&workload).err());
    }
    assert_eq!(faults, []);
}
