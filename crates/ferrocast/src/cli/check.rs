//! `ferrocast check`.

use super::files::File;
use super::{Failure, show};
use crate::input::Inputs;
use crate::{Diagnostic, Emit, Options};
use ferrocast_ir::Module;
use ferrocast_validate::{Checker, Function, Program, Settings, Verdict};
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

pub fn tell(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Proved => "proved".to_owned(),
        Verdict::Bounded(rounds) => {
            format!("proved for runs in which no loop repeats more than {rounds} times")
        }
        Verdict::Refuted(example) => format!("refuted: {example}"),
        Verdict::Undecided(reason) => format!("undecided: {reason}"),
    }
}

fn load(file: &File, options: &Options) -> Result<Module, Diagnostic> {
    let inputs = Inputs::new(&[file.source()], &[])?;
    inputs.load(options).map_err(|error| inputs.locate(error))
}

fn defined<'a>(module: &'a Module, name: &[u8]) -> Option<Function<'a>> {
    Function::new(module, module.find_global(name)?)
}

/// A name, its function in the source and, unless that has been lost, in the target.
type Pair<'a> = (String, Function<'a>, Option<Function<'a>>);

fn pairs(modules: &[Module]) -> Result<Vec<Pair<'_>>, &'static str> {
    let [before, after] = modules else {
        let both = defined(&modules[0], b"src").zip(defined(&modules[0], b"tgt"));
        let (source, target) = both.ok_or("the file must define @src and @tgt")?;
        return Ok(vec![("tgt".to_owned(), source, Some(target))]);
    };
    let pair = |id| {
        let target = defined(after, before.name_of(id));
        let name = before.symbols.text(before[id].name).into_owned();
        let is_needed = target.is_some() || !before[id].linkage.is_discardable();
        is_needed.then_some((name, Function::new(before, id)?, target))
    };
    let pairs: Vec<Pair> = before
        .defined_functions()
        .into_iter()
        .filter_map(pair)
        .collect();
    match pairs.iter().any(|pair| pair.2.is_some()) {
        true => Ok(pairs),
        false => Err("the two files define no function of the same name"),
    }
}

pub fn main(arguments: impl Iterator<Item = OsString>) -> Result<(), Failure> {
    let (mut parser, mut paths) = (lexopt::Parser::from_args(arguments), Vec::new());
    let (mut solving, mut defaults) = (SolverOptions::default(), Settings::default());
    let mut options = Options {
        emit: Emit::LlvmIr,
        ..Options::default()
    };
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) if paths.len() < 2 => paths.push(path.into()),
            Long("target") => options.target = Some(parser.value()?.string()?),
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
    let (mut checker, files) = (
        Checker::new(solving.settings(defaults)?),
        File::read_all(&paths)?,
    );
    let modules = files
        .iter()
        .map(|file| load(file, &options))
        .collect::<Result<Vec<_>, _>>()?;
    let pairs = pairs(&modules)
        .map_err(|message| Diagnostic::new(Some(files[0].source().name), message))?;
    let mut outcome = Ok(());
    for (name, source, target) in pairs {
        let lost = || Verdict::Undecided("the second file does not define it".to_owned());
        let verdict = target.map_or_else(lost, |target| checker.check(source, target));
        show(&format!("@{name}: {}\n", tell(&verdict)))?;
        match verdict {
            Verdict::Refuted(_) => outcome = Err(Failure::Refuted),
            Verdict::Undecided(_) => outcome = outcome.and(Err(Failure::Undecided)),
            Verdict::Proved | Verdict::Bounded(_) => {}
        }
    }
    outcome
}
