//! Instructions that the lanes of a warp execute together.
//!
//! Lanes must meet at the same instruction. Newer chips also let lanes meet at different copies of
//! one, but a compiler may not rely on that: it would have duplicated a convergent operation.

use crate::float::combine;
use crate::instruction::{Instruction, Op, Shuffle, WarpOp};
use crate::memory::{GARBAGE, Memory};
use crate::thread::{State, Thread};
use crate::{Error, Result, matrix};

fn lanes_where(count: usize, test: impl Fn(usize) -> bool) -> u32 {
    (0..count).fold(0, |lanes, lane| lanes | u32::from(test(lane)) << lane)
}

/// Executes every instruction that all its lanes have reached. Returns whether there was one.
pub fn complete(lanes: &mut [Thread], warp: usize, memory: &mut Memory) -> Result<bool> {
    let living = lanes_where(lanes.len(), |lane| {
        !matches!(lanes[lane].state, State::Finished)
    });
    let (mut progressed, mut examined) = (false, 0u32);
    for lane in 0..lanes.len() {
        let State::Waiting(
            instruction @ Instruction {
                op: Op::Warp(op), ..
            },
        ) = lanes[lane].state
        else {
            continue;
        };
        if examined >> lane & 1 == 1 {
            continue;
        }
        let members_of =
            |thread: &Thread| thread.get(instruction.inputs[instruction.inputs.len() - 1]) as u32;
        let members = members_of(&lanes[lane]);
        if members >> lane & 1 == 0 {
            return Err(
                Error::fault("a lane is missing from its own member mask").at(instruction.line)
            );
        }
        let present = lanes_where(lanes.len(), |other| {
            matches!(lanes[other].state, State::Waiting(at) if std::ptr::eq(at, instruction))
                && members_of(&lanes[other]) == members
        });
        examined |= present;
        if present == members & living || matches!(op, WarpOp::ActiveMask) {
            execute(*op, instruction, lanes, present, warp, memory)
                .map_err(|e| e.at(instruction.line))?;
            for lane in (0..lanes.len()).filter(|lane| present >> lane & 1 == 1) {
                lanes[lane].state = State::Ready;
            }
            progressed = true;
        }
    }
    Ok(progressed)
}

fn execute(
    op: WarpOp,
    instruction: &Instruction,
    lanes: &mut [Thread],
    present: u32,
    warp: usize,
    memory: &mut Memory,
) -> Result<()> {
    match op {
        WarpOp::LoadMatrix { .. } | WarpOp::StoreMatrix { .. } | WarpOp::Product(_)
            if present != u32::MAX =>
        {
            Err(Error::fault("a matrix instruction needs a whole warp"))
        }
        WarpOp::LoadMatrix { from, transposed } => {
            matrix::load(instruction, from, transposed, lanes, memory)
        }
        WarpOp::StoreMatrix { to, transposed } => {
            matrix::store(instruction, to, transposed, lanes, memory)
        }
        WarpOp::Product(product) => product.execute(instruction, lanes, warp, memory),
        _ => {
            exchange(op, instruction, lanes, present);
            Ok(())
        }
    }
}

fn exchange(op: WarpOp, instruction: &Instruction, lanes: &mut [Thread], present: u32) {
    let ty = instruction.ty;
    let is_present = |lane: usize| present >> lane & 1 == 1;
    let inputs: [[u64; 3]; 32] = std::array::from_fn(|lane| {
        if is_present(lane) {
            lanes[lane].inputs(instruction)
        } else {
            [GARBAGE; 3]
        }
    });
    let ballot = lanes_where(32, |lane| inputs[lane][0] & 1 == 1) & present;
    let matching =
        |value| lanes_where(32, |lane| ty.value(inputs[lane][0]) == ty.value(value)) & present;
    for lane in (0..32).filter(|&lane| is_present(lane)) {
        let [value, b, c] = inputs[lane];
        let (result, predicate): (u64, bool) = match op {
            WarpOp::Shuffle(mode) => {
                let source = shuffle_source(mode, lane as i32, b as i32, c as i32);
                (inputs[source.unwrap_or(lane)][0], source.is_some())
            }
            WarpOp::ActiveMask => (present.into(), false),
            WarpOp::All => ((ballot == present).into(), false),
            WarpOp::Any => ((ballot != 0).into(), false),
            WarpOp::Uniform => ((ballot == 0 || ballot == present).into(), false),
            WarpOp::Ballot => (ballot.into(), false),
            WarpOp::MatchAny => (matching(value).into(), false),
            WarpOp::MatchAll if matching(value) == present => (present.into(), true),
            WarpOp::MatchAll => (0, false),
            WarpOp::Reduce(op) => {
                let values = (0..32)
                    .filter(|&lane| is_present(lane))
                    .map(|lane| inputs[lane][0]);
                (
                    values
                        .reduce(|a, b| combine(op, ty, false, [a, b, 0]))
                        .unwrap_or(value),
                    false,
                )
            }
            WarpOp::Elect => (
                present.trailing_zeros().into(),
                present.trailing_zeros() as usize == lane,
            ),
            _ => return,
        };
        for (&slot, value) in instruction.outputs.iter().zip([result, predicate.into()]) {
            lanes[lane].set(slot, value);
        }
    }
}

/// The lane to read from, if it lies in the reader's segment.
fn shuffle_source(mode: Shuffle, lane: i32, operand: i32, control: i32) -> Option<usize> {
    let (operand, segment) = (operand & 31, control >> 8 & 31);
    let bound = lane & segment | control & 31 & !segment;
    let source = match mode {
        Shuffle::Up => lane - operand,
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    (if mode == Shuffle::Up {
        source >= bound
    } else {
        source <= bound
    })
    .then_some(source as usize)
}
