//! Sums and products of integers of several words, which go through the carry flag.

use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::Inst;
use ferrocast_ir::{Op as Ir, Value};
use ferrocast_mir::Reg;

impl Selector<'_> {
    fn is_zero(&self, word: Reg) -> bool {
        self.zeros_from[word.index()] == 0
    }

    /// `ops` are for the first word and for the others.
    fn carried(&mut self, ops: [Op; 2], x: &[Reg], y: &[Reg]) -> Regs {
        let word = |at: usize| {
            let op = ops[usize::from(at > 0)];
            if self.is_zero(y[at]) {
                self.one_imm(op.plus(1), 8, x[at], 0)
            } else {
                self.two(op, 8, x[at], y[at])
            }
        };
        (0..x.len()).map(word).collect()
    }

    fn double_product(&mut self, x: &[Reg], y: &[Reg]) -> Regs {
        let [low, mut high] = self.in_pair(Inst::new(Op::Mul, 8).b(y[0]), x[0], None);
        for (x, y) in [(x[1], y[0]), (x[0], y[1])] {
            if !self.is_zero(x) && !self.is_zero(y) {
                let crossed = self.two(Op::Imul, 8, x, y);
                high = self.two(Op::Sum, 8, high, crossed);
            }
        }
        Regs::from_slice(&[low, high])
    }

    pub(super) fn wide_arithmetic(&mut self, value: Value) -> Outcome {
        let [x, y] = [0, 1].map(|at| self.regs(self.body.operand(value, at)));
        let regs = match self.body[value].op {
            Ir::Add if self.is_zero(x[x.len() - 1]) => self.carried([Op::Add, Op::Adc], &y, &x),
            Ir::Add => self.carried([Op::Add, Op::Adc], &x, &y),
            Ir::Sub => self.carried([Op::Sub, Op::Sbb], &x, &y),
            Ir::Mul if x.len() == 2 => self.double_product(&x, &y),
            _ => return Err(self.unsupported(value)),
        };
        self.define(value, &regs);
        Ok(())
    }
}
