//! The command line.

mod check;
mod compile;
mod files;
mod llvm;
mod run;
mod statistics;
mod validation;
mod watch;

use crate::Diagnostic;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

const HELP: &str = "\
ferrocast: a fast optimizing compiler from LLVM IR to GPU and SIMD code

Usage: ferrocast COMMAND ...

  compile  read, link, optimize and generate code
  opt      optimize, with the flags of LLVM's opt
  llc      generate code, with the flags of LLVM's llc
  run      interpret a function, and report undefined behaviour
  check    prove that one function refines another, or find a counterexample

`ferrocast COMMAND --help` describes each. Called through a link named opt or llc, this program
is that command.
";

/// Why a command ends early.
enum Failure {
    Input(Diagnostic),
    Usage(String),
    /// The counterexample has been shown.
    Refuted,
    /// The reason has been shown.
    Undecided,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Input(diagnostic)
    }
}

impl From<lexopt::Error> for Failure {
    fn from(error: lexopt::Error) -> Self {
        Self::Usage(error.to_string())
    }
}

fn show(text: &str) -> Result<(), Failure> {
    Ok(files::write(Path::new("-"), text.as_bytes())?)
}

fn show_version() -> Result<(), Failure> {
    show(concat!("ferrocast ", env!("CARGO_PKG_VERSION"), "\n"))
}

fn dispatch(arguments: Vec<OsString>) -> Result<(), Failure> {
    let mut arguments = arguments.into_iter();
    let program = arguments.next().unwrap_or_default();
    let linked = Path::new(&program)
        .file_stem()
        .filter(|&name| name == "opt" || name == "llc");
    let command = linked
        .map(OsString::from)
        .or_else(|| arguments.next())
        .unwrap_or_default();
    match &*command.to_string_lossy() {
        "compile" => compile::main(arguments),
        "opt" => llvm::main(llvm::Tool::Opt, arguments),
        "llc" => llvm::main(llvm::Tool::Llc, arguments),
        "run" => run::main(arguments),
        "check" => check::main(arguments),
        "help" | "--help" | "-h" => show(HELP),
        "--version" | "-V" => show_version(),
        "" => Err(Failure::Usage("a command is missing".to_owned())),
        other => Err(Failure::Usage(format!("unknown command `{other}`"))),
    }
}

/// Runs the command that `arguments` spell, the program's name first, and gives its exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let (status, message) = match dispatch(arguments) {
        Ok(()) => return 0,
        Err(Failure::Refuted) => return 3,
        Err(Failure::Undecided) => return 4,
        Err(Failure::Input(diagnostic)) => (1, diagnostic.to_string()),
        Err(Failure::Usage(message)) => (
            2,
            format!("error: {message}\nFor the usage, run with --help."),
        ),
    };
    // With standard error closed, the status is all that can be told.
    _ = writeln!(std::io::stderr(), "{message}");
    status
}
