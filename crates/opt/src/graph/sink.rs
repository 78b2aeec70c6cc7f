//! Moves what all ways into a block end with into that block.

use super::Cleaner;
use ferrocast_ir::{Block, Build, Inst, Op, Value};
use smallvec::SmallVec;

const MOST_WAYS: usize = 8;

type PerWay<T> = SmallVec<[T; MOST_WAYS]>;

impl Cleaner<'_, '_> {
    /// The place of the instruction before a block's jump, if it ends in one.
    fn last_step(&self, block: Block) -> Option<usize> {
        let body = &*self.f.body;
        let (&jump, rest) = body[block].insts.split_last()?;
        (body.operands(jump).len() == 1).then_some(())?;
        rest.iter()
            .rposition(|&value| body[value].op != Op::DebugRecord)
    }

    /// Whether an operand may come from a phi without hiding anything from later passes: they
    /// want to see addresses, callees and constant operands.
    fn may_vary(&self, steps: &[Value], at: usize) -> bool {
        let (body, op) = (&*self.f.body, self.f.body[steps[0]].op);
        let (ty, is_stored) = (
            self.ty(body.operand(steps[0], at)),
            op == Op::Store && at == 0,
        );
        let fits = |&step: &Value| {
            let operand = body.operand(step, at);
            self.ty(operand) == ty && (is_stored || operand.is_local())
        };
        let types = &self.f.module.types;
        (is_stored || op.is_binary() || op.is_cast() || op == Op::FNeg)
            && types.space(types.scalar(ty)).is_none()
            && (types.int_bits(types.scalar(ty)).is_some()
                || types.float_format(types.scalar(ty)).is_some())
            && steps.iter().all(fits)
    }

    /// Sinks one instruction, for which at most one operand needs a phi.
    pub(super) fn sink_common(&mut self, join: Block) -> Option<()> {
        let ways = &self.predecessors[join.index()];
        ((2..=MOST_WAYS).contains(&ways.len()) && !self.is_header[join.index()]).then_some(())?;
        let ways = PerWay::from_slice(ways);
        let places: PerWay<usize> = ways
            .iter()
            .map(|&way| self.last_step(way))
            .collect::<Option<_>>()?;
        let steps: PerWay<Value> = (ways.iter().zip(&places))
            .map(|(&way, &at)| self.f.body[way].insts[at])
            .collect();
        let (kept, others) = (steps[0], &steps[1..]);
        others
            .iter()
            .all(|&other| self.are_alike(kept, other))
            .then_some(())?;

        let body = &*self.f.body;
        let varies = |&at: &usize| {
            others
                .iter()
                .any(|&other| body.operand(other, at) != body.operand(kept, at))
        };
        let mut varying = (0..body.operands(kept).len()).filter(varies);
        let (varying, None) = (varying.next(), varying.next()) else {
            return None;
        };
        varying
            .is_none_or(|at| self.may_vary(&steps, at))
            .then_some(())?;

        let uses = self.uses_of(kept);
        (uses <= 1 && others.iter().all(|&other| self.uses_of(other) == uses)).then_some(())?;
        if uses == 1 {
            let place = (0..self.f.body.phis(join).len()).find(|&at| {
                let phi = self.f.body[join].insts[at];
                (ways.iter().zip(&steps)).all(|(&way, &step)| self.input(phi, way) == step)
            })?;
            let phi = self.f.body[join].insts.remove(place);
            self.replace(phi, kept);
        }
        if let Some(at) = varying {
            let body = &mut *self.f.body;
            let inputs: Vec<Value> = (ways.iter().zip(&steps))
                .flat_map(|(&way, &step)| [body.operand(step, at), way.into()])
                .collect();
            let ty = self.f.module.type_of(body, inputs[0]);
            let phi = body.create(Inst::new(Op::Phi, ty).at(&body[kept]), &inputs);
            body[join].insts.insert(0, phi);
            body.operands_mut(kept)[at] = phi;
        }
        for (&way, at) in ways.iter().zip(places) {
            self.f.body[way].insts.remove(at);
        }
        others
            .iter()
            .for_each(|&other| self.merge_into(kept, other));
        let start = self.f.body.phis(join).len();
        self.f.body[join].insts.insert(start, kept);
        self.pending.extend(ways);
        Some(())
    }
}
