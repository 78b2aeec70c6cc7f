//! Real kernels on seeded buffers: our code against LLVM's, and both against the interpreter.

mod device;
mod opencl;
mod report;
mod rounding;
mod workloads;

use crate::case::Subject;
use crate::compare::{defined, describe, first_difference};
use crate::compiler::{self, Job, Product};
use crate::differential::{Arguments, Tally};
use crate::llvm::Llvm;
use crate::machine::{self, Code, Run, Workload};
use crate::manifest::{self, Entry};
use crate::target::Target;
use anyhow::{Context, Result, anyhow, bail, ensure};
use ferrocast_emulate::ErrorKind;
use ferrocast_interp::{Byte, Cause, Interpreter};
use ferrocast_ir::{GlobalId, Module};
use report::{Agreement, Report, Table};
use std::path::Path;

const ATTEMPTS: usize = 60;
/// Of this many launches that work, the busiest are kept.
const CANDIDATES: usize = 6;
const KEPT: usize = 2;
/// How many times LLVM's instructions our code may run before it counts as hanging.
const STEP_ALLOWANCE: u64 = 100;
/// LLVM's unoptimized code gets this many times more again.
const UNOPTIMIZED_ALLOWANCE: u64 = 10;
const MOST_INTERPRETED: u64 = 80_000_000;

/// One spelling of a file, with what each compiler made of it.
struct Build {
    whole: Job,
    llvm: Code,
    plain: Code,
    optimized: Code,
    is_exact: bool,
}

/// A launch that is known to work.
struct Launch {
    workload: Workload,
    /// What the IR says of each buffer, where the interpreter can tell.
    meaning: Option<Vec<Vec<Byte>>>,
}

pub fn run(arguments: &Arguments, folder: &Path, tally: &mut Tally) -> Result<()> {
    let mut entries = manifest::read(
        folder,
        arguments.libraries.as_deref(),
        arguments.selection.target,
    )?;
    ensure!(
        !entries.is_empty(),
        "the corpus has no file for this `--target`"
    );
    entries
        .iter_mut()
        .for_each(|entry| entry.name.insert_str(0, "corpus/"));
    entries.retain(|entry| entry.name.contains(&arguments.selection.pattern));
    let (mut table, before) = (Table::default(), tally.total());
    arguments.threads.run(
        entries.len(),
        |index| entries[index].name.clone(),
        || {
            (
                arguments.subject(),
                Llvm::new(arguments.llvm_answers.clone()),
            )
        },
        |(subject, llvm), index| (index, check_file(&entries[index], arguments, subject, llvm)),
        |(index, report)| {
            let name = &entries[index].name;
            match report.map(|report| table.add(name, &report)) {
                Ok(false) => {}
                outcome => tally.count(name, outcome.map(drop)),
            }
        },
    );
    let unit = match arguments.device || arguments.selection.target == Target::Spirv {
        true => "nanoseconds",
        false => "executed instructions",
    };
    table.finish(unit, entries.len());
    ensure!(
        entries.is_empty() || tally.total() > before,
        "no kernel of the corpus runs"
    );
    Ok(())
}

fn run_code(code: &Code, subject: &Subject, workload: &Workload) -> Result<Run> {
    match &subject.gpu {
        Some(gpu) => gpu.run(&code.compiled.text, workload),
        None => code.emulate(workload).map_err(|error| code.locate(&error)),
    }
}

fn check_file(
    entry: &Entry,
    arguments: &Arguments,
    subject: &mut Subject,
    llvm: &mut Llvm,
) -> Result<Report> {
    if entry.job.target() == Target::Spirv {
        return opencl::check_file(entry, arguments, subject);
    }
    let mut report = Report::default();
    let twin = rounding::exact_twin(&entry.job);
    let exact_job = twin.as_ref().unwrap_or(&entry.job);
    let mut builds = Vec::new();
    for job in twin.iter().chain([&entry.job]) {
        let reference = match Code::load(job.target(), llvm.compile(job, Product::OptimizedCode)?) {
            Ok(code) => code,
            Err(error) => {
                report
                    .not_run
                    .push(format!("the emulator cannot read LLVM's code: {error}"));
                return Ok(report);
            }
        };
        builds.push(Build::new(job, reference, builds.is_empty(), subject)?);
    }
    let module = compiler::read(&llvm.compile(exact_job, Product::LinkedIr)?.text)?;
    let reference = &builds[0].llvm;
    let kernels = reference.entries();
    'kernels: for kernel in &kernels {
        let mut launches =
            match find_launches(&module, reference, kernel, arguments.selection.seed)? {
                Ok(launches) => launches,
                Err(why) => {
                    report.not_run.push(format!("{:.40}: {why}", kernel.name));
                    continue;
                }
            };
        if let Some(gpu) = subject.gpu
            && let Err(why) = device::adapt(gpu, &entry.job.cpu, &builds[0], &mut launches)
        {
            report.not_run.push(format!("{:.40}: {why:#}", kernel.name));
            continue;
        }
        let mut costs = [0, 0];
        for launch in &mut launches {
            launch.workload.most_steps *= STEP_ALLOWANCE;
            let mut as_written = [0, 0];
            for build in &builds {
                let outcome = build.check(subject, launch);
                if outcome.is_err()
                    && let Some(why) = build.doubt(llvm, launch)
                {
                    let why = format!("LLVM's own code differs at -O0: {why:#}");
                    report.not_run.push(format!("{:.40}: {why}", kernel.name));
                    continue 'kernels;
                }
                as_written = outcome.map_err(|error| {
                    let kept = build.keep(&arguments.failures, &entry.name);
                    anyhow!(
                        "{:.40}: {error:#} ({})",
                        kernel.name,
                        kept.unwrap_or_else(|error| error.to_string())
                    )
                })?;
            }
            if let (Some(gpu), Some(build)) = (subject.gpu, builds.last()) {
                as_written = device::times(gpu, build, &launch.workload)?;
            }
            costs = [costs[0] + as_written[0], costs[1] + as_written[1]];
        }
        let was_interpreted = launches.iter().any(|launch| launch.meaning.is_some());
        report.agreed.push(Agreement {
            name: kernel.name.clone(),
            costs,
            was_interpreted,
        });
    }
    if kernels.is_empty() {
        report.not_run.push("it has no kernel".to_owned());
    }
    Ok(report)
}

/// Launches on which LLVM's code stores something and the IR is defined, or why there are none.
fn find_launches(
    module: &Module,
    code: &Code,
    entry: &machine::Entry,
    seed: u64,
) -> Result<Result<Vec<Launch>, String>> {
    let kernel = module
        .find_global(&entry.name)
        .with_context(|| format!("the IR has no `@{}`", entry.name))?;
    let (mut candidates, mut obstacle) = (Vec::new(), None);
    for attempt in 0..ATTEMPTS {
        let mut workload = workloads::guess(module, kernel, entry, seed, attempt)?;
        match code.emulate(&workload) {
            Ok(run) if !workload.is_changed_by(&run) => {
                obstacle = Some("it stores nothing".to_owned());
            }
            Ok(run) if code.has_race(&workload, &run) => {
                obstacle = Some("it has a race".to_owned())
            }
            Ok(run) => {
                workload.most_steps = run.cost;
                candidates.push((workload, run));
            }
            Err(error) if error.kind == ErrorKind::Unreadable => return Ok(Err(error.to_string())),
            Err(error) => _ = obstacle.get_or_insert(error.to_string()),
        }
        if candidates.len() == CANDIDATES {
            break;
        }
    }
    candidates.sort_by_key(|(workload, _)| std::cmp::Reverse(workload.most_steps));
    let mut launches = Vec::new();
    for (workload, run) in candidates {
        if launches.len() < KEPT {
            match meaning(module, kernel, &workload) {
                // Running waves in another order does not show a race among the lanes of one.
                Ok(Some(meaning)) if code.runs_in_lockstep() && differs(&meaning, &run) => {
                    obstacle = Some(
                        "LLVM's code and the interpreter differ, as when lanes race".to_owned(),
                    )
                }
                Ok(meaning) => launches.push(Launch { workload, meaning }),
                Err(why) => obstacle = Some(why.to_string()),
            }
        }
    }
    let why = format!(
        "on {ATTEMPTS} guessed launches, {}",
        obstacle.unwrap_or_default()
    );
    Ok(if launches.is_empty() {
        Err(why)
    } else {
        Ok(launches)
    })
}

fn differs(meaning: &[Vec<Byte>], run: &Run) -> bool {
    let mut buffers = meaning.iter().zip(&run.buffers);
    buffers.any(|(meant, found)| first_difference(meant, &defined(found)).is_some())
}

/// `None` if the interpreter cannot tell, as with inline assembly. Undefined behaviour is an error.
fn meaning(
    module: &Module,
    kernel: GlobalId,
    workload: &Workload,
) -> Result<Option<Vec<Vec<Byte>>>> {
    if workload.buffers.iter().any(|buffer| buffer.is_image) {
        return Ok(None);
    }
    // On AMD's chips a step is a whole wave's.
    let lanes = if module.triple.starts_with("amdgcn") {
        workload.wave_size.into()
    } else {
        1
    };
    let workload = Workload {
        most_steps: (20 * lanes * workload.most_steps).min(MOST_INTERPRETED),
        ..workload.clone()
    };
    let mut interpreter = Interpreter::new(module)?;
    match machine::interpret(&mut interpreter, module, kernel, &workload) {
        Ok(buffers) => Ok((!interpreter.followed_a_choice).then_some(buffers)),
        Err(stop) if matches!(stop.cause, Cause::Unsupported | Cause::OutOfSteps) => Ok(None),
        Err(stop) => Err(stop.into()),
    }
}

impl Build {
    fn new(job: &Job, llvm: Code, is_exact: bool, subject: &mut Subject) -> Result<Self> {
        // At -O0, LLVM expects the body of a C99 inline function from another module.
        let own = |text: &String| {
            let own = text.replace("define available_externally ", "define internal ");
            // Unoptimized tables of virtual functions refer to this, which a runtime would supply.
            own.replace("define internal hidden ", "define internal ")
                .lines()
                .map(|line| match line {
                    _ if line.starts_with("declare") && line.contains("@__cxa_pure_virtual(") => {
                        "define void @__cxa_pure_virtual() { unreachable }\n".to_owned()
                    }
                    _ => format!("{line}\n"),
                })
                .collect()
        };
        let whole = Job {
            sources: job.sources.iter().map(own).collect(),
            ..job.clone()
        };
        let mut compile =
            |job: &Job, product| Code::load(job.target(), subject.compiler.compile(job, product)?);
        let plain = compile(&whole, Product::PlainCode).context("-O0")?;
        let optimized = compile(job, Product::OptimizedCode).context("-O3")?;
        Ok(Self {
            whole,
            llvm,
            plain,
            optimized,
            is_exact,
        })
    }

    /// Gives the cost of our optimized code and of LLVM's.
    fn check(&self, subject: &Subject, launch: &Launch) -> Result<[u64; 2]> {
        let reference = run_code(&self.llvm, subject, &launch.workload).context("LLVM's code")?;
        self.compare(launch, &reference, &reference)
            .context("LLVM's code")?;
        let check = |code: &Code| {
            let run = run_code(code, subject, &launch.workload)?;
            self.compare(launch, &reference, &run).map(|()| run.cost)
        };
        check(&self.plain).context("-O0")?;
        Ok([check(&self.optimized).context("-O3")?, reference.cost])
    }

    /// Where the interpreter cannot tell that a launch is undefined, as when it reads what was never
    /// written, LLVM's unoptimized code may show it.
    fn doubt(&self, llvm: &mut Llvm, launch: &Launch) -> Option<anyhow::Error> {
        if launch.meaning.is_some() {
            return None;
        }
        let plain = llvm.compile(&self.whole, Product::PlainCode).ok()?;
        let plain = Code::load(self.whole.target(), plain).ok()?;
        let reference = self.llvm.emulate(&launch.workload).ok()?;
        let patient = Workload {
            most_steps: launch.workload.most_steps * UNOPTIMIZED_ALLOWANCE,
            ..launch.workload.clone()
        };
        match plain.emulate_despite_hazards(&patient) {
            Ok(run) => self.compare(launch, &reference, &run).err(),
            Err(error) => (error.kind != ErrorKind::Unreadable).then(|| plain.locate(&error)),
        }
    }

    fn compare(&self, launch: &Launch, reference: &Run, run: &Run) -> Result<()> {
        ensure!(
            run.printed == reference.printed,
            "it prints something other than LLVM's code does"
        );
        for (index, (wanted, found)) in reference.buffers.iter().zip(&run.buffers).enumerate() {
            let meaning = launch.meaning.as_ref().map(|buffers| &buffers[index][..]);
            let wrong = |whose: &str, expected: &[Byte], offset| {
                anyhow!(
                    "buffer {index}, byte {offset}, against {whose}: {}",
                    describe(expected, &defined(found), offset)
                )
            };
            if let Some(meaning) = meaning.filter(|_| self.is_exact)
                && let Some(offset) = first_difference(meaning, &defined(found))
            {
                bail!(wrong("the interpreter", meaning, offset));
            }
            let may_differ = |offset: usize| {
                meaning.is_some_and(|bytes| bytes[offset].is_arbitrary())
                    || !self.is_exact && rounding::are_close(wanted, found, offset)
            };
            if let Some(offset) = (0..found.len())
                .find(|&offset| wanted[offset] != found[offset] && !may_differ(offset))
            {
                bail!(wrong("LLVM's code", &defined(wanted), offset));
            }
        }
        Ok(())
    }

    /// Writes the three codes, and says where.
    fn keep(&self, folder: &Path, name: &str) -> Result<String> {
        std::fs::create_dir_all(folder)?;
        let stem = folder.join(name.replace('/', "-")).display().to_string();
        for (code, whose) in [
            (&self.llvm, "llvm"),
            (&self.plain, "O0"),
            (&self.optimized, "O3"),
        ] {
            code.compiled.write(&format!("{stem}.{whose}"))?;
        }
        Ok(format!("{stem}.*"))
    }
}
