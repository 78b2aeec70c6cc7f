//! `spirv-val` must accept our modules, and `spirv-as` must make the same words of our text.

use crate::compiler::Job;
use anyhow::{Context, Result, anyhow, ensure};
use ferrocast::{Emit, Level, Options, Source};
use std::path::Path;
use std::process::Command;

/// The header names the tool that wrote a module.
const HEADER_SIZE: usize = 20;

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        messages.lines().next().unwrap_or_default()
    );
    Ok(output.stdout)
}

/// What is refused is left at `stem`, with an extension.
pub fn check(job: &Job, stem: &Path) -> Result<()> {
    let [binary, text] = ["spv", "spvasm"].map(|extension| stem.with_extension(extension));
    for level in [Level::O0, Level::O3] {
        let write = |emit, path: &Path| -> Result<Vec<u8>> {
            let mut options = Options::default();
            (options.target, options.level, options.emit) = (Some(job.triple.clone()), level, emit);
            let source = Source::new("input.ll", job.sources[0].as_bytes());
            let bytes =
                ferrocast::compile(&[source], &options).map_err(|error| anyhow!(error.message))?;
            std::fs::write(path, &bytes)?;
            Ok(bytes)
        };
        let check = || {
            let (words, _) = (write(Emit::Object, &binary)?, write(Emit::Assembly, &text)?);
            let version = ["--target-env".to_owned(), format!("spv1.{}", words[5])];
            output_of(Command::new("spirv-val").args(&version).arg(&binary))?;
            let mut assembler = Command::new("spirv-as");
            let assembled = output_of(
                assembler
                    .args(&version)
                    .args(["--preserve-numeric-ids", "-o", "-"])
                    .arg(&text),
            )?;
            ensure!(
                assembled.get(HEADER_SIZE..) == words.get(HEADER_SIZE..),
                "the text is another module"
            );
            Ok(())
        };
        check().with_context(|| format!("-{level:?}"))?;
    }
    std::fs::remove_file(binary)?;
    Ok(std::fs::remove_file(text)?)
}
