//! Runs each `.ll` file under this folder as a test.
//!
//! A line `; RUN: [not] COMMAND ARGUMENTS | FileCheck %s [--check-prefix=NAME]` runs `ferrocast`
//! with `%s` standing for the file. With `not` it must exit with status 1, and its messages are
//! checked in place of its output. `directives` says how.

mod directives;

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::Command;

fn run_line(path: &Path, text: &str, line: &str) -> Result<(), Failed> {
    let (command, options) =
        (line.split_once("| FileCheck %s")).ok_or("a RUN line checks nothing")?;
    let (must_fail, command) = match command.trim().strip_prefix("not ") {
        Some(command) => (true, command),
        None => (false, command),
    };
    let arguments = command.split_whitespace().map(|word| match word {
        "%s" => path.as_os_str(),
        _ => word.trim_matches('\'').as_ref(),
    });
    let done = Command::new(env!("CARGO_BIN_EXE_ferrocast"))
        .args(arguments)
        .output()?;
    let [output, messages] =
        [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if done.status.code() != Some(must_fail.into()) {
        return Err(format!("{line}\nended with {}\n{messages}", done.status).into());
    }
    let prefix = options
        .trim()
        .strip_prefix("--check-prefix=")
        .unwrap_or("CHECK");
    let checked = if must_fail { messages } else { output };
    directives::check(text, prefix, &checked)
        .map_err(|why| format!("{line}\n{why}\n\n{checked}").into())
}

fn run_file(path: &Path) -> Result<(), Failed> {
    let text = std::fs::read_to_string(path)?;
    let lines: Vec<&str> = text
        .lines()
        .filter_map(|line| line.strip_prefix("; RUN:"))
        .collect();
    if lines.is_empty() {
        return Err("there is no RUN line".into());
    }
    lines
        .iter()
        .try_for_each(|line| run_line(path, &text, line))
}

fn main() -> std::io::Result<()> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let (mut pending, mut trials) = (vec![root.clone()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            for entry in path.read_dir()? {
                pending.push(entry?.path());
            }
        } else if path.extension().is_some_and(|extension| extension == "ll") {
            let name = path
                .strip_prefix(&root)
                .unwrap_or(&path)
                .display()
                .to_string();
            trials.push(Trial::test(name, move || run_file(&path)));
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
