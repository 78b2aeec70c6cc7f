//! The `ferrocast` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    ferrocast::cli::main(std::env::args_os().collect()).into()
}
