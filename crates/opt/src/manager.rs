//! Runs single passes, and lets an observer watch.

use crate::standard::growth_allowance;
use ferrocast_analysis::{Aliasing, Knowledge};
use ferrocast_ir::parallel::{Batch, Threads};
use ferrocast_ir::{Block, Body, Const, ConstKind, Diagnostic, GlobalId, Module, Op};
use ferrocast_target::Usage;
use std::sync::Arc;

/// Is told of each run of a pass, on one function or on the whole module.
pub trait Observer {
    /// Whether the pass may run.
    fn before(&mut self, _pass: &str, _module: &Module, _function: Option<GlobalId>) -> bool {
        true
    }

    fn after(
        &mut self,
        _pass: &str,
        _module: &Module,
        _function: Option<GlobalId>,
        _changed: bool,
    ) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// A stage that is no pass, such as reading, is about to run.
    fn began(&mut self, _stage: &'static str) {}

    /// Such a stage has ended.
    fn finished(&mut self, _stage: &str) {}

    /// Where the back end is to list what each function needs, if anywhere.
    fn usages(&mut self) -> Option<&mut Vec<Usage>> {
        None
    }
}

pub struct Unobserved;

impl Observer for Unobserved {}

/// A variable, and an alignment for it.
type Alignment = (GlobalId, Option<u64>);

/// A function whose body is out of the module, so that both can change.
pub struct Function<'a> {
    pub module: &'a mut Module,
    pub body: &'a mut Body,
    pub id: GlobalId,
    pub knowledge: &'a Knowledge,
    has_labels: bool,
    old_alignments: &'a mut Vec<Alignment>,
}

impl<'a> Function<'a> {
    pub fn aliasing(&self) -> Aliasing<'a> {
        Aliasing {
            knowledge: self.knowledge,
            attributes: self.module[self.id].attributes,
        }
    }

    /// Whether edges can be moved and blocks merged: there are only branches and switches, and no
    /// block has its address taken.
    pub fn has_plain_edges(&self) -> bool {
        let is_plain =
            |&block: &Block| self.body[self.body.terminator(block)].op <= Op::Unreachable;
        !self.has_labels && self.body.order.iter().all(is_plain)
    }

    /// The only change that a pass over one function may make to a global.
    pub fn raise_alignment(&mut self, variable: GlobalId, bytes: u64) {
        let (old, ty) = (
            self.module[variable].align,
            self.module[variable].value_type,
        );
        // Other accesses may rely on the alignment that goes without saying.
        let present = old.unwrap_or_else(|| self.module.preferred_align(ty));
        self.module[variable].align = Some(present.max(bytes));
        self.old_alignments.push((variable, old));
    }

    /// rustc leaves its cleanup blocks in, unreachable, when panics abort. Gives whether any went.
    pub fn drop_dead_unwinding(&mut self) -> bool {
        let count = self.body.order.len();
        if !self.has_labels && !self.has_plain_edges() {
            self.body.drop_unreachable();
        }
        self.body.order.len() < count
    }
}

pub struct Manager<'a> {
    pub module: &'a mut Module,
    pub knowledge: &'a Knowledge,
    pub threads: Threads,
    observer: &'a mut dyn Observer,
    /// How many instructions inlining and unrolling may still add.
    pub allowance: usize,
    /// The functions that have the address of a block taken, in order.
    labelled: Arc<[GlobalId]>,
    has_debug_records: bool,
    /// What [`Function::raise_alignment`] has replaced, oldest first.
    old_alignments: Vec<Alignment>,
}

impl<'a> Manager<'a> {
    pub fn new(
        module: &'a mut Module,
        knowledge: &'a Knowledge,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let owner = |at| match module.constants[Const(at)].kind {
            ConstKind::BlockAddress(id, _) => Some(id),
            _ => None,
        };
        let mut labelled: Vec<GlobalId> = (0..module.constants.count() as u32)
            .filter_map(owner)
            .collect();
        labelled.sort_unstable();
        let has_debug_records =
            (module.globals().filter_map(|(_, global)| global.body())).any(|body| {
                body.instructions()
                    .any(|value| body[value].op == Op::DebugRecord)
            });
        Self {
            knowledge,
            threads: Threads::One,
            allowance: growth_allowance(module),
            labelled: labelled.into(),
            has_debug_records,
            old_alignments: Vec::new(),
            module,
            observer,
        }
    }

    /// Lends out a function without telling the observer.
    pub fn inspect<T>(&mut self, id: GlobalId, look: impl FnOnce(&mut Function) -> T) -> T {
        let (mut body, has_labels) = (
            self.module.take_body(id).expect("a defined function"),
            self.labelled.binary_search(&id).is_ok(),
        );
        let result = look(&mut Function {
            module: self.module,
            body: &mut body,
            id,
            knowledge: self.knowledge,
            has_labels,
            old_alignments: &mut self.old_alignments,
        });
        self.module.put_body(id, body);
        result
    }

    /// Gives whether the pass changed anything.
    pub fn on_function(
        &mut self,
        name: &str,
        id: GlobalId,
        pass: impl FnOnce(&mut Function) -> bool,
    ) -> Result<bool, Diagnostic> {
        if !self.observer.before(name, self.module, Some(id)) {
            return Ok(false);
        }
        let has_debug_records = self.has_debug_records;
        let changed = self.inspect(id, |f| {
            let blocks = f.body.order.len();
            let changed = pass(f);
            if has_debug_records && (changed || f.body.order.len() != blocks) {
                f.body.drop_stale_records();
            }
            changed
        });
        self.observer
            .after(name, self.module, Some(id), changed)
            .map(|()| changed)
    }

    /// Runs passes on functions that do not depend on each other, and gives their results in order.
    /// The observer is not told of those that run in parallel.
    ///
    /// A thread has only a copy of the globals. So each function sees the alignments that they had
    /// beforehand, and those that it raises take effect at the end.
    pub fn on_each<R: Send>(
        &mut self,
        functions: &[GlobalId],
        passes: impl Fn(&mut Manager, usize) -> Result<R, Diagnostic> + Sync,
    ) -> Result<Vec<R>, Diagnostic> {
        self.old_alignments.clear();
        let outcomes = self.spread(functions, |manager, at| {
            Ok((passes(manager, at)?, manager.take_back_alignments()))
        })?;
        let (results, raised): (Vec<R>, Vec<_>) = outcomes.into_iter().unzip();
        for (variable, align) in raised.into_iter().flatten() {
            self.module[variable].align = self.module[variable].align.max(align);
        }
        Ok(results)
    }

    /// Puts the old alignments back, and gives the new ones.
    fn take_back_alignments(&mut self) -> Vec<Alignment> {
        let restore =
            |(id, old): Alignment| (id, std::mem::replace(&mut self.module[id].align, old));
        self.old_alignments.drain(..).rev().map(restore).collect()
    }

    fn spread<R: Send>(
        &mut self,
        functions: &[GlobalId],
        passes: impl Fn(&mut Manager, usize) -> Result<R, Diagnostic> + Sync,
    ) -> Result<Vec<R>, Diagnostic> {
        let threads = self.threads.for_functions(self.module, functions);
        if threads < 2 {
            return (0..functions.len()).map(|at| passes(self, at)).collect();
        }
        let batch = Batch {
            functions,
            threads,
            uses_up_bodies: false,
        };
        let (labelled, mut results) = (self.labelled.clone(), Vec::new());
        let has_debug_records = self.has_debug_records;
        let work = |module: &mut Module, knowledge: &mut Knowledge, at| {
            let mut manager = Manager {
                module,
                knowledge,
                threads: Threads::One,
                observer: &mut Unobserved,
                allowance: 0,
                labelled: labelled.clone(),
                has_debug_records,
                old_alignments: Vec::new(),
            };
            passes(&mut manager, at)
        };
        batch.run(
            self.module,
            &mut self.knowledge.clone(),
            work,
            |_, _, result, _| {
                results.push(result);
                Ok(())
            },
        )?;
        Ok(results)
    }

    pub fn on_module(
        &mut self,
        name: &str,
        pass: impl FnOnce(&mut Module, &Knowledge) -> bool,
    ) -> Result<bool, Diagnostic> {
        if !self.observer.before(name, self.module, None) {
            return Ok(false);
        }
        let changed = pass(self.module, self.knowledge);
        self.observer
            .after(name, self.module, None, changed)
            .map(|()| changed)
    }
}
