//! The order of the walk, what happens to each instruction, and the count of uses.

use crate::matching::Key;
use crate::{Simplifier, Slot};
use ferrocast_ir::{Block, Body, Build, Inst, Module, Op, Symbol, Value, short};
use smallvec::SmallVec;

/// The rewrites that one instruction may lead to.
const FUEL: u32 = 24;
/// How far the death of a value is followed to its operands.
const RELEASE_DEPTH: u32 = 3;

pub type Operands = SmallVec<[Value; 6]>;

impl Build for Simplifier<'_> {
    #[inline]
    fn parts(&self) -> (&Module, &Body) {
        (self.module, self.body)
    }

    #[inline]
    fn module_mut(&mut self) -> &mut Module {
        self.module
    }

    fn insert(&mut self, inst: Inst, operands: &[Value]) -> Value {
        if let Some(constant) = self.module.fold(&inst, operands) {
            return constant.into();
        }
        let value = self.body.create(inst.at(&self.position), operands);
        self.slots.push(Slot {
            uses: 0,
            is_released: false,
            key: Key::NONE,
            home: None,
        });
        self.known.grow();
        operands.iter().for_each(|&operand| self.acquire(operand));
        match self.simplified(value) {
            Some(better) => {
                // It lives until the caller has used it, though nothing counts it yet.
                self.acquire(better);
                self.release_operands(value, 0);
                self.forget_use(better);
                better
            }
            None => {
                self.placed.push(value);
                value
            }
        }
    }
}

impl Simplifier<'_> {
    pub(crate) fn walk(&mut self) {
        for parameter in self.body.parameters() {
            self.slots[parameter.index()].home = Some(self.block);
        }
        let mut scopes = Vec::new();
        for &block in &self.dominators.preorder {
            if let Some(&(known, writes)) = scopes.get(self.dominators.depth(block) as usize) {
                self.known.restore(known);
                self.memory.restore(writes);
                scopes.truncate(self.dominators.depth(block) as usize);
            }
            scopes.push((self.known.mark(), self.memory.mark()));
            self.block = block;
            if self.enter(block) {
                self.visit_block(block);
            }
        }
        self.finish_edges();
    }

    fn visit_block(&mut self, block: Block) {
        self.placed.reserve(self.body[block].insts.len());
        for at in 0..self.body[block].insts.len() {
            let value = self.body[block].insts[at];
            let op = self.body[value].op;
            if self.slots[value.index()].uses == 0 && op.is_pure() {
                self.release_operands(value, 0);
                self.changed = true;
                continue;
            }
            self.substitution.update(self.body, value);
            self.position = self.body[value];
            self.fuel = if self.settings.keeps_operations {
                0
            } else {
                FUEL
            };
            let first_new = self.body.value_count();
            match self.simplified(value) {
                None => self.placed.push(value),
                Some(better) => {
                    if better.is_local()
                        && better.index() >= first_new
                        && self.body.name(value) != Symbol::EMPTY
                    {
                        self.body.set_name(better, self.body.name(value));
                    }
                    self.replace(value, better);
                }
            }
        }
        std::mem::swap(&mut self.body[block].insts, &mut self.placed);
        self.placed.clear();
    }

    /// Removes an instruction. If it has no result, `new` may be anything.
    pub(crate) fn replace(&mut self, old: Value, new: Value) {
        self.acquire(new);
        let uses = self.slots[old.index()].uses;
        if let Some(slot) = self.slots.get_mut(new.index()) {
            slot.uses = slot.uses - 1 + uses;
        }
        self.release_operands(old, RELEASE_DEPTH);
        self.substitution.replace(old, new);
        self.changed = true;
    }

    /// What the instruction can be replaced by. If nothing, it is recorded as available.
    fn simplified(&mut self, value: Value) -> Option<Value> {
        self.slots[value.index()].home = Some(self.block);
        let op = self.body[value].op;
        if op != Op::Phi && op != Op::DebugRecord {
            self.use_known_constants(value);
        }
        match op {
            Op::Phi => return self.phi(value),
            Op::Load => return self.load_from(value),
            Op::Store => return self.store_to(value),
            Op::Br | Op::Switch => return self.branch(value),
            Op::Call => return self.call_of(value),
            _ if !op.is_pure() => return self.other_effect(value),
            _ => {}
        }
        if let Some(constant) = self
            .module
            .fold(&self.body[value], self.body.operands(value))
        {
            return Some(constant.into());
        }
        self.pure(value)
    }

    /// For an instruction whose result depends on its operands alone.
    pub(crate) fn pure(&mut self, value: Value) -> Option<Value> {
        self.put_constant_last(value);
        self.slots[value.index()].key = Key::of(self.module, self.body, value);
        if let Some(constant) = self.learn(value) {
            return Some(constant);
        }
        if self.fuel > 0 {
            self.fuel -= 1;
            let better = self
                .restructure(value)
                .or_else(|| self.apply_rules(value))
                .or_else(|| self.rearrange(value));
            if better.is_some() {
                return better;
            }
            self.fuel += 1;
        }
        self.number_value(value)
    }

    fn restructure(&mut self, value: Value) -> Option<Value> {
        let (inst, operands) = (self.body[value], self.body.operands(value));
        match inst.op {
            op if op <= Op::FCmp
                && operands
                    .iter()
                    .any(|&operand| self.module.is_undefined(operand)) =>
            {
                self.of_undefined(value)
            }
            Op::Select => self.choice(value),
            Op::Freeze => self.freeze(value),
            Op::GetElementPtr => self.address(value),
            Op::AddrSpaceCast | Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr => {
                self.pointer_cast(value)
            }
            Op::ICmp => self
                .compare_pointers(value)
                .or_else(|| self.compare_addresses(value)),
            Op::FCmp => self.compare_floats(value),
            Op::BitCast => self.bitcast(value),
            Op::ExtractElement => self.extract_element(value),
            Op::InsertElement => self.insert_element(value),
            Op::ShuffleVector => self.shuffle_vector(value),
            Op::ExtractValue => self.extract_member(value),
            Op::InsertValue => self.insert_member(value),
            _ => None,
        }
    }

    /// What is tried once no rule has matched.
    fn rearrange(&mut self, value: Value) -> Option<Value> {
        let (op, first) = (
            self.body[value].op,
            self.body.get(*self.body.operands(value).first()?)?.op,
        );
        match (op, first) {
            (Op::Trunc, _) => self
                .lane_of_integer(value)
                .or_else(|| self.resize_tree(value)),
            (Op::ZExt | Op::SExt, _) => self.resize_tree(value),
            (Op::FpTrunc, _) => self
                .through_choice(value)
                .or_else(|| self.narrow_float(value)),
            (Op::And | Op::Or | Op::Xor, Op::BitCast) => self.logic_before_cast(value),
            (Op::Select, Op::ICmp) => self.select_by_booleans(value),
            (_, Op::Select) => self.through_choice(value),
            _ => self.across_lanes(value),
        }
    }

    pub(crate) fn operands(&self, value: Value) -> Operands {
        short::copy(self.body.operands(value))
    }

    pub(crate) fn set_operand(&mut self, value: Value, at: usize, new: Value) {
        self.acquire(new);
        let old = std::mem::replace(&mut self.body.operands_mut(value)[at], new);
        self.release(old, RELEASE_DEPTH);
        self.changed = true;
    }

    #[inline]
    pub(crate) fn has_one_use(&self, value: Value) -> bool {
        self.slots
            .get(value.index())
            .is_some_and(|slot| slot.uses <= 1)
    }

    /// Never too low.
    pub(crate) fn use_count(&self, value: Value) -> u32 {
        self.slots
            .get(value.index())
            .map_or(u32::MAX, |slot| slot.uses)
    }

    /// Whether a value may be used at the visited instruction.
    pub(crate) fn is_available(&self, value: Value) -> bool {
        let reaches = |home| self.dominators.dominates(home, self.block);
        self.slots
            .get(value.index())
            .is_none_or(|slot| slot.home.is_some_and(reaches))
    }

    /// Counts a use, which brings a dead value back to life with all that it needs.
    #[inline]
    fn acquire(&mut self, value: Value) {
        match self.slots.get_mut(value.index()) {
            Some(slot) if slot.is_released => self.revive(value),
            Some(slot) => slot.uses += 1,
            None => {}
        }
    }

    fn revive(&mut self, value: Value) {
        let mut pending = Operands::new();
        let mut next = Some(value);
        while let Some(value) = next {
            if let Some(slot) = self.slots.get_mut(value.index()) {
                slot.uses += 1;
                if std::mem::take(&mut slot.is_released) {
                    pending.extend_from_slice(self.body.operands(value));
                }
            }
            next = pending.pop();
        }
    }

    fn forget_use(&mut self, value: Value) {
        if let Some(slot) = self.slots.get_mut(value.index()) {
            slot.uses = slot.uses.saturating_sub(1);
        }
    }

    fn release(&mut self, value: Value, depth: u32) {
        self.forget_use(value);
        if let Some(slot) = self.slots.get_mut(value.index())
            && slot.uses == 0
            && depth > 0
            && slot.home.is_some()
            && self.body[value].op.is_pure()
            && !std::mem::replace(&mut slot.is_released, true)
        {
            self.release_operands(value, depth - 1);
        }
    }

    fn release_operands(&mut self, value: Value, depth: u32) {
        for at in 0..self.body[value].operand_count as usize {
            let operand = self.substitution.resolve(self.body.operand(value, at));
            self.release(operand, depth);
        }
    }
}
