//! An order of blocks in which loops can be unrolled as they are run.

use crate::{Result, unsupported};
use ferrocast_ir::{Block, Body, Cfg, Dominators};

pub struct Schedule {
    /// But for back edges, a block comes after its predecessors. A loop's blocks are together.
    pub order: Vec<Block>,
    /// The headers of the loops that hold each block, outermost first.
    nests: Vec<Vec<Block>>,
    homes: Vec<Block>,
    /// For each value, whether it is used outside the loop that defines it.
    pub outlives_loop: Vec<bool>,
}

const DEEPEST_NEST: usize = 16;

impl Schedule {
    pub fn new(body: &Body) -> Result<Self> {
        let cfg = Cfg::new(body);
        let dominators = Dominators::new(&cfg);
        let mut nests: Vec<Vec<Block>> = vec![Vec::new(); body.blocks.len()];
        for &header in &cfg.order {
            let is_latch = |from: &Block| cfg.position(*from) >= cfg.position(header);
            let mut pending =
                Vec::from_iter(cfg.predecessors(header).iter().copied().filter(is_latch));
            if pending
                .iter()
                .any(|&latch| !dominators.dominates(header, latch))
            {
                return unsupported("a loop with two entries");
            }
            if nests[header.index()].len() == DEEPEST_NEST {
                return Err(crate::Obstacle::TooLarge);
            }
            if !pending.is_empty() {
                nests[header.index()].push(header);
            }
            while let Some(block) = pending.pop() {
                if nests[block.index()].last() != Some(&header) {
                    nests[block.index()].push(header);
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
        let mut order = cfg.order.clone();
        order.sort_by_cached_key(|block| {
            let path = nests[block.index()].iter().chain([block]);
            Vec::from_iter(path.map(|&step| cfg.position(step)))
        });
        let mut schedule = Self {
            order,
            nests,
            homes: body.homes(),
            outlives_loop: vec![false; body.value_count()],
        };
        for &block in &cfg.order {
            let insts = body[block].insts.iter();
            for operand in insts.flat_map(|&value| body.operands(value)) {
                if operand.is_local() && !schedule.is_in_loop_of(block, operand.index()) {
                    schedule.outlives_loop[operand.index()] = true;
                }
            }
        }
        Ok(schedule)
    }

    pub fn nest(&self, block: Block) -> &[Block] {
        &self.nests[block.index()]
    }

    /// Whether `block` is inside every loop that holds the definition of a value.
    pub fn is_in_loop_of(&self, block: Block, value: usize) -> bool {
        self.nest(block).starts_with(self.nest(self.homes[value]))
    }
}
