//! Does on whole vectors what was done alike to each scalar that is then put in a vector.
//!
//! From each vector that is built lane by lane, the search follows operands and phis for as long
//! as all lanes do the same. A scalar joins at most one bundle, so the work is linear. Scalars
//! that something else reads stay, and a group of bundles is only made if more goes than comes.

use super::Processor;
use crate::shape::Kind;
use ferrocast_analysis::Loops;
use ferrocast_ir::{
    Block, Body, Build, Cfg, Dominators, Flags, Inst, Intrinsic, Module, Op, Outcome, Rewriter,
    Type, Value,
};
use ferrocast_target::x86::Features;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MOST_LANES: u32 = 16;
const MOST_EDGES: usize = 4;
const NO_BUNDLE: u32 = u32::MAX;

type Lanes = SmallVec<[Value; 4]>;

struct Bundle {
    lanes: Lanes,
    /// Empty if the vector is put together from the scalars.
    operands: SmallVec<[u32; 3]>,
    /// Where its last lane is made.
    block: Block,
    /// Leads to the bundle that stands for its group.
    group: u32,
    /// How many lanes the rewriting has yet to pass.
    waiting: usize,
    vector: Value,
}

struct Search<'a> {
    cpu: Processor,
    module: &'a Module,
    body: &'a Body,
    homes: Vec<Block>,
    loops: Loops,
    bundles: Vec<Bundle>,
    numbers: FxHashMap<Lanes, u32>,
    /// By value, the bundle that computes it.
    owners: Vec<u32>,
}

/// The scalars of a vector whose last lane this insertion fills, after the others in order.
fn built_lanes(module: &Module, body: &Body, mut value: Value) -> Option<Lanes> {
    let count = module
        .types
        .lanes(body[value].ty)
        .filter(|count| (2..=MOST_LANES).contains(count))?;
    let mut lanes = Lanes::new();
    for at in (0..count).rev() {
        (body.is(value, Op::InsertElement)
            && module.as_int(body.operand(value, 2)) == Some(at.into()))
        .then_some(())?;
        lanes.insert(0, body.operand(value, 1));
        value = body.operand(value, 0);
    }
    Some(lanes)
}

/// The one or two vectors that scalars were taken from, and the shuffle of them that has those.
fn as_shuffle(
    module: &Module,
    body: &Body,
    lanes: &[Value],
) -> Option<([Value; 2], SmallVec<[u32; 16]>)> {
    let source = |lane: Value| {
        body.is(lane, Op::ExtractElement)
            .then(|| body.operand(lane, 0))
    };
    let first = source(lanes[0])?;
    let second = lanes
        .iter()
        .filter_map(|&lane| source(lane))
        .find(|&other| other != first)
        .unwrap_or(first);
    let ty = module.type_of(body, first);
    let count = module
        .types
        .lanes(ty)
        .filter(|_| module.type_of(body, second) == ty)?;
    let pick = |&lane: &Value| {
        let side = [first, second]
            .iter()
            .position(|&own| Some(own) == source(lane))?;
        let at = module
            .as_int(body.operand(lane, 1))
            .filter(|&at| at < count.into())?;
        Some(side as u32 * count + at as u32)
    };
    Some((
        [first, second],
        lanes.iter().map(pick).collect::<Option<_>>()?,
    ))
}

impl Search<'_> {
    fn is_lane(&self, value: Value) -> bool {
        matches!(
            self.module.type_of(self.body, value),
            Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE
        )
    }

    fn inputs(&self, value: Value) -> &[Value] {
        if self.body.is(value, Op::Call) {
            self.module.arguments(self.body, value)
        } else {
            self.body.operands(value)
        }
    }

    /// Whether vectors have the instruction, and it cannot trap.
    fn is_cheap(&self, value: Value) -> bool {
        use {Intrinsic::*, Op::*};
        let (inst, inputs) = (self.body[value], self.inputs(value));
        let is_short = |value| self.module.bit_size(self.module.type_of(self.body, value)) <= 32;
        let is_known = match inst.op {
            Phi => return inputs.len() <= 2 * MOST_EDGES && self.is_lane(value),
            Add | Sub | Mul => inst.ty != Type::I1,
            And | Or | Xor | FAdd | FSub | FMul | FDiv | FNeg | FCmp | Select | BitCast => true,
            Op::Trunc | ZExt | SExt | FpExt | FpTrunc => true,
            ICmp => {
                self.module.type_of(self.body, inputs[0]) != Type::I1
                    && (is_short(inputs[0]) || self.cpu.has(Features::SSE42))
            }
            Shl | LShr | AShr => {
                inst.ty != Type::I1 && (inputs[1].is_const() || self.cpu.has(Features::AVX2))
            }
            SiToFp | UiToFp => is_short(inputs[0]),
            FpToSi => is_short(value) && inst.ty != Type::I1,
            Call => self
                .module
                .intrinsic_of(self.body, value)
                .is_some_and(|which| {
                    let is_extreme = matches!(which, SMin | SMax | UMin | UMax)
                        && is_short(value)
                        && inst.ty != Type::I1;
                    which == FMulAdd || is_extreme || self.cpu.has_float_intrinsic(which)
                }),
            _ => false,
        };
        is_known && self.is_lane(value) && inputs.iter().all(|&input| self.is_lane(input))
    }

    fn are_alike(&self, lanes: &[Value]) -> bool {
        let (body, first) = (self.body, lanes[0]);
        let is_like_first = |(at, &lane): (usize, &Value)| {
            let (inst, own) = (body[lane], body[first]);
            (inst.op, inst.ty, inst.detail) == (own.op, own.ty, own.detail)
                && self.homes[lane.index()] == self.homes[first.index()]
                && self.owners[lane.index()] == NO_BUNDLE
                && !lanes[..at].contains(&lane)
                && self.is_cheap(lane)
                && self.module.type_of(body, body.operand(lane, 0))
                    == self.module.type_of(body, body.operand(first, 0))
                && (inst.op != Op::Call || body.callee(lane) == body.callee(first))
        };
        lanes.iter().all(|lane| lane.is_local()) && lanes.iter().enumerate().all(is_like_first)
    }

    /// How well two values would do as neighbours in a bundle.
    fn likeness(&self, x: Value, y: Value) -> u32 {
        match (self.body.get(x), self.body.get(y)) {
            _ if x == y => 3,
            (None, None) => 2,
            (Some(one), Some(other)) if one.op == other.op => {
                1 + u32::from(self.body.operands(x).first() == self.body.operands(y).first())
            }
            _ => 0,
        }
    }

    fn columns(&self, lanes: &[Value]) -> SmallVec<[Lanes; 3]> {
        let (body, op) = (self.body, self.body[lanes[0]].op);
        if op == Op::Phi {
            let column = |(_, from)| {
                lanes
                    .iter()
                    .map(|&phi| {
                        body.incoming_from(phi, from)
                            .expect("a value for each edge")
                    })
                    .collect()
            };
            return body.incoming(lanes[0]).map(column).collect();
        }
        let mut columns: SmallVec<[Lanes; 3]> = (0..self.inputs(lanes[0]).len())
            .map(|at| lanes.iter().map(|&lane| body.operand(lane, at)).collect())
            .collect();
        if let [left, right] = &mut columns[..]
            && op.is_commutative()
        {
            for at in 1..lanes.len() {
                let score = |x, y| self.likeness(left[at - 1], x) + self.likeness(right[at - 1], y);
                if score(right[at], left[at]) > score(left[at], right[at]) {
                    std::mem::swap(&mut left[at], &mut right[at]);
                }
            }
        }
        columns
    }

    fn group_of(&mut self, mut at: u32) -> u32 {
        while self.bundles[at as usize].group != at {
            let above = self.bundles[at as usize].group;
            self.bundles[at as usize].group = self.bundles[above as usize].group;
            at = above;
        }
        at
    }

    fn bundle(&mut self, lanes: Lanes) -> u32 {
        let next = self.bundles.len() as u32;
        let number = *self.numbers.entry(lanes.clone()).or_insert(next);
        if number == next {
            let homes = lanes
                .iter()
                .filter_map(|lane| self.homes.get(lane.index()).copied());
            let block = homes
                .max_by_key(|&block| self.loops.place(block))
                .unwrap_or(self.body.entry());
            self.bundles.push(Bundle {
                waiting: lanes.len(),
                lanes,
                operands: SmallVec::new(),
                block,
                group: next,
                vector: Value::NONE,
            });
        }
        number
    }

    fn grow(&mut self) {
        let mut at = 0;
        while let Some(lanes) = self.bundles.get(at).map(|bundle| bundle.lanes.clone()) {
            if self.are_alike(&lanes) {
                lanes
                    .iter()
                    .for_each(|lane| self.owners[lane.index()] = at as u32);
                for column in self.columns(&lanes) {
                    let is_constant = column.iter().all(|lane| lane.is_const());
                    let operand = self.bundle(column);
                    self.bundles[at].operands.push(operand);
                    let [own, other] = [at as u32, operand].map(|bundle| self.group_of(bundle));
                    if !is_constant {
                        self.bundles[other as usize].group = own;
                    }
                }
            }
            at += 1;
        }
    }

    /// By value, whether a scalar of a bundle is still read once the vectors stand for `seeds`.
    fn survivors(&self, seeds: &[(Value, u32)]) -> Vec<bool> {
        let (body, mut uses, mut is_read) = (
            self.body,
            self.body.use_counts(),
            vec![false; self.owners.len()],
        );
        let mut lose = |operands: &[Value]| {
            operands
                .iter()
                .filter(|operand| operand.is_local())
                .for_each(|operand| uses[operand.index()] = uses[operand.index()].saturating_sub(1))
        };
        let (computed, gathered): (Vec<_>, Vec<_>) = self
            .bundles
            .iter()
            .partition(|bundle| !bundle.operands.is_empty());
        let computed = computed.iter().flat_map(|bundle| &bundle.lanes);
        computed.clone().for_each(|&lane| lose(body.operands(lane)));
        seeds
            .iter()
            .for_each(|seed| lose(&self.bundles[seed.1 as usize].lanes));
        let mut pending: Vec<Value> = computed
            .copied()
            .filter(|lane| uses[lane.index()] > 0)
            .collect();
        pending.extend(gathered.iter().flat_map(|bundle| &bundle.lanes));
        while let Some(value) = pending.pop() {
            if self
                .owners
                .get(value.index())
                .is_some_and(|&owner| owner != NO_BUNDLE)
                && !std::mem::replace(&mut is_read[value.index()], true)
            {
                pending.extend(body.operands(value));
            }
        }
        is_read
    }

    fn weight(&self, block: Block) -> i64 {
        let around =
            std::iter::successors(self.loops.innermost(block), |&id| self.loops[id].parent);
        1 << (3 * around.take(6).count())
    }

    /// By group, roughly how many instructions fewer would run.
    fn savings(&mut self, seeds: &[(Value, u32)]) -> Vec<i64> {
        let (is_read, mut savings) = (self.survivors(seeds), vec![0; self.bundles.len()]);
        for at in 0..self.bundles.len() {
            let group = self.group_of(at as u32) as usize;
            let Bundle {
                lanes,
                operands,
                block,
                ..
            } = &self.bundles[at];
            let count = lanes.len() as i64;
            savings[group] += self.weight(*block)
                * match () {
                    _ if !operands.is_empty() => {
                        let bits = self.module.bit_size(self.body[lanes[0]].ty) * count as u64;
                        lanes.iter().filter(|lane| !is_read[lane.index()]).count() as i64
                            - bits.div_ceil(u64::from(self.cpu.widest) * 8) as i64
                    }
                    _ if lanes.iter().all(|lane| lane.is_const()) => 0,
                    _ if lanes.iter().all(|&lane| lane == lanes[0])
                        || as_shuffle(self.module, self.body, lanes).is_some() =>
                    {
                        -1
                    }
                    _ => -count,
                };
        }
        for &(seed, root) in seeds {
            let group = self.group_of(root) as usize;
            savings[group] += self.weight(self.homes[seed.index()])
                * (self.bundles[root as usize].lanes.len() as i64 - 1);
        }
        savings
    }
}

/// The vector of a bundle. One that is put together from scalars is made when it is first wanted.
fn vector_of(b: &mut Rewriter, bundle: &mut Bundle) -> Value {
    if bundle.vector == Value::NONE {
        let (lanes, ty) = (&bundle.lanes, b.ty(bundle.lanes[0]));
        let ty = b.module.types.vector(ty, lanes.len() as u32);
        bundle.vector = match as_shuffle(b.module, b.body, lanes) {
            Some(([first, second], mask)) => b.shuffle(first, second, &mask),
            None => b.compose(ty, lanes),
        };
    }
    bundle.vector
}

fn compute(b: &mut Rewriter, bundles: &mut [Bundle], at: usize) -> Value {
    let Bundle {
        lanes, operands, ..
    } = &bundles[at];
    let (first, operands) = (lanes[0], operands.clone());
    let flags = lanes
        .iter()
        .fold(Flags(!0), |flags, &lane| flags & b.body[lane].flags);
    let (old, ty) = (
        b.body[first],
        b.module.types.vector(b.body[first].ty, lanes.len() as u32),
    );
    let inst = Inst::new(old.op, ty)
        .with_flags(flags)
        .with_detail(old.detail);
    if old.op == Op::Phi {
        let phi = b.body.create(inst.at(&old), &[]);
        b.placed.push(phi);
        return phi;
    }
    let operands: Lanes = operands
        .iter()
        .map(|&operand| vector_of(b, &mut bundles[operand as usize]))
        .collect();
    match b.module.intrinsic_of(b.body, first) {
        Some(which) => b.intrinsic_with(which, flags, ty, &operands),
        None => b.insert(inst, &operands),
    }
}

/// Gives whether anything changed.
pub fn run(module: &mut Module, body: &mut Body, cpu: Processor) -> bool {
    let is_seed = |&value: &Value| {
        body.is(value, Op::InsertElement)
            && matches!(cpu.kind(module, body[value].ty), Kind::Vector(_))
    };
    let built = body
        .instructions()
        .filter(is_seed)
        .filter_map(|value| Some((value, built_lanes(module, body, value)?)));
    let built: Vec<(Value, Lanes)> = built.collect();
    // Nothing can follow a terminator that has a result.
    let has_result = |&block: &Block| body[body.terminator(block)].op.is_call();
    if built.is_empty() || body.order.iter().any(has_result) {
        return false;
    }
    let cfg = Cfg::new(body);
    let mut search = Search {
        cpu,
        module,
        body,
        homes: body.homes(),
        loops: Loops::new(body, &cfg, &Dominators::new(&cfg)),
        bundles: Vec::new(),
        numbers: FxHashMap::default(),
        owners: vec![NO_BUNDLE; body.value_count()],
    };
    let seeds: Vec<(Value, u32)> = built
        .into_iter()
        .map(|(seed, lanes)| (seed, search.bundle(lanes)))
        .collect();
    search.grow();
    let savings = search.savings(&seeds);
    let is_made: Vec<bool> = (0..savings.len() as u32)
        .map(|at| savings[search.group_of(at) as usize] > 0)
        .collect();
    let Search {
        mut bundles,
        owners,
        ..
    } = search;
    let is_computed = |&(_, root): &(Value, u32)| {
        is_made[root as usize] && !bundles[root as usize].operands.is_empty()
    };
    let seeds: FxHashMap<Value, u32> = seeds.into_iter().filter(is_computed).collect();
    if seeds.is_empty() {
        return false;
    }
    let mut gathered = vec![Vec::new(); body.blocks.len()];
    for (at, bundle) in bundles.iter().enumerate() {
        let is_constant = bundle.lanes.iter().all(|lane| lane.is_const());
        if bundle.operands.is_empty() && (is_made[at] || is_constant) {
            gathered[bundle.block.index()].push(at);
        }
    }
    let mut b = Rewriter::new(module, body);
    b.visit_all(|b, value| {
        if b.body[value].op.is_terminator() {
            gathered[b.block.index()]
                .iter()
                .for_each(|&at| _ = vector_of(b, &mut bundles[at]));
        }
        let at = owners[value.index()] as usize;
        if is_made.get(at) == Some(&true) {
            bundles[at].waiting -= 1;
            if bundles[at].waiting == 0 {
                bundles[at].vector = compute(b, &mut bundles, at);
            }
        }
        seeds.get(&value).map_or(Outcome::Keep, |&root| {
            Outcome::Replace(bundles[root as usize].vector)
        })
    });
    for bundle in bundles.iter().filter(|bundle| !bundle.operands.is_empty()) {
        if b.body.is(bundle.vector, Op::Phi) && b.body.is(bundle.lanes[0], Op::Phi) {
            let edges = b.body.incoming(bundle.lanes[0]).zip(&bundle.operands);
            let operands: Vec<Value> = edges
                .flat_map(|((_, from), &at)| [bundles[at as usize].vector, from.into()])
                .collect();
            b.body.set_operands(bundle.vector, &operands);
        }
    }
    b.finish();
    true
}
