//! The passes by their names in LLVM.

use crate::manager::{Function, Manager};
use crate::sroa::Progress;
use crate::standard::{Outcome, combine};
use crate::{aggregates, globals, graph, loops, merging, spaces, sroa, threading};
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

/// The simplifier does the work of several of LLVM's passes. Some promise to keep the graph.
const SIMPLIFY: Pass = Pass::Function(|f| repeat(f, |f| combine(f, false)));
const SIMPLIFY_IN_PLACE: Pass = Pass::Function(|f| {
    let settings = Settings {
        keeps_edges: true,
        ..Settings::default()
    };
    repeat(f, |f| {
        simplify(f.module, f.body, f.id, f.knowledge, settings)
    })
});
const DEAD_CODE: Pass = Pass::Function(|f| remove_dead_code(f.module, f.body, f.knowledge));
const SCALAR_REPLACEMENT: Pass = Pass::Function(|f| repeat(f, |f| sroa::run(f) != Progress::None));

fn unroll(manager: &mut Manager) -> Outcome {
    let mut allowance = manager.allowance;
    let mut round = |f: &mut Function| {
        loops::unroll::run(f, &mut allowance)
            && (sroa::run(f), combine(f, false), graph::run(f), true).3
    };
    for id in manager.module.defined_functions() {
        manager.on_function("loop-unroll", id, |f| repeat(f, &mut round))?;
    }
    manager.allowance = allowance;
    Ok(())
}

pub const PASSES: &[(&str, Pass)] = &[
    ("adce", DEAD_CODE),
    (
        "always-inline",
        Pass::Module(|manager| manager.inline(true, false).map(drop)),
    ),
    ("correlated-propagation", SIMPLIFY),
    ("dce", DEAD_CODE),
    ("early-cse", SIMPLIFY_IN_PLACE),
    (
        "globaldce",
        Pass::Module(|manager| {
            manager
                .on_module("globaldce", |module, _| globals::remove_unused(module))
                .map(drop)
        }),
    ),
    ("gvn", SIMPLIFY),
    ("infer-address-spaces", Pass::Function(spaces::run)),
    (
        "inline",
        Pass::Module(|manager| manager.inline(false, false).map(drop)),
    ),
    ("instcombine", SIMPLIFY_IN_PLACE),
    ("instsimplify", SIMPLIFY_IN_PLACE),
    (
        "jump-threading",
        Pass::Function(|f| {
            repeat(f, |f| {
                threading::run(f) && (combine(f, false), graph::run(f), true).2
            })
        }),
    ),
    ("licm", Pass::Function(loops::hoist::run)),
    ("load-store-vectorizer", Pass::Function(merging::run)),
    ("loop-rotate", Pass::Function(loops::rotate::run)),
    ("loop-unroll", Pass::Module(unroll)),
    ("mem2reg", SCALAR_REPLACEMENT),
    ("sccp", SIMPLIFY),
    ("simplifycfg", Pass::Function(|f| repeat(f, graph::run))),
    (
        "split-aggregate-phis",
        Pass::Function(aggregates::split_phis),
    ),
    ("sroa", SCALAR_REPLACEMENT),
    ("vector-combine", SIMPLIFY_IN_PLACE),
    ("verify", Pass::Module(|manager| verify(manager.module))),
];

pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.0)
}
