//! Jump threading: a predecessor that decides a block's branch gets a copy of the block.

use crate::copying::{Copier, PhiBudget, copy_for_predecessor};
use crate::manager::Function;
use crate::regions::spill_escaping;
use crate::sroa;
use ferrocast_ir::{Block, Cfg, Op, Value};
use smallvec::SmallVec;

const GREATEST_SIZE: usize = 6;
const MOST_INSTRUCTIONS: usize = 48;
const MOST_PREDECESSORS: usize = 64;
/// How deep a condition is evaluated.
const MOST_DEPTH: u32 = 3;

/// The constant that a value is when `block` is entered from `from`.
fn evaluate(
    f: &mut Function,
    value: Value,
    block: Block,
    from: Block,
    depth: u32,
) -> Option<Value> {
    if value.is_const() {
        return Some(value).filter(|&value| f.module.as_int(value).is_some());
    }
    let last = f.body.terminator(from);
    let is_own = f.body[block].insts.contains(&value);
    match *f.body.operands(last) {
        _ if is_own && depth > 0 => {}
        [condition, yes, no]
            if !is_own && condition == value && yes != no && f.body[last].op == Op::Br =>
        {
            return Some(ferrocast_ir::Const::bool(yes == block.into()).into());
        }
        _ => return None,
    }
    let inst = f.body[value];
    if inst.op == Op::Phi {
        return f
            .body
            .incoming_from(value, from)
            .filter(|input| !f.body[block].insts.contains(input))
            .and_then(|input| evaluate(f, input, block, from, 0));
    }
    let mut operands = SmallVec::<[Value; 3]>::from_slice(f.body.operands(value));
    for operand in &mut operands {
        *operand = evaluate(f, *operand, block, from, depth - 1)?;
    }
    f.module
        .fold(&inst, &operands)
        .map(Value::from)
        .filter(|&result| f.module.as_int(result).is_some())
}

/// The predecessors of a block that decide its branch.
fn deciders(f: &mut Function, cfg: &Cfg, block: Block) -> Vec<Block> {
    let (predecessors, terminator) = (cfg.predecessors(block), f.body.terminator(block));
    // Copying a loop's header would give the loop a second entry.
    let is_header = cfg.has_back_edge(block);
    let is_candidate = matches!(f.body[terminator].op, Op::Br | Op::Switch)
        && f.body[terminator].operand_count > 2
        && !is_header
        && (2..=MOST_PREDECESSORS).contains(&predecessors.len())
        && f.body[block].insts.len() <= MOST_INSTRUCTIONS;
    if !is_candidate {
        return Vec::new();
    }
    let condition = f.body.operand(terminator, 0);
    let mut deciders: Vec<Block> = predecessors
        .iter()
        .copied()
        .filter(|&from| evaluate(f, condition, block, from, MOST_DEPTH).is_some())
        .collect();
    deciders.dedup();
    if !deciders.is_empty()
        && (f.size_of_block(block) > GREATEST_SIZE || !f.may_copy(block) || f.is_convergent(block))
    {
        deciders.clear();
    }
    deciders
}

/// The copies keep their branches, for the simplifier to fold.
pub fn run(f: &mut Function) -> bool {
    if f.body.order.len() < 4 || !f.has_plain_edges() {
        return false;
    }
    let cfg = Cfg::new(f.body);
    let (mut is_chosen, mut plans) = (vec![false; f.body.blocks.len()], Vec::new());
    let mut budget = PhiBudget::full();
    for &block in &cfg.order {
        // The copies of a chosen predecessor come later, and will want their own.
        if !cfg
            .predecessors(block)
            .iter()
            .any(|from| is_chosen[from.index()])
        {
            plans.extend(
                deciders(f, &cfg, block)
                    .into_iter()
                    .filter(|_| budget.affords(f.body, f.body.successors(block)))
                    .map(|from| (block, from)),
            );
            is_chosen[block.index()] = plans.last().is_some_and(|plan| plan.0 == block);
        }
    }
    if plans.is_empty() {
        return false;
    }
    f.body.remove_unreachable(&cfg);
    spill_escaping(f.module, f.body, |block| {
        is_chosen[block.index()].then_some(block)
    });
    let mut copier = Copier::new(f.body);
    for (block, from) in plans {
        copy_for_predecessor(f.body, &mut copier, block, from);
    }
    f.body.drop_unreachable();
    sroa::run(f);
    true
}
