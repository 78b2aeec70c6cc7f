//! A runtime in a process of its own, because a kernel that crashes or hangs takes it along.

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub const BUILD_PATIENCE: Duration = Duration::from_secs(200);
pub const RUN_PATIENCE: Duration = Duration::from_secs(10);

/// A kind of server. A run uses only one, and each thread has its own process.
pub struct Service {
    pub name: &'static str,
    /// The `xtask` command that serves it.
    pub command: &'static str,
    pub environment: &'static [(&'static str, &'static str)],
    /// Whether a process is still of use after a request has failed.
    pub outlives_errors: bool,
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

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Service {
    fn start(&self) -> Result<Server> {
        let (stream, theirs) = UnixStream::pair()?;
        let process = Command::new(std::env::current_exe()?)
            .arg(self.command)
            .envs(self.environment.iter().copied())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start a process for {}", self.name))?;
        Ok(Server { process, stream })
    }

    pub fn ask(
        &self,
        request: &impl Serialize,
        parts: &[&[u8]],
        patience: Duration,
    ) -> Result<(String, Vec<Vec<u8>>)> {
        thread_local! {
            static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) };
        }
        let mut server = SERVER.take().map_or_else(|| self.start(), Ok)?;
        server.stream.set_read_timeout(Some(patience))?;
        let answer = send(&mut server.stream, request, parts)
            .and_then(|()| receive::<Reply>(&mut server.stream));
        let (reply, parts) =
            answer.map_err(
                |error| match error.downcast_ref().map(std::io::Error::kind) {
                    Some(std::io::ErrorKind::WouldBlock) => anyhow!("{} hangs", self.name),
                    _ => anyhow!("{} crashes", self.name),
                },
            )?;
        if reply.is_ok() || self.outlives_errors {
            SERVER.set(Some(server));
        }
        Ok((reply.map_err(|why| anyhow!(why))?, parts))
    }
}

/// Answers the requests on standard input, which is a socket. A request's parts go back as `answer`
/// leaves them.
pub fn serve<Request: DeserializeOwned>(
    mut answer: impl FnMut(Request, &mut Vec<Vec<u8>>) -> Result<String>,
) -> Result<()> {
    let mut stream = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    while let Ok((request, mut parts)) = receive(&mut stream) {
        let reply: Reply = answer(request, &mut parts).map_err(|error| format!("{error:#}"));
        send(
            &mut stream,
            &reply,
            &Vec::from_iter(parts.iter().map(Vec::as_slice)),
        )?;
    }
    Ok(())
}
