//! `cargo xtask race`: times our x86-64 code for some kernels beside LLVM's, in one process.

use crate::clang::Workshop;
use crate::machine::native;
use crate::manifest::geometric_mean;
use anyhow::{Result, bail, ensure};
use ferrocast::{Emit, Level};
use std::path::Path;

#[derive(clap::Args)]
pub struct Arguments {
    /// A processor that has at least AVX2
    #[arg(long, default_value = "x86-64-v3")]
    cpu: String,
    /// Fails if the explicit kernels take over this many times LLVM's time
    #[arg(long, default_value_t = f64::INFINITY)]
    most: f64,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    ensure!(
        native::runs_here(&arguments.cpu),
        "this machine does not run code for `{}`",
        arguments.cpu
    );
    let (shop, folder) = (
        Workshop::new(&arguments.cpu, &["-O3"])?,
        Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/race")),
    );
    let kernels = folder.join("kernels.c");
    let objects = [
        shop.ours(
            &shop.front_end(&kernels, &["-DTABLE=ours"])?,
            Level::O3,
            Emit::Object,
            "ours.o",
        )?,
        shop.theirs(&kernels, &["-DTABLE=theirs"], "theirs.o")?,
        shop.theirs(&folder.join("timer.c"), &[], "timer.o")?,
    ];
    let (mut ratios, mut all_agree) = ([Vec::new(), Vec::new()], true);
    println!(
        "{:20}{:>10}{:>10}{:>8}",
        "kernel", "ours, ns", "LLVM, ns", "ratio"
    );
    for line in shop.run(&objects, 300)?.lines() {
        let [name, is_explicit, agree, ours, theirs] = line.split(' ').collect::<Vec<_>>()[..]
        else {
            bail!("the timer printed `{line}`")
        };
        let ratio = ours.parse::<f64>()? / theirs.parse::<f64>()?;
        let verdict = if agree == "1" { "" } else { "  WRONG RESULT" };
        println!("{name:20}{ours:>10}{theirs:>10}{ratio:8.2}{verdict}");
        ratios[usize::from(is_explicit == "1")].push(ratio);
        all_agree &= agree == "1";
    }
    let [scalar, explicit] = ratios.map(|all| geometric_mean(all.into_iter()));
    println!("geometric means: explicit vectors {explicit:.2}, scalar loops {scalar:.2}");
    Ok(all_agree && explicit <= arguments.most)
}
