//! Which instructions matter.

use crate::Knowledge;
use ferrocast_ir::{Body, Module, Op, Value};

/// Takes out every instruction that nothing with an effect depends on, dead cycles of phis
/// included. Gives whether there were any.
pub fn remove_dead_code(module: &Module, body: &mut Body, knowledge: &Knowledge) -> bool {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Unseen,
        Wanted,
        Passed,
        Live,
    }
    // Sweeping backwards meets most users first; only values that it has passed need the stack.
    let mut states = vec![State::Unseen; body.value_count()];
    let mut revived: Vec<Value> = Vec::new();
    let mut dead = 0;
    for &block in body.order.iter().rev() {
        for &value in body[block].insts.iter().rev() {
            let op = body[value].op;
            let needed = states[value.index()] == State::Wanted
                || !op.is_pure()
                    && (op == Op::DebugRecord
                        || !knowledge.effects(module, body, value).is_removable());
            if !needed {
                states[value.index()] = State::Passed;
                dead += 1;
                continue;
            }
            states[value.index()] = State::Live;
            let mut next = Some(value);
            while let Some(live) = next {
                for &operand in body.operands(live) {
                    match states.get_mut(operand.index()) {
                        Some(state @ State::Unseen) => *state = State::Wanted,
                        Some(state @ State::Passed) => {
                            *state = State::Live;
                            dead -= 1;
                            revived.push(operand);
                        }
                        _ => {}
                    }
                }
                next = revived.pop();
            }
        }
    }
    if dead > 0 {
        for &block in &body.order {
            let insts = &mut body.blocks[block.index()].insts;
            insts.retain(|value| states[value.index()] == State::Live);
        }
    }
    dead > 0
}
