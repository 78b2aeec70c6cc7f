//! `ferrocast check`.

use super::files::File;
use super::{Failure, show};
use crate::refinement;
use ferrocast_validate::{Program, Settings, Verdict};
use lexopt::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

const HELP: &str = "\
Usage: ferrocast check FILE [OPTION]...
       ferrocast check BEFORE AFTER [OPTION]...

Proves that @tgt refines @src, or that each function of AFTER refines its namesake in BEFORE:
whatever it can do, the other could. Exits with 0 if that is proved, with 3 and a counterexample
if it is false, and with 4 and the reason if it is undecided.

  --solver PROGRAM   an SMT solver; default: z3, bitwuzla or cvc5 on PATH; `none` uses none
  --timeout SECONDS  for each pair of functions; default: 10
  --unroll N         how often a loop may repeat where that depends on the input; default: 16
  --no-undef-inputs  let arguments be poison, but not undef
  --target TRIPLE    default: the module's
";

/// The options that `check` and `--validate` share.
#[derive(Default)]
pub struct SolverOptions {
    solver: Option<PathBuf>,
    timeout: Option<Duration>,
    unroll: Option<u32>,
}

impl SolverOptions {
    pub fn takes(flag: &str) -> bool {
        matches!(flag, "solver" | "timeout" | "unroll")
    }

    pub fn is_empty(&self) -> bool {
        self.solver.is_none() && self.timeout.is_none() && self.unroll.is_none()
    }

    pub fn set(&mut self, flag: &str, parser: &mut lexopt::Parser) -> Result<(), Failure> {
        let value = parser.value()?;
        match flag {
            "solver" => self.solver = Some(value.into()),
            "unroll" => self.unroll = Some(value.parse()?),
            _ => {
                let time = Duration::try_from_secs_f64(value.parse()?)
                    .ok()
                    .filter(|time| !time.is_zero());
                let usage =
                    || Failure::Usage("`--timeout` takes a positive number of seconds".to_owned());
                self.timeout = Some(time.ok_or_else(usage)?);
            }
        }
        Ok(())
    }

    pub fn settings(&self, defaults: Settings) -> Result<Settings, Failure> {
        let missing =
            |name: &PathBuf| Failure::Usage(format!("there is no solver `{}`", name.display()));
        Ok(Settings {
            solver: match &self.solver {
                Some(name) if *name == *"none" => None,
                Some(name) => Some(Program::named(name).ok_or_else(|| missing(name))?),
                None => defaults.solver,
            },
            timeout: self.timeout.unwrap_or(defaults.timeout),
            unroll: self.unroll.unwrap_or(defaults.unroll),
            ..defaults
        })
    }
}

pub fn main(arguments: impl Iterator<Item = OsString>) -> Result<(), Failure> {
    let (mut parser, mut paths) = (lexopt::Parser::from_args(arguments), Vec::new());
    let (mut solving, mut defaults) = (SolverOptions::default(), Settings::default());
    let mut target = None;
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) if paths.len() < 2 => paths.push(path.into()),
            Long("target") => target = Some(parser.value()?.string()?),
            Long("no-undef-inputs") => defaults.undef_inputs = false,
            Long(flag) if SolverOptions::takes(flag) => {
                solving.set(&String::from(flag), &mut parser)?
            }
            Short('h') | Long("help") => return show(HELP),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if paths.is_empty() {
        return Err(Failure::Usage("an input file is missing".to_owned()));
    }
    let (settings, files) = (solving.settings(defaults)?, File::read_all(&paths)?);
    let sources: Vec<_> = files.iter().map(File::source).collect();
    let mut outcome = Ok(());
    refinement::check_each(&sources, target, settings, |name, verdict| {
        show(&format!("@{name}: {verdict}\n"))?;
        match verdict {
            Verdict::Refuted(_) => outcome = Err(Failure::Refuted),
            Verdict::Undecided(_) if outcome.is_ok() => outcome = Err(Failure::Undecided),
            _ => {}
        }
        Ok::<(), Failure>(())
    })?;
    outcome
}
