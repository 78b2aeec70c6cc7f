//! What a shuffle wants in one register, and the questions that its lowering asks of that.

use crate::inst::NONE;
use ferrocast_mir::Reg;
use smallvec::SmallVec;

/// Stands for a register of zeros, whose lanes are all alike.
pub const ZEROS: Reg = Reg(u32::MAX - 1);

/// One lane of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pick {
    pub reg: Reg,
    pub at: u8,
}

impl Pick {
    pub const ANY: Self = Self { reg: NONE, at: 0 };
    pub const ZERO: Self = Self { reg: ZEROS, at: 0 };

    pub fn new(reg: Reg, at: usize) -> Self {
        Self { reg, at: at as u8 }
    }

    pub fn is_real(self) -> bool {
        self.reg < ZEROS
    }

    pub fn index(self) -> usize {
        self.at.into()
    }
}

/// The lanes of a register of 16, 32 or 64 bytes. Most instructions keep lanes within their
/// *block* of 16 bytes.
#[derive(Clone)]
pub struct Picks {
    pub lane: u8,
    pub all: SmallVec<[Pick; 16]>,
}

impl Picks {
    pub fn new(lane: u8, size: u8, pick: impl FnMut(usize) -> Pick) -> Self {
        Self {
            lane,
            all: (0..usize::from(size / lane)).map(pick).collect(),
        }
    }

    pub fn size(&self) -> u8 {
        self.lane * self.all.len() as u8
    }

    pub fn per_block(&self) -> usize {
        (16 / self.lane).into()
    }

    pub fn map(&self, mut change: impl FnMut(usize, Pick) -> Pick) -> Self {
        Self::new(self.lane, self.size(), |at| change(at, self.all[at]))
    }

    /// The lanes that are wanted of a register, each with its place.
    pub fn real(&self) -> impl Iterator<Item = (usize, Pick)> + Clone {
        self.all
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, pick)| pick.is_real())
    }

    pub fn sources(&self) -> SmallVec<[Reg; 4]> {
        let mut sources = SmallVec::new();
        for pick in &self.all {
            if pick.reg != NONE && !sources.contains(&pick.reg) {
                sources.push(pick.reg);
            }
        }
        sources
    }

    /// The bytes of the smallest register that has every lane that is read.
    pub fn reach(&self) -> u8 {
        let last = self.real().map(|(_, pick)| pick.at).max().unwrap_or(0);
        ((last + 1) * self.lane).next_power_of_two().max(16)
    }

    fn widened(&self) -> Option<Self> {
        let pair = |pair: &[Pick]| match (pair[0], pair[1]) {
            (Pick::ANY, Pick::ANY) => Some(Pick::ANY),
            (low, high) if !low.is_real() && !high.is_real() => Some(Pick::ZERO),
            (low, high) => {
                let known = if low.is_real() { low } else { high };
                let is = |pick, at| pick == Pick::ANY || pick == Pick { at, ..known };
                (is(low, known.at & !1) && is(high, known.at | 1)).then_some(Pick {
                    at: known.at / 2,
                    ..known
                })
            }
        };
        let all = self.all.chunks(2).map(pair).collect::<Option<_>>()?;
        Some(Self {
            lane: self.lane * 2,
            all,
        })
    }

    /// The same in the smallest register and the widest lanes, up to a block.
    pub fn simplified(mut self) -> Self {
        while self.size() > 16
            && self.all[self.all.len() / 2..]
                .iter()
                .all(|&pick| pick == Pick::ANY)
        {
            self.all.truncate(self.all.len() / 2);
        }
        while self.lane < 16
            && let Some(wider) = self.widened()
        {
            self = wider;
        }
        self
    }

    /// The same in lanes of at most this many bytes.
    pub fn narrowed(&self, lane: u8) -> Self {
        let factor = usize::from(self.lane / lane).max(1);
        Self::new(lane.min(self.lane), self.size(), |at| {
            match self.all[at / factor] {
                pick if pick.is_real() => Pick::new(pick.reg, pick.index() * factor + at % factor),
                other => other,
            }
        })
    }

    /// The operands of an instruction that fills each place from the side and lane that `rule` gives.
    pub fn matching(&self, rule: impl Fn(usize) -> (usize, usize)) -> Option<[Reg; 2]> {
        let mut sides = [NONE; 2];
        for (place, pick) in self
            .all
            .iter()
            .enumerate()
            .filter(|(_, pick)| pick.reg != NONE)
        {
            let (side, at) = rule(place);
            if pick.is_real() && pick.index() != at || ![NONE, pick.reg].contains(&sides[side]) {
                return None;
            }
            sides[side] = pick.reg;
        }
        Some(sides.map(|side| {
            if side == NONE {
                sides[0].min(sides[1])
            } else {
                side
            }
        }))
    }

    pub fn is_in_place(&self) -> bool {
        self.real().all(|(at, pick)| pick.index() == at)
    }

    pub fn is_within_blocks(&self) -> bool {
        self.real()
            .all(|(at, pick)| pick.index() ^ at < self.per_block())
    }

    /// What every block does with its own lanes, if all do the same.
    pub fn repeated(&self) -> Option<Self> {
        let (count, mut block) = (self.per_block(), Self::new(self.lane, 16, |_| Pick::ANY));
        self.is_within_blocks().then_some(())?;
        for (at, pick) in self
            .all
            .iter()
            .enumerate()
            .filter(|(_, pick)| pick.reg != NONE)
        {
            let own = Pick::new(pick.reg, pick.index() % count);
            [Pick::ANY, own]
                .contains(&std::mem::replace(&mut block.all[at % count], own))
                .then_some(())?;
        }
        Some(block)
    }

    /// The one lane that is wanted everywhere.
    pub fn splat(&self) -> Option<Pick> {
        let first = self.real().next()?.1;
        self.all
            .iter()
            .all(|&pick| pick == first || pick == Pick::ANY)
            .then_some(first)
    }

    /// Two bits for each of four lanes from `first` on.
    pub fn selector(&self, first: usize) -> u8 {
        (0..4).fold(0, |bits, at| {
            bits | (self.all[first + at].at & 3) << (2 * at)
        })
    }

    /// A bit for each lane that comes from this register.
    pub fn places_of(&self, reg: Reg) -> u64 {
        self.all
            .iter()
            .rev()
            .fold(0, |bits, pick| bits << 1 | u64::from(pick.reg == reg))
    }

    /// The bytes by which each group of `group` bytes of one register moves up, with zeros coming in.
    pub fn shift(&self, group: u8) -> Option<(Reg, i8)> {
        let ((place, first), count) = (self.real().next()?, usize::from(group / self.lane));
        let by = place as isize - first.index() as isize;
        let is_right = |(place, &pick): (usize, &Pick)| match (0..count as isize)
            .contains(&((place % count) as isize - by))
        {
            true => {
                pick == Pick::ANY || pick == Pick::new(first.reg, (place as isize - by) as usize)
            }
            false => !pick.is_real(),
        };
        (count > 1 && self.all.iter().enumerate().all(is_right))
            .then_some((first.reg, by as i8 * self.lane as i8))
    }
}
