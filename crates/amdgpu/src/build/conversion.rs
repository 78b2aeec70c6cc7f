//! Conversions between floats and integers. Each rounds once.

use super::{Builder, Shift, Term, Word, ZERO, request};
use ferrocast_gcn::Op::*;
use ferrocast_gcn::{Extra, Select, Unused};

impl Builder<'_> {
    pub fn extend_half(&mut self, half: Term) -> Term {
        let (word, is_high) = self.half(half.low(), false);
        let mut form = request(v_cvt_f32_f16);
        if !is_high || !word.is_vector() {
            return self.shared(v_cvt_f32_f16, half);
        }
        if self.chip.is_gfx11() {
            form.modifiers.op_sel = 1;
        } else {
            form = form.extra(Extra::Sdwa {
                dst: Select::Dword,
                unused: Unused::Pad,
                src: [Select::Word1, Select::Dword],
                sign_extend: 0,
            });
        }
        self.alu(
            form,
            &[Term {
                words: [word; 2],
                ..half
            }],
        )
    }

    /// To a `float` or a `double`.
    pub fn word_to_float(&mut self, word: Word, signed: bool, bits: u32) -> Term {
        match (bits, self.byte(word, 0)) {
            (32, (source, at)) if self.width(word) <= 8 => self
                .op(
                    [
                        v_cvt_f32_ubyte0,
                        v_cvt_f32_ubyte1,
                        v_cvt_f32_ubyte2,
                        v_cvt_f32_ubyte3,
                    ][usize::from(at)],
                    &[source],
                )
                .into(),
            (32, _) => self
                .op(if signed { v_cvt_f32_i32 } else { v_cvt_f32_u32 }, &[word])
                .into(),
            _ => self.alu(
                if signed { v_cvt_f64_i32 } else { v_cvt_f64_u32 },
                &[word.into()],
            ),
        }
    }

    pub fn pair_to_float(&mut self, mut number: Term, signed: bool, bits: u32) -> Term {
        if bits == 64 {
            let (high, low) = (
                self.word_to_float(number.high(), signed, 64),
                self.word_to_float(number.low(), false, 64),
            );
            let high = self.alu(v_ldexp_f64, &[high, 32.into()]);
            return self.alu(v_add_f64, &[high, low]);
        }
        let sign = if signed {
            self.sign_of(number.high())
        } else {
            ZERO
        };
        number = self.with_sign_wide(number, sign);
        // The leading 32 bits, with all the others folded into the last.
        let zeros = self.count_zeros(&[number.high()], true);
        let zeros = self.extreme(false, false, zeros, 32.into());
        let moved = self.shift_wide(Shift::Left, number, zeros);
        let sticky = self.extreme(false, false, moved.low(), 1.into());
        let (top, exponent) = (self.or(moved.high(), sticky), self.sub(32.into(), zeros));
        let rounded = self.word_to_float(top, false, 32);
        let magnitude = self.alu(v_ldexp_f32, &[rounded, exponent.into()]);
        if signed {
            self.copy_sign(magnitude.low(), sign, 32).into()
        } else {
            magnitude
        }
    }

    /// Saturates, and gives zero for a NaN.
    pub fn float_to_word(&mut self, float: Term, bits: u32, signed: bool) -> Word {
        let ops = if signed {
            [v_cvt_i32_f32, v_cvt_i32_f64]
        } else {
            [v_cvt_u32_f32, v_cvt_u32_f64]
        };
        self.alu(ops[usize::from(bits == 64)], &[float]).low()
    }

    pub fn float_to_pair(&mut self, float: Term, bits: u32, signed: bool) -> Term {
        let number = |value: f64| {
            if bits == 64 {
                Term::from(value)
            } else {
                (value as f32).into()
            }
        };
        let whole = self.float([v_trunc_f16, v_trunc_f32, v_trunc_f64], bits, &[float]);
        // A `float` has too few bits for the low half of a negative number.
        let by_magnitude = signed && bits == 32;
        let value = if by_magnitude {
            whole.magnitude()
        } else {
            whole
        };
        let high = self.float(
            [v_mul_f16, v_mul_f32, v_mul_f64],
            bits,
            &[value, number(2f64.powi(-32))],
        );
        let high = self.float([v_floor_f16, v_floor_f32, v_floor_f64], bits, &[high]);
        let low = self.fma(bits, high, number(-2f64.powi(32)), value);
        let result = Term::pair(
            self.float_to_word(low, bits, false),
            self.float_to_word(high, bits, signed && !by_magnitude),
        );
        let sign = if by_magnitude {
            self.sign_of(whole.low())
        } else {
            ZERO
        };
        self.with_sign_wide(result, sign)
    }
}
