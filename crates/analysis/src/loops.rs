//! Natural loops. A cycle with several entries is no loop, and passes leave it alone.

use ferrocast_ir::{Block, Body, Cfg, Dominators, handle};
use smallvec::SmallVec;
use std::ops::Index;

handle!(
    /// A loop; an inner one has a lower number than those around it.
    LoopId
);

pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    pub is_innermost: bool,
    /// The loop's part of [`Loops::layout`].
    start: u32,
    size: u32,
}

pub struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
    /// A reverse postorder in which the blocks of each loop are together.
    pub layout: Vec<Block>,
    places: Vec<u32>,
}

impl Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.index()]
    }
}

/// The outermost loop found so far around `id`, shortening the way for the next search.
fn outermost(roots: &mut [LoopId], mut id: LoopId) -> LoopId {
    while roots[id.index()] != id {
        roots[id.index()] = roots[roots[id.index()].index()];
        id = roots[id.index()];
    }
    id
}

impl Loops {
    pub fn new(body: &Body, cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops: Vec<Loop> = Vec::new();
        let mut innermost = vec![None; body.blocks.len()];
        let (mut roots, mut pending) = (Vec::new(), Vec::new());
        for &header in cfg.order.iter().rev() {
            let sources = cfg.predecessors(header).iter();
            pending.extend(sources.filter(|&&from| dominators.dominates(header, from)));
            if pending.is_empty() {
                continue;
            }
            let id = LoopId(loops.len() as u32);
            let mut new = Loop {
                header,
                parent: None,
                is_innermost: true,
                start: 0,
                size: 1,
            };
            roots.push(id);
            innermost[header.index()] = Some(id);
            while let Some(block) = pending.pop() {
                let block: Block = block;
                match innermost[block.index()].map(|inner| outermost(&mut roots, inner)) {
                    None => {
                        innermost[block.index()] = Some(id);
                        new.size += 1;
                        pending.extend(cfg.predecessors(block));
                    }
                    Some(inner) if inner != id => {
                        roots[inner.index()] = id;
                        let inner = &mut loops[inner.index()];
                        inner.parent = Some(id);
                        new.size += inner.size;
                        new.is_innermost = false;
                        pending.extend(cfg.predecessors(inner.header));
                    }
                    Some(_) => {}
                }
            }
            loops.push(new);
        }
        let mut found = Self {
            loops,
            innermost,
            layout: cfg.order.clone(),
            places: vec![u32::MAX; body.blocks.len()],
        };
        found.lay_out(cfg);
        found
    }

    fn lay_out(&mut self, cfg: &Cfg) {
        let outside = self.loops.len();
        let slot = |id: Option<LoopId>| id.map_or(outside, LoopId::index);
        let mut next_free = vec![0; outside + 1];
        for &block in &cfg.order {
            let own = slot(self.innermost[block.index()]);
            if let Some(entered) = self.loops.get_mut(own).filter(|l| l.header == block) {
                entered.start = next_free[slot(entered.parent)];
                next_free[slot(entered.parent)] += entered.size;
                next_free[own] = entered.start;
            }
            self.places[block.index()] = next_free[own];
            self.layout[next_free[own] as usize] = block;
            next_free[own] += 1;
        }
    }

    /// Every loop, inner ones first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = LoopId> + ExactSizeIterator + use<> {
        (0..self.loops.len() as u32).map(LoopId)
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        *self.innermost.get(block.index())?
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.innermost(block).filter(|&id| self[id].header == block)
    }

    /// The block's place in `layout`.
    #[inline]
    pub fn place(&self, block: Block) -> u32 {
        *self.places.get(block.index()).unwrap_or(&u32::MAX)
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.place(block).wrapping_sub(self[id].start) < self[id].size
    }

    /// The blocks of a loop and of those inside it, header first.
    pub fn blocks(&self, id: LoopId) -> &[Block] {
        &self.layout[self[id].start as usize..][..self[id].size as usize]
    }

    /// The sources of the edges into the header, from outside the loop and from inside.
    pub fn entries_and_latches(&self, cfg: &Cfg, id: LoopId) -> [SmallVec<[Block; 2]>; 2] {
        let mut sides = [SmallVec::new(), SmallVec::new()];
        for &from in cfg.predecessors(self[id].header) {
            sides[usize::from(self.contains(id, from))].push(from);
        }
        sides
    }

    /// Each edge that leaves the loop.
    pub fn exits(&self, body: &Body, id: LoopId) -> SmallVec<[(Block, Block); 4]> {
        let edges = |&from: &Block| body.successors(from).map(move |to| (from, to));
        let all = self.blocks(id).iter().flat_map(edges);
        all.filter(|&(_, to)| !self.contains(id, to)).collect()
    }
}
