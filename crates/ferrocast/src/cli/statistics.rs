//! `--stats`: what each pass did, and what each function's code needs.

use ferrocast_ir::{GlobalId, Module};
use ferrocast_target::Usage;
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Default)]
struct Work {
    runs: u32,
    changes: u32,
    growth: isize,
}

#[derive(Default)]
pub struct Statistics {
    passes: BTreeMap<String, Work>,
    size_before: isize,
    pub functions: Vec<Usage>,
}

fn size(module: &Module, function: Option<GlobalId>) -> isize {
    let of = |id: GlobalId| module[id].body().map_or(0, |body| body.size() as isize);
    function.map_or_else(|| module.globals().map(|(id, _)| of(id)).sum(), of)
}

impl Statistics {
    pub fn before(&mut self, module: &Module, function: Option<GlobalId>) {
        self.size_before = size(module, function);
    }

    pub fn after(
        &mut self,
        pass: &str,
        module: &Module,
        function: Option<GlobalId>,
        changed: bool,
    ) {
        let work = self.passes.entry(pass.to_owned()).or_default();
        work.runs += 1;
        work.changes += u32::from(changed);
        work.growth += size(module, function) - self.size_before;
    }

    pub fn report(&self, out: &mut impl Write) -> io::Result<()> {
        if !self.passes.is_empty() {
            writeln!(out, "instructions       runs    changes  pass")?;
        }
        for (pass, work) in &self.passes {
            let Work {
                runs,
                changes,
                growth,
            } = work;
            writeln!(out, "{growth:+12} {runs:10} {changes:10}  {pass}")?;
        }
        if !self.functions.is_empty() {
            writeln!(
                out,
                "instructions  registers predicates      stack  function"
            )?;
        }
        for usage in &self.functions {
            let Usage {
                function,
                instructions,
                registers,
                predicates,
                stack_bytes,
            } = usage;
            writeln!(
                out,
                "{instructions:12} {registers:10} {predicates:10} {stack_bytes:10}  {function}"
            )?;
        }
        Ok(())
    }
}
