//! Labels, branches and switches.

use super::Writer;
use super::operand::{Class, Operand};
use super::phis::Copies;
use ferrocast_analysis::UnrollHint;
use ferrocast_ir::{Block, Intrinsic, Op, Value, low_mask};
use rustc_hash::FxHashMap;

/// So few cases are tested one by one.
const LONGEST_CHAIN: usize = 3;
/// A table of branch targets has at most this many entries for each case.
const MOST_ENTRIES_PER_CASE: u64 = 8;

impl Writer<'_> {
    pub(super) fn new_label(&mut self) -> Operand {
        self.label_count += 1;
        Operand::Label(self.label_count - 1)
    }

    pub(super) fn place_label(&mut self, label: Operand) {
        self.print(label);
        self.out.put(":\n");
    }

    pub(super) fn start_block(&mut self, block: Block) {
        self.unpacked = None;
        if block != self.body.entry() {
            self.place_label(Operand::Label(block.0));
        }
        let forbids = |&from: &Block| {
            UnrollHint::of(self.module, &self.body[self.body.terminator(from)]) == UnrollHint::Never
        };
        if let Some(id) = self.plan.loops.headed_by(block)
            && self.plan.loops.entries_and_latches(&self.plan.cfg, id)[1]
                .iter()
                .any(forbids)
        {
            self.out.put("\t.pragma \"nounroll\";\n");
        }
    }

    fn follows(&self, from: Block, to: Block) -> bool {
        self.plan.loops.place(to) == self.plan.loops.place(from) + 1
    }

    fn jump(&mut self, label: Operand) {
        self.emit(&["bra.uni"], &[label]);
    }

    fn branch_if(&mut self, condition: Operand, is_negated: bool, label: Operand) {
        self.out.put(if is_negated { "\t@!" } else { "\t@" });
        self.print(condition);
        self.out.put(" bra");
        self.finish_line(&[label]);
    }

    fn take_last_edge(&mut self, from: Block, to: Block, copies: Copies) {
        self.copy(copies);
        if !self.follows(from, to) {
            self.jump(Operand::Label(to.0));
        }
    }

    pub(super) fn terminator(&mut self, block: Block, value: Value) {
        match (self.body[value].op, self.body.operands(value)) {
            (Op::Ret, _) => self.emit(&["ret"], &[]),
            (Op::Br, &[condition, yes, no]) if yes != no => {
                self.branch(block, condition, [yes.block(), no.block()])
            }
            (Op::Br, &[.., to]) => {
                let copies = self.copies(block, to.block());
                self.take_last_edge(block, to.block(), copies);
            }
            (Op::Switch, operands) => self.switch(block, operands),
            // The assembler takes `trap` to fall through, which would join unrelated paths.
            (Op::Unreachable, _) => {
                let before = self.body[block].insts.iter().rev().nth(1);
                if before.and_then(|&call| self.module.intrinsic_of(self.body, call))
                    != Some(Intrinsic::Trap)
                {
                    self.emit(&["trap"], &[]);
                }
                self.emit(&["exit"], &[]);
            }
            (op, _) => self.refuse(format!("PTX has no `{}`", op.name())),
        }
    }

    fn branch(&mut self, from: Block, condition: Value, targets: [Block; 2]) {
        let condition = self.register(condition);
        let mut edges = targets.map(|to| (to, self.copies(from, to)));
        let early = self.start_webs_early(from, &mut edges);
        let end = self.plan.position(self.body.terminator(from));
        for side in 0..2 {
            let is_contested = |target| edges[1 - side].1.iter().any(|copy| copy.0 == target);
            let is_idle = |target| {
                self.webs.is_idle(target, end)
                    && !is_contested(target)
                    && !early.contains_key(&target)
            };
            let is_free =
                |target| target != condition && (!self.webs.owns(target) || is_idle(target));
            let (to, copies) = &edges[side];
            let is_harmless = !copies.is_empty() && copies.iter().all(|copy| is_free(copy.0));
            if is_harmless
                && !self.follows(from, *to)
                && self.plan.copies_early(self.body, from, *to)
            {
                self.copy(std::mem::take(&mut edges[side].1));
            }
        }
        let is_negated = match (edges[0].1.is_empty(), edges[1].1.is_empty()) {
            (first, second) if first != second => second,
            (is_direct, _) => self.follows(from, targets[0]) == is_direct,
        };
        if is_negated {
            edges.reverse();
        }
        let [(taken, taken_copies), (other, other_copies)] = edges;
        if taken_copies.is_empty() {
            self.branch_if(condition.into(), is_negated, Operand::Label(taken.0));
            return self.take_last_edge(from, other, other_copies);
        }
        let detour = self.new_label();
        self.branch_if(condition.into(), is_negated, detour);
        self.copy(other_copies);
        self.jump(Operand::Label(other.0));
        self.place_label(detour);
        self.take_last_edge(from, taken, taken_copies);
    }

    fn switch(&mut self, from: Block, operands: &[Value]) {
        let (mut labels, mut detours) = (FxHashMap::default(), Vec::new());
        for to in self.body.distinct_successors(from) {
            let copies = self.copies(from, to);
            let label = if copies.is_empty() {
                Operand::Label(to.0)
            } else {
                self.new_label()
            };
            labels.insert(to, label);
            if !copies.is_empty() {
                detours.push((label, to, copies));
            }
        }
        let (class, selector) = (
            self.class_of(operands[0]),
            self.extended(operands[0], false),
        );
        let selector = self.in_register(selector, class).into();
        let case = |pair: &[Value]| {
            (
                self.module.as_int(pair[0]).unwrap_or(0) as u64,
                labels[&pair[1].block()],
            )
        };
        let mut cases: Vec<(u64, Operand)> = operands[2..].chunks(2).map(case).collect();
        cases.sort_unstable_by_key(|case| case.0);
        let mut pending = vec![(None, &cases[..])];
        let default = labels[&operands[1].block()];
        while let Some((label, cases)) = pending.pop() {
            if let Some(label) = label {
                self.place_label(label);
            }
            let test = |this: &mut Self, name, number: u64, label| {
                let sources = [
                    selector,
                    this.reclass(Operand::Integer(number as i64), class),
                ];
                let holds = this.compute(Class::Predicate, &[name, class.integer(false)], &sources);
                this.branch_if(holds, false, label);
            };
            if cases.len() <= LONGEST_CHAIN {
                cases
                    .iter()
                    .for_each(|&(number, label)| test(self, "setp.eq", number, label));
                self.jump(default);
            } else if self.unit.chip.ptx >= 60
                && cases[cases.len() - 1].0 - cases[0].0
                    < cases.len() as u64 * MOST_ENTRIES_PER_CASE
            {
                self.table(selector, class, cases, default);
            } else {
                let ((low, high), label) = (cases.split_at(cases.len() / 2), self.new_label());
                test(self, "setp.ge", high[0].0, label);
                pending.extend([(Some(label), high), (None, low)]);
            }
        }
        for (label, to, copies) in detours {
            self.place_label(label);
            self.copy(copies);
            self.jump(Operand::Label(to.0));
        }
    }

    fn table(
        &mut self,
        mut index: Operand,
        class: Class,
        cases: &[(u64, Operand)],
        default: Operand,
    ) {
        let (first, last) = (cases[0].0, cases[cases.len() - 1].0);
        if first != 0 {
            let first = self.reclass(Operand::Integer(first as i64), class);
            index = self.compute(class, &["sub", class.integer(true)], &[index, first]);
        }
        let greatest = Operand::Integer(((last - first) & low_mask(class.width()) as u64) as i64);
        let is_outside = self.compute(
            Class::Predicate,
            &["setp.gt", class.integer(false)],
            &[index, greatest],
        );
        self.branch_if(is_outside, false, default);
        let mut targets = vec![default; (last - first) as usize + 1];
        for &(number, label) in cases {
            targets[(number - first) as usize] = label;
        }
        let (index, table) = (self.reclass(index, Class::B32), self.new_label());
        self.print(table);
        self.out.put(": .branchtargets");
        self.finish_line(&targets);
        self.emit(&["brx.idx"], &[index, table]);
    }
}
