//! Cleans the control-flow graph: merges blocks, and turns short branches into selects.

mod cases;
mod hoist;
mod sink;
mod speculate;
mod switches;
pub mod undefined;

use crate::cost::spend;
use crate::manager::Function;
use ferrocast_analysis::{Effects, substitute_and_sweep};
use ferrocast_ir::{
    Block, Body, Build, Cfg, Const, Inst, MetaKind, Module, Op, Substitution, TailKind, Type, Value,
};
use smallvec::SmallVec;

/// How often each block may be looked at, on average.
const VISITS_PER_BLOCK: usize = 12;
/// Looking at an edge costs as much as its target has predecessors. Where those are more than
/// `WIDE`, they come out of one budget.
const WIDE: usize = 64;
const WIDE_BUDGET: usize = 1 << 18;
/// The same for merging a block into the one before, which only renames its edges.
const RENAMING_BUDGET: usize = 1 << 22;

struct Cleaner<'f, 'a> {
    f: &'f mut Function<'a>,
    /// One entry for each edge. A block that has none, but for the entry, is gone.
    predecessors: Vec<SmallVec<[Block; 2]>>,
    is_header: Vec<bool>,
    /// Never too low.
    uses: Vec<u32>,
    substitution: Substitution,
    pending: Vec<Block>,
    renaming_budget: usize,
    /// Where [`Build`] puts instructions: before this block's terminator.
    block: Block,
}

impl Build for Cleaner<'_, '_> {
    fn parts(&self) -> (&Module, &Body) {
        (self.f.module, self.f.body)
    }

    fn module_mut(&mut self) -> &mut Module {
        self.f.module
    }

    fn insert(&mut self, inst: Inst, operands: &[Value]) -> Value {
        if let Some(constant) = self.f.module.fold(&inst, operands) {
            return constant.into();
        }
        let value = self.f.body.create(
            inst.at(&self.f.body[self.f.body.terminator(self.block)]),
            operands,
        );
        self.f.body.insert_before_terminator(self.block, value);
        operands
            .iter()
            .for_each(|&operand| self.add_uses(operand, 1));
        value
    }
}

/// Leaves one block that returns, so that branches to several can be merged.
fn unify_returns(module: &Module, body: &mut Body) -> bool {
    let is_tail_call = |&value: &Value| {
        body[value].op == Op::Call
            && (module.call_site(&body[value]).tail == TailKind::MustTail
                || body.operands(value).len() > module.arguments(body, value).len() + 1)
    };
    let returns = |&block: &Block| {
        body[body.terminator(block)].op == Op::Ret
            && !body[block].insts.iter().rev().take(3).any(is_tail_call)
    };
    let blocks: Vec<Block> = body.order.iter().copied().filter(returns).collect();
    let [first, _, ..] = blocks[..] else {
        return false;
    };
    let (exit, ret, mut inputs) = (
        body.append_block(),
        body[body.terminator(first)],
        Vec::new(),
    );
    for block in blocks {
        let terminator = body.terminator(block);
        inputs.extend(
            body.operands(terminator)
                .iter()
                .flat_map(|&result| [result, block.into()]),
        );
        body.rewrite(
            terminator,
            Inst::new(Op::Br, Type::VOID).at(&body[terminator]),
            &[exit.into()],
        );
    }
    let result = inputs.first().map(|&result| {
        body.append(
            exit,
            Inst::new(Op::Phi, module.type_of(body, result)).at(&ret),
            &inputs,
        )
    });
    body.append(exit, ret, result.as_slice());
    true
}

pub fn run(f: &mut Function) -> bool {
    if f.body.order.len() == 1 || !f.has_plain_edges() {
        return false;
    }
    let mut changed = unify_returns(f.module, f.body);
    let cfg = Cfg::new(f.body);
    changed |= f.body.remove_unreachable(&cfg);
    let blocks = (0..f.body.blocks.len() as u32).map(Block);
    let mut cleaner = Cleaner {
        predecessors: blocks
            .clone()
            .map(|block| cfg.predecessors(block).into())
            .collect(),
        is_header: blocks.map(|block| cfg.has_back_edge(block)).collect(),
        uses: f.body.use_counts(),
        substitution: Substitution::default(),
        pending: cfg.order.iter().rev().copied().collect(),
        renaming_budget: RENAMING_BUDGET,
        block: f.body.entry(),
        f,
    };
    let (mut has_cleaned, mut budget) = (false, WIDE_BUDGET);
    for _ in 0..VISITS_PER_BLOCK * cfg.order.len() {
        let Some(block) = cleaner.pending.pop() else {
            break;
        };
        if cleaner.is_alive(block)
            && spend(&mut budget, cleaner.edge_cost(block))
            && cleaner.improve(block)
        {
            has_cleaned = true;
            cleaner.revisit_predecessors(block);
            cleaner.pending.push(block);
        }
    }
    if has_cleaned {
        let substitution = cleaner.substitution;
        f.body.drop_unreachable();
        substitute_and_sweep(f.module, f.body, f.knowledge, substitution);
    }
    changed || has_cleaned
}

impl Cleaner<'_, '_> {
    fn is_alive(&self, block: Block) -> bool {
        block == self.f.body.entry() || !self.predecessors[block.index()].is_empty()
    }

    fn edge_cost(&self, block: Block) -> usize {
        let widths = self
            .f
            .body
            .successors(block)
            .map(|next| self.predecessors[next.index()].len());
        widths.max().filter(|&width| width > WIDE).unwrap_or(0)
    }

    fn revisit_predecessors(&mut self, block: Block) {
        let predecessors = &self.predecessors[block.index()];
        if predecessors.len() <= 2 {
            self.pending.extend(predecessors);
        }
    }

    fn improve(&mut self, block: Block) -> bool {
        self.block = block;
        let terminator = self.f.body.terminator(block);
        self.substitution.update(self.f.body, terminator);
        match (self.f.body[terminator].op, self.f.body.operands(terminator)) {
            (Op::Br, &[to]) => {
                self.absorb(block, to.block())
                    || self.bypass(block, to.block())
                    || self.sink_common(to.block()).is_some()
            }
            (Op::Br, &[condition, yes, no])
                if condition.is_const() && self.f.module.as_int(condition).is_some()
                    || yes == no =>
            {
                self.keep_only_edge(
                    block,
                    Some(
                        if condition == Const::TRUE.into() {
                            yes
                        } else {
                            no
                        }
                        .block(),
                    ),
                );
                true
            }
            (Op::Br, &[condition, yes, no]) => {
                let sides = [yes.block(), no.block()];
                self.hoist_common(block)
                    || self.gather_cases(block).is_some()
                    || self.make_selects(block, condition, sides)
                    || self.join_conditions(block, condition, sides)
            }
            (Op::Switch, _) => {
                self.improve_switch(block, terminator)
                    || self.hoist_common(block)
                    || self.gather_cases(block).is_some()
            }
            (Op::Unreachable, _) => self.avoid(block),
            _ => false,
        }
    }

    fn add_uses(&mut self, value: Value, count: u32) {
        if let Some(uses) = self.uses.get_mut(value.index()) {
            *uses = uses.saturating_add(count);
        }
    }

    fn uses_of(&self, value: Value) -> u32 {
        self.uses.get(value.index()).copied().unwrap_or(u32::MAX)
    }

    fn replace(&mut self, old: Value, new: Value) {
        let new = self.substitution.resolve(new);
        // Only a cycle that the entry no longer reaches can define a value by itself.
        let new = if new == old {
            self.poison(self.ty(old))
        } else {
            new
        };
        self.add_uses(new, self.uses_of(old).saturating_sub(1));
        self.substitution.replace(old, new);
    }

    fn has_only_predecessor(&self, block: Block, from: Block) -> bool {
        self.predecessors[block.index()][..] == [from] && block != from
    }

    fn input(&mut self, phi: Value, from: Block) -> Value {
        self.substitution.resolve(
            self.f
                .body
                .incoming_from(phi, from)
                .expect("an entry for each edge"),
        )
    }

    fn drop_single_phis(&mut self, block: Block) {
        let count = self.f.body.phis(block).len();
        for phi in Vec::from_iter(self.f.body[block].insts.drain(..count)) {
            self.replace(phi, self.f.body.operand(phi, 0));
        }
    }

    /// Leaves `kept` edges from `from` to `to` in the lists and phis; the terminator is not changed.
    fn limit_edges(&mut self, from: Block, to: Block, kept: usize) {
        let mut pending = vec![(from, to, kept)];
        while let Some((from, to, kept)) = pending.pop() {
            let (was_alive, mut seen) = (self.is_alive(to), 0);
            self.predecessors[to.index()].retain(|&mut source| {
                seen += usize::from(source == from);
                source != from || seen <= kept
            });
            self.f.body.limit_incoming(to, from, kept);
            if self.is_alive(to) {
                self.revisit_predecessors(to);
            } else if was_alive {
                pending.extend(
                    self.f
                        .body
                        .distinct_successors(to)
                        .into_iter()
                        .map(|next| (to, next, 0)),
                );
            }
        }
    }

    /// Replaces a terminator by a jump to one of its targets, or by `unreachable`.
    fn keep_only_edge(&mut self, block: Block, target: Option<Block>) {
        let (terminator, successors) = (
            self.f.body.terminator(block),
            self.f.body.distinct_successors(block),
        );
        let mut inst = Inst::new(
            if target.is_some() {
                Op::Br
            } else {
                Op::Unreachable
            },
            Type::VOID,
        )
        .at(&self.f.body[terminator]);
        if target.is_some() {
            inst.attachments = self
                .f
                .module
                .metadata
                .retain_attachments(self.f.body[terminator].attachments, |kind, _| {
                    kind == MetaKind::LOOP
                });
        }
        self.f
            .body
            .rewrite(terminator, inst, target.map(Value::from).as_slice());
        for next in successors {
            self.limit_edges(block, next, usize::from(Some(next) == target));
        }
    }

    fn absorb(&mut self, block: Block, next: Block) -> bool {
        if !self.has_only_predecessor(next, block) {
            return false;
        }
        let cost = self.edge_cost(next);
        if !spend(&mut self.renaming_budget, cost) {
            return false;
        }
        self.drop_single_phis(next);
        self.f.body[block].insts.pop();
        let moved = std::mem::take(&mut self.f.body[next].insts);
        self.f.body[block].insts.extend(moved);
        self.predecessors[next.index()].clear();
        for after in self.f.body.distinct_successors(block) {
            self.f.body.rename_predecessor(after, next, block);
            self.predecessors[after.index()]
                .iter_mut()
                .filter(|source| **source == next)
                .for_each(|source| *source = block);
        }
        true
    }

    /// Sends the predecessors of a block that only jumps straight to its target.
    fn bypass(&mut self, block: Block, to: Block) -> bool {
        let body = &*self.f.body;
        let (own, sources) = (body.phis(block), &self.predecessors[block.index()]);
        let is_idle =
            |&value: &Value| body[value].op == Op::DebugRecord || body[value].op.is_terminator();
        // A loop keeps one way in and one way back, which carries its metadata.
        let shapes_loop = self.is_header[block.index()]
            || self.is_header[to.index()]
                && (sources.len() > 1 || !body[body.terminator(block)].attachments.is_none());
        if !body[block].insts[own.len()..].iter().all(is_idle)
            || block == body.entry()
            || block == to
            || shapes_loop
        {
            return false;
        }
        let (own, sources, phis) = (own.to_vec(), sources.clone(), body.phis(to).to_vec());
        let inputs: Vec<Value> = phis.iter().map(|&phi| self.input(phi, block)).collect();
        if own.iter().any(|phi| {
            self.uses_of(*phi) as usize > inputs.iter().filter(|input| *input == phi).count()
        }) {
            return false;
        }
        let through = |this: &mut Self, input: Value, from| {
            if own.contains(&input) {
                this.input(input, from)
            } else {
                input
            }
        };
        let mut moved = SmallVec::<[Block; 4]>::new();
        for &from in &sources {
            let agrees = |this: &mut Self| {
                phis.iter()
                    .zip(&inputs)
                    .all(|(&phi, &input)| this.input(phi, from) == through(this, input, from))
            };
            if phis.is_empty()
                || !self.f.body.successors(from).any(|next| next == to)
                || agrees(self)
            {
                moved.push(from);
            }
        }
        if moved.is_empty() || !own.is_empty() && moved.len() < sources.len() {
            return false;
        }
        for (&phi, &input) in phis.iter().zip(&inputs) {
            let entries: Vec<Value> = moved
                .iter()
                .flat_map(|&from| [through(self, input, from), from.into()])
                .collect();
            entries
                .iter()
                .filter(|_| !own.contains(&input))
                .skip(usize::from(moved.len() == sources.len()))
                .for_each(|&entry| self.add_uses(entry, 1));
            self.f.body.extend_operands(phi, &entries);
        }
        self.predecessors[to.index()].extend(moved.iter().copied());
        for from in moved {
            self.f.body.redirect(from, block, to);
            self.limit_edges(from, block, 0);
            self.pending.push(from);
        }
        true
    }

    /// Cuts the edges into a block that is certain to reach its `unreachable`.
    fn avoid(&mut self, block: Block) -> bool {
        let stops = |&value: &Value| {
            undefined::never_returns(self.f, value)
                || !self.f.body[value].op.is_terminator()
                    && self
                        .f
                        .effects(value)
                        .has_any(Effects::STOPS.with(Effects::OBSERVABLE))
        };
        if self.f.body[block].insts.iter().any(stops) {
            return false;
        }
        let mut changed = false;
        for from in self.predecessors[block.index()].clone() {
            if self.is_alive(from)
                && self.f.body[self.f.body.terminator(from)].op == Op::Br
                && self.f.body.successors(from).any(|next| next == block)
            {
                let other = self.f.body.successors(from).find(|&next| next != block);
                self.keep_only_edge(from, other);
                changed = true;
            }
            self.pending.extend(changed.then_some(from));
        }
        changed
    }
}
