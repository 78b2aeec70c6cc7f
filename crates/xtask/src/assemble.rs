//! `cargo xtask assemble`: NVIDIA's `ptxas` must accept our PTX. The emulator reads more than it
//! does, and knows nothing of which chip has which instruction. For SPIR-V the judges are
//! `spirv-val` and `spirv-as`.

mod spirv;

use crate::compiler::{Compiler, Job, Product};
use crate::differential::Tally;
use crate::generated::Selection;
use crate::parallel::Threads;
use crate::target::Target;
use anyhow::{Context, Result, bail};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;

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
    /// Where PTX that is refused is left
    #[arg(long, default_value = "target/assemble")]
    failures: PathBuf,
    #[command(flatten)]
    threads: Threads,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let is_spirv = arguments.selection.target == Target::Spirv;
    let tool = if is_spirv { "spirv-val" } else { "ptxas" };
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
        text.contains("triple = \"spir") == is_spirv && !text.contains("RUN: not")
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
            None => Job::of_text(&examples[index].1, if is_spirv { "spirv64" } else { "" }),
            Some(index) => kernels[index].case()?.code_job(),
        };
        let path = arguments
            .failures
            .join(names[index].replace('/', "-") + ".ptx");
        if is_spirv {
            return spirv::check(&job, &path);
        }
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

fn assemble(job: &Job, product: Product, path: &Path) -> Result<()> {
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
