//! The dominator tree, by the iterative algorithm of Cooper, Harvey and Kennedy.

use crate::{Block, Cfg};

#[derive(Clone, Copy, Default)]
struct Node {
    parent: Block,
    /// The node's place in `preorder`, and how many places its subtree takes.
    first: u32,
    size: u32,
    depth: u32,
}

/// Covers only reachable blocks.
pub struct Dominators {
    nodes: Vec<Node>,
    /// Each block is followed by those it dominates; siblings are in reverse postorder.
    pub preorder: Vec<Block>,
}

const UNKNOWN: u32 = u32::MAX;

/// One round over each block's immediate dominator, both as positions in reverse postorder. The
/// first round sees only the edges that lead ahead. Gives whether anything changed.
fn refine(cfg: &Cfg, parents: &mut [u32]) -> bool {
    let mut changed = false;
    for (position, &block) in cfg.order.iter().enumerate().skip(1) {
        let mut common = UNKNOWN;
        // Latest first: then a chain of blocks that all jump here is climbed once.
        for &from in cfg.predecessors(block).iter().rev() {
            let mut other = cfg.position(from);
            if parents[other as usize] == UNKNOWN {
                continue;
            }
            if common == UNKNOWN {
                common = other;
            }
            while common != other {
                while common > other {
                    common = parents[common as usize];
                }
                while other > common {
                    other = parents[other as usize];
                }
            }
        }
        changed |= std::mem::replace(&mut parents[position], common) != common;
    }
    changed
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let mut parents = vec![UNKNOWN; cfg.order.len()];
        parents[0] = 0;
        refine(cfg, &mut parents);
        let tree = Self::of_parents(cfg, &parents);
        // An edge back to a dominator changes nothing, and following it would climb the whole loop.
        let is_reducible = cfg.order.iter().all(|&block| {
            let sources = cfg.predecessors(block).iter().rev();
            let mut later = sources.take_while(|&&from| cfg.position(from) >= cfg.position(block));
            later.all(|&from| tree.dominates(block, from))
        });
        if is_reducible {
            return tree;
        }
        while refine(cfg, &mut parents) {}
        Self::of_parents(cfg, &parents)
    }

    fn of_parents(cfg: &Cfg, parents: &[u32]) -> Self {
        let blocks = cfg.order.iter().map(|block| block.index() + 1).max();
        let mut nodes = vec![Node::default(); blocks.unwrap_or(0)];
        for (position, &block) in cfg.order.iter().enumerate().rev() {
            let parent = cfg.order[parents[position] as usize];
            nodes[block.index()].parent = parent;
            nodes[block.index()].size += 1;
            if position != 0 {
                nodes[parent.index()].size += nodes[block.index()].size;
            }
        }
        let mut preorder = cfg.order.clone();
        let mut next_free = vec![1; cfg.order.len()];
        for (position, &block) in cfg.order.iter().enumerate().skip(1) {
            let parent = parents[position] as usize;
            let depth = nodes[cfg.order[parent].index()].depth + 1;
            let node = &mut nodes[block.index()];
            (node.first, node.depth) = (next_free[parent], depth);
            next_free[parent] += node.size;
            next_free[position] = node.first + 1;
            preorder[node.first as usize] = block;
        }
        Self { nodes, preorder }
    }

    /// The immediate dominator. That of the entry is the entry.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.nodes[block.index()].parent
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block.index()].depth
    }

    /// Whether every path to `below` passes `above`. False if either is unreachable.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        match (self.nodes.get(above.index()), self.nodes.get(below.index())) {
            (Some(above), Some(below)) => {
                below.size != 0 && below.first.wrapping_sub(above.first) < above.size
            }
            _ => false,
        }
    }
}
