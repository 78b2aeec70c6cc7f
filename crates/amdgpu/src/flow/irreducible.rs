//! Gives each cycle that has several entries one header, which passes control on by a number.
//!
//! The entries are siblings in the dominator tree, so none uses a value of another's and only
//! their phis need to move.

use super::switches;
use ferrocast_ir::{Block, Body, Cfg, Dominators, Groups, Inst, Module, Op, Type, Value};

fn add_header(module: &mut Module, body: &mut Body, cfg: &Cfg, entries: &[Block]) {
    let (header, like) = (body.append_block(), body.terminator(entries[0]));
    // Each edge gets a block of its own: with the entry's number, and where the edge came from.
    let mut edges = Vec::new();
    for (number, &entry) in entries.iter().enumerate() {
        for &from in cfg.predecessors(entry) {
            let between = body.jump_block(header, like);
            body.redirect(from, entry, between);
            edges.push((number, from, between));
        }
    }
    for (own, &entry) in entries.iter().enumerate() {
        for phi in body.phis(entry).to_vec() {
            let unset = module.poison(body[phi].ty).into();
            let input = |&(number, from, between): &(usize, Block, Block)| {
                [
                    (number == own)
                        .then(|| body.incoming_from(phi, from))
                        .flatten()
                        .unwrap_or(unset),
                    between.into(),
                ]
            };
            let incoming: Vec<Value> = edges.iter().flat_map(input).collect();
            body.set_operands(phi, &incoming);
            body[header].insts.push(phi);
        }
        let count = body.phis(entry).len();
        body[entry].insts.drain(..count);
    }
    let mut number = |number: usize| Value::from(module.int(Type::I32, number as u128));
    let incoming: Vec<Value> = edges
        .iter()
        .flat_map(|edge| [number(edge.0), edge.2.into()])
        .collect();
    let mut operands: Vec<Value> = entries
        .iter()
        .enumerate()
        .flat_map(|(at, &entry)| [number(at), entry.into()])
        .collect();
    operands[0] = body.append(header, Inst::new(Op::Phi, Type::I32), &incoming);
    body.append(
        header,
        Inst::new(Op::Switch, Type::VOID).at(&body[like]),
        &operands,
    );
    switches::expand(module, body, header);
}

/// Gives whether there were any such cycles.
pub fn add_headers(
    module: &mut Module,
    body: &mut Body,
    cfg: &Cfg,
    dominators: &Dominators,
) -> bool {
    // For each edge that leads back to no dominator: the target's parent, and the positions spanned.
    let mut spans = Vec::new();
    for &block in &cfg.order {
        let back = cfg
            .predecessors(block)
            .iter()
            .filter(|&&from| cfg.position(from) > cfg.position(block));
        let stray = back.filter(|&&from| !dominators.dominates(block, from));
        spans.extend(stray.map(|&from| {
            (
                dominators.parent(block),
                cfg.position(block),
                cfg.position(from),
            )
        }));
    }
    if spans.is_empty() {
        return false;
    }
    spans.sort_unstable();
    spans.dedup_by(|next, kept| {
        let overlaps = next.0 == kept.0 && next.1 <= kept.2;
        kept.2 = if overlaps { kept.2.max(next.2) } else { kept.2 };
        overlaps
    });
    let children: Vec<_> = cfg.order[1..]
        .iter()
        .map(|&block| (dominators.parent(block).0, block))
        .collect();
    let children = Groups::new(body.blocks.len(), &children);
    for (parent, first, last) in spans {
        let siblings = children.get(parent.index());
        let before =
            |position: u32| siblings.partition_point(|&block| cfg.position(block) < position);
        add_header(
            module,
            body,
            cfg,
            &siblings[before(first)..before(last + 1)],
        );
    }
    true
}
