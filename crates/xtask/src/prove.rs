//! `cargo xtask prove`: the peephole rules and the back end's expansions, by an SMT solver.

mod examples;
mod expansions;
mod rules;

use crate::parallel::Threads;
use anyhow::{Context, Result, anyhow, ensure};
use ferrocast_ir::Module;
use ferrocast_validate::{Checker, Function, Program, Settings, Verdict};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only what has this in its name, such as `casts.rules:12`, `udiv` or `expansion/`
    #[arg(long = "match", value_name = "TEXT")]
    only: Option<String>,
    /// Proves the rules of this file, and nothing else
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The solver [default: z3, bitwuzla or cvc5 on PATH]
    #[arg(long, value_name = "PROGRAM")]
    solver: Option<PathBuf>,
    /// For each instance
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u64,
    /// Lists everything with its time, and prints the IR of what fails
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    threads: Threads,
}

enum Goal {
    Rule(Box<ferrocast_rules::Rule>),
    Expansion(expansions::Expansion),
    Example(examples::Example),
}

/// How many instances were checked, or what went wrong with the first that failed.
type Outcome = Result<usize, Failure>;

struct Failure {
    why: String,
    ir: String,
}

fn check_pair(checker: &mut Checker, module: &Module) -> Verdict {
    let function = |name: &str| {
        let id = module.find_global(name).expect("the text defines it");
        Function::new(module, id).expect("it has a body")
    };
    checker.check(function("src"), function("tgt"))
}

/// Anything less than a complete proof fails.
fn demand_proof(
    verdict: Verdict,
    instance: &str,
    ir: impl FnOnce() -> String,
) -> Result<(), Failure> {
    let why = match verdict {
        Verdict::Proved => return Ok(()),
        Verdict::Refuted(example) => format!("REFUTED at {instance}: {example}"),
        Verdict::Undecided(reason) => format!("UNDECIDED at {instance}: {reason}"),
        Verdict::Bounded(rounds) => {
            format!("UNDECIDED at {instance}: a loop repeats more than {rounds} times")
        }
    };
    Err(Failure { why, ir: ir() })
}

fn read(ir: &str) -> Result<Module, Failure> {
    crate::compiler::read(ir).map_err(|error| Failure {
        why: format!("INVALID: {error:#}"),
        ir: ir.to_owned(),
    })
}

impl Goal {
    fn name(&self) -> String {
        match self {
            Self::Rule(rule) => format!("{}: {}", rule.place, rule.text),
            Self::Expansion(expansion) => format!("expansion/{}", expansion.name),
            Self::Example(example) => format!("example/{}", example.name),
        }
    }

    fn pursue(&self, checker: &mut Checker) -> Outcome {
        match self {
            Self::Rule(rule) => rules::prove(rule, checker),
            Self::Expansion(expansion) => expansion.prove(checker),
            Self::Example(example) => example.check(checker),
        }
    }
}

fn goals(arguments: &Arguments) -> Result<Vec<Goal>> {
    let rules = match &arguments.rules {
        Some(path) => {
            let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
            ferrocast_rules::parse(
                &path.file_stem().unwrap_or_default().to_string_lossy(),
                &text,
            )
        }
        None => ferrocast_rules::all(),
    };
    let mut goals = Vec::from_iter(
        rules
            .map_err(|error| anyhow!(error))?
            .into_iter()
            .map(|rule| Goal::Rule(rule.into())),
    );
    if arguments.rules.is_none() {
        goals.extend(expansions::all().into_iter().map(Goal::Expansion));
        goals.extend(examples::all()?.into_iter().map(Goal::Example));
    }
    goals.retain(|goal| {
        arguments
            .only
            .as_ref()
            .is_none_or(|text| goal.name().contains(text))
    });
    ensure!(!goals.is_empty(), "there is nothing to prove");
    Ok(goals)
}

pub fn solver(name: Option<&Path>) -> Result<Program> {
    let solver = name.map_or_else(Program::find, Program::named);
    solver.context("there is no SMT solver; `pip install z3-solver` installs one")
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let settings = Settings {
        solver: Some(solver(arguments.solver.as_deref())?),
        timeout: Duration::from_secs(arguments.timeout),
        ..Settings::default()
    };
    let (goals, began) = (goals(arguments)?, Instant::now());
    // Of each kind of goal: how many held, in how many instances, and how many did not.
    let mut counts = [[0; 3]; 4];
    let pursue = |checker: &mut Checker, at: usize| {
        let began = Instant::now();
        (at, goals[at].pursue(checker), began.elapsed())
    };
    let report = |(at, outcome, time): (usize, Outcome, Duration)| {
        let [held, instances, failed] = &mut counts[match &goals[at] {
            Goal::Rule(_) => 0,
            Goal::Expansion(expansion) if expansion.is_only_tested() => 3,
            Goal::Expansion(_) => 1,
            Goal::Example(_) => 2,
        }];
        match outcome {
            Ok(count) => {
                (*held, *instances) = (*held + usize::from(count > 0), *instances + count);
                if arguments.verbose {
                    println!(
                        "{:7.2} s {count:4}  {}",
                        time.as_secs_f64(),
                        goals[at].name()
                    );
                }
            }
            Err(Failure { why, ir }) => {
                *failed += 1;
                println!(
                    "FAILED {}\n  {why}\n{}",
                    goals[at].name(),
                    if arguments.verbose { &ir } else { "" }
                );
            }
        }
    };
    let new_checker = || Checker::new(settings.clone());
    arguments.threads.run(
        goals.len(),
        |at| goals[at].name(),
        new_checker,
        pursue,
        report,
    );
    let [rules, expansions, examples, tested] = counts;
    println!(
        "rules: {} proved in {} instances, {} failed",
        rules[0], rules[1], rules[2]
    );
    println!(
        "expansions: {} proved, {} only tested, {} failed",
        expansions[0],
        tested[0],
        expansions[2] + tested[2]
    );
    println!(
        "examples: {} with the right verdict, {} failed",
        examples[0], examples[2]
    );
    println!("{:.0} s", began.elapsed().as_secs_f64());
    Ok(counts.iter().all(|count| count[2] == 0))
}
