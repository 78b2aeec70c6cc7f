//! The passes by their names in LLVM.

use crate::manager::{Function, Manager};
use crate::sroa::Progress;
use crate::standard::Outcome;
use crate::waves::callees_first;
use crate::{
    aggregates, attributes, globals, graph, loops, merging, packing, slots, spaces, sroa, threading,
};
use ferrocast_analysis::remove_dead_code;
use ferrocast_combine::{Settings, simplify};
use ferrocast_ir::verify;

/// How often a pass that is run by itself is repeated while it finds something.
const MOST_ROUNDS: usize = 4;

#[derive(Clone, Copy)]
pub enum Pass {
    Function(fn(&mut Function) -> bool),
    Module(fn(&mut Manager) -> Outcome),
}

fn repeat(f: &mut Function, mut pass: impl FnMut(&mut Function) -> bool) -> bool {
    (0..MOST_ROUNDS).take_while(|_| pass(f)).count() > 0
}

fn simplify_with(f: &mut Function, keeps_edges: bool, keeps_operations: bool) -> bool {
    let keeps_edges = keeps_edges || !f.has_plain_edges();
    let settings = Settings {
        keeps_edges,
        keeps_operations,
        lowers_addresses: false,
    };
    simplify(f.module, f.body, f.id, f.knowledge, settings)
}

/// The simplifier does the work of several of LLVM's passes. Some promise to keep the graph.
const SIMPLIFY: Pass = Pass::Function(|f| repeat(f, |f| simplify_with(f, false, false)));
const SIMPLIFY_IN_PLACE: Pass = Pass::Function(|f| repeat(f, |f| simplify_with(f, true, false)));
const DEAD_CODE: Pass = Pass::Function(|f| remove_dead_code(f.module, f.body, f.knowledge));

/// Folds what a pass has left for the simplifier, which follows it in the standard pipeline.
fn tidy(f: &mut Function) -> bool {
    simplify_with(f, false, true) | graph::run(f)
}

fn replace_scalars(f: &mut Function) -> bool {
    repeat(f, |f| {
        let changed = sroa::run(f) != Progress::None;
        if changed {
            simplify_with(f, true, true);
        }
        changed
    })
}

fn thread_jumps(f: &mut Function) -> bool {
    let changed = threading::run(f);
    if changed {
        tidy(f);
    }
    changed
}

fn clean_graph(f: &mut Function) -> bool {
    repeat(f, |f| {
        graph::undefined::run(f) | graph::run(f) | tidy(f) | thread_jumps(f)
    })
}

fn unroll(manager: &mut Manager) -> Outcome {
    let mut allowance = manager.allowance;
    let mut round = |f: &mut Function| {
        let changed =
            loops::unroll::run(f, &mut allowance) || loops::partial::run(f, &mut allowance);
        if changed {
            sroa::run(f);
            tidy(f);
        }
        changed
    };
    for id in manager.module.defined_functions() {
        manager.on_function("loop-unroll", id, |f| repeat(f, &mut round))?;
    }
    manager.allowance = allowance;
    Ok(())
}

fn infer_spaces(manager: &mut Manager) -> Outcome {
    let (order, mut arguments) = spaces::Arguments::callers_first(manager.module);
    for id in order.functions {
        let mut passed = arguments.passed_to(id);
        manager.on_function(passed.pass_name(), id, |f| spaces::run(f, &mut passed))?;
        arguments.record(id, passed);
    }
    Ok(())
}

fn infer_attributes(manager: &mut Manager) -> Outcome {
    let order = callees_first(manager.module).functions;
    order.into_iter().try_for_each(|id| {
        manager
            .on_function("function-attrs", id, attributes::infer)
            .map(drop)
    })
}

pub const PASSES: &[(&str, Pass)] = &[
    ("adce", DEAD_CODE),
    (
        "always-inline",
        Pass::Module(|manager| manager.inline(true, false).map(drop)),
    ),
    ("correlated-propagation", SIMPLIFY),
    ("dce", DEAD_CODE),
    ("dse", SIMPLIFY_IN_PLACE),
    ("early-cse", SIMPLIFY_IN_PLACE),
    ("function-attrs", Pass::Module(infer_attributes)),
    (
        "globaldce",
        Pass::Module(|manager| {
            manager
                .on_module("globaldce", |module, _| globals::remove_unused(module))
                .map(drop)
        }),
    ),
    ("gvn", SIMPLIFY),
    ("indvars", Pass::Function(loops::induction::merge)),
    ("infer-address-spaces", Pass::Module(infer_spaces)),
    (
        "inline",
        Pass::Module(|manager| manager.inline(false, false).map(drop)),
    ),
    ("instcombine", SIMPLIFY_IN_PLACE),
    ("instsimplify", SIMPLIFY_IN_PLACE),
    (
        "jump-threading",
        Pass::Function(|f| repeat(f, thread_jumps)),
    ),
    ("licm", Pass::Function(loops::hoist::run)),
    ("load-store-vectorizer", Pass::Function(merging::run)),
    ("loop-reduce", Pass::Function(loops::induction::reduce)),
    ("loop-rotate", Pass::Function(loops::rotate::run)),
    ("loop-unroll", Pass::Module(unroll)),
    ("mem2reg", Pass::Function(replace_scalars)),
    ("pack-phis", Pass::Function(packing::run)),
    ("reassociate", Pass::Function(loops::regroup::run)),
    ("sccp", SIMPLIFY),
    ("simplifycfg", Pass::Function(clean_graph)),
    ("sink", Pass::Function(loops::sink::run)),
    (
        "split-aggregate-phis",
        Pass::Function(aggregates::split_phis),
    ),
    ("sroa", Pass::Function(replace_scalars)),
    ("amdgpu-promote-alloca", Pass::Function(crate::arrays::run)),
    ("stack-coloring", Pass::Function(slots::run)),
    ("vector-combine", SIMPLIFY_IN_PLACE),
    ("verify", Pass::Module(|manager| verify(manager.module))),
];

pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.0)
}
