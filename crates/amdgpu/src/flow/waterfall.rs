//! Where an instruction needs a scalar and the lanes disagree, runs it once for each value.

use super::{Flow, Level};
use crate::builtins::Builtins;
use ferrocast_ir::{Body, Build, Flags, Module, Op, Outcome, Rewriter, Type, Value};
use smallvec::SmallVec;

/// The operands of a call that must be scalar and are not.
fn strays(
    module: &Module,
    body: &Body,
    builtins: &Builtins,
    flow: &Flow,
    call: Value,
) -> SmallVec<[usize; 2]> {
    let operands = body.operands(call);
    let wanted = match module.as_global(body.callee(call)) {
        Some(callee) => builtins[callee].map_or([None; 2], |builtin| {
            builtin.scalar_arguments(operands.len() - 1)
        }),
        None => [Some(operands.len() - 1), None],
    };
    let differs = |operand: &Value| {
        operand.is_local()
            && (flow.levels[operand.index()] == Level::Divergent || flow.escapes[operand.index()])
    };
    wanted
        .into_iter()
        .flatten()
        .filter(|&at| operands.get(at).is_some_and(differs))
        .collect()
}

fn call_builtin(b: &mut Rewriter, stem: &str, result: Type, arguments: &[Value]) -> Value {
    let name = b.module.intrinsic_name(stem, &[b.ty(arguments[0])]);
    b.call_named(&name, result, arguments, Flags::NONE)
}

fn repeat(b: &mut Rewriter, call: Value, strays: &[usize]) -> Outcome {
    let (inst, mut operands) = (b.body[call], b.operands(call));
    let unset = b.poison(if inst.ty == Type::VOID {
        Type::I32
    } else {
        inst.ty
    });
    let [result] = b.repeat([unset], |b, _| {
        let mut matches = b.int(Type::I1, 1);
        for &at in strays {
            let first = call_builtin(
                b,
                "amdgcn.readfirstlane",
                b.ty(operands[at]),
                &[operands[at]],
            );
            let same = call_builtin(b, "amdgcn.ferrocast.same", Type::I1, &[first, operands[at]]);
            (matches, operands[at]) = (b.binary(Op::And, matches, same), first);
        }
        let result = b.when(matches, [unset], |b| {
            let result = b.insert(inst, &operands);
            [if inst.ty == Type::VOID { unset } else { result }]
        });
        (result, b.not(matches))
    });
    if inst.ty == Type::VOID {
        Outcome::Remove
    } else {
        Outcome::Replace(result)
    }
}

/// Gives whether it changed anything.
pub fn serialize(module: &mut Module, body: &mut Body, builtins: &Builtins, flow: &Flow) -> bool {
    let found = body
        .instructions()
        .filter(|&value| body[value].op == Op::Call)
        .map(|value| (value, strays(module, body, builtins, flow, value)));
    let found: rustc_hash::FxHashMap<_, _> = found.filter(|entry| !entry.1.is_empty()).collect();
    if found.is_empty() {
        return false;
    }
    let mut b = Rewriter::new(module, body);
    b.visit_all(|b, value| {
        found
            .get(&value)
            .map_or(Outcome::Keep, |strays| repeat(b, value, strays))
    });
    b.finish();
    true
}
