//! Builds C programs, with clang alone or with clang as our front end, and runs them.

use anyhow::{Context, Result, anyhow, ensure};
use ferrocast::{Emit, Level, Options, Source};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Has a tool succeed, and gives what it printed.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().to_string_lossy().into_owned();
    let done = command
        .output()
        .with_context(|| format!("cannot run `{name}`"))?;
    ensure!(
        done.status.success(),
        "`{name}` ended with {}: {}",
        done.status,
        String::from_utf8_lossy(&done.stderr).trim()
    );
    Ok(done.stdout)
}

/// A folder of files for one processor, which goes when this does.
pub struct Workshop {
    folder: tempfile::TempDir,
    flags: Vec<String>,
}

impl Workshop {
    pub fn new(cpu: &str, flags: &[&str]) -> Result<Self> {
        let own = [format!("-march={cpu}"), "-w".to_owned()];
        let flags = flags
            .iter()
            .map(|&flag| flag.to_owned())
            .chain(own)
            .collect();
        Ok(Self {
            folder: tempfile::tempdir()?,
            flags,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn clang(&self, source: &Path, flags: &[&str]) -> Command {
        let mut command = Command::new("clang-22");
        command.args(&self.flags).args(flags).arg(source);
        command
    }

    /// Has clang make an object.
    pub fn theirs(&self, source: &Path, flags: &[&str], name: &str) -> Result<PathBuf> {
        output(
            self.clang(source, flags)
                .arg("-c")
                .arg("-o")
                .arg(self.path(name)),
        )?;
        Ok(self.path(name))
    }

    /// The IR of a program before any optimization.
    pub fn front_end(&self, source: &Path, flags: &[&str]) -> Result<Vec<u8>> {
        output(self.clang(source, flags).args([
            "-Xclang",
            "-disable-llvm-passes",
            "-emit-llvm",
            "-c",
            "-o",
            "-",
        ]))
    }

    /// Has ferrocast make an object or assembly.
    pub fn ours(&self, ir: &[u8], level: Level, emit: Emit, name: &str) -> Result<PathBuf> {
        let mut options = Options::default();
        (options.level, options.emit) = (level, emit);
        let compile = || {
            ferrocast::compile(&[Source::new(name, ir)], &options)
                .map_err(|error| anyhow!(error.message))
        };
        std::fs::write(self.path(name), crate::compiler::catch_panic(compile)?)?;
        Ok(self.path(name))
    }

    /// Links with the system's `cc`, and gives what the program prints within so many seconds.
    pub fn run(&self, files: &[impl AsRef<OsStr>], seconds: u32) -> Result<String> {
        let program = self.path("program");
        output(
            Command::new("cc")
                .args(files)
                .args(["-lm", "-Wl,--fatal-warnings", "-o"])
                .arg(&program),
        )?;
        let printed = output(
            Command::new("timeout")
                .arg(seconds.to_string())
                .arg(program),
        )?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }
}
