//! `cargo xtask launch`: runs one kernel in an emulator, for tests that are written in Python.

use crate::compiler::Compiled;
use crate::machine::{Argument, Buffer, Code, Pointee, Workload};
use crate::target::Target;
use anyhow::{Context, Result};
use ferrocast_interp::Grid;
use std::fs;
use std::path::PathBuf;

const MOST_STEPS: u64 = 200_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A `.ptx` or `.hsaco` file
    code: PathBuf,
    kernel: String,
    /// For each parameter, its bytes in hexadecimal, or `@FILE` for a pointer to a buffer that is
    /// read from the file and written back
    parameters: Vec<String>,
    #[arg(long, num_args = 3, required = true)]
    blocks: Vec<u32>,
    #[arg(long, num_args = 3, required = true)]
    threads: Vec<u32>,
    /// Bytes of dynamic shared memory
    #[arg(long, default_value_t = 0)]
    shared: u32,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (path, mut compiled) = (&arguments.code, Compiled::default());
    let target = if path.extension().is_some_and(|extension| extension == "ptx") {
        compiled.text = fs::read_to_string(path)?;
        Target::Nvptx
    } else {
        compiled.object = fs::read(path)?;
        Target::Amdgpu
    };
    let code = Code::load(target, compiled)?;
    let mut entries = code.entries().into_iter();
    let entry = entries
        .find(|entry| entry.name == arguments.kernel)
        .context("there is no such kernel")?;
    let mut workload = Workload {
        kernel: entry.name,
        grid: Grid {
            blocks: arguments.blocks[..].try_into()?,
            threads: arguments.threads[..].try_into()?,
            dynamic_shared: arguments.shared,
        },
        buffers: Vec::new(),
        arguments: Vec::new(),
        most_steps: MOST_STEPS,
        wave_size: entry.wave_size,
    };
    let mut files = Vec::new();
    for parameter in &arguments.parameters {
        let mut argument = Argument::default();
        if let Some(file) = parameter.strip_prefix('@') {
            (argument.bytes, argument.pointers) =
                (vec![0; 8], vec![(0, Pointee::Buffer(files.len()))]);
            workload.buffers.push(Buffer {
                bytes: fs::read(file)?,
                space: 1,
                is_image: false,
            });
            files.push(file);
        } else {
            argument.bytes = crate::case::from_hexadecimal(parameter)?;
        }
        workload.arguments.push(argument);
    }
    let run = code
        .emulate(&workload)
        .map_err(|error| code.locate(&error))?;
    for (file, bytes) in files.iter().zip(run.buffers) {
        fs::write(file, bytes)?;
    }
    Ok(())
}
