//! Moves a loop's test from its top to its bottom, with a copy before the loop as a guard.

use super::{Nest, move_loop_metadata, tested};
use crate::copying::{Copier, copy_for_predecessor};
use crate::manager::Function;
use crate::sroa;
use ferrocast_analysis::LoopId;
use ferrocast_ir::{Block, Body, Flags, IntPredicate, Op, Value};

const GREATEST_HEADER: usize = 16;

fn is_worthwhile(f: &Function, nest: &Nest, id: LoopId) -> bool {
    let (header, [_, latch]) = (nest.loops[id].header, nest.entry_and_latch(id));
    let exits = |block| {
        f.body
            .successors(block)
            .any(|next| !nest.loops.contains(id, next))
    };
    // A header that leads straight into another loop's would leave the two sharing it.
    let leads_on_plainly = f
        .body
        .successors(header)
        .all(|next| nest.loops.headed_by(next).is_none());
    f.body[f.body.terminator(header)].op == Op::Br
        && exits(header)
        && !exits(latch)
        && leads_on_plainly
        && f.size_of_block(header) <= GREATEST_HEADER
        && f.may_copy(header)
        && !f.is_convergent(header)
}

/// Moves to the latch what the header computes only for the next round, as tinygrad's counters do.
/// Rotation would give each a second phi, one round ahead of its own.
fn put_off_steps(body: &mut Body, uses: &mut [u32], header: Block, latch: Block) {
    for &phi in body.phis(header) {
        let input = body
            .incoming_from(phi, latch)
            .expect("an entry for each edge");
        if let Some(count) = uses.get_mut(input.index()) {
            *count -= 1;
        }
    }
    let mut insts = std::mem::take(&mut body[header].insts);
    let is_step = |value: &mut Value| body[*value].op.is_pure() && uses[value.index()] == 0;
    let steps = Vec::from_iter(insts.extract_if(.., is_step));
    body[header].insts = insts;
    let end = body[latch].insts.len() - 1;
    body[latch].insts.splice(end..end, steps);
}

/// Marks a counter's step as not wrapping, if the header's test shows that. Once the test is at the
/// bottom, it no longer guards the step.
fn mark_guarded_step(f: &mut Function, nest: &Nest, id: LoopId) -> Option<()> {
    let (header, [_, latch]) = (nest.loops[id].header, nest.entry_and_latch(id));
    let &[test, yes, _] = f.body.operands(f.body.terminator(header)) else {
        return None;
    };
    let &[counter, bound] = f.body.is(test, Op::ICmp).then(|| f.body.operands(test))? else {
        return None;
    };
    (nest.loops.contains(id, yes.block()) && f.body.phis(header).contains(&counter))
        .then_some(())?;
    let step = f.body.incoming_from(counter, latch)?;
    let is_guarded = f.body.is(step, Op::Add)
        && f.body.operand(step, 0) == counter
        && f.module.as_signed(f.body.operand(step, 1)) == Some(1)
        && !f.body[header].insts.contains(&step);
    let flags = match f.body[test].int_predicate() {
        IntPredicate::Ult => Flags::NUW | Flags::NSW.when(f.module.as_signed(bound) >= Some(0)),
        IntPredicate::Slt => Flags::NSW,
        _ => return None,
    };
    is_guarded.then(|| f.body[step].flags |= flags)
}

pub fn run(f: &mut Function) -> bool {
    Nest::apply(f, run_on)
}

fn run_on(f: &mut Function, nest: &Nest) -> bool {
    let has_resolved = tested::resolve_choices(f, nest);
    let chosen: Vec<LoopId> = nest
        .loops
        .all()
        .filter(|&id| is_worthwhile(f, nest, id))
        .collect();
    if chosen.is_empty() {
        return has_resolved;
    }
    let mut uses = f.body.use_counts();
    for &id in &chosen {
        put_off_steps(
            f.body,
            &mut uses,
            nest.loops[id].header,
            nest.entry_and_latch(id)[1],
        );
        mark_guarded_step(f, nest, id);
    }
    let has_spilled = nest.close(f, |block| {
        nest.loops
            .headed_by(block)
            .filter(|id| chosen.binary_search(id).is_ok())
            .map(|_| block)
    });
    let mut copier = Copier::new(f.body);
    for id in chosen {
        let (header, [entry, latch]) = (nest.loops[id].header, nest.entry_and_latch(id));
        copy_for_predecessor(f.body, &mut copier, header, entry);
        move_loop_metadata(f, latch, header);
    }
    if has_spilled {
        sroa::run(f);
    }
    true
}
