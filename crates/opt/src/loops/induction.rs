//! Induction variables: merges equal ones, and makes new ones in place of multiplications.

use super::{Nest, pointers};
use crate::manager::Function;
use ferrocast_analysis::{LoopId, substitute_and_sweep};
use ferrocast_ir::{Block, Body, Build, Flags, Inst, Op, Rewriter, Substitution, Type, Value};
use rustc_hash::FxHashMap;

/// How many operations may lie between a variable and what is reduced.
const MOST_DEPTH: u32 = 6;
/// Each new variable takes registers throughout the loop.
const MOST_NEW_VARIABLES: usize = 6;

/// A phi to which each iteration adds `step`, by the instruction `next`.
struct Variable {
    start: Value,
    step: Value,
    next: Value,
}

fn variable(body: &Body, phi: Value, [entry, latch]: [Block; 2]) -> Option<Variable> {
    let (start, next) = (
        body.incoming_from(phi, entry)?,
        body.incoming_from(phi, latch)?,
    );
    let step = match *body.is(next, Op::Add).then(|| body.operands(next))? {
        [own, step] | [step, own] if own == phi => step,
        _ => return None,
    };
    Some(Variable { start, step, next })
}

pub fn merge_in(f: &mut Function, nest: &Nest) -> bool {
    let mut substitution = Substitution::default();
    for id in nest.loops.all() {
        let (mut seen, edges) = (FxHashMap::default(), nest.entry_and_latch(id));
        for phi in f.body.phis(nest.loops[id].header).to_vec() {
            if let Some(own) = variable(f.body, phi, edges) {
                let &mut (first, next) =
                    seen.entry((own.start, own.step)).or_insert((phi, own.next));
                if first != phi {
                    f.body[next].flags = f.body[next].flags & f.body[own.next].flags;
                    substitution.replace(phi, first);
                }
            }
        }
    }
    let changed = !substitution.is_empty();
    substitution.apply(f.body);
    pointers::merge_in(f, nest) || changed
}

pub fn merge(f: &mut Function) -> bool {
    Nest::apply(f, merge_in)
}

/// The flag that an operation needs for an extension to pass it; none if nothing extends it.
type Exactness = Flags;

struct Reducer<'r> {
    b: Rewriter<'r>,
    nest: &'r Nest,
    id: LoopId,
    homes: &'r [Block],
    uses: &'r [u32],
    /// Narrower multiplications cost no more than an addition.
    least_costly_width: u32,
}

impl Reducer<'_> {
    fn is_fixed(&self, value: Value) -> bool {
        let home = self.homes.get(value.index());
        value.is_const() || home.is_some_and(|&home| !self.nest.loops.contains(self.id, home))
    }

    fn variable(&self, phi: Value) -> Option<Variable> {
        (self.homes.get(phi.index()) == Some(&self.nest.loops[self.id].header)).then_some(())?;
        variable(self.b.body, phi, self.nest.entry_and_latch(self.id))
            .filter(|own| self.is_fixed(own.step))
    }

    /// How an extension of either kind passes one that is inside it.
    fn through(inst: &Inst, outer: Exactness) -> Option<Exactness> {
        let own = match inst.op == Op::SExt || inst.flags.has(Flags::NNEG) {
            true => Flags::NSW,
            false => Flags::NUW,
        };
        (outer == Flags::NONE || outer == own).then_some(own)
    }

    /// `None` unless the value grows by the same amount in each iteration; else whether a costly
    /// multiplication would go with it.
    fn survey(&self, value: Value, exactness: Exactness, depth: u32) -> Option<bool> {
        if self.is_fixed(value) {
            return Some(false);
        }
        let (inst, operands) = (&self.b.body[value], self.b.body.operands(value));
        if inst.op == Op::Phi {
            return self.b.body[self.variable(value)?.next]
                .flags
                .has(exactness)
                .then_some(false);
        }
        let below =
            |at: usize, exactness| self.survey(operands[at], exactness, depth.checked_sub(1)?);
        let is_costly = match inst.op {
            Op::SExt | Op::ZExt => below(0, Self::through(inst, exactness)?)?,
            Op::GetElementPtr if inst.element_type() == Type::I8 && operands.len() == 2 => {
                let space = self.b.module.types.space(inst.ty)?;
                let bits = self.b.module.types.int_bits(self.b.ty(operands[1]))?;
                (bits == self.b.module.layout.pointer(space).index_bits
                    && self.is_fixed(operands[0]))
                .then_some(())?;
                below(1, exactness)?
            }
            _ if !inst.flags.has(exactness) => return None,
            Op::Add | Op::Sub => below(0, exactness)? | below(1, exactness)?,
            Op::Shl => {
                let places = self.b.module.as_int(operands[1])?;
                (places < self.b.width(inst.ty).into()).then_some(())?;
                below(0, exactness)?
            }
            Op::Mul => {
                let factor = (0..2).rfind(|&at| self.is_fixed(operands[at]))?;
                below(1 - factor, exactness)?
                    || operands[factor].is_local()
                        && self.b.width(inst.ty) >= self.least_costly_width
            }
            _ => return None,
        };
        Some(is_costly && (depth == MOST_DEPTH || self.uses.get(value.index()) == Some(&1)))
    }

    /// The first value and the step of what [`Self::survey`] accepted, as numbers of type `ty`.
    fn solve(&mut self, value: Value, exactness: Exactness, ty: Type) -> [Value; 2] {
        let widen = |b: &mut Rewriter, value| b.resize(value, ty, exactness == Flags::NSW);
        if self.is_fixed(value) {
            return [widen(&mut self.b, value), self.b.int(ty, 0)];
        }
        let (inst, operands) = (self.b.body[value], self.b.operands(value));
        match inst.op {
            Op::Phi => {
                let own = self.variable(value).expect("a surveyed variable");
                [own.start, own.step].map(|part| widen(&mut self.b, part))
            }
            Op::SExt | Op::ZExt => {
                let inner = Self::through(&inst, exactness).expect("a surveyed extension");
                self.solve(operands[0], inner, ty)
            }
            Op::GetElementPtr => {
                let [start, step] = self.solve(operands[1], exactness, ty);
                [self.b.ptr_add(operands[0], start, Flags::NONE), step]
            }
            Op::Add | Op::Sub => {
                let [left, right] = [0, 1].map(|at| self.solve(operands[at], exactness, ty));
                [0, 1].map(|at| self.b.binary(inst.op, left[at], right[at]))
            }
            op => {
                let at = usize::from(self.is_fixed(operands[1]));
                let mut factor =
                    self.b
                        .resize(operands[at], ty, op == Op::Mul && exactness == Flags::NSW);
                // Both results must see the same factor, even if it is `undef`.
                if self.b.module.as_int(factor).is_none() {
                    factor = self.b.unary(Op::Freeze, factor);
                }
                let parts = self.solve(operands[1 - at], exactness, ty);
                parts.map(|part| self.b.binary(op, part, factor))
            }
        }
    }

    fn reduce(&mut self, value: Value) {
        let ([entry, latch], old) = (self.nest.entry_and_latch(self.id), self.b.body[value]);
        let is_address = old.op == Op::GetElementPtr;
        let ty = if is_address {
            self.b.offset_type(old.ty)
        } else {
            old.ty
        };
        let terminator = self.b.resume_before_end(entry);
        let [start, step] = self.solve(value, Flags::NONE, ty);
        self.b.leave(terminator);
        let body = &mut *self.b.body;
        let phi = body.create(Inst::new(Op::Phi, old.ty).at(&old), &[start, entry.into()]);
        body[self.nest.loops[self.id].header].insts.insert(0, phi);
        let next = self.b.at_end(latch, |b| match is_address {
            true => b.ptr_add(phi, step, Flags::NONE),
            false => b.binary(Op::Add, phi, step),
        });
        self.b.body.extend_operands(phi, &[next, latch.into()]);
        self.b.substitution.replace(value, phi);
    }

    /// The largest expressions that are worth a variable, among those of every iteration.
    fn choose(&self) -> Vec<Value> {
        let (body, [_, latch]) = (&*self.b.body, self.nest.entry_and_latch(self.id));
        let (mut chosen, mut covered) = (Vec::new(), Vec::new());
        let blocks = self.nest.loops.blocks(self.id).iter().rev();
        let certain = blocks.filter(|&&block| self.nest.dominators.dominates(block, latch));
        for &value in certain.flat_map(|&block| body[block].insts.iter().rev()) {
            let is_covered = covered.contains(&value);
            let is_chosen = !is_covered
                && matches!(body[value].op, Op::Add | Op::Mul | Op::GetElementPtr)
                && !self.b.module.types.is_vector(body[value].ty)
                && self.survey(value, Flags::NONE, MOST_DEPTH) == Some(true);
            if is_covered || is_chosen {
                let dies =
                    |own: &&Value| self.uses.get(own.index()) == Some(&1) && !self.is_fixed(**own);
                covered.extend(body.operands(value).iter().filter(dies));
            }
            chosen.extend(is_chosen.then_some(value));
            if chosen.len() == MOST_NEW_VARIABLES {
                break;
            }
        }
        chosen
    }
}

pub fn reduce_in(f: &mut Function, nest: &Nest) -> bool {
    let (homes, uses) = (f.body.homes(), f.body.use_counts());
    let mut reducer = Reducer {
        least_costly_width: if f.knowledge.arch.is_gpu() { 64 } else { 0 },
        b: Rewriter::new(f.module, f.body),
        id: LoopId(0),
        homes: &homes,
        uses: &uses,
        nest,
    };
    for id in nest.loops.all().filter(|&id| nest.loops[id].is_innermost) {
        reducer.id = id;
        reducer
            .choose()
            .into_iter()
            .for_each(|value| reducer.reduce(value));
    }
    let substitution = reducer.b.substitution;
    let changed = !substitution.is_empty();
    if changed {
        substitute_and_sweep(f.module, f.body, f.knowledge, substitution);
    }
    changed
}

pub fn reduce(f: &mut Function) -> bool {
    Nest::apply(f, reduce_in)
}
