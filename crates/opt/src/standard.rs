//! The standard pipelines.

use crate::inline::{Inliner, wrappers};
use crate::manager::{Function, Manager};
use crate::spaces::{Arguments, Passed};
use crate::sroa::Progress;
use crate::waves::callees_first;
use crate::{
    aggregates, arrays, attributes, globals, graph, loops, merging, packing, parameters, slots,
    spaces, sroa, threading,
};
use ferrocast_combine::{Settings, simplify};
use ferrocast_ir::{AttributeKind, Body, Diagnostic, GlobalId, Module, Op};
use ferrocast_target::Arch;

/// How often scalar replacement, threading and unrolling may each feed themselves.
const MOST_ROUNDS: usize = 4;
/// Each makes the chains of single callers several times shorter.
const MOST_INLINING_ROUNDS: usize = 8;
/// Inlining and unrolling together may add this many instructions for each of the input, and a
/// fixed number more.
const GROWTH_FACTOR: usize = 24;
const GROWTH_ALLOWANCE: usize = 200_000;

pub type Outcome<T = ()> = Result<T, Diagnostic>;

pub fn growth_allowance(module: &Module) -> usize {
    let size: usize = module
        .globals()
        .filter_map(|(_, global)| global.body())
        .map(|body| body.size())
        .sum();
    GROWTH_ALLOWANCE + GROWTH_FACTOR * size
}

pub fn is_optimizable(module: &Module, id: GlobalId) -> bool {
    !(module.attributes).has_function(module[id].attributes, AttributeKind::OptNone)
}

pub fn combine(f: &mut Function, lowers_addresses: bool) -> bool {
    let settings = Settings {
        lowers_addresses,
        keeps_edges: !f.has_plain_edges(),
        keeps_operations: false,
    };
    f.body.compact();
    simplify(f.module, f.body, f.id, f.knowledge, settings)
}

impl Manager<'_> {
    fn simplify(&mut self, id: GlobalId) -> Outcome<bool> {
        let arch = self.knowledge.arch;
        self.on_function("simplify", id, |f| {
            combine(f, arch.is_gpu() && !arch.is_portable())
        })
    }

    /// Gives whether the last step changed the graph, which may let the simplifier do more.
    fn clean(&mut self, id: GlobalId) -> Outcome<bool> {
        for _ in 0..MOST_ROUNDS {
            let mut progress = Progress::None;
            self.on_function("sroa", id, |f| {
                progress = sroa::run(f);
                aggregates::split_phis(f) || progress != Progress::None
            })?;
            self.simplify(id)?;
            if progress != Progress::Partial {
                break;
            }
        }
        self.on_function("simplifycfg", id, graph::run)
    }

    fn indirect_calls(&self, id: GlobalId) -> usize {
        let body = self.module[id].body().expect("a defined function");
        body.instructions()
            .filter(|&value| body[value].op == Op::Call && body.callee(value).is_local())
            .count()
    }

    /// Whether a function calls through a pointer, or names a function that has a body.
    fn names_code(&self, id: GlobalId) -> bool {
        let (module, mut is_found) = (&*self.module, self.indirect_calls(id) > 0);
        let body = module[id].body().expect("a defined function");
        body.each_constant(|constant| {
            is_found |= module
                .as_global(constant.into())
                .is_some_and(|id| module[id].body().is_some());
        });
        is_found
    }

    /// Cleans a kernel that may only hand its parameters to a clean function, and gives whether it
    /// does. It then needs no cleaning with that function inlined.
    fn cleans_to_wrapper(&mut self, id: GlobalId, is_clean: &[bool]) -> Outcome<bool> {
        let callee = self.inspect(id, |f| wrappers::wrapped_function(f));
        if !(callee.is_some_and(|callee| is_clean[callee.index()])
            && is_optimizable(self.module, id))
        {
            return Ok(false);
        }
        self.clean(id)?;
        Ok(self.inspect(id, |f| wrappers::only_forwards(f)))
    }

    /// Gives, for each function, whether it has been cleaned.
    pub fn inline(&mut self, only_forced: bool, cleans: bool) -> Outcome<Vec<bool>> {
        let mut is_clean = Vec::new();
        for _ in 0..MOST_INLINING_ROUNDS {
            let mut inliner = Inliner::new(self.module, only_forced);
            is_clean.resize(self.module.global_count(), false);
            self.inline_once(&mut inliner, cleans, &mut is_clean)?;
            if !inliner.has_cut_a_chain {
                break;
            }
        }
        Ok(is_clean)
    }

    fn inline_once(
        &mut self,
        inliner: &mut Inliner,
        cleans: bool,
        is_clean: &mut [bool],
    ) -> Outcome {
        let mut allowance = self.allowance;
        for wave in callees_first(self.module).iter() {
            let mut unclean = Vec::new();
            for &id in wave {
                let is_wrapper = cleans && self.cleans_to_wrapper(id, is_clean)?;
                let has_changed = self.on_function("inline", id, |f| {
                    f.drop_dead_unwinding() | inliner.run(f, &mut allowance)
                })?;
                is_clean[id.index()] = is_wrapper || is_clean[id.index()] && !has_changed;
                // What no other function depends on is cleaned when its other passes run.
                let may_clean = cleans
                    && !is_clean[id.index()]
                    && is_optimizable(self.module, id)
                    && inliner.has_callees()
                    && (inliner.is_named(id) || self.names_code(id));
                let is_final = self.inspect(id, |f| {
                    if !may_clean || inliner.has_one_caller(f.module, id) {
                        inliner.measure(f);
                    }
                    !may_clean || inliner.will_dissolve(f)
                });
                unclean.extend((!is_final).then_some(id));
            }
            let finds_callees = self.on_each(&unclean, |manager, at| {
                let indirect = manager.indirect_calls(unclean[at]);
                manager.clean(unclean[at])?;
                Ok(indirect > 0 && manager.indirect_calls(unclean[at]) < indirect)
            })?;
            for (id, finds_callees) in unclean.into_iter().zip(finds_callees) {
                if finds_callees
                    && self.on_function("inline", id, |f| inliner.run(f, &mut allowance))?
                {
                    self.clean(id)?;
                }
                self.inspect(id, |f| inliner.measure(f));
                if inliner.may_stay_called(id) {
                    self.on_function("function-attrs", id, attributes::infer)?;
                }
                is_clean[id.index()] = true;
            }
        }
        self.allowance = allowance;
        if !cleans || globals::has_discardable(self.module) {
            self.on_module("globaldce", |module, _| globals::remove_unused(module))?;
        }
        Ok(())
    }

    fn restructure(&mut self, id: GlobalId, level: u8) -> Outcome {
        if self.on_function("cut-undefined", id, graph::undefined::run)? {
            self.on_function("simplifycfg", id, graph::run)?;
        }
        for _ in 0..MOST_ROUNDS {
            if !self.on_function("jump-threading", id, threading::run)? {
                break;
            }
            self.simplify(id)?;
            self.on_function("simplifycfg", id, graph::run)?;
        }
        let mut allowance = self.allowance;
        for _ in 0..if level > 1 { MOST_ROUNDS } else { 0 } {
            if !self.on_function("loop-unroll", id, |f| loops::unroll::run(f, &mut allowance))? {
                break;
            }
            // The first round makes the indices constants, and the second splits what they index.
            self.clean(id)?;
            if self.on_function("sroa", id, |f| sroa::run(f) != Progress::None)? {
                self.simplify(id)?;
            }
        }
        self.allowance = allowance;
        Ok(())
    }

    /// The passes that fit a function to its target.
    fn finish(
        &mut self,
        id: GlobalId,
        passed: &mut Passed,
        mut is_stale: bool,
        unrolls: bool,
    ) -> Outcome {
        let is_gpu = self.knowledge.arch.is_gpu();
        if self.knowledge.arch.is_portable() {
            is_stale |= self.on_function(passed.pass_name(), id, |f| spaces::run(f, passed))?;
            if is_stale {
                self.simplify(id)?;
                self.on_function("simplifycfg", id, graph::run)?;
            }
            return Ok(());
        }
        if is_gpu {
            self.on_function("mark-invariant-loads", id, parameters::mark_invariant_loads)?;
            is_stale |= self.on_function(passed.pass_name(), id, |f| spaces::run(f, passed))?;
        }
        if self.knowledge.arch == Arch::Amdgpu
            && self.on_function("amdgpu-promote-alloca", id, arrays::run)?
        {
            is_stale |= self.clean(id)?;
        }
        is_stale |= self.on_function("loop-rotate", id, loops::rotate::run)?;
        if is_stale {
            self.simplify(id)?;
            self.on_function("simplifycfg", id, graph::run)?;
        }
        let (mut has_hoisted, mut has_moved, mut allowance) = (false, false, self.allowance);
        let mut nest = self.inspect(id, |f| loops::Shared::new(f));
        if let Some(nest) = &mut nest {
            let mut run =
                |name, pass: loops::Pass| self.on_function(name, id, |f| nest.apply(f, pass));
            has_hoisted = run("licm", loops::hoist::run_on)?;
            has_moved |= run("indvars", loops::induction::merge_in)?;
            has_moved |= run("reassociate", loops::regroup::run_on)?;
            has_moved |= run("loop-reduce", loops::induction::reduce_in)?;
            if is_gpu {
                run("sink", loops::sink::run_on)?;
            }
        }
        if is_gpu {
            has_moved |= self.on_function("pack-phis", id, packing::run)?;
        }
        if unrolls && let Some(nest) = &mut nest {
            has_moved |= self.on_function("loop-unroll", id, |f| {
                nest.apply(f, |f, nest| loops::partial::run_on(f, nest, &mut allowance))
            })?;
            self.allowance = allowance;
        }
        // Hoisting alone leaves the simplifier next to nothing.
        if has_moved {
            self.simplify(id)?;
        }
        if has_moved || has_hoisted {
            self.on_function("simplifycfg", id, graph::run)?;
        }
        if is_gpu {
            self.on_function("load-store-vectorizer", id, merging::run)?;
            self.on_function("stack-coloring", id, slots::run)?;
        }
        Ok(())
    }

    /// ROCm's libraries hold code for every chip, behind tests of their `__oclc_*` constants.
    fn fold_library_controls(&mut self) -> Outcome {
        if self.knowledge.arch != Arch::Amdgpu {
            return Ok(());
        }
        for id in self.module.defined_functions() {
            let body = self.module[id].body().expect("a defined function");
            let asks = body
                .instructions()
                .filter(|&value| body.is(value, Op::Load))
                .filter_map(|load| self.module.as_global(body.address(load)))
                .any(|global| self.module.name_of(global).starts_with(b"__oclc_"));
            if asks {
                self.clean(id)?;
            }
        }
        Ok(())
    }

    pub fn standard(&mut self, level: u8) -> Outcome {
        if level == 0 {
            self.fold_library_controls()?;
            return self.inline(true, false).map(drop);
        }
        if globals::has_discardable(self.module) {
            self.on_module("globaldce", |module, _| globals::remove_unused(module))?;
        }
        let is_clean = self.inline(false, true)?;
        self.callers_first(|manager, id, passed| {
            if !is_clean[id.index()] {
                manager.clean(id)?;
            }
            manager.restructure(id, level)?;
            let has_branches =
                (manager.module[id].body()).is_some_and(|body| body.blocks.len() > 1);
            manager.finish(id, passed, has_branches, level > 1)
        })?;
        self.on_module("globaldce", |module, _| globals::remove_unused(module))
            .map(drop)
    }

    /// What makes code from IR that another optimizer has seen to; no function is inlined or lost.
    pub fn before_code_generation(&mut self) -> Outcome {
        self.callers_first(|manager, id, passed| {
            let is_stale = manager.clean(id)?;
            manager.finish(id, passed, is_stale, false)
        })
    }

    /// Runs passes on each function after its callers. The functions of a wave divide the allowance
    /// beforehand, half of it evenly and half by size.
    fn callers_first(
        &mut self,
        passes: impl Fn(&mut Manager, GlobalId, &mut Passed) -> Outcome + Sync,
    ) -> Outcome {
        let (waves, mut arguments) = Arguments::callers_first(self.module);
        for wave in waves.iter() {
            let wave = Vec::from_iter(
                wave.iter()
                    .copied()
                    .filter(|&id| is_optimizable(self.module, id)),
            );
            let size = |&id: &GlobalId| self.module[id].body().map_or(0, Body::size) as u64;
            let sizes = Vec::from_iter(wave.iter().map(size));
            let (half, total) = (self.allowance as u64 / 2, sizes.iter().sum::<u64>());
            let mut left = self.allowance;
            let results = self.on_each(&wave, |manager, at| {
                let share = (half / wave.len() as u64 + half * sizes[at] / total) as usize;
                let mut passed = arguments.passed_to(wave[at]);
                manager.allowance = share;
                passes(manager, wave[at], &mut passed)?;
                Ok((passed, share - manager.allowance))
            })?;
            for (id, (passed, growth)) in wave.into_iter().zip(results) {
                arguments.record(id, passed);
                left -= growth;
            }
            self.allowance = left;
        }
        Ok(())
    }
}
