//! Runs LLVM 22's tools.

use ferrocast_gcn::Chip;
use std::io::Write;
use std::process::{Command, Output, Stdio};

pub fn run(tool: &str, arguments: &[&str], input: &[u8]) -> Output {
    let spawn = |name: &str| {
        let mut command = Command::new(name);
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    let child = spawn(&format!("{tool}-22")).or_else(|_| spawn(tool));
    let mut child =
        child.unwrap_or_else(|error| panic!("this test needs LLVM 22's {tool}: {error}"));
    let mut pipe = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(input));
        child.wait_with_output().unwrap()
    })
}

pub fn llvm_mc(chip: &Chip, system: &str, options: &[&str], source: &str) -> Output {
    let (triple, cpu) = (
        format!("-triple=amdgcn-amd-{system}"),
        format!("-mcpu={}", chip.name),
    );
    run(
        "llvm-mc",
        &[&[triple.as_str(), &cpu], options].concat(),
        source.as_bytes(),
    )
}
