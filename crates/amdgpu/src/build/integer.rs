//! Arithmetic on 32-bit integers.

use super::bytes::Makeup;
use super::{Builder, ONES, Term, Word, ZERO};
use ferrocast_gcn::Op::{self, *};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shift {
    Left,
    Right,
    SignedRight,
}

fn constants(a: Word, b: Word) -> Option<(u32, u32)> {
    Some((a.constant()?, b.constant()?))
}

/// Puts a constant second.
fn ordered(a: Word, b: Word) -> (Word, Word) {
    if a.constant().is_some() {
        (b, a)
    } else {
        (a, b)
    }
}

impl Builder<'_> {
    /// The first operation if it can read all the sources, or else the second.
    pub fn either(&mut self, [scalar, vector]: [Op; 2], sources: &[Word]) -> Word {
        self.op(
            if sources.iter().any(|word| word.is_vector()) {
                vector
            } else {
                scalar
            },
            sources,
        )
    }

    pub fn add(&mut self, a: Word, b: Word) -> Word {
        match (constants(a, b), ordered(a, b)) {
            (Some((a, b)), _) => a.wrapping_add(b).into(),
            (_, (a, ZERO)) => a,
            (_, (a, b)) => self.either([s_add_i32, v_add_u32], &[a, b]),
        }
    }

    pub fn sub(&mut self, a: Word, b: Word) -> Word {
        match b.constant() {
            Some(b) => self.add(a, b.wrapping_neg().into()),
            None => self.either([s_sub_i32, v_sub_u32], &[a, b]),
        }
    }

    pub fn mul(&mut self, a: Word, b: Word) -> Word {
        match (constants(a, b), ordered(a, b)) {
            (Some((a, b)), _) => a.wrapping_mul(b).into(),
            (_, (_, ZERO)) => ZERO,
            (_, (a, ONES)) => self.sub(ZERO, a),
            (_, (a, Word::Constant(b))) if b.is_power_of_two() => {
                self.shift(Shift::Left, a, b.ilog2().into())
            }
            (_, (a @ Word::Vector(_), Word::Constant(b))) if (b - 1).is_power_of_two() => {
                self.op(v_lshl_add_u32, &[a, b.ilog2().into(), a])
            }
            (_, (a, b)) if self.width(a).max(self.width(b)) <= 24 => {
                self.either([s_mul_i32, v_mul_u32_u24], &[a, b])
            }
            (_, (a, b)) => self.either([s_mul_i32, v_mul_lo_u32], &[a, b]),
        }
    }

    pub fn mul_high(&mut self, a: Word, b: Word, signed: bool) -> Word {
        match signed {
            true => self.either([s_mul_hi_i32, v_mul_hi_i32], &[a, b]),
            false if self.width(a) + self.width(b) <= 32 => ZERO,
            false => self.either([s_mul_hi_u32, v_mul_hi_u32], &[a, b]),
        }
    }

    pub fn logic(&mut self, logic: Logic, a: Word, b: Word) -> Word {
        if let Some((a, b)) = constants(a, b) {
            return [a & b, a | b, a ^ b][logic as usize].into();
        }
        let (a, b) = ordered(a, b);
        let widths = [self.width(a), self.width(b)];
        let (result, width) = match (logic, b) {
            (Logic::And, ZERO) | (Logic::Or, ONES) => return b,
            (Logic::Or | Logic::Xor, ZERO) => return a,
            (Logic::And, Word::Constant(mask)) if mask.trailing_ones() == widths[1] => {
                return self.extend(a, widths[1], false);
            }
            (Logic::Xor, ONES) => return self.either([s_not_b32, v_not_b32], &[a]),
            (Logic::And, _) => (
                self.either([s_and_b32, v_and_b32], &[a, b]),
                widths[0].min(widths[1]),
            ),
            (Logic::Or, _) => (
                self.either([s_or_b32, v_or_b32], &[a, b]),
                widths[0].max(widths[1]),
            ),
            (Logic::Xor, _) => (
                self.either([s_xor_b32, v_xor_b32], &[a, b]),
                widths[0].max(widths[1]),
            ),
        };
        self.narrowed(result, width)
    }

    pub fn and(&mut self, a: Word, b: Word) -> Word {
        self.logic(Logic::And, a, b)
    }

    pub fn or(&mut self, a: Word, b: Word) -> Word {
        self.logic(Logic::Or, a, b)
    }

    pub fn xor(&mut self, a: Word, b: Word) -> Word {
        self.logic(Logic::Xor, a, b)
    }

    /// Only the low five bits of the amount count.
    pub fn shift(&mut self, shift: Shift, a: Word, amount: Word) -> Word {
        let known = amount.constant().map(|amount| amount % 32);
        match (a.constant(), known) {
            (Some(a), Some(by)) => {
                return [a << by, a >> by, (a as i32 >> by) as u32][shift as usize].into();
            }
            (Some(0), _) | (_, Some(0)) => return a,
            (_, Some(by)) if shift != Shift::Left && self.width(a) <= by => return ZERO,
            _ => {}
        }
        let result = match a.is_vector() || amount.is_vector() {
            true => self.op(
                [v_lshlrev_b32, v_lshrrev_b32, v_ashrrev_i32][shift as usize],
                &[amount, a],
            ),
            false => self.op(
                [s_lshl_b32, s_lshr_b32, s_ashr_i32][shift as usize],
                &[a, amount],
            ),
        };
        match (shift, known) {
            (Shift::Left, Some(by)) => self.narrowed(result, self.width(a) + by),
            (Shift::Right, Some(by)) => {
                self.note(result, Makeup::Shifted(a, by));
                self.narrowed(result, self.width(a) - by)
            }
            _ => result,
        }
    }

    /// The 32 bits of a pair from the position that the low five bits of `amount` give.
    pub fn funnel(&mut self, high: Word, low: Word, amount: Word) -> Word {
        match amount.constant().map(|amount| amount % 32) {
            Some(0) => low,
            Some(_) if high == ZERO => self.shift(Shift::Right, low, amount),
            Some(by) if low == ZERO => self.shift(Shift::Left, high, (32 - by).into()),
            _ if high.is_vector() || low.is_vector() || amount.is_vector() => self.op(
                v_alignbit_b32,
                &[
                    high,
                    low,
                    amount.constant().map_or(amount, |by| (by % 32).into()),
                ],
            ),
            _ => {
                let amount = self.and(amount, 31.into());
                self.alu(s_lshr_b64, &[Term::pair(low, high), amount.into()])
                    .low()
            }
        }
    }

    /// Fills all but the low `bits` bits with zeros or with the sign.
    pub fn extend(&mut self, word: Word, bits: u32, signed: bool) -> Word {
        if bits >= 32 || self.width(word) + u32::from(signed) <= bits {
            return word;
        }
        let mask = (1 << bits) - 1;
        if let Some(known) = word.constant() {
            return if signed {
                ((known << (32 - bits)) as i32 >> (32 - bits)) as u32
            } else {
                known & mask
            }
            .into();
        }
        let (source, start) = match self.makeup(word) {
            Some(Makeup::Shifted(source, start)) if start + bits <= 32 => (source, start),
            Some(Makeup::Signed(width)) if signed && width <= bits => return word,
            _ => (word, 0),
        };
        let result = match (start, signed, word.is_vector()) {
            (0, false, _) => self.either([s_and_b32, v_and_b32], &[source, mask.into()]),
            (_, _, true) => self.op(
                if signed { v_bfe_i32 } else { v_bfe_u32 },
                &[source, start.into(), bits.into()],
            ),
            (0, _, _) if bits == 8 || bits == 16 => self.op(
                if bits == 8 {
                    s_sext_i32_i8
                } else {
                    s_sext_i32_i16
                },
                &[source],
            ),
            _ => self.op(
                if signed { s_bfe_i32 } else { s_bfe_u32 },
                &[source, (bits << 16 | start).into()],
            ),
        };
        self.note(
            result,
            if signed {
                Makeup::Signed(bits)
            } else {
                Makeup::Field(source, start)
            },
        );
        self.narrowed(result, if signed { 32 } else { bits })
    }

    pub fn sign_of(&mut self, word: Word) -> Word {
        self.shift(Shift::SignedRight, word, 31.into())
    }

    pub fn extreme(&mut self, is_max: bool, signed: bool, a: Word, b: Word) -> Word {
        let ops = match (is_max, signed) {
            (false, false) => [s_min_u32, v_min_u32],
            (false, true) => [s_min_i32, v_min_i32],
            (true, false) => [s_max_u32, v_max_u32],
            (true, true) => [s_max_i32, v_max_i32],
        };
        self.either(ops, &[a, b])
    }

    pub fn abs(&mut self, word: Word) -> Word {
        if !word.is_vector() {
            return self.op(s_abs_i32, &[word]);
        }
        let negated = self.sub(ZERO, word);
        self.extreme(true, true, word, negated)
    }

    /// The set bits of a word, added to `sum`.
    pub fn count_ones(&mut self, word: Word, sum: Word) -> Word {
        if word.is_vector() {
            return self.op(v_bcnt_u32_b32, &[word, sum]);
        }
        let count = self.op(s_bcnt1_i32_b32, &[word]);
        self.add(count, sum)
    }

    /// The zeros at one end of one or two words. If they are all zero it is all ones.
    pub fn count_zeros(&mut self, words: &[Word], leading: bool) -> Word {
        let ops = if leading {
            [s_flbit_i32_b32, v_ffbh_u32]
        } else {
            [s_ff1_i32_b32, v_ffbl_b32]
        };
        let whole = Term::of(words);
        match words {
            [word] => self.either(ops, &[*word]),
            _ if !whole.is_vector() => self
                .alu(
                    if leading {
                        s_flbit_i32_b64
                    } else {
                        s_ff1_i32_b64
                    },
                    &[whole],
                )
                .low(),
            _ => {
                let [near, far] =
                    [leading, !leading].map(|high| self.either(ops, &[words[usize::from(high)]]));
                let far = self.or(far, 32.into());
                self.extreme(false, false, near, far)
            }
        }
    }
}
