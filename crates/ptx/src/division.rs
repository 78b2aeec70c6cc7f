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

fn quotient(b: &mut Rewriter, op: Op, x: Value, y: Value) -> Value {
    let both = b.binary(Op::Or, x, y);
    let (greatest, unset) = (b.int(Type::I64, u32::MAX.into()), b.poison(Type::I64));
    let is_narrow = b.icmp(IntPredicate::Ule, both, greatest);
    let narrow = b.when(is_narrow, [unset], |b| {
        let [x, y] = [x, y].map(|side| b.resize(side, Type::I32, false));
        let quotient = b.binary(Op::UDiv, x, y);
        [b.resize(quotient, Type::I64, false)]
    });
    let is_wide = b.not(is_narrow);
    b.when(is_wide, narrow, |b| [b.binary(op, x, y)])[0]
}

pub fn shorten(module: &mut Module, body: &mut Body) {
    if !(body.instructions()).any(|value| calls_subroutine(body, value)) {
        return;
    }
    body.drop_unreachable();
    let (homes, mut quotients) = (body.homes(), FxHashMap::default());
    let mut b = Rewriter::new(module, body);
    b.visit_all(|b, value| {
        if !calls_subroutine(b.body, value) {
            return Outcome::Keep;
        }
        let (own, [x, y]) = (b.body[value].op, [0, 1].map(|at| b.body.operand(value, at)));
        let op = match own {
            Op::SDiv | Op::SRem => Op::SDiv,
            _ => Op::UDiv,
        };
        let known = quotients.entry((homes[value.index()], op, x, y));
        let quotient = *known.or_insert_with(|| quotient(b, op, x, y));
        if own == op {
            return Outcome::Replace(quotient);
        }
        let multiple = b.binary(Op::Mul, quotient, y);
        Outcome::Replace(b.binary(Op::Sub, x, multiple))
    });
    b.finish();
}
