//! Copies blocks within a function.

use ferrocast_ir::{
    Block, Body, Build, Cfg, Dominators, Groups, Inst, Module, Op, Rewriter, Type, Value,
};
use rustc_hash::FxHashMap;

/// How many of a region's exits are tried for each use.
const MOST_EXITS: usize = 8;

/// What each value and block of the original is in the latest copy.
pub struct Copier {
    values: Vec<Value>,
    blocks: Vec<Option<Block>>,
}

impl Copier {
    pub fn new(body: &Body) -> Self {
        Self {
            values: vec![Value::NONE; body.value_count()],
            blocks: vec![None; body.blocks.len()],
        }
    }

    #[inline]
    pub fn get(&self, value: Value) -> Value {
        match value.as_block() {
            Some(block) => self
                .blocks
                .get(block.index())
                .copied()
                .flatten()
                .map_or(value, Value::from),
            None => self
                .values
                .get(value.index())
                .and_then(|copy| copy.some())
                .unwrap_or(value),
        }
    }

    /// Copies `blocks`, of which the first is entered with its phis having the values `inputs`.
    /// Edges to the first block and out of the blocks keep their targets, whose phis are not told.
    pub fn copy(&mut self, body: &mut Body, blocks: &[Block], inputs: &[Value]) -> Block {
        let first_new = body.value_count();
        for (phi, &input) in body.phis(blocks[0]).iter().zip(inputs) {
            self.values[phi.index()] = input;
        }
        for &block in blocks {
            let (copy, skipped) = (
                body.append_block(),
                if block == blocks[0] { inputs.len() } else { 0 },
            );
            self.blocks[block.index()] = Some(copy);
            let mut insts = body[block].insts[skipped..].to_vec();
            for value in &mut insts {
                self.values[value.index()] = body.duplicate(*value);
                *value = self.values[value.index()];
            }
            body[copy].insts = insts;
        }
        for value in (first_new..body.value_count()).map(Value::local) {
            let kept = if body[value].op == Op::Phi {
                Value::NONE
            } else {
                blocks[0].into()
            };
            body.operands_mut(value)
                .iter_mut()
                .filter(|operand| **operand != kept)
                .for_each(|operand| *operand = self.get(*operand));
        }
        self.get(blocks[0].into()).block()
    }

    /// Has the originals stand for themselves again.
    pub fn forget(&mut self, body: &Body, blocks: &[Block]) {
        for &block in blocks {
            self.blocks[block.index()] = None;
            body[block]
                .insts
                .iter()
                .for_each(|value| self.values[value.index()] = Value::NONE);
        }
    }
}

/// Readies regions, each named by its first block, to be copied. A use outside reads a phi at the
/// exit that it lies behind, if there is one. Gives whether others were [spilled](spill_escaping).
pub fn close_regions(
    module: &mut Module,
    body: &mut Body,
    (cfg, dominators): (&Cfg, &Dominators),
    region_of: impl Fn(Block) -> Option<Block>,
) -> bool {
    let (mut regions, mut exits) = (vec![None; body.value_count() + 1], Vec::new());
    for &block in &body.order {
        if let Some(region) = region_of(block) {
            (body[block].insts.iter())
                .for_each(|value| regions[value.index()] = Some((region, block)));
        } else if let [from] = *cfg.predecessors(block) {
            exits.extend(region_of(from).map(|region| (region.0, block)));
        }
    }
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
    let mut regions = vec![None; body.value_count()];
    for (block, region) in body
        .order
        .iter()
        .filter_map(|&block| Some((block, region_of(block)?)))
    {
        body[block]
            .insts
            .iter()
            .for_each(|value| regions[value.index()] = Some((region, block)));
    }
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

/// Gives `from` a copy of `block` to itself. Values of `block` must have been spilled.
pub fn copy_for_predecessor(
    body: &mut Body,
    copier: &mut Copier,
    block: Block,
    from: Block,
) -> Block {
    let inputs: Vec<Value> = body
        .phis(block)
        .iter()
        .filter_map(|&phi| body.incoming_from(phi, from))
        .collect();
    let copy = copier.copy(body, &[block], &inputs);
    body.redirect(from, block, copy);
    body.limit_incoming(block, from, 0);
    for next in Vec::from_iter(body.successors(block)) {
        for phi in body.phis(next).to_vec() {
            let input = body
                .incoming_from(phi, block)
                .expect("an entry for each edge");
            body.extend_operands(phi, &[copier.get(input), copy.into()]);
        }
    }
    copier.forget(body, &[block]);
    copy
}
