//! Which instructions matter.

use crate::Knowledge;
use ferrocast_ir::{Body, Module, Op, Substitution, Value};

/// Takes out every instruction that nothing with an effect depends on, dead cycles of phis
/// included. Gives whether there were any.
pub fn remove_dead_code(module: &Module, body: &mut Body, knowledge: &Knowledge) -> bool {
    substitute_and_sweep(module, body, knowledge, Substitution::default())
}

/// Applies a substitution and removes dead code in one sweep, which skips the operands of the dead.
/// Gives whether an instruction went.
pub fn substitute_and_sweep(
    module: &Module,
    body: &mut Body,
    knowledge: &Knowledge,
    mut substitution: Substitution,
) -> bool {
    const UNSEEN: u8 = 0;
    const WANTED: u8 = 1;
    /// The sweep has gone by and found no use.
    const PASSED: u8 = 2;
    const REPLACED: u8 = 3;
    // Sweeping backwards meets most users first; only values that it has passed need the stack.
    // The last place stands for everything that is not local, which spares a branch.
    let others = body.value_count();
    let mut states = vec![UNSEEN; others + 1];
    for (state, is_replaced) in states.iter_mut().zip(substitution.marks()) {
        *state = if is_replaced { REPLACED } else { UNSEEN };
    }
    let mut revived: Vec<Value> = Vec::new();
    let mut dead = 0;
    for rank in (0..body.order.len()).rev() {
        let block = body.order[rank];
        let insts = std::mem::take(&mut body[block].insts);
        for &value in insts.iter().rev() {
            let (state, op) = (states[value.index()], body[value].op);
            let mut has_effect = || {
                op.is_terminator() || matches!(op, Op::Store | Op::DebugRecord) || {
                    substitution.update(body, value);
                    !knowledge.effects(module, body, value).is_removable()
                }
            };
            if state != WANTED && (state == REPLACED || op.is_pure() || !has_effect()) {
                states[value.index()] = state.max(PASSED);
                dead += 1;
                continue;
            }
            let mut next = Some(value);
            while let Some(live) = next {
                for operand in body.operands_mut(live) {
                    let mut place = operand.index().min(others);
                    if states[place] >= PASSED {
                        *operand = substitution.resolve(*operand);
                        place = operand.index().min(others);
                        if states[place] == PASSED {
                            dead -= 1;
                            revived.push(*operand);
                        }
                    }
                    states[place] = WANTED;
                }
                next = revived.pop();
            }
        }
        body[block].insts = insts;
    }
    if dead > 0 {
        body.retain(|value| states[value.index()] < PASSED);
    }
    dead > 0
}
