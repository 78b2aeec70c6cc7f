//! Ends a block where it is certain to have undefined behaviour, or never to go on.

use crate::manager::Function;
use ferrocast_ir::{AttributeKind, Block, Const, Inst, Intrinsic, Op, TailKind, Type, Value};

pub fn never_returns(f: &Function, value: Value) -> bool {
    let (module, body) = (&*f.module, &*f.body);
    let says = |list| {
        module
            .attributes
            .has_function(list, AttributeKind::NoReturn)
    };
    body[value].op == Op::Call
        && (says(module.call_site(&body[value]).attributes)
            || module
                .direct_callee(body, value)
                .is_some_and(|id| says(module[id].attributes)))
}

fn points_nowhere(f: &Function, pointer: Value) -> bool {
    let Some(constant) = pointer.as_const() else {
        return false;
    };
    let (module, space) = (
        &*f.module,
        f.module.types.space(f.module.constants[constant].ty),
    );
    let may_be_there = || {
        space.is_none_or(|space| f.knowledge.arch.null_is_valid(space))
            || module
                .attributes
                .has_function(module[f.id].attributes, AttributeKind::NullPointerIsValid)
    };
    module.is_poison(pointer)
        || (module.is_zero(constant) || module.is_undefined(pointer)) && !may_be_there()
}

fn is_undefined(f: &Function, value: Value) -> bool {
    match f.body[value].op {
        Op::Store => {
            f.body[value].is_plain_access()
                && points_nowhere(f, f.body.address(value))
                && f.module
                    .store_size(f.module.type_of(f.body, f.body.operand(value, 0)))
                    > 0
        }
        Op::Call if f.module.intrinsic_of(f.body, value) == Some(Intrinsic::Assume) => {
            let condition = f.body.operand(value, 0);
            condition == Const::FALSE.into() || f.module.is_undefined(condition)
        }
        Op::Call => points_nowhere(f, f.body.callee(value)),
        _ => false,
    }
}

/// How many of a block's instructions can run, if that is not all but its `unreachable`.
fn running_part(f: &Function, block: Block) -> Option<usize> {
    let insts = &f.body[block].insts;
    let ends = |&value: &Value| {
        never_returns(f, value) && f.module.call_site(&f.body[value]).tail != TailKind::MustTail
    };
    let at = insts
        .iter()
        .position(|value| is_undefined(f, *value) || ends(value))?;
    Some(at + usize::from(!is_undefined(f, insts[at])))
        .filter(|&length| !f.body.is(insts[length], Op::Unreachable))
}

pub fn run(f: &mut Function) -> bool {
    let cuts: Vec<(Block, usize)> = (f.body.order.iter())
        .filter_map(|&block| Some((block, running_part(f, block)?)))
        .collect();
    if cuts.is_empty() || !f.has_plain_edges() {
        return false;
    }
    for (block, length) in cuts {
        f.body.keep_only_edge(block, None);
        let end = Inst::new(Op::Unreachable, Type::VOID).at(&f.body[f.body[block].insts[length]]);
        f.body[block].insts.truncate(length);
        f.body.append(block, end, &[]);
    }
    f.body.drop_unreachable();
    true
}
