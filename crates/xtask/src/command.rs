//! Measures the `ferrocast` command as a process of its own.

use crate::compiler::Job;
use crate::target::Target;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A command is repeated until it has taken this long, within the two counts below.
const ENOUGH: Duration = Duration::from_secs(1);
const RUNS: std::ops::Range<u32> = 2..15;
/// A smaller difference from `true` is noise, and may be negative.
const LEAST_MS: f64 = 0.25;

/// The least of each over several runs.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu_ms: f64,
    pub wall_ms: f64,
    /// The peak resident size.
    pub megabytes: f64,
}

/// What makes `ferrocast compile` do a job on one thread. The sources are saved in `folder`.
pub fn arguments(job: &Job, folder: &Path) -> Result<Vec<OsString>> {
    let emit = match job.target() {
        Target::Nvptx => "asm",
        _ => "obj",
    };
    let settings = [
        ("target", &*job.triple),
        ("cpu", &job.cpu),
        ("features", &job.features),
        ("emit", emit),
        ("threads", "1"),
    ];
    let given = settings.iter().filter(|setting| !setting.1.is_empty());
    let mut words =
        Vec::from_iter(given.map(|(flag, value)| OsString::from(format!("--{flag}={value}"))));
    for (at, text) in job.sources.iter().enumerate() {
        let source = folder.join(format!("{at}.ll"));
        std::fs::write(&source, text)?;
        words.push(source.into());
    }
    for library in &job.libraries {
        words.extend(["--link".into(), library.into()]);
    }
    Ok(words)
}

/// Runs a program on a stack of 1 MB.
#[allow(unsafe_code)]
fn run_once(words: &[OsString]) -> Result<Cost> {
    let start = Instant::now();
    // The shell forks, so that the program's peak size does not count this process's.
    let mut child = Command::new("sh")
        .args(["-c", r#"ulimit -s 1024 && "$@" && :"#, "sh"])
        .args(words)
        .stderr(Stdio::piped())
        .spawn()?;
    let mut errors = String::new();
    (child.stderr.take().expect("it is piped")).read_to_string(&mut errors)?;
    // SAFETY: the usage is plain numbers, and both pointers are valid.
    let (mut status, mut usage) = (1, unsafe { std::mem::zeroed::<libc::rusage>() });
    unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) };
    ensure!(status == 0, "{}", errors.lines().next().unwrap_or("failed"));
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    Ok(Cost {
        cpu_ms: ms(usage.ru_utime) + ms(usage.ru_stime),
        wall_ms: start.elapsed().as_secs_f64() * 1e3,
        megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    })
}

fn least_cost(words: &[OsString]) -> Result<Cost> {
    let (start, mut least) = (Instant::now(), run_once(words)?);
    for _ in (1..RUNS.end).take_while(|&run| run < RUNS.start || start.elapsed() < ENOUGH) {
        let cost = run_once(words)?;
        least.cpu_ms = least.cpu_ms.min(cost.cpu_ms);
        least.wall_ms = least.wall_ms.min(cost.wall_ms);
        least.megabytes = least.megabytes.min(cost.megabytes);
    }
    Ok(least)
}

/// What `ferrocast compile` costs with these arguments. Its times are less those of `true`.
pub fn compile(path: &Path, arguments: &[OsString]) -> Result<Cost> {
    let path = (path.canonicalize()).with_context(|| path.display().to_string())?;
    let folder = tempfile::tempdir()?;
    let output = folder.path().join("output");
    let start = [path.into(), "compile".into(), "-o".into(), output.into()];
    let (idle, cost) = (
        least_cost(&["/bin/true".into()])?,
        least_cost(&[&start, arguments].concat())?,
    );
    Ok(Cost {
        cpu_ms: (cost.cpu_ms - idle.cpu_ms).max(LEAST_MS),
        wall_ms: (cost.wall_ms - idle.wall_ms).max(LEAST_MS),
        ..cost
    })
}
