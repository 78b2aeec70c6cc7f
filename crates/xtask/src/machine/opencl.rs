//! Runs SPIR-V on an OpenCL runtime.

mod runtime;

use super::server::{self, BUILD_PATIENCE, RUN_PATIENCE, Service};
use super::{Launch, Run, Workload};
use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

const OPENCL: Service = Service {
    name: "the OpenCL runtime",
    command: "opencl-server",
    // On one thread the work-groups run in a fixed order, and times can be compared.
    environment: &[
        ("DPCPP_CPU_NUM_CUS", "1"),
        ("POCL_CPU_MAX_CU_COUNT", "1"),
        ("POCL_KERNEL_CACHE", "0"),
    ],
    outlives_errors: true,
};

/// How the runtime is asked to compile a module.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Build {
    Usual,
    /// With correctly rounded division and square roots.
    Exact,
    /// The same without its optimizer, which takes a third of the time.
    Unoptimized,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Describe,
    /// Comes with the module, which later launches use.
    Build(Build),
    /// Comes with the buffers, and is answered with them and with the nanoseconds.
    Launch(Launch),
}

/// The runtime's name and version, or why there is none.
pub fn describe() -> Result<String> {
    Ok(OPENCL.ask(&Request::Describe, &[], BUILD_PATIENCE)?.0)
}

/// The last few modules are kept, so building one again is cheap.
pub fn build(module: &[u8], how: Build) -> Result<()> {
    OPENCL
        .ask(&Request::Build(how), &[module], BUILD_PATIENCE)
        .map(drop)
        .context("building")
}

pub fn run(module: &[u8], how: Build, workload: &Workload) -> Result<Run> {
    build(module, how)?;
    let launch = Request::Launch(workload.launch());
    let (nanoseconds, buffers) = OPENCL.ask(&launch, &workload.contents(), RUN_PATIENCE)?;
    Ok(Run {
        buffers,
        printed: Vec::new(),
        cost: nanoseconds.parse()?,
    })
}

pub fn serve() -> Result<()> {
    let mut runtime = runtime::Runtime::open();
    server::serve(|request, parts| match (&mut runtime, request) {
        (Err(error), _) => Err(anyhow!("no OpenCL runtime: {error:#}")),
        (Ok(runtime), Request::Describe) => runtime.describe(),
        (Ok(runtime), Request::Build(how)) => {
            runtime.build(parts.remove(0), how).map(|()| String::new())
        }
        (Ok(runtime), Request::Launch(launch)) => {
            runtime.launch(&launch, parts).map(|time| time.to_string())
        }
    })
}
