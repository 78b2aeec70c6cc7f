//! Turns phis into copies on the edges, and spares the copies that it can.
//!
//! Each phi has a register. It is dead wherever the phi's block does not dominate, so a forward
//! edge may write it at any time; a back edge only after its last use. The register of a web is
//! shared, so it is never lent, and is written early only where it is known to be idle.

use super::Writer;
use super::operand::{Operand, Register};
use ferrocast_analysis::Loops;
use ferrocast_ir::{Block, Body, Cfg, Diagnostic, Dominators, Groups, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A phi's block, the phi, and what it gets on some edge.
type Input = (Block, Value, Value);

pub struct Plan {
    pub cfg: Cfg,
    pub loops: Loops,
    pub uses: Vec<u32>,
    /// In the order in which they are written.
    pub calls: Vec<Value>,
    /// By the source of the edge, in the order in which the targets are laid out.
    inputs: Groups<Input>,
    /// Instructions are numbered in the order in which they are written.
    positions: Vec<u32>,
    /// The last position at which each value, or another name for its register, is read.
    last_uses: Vec<u32>,
}

/// Whether the result may be an operand's register under another name.
pub fn may_alias(op: Op) -> bool {
    op.is_cast() || (Op::Freeze..=Op::InsertValue).contains(&op)
}

impl Plan {
    pub fn new(body: &Body) -> Self {
        let cfg = Cfg::new(body);
        let loops = Loops::new(body, &cfg, &Dominators::new(&cfg));
        let in_order = || loops.layout.iter().flat_map(|&block| &body[block].insts);
        let (mut positions, mut calls) = (vec![0; body.value_count()], Vec::new());
        for (position, value) in (1..).zip(in_order()) {
            positions[value.index()] = position;
            if body[*value].op == Op::Call {
                calls.push(*value);
            }
        }
        let (mut inputs, mut last_uses) = (Vec::new(), vec![0; body.value_count()]);
        let read = |last_uses: &mut [u32], value: Value, position: u32| {
            if let Some(last) = last_uses.get_mut(value.index()) {
                *last = position.max(*last);
            }
        };
        for &block in &loops.layout {
            for &phi in body.phis(block) {
                for (input, from) in body.incoming(phi) {
                    inputs.push((from.0, (block, phi, input)));
                    let position = match loops.innermost(from) {
                        Some(own) if loops[own].header == block => {
                            positions[body.terminator(from).index()]
                        }
                        _ if loops.place(block) > loops.place(from) => positions[phi.index()],
                        _ => u32::MAX,
                    };
                    read(&mut last_uses, input, position);
                }
            }
        }
        if loops.all().len() > 0 {
            for &value in in_order().rev().filter(|&&value| body[value].op != Op::Phi) {
                let inherited = if may_alias(body[value].op) {
                    last_uses[value.index()]
                } else {
                    0
                };
                for &operand in body.operands(value) {
                    read(
                        &mut last_uses,
                        operand,
                        positions[value.index()].max(inherited),
                    );
                }
            }
        }
        Self {
            inputs: Groups::new(body.blocks.len(), &inputs),
            uses: body.use_counts(),
            calls,
            cfg,
            loops,
            positions,
            last_uses,
        }
    }

    /// Zero for a value that is not written.
    pub fn position(&self, value: Value) -> u32 {
        self.positions[value.index()]
    }

    fn inputs(&self, from: Block, to: Block) -> &[Input] {
        let (all, place) = (self.inputs.get(from.index()), self.loops.place(to));
        let rest = &all[all.partition_point(|input| self.loops.place(input.0) < place)..];
        &rest[..rest.partition_point(|input| input.0 == to)]
    }

    /// Whether this is a back edge, and every other way on from its source leaves the loop.
    fn closes_loop(&self, body: &Body, from: Block, to: Block) -> bool {
        self.loops.innermost(from).is_some_and(|own| {
            let is_exit = |next| next == to || !self.loops.contains(own, next);
            self.loops[own].header == to
                && body[body.terminator(from)].op == Op::Br
                && body.successors(from).all(is_exit)
        })
    }

    fn goes_forward_within_loop(&self, from: Block, to: Block) -> bool {
        let stays = self
            .loops
            .innermost(from)
            .is_none_or(|own| self.loops.contains(own, to));
        stays && self.loops.place(to) > self.loops.place(from)
    }

    /// Whether the copies of an edge should be made before it is known that it is taken.
    pub fn copies_early(&self, body: &Body, from: Block, to: Block) -> bool {
        let end = self.positions[body.terminator(from).index()];
        let is_dead = |input: &Input| self.last_uses[input.1.index()] <= end;
        let inputs = self.inputs(from, to);
        self.goes_forward_within_loop(from, to) && inputs.len() <= 2
            || self.closes_loop(body, from, to) && inputs.iter().all(is_dead)
    }
}

pub type Copies = SmallVec<[(Register, Operand); 4]>;

impl Writer<'_> {
    /// Gives each phi a register, and lends it to the inputs that can be computed there.
    pub(super) fn assign_phis(&mut self) -> Result<(), Diagnostic> {
        let (plan, body) = (self.plan, self.body);
        for (place, register) in self.places.iter_mut().zip(self.webs.registers()) {
            *place = register.map(Operand::from);
        }
        for &block in &plan.loops.layout {
            for &phi in body.phis(block) {
                self.result(phi);
                self.check(phi)?;
            }
        }
        for &from in &plan.loops.layout {
            let ends =
                [body[from].insts[0], body.terminator(from)].map(|end| plan.positions[end.index()]);
            for &(to, phi, input) in plan.inputs.get(from.index()) {
                let Some(&position) = plan.positions.get(input.index()) else {
                    continue;
                };
                let is_free = match plan.loops.place(to) > plan.loops.place(from) {
                    true => plan.uses[input.index()] == 1,
                    false => {
                        plan.last_uses[phi.index()] <= position && plan.closes_loop(body, from, to)
                    }
                };
                if is_free
                    && (ends[0]..ends[1]).contains(&position)
                    && self.places[input.index()].is_none()
                    && !self.webs.holds(phi)
                {
                    self.places[input.index()] = self.places[phi.index()];
                }
            }
        }
        Ok(())
    }

    pub(super) fn copies(&mut self, from: Block, to: Block) -> Copies {
        let mut copies = Copies::new();
        for &(_, phi, input) in self.plan.inputs(from, to) {
            if self.module.is_undefined(input) {
                continue;
            }
            let (target, source) = match self.raw(input) {
                literal @ Operand::Integer(_) => (self.register(phi), literal),
                _ => (self.register(phi), self.source(input)),
            };
            if source != target.into() && copies.last() != Some(&(target, source)) {
                copies.push((target, source));
            }
        }
        copies
    }

    /// Puts constants into webs before a branch. On the way around a loop of `wgmma`, `ptxas`
    /// would take them for writes to accumulators in flight. Gives what it has written.
    pub(super) fn start_webs_early(
        &mut self,
        from: Block,
        edges: &mut [(Block, Copies); 2],
    ) -> FxHashMap<Register, Operand> {
        let (end, mut written) = (
            self.plan.position(self.body.terminator(from)),
            FxHashMap::default(),
        );
        for (to, copies) in edges.iter_mut().filter(|edge| !edge.1.is_empty()) {
            let stays = self.plan.goes_forward_within_loop(from, *to);
            copies.retain(|&mut (target, source)| {
                let is_constant = matches!(source, Operand::Integer(_));
                if stays
                    && is_constant
                    && !written.contains_key(&target)
                    && self.webs.is_idle(target, end)
                {
                    self.emit(&["mov", target.0.bits()], &[target.into(), source]);
                    written.insert(target, source);
                }
                written.get(&target) != Some(&source)
            });
        }
        written
    }

    /// Makes the copies as if all at once.
    pub(super) fn copy(&mut self, mut copies: Copies) {
        let mut targets: SmallVec<[Register; 8]> = copies.iter().map(|copy| copy.0).collect();
        targets.sort_unstable();
        for (target, source) in &mut copies {
            if matches!(source, Operand::Register(register) if targets.binary_search(register).is_ok())
            {
                *source = self.compute(target.0, &["mov", target.0.bits()], &[*source]);
            }
        }
        for (target, source) in copies {
            self.emit(&["mov", target.0.bits()], &[target.into(), source]);
        }
    }
}
