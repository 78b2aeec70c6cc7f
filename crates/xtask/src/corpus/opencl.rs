//! A file of OpenCL kernels on a real runtime: our module against LLVM's.
//!
//! The interpreter knows no builtins, and nothing here can see a race or a read of memory that was
//! never written. So where results differ, the launch counts only if LLVM's module gives the same
//! result however the runtime compiles it.

use super::report::{Agreement, Report};
use super::workloads::{self, is_image};
use crate::case::Subject;
use crate::compare::{defined, describe};
use crate::compiler::{self, Product};
use crate::differential::Arguments;
use crate::llvm::Llvm;
use crate::machine::opencl::{self, Build};
use crate::machine::{self, Run, Workload};
use crate::manifest::Entry;
use anyhow::{Context, Result, bail};
use ferrocast_ir::{GlobalId, Module};

const ATTEMPTS: usize = 8;
const TIMED_LAUNCHES: u64 = 12;
/// In nanoseconds. Slow kernels are launched fewer times.
const TIMING_BUDGET: u64 = 100_000_000;
/// Work-items along each axis of a launch that has one, two or three.
const EXTENTS: [u32; 3] = [4096, 128, 16];

struct Modules {
    llvm: Vec<u8>,
    plain: Vec<u8>,
    optimized: Vec<u8>,
}

pub fn check_file(entry: &Entry, arguments: &Arguments, subject: &mut Subject) -> Result<Report> {
    let (mut report, job) = (Report::default(), &entry.job);
    let plain = subject.compiler.compile(job, Product::PlainCode)?.object;
    let optimized = subject
        .compiler
        .compile(job, Product::OptimizedCode)?
        .object;
    // LLVM's SPIR-V back end keeps state from one module to the next, which spoils the later ones.
    let reference = Llvm::new(arguments.llvm_answers.clone()).compile(job, Product::OptimizedCode);
    let reference =
        reference.and_then(|code| opencl::build(&code.object, Build::Usual).map(|()| code.object));
    opencl::build(&optimized, Build::Usual).context("-O3")?;
    let modules = match reference {
        Ok(llvm) => Modules {
            llvm,
            plain,
            optimized,
        },
        Err(error) => {
            report
                .not_run
                .push(format!("LLVM's module: {:.200}", format!("{error:#}")));
            return Ok(report);
        }
    };
    let module = compiler::read(&subject.compiler.compile(job, Product::LinkedIr)?.text)?;
    for kernel in module
        .defined_functions()
        .into_iter()
        .filter(|&id| module[id].is_kernel())
    {
        let name = module.symbols.text(module[kernel].name).into_owned();
        let mut obstacle = "it stores nothing".to_owned();
        let launches = launches(
            &module,
            kernel,
            &modules.llvm,
            arguments.selection.seed,
            &mut obstacle,
        )?;
        let mut outcome = Err(obstacle);
        for (workload, expected) in launches.iter().take(3) {
            outcome = modules
                .check(workload, expected)
                .with_context(|| name.clone())?;
            if outcome.is_ok() {
                break;
            }
        }
        match outcome {
            Ok(costs) => report.agreed.push(Agreement {
                name,
                costs,
                was_interpreted: false,
            }),
            Err(why) => report.not_run.push(format!("{name:.40}: {why}")),
        }
    }
    Ok(report)
}

fn entry_of(module: &Module, kernel: GlobalId) -> machine::Entry {
    let metadata = &module.metadata;
    let required = || {
        let sizes = metadata.attachment(
            module[kernel].attachments,
            metadata.find_kind(b"reqd_work_group_size")?,
        )?;
        let size = |&size| Some(module.as_int(metadata.as_const(size)?.into())? as u32);
        metadata
            .as_tuple(sizes)?
            .iter()
            .map(size)
            .collect::<Option<Vec<u32>>>()?
            .try_into()
            .ok()
    };
    let parameters = module
        .types
        .parts(module[kernel].value_type)
        .skip(1)
        .enumerate();
    machine::Entry {
        name: module.symbols.text(module[kernel].name).into_owned(),
        most_threads: 256,
        required_threads: required(),
        shared_room: 0,
        images: parameters
            .filter(|&(_, ty)| is_image(module, ty))
            .map(|(at, _)| at)
            .collect(),
        wave_size: 0,
    }
}

/// Guessed launches with what LLVM's module makes of them, those that store the most first.
fn launches(
    module: &Module,
    kernel: GlobalId,
    code: &[u8],
    seed: u64,
    obstacle: &mut String,
) -> Result<Vec<(Workload, Run)>> {
    let (mut found, mut entry) = (Vec::new(), entry_of(module, kernel));
    let required = entry.required_threads;
    for attempt in 0..ATTEMPTS {
        entry.required_threads =
            required.or(Some([[16, 16, 1], [64, 1, 1], [8, 8, 1]][attempt % 3]));
        let mut workload = workloads::guess(module, kernel, &entry, seed, attempt)?;
        let (threads, axes) = (
            workload.grid.threads,
            workload
                .grid
                .threads
                .iter()
                .rposition(|&count| count > 1)
                .unwrap_or(0),
        );
        workload.grid.blocks = [0, 1, 2].map(|axis| {
            if axis <= axes {
                EXTENTS[axes].div_ceil(threads[axis])
            } else {
                1
            }
        });
        // Building again after a crash is slow, so the first one ends the search.
        let run = opencl::run(code, Build::Usual, &workload);
        let Ok(run) = run.inspect_err(|error| *obstacle = format!("with LLVM's module, {error:#}"))
        else {
            break;
        };
        let pairs = run
            .buffers
            .iter()
            .zip(&workload.buffers)
            .flat_map(|(after, before)| after.iter().zip(&before.bytes));
        found.push((
            pairs.filter(|(after, before)| after != before).count(),
            workload,
            run,
        ));
    }
    found.retain(|launch| launch.0 > 0);
    found.sort_by_key(|launch| std::cmp::Reverse(launch.0));
    Ok(found
        .into_iter()
        .map(|(_, workload, run)| (workload, run))
        .collect())
}

/// Which NaN an operation gives is open. Small negative integers read as NaNs, but are not.
fn are_alike(words: [[u8; 4]; 2]) -> bool {
    let is_nan = |&word: &[u8; 4]| f32::from_le_bytes(word).is_nan();
    let is_integer = |&word: &[u8; 4]| (-1 << 20..0).contains(&i32::from_le_bytes(word));
    words[0] == words[1] || words.iter().all(is_nan) && !words.iter().all(is_integer)
}

/// Describes the first difference.
fn difference(expected: &Run, found: &Run) -> Option<String> {
    expected
        .buffers
        .iter()
        .zip(&found.buffers)
        .enumerate()
        .find_map(|(index, (wanted, got))| {
            let mut words = wanted.as_chunks().0.iter().zip(got.as_chunks().0);
            let offset = 4 * words.position(|(&a, &b)| !are_alike([a, b]))?;
            Some(format!(
                "buffer {index}, byte {offset}: {}",
                describe(&defined(wanted), &defined(got), offset)
            ))
        })
}

impl Modules {
    /// Gives our time and LLVM's, or why the launch says nothing.
    fn check(&self, workload: &Workload, expected: &Run) -> Result<Result<[u64; 2], String>> {
        for (level, code) in [("-O3", &self.optimized), ("-O0", &self.plain)] {
            let fault = match opencl::run(code, Build::Usual, workload) {
                Ok(run) => difference(expected, &run),
                Err(error) => Some(format!("{error:#}")),
            };
            let Some(fault) = fault else { continue };
            for how in [Build::Usual, Build::Unoptimized] {
                if !opencl::run(&self.llvm, how, workload)
                    .is_ok_and(|run| difference(expected, &run).is_none())
                {
                    return Ok(Err("LLVM's module has no one result".to_owned()));
                }
            }
            bail!("{level}: {fault}");
        }
        let mut least = [u64::MAX; 2];
        for _ in 0..(TIMING_BUDGET / expected.cost.max(1)).clamp(3, TIMED_LAUNCHES) {
            for (time, code) in least.iter_mut().zip([&self.optimized, &self.llvm]) {
                *time = opencl::run(code, Build::Usual, workload)?.cost.min(*time);
            }
        }
        Ok(Ok(least))
    }
}

#[test]
fn nans_may_differ_but_negative_integers_may_not() {
    assert!(are_alike([0x7fc0_0000, u32::MAX].map(u32::to_le_bytes)));
    assert!(!are_alike([-1, -2].map(i32::to_le_bytes)));
}
