//! Spares calls of the subroutines into which `ptxas` turns each 64-bit division and remainder.
//!
//! A remainder comes from its quotient, a block works out each quotient once, and operands that fit
//! 32 bits are divided as such.

use ferrocast_ir::{Body, Build, IntPredicate, Module, Op, Outcome, Rewriter, Type, Value};
use rustc_hash::FxHashMap;

/// Legalization sees to constant divisors.
fn calls_subroutine(body: &Body, value: Value) -> bool {
    body[value].op.is_division() && body[value].ty == Type::I64 && body.operand(value, 1).is_local()
}

/// The quotient and the remainder. Legalization removes the one that nothing uses.
fn divide(b: &mut Rewriter, is_signed: bool, x: Value, y: Value) -> [Value; 2] {
    let both = b.binary(Op::Or, x, y);
    let (greatest, unset) = (b.int(Type::I64, u32::MAX.into()), b.poison(Type::I64));
    let is_narrow = b.icmp(IntPredicate::Ule, both, greatest);
    let narrow = b.when(is_narrow, [unset; 2], |b| {
        let [x, y] = [x, y].map(|side| b.resize(side, Type::I32, false));
        [Op::UDiv, Op::URem].map(|op| {
            let result = b.binary(op, x, y);
            b.resize(result, Type::I64, false)
        })
    });
    let is_wide = b.not(is_narrow);
    b.when(is_wide, narrow, |b| {
        let quotient = b.binary(if is_signed { Op::SDiv } else { Op::UDiv }, x, y);
        let multiple = b.binary(Op::Mul, quotient, y);
        [quotient, b.binary(Op::Sub, x, multiple)]
    })
}

pub fn shorten(module: &mut Module, body: &mut Body) {
    if !(body.instructions()).any(|value| calls_subroutine(body, value)) {
        return;
    }
    body.drop_unreachable();
    let (homes, mut results) = (body.homes(), FxHashMap::default());
    let mut b = Rewriter::new(module, body);
    b.visit_all(|b, value| {
        if !calls_subroutine(b.body, value) {
            return Outcome::Keep;
        }
        let (op, [x, y]) = (b.body[value].op, [0, 1].map(|at| b.body.operand(value, at)));
        let is_signed = matches!(op, Op::SDiv | Op::SRem);
        let known = results.entry((homes[value.index()], is_signed, x, y));
        let both = known.or_insert_with(|| divide(b, is_signed, x, y));
        Outcome::Replace(both[usize::from(matches!(op, Op::URem | Op::SRem))])
    });
    b.finish();
}
