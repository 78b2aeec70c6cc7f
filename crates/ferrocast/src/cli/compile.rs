//! `ferrocast compile`.

use super::files::{self, File};
use super::validation::Validation;
use super::watch::Watcher;
use super::{Failure, show};
use crate::{Emit, Level, Options, job};
use ferrocast_opt::Pipeline;
use lexopt::prelude::*;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

const HELP: &str = "\
Usage: ferrocast compile INPUT... [-o OUT] [OPTION]...

Reads LLVM IR as text or bitcode, links the inputs, optimizes and generates code.
`-` is standard input or output.

  -o OUT             default: standard output
  --target TRIPLE    default: the module's
  --cpu CPU          such as sm_80, gfx942, x86-64-v3 or native; default: what the functions name
  --features LIST    such as +ptx88, +wavefrontsize64 or +avx2; default: what the functions name
  -O0 to -O3         default: -O3
  --link LIBRARY     take only what is needed from a .bc or .ll file; repeats
  --emit KIND        asm, obj, relocatable, llvm-ir, llvm-bc or mir; default: by OUT's extension,
                     else asm
  --fast-math        give the inputs' floating-point operations every fast-math flag
  --contract         let the inputs' products and sums be fused
  --flush-to-zero    treat subnormal floats as zero, in PTX and AMDGPU code
  --no-line-info     drop line information
  --threads N        use at most N threads; default: one per core; the output is the same
  --time-passes      report where the time went
  --stats            report what each pass did, and each function's size, registers and stack
  --verify-each      verify the module after each pass
  --validate         prove that each pass's result refines its input; exits with 3 if it does not
                     (--validate=verbose lists each verdict; --solver, --timeout and --unroll are as
                     in `ferrocast check`)
  --print-after-all  print the module after each pass
";

pub fn level(digit: &str) -> Result<Level, Failure> {
    Ok(match digit {
        "0" => Level::O0,
        "1" | "s" | "z" => Level::O1,
        "2" => Level::O2,
        "3" => Level::O3,
        _ => {
            return Err(Failure::Usage(format!(
                "unknown optimization level `-O{digit}`"
            )));
        }
    })
}

pub fn main(arguments: impl Iterator<Item = OsString>) -> Result<(), Failure> {
    let (mut parser, mut watcher) = (lexopt::Parser::from_args(arguments), Watcher::default());
    let (mut inputs, mut libraries, mut output) = (Vec::new(), Vec::new(), PathBuf::from("-"));
    let (mut options, mut emit) = (Options::default(), None);
    options.threads = 0;
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) => inputs.push(path.into()),
            Short('o') | Long("output") => output = parser.value()?.into(),
            Short('O') => options.level = level(&parser.value()?.string()?)?,
            Long("target") => options.target = Some(parser.value()?.string()?),
            Long("cpu") => options.cpu = Some(parser.value()?.string()?),
            Long("features") => options.features = Some(parser.value()?.string()?),
            Long("link") => libraries.push(parser.value()?.into()),
            Long("emit") => emit = Some(parser.value()?.string()?),
            Long("threads") => options.threads = parser.value()?.parse::<NonZeroUsize>()?.get(),
            Long("fast-math") => options.fast_math = true,
            Long("contract") => options.contract = true,
            Long("flush-to-zero") => options.flush_to_zero = true,
            Long("no-line-info") => options.line_info = false,
            Long("verify-each") => watcher.verifies_each = true,
            Long("print-after-all") => watcher.prints_after_all = true,
            Long("stats") => watcher.statistics = Some(Default::default()),
            Long("time-passes") => watcher.time_passes(),
            Short('h') | Long("help") => return show(HELP),
            Long(flag) if Validation::takes(flag) => {
                watcher.validation.set(&String::from(flag), &mut parser)?
            }
            _ => return Err(argument.unexpected().into()),
        }
    }
    if inputs.is_empty() {
        return Err(Failure::Usage("an input file is missing".to_owned()));
    }
    options.emit = match emit {
        Some(name) => Emit::named(&name).ok_or_else(|| {
            Failure::Usage(format!(
                "`--emit` takes asm, obj, relocatable, llvm-ir, llvm-bc or mir, not `{name}`"
            ))
        })?,
        None => match output.extension().and_then(|extension| extension.to_str()) {
            Some("ll") => Emit::LlvmIr,
            Some("bc") => Emit::LlvmBitcode,
            Some("o" | "hsaco" | "spv" | "cubin") => Emit::Object,
            Some("mir") => Emit::MachineIr,
            _ => Emit::Assembly,
        },
    };
    let (inputs, libraries) = (File::read_all(&inputs)?, File::read_all(&libraries)?);
    let sources: Vec<_> = inputs.iter().map(File::source).collect();
    options.libraries = libraries.iter().map(File::source).collect();
    if watcher.follows_passes() {
        options.threads = 1;
    }
    watcher.validation.start()?;
    let outcome = job::run(
        &sources,
        &options,
        &Pipeline::standard(options.level as u8),
        &mut watcher,
    );
    let bytes = watcher.finish(outcome)?;
    Ok(files::write(&output, &bytes)?)
}
