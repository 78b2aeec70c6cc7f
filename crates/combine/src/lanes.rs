//! Bitcasts, and the instructions that move lanes.

use crate::Simplifier;
use ferrocast_ir::{Attachments, Build, Inst, Op, POISON_LANE, Value};
use smallvec::SmallVec;

/// How many insertions and shuffles a search for a lane passes.
const MOST_STEPS: usize = 64;

type Mask = SmallVec<[u32; 16]>;

/// Where a lane comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Poison,
    Scalar(Value),
    Lane(Value, u32),
}

impl Simplifier<'_> {
    fn lane_count(&self, vector: Value) -> Option<u32> {
        self.module.types.lanes(self.ty(vector))
    }

    fn lane_index(&self, index: Value) -> Option<u32> {
        self.module
            .as_int(index)
            .map(|index| index.try_into().unwrap_or(POISON_LANE))
    }

    fn source_of(&self, mut vector: Value, mut lane: u32) -> Source {
        for _ in 0..MOST_STEPS {
            match self.body.get(vector).map(|inst| inst.op) {
                _ if lane == POISON_LANE || self.module.is_poison(vector) => return Source::Poison,
                Some(Op::InsertElement) => match self.lane_index(self.body.operand(vector, 2)) {
                    Some(index) if index == lane => {
                        return Source::Scalar(self.body.operand(vector, 1));
                    }
                    Some(_) => vector = self.body.operand(vector, 0),
                    None => break,
                },
                Some(Op::ShuffleVector) => {
                    let Some(count) = self.lane_count(self.body.operand(vector, 0)) else {
                        break;
                    };
                    lane = self.module.indices[self.body[vector].indices()][lane as usize];
                    if lane != POISON_LANE {
                        (vector, lane) = (
                            self.body.operand(vector, (lane / count) as usize),
                            lane % count,
                        );
                    }
                }
                _ => break,
            }
        }
        Source::Lane(vector, lane)
    }

    pub(crate) fn bitcast(&mut self, value: Value) -> Option<Value> {
        let (ty, source) = (self.body[value].ty, self.body.operand(value, 0));
        if self.ty(source) == ty {
            return Some(source);
        }
        if self.body.is(source, Op::BitCast) {
            return Some(self.cast(Op::BitCast, self.body.operand(source, 0), ty));
        }
        match (self.lane_count(source)?, self.source_of(source, 0)) {
            (1, Source::Scalar(only)) => Some(self.cast(Op::BitCast, only, ty)),
            _ => None,
        }
    }

    pub(crate) fn extract_element(&mut self, value: Value) -> Option<Value> {
        let (ty, vector) = (self.body[value].ty, self.body.operand(value, 0));
        let (count, lane) = (
            self.lane_count(vector)?,
            self.lane_index(self.body.operand(value, 1))?,
        );
        match self.source_of(vector, if lane < count { lane } else { POISON_LANE }) {
            Source::Poison => Some(self.poison(ty)),
            Source::Scalar(scalar) => Some(scalar),
            Source::Lane(source, lane) if source != vector => Some(self.extract_lane(source, lane)),
            Source::Lane(..) => self.extract_from_operation(value, vector, lane),
        }
    }

    /// Computes only the wanted lane, if the operands have theirs at hand.
    fn extract_from_operation(&mut self, value: Value, vector: Value, lane: u32) -> Option<Value> {
        let (ty, inst, mut operands) = (
            self.body[value].ty,
            *self.body.get(vector)?,
            self.operands(vector),
        );
        if inst.op == Op::BitCast
            && self.lane_count(vector) == Some(1)
            && !self.module.types.is_vector(self.ty(operands[0]))
        {
            return Some(self.cast(Op::BitCast, operands[0], ty));
        }
        let is_lanewise =
            inst.op <= Op::FCmp && self.lane_count(operands[0]) == self.lane_count(vector);
        if !is_lanewise {
            return None;
        }
        let is_at_hand = |operand: &Value| {
            operand.is_const() || matches!(self.source_of(*operand, lane), Source::Scalar(_))
        };
        let at_hand = operands
            .iter()
            .filter(|operand| is_at_hand(operand))
            .count();
        let is_free = inst.op == Op::BitCast && at_hand == 1;
        (is_free || self.has_one_use(vector) && at_hand + 1 >= operands.len()).then(|| {
            operands
                .iter_mut()
                .for_each(|operand| *operand = self.extract_lane(*operand, lane));
            self.insert(
                Inst {
                    ty,
                    attachments: Attachments::NONE,
                    ..inst
                },
                &operands,
            )
        })
    }

    /// The same as [`Self::source_of`], seeing through extractions too.
    fn origin_of(&self, vector: Value, lane: u32) -> Source {
        match self.source_of(vector, lane) {
            Source::Scalar(scalar) if self.module.is_poison(scalar) => Source::Poison,
            Source::Scalar(scalar) if self.body.is(scalar, Op::ExtractElement) => {
                let (source, index) = (
                    self.body.operand(scalar, 0),
                    self.lane_index(self.body.operand(scalar, 1)),
                );
                index
                    .filter(|&index| Some(index) < self.lane_count(source))
                    .map_or(Source::Scalar(scalar), |index| Source::Lane(source, index))
            }
            source => source,
        }
    }

    /// The vector that `value` equals lane by lane.
    fn same_lanes(&self, value: Value) -> Option<Value> {
        let mut only = None;
        for lane in (0..self
            .lane_count(value)
            .filter(|&count| count as usize <= MOST_STEPS)?)
            .rev()
        {
            match self.origin_of(value, lane) {
                Source::Poison => {}
                Source::Lane(source, index)
                    if index == lane && *only.get_or_insert(source) == source => {}
                _ => return None,
            }
        }
        only.filter(|&only| only != value && self.ty(only) == self.ty(value))
    }

    pub(crate) fn insert_element(&mut self, value: Value) -> Option<Value> {
        let &[vector, scalar, index] = self.body.operands(value) else {
            return None;
        };
        if self.lane_index(index)? >= self.lane_count(vector)? {
            return Some(self.poison(self.ty(vector)));
        }
        if self.module.is_poison(scalar) {
            return Some(vector);
        }
        if self.body.is(vector, Op::InsertElement)
            && self.lane_index(self.body.operand(vector, 2)) == self.lane_index(index)
        {
            return Some(self.insert(
                self.body[value],
                &[self.body.operand(vector, 0), scalar, index],
            ));
        }
        self.body
            .is(scalar, Op::ExtractElement)
            .then(|| self.same_lanes(value))?
    }

    pub(crate) fn shuffle_vector(&mut self, value: Value) -> Option<Value> {
        let (inst, first) = (self.body[value], self.body.operand(value, 0));
        let (count, mask) = (
            self.lane_count(first)?,
            Mask::from_slice(&self.module.indices[inst.indices()]),
        );
        if mask.iter().all(|&lane| lane == POISON_LANE) {
            return Some(self.poison(inst.ty));
        }
        if let Some(same) = self.same_lanes(value) {
            return Some(same);
        }
        let second = self.body.operand(value, 1);
        let reads = |side: u32| {
            mask.iter()
                .any(|&lane| lane != POISON_LANE && lane / count == side)
        };
        let only = match (reads(0), reads(1)) {
            (true, false) if !self.module.is_poison(second) => first,
            (false, true) => second,
            _ if first == second => first,
            _ => return None,
        };
        let (blank, folded): (_, Mask) = (
            self.poison(self.ty(only)),
            mask.iter()
                .map(|&lane| {
                    if lane == POISON_LANE {
                        lane
                    } else {
                        lane % count
                    }
                })
                .collect(),
        );
        (only != blank).then(|| self.shuffle(only, blank, &folded))
    }
}
