//! The control-flow graph of a body, as it was when the graph was built.

use crate::{Block, Body};

/// A list of items for each key, in two flat arrays.
#[derive(Clone, Default)]
pub struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Groups pairs by their keys, which are below `keys`, keeping their order.
    pub fn new(keys: usize, pairs: &[(u32, T)]) -> Self {
        Self::of_pairs(keys, pairs.iter().copied())
    }

    pub fn of_pairs(keys: usize, pairs: impl DoubleEndedIterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0u32; keys + 1];
        pairs.clone().for_each(|(key, _)| starts[key as usize] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let any = pairs.clone().next();
        let mut items = any.map_or(Vec::new(), |pair| vec![pair.1; total as usize]);
        pairs.rev().for_each(|(key, item)| {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        });
        Self { starts, items }
    }

    /// The items of `key`; none if it is beyond the keys.
    #[inline]
    pub fn get(&self, key: usize) -> &[T] {
        match self.starts.get(key..key + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// Covers only the blocks that the entry reaches.
pub struct Cfg {
    /// Reverse postorder: but for back edges, a block comes after its predecessors.
    pub order: Vec<Block>,
    positions: Vec<u32>,
    predecessors: Groups<Block>,
}

const UNREACHED: u32 = u32::MAX;

/// The blocks that the entry reaches. Their `positions` are set to something else than [`UNREACHED`].
fn search(body: &Body, positions: &mut [u32]) -> Vec<Block> {
    let targets = |block| body.operands(body.terminator(block)).iter();
    let mut order = Vec::with_capacity(body.order.len());
    let mut stack = Vec::with_capacity(body.order.len() - 1);
    // Successors are taken last to first, so that the first comes first in the result.
    let mut top = (body.entry(), targets(body.entry()));
    positions[body.entry().index()] = 0;
    loop {
        match top.1.next_back().map(|operand| operand.as_block()) {
            Some(Some(next)) if positions[next.index()] == UNREACHED => {
                positions[next.index()] = 0;
                stack.push(std::mem::replace(&mut top, (next, targets(next))));
            }
            Some(_) => {}
            None => {
                order.push(top.0);
                let Some(below) = stack.pop() else { break };
                top = below;
            }
        }
    }
    order.reverse();
    order
}

impl Body {
    /// [`Cfg::order`] alone.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        search(self, &mut vec![UNREACHED; self.blocks.len()])
    }

    /// [`Self::remove_unreachable`], for a caller that has no graph.
    pub fn drop_unreachable(&mut self) -> bool {
        if self.order.len() == 1 {
            return false;
        }
        let mut positions = vec![UNREACHED; self.blocks.len()];
        let count = search(self, &mut positions).len();
        self.retain_blocks(count, |block| positions[block.index()] != UNREACHED)
    }
}

impl Cfg {
    pub fn new(body: &Body) -> Self {
        let mut positions = vec![UNREACHED; body.blocks.len()];
        let order = search(body, &mut positions);
        let mut edges = Vec::with_capacity(order.len() * 2 - 2);
        for (position, &block) in order.iter().enumerate() {
            positions[block.index()] = position as u32;
            for next in body.successors(block) {
                edges.push((next.0, block));
            }
        }
        Self {
            order,
            positions,
            predecessors: Groups::new(body.blocks.len(), &edges),
        }
    }

    /// The source of each edge into `block`, in reverse postorder.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.get(block.index())
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != UNREACHED
    }

    /// The block's place in `order`.
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        *self.positions.get(block.index()).unwrap_or(&UNREACHED)
    }

    /// Whether an edge leads backwards to `block`, as one does to the header of every loop.
    #[inline]
    pub fn has_back_edge(&self, block: Block) -> bool {
        let latest = self.predecessors(block).last();
        latest.is_some_and(|&from| self.position(from) >= self.position(block))
    }

    pub fn has_cycle(&self) -> bool {
        self.order.iter().any(|&block| self.has_back_edge(block))
    }
}
