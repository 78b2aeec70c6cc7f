//! Ports a generated kernel to AMDGPU, whose stack has an address space of its own.

use super::Target;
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
    let (mut text, mut prologue) = (String::new(), String::new());
    for line in ir
        .lines()
        .filter(|line| !line.starts_with("target datalayout"))
    {
        if !line.ends_with(':') {
            text += &std::mem::take(&mut prologue);
        }
        if let Some((name, what)) = line.split_once(" = alloca ") {
            text += &format!(
                "{name}.own = alloca {what}, addrspace(5)\n{}",
                cast(name, 5)
            );
        } else if let Some((call, name)) = line
            .split_once(".p0(ptr ")
            .filter(|_| line.contains("@llvm.lifetime."))
        {
            text += &format!(
                "{call}.p5(ptr addrspace(5) {}.own)\n",
                name.trim_end_matches(')')
            );
        } else if let Some((before, after)) = line.split_once("ptr byval(") {
            let (space, kind) = if line.contains("amdgpu_kernel") {
                (4, "byref")
            } else {
                (5, "byval")
            };
            let start = after.find('%').expect("a parameter has a name");
            let end = start + after[start..].find([')', ',']).expect("the list ends");
            text += &format!(
                "{before}ptr addrspace({space}) {kind}({}.own{}\n",
                &after[..end],
                &after[end..]
            );
            if line.starts_with("define") {
                prologue = cast(&after[start..end], space);
            }
        } else {
            text.extend([line, "\n"]);
        }
    }
    text
}

fn cast(name: &str, space: u32) -> String {
    format!(
        "{name} = addrspacecast ptr addrspace({space}) {}.own to ptr\n",
        name.trim()
    )
}
