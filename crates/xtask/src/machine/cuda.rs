//! Runs and times PTX on the first GPU.

mod driver;

use super::server::{self, BUILD_PATIENCE, RUN_PATIENCE, Service};
use super::{Launch, Run, Workload};
use anyhow::{Result, anyhow};
use ferrocast_target::nvptx;
use serde::{Deserialize, Serialize};
use std::sync::RwLock;

const CUDA: Service = Service {
    name: "the kernel",
    command: "cuda-server",
    environment: &[],
    // A kernel's fault spoils every later call of its process.
    outlives_errors: false,
};
const TIMED_LAUNCHES: u32 = 15;

/// Threads share the GPU, but one that times a kernel has it alone.
static TURN: RwLock<()> = RwLock::new(());

#[derive(Serialize, Deserialize)]
enum Request {
    Capability,
    /// Comes with PTX, for the next launch alone, since a module's variables keep their values.
    Load,
    /// Comes with the buffers. It is answered with them as the first of so many launches leaves
    /// them, and with the nanoseconds of the fastest.
    Launch(Launch, u32),
}

#[derive(Clone, Copy)]
pub struct Gpu {
    /// 80 for `sm_80`.
    capability: u32,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let (capability, _) = CUDA.ask(&Request::Capability, &[], BUILD_PATIENCE)?;
        Ok(Self {
            capability: capability.parse()?,
        })
    }

    pub fn runs(self, cpu: &str) -> bool {
        let wanted = cpu
            .trim_matches(|c: char| !c.is_ascii_digit())
            .parse::<u32>();
        wanted.is_ok_and(|wanted| {
            wanted == self.capability || wanted < self.capability && !cpu.ends_with('a')
        })
    }

    /// Why this GPU cannot run a workload that is compiled for `cpu`, if it cannot.
    pub fn obstacle(self, cpu: &str, workload: &Workload) -> Option<String> {
        if !self.runs(cpu) {
            return Some(format!("the GPU is sm_{}", self.capability));
        }
        let has_constants = workload
            .buffers
            .iter()
            .any(|buffer| buffer.space == nvptx::CONSTANT);
        has_constants.then(|| "CUDA has no buffers in constant memory".to_owned())
    }

    pub fn run(self, ptx: &str, workload: &Workload) -> Result<Run> {
        launch(ptx, workload, 1, || TURN.read())
    }

    /// The least nanoseconds of several launches.
    pub fn time(self, ptx: &str, workload: &Workload) -> Result<u64> {
        Ok(launch(ptx, workload, TIMED_LAUNCHES, || TURN.write())?.cost)
    }
}

fn launch<Turn>(
    ptx: &str,
    workload: &Workload,
    count: u32,
    wait: impl Fn() -> Turn,
) -> Result<Run> {
    CUDA.ask(&Request::Load, &[ptx.as_bytes()], BUILD_PATIENCE)?;
    let (request, _turn) = (Request::Launch(workload.launch(), count), wait());
    let (nanoseconds, buffers) = CUDA.ask(&request, &workload.contents(), RUN_PATIENCE)?;
    Ok(Run {
        buffers,
        printed: Vec::new(),
        cost: nanoseconds.parse()?,
    })
}

pub fn serve() -> Result<()> {
    let mut driver = driver::Driver::open();
    server::serve(|request, parts| match (&mut driver, request) {
        (Err(error), _) => Err(anyhow!("no GPU: {error:#}")),
        (Ok(driver), Request::Capability) => Ok(driver.capability.to_string()),
        (Ok(driver), Request::Load) => driver.load(parts.remove(0)).map(|()| String::new()),
        (Ok(driver), Request::Launch(launch, count)) => driver
            .run(&launch, count, parts)
            .map(|time| time.to_string()),
    })
}
