//! Branches and switches.

use super::emit::size_of;
use super::values::MOST_SEARCHED;
use super::{Outcome, Selector};
use crate::form::Op;
use crate::inst::{Base, Inst, Memory, cond};
use crate::shape::Kind;
use ferrocast_ir::{Block, Op as Ir, Value};
use ferrocast_mir::{Edge, Label, Reg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A branch on this many joined conditions, or fewer, becomes one branch for each.
const MOST_JOINED: usize = 6;
const FEWEST_IN_TABLE: usize = 4;
/// A table has at most this many entries for each case.
const SPARSEST: u64 = 10;

/// A value of a switch, unsigned, and where it leads.
type Case = (u64, Label);

impl Selector<'_> {
    fn edge(&mut self, to: Block) -> Edge {
        let (body, mut edge) = (self.body, Edge::to(Label(to.0)));
        for &phi in body.phis(to) {
            let value = match body.incoming(phi).len() {
                ..=MOST_SEARCHED => body
                    .incoming_from(phi, self.block)
                    .expect("a value for each edge"),
                _ => self.incoming[&(phi, self.block)],
            };
            let is_any_pattern =
                !matches!(self.kind_of(phi), Kind::Int(1) | Kind::Mask(_) | Kind::List);
            if !(is_any_pattern && self.module.is_undefined(value)) {
                let regs = self.regs(value);
                edge.copies
                    .extend(self.store[self.span(phi)].iter().copied().zip(regs));
            }
        }
        edge
    }

    pub(super) fn jump(&mut self, edge: Edge) {
        self.put(Inst::new(Op::Jump, 0));
        self.code.function[self.label].successors.push(edge);
    }

    pub(super) fn branch(&mut self, holds: u8, yes: Edge, no: Edge) {
        if yes.to == no.to {
            return self.jump(yes);
        }
        self.put(Inst::new(Op::Branch, 0).cond(holds));
        self.code.function[self.label].successors.extend([yes, no]);
    }

    /// The two conditions that a value joins, if it joins them by `and`, or else by `or`.
    fn joined(&mut self, value: Value, is_all: bool) -> Option<[Value; 2]> {
        self.is_private(value).then_some(())?;
        match self.made_by(value, Ir::Select) {
            Some([first, second, no]) if is_all && self.known(no) == Some(0) => {
                Some([first, second])
            }
            Some([first, yes, second]) if !is_all && self.known(yes) == Some(1) => {
                Some([first, second])
            }
            _ => self.made_by(value, if is_all { Ir::And } else { Ir::Or }),
        }
    }

    fn conditional(&mut self, condition: Value, yes: Block, no: Block) {
        let (yes, no) = (self.edge(yes), self.edge(no));
        let is_all = self.joined(condition, true).is_some();
        let mut parts: SmallVec<[Value; MOST_JOINED]> = SmallVec::from_slice(&[condition]);
        let mut at = 0;
        while at < parts.len() && parts.len() < MOST_JOINED {
            match self.joined(parts[at], is_all) {
                Some([first, second]) => {
                    parts[at] = first;
                    parts.insert(at + 1, second);
                }
                None => at += 1,
            }
        }
        let last = parts.pop().expect("a condition");
        for part in parts {
            let (holds, next) = (self.condition(part), self.new_label());
            match is_all {
                true => self.branch(holds, Edge::to(next), no.clone()),
                false => self.branch(holds, yes.clone(), Edge::to(next)),
            }
            self.enter(next);
        }
        let holds = self.condition(last);
        self.branch(holds, yes, no);
    }

    /// `op` is followed by its form with an immediate.
    fn with_number(&mut self, op: Op, size: u8, x: Reg, number: u64) -> Inst {
        let number = if size == 4 {
            (number as i32).into()
        } else {
            number as i64
        };
        match i32::try_from(number) {
            Ok(_) => Inst::new(op.plus(1), size).b(x).imm(number),
            // Not shared, since this block need not dominate the next that wants it.
            Err(_) => Inst::new(op, size)
                .a(x)
                .b(self.def(Inst::new(Op::Number, 8).imm(number))),
        }
    }

    fn leave_if(&mut self, compare: Inst, holds: u8, to: Label, otherwise: Option<Label>) {
        let next = otherwise.unwrap_or_else(|| self.new_label());
        self.put(compare);
        self.branch(holds, Edge::to(to), Edge::to(next));
        if otherwise.is_none() {
            self.enter(next);
        }
    }

    fn jump_table(&mut self, size: u8, mut x: Reg, cases: &[Case], default: Label) {
        let (first, span) = (cases[0].0, cases[cases.len() - 1].0 - cases[0].0);
        if first != 0 {
            let difference = self.with_number(Op::Sub, size, x, first);
            x = self.def(difference);
        }
        let bound = self.with_number(Op::Cmp, size, x, span);
        self.leave_if(bound, cond::ABOVE, default, None);
        let mut labels = vec![default; span as usize + 1];
        cases
            .iter()
            .for_each(|case| labels[(case.0 - first) as usize] = case.1);
        let (successors, mut indices) = (
            &mut self.code.function[self.label].successors,
            FxHashMap::default(),
        );
        let index = |label: Label| {
            *indices.entry(label).or_insert_with(|| {
                successors.push(Edge::to(label));
                successors.len() as u32 - 1
            })
        };
        let entries = labels.into_iter().map(index).collect();
        let table = Memory::at(Base::Table(self.code.tables.len() as u32));
        self.code.tables.push((self.label, entries));
        let start = self.def(Inst::new(Op::Lea, 8).at(table));
        let entry = Memory {
            index: x,
            scale: 2,
            ..Memory::at(Base::Reg(start))
        };
        let distance = self.def(Inst::new(Op::Movsl, 8).at(entry));
        let target = self.two(Op::Sum, 8, distance, start);
        self.put(Inst::new(Op::Table, 8).b(target));
    }

    /// Each level of recursion halves the cases.
    fn search(&mut self, size: u8, x: Reg, cases: &[Case], default: Label) {
        let Some((last, rest)) = cases.split_last() else {
            return self.jump(Edge::to(default));
        };
        if cases.len() < FEWEST_IN_TABLE {
            for (case, otherwise) in rest
                .iter()
                .map(|case| (case, None))
                .chain([(last, Some(default))])
            {
                let compare = self.with_number(Op::Cmp, size, x, case.0);
                self.leave_if(compare, cond::EQUAL, case.1, otherwise);
            }
        } else if last.0 - cases[0].0 < SPARSEST * cases.len() as u64 {
            self.jump_table(size, x, cases, default);
        } else {
            let ((low, high), upper) = (cases.split_at(cases.len() / 2), self.new_label());
            let compare = self.with_number(Op::Cmp, size, x, high[0].0);
            self.leave_if(compare, cond::NOT_BELOW, upper, None);
            self.search(size, x, low, default);
            self.enter(upper);
            self.search(size, x, high, default);
        }
    }

    fn switch(&mut self, operands: &[Value]) {
        let size = size_of(self.bits_of(operands[0]));
        let x = self.extended(operands[0], false, 8);
        // A target's phis get their values in a block of their own, however many cases lead there.
        let (mut landings, mut labels) = (Vec::new(), FxHashMap::default());
        let mut label_of = |this: &mut Self, to: Block| match this.body.phis(to) {
            [] => Label(to.0),
            _ => *labels.entry(to).or_insert_with(|| {
                let label = this.new_label();
                landings.push((label, this.edge(to)));
                label
            }),
        };
        let default = label_of(self, operands[1].block());
        let case = |pair: &[Value]| {
            let number = self.plain_bits(pair[0]).expect("a case is a number");
            (number as u64, label_of(self, pair[1].block()))
        };
        let mut cases: Vec<Case> = operands[2..].chunks(2).map(case).collect();
        cases.sort_unstable();
        self.search(size, x, &cases, default);
        for (label, edge) in landings {
            self.enter(label);
            self.jump(edge);
        }
    }

    pub(super) fn terminator(&mut self, value: Value) -> Outcome {
        let operands = self.body.operands(value);
        match (self.body[value].op, operands) {
            (Ir::Br, &[to]) => {
                let edge = self.edge(to.block());
                self.jump(edge);
            }
            (Ir::Br, &[condition, yes, no]) => self.conditional(condition, yes.block(), no.block()),
            (Ir::Switch, _) => self.switch(operands),
            (Ir::Ret, _) => return self.ret(operands.first().copied()),
            (Ir::Unreachable, _) => {
                // Without it the code would run on into whatever follows.
                let last = self.code.blocks[self.label.index()]
                    .last()
                    .map(|inst| inst.op);
                if !matches!(last, Some(Op::Call | Op::Ud2)) {
                    self.put(Inst::new(Op::Ud2, 0));
                }
                self.put(Inst::new(Op::Stop, 0));
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }
}
