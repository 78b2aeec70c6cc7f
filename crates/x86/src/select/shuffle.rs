//! Shuffles. Each register of a result is made on its own, by one instruction if there is one, and
//! otherwise from simpler shuffles. Each step has fewer sources, wider lanes or no lane that leaves
//! its block, so the recursion is shallow.

use super::picks::{Pick, Picks, ZEROS};
use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::Inst;
use crate::shape::{Kind, Shape};
use ferrocast_ir::{POISON_LANE, Value};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

/// The place of `item` in a list that may grow to `most`.
pub fn place_in<T: PartialEq>(list: &mut SmallVec<[T; 8]>, item: T, most: usize) -> Option<usize> {
    let place = list
        .iter()
        .position(|other| *other == item)
        .unwrap_or(list.len());
    if place == list.len() {
        list.push(item);
    }
    (place < most).then_some(place)
}

impl Selector<'_> {
    pub(super) fn source(&mut self, reg: Reg, size: u8) -> Reg {
        if reg == ZEROS { self.zeros(size) } else { reg }
    }

    pub(super) fn permutes(&self, lane: u8) -> bool {
        match lane {
            1 => self.has_masks && self.has(Features::AVX512VBMI),
            2 => self.has_masks,
            _ => true,
        }
    }

    /// Any lanes of one register, or with AVX-512 of two, by a table of indices.
    pub(super) fn permute(&mut self, picks: &Picks) -> Reg {
        let picks = picks.narrowed(if self.has_masks { 8 } else { 4 });
        let (sources, lane, size) = (picks.sources(), picks.lane, picks.size());
        let index = |at: usize| {
            picks.all[at].index() + usize::from(picks.all[at].reg != sources[0]) * picks.all.len()
        };
        let indices = self.lanes_of(Shape::filling(lane, size), |at| index(at) as u64);
        let [first, last] = [0, sources.len() - 1].map(|at| self.source(sources[at], size));
        match sources.len() {
            1 => self.two(Op::Vpermb.for_lane(lane), size, indices, first),
            _ => self.def(
                Inst::new(Op::Vpermt2b.for_lane(lane), size)
                    .c(first)
                    .a(indices)
                    .b(last),
            ),
        }
    }

    /// Makes the lanes of two groups apart, and blends them.
    pub(super) fn in_groups(
        &mut self,
        picks: &Picks,
        is_first: impl Fn(usize, Pick) -> bool,
    ) -> Reg {
        let [second, first] = [false, true].map(|side| {
            let own = picks.map(|at, pick| {
                if pick.is_real() && is_first(at, pick) == side {
                    pick
                } else {
                    Pick::ANY
                }
            });
            self.arrange(own)
        });
        self.arrange(picks.map(|at, pick| match pick.is_real() {
            true => Pick::new(if is_first(at, pick) { first } else { second }, at),
            false => pick,
        }))
    }

    /// Makes the other lanes first, and clears afterwards.
    pub(super) fn zeros_last(&mut self, picks: &Picks) -> Reg {
        let rest = self.arrange(picks.map(|_, pick| if pick.is_real() { pick } else { Pick::ANY }));
        self.blend_places(&picks.map(|at, pick| {
            if pick.is_real() {
                Pick::new(rest, at)
            } else {
                pick
            }
        }))
    }

    fn in_halves(&mut self, picks: &Picks) -> Reg {
        let (half, count) = (picks.size() / 2, picks.all.len() / 2);
        let [low, high] = [0, count]
            .map(|first| self.arrange(Picks::new(picks.lane, half, |at| picks.all[first + at])));
        self.join(low, high, half)
    }

    /// Puts together each `unit` bytes of the result in the block that has them, and then moves those.
    fn within_then_across(&mut self, picks: &Picks, unit: u8) -> Option<Reg> {
        let (count, per_block) = (usize::from(unit / picks.lane), picks.per_block());
        (count > 1).then_some(())?;
        let (mut inner, mut filled) = (picks.map(|_, _| Pick::ANY), [0; 4]);
        let mut places = SmallVec::<[Option<usize>; 16]>::new();
        for group in picks.all.chunks(count) {
            let mut blocks = group
                .iter()
                .filter(|pick| pick.is_real())
                .map(|pick| pick.index() / per_block);
            let Some(block) = blocks.next() else {
                places.push(None);
                continue;
            };
            (blocks.all(|other| other == block) && filled[block] < per_block).then_some(())?;
            let start = block * per_block + filled[block];
            inner.all[start..start + count].copy_from_slice(group);
            filled[block] += count;
            places.push(Some(start / count));
        }
        let reg = self.arrange(inner);
        Some(self.arrange(Picks::new(unit, picks.size(), |at| {
            places[at].map_or(Pick::ANY, |at| Pick::new(reg, at))
        })))
    }

    /// Brings each block the pieces of `unit` bytes that it needs, and then shuffles within it.
    fn across_then_within(&mut self, picks: &Picks, unit: u8) -> Option<Reg> {
        let (count, room) = (usize::from(unit / picks.lane), usize::from(16 / unit));
        (count > 1).then_some(())?;
        let (mut needs, mut inner) = (<[SmallVec<[Pick; 8]>; 4]>::default(), picks.clone());
        for (at, pick) in picks.real() {
            let block = at / picks.per_block();
            let slot = place_in(
                &mut needs[block],
                Pick::new(pick.reg, pick.index() / count),
                room,
            )?;
            inner.all[at].at = ((block * room + slot) * count + pick.index() % count) as u8;
        }
        let reg = self.arrange(Picks::new(unit, picks.size(), |at| {
            *needs[at / room].get(at % room).unwrap_or(&Pick::ANY)
        }));
        Some(self.arrange(inner.map(|_, pick| {
            if pick.is_real() {
                Pick { reg, ..pick }
            } else {
                pick
            }
        })))
    }

    /// Lines up whole blocks in two registers, if no block of the result needs more.
    fn with_blocks_lined_up(&mut self, picks: &Picks) -> Option<Reg> {
        let (count, sources) = (picks.per_block(), picks.sources());
        let (mut needs, mut inner) = (<[SmallVec<[Pick; 8]>; 4]>::default(), picks.clone());
        if let [only] = sources[..] {
            (0..4).for_each(|block| needs[block].push(Pick::new(only, block)));
        }
        for (at, pick) in picks.real() {
            let side = place_in(
                &mut needs[at / count],
                Pick::new(pick.reg, pick.index() / count),
                2,
            )?;
            inner.all[at] = Pick::new(Reg(side as u32), at / count * count + pick.index() % count);
        }
        (picks.lane < 4 || inner.repeated().is_some()).then_some(())?;
        let sides = [0, 1].map(|side| {
            self.arrange(Picks::new(16, picks.size(), |block| {
                *needs[block].get(side).unwrap_or(&Pick::ANY)
            }))
        });
        Some(self.arrange(inner.map(|_, pick| {
            if pick.is_real() {
                Pick {
                    reg: sides[pick.reg.index()],
                    ..pick
                }
            } else {
                pick
            }
        })))
    }

    fn move_blocks(&mut self, picks: &Picks) -> Option<Reg> {
        let (size, half) = (picks.size(), picks.all.len() / 2);
        let [low, high] = picks.matching(|at| (at / half, picks.all[at].index()))?;
        Some(match picks.all[..] {
            _ if picks.matching(|at| (at / half, at % half)).is_some() => {
                self.join(low, high, size / 2)
            }
            [first, second] if self.has_masks => {
                self.two_imm(Op::Vshuff32x4, 32, [low, high], first.at | second.at << 1)
            }
            [first, second] => self.two_imm(
                Op::Vperm2f128,
                32,
                [low, high],
                first.at | (second.at + 2) << 4,
            ),
            _ => self.two_imm(Op::Vshuff32x4, 64, [low, high], picks.selector(0)),
        })
    }

    fn across_blocks(&mut self, picks: &Picks, sources: &[Reg]) -> Reg {
        let (lane, size) = (picks.lane, picks.size());
        if sources.contains(&ZEROS) {
            return self.zeros_last(picks);
        }
        if lane == 16
            && let Some(reg) = self.move_blocks(picks)
        {
            return reg;
        }
        if let ([only], 8.., 32) = (sources, lane, size) {
            return self.one_imm(Op::VpermqI, 32, *only, picks.narrowed(8).selector(0));
        }
        if self.has_masks
            && lane >= 4
            && let Some((sides, by)) = super::blocks::window(&picks.narrowed(4))
        {
            return self.two_imm(Op::Valignd, size, sides, by);
        }
        if self.permutes(lane) && (self.has_masks || sources.len() == 1) {
            return self.permute(picks);
        }
        if sources.len() == 2 && picks.reach() < size {
            return self.in_halves(picks);
        }
        for unit in [8, 4, 2] {
            if !self.permutes(unit) {
                break;
            }
            if let Some(reg) = self.within_then_across(picks, unit) {
                return reg;
            }
            if (self.has_masks || sources.len() == 1)
                && let Some(reg) = self.across_then_within(picks, unit)
            {
                return reg;
            }
        }
        match self.with_blocks_lined_up(picks) {
            Some(reg) => reg,
            // A block has room for a word for each of half its bytes.
            None if self.has_masks => self.in_groups(picks, |at, _| at % 2 == 0),
            None => self.in_groups(picks, |_, pick| pick.reg == sources[0]),
        }
    }

    /// A result that is narrower than the registers it comes from.
    fn narrower(&mut self, picks: &Picks, sources: &[Reg]) -> Reg {
        let (size, count) = (picks.size(), picks.all.len());
        let mut pieces = SmallVec::new();
        picks
            .real()
            .for_each(|(_, pick)| _ = place_in(&mut pieces, (pick.reg, pick.index() / count), 0));
        let is_one_step =
            self.permutes(picks.lane) && sources.len() <= 1 + usize::from(self.has_masks);
        if pieces.len() > sources.len() && is_one_step {
            let padded = Picks::new(picks.lane, picks.reach(), |at| {
                *picks.all.get(at).unwrap_or(&Pick::ANY)
            });
            return self.across_blocks(&padded, sources);
        }
        let nearer = picks.map(|_, pick| match pick.is_real() {
            true => Pick::new(
                self.bytes_from(
                    pick.reg,
                    (pick.index() / count) as u32 * u32::from(size),
                    size.into(),
                ),
                pick.index() % count,
            ),
            false => pick,
        });
        self.arrange(nearer)
    }

    /// The first lanes of a register, each followed by zeros.
    fn spread(&mut self, picks: &Picks) -> Option<Reg> {
        (self.has(Features::SSE41) && picks.all[0].is_real()).then_some(())?;
        let is_spread = |wide: &u8| {
            let step = usize::from(wide / picks.lane);
            step > 1
                && picks
                    .all
                    .iter()
                    .enumerate()
                    .all(|(at, &pick)| match at % step {
                        0 => pick == Pick::ANY || pick == Pick::new(picks.all[0].reg, at / step),
                        _ => !pick.is_real(),
                    })
        };
        let wide = [2, 4, 8].into_iter().find(is_spread)?;
        Some(self.one(
            super::resize::extension(picks.lane, wide, false),
            picks.size(),
            picks.all[0].reg,
        ))
    }

    /// A register with these lanes.
    pub(super) fn arrange(&mut self, picks: Picks) -> Reg {
        let picks = picks.simplified();
        let (sources, size) = (picks.sources(), picks.size());
        match sources[..] {
            [] | [ZEROS] => return self.zeros(size),
            [only] if picks.is_in_place() => return only,
            _ if picks.reach() > size => return self.narrower(&picks, &sources),
            _ => {}
        }
        if let Some(Pick { reg, at: 0 }) = picks.splat()
            && picks.lane <= 8
            && self.has(Features::AVX2)
        {
            return self.one(Op::Vpbroadcastb.for_lane(picks.lane), size, reg);
        }
        if sources.len() > 2 {
            return match &sources[..sources.len().div_ceil(2)] {
                _ if picks.reach() < size => self.in_halves(&picks),
                _ if sources.contains(&ZEROS) => self.zeros_last(&picks),
                first => self.in_groups(&picks, |_, pick| first.contains(&pick.reg)),
            };
        }
        if picks.is_in_place() {
            return self.blend_places(&picks);
        }
        if let Some(reg) = self.spread(&picks) {
            return reg;
        }
        match picks.is_within_blocks() {
            true => self.within_blocks(&picks, &sources),
            false => self.across_blocks(&picks, &sources),
        }
    }

    /// A shuffle of two vectors of the shape `from`. One that is poison has no registers.
    fn shuffled(&mut self, from: Shape, sides: [Regs; 2], mask: &[u32]) -> Regs {
        let (to, per_part) = (self.shape(from.lane, mask.len() as u32), from.per_part());
        let pick = |lane: Option<&u32>| match lane {
            None | Some(&POISON_LANE) => Pick::ANY,
            Some(&lane) => {
                let (side, at) = (
                    &sides[(lane / from.count) as usize],
                    (lane % from.count) as usize,
                );
                match side.get(at / per_part) {
                    None => Pick::ANY,
                    Some(&ZEROS) => Pick::ZERO,
                    Some(&reg) => Pick::new(reg, at % per_part),
                }
            }
        };
        mask.chunks(to.per_part())
            .map(|lanes| self.arrange(Picks::new(to.lane, to.size, |at| pick(lanes.get(at)))))
            .collect()
    }

    pub(super) fn shuffle(&mut self, value: Value) -> Outcome {
        let operands = [0, 1].map(|at| self.body.operand(value, at));
        let mask: SmallVec<[u32; 32]> = self.module.indices[self.body[value].indices()].into();
        match (self.kind_of(operands[0]), self.kind_of(value)) {
            (Kind::Vector(from), Kind::Vector(to)) => {
                if let Some(&at) = mask
                    .first()
                    .filter(|&&at| at < from.count && mask.iter().all(|&lane| lane == at))
                    && self.has(Features::AVX2)
                    && from.lane >= 4
                    && let Some(memory) = self.memory_of(operands[0])
                {
                    let broadcast = Inst::new(Op::Vpbroadcastb.for_lane(to.lane), to.size);
                    let reg = self.def(broadcast.at(memory.plus(at * u32::from(from.lane))));
                    self.define(value, &Regs::from_elem(reg, to.parts()));
                    return Ok(());
                }
                if let Some(scalar) = self.splatted(value) {
                    let reg = self.broadcast(to, scalar);
                    self.define(value, &Regs::from_elem(reg, to.parts()));
                    return Ok(());
                }
                let sides = operands.map(|side| match side.as_const() {
                    _ if self.module.is_poison(side) => Regs::new(),
                    Some(_) if self.plain_bits(side) == Some(0) => {
                        Regs::from_elem(ZEROS, from.parts())
                    }
                    _ => self.regs(side),
                });
                let regs = self.shuffled(from, sides, &mask);
                self.define(value, &regs);
            }
            (Kind::Mask(count), Kind::Mask(new_count)) => {
                let from = self.natural_mask(&operands, count);
                let sides = operands.map(|side| match self.module.is_poison(side) {
                    true => Regs::new(),
                    false => self.mask_as_lanes(side, from),
                });
                let regs = self.shuffled(from, sides, &mask);
                self.define_from_lanes(value, self.shape(from.lane, new_count), regs);
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }
}
