//! Real kernels on a GPU, whose threads race and whose approximations are its own.

use super::{Build, Launch, differs};
use crate::machine::{Gpu, Workload};
use anyhow::{Context, Result, bail, ensure};

/// Runs of LLVM's code that must agree for a launch to have one result.
const REPEATS: usize = 4;
/// Copies of a launch that fill a large GPU.
const COPIES: u32 = 4096;
const SHARED_STEP: u32 = 8 << 10;

/// Keeps the launches on which LLVM's code has one result, or says why there are none.
pub fn adapt(gpu: Gpu, cpu: &str, build: &Build, launches: &mut Vec<Launch>) -> Result<()> {
    if let Some(why) = gpu.obstacle(cpu, &launches[0].workload) {
        bail!(why);
    }
    'launches: for mut launch in std::mem::take(launches) {
        // Shared memory that is not needed would keep other blocks off a multiprocessor.
        let workload = &mut launch.workload;
        for size in (0..=workload.grid.dynamic_shared).step_by(SHARED_STEP as usize) {
            workload.grid.dynamic_shared = size;
            if build.llvm.emulate(workload).is_ok() {
                break;
            }
        }
        let run = || {
            gpu.run(&build.llvm.compiled.text, workload)
                .context("LLVM's code")
        };
        let first = run()?;
        ensure!(
            workload.is_changed_by(&first),
            "on the GPU it stores nothing"
        );
        for _ in 1..REPEATS {
            if run()?.buffers != first.buffers {
                continue 'launches;
            }
        }
        launch.meaning.take_if(|meaning| differs(meaning, &first));
        launches.push(launch);
    }
    ensure!(!launches.is_empty(), "it has a race");
    Ok(())
}

/// The nanoseconds of our optimized code and of LLVM's.
///
/// A guessed launch is too small to time, so it is repeated along the grid's third axis. The copies
/// share their buffers. Where LLVM's code does not survive that, the launch is timed as it is.
pub fn times(gpu: Gpu, build: &Build, workload: &Workload) -> Result<[u64; 2]> {
    // LLVM marks PTX that has debug information so that it is not optimized. Triton removes the mark.
    let llvm = &build.llvm.compiled.text.replacen(", debug\n", "\n", 1);
    let ours = &build.optimized.compiled.text;
    let mut copies = workload.clone();
    copies.grid.blocks[2] = COPIES;
    Ok(match gpu.time(llvm, &copies) {
        Ok(theirs) => [gpu.time(ours, &copies)?, theirs],
        Err(_) => [gpu.time(ours, workload)?, gpu.time(llvm, workload)?],
    })
}
