//! Conversions to and from floats.

use super::{Outcome, Regs, Selector};
use crate::form::{self, Op};
use crate::inst::{Inst, cond};
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Flags, Op as Ir, Type, Value};
use ferrocast_mir::Reg;
use ferrocast_target::x86::Features;

/// Has a conversion to `half` round as the others do.
const CURRENT_ROUNDING: i64 = 4;

fn float_bits(lane: u8, number: f64) -> u64 {
    if lane == 8 {
        number.to_bits()
    } else {
        (number as f32).to_bits().into()
    }
}

impl Selector<'_> {
    fn word_to_float(&mut self, source: Value, bits: u32, lane: u8, signed: bool) -> Reg {
        let (row, size) = (usize::from(lane == 8), (bits / 8) as u8);
        // Starting from zeros spares waiting for whatever was in the register.
        let (mut word, zeros) = (self.reg(source), self.zeros(16));
        if signed {
            return self.two(Op::Cvtsi2ss.plus(row), size, zeros, word);
        }
        if self.has(Features::AVX512F) {
            return self.two(Op::Vcvtusi2ss.plus(row), size, zeros, word);
        }
        word = self.extend(word, bits, false, 8);
        if self.zeros_from[word.index()] < 64 {
            return self.two(Op::Cvtsi2ss.plus(row), 8, zeros, word);
        }
        // A number with the top bit is halved, keeping its last bit for the rounding, and doubled again.
        let (half, last) = (
            self.one_imm(Op::ShrI, 8, word, 1),
            self.one_imm(Op::AndI, 4, word, 1),
        );
        let (half, sign) = (
            self.two(Op::Or, 8, half, last),
            self.one_imm(Op::SarI, 8, word, 63),
        );
        self.put(Inst::new(Op::Test, 8).a(word).b(word));
        let small = self.def(Inst::new(Op::Cmov, 8).a(half).b(word).cond(cond::SIGN ^ 1));
        let (float, sign) = (
            self.two(Op::Cvtsi2ss.plus(row), 8, zeros, small),
            self.word_to_vector(sign, 8),
        );
        let again = self.two(Op::Andps, 16, sign, float);
        self.two(Op::Addss.plus(row), 16, float, again)
    }

    fn float_to_word(&mut self, x: Reg, lane: u8, bits: u32, signed: bool) -> Reg {
        let (row, size) = (usize::from(lane == 8), (bits / 8) as u8);
        if !signed && self.has(Features::AVX512F) {
            return self.one(Op::Vcvttss2usi.plus(row), size, x);
        }
        let small = self.one(Op::Cvttss2si.plus(row), if signed { size } else { 8 }, x);
        if signed || bits == 32 {
            return small;
        }
        // What is too large converts to just the top bit, which then lets in the rest.
        let top = self.splat(self.shape(lane, 1), float_bits(lane, 2f64.powi(63)));
        let excess = self.two(Op::Subss.plus(row), 16, x, top);
        let (rest, is_large) = (
            self.one(Op::Cvttss2si.plus(row), 8, excess),
            self.one_imm(Op::SarI, 8, small, 63),
        );
        let rest = self.two(Op::And, 8, rest, is_large);
        self.two(Op::Or, 8, small, rest)
    }

    /// Applies one instruction, whose lanes may change their width, to a whole vector.
    fn convert_lanes(&mut self, op: Op, regs: &[Reg], from: Shape, to: Shape) -> Regs {
        let wide = if from.lane > to.lane { from } else { to };
        let count = wide.per_part() as u8;
        let inst = |reg| match op.form().shape {
            form::Shape::Mr => Inst::new(op, wide.size).a(reg).imm(CURRENT_ROUNDING),
            _ => Inst::new(op, wide.size).b(reg),
        };
        let pieces = self.regroup(regs, from.bytes(), from.size, count * from.lane);
        let pieces: Regs = pieces.into_iter().map(|reg| self.def(inst(reg))).collect();
        self.regroup(&pieces, to.bytes(), count * to.lane, to.size)
    }

    fn with_float(&mut self, op: Op, shape: Shape, x: Reg, number: f64) -> Reg {
        let number = self.splat(shape, float_bits(shape.lane, number));
        self.two(op, shape.size, x, number)
    }

    fn lanes_to_floats(&mut self, source: Value, to: Shape, signed: bool) -> Regs {
        let bits = self
            .module
            .bit_size(self.module.types.scalar(self.ty(source))) as u8;
        let (from, is_double) = (self.shape(bits.max(32) / 8, to.count), to.lane == 8);
        let mut regs = self.resized(source, from, signed);
        let signed = signed || self.needed_bits(source, false) < from.bits().into();
        let first = match (signed, from.lane) {
            (true, 4) => Op::Cvtdq2ps,
            (true, _) => Op::Vcvtqq2ps,
            (false, 8) => Op::Vcvtuqq2ps,
            _ if self.has_masks => Op::Vcvtudq2ps,
            _ if is_double => {
                let top = self.splat(from, 1 << 31);
                regs.iter_mut()
                    .for_each(|reg| *reg = self.two(Op::Pxor, from.size, *reg, top));
                let lowered = self.convert_lanes(Op::Cvtdq2pd, &regs, from, to);
                return lowered
                    .into_iter()
                    .map(|reg| self.with_float(Op::Addpd, to, reg, 2f64.powi(31)))
                    .collect();
            }
            _ => {
                let part = |reg| {
                    let halves = [
                        self.keep_bits(from, reg, 0xffff),
                        self.shift_by(1, from, reg, 16),
                    ];
                    let [low, high] = halves.map(|half| self.one(Op::Cvtdq2ps, to.size, half));
                    let high = self.with_float(Op::Mulps, to, high, 65536.0);
                    self.two(Op::Addps, to.size, high, low)
                };
                return regs.into_iter().map(part).collect();
            }
        };
        self.convert_lanes(first.plus(is_double.into()), &regs, from, to)
    }

    fn floats_to_lanes(&mut self, regs: Regs, from: Shape, to: Shape, signed: bool) -> Regs {
        let whole = self.shape(to.lane.max(4), to.count);
        let first = match (signed || to.lane < 4, whole.lane) {
            (true, 4) => Op::Cvttps2dq,
            (true, _) => Op::Vcvttps2qq,
            (false, 8) => Op::Vcvttps2uqq,
            _ if self.has_masks => Op::Vcvttps2udq,
            _ => {
                let part = |x| {
                    let excess = self.with_float(Op::Subps, from, x, 2f64.powi(31));
                    let [small, rest] =
                        [x, excess].map(|float| self.one(Op::Cvttps2dq, to.size, float));
                    let is_large = self.signs(to, small);
                    let rest = self.two(Op::Pand, to.size, rest, is_large);
                    self.two(Op::Por, to.size, small, rest)
                };
                return regs.into_iter().map(part).collect();
            }
        };
        let regs = self.convert_lanes(first.plus(usize::from(from.lane == 8)), &regs, from, whole);
        match to.lane < 4
            && !self.has_masks
            && (signed || to.lane == 1 || self.has(Features::SSE41))
        {
            true => self.pack(regs, whole, to.lane, signed),
            false => self.truncate_lanes(regs, whole, to.lane, false),
        }
    }

    fn between_floats(&mut self, source: Value, from: Shape, to: Shape) -> Option<Regs> {
        if self.module.types.scalar(self.ty(source)) == Type::BFLOAT {
            let regs = self.extended_lanes(source, from, 4, false);
            return Some(
                regs.into_iter()
                    .map(|reg| self.shift_by(0, to, reg, 16))
                    .collect(),
            );
        }
        let regs = self.regs(source);
        let op = match (from.lane, to.lane) {
            (2, 4) => Op::Vcvtph2ps,
            (4, 2) => Op::Vcvtps2ph,
            (4, 8) | (8, 4) if to.count == 1 => {
                let op = if to.lane == 8 {
                    Op::Cvtss2sd
                } else {
                    Op::Cvtsd2ss
                };
                return Some(Regs::from_slice(&[self.two(op, 16, regs[0], regs[0])]));
            }
            (4, 8) => Op::Cvtps2pd,
            (8, 4) => Op::Cvtpd2ps,
            _ => return None,
        };
        Some(self.convert_lanes(op, &regs, from, to))
    }

    fn converted(&mut self, value: Value) -> Option<Regs> {
        let (inst, source) = (self.body[value], self.body.operand(value, 0));
        let signed = matches!(inst.op, Ir::FpToSi | Ir::SiToFp);
        let reg = match (inst.op, self.kind_of(source), self.kind_of(value)) {
            (Ir::FpExt | Ir::FpTrunc, ..) => {
                let (from, to) = (self.float_shape(source)?, self.float_shape(value)?);
                return self.between_floats(source, from, to);
            }
            (_, Kind::Int(bits @ (32 | 64)), Kind::Float(lane @ (4 | 8))) => {
                self.word_to_float(source, bits, lane, signed || inst.flags.has(Flags::NNEG))
            }
            (_, Kind::Float(lane @ (4 | 8)), Kind::Int(bits @ (32 | 64))) => {
                let x = self.reg(source);
                self.float_to_word(x, lane, bits, signed)
            }
            (Ir::SiToFp | Ir::UiToFp, _, Kind::Vector(to)) => {
                return Some(self.lanes_to_floats(
                    source,
                    to,
                    signed || inst.flags.has(Flags::NNEG),
                ));
            }
            (_, Kind::Vector(from), Kind::Vector(to)) => {
                let regs = self.regs(source);
                return Some(self.floats_to_lanes(regs, from, to, signed));
            }
            _ => return None,
        };
        Some(Regs::from_slice(&[reg]))
    }

    pub(super) fn convert(&mut self, value: Value) -> Outcome {
        let regs = self
            .converted(value)
            .ok_or_else(|| self.unsupported(value))?;
        self.define(value, &regs);
        Ok(())
    }
}
