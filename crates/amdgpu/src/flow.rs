//! Plans how a wave runs a function whose lanes may branch apart.
//!
//! The wave goes through the blocks in one order, in which each loop is together. Lanes that head
//! for a later block than the wave's next wait at that block's *gate*, which sets `exec`. A branch
//! that all lanes agree on, and that passes no waiting lanes, stays a plain branch. No block is
//! copied and no control flow is restructured, unless a cycle has several entries.

mod divergence;
mod irreducible;
mod levels;
mod prepare;
mod switches;
mod waterfall;

pub use levels::{Level, ScalarLoads};

use crate::Result;
use crate::builtins::Builtins;
use ferrocast_analysis::{Knowledge, LoopId, Loops};
use ferrocast_ir::{Block, Body, Cfg, Dominators, GlobalId, Module, Op};

/// In place of a block's place: there is none.
pub const NOWHERE: u32 = u32::MAX;

/// How a block finds the lanes that wait for it.
#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    /// No lane ever waits.
    Open,
    /// They are all that ran the block at this place.
    Restore(u32),
    /// They are those that took one side of the only predecessor's branch.
    Split,
    /// Each edge adds its lanes to a mask, which the block at this place clears.
    Accumulate(u32),
}

/// Blocks are known by their places in `order`.
pub struct Flow {
    pub cfg: Cfg,
    pub loops: Loops,
    pub order: Vec<Block>,
    places: Vec<u32>,
    pub gates: Vec<Gate>,
    /// While a block runs, the first gate at which lanes may be waiting.
    pub waiting: Vec<u32>,
    /// For each loop, whether lanes may leave it at different times.
    is_divergent: Vec<bool>,
    /// For each value; that of a branch is its condition's.
    pub levels: Vec<Level>,
    /// Whether a value is used after a divergent loop that defines it.
    pub escapes: Vec<bool>,
    pub scalar_loads: ScalarLoads,
}

impl Flow {
    pub fn place(&self, block: Block) -> u32 {
        self.places[block.index()]
    }

    pub fn is_divergent(&self, id: LoopId) -> bool {
        self.is_divergent[id.index()]
    }

    fn new(
        module: &Module,
        body: &Body,
        id: GlobalId,
        builtins: &Builtins,
        knowledge: &Knowledge,
        shape: prepare::Shape,
    ) -> Self {
        let prepare::Shape {
            cfg,
            dominators,
            loops,
        } = shape;
        // The wave must not leave while lanes wait to trap.
        let mut order = loops.layout.clone();
        order.sort_by_key(|&block| body[body.terminator(block)].op == Op::Ret);
        let mut places = vec![NOWHERE; body.blocks.len()];
        (0..)
            .zip(&order)
            .for_each(|(place, block)| places[block.index()] = place);
        let mut flow = Self {
            scalar_loads: ScalarLoads::new(module, body, id, knowledge, &loops),
            gates: vec![Gate::Open; order.len()],
            waiting: vec![NOWHERE; order.len()],
            is_divergent: vec![false; loops.all().len()],
            levels: vec![Level::Scalar; body.value_count()],
            escapes: vec![false; body.value_count()],
            cfg,
            loops,
            order,
            places,
        };
        divergence::analyse(&mut flow, module, body, id, builtins);
        flow.choose_gates(body, &dominators);
        flow
    }

    /// The last block that every lane runs once on each way to `block`.
    fn anchor(&self, dominators: &Dominators, block: Block) -> Block {
        let mut anchor = dominators.parent(block);
        while let Some(inner) = self
            .loops
            .innermost(anchor)
            .filter(|&id| !self.loops.contains(id, block))
        {
            anchor = dominators.parent(self.loops[inner].header);
        }
        anchor
    }

    fn choose_gates(&mut self, body: &Body, dominators: &Dominators) {
        // The blocks that have an edge beyond the present one, with how far it goes.
        let mut passing: Vec<(u32, u32)> = Vec::new();
        for place in 0..self.order.len() as u32 {
            let block = self.order[place as usize];
            while passing.last().is_some_and(|edge| edge.1 <= place) {
                passing.pop();
            }
            if self.gates[place as usize] != Gate::Open {
                let anchor = self.anchor(dominators, block);
                let splits = self.cfg.predecessors(block) == [anchor]
                    && self.levels[body.terminator(anchor).index()] == Level::Divergent;
                self.gates[place as usize] = match self.place(anchor) {
                    _ if body[body.terminator(block)].op == Op::Ret => Gate::Restore(0),
                    anchor if passing.last().is_none_or(|edge| edge.0 < anchor) => {
                        Gate::Restore(anchor)
                    }
                    _ if splits => Gate::Split,
                    anchor => Gate::Accumulate(anchor),
                };
            }
            passing.extend(
                body.successors(block)
                    .map(|next| (place, self.place(next)))
                    .max(),
            );
        }
    }
}

/// Brings a legalized body into the shape that selection needs, and plans it.
pub fn plan(
    module: &mut Module,
    body: &mut Body,
    id: GlobalId,
    builtins: &mut Builtins,
    knowledge: &Knowledge,
) -> Result<Flow> {
    builtins.refresh(module);
    let shape = prepare::prepare(module, body)?;
    let mut flow = Flow::new(module, body, id, builtins, knowledge, shape);
    if waterfall::serialize(module, body, builtins, &flow) {
        builtins.refresh(module);
        let shape = prepare::prepare(module, body)?;
        flow = Flow::new(module, body, id, builtins, knowledge, shape);
    }
    Ok(flow)
}
