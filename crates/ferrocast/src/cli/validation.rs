//! `--validate`: checks each change that a pass makes to a function.

use super::check::SolverOptions;
use super::{Failure, files};
use ferrocast_ir::{AttributeList, Body, Diagnostic, GlobalId, Module, Origin, Value};
use ferrocast_validate::{Checker, Function, Settings, Verdict};
use std::collections::BTreeMap;
use std::io::{IsTerminal, Write, stderr};
use std::path::Path;

/// A compilation makes many checks, so each unrolls less than `ferrocast check` does.
const UNROLL: u32 = 2;
const BAR_WIDTH: usize = 24;
const SAVED: [&str; 2] = ["refuted.before.ll", "refuted.after.ll"];

struct Snapshot {
    id: GlobalId,
    attributes: AttributeList,
    body: Body,
}

/// How much is known of a change, or of all changes to a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    Proved,
    Bounded,
    Undecided,
}

#[derive(Default)]
pub struct Validation {
    pub is_wanted: bool,
    is_verbose: bool,
    options: SolverOptions,
    checker: Option<Checker>,
    snapshots: Vec<Snapshot>,
    changes: Vec<Grade>,
    functions: BTreeMap<GlobalId, Grade>,
    has_refuted: bool,
    shows_bar: bool,
}

/// Passes are not trusted to say whether they changed anything.
fn is_unchanged(old: &Body, new: &Body) -> bool {
    let is_same = |value: Value| {
        let record = |body: &Body| {
            let inst = &body[value];
            (
                inst.op,
                inst.detail,
                inst.flags,
                inst.ty,
                inst.aux,
                inst.attachments,
            )
        };
        record(old) == record(new) && old.operands(value) == new.operands(value)
    };
    old.order == new.order
        && old
            .order
            .iter()
            .all(|&block| old[block].insts == new[block].insts)
        && old.instructions().all(is_same)
}

/// Such a pass is right only because of what other functions do, which no one pair shows.
fn needs_whole_module(pass: &str) -> bool {
    matches!(pass, "inline" | "function-attrs") || pass.ends_with("<callers>")
}

fn summary(what: &str, grades: impl Iterator<Item = Grade>) -> String {
    let mut counts = [0; 3];
    grades.for_each(|grade| counts[grade as usize] += 1);
    let (total, [proved, bounded, undecided]) = (counts.iter().sum::<usize>(), counts);
    format!(
        "{total} {what}: {proved} proved, {bounded} proved within bounds, {undecided} undecided"
    )
}

fn save(module: &Module, snapshot: Snapshot) -> Result<(), crate::Diagnostic> {
    let mut before = module.clone();
    before.put_body(snapshot.id, Box::new(snapshot.body));
    before[snapshot.id].attributes = snapshot.attributes;
    files::write(Path::new(SAVED[0]), &ferrocast_text::print(&before))?;
    files::write(Path::new(SAVED[1]), &ferrocast_text::print(module))
}

impl Validation {
    pub fn takes(flag: &str) -> bool {
        flag == "validate" || SolverOptions::takes(flag)
    }

    pub fn set(&mut self, flag: &str, parser: &mut lexopt::Parser) -> Result<(), Failure> {
        if flag != "validate" {
            return self.options.set(flag, parser);
        }
        self.is_wanted = true;
        self.is_verbose = match parser.optional_value() {
            None => false,
            Some(value) if value == "verbose" => true,
            Some(_) => {
                return Err(Failure::Usage(
                    "`--validate` takes no value but `verbose`".to_owned(),
                ));
            }
        };
        Ok(())
    }

    pub fn start(&mut self) -> Result<(), Failure> {
        if self.is_wanted {
            let defaults = Settings {
                unroll: UNROLL,
                undef_inputs: false,
                ..Settings::default()
            };
            self.checker = Some(Checker::new(self.options.settings(defaults)?));
            self.shows_bar = stderr().is_terminal() && !self.is_verbose;
        } else if !self.options.is_empty() {
            return Err(Failure::Usage(
                "`--solver`, `--timeout` and `--unroll` need `--validate`".to_owned(),
            ));
        }
        Ok(())
    }

    pub fn before(&mut self, module: &Module, function: Option<GlobalId>) {
        if self.checker.is_some() {
            let snapshot = |id: GlobalId| {
                let (attributes, body) = (module[id].attributes, module[id].body()?.clone());
                Some(Snapshot {
                    id,
                    attributes,
                    body,
                })
            };
            let ids = function.map_or_else(|| module.defined_functions(), |id| vec![id]);
            self.snapshots = ids.into_iter().filter_map(snapshot).collect();
        }
    }

    /// How many passes are to come is not known, so the bar counts the functions met so far.
    fn draw_bar(&self, pass: &str, name: &str, module: &Module) {
        let (met, total) = (
            self.functions.len(),
            module.defined_functions().len().max(1),
        );
        let bar = "#".repeat(BAR_WIDTH * met.min(total) / total);
        let changes = self.changes.len();
        _ = write!(
            stderr(),
            "\r\x1b[K[{bar:BAR_WIDTH$}] {changes} checked; {pass:.20} on @{name:.16}"
        );
    }

    fn clear_bar(&self) {
        if self.shows_bar {
            _ = write!(stderr(), "\r\x1b[K");
        }
    }

    pub fn after(&mut self, pass: &str, module: &Module) -> Result<(), Diagnostic> {
        for snapshot in std::mem::take(&mut self.snapshots) {
            let Some(target) = Function::new(module, snapshot.id) else {
                continue;
            };
            if target.attributes == snapshot.attributes && is_unchanged(&snapshot.body, target.body)
            {
                continue;
            }
            let name = module.symbols.text(module[snapshot.id].name);
            if self.shows_bar {
                self.draw_bar(pass, &name, module);
            }
            let source = Function {
                attributes: snapshot.attributes,
                body: &snapshot.body,
                ..target
            };
            let checker = self.checker.as_mut().expect("there is a snapshot");
            let verdict = match needs_whole_module(pass) {
                true => Verdict::Undecided("the change rests on other functions".to_owned()),
                false => checker.check(source, target),
            };
            let grade = match verdict {
                Verdict::Proved => Grade::Proved,
                Verdict::Bounded(_) => Grade::Bounded,
                Verdict::Undecided(_) => Grade::Undecided,
                Verdict::Refuted(_) => {
                    self.clear_bar();
                    self.has_refuted = true;
                    _ = writeln!(stderr(), "error: the pass `{pass}` on @{name} is {verdict}");
                    _ = match save(module, snapshot) {
                        Ok(()) => writeln!(
                            stderr(),
                            "To see it again: ferrocast check {}",
                            SAVED.join(" ")
                        ),
                        Err(error) => writeln!(stderr(), "{error}"),
                    };
                    return Err(Diagnostic::new(Origin::UNKNOWN, "a pass is refuted"));
                }
            };
            if self.is_verbose {
                _ = writeln!(stderr(), "{pass} on @{name}: {verdict}");
            }
            self.changes.push(grade);
            let worst = self.functions.entry(snapshot.id).or_insert(grade);
            *worst = grade.max(*worst);
        }
        Ok(())
    }

    /// Prints the counts, and fails if a pass was refuted.
    pub fn finish(&mut self) -> Result<(), Failure> {
        let Some(checker) = self.checker.take() else {
            return Ok(());
        };
        self.clear_bar();
        _ = writeln!(
            stderr(),
            "validated {}",
            summary("changes", self.changes.iter().copied())
        );
        _ = writeln!(
            stderr(),
            "       in {}",
            summary("functions", self.functions.values().copied())
        );
        if checker.settings.solver.is_none() && self.changes.contains(&Grade::Undecided) {
            _ = writeln!(
                stderr(),
                "note: no SMT solver was used; `pip install z3-solver` installs one"
            );
        }
        if self.has_refuted {
            Err(Failure::Refuted)
        } else {
            Ok(())
        }
    }
}
