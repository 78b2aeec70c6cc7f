//! Ports a generated kernel to SPIR-V, where address space 0 is the stack and 4 is generic.

use super::Target;
use super::lines::{ByValue, each_function, lifetime_marker};
use crate::compiler::TRIPLE;

const GENERIC: &str = "ptr addrspace(4)";
/// Stands for a pointer to the stack until the generic ones have been respelled.
const PRIVATE: &str = "ptr addrspace(5)";

pub fn port(ir: &str) -> String {
    let ir = ir
        .replace(TRIPLE, Target::Spirv.triple())
        .replace("ptx_kernel", "spir_kernel")
        .replace(
            "@llvm.nvvm.read.ptx.sreg.tid.x()",
            "@llvm.spv.thread.id.in.group.i32(i32 0)",
        );
    // Constant memory is outside the generic space, so a table that is cast has to be global.
    let is_cast = [
        "addrspacecast ptr addrspace(4)",
        "addrspacecast (ptr addrspace(4)",
    ]
    .iter()
    .any(|cast| ir.contains(cast));
    let constant = if is_cast { 1 } else { 2 };
    let ir = globals_in_memory(&ir.replace("addrspace(4)", &format!("addrspace({constant})")));
    let ir = each_function(&ir, port_function);
    let lines = ir
        .lines()
        .filter(|line| !line.starts_with("target datalayout"));
    lines.map(|line| respell(line, constant) + "\n").collect()
}

/// Moves the variables that have generic addresses to global memory.
fn globals_in_memory(ir: &str) -> String {
    let definitions = ir.lines().filter_map(|line| {
        let (name, rest) = line
            .split_once(" = ")
            .filter(|parts| parts.0.starts_with('@'))?;
        Some((
            line,
            name,
            rest.strip_prefix("addrspace(0) ")
                .or(rest.starts_with("global ").then_some(rest))?,
        ))
    });
    definitions.fold(ir.to_owned(), |ir, (line, name, rest)| {
        let address = format!(" addrspacecast (ptr addrspace(1) {name} to ptr)");
        ir.replace(line, "\0")
            .replace(&format!(" {name}"), &address)
            .replace('\0', &format!("{name} = addrspace(1) {rest}"))
    })
}

fn port_function(function: &str) -> String {
    let (mut head, mut prologue, mut body) = (String::new(), String::new(), String::new());
    for (number, line) in function.lines().enumerate() {
        let mut line = line.to_owned();
        if number == 0 && line.starts_with("spir_kernel") {
            for name in ["%inputs", "%outputs"] {
                for promise in ["", "noalias "] {
                    if line.contains(&format!("ptr {promise}{name}")) {
                        line = line.replace(
                            &format!("ptr {promise}{name}"),
                            &format!("ptr addrspace(1) {promise}{name}.own"),
                        );
                        prologue += &cast(name, "ptr addrspace(1)");
                    }
                }
            }
        }
        if let Some((name, what)) = line.split_once(" = alloca ") {
            line = format!(
                "{name}.own = alloca {what}\n{}",
                cast(name.trim(), PRIVATE).trim_end()
            );
        } else if let Some((call, name)) = lifetime_marker(&line) {
            line = format!("{call}.p5({PRIVATE} {name}.own)");
        } else if let Some(passed) = ByValue::find(&line) {
            let (ty, name) = (passed.ty, passed.name);
            let mut own = format!("{name}.own");
            if number == 0 {
                prologue += &cast(name, PRIVATE);
            } else {
                // Only the stack can be passed by value.
                own = format!("%copy{number}");
                prologue += &format!("{own} = alloca {ty}, align 256\n");
                body += &format!(
                    "{own}.value = load {ty}, ptr {name}\nstore {ty} {own}.value, {PRIVATE} {own}\n"
                );
            }
            line = passed.with(PRIVATE, "byval", &own);
        }
        let is_head = number == 0 || number == 1 && line.ends_with(':');
        (if is_head { &mut head } else { &mut body }).extend([&line, "\n"]);
    }
    head + &prologue + &body
}

fn cast(name: &str, from: &str) -> String {
    format!("{name} = addrspacecast {from} {name}.own to ptr\n")
}

/// Gives the pointers of a line, and the intrinsics that are named after them, their new spaces.
fn respell(line: &str, constant: u32) -> String {
    let line = line.replace("ptr addrspace(0)", "ptr");
    let (mut text, mut done) = (String::new(), 0);
    for (at, _) in line.match_indices("ptr") {
        let (before, after) = (line[..at].chars().next_back(), &line[at + 3..]);
        let is_word =
            !before.is_some_and(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
        if is_word && !after.starts_with(" addrspace(") {
            text.extend([&line[done..at], GENERIC]);
            done = at + 3;
        }
    }
    let text = (text + &line[done..]).replace(PRIVATE, "ptr");
    let Some(name) = text
        .find("@llvm.")
        .and_then(|at| text[at..].split('(').next())
    else {
        return text;
    };
    let renamed = name
        .replace(".p4", &format!(".p{constant}"))
        .replace("p0", "p4")
        .replace(".p5", ".p0");
    text.replace(name, &renamed)
}
