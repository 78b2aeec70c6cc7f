//! Moves what a loop does not change out of it.

use super::Nest;
use crate::manager::Function;
use ferrocast_analysis::{Effects, LoopId, Place};
use ferrocast_ir::{Attachments, Block, Op, Value};
use smallvec::SmallVec;

/// In a loop with more writes than this, only loads of constant memory move.
const MOST_WRITES: usize = 32;

/// What a loop does, with those inside it.
#[derive(Clone, Default)]
struct Summary {
    writes: SmallVec<[(Value, Effects); 4]>,
    has_unlisted_writes: bool,
    may_stop: bool,
}

impl Summary {
    fn add_write(&mut self, write: (Value, Effects)) {
        self.has_unlisted_writes |= self.writes.len() == MOST_WRITES;
        if !self.has_unlisted_writes {
            self.writes.push(write);
        }
    }
}

struct Hoister<'h, 'a> {
    f: &'h mut Function<'a>,
    nest: &'h Nest,
    homes: Vec<Block>,
}

impl Hoister<'_, '_> {
    fn can_move(&self, id: LoopId, value: Value, summary: &Summary, always_runs: bool) -> bool {
        let (module, body) = (&*self.f.module, &*self.f.body);
        let is_outside = |operand: &Value| {
            self.homes
                .get(operand.index())
                .is_none_or(|&home| !self.nest.loops.contains(id, home))
        };
        if !body.operands(value).iter().all(is_outside) {
            return false;
        }
        let aliasing = self.f.aliasing();
        match body[value].op {
            Op::Load if body[value].is_plain_access() => {
                let place = Place::of_access(module, body, value);
                let may_change = |&(write, effects): &(Value, Effects)| {
                    aliasing.may_touch(module, body, write, effects, &place)
                };
                (always_runs || aliasing.is_safe_to_load(module, body, value))
                    && (aliasing.is_immutable(module, &place)
                        || !summary.has_unlisted_writes && !summary.writes.iter().any(may_change))
            }
            op if op.is_division() && always_runs => true,
            _ => self.f.speculation_cost(value).is_some(),
        }
    }

    fn hoist(&mut self, id: LoopId, own: &[Block], summary: &Summary) -> bool {
        let ([entry, latch], header) = (self.nest.entry_and_latch(id), self.nest.loops[id].header);
        // Until the first iteration can end, everything on the way to the latch is run.
        let (mut may_have_left, mut moved) = (summary.may_stop, Vec::new());
        for &block in own {
            may_have_left |= block != header && !self.nest.loops[id].is_innermost;
            let always_runs = !may_have_left && self.nest.dominators.dominates(block, latch);
            let mut insts = std::mem::take(&mut self.f.body[block].insts);
            insts.retain(|&value| {
                if !self.can_move(id, value, summary, always_runs) {
                    return true;
                }
                let attachments = self.f.body[value].attachments;
                if !always_runs && attachments != Attachments::NONE {
                    self.f.body[value].attachments =
                        self.f.module.metadata.speculated_attachments(attachments);
                }
                self.homes[value.index()] = entry;
                moved.push(value);
                false
            });
            self.f.body[block].insts = insts;
            let goes_on = |next| {
                self.nest.loops.contains(id, next)
                    && self.nest.loops.place(next) > self.nest.loops.place(block)
            };
            may_have_left |= !self.f.body.successors(block).all(goes_on);
        }
        let end = self.f.body[entry].insts.len() - 1;
        self.f.body[entry]
            .insts
            .splice(end..end, moved.iter().copied());
        !moved.is_empty()
    }
}

pub fn run(f: &mut Function) -> bool {
    Nest::apply(f, run_on)
}

pub fn run_on(f: &mut Function, nest: &Nest) -> bool {
    let pairs: Vec<(u32, Block)> = nest
        .loops
        .layout
        .iter()
        .filter_map(|&block| Some((nest.loops.innermost(block)?.0, block)))
        .collect();
    let (own_blocks, mut changed) = (
        ferrocast_ir::Groups::new(nest.loops.all().len(), &pairs),
        false,
    );
    let mut summaries = vec![Summary::default(); nest.loops.all().len()];
    let mut hoister = Hoister {
        homes: f.body.homes(),
        f,
        nest,
    };
    for id in nest.loops.all() {
        let (own, mut summary) = (
            own_blocks.get(id.index()),
            std::mem::take(&mut summaries[id.index()]),
        );
        for &value in own.iter().flat_map(|&block| &hoister.f.body[block].insts) {
            let effects = hoister.f.effects(value);
            summary.may_stop |= effects.has_any(Effects::STOPS);
            if effects.has_any(Effects::WRITES) {
                summary.add_write((value, effects));
            }
        }
        changed |= hoister.hoist(id, own, &summary);
        if let Some(outer) = nest.loops[id]
            .parent
            .map(|parent| &mut summaries[parent.index()])
        {
            outer.may_stop |= summary.may_stop;
            outer.has_unlisted_writes |= summary.has_unlisted_writes;
            summary
                .writes
                .into_iter()
                .for_each(|write| outer.add_write(write));
        }
    }
    changed
}
