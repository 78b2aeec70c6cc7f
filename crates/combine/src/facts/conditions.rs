//! What follows from the condition of a branch or an assumption.

use crate::Simplifier;
use crate::matching::Lanes;
use ferrocast_analysis::{Facts, binary_facts, resize_facts};
use ferrocast_ir::{Build, Const, Flags, IntPredicate, Op, Type, Value};

impl Simplifier<'_> {
    /// Records for the rest of this block's subtree that a boolean has this value.
    pub(crate) fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        let Some(&inst) = self.body.get(condition) else {
            return;
        };
        self.known
            .set_for_scope(condition, Facts::constant(holds.into(), 1));
        let is = |value: Value, constant| value == Const::bool(constant).into();
        match (inst.op, &self.operands(condition)[..]) {
            _ if depth == 0 => {}
            (Op::ICmp, &[a, b]) => self.assume_comparison(
                if holds {
                    inst.int_predicate()
                } else {
                    inst.int_predicate().inverse()
                },
                a,
                b,
            ),
            (Op::Xor, &[a, b]) if is(b, true) => self.assume(a, !holds, depth - 1),
            (Op::And, &[a, b]) | (Op::Or, &[a, b]) if holds == (inst.op == Op::And) => {
                [a, b]
                    .into_iter()
                    .for_each(|side| self.assume(side, holds, depth - 1));
            }
            (Op::Select, &[a, yes, no]) if is(if holds { no } else { yes }, !holds) => {
                [a, if holds { yes } else { no }]
                    .into_iter()
                    .for_each(|side| self.assume(side, holds, depth - 1));
            }
            _ => {}
        }
    }

    pub(crate) fn assume_comparison(&mut self, predicate: IntPredicate, a: Value, b: Value) {
        self.known.relations.push((predicate, a, b));
        let ty: Type = self.ty(a);
        let Some(bits) = Lanes::of(self.module, ty).integer_bits() else {
            return;
        };
        let (left, right) = (self.facts(a, bits), self.facts(b, bits));
        let sharper = left.given(predicate, right, bits);
        self.known.set_for_scope(a, sharper);
        self.known
            .set_for_scope(b, right.given(predicate.swapped(), left, bits));
        let Some(&inst) = self.body.get(a) else {
            return;
        };
        let source_facts = match (
            inst.op,
            self.body
                .operands(a)
                .get(1)
                .and_then(|&second| self.constant(second)),
        ) {
            (Op::SExt | Op::ZExt, _) => self.operand_bits(a).map(|narrow| {
                (
                    resize_facts(Op::Trunc, Flags::NONE, sharper, bits, narrow),
                    narrow,
                )
            }),
            (Op::Add, Some(addend)) => Some((
                binary_facts(
                    Op::Sub,
                    Flags::NONE,
                    sharper,
                    Facts::constant(addend, bits),
                    bits,
                ),
                bits,
            )),
            (Op::And, Some(mask)) => Some((
                Facts::from_bits(sharper.zeros & mask, sharper.ones, bits),
                bits,
            )),
            _ => None,
        };
        if let Some((facts, bits)) = source_facts {
            let source = self.body.operand(a, 0);
            let both = self.facts(source, bits).and(facts, bits);
            self.known.set_for_scope(source, both);
        }
    }
}
