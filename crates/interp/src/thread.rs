//! One thread: its frames, and the loop that executes its instructions.

use crate::grid::{Grid, Meeting};
use crate::memory::ObjectId;
use crate::waves::Crossing;
use crate::{Cause, Datum, Interpreter, Result, Stop, undefined, unsupported};
use ferrocast_ir::{Block, Body, GlobalId, Inst, Op, Value, ValueKind};
use smallvec::SmallVec;

/// A thread that polls memory this often lets the others run, since it may be waiting for them.
const POLLS_PER_TURN: u32 = 1024;

pub type Operands = SmallVec<[Datum; 3]>;

#[derive(Clone, Copy, Default)]
pub struct Place {
    pub grid: Grid,
    pub block: [u32; 3],
    /// Within the block, with x varying fastest.
    pub thread: u32,
}

pub enum Status {
    Ready,
    /// At a barrier or subgroup operation, with its arguments.
    Waiting(Meeting, Operands),
    /// At an operation across the lanes of one of AMD's waves.
    InWave(Crossing, Operands),
    Finished(Datum),
}

pub struct Frame<'m> {
    pub function: GlobalId,
    pub body: &'m Body,
    pub block: Block,
    /// The index of the instruction that runs, or of the call that has not returned.
    pub position: usize,
    pub values: Vec<Datum>,
    pub objects: Vec<ObjectId>,
}

impl<'m> Frame<'m> {
    pub fn current(&self) -> Value {
        self.body[self.block].insts[self.position]
    }

    pub fn inst(&self) -> &'m Inst {
        &self.body[self.current()]
    }
}

pub struct Thread<'m> {
    pub place: Place,
    pub status: Status,
    pub frames: Vec<Frame<'m>>,
}

impl<'m> Thread<'m> {
    pub fn new(place: Place) -> Self {
        Self {
            place,
            status: Status::Ready,
            frames: Vec::new(),
        }
    }

    pub fn frame(&mut self) -> &mut Frame<'m> {
        self.frames
            .last_mut()
            .expect("a running thread has a frame")
    }
}

impl<'m> Interpreter<'m> {
    /// Runs until the thread waits, finishes or has polled for too long.
    pub(crate) fn run_thread(&mut self, thread: &mut Thread<'m>) -> Result<()> {
        let mut polls = 0;
        while matches!(thread.status, Status::Ready) && polls < POLLS_PER_TURN {
            let inst = thread.frame().inst();
            self.spend(1).map_err(|stop| stop.at(inst.origin))?;
            let is_plain = inst.op == Op::Load && inst.is_plain_access();
            polls +=
                u32::from(matches!(inst.op, Op::Load | Op::AtomicRmw | Op::CmpXchg) && !is_plain);
            self.step(thread, inst)
                .map_err(|stop| stop.at(inst.origin))?;
        }
        Ok(())
    }

    pub(crate) fn spend(&mut self, steps: u64) -> Result<()> {
        let left = self.steps_left.checked_sub(steps);
        self.steps_left =
            left.ok_or_else(|| Stop::new(Cause::OutOfSteps, "the step budget ran out"))?;
        Ok(())
    }

    pub(crate) fn evaluate(&mut self, frame: &Frame, operand: Value) -> Result<Datum> {
        match operand.kind() {
            ValueKind::Local(index) => Ok(frame.values[index as usize].clone()),
            ValueKind::Const(constant) => self.constant(constant),
            ValueKind::Block(_) | ValueKind::Meta(_) => Ok(Datum::void()),
        }
    }

    pub(crate) fn evaluate_all(&mut self, frame: &Frame, operands: &[Value]) -> Result<Operands> {
        let mut values = Operands::new();
        for &operand in operands {
            values.push(self.evaluate(frame, operand)?);
        }
        Ok(values)
    }

    fn step(&mut self, thread: &mut Thread<'m>, inst: &Inst) -> Result<()> {
        let frame = thread.frame();
        let (current, body) = (frame.current(), frame.body);
        let raw = body.operands(current);
        let operands = match inst.op {
            Op::Call | Op::Invoke => return self.execute_call(thread, inst),
            Op::Br | Op::Switch => return self.branch(frame, inst.op, raw),
            Op::DebugRecord => Operands::new(),
            _ => self.evaluate_all(frame, raw)?,
        };
        frame.values[current.index()] = match inst.op {
            op if op.is_pure() => self.operate_or_forgive(inst, &operands)?,
            Op::Load => {
                let mut value = self.load(inst.ty, &operands[0], inst.align())?;
                self.apply_metadata(inst.attachments, &mut value)?;
                value
            }
            Op::Store => self
                .store(&operands[0], &operands[1], inst.align())
                .map(|()| Datum::void())?,
            Op::AtomicRmw | Op::CmpXchg => self.atomic(inst, &operands)?,
            Op::Alloca => {
                self.rely_on(operands[0].first(), "the size of an alloca")?;
                let count = u64::try_from(&operands[0].first().bits).unwrap_or(u64::MAX);
                let size = self
                    .module
                    .alloc_size(inst.element_type())
                    .saturating_mul(count);
                self.allocate_in_frame(frame, inst.ty, size, inst.align())?
            }
            Op::Fence | Op::DebugRecord => Datum::void(),
            Op::Ret => {
                return self.leave(
                    thread,
                    operands.into_iter().next().unwrap_or_else(Datum::void),
                );
            }
            Op::Unreachable => return undefined("`unreachable` is reached"),
            op => return unsupported(format!("`{}`", op.name())),
        };
        frame.position += 1;
        Ok(())
    }

    fn branch(&mut self, frame: &mut Frame, op: Op, operands: &[Value]) -> Result<()> {
        if let [target] = operands {
            return self.jump(frame, target.block());
        }
        let condition = self.evaluate(frame, operands[0])?;
        self.rely_on(condition.first(), "a branch condition")?;
        if op == Op::Br {
            return self.jump(
                frame,
                operands[if condition.first().is_true() { 1 } else { 2 }].block(),
            );
        }
        for case in operands[2..].chunks_exact(2) {
            if self.evaluate(frame, case[0])?.first().bits == condition.first().bits {
                return self.jump(frame, case[1].block());
            }
        }
        self.jump(frame, operands[1].block())
    }

    /// All phis of the target read their inputs before any of them is written.
    pub(crate) fn jump(&mut self, frame: &mut Frame, target: Block) -> Result<()> {
        let (body, mut values) = (frame.body, Operands::new());
        for &phi in body.phis(target) {
            let Some(input) = body.incoming_from(phi, frame.block) else {
                return unsupported("a phi without an entry for its predecessor");
            };
            let Datum { ty, lanes } = self.evaluate(frame, input)?;
            let lanes = lanes
                .into_iter()
                .map(|lane| self.restrict(body[phi].flags, ty, lane))
                .collect();
            values.push(Datum { ty, lanes });
        }
        (frame.block, frame.position) = (target, values.len());
        for (phi, value) in body.phis(target).iter().zip(values) {
            frame.values[phi.index()] = value;
        }
        Ok(())
    }
}
