//! `cargo xtask differential`: runs what we compile, and compares it with what the IR means.

use crate::case::{Case, Failure, Subject, Trial};
use crate::compiler::{Compiler, catch_panic};
use crate::generated::{Kernel, Selection};
use crate::llvm::Llvm;
use crate::machine::{Gpu, native};
use crate::parallel::Threads;
use crate::target::Target;
use crate::{corpus, functions, shrink};
use anyhow::{Context, Result, anyhow, ensure};
use ferrocast_ir::GlobalId;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub selection: Selection,
    /// Takes one in this many of the operation matrix and of the rules' instances
    #[arg(long, default_value = "1")]
    stride: NonZero<usize>,
    /// Also runs the real kernels of this folder, beside LLVM's code for them
    #[arg(long)]
    pub corpus: Option<PathBuf>,
    /// The corpus's bitcode libraries [default: `libraries` in the corpus, or beside it]
    #[arg(long)]
    pub libraries: Option<PathBuf>,
    /// Also calls each function of the `.ll` files in this folder, such as another compiler's tests
    #[arg(long)]
    functions: Option<PathBuf>,
    /// Runs PTX on the first GPU instead of the emulator
    #[arg(long)]
    pub device: bool,
    /// Has the OpenCL runtime optimize no generated kernel, which is faster
    #[arg(long)]
    plain_runtime: bool,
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
    pub threads: Threads,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Who {
    Ferrocast,
    Llvm,
}

#[derive(Default)]
pub struct Tally {
    passed: usize,
    failed: usize,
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

    pub fn total(&self) -> usize {
        self.passed + self.failed
    }

    /// Prints the last line of a run, and gives whether the run proved anything and passed.
    pub fn finish(self) -> Result<bool> {
        println!("{} passed, {} failed", self.passed, self.failed);
        ensure!(self.total() > 0, "nothing was selected");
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
            runtime_optimizes: !self.plain_runtime,
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let mut selection = arguments.selection.clone().with_cpus()?;
    if arguments.device {
        ensure!(
            selection.target == Target::Nvptx,
            "`--device` runs only PTX"
        );
        let gpu = Gpu::open()?;
        selection.cpus.retain(|cpu| gpu.runs(cpu));
        ensure!(
            !selection.cpus.is_empty(),
            "the GPU is older than every `--cpu`"
        );
    }
    if selection.target == Target::Spirv {
        println!("OpenCL runtime: {}", crate::machine::opencl::describe()?);
    }
    if selection.target == Target::X86 {
        selection.cpus.retain(|cpu| native::runs_here(cpu));
        ensure!(!selection.cpus.is_empty(), "this machine runs no `--cpu`");
        println!("running the code for {}", selection.cpus.join(", "));
    }
    let mut tally = Tally::default();
    if !arguments.replay.is_empty() {
        let mut subject = arguments.subject();
        for path in &arguments.replay {
            tally.count(&path.display().to_string(), replay(path, &mut subject));
        }
        return tally.finish();
    }
    let (kernels, keeper) = (
        selection.kernels(arguments.stride.get()),
        Keeper {
            arguments,
            kept: AtomicUsize::new(0),
        },
    );
    let check = |subject: &mut Subject, kernel: &Kernel| {
        let mut trial = trial_of(kernel.case()?)?;
        // Native code is quick to run, so every kernel is tried at every level.
        let others = if selection.target == Target::X86 {
            &selection.cpus[..]
        } else {
            &[]
        };
        trial
            .check(subject)
            .and_then(|()| trial.check_for(others, subject))
            .map_err(|failure| keeper.keep(&kernel.name, trial, failure, subject))
    };
    arguments.threads.run(
        kernels.len(),
        |index| kernels[index].name.clone(),
        || arguments.subject(),
        |subject, index| (index, check(subject, &kernels[index])),
        |(index, outcome)| tally.count(&kernels[index].name, outcome),
    );
    if let Some(folder) = &arguments.functions {
        ensure!(
            matches!(selection.target, Target::Nvptx | Target::X86),
            "`--functions` is only for PTX and x86-64"
        );
        check_functions(folder, &selection, &keeper, &mut tally)?;
    }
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
    trial.check(subject).map_err(|failure| anyhow!("{failure}"))
}

fn check_functions(
    folder: &Path,
    selection: &Selection,
    keeper: &Keeper,
    tally: &mut Tally,
) -> Result<()> {
    let name_of = |path: &Path| {
        format!(
            "functions/{}",
            path.strip_prefix(folder).unwrap_or(path).display()
        )
    };
    let mut files = functions::files(folder)?;
    files.retain(|path| name_of(path).contains(&selection.pattern));
    let check_file = |subject: &mut Subject, index: usize| {
        let Some(module) = functions::read(&files[index]) else {
            return Vec::new();
        };
        let check = |function: GlobalId| {
            let name = format!(
                "{}@{}",
                name_of(&files[index]),
                String::from_utf8_lossy(module.name_of(function))
            );
            let cpu = &selection.cpus[function.index() % selection.cpus.len()];
            let trial = match catch_panic(|| {
                match functions::trial(&module, function, selection.seed, cpu) {
                    Some(trial) if selection.target != Target::Nvptx => {
                        trial.case.ported(false).into_trial()
                    }
                    trial => Ok(trial),
                }
            }) {
                Ok(trial) => trial?,
                Err(panic) => return Some((name, Err(panic))),
            };
            let outcome = functions::check(&trial, subject)
                .map_err(|failure| keeper.keep(&name, trial, failure, subject));
            Some((name, outcome))
        };
        module.defined_functions().into_iter().map(check).collect()
    };
    let (mut unsuitable, before) = (0, tally.total());
    keeper.arguments.threads.run(
        files.len(),
        |index| name_of(&files[index]),
        || keeper.arguments.subject(),
        check_file,
        |outcomes: Vec<Option<(String, Result<()>)>>| {
            unsuitable += outcomes.iter().filter(|outcome| outcome.is_none()).count();
            outcomes
                .into_iter()
                .flatten()
                .for_each(|(name, outcome)| tally.count(&name, outcome));
        },
    );
    println!(
        "functions: {unsuitable} in {} files cannot be run and do not count",
        files.len()
    );
    ensure!(
        files.is_empty() || tally.total() > before,
        "no function of the folder runs"
    );
    Ok(())
}

/// Shrinks and writes the first few failing kernels.
struct Keeper<'a> {
    arguments: &'a Arguments,
    kept: AtomicUsize,
}

impl Keeper<'_> {
    /// Gives the failure as it is reported.
    fn keep(
        &self,
        name: &str,
        trial: Trial,
        failure: Failure,
        subject: &mut Subject,
    ) -> anyhow::Error {
        if self.kept.fetch_add(1, Ordering::Relaxed) >= self.arguments.shrink {
            return anyhow!("{}: {failure}", trial.case.cpu);
        }
        let (trial, failure) = shrink::shrink(subject, trial, failure);
        let stem = name.replace(
            |c: char| !c.is_ascii_alphanumeric() && !"._@".contains(c),
            "-",
        );
        let path = self.arguments.failures.join(format!("{stem:.200}.ll"));
        let mut write = || -> Result<()> {
            std::fs::create_dir_all(&self.arguments.failures)?;
            if let Ok(compiled) = trial.compile(subject, failure.stage) {
                compiled.write(&path.with_extension("").to_string_lossy())?;
            }
            Ok(std::fs::write(
                &path,
                format!("; {failure}\n{}", trial.case.to_file()),
            )?)
        };
        let place = write().map_or_else(
            |error| format!("not written: {error}"),
            |()| path.display().to_string(),
        );
        anyhow!("{}: {failure} ({place})", trial.case.cpu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all_pass(pattern: &str) {
        let slice = |target, count, stride| {
            let selection = Selection {
                target,
                seed: 7,
                count,
                instances: 10,
                cpus: Vec::new(),
                pattern: pattern.to_owned(),
            };
            selection.with_cpus().unwrap().kernels(stride)
        };
        let mut kernels = slice(Target::Nvptx, 200, 40);
        kernels.extend(slice(Target::Amdgpu, 60, 150));
        assert!(kernels.len() >= 200);
        let mut subject = Subject {
            compiler: Compiler::Ferrocast,
            gpu: None,
            runtime_optimizes: true,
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
    fn a_slice_of_the_rules_passes() {
        assert_all_pass("rule/");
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
            runtime_optimizes: true,
        };
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels")).unwrap() {
            let path = entry.unwrap().path();
            replay(&path, &mut subject)
                .with_context(|| path.display().to_string())
                .unwrap();
        }
    }
}
