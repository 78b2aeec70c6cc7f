//! Unrolls loops: completely where the count is known, else as their metadata asks.

use super::{Nest, trips};
use crate::copying::{Copier, spill_escaping};
use crate::manager::Function;
use ferrocast_analysis::{LoopId, UnrollHint, underlying_object};
use ferrocast_ir::{Attachments, Block, Inst, MetaKind, Op, Type, Value};

/// The size that an unrolled loop may have: by default, when that frees a stack array or reads a
/// constant table, and on request.
const PLAIN_SIZE: usize = 320;
const USEFUL_SIZE: usize = 1400;
const REQUESTED_SIZE: usize = 1 << 15;
const MOST_TRIPS: usize = 4096;

#[derive(Clone, Copy)]
struct Plan {
    id: LoopId,
    copies: usize,
    is_complete: bool,
}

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

fn plan(f: &Function, nest: &Nest, id: LoopId, allowance: &mut usize) -> Option<Plan> {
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
    let plan = match (
        trips::count(f, nest, id, (2 + 4 * room / size.max(1)).min(MOST_TRIPS)).filter(fits),
        hint,
    ) {
        (Some(trips), _) => Plan {
            id,
            copies: trips.count,
            is_complete: true,
        },
        (None, UnrollHint::Count(count)) if count as usize * size <= room => Plan {
            id,
            copies: count as usize,
            is_complete: false,
        },
        _ => return None,
    };
    blocks
        .iter()
        .all(|&block| f.may_copy(block))
        .then_some(())?;
    let growth: usize = blocks.iter().map(|&block| f.body[block].insts.len()).sum();
    *allowance = allowance.checked_sub(growth * (plan.copies - 1))?;
    Some(plan)
}

fn forbid_unrolling(f: &mut Function, branch: Value) {
    let name = f.module.symbols.intern("llvm.loop.unroll.disable");
    let metadata = &mut f.module.metadata;
    let name = metadata.string(name);
    let property = metadata.tuple(&[name]);
    let node = metadata.self_referential_tuple(&[property]);
    f.body[branch].attachments = metadata.with_attachment(Attachments::NONE, MetaKind::LOOP, node);
}

/// Every copy keeps its exits, so threads leave together exactly where they did before.
fn unroll(f: &mut Function, nest: &Nest, copier: &mut Copier, plan: Plan) {
    let (blocks, header, [_, latch]) = (
        nest.loops.blocks(plan.id),
        nest.loops[plan.id].header,
        nest.entry_and_latch(plan.id),
    );
    let (phis, body) = (f.body.phis(header).to_vec(), &mut *f.body);
    let carried: Vec<Value> = phis
        .iter()
        .filter_map(|&phi| body.incoming_from(phi, latch))
        .collect();
    let mut exits: Vec<Block> = nest
        .loops
        .exits(body, plan.id)
        .into_iter()
        .map(|(_, to)| to)
        .collect();
    exits.sort_unstable();
    exits.dedup();
    let leaving = |phi| {
        body.incoming(phi)
            .filter(|&(_, from)| nest.loops.contains(plan.id, from))
            .flat_map(|(value, from)| [value, from.into()])
            .collect()
    };
    let mut exit_phis: Vec<(Value, Vec<Value>, Vec<Value>)> = exits
        .iter()
        .flat_map(|&exit| body.phis(exit))
        .map(|&phi| (phi, leaving(phi), Vec::new()))
        .collect();
    let closing = body.terminator(latch);
    body[closing].attachments = Attachments::NONE;
    let (mut latches, mut headers) = (vec![latch], Vec::new());
    for _ in 1..plan.copies {
        let inputs: Vec<Value> = carried.iter().map(|&value| copier.get(value)).collect();
        headers.push(copier.copy(body, blocks, &inputs));
        latches.push(copier.get(latch.into()).block());
        exit_phis.iter_mut().for_each(|(_, entries, added)| {
            added.extend(entries.iter().map(|&entry| copier.get(entry)))
        });
    }
    exit_phis
        .into_iter()
        .for_each(|(phi, _, added)| body.extend_operands(phi, &added));
    let last = latches[latches.len() - 1];
    body.limit_incoming(header, latch, 0);
    if plan.is_complete {
        headers.push(body.append_block());
        body.append(
            headers[headers.len() - 1],
            Inst::new(Op::Unreachable, Type::VOID).at(&body[closing]),
            &[],
        );
    } else {
        phis.iter()
            .zip(carried)
            .for_each(|(&phi, value)| body.extend_operands(phi, &[copier.get(value), last.into()]));
    }
    latches
        .into_iter()
        .zip(headers)
        .for_each(|(from, to)| _ = body.redirect(from, header, to));
    copier.forget(body, blocks);
    if !plan.is_complete {
        forbid_unrolling(f, f.body.terminator(last));
    }
}

/// Unrolls the innermost loops that can be, and leaves allocas for scalar replacement.
/// `allowance` is how many instructions may still be added.
pub fn run(f: &mut Function, allowance: &mut usize) -> bool {
    let Some(nest) = Nest::new(f) else {
        return false;
    };
    let (mut plans, mut must_wait) = (Vec::new(), vec![false; nest.loops.all().len()]);
    let mut regions = vec![None; f.body.blocks.len()];
    for id in nest.loops.all() {
        if let Some(plan) = (!must_wait[id.index()])
            .then(|| plan(f, &nest, id, allowance))
            .flatten()
        {
            nest.loops
                .blocks(id)
                .iter()
                .for_each(|block| regions[block.index()] = Some(nest.loops[id].header));
            plans.push(plan);
            must_wait[id.index()] = true;
        }
        if let Some(parent) = nest.loops[id].parent {
            must_wait[parent.index()] |= must_wait[id.index()];
        }
    }
    if plans.is_empty() {
        return false;
    }
    spill_escaping(f.module, f.body, |block| regions[block.index()]);
    let mut copier = Copier::new(f.body);
    plans
        .into_iter()
        .for_each(|plan| unroll(f, &nest, &mut copier, plan));
    true
}
