//! `opt` and `llc`, with LLVM's flags.

use super::compile::level;
use super::files::{self, File};
use super::validation::Validation;
use super::watch::Watcher;
use super::{Failure, show, show_version};
use crate::{Diagnostic, Emit, Options, job};
use ferrocast_opt::{Pipeline, pass_names};
use lexopt::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Opt,
    Llc,
}

const OPT_HELP: &str = "\
Usage: opt [INPUT] [OPTION]...

  -passes=LIST           passes by name, also within module(), cgscc() and function(); default<O3>
  -O0 to -O3             the standard pipeline of that level
  -S                     write text, not bitcode
  -data-layout=LAYOUT    in place of the module's
  -disable-output        write nothing
  -verify-each           verify the module after each pass
";

const LLC_HELP: &str = "\
Usage: llc [INPUT] [OPTION]...

As in LLVM, the target's data layout replaces the module's.

  -O0 to -O3             default: -O2
  -march=ARCH            replaces the first part of the triple
  -filetype=asm|obj|null
  -stop-after=STAGE      write machine IR as it is after a stage of the back end
  -nvptx-short-ptr       32-bit pointers to shared, constant and local memory
";

const SHARED_HELP: &str = "  -o OUT                 `-` is standard output
  -mtriple=TRIPLE  -mcpu=CPU  -mattr=FEATURES
  -print-after-all       print the module after each pass
  -opt-bisect-limit=N    run only the first N passes
  -validate[=verbose]    prove that each pass's result refines its input; also -solver, -timeout
                         and -unroll, as in `ferrocast check`
  -stats                 report what each pass did, and each function's size, registers and stack
  -time-passes           report where the time went

Flags take one dash or two, and `=value` or a separate value.
";

const SHORT_POINTERS: &str = "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32\
    -i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";

/// Flags that choose among LLVM's internals or ask for checks that are always made.
const WITHOUT_EFFECT: [&str; 9] = [
    "f",
    "global-isel",
    "fast-isel",
    "asm-verbose",
    "disable-verify",
    "verify-dom-info",
    "verify-loop-info",
    "verify-memoryssa",
    "opaque-pointers",
];

/// The same, with a value. PTX has neither relocations nor code models.
const VALUED_WITHOUT_EFFECT: [&str; 4] = [
    "relocation-model",
    "code-model",
    "global-isel-abort",
    "aa-pipeline",
];

fn paragraph<'a>(title: &str, words: impl Iterator<Item = &'a str>) -> String {
    let (mut text, mut width) = (format!("\n{title}:"), usize::MAX / 2);
    for word in words {
        if width + word.len() >= 96 {
            text.push_str("\n ");
            width = 0;
        }
        text.extend([" ", word]);
        width += word.len() + 1;
    }
    text + "\n"
}

fn help(tool: Tool) -> String {
    let own = if tool == Tool::Opt {
        OPT_HELP
    } else {
        LLC_HELP
    };
    let targets = paragraph("Targets", crate::output::TARGETS.iter().copied());
    let chips = paragraph("CPUs", ferrocast_ptx::CHIPS.iter().map(|chip| chip.0));
    [
        own,
        SHARED_HELP,
        &paragraph("Passes", pass_names()),
        &targets,
        &chips,
    ]
    .concat()
}

#[derive(Default)]
struct Request {
    input: Option<PathBuf>,
    output: Option<PathBuf>,
    options: Options<'static>,
    level: Option<u8>,
    passes: Option<String>,
    arch: Option<String>,
    is_text: bool,
    discards_output: bool,
    watcher: Watcher,
}

fn switch(parser: &mut lexopt::Parser) -> Result<bool, Failure> {
    match parser
        .optional_value()
        .map(|value| value.to_string_lossy().to_lowercase())
        .as_deref()
    {
        None | Some("1" | "true") => Ok(true),
        Some("0" | "false") => Ok(false),
        Some(other) => Err(Failure::Usage(format!(
            "`{other}` is neither true nor false"
        ))),
    }
}

impl Request {
    fn take(&mut self, tool: Tool, flag: &str, parser: &mut lexopt::Parser) -> Result<(), Failure> {
        let mut text = || Ok::<_, Failure>(parser.value()?.string()?);
        match (tool, flag) {
            (_, "o") => self.output = Some(parser.value()?.into()),
            (_, "mtriple") => self.options.target = Some(text()?),
            (_, "march") => self.arch = Some(text()?),
            (_, "mcpu") => self.options.cpu = Some(text()?),
            (_, "mattr") => self
                .options
                .features
                .get_or_insert_default()
                .extend([&text()?, ","]),
            (_, "O") => self.level = Some(level(&text()?)? as u8),
            (_, "O0" | "O1" | "O2" | "O3" | "Os" | "Oz") => {
                self.level = Some(level(&flag[1..])? as u8)
            }
            (_, "opt-bisect-limit") => {
                self.watcher.bisect_limit = Some(parser.value()?.parse::<i64>()? as u64)
            }
            (_, "print-after-all") => self.watcher.prints_after_all = switch(parser)?,
            (_, "verify-machineinstrs") => self.options.checks_registers = switch(parser)?,
            (_, "verify-each") => self.watcher.verifies_each = switch(parser)?,
            (_, "stats") => self.watcher.statistics = switch(parser)?.then(Default::default),
            (_, "time-passes") => self.watcher.time_passes(),
            _ if Validation::takes(flag) => self.watcher.validation.set(flag, parser)?,
            (Tool::Opt, "passes" | "p") => self.passes = Some(text()?),
            (Tool::Opt, "data-layout") => self.options.data_layout = Some(text()?),
            (Tool::Opt, "S") => self.is_text = switch(parser)?,
            (Tool::Opt, "disable-output") => self.discards_output = switch(parser)?,
            (Tool::Llc, "filetype") => match &*text()? {
                "obj" => self.options.emit = Emit::Relocatable,
                kind @ ("asm" | "null") => self.discards_output = kind == "null",
                other => {
                    return Err(Failure::Usage(format!(
                        "`-filetype` takes asm, obj or null, not `{other}`"
                    )));
                }
            },
            (Tool::Llc, "nvptx-short-ptr") => {
                self.options.data_layout = switch(parser)?.then(|| SHORT_POINTERS.to_owned())
            }
            (Tool::Llc, "stop-after") => self.options.stop_after = Some(text()?),
            _ if WITHOUT_EFFECT.contains(&flag) => _ = switch(parser)?,
            _ if VALUED_WITHOUT_EFFECT.contains(&flag) => _ = text()?,
            _ => return Err(Failure::Usage(format!("unknown option `-{flag}`"))),
        }
        Ok(())
    }

    fn pipeline(&self, tool: Tool) -> Result<Pipeline, Failure> {
        match (tool, &self.passes, self.level) {
            (Tool::Llc, _, level) => Ok(Pipeline::before_code_generation(level.unwrap_or(2))),
            (_, Some(_), Some(_)) => Err(Failure::Usage(
                "give `-passes` or a level, not both".to_owned(),
            )),
            (_, Some(passes), None) => {
                Ok(Pipeline::parse(passes).map_err(|message| Diagnostic::new(None, message))?)
            }
            (_, None, level) => Ok(level.map(Pipeline::standard).unwrap_or_default()),
        }
    }

    fn run(mut self, tool: Tool) -> Result<(), Failure> {
        let (pipeline, input) = (self.pipeline(tool)?, self.input.unwrap_or("-".into()));
        if let Some(arch) = self.arch {
            let triple = self.options.target.unwrap_or_default();
            self.options.target =
                Some(arch.replace('-', "_") + triple.find('-').map_or("", |dash| &triple[dash..]));
        }
        if tool == Tool::Llc {
            // An empty layout stands for the target's.
            self.options.data_layout.get_or_insert_default();
        }
        self.options.emit = match tool {
            Tool::Llc if self.options.stop_after.is_some() => Emit::MachineIr,
            Tool::Llc => self.options.emit,
            Tool::Opt if self.is_text || self.discards_output => Emit::LlvmIr,
            Tool::Opt => Emit::LlvmBitcode,
        };
        self.watcher.validation.start()?;
        let outcome = job::run(
            &[File::read(&input)?.source()],
            &self.options,
            &pipeline,
            &mut self.watcher,
        );
        let bytes = self.watcher.finish(outcome)?;
        let default = if tool == Tool::Llc && input != *"-" {
            input.with_extension(match self.options.emit {
                Emit::Relocatable => "o",
                Emit::MachineIr => "mir",
                _ => "s",
            })
        } else {
            "-".into()
        };
        match self.discards_output {
            true => Ok(()),
            false => Ok(files::write(&self.output.unwrap_or(default), &bytes)?),
        }
    }
}

pub fn main(tool: Tool, arguments: impl Iterator<Item = OsString>) -> Result<(), Failure> {
    let with_two_dashes = |argument: OsString| match argument.as_encoded_bytes() {
        [b'-', second, ..] if second.is_ascii_alphabetic() => {
            ["-".into(), argument].into_iter().collect()
        }
        _ => argument,
    };
    let (mut parser, mut request) = (
        lexopt::Parser::from_args(arguments.map(with_two_dashes)),
        Request::default(),
    );
    while let Some(argument) = parser.next()? {
        match argument {
            Long("help" | "h" | "print-passes") => return show(&help(tool)),
            Long("version") => return show_version(),
            Long(flag) => request.take(tool, &String::from(flag), &mut parser)?,
            Value(path) if request.input.is_none() => request.input = Some(path.into()),
            _ => return Err(argument.unexpected().into()),
        }
    }
    request.run(tool)
}
