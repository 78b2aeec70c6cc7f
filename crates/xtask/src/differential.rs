//! `cargo xtask differential`: runs what we compile, and compares it with what the IR means.

use crate::case::{Case, Failure, Subject, Trial};
use crate::compiler::Compiler;
use crate::generated::{Kernel, Selection};
use crate::llvm::Llvm;
use crate::machine::Gpu;
use crate::parallel::Threads;
use crate::{corpus, shrink};
use anyhow::{Context, Result, ensure};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_parser = ["nvptx"], default_value = "nvptx")]
    target: String,
    #[command(flatten)]
    pub selection: Selection,
    /// Takes one in this many of the operation matrix
    #[arg(long, default_value = "1")]
    stride: NonZero<usize>,
    /// Also runs the real kernels of this folder, beside LLVM's code for them
    #[arg(long)]
    pub corpus: Option<PathBuf>,
    /// The corpus's bitcode libraries [default: `libraries` beside the corpus]
    #[arg(long)]
    pub libraries: Option<PathBuf>,
    /// Runs PTX on the first GPU instead of the emulator
    #[arg(long)]
    pub device: bool,
    /// Whose code is tested; LLVM's tests the interpreter and the emulator
    #[arg(long, value_enum, default_value = "ferrocast")]
    compiler: Who,
    /// Keeps LLVM's answers in this folder, so that a later run needs no LLVM
    #[arg(long)]
    pub llvm_answers: Option<PathBuf>,
    /// Runs only these files, which an earlier failure wrote
    #[arg(long, num_args = 1..)]
    replay: Vec<PathBuf>,
    /// Where failing kernels are written
    #[arg(long, default_value = "target/differential")]
    pub failures: PathBuf,
    /// How many failing kernels are shrunk and written
    #[arg(long, default_value_t = 10)]
    shrink: usize,
    #[command(flatten)]
    threads: Threads,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Who {
    Ferrocast,
    Llvm,
}

#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
}

impl Tally {
    pub fn count(&mut self, name: &str, outcome: Result<()>) {
        match outcome {
            Ok(()) => self.passed += 1,
            Err(error) => {
                self.failed += 1;
                println!("FAIL {name}: {error:#}");
            }
        }
    }

    /// Prints the last line of a run, and gives whether the run proved anything and passed.
    pub fn finish(self) -> Result<bool> {
        println!("{} passed, {} failed", self.passed, self.failed);
        ensure!(self.passed + self.failed > 0, "nothing was selected");
        Ok(self.failed == 0)
    }
}

impl Arguments {
    pub fn subject(&self) -> Subject {
        let compiler = match self.compiler {
            Who::Ferrocast => Compiler::Ferrocast,
            Who::Llvm => Compiler::Llvm(Llvm::new(self.llvm_answers.clone())),
        };
        Subject {
            compiler,
            gpu: self.device.then(|| Gpu::open().expect("it opened before")),
        }
    }

    /// Kernels that share a GPU would spoil each other's times.
    pub fn threads(&self) -> Threads {
        if self.device {
            Threads {
                threads: NonZero::new(1),
            }
        } else {
            self.threads
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let mut selection = arguments.selection.clone();
    if arguments.device {
        let gpu = Gpu::open()?;
        selection.cpus.retain(|cpu| gpu.runs(cpu));
        ensure!(
            !selection.cpus.is_empty(),
            "the GPU is older than every `--cpu`"
        );
    }
    let mut tally = Tally::default();
    if !arguments.replay.is_empty() {
        let mut subject = arguments.subject();
        for path in &arguments.replay {
            tally.count(&path.display().to_string(), replay(path, &mut subject));
        }
        return tally.finish();
    }
    let (kernels, written) = (
        selection.kernels(arguments.stride.get()),
        AtomicUsize::new(0),
    );
    let check = |subject: &mut Subject, kernel: &Kernel| {
        let trial = trial_of(kernel.case()?)?;
        let Err(failure) = trial.check(subject) else {
            return Ok(());
        };
        ensure!(
            written.fetch_add(1, Ordering::Relaxed) < arguments.shrink,
            "{}: {failure}",
            trial.case.cpu
        );
        let (trial, failure) = shrink::shrink(subject, trial, failure);
        let path = write_failure(&arguments.failures, kernel, &trial, &failure, subject)?;
        anyhow::bail!("{}: {failure} ({})", trial.case.cpu, path.display())
    };
    arguments.threads().run(
        kernels.len(),
        |index| kernels[index].name.clone(),
        || arguments.subject(),
        |subject, index| (index, check(subject, &kernels[index])),
        |(index, outcome)| tally.count(&kernels[index].name, outcome),
    );
    if let Some(folder) = &arguments.corpus {
        corpus::run(arguments, folder, &mut tally)?;
    }
    tally.finish()
}

fn trial_of(case: Case) -> Result<Trial> {
    let trial = case.into_trial().context("the kernel itself is at fault")?;
    trial.context("the kernel branches on something that the IR leaves open")
}

fn replay(path: &Path, subject: &mut Subject) -> Result<()> {
    let trial = trial_of(Case::from_file(&std::fs::read_to_string(path)?)?)?;
    trial
        .check(subject)
        .map_err(|failure| anyhow::anyhow!("{failure}"))
}

/// Writes the kernel, and beside it what the failing stage made of it.
fn write_failure(
    folder: &Path,
    kernel: &Kernel,
    trial: &Trial,
    failure: &Failure,
    subject: &mut Subject,
) -> Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let stem = kernel.name.replace('/', "-");
    if let Ok(text) = trial.compile(subject, failure.stage) {
        std::fs::write(folder.join(format!("{stem}.out")), text)?;
    }
    let path = folder.join(format!("{stem}.ll"));
    std::fs::write(&path, format!("; {failure}\n{}", trial.case.to_file()))?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all_pass(pattern: &str) {
        let cpus = ["sm_52", "sm_80", "sm_90"].map(String::from).to_vec();
        let kernels = Selection {
            seed: 7,
            count: 200,
            cpus,
            pattern: pattern.to_owned(),
        }
        .kernels(40);
        assert!(kernels.len() >= 150);
        let mut subject = Subject {
            compiler: Compiler::Ferrocast,
            gpu: None,
        };
        for kernel in kernels {
            let trial = kernel.case().and_then(trial_of).unwrap();
            if let Err(failure) = trial.check(&mut subject) {
                panic!("{}: {failure}\n{}", kernel.name, trial.case.to_file());
            }
        }
    }

    #[test]
    fn a_slice_of_the_matrix_passes() {
        assert_all_pass("matrix/");
    }

    #[test]
    fn random_kernels_pass() {
        assert_all_pass("random/");
    }

    /// Each of these once failed.
    #[test]
    fn kept_kernels_pass() {
        let mut subject = Subject {
            compiler: Compiler::Ferrocast,
            gpu: None,
        };
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels")).unwrap() {
            let path = entry.unwrap().path();
            replay(&path, &mut subject)
                .with_context(|| path.display().to_string())
                .unwrap();
        }
    }
}
