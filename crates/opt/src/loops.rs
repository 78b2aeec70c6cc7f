//! Passes over loops, and the shape that they expect.

mod copies;
pub mod hoist;
mod indices;
pub mod induction;
pub mod partial;
mod pointers;
pub mod regroup;
pub mod rotate;
pub mod sink;
mod tested;
mod trips;
pub mod unroll;

use crate::copying::PhiBudget;
use crate::manager::Function;
use crate::regions::close_regions;
use ferrocast_analysis::{LoopId, Loops};
use ferrocast_ir::{Attachments, Block, Cfg, Dominators, MetaKind};

/// Copying fewer needs no [`PhiBudget`].
const MANY_LOOPS: usize = 64;

/// A function's loops, each with one edge into its header from outside and one from inside.
/// The block that enters a loop leads nowhere else.
pub struct Nest {
    cfg: Cfg,
    dominators: Dominators,
    loops: Loops,
}

impl Nest {
    fn analyze(f: &Function, cfg: Cfg) -> Self {
        let dominators = Dominators::new(&cfg);
        Self {
            loops: Loops::new(f.body, &cfg, &dominators),
            cfg,
            dominators,
        }
    }

    /// `None` if there is no loop to work on.
    fn new(f: &mut Function) -> Option<Self> {
        graph_with_loops(f).map(|cfg| Self::shape(f, cfg))
    }

    fn shape(f: &mut Function, cfg: Cfg) -> Self {
        f.body.remove_unreachable(&cfg);
        let (nest, blocks) = (Self::analyze(f, cfg), f.body.blocks.len());
        for id in nest.loops.all() {
            let ([entries, latches], header) = (
                nest.loops.entries_and_latches(&nest.cfg, id),
                nest.loops[id].header,
            );
            if entries.len() > 1 || f.body.successors(entries[0]).count() > 1 {
                f.body.funnel(&entries, header);
            }
            if latches.len() > 1 {
                let latch = f.body.funnel(&latches, header);
                latches
                    .iter()
                    .for_each(|&old| move_loop_metadata(f, old, latch));
            }
        }
        if f.body.blocks.len() == blocks {
            nest
        } else {
            Self::analyze(f, Cfg::new(f.body))
        }
    }

    fn apply(f: &mut Function, pass: impl FnOnce(&mut Function, &Self) -> bool) -> bool {
        Shared::new(f).is_some_and(|mut shared| shared.apply(f, pass))
    }

    /// Plans for loops of which none is inside another, inner ones first, and readies them to be copied.
    fn choose<P>(
        &self,
        f: &mut Function,
        mut plan: impl FnMut(&Function, LoopId) -> Option<P>,
    ) -> Vec<(LoopId, P)> {
        let (mut plans, mut must_wait) = (Vec::new(), vec![false; self.loops.all().len()]);
        let mut regions = vec![None; f.body.blocks.len()];
        let mut budget = (must_wait.len() > MANY_LOOPS).then(PhiBudget::full);
        for id in self.loops.all() {
            if let Some(plan) = (!must_wait[id.index()]).then(|| plan(f, id)).flatten() {
                if let Some(budget) = &mut budget {
                    let exits = self.loops.exits(f.body, id).into_iter().map(|(_, to)| to);
                    if !budget.affords(f.body, exits) {
                        break;
                    }
                }
                self.loops
                    .blocks(id)
                    .iter()
                    .for_each(|block| regions[block.index()] = Some(self.loops[id].header));
                plans.push((id, plan));
                must_wait[id.index()] = true;
            }
            if let Some(parent) = self.loops[id].parent {
                must_wait[parent.index()] |= must_wait[id.index()];
            }
        }
        if !plans.is_empty() {
            self.close(f, |block| regions[block.index()]);
        }
        plans
    }

    /// See [`close_regions`].
    fn close(&self, f: &mut Function, region_of: impl Fn(Block) -> Option<Block>) -> bool {
        close_regions(f.module, f.body, (&self.cfg, &self.dominators), region_of)
    }

    /// The sources of the two edges into the header.
    fn entry_and_latch(&self, id: LoopId) -> [Block; 2] {
        self.loops
            .entries_and_latches(&self.cfg, id)
            .map(|sources| sources[0])
    }
}

pub type Pass = fn(&mut Function, &Nest) -> bool;

/// One [`Nest`] for several passes, of which only the last may change edges.
pub struct Shared {
    /// Until the first pass gives the loops their shape.
    cfg: Option<Cfg>,
    nest: Option<Nest>,
}

impl Shared {
    /// `None` if there is no loop to work on.
    pub fn new(f: &Function) -> Option<Self> {
        let cfg = graph_with_loops(f);
        cfg.is_some().then_some(Self { cfg, nest: None })
    }

    /// Runs a pass. Giving the loops their shape is a change too.
    pub fn apply(
        &mut self,
        f: &mut Function,
        pass: impl FnOnce(&mut Function, &Nest) -> bool,
    ) -> bool {
        let blocks = f.body.blocks.len();
        if let Some(cfg) = self.cfg.take() {
            self.nest = Some(Nest::shape(f, cfg));
        }
        (self.nest.as_ref()).is_some_and(|nest| pass(f, nest) || f.body.blocks.len() != blocks)
    }
}

fn graph_with_loops(f: &Function) -> Option<Cfg> {
    (f.body.order.len() > 1)
        .then(|| Cfg::new(f.body))
        .filter(|cfg| cfg.has_cycle() && f.has_plain_edges())
}

fn move_loop_metadata(f: &mut Function, from: Block, to: Block) {
    let [from, to] = [from, to].map(|block| f.body.terminator(block));
    if let Some(node) = f
        .module
        .metadata
        .attachment(f.body[from].attachments, MetaKind::LOOP)
    {
        f.body[from].attachments = Attachments::NONE;
        f.body[to].attachments =
            f.module
                .metadata
                .with_attachment(f.body[to].attachments, MetaKind::LOOP, node);
    }
}
