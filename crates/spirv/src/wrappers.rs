//! Gives a kernel a separate entry point where it cannot be one itself.
//!
//! An entry point cannot be called, and takes only numbers, vectors, pointers and handles. Anything
//! else is passed in memory, with the bytes that the IR gives it there. Nor may it write
//! to such a parameter, because Intel's CPU runtime can hand all work-items the same copy.

use crate::layout::{Layouts, is_vector};
use crate::signature::MOST_PARAMETERS;
use crate::survey;
use ferrocast_analysis::steps_to_loads;
use ferrocast_ir::parallel::Threads;
use ferrocast_ir::{
    Attachments, Attribute, AttributeKind, AttributeSet, Body, Build, Convention, Function, Global,
    GlobalId, GlobalKind, Inst, Linkage, Module, Op, Rewriter, Slot, Symbol, Type, Value,
};

fn is_passed_in_memory(module: &Module, layouts: &Layouts, ty: Type) -> bool {
    !layouts.is_accessible(module, ty)
        || module.types.is_aggregate(ty)
        || module.types.is_vector(ty) && !is_vector(module, ty)
}

fn may_write_parameter(module: &Module, kernel: GlobalId) -> bool {
    let body = module[kernel].body().expect("a defined function");
    let is_by_value = |parameter: &Value| {
        let slot = Slot::Param(parameter.index());
        (module.attributes).has(module[kernel].attributes, slot, AttributeKind::ByVal)
    };
    (body.parameters().take(MOST_PARAMETERS).filter(is_by_value))
        .any(|parameter| steps_to_loads(module, body, parameter, true).is_none())
}

/// Each call of a kernel, with that kernel.
fn kernel_calls(module: &Module, body: &Body) -> Vec<(Value, GlobalId)> {
    let calls = body
        .instructions()
        .filter(|&value| body[value].op == Op::Call);
    let with_callee = |call| Some((call, module.aliased(module.as_global(body.callee(call))?)));
    let calls = calls.filter_map(with_callee);
    calls.filter(|call| module[call.1].is_kernel()).collect()
}

pub fn wrap_kernels(module: &mut Module, layouts: &Layouts, threads: Threads) {
    let (functions, mut calls) = (module.defined_functions(), Vec::new());
    let mut is_called = vec![false; module.global_count()];
    let found = survey(module, &functions, threads, |_, body| {
        kernel_calls(module, body)
    });
    for (&caller, found) in functions.iter().zip(found) {
        for (call, kernel) in found {
            is_called[kernel.index()] = true;
            calls.push((caller, call, kernel));
        }
    }
    let mut inner: Vec<GlobalId> = (0..is_called.len() as u32).map(GlobalId).collect();
    for id in functions {
        let mut parameters = module.types.parts(module[id].value_type).skip(1);
        let is_unfit = module[id].is_kernel()
            && (is_called[id.index()]
                || may_write_parameter(module, id)
                || parameters.any(|ty| is_passed_in_memory(module, layouts, ty)));
        drop(parameters);
        if is_unfit {
            inner[id.index()] = wrap(module, layouts, id);
        }
    }
    for (caller, call, kernel) in calls {
        let callee = module.address_of(inner[kernel.index()]);
        let mut body = module
            .take_body(inner[caller.index()])
            .expect("a defined function");
        *body.operands_mut(call).last_mut().expect("a callee") = callee.into();
        module.put_body(inner[caller.index()], body);
    }
}

/// Moves a kernel's body to a new function, which it gives, and has the kernel call that.
fn wrap(module: &mut Module, layouts: &Layouts, kernel: GlobalId) -> GlobalId {
    let function = Function {
        convention: Convention::SPIR_FUNCTION,
        body: module.take_body(kernel),
        ..Function::default()
    };
    let inner = module.add_global(Global {
        kind: GlobalKind::Function(function),
        name: Symbol::EMPTY,
        linkage: Linkage::Internal,
        attachments: Attachments::NONE,
        ..module[kernel].clone()
    });
    let old: Vec<Type> = module
        .types
        .parts(module[kernel].value_type)
        .skip(1)
        .collect();
    let (mut new, mut attributes) = (old.clone(), module[kernel].attributes);
    for (at, ty) in new.iter_mut().enumerate() {
        if is_passed_in_memory(module, layouts, *ty) {
            let by_value = Attribute::Type(AttributeKind::ByVal, *ty);
            attributes =
                module
                    .attributes
                    .with_set(attributes, Slot::Param(at), AttributeSet::EMPTY);
            attributes = module
                .attributes
                .with(attributes, Slot::Param(at), by_value);
            *ty = Type::PTR;
        }
    }
    module[kernel].attributes = attributes;
    module[kernel].value_type = module.types.function(Type::VOID, &new, false);
    let (mut body, mut exit) = (Body::new(&new), Inst::new(Op::Ret, Type::VOID));
    exit.origin = module[kernel].origin;
    let entry = body.append_block();
    body.append(entry, exit, &[]);
    Rewriter::new(module, &mut body).at_end(entry, |b| {
        let receive = |(at, &ty): (usize, &Type)| match new[at] == ty {
            true => Value::local(at),
            false => b.load(ty, Value::local(at), 1),
        };
        let arguments: Vec<Value> = old.iter().enumerate().map(receive).collect();
        b.call(inner, &arguments, ferrocast_ir::Flags::NONE);
    });
    module.put_body(kernel, Box::new(body));
    inner
}
