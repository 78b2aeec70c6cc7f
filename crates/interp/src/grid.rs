//! Launches: blocks of threads, their barriers and their subgroup operations.
//!
//! Blocks run in order and each thread runs until it waits, as in the PTX emulator, so the two see
//! the same order of atomic operations.

use crate::constants::{MOST_DYNAMIC_SHARED, WORKGROUP_SPACE};
use crate::memory::Byte;
use crate::thread::{Operands, Place, Status, Thread};
use crate::value::Lanes;
use crate::{Datum, Interpreter, Result, Scalar, State, undefined, unsupported};
use ferrocast_ir::{GlobalId, Value};
use ferrocast_target::Arch;

const SUBGROUP: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    /// Bytes of dynamic workgroup memory.
    pub dynamic_shared: u32,
}

impl Default for Grid {
    fn default() -> Self {
        Self {
            blocks: [1; 3],
            threads: [1; 3],
            dynamic_shared: 0,
        }
    }
}

/// What waiting threads compute once all of them have arrived.
#[derive(Clone, Copy)]
pub struct Meeting {
    exchange: Exchange,
    /// Otherwise it spans the lanes of a subgroup that the first argument names.
    spans_block: bool,
}

#[derive(Clone, Copy)]
enum Exchange {
    Nothing,
    Count,
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    Reduce(fn(u32, u32) -> u32),
    /// The source lane, from the reader, the operand and the lane bits that name a segment.
    Shuffle {
        source: fn(i32, i32, i32) -> i32,
        upward: bool,
    },
}

impl Meeting {
    pub const BARRIER: Self = Self {
        exchange: Exchange::Nothing,
        spans_block: true,
    };

    /// The meeting that an `llvm.nvvm` intrinsic with this many arguments stands for.
    pub fn of(name: &str, arguments: usize) -> Option<Self> {
        let pieces: Vec<&str> = name
            .split('.')
            .filter(|&piece| piece != "aligned")
            .collect();
        let shuffle = |source, upward| Exchange::Shuffle { source, upward };
        let (exchange, spans_block) = match (pieces.as_slice(), arguments) {
            (["barrier0"], 0) | (["bar" | "barrier", "sync"] | ["barrier", "n"], 1) => {
                (Exchange::Nothing, true)
            }
            (["barrier", "cta", "sync", "all"], 1) => (Exchange::Nothing, true),
            (["barrier0", kind], 1) | (["barrier", "cta", "red", kind, "all"], 2) => match *kind {
                "popc" => (Exchange::Count, true),
                "and" => (Exchange::All, true),
                "or" => (Exchange::Any, true),
                _ => return None,
            },
            (["bar", "warp", "sync"], 1) => (Exchange::Nothing, false),
            (["vote", "all", "sync"], 2) => (Exchange::All, false),
            (["vote", "any", "sync"], 2) => (Exchange::Any, false),
            (["vote", "uni", "sync"], 2) => (Exchange::Uniform, false),
            (["vote", "ballot", "sync"], 2) => (Exchange::Ballot, false),
            (["match", "any", "sync", _], 2) => (Exchange::MatchAny, false),
            (["shfl", "sync", "up", _], 4) => (shuffle(|lane, by, _| lane - by, true), false),
            (["shfl", "sync", "down", _], 4) => (shuffle(|lane, by, _| lane + by, false), false),
            (["shfl", "sync", "bfly", _], 4) => (shuffle(|lane, by, _| lane ^ by, false), false),
            (["shfl", "sync", "idx", _], 4) => (
                shuffle(|lane, at, fixed| lane & fixed | at & !fixed, false),
                false,
            ),
            (["redux", "sync", operation], 2) => (Exchange::Reduce(reduction(operation)?), false),
            _ => return None,
        };
        Some(Self {
            exchange,
            spans_block,
        })
    }

    fn members(self, arguments: &Operands) -> u32 {
        arguments[usize::from(matches!(self.exchange, Exchange::Reduce(_)))]
            .first()
            .low() as u32
    }
}

fn reduction(name: &str) -> Option<fn(u32, u32) -> u32> {
    Some(match name {
        "add" => u32::wrapping_add,
        "umin" => u32::min,
        "umax" => u32::max,
        "min" => |a, b| (a as i32).min(b as i32) as u32,
        "max" => |a, b| (a as i32).max(b as i32) as u32,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        _ => return None,
    })
}

impl Exchange {
    /// The result for the thread `reader`, given each present thread's index and arguments.
    fn result(self, reader: usize, own: &Operands, present: &[(usize, Operands)]) -> Lanes {
        let position = if matches!(self, Self::Reduce(_)) {
            0
        } else {
            own.len().saturating_sub(1)
        };
        let inputs = || {
            present
                .iter()
                .map(|(index, arguments)| (index % SUBGROUP, arguments[position].first()))
        };
        let agreeing = || inputs().filter(|input| input.1.is_true());
        let value: u32 = match self {
            Self::Nothing => return Lanes::new(),
            Self::Shuffle { source, upward } => {
                let (lane, [operand, control]) =
                    ((reader % SUBGROUP) as i32, [2, 3].map(|at| own[at].first()));
                let fixed = control.low() as i32 >> 8 & 31;
                let bound = lane & fixed | control.low() as i32 & 31 & !fixed;
                let from = source(lane, operand.low() as i32 & 31, fixed);
                let is_inside = if upward { from >= bound } else { from <= bound };
                let from = if is_inside { from } else { lane } as usize;
                let sender = present.iter().find(|sender| sender.0 % SUBGROUP == from);
                let value = sender.map_or(Scalar::new(0).with_state(State::Chosen), |sender| {
                    sender.1[1].first().clone()
                });
                return [value, Scalar::new(is_inside)]
                    .map(|part| part.depending_on(operand).depending_on(control))
                    .into_iter()
                    .collect();
            }
            Self::Count => agreeing().count() as u32,
            Self::All => (agreeing().count() == present.len()).into(),
            Self::Any => (agreeing().count() > 0).into(),
            Self::Uniform => [0, present.len()].contains(&agreeing().count()).into(),
            Self::Ballot => agreeing().map(|input| 1 << input.0).sum(),
            Self::MatchAny => inputs()
                .filter(|input| input.1.bits == own[1].first().bits)
                .map(|input| 1 << input.0)
                .sum(),
            Self::Reduce(combine) => inputs()
                .map(|input| input.1.low() as u32)
                .reduce(combine)
                .unwrap_or(0),
        };
        Lanes::from_iter([inputs().fold(Scalar::new(value), |result, input| {
            result.depending_on(input.1)
        })])
    }
}

pub fn site(thread: &Thread) -> Option<(GlobalId, Value)> {
    thread
        .frames
        .last()
        .map(|frame| (frame.function, frame.current()))
}

/// The threads that take part in the meeting that `first` waits at, if all have arrived.
fn quorum(threads: &[Thread], first: usize) -> Option<Vec<usize>> {
    let Status::Waiting(meeting, arguments) = &threads[first].status else {
        return None;
    };
    let base = first / SUBGROUP * SUBGROUP;
    let candidates = if meeting.spans_block {
        0..threads.len()
    } else {
        base..threads.len().min(base + SUBGROUP)
    };
    let mut members = Vec::new();
    for index in candidates {
        if !meeting.spans_block && meeting.members(arguments) >> (index - base) & 1 == 0 {
            continue;
        }
        match &threads[index].status {
            Status::Finished(_) => {}
            Status::Waiting(other, _) if meeting.spans_block && other.spans_block => {
                members.push(index)
            }
            Status::Waiting(..) if site(&threads[index]) == site(&threads[first]) => {
                members.push(index)
            }
            _ => return None,
        }
    }
    members.contains(&first).then_some(members)
}

impl<'m> Interpreter<'m> {
    /// Runs a kernel on every thread of a grid.
    pub fn launch(&mut self, kernel: GlobalId, grid: Grid, arguments: &[Datum]) -> Result<()> {
        let count = |shape: [u32; 3]| shape.iter().fold(1u32, |n, &size| n.saturating_mul(size));
        if !self.arch.is_gpu()
            || count(grid.threads) > 1024
            || u64::from(grid.dynamic_shared) > MOST_DYNAMIC_SHARED
        {
            return unsupported("a launch without a GPU triple, or with such large blocks");
        }
        if self.arch == Arch::Amdgpu {
            self.describe_dispatch(grid)?;
        }
        let [width, height, _] = grid.blocks;
        for index in 0..count(grid.blocks) {
            let shared = &mut self.memory[self.dynamic_shared.object];
            shared.size = grid.dynamic_shared.into();
            shared.bytes = vec![Byte::UNINITIALIZED; grid.dynamic_shared as usize];
            for (id, _) in self
                .module
                .globals()
                .filter(|global| global.1.space == WORKGROUP_SPACE)
            {
                self.initialize(id)?;
            }
            let block = [
                index % width,
                index / width % height,
                index / width / height,
            ];
            let mut threads: Vec<_> = (0..count(grid.threads))
                .map(|thread| {
                    Thread::new(Place {
                        grid,
                        block,
                        thread,
                    })
                })
                .collect();
            for thread in &mut threads {
                self.start(thread, kernel, arguments)?;
            }
            self.run_block(&mut threads)?;
        }
        Ok(())
    }

    pub(crate) fn run_block(&mut self, threads: &mut [Thread<'m>]) -> Result<()> {
        loop {
            for thread in threads.iter_mut() {
                self.run_thread(thread)?;
            }
            for wave in threads.chunks_mut(self.wave_size as usize) {
                self.cross_lanes(wave)?;
            }
            for first in 0..threads.len() {
                if let Some(members) = quorum(threads, first) {
                    let origin = threads[first].frame().inst().origin;
                    self.meet(threads, &members)
                        .map_err(|stop| stop.at(origin))?;
                }
            }
            if !threads
                .iter()
                .any(|thread| matches!(thread.status, Status::Ready))
            {
                return match threads.iter_mut().find(|thread| !thread.frames.is_empty()) {
                    None => Ok(()),
                    Some(stuck) => undefined("threads wait for each other at different places")
                        .map_err(|stop| stop.at(stuck.frame().inst().origin)),
                };
            }
        }
    }

    fn meet(&mut self, threads: &mut [Thread<'m>], members: &[usize]) -> Result<()> {
        let (mut present, mut exchanges) = (Vec::new(), Vec::new());
        for &index in members {
            if let Status::Waiting(meeting, arguments) =
                std::mem::replace(&mut threads[index].status, Status::Ready)
            {
                present.push((index, arguments));
                exchanges.push(meeting.exchange);
            }
        }
        let kind = |at: usize| (std::mem::discriminant(&exchanges[at]), present[at].1.len());
        if (1..present.len()).any(|at| kind(at) != kind(0)) {
            return undefined("threads meet at barriers of different kinds");
        }
        for ((index, arguments), exchange) in present.iter().zip(&exchanges) {
            let ty = threads[*index].frame().inst().ty;
            let mut lanes = exchange.result(*index, arguments, &present);
            // Most shuffles do not return their second part.
            lanes.truncate(self.shape(ty)?.leaves.len());
            self.finish_call(&mut threads[*index], Datum { ty, lanes })?;
        }
        Ok(())
    }
}
