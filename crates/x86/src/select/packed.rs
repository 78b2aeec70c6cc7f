//! Integer arithmetic on vectors.

use super::picks::{Pick, Picks};
use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::Inst;
use crate::prepare::is_uniform;
use crate::shape::{Kind, Shape};
use ferrocast_ir::{IntPredicate, Intrinsic, Op as Ir, Value, sign_extend};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;

/// How far [`Selector::needed_bits`] looks.
const DEEPEST: u32 = 3;

/// The shift by a register's count. `kind` is 0 for left, 1 for right and 2 for arithmetic.
pub fn shift_row(kind: usize, lane: u8) -> Op {
    Op::Psllw.plus(9 * kind + 3 * (lane.ilog2() as usize - 1))
}

impl Selector<'_> {
    fn needed_within(&self, value: Value, signed: bool, depth: u32) -> u32 {
        let width = self
            .module
            .bit_size(self.module.types.scalar(self.ty(value))) as u32;
        if let Some(bits) = self.module.as_splat_bits(value) {
            let number = if signed {
                sign_extend(bits, width)
            } else {
                bits as i128
            };
            return 128 - (number ^ number >> 127).leading_zeros() + u32::from(signed);
        }
        let Some(inst) = self.body.get(value).filter(|_| depth > 0) else {
            return width;
        };
        let operands = self.body.operands(value);
        let of = |at: usize, signed| self.needed_within(operands[at], signed, depth - 1);
        let count = || {
            self.module
                .as_splat_bits(operands[1])
                .map_or(0, |by| by.min(64) as u32)
        };
        let unsigned = match inst.op {
            Ir::SExt if signed => return of(0, true),
            Ir::AShr if signed => return width.saturating_sub(count()).max(1),
            Ir::ZExt => of(0, false),
            Ir::LShr => of(0, false).saturating_sub(count()),
            Ir::And => of(0, false).min(of(1, false)),
            Ir::Or | Ir::Xor => of(0, false).max(of(1, false)),
            Ir::Add => of(0, false).max(of(1, false)) + 1,
            Ir::Call if self.module.intrinsic_of(self.body, value) == Some(Intrinsic::UMin) => {
                of(0, false).min(of(1, false))
            }
            _ => width,
        };
        width.min(unsigned + u32::from(signed))
    }

    /// How many bits hold each lane of a vector, as a signed or as an unsigned number.
    pub(super) fn needed_bits(&self, value: Value, signed: bool) -> u32 {
        self.needed_within(value, signed, DEEPEST)
    }

    pub(super) fn keep_bits(&mut self, shape: Shape, x: Reg, bits: u64) -> Reg {
        let kept = self.splat(shape, bits);
        self.two(Op::Pand, shape.size, x, kept)
    }

    /// Each lane's top bit in all its bits.
    pub(super) fn signs(&mut self, shape: Shape, x: Reg) -> Reg {
        match shape.lane {
            1 if self.has_masks => {
                let zeros = self.zeros(shape.size);
                let mask = self.compare_lanes(IntPredicate::Slt, shape, x, zeros);
                self.one(Op::Vpmovm2b, shape.size, mask)
            }
            1 => {
                let zeros = self.zeros(shape.size);
                self.two(Op::Pcmpgtb, shape.size, zeros, x)
            }
            8 if !self.has_masks => {
                let halves = self.one_imm(Op::PsradI, shape.size, x, 31);
                self.one_imm(Op::Pshufd, shape.size, halves, 0xf5)
            }
            lane => self.one_imm(shift_row(2, lane).plus(1), shape.size, x, shape.bits() - 1),
        }
    }

    /// `(x ^ sign) - sign`: negates if `sign` is all ones, and extends from its bit if it has one.
    fn flip_and_subtract(&mut self, shape: Shape, x: Reg, sign: Reg) -> Reg {
        let flipped = self.two(Op::Pxor, shape.size, x, sign);
        self.two(Op::Psubb.for_lane(shape.lane), shape.size, flipped, sign)
    }

    /// `kind` is as in [`shift_row`].
    pub(super) fn shift_by(&mut self, kind: usize, shape: Shape, x: Reg, by: u8) -> Reg {
        match (kind, shape.lane) {
            _ if by == 0 => x,
            (0, lane) if by == 1 => self.two(Op::Paddb.for_lane(lane), shape.size, x, x),
            (2, _) if by == shape.bits() - 1 => self.signs(shape, x),
            (2, lane) if lane == 1 || lane == 8 && !self.has_masks => {
                let (moved, sign) = (
                    self.shift_by(1, shape, x, by),
                    self.splat(shape, 1 << (shape.bits() - 1 - by)),
                );
                self.flip_and_subtract(shape, moved, sign)
            }
            (_, 1) => {
                let moved = self.one_imm(shift_row(kind, 2).plus(1), shape.size, x, by);
                self.keep_bits(
                    shape,
                    moved,
                    if kind == 0 { 0xff << by } else { 0xff >> by },
                )
            }
            (_, lane) => self.one_imm(shift_row(kind, lane).plus(1), shape.size, x, by),
        }
    }

    fn shift_lanes(&mut self, kind: usize, shape: Shape, x: Value, by: Value) -> Regs {
        let regs = self.regs(x);
        if let Some(by) = self.module.as_splat_bits(by) {
            return regs
                .into_iter()
                .map(|reg| self.shift_by(kind, shape, reg, by as u8 % shape.bits()))
                .collect();
        }
        let has_each = self.has(if shape.lane == 2 {
            Features::AVX512
        } else {
            Features::AVX2
        });
        let (mut counts, row) = (self.regs(by), if has_each { 2 } else { 0 });
        if !has_each {
            debug_assert!(is_uniform(self.module, self.body, by));
            let first = counts[0];
            let pick = |at| {
                if at == 0 {
                    Pick::new(first, 0)
                } else {
                    Pick::ZERO
                }
            };
            counts.fill(self.arrange(Picks::new(shape.lane, 16, pick)));
        }
        let shift = |(x, count)| {
            if kind < 2 || shape.lane < 8 || self.has_masks {
                return self.two(shift_row(kind, shape.lane).plus(row), shape.size, x, count);
            }
            let [moved, sign] = [x, self.splat(shape, 1 << 63)]
                .map(|reg| self.two(Op::Psrlq.plus(row), shape.size, reg, count));
            self.flip_and_subtract(shape, moved, sign)
        };
        regs.into_iter().zip(counts).map(shift).collect()
    }

    /// `short` says which operands are known to have zeros in their high halves.
    fn multiply_part(&mut self, shape: Shape, [x, y]: [Reg; 2], short: [bool; 2]) -> Reg {
        let (size, words) = (shape.size, Shape::filling(2, shape.size));
        match shape.lane {
            1 => {
                let (even, x_odd, y_odd) = (
                    self.two(Op::Pmullw, size, x, y),
                    self.shift_by(1, words, x, 8),
                    self.keep_bits(words, y, 0xff00),
                );
                let (even, odd) = (
                    self.keep_bits(words, even, 0xff),
                    self.two(Op::Pmullw, size, x_odd, y_odd),
                );
                self.two(Op::Por, size, even, odd)
            }
            2 => self.two(Op::Pmullw, size, x, y),
            4 if self.has(Features::SSE41) => self.two(Op::Pmulld, size, x, y),
            4 => {
                let [x_odd, y_odd] = [x, y].map(|reg| self.one_imm(Op::Pshufd, size, reg, 0xf5));
                let products =
                    [(x, y), (x_odd, y_odd)].map(|(x, y)| self.two(Op::Pmuludq, size, x, y));
                let lows = self.two_imm(Op::Shufps, size, products, 0x88);
                self.one_imm(Op::Pshufd, size, lows, 0xd8)
            }
            _ if self.has_masks && short != [true; 2] => self.two(Op::Vpmullq, size, x, y),
            _ => {
                let mut crossed = Regs::new();
                for (long, other) in [(x, y), (y, x)]
                    .into_iter()
                    .zip(short)
                    .filter_map(|(pair, is_short)| (!is_short).then_some(pair))
                {
                    let high = self.def_once(Inst::new(Op::PsrlqI, size).b(long).imm(32));
                    crossed.push(self.two(Op::Pmuludq, size, high, other));
                }
                let low = self.two(Op::Pmuludq, size, x, y);
                let Some(sum) = crossed
                    .into_iter()
                    .reduce(|x, y| self.two(Op::Paddq, size, x, y))
                else {
                    return low;
                };
                let high = self.shift_by(0, shape, sum, 32);
                self.two(Op::Paddq, size, low, high)
            }
        }
    }

    fn multiply_lanes(&mut self, shape: Shape, x: Value, y: Value) -> Regs {
        if shape.lane < 4 {
            return self.pairwise(x, y, |this, x, y| {
                this.multiply_part(shape, [x, y], [false; 2])
            });
        }
        let half = u32::from(shape.bits() / 2);
        let [short, signed] =
            [false, true].map(|signed| [x, y].map(|value| self.needed_bits(value, signed) <= half));
        self.pairwise(x, y, |this, x, y| match (shape.lane, signed == [true; 2]) {
            (4, true) if short.contains(&true) => this.two(Op::Pmaddwd, shape.size, x, y),
            (8, true) if this.has(Features::SSE41) => this.two(Op::Pmuldq, shape.size, x, y),
            _ => this.multiply_part(shape, [x, y], short),
        })
    }

    /// Makes a register of each two that stand in the same place of two values.
    pub(super) fn pairwise(
        &mut self,
        x: Value,
        y: Value,
        mut make: impl FnMut(&mut Self, Reg, Reg) -> Reg,
    ) -> Regs {
        let (x, y) = (self.regs(x), self.regs(y));
        x.into_iter()
            .zip(y)
            .map(|(x, y)| make(self, x, y))
            .collect()
    }

    fn pointer_sums(&mut self, gep: Value, shape: Shape) -> Regs {
        let [base, index] = [0, 1].map(|at| self.body.operand(gep, at));
        let step = self.module.alloc_size(self.body[gep].element_type());
        let bases = match self.kind_of(base) {
            Kind::Vector(_) => self.regs(base),
            _ => Regs::from_elem(self.broadcast(shape, base), shape.parts()),
        };
        let indices = self.resized(index, shape, true);
        let sum = |(index, base)| {
            let offset = match step.is_power_of_two() {
                true => self.shift_by(0, shape, index, step.ilog2() as u8),
                false => {
                    let factor = self.splat(shape, step);
                    self.multiply_part(shape, [index, factor], [false, step >> 32 == 0])
                }
            };
            self.two(Op::Paddq, shape.size, base, offset)
        };
        indices.into_iter().zip(bases).map(sum).collect()
    }

    pub(super) fn packed_instruction(&mut self, value: Value, shape: Shape) -> Outcome {
        let (op, operands) = (self.body[value].op, self.body.operands(value));
        let (x, y) = (operands[0], operands[operands.len() - 1]);
        let plain = |op: Op| {
            move |this: &mut Self, x, y| this.two(op.for_lane(shape.lane), shape.size, x, y)
        };
        let regs = match op {
            Ir::Add => self.pairwise(x, y, plain(Op::Paddb)),
            Ir::Sub => self.pairwise(x, y, plain(Op::Psubb)),
            Ir::Mul => self.multiply_lanes(shape, x, y),
            Ir::Xor if self.module.as_splat_bits(y) == Some(u128::MAX >> (128 - shape.bits())) => {
                self.regs(x)
                    .into_iter()
                    .map(|reg| self.complement(shape.size, reg))
                    .collect()
            }
            Ir::And | Ir::Or | Ir::Xor => {
                self.pairwise(x, y, |this, x, y| this.logic(op, shape.size, x, y))
            }
            Ir::Shl | Ir::LShr | Ir::AShr => {
                self.shift_lanes(op as usize - Ir::Shl as usize, shape, x, y)
            }
            Ir::GetElementPtr => self.pointer_sums(value, shape),
            _ if op.is_cast() => self.resized(x, shape, op == Ir::SExt),
            _ => return Err(self.unsupported(value)),
        };
        self.define(value, &regs);
        Ok(())
    }

    /// The instruction for a minimum or maximum, if there is one.
    pub(super) fn extreme_row(&self, which: Intrinsic, lane: u8) -> Option<Op> {
        let first = match which {
            Intrinsic::SMin => Op::Pminsb,
            Intrinsic::SMax => Op::Pmaxsb,
            Intrinsic::UMin => Op::Pminub,
            _ => Op::Pmaxub,
        };
        Some(first.for_lane(lane)).filter(|&op| self.has_packed(op))
    }

    /// AVX-512 counts only where it is whole.
    pub(super) fn has_packed(&self, op: Op) -> bool {
        let feature = op.form().feature;
        self.has(feature) && (self.has_masks || !feature.has(Features::AVX512F))
    }

    fn count_ones(&mut self, shape: Shape, x: Reg) -> Reg {
        let (size, bytes) = (shape.size, Shape::filling(1, shape.size));
        if self.has_packed(Op::Vpopcntb.for_lane(shape.lane)) {
            return self.one(Op::Vpopcntb.for_lane(shape.lane), size, x);
        }
        let table = self.lanes_of(bytes, |at| (at % 16).count_ones().into());
        let nibbles = [self.keep_bits(bytes, x, 15), self.shift_by(1, bytes, x, 4)];
        let counts = nibbles.map(|nibble| self.two(Op::Pshufb, size, table, nibble));
        let steps: &[(Op, u8, u64)] = match shape.lane {
            8 => &[(Op::Psadbw, 1, 0)],
            lane => &[(Op::Pmaddubsw, 1, 1), (Op::Pmaddwd, 2, 1)][..lane.ilog2() as usize],
        };
        let in_bytes = self.two(Op::Paddb, size, counts[0], counts[1]);
        steps.iter().fold(in_bytes, |sums, &(op, lane, number)| {
            let other = self.splat(Shape::filling(lane, size), number);
            self.two(op, size, sums, other)
        })
    }

    pub(super) fn packed_intrinsic(
        &mut self,
        which: Intrinsic,
        shape: Shape,
        arguments: &[Value],
    ) -> Option<Regs> {
        use Intrinsic::*;
        let (x, lane, size, wide) = (
            arguments[0],
            shape.lane,
            shape.size,
            usize::from(shape.lane == 8),
        );
        let y = if matches!(which, Abs | Ctlz) {
            x
        } else {
            arguments[arguments.len() - 1]
        };
        let op = match which {
            SAddSat => Some(Op::Paddsb.for_lane(lane)),
            UAddSat => Some(Op::Paddusb.for_lane(lane)),
            SSubSat => Some(Op::Psubsb.for_lane(lane)),
            USubSat => Some(Op::Psubusb.for_lane(lane)),
            SMin | SMax | UMin | UMax => self.extreme_row(which, lane),
            FShl => Some(Op::Vprolvd.plus(wide)),
            FShr => Some(Op::Vprorvd.plus(wide)),
            Abs | CtPop | Ctlz => None,
            _ => return None,
        };
        let count = self
            .module
            .as_splat_bits(y)
            .map(|by| by as u8 % shape.bits());
        Some(self.pairwise(x, y, |this, x, y| match (which, op, count) {
            (FShl, _, Some(by)) => this.one_imm(Op::VproldI.plus(wide), size, x, by),
            (_, Some(op), _) => this.two(op, size, x, y),
            (Abs, ..) if this.has_packed(Op::Pabsb.for_lane(lane)) => {
                this.one(Op::Pabsb.for_lane(lane), size, x)
            }
            (Abs, ..) => {
                let signs = this.signs(shape, x);
                this.flip_and_subtract(shape, x, signs)
            }
            (CtPop, ..) => this.count_ones(shape, x),
            (Ctlz, ..) => this.one(Op::Vplzcntd.plus(wide), size, x),
            _ => {
                let above = if matches!(which, SMin | SMax) {
                    IntPredicate::Sgt
                } else {
                    IntPredicate::Ugt
                };
                let is_above = this.compare_lanes(above, shape, x, y);
                let (yes, no) = if matches!(which, SMax | UMax) {
                    (x, y)
                } else {
                    (y, x)
                };
                this.blend(shape, is_above, yes, no)
            }
        }))
    }
}
