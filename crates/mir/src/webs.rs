//! Coalescing. Registers that had better share a unit form a *strand*, and strands that had better
//! lie side by side form a *web*. The members of a strand are never live together.

use crate::liveness::{Liveness, Segment, Special};
use crate::{Bank, Function, Kind, Opcode, Operand, Reg, tuples};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use thin_vec::ThinVec;

/// Overlapping tuples could otherwise chain into a web that fits nowhere.
const WIDEST: i32 = 32;

/// In place of a register: room for a copy that one instruction needs.
const TEMPORARY: Reg = Reg(u32::MAX);

/// Putting a segment before more than this many others is too slow in a list.
const MOST_SHIFTED: usize = 64;

type Held = (Segment, Reg);

/// Segments that do not overlap.
#[derive(Default)]
pub struct Strand {
    sorted: SmallVec<[Held; 2]>,
    /// The others, by their ends. Few strands have any.
    #[allow(clippy::box_collection)]
    rest: Option<Box<BTreeMap<u32, Held>>>,
}

impl Strand {
    /// In no particular order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &Held> {
        let rest = self.rest.iter().flat_map(|rest| rest.values());
        self.sorted.iter().chain(rest)
    }

    fn occupant(&self, (start, end): Segment) -> Option<Reg> {
        let listed = self
            .sorted
            .get(self.sorted.partition_point(|held| held.0.1 <= start));
        let overlaps = |held: &&Held| held.0.0 < end;
        let other = || Some(self.rest.as_ref()?.range(start + 1..).next()?.1);
        Some(
            listed
                .filter(overlaps)
                .or_else(|| other().filter(overlaps))?
                .1,
        )
    }

    fn insert(&mut self, held: Held) {
        let place = self.sorted.partition_point(|other| other.0 < held.0);
        match self.sorted.len() - place {
            ..=MOST_SHIFTED => self.sorted.insert(place, held),
            _ => _ = self.rest.get_or_insert_default().insert(held.0.1, held),
        }
    }
}

#[derive(Default)]
pub struct Web {
    /// The offset of the first strand.
    pub low: i32,
    pub strands: SmallVec<[Strand; 1]>,
    pub members: SmallVec<[Reg; 4]>,
    /// The unit of offset 0 must leave the remainder `phase`.
    pub alignment: i32,
    pub phase: i32,
    /// The tuples that need copies: the index of the first operand, and its offset.
    pub gathered: ThinVec<(u32, i32)>,
}

pub struct Webs {
    /// One that was merged into another is empty.
    pub webs: Vec<Web>,
    /// For each register that is in a web, its index and the register's offset.
    pub places: Vec<Option<(u32, i32)>>,
}

enum Affinity {
    Tuple {
        first: usize,
        width: usize,
        position: u32,
    },
    Pair(Reg, Reg),
}

impl Web {
    fn size(&self) -> usize {
        let sizes = self
            .strands
            .iter()
            .map(|strand| strand.sorted.len() + strand.rest.as_ref().map_or(0, |rest| rest.len()));
        sizes.sum()
    }

    fn high(&self) -> i32 {
        self.low + self.strands.len() as i32
    }

    fn occupant(&self, offset: i32, segment: Segment) -> Option<Reg> {
        self.strands
            .get((offset - self.low) as usize)?
            .occupant(segment)
    }

    fn occupy(&mut self, offset: i32, segment: Segment, reg: Reg) {
        while offset < self.low {
            self.strands.insert(0, Strand::default());
            self.low -= 1;
        }
        while offset >= self.high() {
            self.strands.push(Strand::default());
        }
        self.strands[(offset - self.low) as usize].insert((segment, reg));
    }

    fn allows(&self, alignment: i32, phase: i32) -> bool {
        (self.phase - phase) & (self.alignment.min(alignment) - 1) == 0
    }

    fn require(&mut self, alignment: i32, phase: i32) {
        if alignment > self.alignment {
            (self.alignment, self.phase) = (alignment, phase.rem_euclid(alignment));
        }
    }
}

struct Builder<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    found: Webs,
}

impl Builder<'_> {
    fn new_web(&mut self) -> usize {
        self.found.webs.push(Web {
            alignment: 1,
            ..Web::default()
        });
        self.found.webs.len() - 1
    }

    fn place(&mut self, reg: Reg) -> (usize, i32) {
        if let Some((web, offset)) = self.found.places[reg.index()] {
            return (web as usize, offset);
        }
        let index = self.new_web();
        let web = &mut self.found.webs[index];
        let segments = self.liveness.segments(reg).iter();
        web.strands.push(Strand {
            sorted: segments.map(|&segment| (segment, reg)).collect(),
            rest: None,
        });
        web.members.push(reg);
        self.found.places[reg.index()] = Some((index as u32, 0));
        (index, 0)
    }

    /// Puts a register that is in no web yet into this one, if nothing clashes.
    fn adopt(&mut self, index: usize, offset: i32, reg: Reg) -> bool {
        let (web, segments) = (&mut self.found.webs[index], self.liveness.segments(reg));
        let fits = self.found.places[reg.index()].is_none()
            && web.high().max(offset + 1) - web.low.min(offset) <= WIDEST
            && (segments.iter()).all(|&segment| web.occupant(offset, segment).is_none());
        if fits {
            (segments.iter()).for_each(|&segment| web.occupy(offset, segment, reg));
            web.members.push(reg);
            self.found.places[reg.index()] = Some((index as u32, offset));
        }
        fits
    }

    /// Makes two places one if nothing clashes, and gives where that is.
    fn unite(&mut self, mut kept: (usize, i32), mut merged: (usize, i32)) -> Option<(usize, i32)> {
        if kept.0 == merged.0 {
            return (kept == merged).then_some(kept);
        }
        let webs = &mut self.found.webs;
        // The work is that of the merged one's members and segments.
        let outweighs = |one: &Web, other: &Web| one.size() > 64 + 4 * other.size();
        let (first, second) = (&webs[kept.0], &webs[merged.0]);
        if outweighs(second, first)
            || first.members.len() < second.members.len() && !outweighs(first, second)
        {
            (kept, merged) = (merged, kept);
        }
        let (into, from, shift) = (&webs[kept.0], &webs[merged.0], kept.1 - merged.1);
        let width = into.high().max(from.high() + shift) - into.low.min(from.low + shift);
        let clashes = |(offset, strand): (i32, &Strand)| {
            strand
                .iter()
                .any(|held| into.occupant(offset + shift, held.0).is_some())
        };
        if width > WIDEST
            || !into.allows(from.alignment, from.phase - shift)
            || (from.low..).zip(&from.strands).any(clashes)
        {
            return None;
        }
        let from = std::mem::take(&mut webs[merged.0]);
        let into = &mut webs[kept.0];
        into.require(from.alignment, from.phase - shift);
        for (offset, strand) in (from.low..).zip(from.strands) {
            strand
                .iter()
                .for_each(|&(segment, reg)| into.occupy(offset + shift, segment, reg));
        }
        for member in from.members {
            let place = self.found.places[member.index()]
                .as_mut()
                .expect("a member");
            *place = (kept.0 as u32, place.1 + shift);
            into.members.push(member);
        }
        into.gathered.extend(
            from.gathered
                .iter()
                .map(|&(first, offset)| (first, offset + shift)),
        );
        Some(kept)
    }

    /// Joins what it can of a tuple, which starts at `anchor` if that is given.
    fn join(&mut self, first: usize, width: usize, position: u32, anchor: Option<Reg>) {
        let operands = &self.function.operands[first..first + width];
        let moment = (position, position + 1);
        let alignment = operands[0].alignment() as i32;
        let suits = |web: &Web, start: i32| {
            let holds_own = |(at, operand): (i32, &Operand)| {
                web.occupant(start + at, moment)
                    .is_none_or(|reg| reg.0 == operand.value)
            };
            web.allows(alignment, -start) && (0..).zip(operands).all(holds_own)
        };
        let mut start = anchor.map(|reg| self.place(reg));
        start = start.filter(|&(web, offset)| suits(&self.found.webs[web], offset));
        for (at, operand) in (0..).zip(operands) {
            let reg = Reg(operand.value);
            if self.liveness.segments(reg).is_empty() {
                continue;
            }
            if let Some((web, offset)) = start
                && self.adopt(web, offset + at, reg)
            {
                self.found.webs[web].require(alignment, -offset);
                continue;
            }
            let own = self.place(reg);
            let own_start = (own.0, own.1 - at);
            if start != Some(own_start) && suits(&self.found.webs[own.0], own_start.1) {
                start = match start {
                    Some(start) => self.unite(start, own_start).or(Some(start)),
                    None => Some(own_start),
                };
                let (web, offset) = start.expect("just set");
                self.found.webs[web].require(alignment, -offset);
            }
        }
        let (index, offset) = start.unwrap_or_else(|| (self.new_web(), 0));
        let web = &mut self.found.webs[index];
        web.require(alignment, -offset);
        let mut needs_copies = false;
        for at in offset..offset + width as i32 {
            if web.occupant(at, moment).is_none() {
                web.occupy(at, moment, TEMPORARY);
                needs_copies = true;
            }
        }
        if needs_copies {
            web.gathered.push((first as u32, offset));
        }
    }

    /// Defs are joined at once, while nothing can be in their way. The rest is returned.
    fn survey(&mut self, bank: &Bank) -> Vec<(u32, Affinity)> {
        let (function, mut affinities) = (
            self.function,
            Vec::with_capacity(self.liveness.special.len()),
        );
        let is_ours = |reg: Reg| !self.liveness.segments(reg).is_empty();
        let mut special = self.liveness.special.iter().peekable();
        for (&label, place) in function.order.iter().zip(&self.liveness.places) {
            while let Some(&Special { ref inst, position }) =
                special.next_if(|it| it.position < place.end)
            {
                let (operands, mut next) = (function.operands(inst), inst.range().start);
                for tuple in tuples(operands) {
                    let (head, first, width) = (tuple[0], next, tuple.len());
                    next += width;
                    if head
                        .reg()
                        .is_none_or(|reg| function.bank(reg) != bank.number)
                        || head.is_fixed()
                    {
                        continue;
                    }
                    if head.is_def() && width > 1 {
                        self.join(first, width, position + 2, None);
                    }
                    if let Some(index) = head.tied_to() {
                        self.join(inst.range().start + index, width, position, head.reg());
                    }
                    let is_tied =
                        |other: &Operand| other.tied_to() == Some(first - inst.range().start);
                    if head.kind == Kind::Use && width > 1 && !operands.iter().any(is_tied) {
                        affinities.push((
                            place.depth,
                            Affinity::Tuple {
                                first,
                                width,
                                position,
                            },
                        ));
                    }
                }
                if let (Opcode::COPY, [to, from]) = (inst.opcode, operands)
                    && let (Some(to), Some(from)) = (to.reg(), from.reg())
                    && is_ours(to)
                    && is_ours(from)
                {
                    affinities.push((place.depth, Affinity::Pair(to, from)));
                }
            }
            let copies = function[label]
                .edges(bank.is_per_lane)
                .iter()
                .flat_map(|edge| &edge.copies);
            for &(to, from) in copies.filter(|copy| is_ours(copy.0) && is_ours(copy.1)) {
                affinities.push((place.depth, Affinity::Pair(to, from)));
            }
        }
        affinities
    }
}

impl Webs {
    pub fn new(function: &Function, bank: &Bank, liveness: &Liveness) -> Self {
        let found = Self {
            webs: Vec::with_capacity(liveness.defined.len() / 4),
            places: vec![None; function.classes.len()],
        };
        let mut builder = Builder {
            function,
            liveness,
            found,
        };
        let mut affinities = builder.survey(bank);
        // A tuple that is apart costs copies at each of its uses, and a pair only once.
        affinities.sort_by_key(|(depth, affinity)| {
            (Reverse(*depth), matches!(affinity, Affinity::Pair(..)))
        });
        for (_, affinity) in affinities {
            match affinity {
                Affinity::Tuple {
                    first,
                    width,
                    position,
                } => builder.join(first, width, position, None),
                Affinity::Pair(one, other) => {
                    let one = builder.place(one);
                    if !builder.adopt(one.0, one.1, other) {
                        let other = builder.place(other);
                        builder.unite(one, other);
                    }
                }
            }
        }
        builder.found
    }
}
