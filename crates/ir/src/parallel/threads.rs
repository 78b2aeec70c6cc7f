//! How many threads to use, and how to start them.

use super::Extent;
use super::cores::Core;
use crate::{Body, GlobalId, Module};
use std::sync::Mutex;
use std::thread;

/// Fewer instructions than this take less time than a thread needs to get going.
const LEAST_SHARE: usize = 1500;
/// Copying this many entries of the pools takes a small part of an instruction's time.
const ENTRIES_PER_INSTRUCTION: usize = 32;

/// How many threads may run at once.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Threads {
    #[default]
    One,
    AtMost(usize),
    OnePerCore,
}

impl Threads {
    /// How many to use where there is work for `useful` of them.
    pub fn up_to(self, useful: usize) -> usize {
        match self {
            Self::AtMost(limit) => useful.clamp(1, limit),
            // Asking for the number of cores reads several files.
            Self::OnePerCore if useful > 1 => {
                useful.min(thread::available_parallelism().map_or(1, usize::from))
            }
            _ => 1,
        }
    }

    /// How many are worth starting to optimize or compile these functions.
    pub fn for_functions(self, module: &Module, functions: &[GlobalId]) -> usize {
        if self == Self::One || functions.len() < 2 {
            return 1;
        }
        let sizes = (functions.iter()).map(|&id| module[id].body().map_or(0, Body::size));
        let (sum, largest) = sizes.fold((0, 0), |(sum, most), size| (sum + size, size.max(most)));
        let share = LEAST_SHARE + Extent::of(module).entries() / ENTRIES_PER_INSTRUCTION;
        self.up_to(functions.len().min(1 + (sum - largest) / share))
    }
}

/// Items that several threads take in turn.
pub struct Queue<I>(Mutex<I>);

impl<I: Iterator> Queue<I> {
    pub fn new(items: I) -> Self {
        Self(Mutex::new(items))
    }

    pub fn take(&self) -> Option<I::Item> {
        self.0.lock().expect("nothing panics inside").next()
    }
}

/// Maps items on this thread and on up to `threads - 1` others, and keeps their order. Where the
/// system refuses a thread, the others do its share.
pub fn map<T: Send, R: Send>(
    threads: usize,
    items: Vec<T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    if threads < 2 {
        return items.into_iter().map(work).collect();
    }
    let (queue, results) = (
        Queue::new(items.into_iter().enumerate()),
        Mutex::new(Vec::new()),
    );
    run_on(threads, &|| {
        while let Some((position, item)) = queue.take() {
            let result = (position, work(item));
            results.lock().expect("nothing panics inside").push(result);
        }
    });
    let mut results = results.into_inner().expect("nothing panics inside");
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

fn run_on(threads: usize, work: &(dyn Fn() + Sync)) {
    let taken = Core::current();
    let help = || {
        taken.leave();
        work();
    };
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, help).ok();
        let helpers = Vec::from_iter((1..threads).map_while(start));
        // A helper that is queued behind this thread has to run before it can leave.
        thread::yield_now();
        work();
        for helper in helpers {
            (helper.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}
