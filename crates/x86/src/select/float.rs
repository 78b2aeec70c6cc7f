//! Arithmetic on floats and on vectors of them. A scalar is a vector of one lane.

use super::{Outcome, Regs, Selector};
use crate::form::Op;
use crate::inst::Inst;
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Flags, FloatPredicate, Intrinsic, Op as Ir, Type, Value};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;

/// The rows from a fused sum to the one that subtracts, and to the one that negates the product.
const SUBTRACTING: usize = 12;
const NEGATING: usize = 24;

/// Of the rows ps, pd, ss and sd, the one for a shape.
fn row(first: Op, shape: Shape) -> Op {
    first.plus(usize::from(shape.lane == 8) + 2 * usize::from(shape.count == 1))
}

impl Selector<'_> {
    pub(super) fn float_shape(&mut self, value: Value) -> Option<Shape> {
        match self.kind_of(value) {
            Kind::Float(lane @ ..=8) => Some(self.shape(lane, 1)),
            Kind::Vector(shape) => Some(shape),
            _ => None,
        }
    }

    /// The factors of a product that may be fused with the sum that reads it.
    fn factors(&self, product: Value) -> Option<[Value; 2]> {
        let factors = self.made_by(product, Ir::FMul)?;
        (self.body[product].flags.has(Flags::CONTRACT)
            && self.uses[product.index()] == 1
            && self.is_near(product))
        .then_some(factors)
    }

    /// `x * y + z`. `negated` says which of the three change sign.
    fn fused(&mut self, shape: Shape, operands: [Value; 3], mut negated: [bool; 3]) -> Regs {
        let [x, y, z] = std::array::from_fn(|at| {
            let inner = self.made_by(operands[at], Ir::FNeg);
            negated[at] ^= inner.is_some();
            self.regs(inner.map_or(operands[at], |[inner]| inner))
        });
        let first = Op::Vfmadd231ps.plus(
            NEGATING * usize::from(negated[0] != negated[1])
                + SUBTRACTING * usize::from(negated[2]),
        );
        (0..x.len())
            .map(|at| {
                self.def(
                    Inst::new(row(first, shape), shape.size)
                        .a(x[at])
                        .b(y[at])
                        .c(z[at]),
                )
            })
            .collect()
    }

    fn with_bits(&mut self, op: Op, shape: Shape, x: Reg, bits: u64) -> Reg {
        let bits = self.splat(shape, bits);
        self.two(op, shape.size, x, bits)
    }

    pub(super) fn float_arithmetic(&mut self, value: Value) -> Outcome {
        let (inst, operands) = (self.body[value], self.body.operands(value));
        let shape = self
            .float_shape(value)
            .ok_or_else(|| self.unsupported(value))?;
        let (x, y, subtracts) = (
            operands[0],
            operands[operands.len() - 1],
            inst.op == Ir::FSub,
        );
        let may_fuse = matches!(inst.op, Ir::FAdd | Ir::FSub)
            && inst.flags.has(Flags::CONTRACT)
            && self.has(Features::FMA);
        let regs = match (
            inst.op,
            [x, y].map(|side| self.factors(side).filter(|_| may_fuse)),
        ) {
            (Ir::FNeg, _) => self.pairwise(x, x, |this, x, _| {
                this.with_bits(Op::Xorps, shape, x, 1 << (shape.bits() - 1))
            }),
            (_, [_, Some([a, b])]) => self.fused(shape, [a, b, x], [subtracts, false, false]),
            (_, [Some([a, b]), _]) => self.fused(shape, [a, b, y], [false, false, subtracts]),
            (op, _) => {
                let first =
                    [Op::Addps, Op::Subps, Op::Mulps, Op::Divps][op as usize - Ir::FAdd as usize];
                self.pairwise(x, y, |this, x, y| {
                    this.two(row(first, shape), shape.size, x, y)
                })
            }
        };
        self.define(value, &regs);
        Ok(())
    }

    pub(super) fn float_test(
        &mut self,
        predicate: FloatPredicate,
        shape: Shape,
        [x, y]: [Reg; 2],
    ) -> Reg {
        use FloatPredicate::*;
        let code = [11, 0, 14, 13, 1, 2, 12, 7, 3, 8, 6, 5, 9, 10, 4, 15][predicate as usize];
        if code < 8 || self.has(Features::AVX) {
            return self.two_imm(
                row(
                    if self.has_masks {
                        Op::VcmppsK
                    } else {
                        Op::Cmpps
                    },
                    shape,
                ),
                shape.size,
                [x, y],
                code,
            );
        }
        let (op, halves) = match predicate {
            One => (Op::Andps, [Ord, Une]),
            Ueq => (Op::Orps, [Uno, Oeq]),
            False | True => return self.splat(shape, u64::from(predicate == True).wrapping_neg()),
            _ => return self.float_test(predicate.swapped(), shape, [y, x]),
        };
        let [first, second] = halves.map(|half| self.float_test(half, shape, [x, y]));
        self.two(op, shape.size, first, second)
    }

    /// The first row and the operands of a minimum or maximum that makes this choice. Those give
    /// their second operand unless the first is strictly beyond it.
    pub(super) fn as_extreme(
        &self,
        [condition, yes, no]: [Value; 3],
    ) -> Option<(Op, Value, Value)> {
        use FloatPredicate::*;
        let (compared, lane) = (
            self.made_by(condition, Ir::FCmp)?,
            self.module.types.scalar(self.ty(yes)),
        );
        let mut predicate = self.body[condition].float_predicate();
        if compared != [yes, no] {
            predicate = (compared == [no, yes]).then_some(predicate.swapped())?;
        }
        matches!(lane, Type::FLOAT | Type::DOUBLE).then_some(())?;
        Some(match predicate {
            Olt => (Op::Minps, yes, no),
            Ogt => (Op::Maxps, yes, no),
            Ule => (Op::Minps, no, yes),
            Uge => (Op::Maxps, no, yes),
            Ult if self.body[condition].flags.has(Flags::NNAN) => (Op::Minps, yes, no),
            Ugt if self.body[condition].flags.has(Flags::NNAN) => (Op::Maxps, yes, no),
            _ => return None,
        })
    }

    /// A choice between two scalars, without a branch.
    pub(super) fn select_float(&mut self, [condition, yes, no]: [Value; 3]) -> Option<Reg> {
        let shape = self.float_shape(yes).filter(|shape| shape.count == 1)?;
        if let Some((op, x, y)) = self.as_extreme([condition, yes, no]) {
            let (x, y) = (self.reg(x), self.reg(y));
            return Some(self.two(row(op, shape), 16, x, y));
        }
        let compared = self
            .made_by::<2>(condition, Ir::FCmp)
            .filter(|_| self.is_near(condition));
        let mask = match compared.map(|pair| (pair, self.float_shape(pair[0]))) {
            Some((pair, Some(own))) if own.lane >= shape.lane => {
                let pair = pair.map(|side| self.reg(side));
                self.float_test(self.body[condition].float_predicate(), own, pair)
            }
            _ if self.has_masks => {
                let word = self.reg(condition);
                self.one(Op::KmovqIn, 8, word)
            }
            _ => {
                let word = self.extended(condition, true, 8);
                self.word_to_vector(word, 8)
            }
        };
        let (yes, no) = (self.reg(yes), self.reg(no));
        Some(self.blend(shape, mask, yes, no))
    }

    fn unary(&mut self, first: Op, shape: Shape, x: Reg, imm: u8) -> Reg {
        if shape.count == 1 {
            self.two_imm(row(first, shape), 16, [x, x], imm)
        } else {
            self.one_imm(row(first, shape), shape.size, x, imm)
        }
    }

    pub(super) fn float_intrinsic(
        &mut self,
        which: Intrinsic,
        call: Value,
        arguments: &[Value],
    ) -> Option<Regs> {
        use Intrinsic::*;
        let (shape, x, y) = (
            self.float_shape(call)?,
            *arguments.first()?,
            *arguments.last()?,
        );
        let (sign, size) = (1u64 << (shape.bits() - 1), shape.size);
        let infinity = if shape.lane == 8 {
            f64::INFINITY.to_bits()
        } else {
            f32::INFINITY.to_bits().into()
        };
        let (flags, known) = (
            self.body[call].flags,
            self.module.as_splat_bits(y).map(|bits| bits as u64),
        );
        let is_number =
            flags.has(Flags::NNAN) || known.is_some_and(|bits| bits & !sign <= infinity);
        // The instructions give their second operand on a tie, and -0 is less than +0.
        let loser = if which == MinNum { 0 } else { sign };
        let wins_ties = flags.has(Flags::NSZ) || known.is_some_and(|bits| bits != loser);
        // The bit 8 keeps the inexact exception quiet.
        let rounding = match which {
            Fma => return Some(self.fused(shape, [x, arguments[1], y], [false; 3])),
            RoundEven => 8,
            Floor => 9,
            Ceil => 10,
            Trunc => 11,
            Rint => 4,
            NearbyInt => 12,
            FAbs | CopySign | Sqrt | MinNum | MaxNum => 0,
            _ => return None,
        };
        Some(self.pairwise(x, y, |this, x, y| match which {
            FAbs => this.with_bits(Op::Andps, shape, x, !sign),
            CopySign => {
                let (magnitude, sign) = (
                    this.with_bits(Op::Andps, shape, x, !sign),
                    this.with_bits(Op::Andps, shape, y, sign),
                );
                this.two(Op::Orps, size, magnitude, sign)
            }
            Sqrt => this.unary(Op::Sqrtps, shape, x, 0),
            MinNum | MaxNum => {
                let (op, tie) = if which == MinNum {
                    (Op::Minps, Op::Orps)
                } else {
                    (Op::Maxps, Op::Andps)
                };
                let number = |this: &mut Self, own, other| {
                    let is_nan = this.float_test(FloatPredicate::Uno, shape, [own, own]);
                    this.blend(shape, is_nan, other, own)
                };
                let y = if is_number { y } else { number(this, y, x) };
                if wins_ties {
                    return this.two(row(op, shape), size, x, y);
                }
                let x = if flags.has(Flags::NNAN) {
                    x
                } else {
                    number(this, x, y)
                };
                let [one, other] =
                    [(x, y), (y, x)].map(|(x, y)| this.two(row(op, shape), size, x, y));
                this.two(tie, size, one, other)
            }
            _ => this.unary(Op::Roundps, shape, x, rounding),
        }))
    }
}
