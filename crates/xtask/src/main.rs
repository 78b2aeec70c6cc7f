//! The project's own checks: differential runs, proofs, `ptxas` and benchmarks. See `docs/testing.md`.
//!
//! An outside tool that is missing is an error, and so is anything that the interpreter or the
//! emulator does not know. Everything random follows from a seed.

mod assemble;
mod bench;
mod case;
mod chart;
mod clang;
mod command;
mod compare;
mod compiler;
mod corpus;
mod costs;
mod differential;
mod functions;
mod generated;
mod launch;
mod llvm;
mod machine;
mod manifest;
mod matrix;
mod parallel;
mod peepholes;
mod programs;
mod prove;
mod race;
mod random;
mod scale;
mod shrink;
mod target;
mod train;
mod types;
mod validate;

use clap::Parser;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Command {
    /// Compares what compiled kernels compute with what their IR means
    Differential(differential::Arguments),
    /// Times ferrocast beside LLVM on a corpus
    Bench(bench::Arguments),
    /// Measures the command on large inputs: how its time and memory grow, and what threads gain
    Scale(scale::Arguments),
    /// Records the profile that guides release builds; it needs `pip install ".[test]"`
    Train,
    /// Draws the figures of `docs/performance.md`
    Chart,
    /// Has the target's own tools read our code for the examples and the operation matrix
    Assemble(assemble::Arguments),
    /// Runs C programs on our x86-64 code and on clang's, and compares what they print
    Programs(programs::Arguments),
    /// Times our x86-64 code for some kernels beside LLVM's
    Race(race::Arguments),
    /// Sets the optimizer's prices of vector instructions beside our x86-64 code
    Costs,
    /// Proves the peephole rules and the back end's expansions with an SMT solver
    Prove(prove::Arguments),
    /// Runs one kernel of a PTX file or an AMD code object in its emulator
    Launch(launch::Arguments),
    /// Runs `--validate` on many files, and counts the verdicts
    Validate(validate::Arguments),
    /// The `ferrocast` command, for jobs that need a process of their own
    #[command(hide = true)]
    Ferrocast {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    #[command(hide = true)]
    OpenclServer,
    #[command(hide = true)]
    CudaServer,
    #[command(hide = true)]
    LlvmServer {
        #[arg(long)]
        short_pointers: bool,
        nvvm: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Differential(arguments) => differential::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Scale(arguments) => scale::run(&arguments),
        Command::Train => train::run().map(|()| true),
        Command::Chart => chart::run().map(|()| true),
        Command::Assemble(arguments) => assemble::run(&arguments),
        Command::Programs(arguments) => programs::run(&arguments),
        Command::Race(arguments) => race::run(&arguments),
        Command::Launch(arguments) => launch::run(&arguments).map(|()| true),
        Command::Costs => costs::run().map(|()| true),
        Command::Prove(arguments) => prove::run(&arguments),
        Command::Validate(arguments) => validate::run(&arguments),
        Command::Ferrocast { arguments } => {
            return ferrocast::cli::main([vec!["ferrocast".into()], arguments].concat()).into();
        }
        Command::OpenclServer => machine::opencl::serve().map(|()| true),
        Command::CudaServer => machine::cuda::serve().map(|()| true),
        Command::LlvmServer {
            short_pointers,
            nvvm,
        } => llvm::serve(short_pointers, nvvm.as_deref()).map(|()| true),
    };
    match passed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
