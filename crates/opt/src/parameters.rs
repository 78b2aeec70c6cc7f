//! Finds the pointer parameters that a function only reads through.

use crate::manager::Function;
use ferrocast_analysis::underlying_object;
use ferrocast_ir::{AttributeKind, Groups, MetaKind, Op, Value};

fn is_derivation(op: Op) -> bool {
    matches!(
        op,
        Op::GetElementPtr | Op::AddrSpaceCast | Op::Phi | Op::Select
    )
}

fn is_exclusive(f: &Function, parameter: usize) -> bool {
    [AttributeKind::NoAlias, AttributeKind::ByVal]
        .into_iter()
        .any(|kind| {
            f.module
                .attributes
                .has_param(f.module[f.id].attributes, parameter, kind)
        })
}

/// For each parameter of a kernel, whether nothing can change what is read through it.
pub fn read_only_parameters(f: &Function) -> Vec<bool> {
    let (body, count) = (&*f.body, f.body.parameter_count());
    if !f.module[f.id].is_kernel() || !(0..count).any(|at| is_exclusive(f, at)) {
        return Vec::new();
    }
    let is_pointer = |value: &&Value| {
        body.get(**value)
            .is_some_and(|inst| f.module.types.space(inst.ty).is_some())
    };
    let (mut derivations, mut pending) = (Vec::new(), Vec::new());
    for value in body.instructions() {
        let pointers = body.operands(value).iter().filter(is_pointer);
        match body[value].op {
            op if is_derivation(op) && is_pointer(&&value) => {
                derivations.extend(pointers.map(|&source| (value.index() as u32, source)))
            }
            Op::Load if body[value].is_plain_access() => {}
            Op::ICmp => {}
            _ => pending.extend(pointers),
        }
    }
    let (sources, mut is_written) = (
        Groups::new(body.value_count(), &derivations),
        vec![false; body.value_count()],
    );
    while let Some(pointer) = pending.pop() {
        if !std::mem::replace(&mut is_written[Value::index(pointer)], true) {
            pending.extend(sources.get(pointer.index()));
        }
    }
    (0..count)
        .map(|at| is_exclusive(f, at) && !is_written[at])
        .collect()
}

/// Marks the loads through `noalias` parameters of a kernel that never writes through them.
pub fn mark_invariant_loads(f: &mut Function) -> bool {
    let is_read_only = read_only_parameters(f);
    let is_invariant = |&load: &Value| {
        f.body[load].op == Op::Load
            && is_read_only.get(underlying_object(f.module, f.body, f.body.address(load)).index())
                == Some(&true)
    };
    let loads: Vec<Value> = f
        .body
        .instructions()
        .take_while(|_| !is_read_only.is_empty())
        .filter(is_invariant)
        .collect();
    for &load in &loads {
        let empty = f.module.metadata.tuple(&[]);
        f.body[load].attachments = f.module.metadata.with_attachment(
            f.body[load].attachments,
            MetaKind::INVARIANT_LOAD,
            empty,
        );
    }
    !loads.is_empty()
}
