//! `cargo xtask programs`: C programs must print the same from our x86-64 code as from clang's.

use crate::clang::{Workshop, output};
use crate::differential::Tally;
use crate::machine::native;
use crate::parallel::Threads;
use crate::target::Target;
use anyhow::{Result, bail, ensure};
use ferrocast::{Emit, Level};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A Csmith program that clang's code does not finish in this many seconds is passed over.
const CSMITH_SECONDS: u32 = 1;
const SECONDS: u32 = 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// Runs this many of Csmith's programs, in place of those in `crates/xtask/programs`
    #[arg(long)]
    csmith: Option<usize>,
    /// The seed of the first of them
    #[arg(long, default_value_t = 1)]
    seed: usize,
    #[command(flatten)]
    threads: Threads,
}

fn compare(expected: &str, found: &str, how: &str) -> Result<()> {
    match expected
        .lines()
        .zip(found.lines())
        .find(|(one, other)| one != other)
    {
        Some((expected, found)) => bail!("{how}: expected `{expected}`, found `{found}`"),
        None => ensure!(expected == found, "{how}: the output has another length"),
    }
    Ok(())
}

/// Each half is built by us in turn, and linked with clang's other half.
fn in_halves(source: &Path, cpu: &str) -> Result<()> {
    let shop = Workshop::new(
        cpu,
        &["-O2", "-fPIC", "-fms-extensions", "-ffp-contract=off"],
    )?;
    let halves = ["-DCALLEE", "-DCALLER"];
    let theirs = halves.map(|half| shop.theirs(source, &[half], &format!("{}.o", &half[2..])));
    let theirs = theirs.into_iter().collect::<Result<Vec<_>>>()?;
    let expected = shop.run(&theirs, SECONDS)?;
    for (half, other) in halves.into_iter().zip(theirs.iter().rev()) {
        let ir = shop.front_end(source, &[half])?;
        for (level, emit, name) in [
            (Level::O0, Emit::Object, "plain.o"),
            (Level::O3, Emit::Object, "optimized.o"),
            (Level::O3, Emit::Assembly, "optimized.s"),
        ] {
            let ours = shop.ours(&ir, level, emit, name)?;
            if emit == Emit::Object {
                native::check_features(&std::fs::read(&ours)?, cpu)?;
            }
            compare(
                &expected,
                &shop.run(&[&ours, other], SECONDS)?,
                &format!("{half} {name}"),
            )?;
        }
    }
    Ok(())
}

/// `None` if the program runs too long.
fn csmith(seed: usize, cpu: &str) -> Result<Option<()>> {
    let shop = Workshop::new(cpu, &["-I/usr/include/csmith"])?;
    let source = shop.path("random.c");
    // Csmith leaves a file in the folder that it runs in.
    std::fs::write(
        &source,
        output(
            Command::new("csmith")
                .args(["--seed", &seed.to_string()])
                .current_dir(shop.path("")),
        )?,
    )?;
    let Ok(expected) = shop.run(
        &[shop.theirs(&source, &["-O0"], "theirs.o")?],
        CSMITH_SECONDS,
    ) else {
        return Ok(None);
    };
    let ir = shop.front_end(&source, &["-O2"])?;
    for (level, name) in [(Level::O0, "plain.o"), (Level::O3, "optimized.o")] {
        compare(
            &expected,
            &shop.run(&[shop.ours(&ir, level, Emit::Object, name)?], SECONDS)?,
            name,
        )?;
    }
    Ok(Some(()))
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let cpus: Vec<&str> = Target::X86
        .usual_cpus()
        .iter()
        .copied()
        .filter(|cpu| native::runs_here(cpu))
        .collect();
    ensure!(!cpus.is_empty(), "this machine does not run x86-64 code");
    let mut tally = Tally::default();
    if let Some(wanted) = arguments.csmith {
        let (mut first, mut idle) = (arguments.seed, 0);
        while let count @ 1.. = wanted - tally.total() {
            let name = |at: usize| {
                format!(
                    "csmith --seed {} for {}",
                    first + at,
                    cpus[(first + at) % cpus.len()]
                )
            };
            let job = |(): &mut (), at| {
                (
                    at,
                    csmith(first + at, cpus[(first + at) % cpus.len()]).transpose(),
                )
            };
            let before = tally.total();
            arguments.threads.run(
                count,
                name,
                || (),
                job,
                |(at, outcome)| {
                    outcome
                        .into_iter()
                        .for_each(|outcome| tally.count(&name(at), outcome))
                },
            );
            idle = if tally.total() > before {
                0
            } else {
                idle + count
            };
            ensure!(idle < 20, "none of clang's programs runs");
            first += count;
        }
        println!(
            "{} ran too long, and do not count",
            first - arguments.seed - wanted
        );
        return tally.finish();
    }
    let mut jobs: Vec<(PathBuf, &str)> = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/programs"))? {
        let path = entry?.path();
        jobs.extend(cpus.iter().map(|&cpu| (path.clone(), cpu)));
    }
    let name = |at: usize| format!("{} for {}", jobs[at].0.display(), jobs[at].1);
    let job = |(): &mut (), at: usize| (at, in_halves(&jobs[at].0, jobs[at].1));
    arguments.threads.run(
        jobs.len(),
        name,
        || (),
        job,
        |(at, outcome)| tally.count(&name(at), outcome),
    );
    tally.finish()
}
