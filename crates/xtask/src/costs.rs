//! `cargo xtask costs`: sets the optimizer's prices of vector instructions beside the x86-64 code
//! that we write for them, and beside the micro-operations that `llvm-mca` counts in it.

use crate::clang::{Workshop, output};
use crate::target::Target;
use anyhow::{Context, Result};
use ferrocast::{Emit, Level};
use ferrocast_target::{Arch, Shape, VectorCosts};
use std::process::Command;

const LANES: [(&str, u32); 5] = [
    ("i8", 8),
    ("i16", 16),
    ("i32", 32),
    ("float", 32),
    ("i64", 64),
];

/// The lane at a place of a shuffle of two vectors with this many lanes.
type Pattern = fn(u32, u32) -> u32;

const PATTERNS: [(&str, Pattern); 6] = [
    ("splat", |_, _| 0),
    ("reverse", |at, count| count - 1 - at),
    ("blend", |at, count| at + at % 2 * count),
    ("interleave", |at, count| at / 2 + at % 2 * count),
    ("even lanes", |at, _| at * 2),
    ("window", |at, _| at + 1),
];

/// For each kind of instruction, functions of one instruction with its price.
fn samples(cpu: &str) -> Vec<(&'static str, Vec<(String, u32)>)> {
    let costs = VectorCosts::new(Arch::X86_64, cpu, "");
    let names = ["operation", "extract"]
        .into_iter()
        .chain(PATTERNS.map(|pattern| pattern.0));
    let mut kinds: Vec<_> = names.map(|name| (name, Vec::new())).collect();
    for ((lane, bits), size) in LANES
        .into_iter()
        .flat_map(|lane| [128, 256, 512].map(|size| (lane, size)))
    {
        let shape = Shape {
            bits,
            lanes: size / bits,
            has_floats: lane == "float",
        };
        let (ty, count) = (format!("<{} x {lane}>", shape.lanes), shape.lanes);
        let mut add = |kind: usize, result: &str, code: String, price| {
            let name = format!("@f{}", kinds[kind].1.len());
            let function = format!(
                "define {result} {name}({ty} %a, {ty} %b) \"target-cpu\"=\"{cpu}\" {{\n%r = {code}\nret {result} %r\n}}\n"
            );
            kinds[kind].1.push((function, price));
        };
        add(
            0,
            &ty,
            format!(
                "{} {ty} %a, %b",
                if shape.has_floats { "fadd" } else { "add" }
            ),
            costs.operation(shape),
        );
        for at in [0, 1, count - 1] {
            add(
                1,
                lane,
                format!("extractelement {ty} %a, i32 {at}"),
                costs.lane_move(shape, at),
            );
        }
        for (kind, (_, pattern)) in (2..).zip(PATTERNS) {
            let mask: Vec<u32> = (0..count).map(|at| pattern(at, count)).collect();
            let spelled: Vec<String> = mask.iter().map(|lane| format!("i32 {lane}")).collect();
            add(
                kind,
                &ty,
                format!(
                    "shufflevector {ty} %a, {ty} %b, <{count} x i32> <{}>",
                    spelled.join(", ")
                ),
                costs.shuffle(shape, &mask),
            );
        }
    }
    kinds
}

/// Leaves out copies and the loads of constants, which a loop does not repeat.
fn is_work(line: &&str) -> bool {
    let mnemonic = line
        .strip_prefix('\t')
        .and_then(|line| line.split('\t').next());
    mnemonic.is_some_and(|word| {
        !word.starts_with('.')
            && !["movaps", "movups", "kmovq", "ret", "zeroupper"]
                .contains(&word.trim_start_matches('v'))
    })
}

pub fn run() -> Result<()> {
    println!(
        "{:12}{:12}{:>8}{:>14}{:>18}",
        "level", "kind", "price", "instructions", "micro-operations"
    );
    for cpu in Target::X86.usual_cpus() {
        let shop = Workshop::new(cpu, &[])?;
        for (kind, samples) in samples(cpu) {
            let functions: String = samples.iter().map(|sample| &*sample.0).collect();
            let ir = format!("target triple = \"{}\"\n{functions}", Target::X86.triple());
            let path = shop.ours(ir.as_bytes(), Level::O0, Emit::Assembly, "samples.s")?;
            let text = std::fs::read_to_string(&path)?;
            let work: Vec<&str> = text.lines().filter(is_work).collect();
            std::fs::write(&path, work.join("\n"))?;
            let report = String::from_utf8(output(
                Command::new("llvm-mca-22")
                    .args(["-mtriple=x86_64", "-mcpu=skylake-avx512", "-iterations=1"])
                    .arg(&path),
            )?)?;
            let micro = report
                .lines()
                .find_map(|line| line.strip_prefix("Total uOps:"))
                .context("`llvm-mca` counts nothing")?;
            let totals = [
                samples.iter().map(|sample| sample.1).sum(),
                work.len() as u32,
                micro.trim().parse()?,
            ];
            let [price, instructions, micro] =
                totals.map(|total| f64::from(total) / samples.len() as f64);
            println!("{cpu:12}{kind:12}{price:8.1}{instructions:14.1}{micro:18.1}");
        }
    }
    Ok(())
}
