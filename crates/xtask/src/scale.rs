//! `cargo xtask scale`: the command on large inputs, with a stack of 1 MB.

pub mod shapes;

use crate::command::{self, Cost};
use crate::target::Target;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The size of the module that threads are timed on.
const THREADED_SIZE: usize = 200_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The command to measure, which `cargo build --release` makes
    #[arg(long, default_value = "target/release/ferrocast")]
    command: PathBuf,
    /// Default: all
    #[arg(long, value_enum)]
    target: Option<Target>,
    /// Instructions in the larger module of each shape; the smaller has a tenth
    #[arg(long, default_value_t = 200_000, value_parser = clap::value_parser!(u32).range(100..))]
    size: u32,
    /// Takes only the shapes that have this text in their name; `threads` is one
    #[arg(long = "match", default_value = "")]
    pattern: String,
    /// Fails if time or memory grows by more than this
    #[arg(long, default_value_t = f64::INFINITY)]
    at_most: f64,
}

fn measure(command: &Path, ir: &str, target: Target, threads: u32) -> Result<Cost> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("shape.ll");
    std::fs::write(&source, ir)?;
    let flags = match target {
        Target::Nvptx => "--cpu=sm_80 --emit=asm",
        Target::Amdgpu => "--cpu=gfx942 --emit=obj",
        Target::Spirv => "--emit=obj",
        Target::X86 => "--cpu=x86-64-v3 --emit=obj",
    };
    let mut words = vec![source.into(), format!("--threads={threads}").into()];
    words.extend(flags.split(' ').map(OsString::from));
    command::compile(command, &words)
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let Arguments { command, size, .. } = arguments;
    let is_chosen = |name: &str| name.contains(&arguments.pattern);
    let mut names = shapes::SHAPES.iter().map(|shape| shape.0);
    ensure!(
        names.any(is_chosen) || is_chosen("threads"),
        "nothing was selected"
    );
    let mut passes = true;
    for &target in Target::value_variants() {
        if arguments.target.is_some_and(|chosen| chosen != target) {
            continue;
        }
        for (name, shape) in shapes::SHAPES
            .into_iter()
            .filter(|shape| is_chosen(shape.0))
        {
            let cost = |size| {
                measure(
                    command,
                    &shapes::generate(shape, size as usize, target),
                    target,
                    1,
                )
            };
            print!("{:7} {name:10}", target.name());
            match cost(size / 10).and_then(|small| Ok((small, cost(*size)?))) {
                Ok((small, large)) => {
                    let growth =
                        (large.cpu_ms / small.cpu_ms).max(large.megabytes / small.megabytes);
                    println!(
                        "{:8.1} ms {:6.0} MB, {growth:4.1} times a tenth's",
                        large.cpu_ms, large.megabytes
                    );
                    passes &= growth <= arguments.at_most;
                }
                Err(error) => {
                    println!(" {error:#}");
                    passes = false;
                }
            }
        }
        if is_chosen("threads") {
            let ir = shapes::generate(shapes::kernels, THREADED_SIZE, target);
            let [one, two] = [1, 2].map(|threads| measure(command, &ir, target, threads));
            let gain = one?.wall_ms / two?.wall_ms;
            println!(
                "{:7} two threads are {gain:.2} times as fast as one",
                target.name()
            );
        }
    }
    Ok(passes)
}
