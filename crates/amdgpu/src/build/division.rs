//! Exact integer division. No chip has an instruction for it.

use super::{Builder, Shift, Term, Word, ZERO};
use ferrocast_gcn::Op::*;
use ferrocast_ir::IntPredicate;

/// For a divisor that is no power of two, the least shift and its multiplier `m` such that
/// `n * m >> (word + shift)` is the quotient of every `n` of `bits` bits. `m` may have a bit more
/// than the word.
fn reciprocal(divisor: u64, bits: u32, word: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let (mut quotient, mut remainder) = ((1 << word) / divisor, (1 << word) % divisor);
    let mut shift = 0;
    // Rounding the multiplier up must add less than one `divisor`th to the greatest quotient.
    while divisor - remainder > 1 << (word + shift - bits) {
        (quotient, remainder) = (
            quotient * 2 + remainder * 2 / divisor,
            remainder * 2 % divisor,
        );
        shift += 1;
    }
    (quotient + 1, shift)
}

impl Builder<'_> {
    fn divide_by_constant(&mut self, dividend: Word, divisor: u32, bits: u32) -> Word {
        if divisor.is_power_of_two() {
            return self.shift(Shift::Right, dividend, divisor.ilog2().into());
        }
        let (multiplier, shift) = reciprocal(divisor.into(), bits, 32);
        let high = self.mul_high(dividend, (multiplier as u32).into(), false);
        if multiplier >> 32 == 0 {
            return self.shift(Shift::Right, high, shift.into());
        }
        let rest = self.sub(dividend, high);
        let half = self.shift(Shift::Right, rest, 1.into());
        let sum = self.add(half, high);
        self.shift(Shift::Right, sum, (shift - 1).into())
    }

    /// The unsigned quotient and remainder. The dividend has at most `bits` bits.
    pub fn divide(&mut self, dividend: Word, divisor: Word, bits: u32) -> [Word; 2] {
        let (mut quotient, corrections) = match divisor.constant() {
            Some(0) => return [Word::Undefined; 2],
            Some(known) => (self.divide_by_constant(dividend, known, bits), 0),
            None => {
                // Just under 2^32 / divisor, and one step of Newton's method on that.
                let float = self.op(v_cvt_f32_u32, &[divisor]);
                let inverse = self.op(v_rcp_iflag_f32, &[float]);
                let scaled = self.op(v_mul_f32, &[0x4f7f_fffe.into(), inverse]);
                let estimate = self.op(v_cvt_u32_f32, &[scaled]);
                let estimate = self.in_bank(&[estimate], divisor.is_vector())[0];
                let negated = self.sub(ZERO, divisor);
                let error = self.mul(negated, estimate);
                let step = self.mul_high(estimate, error, false);
                let inverse = self.add(estimate, step);
                (self.mul_high(dividend, inverse, false), 2)
            }
        };
        let product = self.mul(quotient, divisor);
        let mut remainder = self.sub(dividend, product);
        for _ in 0..corrections {
            let (more, less) = (self.add(quotient, 1.into()), self.sub(remainder, divisor));
            let is_short = self.compare(IntPredicate::Uge, remainder, divisor);
            quotient = self.select(is_short, more, quotient);
            remainder = self.extreme(false, false, remainder, less);
        }
        [quotient, remainder]
    }

    pub fn divide_signed(&mut self, dividend: Word, divisor: Word) -> [Word; 2] {
        let sign = self.sign_of(dividend);
        if let Some(known @ 2..=0x7fff_ffff) = divisor.constant() {
            let quotient = if known.is_power_of_two() {
                let bias = self.shift(Shift::Right, sign, (32 - known.ilog2()).into());
                let biased = self.add(dividend, bias);
                self.shift(Shift::SignedRight, biased, known.ilog2().into())
            } else {
                let (multiplier, shift) = reciprocal(known.into(), 31, 32);
                let high = self.mul_high(dividend, (multiplier as u32).into(), true);
                let high = self.add(
                    high,
                    if multiplier >> 31 == 0 {
                        ZERO
                    } else {
                        dividend
                    },
                );
                let floor = self.shift(Shift::SignedRight, high, shift.into());
                self.sub(floor, sign)
            };
            let product = self.mul(quotient, divisor);
            return [quotient, self.sub(dividend, product)];
        }
        let [top, bottom] = [dividend, divisor].map(|word| match word.constant() {
            Some(known) => (known as i32).unsigned_abs().into(),
            None => self.abs(word),
        });
        let [quotient, remainder] = self.divide(top, bottom, 32);
        let both = self.xor(dividend, divisor);
        [(quotient, self.sign_of(both)), (remainder, sign)].map(|(magnitude, sign)| {
            let flipped = self.xor(magnitude, sign);
            self.sub(flipped, sign)
        })
    }

    fn divide_wide_by_constant(&mut self, dividend: Term, divisor: u64, bits: u32) -> Term {
        if divisor.is_power_of_two() {
            return self.shift_wide(Shift::Right, dividend, divisor.ilog2().into());
        }
        let (multiplier, shift) = reciprocal(divisor, bits, 64);
        let high = self.mul_high_wide(dividend, Term::wide(multiplier as u64));
        if multiplier >> 64 == 0 {
            return self.shift_wide(Shift::Right, high, shift.into());
        }
        let rest = self.sub_wide(dividend, high);
        let half = self.shift_wide(Shift::Right, rest, 1.into());
        let sum = self.add_wide(half, high);
        self.shift_wide(Shift::Right, sum, (shift - 1).into())
    }

    /// Just under 2^64 / divisor, from a float's 22 bits and two steps of Newton's method.
    fn inverse_wide(&mut self, divisor: Term) -> Term {
        const WORD: f32 = 4_294_967_296.0;
        let [low, high] = divisor
            .words
            .map(|word| self.alu(v_cvt_f32_u32, &[word.into()]));
        let float = self.fma(32, high, WORD.into(), low);
        let inverse = self.alu(v_rcp_f32, &[float]);
        let scaled = self.alu(v_mul_f32, &[0x5f7f_fffc.into(), inverse]);
        let high = self.alu(v_mul_f32, &[WORD.recip().into(), scaled]);
        let high = self.alu(v_trunc_f32, &[high]);
        let low = self.fma(32, high, (-WORD).into(), scaled);
        let words = [low, high].map(|part| self.alu(v_cvt_u32_f32, &[part]).low());
        let mut estimate = Term::of(&self.in_bank(&words, divisor.is_vector()));
        let negated = self.sub_wide(Term::wide(0), divisor);
        for _ in 0..2 {
            let error = self.mul_wide(negated, estimate, Term::wide(0));
            let step = self.mul_high_wide(estimate, error);
            estimate = self.add_wide(estimate, step);
        }
        estimate
    }

    pub fn divide_wide(&mut self, dividend: Term, divisor: Term, bits: u32) -> [Term; 2] {
        let (mut quotient, corrections) = match divisor.constant() {
            Some(0) => return [Word::Undefined.into(); 2],
            Some(known) => (self.divide_wide_by_constant(dividend, known, bits), 0),
            None => {
                let inverse = self.inverse_wide(divisor);
                (self.mul_high_wide(dividend, inverse), 2)
            }
        };
        let product = self.mul_wide(quotient, divisor, Term::wide(0));
        let mut remainder = self.sub_wide(dividend, product);
        for _ in 0..corrections {
            let (more, less) = (
                self.add_wide(quotient, Term::wide(1)),
                self.sub_wide(remainder, divisor),
            );
            let is_short = self.compare_wide(IntPredicate::Uge, remainder, divisor);
            if !remainder.is_vector() {
                self.mark_uniform(is_short);
            }
            quotient = self.select_wide(is_short, more, quotient);
            remainder = self.select_wide(is_short, less, remainder);
        }
        [quotient, remainder]
    }

    pub fn divide_wide_signed(&mut self, dividend: Term, divisor: Term) -> [Term; 2] {
        let signs = [dividend, divisor].map(|term| self.sign_of(term.high()));
        if let Some(known @ 2..0x8000_0000_0000_0000) =
            divisor.constant().filter(|known| known.is_power_of_two())
        {
            let bias = self.logic_wide(
                super::Logic::And,
                Term::pair(signs[0], signs[0]),
                Term::wide(known - 1),
            );
            let biased = self.add_wide(dividend, bias);
            let product = self.logic_wide(super::Logic::And, biased, Term::wide(!(known - 1)));
            return [
                self.shift_wide(Shift::SignedRight, biased, known.ilog2().into()),
                self.sub_wide(dividend, product),
            ];
        }
        let (top, bottom) = (
            self.with_sign_wide(dividend, signs[0]),
            self.with_sign_wide(divisor, signs[1]),
        );
        let [quotient, remainder] = self.divide_wide(top, bottom, 64);
        let sign = self.xor(signs[0], signs[1]);
        [
            self.with_sign_wide(quotient, sign),
            self.with_sign_wide(remainder, signs[0]),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::reciprocal;

    #[test]
    fn reciprocals_are_exact_for_every_ten_bit_division() {
        for divisor in (3..1024u64).filter(|divisor| !divisor.is_power_of_two()) {
            for bits in [7, 9, 10] {
                let (multiplier, shift) = reciprocal(divisor, bits, 10);
                assert!(multiplier < if bits == 10 { 2048 } else { 1024 });
                for dividend in 0..1u128 << bits {
                    assert_eq!(
                        (dividend * multiplier) >> (10 + shift),
                        dividend / u128::from(divisor)
                    );
                }
            }
        }
    }
}
