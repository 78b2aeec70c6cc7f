//! Links the command statically at a fixed address. The dynamic loader would otherwise take a
//! quarter of a small compilation.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The shared libraries that Rust's standard library asks for, and the archives that replace them.
const SHARED: [&str; 7] = ["c", "m", "dl", "rt", "util", "pthread", "gcc_s"];
const ARCHIVES: &str = "GROUP(-l:libc.a -l:libm.a -l:libgcc_eh.a -l:libgcc.a)";

/// Some distributions ship the C library's archive in a package of its own.
fn has_static_libc() -> bool {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let found = Command::new(linker).arg("-print-file-name=libc.a").output();
    found.is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim()).is_absolute())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if !env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        return Ok(());
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // `crt-static` would apply to the whole workspace, whose macros and checks load libraries.
    if has_static_libc() {
        let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
        for name in SHARED {
            fs::write(folder.join(format!("lib{name}.so")), ARCHIVES)?;
        }
        println!("cargo::rustc-link-arg-bins=-L{}", folder.display());
        println!("cargo::rustc-link-arg-bins=-static");
    }
    Ok(())
}
