//! Unrolls loops completely, where the count is known and small.

use super::copies::{Ending, repeat_body};
use super::{Nest, trips};
use crate::copying::Copier;
use crate::manager::Function;
use ferrocast_analysis::{LoopId, UnrollHint, underlying_object};
use ferrocast_ir::{Block, Op};

/// The size that an unrolled loop may have: by default, when that frees a stack array or reads a
/// constant table, and on request.
const PLAIN_SIZE: usize = 320;
const USEFUL_SIZE: usize = 1400;
pub(super) const REQUESTED_SIZE: usize = 1 << 15;
const MOST_TRIPS: usize = 4096;

fn indexes_known_object(f: &Function, blocks: &[Block]) -> bool {
    blocks
        .iter()
        .flat_map(|&block| &f.body[block].insts)
        .filter(|&&value| f.body[value].is_plain_access())
        .any(|&access| {
            let object = underlying_object(f.module, f.body, f.body.address(access));
            f.body.is(object, Op::Alloca)
                || f.module
                    .as_global(object)
                    .and_then(|id| f.module[id].variable())
                    .is_some_and(|variable| variable.is_constant)
        })
}

/// Gives how many copies the loop needs.
fn plan(f: &Function, nest: &Nest, id: LoopId, allowance: &mut usize) -> Option<usize> {
    let (blocks, [_, latch]) = (nest.loops.blocks(id), nest.entry_and_latch(id));
    let hint = UnrollHint::of(f.module, &f.body[f.body.terminator(latch)]);
    if hint == UnrollHint::Never || blocks.len() > USEFUL_SIZE {
        return None;
    }
    let size: usize = blocks.iter().map(|&block| f.size_of_block(block)).sum();
    let room = match hint {
        UnrollHint::Wanted | UnrollHint::Count(_) => REQUESTED_SIZE,
        _ if indexes_known_object(f, blocks) => USEFUL_SIZE,
        _ => PLAIN_SIZE,
    };
    let fits = |trips: &trips::Trips| {
        let is_asked =
            !matches!(hint, UnrollHint::Count(count) if (count as usize) + 1 < trips.count);
        is_asked && size.saturating_sub(trips.overhead) * (trips.count - 1) <= room
    };
    let trips =
        trips::count(f, nest, id, (2 + 4 * room / size.max(1)).min(MOST_TRIPS)).filter(fits)?;
    blocks
        .iter()
        .all(|&block| f.may_copy(block))
        .then_some(())?;
    let growth: usize = blocks.iter().map(|&block| f.body[block].insts.len()).sum();
    *allowance = allowance.checked_sub(growth * (trips.count - 1))?;
    Some(trips.count)
}

/// Unrolls the innermost loops that can be, and leaves allocas for scalar replacement.
/// `allowance` is how many instructions may still be added.
pub fn run(f: &mut Function, allowance: &mut usize) -> bool {
    let Some(nest) = Nest::new(f) else {
        return false;
    };
    let plans = nest.choose(f, |f, id| plan(f, &nest, id, allowance));
    if plans.is_empty() {
        return false;
    }
    let mut copier = Copier::new(f.body);
    for (id, count) in plans {
        repeat_body(f, &nest, &mut copier, id, count, Ending::Nothing);
    }
    true
}
