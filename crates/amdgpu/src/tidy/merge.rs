//! Makes one instruction of scalar loads, or of LDS accesses, that have the same base.

use super::GONE;
use crate::code::{Code, Details, Order, SCALAR, SCALAR_LOADS, operation};
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{Chip, Modifiers};
use ferrocast_mir::{Class, Inst, Kind, Opcode, Operand, Reg};
use smallvec::SmallVec;

/// How many instructions ahead a partner is looked for.
const SCALAR_REACH: usize = 96;
const LDS_REACH: usize = 24;

type Operands = SmallVec<[Operand; 20]>;

/// A scalar load: its place in the block, and its first word and number of words.
type Span = (usize, i32, i32);

fn tuple(regs: impl Iterator<Item = Operand>, alignment: u8) -> impl Iterator<Item = Operand> {
    regs.enumerate().map(move |(at, operand)| {
        if at == 0 {
            operand.aligned(alignment)
        } else {
            operand.following()
        }
    })
}

/// Whether an access of this order must not move across `other`.
pub fn is_held_by(order: Order, other: Order) -> bool {
    match (order, other) {
        (_, Order::Fixed) => true,
        (Order::Load(own) | Order::Store(own), Order::Store(theirs))
        | (Order::Store(own), Order::Load(theirs)) => own & theirs != 0,
        _ => false,
    }
}

struct Merger<'a> {
    code: &'a mut Code,
    chip: &'a Chip,
    insts: Vec<Inst>,
    /// Copies to put after the instruction at each place.
    copies: Vec<(usize, Inst)>,
    is_settled: Vec<bool>,
}

impl Merger<'_> {
    fn modifiers(&self, inst: &Inst) -> Modifiers {
        self.code.modifiers[Details::of(inst).index as usize]
    }

    fn operands(&self, at: usize) -> &[Operand] {
        self.code.function.operands(&self.insts[at])
    }

    fn replace(&mut self, at: usize, op: Op, offset: i32, operands: &[Operand]) {
        let mut inst = self.insts[at];
        let index = self.code.add_modifiers(Modifiers {
            offset,
            ..self.modifiers(&inst)
        });
        let sources = op
            .descriptor()
            .source_count()
            .min(if SCALAR_LOADS.contains(&op) { 1 } else { 3 }) as u8;
        (inst.opcode, inst.payload) = (
            Opcode(op as u16),
            Details {
                index,
                sources,
                ..Details::of(&inst)
            }
            .pack(),
        );
        self.insts[at] = self.code.function.create(inst, operands);
    }

    /// With the base's registers.
    fn scalar_span(&self, at: usize) -> Option<(Span, [u32; 2])> {
        let inst = &self.insts[at];
        let count = 1
            << SCALAR_LOADS
                .iter()
                .position(|&op| op as u16 == inst.opcode.0)?;
        let (&[low, high], modifiers) = (&self.operands(at)[count..], self.modifiers(inst)) else {
            return None;
        };
        let is_plain = modifiers.offset % 4 == 0 && modifiers.flags.0 == 0 && low.kind == Kind::Use;
        is_plain.then_some((
            (at, modifiers.offset / 4, count as i32),
            [low.value, high.value],
        ))
    }

    /// Loads `count` words from `start` on where the first of `members` was.
    fn join_scalars(&mut self, members: &[Span], start: i32, count: usize) {
        let place = members
            .iter()
            .map(|member| member.0)
            .min()
            .expect("there are members");
        let base: Operands = self
            .operands(place)
            .iter()
            .copied()
            .filter(|operand| !operand.is_def())
            .collect();
        let mut words: [Option<Reg>; 16] = [None; 16];
        for &(at, first, length) in members {
            for index in 0..length as usize {
                let reg = Reg(self.operands(at)[index].value);
                let holder = *words[(first - start) as usize + index].get_or_insert(reg);
                if holder != reg {
                    let copy = self.code.function.create(
                        Inst::new(Opcode::COPY, 0),
                        &[Operand::write(reg), Operand::read(holder)],
                    );
                    self.copies.push((place, copy));
                }
            }
            self.insts[at].opcode = GONE;
        }
        let function = &mut self.code.function;
        let results = words[..count].iter().map(|word| {
            Operand::write(word.unwrap_or_else(|| function.new_reg(Class::new(SCALAR, 4))))
        });
        let is_early = count > 1 && self.chip.replays_loads();
        let results = results.map(|result| if is_early { result.early() } else { result });
        let operands: Operands = tuple(results, count.min(4) as u8).chain(base).collect();
        self.replace(
            place,
            SCALAR_LOADS[count.ilog2() as usize],
            4 * start,
            &operands,
        );
    }

    fn merge_scalars(&mut self, first: usize) {
        let Some((_, base)) = self.scalar_span(first) else {
            return;
        };
        let (order, mut spans) = (
            Details::of(&self.insts[first]).order,
            SmallVec::<[Span; 32]>::new(),
        );
        let mut last = first;
        for at in first..self.insts.len() {
            let other = Details::of(&self.insts[at]).order;
            if at - last > SCALAR_REACH || spans.len() == 64 || is_held_by(order, other) {
                break;
            }
            if let Some((span, _)) = self
                .scalar_span(at)
                .filter(|found| found.1 == base && other == order && !self.is_settled[at])
            {
                spans.push(span);
                (self.is_settled[at], last) = (true, at);
            }
        }
        spans.sort_unstable_by_key(|span| (span.1, -span.2));
        let mut rest = &spans[..];
        while let Some(&(_, start, _)) = rest.first() {
            // The last word must be one that the program reads. Pairs stay at even registers.
            let within = |count: i32| {
                &rest[..rest
                    .iter()
                    .take_while(|span| span.1 + span.2 <= start + count)
                    .count()]
            };
            let is_worthwhile = |&count: &i32| {
                let read = within(count).iter().fold(0u32, |read, span| {
                    read | ((1 << span.2) - 1) << (span.1 - start)
                });
                read >> (count - 1) == 1
                    && 2 * read.count_ones() as i32 > count
                    && (start % 2 == 0 || count == 1)
            };
            let count = [16, 8, 4, 2, 1]
                .into_iter()
                .find(is_worthwhile)
                .unwrap_or(rest[0].2);
            let members = within(count);
            if members.len() > 1 {
                self.join_scalars(members, start, count as usize);
            }
            rest = &rest[members.len()..];
        }
    }

    /// `ops` access two elements of `size` bytes, which lie elements or 64 elements apart.
    fn merge_lds(&mut self, first: usize, size: i32, ops: [Op; 2]) {
        let inst = self.insts[first];
        let (order, own) = (Details::of(&inst).order, self.modifiers(&inst).offset);
        let (is_load, words) = (matches!(order, Order::Load(_)), size as usize / 4);
        let address = if is_load { words } else { 0 };
        for second in first + 1..self.insts.len().min(first + LDS_REACH) {
            let (other, other_order) = (self.insts[second], Details::of(&self.insts[second]).order);
            let is_alike = other.opcode == inst.opcode
                && other_order == order
                && self.operands(second)[address] == self.operands(first)[address];
            let theirs = if is_alike {
                self.modifiers(&other).offset
            } else {
                own
            };
            let fits = |unit: i32| {
                [own, theirs]
                    .iter()
                    .all(|offset| offset % unit == 0 && offset / unit < 256)
            };
            let Some(form) = [size, 64 * size]
                .into_iter()
                .position(fits)
                .filter(|_| own != theirs)
            else {
                let is_apart = (own - theirs).abs() >= size;
                if other.opcode != GONE && !is_apart && is_held_by(order, other_order) {
                    return;
                }
                continue;
            };
            let (unit, [low, high]) = (
                size << (6 * form),
                if own < theirs {
                    [first, second]
                } else {
                    [second, first]
                },
            );
            let offset = (own.min(theirs) / unit) | ((own.max(theirs) / unit) << 8);
            let operands: Operands = if is_load {
                let results = self.operands(low)[..words]
                    .iter()
                    .chain(&self.operands(high)[..words]);
                let results = results.map(|result| Operand::write(Reg(result.value)));
                tuple(results, 1 + u8::from(self.chip.aligned_vgprs))
                    .chain([self.operands(first)[words]])
                    .collect()
            } else {
                self.operands(low)
                    .iter()
                    .chain(&self.operands(high)[1..])
                    .copied()
                    .collect()
            };
            // A load moves up, and a store down to where both values are ready.
            let (kept, dropped) = if is_load {
                (first, second)
            } else {
                (second, first)
            };
            self.insts[dropped].opcode = GONE;
            return self.replace(kept, ops[form], offset, &operands);
        }
    }
}

pub fn merge_accesses(code: &mut Code, chip: &Chip) {
    let mut merger = Merger {
        code,
        chip,
        insts: Vec::new(),
        copies: Vec::new(),
        is_settled: Vec::new(),
    };
    for label in 0..merger.code.function.blocks.len() {
        merger.insts = std::mem::take(&mut merger.code.function.blocks[label].insts);
        merger.is_settled.clear();
        merger.is_settled.resize(merger.insts.len(), false);
        for at in 0..merger.insts.len() {
            match operation(&merger.insts[at]) {
                _ if merger.is_settled[at]
                    || matches!(
                        Details::of(&merger.insts[at]).order,
                        Order::Free | Order::Fixed
                    ) => {}
                Some(ds_read_b32) => merger.merge_lds(at, 4, [ds_read2_b32, ds_read2st64_b32]),
                Some(ds_read_b64) => merger.merge_lds(at, 8, [ds_read2_b64, ds_read2st64_b64]),
                Some(ds_write_b32) => merger.merge_lds(at, 4, [ds_write2_b32, ds_write2st64_b32]),
                Some(ds_write_b64) => merger.merge_lds(at, 8, [ds_write2_b64, ds_write2st64_b64]),
                _ => merger.merge_scalars(at),
            }
        }
        let mut insts = std::mem::take(&mut merger.insts);
        if !merger.copies.is_empty() {
            let mut placed: Vec<_> = insts
                .into_iter()
                .enumerate()
                .chain(merger.copies.drain(..))
                .collect();
            placed.sort_by_key(|entry| entry.0);
            insts = placed.into_iter().map(|entry| entry.1).collect();
        }
        insts.retain(|inst| inst.opcode != GONE);
        merger.code.function.blocks[label].insts = insts;
    }
}
