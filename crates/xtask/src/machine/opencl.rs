//! Runs SPIR-V on an OpenCL runtime. That lives in a process of its own, because a kernel that
//! crashes or hangs takes the runtime with it.

mod runtime;

use super::{Argument, Run, Workload};
use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

const BUILD_PATIENCE: Duration = Duration::from_secs(200);
const RUN_PATIENCE: Duration = Duration::from_secs(10);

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
struct Launch {
    kernel: String,
    blocks: [u32; 3],
    threads: [u32; 3],
    arguments: Vec<Argument>,
    /// Whether each buffer is an image.
    images: Vec<bool>,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Describe,
    /// Comes with the module, which later launches use.
    Build(Build),
    /// Comes with the buffers, and is answered with them and with the nanoseconds.
    Launch(Launch),
}

type Reply = Result<String, String>;

/// A message is its parts, each after its length. The first is JSON.
fn send(stream: &mut UnixStream, head: &impl Serialize, parts: &[&[u8]]) -> Result<()> {
    stream.write_all(&(parts.len() + 1).to_le_bytes())?;
    for part in [&serde_json::to_vec(head)?[..]].iter().chain(parts) {
        stream.write_all(&part.len().to_le_bytes())?;
        stream.write_all(part)?;
    }
    Ok(())
}

fn receive<T: DeserializeOwned>(stream: &mut UnixStream) -> Result<(T, Vec<Vec<u8>>)> {
    fn number(stream: &mut UnixStream) -> Result<usize> {
        let mut bytes = [0; size_of::<usize>()];
        stream.read_exact(&mut bytes)?;
        Ok(usize::from_le_bytes(bytes))
    }
    let mut parts = Vec::new();
    for _ in 0..number(stream)? {
        let mut part = vec![0; number(stream)?];
        stream.read_exact(&mut part)?;
        parts.push(part);
    }
    Ok((serde_json::from_slice(&parts.remove(0))?, parts))
}

struct Server {
    process: Child,
    stream: UnixStream,
}

impl Server {
    fn start() -> Result<Self> {
        let (stream, theirs) = UnixStream::pair()?;
        let process = Command::new(std::env::current_exe()?)
            .arg("opencl-server")
            // On one thread the work-groups run in a fixed order, and times can be compared.
            .envs([
                ("DPCPP_CPU_NUM_CUS", "1"),
                ("POCL_CPU_MAX_CU_COUNT", "1"),
                ("POCL_KERNEL_CACHE", "0"),
            ])
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start a process for OpenCL")?;
        Ok(Self { process, stream })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn ask(request: &Request, parts: &[&[u8]], patience: Duration) -> Result<(String, Vec<Vec<u8>>)> {
    thread_local! {
        static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) };
    }
    let mut server = SERVER.take().map_or_else(Server::start, Ok)?;
    server.stream.set_read_timeout(Some(patience))?;
    let answer = send(&mut server.stream, request, parts)
        .and_then(|()| receive::<Reply>(&mut server.stream));
    let (reply, parts) =
        answer.map_err(
            |error| match error.downcast_ref().map(std::io::Error::kind) {
                Some(std::io::ErrorKind::WouldBlock) => anyhow!("the OpenCL runtime hangs"),
                _ => anyhow!("the OpenCL runtime crashes"),
            },
        )?;
    SERVER.set(Some(server));
    Ok((reply.map_err(|why| anyhow!(why))?, parts))
}

/// The runtime's name and version, or why there is none.
pub fn describe() -> Result<String> {
    Ok(ask(&Request::Describe, &[], BUILD_PATIENCE)?.0)
}

/// The last few modules are kept, so building one again is cheap.
pub fn build(module: &[u8], how: Build) -> Result<()> {
    ask(&Request::Build(how), &[module], BUILD_PATIENCE)
        .map(drop)
        .context("building")
}

pub fn run(module: &[u8], how: Build, workload: &Workload) -> Result<Run> {
    build(module, how)?;
    let launch = Launch {
        kernel: workload.kernel.clone(),
        blocks: workload.grid.blocks,
        threads: workload.grid.threads,
        arguments: workload.arguments.clone(),
        images: workload
            .buffers
            .iter()
            .map(|buffer| buffer.is_image)
            .collect(),
    };
    let contents: Vec<&[u8]> = workload
        .buffers
        .iter()
        .map(|buffer| &buffer.bytes[..])
        .collect();
    let (nanoseconds, buffers) = ask(&Request::Launch(launch), &contents, RUN_PATIENCE)?;
    Ok(Run {
        buffers,
        printed: Vec::new(),
        cost: nanoseconds.parse()?,
    })
}

/// Answers the requests on standard input, which is a socket.
pub fn serve() -> Result<()> {
    let mut stream = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut runtime = runtime::Runtime::open();
    while let Ok((request, mut parts)) = receive(&mut stream) {
        let outcome = match (&mut runtime, &request) {
            (Err(error), _) => Err(anyhow!("no OpenCL runtime: {error:#}")),
            (Ok(runtime), Request::Describe) => runtime.describe(),
            (Ok(runtime), &Request::Build(how)) => {
                runtime.build(parts.remove(0), how).map(|()| String::new())
            }
            (Ok(runtime), Request::Launch(launch)) => runtime
                .launch(launch, &mut parts)
                .map(|time| time.to_string()),
        };
        let reply: Reply = outcome.map_err(|error| format!("{error:#}"));
        send(
            &mut stream,
            &reply,
            &parts.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}
