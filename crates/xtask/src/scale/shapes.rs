//! Modules of any size, each in a shape that could make a compiler slower than linear.

use crate::target::Target;
use std::fmt::Write;

/// Writes a module of about this many instructions.
pub type Shape = fn(&mut Writer, usize);

pub const SHAPES: [(&str, Shape); 10] = [
    ("straight", straight),
    ("branches", branches),
    ("kernels", kernels),
    ("calls", calls),
    ("wide-phi", wide_phi),
    ("many-phis", many_phis),
    ("nest", nest),
    ("exits", exits),
    ("constants", constants),
    ("metadata", metadata),
];

pub struct Writer {
    target: Target,
    text: String,
}

macro_rules! put {
    ($out:expr, $($format:tt)+) => {
        writeln!($out.text, $($format)+).expect("a string takes any text")
    };
}

pub fn generate(shape: Shape, instructions: usize, target: Target) -> String {
    let text = format!("target triple = \"{}\"\n", target.triple());
    let mut out = Writer { target, text };
    shape(&mut out, instructions);
    if let Some(name) = out.thread_number() {
        put!(out, "declare i32 @{name}()");
    }
    out.text
}

/// An odd number that has no pattern.
fn noise(seed: usize) -> usize {
    (seed.wrapping_mul(0x9e37_79b9) >> 7) % 0x10_0000 * 2 + 3
}

impl Writer {
    fn thread_number(&self) -> Option<&'static str> {
        match self.target {
            Target::Nvptx => Some("llvm.nvvm.read.ptx.sreg.tid.x"),
            Target::Amdgpu => Some("llvm.amdgcn.workitem.id.x"),
            Target::Spirv | Target::X86 => None,
        }
    }

    fn pointer(&self) -> &'static str {
        match self.target {
            Target::X86 => "ptr",
            _ => "ptr addrspace(1)",
        }
    }

    /// Opens a kernel, whose block `%b0` has the thread's own word in `%x0`.
    fn begin(&mut self, name: usize, attachments: &str) {
        let convention = match self.target {
            Target::Nvptx => "ptx_kernel",
            Target::Amdgpu => "amdgpu_kernel",
            Target::Spirv => "spir_kernel",
            Target::X86 => "",
        };
        let pointer = self.pointer();
        put!(
            self,
            "define {convention} void @k{name}({pointer} %data, i32 %n) {attachments} {{\nb0:"
        );
        match self.thread_number() {
            Some(name) => put!(self, "  %thread = call i32 @{name}()"),
            None => put!(self, "  %thread = add i32 %n, 1"),
        }
        put!(
            self,
            "  %own = getelementptr i32, {pointer} %data, i32 %thread"
        );
        put!(self, "  %x0 = load i32, {pointer} %own");
    }

    /// Two instructions.
    fn store(&mut self, value: &str, index: usize) {
        let pointer = self.pointer();
        put!(
            self,
            "  %to{index} = getelementptr i32, {pointer} %own, i32 {index}"
        );
        put!(self, "  store i32 {value}, {pointer} %to{index}");
    }

    fn end(&mut self, result: &str) {
        self.store(result, 0);
        put!(self, "  ret void\n}}");
    }

    /// Three instructions, from `%x{step}` to the next.
    fn mix(&mut self, step: usize, attachments: &str) {
        put!(
            self,
            "  %m{step} = mul i32 %x{step}, {}{attachments}",
            noise(step)
        );
        put!(self, "  %s{step} = lshr i32 %x{step}, {}", step % 13 + 1);
        put!(self, "  %x{} = xor i32 %m{step}, %s{step}", step + 1);
    }

    /// Eight instructions, from `%x{step}` in `%b{step}` to the next.
    fn branch(&mut self, step: usize) {
        let next = step + 1;
        put!(self, "  %c{step} = icmp ult i32 %x{step}, {}", noise(step));
        put!(
            self,
            "  br i1 %c{step}, label %t{step}, label %b{next}\nt{step}:"
        );
        put!(self, "  %m{step} = mul i32 %x{step}, {}", noise(next));
        self.store(&format!("%m{step}"), next);
        put!(self, "  br label %b{next}\nb{next}:");
        put!(
            self,
            "  %p{step} = phi i32 [ %m{step}, %t{step} ], [ %x{step}, %b{step} ]"
        );
        put!(self, "  %x{next} = xor i32 %p{step}, %x0");
    }
}

fn straight(out: &mut Writer, size: usize) {
    out.begin(0, "");
    for step in 0..size / 5 {
        out.mix(step, "");
        out.store(&format!("%m{step}"), step + 1);
    }
    out.end(&format!("%x{}", size / 5));
}

fn branches(out: &mut Writer, size: usize) {
    out.begin(0, "");
    (0..size / 8).for_each(|step| out.branch(step));
    out.end(&format!("%x{}", size / 8));
}

/// Each has about 500 instructions.
pub fn kernels(out: &mut Writer, size: usize) {
    for name in 0..size.div_ceil(500) {
        out.begin(name, "");
        (0..40).for_each(|step| out.branch(step));
        (40..100).for_each(|step| out.mix(step, ""));
        out.end("%x100");
    }
}

/// Small functions that stay, each calling one from half as far along.
fn calls(out: &mut Writer, size: usize) {
    let convention = if out.target == Target::Spirv {
        "spir_func"
    } else {
        ""
    };
    let count = size / 8;
    for name in 0..count {
        put!(out, "define {convention} i32 @f{name}(i32 %x0) noinline {{");
        (0..2).for_each(|step| out.mix(step, ""));
        match name.checked_sub(1).map(|before| before / 2) {
            Some(callee) => put!(out, "  %r = call {convention} i32 @f{callee}(i32 %x2)"),
            None => put!(out, "  %r = add i32 %x2, 1"),
        }
        put!(out, "  ret i32 %r\n}}");
    }
    out.begin(0, "");
    put!(out, "  %r = call {convention} i32 @f{}(i32 %x0)", count - 1);
    out.end("%r");
}

/// A chain of blocks, each of which may leave for the same one. That has a phi if `joins`.
fn chain(out: &mut Writer, size: usize, joins: bool) {
    let count = size / 7;
    out.begin(0, "");
    for step in 0..count {
        out.mix(step, "");
        out.store(&format!("%m{step}"), step + 1);
        put!(out, "  %c{step} = icmp eq i32 %x{}, %n", step + 1);
        put!(
            out,
            "  br i1 %c{step}, label %done, label %b{0}\nb{0}:",
            step + 1
        );
    }
    put!(out, "  br label %done\ndone:");
    if joins {
        let entries = Vec::from_iter((0..=count).map(|step| format!("[ %x{step}, %b{step} ]")));
        put!(out, "  %r = phi i32 {}", entries.join(", "));
    }
    out.end(if joins { "%r" } else { "%x0" });
}

fn wide_phi(out: &mut Writer, size: usize) {
    chain(out, size, true);
}

/// The dominator tree is one long path.
fn exits(out: &mut Writer, size: usize) {
    chain(out, size, false);
}

/// Loops that each carry 500 values.
fn many_phis(out: &mut Writer, size: usize) {
    const WIDTH: usize = 500;
    let count = size.div_ceil(3 * WIDTH);
    out.begin(0, "");
    for at in 0..count {
        let next = at + 1;
        put!(out, "  br label %b{next}\nb{next}:");
        for lane in 0..WIDTH {
            let before = if at == 0 {
                "b0".into()
            } else {
                format!("e{at}")
            };
            put!(
                out,
                "  %p{at}.{lane} = phi i32 [ %x{at}, %{before} ], [ %q{at}.{lane}, %b{next} ]"
            );
        }
        for lane in 0..WIDTH {
            put!(
                out,
                "  %m{at}.{lane} = mul i32 %p{at}.{lane}, {}",
                noise(lane)
            );
            put!(
                out,
                "  %q{at}.{lane} = xor i32 %m{at}.{lane}, %p{at}.{}",
                (lane + 1) % WIDTH
            );
        }
        put!(
            out,
            "  %x{next} = add i32 %q{at}.0, 1\n  %c{at} = icmp eq i32 %x{next}, %n"
        );
        put!(
            out,
            "  br i1 %c{at}, label %e{next}, label %b{next}\ne{next}:"
        );
    }
    out.end(&format!("%x{count}"));
}

/// Nests of loops, each 100 deep.
fn nest(out: &mut Writer, size: usize) {
    const DEPTH: usize = 100;
    out.begin(0, "");
    let mut before = "b0".to_owned();
    for first in (0..size / 7).step_by(DEPTH) {
        for at in first..first + DEPTH {
            put!(out, "  br label %h{at}\nh{at}:");
            put!(
                out,
                "  %i{at} = phi i32 [ %x0, %{before} ], [ %j{at}, %l{at} ]"
            );
            before = format!("h{at}");
        }
        put!(out, "  br label %l{}", first + DEPTH - 1);
        for at in (first..first + DEPTH).rev() {
            let after = if at == first {
                format!("e{at}")
            } else {
                format!("l{}", at - 1)
            };
            put!(out, "l{at}:\n  %j{at} = add i32 %i{at}, {}", noise(at));
            out.store(&format!("%j{at}"), at + 1);
            put!(out, "  %c{at} = icmp ult i32 %j{at}, %n");
            put!(out, "  br i1 %c{at}, label %h{at}, label %{after}");
        }
        before = format!("e{first}");
        put!(out, "{before}:");
    }
    out.end("%x0");
}

/// Tables of 10,000 numbers; a number counts as an instruction.
fn constants(out: &mut Writer, size: usize) {
    const LENGTH: usize = 10_000;
    let (count, pointer) = (size.div_ceil(LENGTH), out.pointer());
    let space = pointer.trim_start_matches("ptr");
    for table in 0..count {
        let numbers = (0..LENGTH).map(|at| format!("i32 {}", noise(table * LENGTH + at)));
        let numbers = Vec::from_iter(numbers).join(", ");
        put!(
            out,
            "@t{table} = internal{space} constant [{LENGTH} x i32] [{numbers}]"
        );
    }
    out.begin(0, "");
    for table in 0..count {
        put!(
            out,
            "  %a{table} = getelementptr i32, {pointer} @t{table}, i32 %x{table}"
        );
        put!(out, "  %x{} = load i32, {pointer} %a{table}", table + 1);
    }
    out.end(&format!("%x{count}"));
}

/// Each source position lies in a scope inside that of the one before it.
fn metadata(out: &mut Writer, size: usize) {
    let count = size / 5;
    out.begin(0, "!dbg !3");
    (0..count).for_each(|step| out.mix(step, &format!(", !dbg !{}", 2 * step + 4)));
    out.end(&format!("%x{count}"));
    put!(out, "!llvm.dbg.cu = !{{!0}}\n!llvm.module.flags = !{{!1}}");
    put!(
        out,
        "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)"
    );
    put!(out, "!1 = !{{i32 2, !\"Debug Info Version\", i32 3}}");
    put!(out, "!2 = !DIFile(filename: \"k.c\", directory: \"\")");
    put!(
        out,
        "!3 = distinct !DISubprogram(name: \"k0\", file: !2, spFlags: DISPFlagDefinition, unit: !0)"
    );
    for (line, number) in (1..=count).zip((4..).step_by(2)) {
        put!(
            out,
            "!{number} = !DILocation(line: {line}, scope: !{})",
            number + 1
        );
        put!(
            out,
            "!{} = distinct !DILexicalBlock(scope: !{}, file: !2)",
            number + 1,
            number - 1
        );
    }
}

#[test]
fn every_shape_compiles_on_a_small_stack() {
    use crate::compiler::{Compiler, Job, Product};
    let compile_all = || {
        for cpu in ["sm_80", "gfx942", "spirv64", "x86-64-v3"] {
            for (name, shape) in SHAPES {
                let job = Job::of_text(&generate(shape, 10_000, Target::of_cpu(cpu)), cpu);
                let compiled = Compiler::Ferrocast.compile(&job, Product::OptimizedCode);
                let compiled = compiled.unwrap_or_else(|error| panic!("{name}, {cpu}: {error}"));
                assert!(
                    compiled.text.len() + compiled.object.len() > 10_000,
                    "{name}, {cpu}"
                );
            }
        }
    };
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    thread.spawn(compile_all).unwrap().join().unwrap();
}
