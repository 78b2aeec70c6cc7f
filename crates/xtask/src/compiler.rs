//! One way to ask either ferrocast or LLVM for a compilation.

use crate::llvm::Llvm;
use crate::target::Target;
use anyhow::{Context, Result, anyhow};
use cpu_time::ThreadTime;
use ferrocast::{Emit, Level, Options, Source};
use ferrocast_ir::{Module, ReadOptions};
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Product {
    /// Reads the text and gives nothing.
    Nothing,
    LinkedIr,
    OptimizedIr,
    PlainCode,
    OptimizedCode,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// IR as text.
    pub sources: Vec<String>,
    pub libraries: Vec<PathBuf>,
    pub triple: String,
    /// If empty, the module decides.
    pub cpu: String,
    pub features: String,
}

impl Job {
    pub fn of_text(ir: &str, cpu: &str) -> Self {
        let (triple, chip) = match Target::of_cpu(cpu) {
            Target::Spirv => (cpu, ""),
            target => (target.triple(), cpu),
        };
        Self {
            sources: vec![ir.to_owned()],
            libraries: Vec::new(),
            triple: triple.to_owned(),
            cpu: chip.to_owned(),
            features: Target::of_cpu(cpu).features().to_owned(),
        }
    }

    pub fn target(&self) -> Target {
        Target::of_triple(&self.triple).expect("jobs are made only for these targets")
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Compiled {
    pub text: String,
    /// In place of the text, for a target whose code is run as bytes.
    pub object: Vec<u8>,
    pub cpu_time: Duration,
}

impl Compiled {
    fn is_x86(&self) -> bool {
        self.object.get(18) == Some(&(object::elf::EM_X86_64 as u8))
    }

    /// Writes it to `stem` with the extension that suits it.
    pub fn write(&self, stem: &str) -> std::io::Result<()> {
        match self.object[..] {
            [] => std::fs::write(format!("{stem}.out"), &self.text),
            [3, 2, 0x23, 7, ..] => std::fs::write(format!("{stem}.spv"), &self.object),
            _ if self.is_x86() => std::fs::write(format!("{stem}.o"), &self.object),
            _ => std::fs::write(format!("{stem}.hsaco"), &self.object),
        }
    }
}

pub enum Compiler {
    Ferrocast,
    Llvm(Llvm),
}

impl Compiler {
    pub fn compile(&mut self, job: &Job, product: Product) -> Result<Compiled> {
        match self {
            Self::Ferrocast => catch_panic(|| compile_with_ferrocast(job, product)),
            Self::Llvm(llvm) => llvm.compile(job, product),
        }
    }
}

fn parse(ir: &str) -> Result<Module> {
    let options = ReadOptions {
        default_layout: ferrocast_target::default_layout,
        ..ReadOptions::default()
    };
    ferrocast_text::read(ir.as_bytes(), options).map_err(|error| located(ir, &error))
}

/// Reads and verifies.
pub fn read(ir: &str) -> Result<Module> {
    let module = parse(ir)?;
    ferrocast_ir::verify(&module).map_err(|error| located(ir, &error))?;
    Ok(module)
}

fn located(ir: &str, error: &ferrocast_ir::Diagnostic) -> anyhow::Error {
    anyhow!("{error}, in `{}`", line_at(ir, error.origin))
}

pub fn print(module: &Module) -> String {
    String::from_utf8_lossy(&ferrocast_text::print(module)).into_owned()
}

/// The line of the text given to [`read`] that an origin lies in.
pub fn line_at(ir: &str, origin: ferrocast_ir::Origin) -> &str {
    let (before, _) = ir
        .split_at_checked(origin.0.saturating_sub(1) as usize)
        .unwrap_or_default();
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    ir[start..].lines().next().unwrap_or_default().trim()
}

fn compile_with_ferrocast(job: &Job, product: Product) -> Result<Compiled> {
    let code = if job.target() == Target::Nvptx {
        Emit::Assembly
    } else {
        Emit::Object
    };
    compile_as(job, product, code)
}

/// Ferrocast's product, in this form if it is code.
pub fn compile_as(job: &Job, product: Product, code: Emit) -> Result<Compiled> {
    let (level, emit) = match product {
        Product::Nothing => return time_reading(job),
        Product::LinkedIr => (Level::O0, Emit::LlvmIr),
        Product::OptimizedIr => (Level::O3, Emit::LlvmIr),
        Product::PlainCode => (Level::O0, code),
        Product::OptimizedCode => (Level::O3, code),
    };
    let sources: Vec<_> = (job.sources.iter())
        .map(|text| Source::new("input.ll", text.as_bytes()))
        .collect();
    let read = |path: &PathBuf| std::fs::read(path).with_context(|| path.display().to_string());
    let libraries = job.libraries.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut options = Options::default();
    options.target = Some(job.triple.clone());
    options.cpu = Some(job.cpu.clone()).filter(|cpu| !cpu.is_empty());
    options.features = Some(job.features.clone());
    (options.level, options.emit) = (level, emit);
    options.libraries = libraries
        .iter()
        .map(|bytes| Source::new("library", bytes))
        .collect();
    let start = ThreadTime::now();
    let bytes = ferrocast::compile(&sources, &options).map_err(|error| match error.position {
        Some(position) => anyhow!("{}, in `{}`", error.message, position.excerpt.trim()),
        None => anyhow!(error.message),
    })?;
    let cpu_time = start.elapsed();
    let (text, object) = match emit {
        Emit::Object | Emit::Relocatable => (String::new(), bytes),
        _ => (String::from_utf8(bytes)?, Vec::new()),
    };
    Ok(Compiled {
        text,
        object,
        cpu_time,
    })
}

fn time_reading(job: &Job) -> Result<Compiled> {
    let start = ThreadTime::now();
    let modules = job
        .sources
        .iter()
        .map(|text| parse(text))
        .collect::<Result<Vec<_>>>()?;
    let cpu_time = start.elapsed();
    drop(modules);
    Ok(Compiled {
        text: String::new(),
        object: Vec::new(),
        cpu_time,
    })
}

/// Turns a panic into an error that names its place, so that it is shrunk like any failure.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local! {
        static MESSAGE: Cell<Option<String>> = const { Cell::new(None) };
    }
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match MESSAGE.take() {
            Some(_) => MESSAGE.set(Some(panic.to_string().replace('\n', " "))),
            None => usual(panic),
        }));
    });
    let outer = MESSAGE.replace(Some(String::new()));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let message = MESSAGE.replace(outer).unwrap_or_default();
    outcome.unwrap_or_else(|_| Err(anyhow!(message)))
}
