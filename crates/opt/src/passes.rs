//! The passes by their names in LLVM.

use crate::manager::{Function, Manager};
use ferrocast_analysis::remove_dead_code;
use ferrocast_ir::{Diagnostic, verify};

#[derive(Clone, Copy)]
pub enum Pass {
    Function(fn(&mut Function) -> bool),
    Module(fn(&mut Manager) -> Result<(), Diagnostic>),
}

pub const PASSES: &[(&str, Pass)] = &[
    (
        "dce",
        Pass::Function(|f| remove_dead_code(f.module, f.body, f.knowledge)),
    ),
    ("verify", Pass::Module(|manager| verify(manager.module))),
];

pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.0)
}
