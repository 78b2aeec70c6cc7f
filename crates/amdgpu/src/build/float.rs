//! Float operations that take more than one instruction.

use super::{Builder, Request, Term, Word, ZERO, request};
use crate::code::{Order, VCC};
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{Type, is_inline_constant};
use ferrocast_ir::FloatPredicate;

/// How near to the exact result an operation must come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Accuracy {
    /// Whatever the hardware's approximation gives; it takes subnormals for zero.
    Any,
    /// Within 2.5 units in the last place.
    Loose,
    OneUnit,
    Rounded,
}

/// The classes of `v_cmp_class`: both zeros and positive infinity.
const OWN_ROOTS: u32 = 0x260;
/// The `s_setreg` field with the two bits that say what happens to `float` subnormals.
const DENORMAL_FIELD: i32 = 1 | 4 << 6 | 1 << 11;

/// A constant as the sum of two floats.
fn split(number: f64) -> [Term; 2] {
    [
        (number as f32).into(),
        ((number - f64::from(number as f32)) as f32).into(),
    ]
}

impl Builder<'_> {
    /// One of an operation's forms for 16, 32 and 64 bits.
    pub fn float(&mut self, ops: [Op; 3], bits: u32, terms: &[Term]) -> Term {
        self.alu(ops[bits.ilog2() as usize - 4], terms)
    }

    /// An operation on one word, which a recent one like it may stand for.
    pub fn shared(&mut self, op: Op, term: Term) -> Term {
        match term.neg || term.abs {
            true => self.alu(op, &[term]),
            false => self.op(op, &[term.low()]).into(),
        }
    }

    /// Applies a term's sign changes to its bits.
    pub fn settle(&mut self, term: Term, bits: u32) -> Term {
        let (mut words, top, sign) = (
            term.words,
            usize::from(bits == 64),
            1u32 << ((bits - 1) % 32),
        );
        words[top] = match (term.neg, term.abs) {
            (false, false) => words[top],
            (true, false) => self.xor(words[top], sign.into()),
            (false, true) => self.and(words[top], (sign - 1).into()),
            (true, true) => self.or(words[top], sign.into()),
        };
        Term::of(&words)
    }

    pub fn fma(&mut self, bits: u32, a: Term, b: Term, c: Term) -> Term {
        let (a, b) = if a.constant().is_some() {
            (b, a)
        } else {
            (a, b)
        };
        let is_literal = |term: Term| {
            term.constant()
                .is_some_and(|bits| !is_inline_constant(bits, Type::F32))
        };
        let is_plain = [a, b, c].iter().all(|term| !term.neg && !term.abs);
        if bits == 32 && is_plain && a.is_vector() && self.chip.has(v_fmaak_f32) {
            if is_literal(c) && b.is_vector() {
                return self.alu(v_fmaak_f32, &[a, b, c]);
            }
            if is_literal(b) && c.is_vector() {
                return self.alu(v_fmamk_f32, &[a, b, c]);
            }
        }
        self.float([v_fma_f16, v_fma_f32, v_fma_f64], bits, &[a, b, c])
    }

    fn keep_subnormals(&mut self, keep: bool) {
        let Some(mode) = self.flushing_mode else {
            return;
        };
        let wanted = if keep { 3 } else { mode & 3 };
        if self.chip.has(s_denorm_mode) {
            return self.command(s_denorm_mode, (mode & 12 | wanted).into());
        }
        self.emit(
            request(s_setreg_imm32_b32)
                .offset(DENORMAL_FIELD)
                .order(Order::Fixed),
            &[&[u32::from(wanted).into()]],
        );
    }

    /// Splits off the exponents, so that the reciprocal never meets a subnormal.
    fn divide_scaled(&mut self, top: Term, bottom: Term) -> Term {
        let fraction = self.alu(v_frexp_mant_f32, &[bottom]);
        let mut quotient = self.alu(v_rcp_f32, &[fraction]);
        let (below, mut above) = (self.alu(v_frexp_exp_i32_f32, &[bottom]).low(), ZERO);
        if top != 1f32.into() {
            let fraction = self.alu(v_frexp_mant_f32, &[top]);
            quotient = self.alu(v_mul_f32, &[fraction, quotient]);
            above = self.alu(v_frexp_exp_i32_f32, &[top]).low();
        }
        let exponent = self.sub(above, below);
        self.alu(v_ldexp_f32, &[quotient, exponent.into()])
    }

    pub fn divide_floats(
        &mut self,
        bits: u32,
        top: Term,
        bottom: Term,
        accuracy: Accuracy,
    ) -> Term {
        let one: Term = if bits == 32 { 1f32.into() } else { 1f64.into() };
        if bits == 32 && accuracy == Accuracy::Any {
            let inverse = self.shared(v_rcp_f32, bottom);
            return if top == one {
                inverse
            } else {
                self.alu(v_mul_f32, &[top, inverse])
            };
        }
        if bits == 32
            && (accuracy == Accuracy::Loose || accuracy == Accuracy::OneUnit && top == one)
        {
            return self.divide_scaled(top, bottom);
        }
        let ops = match bits {
            32 => [
                v_div_scale_f32,
                v_rcp_f32,
                v_mul_f32,
                v_div_fmas_f32,
                v_div_fixup_f32,
            ],
            _ => [
                v_div_scale_f64,
                v_rcp_f64,
                v_mul_f64,
                v_div_fmas_f64,
                v_div_fixup_f64,
            ],
        };
        // The first source must be the very operand that the second or third is.
        let [top, bottom] = [top, bottom].map(|term| self.settle(term, bits));
        let count = bits as usize / 32;
        let is_inline = top
            .constant()
            .is_some_and(|known| is_inline_constant(known, ops[0].descriptor().src[0].ty));
        let top = if is_inline {
            top
        } else {
            Term::of(&self.in_bank(&top.words[..count], true))
        };
        let bottom = Term::of(&self.in_bank(&bottom.words[..count], true));
        let divisor = self.alu(ops[0], &[bottom, bottom, top]);
        let mut inverse = self.alu(ops[1], &[divisor]);
        let [dividend, scaled] = self.alu_both(ops[0], &[top, bottom, top]);
        if bits == 32 {
            self.keep_subnormals(true);
        }
        for _ in 0..count {
            let error = self.fma(bits, -divisor, inverse, one);
            inverse = self.fma(bits, error, inverse, inverse);
        }
        let mut quotient = self.alu(ops[2], &[dividend, inverse]);
        let mut rest = self.fma(bits, -divisor, quotient, dividend);
        if bits == 32 {
            quotient = self.fma(bits, rest, inverse, quotient);
            rest = self.fma(bits, -divisor, quotient, dividend);
            self.keep_subnormals(false);
        }
        let implicit = (VCC, &scaled.words[..self.chip.mask_dwords().into()]);
        let rounded = self.alu(
            Request {
                implicit,
                ..request(ops[3])
            },
            &[rest, inverse, quotient],
        );
        self.alu(ops[4], &[rounded, bottom, top])
    }

    /// Multiplies by two to the power of `exponent` where `mask` holds.
    fn scale_where(&mut self, mask: Term, bits: u32, term: Term, exponent: i32) -> Term {
        let exponent = self.select(mask, (exponent as u32).into(), ZERO);
        self.float(
            [v_ldexp_f16, v_ldexp_f32, v_ldexp_f64],
            bits,
            &[term, exponent.into()],
        )
    }

    fn is_below(&mut self, term: Term, limit: f32) -> Term {
        self.compare_floats(FloatPredicate::Olt, 32, term, limit.into())
    }

    fn choose(&mut self, mask: Term, yes: Term, no: Term) -> Term {
        self.select(mask, yes.low(), no.low()).into()
    }

    pub fn square_root(&mut self, x: Term, accuracy: Accuracy) -> Term {
        if accuracy == Accuracy::Any {
            return self.alu(v_sqrt_f32, &[x]);
        }
        let is_rounded = accuracy == Accuracy::Rounded;
        let is_small = self.is_below(
            x,
            if is_rounded {
                2f32.powi(-96)
            } else {
                f32::MIN_POSITIVE
            },
        );
        let scaled = self.scale_where(is_small, 32, x, 32);
        let mut root = self.alu(v_sqrt_f32, &[scaled]);
        if is_rounded {
            // The signs of the residues say whether a neighbour is nearer. A NaN says neither is.
            self.keep_subnormals(true);
            let first = root;
            for (step, predicate) in [(u32::MAX, FloatPredicate::Ole), (1, FloatPredicate::Ogt)] {
                let neighbour: Term = self.add(first.low(), step.into()).into();
                let residue = self.fma(32, -neighbour, first, scaled);
                let is_nearer = self.compare_floats(predicate, 32, residue, 0f32.into());
                root = self.choose(is_nearer, neighbour, root);
            }
            self.keep_subnormals(false);
            let is_own = self.alu(v_cmp_class_f32, &[scaled, OWN_ROOTS.into()]);
            root = self.choose(is_own, scaled, root);
        }
        self.scale_where(is_small, 32, root, -16)
    }

    /// Refines the root and half its reciprocal together, from the hardware's estimate.
    pub fn square_root_wide(&mut self, x: Term) -> Term {
        let is_small = self.compare_floats(FloatPredicate::Olt, 64, x, 2f64.powi(-767).into());
        let scaled = self.scale_where(is_small, 64, x, 256);
        let estimate = self.alu(v_rsq_f64, &[scaled]);
        let (mut root, half) = (
            self.alu(v_mul_f64, &[scaled, estimate]),
            self.alu(v_mul_f64, &[estimate, 0.5f64.into()]),
        );
        let error = self.fma(64, -half, root, 0.5f64.into());
        root = self.fma(64, root, error, root);
        let half = self.fma(64, half, error, half);
        for _ in 0..2 {
            let residue = self.fma(64, -root, root, scaled);
            root = self.fma(64, residue, half, root);
        }
        let root = self.scale_where(is_small, 64, root, -128);
        let is_own = self.alu(v_cmp_class_f64, &[scaled, OWN_ROOTS.into()]);
        self.select_wide(is_own, scaled, root)
    }

    pub fn exp2(&mut self, x: Term) -> Term {
        if self.flushing_mode.is_some() {
            return self.alu(v_exp_f32, &[x]);
        }
        let is_small = self.is_below(x, -126.0);
        let lift = self.choose(is_small, 64f32.into(), 0f32.into());
        let lifted = self.alu(v_add_f32, &[x, lift]);
        let power = self.alu(v_exp_f32, &[lifted]);
        self.scale_where(is_small, 32, power, -64)
    }

    /// Two to the power of `x * factor`.
    pub fn exponential(&mut self, x: Term, factor: f64, accuracy: Accuracy) -> Term {
        let [head, tail] = split(factor);
        let product = self.alu(v_mul_f32, &[x, head]);
        if accuracy == Accuracy::Any {
            return self.exp2(product);
        }
        let error = self.fma(32, x, head, -product);
        let (error, whole) = (
            self.fma(32, x, tail, error),
            self.alu(v_rndne_f32, &[product]),
        );
        let fraction = self.alu(v_sub_f32, &[product, whole]);
        let fraction = self.alu(v_add_f32, &[fraction, error]);
        let (power, exponent) = (
            self.alu(v_exp_f32, &[fraction]),
            self.alu(v_cvt_i32_f32, &[whole]),
        );
        let mut result = self.alu(v_ldexp_f32, &[power, exponent]);
        // Far out, the product has no fraction left, or is infinite.
        for (predicate, limit, answer) in [
            (FloatPredicate::Uge, -160.0, 0.0),
            (FloatPredicate::Ule, 140.0, f32::INFINITY),
        ] {
            let is_inside = self.compare_floats(predicate, 32, product, Term::from(limit as f32));
            result = self.choose(is_inside, result, answer.into());
        }
        result
    }

    /// The binary logarithm times `factor`.
    pub fn logarithm(&mut self, x: Term, factor: f64, accuracy: Accuracy) -> Term {
        let is_small = if self.flushing_mode.is_some() {
            None
        } else {
            Some(self.is_below(x, f32::MIN_POSITIVE))
        };
        let scaled = is_small.map_or(x, |is_small| self.scale_where(is_small, 32, x, 32));
        let (binary, [head, tail]) = (self.alu(v_log_f32, &[scaled]), split(factor));
        let mut result = if factor == 1.0 {
            binary
        } else {
            self.alu(v_mul_f32, &[binary, head])
        };
        if factor != 1.0 && accuracy != Accuracy::Any {
            let error = self.fma(32, binary, head, -result);
            let error = self.fma(32, binary, tail, error);
            let sum = self.alu(v_add_f32, &[result, error]);
            let is_finite = self.is_below(binary.magnitude(), f32::INFINITY);
            result = self.choose(is_finite, sum, binary);
        }
        let Some(is_small) = is_small else {
            return result;
        };
        let excess = self.choose(is_small, ((32.0 * factor) as f32).into(), 0f32.into());
        self.alu(v_sub_f32, &[result, excess])
    }

    /// `v_sin_f32` or `v_cos_f32` of an angle in radians.
    pub fn circular(&mut self, op: Op, x: Term) -> Term {
        let mut turns = self.alu(v_mul_f32, &[x, (std::f32::consts::FRAC_1_PI / 2.0).into()]);
        if !self.chip.is_gfx11() {
            turns = self.alu(v_fract_f32, &[turns]);
        }
        self.alu(op, &[turns])
    }

    /// The top bit of `sign` and the others of `magnitude`, within a field of `bits` bits.
    pub fn copy_sign(&mut self, magnitude: Word, sign: Word, bits: u32) -> Word {
        let rest = (1u32 << (bits - 1)) - 1;
        self.op(v_bfi_b32, &[rest.into(), magnitude, sign])
    }
}
