//! `ferrocast._native`, on which `python/ferrocast` builds. Every long call releases the GIL.

use ferrocast::{CheckOptions, Diagnostic, Emit, Level, Options, Source, Verdict};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pyo3::import_exception!(ferrocast._errors, Error);

type Named = (String, PyBackedBytes);

fn source((name, bytes): &Named) -> Source<'_> {
    Source::new(name, bytes)
}

fn raised(error: Diagnostic) -> PyErr {
    let (line, column) = error
        .position
        .as_ref()
        .map(|at| (at.line, at.column))
        .unzip();
    Error::new_err((error.to_string(), error.message, error.file, line, column))
}

#[derive(FromPyObject)]
struct Settings {
    target: Option<String>,
    cpu: Option<String>,
    features: Option<String>,
    level: isize,
    fast_math: bool,
    contract: bool,
    flush_to_zero: bool,
    line_info: bool,
}

impl Settings {
    fn into_options(self, emit: &str) -> PyResult<Options<'static>> {
        let mut options = Options::default();
        options.level = match self.level {
            0 => Level::O0,
            1 => Level::O1,
            2 => Level::O2,
            3 => Level::O3,
            _ => return Err(PyValueError::new_err("`level` must be from 0 to 3")),
        };
        options.emit = Emit::named(emit).ok_or_else(|| {
            PyValueError::new_err(format!(
                "`emit` takes asm, obj, relocatable, llvm-ir, llvm-bc or mir, not `{emit}`"
            ))
        })?;
        (options.target, options.cpu, options.features) = (self.target, self.cpu, self.features);
        (options.fast_math, options.contract) = (self.fast_math, self.contract);
        (options.flush_to_zero, options.line_info) = (self.flush_to_zero, self.line_info);
        Ok(options)
    }
}

#[pyclass(frozen, module = "ferrocast._native")]
struct Compiler(ferrocast::Compiler);

#[pymethods]
impl Compiler {
    #[new]
    fn new(libraries: Vec<Named>) -> Self {
        let mut compiler = ferrocast::Compiler::new();
        for (name, bytes) in libraries {
            compiler.add_library(name, &*bytes);
        }
        Self(compiler)
    }

    fn compile(
        &self,
        py: Python,
        sources: Vec<Named>,
        emit: &str,
        settings: Settings,
    ) -> PyResult<Vec<u8>> {
        let (sources, options) = (
            Vec::from_iter(sources.iter().map(source)),
            settings.into_options(emit)?,
        );
        py.detach(|| self.0.compile(&sources, &options))
            .map_err(raised)
    }
}

/// Gives each function's name, the kind of its verdict, and the verdict in words.
#[pyfunction]
fn check(
    py: Python,
    before: Named,
    after: Option<Named>,
    solver: Option<PathBuf>,
    timeout: f64,
    unroll: u32,
) -> PyResult<Vec<(String, &'static str, String)>> {
    let mut options = CheckOptions::default();
    (options.solver, options.unroll) = (solver, unroll);
    options.timeout = (Duration::try_from_secs_f64(timeout)
        .ok()
        .filter(|time| !time.is_zero()))
    .ok_or_else(|| PyValueError::new_err("`timeout` must be a positive number of seconds"))?;
    let verdicts =
        py.detach(|| ferrocast::check(source(&before), after.as_ref().map(source), &options));
    let describe = |(name, verdict): (String, Verdict)| {
        let kind = match verdict {
            Verdict::Proved => "proved",
            Verdict::Bounded(_) => "bounded",
            Verdict::Refuted(_) => "refuted",
            Verdict::Undecided(_) => "undecided",
        };
        (name, kind, verdict.to_string())
    };
    Ok(verdicts
        .map_err(raised)?
        .into_iter()
        .map(describe)
        .collect())
}

#[pyfunction]
#[pyo3(name = "main")]
fn command_line(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| ferrocast::cli::main(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Compiler>()?;
    module.add_function(wrap_pyfunction!(check, module)?)?;
    module.add_function(wrap_pyfunction!(command_line, module)?)
}
