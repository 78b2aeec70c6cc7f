//! Cuts and joins vector registers, and changes the width of integer lanes.

use super::picks::{Pick, Picks};
use super::{Regs, Selector};
use crate::form::Op;
use crate::inst::Inst;
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Intrinsic, Op as Ir, Value};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;

/// The instruction that extends lanes from one number of bytes to another.
pub fn extension(from: u8, to: u8, signed: bool) -> Op {
    let first = if signed { Op::Pmovsxbw } else { Op::Pmovzxbw };
    first.plus([0, 3, 5][from.ilog2() as usize] + (to / from).ilog2() as usize - 1)
}

impl Selector<'_> {
    /// The first `bytes` of one register, and then as many of another.
    pub(super) fn join(&mut self, low: Reg, high: Reg, bytes: u8) -> Reg {
        let joined = match bytes {
            ..16 => return self.two(Op::Punpcklbw.for_lane(bytes), 16, low, high),
            16 => self.two_imm(Op::Vinsertf128, 32, [low, high], 1),
            _ => self.two_imm(Op::Vinsertf64x4, 64, [low, high], 1),
        };
        self.halves.insert(joined, ([low, high], bytes));
        joined
    }

    /// A register that starts with `count` bytes from `start` on, which lie in one block or fill whole ones.
    pub(super) fn bytes_from(&mut self, reg: Reg, start: u32, count: u32) -> Reg {
        if let Some(&(halves, bytes)) = self.halves.get(&reg)
            && count <= bytes.into()
            && start < u32::from(bytes) * 2
        {
            return self.bytes_from(
                halves[usize::from(start >= bytes.into())],
                start % u32::from(bytes),
                count,
            );
        }
        let extract = |op, size, at: u32| Inst::new(op, size).a(reg).imm(at.into());
        let block = match start {
            ..16 => reg,
            _ if count > 16 => self.def_once(extract(Op::Vextractf64x4, 64, 1)),
            _ => self.def_once(extract(
                Op::Vextractf128,
                if start < 32 { 32 } else { 64 },
                start / 16,
            )),
        };
        match start % 16 {
            0 => block,
            rest @ (4 | 8 | 12) => self.one_imm(Op::Pshufd, 16, block, 0xe4 >> (rest / 2)),
            rest => self.one_imm(Op::Psrldq, 16, block, rest),
        }
    }

    /// Spreads `total` bytes, of which each register holds `old`, so that each holds `new`.
    pub(super) fn regroup(&mut self, regs: &[Reg], total: u32, mut old: u8, new: u8) -> Regs {
        let mut regs = Regs::from_slice(regs);
        while old < new && regs.len() > 1 {
            regs = regs
                .chunks(2)
                .map(|pair| match *pair {
                    [low, high] => self.join(low, high, old),
                    _ => pair[0],
                })
                .collect();
            old *= 2;
        }
        if old <= new {
            return regs;
        }
        let old = u32::from(old);
        (0..total)
            .step_by(new.into())
            .map(|start| self.bytes_from(regs[(start / old) as usize], start % old, new.into()))
            .collect()
    }

    pub(super) fn extend_lanes(
        &mut self,
        mut regs: Regs,
        mut from: Shape,
        lane: u8,
        signed: bool,
    ) -> Regs {
        if from.lane < lane && self.has(Features::SSE41) {
            let (to, op) = (
                self.shape(lane, from.count),
                extension(from.lane, lane, signed),
            );
            let pieces = self.regroup(&regs, from.bytes(), from.size, to.size / lane * from.lane);
            return pieces
                .into_iter()
                .map(|piece| self.one(op, to.size, piece))
                .collect();
        }
        while from.lane < lane {
            let (to, zeros, mut wider) = (
                self.shape(from.lane * 2, from.count),
                self.zeros(16),
                Regs::new(),
            );
            for reg in regs {
                let high = if signed { self.signs(from, reg) } else { zeros };
                wider.extend(
                    [Op::Punpcklbw, Op::Punpckhbw]
                        .map(|op| self.two(op.for_lane(from.lane), 16, reg, high)),
                );
            }
            wider.truncate(to.parts());
            (regs, from) = (wider, to);
        }
        regs
    }

    /// An integer vector in lanes at least as wide. Memory is read a register's worth at a time.
    pub(super) fn extended_lanes(
        &mut self,
        value: Value,
        from: Shape,
        lane: u8,
        signed: bool,
    ) -> Regs {
        let to = self.shape(lane, from.count);
        let is_whole = to.bytes().is_multiple_of(to.size.into());
        if from.lane < lane
            && is_whole
            && self.has(Features::SSE41)
            && self.is_private(value)
            && let Some(memory) = self.memory_of(value)
        {
            let (inst, step) = (
                Inst::new(extension(from.lane, lane, signed), to.size),
                to.size / lane * from.lane,
            );
            return (0..from.bytes())
                .step_by(step.into())
                .map(|start| self.def(inst.at(memory.plus(start))))
                .collect();
        }
        let regs = self.regs(value);
        self.extend_lanes(regs, from, lane, signed)
    }

    /// Narrows signed lanes, clamping them to the range of the new ones. Those of eight bytes just
    /// lose their high halves.
    pub(super) fn pack(&mut self, mut regs: Regs, mut from: Shape, lane: u8, signed: bool) -> Regs {
        while from.lane > lane {
            let (op, imm) = match (from.lane, signed || from.lane > lane * 2) {
                (8, _) => (Op::Shufps, 0x88),
                (4, true) => (Op::Packssdw, 0),
                (4, false) => (Op::Packusdw, 0),
                (_, true) => (Op::Packsswb, 0),
                (_, false) => (Op::Packuswb, 0),
            };
            let to = self.shape(from.lane / 2, from.count);
            let (size, blocks) = (to.size, usize::from(to.size / 16));
            regs = self
                .regroup(&regs, from.bytes(), from.size, size)
                .chunks(2)
                .map(|pair| {
                    let packed = self.two_imm(op, size, [pair[0], pair[pair.len() - 1]], imm);
                    self.arrange(Picks::new(8, size, |at| {
                        Pick::new(packed, at % blocks * 2 + at / blocks)
                    }))
                })
                .collect();
            from = to;
        }
        regs
    }

    /// `fits` says that the bits that are lost are zeros.
    pub(super) fn truncate_lanes(
        &mut self,
        mut regs: Regs,
        mut from: Shape,
        lane: u8,
        fits: bool,
    ) -> Regs {
        let to = self.shape(lane, from.count);
        if self.has_masks && from.lane > lane {
            let op = Op::Vpmovwb
                .plus([0, 3, 5][lane.ilog2() as usize] + (from.lane / lane).ilog2() as usize - 1);
            let pieces: Regs = regs
                .iter()
                .map(|&reg| self.def(Inst::new(op, from.size).a(reg)))
                .collect();
            return self.regroup(&pieces, to.bytes(), from.size / from.lane * lane, to.size);
        }
        if from.bytes() <= 16 && self.has(Features::SSSE3) && !(fits && from.lane == lane * 2) {
            let step = usize::from(from.lane / lane);
            let pick = |at| {
                if at < from.count as usize {
                    Pick::new(regs[0], at * step)
                } else {
                    Pick::ANY
                }
            };
            return Regs::from_slice(&[self.arrange(Picks::new(lane, 16, pick))]);
        }
        if from.lane == 8 && lane < 8 {
            (regs, from) = (self.pack(regs, from, 4, true), self.shape(4, from.count));
        }
        let signed = lane == 2 && !self.has(Features::SSE41);
        for reg in regs.iter_mut().filter(|_| from.lane > lane) {
            if signed {
                let raised = self.shift_by(0, from, *reg, 16);
                *reg = self.shift_by(2, from, raised, 16);
            } else if !fits {
                *reg = self.keep_bits(from, *reg, (1 << (8 * lane)) - 1);
            }
        }
        self.pack(regs, from, lane, signed)
    }

    /// The other operand, if a value is this intrinsic of it and a constant.
    fn bounded(&self, value: Value, which: Intrinsic, bound: u64) -> Option<Value> {
        (self.module.intrinsic_of(self.body, value) == Some(which)).then_some(())?;
        (self.module.as_splat_bits(self.body.operand(value, 1)) == Some(bound.into()))
            .then(|| self.body.operand(value, 0))
    }

    /// What a value clamps to the range of narrower lanes, and whether those are signed.
    fn clamped(&self, value: Value, from: Shape, lane: u8) -> Option<(Value, bool)> {
        use Intrinsic::{SMax, SMin, UMin};
        let (top, all) = ((1u64 << (8 * lane)) - 1, u64::MAX >> (64 - from.bits()));
        let ranges = [(true, all ^ top >> 1, top >> 1), (false, 0, top)];
        ranges.into_iter().find_map(|(signed, least, most)| {
            let upper = self
                .bounded(value, SMin, most)
                .or(self.bounded(value, UMin, most).filter(|_| !signed));
            let inner = upper.and_then(|inner| self.bounded(inner, SMax, least));
            let inner =
                inner.or_else(|| self.bounded(self.bounded(value, SMax, least)?, SMin, most))?;
            (from.lane <= 4 && (signed || lane == 1 || self.has(Features::SSE41)))
                .then_some((inner, signed))
        })
    }

    /// A vector of the shape `narrow` that extends to this value.
    fn narrow_operand(&mut self, value: Value, narrow: Shape, signed: bool) -> Option<Regs> {
        if let Some([source]) = self.made_by(value, if signed { Ir::SExt } else { Ir::ZExt }) {
            return (self.kind_of(source) == Kind::Vector(narrow)).then(|| self.regs(source));
        }
        let bits = self.module.as_splat_bits(value)? as u64;
        (self.needed_bits(value, signed) <= narrow.bits().into())
            .then(|| Regs::from_elem(self.splat(narrow, bits), narrow.parts()))
    }

    /// A high product or a rounded mean that was written in wider lanes.
    fn without_widening(&mut self, value: Value, to: Shape) -> Option<Regs> {
        let [inner, by] = self
            .made_by(value, Ir::LShr)
            .or(self.made_by(value, Ir::AShr))?;
        let is_one = |value| self.module.as_splat_bits(value) == Some(1);
        let (operands, choices): (_, &[_]) = match (self.module.as_splat_bits(by)?, to.lane) {
            (16, 2) => (
                self.made_by(inner, Ir::Mul)?,
                &[(Op::Pmulhuw, false), (Op::Pmulhw, true)],
            ),
            (1, 1 | 2) => {
                let [x, y] = self.made_by(inner, Ir::Add)?;
                let terms = [(x, y), (y, x)].into_iter().find_map(|(sum, other)| {
                    match self.made_by(sum, Ir::Add)? {
                        both if is_one(other) => Some(both),
                        [first, one] => is_one(one).then_some([first, other]),
                    }
                })?;
                (
                    terms,
                    if to.lane == 1 {
                        &[(Op::Pavgb, false)]
                    } else {
                        &[(Op::Pavgw, false)]
                    },
                )
            }
            _ => return None,
        };
        choices.iter().find_map(|&(op, signed)| {
            let [x, y] = operands.map(|operand| self.narrow_operand(operand, to, signed));
            Some(
                x?.into_iter()
                    .zip(y?)
                    .map(|(x, y)| self.two(op, to.size, x, y))
                    .collect(),
            )
        })
    }

    /// An integer vector, or a mask, with lanes of another width.
    pub(super) fn resized(&mut self, value: Value, to: Shape, signed: bool) -> Regs {
        let Kind::Vector(from) = self.kind_of(value) else {
            let regs = self.mask_as_lanes(value, to);
            return regs
                .into_iter()
                .map(|reg| {
                    if signed {
                        reg
                    } else {
                        self.keep_bits(to, reg, 1)
                    }
                })
                .collect();
        };
        if from.lane <= to.lane {
            return self.extended_lanes(value, from, to.lane, signed);
        }
        if let Some(regs) = self.without_widening(value, to) {
            return regs;
        }
        if let Some((inner, signed)) = self.clamped(value, from, to.lane) {
            let regs = self.regs(inner);
            return self.pack(regs, from, to.lane, signed);
        }
        let (regs, fits) = (
            self.regs(value),
            self.needed_bits(value, false) <= to.bits().into(),
        );
        self.truncate_lanes(regs, from, to.lane, fits)
    }
}
