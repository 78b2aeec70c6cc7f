//! Works on the functions of a module in parallel, with the result of working in order.
//!
//! Each thread has a copy of the module's pools and is handed one body at a time. Afterwards, what
//! each function added to its copy is [added to the module](join), in the order of the functions.
//!
//! The result is the same for any number of threads as long as the work reads no other function's
//! body, changes no global, and never orders things by the handles of constants or types.

mod join;

use ferrocast_ir::{Body, Diagnostic, GlobalId, Module};
use join::{Extent, Joiner};
use std::sync::Mutex;
use std::thread;

/// Fewer instructions than this take less time than a thread needs to get going.
const LEAST_SHARE: usize = 1500;
/// Copying this many entries of the pools takes a small part of an instruction's time.
const ENTRIES_PER_INSTRUCTION: usize = 32;

/// How many threads may run at once.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Threads {
    AtMost(usize),
    OnePerCore,
}

impl Default for Threads {
 fn default() -> Self { Self::ONE }
}

impl Threads {
    pub const ONE: Self = Self::AtMost(1);

    /// How many of them are worth starting for these functions.
    pub fn for_functions(self, module: &Module, functions: &[GlobalId]) -> usize {
        if self == Self::ONE || functions.len() < 2 {
            return 1;
        }
        let sizes = (functions.iter()).map(|&id| module[id].body().map_or(0, Body::size));
        let (sum, largest) = sizes.fold((0, 0), |(sum, most), size| (sum + size, size.max(most)));
        let share = LEAST_SHARE + Extent::of(module).entries() / ENTRIES_PER_INSTRUCTION;
        let useful = functions.len().min(1 + (sum - largest) / share);
        match self {
            Self::AtMost(limit) => useful.min(limit),
            // Asking for the number of cores reads several files.
            Self::OnePerCore if useful == 1 => 1,
            Self::OnePerCore => useful.min(thread::available_parallelism().map_or(1, usize::from)),
        }
    }
}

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
        Self { functions, threads: threads.for_functions(module, functions), uses_up_bodies: true }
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
        let (copies, done) = self.spread(module, caches, &work);
        let mut joiners = Vec::from_iter(copies.iter().map(|copy| Joiner::new(copy, module)));
        for (thread, done) in done {
            let (id, joiner) = (self.functions[done.position], &mut joiners[thread]);
            let result = done.result?;
            module.take_body(id);
            if let Some(body) = joiner.advance(module, done.extent, done.body) {
                module.put_body(id, body);
            }
            collect(module, done.position, result, Globals(&joiner.globals))?;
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
        let (queue, module) = (Mutex::new(bodies.into_iter().enumerate()), &*module);
        let next = || queue.lock().expect("nothing panics inside").next();
        let serve = |mut caches: C| {
            let (mut copy, mut done, mut passed) = (module.without_code(), Vec::new(), 0);
            while let Some((position, body)) = next() {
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
                    while next().is_some() {}
                }
            }
            (copy, done)
        };
        let served = thread::scope(|scope| {
            // Where the system refuses a thread, the others do its share.
            let start = |_| {
                let caches = caches.clone();
                (thread::Builder::new().spawn_scoped(scope, || serve(caches))).ok()
            };
            let helpers = Vec::from_iter((1..self.threads).map_while(start));
            let mut served = vec![serve(caches.clone())];
            served.extend(helpers.into_iter().map(|helper| {
                (helper.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }));
            served
        });
        let (mut copies, mut all) = (Vec::new(), Vec::new());
        for (thread, (copy, done)) in served.into_iter().enumerate() {
            copies.push(copy);
            all.extend(done.into_iter().map(|done| (thread, done)));
        }
        all.sort_by_key(|(_, done)| done.position);
        (copies, all)
    }
}
