//! Scalar comparisons, and choices by a scalar condition.

use super::emit::size_of;
use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::{Inst, cond};
use crate::shape::Kind;
use ferrocast_ir::{Flags, FloatPredicate, IntPredicate, Op as Ir, Type, Value};
use ferrocast_mir::{Edge, Reg};

impl Selector<'_> {
    fn compare_integers(&mut self, mut predicate: IntPredicate, mut x: Value, mut y: Value) -> u8 {
        use cond::*;
        if x.is_const() {
            (x, y, predicate) = (y, x, predicate.swapped());
        }
        let holds = [
            EQUAL,
            UNEQUAL,
            ABOVE,
            NOT_BELOW,
            BELOW,
            NOT_ABOVE,
            GREATER,
            NOT_LESS,
            LESS,
            NOT_GREATER,
        ][predicate as usize];
        let bits = self.bits_of(x);
        if !matches!(bits, 8 | 16 | 32 | 64) {
            let size = size_of(bits);
            let [a, b] = [x, y].map(|value| self.extended(value, predicate.is_signed(), size));
            self.put(Inst::new(Op::Cmp, size).a(a).b(b));
            return holds;
        }
        let size = (bits / 8) as u8;
        let masked = self.made_by(x, Ir::And).filter(|_| self.is_private(x));
        let inst = match (self.immediate(y), masked) {
            (Some(0), Some([x, mask])) => match self.immediate(mask) {
                Some(mask) => Inst::new(Op::TestI, size).b(self.reg(x)).imm(mask),
                None => Inst::new(Op::Test, size).a(self.reg(x)).b(self.reg(mask)),
            },
            (Some(0), _) if !(self.body.is(x, Ir::Load) && self.is_private(x)) => {
                let x = self.reg(x);
                Inst::new(Op::Test, size).a(x).b(x)
            }
            (Some(number), _) => Inst::new(Op::CmpI, size).b(self.reg(x)).imm(number),
            (None, _) => Inst::new(Op::Cmp, size).a(self.reg(x)).b(self.reg(y)),
        };
        self.put(inst);
        holds
    }

    fn compare_floats(&mut self, compare: Value, mut x: Value, mut y: Value) -> u8 {
        use FloatPredicate::*;
        let inst = self.body[compare];
        let mut predicate = inst.float_predicate();
        if matches!(predicate, Olt | Ole | Ugt | Uge) {
            (x, y, predicate) = (y, x, predicate.swapped());
        }
        let is_ordered = inst.flags.has(Flags::NNAN);
        let holds = match predicate {
            Ogt => cond::ABOVE,
            Oge => cond::NOT_BELOW,
            Ult => cond::BELOW,
            Ule => cond::NOT_ABOVE,
            Ord => cond::NO_PARITY,
            Uno => cond::PARITY,
            Oeq if !is_ordered => cond::UNEQUAL_OR_PARITY ^ 1,
            Une if !is_ordered => cond::UNEQUAL_OR_PARITY,
            Oeq | Ueq => cond::EQUAL,
            One | Une => cond::UNEQUAL,
            _ => {
                let truth = self.number((predicate == True).into());
                return self.test(truth);
            }
        };
        let op = if self.ty(x) == Type::FLOAT {
            Op::Ucomiss
        } else {
            Op::Ucomisd
        };
        let inst = Inst::new(op, 16).a(self.reg(x)).b(self.reg(y));
        self.put(inst);
        holds
    }

    fn test(&mut self, boolean: Reg) -> u8 {
        self.put(Inst::new(Op::Test, 1).a(boolean).b(boolean));
        cond::UNEQUAL
    }

    fn compare(&mut self, compare: Value) -> u8 {
        let (inst, [x, y]) = (
            self.body[compare],
            [0, 1].map(|at| self.body.operand(compare, at)),
        );
        match inst.op {
            Ir::ICmp => self.compare_integers(inst.int_predicate(), x, y),
            _ => self.compare_floats(compare, x, y),
        }
    }

    /// Sets the flags from an `i1`, and gives the condition under which it is true.
    pub(super) fn condition(&mut self, mut value: Value) -> u8 {
        let mut inversion = 0;
        if let Some([inner, other]) = self.made_by(value, Ir::Xor)
            && self.known(other) == Some(1)
        {
            (value, inversion) = (inner, 1);
        }
        let is_comparison = self.body.is(value, Ir::ICmp) || self.body.is(value, Ir::FCmp);
        // Against a constant, comparing again keeps no more registers busy than the outcome would.
        let is_cheap =
            || self.homes[value.index()] == self.block || self.body.operand(value, 1).is_const();
        if is_comparison && is_cheap() {
            return self.compare(value) ^ inversion;
        }
        let boolean = self.reg(value);
        self.test(boolean) ^ inversion
    }

    pub(super) fn set(&mut self, holds: u8) -> Reg {
        if holds < cond::UNEQUAL_OR_PARITY {
            return self.def(Inst::new(Op::Set, 1).cond(holds));
        }
        let [x, y] = [cond::UNEQUAL, cond::PARITY].map(|half| self.set(half ^ holds & 1));
        self.two(if holds & 1 == 0 { Op::Or } else { Op::And }, 4, x, y)
    }

    pub(super) fn comparison(&mut self, compare: Value) -> Outcome<Reg> {
        let (Kind::Int(..=64) | Kind::Float(4 | 8)) = self.kind_of(self.body.operand(compare, 0))
        else {
            return Err(self.unsupported(compare));
        };
        let holds = self.compare(compare);
        Ok(self.set(holds))
    }

    fn select_word(&mut self, bits: u32, [condition, yes, no]: [Value; 3]) -> Reg {
        let logic = match (bits, self.known(yes), self.known(no)) {
            (1, _, Some(0)) => Some((Op::And, yes)),
            (1, Some(1), _) => Some((Op::Or, no)),
            _ => None,
        };
        if let Some((op, other)) = logic {
            let (x, y) = (self.reg(condition), self.reg(other));
            return self.two(op, 4, x, y);
        }
        let (mut yes, mut no) = (self.reg(yes), self.reg(no));
        let mut holds = self.condition(condition);
        let known = self.zeros_from[yes.index()].max(self.zeros_from[no.index()]);
        // The result overwrites `no`, which had better be the younger.
        if holds == cond::UNEQUAL_OR_PARITY ^ 1 || holds < cond::UNEQUAL_OR_PARITY && yes > no {
            (yes, no, holds) = (no, yes, holds ^ 1);
        }
        let choice = Inst::new(Op::Cmov, size_of(bits)).b(yes);
        if holds == cond::UNEQUAL_OR_PARITY {
            (no, holds) = (self.def(choice.a(no).cond(cond::PARITY)), cond::UNEQUAL);
        }
        self.def_below(choice.a(no).cond(holds), known.into())
    }

    /// Chooses by a branch, since only general registers have a conditional move.
    fn select_by_branch(&mut self, [condition, yes, no]: [Value; 3]) -> Regs {
        let (kind, yes, no) = (self.kind_of(yes), self.regs(yes), self.regs(no));
        let class = self.registers_of(kind).0;
        let phis: Regs = yes.iter().map(|_| self.new_reg(class)).collect();
        let (other, join) = (self.new_label(), self.new_label());
        let edge = |regs: Regs| Edge {
            to: join,
            copies: phis.iter().copied().zip(regs).collect(),
        };
        let holds = self.condition(condition);
        self.branch(holds, edge(yes), Edge::to(other));
        self.enter(other);
        self.jump(edge(no));
        self.enter(join);
        self.code.function[join].phis.extend_from_slice(&phis);
        phis
    }

    pub(super) fn select(&mut self, select: Value) -> Outcome {
        let operands = [0, 1, 2].map(|at| self.body.operand(select, at));
        let regs = match (self.kind_of(operands[0]), self.kind_of(select)) {
            (_, Kind::List) => return Err(self.unsupported(select)),
            (Kind::Mask(count), Kind::Mask(_)) => return self.mask_instruction(select, count),
            (Kind::Mask(_), Kind::Vector(shape)) => self.select_lanes(shape, operands),
            (_, Kind::Int(bits @ ..=64)) => Regs::from_slice(&[self.select_word(bits, operands)]),
            _ => match self.select_float(operands) {
                Some(reg) => Regs::from_slice(&[reg]),
                None => self.select_by_branch(operands),
            },
        };
        self.define(select, &regs);
        Ok(())
    }
}
