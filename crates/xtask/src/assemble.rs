//! `cargo xtask assemble`: each target's own tools must accept our code, since the emulators read
//! more than they do. `llvm-mc` must also make our own bytes of our AMDGPU assembly.

mod spirv;

use crate::compiler::{self, Compiler, Job, Product};
use crate::differential::Tally;
use crate::generated::Selection;
use crate::parallel::Threads;
use crate::target::Target;
use anyhow::{Context, Result, bail, ensure};
use ferrocast::Emit;
use object::{Object, ObjectSection};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;

const LLVM_MC: &str = "llvm-mc-22";

#[derive(clap::Args)]
#[command(mut_arg("count", |count| count.default_value("100")))]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Takes one in this many of the operation matrix and of the rules' instances
    #[arg(long, default_value = "20")]
    stride: NonZero<usize>,
    /// The folder whose `.ll` files are assembled as well
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples"))]
    examples: PathBuf,
    /// Where text that is refused is left
    #[arg(long, default_value = "target/assemble")]
    failures: PathBuf,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let target = arguments.selection.target;
    let (tool, prefix, cpu) = match target {
        Target::Nvptx => ("ptxas", "nvptx", ""),
        Target::Amdgpu => (LLVM_MC, "amdgcn", "gfx942"),
        Target::Spirv => ("spirv-val", "spir", "spirv64"),
        _ => bail!("this target's code is run, and needs no assembler"),
    };
    Command::new(tool)
        .arg("--version")
        .output()
        .with_context(|| format!("`{tool}` is not on PATH"))?;
    std::fs::create_dir_all(&arguments.failures)?;
    let listing = std::fs::read_dir(&arguments.examples)
        .with_context(|| arguments.examples.display().to_string())?;
    let mut examples = Vec::new();
    for entry in listing {
        let path = entry?.path();
        let name = format!(
            "examples/{}",
            path.file_name().unwrap_or_default().display()
        );
        if name.ends_with(".ll") && name.contains(&arguments.selection.pattern) {
            examples.push((name, std::fs::read_to_string(path)?));
        }
    }
    examples.retain(|(_, text)| {
        text.contains(&format!("triple = \"{prefix}")) && !text.contains("RUN: not")
    });
    examples.sort();
    let kernels = arguments
        .selection
        .clone()
        .with_cpus()?
        .kernels(arguments.stride.get());
    let names: Vec<&String> = examples
        .iter()
        .map(|example| &example.0)
        .chain(kernels.iter().map(|kernel| &kernel.name))
        .collect();
    let check = |index: usize| {
        let job = match index.checked_sub(examples.len()) {
            None => Job::of_text(&examples[index].1, cpu),
            Some(index) => kernels[index].case()?.code_job(),
        };
        let path = arguments
            .failures
            .join(names[index].replace('/', "-") + ".s");
        let assemble = match target {
            Target::Spirv => return spirv::check(&job, &path),
            Target::Amdgpu => assemble_amdgpu,
            _ => assemble_ptx,
        };
        assemble(&job, Product::PlainCode, &path).context("-O0")?;
        assemble(&job, Product::OptimizedCode, &path).context("-O3")
    };
    let mut tally = Tally::default();
    arguments.threads.run(
        names.len(),
        |index| names[index].clone(),
        || (),
        |(), index| (index, check(index)),
        |(index, outcome)| tally.count(names[index], outcome),
    );
    tally.finish()
}

fn assemble_amdgpu(job: &Job, product: Product, path: &Path) -> Result<()> {
    let ours = compiler::compile_as(job, product, Emit::Relocatable)?.object;
    std::fs::write(
        path,
        compiler::compile_as(job, product, Emit::Assembly)?.text,
    )?;
    let output = Command::new(LLVM_MC)
        .args([
            format!("-triple={}", job.triple),
            format!("-mcpu={}", job.cpu),
        ])
        .args(["-filetype=obj", "-o", "-"])
        .arg(path)
        .output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        messages.lines().take(2).collect::<String>()
    );
    let files = [
        object::File::parse(&*ours)?,
        object::File::parse(&*output.stdout)?,
    ];
    for name in [".text", ".rodata", ".note"] {
        let [own, theirs] = files.each_ref().map(|file| {
            file.section_by_name(name)?
                .data()
                .ok()
                .filter(|data| !data.is_empty())
        });
        ensure!(own == theirs, "`{LLVM_MC}` makes other bytes of {name}");
    }
    Ok(std::fs::remove_file(path)?)
}

fn assemble_ptx(job: &Job, product: Product, path: &Path) -> Result<()> {
    let ptx = Compiler::Ferrocast.compile(job, product)?.text;
    let target = ptx
        .lines()
        .find_map(|line| line.strip_prefix(".target "))
        .context("no `.target`")?;
    let (chip, object) = (
        target.split(',').next().unwrap_or_default(),
        path.with_extension("cubin"),
    );
    std::fs::write(path, &ptx)?;
    let mut command = Command::new("ptxas");
    command
        .args(["-O0", "--gpu-name", chip])
        .args(ptx.contains(".extern .func").then_some("--compile-only"));
    let output = command.arg(path).arg("-o").arg(&object).output()?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr);
        let is_cause = |line: &&str| line.contains("error") || line.contains("fatal");
        bail!(
            "{}",
            messages
                .lines()
                .find(is_cause)
                .map_or(output.status.to_string(), str::to_owned)
        );
    }
    std::fs::remove_file(path)?;
    Ok(std::fs::remove_file(object)?)
}
