//! LLVM, kept warm in a process of its own: it aborts on input that it cannot compile, and the
//! width of shared pointers is a setting of the whole process.

/// Calls a function of the library by name. Each argument is followed by its C type.
macro_rules! call {
    ($this:expr, $name:ident($($argument:expr => $ty:ty),*) $(-> $result:ty)?) => {{
        let function: libloading::Symbol<extern "C" fn($($ty),*) $(-> $result)?> =
            // SAFETY: each use spells its header's types.
            unsafe { $this.0.get(concat!(stringify!($name), "\0").as_bytes()) }?;
        function($($argument),*)
    }};
}

mod library;
mod nvvm;

use crate::compiler::{Compiled, Job, Product};
use crate::target::Target;
use anyhow::{Context, Result, anyhow, bail};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

type Reply = Result<Compiled, String>;

pub struct Llvm {
    /// By whether shared pointers are short.
    servers: Box<[Option<Server>; 2]>,
    /// Where answers are kept, so that a later run needs no LLVM.
    archive: Option<PathBuf>,
    /// A libNVVM to ask in its place.
    nvvm: Option<PathBuf>,
}

struct Server {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Llvm {
    pub fn new(archive: Option<PathBuf>) -> Self {
        Self {
            servers: Box::default(),
            archive,
            nvvm: None,
        }
    }

    pub fn or_nvvm(self, nvvm: Option<PathBuf>) -> Self {
        Self { nvvm, ..self }
    }

    /// The most memory that one of its processes has held.
    pub fn peak_megabytes(&self) -> Result<f64> {
        let mut most = 0f64;
        for server in self.servers.iter().flatten() {
            let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id()))?;
            let peak = status
                .split_whitespace()
                .skip_while(|&word| word != "VmHWM:")
                .nth(1);
            most = most.max(peak.context("no peak size is reported")?.parse()?);
        }
        Ok(most * 1024.0 / 1e6)
    }

    pub fn compile(&mut self, job: &Job, product: Product) -> Result<Compiled> {
        let mut hasher = DefaultHasher::new();
        let libraries: Vec<_> = job.libraries.iter().map(|path| path.file_name()).collect();
        (
            &job.sources,
            libraries,
            &job.triple,
            &job.cpu,
            &job.features,
            product,
        )
            .hash(&mut hasher);
        let file = format!("{:016x}.json", hasher.finish());
        let reply = match self.archive.clone() {
            Some(folder) if folder.join(&file).exists() => {
                std::fs::read_to_string(folder.join(file))?
            }
            Some(folder) => {
                let reply = self.ask(job, product)?;
                std::fs::create_dir_all(&folder)?;
                std::fs::write(folder.join(file), &reply)?;
                reply
            }
            None => self.ask(job, product)?,
        };
        serde_json::from_str::<Reply>(&reply)?.map_err(|why| anyhow!("LLVM: {why}"))
    }

    fn ask(&mut self, job: &Job, product: Product) -> Result<String> {
        let is_layout = |line: &&str| line.starts_with("target datalayout");
        let layout = job.sources[0].lines().find(is_layout).unwrap_or_default();
        let short_pointers = job.target() == Target::Nvptx && layout.contains("p3:32");
        let slot = &mut self.servers[usize::from(short_pointers)];
        let mut server = slot
            .take()
            .map_or_else(|| Server::start(short_pointers, self.nvvm.as_deref()), Ok)?;
        let requests = server.process.stdin.as_mut().expect("it is piped");
        let mut reply = String::new();
        let sent = writeln!(requests, "{}", serde_json::to_string(&(job, product))?);
        if sent.is_err() || server.replies.read_line(&mut reply)? == 0 {
            bail!("LLVM ended with {}", server.process.wait()?);
        }
        *slot = Some(server);
        Ok(reply)
    }
}

impl Server {
    fn start(short_pointers: bool, nvvm: Option<&Path>) -> Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .arg("llvm-server")
            .args(short_pointers.then_some("--short-pointers"))
            .args(nvvm)
            .env(library::VARIABLE, library::path()?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a process for LLVM")?;
        let replies = BufReader::new(process.stdout.take().expect("it is piped"));
        Ok(Self { process, replies })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.process.wait();
    }
}

/// Answers each line of standard input with one of standard output.
pub fn serve(short_pointers: bool, nvvm: Option<&Path>) -> Result<()> {
    match nvvm.map(nvvm::Nvvm::load).transpose()? {
        Some(nvvm) => answer(|job, _| nvvm.compile(job)),
        None => {
            let library = library::Library::load(short_pointers)?;
            answer(|job, product| library.compile(job, product))
        }
    }
}

fn answer(compile: impl Fn(&Job, Product) -> Result<Compiled>) -> Result<()> {
    for line in std::io::stdin().lines() {
        let (job, product) = serde_json::from_str(&line?)?;
        let reply: Reply = compile(&job, product).map_err(|error| format!("{error:#}"));
        println!("{}", serde_json::to_string(&reply)?);
    }
    Ok(())
}
