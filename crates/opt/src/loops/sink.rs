//! Moves cheap values that wait through a loop to behind it, so that they hold no register there.
//!
//! Front ends work out all addresses at the start, also those at which the results are stored.

use super::Nest;
use crate::manager::Function;
use ferrocast_analysis::Effects;
use ferrocast_ir::{Block, Groups, Op, Value};

fn is_cheap(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor | ZExt | SExt | GetElementPtr
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Fixed,
    /// A parameter or a special register. They are few, and can be read again.
    Source,
    /// Made cheaply from sources alone.
    Derived,
    /// Made cheaply from those and one other value, which then waits in its place.
    Step,
}

/// The kind of each value of these blocks. One more entry stands for constants.
fn classify(f: &Function, blocks: &[Block]) -> Vec<Kind> {
    let (body, constants) = (&*f.body, f.body.value_count());
    let mut kinds = vec![Kind::Fixed; constants + 1];
    kinds[..body.parameter_count()].fill(Kind::Source);
    kinds[constants] = Kind::Source;
    for &value in blocks.iter().flat_map(|&block| &body[block].insts) {
        let (inst, operands) = (&body[value], body.operands(value));
        let is_other = |operand: &&Value| {
            matches!(
                kinds[operand.index().min(constants)],
                Kind::Fixed | Kind::Step
            )
        };
        kinds[value.index()] = match inst.op {
            Op::Call if operands.len() == 1 && f.effects(value) == Effects::NONE => Kind::Source,
            op if is_cheap(op) => match operands.iter().filter(is_other).count() {
                0 => Kind::Derived,
                1 => Kind::Step,
                _ => continue,
            },
            _ => continue,
        };
    }
    kinds
}

pub fn run(f: &mut Function) -> bool {
    Nest::apply(f, run_on)
}

pub fn run_on(f: &mut Function, nest: &Nest) -> bool {
    let (loops, layout) = (&nest.loops, &nest.loops.layout[..]);
    let mut count = 0;
    let loops_before = Vec::from_iter(layout.iter().map(|&block| {
        count += u32::from(loops.headed_by(block).is_some());
        count
    }));
    let kinds = classify(
        f,
        &layout[..loops_before.partition_point(|&before| before < count)],
    );
    let (body, entry) = (&mut *f.body, layout[0]);
    // For each value, a block that dominates the uses seen so far. Nothing moves to the entry.
    let mut targets: Vec<Option<Block>> = vec![None; kinds.len()];
    let note = |targets: &mut [Option<Block>], operand: Value, block: Block| {
        if let Some(Kind::Derived | Kind::Step) = kinds.get(operand.index()) {
            let target = targets[operand.index()].get_or_insert(block);
            if *target != block && !nest.dominators.dominates(*target, block) {
                *target = if nest.dominators.dominates(block, *target) {
                    block
                } else {
                    entry
                };
            }
        }
    };
    for &phi in layout.iter().flat_map(|&block| body.phis(block)) {
        body.incoming(phi)
            .for_each(|(input, from)| note(&mut targets, input, from));
    }
    let mut moved = Vec::new();
    for &block in layout.iter().rev() {
        let is_behind_a_loop = |&target: &Block| {
            loops_before[loops.place(target) as usize] > loops_before[loops.place(block) as usize]
                && loops.innermost(target) == loops.innermost(block)
        };
        let first = moved.len();
        for &value in body[block].insts.iter().rev() {
            if matches!(body[value].op, Op::Phi | Op::DebugRecord) {
                continue;
            }
            let target = targets[value.index()].filter(is_behind_a_loop);
            targets[value.index()] = target;
            moved.extend(target.map(|target| (target.0, value)));
            for &operand in body.operands(value) {
                note(&mut targets, operand, target.unwrap_or(block));
            }
        }
        if moved.len() > first {
            body[block]
                .insts
                .retain(|value| targets[value.index()].is_none());
        }
    }
    if moved.is_empty() {
        return false;
    }
    let arrivals = Groups::of_pairs(body.blocks.len(), moved.iter().rev().copied());
    for &block in layout {
        let start = body.phis(block).len();
        body[block]
            .insts
            .splice(start..start, arrivals.get(block.index()).iter().copied());
    }
    true
}
