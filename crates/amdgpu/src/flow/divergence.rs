//! Finds which values differ between lanes, and at which blocks lanes wait. Each depends on the other.

use super::levels::{self, Level};
use super::{Flow, Gate, NOWHERE};
use crate::builtins::Builtins;
use ferrocast_analysis::LoopId;
use ferrocast_ir::{Block, Body, GlobalId, Groups, Module, Op, Value};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

/// After this many scans, every branch is taken to diverge.
const MOST_SCANS: u32 = 12;

struct Analysis<'a> {
    flow: &'a mut Flow,
    body: &'a Body,
    /// Without those whose level cannot rise with their operands'.
    users: Groups<Value>,
    homes: Vec<Block>,
    raised: Vec<Value>,
    /// The place that the scan has reached, and whether something before it has changed.
    place: u32,
    is_stale: bool,
    /// The gates at which lanes may be waiting; one may be there twice.
    waiting: BinaryHeap<Reverse<u32>>,
}

impl Analysis<'_> {
    fn raise(&mut self, value: Value, level: Level) {
        if self.flow.levels[value.index()] < level {
            self.flow.levels[value.index()] = level;
            self.raised.push(value);
            self.propagate();
        }
    }

    fn propagate(&mut self) {
        while let Some(value) = self.raised.pop() {
            let level = self.flow.levels[value.index()];
            if level == Level::Divergent && self.body[value].op == Op::Br {
                self.is_stale |= self.flow.place(self.homes[value.index()]) < self.place;
            }
            for &user in self.users.get(value.index()) {
                if self.flow.levels[user.index()] < level {
                    self.flow.levels[user.index()] = level;
                    self.raised.push(user);
                }
            }
        }
    }

    fn wait_at(&mut self, block: Block) {
        let place = self.flow.place(block);
        self.waiting.push(Reverse(place));
        if std::mem::replace(&mut self.flow.gates[place as usize], Gate::Split) == Gate::Open {
            self.body
                .phis(block)
                .iter()
                .for_each(|&phi| self.raise(phi, Level::Divergent));
        }
    }

    /// Each lane keeps the values of its own last round.
    fn split_loop(&mut self, id: LoopId) {
        self.flow.is_divergent[id.index()] = true;
        self.is_stale = true;
        let mut outside = Vec::new();
        for &block in self.flow.loops.blocks(id) {
            for &value in &self.body[block].insts {
                let users = self.users.get(value.index()).iter();
                outside.extend(
                    users.filter(|user| !self.flow.loops.contains(id, self.homes[user.index()])),
                );
            }
        }
        outside
            .into_iter()
            .for_each(|user| self.raise(user, Level::Divergent));
    }

    fn scan(&mut self) {
        self.is_stale = false;
        for place in 0..self.flow.order.len() as u32 {
            self.place = place;
            let block = self.flow.order[place as usize];
            while self.waiting.peek() == Some(&Reverse(place)) {
                self.waiting.pop();
            }
            if let Some(id) = self
                .flow
                .loops
                .headed_by(block)
                .filter(|&id| self.flow.is_divergent(id))
            {
                self.flow
                    .loops
                    .exits(self.body, id)
                    .into_iter()
                    .for_each(|exit| self.wait_at(exit.1));
            }
            let first = self.waiting.peek().map_or(NOWHERE, |first| first.0);
            self.flow.waiting[place as usize] = first;
            self.place = place + 1;
            let diverges =
                self.flow.levels[self.body.terminator(block).index()] == Level::Divergent;
            for next in self.body.successors(block) {
                let target = self.flow.place(next);
                if target <= place || !diverges && first >= target {
                    continue;
                }
                self.wait_at(next);
                let mut left = self.flow.loops.innermost(block);
                while let Some(id) = left.filter(|&id| !self.flow.loops.contains(id, next)) {
                    let others_stay = diverges
                        || self
                            .flow
                            .loops
                            .contains(id, self.flow.order[first as usize]);
                    if others_stay && !self.flow.is_divergent(id) {
                        self.split_loop(id);
                    }
                    left = self.flow.loops[id].parent;
                }
            }
        }
    }

    fn assume_the_worst(&mut self) {
        for &block in &self.body.order {
            if self.body.successors(block).count() > 1 {
                self.raise(self.body.terminator(block), Level::Divergent);
            }
        }
    }
}

fn mark_escapes(flow: &mut Flow, body: &Body, homes: &[Block]) {
    let mut around = vec![None; flow.is_divergent.len()];
    for id in flow.loops.all().rev() {
        around[id.index()] = if flow.is_divergent(id) {
            Some(id)
        } else {
            flow.loops[id]
                .parent
                .and_then(|parent| around[parent.index()])
        };
    }
    for &block in &flow.order {
        let operands = body[block]
            .insts
            .iter()
            .flat_map(|&value| body.operands(value));
        for operand in operands.filter(|operand| operand.is_local()) {
            let holder = flow
                .loops
                .innermost(homes[operand.index()])
                .and_then(|id| around[id.index()]);
            flow.escapes[operand.index()] |=
                holder.is_some_and(|id| !flow.loops.contains(id, block));
        }
    }
}

/// Leaves each gate that is not open as [`Gate::Split`].
pub fn analyse(flow: &mut Flow, module: &Module, body: &Body, id: GlobalId, builtins: &Builtins) {
    let (mut uses, mut raised) = (Vec::with_capacity(body.value_count()), Vec::new());
    for parameter in body.parameters() {
        flow.levels[parameter.index()] = levels::of_parameter(module, id, parameter.index());
    }
    // Only a phi comes before some of its operands, and what diverges at once needs no more news.
    for &value in flow.order.iter().flat_map(|&block| &body[block].insts) {
        let mut level = levels::of_instruction(module, body, value, builtins, &flow.scalar_loads);
        let builtin = builtins.called_by(module, body, value);
        if !builtin.is_some_and(levels::is_always_scalar) {
            let operands = || body.operands(value).iter().filter(|it| it.is_local());
            // What is not local stands for the value itself, which has no level yet.
            let place = |it: &Value| select_unpredictable(it.is_local(), *it, value).index();
            level = (body.operands(value).iter())
                .fold(level, |level, it| level.max(flow.levels[place(it)]));
            if level < Level::Divergent {
                uses.extend(operands().map(|operand| (operand.index() as u32, value)));
                if body[value].op == Op::Phi {
                    raised.extend(operands());
                }
            }
        }
        flow.levels[value.index()] = level;
    }
    let (users, homes) = (Groups::new(body.value_count(), &uses), body.homes());
    let mut analysis = Analysis {
        flow,
        body,
        users,
        homes,
        raised,
        place: 0,
        is_stale: true,
        waiting: BinaryHeap::new(),
    };
    analysis.propagate();
    for scan in 0.. {
        if scan == MOST_SCANS {
            analysis.assume_the_worst();
        }
        analysis.scan();
        if !analysis.is_stale {
            break;
        }
    }
    if analysis.flow.is_divergent.contains(&true) {
        mark_escapes(analysis.flow, body, &analysis.homes);
    }
}
