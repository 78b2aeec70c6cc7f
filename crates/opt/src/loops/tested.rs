//! Resolves, inside a loop, the choices that its header makes by its own test. Each of Numba's
//! `range` loops steps its counters so, which hides them from the other passes.

use super::Nest;
use crate::manager::Function;
use ferrocast_analysis::{LoopId, remove_dead_code};
use ferrocast_ir::{Op, Value};
use rustc_hash::FxHashMap;

/// For each such `select`, its loop and what it is once the loop has been entered.
fn choices(f: &Function, nest: &Nest) -> FxHashMap<Value, (LoopId, Value)> {
    let mut choices = FxHashMap::default();
    for id in nest.loops.all() {
        let header = nest.loops[id].header;
        let branch = f.body.terminator(header);
        let (Op::Br, &[test, yes, no]) = (f.body[branch].op, f.body.operands(branch)) else {
            continue;
        };
        let arm = match [yes, no].map(|next| nest.loops.contains(id, next.block())) {
            [true, false] => 1,
            [false, true] => 2,
            _ => continue,
        };
        for &value in &f.body[header].insts {
            if f.body[value].op == Op::Select && f.body.operand(value, 0) == test {
                choices.insert(value, (id, f.body.operand(value, arm)));
            }
        }
    }
    choices
}

pub fn resolve_choices(f: &mut Function, nest: &Nest) -> bool {
    let (choices, mut changed) = (choices(f, nest), false);
    if choices.is_empty() {
        return false;
    }
    for &block in &nest.cfg.order {
        for at in 0..f.body[block].insts.len() {
            let user = f.body[block].insts[at];
            // A phi of the header can have such an operand only on the back edge.
            let is_past_test = |id: LoopId, is_phi: bool| {
                nest.loops.contains(id, block) && (is_phi || nest.loops[id].header != block)
            };
            let is_phi = f.body[user].op == Op::Phi;
            for operand in f.body.operands_mut(user) {
                if let Some(&(id, arm)) = choices.get(operand)
                    && is_past_test(id, is_phi)
                {
                    (*operand, changed) = (arm, true);
                }
            }
        }
    }
    if changed {
        remove_dead_code(f.module, f.body, f.knowledge);
    }
    changed
}
