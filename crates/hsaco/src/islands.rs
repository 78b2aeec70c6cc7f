//! Branches beyond the reach of 16 bits hop through islands of `s_branch`.

use crate::{Item, Label};
use ferrocast_gcn::Op;
use std::collections::BTreeMap;

/// Half of what a branch reaches, in bytes. The other half is room for the islands themselves.
const HOP: u32 = 1 << 16;

struct Island {
    before_item: usize,
    offset: u32,
    /// For each final target, the label of its branch here and where that goes next.
    hops: BTreeMap<u32, (Label, Label)>,
}

/// `offsets` has the place of each item, and `labels` that of each label.
pub(crate) fn insert(code: &[Item], offsets: &[u32], labels: &[u32]) -> Vec<Item> {
    let mut islands = sites(code, offsets);
    let mut next_label = labels.len() as u32;
    let mut fresh = || {
        next_label += 1;
        Label(next_label - 1)
    };
    let mut redirected = Vec::new();
    for (index, (item, &offset)) in code.iter().zip(offsets).enumerate() {
        let &Item::Branch { op, target: last } = item else {
            continue;
        };
        let goal = labels[last.0 as usize];
        let (mut from, mut previous) = (offset, None::<usize>);
        while let Some(stop) = next_stop(&islands, from, goal) {
            let known = islands[stop].hops.contains_key(&last.0);
            let hop = islands[stop].hops.entry(last.0);
            let label = hop.or_insert_with(|| (fresh(), last)).0;
            match previous {
                Some(previous) => {
                    let hop = islands[previous].hops.entry(last.0);
                    hop.and_modify(|hop| hop.1 = label);
                }
                None => redirected.push((index, Item::Branch { op, target: label })),
            }
            if known {
                break;
            }
            (from, previous) = (islands[stop].offset, Some(stop));
        }
    }
    let jump = |target| Item::Branch {
        op: Op::s_branch,
        target,
    };
    let mut used = islands
        .iter()
        .filter(|island| !island.hops.is_empty())
        .peekable();
    let added: usize = islands.iter().map(|island| 2 + 2 * island.hops.len()).sum();
    let mut result = Vec::with_capacity(code.len() + added);
    let mut redirected = redirected.into_iter().peekable();
    for (index, item) in code.iter().enumerate() {
        if let Some(island) = used.next_if(|island| island.before_item == index) {
            let over = fresh();
            result.push(jump(over));
            for &(label, next) in island.hops.values() {
                result.extend([Item::Label(label), jump(next)]);
            }
            result.push(Item::Label(over));
        }
        let changed = redirected.next_if(|changed| changed.0 == index);
        result.push(changed.map_or_else(|| item.clone(), |changed| changed.1));
    }
    result
}

/// Evenly spread places, none of which is inside a clause.
fn sites(code: &[Item], offsets: &[u32]) -> Vec<Island> {
    let (mut islands, mut due, mut in_clause) = (Vec::new(), HOP / 2, 0);
    for (before_item, (item, &offset)) in code.iter().zip(offsets).enumerate() {
        if offset >= due && in_clause == 0 {
            islands.push(Island {
                before_item,
                offset,
                hops: BTreeMap::new(),
            });
            due += HOP / 2;
        }
        match item {
            Item::Inst(inst) if inst.op == Op::s_clause => {
                in_clause = (inst.modifiers.offset & 63) + 1
            }
            Item::Inst(_) | Item::Pair(_) if in_clause > 0 => in_clause -= 1,
            _ => {}
        }
    }
    islands
}

/// The farthest island within one hop towards `goal`, unless the goal is that near itself.
fn next_stop(islands: &[Island], from: u32, goal: u32) -> Option<usize> {
    if from.abs_diff(goal) <= HOP {
        None
    } else if goal > from {
        let stop = islands
            .partition_point(|island| island.offset <= from + HOP)
            .checked_sub(1)?;
        (islands[stop].offset > from).then_some(stop)
    } else {
        let stop = islands.partition_point(|island| island.offset < from - HOP);
        (islands.get(stop)?.offset < from).then_some(stop)
    }
}
