//! The source files that a module's instructions come from.

use ferrocast_ir::{Meta, Module, Op, Symbol};
use rustc_hash::FxHashMap;

/// They are numbered before any function is compiled, so that no function waits for another.
#[derive(Default)]
pub struct SourceFiles {
    /// Each file's directory and name.
    pub paths: Vec<(Symbol, Symbol)>,
    by_scope: FxHashMap<Meta, Option<u32>>,
}

impl SourceFiles {
    pub fn of(module: &Module) -> Self {
        let (metadata, mut files) = (&module.metadata, Self::default());
        if !(0..metadata.count() as u32).any(|at| metadata.as_location(Meta(at)).is_some()) {
            return files;
        }
        let (mut numbers, mut last) = (FxHashMap::default(), Meta::NONE);
        for body in module.globals().filter_map(|(_, global)| global.body()) {
            for inst in body.instructions().map(|value| &body[value]) {
                if inst.location == last || inst.op == Op::DebugRecord {
                    continue;
                }
                last = inst.location;
                let Some(at) = metadata.as_location(last) else {
                    continue;
                };
                files.by_scope.entry(at.scope).or_insert_with(|| {
                    let directory = metadata.directory(at.scope).unwrap_or_default();
                    let path = (directory, metadata.file_name(at.scope)?);
                    Some(*numbers.entry(path).or_insert_with(|| {
                        files.paths.push(path);
                        files.paths.len() as u32 - 1
                    }))
                });
            }
        }
        files
    }

    /// The place in `paths` of the file that a debug scope is in.
    pub fn number(&self, scope: Meta) -> Option<u32> {
        *self.by_scope.get(&scope)?
    }
}
