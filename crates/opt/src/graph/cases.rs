//! Gathers the tests of one value against constants into one switch.

use super::Cleaner;
use ferrocast_ir::{Attachments, Block, Const, Inst, IntPredicate, Op, Value};
use smallvec::SmallVec;

/// The most comparisons that are taken from one condition, and cases that are moved to a switch.
const MOST_CASES: usize = 64;

impl Cleaner<'_, '_> {
    fn operand(&mut self, value: Value, at: usize) -> Value {
        self.substitution.resolve(self.f.body.operand(value, at))
    }

    /// If `condition` is `holds` exactly when one value is among some constants, those.
    fn tested_cases(
        &mut self,
        condition: Value,
        holds: bool,
    ) -> Option<(Value, SmallVec<[Value; 8]>)> {
        let (mut pending, mut selector) = (SmallVec::<[Value; 8]>::from_slice(&[condition]), None);
        let mut cases = SmallVec::<[Value; 8]>::new();
        let (either, predicate) = if holds {
            (Op::Or, IntPredicate::Eq)
        } else {
            (Op::And, IntPredicate::Ne)
        };
        for _ in 0..2 * MOST_CASES {
            let Some(test) = pending.pop() else {
                // The order of their handles may depend on the number of threads.
                cases.sort_unstable_by_key(|&case| self.f.module.as_int(case));
                cases.dedup();
                return Some((selector?, cases));
            };
            let inst = *self.f.body.get(test)?;
            match inst.op {
                Op::ICmp if inst.int_predicate() == predicate => {
                    let (value, case) = (self.operand(test, 0), self.operand(test, 1));
                    self.f
                        .module
                        .as_int(case)
                        .filter(|_| *selector.get_or_insert(value) == value)?;
                    cases.push(case);
                }
                Op::Select
                    if self.operand(test, 2 - usize::from(holds)) == Const::bool(holds).into() =>
                {
                    pending.extend([0, 1 + usize::from(holds)].map(|at| self.operand(test, at)));
                }
                op if op == either => pending.extend([0, 1].map(|at| self.operand(test, at))),
                _ => return None,
            }
        }
        None
    }

    /// A block's terminator as the operands of a switch.
    fn as_switch(&mut self, block: Block) -> Option<Vec<Value>> {
        let terminator = self.f.body.terminator(block);
        self.substitution.update(self.f.body, terminator);
        match (self.f.body[terminator].op, self.f.body.operands(terminator)) {
            (Op::Switch, operands) => (operands.len() <= 8 * MOST_CASES).then(|| operands.to_vec()),
            (Op::Br, &[condition, yes, no]) => [(true, yes, no), (false, no, yes)]
                .into_iter()
                .find_map(|(holds, target, default)| {
                    let (selector, cases) = self.tested_cases(condition, holds)?;
                    let cases = cases.into_iter().flat_map(|case| [case, target]);
                    Some([selector, default].into_iter().chain(cases).collect())
                }),
            _ => None,
        }
    }

    /// Adds an edge that brings the phis of `to` what the one from `like` does.
    fn add_edge(&mut self, from: Block, like: Block, to: Block) {
        for phi in self.f.body.phis(to).to_vec() {
            let input = self.input(phi, like);
            self.add_uses(input, 1);
            self.f.body.extend_operands(phi, &[input, from.into()]);
        }
        self.predecessors[to.index()].push(from);
    }

    /// Whether `block` can take over the edges of `next`, which does nothing but test.
    fn can_skip(&mut self, block: Block, next: Block) -> bool {
        let (_, tests) = self.f.body[next].insts.split_last().expect("a terminator");
        let is_test = |&value: &Value| {
            matches!(
                self.f.body[value].op,
                Op::ICmp | Op::And | Op::Or | Op::Select
            ) && self.uses_of(value) == 1
        };
        let is_branch_only = |&value: &Value| {
            self.f.body[next]
                .insts
                .iter()
                .any(|&user| self.f.body.operands(user).contains(&value))
        };
        let is_bare = tests.len() <= 8
            && tests
                .iter()
                .all(|test| is_test(test) && is_branch_only(test));
        is_bare
            && self.has_only_predecessor(next, block)
            && self.f.body[self.f.body.terminator(next)]
                .attachments
                .is_none()
            && self.f.body.distinct_successors(next).into_iter().all(|to| {
                !self.f.body.successors(block).any(|own| own == to)
                    || self
                        .f
                        .body
                        .phis(to)
                        .to_vec()
                        .into_iter()
                        .all(|phi| self.input(phi, block) == self.input(phi, next))
            })
    }

    /// A GPU tests cases one by one, so there only what is a switch already grows.
    pub(super) fn gather_cases(&mut self, block: Block) -> Option<()> {
        let terminator = self.f.body.terminator(block);
        let is_switch = self.f.body[terminator].op == Op::Switch;
        (is_switch
            || !self.f.knowledge.arch.is_gpu() && self.f.body[terminator].attachments.is_none())
        .then_some(())?;
        let mut operands = self.as_switch(block)?;
        let (selector, next) = (operands[0], operands[1].block());
        let more = self
            .can_skip(block, next)
            .then(|| self.as_switch(next))
            .flatten();
        let more = more.filter(|more| more[0] == selector && more.len() <= 2 * MOST_CASES);
        let mut added = Vec::new();
        if let Some(more) = &more {
            added.extend(
                more[2..]
                    .chunks(2)
                    .filter(|case| !operands.contains(&case[0]))
                    .flatten(),
            );
            operands[1] = more[1];
        }
        (more.is_some() || !is_switch && operands.len() > 4).then_some(())?;
        for _ in if is_switch {
            0..0
        } else {
            2..operands.len() / 2
        } {
            self.add_edge(block, block, operands[3].block());
        }
        if more.is_some() {
            let targets = added
                .iter()
                .chain([&operands[1]])
                .filter_map(|operand| operand.as_block());
            Vec::from_iter(targets)
                .into_iter()
                .for_each(|to| self.add_edge(block, next, to));
        }
        operands.extend(added);
        self.add_uses(selector, 1);
        let inst = Inst {
            op: Op::Switch,
            attachments: Attachments::NONE,
            ..self.f.body[terminator]
        };
        self.f.body.rewrite(terminator, inst, &operands);
        more.inspect(|_| self.limit_edges(block, next, 0));
        Some(())
    }
}
