//! `cargo xtask bench`: our compile time beside LLVM's, both warm and on one thread.

use crate::compiler::{Compiler, Job, Product};
use crate::llvm::Llvm;
use crate::manifest::{self, geometric_mean};
use crate::target::Target;
use anyhow::{Context, Result, ensure};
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

fn build_corpus(folder: &Path) -> Result<()> {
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
    let mut compilers = [Compiler::Ferrocast, Compiler::Llvm(Llvm::new(None))];
    let (mut speedups, mut reading_times, mut all_megabytes) = (Vec::new(), [0.0; 2], 0.0);
    println!(
        "{:48} {:>29}   {:>17}",
        "", "IR to code at -O3, ms", "reading, MB/s"
    );
    println!(
        "{:48} {:>9} {:>9} {:>9}   {:>8} {:>8}",
        "file", "ours", "LLVM", "speed-up", "ours", "LLVM"
    );
    for entry in &entries {
        if let Err(error) = compilers[1].compile(&entry.job, Product::OptimizedCode) {
            println!("{:48} not compared: {error:#}", entry.name);
            continue;
        }
        let mut times = |product| {
            let [ours, llvm] = compilers
                .each_mut()
                .map(|compiler| fastest(compiler, &entry.job, product));
            ours.and_then(|ours| Ok([ours, llvm?]))
                .with_context(|| entry.name.clone())
        };
        let ([ours, llvm], reading) = (times(Product::OptimizedCode)?, times(Product::Nothing)?);
        let megabytes = entry.job.sources.iter().map(String::len).sum::<usize>() as f64 / 1e6;
        let [our_rate, llvm_rate] = reading.map(|seconds| megabytes / seconds);
        let (name, speedup) = (&entry.name, llvm / ours);
        println!(
            "{name:48} {:9.2} {:9.2} {speedup:8.1}x   {our_rate:8.0} {llvm_rate:8.0}",
            ours * 1e3,
            llvm * 1e3
        );
        speedups.push(speedup);
        all_megabytes += megabytes;
        reading_times = [reading_times[0] + reading[0], reading_times[1] + reading[1]];
    }
    ensure!(!speedups.is_empty(), "LLVM compiled nothing");
    let [our_rate, llvm_rate] = reading_times.map(|seconds| all_megabytes / seconds);
    let (mean, least) = (
        geometric_mean(speedups.iter().copied()),
        speedups.iter().copied().fold(f64::MAX, f64::min),
    );
    println!("reading text: {our_rate:.0} MB/s, and LLVM {llvm_rate:.0} MB/s");
    println!(
        "compiling {} files: {mean:.1}x as fast as LLVM (geometric mean), least {least:.1}x",
        speedups.len()
    );
    Ok(mean >= arguments.at_least)
}
