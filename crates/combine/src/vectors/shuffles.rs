//! Finds the cheapest way to gather lanes: by one shuffle, or by moving that before the shuffles,
//! bitcasts and lane-wise operations that make its inputs.

use super::scale_mask;
use crate::Simplifier;
use crate::walk::Operands;
use ferrocast_ir::{Build, Flags, Op, POISON_LANE, Type, Value};
use ferrocast_target::Shape;
use smallvec::SmallVec;

pub const MOST_LANES: u32 = 256;
/// How many gatherings one search looks at.
const MOST_TRIES: u32 = 24;

/// A vector and one of its lanes, which may be [`POISON_LANE`].
type Pick = (Value, u32);
type Sources = SmallVec<[Value; 4]>;

enum Plan {
    Same(Value),
    Shuffle(Sources, Vec<u32>),
    Cast(Box<Plan>, Type),
    Redo(Value, Flags, Vec<Plan>, Type),
}

/// A plan, with the weight of what it adds less that of what it leaves unused.
type Priced = (i32, Plan);

struct Search {
    tries: u32,
    /// The instructions that go if the plan under way is chosen.
    dying: Vec<Value>,
}

/// Machine instructions count first, and those of the IR break ties.
pub fn weight(cost: u32) -> i32 {
    8 * cost as i32 + 1
}

impl Simplifier<'_> {
    pub(crate) fn cheaper_shuffle(&mut self, shuffle: Value) -> Option<Value> {
        let (ty, sources) = (self.body[shuffle].ty, self.body.operands(shuffle));
        let is_worked_on = |source: &Value| {
            self.body.get(*source).is_some_and(|inst| {
                inst.op <= Op::Select || matches!(inst.op, Op::ShuffleVector | Op::Call)
            })
        };
        (sources.iter().any(is_worked_on) && self.shape(ty)?.lanes <= MOST_LANES).then_some(())?;
        let picks: Vec<Pick> = (0..self.shape(ty)?.lanes)
            .map(|lane| self.before_shuffle(shuffle, lane))
            .collect::<Option<_>>()?;
        self.cheapest_shuffle(&picks, ty, &[shuffle], self.weight_of(shuffle)?)
    }

    /// Builds the vector of these lanes in place of `dying`, if that weighs less than `limit`.
    pub(super) fn cheapest_shuffle(
        &mut self,
        picks: &[Pick],
        ty: Type,
        dying: &[Value],
        limit: i32,
    ) -> Option<Value> {
        let mut search = Search {
            tries: MOST_TRIES,
            dying: dying.to_vec(),
        };
        let (price, plan) = self.plan_lanes(&mut search, picks, ty)?;
        (price < limit).then(|| self.carry_out(plan))
    }

    fn before_shuffle(&self, shuffle: Value, lane: u32) -> Option<Pick> {
        let count = self.lane_count(self.body.operand(shuffle, 0))?;
        Some(
            match self.module.indices[self.body[shuffle].indices()].get(lane as usize) {
                None | Some(&POISON_LANE) => (shuffle, POISON_LANE),
                Some(&lane) => (
                    self.body.operand(shuffle, (lane / count) as usize),
                    lane % count,
                ),
            },
        )
    }

    fn weight_of(&self, value: Value) -> Option<i32> {
        let inst = &self.body[value];
        Some(weight(match inst.op {
            Op::BitCast => 0,
            Op::ShuffleVector => self.costs.shuffle(
                self.shape(self.ty(self.body.operand(value, 0)))?,
                &self.module.indices[inst.indices()],
            ),
            _ => self.operation_cost(value, self.shape(inst.ty)?.lanes),
        }))
    }

    /// What an operation would cost with this many lanes, by its widest type.
    fn operation_cost(&self, like: Value, lanes: u32) -> u32 {
        let values = self.body.operands(like).iter().chain([&like]);
        let shapes = values.filter_map(|&value| self.shape(self.ty(value)));
        let is_slow = self.body[like].op.is_division() || self.body[like].op == Op::FRem;
        let cost = |shape| {
            if is_slow {
                8 * lanes
            } else {
                self.costs.operation(Shape { lanes, ..shape })
            }
        };
        shapes.map(cost).max().unwrap_or(lanes)
    }

    fn dies(&self, search: &Search, value: Value) -> bool {
        let operands = search
            .dying
            .iter()
            .flat_map(|&user| self.body.operands(user));
        value.is_local()
            && operands.filter(|&&operand| operand == value).count()
                >= self.use_count(value) as usize
    }

    /// Prices a plan that no longer needs `skipped`.
    fn skipping(
        &mut self,
        search: &mut Search,
        skipped: &[Value],
        plan: impl FnOnce(&mut Self, &mut Search) -> Option<Priced>,
    ) -> Option<Priced> {
        let going: Sources = skipped
            .iter()
            .copied()
            .filter(|&value| !search.dying.contains(&value) && self.dies(search, value))
            .collect();
        let saved: i32 = going
            .iter()
            .map(|&value| self.weight_of(value))
            .sum::<Option<_>>()?;
        search.dying.extend(&going);
        let priced = plan(self, search);
        search.dying.truncate(search.dying.len() - going.len());
        priced.map(|(price, plan)| (price - saved, plan))
    }

    /// The recursion is no deeper than [`MOST_TRIES`].
    fn plan_lanes(&mut self, search: &mut Search, picks: &[Pick], ty: Type) -> Option<Priced> {
        let (mut sources, mut picks) = (Sources::new(), picks.to_vec());
        for (source, lane) in &mut picks {
            if self.module.is_poison(*source) {
                *lane = POISON_LANE;
            } else if *lane != POISON_LANE && !sources.contains(source) {
                sources.push(*source);
            }
        }
        let Some(&first) = sources.first() else {
            return Some((0, Plan::Same(self.poison(ty))));
        };
        let are_alike = sources.len() <= 2
            && sources
                .iter()
                .all(|&source| self.ty(source) == self.ty(first));
        let shape = self
            .shape(self.ty(first))
            .filter(|shape| shape.lanes <= MOST_LANES)?;
        let index = |&(source, lane): &Pick| {
            if lane == POISON_LANE || source == first {
                lane
            } else {
                lane + shape.lanes
            }
        };
        let mask: Vec<u32> = picks.iter().map(index).collect();
        if self.ty(first) == ty
            && (0..)
                .zip(&mask)
                .all(|(at, &lane)| lane == at || lane == POISON_LANE)
        {
            return Some((0, Plan::Same(first)));
        }
        let mut choices = Vec::new();
        if are_alike {
            let is_constant = sources.iter().all(|source| source.is_const());
            let price = if is_constant {
                0
            } else {
                weight(self.costs.shuffle(shape, &mask))
            };
            choices.push((price, Plan::Shuffle(sources.clone(), mask.clone())));
        }
        if let Some(tries) = search.tries.checked_sub(1) {
            search.tries = tries;
            choices.extend(self.before_shuffles(search, &sources, &picks, ty));
            if are_alike && sources.iter().all(|&source| self.dies(search, source)) {
                choices.extend(self.skipping(search, &sources, |this, search| {
                    match this.body[first].op {
                        Op::BitCast => this.before_bitcasts(search, &sources, &mask, ty),
                        _ => this.before_operations(search, &sources, &picks, ty),
                    }
                }));
            }
        }
        choices.into_iter().min_by_key(|choice| choice.0)
    }

    fn before_shuffles(
        &mut self,
        search: &mut Search,
        sources: &[Value],
        picks: &[Pick],
        ty: Type,
    ) -> Option<Priced> {
        let shuffles: Sources = sources
            .iter()
            .copied()
            .filter(|&source| self.body.is(source, Op::ShuffleVector))
            .collect();
        let singles = shuffles.chunks(1).filter(|_| shuffles.len() > 1);
        let sets = [&shuffles[..]]
            .into_iter()
            .filter(|all| !all.is_empty())
            .chain(singles);
        let through = |skipped: &[Value]| {
            let earlier = |&(source, lane): &Pick| {
                if skipped.contains(&source) {
                    self.before_shuffle(source, lane)
                } else {
                    Some((source, lane))
                }
            };
            let picks: Vec<Pick> = picks.iter().map(earlier).collect::<Option<_>>()?;
            self.skipping(search, skipped, |this, search| {
                this.plan_lanes(search, &picks, ty)
            })
        };
        sets.filter_map(through).min_by_key(|choice| choice.0)
    }

    fn before_bitcasts(
        &mut self,
        search: &mut Search,
        sources: &[Value],
        mask: &[u32],
        ty: Type,
    ) -> Option<Priced> {
        let origins: Sources = sources
            .iter()
            .map(|&source| self.bitcast_source(source))
            .collect::<Option<_>>()?;
        let (origin_type, last) = (self.ty(origins[0]), *origins.last()?);
        // A lone bitcast belongs before the shuffle, unless two shuffles can meet.
        (self.ty(last) == origin_type
            && (origins.len() > 1 || self.body.is(last, Op::ShuffleVector)))
        .then_some(())?;
        let shape = self.shape(origin_type)?;
        let mask = scale_mask(mask, self.width(ty), shape.bits)
            .filter(|mask| mask.len() <= MOST_LANES as usize)?;
        let pick = |&lane: &u32| match origins.get((lane / shape.lanes) as usize) {
            Some(&origin) => (origin, lane % shape.lanes),
            None => (last, POISON_LANE),
        };
        let inner = self
            .module
            .types
            .vector(self.module.types.scalar(origin_type), mask.len() as u32);
        let (price, plan) =
            self.plan_lanes(search, &Vec::from_iter(mask.iter().map(pick)), inner)?;
        Some((price + weight(0), Plan::Cast(Box::new(plan), ty)))
    }

    fn before_operations(
        &mut self,
        search: &mut Search,
        sources: &[Value],
        picks: &[Pick],
        ty: Type,
    ) -> Option<Priced> {
        let [first, last] = [sources[0], *sources.last()?];
        let (a, b) = (self.body[first], self.body[last]);
        let [left, right] =
            [first, last].map(|source| self.lanewise_operands(source).map(Operands::from_slice));
        let (left, right) = (left?, right?);
        let is_same = (a.op, a.detail) == (b.op, b.detail)
            && (a.op != Op::Call || self.body.callee(first) == self.body.callee(last));
        let would_trap = a.op.is_division() && picks.iter().any(|pick| pick.1 == POISON_LANE);
        (is_same && !would_trap).then_some(())?;
        let (mut total, mut plans) = (
            weight(self.operation_cost(first, picks.len() as u32)),
            Vec::new(),
        );
        for (at, (&one, &other)) in left.iter().zip(&right).enumerate() {
            (self.ty(one) == self.ty(other)).then_some(())?;
            if !self.module.types.is_vector(self.ty(one)) {
                plans.push((one == other).then_some(Plan::Same(one))?);
                continue;
            }
            let own = self
                .module
                .types
                .with_scalar(ty, self.module.types.scalar(self.ty(one)));
            let pick = |&(source, lane): &Pick| (if source == first { one } else { other }, lane);
            let (price, plan) =
                self.plan_lanes(search, &Vec::from_iter(picks.iter().map(pick)), own)?;
            let is_repeated = left[..at]
                .iter()
                .zip(&right)
                .any(|pair| pair == (&one, &other));
            total += if is_repeated { 0 } else { price };
            plans.push(plan);
        }
        Some((total, Plan::Redo(first, a.flags & b.flags, plans, ty)))
    }

    fn carry_out(&mut self, plan: Plan) -> Value {
        match plan {
            Plan::Same(value) => value,
            Plan::Shuffle(sources, mask) => {
                let blank = self.poison(self.ty(sources[0]));
                self.shuffle(sources[0], sources.get(1).copied().unwrap_or(blank), &mask)
            }
            Plan::Cast(inner, ty) => {
                let inner = self.carry_out(*inner);
                self.cast(Op::BitCast, inner, ty)
            }
            Plan::Redo(like, flags, operands, ty) => {
                let operands: Operands = operands
                    .into_iter()
                    .map(|plan| self.carry_out(plan))
                    .collect();
                self.redo(like, flags, ty, &operands)
            }
        }
    }
}
