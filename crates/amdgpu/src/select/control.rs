//! Branches, gates and phis.
//!
//! A block has the wave's successors and each lane's. Scalar phis follow the first, and vector
//! phis the second.

use super::{Outcome, Selector};
use crate::build::{Builder, EXEC, Term, Word, Words};
use crate::code::{BRANCH, Details, JUMP, Order, RETURN};
use crate::flow::{Flow, Gate, Level, NOWHERE};
use ferrocast_gcn::Op::{self, *};
use ferrocast_ir::{Block, Groups, Op as IrOp, Type, Value};
use ferrocast_mir::{Copies, Edge, Label};
use rustc_hash::FxHashMap;

const MOVE: [Op; 2] = [s_mov_b32, s_mov_b64];

/// One side of a branch: the lanes that ran it, its condition, and what that is on this side.
type Side = (Term, Term, bool);

/// Its tables are by the blocks' places.
pub struct Control {
    pub place: u32,
    labels: Vec<Label>,
    /// Where the wave enters each block: at its gate, if it has one.
    entrances: Vec<Label>,
    /// The gates that each block is the anchor of.
    anchored: Groups<u32>,
    /// The lanes that ran an anchor.
    saved: Vec<Term>,
    /// For a gate that accumulates, its mask is the first part.
    sides: Vec<Side>,
    /// The registers of each phi.
    targets: FxHashMap<Value, Words>,
    /// For each phi and predecessor of a block that has many, the value.
    inputs: FxHashMap<(Value, Block), Value>,
    pub lane_edges: Vec<Label>,
}

impl Control {
    pub fn new(b: &mut Builder, flow: &Flow) -> Self {
        // Blocks are made in the order of their code, so that sweeps read memory in order.
        let function = &mut b.code.function;
        function.blocks.reserve(3 * flow.order.len());
        let make = |&gate: &Gate| {
            let entrance = (gate != Gate::Open).then(|| function.new_block());
            let label = function.new_block();
            (entrance.unwrap_or(label), label)
        };
        let (entrances, labels): (Vec<_>, Vec<_>) = flow.gates.iter().map(make).unzip();
        let anchor = |(place, gate): (u32, &Gate)| match *gate {
            Gate::Restore(anchor) | Gate::Accumulate(anchor) => Some((anchor, place)),
            _ => None,
        };
        let anchors: Vec<_> = (0..).zip(&flow.gates).filter_map(anchor).collect();
        Self {
            place: 0,
            entrances,
            anchored: Groups::new(labels.len(), &anchors),
            saved: vec![Term::FALSE; labels.len()],
            sides: vec![(Term::FALSE, Term::FALSE, true); labels.len()],
            labels,
            targets: FxHashMap::default(),
            inputs: FxHashMap::default(),
            lane_edges: Vec::new(),
        }
    }
}

/// An edge of the IR, with its phis' copies.
struct Way {
    to: u32,
    scalar: Copies,
    vector: Copies,
    /// Whether the copies are still to be made.
    is_put_off: bool,
}

impl Selector<'_> {
    pub(super) fn make_phis(&mut self) {
        for (place, &block) in self.flow.order.iter().enumerate() {
            for &phi in self.body.phis(block) {
                let (ty, is_gated) = (self.body[phi].ty, self.flow.gates[place] != Gate::Open);
                // Lanes that arrive at different times merge their booleans in a vector register.
                let (is_vector, count) = match ty {
                    Type::I1 if is_gated => (true, 1),
                    Type::I1 => (false, self.b.chip.mask_dwords().into()),
                    _ => (
                        self.flow.levels[phi.index()] > Level::Scalar,
                        self.word_count(ty),
                    ),
                };
                let words = self.b.new_words(is_vector, count);
                self.b.code.function[self.control.labels[place]]
                    .phis
                    .extend(words.iter().filter_map(|word| word.reg()));
                if ty == Type::I1 && is_gated {
                    self.b.narrowed(words[0], 1);
                }
                _ = self.define(phi, &words);
                self.control.targets.insert(phi, words);
                if self.body.incoming(phi).len() > 8 {
                    self.control.inputs.extend(
                        self.body
                            .incoming(phi)
                            .map(|(value, from)| ((phi, from), value)),
                    );
                }
            }
        }
    }

    fn end(&mut self, branch: Option<Op>, successors: impl IntoIterator<Item = Edge>) {
        let details = Details {
            index: branch.map_or(0, |op| op as u32),
            order: Order::Fixed,
            ..Details::default()
        };
        self.b
            .append(if branch.is_some() { BRANCH } else { JUMP }, details, &[]);
        self.b.code.function[self.b.block]
            .successors
            .extend(successors);
    }

    fn narrow_to(&mut self, (lanes, condition, wanted): Side) {
        let ops = if wanted {
            [s_and_b32, s_and_b64]
        } else {
            [s_andn2_b32, s_andn2_b64]
        };
        self.b.set_mask(EXEC.into(), ops, &[lanes, condition]);
    }

    fn gate(&mut self, place: usize) {
        self.b.enter(self.control.entrances[place]);
        let (side, waiting) = (self.control.sides[place], self.flow.waiting[place]);
        let insts = &self.body[self.flow.order[place]].insts;
        let ends_wave =
            insts.len() == 1 && self.body[insts[0]].op == IrOp::Ret && self.ends_program();
        match self.flow.gates[place] {
            _ if ends_wave => {}
            Gate::Restore(anchor) => {
                self.b
                    .set_mask(EXEC.into(), MOVE, &[self.control.saved[anchor as usize]])
            }
            Gate::Split => self.narrow_to(side),
            _ => self.b.set_mask(EXEC.into(), MOVE, &[side.0]),
        }
        let inside = Edge::to(self.control.labels[place]);
        if waiting == NOWHERE || matches!(self.flow.gates[place], Gate::Restore(_)) {
            return self.end(None, [inside]);
        }
        self.end(
            Some(s_cbranch_execz),
            [Edge::to(self.control.entrances[waiting as usize]), inside],
        );
    }

    pub(super) fn enter(&mut self, place: u32) {
        let (block, loops) = (self.flow.order[place as usize], &self.flow.loops);
        self.control.place = place;
        if let Some(id) = loops.headed_by(block) {
            self.b
                .before_loop
                .get_or_insert(self.control.labels[place as usize - 1]);
            self.escaping
                .extend(self.flow.is_divergent(id).then(Vec::new));
        } else if loops.innermost(block).is_none() {
            self.b.before_loop = None;
        }
        if self.flow.gates[place as usize] != Gate::Open {
            self.gate(place as usize);
        }
        self.b.enter(self.control.labels[place as usize]);
        let expected = self.body[block].insts.len() * 5 / 4;
        self.b.code.function[self.b.block].insts.reserve(expected);
        for &phi in self.body.phis(block) {
            if self.body[phi].ty == Type::I1
                && let [word @ Word::Vector(_)] = *self.held(phi)
            {
                _ = self.define_stored(phi, &[word]);
            }
        }
    }

    pub(super) fn end_loop(&mut self, place: u32) {
        let (block, loops) = (self.flow.order[place as usize], &self.flow.loops);
        if loops
            .innermost(block)
            .is_some_and(|id| self.flow.is_divergent(id) && loops.blocks(id).last() == Some(&block))
        {
            self.escape();
        }
    }

    /// Puts what the target's phis receive in registers of their banks.
    fn way_to(&mut self, target: Block) -> Way {
        let from = self.flow.order[self.control.place as usize];
        let mut way = Way {
            to: self.flow.place(target),
            scalar: Copies::new(),
            vector: Copies::new(),
            is_put_off: false,
        };
        for &phi in self.body.phis(target) {
            let value = match self.body.incoming(phi).len() {
                ..=8 => self.body.incoming_from(phi, from).expect("a verified phi"),
                _ => self.control.inputs[&(phi, from)],
            };
            let own = self.control.targets[&phi].clone();
            let words = match self.body[phi].ty {
                Type::I1 if !own[0].is_vector() => self.mask(value).words[..].into(),
                // The phi is known to be 0 or 1.
                Type::I1 if self.module.is_undefined(value) => smallvec::smallvec![0.into()],
                Type::I1 => smallvec::smallvec![self.extended(value, false)],
                _ => self.words(value),
            };
            for (own, word) in own
                .into_iter()
                .zip(words)
                .filter(|pair| pair.1 != Word::Undefined)
            {
                let word = if word.reg().is_some() && word.is_vector() == own.is_vector() {
                    word
                } else {
                    self.b.copy(word, own.is_vector())
                };
                let copies = if own.is_vector() {
                    &mut way.vector
                } else {
                    &mut way.scalar
                };
                copies.extend(own.reg().zip(word.reg()));
            }
        }
        way
    }

    /// Saves the lanes, and clears the masks, of the gates that this block is the anchor of.
    fn anchor(&mut self, needs_lanes: bool, targets: &[u32]) {
        let (place, mut needs_lanes) = (self.control.place as usize, needs_lanes);
        for at in 0..self.control.anchored.get(place).len() {
            let gate = self.control.anchored.get(place)[at];
            if let Gate::Accumulate(_) = self.flow.gates[gate as usize] {
                let mask = Term::of(&self.b.new_words(false, self.b.chip.mask_dwords().into()));
                self.control.sides[gate as usize].0 = mask;
                if !targets.contains(&gate) {
                    self.b.set_mask(mask, MOVE, &[Term::FALSE]);
                }
            } else {
                needs_lanes = true;
            }
        }
        if needs_lanes {
            self.control.saved[place] = self.b.active_lanes();
        }
    }

    fn add_lanes(&mut self, gate: u32, lanes: Term) {
        let mask = self.control.sides[gate as usize].0;
        self.b.set_mask(mask, [s_or_b32, s_or_b64], &[mask, lanes]);
    }

    /// Ends a block all of whose lanes go one way.
    fn jump(
        &mut self,
        Way {
            to, scalar, vector, ..
        }: Way,
    ) {
        if let Gate::Accumulate(_) = self.flow.gates[to as usize] {
            self.add_lanes(to, EXEC.into());
        }
        let next = to.min(self.flow.waiting[self.control.place as usize]);
        self.end(
            None,
            [Edge {
                to: self.control.entrances[next as usize],
                copies: scalar,
            }],
        );
        self.lanes_to(self.b.block, self.control.labels[to as usize], vector);
    }

    fn lanes_to(&mut self, from: Label, to: Label, copies: Copies) {
        self.b.code.function[from]
            .lane_successors
            .push(Edge { to, copies });
    }

    fn has_one_way_in(&self, place: u32) -> bool {
        self.flow
            .cfg
            .predecessors(self.flow.order[place as usize])
            .len()
            == 1
    }

    fn branch_together(&mut self, condition: Term, targets: [Block; 2]) {
        // A few moves cost less before the branch than in a block of their own.
        let ways = targets.map(|target| {
            match self.body.phis(target).len() > 4 && !self.has_one_way_in(self.flow.place(target))
            {
                true => Way {
                    to: self.flow.place(target),
                    scalar: Copies::new(),
                    vector: Copies::new(),
                    is_put_off: true,
                },
                false => self.way_to(target),
            }
        });
        self.anchor(false, &[]);
        self.b.mark_uniform(condition);
        self.b.set_condition(condition);
        let here = self.b.block;
        let is_direct = |way: &Way| {
            self.has_one_way_in(way.to) && self.flow.gates[way.to as usize] == Gate::Open
        };
        let direct = [is_direct(&ways[0]), is_direct(&ways[1])];
        let labels = [0, 1].map(|at| {
            if direct[at] {
                self.control.labels[ways[at].to as usize]
            } else {
                self.b.code.function.new_block()
            }
        });
        self.end(Some(s_cbranch_scc1), labels.map(Edge::to));
        labels
            .into_iter()
            .for_each(|label| self.lanes_to(here, label, Copies::new()));
        let mut between: Vec<_> = ways
            .into_iter()
            .zip(labels)
            .zip(direct)
            .filter(|entry| !entry.1)
            .map(|entry| entry.0)
            .collect();
        // A way back stays in its loop, and the way to the next block comes last.
        between.sort_by_key(|(way, _)| (way.to > self.control.place, std::cmp::Reverse(way.to)));
        for (way, label) in between {
            self.b.enter(label);
            let way = if way.is_put_off {
                self.way_to(self.flow.order[way.to as usize])
            } else {
                way
            };
            self.jump(way);
        }
    }

    fn branch_apart(&mut self, condition: Term, ways: [Way; 2]) {
        let (place, here) = (self.control.place, self.b.block);
        let mut sides: Vec<(Way, bool)> = ways.into_iter().zip([true, false]).collect();
        sides.sort_by_key(|side| std::cmp::Reverse(side.0.to));
        let targets = [sides[0].0.to, sides[1].0.to];
        for &(ref way, wanted) in &sides {
            if matches!(self.flow.gates[way.to as usize], Gate::Accumulate(anchor) if anchor != place)
            {
                let lanes = self.b.lanes_where(EXEC.into(), condition, wanted);
                self.add_lanes(way.to, lanes);
            }
        }
        self.anchor(true, &targets);
        let (lanes, mut next) = (
            self.control.saved[place as usize],
            self.flow.waiting[place as usize],
        );
        for (way, wanted) in &sides {
            match self.flow.gates[way.to as usize] {
                Gate::Split => self.control.sides[way.to as usize] = (lanes, condition, *wanted),
                Gate::Accumulate(anchor) if anchor == place => {
                    let ops = if *wanted {
                        [s_and_b32, s_and_b64]
                    } else {
                        [s_andn2_b32, s_andn2_b64]
                    };
                    self.b.set_mask(
                        self.control.sides[way.to as usize].0,
                        ops,
                        &[EXEC.into(), condition],
                    );
                }
                _ => {}
            }
            next = if way.to > place {
                next.min(way.to)
            } else {
                next
            };
        }
        let next = Edge::to(self.control.entrances[next as usize]);
        for (
            Way {
                to, scalar, vector, ..
            },
            wanted,
        ) in sides
        {
            let target = self.control.labels[to as usize];
            if self.has_one_way_in(to) {
                self.lanes_to(here, target, vector);
                continue;
            }
            let between = self.b.code.function.new_block();
            self.end(None, [Edge::to(between)]);
            self.b.enter(between);
            self.narrow_to((lanes, condition, wanted));
            self.lanes_to(here, between, Copies::new());
            self.lanes_to(between, target, vector);
            if to <= place {
                return self.end(
                    Some(s_cbranch_execnz),
                    [
                        Edge {
                            to: target,
                            copies: scalar,
                        },
                        next,
                    ],
                );
            }
            self.control.lane_edges.push(between);
        }
        self.end(None, [next]);
    }

    pub(super) fn branch(&mut self, operands: &[Value], branch: Value) -> Outcome {
        let &[condition, yes, no] = operands else {
            let way = self.way_to(operands[0].block());
            self.anchor(false, &[]);
            self.jump(way);
            return Ok(());
        };
        let (condition, is_inverted) = self.polarity(condition);
        let targets = if is_inverted { [no, yes] } else { [yes, no] }.map(Value::block);
        if self.flow.levels[branch.index()] == Level::Divergent {
            let ways = targets.map(|target| self.way_to(target));
            self.branch_apart(condition, ways);
        } else {
            self.branch_together(condition, targets);
        }
        Ok(())
    }

    /// No lane gets here, so it does not matter what becomes of the others.
    pub(super) fn stop(&mut self) -> Outcome {
        self.b.append(
            RETURN,
            Details {
                index: crate::code::END_WAVE,
                order: Order::Fixed,
                ..Details::default()
            },
            &[],
        );
        Ok(())
    }
}
