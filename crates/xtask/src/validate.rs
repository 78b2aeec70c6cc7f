//! `cargo xtask validate`: `--validate` on each file of a folder, with the verdicts added up.

use crate::manifest::{self, Row};
use crate::parallel::Threads;
use anyhow::{Context, Result, bail, ensure};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// A large file makes thousands of checks, and each may use up its time.
const PATIENCE: Duration = Duration::from_secs(3600);
/// The flags of a `RUN:` line that say what the target is.
const TARGET_FLAGS: [&str; 4] = ["mtriple=", "mcpu=", "mattr=", "data-layout="];

#[derive(clap::Args)]
pub struct Arguments {
    /// A corpus, or a folder whose `MANIFEST.tsv` gives files the `kind` `transform:PASS`
    folder: PathBuf,
    /// Only the files that have this in their path
    #[arg(long = "match", value_name = "TEXT", default_value = "")]
    only: String,
    /// Takes one in this many files
    #[arg(long, default_value = "1")]
    stride: NonZero<usize>,
    /// For each change to a function
    #[arg(long, value_name = "SECONDS", default_value = "1")]
    timeout: String,
    /// Fails if a smaller share of the changed functions is decided
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0)]
    least: f64,
    /// Where each file's verdicts and refuted pair are left
    #[arg(long, default_value = "target/validate")]
    logs: PathBuf,
    #[command(flatten)]
    threads: Threads,
}

/// The command that runs a test file's pass.
fn transform(path: &Path, pass: &str) -> Result<Vec<String>> {
    let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
    let text = String::from_utf8_lossy(&bytes);
    let run = text.lines().find(|line| line.contains("RUN:"));
    let run = run.unwrap_or_default().replace(['"', '\''], "");
    let is_of_target = |word: &&str| {
        let flag = word.trim_start_matches('-');
        TARGET_FLAGS.iter().any(|start| flag.starts_with(start))
    };
    let passes = format!("-passes={}", pass.replace("pipeline", "default<O3>"));
    let words = ["opt", "-disable-output", &passes].into_iter();
    let flags = run.split_whitespace().filter(is_of_target);
    Ok(words.chain(flags).map(str::to_owned).collect())
}

/// The command that compiles a corpus's file.
fn compilation(folder: &Path, row: &Row) -> Result<Vec<String>> {
    let mut words = Vec::from(["compile", "-o", "output.ptx"].map(str::to_owned));
    for (flag, title) in [
        ("target", "triple"),
        ("cpu", "cpu"),
        ("features", "features"),
    ] {
        let value = row.field(title)?;
        words.extend((!value.is_empty()).then(|| format!("--{flag}={value}")));
    }
    let list = |title| row.field(title).map(str::split_whitespace);
    let libraries = manifest::usual_libraries(folder);
    words.extend(list("modules")?.map(|path| format!("{}/{path}", folder.display())));
    words
        .extend(list("libraries")?.map(|name| format!("--link={}/{name}.bc", libraries.display())));
    Ok(words)
}

/// The name of each file, with its command.
fn jobs(arguments: &Arguments) -> Result<Vec<(String, Vec<String>)>> {
    let (folder, mut jobs) = (std::path::absolute(&arguments.folder)?, Vec::new());
    for row in manifest::rows(&folder)? {
        let name = row.field("path")?;
        let path = folder.join(name);
        let mut words = match row
            .field("kind")
            .map(|kind| kind.strip_prefix("transform:"))
        {
            _ if !name.contains(&arguments.only) => continue,
            Ok(Some(pass)) => transform(&path, pass)?,
            Err(_) if row.field("triple")?.starts_with("nvptx") => compilation(&folder, &row)?,
            _ => continue,
        };
        words.push(path.display().to_string());
        jobs.push((name.to_owned(), words));
    }
    Ok(jobs.into_iter().step_by(arguments.stride.get()).collect())
}

/// Of changes and of functions: how many are proved, proved within bounds, and undecided.
type Counts = [[usize; 3]; 2];

fn counts(log: &str) -> Option<Counts> {
    let of = |what| {
        let (_, rest) = log.rsplit_once(what)?;
        let numbers = rest.lines().next()?.split(' ').flat_map(str::parse);
        Vec::from_iter(numbers).try_into().ok()
    };
    Some([of(" changes: ")?, of(" functions: ")?])
}

/// `None` if the file is refused as input.
fn validate(arguments: &Arguments, name: &str, words: &[String]) -> Result<Option<Counts>> {
    let folder = arguments.logs.join(name);
    std::fs::create_dir_all(&folder)?;
    let output = Command::new(std::env::current_exe()?)
        .arg("ferrocast")
        .args(words)
        .args(["--validate=verbose", "--timeout", &arguments.timeout])
        .current_dir(&folder)
        .output()?;
    let (log, path) = (String::from_utf8_lossy(&output.stderr), folder.join("log"));
    std::fs::write(&path, &output.stderr)?;
    match output.status.code() {
        Some(0) => counts(&log).map(Some).context("it printed no counts"),
        Some(1) => Ok(None),
        Some(3) => bail!("a pass is refuted; see {}", path.display()),
        _ => bail!("{}; see {}", output.status, path.display()),
    }
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    crate::prove::solver(None)?;
    let jobs = jobs(arguments)?;
    ensure!(!jobs.is_empty(), "there is nothing to validate");
    let (mut total, mut refused, mut failed) = (Counts::default(), 0, 0);
    arguments.threads.run_within(
        PATIENCE,
        jobs.len(),
        |at| jobs[at].0.clone(),
        || (),
        |(), at| (&jobs[at].0, validate(arguments, &jobs[at].0, &jobs[at].1)),
        |(name, outcome)| match outcome {
            Ok(Some(counts)) => {
                let pairs = total
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(counts.as_flattened());
                pairs.for_each(|(sum, count)| *sum += count);
            }
            Ok(None) => refused += 1,
            Err(error) => {
                failed += 1;
                println!("FAILED {name}: {error:#}");
            }
        },
    );
    let shares = total.map(|[proved, bounded, undecided]| {
        100.0 * (proved + bounded) as f64 / (proved + bounded + undecided).max(1) as f64
    });
    for (at, what) in ["changes", "functions"].into_iter().enumerate() {
        let ([proved, bounded, undecided], share) = (total[at], shares[at]);
        println!(
            "{what}: {proved} proved, {bounded} within bounds, {undecided} undecided; \
             {share:.1}% decided"
        );
    }
    println!(
        "{} files, {refused} refused as input, {failed} failed",
        jobs.len()
    );
    ensure!(refused < jobs.len(), "every file was refused");
    Ok(failed == 0 && shares[1] >= arguments.least)
}
