//! Readies regions to be copied, by ending every direct use of their values from outside.
//!
//! A region is named by its first block.

use ferrocast_ir::{
    Block, Body, Build, Cfg, Dominators, Groups, Inst, Module, Op, Rewriter, Type, Value,
};
use rustc_hash::FxHashMap;

/// How many of a region's exits are tried for each use.
const MOST_EXITS: usize = 8;

/// The region and the block of each value that is in a region. One more entry stands for constants.
fn homes_of(
    body: &Body,
    region_of: impl Fn(Block) -> Option<Block>,
) -> Vec<Option<(Block, Block)>> {
    let mut homes = vec![None; body.value_count() + 1];
    for &block in &body.order {
        if let Some(region) = region_of(block) {
            (body[block].insts.iter())
                .for_each(|value| homes[value.index()] = Some((region, block)));
        }
    }
    homes
}

/// Has each use outside read a phi at the exit that it lies behind, if there is one. Gives whether
/// others were [spilled](spill_escaping).
pub fn close_regions(
    module: &mut Module,
    body: &mut Body,
    (cfg, dominators): (&Cfg, &Dominators),
    region_of: impl Fn(Block) -> Option<Block>,
) -> bool {
    let regions = homes_of(body, &region_of);
    let exit = |&block: &Block| match *cfg.predecessors(block) {
        [from] if region_of(block).is_none() => Some((region_of(from)?.0, block)),
        _ => None,
    };
    let exits = Vec::from_iter(body.order.iter().filter_map(exit));
    let exits = Groups::new(body.blocks.len(), &exits);
    let (mut escapes, mut spills) = (Vec::new(), false);
    for &block in &body.order {
        for &user in &body[block].insts {
            for (at, operand) in body.operands(user).iter().enumerate() {
                let Some((region, home)) = regions[operand.index().min(regions.len() - 1)] else {
                    continue;
                };
                let place = match body[user].op {
                    Op::Phi => body.operand(user, at + 1).block(),
                    _ => block,
                };
                if region_of(place) != Some(region) {
                    let mut exits = exits.get(region.index()).iter().take(MOST_EXITS);
                    // A debug record may describe a value that does not dominate it.
                    let is_between = |&&exit: &&Block| {
                        dominators.dominates(exit, place) && dominators.dominates(home, exit)
                    };
                    match exits.find(is_between) {
                        Some(&exit) => escapes.push((user, at, exit)),
                        None => spills = true,
                    }
                }
            }
        }
    }
    let (mut phis, mut placed) = (FxHashMap::default(), Vec::new());
    for (user, at, exit) in escapes {
        let value = body.operand(user, at);
        body.operands_mut(user)[at] = *phis.entry((value, exit)).or_insert_with(|| {
            let inst = Inst {
                origin: body[value].origin,
                ..Inst::new(Op::Phi, body[value].ty)
            };
            let phi = body.create(inst, &[value, cfg.predecessors(exit)[0].into()]);
            placed.push((exit, phi));
            phi
        });
    }
    body.prepend_all(placed);
    if spills {
        spill_escaping(module, body, region_of);
    }
    spills
}

/// Sends through the stack every value that is used outside its region, so that regions can be
/// copied freely; scalar replacement then makes the phis that the copies need.
pub fn spill_escaping(
    module: &mut Module,
    body: &mut Body,
    region_of: impl Fn(Block) -> Option<Block>,
) {
    let regions = homes_of(body, &region_of);
    let (mut slots, mut allocas, mut homes) =
        (vec![Value::NONE; regions.len()], Vec::new(), Vec::new());
    let mut b = Rewriter::new(module, body);
    let mut reload = |b: &mut Rewriter, value: Value, user: Block| {
        let (_, home) = regions
            .get(value.index())
            .copied()
            .flatten()
            .filter(|(region, _)| Some(*region) != region_of(user))?;
        let (ty, one) = (b.ty(value), b.int(Type::I32, 1));
        if slots[value.index()] == Value::NONE {
            let pointer = b.module.types.pointer(b.module.layout.alloca_space);
            slots[value.index()] = b.body.create(
                Inst::new(Op::Alloca, pointer).with_aux(ty.0).with_align(1),
                &[one],
            );
            allocas.push(slots[value.index()]);
            homes.push(home);
        }
        Some(b.body.create(
            Inst::new(Op::Load, ty).with_align(1).at(&b.body[value]),
            &[slots[value.index()]],
        ))
    };
    let mut at_ends = Vec::new();
    for block in b.body.order.clone() {
        let mut placed = Vec::with_capacity(b.body[block].insts.len());
        for value in std::mem::take(&mut b.body[block].insts) {
            for at in 0..b.body.operands(value).len() {
                let operand = b.body.operand(value, at);
                if !operand.is_local() {
                } else if b.body[value].op != Op::Phi {
                    placed.extend(
                        reload(&mut b, operand, block)
                            .inspect(|&load| b.body.operands_mut(value)[at] = load),
                    );
                } else if let from = b.body.operand(value, at + 1).block()
                    && let Some(load) = reload(&mut b, operand, from)
                {
                    // Two edges from one block must bring the same value.
                    let pairs = b.body.operands_mut(value).chunks_mut(2);
                    pairs
                        .filter(|pair| pair[1] == from.into())
                        .for_each(|pair| pair[0] = load);
                    at_ends.push((from, load));
                }
            }
            placed.push(value);
        }
        b.body[block].insts = placed;
    }
    at_ends
        .into_iter()
        .for_each(|(from, load)| body.insert_before_terminator(from, load));
    homes.sort_unstable();
    homes.dedup();
    for home in homes {
        let spilled = body[home]
            .insts
            .iter()
            .filter_map(|&value| Some([value, slots.get(value.index())?.some()?]));
        for operands in spilled.collect::<Vec<_>>() {
            let store = body.create(
                Inst::new(Op::Store, Type::VOID)
                    .with_align(1)
                    .at(&body[operands[0]]),
                &operands,
            );
            body.insert_before_terminator(home, store);
        }
    }
    let entry = body.entry();
    body[entry].insts.splice(0..0, allocas);
}
