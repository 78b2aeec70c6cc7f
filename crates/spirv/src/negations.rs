//! Hides from the runtime's optimizer the negations that may outlast a barrier.
//!
//! After a barrier, Intel's CPU runtime gives every work-item the last one's negation, and whatever
//! was computed from that. It makes a negation of a plain flip of the sign bit too, so the bit is
//! flipped between two rotations.

use crate::sources::sources_of;
use ferrocast_ir::{Body, Build, GlobalId, Intrinsic, Module, Op, Outcome, Rewriter, Value};
use ferrocast_target::spirv::{FUNCTION, GENERIC};

/// Whether work-items may wait for each other in this builtin.
fn waits(module: &Module, id: GlobalId) -> bool {
    let is_named = |name: &str| {
        ["arrier", "work_group_", "__spirv_Group"]
            .iter()
            .any(|part| name.contains(part))
    };
    module[id].is_declaration() && is_named(&module.symbols.text(module[id].name))
}

pub fn has_barriers(module: &Module) -> bool {
    module.globals().any(|(id, _)| waits(module, id))
}

/// Marks each value from which something is computed that leaves its run of code without barriers.
fn outlasting(module: &Module, body: &Body) -> Vec<bool> {
    let (mut runs, mut run, mut pending) = (vec![0u32; body.value_count()], 0, Vec::new());
    for &block in &body.order {
        run += 1;
        for &value in &body[block].insts {
            let keeps_operands = match body[value].op {
                Op::Phi | Op::Ret => true,
                Op::Store => {
                    let space = module
                        .types
                        .space(module.type_of(body, body.address(value)));
                    matches!(space, Some(FUNCTION | GENERIC))
                }
                Op::Call => {
                    let callee = module.as_global(body.callee(value));
                    let may_wait = |id| waits(module, id) || !module[id].is_declaration();
                    run += u32::from(callee.is_none_or(may_wait));
                    false
                }
                _ => false,
            };
            let leaves =
                |operand: &&Value| keeps_operands || runs.get(operand.index()) != Some(&run);
            pending.extend(body.operands(value).iter().filter(leaves));
            runs[value.index()] = run;
        }
    }
    sources_of(body, pending)
}

pub fn hide(module: &mut Module, body: &mut Body) {
    if !body.instructions().any(|value| body[value].op == Op::FNeg) {
        return;
    }
    body.drop_unreachable();
    let outlasts = outlasting(module, body);
    let mut b = Rewriter::new(module, body);
    b.visit_all(|b, value| {
        if b.body[value].op != Op::FNeg || outlasts.get(value.index()) != Some(&true) {
            return Outcome::Keep;
        }
        let bits = b.as_bits(b.operands(value)[0]);
        let one = b.int_like(bits, 1);
        let rotated = b.intrinsic(Intrinsic::FShl, &[bits, bits, one]);
        let flipped = b.binary(Op::Xor, rotated, one);
        let bits = b.intrinsic(Intrinsic::FShr, &[flipped, flipped, one]);
        Outcome::Replace(b.reinterpret(bits, b.ty(value)))
    });
    b.finish();
}
