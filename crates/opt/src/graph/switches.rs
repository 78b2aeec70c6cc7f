//! Switches with needless cases, and those that a comparison or selects can replace.

use super::Cleaner;
use ferrocast_ir::{Attachments, Block, Build, Inst, IntPredicate, Op, Value};

impl Cleaner<'_, '_> {
    fn is_dead_end(&self, block: Block) -> bool {
        matches!(self.f.body[block].insts[..], [only] if self.f.body[only].op == Op::Unreachable)
    }

    /// Gives a block a terminator that has no edge that the old one lacked.
    fn retarget(&mut self, block: Block, op: Op, operands: &[Value]) {
        let (terminator, old) = (
            self.f.body.terminator(block),
            self.f.body.distinct_successors(block),
        );
        self.f.body.rewrite(
            terminator,
            Inst {
                op,
                attachments: Attachments::NONE,
                ..self.f.body[terminator]
            },
            operands,
        );
        let mut targets: Vec<Block> = self.f.body.successors(block).collect();
        targets.sort_unstable();
        for next in old {
            self.limit_edges(
                block,
                next,
                targets.partition_point(|&target| target <= next)
                    - targets.partition_point(|&target| target < next),
            );
        }
    }

    pub(super) fn improve_switch(&mut self, block: Block, switch: Value) -> bool {
        let operands = self.f.body.operands(switch).to_vec();
        let (selector, mut default, cases) = (operands[0], operands[1], &operands[2..]);
        let target_of = |number: Value| {
            let case = cases.chunks(2).find(|case| case[0] == number);
            self.f
                .module
                .as_int(number)
                .map(|_| case.map_or(default, |case| case[1]))
        };
        if let Some(target) = target_of(selector) {
            self.keep_only_edge(block, Some(target.block()));
            return true;
        }
        if self.f.body.is(selector, Op::Select)
            && let [Some(yes), Some(no)] =
                [1, 2].map(|at| target_of(self.f.body.operand(selector, at)))
        {
            let condition = self.substitution.resolve(self.f.body.operand(selector, 0));
            self.add_uses(condition, 1);
            match yes == no {
                true => self.keep_only_edge(block, Some(yes.block())),
                false => self.retarget(block, Op::Br, &[condition, yes, no]),
            }
            return true;
        }
        let mut targets: Vec<Value> = cases
            .chunks(2)
            .map(|case| case[1])
            .filter(|target| !self.is_dead_end(target.block()))
            .collect();
        targets.sort_unstable();
        if self.is_dead_end(default.block()) {
            default = targets
                .chunk_by(|a, b| a == b)
                .max_by_key(|run| run.len())
                .map_or(default, |run| run[0]);
        }
        let is_needed =
            |case: &&[Value]| case[1] != default && targets.binary_search(&case[1]).is_ok();
        let kept: Vec<Value> = [selector, default]
            .into_iter()
            .chain(cases.chunks(2).filter(is_needed).flatten().copied())
            .collect();
        if kept.len() == 2 {
            self.keep_only_edge(block, Some(default.block()));
        } else if let Some(condition) = self.range_test(selector, &kept[2..]) {
            self.retarget(block, Op::Br, &[condition, kept[3], default]);
        } else if kept.len() < operands.len() {
            self.retarget(block, Op::Switch, &kept);
        } else {
            return false;
        }
        true
    }

    /// The test for cases that have one target and consecutive numbers.
    fn range_test(&mut self, selector: Value, cases: &[Value]) -> Option<Value> {
        if let [only, _] = *cases {
            return Some(self.icmp(IntPredicate::Eq, selector, only));
        }
        let numbers: Option<Vec<i128>> = cases
            .chunks(2)
            .map(|case| {
                self.f
                    .module
                    .as_signed(case[0])
                    .filter(|_| case[1] == cases[1])
            })
            .collect();
        let (least, greatest) = (*numbers.as_ref()?.iter().min()?, *numbers?.iter().max()?);
        (greatest.checked_sub(least)? + 1 == cases.len() as i128 / 2).then(|| {
            let offset = if least == 0 {
                selector
            } else {
                self.binary_imm(Op::Sub, selector, least)
            };
            self.icmp_imm(IntPredicate::Ule, offset, greatest - least)
        })
    }
}
