//! Runs numbered jobs on several threads, and notices one that hangs.

use std::num::NonZero;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(240);

#[derive(clap::Args, Clone, Copy)]
pub struct Threads {
    /// How many threads to use [default: one for each core]
    #[arg(long)]
    pub threads: Option<NonZero<usize>>,
}

impl Threads {
    /// Gives `report` the result of `job` on each number below `count`, as they finish. Each
    /// thread has its own state. A thread cannot be stopped, so a hang ends the process.
    pub fn run<State, Outcome: Send>(
        self,
        count: usize,
        name_of: impl Fn(usize) -> String,
        new_state: impl Fn() -> State + Sync,
        job: impl Fn(&mut State, usize) -> Outcome + Sync,
        report: impl FnMut(Outcome),
    ) {
        self.run_within(PATIENCE, count, name_of, new_state, job, report);
    }

    /// The same, where a job hangs if it takes longer than `patience`.
    pub fn run_within<State, Outcome: Send>(
        self,
        patience: Duration,
        count: usize,
        name_of: impl Fn(usize) -> String,
        new_state: impl Fn() -> State + Sync,
        job: impl Fn(&mut State, usize) -> Outcome + Sync,
        mut report: impl FnMut(Outcome),
    ) {
        let threads = self.threads.or(std::thread::available_parallelism().ok());
        let running: Vec<_> = (0..threads.map_or(1, NonZero::get))
            .map(|_| Mutex::new(None))
            .collect();
        let (next, (sender, receiver)) = (AtomicUsize::new(0), channel());
        std::thread::scope(|scope| {
            for slot in &running {
                let (sender, next, new_state, job) = (sender.clone(), &next, &new_state, &job);
                scope.spawn(move || {
                    let mut state = new_state();
                    let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                    for number in numbers.take_while(|&number| number < count) {
                        *slot.lock().unwrap() = Some((number, Instant::now()));
                        sender
                            .send(job(&mut state, number))
                            .expect("the receiver outlives it");
                    }
                    *slot.lock().unwrap() = None;
                });
            }
            drop(sender);
            loop {
                match receiver.recv_timeout(Duration::from_secs(1)) {
                    Ok(outcome) => report(outcome),
                    Err(RecvTimeoutError::Disconnected) => break,
                    Err(RecvTimeoutError::Timeout) => {}
                }
                for (number, start) in running.iter().filter_map(|slot| *slot.lock().unwrap()) {
                    if start.elapsed() > patience {
                        eprintln!("error: {} hangs", name_of(number));
                        std::process::exit(1);
                    }
                }
            }
        });
    }
}
