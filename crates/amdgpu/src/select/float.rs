//! Floats.

use super::{Outcome, Selector};
use crate::build::{Accuracy, Shift, Term, Word, ZERO, request};
use ferrocast_gcn::Op::{self as Instruction, *};
use ferrocast_ir::{Flags, FloatPredicate, Inst, Intrinsic, MetaKind, Op, Type, Value};
use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

const ADD: [Instruction; 3] = [v_add_f16, v_add_f32, v_add_f64];
const MUL: [Instruction; 3] = [v_mul_f16, v_mul_f32, v_mul_f64];
const MAX: [Instruction; 3] = [v_max_f16, v_max_f32, v_max_f64];
const MIN: [Instruction; 3] = [v_min_f16, v_min_f32, v_min_f64];
const CLASS: [Instruction; 3] = [v_cmp_class_f16, v_cmp_class_f32, v_cmp_class_f64];

impl Selector<'_> {
    /// A float as another with sign changes.
    pub(super) fn term(&mut self, mut value: Value) -> Term {
        let (mut neg, mut abs) = (false, false);
        for _ in 0..4 {
            match self.source(value) {
                Some((inst, _)) if inst.op == Op::FNeg => neg ^= !abs,
                Some(_) if self.module.intrinsic_of(self.body, value) == Some(Intrinsic::FAbs) => {
                    abs = true
                }
                _ => break,
            }
            value = self.body.operand(value, 0);
        }
        Term {
            neg,
            abs,
            ..self.pair(value)
        }
    }

    fn checked_bits(&self, value: Value) -> Outcome<u32> {
        match self.ty(value) {
            Type::HALF | Type::FLOAT | Type::DOUBLE => Ok(self.bits(value)),
            _ => Err("AMDGPU has no arithmetic on floats of more than 64 bits".to_owned()),
        }
    }

    fn accuracy(&self, inst: &Inst) -> Accuracy {
        let metadata = &self.module.metadata;
        let bound = || {
            let node =
                metadata.as_tuple(metadata.attachment(inst.attachments, MetaKind::FPMATH)?)?;
            self.module
                .as_splat_bits(metadata.as_const(*node.first()?)?.into())
        };
        match bound().map_or(0.0, |bits| f32::from_bits(bits as u32)) {
            _ if inst.flags.has(Flags::AFN) => Accuracy::Any,
            2.5.. => Accuracy::Loose,
            1.0.. => Accuracy::OneUnit,
            _ => Accuracy::Rounded,
        }
    }

    /// The factors of a product that may fuse with the sum that alone uses it.
    pub(super) fn fusable(&self, product: Value, sum: &Inst) -> Option<[Value; 2]> {
        let (inst, &[a, b]) = self.source(product)? else {
            return None;
        };
        (inst.op == Op::FMul
            && (inst.flags & sum.flags).has(Flags::CONTRACT)
            && self.is_used_once(product))
        .then_some([a, b])
    }

    /// A constant takes a change of sign into its bits, which keeps short encodings possible.
    fn negated(&mut self, term: Term, bits: u32) -> Term {
        if term.low().constant().is_some() && term.constant().is_some() {
            self.b.settle(-term, bits)
        } else {
            -term
        }
    }

    fn sum(&mut self, inst: &Inst, bits: u32, a: Value, b: Value) -> Term {
        let (x, y) = (self.term(a), self.term(b));
        let signed = |this: &mut Self, term| {
            if inst.op == Op::FSub {
                this.negated(term, bits)
            } else {
                term
            }
        };
        if let Some(factors) = self.fusable(a, inst) {
            let ([p, q], y) = (factors.map(|factor| self.term(factor)), signed(self, y));
            return self.b.fma(bits, p, q, y);
        }
        if let Some(factors) = self.fusable(b, inst) {
            let [p, q] = factors.map(|factor| self.term(factor));
            let q = signed(self, q);
            return self.b.fma(bits, p, q, x);
        }
        match (inst.op, bits) {
            (Op::FSub, 16 | 32) => self
                .b
                .alu(if bits == 16 { v_sub_f16 } else { v_sub_f32 }, &[x, y]),
            _ => {
                let y = signed(self, y);
                self.b.float(ADD, bits, &[x, y])
            }
        }
    }

    fn quotient(&mut self, inst: &Inst, bits: u32, a: Value, b: Value) -> Term {
        let (x, y, mut accuracy) = (self.term(a), self.term(b), self.accuracy(inst));
        if bits == 32
            && self.b.flushing_mode.is_some()
            && x == 1f32.into()
            && accuracy <= Accuracy::OneUnit
        {
            accuracy = Accuracy::Any;
        }
        if bits == 32
            && accuracy == Accuracy::Any
            && inst.flags.has(Flags::CONTRACT)
            && self.is_used_once(b)
            && self.module.intrinsic_of(self.body, b) == Some(Intrinsic::Sqrt)
            && let Some((root, operands)) = self.source(b)
            && root.flags.has(Flags::AFN | Flags::CONTRACT)
        {
            let square = self.term(operands[0]);
            let inverse = self.b.alu(v_rsq_f32, &[square]);
            return if x == 1f32.into() {
                inverse
            } else {
                self.b.alu(v_mul_f32, &[x, inverse])
            };
        }
        self.b.divide_floats(bits, x, y, accuracy)
    }

    pub(super) fn arithmetic(&mut self, value: Value, operands: &[Value]) -> Outcome {
        let (inst, bits) = (&self.body[value], self.checked_bits(value)?);
        let result = match inst.op {
            Op::FNeg => {
                let term = self.term(value);
                self.b.settle(term, bits)
            }
            Op::FMul => {
                let terms = [0, 1].map(|at| self.term(operands[at]));
                match terms
                    .iter()
                    .position(|&term| bits == 32 && term == 1f32.into())
                {
                    Some(one) => self.b.settle(terms[1 - one], bits),
                    None => self.b.float(MUL, bits, &terms),
                }
            }
            Op::FDiv => self.quotient(inst, bits, operands[0], operands[1]),
            _ => self.sum(inst, bits, operands[0], operands[1]),
        };
        self.define_term(value, result)
    }

    pub(super) fn compare_floats(&mut self, value: Value, a: Value, b: Value) -> Outcome {
        let (bits, x, y) = (self.checked_bits(a)?, self.term(a), self.term(b));
        let predicate = self.body[value].float_predicate();
        let is_nan_test = matches!(predicate, FloatPredicate::Ord | FloatPredicate::Uno)
            && self.module.as_splat_bits(b) == Some(0);
        let mask = self
            .b
            .compare_floats(predicate, bits, x, if is_nan_test { x } else { y });
        self.define_term(value, mask)
    }

    pub(super) fn convert(&mut self, value: Value, source: Value) -> Outcome {
        let op = self.body[value].op;
        let signed = matches!(op, Op::FpToSi | Op::SiToFp);
        let result = if matches!(op, Op::UiToFp | Op::SiToFp) {
            // What a `float` rounds is beyond every `half`.
            let (bits, number) = (self.checked_bits(value)?, self.pair(source));
            let float = match self.facts(source) {
                facts
                    if self.bits(source) == 32
                        || facts.fits_signed(32) && (signed || facts.is_non_negative()) =>
                {
                    self.b.word_to_float(number.low(), signed, bits.max(32))
                }
                _ if number.high() == ZERO => {
                    self.b.word_to_float(number.low(), false, bits.max(32))
                }
                _ => self.b.pair_to_float(number, signed, bits.max(32)),
            };
            if bits == 16 {
                self.b.alu(v_cvt_f16_f32, &[float])
            } else {
                float
            }
        } else {
            let (from, x) = (self.checked_bits(source)?, self.term(source));
            match (op, from, self.bits(value)) {
                (Op::FpToSi | Op::FpToUi, _, 32) => self.b.float_to_word(x, from, signed).into(),
                (Op::FpToSi | Op::FpToUi, ..) => self.b.float_to_pair(x, from, signed),
                _ => match (from, self.checked_bits(value)?) {
                    (16, _) => self.b.extend_half(x),
                    (_, 16) => self.b.alu(v_cvt_f16_f32, &[x]),
                    (32, _) => self.b.alu(v_cvt_f64_f32, &[x]),
                    _ => self.b.alu(v_cvt_f32_f64, &[x]),
                },
            }
        };
        self.define_term(value, result)
    }

    /// Whether a value is never a signalling NaN.
    fn is_quiet(&self, value: Value) -> bool {
        match self.body.get(value).map(|inst| inst.op) {
            Some(
                Op::FAdd
                | Op::FSub
                | Op::FMul
                | Op::FDiv
                | Op::FpExt
                | Op::FpTrunc
                | Op::SiToFp
                | Op::UiToFp,
            ) => true,
            Some(_) => self
                .module
                .intrinsic_of(self.body, value)
                .is_some_and(|which| (Intrinsic::Sqrt..=Intrinsic::Ldexp).contains(&which)),
            None => self.module.as_splat_bits(value) == Some(0),
        }
    }

    /// An exponent of any width, as a word that scales as far.
    fn exponent(&mut self, value: Value) -> Outcome<Word> {
        match self.bits(value) {
            ..=32 => Ok(self.extended(value, true)),
            33..=64 => {
                let pair = self.extended_pair(value, true);
                let (fill, sign) = (self.b.sign_of(pair.low()), self.b.sign_of(pair.high()));
                let (fits, limit) = (
                    self.b
                        .compare(ferrocast_ir::IntPredicate::Eq, fill, pair.high()),
                    self.b.xor(sign, 0xffff.into()),
                );
                Ok(self.b.select(fits, pair.low(), limit))
            }
            _ => Err("an exponent must have at most 64 bits".to_owned()),
        }
    }

    pub(super) fn class(&mut self, float: Value, classes: Word) -> Outcome<Term> {
        let (bits, x) = (self.checked_bits(float)?, self.term(float));
        Ok(self.b.float(CLASS, bits, &[x, classes.into()]))
    }

    fn copy_sign(&mut self, magnitude: Value, sign: Value, bits: u32) -> Term {
        // Its own sign changes make no difference.
        let (mut words, sign, top) = (
            self.term(magnitude).words,
            self.pair(sign),
            usize::from(bits == 64),
        );
        words[top] = self.b.copy_sign(words[top], sign.words[top], bits.min(32));
        Term::of(&words)
    }

    fn split_exponent(&mut self, value: Value, x: Term, bits: u32) -> Outcome {
        let fraction = self.b.float(
            [v_frexp_mant_f16, v_frexp_mant_f32, v_frexp_mant_f64],
            bits,
            &[x],
        );
        let exponent = self
            .b
            .float(
                [
                    v_frexp_exp_i16_f16,
                    v_frexp_exp_i32_f32,
                    v_frexp_exp_i32_f64,
                ],
                bits,
                &[x],
            )
            .low();
        let mut words = fraction.words[..bits as usize / 32].to_vec();
        words.push(exponent);
        let sign = self.b.shift(Shift::SignedRight, exponent, 31.into());
        words.resize(self.word_count(self.body[value].ty), sign);
        self.define(value, &words)
    }

    pub(super) fn float_intrinsic(
        &mut self,
        value: Value,
        which: Intrinsic,
        arguments: &[Value],
    ) -> Outcome {
        use Intrinsic::*;
        let (inst, bits, x) = (
            &self.body[value],
            self.checked_bits(arguments[0])?,
            self.term(arguments[0]),
        );
        let accuracy = self.accuracy(inst);
        let result = match which {
            FAbs => self.b.settle(x.magnitude(), bits),
            CopySign => self.copy_sign(arguments[0], arguments[1], bits),
            Fma | FMulAdd => {
                let (y, z) = (self.term(arguments[1]), self.term(arguments[2]));
                self.b.fma(bits, x, y, z)
            }
            MinNum | MaxNum | MinimumNum | MaximumNum => {
                let quieted = |operand: Value| match self.term(operand) {
                    term if matches!(which, MinNum | MaxNum)
                        || self.is_quiet(operand)
                        || inst.flags.has(Flags::NNAN) =>
                    {
                        term
                    }
                    term => self.b.float(MAX, bits, &[term, term]),
                };
                let terms = [arguments[0], arguments[1]].map(quieted);
                self.b.float(
                    if matches!(which, MinNum | MinimumNum) {
                        MIN
                    } else {
                        MAX
                    },
                    bits,
                    &terms,
                )
            }
            Canonicalize if self.settings.mode.ieee => self.b.float(MAX, bits, &[x, x]),
            Canonicalize => self.b.float(
                MUL,
                bits,
                &[
                    x,
                    [0x3c00.into(), 1f32.into(), 1f64.into()][bits.ilog2() as usize - 4],
                ],
            ),
            Floor | Ceil | Trunc if matches!(self.source(arguments[0]), Some((inst, _)) if matches!(inst.op, Op::SiToFp | Op::UiToFp)) => {
                x
            }
            Floor => self
                .b
                .float([v_floor_f16, v_floor_f32, v_floor_f64], bits, &[x]),
            Ceil => self
                .b
                .float([v_ceil_f16, v_ceil_f32, v_ceil_f64], bits, &[x]),
            Trunc => self
                .b
                .float([v_trunc_f16, v_trunc_f32, v_trunc_f64], bits, &[x]),
            Rint | NearbyInt | RoundEven => {
                self.b
                    .float([v_rndne_f16, v_rndne_f32, v_rndne_f64], bits, &[x])
            }
            Sqrt if bits == 16 => self.b.alu(request(v_sqrt_f16), &[x]),
            Sqrt if bits == 64 => self.b.square_root_wide(x),
            Sqrt if self.b.flushing_mode.is_some() && accuracy != Accuracy::Rounded => {
                self.b.square_root(x, Accuracy::Any)
            }
            Sqrt => self.b.square_root(x, accuracy),
            IsFpClass => {
                let classes = self.word(arguments[1]);
                self.class(arguments[0], classes)?
            }
            Ldexp => {
                let exponent = self.exponent(arguments[1])?;
                self.b.float(
                    [v_ldexp_f16, v_ldexp_f32, v_ldexp_f64],
                    bits,
                    &[x, exponent.into()],
                )
            }
            Frexp => return self.split_exponent(value, x, bits),
            _ if bits != 32 => return Err(self.unsupported(value)),
            Exp2 => self.b.exp2(x),
            Exp | Exp10 => {
                self.b
                    .exponential(x, if which == Exp { LOG2_E } else { LOG2_10 }, accuracy)
            }
            Log2 => self.b.logarithm(x, 1.0, accuracy),
            Log | Log10 => self
                .b
                .logarithm(x, if which == Log { LN_2 } else { LOG10_2 }, accuracy),
            Sin | Cos => self
                .b
                .circular(if which == Sin { v_sin_f32 } else { v_cos_f32 }, x),
            Pow if accuracy == Accuracy::Any => {
                let (y, logarithm) = (self.term(arguments[1]), self.b.logarithm(x, 1.0, accuracy));
                let product = self.b.alu(v_mul_legacy_f32, &[y, logarithm]);
                self.b.exp2(product)
            }
            _ => return Err(self.unsupported(value)),
        };
        self.define_term(value, result)
    }
}
