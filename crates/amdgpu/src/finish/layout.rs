//! Writes the blocks in order, with only the branches and labels that are needed.

use super::Writer;
use crate::Result;
use crate::code::{BRANCH, Details, FALL_THROUGH, JUMP, RETURN, SCALAR, Special};
use ferrocast_gcn::Op::{self, *};
use ferrocast_hsaco::Label as Target;
use ferrocast_mir::{Function, Inst, Kind, Label, Opcode, Operand};

fn opposite(branch: Op) -> Op {
    match branch {
        s_cbranch_scc1 => s_cbranch_scc0,
        s_cbranch_execz => s_cbranch_execnz,
        _ => s_cbranch_execz,
    }
}

fn is_idle(function: &Function, inst: &Inst) -> bool {
    inst.opcode == Opcode::COPY
        && matches!(function.operands(inst), [to, from] if to.unit == from.unit)
}

/// The instructions of a block before its branch. `is_unmasked` leaves out the setting of `exec`.
fn work(function: &Function, label: Label, is_unmasked: bool) -> impl Iterator<Item = &Inst> {
    let sets_exec = |inst: &Inst| {
        function.operands(inst).first() == Some(&Operand::physical(Special::Exec as u32))
    };
    let insts = function[label]
        .insts
        .iter()
        .filter(|inst| inst.opcode != JUMP && inst.opcode != BRANCH);
    insts.filter(move |inst| !(is_idle(function, inst) || is_unmasked && sets_exec(inst)))
}

/// The branches that end a block, given where each label leads and which block follows.
fn exits(
    function: &Function,
    label: Label,
    leads_to: &[Label],
    next: Option<Label>,
) -> [Option<(Op, Label)>; 2] {
    let target = |at: usize| leads_to[function[label].successors[at].to.index()];
    let jump = |to: Label| (Some(to) != next).then_some((s_branch, to));
    let last = function[label].insts.last().expect("a terminator");
    let op = || Op::from_index(Details::of(last).index as u16).expect("a branch");
    match last.opcode {
        BRANCH if target(0) == target(1) => [jump(target(0)), None],
        BRANCH if Some(target(0)) == next => [Some((opposite(op()), target(1))), None],
        BRANCH => [Some((op(), target(0))), jump(target(1))],
        JUMP => [jump(target(0)), None],
        _ => [None; 2],
    }
}

impl Writer<'_> {
    pub(super) fn write_blocks(&mut self) -> Result<()> {
        let function = &self.code.function;
        let mut is_unmasked = vec![false; function.blocks.len()];
        for &label in &self.selected.lane_edges {
            let is_vector = |operand: &Operand| {
                operand.kind != Kind::Slot
                    && operand
                        .reg()
                        .is_some_and(|reg| function.bank(reg) != SCALAR)
            };
            is_unmasked[label.index()] = !work(function, label, false)
                .any(|inst| function.operands(inst).iter().any(is_vector));
        }
        // An empty block leads straight on. One that leads back to itself must stay.
        let mut leads_to: Vec<Label> = (0..function.blocks.len() as u32).map(Label).collect();
        let mut is_fixed = vec![false; function.blocks.len()];
        for &label in function.order.iter().rev() {
            let is_empty = function[label]
                .insts
                .last()
                .is_some_and(|last| last.opcode == JUMP)
                && work(function, label, is_unmasked[label.index()])
                    .next()
                    .is_none();
            if is_empty && !is_fixed[label.index()] {
                leads_to[label.index()] = leads_to[function[label].successors[0].to.index()];
                is_fixed[leads_to[label.index()].index()] = true;
            }
        }
        let kept: Vec<Label> = function
            .order
            .iter()
            .copied()
            .filter(|label| leads_to[label.index()] == *label)
            .collect();
        let exits_of = |at: usize| {
            exits(function, kept[at], &leads_to, kept.get(at + 1).copied())
                .into_iter()
                .flatten()
        };
        let mut is_target = vec![false; function.blocks.len()];
        (0..kept.len())
            .flat_map(exits_of)
            .for_each(|exit| is_target[exit.1.index()] = true);
        let mut runs_on = false;
        for (at, &label) in kept.iter().enumerate() {
            if is_target[label.index()] {
                self.listing.label(Target(label.0));
            }
            for inst in work(function, label, is_unmasked[label.index()]) {
                runs_on |= inst.opcode == RETURN && Details::of(inst).index == FALL_THROUGH;
                self.instruction(inst)?;
            }
            exits_of(at).for_each(|(op, to)| self.listing.branch(op, Target(to.0)));
        }
        if runs_on {
            self.listing.label(self.end());
            self.put(s_waitcnt, &[], &[]);
        }
        Ok(())
    }
}
