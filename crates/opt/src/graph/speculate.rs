//! Runs a few instructions whether or not they are needed, to spare a branch.

use super::Cleaner;
use ferrocast_ir::{Attachments, AttributeKind, Block, Build, Const, Inst, Intrinsic, Op, Value};

/// The most that the sides of a branch, and the selects that replace it, may cost.
const SELECT_BUDGET: usize = 7;
/// The most that the second of two joined conditions may cost.
const CONDITION_BUDGET: usize = 3;
const LOAD_COST: usize = 2;
const MOST_INSTRUCTIONS: usize = 24;

impl Cleaner<'_, '_> {
    /// Whether an instruction only tells something that holds where it stands, and so may be dropped.
    fn is_remark(&self, value: Value) -> bool {
        self.f.body[value].op == Op::DebugRecord
            || self.f.module.intrinsic_of(self.f.body, value) == Some(Intrinsic::Assume)
    }

    /// A sanitizer would report a load that the program never made.
    fn is_safe_load(&self, value: Value) -> bool {
        let (module, attributes) = (&*self.f.module, self.f.module[self.f.id].attributes);
        let sanitizers = [
            AttributeKind::SanitizeAddress,
            AttributeKind::SanitizeHwAddress,
            AttributeKind::SanitizeThread,
        ];
        self.f.body[value].op == Op::Load
            && self
                .f
                .aliasing()
                .is_safe_to_load(module, self.f.body, value)
            && !sanitizers
                .into_iter()
                .any(|kind| module.attributes.has_function(attributes, kind))
    }

    /// What running a block that only `from` leads to costs, without its terminator.
    fn cost_of_side(&self, side: Block, from: Block) -> Option<usize> {
        let (_, insts) = self.f.body[side].insts.split_last()?;
        (self.has_only_predecessor(side, from) && insts.len() <= MOST_INSTRUCTIONS).then_some(())?;
        insts
            .iter()
            .filter(|&&value| self.f.body[value].op != Op::Phi && !self.is_remark(value))
            .map(|&value| {
                self.f
                    .speculation_cost(value)
                    .or_else(|| self.is_safe_load(value).then_some(LOAD_COST))
            })
            .sum()
    }

    fn jump_target(&self, block: Block) -> Option<Block> {
        let terminator = self.f.body.terminator(block);
        self.f
            .body
            .operands(terminator)
            .first()?
            .as_block()
            .filter(|_| self.f.body[terminator].attachments.is_none())
    }

    fn pull_up(&mut self, side: Block, block: Block) {
        self.drop_single_phis(side);
        let end = self.f.body[side].insts.len() - 1;
        for value in Vec::from_iter(self.f.body[side].insts.drain(..end)) {
            if self.is_remark(value) {
                continue;
            }
            let inst = &mut self.f.body[value];
            inst.attachments = (self.f.module.metadata).speculated_attachments(inst.attachments);
            self.f.body.insert_before_terminator(block, value);
        }
    }

    /// The phis of `join` that differ between two edges.
    fn differences(&mut self, join: Block, sources: [Block; 2]) -> Vec<(Value, [Value; 2])> {
        let phis = self.f.body.phis(join).to_vec().into_iter();
        phis.map(|phi| (phi, sources.map(|from| self.input(phi, from))))
            .filter(|(_, [a, b])| a != b)
            .collect()
    }

    fn set_input(&mut self, phi: Value, from: Block, value: Value) {
        let pairs = self.f.body.operands_mut(phi).chunks_mut(2);
        pairs
            .filter(|pair| pair[1] == from.into())
            .for_each(|pair| pair[0] = value);
    }

    pub(super) fn make_selects(
        &mut self,
        block: Block,
        condition: Value,
        sides: [Block; 2],
    ) -> bool {
        let join = match sides.map(|side| self.jump_target(side)) {
            [Some(first), Some(second)] if first == second => first,
            [Some(next), _] if next == sides[1] => next,
            [_, Some(next)] if next == sides[0] => next,
            _ => return false,
        };
        let cost: Option<usize> = sides
            .iter()
            .filter(|&&side| side != join)
            .map(|&side| self.cost_of_side(side, block))
            .sum();
        let Some(cost) = cost.filter(|&cost| cost <= SELECT_BUDGET && join != block) else {
            return false;
        };
        let sources = sides.map(|side| if side == join { block } else { side });
        let differences = self.differences(join, sources);
        if cost + differences.len() > SELECT_BUDGET {
            return false;
        }
        sides
            .into_iter()
            .filter(|&side| side != join)
            .for_each(|side| self.pull_up(side, block));
        for (phi, inputs) in differences {
            let [yes, no] = inputs.map(|input| self.substitution.resolve(input));
            let chosen = self.insert(
                Inst::new(Op::Select, self.ty(phi)).with_flags(self.f.body[phi].flags),
                &[condition, yes, no],
            );
            self.set_input(phi, sources[0], chosen);
        }
        self.keep_only_edge(block, Some(sides[0]));
        true
    }

    /// Two branches in a row that share a target become one.
    pub(super) fn join_conditions(
        &mut self,
        block: Block,
        condition: Value,
        sides: [Block; 2],
    ) -> bool {
        (0..2).any(|inner| {
            self.join_with(block, condition, inner == 0, sides[inner], sides[1 - inner])
                .is_some()
        })
    }

    fn join_with(
        &mut self,
        block: Block,
        condition: Value,
        enters_if: bool,
        inner: Block,
        shared: Block,
    ) -> Option<()> {
        let branch = self.f.body.terminator(inner);
        let &[second, yes, no] = self.f.body.operands(branch) else {
            return None;
        };
        let leaves_if = yes == shared.into();
        (self.f.body[branch].op == Op::Br && leaves_if != (no == shared.into())).then_some(())?;
        let cost = self
            .cost_of_side(inner, block)
            .filter(|&cost| cost <= CONDITION_BUDGET)?;
        // The test that ends a loop stays by itself, where its count can be seen.
        let is_latch = [yes, no]
            .iter()
            .any(|next| self.is_header[next.block().index()]);
        (!is_latch
            && !self.is_header[block.index()]
            && self.f.body[self.f.body.terminator(block)]
                .attachments
                .is_none())
        .then_some(())?;
        let differences = self.differences(shared, [inner, block]);
        (cost + differences.len() <= CONDITION_BUDGET).then_some(())?;
        self.pull_up(inner, block);
        let choose = |this: &mut Self, inside: Value, outside: Value| {
            let [inside, outside] = [inside, outside].map(|value| this.substitution.resolve(value));
            if enters_if {
                this.select(condition, inside, outside)
            } else {
                this.select(condition, outside, inside)
            }
        };
        for (phi, [inside, outside]) in differences {
            let chosen = choose(self, inside, outside);
            self.set_input(phi, inner, chosen);
        }
        self.f.body.operands_mut(branch)[0] = choose(self, second, Const::bool(leaves_if).into());
        self.f.body[branch].attachments = Attachments::NONE;
        self.keep_only_edge(block, Some(inner));
        Some(())
    }
}
