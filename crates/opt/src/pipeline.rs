//! Lists of passes, in the notation of `opt -passes=`.

use crate::manager::{Manager, Observer, Unobserved};
use crate::passes::{PASSES, Pass};
use crate::standard::{combine, is_optimizable};
use ferrocast_analysis::Knowledge;
use ferrocast_ir::parallel::Threads;
use ferrocast_ir::{Diagnostic, GlobalId, Module};

#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    /// With the features, what costs are weighed for where a function names no CPU.
    pub cpu: &'a str,
    pub features: &'a str,
    pub threads: Threads,
}

#[derive(Clone, Copy)]
enum Step {
    Named(&'static str, Pass),
    Standard(u8),
    BeforeCodeGeneration,
}

#[derive(Clone, Default)]
pub struct Pipeline(Vec<Step>);

/// They only say at which level LLVM runs the passes inside; ours know that themselves.
const ADAPTORS: [&str; 5] = ["module", "cgscc", "function", "loop", "loop-mssa"];

impl Pipeline {
    /// The pipeline of an optimization level from 0 to 3.
    pub fn standard(level: u8) -> Self {
        Self(vec![Step::Standard(level)])
    }

    /// What `llc` runs at an optimization level from 0 to 3.
    pub fn before_code_generation(level: u8) -> Self {
        Self(Vec::from_iter(
            (level > 0).then_some(Step::BeforeCodeGeneration),
        ))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut steps, mut depth, mut rest) = (Vec::new(), 0u32, text.trim());
        let malformed = || format!("the pipeline `{text}` is malformed");
        while !rest.is_empty() {
            let (name, after) =
                rest.split_at(rest.find([',', '(', ')', '<']).unwrap_or(rest.len()));
            let (parameters, after) = match after.strip_prefix('<') {
                Some(inside) => inside.split_once('>').ok_or_else(malformed)?,
                None => ("", after),
            };
            match (name.trim(), after.strip_prefix('(')) {
                (name, Some(inside)) if ADAPTORS.contains(&name) => {
                    (depth, rest) = (depth + 1, inside);
                    continue;
                }
                ("", None) if after.starts_with(')') => {}
                (name, _) => steps.extend(Self::step(name, parameters)?),
            }
            rest = after.trim_start_matches(')');
            depth = depth
                .checked_sub((after.len() - rest.len()) as u32)
                .ok_or_else(malformed)?;
            rest = rest
                .strip_prefix(',')
                .or(rest.is_empty().then_some(rest))
                .ok_or_else(malformed)?;
        }
        if depth == 0 {
            Ok(Self(steps))
        } else {
            Err(malformed())
        }
    }

    fn step(name: &str, parameters: &str) -> Result<Option<Step>, String> {
        Ok(Some(match (name, parameters) {
            // Analyses are computed when they are needed, and never kept.
            ("require" | "invalidate" | "no-op-module" | "no-op-function", _) => return Ok(None),
            ("default", "O0") => Step::Standard(0),
            ("default", "O1" | "Os" | "Oz") => Step::Standard(1),
            ("default", "O2") => Step::Standard(2),
            ("default", "O3") => Step::Standard(3),
            ("default", _) => return Err(format!("unknown optimization level `{parameters}`")),
            _ => match PASSES.iter().find(|pass| pass.0 == name) {
                Some(&(name, pass)) => Step::Named(name, pass),
                None => {
                    return Err(format!(
                        "unknown pass `{name}`; `opt --help` lists the passes"
                    ));
                }
            },
        }))
    }

    /// Optimizes a verified module.
    pub fn run(&self, module: &mut Module, observer: &mut dyn Observer) -> Result<(), Diagnostic> {
        self.run_for(module, Setting::default(), observer)
    }

    /// Not inlined: each page of stack that the caller's frame takes costs a fault.
    #[inline(never)]
    pub fn run_for(
        &self,
        module: &mut Module,
        setting: Setting,
        observer: &mut dyn Observer,
    ) -> Result<(), Diagnostic> {
        let mut knowledge = Knowledge::new(module);
        (knowledge.cpu, knowledge.features) = (setting.cpu.into(), setting.features.into());
        let mut manager = Manager::new(module, &knowledge, observer);
        manager.threads = setting.threads;
        for &step in &self.0 {
            match step {
                Step::Standard(level) => manager.standard(level)?,
                Step::BeforeCodeGeneration => manager.before_code_generation()?,
                Step::Named(_, Pass::Module(pass)) => pass(&mut manager)?,
                Step::Named(name, Pass::Function(pass)) => {
                    for id in manager.module.defined_functions() {
                        manager.on_function(name, id, pass)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Drops the code that constant conditions rule out in these functions, unless the pipeline
    /// will. That code may not be meant for the target at all, so it must go at every level.
    pub fn see_to_dead_branches(&self, module: &mut Module, functions: &[GlobalId]) {
        // A function that is not optimized may take in one of these before that is cleaned.
        let will_clean = || {
            matches!(
                self.0[..],
                [Step::Standard(1..) | Step::BeforeCodeGeneration]
            ) && module.globals().all(|(id, _)| is_optimizable(module, id))
        };
        if !functions.is_empty() && !will_clean() {
            let (knowledge, mut unobserved) = (Knowledge::new(module), Unobserved);
            let mut manager = Manager::new(module, &knowledge, &mut unobserved);
            for &id in functions {
                manager.inspect(id, |f| {
                    crate::sroa::run(f);
                    f.body.drop_stale_records();
                    combine(f, false);
                    f.body.drop_stale_records();
                });
            }
        }
    }
}
