//! Ports a generated kernel to AMDGPU, whose stack has an address space of its own.

use super::Target;
use super::lines::{ByValue, each_function, lifetime_marker};
use crate::compiler::TRIPLE;

pub const WORKGROUP: &str = "@llvm.amdgcn.workgroup.id.x";
const THREAD: &str = "@llvm.amdgcn.workitem.id.x";

pub fn port(ir: &str, is_uniform: bool) -> String {
    let ir = ir
        .replace(TRIPLE, Target::Amdgpu.triple())
        .replace("ptx_kernel", "amdgpu_kernel")
        .replace(
            "@llvm.nvvm.read.ptx.sreg.tid.x",
            if is_uniform { WORKGROUP } else { THREAD },
        )
        .replace(
            "ptr @llvm.stacksave.p0",
            "ptr addrspace(5) @llvm.stacksave.p5",
        )
        .replace("stackrestore.p0(ptr", "stackrestore.p5(ptr addrspace(5)");
    let ir: String = ir
        .split_inclusive('\n')
        .filter(|line| !line.starts_with("target datalayout"))
        .collect();
    each_function(&ir, port_function)
}

fn port_function(function: &str) -> String {
    let (mut head, mut prologue, mut body) = (String::new(), String::new(), String::new());
    for (number, line) in function.lines().enumerate() {
        let mut line = line.to_owned();
        if let Some((name, what)) = line.split_once(" = alloca ") {
            line = format!(
                "{name}.own = alloca {what}, addrspace(5)\n{}",
                cast(name, 5)
            );
        } else if let Some((call, name)) = lifetime_marker(&line) {
            line = format!("{call}.p5(ptr addrspace(5) {name}.own)");
        } else if let Some(passed) = ByValue::find(&line) {
            let (ty, name) = (passed.ty, passed.name);
            let (space, kind) = if line.contains("amdgpu_kernel") {
                (4, "byref")
            } else {
                (5, "byval")
            };
            let mut own = format!("{name}.own");
            if number == 0 {
                prologue += &(cast(name, space) + "\n");
            } else if !head.contains(&own) && !body.contains(&format!("{own} =")) {
                // Only the stack can be passed by value.
                own = format!("%copy{number}");
                prologue += &format!("{own} = alloca {ty}, align 16, addrspace(5)\n");
                body += &format!(
                    "{own}.value = load {ty}, ptr {name}\nstore {ty} {own}.value, ptr addrspace(5) {own}\n"
                );
            }
            line = passed.with(&format!("ptr addrspace({space})"), kind, &own);
        }
        let is_head = number == 0 || number == 1 && line.ends_with(':');
        (if is_head { &mut head } else { &mut body }).extend([&line, "\n"]);
    }
    head + &prologue + &body
}

fn cast(name: &str, space: u32) -> String {
    format!(
        "{name} = addrspacecast ptr addrspace({space}) {}.own to ptr",
        name.trim()
    )
}
