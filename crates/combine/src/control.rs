//! Which edges are taken, what they tell, and the phis at their ends.

use crate::Simplifier;
use ferrocast_analysis::Facts;
use ferrocast_ir::{Attachments, Block, Build, Const, Inst, IntPredicate, MetaKind, Op, Value};

/// How deep into a condition's conjunctions the walk looks.
pub const CONDITION_DEPTH: u32 = 4;

/// Which of a block's edges can be taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Unseen,
    Dead,
    Live,
    /// Its terminator has become a jump; the phis of its old targets have not been told yet.
    Only(Block),
}

impl Simplifier<'_> {
    fn may_take(&self, from: Block, to: Block) -> bool {
        match self.fates[from.index()] {
            Fate::Dead => false,
            Fate::Only(target) => target == to,
            Fate::Unseen | Fate::Live => true,
        }
    }

    /// Gives whether the block can be reached.
    pub(crate) fn enter(&mut self, block: Block) -> bool {
        let predecessors = self.cfg.predecessors(block);
        let mut entries = predecessors
            .iter()
            .filter(|&&from| self.may_take(from, block) && !self.dominators.dominates(block, from));
        let (first, second) = (entries.next().copied(), entries.next());
        match first {
            None if block != self.body.entry() => {
                self.fates[block.index()] = Fate::Dead;
                return false;
            }
            Some(from) if second.is_none() && self.fates[from.index()] == Fate::Live => {
                self.learn_from_edge(from, block)
            }
            _ => {}
        }
        if predecessors.len() > 1 {
            self.memory.join(block);
        }
        self.fates[block.index()] = Fate::Live;
        true
    }

    fn learn_from_edge(&mut self, from: Block, to: Block) {
        let terminator = self.body.terminator(from);
        match (self.body[terminator].op, self.body.operands(terminator)) {
            (Op::Br, &[condition, yes, _]) => {
                self.assume(condition, yes == to.into(), CONDITION_DEPTH)
            }
            (Op::Switch, [selector, _, cases @ ..]) if cases.len() <= 512 => {
                if let Some(case) = cases.chunks(2).find(|case| case[1] == to.into()) {
                    self.assume_comparison(IntPredicate::Eq, *selector, case[0]);
                }
            }
            _ => {}
        }
    }

    fn prune_incoming(&mut self, phi: Value, block: Block) {
        let (fates, mut jumps) = (&self.fates, rustc_hash::FxHashSet::default());
        self.body
            .retain_incoming(phi, |from| match fates[from.index()] {
                Fate::Dead => false,
                Fate::Only(target) => target == block && jumps.insert(from),
                Fate::Unseen | Fate::Live => true,
            });
    }

    /// The one value that a phi has on every edge on which it is not undefined or itself.
    fn only_input(&self, phi: Value) -> Option<Value> {
        let (mut only, mut blank) = (None, None);
        for (input, _) in self.body.incoming(phi).filter(|&(input, _)| input != phi) {
            match self.module.is_undefined(input) {
                true if blank.is_none() || !self.module.is_poison(input) => blank = Some(input),
                true => {}
                false if *only.get_or_insert(input) != input => return None,
                false => {}
            }
        }
        let Some(only) = only else { return blank };
        let home = self.slots.get(only.index()).map(|slot| slot.home);
        let is_elsewhere = home.is_none_or(|home| home.is_some_and(|home| home != self.block));
        // The result of an `invoke` exists on one of its edges only.
        let reaches = || {
            self.is_available(only)
                && self
                    .body
                    .get(only)
                    .is_none_or(|inst| !inst.op.is_terminator())
        };
        let fills = |blank| reaches() && (self.module.is_poison(blank) || self.is_defined(only));
        (is_elsewhere && blank.is_none_or(fills)).then_some(only)
    }

    pub(crate) fn phi(&mut self, phi: Value) -> Option<Value> {
        if self.has_cut_edges {
            self.prune_incoming(phi, self.block);
        }
        self.only_input(phi)
            .or_else(|| self.learn(phi))
            .or_else(|| self.number_value(phi))
    }

    pub(crate) fn branch(&mut self, branch: Value) -> Option<Value> {
        if self.settings.keeps_edges {
            return None;
        }
        let target = match (self.body[branch].op, self.body.operands(branch)) {
            (Op::Br, &[condition, yes, _]) if condition == Const::TRUE.into() => yes,
            (Op::Br, &[condition, yes, no])
                if yes == no
                    || condition == Const::FALSE.into()
                    || self.module.is_undefined(condition) =>
            {
                no
            }
            (Op::Br, &[condition, yes, no])
                if self.body.is(condition, Op::Xor)
                    && self.body.operand(condition, 1) == Const::TRUE.into() =>
            {
                self.set_operand(branch, 0, self.body.operand(condition, 0));
                self.body.operands_mut(branch)[1..].copy_from_slice(&[no, yes]);
                self.drop_weights(branch);
                return None;
            }
            (Op::Switch, [selector, default, cases @ ..])
                if self.module.as_int(*selector).is_some() || cases.is_empty() =>
            {
                cases
                    .chunks(2)
                    .find(|case| case[0] == *selector)
                    .map_or(*default, |case| case[1])
            }
            (Op::Switch, _) => return self.drop_impossible_cases(branch),
            _ => return None,
        };
        let unknown = self.poison(self.ty(self.body.operand(branch, 0)));
        self.set_operand(branch, 0, unknown);
        self.drop_weights(branch);
        self.body.rewrite(
            branch,
            Inst {
                op: Op::Br,
                ..self.body[branch]
            },
            &[target],
        );
        self.fates[self.block.index()] = Fate::Only(target.block());
        self.has_cut_edges = true;
        None
    }

    fn drop_weights(&mut self, branch: Value) {
        let attachments: Attachments = self.body[branch].attachments;
        self.body[branch].attachments = self
            .module
            .metadata
            .retain_attachments(attachments, |kind, _| kind == MetaKind::LOOP);
    }

    /// A case that cannot match goes if it has a block to itself; cleaning the graph does the rest.
    fn drop_impossible_cases(&mut self, switch: Value) -> Option<Value> {
        let selector = self.body.operand(switch, 0);
        let bits = self.lanes_of(selector).integer_bits()?;
        let (facts, mut kept) = (
            self.facts(selector, bits),
            self.body.operands(switch)[..2].to_vec(),
        );
        for case in self.body.operands(switch)[2..].chunks(2) {
            let is_impossible = facts.compare(
                IntPredicate::Eq,
                Facts::constant(self.constant(case[0])?, bits),
                bits,
            ) == Some(false);
            match is_impossible && self.cfg.predecessors(case[1].block()).len() == 1 {
                true => self.fates[case[1].block().index()] = Fate::Dead,
                false => kept.extend(case),
            }
        }
        if kept.len() < self.body.operands(switch).len() {
            self.body.set_operands(switch, &kept);
            self.drop_weights(switch);
            (self.changed, self.has_cut_edges) = (true, true);
        }
        None
    }

    /// Brings up to date the phis that were visited before the sources of some of their edges.
    pub(crate) fn finish_edges(&mut self) {
        for &block in &self.cfg.order {
            if self.fates[block.index()] == Fate::Dead || !self.cfg.has_back_edge(block) {
                continue;
            }
            self.block = block;
            for at in 0..self.body.phis(block).len() {
                let phi = self.body[block].insts[at];
                if self.has_cut_edges {
                    self.prune_incoming(phi, block);
                }
                self.substitution.update(self.body, phi);
                if let Some(only) = self.only_input(phi).filter(|&only| self.is_available(only)) {
                    self.replace(phi, only);
                }
            }
        }
        if self.has_cut_edges {
            self.body.drop_unreachable();
        }
    }
}
