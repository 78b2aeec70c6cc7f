//! The options that show what the passes do.

use super::Failure;
use super::statistics::Statistics;
use super::validation::Validation;
use ferrocast_ir::{Diagnostic, GlobalId, Module, verify};
use ferrocast_opt::Observer;
use ferrocast_target::Usage;
use std::collections::BTreeMap;
use std::io::{Write, stderr};
use std::time::{Duration, Instant};

struct Timing {
    began: Instant,
    pass_began: Instant,
    /// The time and the number of runs of each pass.
    passes: BTreeMap<String, (Duration, u32)>,
}

#[derive(Default)]
pub struct Watcher {
    pub verifies_each: bool,
    pub prints_after_all: bool,
    /// How many runs of a pass are allowed.
    pub bisect_limit: Option<u64>,
    pub validation: Validation,
    pub statistics: Option<Statistics>,
    runs: u64,
    timing: Option<Timing>,
}

fn subject(module: &Module, function: Option<GlobalId>) -> String {
    function.map_or("the module".to_owned(), |id| {
        format!("@{}", module.symbols.text(module[id].name))
    })
}

impl Watcher {
    pub fn time_passes(&mut self) {
        let now = Instant::now();
        self.timing = Some(Timing {
            began: now,
            pass_began: now,
            passes: BTreeMap::new(),
        });
    }

    /// Whether it must see every pass, which it does only on one thread.
    pub fn follows_passes(&self) -> bool {
        self.verifies_each
            || self.prints_after_all
            || self.validation.is_wanted
            || self.statistics.is_some()
            || self.timing.is_some()
    }

    /// Reports on a job that has ended, and passes on its output.
    pub fn finish(
        mut self,
        outcome: Result<Vec<u8>, crate::Diagnostic>,
    ) -> Result<Vec<u8>, Failure> {
        self.validation.finish()?;
        let bytes = outcome?;
        self.report();
        Ok(bytes)
    }

    fn report(self) {
        if let Some(statistics) = self.statistics {
            _ = statistics.report(&mut stderr());
        }
        let Some(timing) = self.timing else { return };
        let (total, mut passes) = (timing.began.elapsed(), Vec::from_iter(timing.passes));
        passes.sort_by_key(|(_, (time, _))| std::cmp::Reverse(*time));
        _ = writeln!(stderr(), "{:>10} {:>6}  stage", "ms", "runs");
        for (name, (time, runs)) in passes.into_iter().chain([("total".to_owned(), (total, 1))]) {
            _ = writeln!(
                stderr(),
                "{:10.3} {runs:6}  {name}",
                time.as_secs_f64() * 1e3
            );
        }
    }
}

impl Observer for Watcher {
    fn before(&mut self, pass: &str, module: &Module, function: Option<GlobalId>) -> bool {
        self.runs += 1;
        let is_allowed = self.bisect_limit.is_none_or(|limit| self.runs <= limit);
        if self.bisect_limit.is_some() {
            let verb = if is_allowed { "running" } else { "NOT running" };
            _ = writeln!(
                stderr(),
                "BISECT: {verb} pass ({}) {pass} on {}",
                self.runs,
                subject(module, function)
            );
        }
        self.validation.before(module, function);
        if let Some(statistics) = &mut self.statistics {
            statistics.before(module, function);
        }
        if let Some(timing) = &mut self.timing {
            timing.pass_began = Instant::now();
        }
        is_allowed
    }

    fn after(
        &mut self,
        pass: &str,
        module: &Module,
        function: Option<GlobalId>,
        changed: bool,
    ) -> Result<(), Diagnostic> {
        self.finished(pass);
        if let Some(statistics) = &mut self.statistics {
            statistics.after(pass, module, function, changed);
        }
        if self.prints_after_all {
            _ = writeln!(
                stderr(),
                "; *** IR Dump After {pass} on {} ***",
                subject(module, function)
            );
            _ = stderr().write_all(ferrocast_text::print(module).as_ref());
        }
        if self.verifies_each && changed {
            verify(module).map_err(|error| {
                Diagnostic::new(error.origin, format!("after the pass `{pass}`: {error}"))
            })?;
        }
        self.validation.after(pass, module)
    }

    fn usages(&mut self) -> Option<&mut Vec<Usage>> {
        Some(&mut self.statistics.as_mut()?.functions)
    }

    fn finished(&mut self, stage: &str) {
        if let Some(timing) = &mut self.timing {
            let entry = timing.passes.entry(stage.to_owned()).or_default();
            *entry = (entry.0 + timing.pass_began.elapsed(), entry.1 + 1);
            timing.pass_began = Instant::now();
        }
    }
}
