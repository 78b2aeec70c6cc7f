//! The `cvt` instruction.

use crate::float::FloatMode;
use crate::ieee::{Format, Rounding};
use crate::types::{Type, mask};

#[derive(Clone, Copy)]
pub struct Conversion {
    pub from: Type,
    pub mode: FloatMode,
    /// Round to a whole number (`.rni` and its kin).
    pub integral: bool,
    /// `.satfinite`
    pub finite: bool,
}

impl Conversion {
    /// When two scalars make a packed pair, the first becomes the upper half.
    pub fn evaluate(self, to: Type, a: u64, b: u64) -> u64 {
        let lanes = match (to.lanes, self.from.lanes) {
            (1, _) => return self.scalar(to, a),
            (_, 1) => [b, a],
            _ => [a, a >> self.from.bits],
        };
        let [low, high] = lanes.map(|lane| self.scalar(to, lane) & mask(to.bits));
        high << to.bits | low
    }

    fn scalar(self, to: Type, bits: u64) -> u64 {
        let Some(from) = self.from.format() else {
            let value = self.from.value(bits);
            return match to.format() {
                None if self.mode.saturate => to.clamp(value),
                None => to.value(value as u64) as u64,
                Some(format) => {
                    let digits = value.unsigned_abs() as u64;
                    self.finish(
                        format,
                        format.round_scaled(value < 0, digits, 0, self.mode.rounding),
                    )
                }
            };
        };
        let bits = bits & mask(self.from.bits);
        let flush = self.mode.flush && from == Format::Single;
        let value = from.value(if flush { from.flush(bits) } else { bits });
        let value = match self.mode.rounding {
            _ if !self.integral => value,
            Rounding::Even => value.round_ties_even(),
            Rounding::Away => value.round(),
            Rounding::Zero => value.trunc(),
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
        };
        match to.format() {
            Some(format) if self.finite && !value.is_nan() => {
                let largest = format.value(format.largest());
                self.finish(
                    format,
                    format.round(value.clamp(-largest, largest), self.mode.rounding),
                )
            }
            Some(format) => self.finish(format, format.round(value, self.mode.rounding)),
            // Only conversions that involve no 64-bit type turn NaN into zero.
            None if value.is_nan() && (from == Format::Double || to.bits == 64) => {
                to.value(1 << (to.bits - 1)) as u64
            }
            None => to.clamp(value as i128),
        }
    }

    fn finish(self, format: Format, bits: u64) -> u64 {
        let flush = self.mode.flush && format == Format::Single;
        FloatMode { flush, ..self.mode }.finish(format, bits)
    }
}
