//! Ports a generated kernel to x86-64, where it is a function that is called once for each thread.

use super::Target;

const THREAD: &str = "call i32 @llvm.nvvm.read.ptx.sreg.tid.x()";
const COUNTER: &str = "@thread.number = internal global i32 -1\n";
const NEXT_THREAD: &str = "%thread.last = load i32, ptr @thread.number
%thread = add i32 %thread.last, 1
store i32 %thread, ptr @thread.number";

fn without_spaces(line: &str) -> String {
    let mut pieces = line.split(" addrspace(");
    let first = pieces.next().unwrap_or_default().to_owned();
    let line = pieces.fold(first, |text, rest| {
        text + rest.split_once(')').map_or("", |halves| halves.1)
    });
    line.replace("addrspacecast", "bitcast")
}

pub fn port(ir: &str) -> String {
    let (mut text, mut is_kernel) = (String::from(COUNTER), false);
    for line in ir.lines().filter(|line| !line.starts_with("target ")) {
        if line.starts_with("define ") {
            is_kernel = line.contains(" @test(");
        }
        let line = match line.contains(THREAD) {
            true if is_kernel => NEXT_THREAD.to_owned(),
            true => line.replace(THREAD, "load i32, ptr @thread.number"),
            false => without_spaces(line).replace("ptx_kernel ", ""),
        };
        text.extend([&line, "\n"]);
    }
    format!("target triple = \"{}\"\n{text}", Target::X86.triple())
}
