//! One thread: its frames, and the instructions that it executes alone.

use crate::device::Machine;
use crate::float::{self, combine, compare};
use crate::ieee::Format;
use crate::instruction::{
    Address, AtomicOp, Call, Comparison, Instruction, Logic, Op, Passed, Slot,
};
use crate::memory::{self, Access, GARBAGE, Memory, Segment, from_bytes, to_bytes};
use crate::program::{Binding, Function};
use crate::types::{Space, Type, mask};
use crate::{Error, ErrorKind, Result, integer, runtime};
use std::collections::VecDeque;

const DEEPEST_CALL: usize = 4096;
const LARGEST_STACK: u64 = 1 << 24;
/// A thread that polls memory this often lets the others run, since it may be waiting for them.
const POLLS_PER_TURN: u32 = 1024;

#[derive(Clone, Copy)]
pub enum State<'p> {
    Ready,
    /// Has reached a barrier or warp instruction that has not completed.
    Waiting(&'p Instruction),
    Finished,
}

struct Frame<'p> {
    function: &'p Function,
    next: usize,
    cells: Vec<u64>,
    /// Where the frame's variables start, and where local memory ended before the call.
    base: u64,
    caller_end: u64,
}

/// Data on its way to shared memory. It lands only when waited for, so a missing wait shows.
type PendingCopy = (u64, Vec<u8>);

pub struct Thread<'p> {
    pub state: State<'p>,
    pub local: Segment,
    index: u32,
    frame: Frame<'p>,
    callers: Vec<(Frame<'p>, &'p Call)>,
    carry: bool,
    open_copies: Vec<PendingCopy>,
    committed_copies: VecDeque<Vec<PendingCopy>>,
}

impl<'p> Frame<'p> {
    fn new(function: &'p Function, local: &mut Segment, thread: u32, machine: &Machine) -> Self {
        let caller_end = local.end();
        let base = local.push(&function.frame, function.frame_align);
        let mut cells = function.cells.clone();
        let (launch, lane) = (machine.launch, thread % 32);
        for &(slot, binding) in &function.bindings {
            cells[slot.index()] = match binding {
                Binding::Frame(offset) => base.wrapping_add(offset),
                Binding::DynamicShared(plus) => {
                    machine.program.dynamic_shared_address().wrapping_add(plus)
                }
                Binding::Thread(axis) => (thread / launch.block[..axis].iter().product::<u32>()
                    % launch.block[axis])
                    .into(),
                Binding::BlockSize(axis) => launch.block[axis].into(),
                Binding::Block(axis) => machine.block[axis].into(),
                Binding::GridSize(axis) => launch.grid[axis].into(),
                Binding::Lane => lane.into(),
                Binding::Warp => (thread / 32).into(),
                Binding::LaneMask(holds) => (0..32).fold(0, |lanes, other: u64| {
                    let test = Comparison {
                        holds,
                        flush: false,
                        join: Logic::And,
                    };
                    lanes | u64::from(compare(test, Type::B32, other, lane.into())) << other
                }),
                Binding::DynamicSharedSize => launch.dynamic_shared.into(),
            };
        }
        Self {
            function,
            next: 0,
            cells,
            base,
            caller_end,
        }
    }

    fn take(&self, local: &mut Segment, from: Passed) -> Result<Vec<u8>> {
        match from {
            Passed::Cell(slot) => Ok(slot.read(&self.cells).to_le_bytes().to_vec()),
            Passed::Frame { offset, size } => Ok(self.parameter(local, offset, size)?.to_vec()),
        }
    }

    fn give(&mut self, local: &mut Segment, to: &[Passed], values: &[Vec<u8>]) -> Result<()> {
        let mismatch = || Error::fault("a call does not match its callee's parameters or results");
        if to.len() != values.len() {
            return Err(mismatch());
        }
        for (&to, value) in to.iter().zip(values) {
            match to {
                Passed::Cell(slot) if value.len() <= 8 => {
                    self.cells[slot.index()] = from_bytes(value)
                }
                Passed::Frame { offset, size } if size == value.len() as u64 => {
                    self.parameter(local, offset, size)?.copy_from_slice(value);
                }
                _ => return Err(mismatch()),
            }
        }
        Ok(())
    }

    fn parameter<'m>(
        &self,
        local: &'m mut Segment,
        offset: u64,
        size: u64,
    ) -> Result<&'m mut [u8]> {
        local
            .get(self.base + offset, size)
            .ok_or_else(|| Error::fault("the frame was released"))
    }
}

impl<'p> Thread<'p> {
    pub fn new(kernel: &'p Function, index: u32, machine: &Machine) -> Self {
        let mut local = Segment::default();
        let frame = Frame::new(kernel, &mut local, index, machine);
        Self {
            state: State::Ready,
            local,
            index,
            frame,
            callers: Vec::new(),
            carry: false,
            open_copies: Vec::new(),
            committed_copies: VecDeque::new(),
        }
    }

    pub fn get(&self, slot: Slot) -> u64 {
        slot.read(&self.frame.cells)
    }

    pub fn set(&mut self, slot: Slot, value: u64) {
        self.frame.cells[slot.index()] = value;
    }

    /// The first `N` inputs; missing ones are zero.
    pub fn inputs<const N: usize>(&self, instruction: &Instruction) -> [u64; N] {
        let inputs = instruction.inputs.as_slice();
        std::array::from_fn(|index| inputs.get(index).map_or(0, |&slot| self.get(slot)))
    }

    pub fn locate(&self, address: Address) -> (Space, u64) {
        let sum = self.get(address.base).wrapping_add_signed(address.offset);
        (address.space, sum & mask(address.base_bits.into()))
    }

    /// Runs until the thread waits, finishes or has polled for too long.
    pub fn run(&mut self, machine: &mut Machine<'p, '_>) -> Result<()> {
        let mut polls = 0;
        while matches!(self.state, State::Ready) && polls < POLLS_PER_TURN {
            let function = self.frame.function;
            let Some(instruction) = function.code.get(self.frame.next) else {
                self.leave()?;
                continue;
            };
            self.frame.next += 1;
            machine.steps += 1;
            if machine.steps > machine.launch.most_steps {
                let message = "the instruction budget ran out".to_owned();
                return Err(Error {
                    kind: ErrorKind::OutOfSteps,
                    line: instruction.line,
                    message,
                });
            }
            if self.get(instruction.guard) & 1 == 1 {
                polls += u32::from(matches!(
                    instruction.op,
                    Op::Atomic(..) | Op::Load { polls: true, .. }
                ));
                self.execute(instruction, machine).map_err(|mut error| {
                    error.message +=
                        &format!(" (block {:?}, thread {})", machine.block, self.index);
                    error.at(instruction.line)
                })?;
            }
        }
        Ok(())
    }

    fn execute(
        &mut self,
        instruction: &'p Instruction,
        machine: &mut Machine<'p, '_>,
    ) -> Result<()> {
        let ty = instruction.ty;
        let inputs @ [a, b, c, _] = self.inputs(instruction);
        let value = match instruction.op {
            Op::Move => a,
            Op::Integer(op) => integer::evaluate(op, ty, inputs, &mut self.carry),
            Op::Float(op, mode) => float::evaluate(op, mode, ty, [a, b, c]),
            Op::Convert(conversion) => conversion.evaluate(ty, a, b),
            Op::Select if c & 1 == 1 => a,
            Op::Select => b,
            Op::SelectBySign { by, flush } => {
                let holds = Comparison::GREATER | Comparison::EQUAL;
                if compare(
                    Comparison {
                        holds,
                        flush,
                        join: Logic::And,
                    },
                    by,
                    c,
                    0,
                ) {
                    a
                } else {
                    b
                }
            }
            Op::Compare {
                test,
                result: Some((result, truth)),
            } => result.map([a, b], |lanes| {
                let [a, b] = if ty.lanes == 1 { [a, b] } else { lanes };
                test.join.apply(compare(test, ty, a, b).into(), c & 1) * truth
            }),
            Op::Compare { test, result: None } => {
                let first = compare(test, ty, a, b);
                let second = if ty.lanes == 1 {
                    !first
                } else {
                    compare(test, ty, a >> 16, b >> 16)
                };
                self.set(
                    instruction.outputs[1],
                    test.join.apply(second.into(), c & 1),
                );
                test.join.apply(first.into(), c & 1)
            }
            Op::Pack => (0..instruction.inputs.len()).fold(0, |packed, i| {
                packed | (inputs[i] & mask(ty.bits)) << (i as u32 * ty.bits)
            }),
            Op::Unpack => {
                for (&slot, index) in instruction.outputs.iter().zip(0..) {
                    self.set(slot, a >> (index * ty.bits));
                }
                return Ok(());
            }
            Op::ToGeneric(space) => a.wrapping_add(memory::window(space)),
            Op::FromGeneric(space) => a.wrapping_sub(memory::window(space)),
            Op::IsInSpace(space) => (memory::resolve(a).0 == space).into(),
            Op::SaveStack => self.local.end(),
            Op::Allocate if a & mask(ty.bits) > LARGEST_STACK.saturating_sub(self.local.end()) => {
                return Err(Error::fault("stack overflow"));
            }
            Op::Allocate => self.local.allocate(a & mask(ty.bits), b),
            _ => return self.act(instruction, machine, [a, b]),
        };
        self.set(instruction.outputs[0], value);
        Ok(())
    }

    /// Executes an instruction that touches memory or transfers control.
    fn act(
        &mut self,
        instruction: &'p Instruction,
        machine: &mut Machine<'p, '_>,
        [a, b]: [u64; 2],
    ) -> Result<()> {
        let function = self.frame.function;
        match instruction.op {
            Op::Load { from, .. } => self.load(instruction, from, machine.memory)?,
            Op::Store(to) => self.store(instruction, to, machine.memory)?,
            Op::Atomic(op, at) => self.atomic(instruction, op, at, machine.memory)?,
            Op::CopyAsync { to, from } => {
                self.start_copy(to, from, [a as u32, b as u32], machine.memory)?
            }
            Op::CommitCopies => self.commit_copies(),
            Op::WaitForCopies { commit } => {
                if commit {
                    self.commit_copies();
                }
                self.finish_copies(a as usize, machine.memory)?;
            }
            Op::RestoreStack => self.local.release(a & mask(instruction.ty.bits)),
            Op::Branch(label) => self.frame.next = function.labels[label as usize] as usize,
            Op::BranchIndexed(table) => {
                let table = function
                    .branch_tables
                    .get(function.labels[table as usize] as usize);
                let label = table.and_then(|table| table.get(a as u32 as usize));
                let label = label.ok_or_else(|| Error::fault("a branch index is out of range"))?;
                self.frame.next = function.labels[*label as usize] as usize;
            }
            Op::Call(ref call) => self.call(call, machine)?,
            Op::Return => self.leave()?,
            Op::Exit => self.state = State::Finished,
            Op::Trap => return Err(Error::fault("trap")),
            Op::Barrier(_) | Op::Warp(_) => self.state = State::Waiting(instruction),
            Op::Nothing => {}
            _ => unreachable!("`execute` handles the instructions that compute a value"),
        }
        Ok(())
    }

    fn load(
        &mut self,
        instruction: &Instruction,
        from: Address,
        memory: &mut Memory,
    ) -> Result<()> {
        let (ty, place) = (instruction.ty, self.locate(from));
        let size = ty.bytes() * instruction.outputs.len() as u64;
        let bytes = memory.access(&mut self.local, place, size, Access::Read)?;
        for (slot, element) in instruction
            .outputs
            .iter()
            .zip(bytes.chunks(ty.bytes() as usize))
        {
            let bits = from_bytes(element);
            self.frame.cells[slot.index()] = if ty.is_signed() {
                ty.value(bits) as u64
            } else {
                bits
            };
        }
        Ok(())
    }

    fn store(&mut self, instruction: &Instruction, to: Address, memory: &mut Memory) -> Result<()> {
        let (ty, place) = (instruction.ty, self.locate(to));
        let size = ty.bytes() * instruction.inputs.len() as u64;
        let bytes = memory.access(&mut self.local, place, size, Access::Write)?;
        for (slot, element) in instruction
            .inputs
            .iter()
            .zip(bytes.chunks_mut(ty.bytes() as usize))
        {
            to_bytes(slot.read(&self.frame.cells), element);
        }
        Ok(())
    }

    fn atomic(
        &mut self,
        instruction: &Instruction,
        op: AtomicOp,
        at: Address,
        memory: &mut Memory,
    ) -> Result<()> {
        let (ty, place) = (instruction.ty, self.locate(at));
        let space = if place.0 == Space::Generic {
            memory::resolve(place.1).0
        } else {
            place.0
        };
        if !matches!(space, Space::Global | Space::Shared) {
            return Err(Error::fault(format!(
                "an atomic operation on {space:?} memory"
            )));
        }
        // Single-precision addition flushes subnormals in global memory only.
        let flush = space == Space::Global && ty.format() == Some(Format::Single);
        let operands: [u64; 9] = self.inputs(instruction);
        let size = ty.bytes() * instruction.outputs.len() as u64;
        let bytes = memory.access(&mut self.local, place, size, Access::Write)?;
        for (index, element) in bytes.chunks_mut(ty.bytes() as usize).enumerate() {
            let old = from_bytes(element);
            to_bytes(
                combine(op, ty, flush, [old, operands[index], operands[index + 1]]),
                element,
            );
            self.frame.cells[instruction.outputs[index].index()] = old;
        }
        Ok(())
    }

    fn start_copy(
        &mut self,
        to: Address,
        from: Address,
        [size, read]: [u32; 2],
        memory: &mut Memory,
    ) -> Result<()> {
        let (source, target) = (self.locate(from).1, self.locate(to));
        if !matches!(size, 4 | 8 | 16) || read > size || (read > 0 && source % u64::from(size) != 0)
        {
            return Err(Error::fault(
                "an asynchronous copy has a bad size or alignment",
            ));
        }
        let mut data = vec![0; size as usize];
        if read > 0 {
            let bytes = memory.global.get(source, read.into());
            let bytes =
                bytes.ok_or_else(|| Error::fault("an asynchronous copy reads out of bounds"))?;
            data[..bytes.len()].copy_from_slice(bytes);
        }
        memory
            .access(&mut self.local, target, size.into(), Access::Write)?
            .fill(GARBAGE as u8);
        self.open_copies.push((target.1, data));
        Ok(())
    }

    fn commit_copies(&mut self) {
        self.committed_copies
            .push_back(std::mem::take(&mut self.open_copies));
    }

    fn finish_copies(&mut self, groups_left: usize, memory: &mut Memory) -> Result<()> {
        let due = self.committed_copies.len().saturating_sub(groups_left);
        for (address, data) in self.committed_copies.drain(..due).flatten() {
            let (place, size) = ((Space::Shared, address), data.len() as u64);
            memory
                .access(&mut self.local, place, size, Access::Write)?
                .copy_from_slice(&data);
        }
        Ok(())
    }

    fn take_all(&mut self, list: &[Passed]) -> Result<Vec<Vec<u8>>> {
        list.iter()
            .map(|&passed| self.frame.take(&mut self.local, passed))
            .collect()
    }

    fn call(&mut self, call: &'p Call, machine: &mut Machine<'p, '_>) -> Result<()> {
        let callee = machine.program.function_at(self.get(call.callee));
        let callee = callee.filter(|callee| !callee.is_kernel);
        let callee =
            callee.ok_or_else(|| Error::fault("a call's target is not a device function"))?;
        let arguments = self.take_all(&call.arguments)?;
        if !callee.is_defined {
            let results = runtime::call(&callee.name, &arguments, &mut self.local, machine)?;
            return self.frame.give(&mut self.local, &call.results, &results);
        }
        if self.callers.len() == DEEPEST_CALL || self.local.end() > LARGEST_STACK {
            return Err(Error::fault("stack overflow"));
        }
        let frame = Frame::new(callee, &mut self.local, self.index, machine);
        self.callers
            .push((std::mem::replace(&mut self.frame, frame), call));
        self.frame
            .give(&mut self.local, &callee.parameters, &arguments)
    }

    fn leave(&mut self) -> Result<()> {
        let Some((caller, call)) = self.callers.pop() else {
            self.state = State::Finished;
            return Ok(());
        };
        let results = self.take_all(&self.frame.function.results)?;
        self.local.release(self.frame.caller_end);
        self.frame = caller;
        self.frame.give(&mut self.local, &call.results, &results)
    }
}
