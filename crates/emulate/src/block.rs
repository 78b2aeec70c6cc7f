//! Schedules the threads of one block, and completes their barriers.

use crate::device::Machine;
use crate::instruction::{Barrier, Instruction, Op};
use crate::program::Function;
use crate::thread::{State, Thread};
use crate::{Error, Result, warp};

#[derive(Default)]
struct Arrivals {
    /// The count that the barrier was given, or 0 for every thread that has not finished.
    expected: usize,
    arrived: usize,
    agreeing: usize,
    waiting: Vec<usize>,
}

pub fn run<'p>(kernel: &'p Function, size: u32, machine: &mut Machine<'p, '_>) -> Result<()> {
    let mut threads: Vec<_> = (0..size)
        .map(|index| Thread::new(kernel, index, machine))
        .collect();
    let mut barriers: [Arrivals; 16] = Default::default();
    loop {
        let mut progressed = false;
        for (index, thread) in threads.iter_mut().enumerate() {
            if matches!(thread.state, State::Ready) {
                progressed = true;
                thread.run(machine)?;
                if let State::Waiting(
                    instruction @ Instruction {
                        op: Op::Barrier(kind),
                        ..
                    },
                ) = thread.state
                {
                    arrive(&mut barriers, thread, index, instruction, *kind)?;
                }
            }
        }
        for (index, lanes) in threads.chunks_mut(32).enumerate() {
            progressed |= warp::complete(lanes, index, machine.memory)?;
        }
        let living = threads
            .iter()
            .filter(|thread| !matches!(thread.state, State::Finished))
            .count();
        if living == 0 {
            return Ok(());
        }
        for barrier in &mut barriers {
            let expected = if barrier.expected == 0 {
                living
            } else {
                barrier.expected.min(living)
            };
            if barrier.arrived >= expected {
                release(std::mem::take(barrier), &mut threads);
                progressed = true;
            }
        }
        if !progressed {
            let line = threads.iter().find_map(|thread| match thread.state {
                State::Waiting(instruction) => Some(instruction.line),
                _ => None,
            });
            return Err(Error::fault("deadlock: threads wait for each other").at(line.unwrap_or(0)));
        }
    }
}

fn arrive(
    barriers: &mut [Arrivals],
    thread: &mut Thread,
    index: usize,
    instruction: &Instruction,
    kind: Barrier,
) -> Result<()> {
    let [number, expected, predicate] = thread
        .inputs(instruction)
        .map(|value| value as u32 as usize);
    let barrier = barriers.get_mut(number);
    let barrier = barrier.ok_or_else(|| Error::fault("no such barrier").at(instruction.line))?;
    barrier.expected = expected;
    barrier.arrived += 1;
    barrier.agreeing += predicate & 1;
    if kind == Barrier::Arrive {
        thread.state = State::Ready;
    } else {
        barrier.waiting.push(index);
    }
    Ok(())
}

fn release(barrier: Arrivals, threads: &mut [Thread]) {
    for &index in &barrier.waiting {
        let thread = &mut threads[index];
        if let State::Waiting(instruction) = std::mem::replace(&mut thread.state, State::Ready) {
            let result = match instruction.op {
                Op::Barrier(Barrier::Count) => barrier.agreeing as u64,
                Op::Barrier(Barrier::All) => (barrier.agreeing == barrier.arrived).into(),
                Op::Barrier(Barrier::Any) => (barrier.agreeing > 0).into(),
                _ => continue,
            };
            thread.set(instruction.outputs[0], result);
        }
    }
}
