//! Logic on predicates.
//!
//! `ptxas` makes one instruction of the `and` and the `or` of a pair, and can then fold further
//! logic into it wrongly. So no pair gets both, and a general choice goes through integers.

use super::Writer;
use super::operand::{Class, Operand, Register};
use ferrocast_ir::{Op, Value};

impl Writer<'_> {
    /// `op` is `and` or `or`.
    pub(super) fn join_predicates(&mut self, value: Value, op: Op, sides: [Register; 2]) {
        let pair = [sides[0].min(sides[1]), sides[0].max(sides[1])];
        let sides = sides.map(Operand::from);
        if *self.joined_predicates.entry(pair).or_insert(op) == op {
            return self.define(value, &[op.name(), ".pred"], &sides);
        }
        let numbers = sides.map(|side| self.reclass(side, Class::B32));
        let count = self.compute(Class::B32, &["add.s32"], &numbers);
        let (test, bound) = match op {
            Op::And => ("setp.eq.b32", 2),
            _ => ("setp.ne.b32", 0),
        };
        self.define(value, &[test], &[count, Operand::Integer(bound)]);
    }

    pub(super) fn select_predicate(&mut self, value: Value, [condition, yes, no]: [Value; 3]) {
        let condition = self.register(condition);
        let (op, other, is_inverted) = match (self.raw(yes), self.raw(no)) {
            (_, Operand::Integer(0)) => (Op::And, yes, false),
            (Operand::Integer(-1), _) => (Op::Or, no, false),
            (Operand::Integer(0), _) => (Op::And, no, true),
            (_, Operand::Integer(-1)) => (Op::Or, yes, true),
            (yes, no) => {
                let [yes, no] = [yes, no].map(|side| self.reclass(side, Class::B32));
                let chosen = self.compute(Class::B32, &["selp.b32"], &[yes, no, condition.into()]);
                return self.define(value, &["setp.ne.b32"], &[chosen, Operand::Integer(0)]);
            }
        };
        let mut first = condition;
        if is_inverted {
            first = self.fresh(Class::Predicate);
            self.emit(&["not.pred"], &[first.into(), condition.into()]);
        }
        let second = self.register(other);
        self.join_predicates(value, op, [first, second]);
    }
}
