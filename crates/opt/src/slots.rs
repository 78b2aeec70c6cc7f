//! Lets allocas that are never in use at once share their memory.

use crate::manager::Function;
use ferrocast_analysis::{LoopId, Loops, alloca_size};
use ferrocast_ir::{Attachments, Block, Cfg, Dominators, Intrinsic, Op, Substitution, Type, Value};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// An alloca, and where it is used. Positions count instructions in the order of the layout.
struct Slot {
    alloca: Value,
    size: u64,
    escapes: bool,
    starts: Vec<(Block, u32)>,
    accesses: Vec<(Block, u32, Value)>,
    markers: Vec<Value>,
}

struct Layout {
    dominators: Dominators,
    loops: Loops,
    /// The position of each block's first instruction, by the block's place; then the end.
    firsts: Vec<u32>,
}

fn survey(f: &Function, layout: &mut Layout, slots: &mut [Slot]) {
    let (body, mut owners) = (&*f.body, vec![None; f.body.value_count()]);
    (0..slots.len()).for_each(|at| owners[slots[at].alloca.index()] = Some(at));
    let (mut position, mut phis) = (0, Vec::new());
    for &block in &layout.loops.layout {
        layout.firsts.push(position);
        phis.extend(body.phis(block));
        for &user in &body[block].insts {
            position += 1;
            for (at, operand) in body.operands(user).iter().enumerate() {
                let Some(&Some(owner)) = owners.get(operand.index()) else {
                    continue;
                };
                let slot = &mut slots[owner];
                match (body[user].op, f.module.intrinsic_of(body, user)) {
                    (Op::GetElementPtr | Op::AddrSpaceCast, _) => {
                        owners[user.index()] = Some(owner)
                    }
                    (Op::Load, _) => slot.accesses.push((block, position, user)),
                    (Op::Store, _) if at == 1 => slot.accesses.push((block, position, user)),
                    (_, Some(which)) if which.is_lifetime_marker() => {
                        slot.starts.extend(
                            (which == Intrinsic::LifetimeStart).then_some((block, position)),
                        );
                        slot.markers.push(user);
                    }
                    (_, Some(which)) if which.is_bulk() => {
                        slot.accesses.push((block, position, user))
                    }
                    _ => slot.escapes = true,
                }
            }
        }
    }
    layout.firsts.push(position);
    for input in phis.into_iter().flat_map(|&phi| body.operands(phi)) {
        if let Some(&Some(owner)) = owners.get(input.index()) {
            slots[owner].escapes = true;
        }
    }
}

/// The positions between which a slot's contents matter. They may cross the back edge of any loop
/// that does not begin the slot's life and hold all its accesses.
fn span(slot: &Slot, layout: &Layout) -> Option<(u32, u32)> {
    let loops = &layout.loops;
    let (&(first_block, mut first, _), &(last_block, mut last, _)) =
        (slot.accesses.first()?, slot.accesses.last()?);
    let leads = |&&(start, at): &&(Block, u32)| {
        at < first
            && slot
                .accesses
                .iter()
                .all(|access| layout.dominators.dominates(start, access.0))
    };
    let start = slot
        .starts
        .iter()
        .rev()
        .take(1)
        .find(leads)
        .map(|start| start.0);
    let renews = |id: LoopId| {
        start.is_some_and(|start| {
            [start, first_block, last_block]
                .iter()
                .all(|&block| loops.contains(id, block))
        })
    };
    for block in [first_block, last_block] {
        let around = std::iter::successors(loops.innermost(block), |&id| loops[id].parent);
        if let Some(id) = around.take_while(|&id| !renews(id)).last() {
            let place = loops.place(loops[id].header) as usize;
            first = first.min(layout.firsts[place]);
            last = last.max(layout.firsts[place + loops.blocks(id).len()]);
        }
    }
    Some((first, last))
}

pub fn run(f: &mut Function) -> bool {
    let slot = |&alloca: &Value| {
        let size = alloca_size(f.module, f.body, alloca).filter(|_| f.body[alloca].detail < 64)?;
        Some(Slot {
            alloca,
            size,
            escapes: false,
            starts: Vec::new(),
            accesses: Vec::new(),
            markers: Vec::new(),
        })
    };
    let mut slots: Vec<Slot> = f.body[f.body.entry()]
        .insts
        .iter()
        .filter_map(slot)
        .collect();
    if slots.len() < 2 {
        return false;
    }
    let cfg = Cfg::new(f.body);
    let dominators = Dominators::new(&cfg);
    let mut layout = Layout {
        loops: Loops::new(f.body, &cfg, &dominators),
        dominators,
        firsts: Vec::new(),
    };
    let is_orderly = |&to: &Block| {
        cfg.predecessors(to).iter().all(|&from| {
            layout.loops.place(from) < layout.loops.place(to)
                || layout.dominators.dominates(to, from)
        })
    };
    if cfg.order.len() != f.body.order.len() || !cfg.order.iter().all(is_orderly) {
        return false;
    }
    survey(f, &mut layout, &mut slots);
    let spanned = slots.iter().enumerate().filter(|(_, slot)| !slot.escapes);
    let mut spans: Vec<_> = spanned
        .filter_map(|(at, slot)| Some((span(slot, &layout)?, at)))
        .collect();
    spans.sort_unstable();
    let (mut busy, mut substitution) = (BinaryHeap::new(), Substitution::default());
    for ((first, last), at) in spans {
        let is_free = |&&Reverse((end, host)): &&Reverse<(u32, usize)>| {
            end < first && f.body[slots[host].alloca].ty == f.body[slots[at].alloca].ty
        };
        let Some(&Reverse((_, host))) = busy.peek().filter(is_free) else {
            busy.push(Reverse((last, at)));
            continue;
        };
        busy.pop();
        busy.push(Reverse((last, host)));
        share(f, &mut slots, [host, at], &mut substitution);
    }
    let changed = !substitution.is_empty();
    if changed {
        f.body.put_allocas_first();
    }
    substitution.apply(f.body);
    changed
}

fn share(
    f: &mut Function,
    slots: &mut [Slot],
    [host, guest]: [usize; 2],
    substitution: &mut Substitution,
) {
    let (kept, dropped) = (slots[host].alloca, slots[guest].alloca);
    slots[host].size = slots[host].size.max(slots[guest].size);
    let (bytes, align) = (
        f.module.types.array(Type::I8, slots[host].size),
        f.body[kept].align().max(f.body[dropped].align()),
    );
    f.body[kept] = f.body[kept].with_aux(bytes.0).with_align(align);
    f.body.operands_mut(kept)[0] = f.module.int(Type::I32, 1).into();
    substitution.replace(dropped, kept);
    // What the markers and the accesses' metadata say is true of the objects apart.
    for at in [host, guest] {
        slots[at]
            .markers
            .drain(..)
            .for_each(|marker| substitution.replace(marker, kept));
        slots[at]
            .accesses
            .drain(..)
            .for_each(|access| f.body[access.2].attachments = Attachments::NONE);
    }
}
