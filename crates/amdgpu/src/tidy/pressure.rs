//! How many vector registers are in use, and the instructions that can move to a later block to
//! spare some.

use super::GONE;
use crate::code::{Details, Order, SCALAR, operation};
use ferrocast_gcn::{Format, Op};
use ferrocast_mir::{Function, Inst, Kind, Operand, Reg};

/// An estimate of the most vector registers that are in use at once.
pub fn vector_pressure(function: &Function) -> u32 {
    // Whether each register counts, and whether it is counted now. The last stands for no register.
    let weights = function.classes.iter().map(|class| class.bank != SCALAR);
    let mut states = Vec::from_iter(weights.chain([false]).map(|counts| [counts, false]));
    let (others, mut live, mut most) = (function.classes.len(), 0, 0);
    let mut set = |index: usize, now: bool| {
        let [counts, is_live] = &mut states[index];
        live = live + u32::from(now & *counts) - u32::from(*is_live);
        (*is_live, most) = (now & *counts, most.max(live));
    };
    for &label in function.order.iter().rev() {
        let block = &function[label];
        let copies = block.lane_successors.iter().flat_map(|edge| &edge.copies);
        copies.for_each(|copy| set(copy.1.index(), true));
        for inst in block.insts.iter().rev() {
            for operand in function.operands(inst) {
                let index = operand.register_index_or(others);
                set(index, !operand.is_def());
            }
        }
        block.phis.iter().for_each(|&phi| set(phi.index(), false));
    }
    most
}

pub fn reads<'f>(
    function: &'f Function,
    inst: &Inst,
) -> impl DoubleEndedIterator<Item = Reg> + use<'f> {
    let uses = function
        .operands(inst)
        .iter()
        .filter(|operand| operand.kind == Kind::Use);
    uses.map(|operand| Reg(operand.value))
}

/// The result of an instruction that each lane does alone, from at most one vector register.
fn cheap_result(function: &Function, inst: &Inst) -> Option<Reg> {
    let (op, details) = (operation(inst)?, Details::of(inst));
    let (result, sources) = function.operands(inst).split_first()?;
    let is_vector = |operand: &&Operand| {
        operand
            .reg()
            .is_some_and(|reg| function.bank(reg) != SCALAR)
    };
    let is_simple = op.format() == Format::Valu
        && (details.index, details.order) == (0, Order::Free)
        && !matches!(
            op,
            Op::v_writelane_b32 | Op::v_permlane16_b32 | Op::v_permlanex16_b32
        )
        && sources
            .iter()
            .all(|source| matches!(source.kind, Kind::Use | Kind::Immediate))
        && sources.iter().filter(is_vector).count() <= 1;
    result.reg().filter(|_| is_simple && is_vector(&result))
}

/// Moves cheap instructions to the one block that uses them, if neither is in a loop.
pub fn sink(function: &mut Function) {
    const UNUSED: u32 = u32::MAX;
    const MANY: u32 = u32::MAX - 1;
    let order = function.order.clone();
    let mut ranks = vec![0; function.blocks.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(rank, label)| ranks[label.index()] = rank);
    let (mut user, mut arrivals) = (
        vec![UNUSED; function.classes.len()],
        vec![Vec::new(); order.len()],
    );
    for edge in function
        .blocks
        .iter()
        .flat_map(|block| &block.lane_successors)
    {
        edge.copies
            .iter()
            .for_each(|copy| user[copy.1.index()] = MANY);
    }
    let mut loop_start = usize::MAX;
    for (rank, &label) in order.iter().enumerate().rev() {
        loop_start = function[label]
            .successors
            .iter()
            .map(|edge| ranks[edge.to.index()])
            .fold(loop_start, usize::min);
        let mut insts = std::mem::take(&mut function[label].insts);
        for inst in insts.iter_mut().rev() {
            let mut place = if loop_start <= rank {
                MANY
            } else {
                rank as u32
            };
            if let Some(to) = cheap_result(function, inst)
                .map(|reg| user[reg.index()])
                .filter(|&to| place < to && to < MANY)
            {
                arrivals[to as usize].push(*inst);
                (inst.opcode, place) = (GONE, to);
            }
            for reg in reads(function, inst) {
                user[reg.index()] = if [UNUSED, place].contains(&user[reg.index()]) {
                    place
                } else {
                    MANY
                };
            }
        }
        insts.retain(|inst| inst.opcode != GONE);
        function[label].insts = insts;
    }
    for (label, arrivals) in order.into_iter().zip(arrivals) {
        function[label]
            .insts
            .splice(..0, arrivals.into_iter().rev());
    }
}
