//! Forwards stored and loaded values to later loads, and drops stores that change nothing.

use crate::Simplifier;
use crate::control::Fate;
use ferrocast_analysis::{Effects, Place, constant_at};
use ferrocast_ir::{Block, Build, Const, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many writes may lie between an access and a load that gets its value.
const MOST_WRITES: usize = 48;
/// How much is searched for the writes on the ways into a join.
const MOST_BLOCKS: usize = 24;
const MOST_INSTRUCTIONS: usize = 600;

#[derive(Clone, Copy)]
enum Write {
    Store(Place),
    Other(Value, Effects),
    /// Whatever happens between this block's dominator and itself.
    Join(Block),
}

/// A load or store that tells what an address holds.
#[derive(Clone, Copy)]
struct Witness {
    access: Value,
    /// How many writes and reads there had been just after it.
    writes: usize,
    reads: u32,
}

#[derive(Default)]
pub struct State {
    /// Those on the way down the dominator tree.
    writes: Vec<Write>,
    reads: u32,
    witnesses: FxHashMap<(Value, i64), Witness>,
    /// `None` if there are too many.
    joins: FxHashMap<Block, Option<Vec<Write>>>,
}

impl State {
    pub fn mark(&self) -> usize {
        self.writes.len()
    }

    pub fn restore(&mut self, mark: usize) {
        self.writes.truncate(mark);
    }

    pub fn join(&mut self, block: Block) {
        self.writes.push(Write::Join(block));
    }

    fn witness(&mut self, access: Value, place: &Place) {
        let witness = Witness {
            access,
            writes: self.writes.len(),
            reads: self.reads,
        };
        self.witnesses
            .insert((place.address.base, place.address.offset), witness);
    }
}

impl Simplifier<'_> {
    pub(crate) fn record_effects(&mut self, value: Value, effects: Effects) {
        self.memory.reads += u32::from(
            effects.has_any(
                Effects::READS
                    .with(Effects::STOPS)
                    .with(Effects::CONVERGENT),
            ),
        );
        if effects.has_any(Effects::WRITES) {
            self.memory.writes.push(Write::Other(value, effects));
        }
    }

    pub(crate) fn other_effect(&mut self, value: Value) -> Option<Value> {
        self.record_effects(
            value,
            self.aliasing
                .knowledge
                .effects(self.module, self.body, value),
        );
        None
    }

    fn writes_before_join(&self, join: Block) -> Option<Vec<Write>> {
        let (mut blocks, mut writes) = (
            SmallVec::<[Block; 8]>::from_slice(&[self.dominators.parent(join)]),
            Vec::new(),
        );
        let (mut next, mut done, mut size) = (join, 1, 0);
        loop {
            for &from in self.cfg.predecessors(next) {
                if !blocks.contains(&from) && self.fates[from.index()] != Fate::Dead {
                    blocks.push(from);
                }
                (blocks.len() <= MOST_BLOCKS).then_some(())?;
            }
            let Some(&block) = blocks.get(done) else {
                return Some(writes);
            };
            (next, done, size) = (block, done + 1, size + self.body[block].insts.len());
            (size <= MOST_INSTRUCTIONS && writes.len() <= MOST_WRITES).then_some(())?;
            for &value in &self.body[block].insts {
                let effects = self
                    .aliasing
                    .knowledge
                    .effects(self.module, self.body, value);
                match self.body[value].is_plain_access() {
                    _ if !effects.has_any(Effects::WRITES) => {}
                    true => writes.push(Write::Store(Place::of_access(
                        self.module,
                        self.body,
                        value,
                    ))),
                    false => writes.push(Write::Other(value, effects)),
                }
            }
        }
    }

    fn may_change(&self, write: &Write, place: &Place) -> bool {
        match *write {
            Write::Store(ref written) => {
                self.aliasing
                    .may_overlap(self.module, self.body, written, place)
            }
            Write::Other(value, effects) => {
                self.aliasing
                    .may_touch(self.module, self.body, value, effects, place)
            }
            Write::Join(block) => self.memory.joins[&block]
                .as_ref()
                .is_none_or(|writes| writes.iter().any(|write| self.may_change(write, place))),
        }
    }

    /// The latest access of the same address, if what it saw is still there.
    fn valid_witness(&mut self, place: &Place) -> Option<Witness> {
        let witness = *self
            .memory
            .witnesses
            .get(&(place.address.base, place.address.offset))?;
        if !self.is_available(witness.access) || self.substitution.is_replaced(witness.access) {
            return None;
        }
        if self.aliasing.is_immutable(self.module, place) {
            return Some(witness);
        }
        (self.memory.writes.len() - witness.writes <= MOST_WRITES).then_some(())?;
        for at in (witness.writes..self.memory.writes.len()).rev() {
            if let Write::Join(block) = self.memory.writes[at]
                && !self.memory.joins.contains_key(&block)
            {
                self.memory
                    .joins
                    .insert(block, self.writes_before_join(block));
            }
            if self.may_change(&self.memory.writes[at], place) {
                return None;
            }
        }
        Some(witness)
    }

    fn held_value(&self, access: Value) -> Value {
        if self.body[access].op == Op::Store {
            self.body.operand(access, 0)
        } else {
            access
        }
    }

    /// Whether memory that holds a value of one type holds its bitcast to the other.
    fn have_same_bits(&self, a: Type, b: Type) -> bool {
        let is_number = |ty| {
            crate::matching::Lanes::of(self.module, ty)
                .bits
                .is_multiple_of(8)
                && crate::matching::Lanes::of(self.module, ty).bits != 0
        };
        let is_fixed = |ty| ferrocast_analysis::has_fixed_size(self.module, ty);
        a == b
            || [a, b].into_iter().all(|ty| is_number(ty) && is_fixed(ty))
                && self.module.bit_size(a) == self.module.bit_size(b)
    }

    pub(crate) fn load_from(&mut self, load: Value) -> Option<Value> {
        let ty = self.body[load].ty;
        if !self.body[load].is_plain_access() {
            return self.other_effect(load);
        }
        let place = Place::of_access(self.module, self.body, load);
        if let Some(constant) = constant_at(self.module, self.body, place.address, ty) {
            return Some(constant.into());
        }
        self.learn(load);
        if let Some(witness) = self.valid_witness(&place)
            && let held = self.held_value(witness.access)
            && self.have_same_bits(self.ty(held), ty)
        {
            if held == witness.access {
                self.merge_promises(held, load);
            }
            return Some(self.cast(Op::BitCast, held, ty));
        }
        self.memory.reads += 1;
        self.memory.witness(load, &place);
        None
    }

    pub(crate) fn store_to(&mut self, store: Value) -> Option<Value> {
        let (value, nothing) = (self.body.operand(store, 0), Value::from(Const::FALSE));
        if !self.body[store].is_plain_access() {
            return self.other_effect(store);
        }
        let place = Place::of_access(self.module, self.body, store);
        let key = (place.address.base, place.address.offset);
        if let Some(&last) = self.memory.witnesses.get(&key) {
            if self.held_value(last.access) == value && self.valid_witness(&place).is_some() {
                return Some(nothing);
            }
            let is_unread = last.reads == self.memory.reads
                && self.slots[last.access.index()].home == Some(self.block);
            if is_unread
                && self.body[last.access].op == Op::Store
                && place
                    .offset_of(&Place::of_access(self.module, self.body, last.access))
                    .is_some()
            {
                self.replace(last.access, nothing);
            }
        }
        if self.module.is_poison(value) {
            self.memory.witnesses.remove(&key);
            return Some(nothing);
        }
        self.memory.writes.push(Write::Store(place));
        self.memory.witness(store, &place);
        None
    }
}
