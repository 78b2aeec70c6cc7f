//! Joins a vector operation with the only one that uses it, where one instruction does both.

use super::GONE;
use crate::build::{commuted, constant_bus};
use crate::code::{Code, Details, VECTOR, operation};
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{Chip, Extra, Forms, Type, is_inline_constant};
use ferrocast_mir::{Function, Inst, Kind, Opcode, Operand};

/// How many instructions apart the two may be. The first one's sources live until the second.
const REACH: usize = 48;

/// The joined operation, and the order in which it takes the two sources of `inner` and the other
/// source of `outer`, given which of its sources `inner` is.
fn joined(inner: Op, outer: Op, position: usize) -> Option<(Op, [usize; 3])> {
    const AS_GIVEN: [usize; 3] = [0, 1, 2];
    const SHIFTED: [usize; 3] = [1, 0, 2];
    Some(match (inner, outer) {
        (v_add_u32, v_add_u32) => (v_add3_u32, AS_GIVEN),
        (v_lshlrev_b32, v_add_u32) => (v_lshl_add_u32, SHIFTED),
        (v_xor_b32, v_add_u32) => (v_xad_u32, AS_GIVEN),
        (v_mul_u32_u24, v_add_u32) => (v_mad_u32_u24, AS_GIVEN),
        (v_mul_i32_i24, v_add_u32) => (v_mad_i32_i24, AS_GIVEN),
        (v_add_u32, v_lshlrev_b32) if position == 1 => (v_add_lshl_u32, AS_GIVEN),
        (v_lshlrev_b32, v_or_b32) => (v_lshl_or_b32, SHIFTED),
        (v_and_b32, v_or_b32) => (v_and_or_b32, AS_GIVEN),
        (v_or_b32, v_or_b32) => (v_or3_b32, AS_GIVEN),
        (v_xor_b32, v_xor_b32) => (v_xor3_b32, AS_GIVEN),
        (v_min_u32, v_min_u32) => (v_min3_u32, AS_GIVEN),
        (v_min_i32, v_min_i32) => (v_min3_i32, AS_GIVEN),
        (v_min_f32, v_min_f32) => (v_min3_f32, AS_GIVEN),
        (v_max_u32, v_max_u32) => (v_max3_u32, AS_GIVEN),
        (v_max_i32, v_max_i32) => (v_max3_i32, AS_GIVEN),
        (v_max_f32, v_max_f32) => (v_max3_f32, AS_GIVEN),
        _ => return None,
    })
}

fn can_read(function: &Function, chip: &Chip, op: Op, sources: &[Operand; 3]) -> bool {
    let ty = if op.descriptor().src[0].ty.is_float() {
        Type::F32
    } else {
        Type::B32
    };
    let (mut scalars, mut literals) = (0, 0);
    for (at, source) in sources.iter().enumerate() {
        match source.reg() {
            _ if sources[..at].contains(source) => {}
            Some(reg) => scalars += usize::from(function.bank(reg) != VECTOR),
            None if source.kind == Kind::Physical => scalars += 1,
            None => literals += usize::from(!is_inline_constant(source.value.into(), ty)),
        }
    }
    literals <= usize::from(chip.long_literals) && scalars + literals <= constant_bus(chip, op)
}

/// The result and the sources of an operation on two words that has no modifiers.
fn plain(function: &Function, inst: &Inst) -> Option<(Op, [Operand; 3])> {
    let (operands, details) = (function.operands(inst).try_into().ok()?, Details::of(inst));
    Some((
        operation(inst).filter(|_| details.index == 0 && details.sources == 2)?,
        operands,
    ))
}

pub fn fuse(code: &mut Code, chip: &Chip, uses: &[u32]) {
    let (function, modifiers) = (&mut code.function, &code.modifiers);
    let mut made_at = vec![u32::MAX; uses.len()];
    for label in 0..function.blocks.len() {
        let mut insts = std::mem::take(&mut function.blocks[label].insts);
        for at in 0..insts.len() {
            if let (true, [result, _]) = (
                insts[at].opcode.0 == v_mov_b32 as u16,
                function.operands(&insts[at]),
            ) {
                made_at[result.value as usize] = at as u32;
            }
            let Some((outer, [result, sources @ ..])) =
                plain(function, &insts[at]).filter(|found| found.1[0].is_def())
            else {
                continue;
            };
            made_at[result.value as usize] = at as u32;
            let maker = |position: usize| {
                let reg = sources[position]
                    .reg()
                    .filter(|reg| uses[reg.index()] == 1)?;
                let earlier = Some(made_at[reg.index()] as usize)
                    .filter(|&earlier| earlier < at && at - earlier <= REACH)?;
                Some((earlier, reg))
            };
            // A move from another lane becomes part of the operation that uses it.
            let across = |position: usize| {
                let (earlier, reg) = maker(position)?;
                let (details, other) = (Details::of(&insts[earlier]), sources[1 - position]);
                let (Some(v_mov_b32), &[made, source]) = (
                    operation(&insts[earlier]),
                    function.operands(&insts[earlier]),
                ) else {
                    return None;
                };
                let op = if position == 0 {
                    outer
                } else {
                    commuted(outer)?
                };
                let is_dpp = made.reg() == Some(reg)
                    && matches!(modifiers[details.index as usize].extra, Extra::Dpp { .. });
                let are_vectors = [result, other].iter().all(|operand| {
                    operand
                        .reg()
                        .is_some_and(|reg| function.bank(reg) == VECTOR)
                });
                let is_wide = matches!(op.descriptor().src[0].ty, Type::B32 | Type::F32);
                (is_dpp && are_vectors && is_wide && chip.forms(op).has(Forms::SHORT_DPP))
                    .then_some((earlier, op, details.index, [result, source, other]))
            };
            if let Some((earlier, op, index, operands)) = across(0).or_else(|| across(1)) {
                insts[earlier].opcode = GONE;
                (insts[at].opcode, insts[at].payload) = (
                    Opcode(op as u16),
                    Details {
                        index,
                        ..Details::of(&insts[at])
                    }
                    .pack(),
                );
                insts[at] = function.create(insts[at], &operands);
                continue;
            }
            let join = |position: usize| {
                let (earlier, reg) = maker(position)?;
                let (inner, [_, a, b]) = plain(function, &insts[earlier])
                    .filter(|found| found.1[0].reg() == Some(reg))?;
                let (op, order) = joined(inner, outer, position)?;
                let sources = order.map(|from| [a, b, sources[1 - position]][from]);
                (chip.has(op) && can_read(function, chip, op, &sources))
                    .then_some((earlier, op, sources))
            };
            if let Some((earlier, op, [a, b, c])) = join(1).or_else(|| join(0)) {
                insts[earlier].opcode = GONE;
                insts[at].opcode = Opcode(op as u16);
                insts[at].payload = Details {
                    sources: 3,
                    ..Details::of(&insts[at])
                }
                .pack();
                insts[at] = function.create(insts[at], &[result, a, b, c]);
            }
        }
        insts.retain(|inst| inst.opcode != GONE);
        function.blocks[label].insts = insts;
    }
}
