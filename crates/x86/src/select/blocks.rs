//! Shuffles of one or two registers in which no lane leaves its block of 16 bytes.

use super::Selector;
use super::picks::{Pick, Picks, ZEROS};
use super::shuffle::place_in;
use crate::form::Op;
use crate::shape::Shape;
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

/// The high and the low register of a pair, and the lane of the pair from which the picks run on.
pub fn window(picks: &Picks) -> Option<([Reg; 2], u8)> {
    let ((place, first), count) = (picks.real().next()?, picks.all.len());
    let by = (first.index() + count - place) % count;
    let sides = picks.matching(|at| (usize::from(at + by < count), (at + by) % count))?;
    Some((sides, by as u8))
}

impl Selector<'_> {
    fn of_sides(&mut self, op: Op, size: u8, sides: [Reg; 2], imm: u8) -> Reg {
        let sides = sides.map(|side| self.source(side, size));
        self.two_imm(op, size, sides, imm)
    }

    /// Lanes of two registers that all stay where they are.
    pub(super) fn blend_places(&mut self, picks: &Picks) -> Reg {
        let (picks, size) = (picks.narrowed(4), picks.size());
        let (sources, shape) = (picks.sources(), Shape::filling(picks.lane, size));
        let (yes, no) = (sources[0].min(sources[1]), sources[0].max(sources[1]));
        let places = picks.places_of(yes);
        if no != ZEROS && !self.has_masks {
            let has_blends = self.has(Features::SSE41);
            match (picks.lane, picks.repeated()) {
                (4, _) if has_blends => {
                    return self.two_imm(Op::Blendps, size, [no, yes], places as u8);
                }
                (2, Some(block)) if has_blends => {
                    return self.two_imm(Op::Pblendw, size, [no, yes], block.places_of(yes) as u8);
                }
                (4, _) => {
                    for (op, count) in [(Op::MovssLow, 1), (Op::MovsdLow, 2)] {
                        if let Some(sides) = picks.matching(|at| (usize::from(at < count), at)) {
                            return self.two_imm(op, 16, sides, 0);
                        }
                    }
                }
                _ => {}
            }
        }
        if no == ZEROS {
            let kept = self.lanes_of(shape, |at| (places >> at & 1).wrapping_neg());
            return self.two(Op::Pand, size, yes, kept);
        }
        let mask = self.constant_mask(shape, places);
        self.blend(shape, mask, yes, no)
    }

    /// One instruction with an immediate that does the same in every block.
    fn by_immediate(&mut self, block: &Picks, size: u8) -> Option<Reg> {
        let (lane, count, sources) = (block.lane, block.all.len(), block.sources());
        let words = block.narrowed(4);
        if let ([only], 4..) = (&sources[..], lane) {
            return Some(self.one_imm(Op::Pshufd, size, *only, words.selector(0)));
        }
        for (op, first) in [(Op::Punpcklbw, 0), (Op::Punpckhbw, count / 2)] {
            if let Some(sides) = block.matching(|at| (at % 2, first + at / 2)) {
                return Some(self.of_sides(op.for_lane(lane), size, sides, 0));
            }
        }
        for group in [2, 4, 8, 16] {
            let Some((reg, by)) = block.shift(group) else {
                continue;
            };
            let (op, unit) = match (group, by > 0) {
                (16, true) => (Op::Pslldq, 1),
                (16, false) => (Op::Psrldq, 1),
                (_, is_left) => (
                    super::packed::shift_row(usize::from(!is_left), group).plus(1),
                    8,
                ),
            };
            return Some(self.one_imm(op, size, reg, by.abs() * unit));
        }
        if lane >= 4
            && let Some(sides) = words.matching(|at| (at / 2, words.all[at].index()))
        {
            return Some(self.of_sides(Op::Shufps, size, sides, words.selector(0)));
        }
        if self.has(Features::SSSE3)
            && let Some((sides, by)) = window(block)
        {
            return Some(self.of_sides(Op::Palignr, size, sides, by * lane));
        }
        if let ([only], 2) = (&sources[..], lane)
            && block.real().all(|(at, pick)| at ^ pick.index() < 4)
        {
            let moves = [0, 1].map(|half| {
                block
                    .real()
                    .any(|(at, pick)| at / 4 == half && pick.index() != at)
            });
            (moves != [true; 2] || !self.has(Features::SSSE3)).then_some(())?;
            let halves = [(Op::Pshuflw, 0), (Op::Pshufhw, 4)]
                .into_iter()
                .zip(moves)
                .filter(|half| half.1);
            return Some(halves.fold(*only, |reg, ((op, first), _)| {
                self.one_imm(op, size, reg, block.selector(first))
            }));
        }
        let has_pack = lane == 1 || lane == 2 && self.has(Features::SSE41);
        if has_pack && (sources.len() == 2 || !self.has(Features::SSSE3)) {
            for odd in [0, 1] {
                let Some(sides) = block.matching(|at| (at * 2 / count, at * 2 % count + odd))
                else {
                    continue;
                };
                let pairs = Shape::filling(lane * 2, size);
                let sides = sides.map(|side| match (self.source(side, size), odd) {
                    (side, 0) => self.keep_bits(pairs, side, u64::MAX >> (64 - 8 * lane)),
                    (side, _) => self.shift_by(1, pairs, side, 8 * lane),
                });
                return Some(self.two_imm(
                    if lane == 1 {
                        Op::Packuswb
                    } else {
                        Op::Packusdw
                    },
                    size,
                    sides,
                    0,
                ));
            }
        }
        None
    }

    /// The lanes that come from one register, with zeros in the other places.
    fn by_table(&mut self, picks: &Picks, reg: Reg) -> Reg {
        let (bytes, size) = (picks.narrowed(1), picks.size());
        let index = |at: usize| {
            if bytes.all[at].reg == reg {
                (bytes.all[at].at & 15).into()
            } else {
                0x80
            }
        };
        let table = self.lanes_of(Shape::filling(1, size), index);
        self.two(Op::Pshufb, size, reg, table)
    }

    /// Brings each half of the register the two pairs of words that it needs, if that is enough.
    fn across_halves(&mut self, picks: &Picks, reg: Reg) -> Option<Reg> {
        let (mut needs, mut inner) = (<[SmallVec<[u8; 8]>; 2]>::default(), picks.clone());
        for (at, pick) in picks.real() {
            inner.all[at].at = (at / 4 * 4 + 2 * place_in(&mut needs[at / 4], pick.at / 2, 2)?)
                as u8
                + pick.at % 2;
        }
        let pair = |at: usize| {
            needs[at / 2]
                .get(at % 2)
                .map_or(Pick::ANY, |&at| Pick { reg, at })
        };
        let reg = self.arrange(Picks::new(4, 16, pair));
        Some(self.arrange(inner.map(|_, pick| {
            if pick.is_real() {
                Pick { reg, ..pick }
            } else {
                pick
            }
        })))
    }

    /// Bytes or words of one register, with nothing but SSE2.
    fn without_table(&mut self, picks: &Picks, reg: Reg) -> Reg {
        let (half, words) = (picks.all.len() / 2, Shape::filling(2, 16));
        if let Some(pick) = picks.splat() {
            let op = if pick.index() < half {
                Op::Punpcklbw
            } else {
                Op::Punpckhbw
            };
            let doubled = self.two(op.for_lane(picks.lane), 16, reg, reg);
            return self.arrange(Picks::new(picks.lane * 2, 16, |_| {
                Pick::new(doubled, pick.index() % half)
            }));
        }
        if picks.lane == 2
            && let Some(reg) = self.across_halves(picks, reg)
        {
            return reg;
        }
        if picks.lane == 2 {
            return picks.real().filter(|&(at, pick)| pick.index() != at).fold(
                reg,
                |result, (at, pick)| {
                    let word = self.lane_to_word(reg, 2, pick.at.into());
                    self.two_imm(Op::Pinsrw, 16, [result, word], at as u8)
                },
            );
        }
        // Bytes move as parts of words, in four groups by the halves that they leave and enter.
        let mut groups = super::Regs::new();
        for (from, to) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let is_own = |word: usize| {
                picks.all[word * 2 + to].is_real() && picks.all[word * 2 + to].index() % 2 == from
            };
            if !(0..8).any(is_own) {
                continue;
            }
            let word = |at: usize| {
                if is_own(at) {
                    Pick::new(reg, picks.all[at * 2 + to].index() / 2)
                } else {
                    Pick::ANY
                }
            };
            let mut moved = self.arrange(Picks::new(2, 16, word));
            if from != to {
                moved = self.shift_by(from, words, moved, 8);
            }
            let kept = self.lanes_of(words, |at| u64::from(is_own(at)) * (0xff << (8 * to)));
            groups.push(self.two(Op::Pand, 16, moved, kept));
        }
        groups
            .into_iter()
            .reduce(|x, y| self.two(Op::Por, 16, x, y))
            .expect("a lane is wanted")
    }

    pub(super) fn within_blocks(&mut self, picks: &Picks, sources: &[Reg]) -> Reg {
        let (lane, size, has_table) = (picks.lane, picks.size(), self.has(Features::SSSE3));
        if let Some(reg) = picks
            .repeated()
            .and_then(|block| self.by_immediate(&block, size))
        {
            return reg;
        }
        match *sources {
            [only] if lane >= 4 => {
                let words = picks.narrowed(4);
                let indices =
                    self.lanes_of(Shape::filling(4, size), |at| (words.all[at].at & 3).into());
                self.two(Op::Vpermilps, size, only, indices)
            }
            [only] | [only, ZEROS] | [ZEROS, only] if has_table => self.by_table(picks, only),
            [only] => self.without_table(picks, only),
            _ if sources.contains(&ZEROS) => self.zeros_last(picks),
            _ if self.has_masks && self.permutes(lane) => self.permute(picks),
            [first, second]
                if lane < 4
                    && has_table
                    && !picks
                        .real()
                        .all(|(at, pick)| pick.reg != first || pick.index() == at) =>
            {
                let [first, second] = [first, second].map(|reg| self.by_table(picks, reg));
                self.two(Op::Por, size, first, second)
            }
            _ => self.in_groups(picks, |_, pick| pick.reg == sources[0]),
        }
    }
}
