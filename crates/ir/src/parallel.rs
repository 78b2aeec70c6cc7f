//! Works on the functions of a module in parallel, with the result of working in order.
//!
//! Each thread has a copy of the module's pools and is handed one body at a time. Afterwards, what
//! each function added to its copy is [added to the module](Joiner), in the order of the functions.
//!
//! The result is the same for any number of threads as long as the work reads no other function's
//! body, changes no global, and never orders things by the handles of constants or types.

mod cores;
mod join;
mod threads;

pub use join::{Extent, Joiner};
pub use threads::{Threads, map};

use crate::{Body, Diagnostic, Global, GlobalId, GlobalKind, Module, Type};
use threads::Queue;

/// Gives the globals that a result names their numbers in the module.
#[derive(Clone, Copy, Default)]
pub struct Globals<'a>(&'a [Option<GlobalId>]);

impl Globals<'_> {
    pub fn renumber(self, id: GlobalId) -> GlobalId {
        self.0.get(id.index()).copied().flatten().unwrap_or(id)
    }
}

/// What came of one function.
struct Done<R> {
    position: usize,
    result: Result<R, Diagnostic>,
    body: Option<Box<Body>>,
    extent: Extent,
}

/// Some functions of a module, and how to work on them.
pub struct Batch<'a> {
    pub functions: &'a [GlobalId],
    /// As [`Threads::for_functions`] gives it.
    pub threads: usize,
    /// Whether the work takes each body out of the module for good.
    pub uses_up_bodies: bool,
}

impl<'a> Batch<'a> {
    /// For a back end, which takes each body.
    pub fn using_up(module: &Module, functions: &'a [GlobalId], threads: Threads) -> Self {
        Self {
            functions,
            threads: threads.for_functions(module, functions),
            uses_up_bodies: true,
        }
    }

    /// Calls `work` and then `collect` with the position of each function, until one of them fails.
    /// `caches` is copied for each thread.
    pub fn run<C: Clone + Send, R: Send>(
        &self,
        module: &mut Module,
        caches: &mut C,
        work: impl Fn(&mut Module, &mut C, usize) -> Result<R, Diagnostic> + Sync,
        mut collect: impl FnMut(&Module, usize, R, Globals) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        if self.threads < 2 {
            return (0..self.functions.len()).try_for_each(|position| {
                let result = work(module, caches, position)?;
                collect(module, position, result, Globals::default())
            });
        }
        let (shared, (copies, done)) = (Extent::of(module), self.spread(module, caches, &work));
        let mut joiners = Vec::from_iter(copies.iter().map(|copy| Joiner::new(copy, shared)));
        let mut bodies = Vec::new();
        for (thread, done) in done {
            let (id, joiner) = (self.functions[done.position], &mut joiners[thread]);
            let result = done.result?;
            join(module, &copies[thread], joiner, done.extent);
            match done.body {
                Some(body) => bodies.push((id, body, thread)),
                None => _ = module.take_body(id),
            }
            collect(module, done.position, result, Globals(&joiner.globals))?;
        }
        debug_assert!(
            copies
                .iter()
                .all(|copy| keeps_globals(module, copy, shared)),
            "a thread changed a global, and the change is lost"
        );
        if !bodies.is_empty() {
            let translate =
                |(_, body, thread): &mut (_, Box<_>, usize)| joiners[*thread].translate(body);
            map(self.threads, Vec::from_iter(&mut bodies), translate);
        }
        for (id, body, _) in bodies {
            module.put_body(id, body);
        }
        Ok(())
    }

    /// Gives each thread's copy of the module, and the results in order, each with its thread.
    #[cold]
    fn spread<C: Clone + Send, R: Send>(
        &self,
        module: &mut Module,
        caches: &C,
        work: &(impl Fn(&mut Module, &mut C, usize) -> Result<R, Diagnostic> + Sync),
    ) -> (Vec<Module>, Vec<(usize, Done<R>)>) {
        let take = |module: &mut Module, id| {
            let body = module.take_body(id).expect("a defined function");
            module.put_body(id, Box::default());
            body
        };
        let bodies = Vec::from_iter(self.functions.iter().map(|&id| take(module, id)));
        let (queue, module) = (Queue::new(bodies.into_iter().enumerate()), &*module);
        let serve = |mut caches: C| {
            let (mut copy, mut done, mut passed) = (module.without_code(), Vec::new(), 0);
            while let Some((position, body)) = queue.take() {
                if self.uses_up_bodies {
                    for &id in &self.functions[std::mem::replace(&mut passed, position)..position] {
                        copy.take_body(id);
                    }
                }
                let id = self.functions[position];
                copy.put_body(id, body);
                let result = work(&mut copy, &mut caches, position);
                let has_failed = result.is_err();
                done.push(Done {
                    position,
                    result,
                    body: (!has_failed && !self.uses_up_bodies).then(|| take(&mut copy, id)),
                    extent: Extent::of(&copy),
                });
                if has_failed {
                    while queue.take().is_some() {}
                }
            }
            (copy, done)
        };
        let served = map(self.threads, vec![caches.clone(); self.threads], serve);
        let (mut copies, mut all) = (Vec::new(), Vec::new());
        for (thread, (copy, done)) in served.into_iter().enumerate() {
            copies.push(copy);
            all.extend(done.into_iter().map(|done| (thread, done)));
        }
        all.sort_by_key(|(_, done)| done.position);
        (copies, all)
    }
}

/// Whether the globals that a copy started with are still as in the module, bodies aside.
fn keeps_globals(module: &Module, copy: &Module, shared: Extent) -> bool {
    let outline = |global: &Global| {
        let content = match &global.kind {
            GlobalKind::Variable(variable) => (variable.initializer, variable.is_constant),
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => (Some(*target), false),
            GlobalKind::Function(_) | GlobalKind::Removed => (None, global.is_removed()),
        };
        (
            (global.name, global.value_type, global.space, global.linkage),
            (
                global.align,
                global.section,
                global.attributes,
                global.attachments,
            ),
            content,
        )
    };
    ((0..shared.globals).map(GlobalId)).all(|id| outline(&module[id]) == outline(&copy[id]))
}

/// Takes over what one function added to a copy. The only globals among that are declarations.
fn join(module: &mut Module, copy: &Module, joiner: &mut Joiner, extent: Extent) {
    let mut declared = Vec::new();
    for id in (joiner.globals.len() as u32..extent.globals).map(GlobalId) {
        let name = module.symbols.intern(copy.name_of(id));
        joiner.globals.push(module.global_named(name).or_else(|| {
            declared.push(id);
            Some(module.add_global(Global::new(name, Type::VOID, GlobalKind::Removed)))
        }));
    }
    let joined = joiner.advance(module, extent, |_, _| {
        unreachable!("passes define every node")
    });
    joined.expect("passes add no synchronization scope");
    for id in declared {
        joiner.describe_function(module, id);
    }
}
