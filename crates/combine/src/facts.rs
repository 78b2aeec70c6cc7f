//! The known bits and bounds of each integer, sharpened by the conditions that lead to a block.

mod conditions;

use crate::Simplifier;
use crate::matching::Lanes;
use ferrocast_analysis::{Facts, binary_facts, intrinsic_facts, provable_flags, resize_facts};
use ferrocast_ir::{AttributeList, Build, Const, Flags, IntPredicate, MetaKind, Op, Slot, Value};

/// How many instructions deep facts are worked out again after they were invalidated.
const MOST_DEPTH: u32 = 4;
/// How many of the latest comparisons that are known to hold are searched.
const MOST_RELATIONS: usize = 8;

#[derive(Clone, Copy)]
struct Entry {
    facts: Facts,
    /// The entry counts only if this is the current epoch.
    epoch: u32,
}

const NOTHING: Entry = Entry {
    facts: Facts::unknown(64),
    epoch: 0,
};

pub struct Known {
    entries: Vec<Entry>,
    epoch: u32,
    /// What to put back on leaving a block's subtree.
    undo: Vec<(Value, Entry)>,
    relations: Vec<(IntPredicate, Value, Value)>,
}

impl Known {
    pub fn new(values: usize) -> Self {
        let mut entries = Vec::with_capacity(values + values / 2);
        entries.resize(values, NOTHING);
        Self {
            entries,
            epoch: 1,
            undo: Vec::new(),
            relations: Vec::new(),
        }
    }

    pub fn grow(&mut self) {
        self.entries.push(NOTHING);
    }

    pub fn mark(&self) -> (usize, usize) {
        (self.undo.len(), self.relations.len())
    }

    pub fn restore(&mut self, (undo, relations): (usize, usize)) {
        for (value, entry) in self.undo.drain(undo..).rev() {
            self.entries[value.index()] = entry;
        }
        self.relations.truncate(relations);
    }

    #[inline]
    fn get(&self, value: Value) -> Option<&Facts> {
        self.entries
            .get(value.index())
            .filter(|entry| entry.epoch == self.epoch)
            .map(|entry| &entry.facts)
    }

    fn set_for_scope(&mut self, value: Value, facts: Facts) {
        if let Some(entry) = self.entries.get_mut(value.index()) {
            self.undo.push((
                value,
                std::mem::replace(
                    entry,
                    Entry {
                        facts,
                        epoch: self.epoch,
                    },
                ),
            ));
        }
    }
}

/// The orderings of two numbers on which a predicate holds: equal, then less and greater as
/// unsigned, each with less or greater as signed.
fn orderings(predicate: IntPredicate) -> u8 {
    const LESS: [u8; 2] = [0b00110, 0b01010];
    let less = LESS[usize::from(predicate.is_signed())];
    match predicate.unsigned() {
        IntPredicate::Eq => 1,
        IntPredicate::Ne => 0b11110,
        IntPredicate::Ult => less,
        IntPredicate::Ule => less | 1,
        IntPredicate::Ugt => !less & 0b11110,
        _ => !less & 0b11111,
    }
}

impl Simplifier<'_> {
    /// Of an integer, or a vector of them, of `bits` bits.
    #[inline]
    pub(crate) fn facts(&mut self, value: Value, bits: u32) -> Facts {
        match self.known.get(value) {
            Some(&facts) => facts,
            None => self.recall(value, bits, MOST_DEPTH),
        }
    }

    fn recall(&mut self, value: Value, bits: u32, depth: u32) -> Facts {
        if let Some(&facts) = self.known.get(value) {
            return facts;
        }
        if let Some(constant) = value.as_const() {
            return self.constant_facts(constant, bits);
        }
        if depth == 0
            || self
                .slots
                .get(value.index())
                .is_none_or(|slot| slot.home.is_none())
        {
            return Facts::unknown(bits);
        }
        let facts = self.derive(value, bits, depth - 1);
        self.known.set_for_scope(value, facts);
        facts
    }

    fn constant_facts(&self, constant: Const, bits: u32) -> Facts {
        let of = |constant: Const| {
            self.constant(constant.into())
                .map(|number| Facts::constant(number, bits))
        };
        let of_lanes = || {
            let is_vector = matches!(
                self.module.constants[constant].kind,
                ferrocast_ir::ConstKind::Aggregate(_)
            );
            let lanes = self
                .module
                .parts(constant)
                .iter()
                .filter(|&&lane| is_vector && !self.module.is_poison(lane.into()));
            lanes
                .map(|&lane| of(lane).unwrap_or(Facts::unknown(bits)))
                .reduce(Facts::or)
        };
        of(constant)
            .or_else(of_lanes)
            .unwrap_or(Facts::unknown(bits))
    }

    fn operand_facts(&mut self, value: Value, at: usize, bits: u32, depth: u32) -> Facts {
        let operand = self.body.operand(value, at);
        self.known
            .get(operand)
            .copied()
            .unwrap_or_else(|| self.recall(operand, bits, depth))
    }

    fn operand_bits(&self, value: Value) -> Option<u32> {
        self.lanes_of(self.body.operand(value, 0)).integer_bits()
    }

    fn derive(&mut self, value: Value, bits: u32, depth: u32) -> Facts {
        let (inst, unknown) = (self.body[value], Facts::unknown(bits));
        let operand = |this: &mut Self, at| this.operand_facts(value, at, bits, depth);
        match inst.op {
            op if op.is_int_binary() => {
                binary_facts(op, inst.flags, operand(self, 0), operand(self, 1), bits)
            }
            Op::Trunc | Op::ZExt | Op::SExt => match self.operand_bits(value) {
                Some(from) => resize_facts(
                    inst.op,
                    inst.flags,
                    self.operand_facts(value, 0, from, depth),
                    from,
                    bits,
                ),
                None => unknown,
            },
            Op::ICmp => self
                .comparison(value, depth)
                .map_or(unknown, |holds| Facts::constant(holds.into(), 1)),
            Op::Select => operand(self, 1).or(operand(self, 2)),
            Op::ExtractElement => operand(self, 0),
            Op::ShuffleVector | Op::InsertElement
                if self.module.is_poison(self.body.operand(value, 0)) =>
            {
                operand(self, 1)
            }
            Op::ShuffleVector if self.module.is_poison(self.body.operand(value, 1)) => {
                operand(self, 0)
            }
            Op::ShuffleVector | Op::InsertElement => operand(self, 0).or(operand(self, 1)),
            Op::Phi => self.phi_facts(value, bits, depth),
            Op::Argument => {
                self.stated_range(self.aliasing.attributes, Slot::Param(value.index()), bits)
            }
            Op::Load => self.attached_range(value, bits),
            Op::Call => self.call_facts(value, bits, depth),
            _ => unknown,
        }
    }

    fn stated_range(&self, list: AttributeList, slot: Slot, bits: u32) -> Facts {
        let mask = ferrocast_analysis::mask(bits);
        let range = self.module.attributes.range(list, slot);
        range.map_or(Facts::unknown(bits), |range| {
            Facts::interval(range.lower as u64 & mask, range.upper as u64 & mask, bits)
        })
    }

    fn attached_range(&self, value: Value, bits: u32) -> Facts {
        let metadata = &self.module.metadata;
        let bound = |bound| self.constant(metadata.as_const(bound)?.into());
        let interval = |pair: &[_]| Some(Facts::interval(bound(pair[0])?, bound(pair[1])?, bits));
        let node = metadata.attachment(self.body[value].attachments, MetaKind::RANGE);
        let intervals = node
            .into_iter()
            .flat_map(|node| metadata.operands(node).chunks_exact(2));
        intervals
            .map(|pair| interval(pair).unwrap_or(Facts::unknown(bits)))
            .reduce(Facts::or)
            .unwrap_or(Facts::unknown(bits))
    }

    fn call_facts(&mut self, call: Value, bits: u32, depth: u32) -> Facts {
        let site = self.stated_range(
            self.module.call_site(&self.body[call]).attributes,
            Slot::Return,
            bits,
        );
        let facts = self.attached_range(call, bits).and(site, bits);
        let Some(id) = self.module.direct_callee(self.body, call) else {
            return facts;
        };
        let own = match (
            self.module[id].intrinsic,
            self.aliasing
                .knowledge
                .result_range(self.module, id, self.id),
        ) {
            (_, Some((least, greatest))) => Facts::between(least.into(), greatest.into(), bits),
            (Some(which), _)
                if which.is_lanewise()
                    && self.ty(self.body.operand(call, 0)) == self.body[call].ty =>
            {
                let second = usize::from(self.ty(self.body.operand(call, 1)) == self.body[call].ty);
                let [a, b] = [0, second].map(|at| self.operand_facts(call, at, bits, depth));
                intrinsic_facts(which, a, b, bits)
            }
            _ => self.stated_range(self.module[id].attributes, Slot::Return, bits),
        };
        facts.and(own, bits)
    }

    fn phi_facts(&mut self, phi: Value, bits: u32, depth: u32) -> Facts {
        let (mut start, mut step): (Option<Facts>, _) = (None, None);
        for at in (0..self.body.operands(phi).len()).step_by(2) {
            let (input, from) = (
                self.body.operand(phi, at),
                self.body.operand(phi, at + 1).block(),
            );
            if input == phi || self.module.is_poison(input) {
                continue;
            }
            let is_step = self
                .body
                .get(input)
                .is_some_and(|inst| inst.op.is_int_binary())
                && self.body.operand(input, 0) == phi;
            if is_step && step.is_none_or(|step| step == input) {
                step = Some(input);
            } else if input.is_const()
                || !self
                    .dominators
                    .dominates(self.slots[phi.index()].home.unwrap_or(from), from)
            {
                // What the walk has learnt below the phi is about a later value of its inputs.
                let is_current = depth == MOST_DEPTH || input.is_const();
                let facts = if is_current {
                    self.recall(input, bits, depth)
                } else {
                    Facts::unknown(bits)
                };
                start = Some(start.map_or(facts, |start| start.or(facts)));
            } else {
                return Facts::unknown(bits);
            }
        }
        match (start, step) {
            (Some(start), Some(step)) => self.recurrence_facts(start, step, bits, depth),
            (start, _) => start.unwrap_or(Facts::unknown(bits)),
        }
    }

    /// Of a value that starts with these facts, and that `step` changes any number of times.
    fn recurrence_facts(&mut self, start: Facts, step: Value, bits: u32, depth: u32) -> Facts {
        let (inst, amount, all) = (
            self.body[step],
            self.substitution.resolve(self.body.operand(step, 1)),
            Facts::unknown(bits),
        );
        let is_fixed = amount.is_const()
            || depth == MOST_DEPTH
                && self.is_available(amount)
                && self.slots[amount.index()].home != Some(self.block);
        let amount = if is_fixed {
            self.recall(amount, bits, depth)
        } else {
            all
        };
        let aligned =
            |zeros: u32| Facts::from_bits(ferrocast_analysis::mask(zeros.min(bits)), 0, bits);
        let between =
            |least: i64, greatest: i64| Facts::between(least.into(), greatest.into(), bits);
        match inst.op {
            Op::Add => aligned(start.trailing_zeros().min(amount.trailing_zeros())).and(
                match inst.flags.has(Flags::NSW) {
                    true if amount.min >= 0 => between(start.min, all.max),
                    true if amount.max <= 0 => between(all.min, start.max),
                    _ => all,
                },
                bits,
            ),
            Op::Shl if inst.flags.has(Flags::NSW) && start.min >= 0 => between(start.min, all.max),
            Op::Shl => aligned(start.trailing_zeros()),
            Op::LShr | Op::AShr | Op::UDiv | Op::And if start.min >= 0 => between(0, start.max),
            _ => all,
        }
    }

    fn comparison(&mut self, value: Value, depth: u32) -> Option<bool> {
        let (predicate, a, b) = (
            self.body[value].int_predicate(),
            self.body.operand(value, 0),
            self.body.operand(value, 1),
        );
        let mut possible = 0b11111;
        for &(known, left, right) in self.known.relations.iter().rev().take(MOST_RELATIONS) {
            if (left, right) == (a, b) {
                possible &= orderings(known);
            } else if (left, right) == (b, a) {
                possible &= orderings(known.swapped());
            }
        }
        if possible & orderings(predicate) == 0 || possible & orderings(predicate.inverse()) == 0 {
            return Some(possible & orderings(predicate) != 0);
        }
        let bits = self.operand_bits(value)?;
        self.operand_facts(value, 0, bits, depth).compare(
            predicate,
            self.operand_facts(value, 1, bits, depth),
            bits,
        )
    }

    fn provable_flags(&mut self, value: Value) -> Flags {
        let inst = self.body[value];
        let is_candidate = matches!(
            inst.op,
            Op::Add
                | Op::Sub
                | Op::Mul
                | Op::Shl
                | Op::LShr
                | Op::AShr
                | Op::Or
                | Op::ZExt
                | Op::UiToFp
                | Op::Trunc
        );
        if !is_candidate || inst.flags.has(inst.op.allowed_flags()) {
            return Flags::NONE;
        }
        let Some(bits) = self.operand_bits(value) else {
            return Flags::NONE;
        };
        let first = self.operand_facts(value, 0, bits, MOST_DEPTH);
        match inst.op {
            Op::ZExt | Op::UiToFp => Flags::NNEG.when(first.is_non_negative()),
            Op::Trunc => {
                let narrow = self.width(inst.ty);
                Flags::NUW.when(first.unsigned(bits).1 >> narrow == 0)
                    | Flags::NSW.when(first.fits_signed(narrow))
            }
            op => {
                let second = self.operand_facts(value, 1, bits, MOST_DEPTH);
                let stays_positive = matches!(op, Op::Add | Op::Mul)
                    && first.is_non_negative()
                    && second.is_non_negative();
                provable_flags(op, first, second, bits)
                    | Flags::NUW.when(stays_positive && inst.flags.has(Flags::NSW))
            }
        }
    }

    /// Works out the flags and facts of the visited instruction; gives its value if that is known.
    pub(crate) fn learn(&mut self, value: Value) -> Option<Value> {
        let proved = self.provable_flags(value);
        if !self.body[value].flags.has(proved) {
            self.body[value].flags |= proved;
            self.changed = true;
        }
        let bits = Lanes::of(self.module, self.body[value].ty).integer_bits()?;
        self.known.entries[value.index()] = Entry {
            facts: self.derive(value, bits, MOST_DEPTH),
            epoch: self.known.epoch,
        };
        self.as_known_constant(value)
    }

    #[inline]
    pub(crate) fn as_known_constant(&mut self, value: Value) -> Option<Value> {
        let number = self.known.get(value)?.as_constant()?;
        Some(self.int(self.body[value].ty, number.into()))
    }

    #[inline]
    pub(crate) fn use_known_constants(&mut self, value: Value) {
        for at in 0..self.body[value].operand_count as usize {
            if let Some(constant) = self.as_known_constant(self.body.operand(value, at)) {
                self.set_operand(value, at, constant);
            }
        }
    }

    /// `kept` has lost promises that `other` never made. If its facts rested on them, those of its
    /// users may too, so all are forgotten.
    pub(crate) fn weaken(&mut self, kept: Value, other: Value) {
        let Some(bits) = self.lanes_of(kept).integer_bits() else {
            return;
        };
        let (old, new) = (self.facts(kept, bits), self.facts(other, bits));
        if old.or(new) != old {
            self.known.epoch += 1;
        }
    }
}
