//! Makes good use of `scc` and `vcc`, once the order of instructions is settled.

use super::writes_scc;
use crate::code::{VCC, operation};
use ferrocast_gcn::{Format, Traits, Type};
use ferrocast_mir::{Function, Inst, Kind, tuples};

/// Drops a comparison whose outcome is still in `scc`.
pub fn share_conditions(function: &mut Function) {
    let operands = &function.operands;
    let is_repeat =
        |a: &Inst, b: &Inst| a.opcode == b.opcode && operands[a.range()] == operands[b.range()];
    for block in &mut function.blocks {
        let mut known: Option<Inst> = None;
        block.insts.retain(|inst| {
            if known.is_some_and(|known| is_repeat(&known, inst)) {
                return false;
            }
            if writes_scc(inst) {
                known = operation(inst)
                    .filter(|op| op.format() == Format::Sopc)
                    .map(|_| *inst);
            }
            true
        });
    }
}

/// The short encodings name only `vcc`. It goes to each mask that is used up before the next is made.
pub fn prefer_vcc(function: &mut Function) {
    let others = function.classes.len();
    let mut reads_left = vec![0u32; others + 1];
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        for operand in function.operands(inst) {
            reads_left[operand.index_or(Kind::Use, others)] += 1;
        }
    }
    for block in &function.blocks {
        let mut latest: &[ferrocast_mir::Operand] = &[];
        for inst in &block.insts {
            let (operands, Some(op)) = (&function.operands[inst.range()], operation(inst)) else {
                continue;
            };
            let mut settle = |mask: &mut &[ferrocast_mir::Operand], reads_left: &[u32]| {
                if mask
                    .first()
                    .is_some_and(|low| reads_left[low.value as usize] == 0)
                {
                    (VCC..).zip(*mask).for_each(|(unit, word)| {
                        function.classes[word.value as usize].preferred = Some(unit)
                    });
                    *mask = &[];
                }
            };
            if let Some(low) = latest.first() {
                let reads = operands
                    .iter()
                    .filter(|operand| operand.kind == Kind::Use && operand.value == low.value);
                reads_left[low.value as usize] -= reads.count() as u32;
                settle(&mut latest, &reads_left);
            }
            let made = op
                .descriptor()
                .dst
                .iter()
                .position(|slot| slot.ty == Type::Mask);
            if let Some(at) = made.filter(|_| {
                op.descriptor().src[2].ty != Type::F32 && op.descriptor().src[2].ty != Type::F64
            }) {
                latest = tuples(operands).nth(at).unwrap_or_default();
                settle(&mut latest, &reads_left);
            } else if op.is(Traits::READS_VCC) {
                latest = &[];
            }
        }
    }
}
