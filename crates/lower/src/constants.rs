//! Turns constant expressions into instructions.

use ferrocast_ir::{Build, Const, ConstKind, Inst, Module, Op, Rewriter, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Constants nest no deeper than the readers allow.
pub fn holds_expression(module: &Module, constant: Const) -> bool {
    match module.constants[constant].kind {
        ConstKind::Expr { .. } => true,
        ConstKind::Splat(_) | ConstKind::Aggregate(_) => module
            .parts(constant)
            .iter()
            .any(|&part| holds_expression(module, part)),
        _ => false,
    }
}

fn expression_in(module: &Module, operand: Value) -> Option<Const> {
    operand
        .as_const()
        .filter(|&constant| holds_expression(module, constant))
}

fn materialize(b: &mut Rewriter, constant: Const, done: &mut FxHashMap<Const, Value>) -> Value {
    if !holds_expression(b.module, constant) {
        return constant.into();
    }
    if let Some(&value) = done.get(&constant) {
        return value;
    }
    let record = b.module.constants[constant];
    let parts = b.module.parts(constant).to_vec();
    let mut parts: SmallVec<[Value; 4]> = parts
        .iter()
        .map(|&part| materialize(b, part, done))
        .collect();
    let value = match record.kind {
        ConstKind::Expr {
            op,
            flags,
            detail,
            aux,
            ..
        } => {
            let inst = Inst::new(op, record.ty)
                .with_flags(flags)
                .with_detail(detail);
            b.insert(inst.with_aux(aux), &parts)
        }
        _ => {
            if let Some(lanes) = b.module.types.lanes(record.ty) {
                parts.resize(lanes as usize, parts[0]);
            }
            b.compose(record.ty, &parts)
        }
    };
    done.insert(constant, value);
    value
}

/// Builds the expressions among an instruction's operands just before it.
pub fn expand_operands(b: &mut Rewriter, value: Value) {
    for at in 0..b.body.operands(value).len() {
        if let Some(constant) = expression_in(b.module, b.body.operand(value, at)) {
            b.body.operands_mut(value)[at] = materialize(b, constant, &mut FxHashMap::default());
        }
    }
}

/// Builds the expressions that phis receive at the ends of the blocks that they come from.
pub fn expand_in_phis(b: &mut Rewriter) {
    let phis = b.body.order.iter().flat_map(|&block| b.body.phis(block));
    for phi in phis.copied().collect::<Vec<_>>() {
        debug_assert_eq!(b.body[phi].op, Op::Phi);
        for at in (0..b.body.operands(phi).len()).step_by(2) {
            if let Some(constant) = expression_in(b.module, b.body.operand(phi, at)) {
                let from = b.body.operand(phi, at + 1).block();
                let built = b.at_end(from, |b| {
                    materialize(b, constant, &mut FxHashMap::default())
                });
                b.body.operands_mut(phi)[at] = built;
            }
        }
    }
}
