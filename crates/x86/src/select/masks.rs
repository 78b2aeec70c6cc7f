//! Vectors of booleans: comparisons, logic, blends, and the forms that a mask can take.

use super::{Outcome, Regs, Selector};
use crate::code::MASK;
use crate::form::Op;
use crate::inst::{Inst, mark};
use crate::shape::{Kind, Shape};
use ferrocast_ir::{IntPredicate, Intrinsic, Op as Ir, Value};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;

impl Selector<'_> {
    /// How a mask is divided where nothing says otherwise, as in a phi.
    pub(super) fn usual_mask(&self, count: u32) -> Shape {
        let lane = match count {
            _ if self.has_masks => 1,
            2 => 8,
            _ => (u32::from(self.widest) / count.next_power_of_two()).clamp(1, 4) as u8,
        };
        self.shape(lane, count)
    }

    /// The division that the first of these masks to have one has already.
    pub(super) fn natural_mask(&self, masks: &[Value], count: u32) -> Shape {
        let record = masks.iter().find_map(|mask| self.records.get(mask.index()));
        record.map_or(self.usual_mask(count), |record| {
            self.shape(record.lane, count)
        })
    }

    /// One part of a mask, with a bit for each lane.
    pub(super) fn constant_mask(&mut self, shape: Shape, bits: u64) -> Reg {
        if !self.has_masks {
            return self.lanes_of(shape, |at| (bits >> at & 1).wrapping_neg());
        }
        let memory = self.pooled(&bits.to_le_bytes());
        self.invariant(Inst::new(Op::Kmovq, 8).at(memory))
    }

    pub(super) fn redivide(&mut self, mut regs: Regs, from: Shape, to: Shape) -> Regs {
        if !self.has_masks {
            return match from.lane < to.lane {
                true => self.extend_lanes(regs, from, to.lane, true),
                false => self.pack(regs, from, to.lane, true),
            };
        }
        let (mut old, new) = (from.per_part(), to.per_part());
        while old < new && regs.len() > 1 {
            let op = Op::Kunpckbw.for_lane(old as u8 / 8);
            regs = regs
                .chunks(2)
                .map(|pair| match *pair {
                    [low, high] => self.two(op, 8, high, low),
                    _ => pair[0],
                })
                .collect();
            old *= 2;
        }
        if regs.len() == to.parts() {
            return regs;
        }
        let part = |start: usize| match start % old {
            0 => regs[start / old],
            by => self.one_imm(Op::Kshiftrq, 8, regs[start / old], by as u8),
        };
        (0..to.count as usize).step_by(new).map(part).collect()
    }

    pub(super) fn mask_regs(&mut self, mask: Value, shape: Shape) -> Regs {
        let Some(constant) = mask.as_const() else {
            let (regs, own) = (
                Regs::from_slice(&self.store[self.span(mask)]),
                self.natural_mask(&[mask], shape.count),
            );
            return self.redivide(regs, own, shape);
        };
        let part = |start: u32| {
            let lanes = (start..shape.count).take(shape.per_part());
            let bits = lanes.fold(0, |bits, at| {
                let lane = self.constant_lane(constant, at);
                bits | u64::from(self.plain_bits(lane) == Some(1)) << (at - start)
            });
            self.constant_mask(shape, bits)
        };
        (0..shape.count)
            .step_by(shape.per_part())
            .map(part)
            .collect()
    }

    /// A mask as lanes of all ones or all zeros.
    pub(super) fn mask_as_lanes(&mut self, mask: Value, shape: Shape) -> Regs {
        let regs = self.mask_regs(mask, shape);
        self.lanes_of_mask(shape, regs)
    }

    pub(super) fn lanes_of_mask(&mut self, shape: Shape, regs: Regs) -> Regs {
        if !self.has_masks {
            return regs;
        }
        regs.into_iter()
            .map(|reg| self.one(Op::Vpmovm2b.for_lane(shape.lane), shape.size, reg))
            .collect()
    }

    /// Defines a mask by lanes of all ones or all zeros.
    pub(super) fn define_from_lanes(&mut self, mask: Value, shape: Shape, mut regs: Regs) {
        if self.has_masks {
            regs.iter_mut().for_each(|reg| {
                *reg = self.two(Op::Vptestmb.for_lane(shape.lane), shape.size, *reg, *reg)
            });
        }
        self.define_mask(mask, &regs, shape.lane);
    }

    /// The mask of the lowest bit of each lane.
    pub(super) fn low_bits(&mut self, shape: Shape, regs: Regs) -> Regs {
        let one = self.splat(shape, 1);
        let part = |reg| match shape.lane {
            lane if self.has_masks => self.two(Op::Vptestmb.for_lane(lane), shape.size, reg, one),
            _ => {
                let bit = self.two(Op::Pand, shape.size, reg, one);
                self.compare_lanes(IntPredicate::Eq, shape, bit, one)
            }
        };
        regs.into_iter().map(part).collect()
    }

    pub(super) fn complement(&mut self, size: u8, x: Reg) -> Reg {
        if let Some(&original) = self.complements.get(&x) {
            return original;
        }
        let reg = if self.bank(x) == MASK {
            self.one(Op::Knotq, 8, x)
        } else {
            let ones = self.splat(Shape::filling(8, size), u64::MAX);
            self.two(Op::Pxor, size, x, ones)
        };
        self.complements.insert(reg, x);
        reg
    }

    /// `and`, `or` or `xor`, of vector or of mask registers.
    pub(super) fn logic(&mut self, op: Ir, size: u8, x: Reg, y: Reg) -> Reg {
        let inverted = [(x, y), (y, x)]
            .into_iter()
            .find_map(|(x, y)| Some((*self.complements.get(&x)?, y)));
        let (ops, (x, y)) = match (op, inverted) {
            (Ir::And, Some(pair)) => ([Op::Pandn, Op::Kandnq], pair),
            (Ir::And, None) => ([Op::Pand, Op::Kandq], (x, y)),
            (Ir::Or, _) => ([Op::Por, Op::Korq], (x, y)),
            _ => ([Op::Pxor, Op::Kxorq], (x, y)),
        };
        if self.bank(x) == MASK {
            self.two(ops[1], 8, x, y)
        } else {
            self.two(ops[0], size, x, y)
        }
    }

    pub(super) fn blend(&mut self, shape: Shape, mask: Reg, yes: Reg, no: Reg) -> Reg {
        if let Some(&opposite) = self.complements.get(&mask) {
            return self.blend(shape, opposite, no, yes);
        }
        let (size, row) = (shape.size, [2, 2, 0, 1][shape.lane.ilog2() as usize]);
        let choice = |op| Inst::new(op, size).a(no).b(yes);
        if self.has_masks {
            return self.def(choice(Op::Vpblendmb.for_lane(shape.lane)).mask(mask));
        }
        if self.has(Features::AVX) {
            return self.def(choice(Op::Vblendvps.plus(row)).c(mask));
        }
        if self.has(Features::SSE41) {
            return self.def(choice(Op::Blendvps.plus(row)).c(mask));
        }
        self.blend_bits(size, mask, yes, no)
    }

    fn blend_bits(&mut self, size: u8, mask: Reg, yes: Reg, no: Reg) -> Reg {
        let (yes, opposite) = (
            self.logic(Ir::And, size, yes, mask),
            self.complement(size, mask),
        );
        let no = self.logic(Ir::And, size, opposite, no);
        self.logic(Ir::Or, size, yes, no)
    }

    pub(super) fn select_lanes(&mut self, shape: Shape, [condition, yes, no]: [Value; 3]) -> Regs {
        if let Some((op, x, y)) = self.as_extreme([condition, yes, no]) {
            return self.pairwise(x, y, |this, x, y| {
                this.two(op.plus(usize::from(shape.lane == 8)), shape.size, x, y)
            });
        }
        let is_zero = [yes, no].map(|side| self.plain_bits(side) == Some(0));
        let parts = self
            .mask_regs(condition, shape)
            .into_iter()
            .zip(self.regs(yes))
            .zip(self.regs(no));
        let part = |((mask, yes), no)| {
            let (mask, kept) = match is_zero {
                [_, true] => (mask, yes),
                [true, _] if !self.has_masks => (self.complement(shape.size, mask), no),
                _ => return self.blend(shape, mask, yes, no),
            };
            if !self.has_masks {
                return self.logic(Ir::And, shape.size, mask, kept);
            }
            self.def(
                Inst::new(super::masked::masked_move(shape.lane), shape.size)
                    .b(kept)
                    .mask(mask)
                    .marked(mark::ZEROING),
            )
        };
        parts.map(part).collect()
    }

    pub(super) fn compare_lanes(
        &mut self,
        predicate: IntPredicate,
        shape: Shape,
        x: Reg,
        y: Reg,
    ) -> Reg {
        use IntPredicate::*;
        let (lane, size) = (shape.lane, shape.size);
        if self.has_masks {
            let op = if predicate.is_signed() {
                Op::Vpcmpb
            } else {
                Op::Vpcmpub
            };
            return self.two_imm(
                op.for_lane(lane),
                size,
                [x, y],
                [0, 4, 6, 5, 1, 2][predicate.unsigned() as usize],
            );
        }
        let extreme = self.extreme_row(
            if predicate == Uge {
                Intrinsic::UMax
            } else {
                Intrinsic::UMin
            },
            lane,
        );
        match (predicate, extreme) {
            (Eq, _) if lane == 8 && !self.has(Features::SSE41) => {
                let halves = self.two(Op::Pcmpeqd, size, x, y);
                let others = self.one_imm(Op::Pshufd, size, halves, 0xb1);
                self.two(Op::Pand, size, halves, others)
            }
            (Eq, _) => self.two(Op::Pcmpeqb.for_lane(lane), size, x, y),
            (Sgt, _) => self.two(Op::Pcmpgtb.for_lane(lane), size, x, y),
            (Slt, _) => self.compare_lanes(Sgt, shape, y, x),
            (Uge | Ule, Some(op)) => {
                let extreme = self.two(op, size, x, y);
                self.compare_lanes(Eq, shape, x, extreme)
            }
            (Ugt | Ult, None) => {
                let sign = self.splat(shape, 1 << (shape.bits() - 1));
                let [x, y] = [x, y].map(|reg| self.two(Op::Pxor, size, reg, sign));
                self.compare_lanes(if predicate == Ugt { Sgt } else { Slt }, shape, x, y)
            }
            _ => {
                let opposite = self.compare_lanes(predicate.inverse(), shape, x, y);
                self.complement(size, opposite)
            }
        }
    }

    pub(super) fn mask_instruction(&mut self, value: Value, count: u32) -> Outcome {
        let (inst, operands) = (self.body[value], self.body.operands(value));
        let (x, y) = (operands[0], operands[operands.len() - 1]);
        let (shape, regs) = match (inst.op, self.kind_of(x)) {
            (Ir::ICmp, Kind::Vector(shape)) => (
                shape,
                self.pairwise(x, y, |this, x, y| {
                    this.compare_lanes(inst.int_predicate(), shape, x, y)
                }),
            ),
            (Ir::FCmp, Kind::Vector(shape)) => (
                shape,
                self.pairwise(x, y, |this, x, y| {
                    this.float_test(inst.float_predicate(), shape, [x, y])
                }),
            ),
            (op, Kind::Vector(shape)) if op.is_cast() => {
                let regs = self.regs(x);
                (shape, self.low_bits(shape, regs))
            }
            (Ir::And | Ir::Or | Ir::Xor | Ir::Select, _) => {
                let shape = self.natural_mask(operands, count);
                let [first, second, last] =
                    [x, operands[1], y].map(|mask| self.mask_regs(mask, shape));
                let [is_second_true, is_last_true] =
                    [operands[1], y].map(|mask| self.module.as_splat_bits(mask) == Some(1));
                let is_last_false = self.plain_bits(y) == Some(0);
                let part = |at: usize| match inst.op {
                    Ir::Xor if is_last_true => self.complement(shape.size, first[at]),
                    Ir::Select if is_last_false => {
                        self.logic(Ir::And, shape.size, first[at], second[at])
                    }
                    Ir::Select if is_second_true => {
                        self.logic(Ir::Or, shape.size, first[at], last[at])
                    }
                    Ir::Select => self.blend_bits(shape.size, first[at], second[at], last[at]),
                    op => self.logic(op, shape.size, first[at], last[at]),
                };
                (shape, (0..shape.parts()).map(part).collect())
            }
            _ => return Err(self.unsupported(value)),
        };
        self.define_mask(value, &regs, shape.lane);
        Ok(())
    }
}
