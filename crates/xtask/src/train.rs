//! `cargo xtask train`: records how often each branch of the command is taken, for `.cargo/rustc`.

use crate::clang::output;
use crate::compiler::Job;
use crate::scale::shapes;
use crate::target::Target;
use crate::{bench, command, manifest, random};
use anyhow::{Context, Result};
use clap::ValueEnum;
use std::path::Path;
use std::process::Command;

/// Generated code reaches what the front ends' kernels do not, but must not outweigh them.
const RANDOM_KERNELS: usize = 8;
const SHAPE_SIZE: usize = 500;

fn jobs(corpora: [&Path; 2]) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for &target in Target::value_variants() {
        for corpus in corpora {
            let entries = manifest::read(corpus, None, target)?;
            jobs.extend(entries.into_iter().map(|entry| entry.job));
        }
        let mut cpus = target.usual_cpus().iter().cycle();
        for (number, cpu) in (0..RANDOM_KERNELS).zip(&mut cpus) {
            jobs.push(Job::of_text(&random::case(1, number, cpu)?.ir, cpu));
        }
        for ((_, shape), cpu) in shapes::SHAPES.into_iter().zip(cpus) {
            let ir = shapes::generate(shape, SHAPE_SIZE, target);
            jobs.push(Job::of_text(&ir, cpu));
        }
    }
    Ok(jobs)
}

/// A profile names functions as one compiler for one system does.
fn toolchain() -> Result<String> {
    let facts = String::from_utf8(output(Command::new("rustc").arg("-vV"))?)?;
    let fact = |title| {
        let found = facts.lines().find_map(|line| line.strip_prefix(title));
        found.with_context(|| format!("rustc prints no `{title}`"))
    };
    Ok(format!("{}-{}", fact("release: ")?, fact("host: ")?))
}

pub fn run() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (build, scratch) = (root.join("target/training"), tempfile::tempdir()?);
    let [corpus, counts, code] = ["corpus", "counts", "code"].map(|name| scratch.path().join(name));
    bench::build_corpus(&corpus)?;
    println!("building a command that counts");
    output(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--locked", "--target-dir"])
            .arg(&build)
            .env("RUSTFLAGS", "-Cprofile-generate")
            .env("LLVM_PROFILE_FILE", scratch.path().join("build-%m"))
            .current_dir(&root),
    )?;
    let jobs = jobs([&corpus, &root.join("examples")])?;
    for job in &jobs {
        output(
            Command::new(build.join("release/ferrocast"))
                .args(["compile", "-o"])
                .arg(&code)
                .args(command::arguments(job, scratch.path())?)
                .env("LLVM_PROFILE_FILE", counts.join("%m")),
        )?;
    }
    let profile = format!(".cargo/{}.profdata", toolchain()?);
    // Functions that never ran are left out, so that they are not compiled for size.
    output(
        Command::new("llvm-profdata-22")
            .args(["merge", "--sparse", "-o", &profile])
            .arg(counts)
            .current_dir(&root),
    )?;
    println!("wrote {profile} from {} compilations", jobs.len());
    Ok(())
}
