//! `cargo xtask bench`: our compile time and memory beside LLVM's, on one thread.

use crate::command::{self, Cost};
use crate::compiler::{Compiler, Job, Product};
use crate::llvm::Llvm;
use crate::manifest::{self, Entry, geometric_mean};
use crate::target::Target;
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// A job is repeated until it has taken this long, within the two counts below.
const ENOUGH: Duration = Duration::from_millis(300);
const RUNS: std::ops::Range<u32> = 2..20;

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of IR with a `MANIFEST.tsv`
    corpus: PathBuf,
    /// First fills the folder from the front ends, which `pip install ".[test]"` brings
    #[arg(long)]
    build: bool,
    #[arg(long, value_enum, default_value = "nvptx")]
    target: Target,
    /// The corpus's bitcode libraries [default: `libraries` in the corpus, or beside it]
    #[arg(long)]
    libraries: Option<PathBuf>,
    /// Takes only the files that have this text in their name
    #[arg(long = "match", default_value = "")]
    pattern: String,
    /// Times this `ferrocast` command, start-up included, and its memory; default: the warm library
    #[arg(long)]
    command: Option<PathBuf>,
    /// Takes this `libnvvm.so` in LLVM's place, and compares the code that `ptxas` makes too
    #[arg(long)]
    nvvm: Option<PathBuf>,
    /// Fails if we are not this many times as fast as LLVM
    #[arg(long, default_value_t = 0.0)]
    at_least: f64,
}

/// The least CPU time of several runs, in seconds.
fn fastest(compiler: &mut Compiler, job: &Job, product: Product) -> Result<f64> {
    let (mut best, mut total) = (Duration::MAX, Duration::ZERO);
    for run in 0..RUNS.end {
        if run >= RUNS.start && total >= ENOUGH {
            break;
        }
        let time = compiler.compile(job, product)?.cpu_time;
        (best, total) = (best.min(time), total + time);
    }
    Ok(best.as_secs_f64())
}

fn cost_as_command(path: &Path, job: &Job) -> Result<Cost> {
    let folder = tempfile::tempdir()?;
    command::compile(path, &command::arguments(job, folder.path())?)
}

/// The size of the code that `ptxas` makes.
fn machine_bytes(ptx: &str, job: &Job) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let [source, output] = ["k.ptx", "k.cubin"].map(|name| folder.path().join(name));
    std::fs::write(&source, ptx)?;
    let status = Command::new("ptxas")
        .args(["-arch", &job.cpu, "-o"])
        .args([&output, &source])
        .status();
    ensure!(
        status.context("cannot start ptxas")?.success(),
        "ptxas refuses the code"
    );
    let cubin = std::fs::read(output)?;
    let file = object::File::parse(&*cubin)?;
    let code = file
        .sections()
        .filter(|section| section.name().is_ok_and(|name| name.starts_with(".text")));
    Ok(code.map(|section| section.size() as f64).sum())
}

pub fn build_corpus(folder: &Path) -> Result<()> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../python/benchmarks/corpus.py");
    let status = Command::new("python3").arg(script).arg(folder).status();
    ensure!(
        status.context("cannot start python3")?.success(),
        "the corpus could not be built"
    );
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    if arguments.build {
        build_corpus(&arguments.corpus)?;
    }
    let mut entries = manifest::read(
        &arguments.corpus,
        arguments.libraries.as_deref(),
        arguments.target,
    )?;
    entries.retain(|entry| entry.name.contains(&arguments.pattern));
    ensure!(!entries.is_empty(), "nothing was selected");
    let theirs = || Llvm::new(None).or_nvvm(arguments.nvvm.clone());
    let (ours, llvm) = (&mut Compiler::Ferrocast, &mut Compiler::Llvm(theirs()));
    let (mut speedups, mut sizes, mut memory, mut reading) =
        <(Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
    println!(
        "{:56} {:>9} {:>9} {:>9}",
        "file", "ours, ms", "theirs", "speed-up"
    );
    for Entry { name, job } in &entries {
        let mut fresh = theirs();
        let their_code = match fresh.compile(job, Product::OptimizedCode) {
            Ok(compiled) => compiled.text,
            Err(error) => {
                println!("{name:56} not compared: {error:#}");
                continue;
            }
        };
        let their_ms = 1e3 * fastest(llvm, job, Product::OptimizedCode)?;
        let our_ms = match &arguments.command {
            Some(path) => {
                let cost = cost_as_command(path, job).context(name.clone())?;
                memory.push([cost.megabytes, fresh.peak_megabytes()?]);
                cost.cpu_ms
            }
            None => 1e3 * fastest(ours, job, Product::OptimizedCode).context(name.clone())?,
        };
        if arguments.nvvm.is_some() {
            let our_code = ours.compile(job, Product::OptimizedCode)?.text;
            sizes.push(machine_bytes(&our_code, job)? / machine_bytes(&their_code, job)?);
        } else {
            let megabytes = job.sources.iter().map(String::len).sum::<usize>() as f64 / 1e6;
            let seconds = |compiler| fastest(compiler, job, Product::Nothing);
            reading.push([megabytes, seconds(ours)?, seconds(llvm)?]);
        }
        println!(
            "{name:56} {our_ms:9.2} {their_ms:9.2} {:8.1}x",
            their_ms / our_ms
        );
        speedups.push(their_ms / our_ms);
    }
    ensure!(!speedups.is_empty(), "nothing could be compared");
    if !reading.is_empty() {
        let [size, ours, theirs] =
            [0, 1, 2].map(|at| reading.iter().map(|file| file[at]).sum::<f64>());
        println!(
            "reading text: {:.0} MB/s, and theirs {:.0}",
            size / ours,
            size / theirs
        );
    }
    if !memory.is_empty() {
        let [ours, theirs] = [0, 1].map(|at| geometric_mean(memory.iter().map(|file| file[at])));
        println!("peak memory: {ours:.1} MB, and theirs {theirs:.1}");
    }
    if !sizes.is_empty() {
        println!(
            "machine code: {:.2} of theirs",
            geometric_mean(sizes.into_iter())
        );
    }
    let least = speedups.iter().copied().fold(f64::MAX, f64::min);
    let (count, mean) = (speedups.len(), geometric_mean(speedups.into_iter()));
    println!("compiling {count} files: {mean:.1}x as fast (geometric mean), least {least:.1}x");
    Ok(mean >= arguments.at_least)
}
