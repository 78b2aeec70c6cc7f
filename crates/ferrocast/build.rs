//! Links the command to start quickly: statically, at a fixed address, and fit for huge pages. The
//! dynamic loader would otherwise take a quarter of a small compilation.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The shared libraries that Rust's standard library asks for, and the archives that replace them.
const SHARED: [&str; 7] = ["c", "m", "dl", "rt", "util", "pthread", "gcc_s"];
const ARCHIVES: &str = "GROUP(-l:libc.a -l:libm.a -l:libgcc_eh.a -l:libgcc.a)";
/// A file written through a mapping stays in Linux's page cache as single pages, which are slow to
/// map at every start. Despite its name, this makes LLD 22 fill a buffer and write it at once.
const PLAIN_WRITES: &str = "-Wl,--mmap-output-file";
/// Constants and code then fill whole huge pages of one segment, each of which one fault maps.
const ONE_SEGMENT: &str = "-Wl,-z,max-page-size=0x200000,--no-rosegment";
const PADDING: &str = "SECTIONS { .pad : { . = ALIGN(0x200000); } } INSERT BEFORE .tdata;";

/// Some distributions ship the C library's archive in a package of its own.
fn has_static_libc() -> bool {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let found = Command::new(linker).arg("-print-file-name=libc.a").output();
    found.is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim()).is_absolute())
}

/// Whether the linker that `rustc` runs knows these arguments.
fn linker_takes(arguments: &[&str], folder: &Path) -> io::Result<bool> {
    fs::write(folder.join("probe.rs"), "fn main() {}")?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC").expect("Cargo sets it"));
    rustc.current_dir(folder).arg("probe.rs");
    rustc.args(["--target", &env::var("TARGET").expect("Cargo sets it")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(flags.split_terminator('\x1f'));
    rustc.args(
        arguments
            .iter()
            .map(|argument| format!("-Clink-arg={argument}")),
    );
    Ok(rustc.output()?.status.success())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if !env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        return Ok(());
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    let script = folder.join("pad.ld");
    fs::write(&script, PADDING)?;
    let arguments = [
        PLAIN_WRITES,
        ONE_SEGMENT,
        &format!("-T{}", script.display()),
    ];
    if linker_takes(&arguments, &folder)? {
        for argument in arguments {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    // `crt-static` would apply to the whole workspace, whose macros and checks load libraries.
    if has_static_libc() {
        for name in SHARED {
            fs::write(folder.join(format!("lib{name}.so")), ARCHIVES)?;
        }
        println!("cargo::rustc-link-arg-bins=-L{}", folder.display());
        println!("cargo::rustc-link-arg-bins=-static");
    }
    Ok(())
}
