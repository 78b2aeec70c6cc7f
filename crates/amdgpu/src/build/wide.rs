//! Arithmetic on 64-bit integers.

use super::{Builder, Logic, Shift, Term, Word, ZERO, request};
use crate::build::Request;
use ferrocast_gcn::Op::*;
use ferrocast_ir::IntPredicate;

impl Builder<'_> {
    pub fn widen(&mut self, word: Word, signed: bool) -> Term {
        Term::pair(word, if signed { self.sign_of(word) } else { ZERO })
    }

    fn with_carry(&mut self, is_sum: bool, a: Term, b: Term) -> Term {
        if !a.is_vector() && !b.is_vector() {
            let ops = if is_sum {
                [s_add_u32, s_addc_u32]
            } else {
                [s_sub_u32, s_subb_u32]
            };
            let [low, high] =
                [0, 1].map(|at| self.emit(ops[at], &[&[a.words[at]], &[b.words[at]]])[0]);
            return Term::pair(low, high);
        }
        let ops = if is_sum {
            [v_add_co_u32, v_addc_co_u32]
        } else {
            [v_sub_co_u32, v_subb_co_u32]
        };
        let [low, carry] = self.alu_both(ops[0], &[a, b]);
        let high = self.alu(ops[1], &[a.high().into(), b.high().into(), carry]);
        Term::pair(low.low(), high.low())
    }

    pub fn add_wide(&mut self, a: Term, b: Term) -> Term {
        match (a.constant(), b.constant()) {
            (Some(a), Some(b)) => Term::wide(a.wrapping_add(b)),
            _ if a.low() == ZERO || b.low() == ZERO => {
                Term::pair(self.add(a.low(), b.low()), self.add(a.high(), b.high()))
            }
            _ if self.chip.has(v_lshl_add_u64) && (a.is_vector() || b.is_vector()) => {
                self.alu(v_lshl_add_u64, &[a, ZERO.into(), b])
            }
            _ => self.with_carry(true, a, b),
        }
    }

    pub fn sub_wide(&mut self, a: Term, b: Term) -> Term {
        match b.constant() {
            Some(b) => self.add_wide(a, Term::wide(b.wrapping_neg())),
            None => self.with_carry(false, a, b),
        }
    }

    /// The whole product of two words, added to a pair.
    pub fn multiply_add(&mut self, a: Word, b: Word, signed: bool, sum: Term) -> Term {
        if a == ZERO || b == ZERO {
            return sum;
        }
        if a.is_vector() || b.is_vector() {
            let op = request(if signed { v_mad_i64_i32 } else { v_mad_u64_u32 });
            // gfx11 writes the low half before it has read all the sources.
            return self.alu(
                Request {
                    is_early: self.chip.is_gfx11(),
                    ..op
                },
                &[a.into(), b.into(), sum],
            );
        }
        let product = Term::pair(self.mul(a, b), self.mul_high(a, b, signed));
        self.add_wide(product, sum)
    }

    pub fn mul_wide(&mut self, a: Term, b: Term, sum: Term) -> Term {
        let product = self.multiply_add(a.low(), b.low(), false, sum);
        let crossed = [self.mul(a.low(), b.high()), self.mul(a.high(), b.low())];
        let crossed = self.add(crossed[0], crossed[1]);
        Term::pair(product.low(), self.add(product.high(), crossed))
    }

    /// The high half of an unsigned 128-bit product.
    pub fn mul_high_wide(&mut self, a: Term, b: Term) -> Term {
        let lowest = self.mul_high(a.low(), b.low(), false);
        let first = self.multiply_add(a.high(), b.low(), false, Term::pair(lowest, ZERO));
        let second = self.multiply_add(a.low(), b.high(), false, Term::pair(first.low(), ZERO));
        let carried = self.add_wide(
            Term::pair(first.high(), ZERO),
            Term::pair(second.high(), ZERO),
        );
        self.multiply_add(a.high(), b.high(), false, carried)
    }

    pub fn logic_wide(&mut self, logic: Logic, a: Term, b: Term) -> Term {
        if a.words
            .iter()
            .chain(&b.words)
            .all(|word| matches!(word, Word::Scalar(_)))
        {
            return self.alu([s_and_b64, s_or_b64, s_xor_b64][logic as usize], &[a, b]);
        }
        Term::pair(
            self.logic(logic, a.low(), b.low()),
            self.logic(logic, a.high(), b.high()),
        )
    }

    /// Only the low six bits of the amount count.
    pub fn shift_wide(&mut self, shift: Shift, a: Term, amount: Word) -> Term {
        let is_piecewise = a.is_vector() && !self.is_cdna()
            || a.words.iter().any(|word| word.constant().is_some());
        match (shift, amount.constant().map(|amount| amount % 64)) {
            (_, Some(0)) => a,
            (Shift::Left, Some(32..)) => Term::pair(ZERO, self.shift(shift, a.low(), amount)),
            (_, Some(32..)) => {
                let high = if shift == Shift::Right {
                    ZERO
                } else {
                    self.sign_of(a.high())
                };
                Term::pair(self.shift(shift, a.high(), amount), high)
            }
            (Shift::Left, Some(by)) if is_piecewise && a.high() == ZERO => Term::pair(
                self.shift(shift, a.low(), amount),
                self.funnel(a.high(), a.low(), (32 - by).into()),
            ),
            (Shift::Right | Shift::SignedRight, Some(_)) if is_piecewise => Term::pair(
                self.funnel(a.high(), a.low(), amount),
                self.shift(shift, a.high(), amount),
            ),
            _ if a.is_vector() || amount.is_vector() => self.alu(
                [v_lshlrev_b64, v_lshrrev_b64, v_ashrrev_i64][shift as usize],
                &[amount.into(), a],
            ),
            _ => self.alu(
                [s_lshl_b64, s_lshr_b64, s_ashr_i64][shift as usize],
                &[a, amount.into()],
            ),
        }
    }

    /// The 64 bits of two pairs from the position that the low six bits of `amount` give.
    pub fn funnel_wide(&mut self, high: Term, low: Term, amount: Word) -> Term {
        let (all, half) = (
            [low.low(), low.high(), high.low(), high.high()],
            self.and(amount, 32.into()),
        );
        let is_far = self.compare(IntPredicate::Ne, half, ZERO);
        let [first, second, third] = [0, 1, 2].map(|at| self.select(is_far, all[at + 1], all[at]));
        Term::pair(
            self.funnel(second, first, amount),
            self.funnel(third, second, amount),
        )
    }

    /// Negates `value` if `sign` is all ones.
    pub fn with_sign_wide(&mut self, value: Term, sign: Word) -> Term {
        let flipped = Term::pair(self.xor(value.low(), sign), self.xor(value.high(), sign));
        self.sub_wide(flipped, Term::pair(sign, sign))
    }
}
