//! Finds kernels that do nothing but call a function. Clang writes each OpenCL kernel so.

use crate::manager::Function;
use ferrocast_ir::{AttributeKind, GlobalId, Op};

/// The function that a kernel calls after moving its parameters about, if that is all it does.
pub fn wrapped_function(f: &Function) -> Option<GlobalId> {
    let (module, body) = (&*f.module, &*f.body);
    let [ref moves @ .., call, _] = body[body.entry()].insts[..] else {
        return None;
    };
    (module[f.id].is_kernel() && body.order.len() == 1 && body.is(call, Op::Call)).then_some(())?;
    let id = module.direct_callee(body, call)?;
    let callee = module[id].body()?;
    // Inlining would make a copy on the stack, which only cleaning takes away.
    let is_copied =
        |at| (module.attributes).has_param(module[id].attributes, at, AttributeKind::ByVal);
    let is_move = |op| matches!(op, Op::Alloca | Op::AddrSpaceCast | Op::Load | Op::Store);
    // Only functions that branch are sure to be simplified again, with what the kernel promises.
    (callee.order.len() > 1
        && !(0..callee.parameter_count()).any(is_copied)
        && moves.iter().all(|&value| is_move(body[value].op)))
    .then_some(id)
}

/// Whether a function is one call, with its own parameters as the arguments.
pub fn only_forwards(f: &Function) -> bool {
    let arguments = |call| f.module.arguments(f.body, call).iter().copied();
    matches!(f.body[f.body.entry()].insts[..], [call, _]
        if f.body.is(call, Op::Call) && arguments(call).eq(f.body.parameters()))
}
