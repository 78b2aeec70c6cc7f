//! Which instructions matter.

use crate::Knowledge;
use ferrocast_ir::{Body, Module, Op, Value};

/// Takes out every instruction that nothing with an effect depends on, dead cycles of phis
/// included. Gives whether there were any.
pub fn remove_dead_code(module: &Module, body: &mut Body, knowledge: &Knowledge) -> bool {
    const WANTED: u8 = 1;
    /// The sweep has gone by and found no use.
    const PASSED: u8 = 2;
    // Sweeping backwards meets most users first; only values that it has passed need the stack.
    // The last place stands for everything that is not local, which spares a branch.
    let others = body.value_count();
    let mut states = vec![0; others + 1];
    let mut revived: Vec<Value> = Vec::new();
    let mut dead = 0;
    for &block in body.order.iter().rev() {
        for &value in body[block].insts.iter().rev() {
            let op = body[value].op;
            let needed = states[value.index()] == WANTED
                || op.is_terminator()
                || op == Op::Store
                || !op.is_pure()
                    && (op == Op::DebugRecord
                        || !knowledge.effects(module, body, value).is_removable());
            if !needed {
                states[value.index()] = PASSED;
                dead += 1;
                continue;
            }
            let mut next = Some(value);
            while let Some(live) = next {
                for &operand in body.operands(live) {
                    if std::mem::replace(&mut states[operand.index().min(others)], WANTED) == PASSED
                    {
                        dead -= 1;
                        revived.push(operand);
                    }
                }
                next = revived.pop();
            }
        }
    }
    if dead > 0 {
        body.retain(|value| states[value.index()] != PASSED);
    }
    dead > 0
}
