//! A solver's process, spoken to over its standard input and output.

use crate::UBig;
use crate::script::{Script, name};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

/// The solvers that are looked for, in this order, with what makes them read standard input.
const KNOWN: [(&str, &[&str]); 3] = [
    ("z3", &["-in"]),
    ("bitwuzla", &[]),
    ("cvc5", &["--lang=smt2", "--fp-exp"]),
];

/// How long past its limit a solver that keeps time itself may take to give up.
const GRACE: Duration = Duration::from_millis(200);

/// An executable that reads SMT-LIB.
#[derive(Clone, Debug)]
pub struct Program(PathBuf);

impl Program {
    /// A path, or a name that is looked for on `PATH`.
    pub fn named(name: &Path) -> Option<Self> {
        if name.components().count() > 1 {
            return name.is_file().then(|| Self(name.to_owned()));
        }
        let file = [name.as_os_str(), std::env::consts::EXE_SUFFIX.as_ref()].join("".as_ref());
        let folders = std::env::var_os("PATH")?;
        let mut paths = std::env::split_paths(&folders).map(|folder| folder.join(&file));
        paths.find(|path| path.is_file()).map(Self)
    }

    /// The first of Z3, Bitwuzla and cvc5 that is on `PATH`.
    pub fn find() -> Option<Self> {
        KNOWN.iter().find_map(|known| Self::named(known.0.as_ref()))
    }

    fn is(&self, solver: &str) -> bool {
        let name = self.0.file_name().unwrap_or_default();
        name.to_string_lossy().starts_with(solver)
    }
}

impl std::fmt::Display for Program {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.display().fmt(formatter)
    }
}

pub enum Reply {
    /// The values of the script's unknowns.
    Satisfied(Vec<UBig>),
    Contradictory,
    GaveUp,
}

pub enum Fault {
    OutOfTime,
    Broken(String),
}

/// Threads do the reading and writing, so that a solver which does neither cannot block us.
pub struct Process {
    child: Child,
    input: Sender<String>,
    output: Receiver<String>,
    is_z3: bool,
    is_in_integers: bool,
}

impl Process {
    pub fn start(program: &Program) -> Result<Self, Fault> {
        let known = KNOWN.iter().find(|known| program.is(known.0));
        Self::spawn(program, known.map_or(&[], |known| known.1))
    }

    /// Z3, made to translate bit vectors into integers. One that is too old for that just ends.
    pub fn in_integers(program: &Program) -> Option<Self> {
        let arguments = ["-in", "smt.bv.solver=2"];
        let mut process = program
            .is("z3")
            .then(|| Self::spawn(program, &arguments))?
            .ok()?;
        process.is_in_integers = true;
        Some(process)
    }

    fn spawn(program: &Program, arguments: &[&str]) -> Result<Self, Fault> {
        let mut child = Command::new(&program.0)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| Fault::Broken(format!("cannot be started: {error}")))?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let stdout = BufReader::new(child.stdout.take().expect("it is piped"));
        let ((input, commands), (lines, output)) = (channel::<String>(), channel());
        std::thread::spawn(move || {
            (commands.iter()).try_for_each(|text| stdin.write_all(text.as_bytes()))
        });
        std::thread::spawn(move || {
            (stdout.lines().map_while(Result::ok)).try_for_each(|line| lines.send(line))
        });
        Ok(Self {
            child,
            input,
            output,
            is_z3: program.is("z3"),
            is_in_integers: false,
        })
    }

    /// Sends commands and reads one expression. After a fault the process is of no more use.
    fn exchange(&self, commands: String, deadline: Instant) -> Result<String, Fault> {
        let ended = || Fault::Broken("ended without an answer".to_owned());
        self.input.send(commands).map_err(|_| ended())?;
        let (mut reply, mut depth) = (String::new(), 0isize);
        while depth > 0 || reply.trim().is_empty() {
            let left = deadline.saturating_duration_since(Instant::now());
            let line = self
                .output
                .recv_timeout(left)
                .map_err(|error| match error {
                    RecvTimeoutError::Timeout => Fault::OutOfTime,
                    RecvTimeoutError::Disconnected => ended(),
                })?;
            if line.starts_with("(error") {
                return Err(Fault::Broken(format!("answered `{line}`")));
            }
            depth += line.matches('(').count() as isize - line.matches(')').count() as isize;
            reply.extend([&line, " "]);
        }
        Ok(reply)
    }

    pub fn ask(&self, script: &Script, limit: Duration) -> Result<Reply, Fault> {
        let mut commands = "(reset)\n(set-option :produce-models true)\n".to_owned();
        if self.is_z3 {
            let milliseconds = limit.as_millis().clamp(1, i32::MAX as u128);
            commands += &format!("(set-option :timeout {milliseconds})\n");
        }
        // Z3's core solver answers most questions sooner than its default, which wins on hard ones.
        let check = match (self.is_z3, script.logic) {
            _ if self.is_in_integers => "(check-sat-using smt)",
            (true, "QF_BV") => "(check-sat-using (or-else (try-for smt 300) qfbv))",
            (true, "QF_UFBV") => "(check-sat-using (or-else (try-for smt 600) qfufbv))",
            _ => "(check-sat)",
        };
        commands += &format!("(set-logic {})\n{}{check}\n", script.logic, script.text);
        let deadline = Instant::now() + limit + GRACE;
        match self.exchange(commands, deadline)?.trim() {
            "unsat" => return Ok(Reply::Contradictory),
            "unknown" | "timeout" => return Ok(Reply::GaveUp),
            "sat" if script.unknowns.is_empty() => return Ok(Reply::Satisfied(Vec::new())),
            "sat" => {}
            other => return Err(Fault::Broken(format!("answered `{other}`"))),
        }
        let names: Vec<String> = script.unknowns.iter().map(|&term| name(term)).collect();
        let request = format!("(get-value ({}))\n", names.join(" "));
        let values = literals(&self.exchange(request, deadline + GRACE)?);
        match values.len() == names.len() {
            true => Ok(Reply::Satisfied(values)),
            false => Err(Fault::Broken("gave a model that cannot be read".to_owned())),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn literals(text: &str) -> Vec<UBig> {
    let literal = |word: &str| {
        let digits = |prefix, radix| UBig::from_str_radix(word.strip_prefix(prefix)?, radix).ok();
        let truth = word.parse::<bool>().ok().map(UBig::from);
        truth
            .or(digits("#b", 2))
            .or(digits("#x", 16))
            .or(digits("bv", 10))
    };
    text.split([' ', '(', ')']).filter_map(literal).collect()
}
