//! Moves the sums of matrix products to AGPRs, which few other instructions can touch.

use crate::code::{ACCUMULATOR, Details, VECTOR, operation};
use ferrocast_gcn::{Format, Op};
use ferrocast_mir::{Class, Function, Inst, Kind, Opcode, Operand, Reg};

/// How many phis deep a sum is followed.
const ROUNDS: usize = 4;

fn is_product(inst: &Inst) -> bool {
    operation(inst).is_some_and(|op| op.format() == Format::Mfma)
}

/// Gives a register of this bank that holds the same, after adding to `insts` what that takes.
fn in_bank(function: &mut Function, insts: &mut Vec<Inst>, reg: Reg, bank: u8) -> Reg {
    if function.bank(reg) == bank {
        return reg;
    }
    let op = if bank == VECTOR {
        Op::v_accvgpr_read_b32
    } else {
        Op::v_accvgpr_write_b32
    };
    let (copy, details) = (
        function.new_reg(Class::new(bank, 4)),
        Details {
            results: 1,
            sources: 1,
            ..Details::default()
        },
    );
    insts.push(function.create(
        Inst::new(Opcode(op as u16), details.pack()),
        &[Operand::write(copy), Operand::read(reg)],
    ));
    copy
}

pub fn use_accumulators(function: &mut Function) {
    for inst in function
        .blocks
        .iter()
        .flat_map(|block| &block.insts)
        .filter(|inst| is_product(inst))
    {
        let results = function.operands[inst.range()]
            .iter()
            .filter(|operand| operand.is_def());
        results.for_each(|result| function.classes[result.value as usize].bank = ACCUMULATOR);
    }
    for &label in std::iter::repeat_n(&function.order, ROUNDS).flatten() {
        for &(phi, value) in function.blocks[label.index()]
            .lane_successors
            .iter()
            .flat_map(|edge| &edge.copies)
        {
            if function.classes[value.index()].bank == ACCUMULATOR {
                function.classes[phi.index()].bank = ACCUMULATOR;
            }
        }
    }
    for label in function.order.clone() {
        let mut insts = Vec::with_capacity(function[label].insts.len());
        for inst in std::mem::take(&mut function[label].insts) {
            let sum = function
                .operands(&inst)
                .first()
                .and_then(|result| result.tied_to())
                .filter(|_| is_product(&inst));
            for (at, index) in inst.range().enumerate() {
                let operand = function.operands[index];
                if operand.kind == Kind::Use
                    && [VECTOR, ACCUMULATOR].contains(&function.bank(Reg(operand.value)))
                {
                    let bank = if sum.is_some_and(|first| at >= first) {
                        ACCUMULATOR
                    } else {
                        VECTOR
                    };
                    function.operands[index].value =
                        in_bank(function, &mut insts, Reg(operand.value), bank).0;
                }
            }
            insts.push(inst);
        }
        let (terminator, mut edges) = (
            insts.pop(),
            std::mem::take(&mut function[label].lane_successors),
        );
        for (phi, value) in edges.iter_mut().flat_map(|edge| &mut edge.copies) {
            *value = in_bank(function, &mut insts, *value, function.bank(*phi));
        }
        insts.extend(terminator);
        (function[label].insts, function[label].lane_successors) = (insts, edges);
    }
}
