//! Moves a loop's test from its top to its bottom, with a copy before the loop as a guard.

use super::{Nest, move_loop_metadata};
use crate::copying::{Copier, copy_for_predecessor};
use crate::manager::Function;
use crate::sroa;
use ferrocast_analysis::LoopId;
use ferrocast_ir::Op;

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

pub fn run(f: &mut Function) -> bool {
    Nest::apply(f, run_on)
}

fn run_on(f: &mut Function, nest: &Nest) -> bool {
    let chosen: Vec<LoopId> = nest
        .loops
        .all()
        .filter(|&id| is_worthwhile(f, nest, id))
        .collect();
    if chosen.is_empty() {
        return false;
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
