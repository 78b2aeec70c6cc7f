//! The instructions that move lanes.

use crate::Simplifier;
use ferrocast_ir::{Attachments, Build, Inst, Op, POISON_LANE, Value};
use smallvec::SmallVec;

/// How many insertions and shuffles a search for a lane passes.
const MOST_STEPS: usize = 64;

type Mask = SmallVec<[u32; 16]>;

/// Where a lane comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Poison,
    Scalar(Value),
    Lane(Value, u32),
}

impl Simplifier<'_> {
    pub(crate) fn lane_count(&self, vector: Value) -> Option<u32> {
        self.module.types.lanes(self.ty(vector))
    }

    pub(crate) fn lane_index(&self, index: Value) -> Option<u32> {
        self.module
            .as_int(index)
            .map(|index| index.try_into().unwrap_or(POISON_LANE))
    }

    pub(crate) fn source_of(&self, mut vector: Value, mut lane: u32) -> Source {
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
                    // Every lane of a scalable shuffle comes from the first, or is poison.
                    let count = self
                        .lane_count(self.body.operand(vector, 0))
                        .unwrap_or(POISON_LANE);
                    let mask = &self.module.indices[self.body[vector].indices()];
                    lane = *mask.get(lane as usize).unwrap_or(&mask[0]);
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

    pub(crate) fn extract_element(&mut self, value: Value) -> Option<Value> {
        let (ty, vector) = (self.body[value].ty, self.body.operand(value, 0));
        let index = self.lane_index(self.body.operand(value, 1));
        let (count, lane) = (
            self.lane_count(vector),
            self.lane_of_splat(vector).or(index)?,
        );
        (count.is_some() || lane != POISON_LANE).then_some(())?;
        match self.source_of(
            vector,
            if count.is_none_or(|count| lane < count) {
                lane
            } else {
                POISON_LANE
            },
        ) {
            Source::Poison => Some(self.poison(ty)),
            Source::Scalar(scalar) => Some(scalar),
            Source::Lane(source, lane) if source != vector => Some(self.extract_lane(source, lane)),
            Source::Lane(..)
                if self.body.is(vector, Op::BitCast)
                    && let bits @ Some(_) = self.lane_of_bitcast(vector, lane, ty) =>
            {
                bits
            }
            Source::Lane(..) => self.extract_from_operation(value, vector, lane),
        }
    }

    /// A lane that stands for all of a shuffle that repeats one.
    fn lane_of_splat(&self, vector: Value) -> Option<u32> {
        let inst = self
            .body
            .get(vector)
            .filter(|inst| inst.op == Op::ShuffleVector)?;
        let mask = &self.module.indices[inst.indices()];
        let first = mask
            .iter()
            .position(|&lane| lane != POISON_LANE)
            .filter(|_| mask.len() <= MOST_STEPS)?;
        mask.iter()
            .all(|&lane| lane == mask[first] || lane == POISON_LANE)
            .then_some(first as u32)
    }

    /// Computes only the wanted lane, if the operands have theirs at hand.
    fn extract_from_operation(&mut self, value: Value, vector: Value, lane: u32) -> Option<Value> {
        let (ty, inst, mut operands) = (
            self.body[value].ty,
            *self.body.get(vector)?,
            self.operands(vector),
        );

        let is_lanewise = inst.op <= Op::FCmp
            && self
                .lane_count(vector)
                .is_some_and(|count| Some(count) == self.lane_count(operands[0]));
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
                    .filter(|&index| index < self.lane_count(source).unwrap_or(POISON_LANE))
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
        if let cast @ Some(_) = self.insert_before_cast(vector, scalar, index) {
            return cast;
        }
        let lane = self.lane_index(index)?;
        if self.lane_count(vector).is_some_and(|count| lane >= count) {
            return Some(self.poison(self.ty(vector)));
        }
        if self.module.is_poison(scalar)
            || self.origin_of(value, lane) == Source::Lane(vector, lane)
        {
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
        let same = self
            .body
            .is(scalar, Op::ExtractElement)
            .then(|| self.same_lanes(value));
        same.flatten()
            .or_else(|| self.shuffle_for_insertion(value, lane))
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
            _ => return self.cheaper_shuffle(value),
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
