//! Branches, joins and loops.

use super::{Run, State};
use crate::schedule::Schedule;
use crate::value::{Lane, Lanes, kinds, select_lanes};
use crate::{Function, Result, unsupported};
use ferrocast_ir::{Block, Body, Op, Value, ValueKind};
use ferrocast_smt::Term;

/// How often a loop may repeat where that does not depend on the input.
const MOST_CERTAIN_ROUNDS: u32 = 1024;

/// The paths that lead to a block or to the return, with the values of its phis or the result.
struct Arrival {
    state: State,
    lanes: Lanes,
}

/// One call's values.
pub struct Frame<'a> {
    pub function: Function<'a>,
    pub body: &'a Body,
    schedule: Schedule,
    block: Block,
    /// Each with whether it has been used.
    values: Vec<(Lanes, bool)>,
    /// For uses after a loop, the value from the last round that defined it.
    last_values: Vec<Lanes>,
    arrivals: Vec<Vec<Arrival>>,
    returns: Vec<Arrival>,
}

struct OpenLoop {
    position: usize,
    rounds: u32,
    uncertain_rounds: u32,
    path: Term,
}

impl<'a> Run<'a> {
    pub(super) fn operand(&mut self, frame: &mut Frame, value: Value) -> Result<Lanes> {
        let mut lanes = match value.kind() {
            ValueKind::Const(constant) => self.constant(constant)?,
            ValueKind::Local(_) if frame.schedule.is_in_loop_of(frame.block, value.index()) => {
                let (lanes, is_used) = &mut frame.values[value.index()];
                if !std::mem::replace(is_used, true) {
                    return Ok(lanes.clone());
                }
                lanes.clone()
            }
            ValueKind::Local(_) => frame.last_values[value.index()].clone(),
            ValueKind::Meta(_) | ValueKind::Block(_) => Lanes::new(),
        };
        self.choices.renew(&mut lanes);
        Ok(lanes)
    }

    pub(super) fn operands(&mut self, frame: &mut Frame, values: &[Value]) -> Result<Vec<Lanes>> {
        values
            .iter()
            .map(|&value| self.operand(frame, value))
            .collect()
    }

    fn define(&self, frame: &mut Frame, value: Value, lanes: Lanes) {
        if frame.schedule.outlives_loop[value.index()] {
            let last = &mut frame.last_values[value.index()];
            *last = match last.is_empty() {
                true => lanes.clone(),
                false => select_lanes(self.state.path, &lanes, last),
            };
        }
        frame.values[value.index()] = (lanes, false);
    }

    /// Joins the latest first, as the branches that parted them nest.
    fn join(&mut self, mut arrivals: Vec<Arrival>) -> Option<Arrival> {
        let mut joined = arrivals.pop()?;
        while let Some(other) = arrivals.pop() {
            joined = Arrival {
                lanes: select_lanes(other.state.path, &other.lanes, &joined.lanes),
                state: self.merge(&other.state, &joined.state),
            };
        }
        Some(joined)
    }

    fn leave(&mut self, frame: &mut Frame, condition: Term, to: Block) -> Result<()> {
        let (path, mut lanes) = (self.state.path & condition, Lanes::new());
        if path.is_zero() {
            return Ok(());
        }
        for &phi in frame.body.phis(to) {
            let incoming = frame.body.incoming_from(phi, frame.block);
            lanes.extend(self.operand(frame, incoming.expect("a phi covers each edge"))?);
        }
        let state = State {
            path,
            ..self.state.clone()
        };
        frame.arrivals[to.index()].push(Arrival { state, lanes });
        Ok(())
    }

    fn terminate(&mut self, frame: &mut Frame<'a>, value: Value) -> Result<()> {
        let always = Term::truth(true);
        match (frame.body[value].op, frame.body.operands(value)) {
            (Op::Ret, operands) => {
                let (lanes, state) = (self.operands(frame, operands)?.concat(), self.state.clone());
                frame.returns.push(Arrival { state, lanes });
            }
            (Op::Unreachable, _) => self.fault(always, "`unreachable` is reached"),
            (Op::Br, &[to]) => self.leave(frame, always, to.block())?,
            (Op::Br, &[condition, yes, no]) => {
                let condition = self.operand(frame, condition)?[0];
                let condition = self
                    .require_defined(condition, "a branch on poison or undef")
                    .bits;
                self.leave(frame, condition, yes.block())?;
                self.leave(frame, !condition, no.block())?;
            }
            (Op::Switch, &[selector, default, ref cases @ ..]) => {
                let selector = self.operand(frame, selector)?[0];
                let selector = self
                    .require_defined(selector, "a switch on poison or undef")
                    .bits;
                let mut otherwise = always;
                for case in cases.chunks_exact(2) {
                    let is_taken = selector.equals(self.operand(frame, case[0])?[0].bits);
                    self.leave(frame, is_taken, case[1].block())?;
                    otherwise &= !is_taken;
                }
                self.leave(frame, otherwise, default.block())?;
            }
            (Op::Invoke, &[.., normal, unwind, _]) => {
                let (lanes, unwinds) = self.invoke(frame, value)?;
                self.define(frame, value, lanes);
                self.leave(frame, !unwinds, normal.block())?;
                self.leave(frame, unwinds, unwind.block())?;
            }
            (Op::Resume, &[exception]) => {
                let exception = self.operand(frame, exception)?;
                self.resume(exception);
            }
            (op, _) => return unsupported(format!("`{}`", op.name())),
        }
        Ok(())
    }

    fn visit(&mut self, frame: &mut Frame<'a>, arrival: Arrival) -> Result<()> {
        let (body, mut incoming) = (frame.body, arrival.lanes.into_iter());
        self.state = arrival.state;
        for &value in &body[frame.block].insts {
            self.spend(16)?;
            let inst = &body[value];
            let lanes = match inst.op {
                Op::DebugRecord => continue,
                op if op.is_terminator() => return self.terminate(frame, value),
                Op::Phi => {
                    let count = kinds(self.module, inst.ty)?.len();
                    self.with_fast_math(inst, incoming.by_ref().take(count).collect())?
                }
                _ => self.instruction(frame, value)?,
            };
            self.note_accuracy(inst, &lanes)?;
            self.define(frame, value, lanes);
        }
        Ok(())
    }

    /// Whether a loop whose round has ended goes round again.
    fn repeats(&mut self, frame: &mut Frame, open: &mut OpenLoop) -> bool {
        let arrivals = &mut frame.arrivals[frame.schedule.order[open.position].index()];
        let path = Term::any(arrivals.iter().rev().map(|arrival| arrival.state.path));
        open.rounds += 1;
        open.uncertain_rounds += u32::from(std::mem::replace(&mut open.path, path) != path);
        let is_endless = open.rounds
            > self
                .plan
                .unroll
                .max(MOST_CERTAIN_ROUNDS * self.plan.unroll.min(2) / 2);
        if open.uncertain_rounds > self.plan.unroll || is_endless {
            self.beyond |= path & self.running;
            arrivals.clear();
        }
        !arrivals.is_empty()
    }

    fn walk(&mut self, frame: &mut Frame<'a>) -> Result<()> {
        let (mut position, mut loops) = (0, Vec::<OpenLoop>::new());
        loop {
            let block = frame.schedule.order.get(position).copied();
            if let Some(open) = loops.last_mut() {
                let header = frame.schedule.order[open.position];
                if !block.is_some_and(|block| frame.schedule.nest(block).contains(&header)) {
                    match self.repeats(frame, open) {
                        true => position = open.position,
                        false => drop(loops.pop()),
                    }
                    continue;
                }
            }
            let Some(block) = block else { return Ok(()) };
            self.spend(1)?;
            let arrivals = std::mem::take(&mut frame.arrivals[block.index()]);
            if let Some(arrival) = self.join(arrivals) {
                let is_header = frame.schedule.nest(block).last() == Some(&block);
                if is_header && loops.last().is_none_or(|open| open.position != position) {
                    loops.push(OpenLoop {
                        position,
                        rounds: 0,
                        uncertain_rounds: 0,
                        path: arrival.state.path,
                    });
                }
                frame.block = block;
                self.visit(frame, arrival)?;
            }
            position += 1;
        }
    }

    /// Runs a body from the present state, and leaves the state in which it returns.
    pub(super) fn run_body(
        &mut self,
        function: Function<'a>,
        arguments: Vec<Lanes>,
    ) -> Result<Lanes> {
        let body = function.body;
        self.spend(body.value_count())?;
        let mut frame = Frame {
            function,
            body,
            schedule: Schedule::new(body)?,
            block: body.entry(),
            values: vec![Default::default(); body.value_count()],
            last_values: vec![Lanes::new(); body.value_count()],
            arrivals: body.blocks.iter().map(|_| Vec::new()).collect(),
            returns: Vec::new(),
        };
        for (slot, lanes) in frame.values.iter_mut().zip(arguments) {
            *slot = (lanes, false);
        }
        let (state, lanes) = (self.state.clone(), Lanes::new());
        frame.arrivals[body.entry().index()].push(Arrival { state, lanes });
        self.stack.push(function.id);
        self.walk(&mut frame)?;
        self.stack.pop();
        let Some(end) = self.join(frame.returns) else {
            self.state.path = Term::truth(false);
            let kinds = kinds(self.module, function.signature().0)?;
            return Ok(kinds
                .iter()
                .map(|kind| Lane::poison(kind.width()))
                .collect());
        };
        self.state = end.state;
        Ok(end.lanes)
    }
}
