//! Removes instructions whose results nothing needs.

use super::{GONE, reads_scc, writes_scc};
use crate::code::{Details, Order};
use ferrocast_mir::{Edge, Function, Kind, Operand};

/// Gives how often each register is still read.
pub fn sweep(function: &mut Function) -> Vec<u32> {
    let others = function.classes.len();
    let mut uses = vec![0u32; others + 1];
    let mut is_earlier = vec![false; function.blocks.len()];
    // What goes round a loop is taken to be needed.
    for &label in &function.order {
        is_earlier[label.index()] = true;
        let edges = function[label]
            .successors
            .iter()
            .chain(&function[label].lane_successors);
        for edge in edges.filter(|edge| is_earlier[edge.to.index()]) {
            edge.copies
                .iter()
                .for_each(|copy| uses[copy.1.index()] += 1);
        }
    }
    for &label in function.order.iter().rev() {
        let block = &mut function.blocks[label.index()];
        let goes_on = |edge: &&mut Edge| !is_earlier[edge.to.index()];
        for edge in block
            .successors
            .iter_mut()
            .chain(&mut block.lane_successors)
            .filter(goes_on)
        {
            edge.copies.retain(|copy| uses[copy.0.index()] > 0);
            edge.copies
                .iter()
                .for_each(|copy| uses[copy.1.index()] += 1);
        }
        is_earlier[label.index()] = false;
        let mut needs_scc = false;
        for inst in block.insts.iter_mut().rev() {
            let operands = &function.operands[inst.range()];
            let sets_condition = needs_scc && writes_scc(inst);
            let is_read = |operand: &Operand| operand.is_def() && uses[operand.value as usize] > 0;
            if !(sets_condition
                || operands.iter().any(is_read)
                || matches!(Details::of(inst).order, Order::Store(_) | Order::Fixed))
            {
                inst.opcode = GONE;
                continue;
            }
            needs_scc = needs_scc && !sets_condition || reads_scc(inst);
            for operand in operands {
                uses[operand.index_or(Kind::Use, others)] += 1;
            }
        }
        block.insts.retain(|inst| inst.opcode != GONE);
    }
    uses.pop();
    uses
}
