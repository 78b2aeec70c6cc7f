//! Float formats, and correctly rounded arithmetic in every rounding mode.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    E4M3,
    E5M2,
    Half,
    BFloat,
    /// `tf32`: a single with its low 13 bits unused.
    Tensor,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Even,
    Away,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add,
    Multiply,
    Divide,
    Fused,
}

impl Format {
    /// The widths of the exponent, the fraction and the unused low bits.
    pub fn fields(self) -> (u32, u32, u32) {
        match self {
            Self::E4M3 => (4, 3, 0),
            Self::E5M2 => (5, 2, 0),
            Self::Half => (5, 10, 0),
            Self::BFloat => (8, 7, 0),
            Self::Tensor => (8, 10, 13),
            Self::Single => (8, 23, 0),
            Self::Double => (11, 52, 0),
        }
    }

    pub fn sign(self) -> u64 {
        let (exponent, fraction, unused) = self.fields();
        1 << (exponent + fraction + unused)
    }

    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub fn largest(self) -> u64 {
        let (exponent, fraction, unused) = self.fields();
        match self {
            // This format has no infinities, and only one NaN of each sign.
            Self::E4M3 => 0x7e,
            _ => ((((1 << exponent) - 1) << fraction) - 1) << unused,
        }
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        let (_, fraction, unused) = self.fields();
        (1..1 << (fraction + unused)).contains(&(bits & self.nan()))
    }

    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) {
            bits & self.sign()
        } else {
            bits
        }
    }

    /// The exact value of `bits`.
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Double => return f64::from_bits(bits),
            Self::Single => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let (exponent, fraction, unused) = self.fields();
        let magnitude = (bits & self.nan()) >> unused;
        let (biased, digits) = (
            (magnitude >> fraction) as i32,
            magnitude & ((1 << fraction) - 1),
        );
        let value = if magnitude > self.largest() >> unused {
            if digits == 0 { f64::INFINITY } else { f64::NAN }
        } else {
            let leading = u64::from(biased != 0) << fraction;
            let scale = biased.max(1) - ((1 << (exponent - 1)) - 1) - fraction as i32;
            (leading | digits) as f64 * f64::from_bits(((scale + 1023) as u64) << 52)
        };
        if bits & self.sign() == 0 {
            value
        } else {
            -value
        }
    }

    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            _ if value.is_nan() => return self.nan(),
            (Self::Double, _) => return value.to_bits(),
            (Self::Single, Rounding::Even) => return (value as f32).to_bits().into(),
            _ => {}
        }
        let negative = value.is_sign_negative();
        if value.is_infinite() {
            return self.round_scaled(negative, 1, 2000, Rounding::Even);
        }
        let biased = (value.to_bits() >> 52 & 0x7ff) as i32;
        let digits = value.to_bits() & ((1 << 52) - 1) | u64::from(biased != 0) << 52;
        self.round_scaled(negative, digits, biased.max(1) - 1075, rounding)
    }

    /// Rounds `digits * 2^scale`.
    pub fn round_scaled(self, negative: bool, digits: u64, scale: i32, rounding: Rounding) -> u64 {
        let (exponent, fraction, unused) = self.fields();
        let sign = if negative { self.sign() } else { 0 };
        let Some(top) = digits.checked_ilog2() else {
            return sign;
        };
        let lowest = 2 - (1 << (exponent - 1));
        let power = (top as i32 + scale).max(lowest);
        let dropped = (power - fraction as i32 - scale + 64).min(127 + 64);
        let wide = u128::from(digits) << 64;
        let (kept, rest, half) = match dropped {
            128.. => (0, u128::from(digits), 1u128 << (dropped - 65)),
            _ => (
                wide >> dropped,
                wide & ((1 << dropped) - 1),
                1 << (dropped - 1),
            ),
        };
        let outward = rounding
            == if negative {
                Rounding::Down
            } else {
                Rounding::Up
            };
        let up = match rounding {
            Rounding::Even => rest > half || (rest == half && kept & 1 == 1),
            Rounding::Away => rest >= half,
            _ => outward && rest != 0,
        };
        // The leading digit, and any carry out of the fraction, add to the exponent field.
        let magnitude = (((power - lowest) as u128) << fraction) + kept + u128::from(up);
        let overflows = outward || matches!(rounding, Rounding::Even | Rounding::Away);
        let limit = (self.largest() >> unused) + u64::from(overflows);
        sign | (magnitude.min(limit.into()) as u64) << unused
    }

    pub fn compute(self, operation: Arithmetic, inputs: [u64; 3], rounding: Rounding) -> u64 {
        macro_rules! on_host {
            ($float:ty) => {{
                let [a, b, c] = inputs.map(|bits| <$float>::from_bits(bits as _));
                let result = match operation {
                    Arithmetic::Add => a + b,
                    Arithmetic::Multiply => a * b,
                    Arithmetic::Divide => a / b,
                    Arithmetic::Fused => a.mul_add(b, c),
                };
                result.to_bits() as u64
            }};
        }
        let bits = match (self, rounding) {
            (Self::Single, Rounding::Even) => on_host!(f32),
            (Self::Double, Rounding::Even) => on_host!(f64),
            (Self::Half, _) => in_software::<Half>(operation, inputs, rounding),
            (Self::BFloat, _) => in_software::<BFloat>(operation, inputs, rounding),
            (Self::Single, _) => in_software::<Single>(operation, inputs, rounding),
            (Self::Double, _) => in_software::<Double>(operation, inputs, rounding),
            _ => unreachable!("the decoder admits no arithmetic on storage formats"),
        };
        if self.value(bits).is_nan() {
            self.nan()
        } else {
            bits
        }
    }

    pub fn square_root(self, bits: u64, rounding: Rounding) -> u64 {
        let value = self.value(bits);
        let nearest = self.round(value.sqrt(), Rounding::Even);
        if rounding == Rounding::Even || !(value > 0.0 && value.is_finite()) {
            return nearest;
        }
        // A quad holds the square of a double exactly.
        let quad = |x: f64| -> Quad {
            Double::from_bits(x.to_bits().into())
                .convert(&mut false)
                .value
        };
        let root = quad(self.value(nearest));
        let square = (root * root).value;
        match rounding {
            Rounding::Up => nearest + u64::from(square < quad(value)),
            _ => nearest - u64::from(square > quad(value)),
        }
    }
}

fn in_software<F: Float>(operation: Arithmetic, inputs: [u64; 3], rounding: Rounding) -> u64 {
    let [a, b, c] = inputs.map(|bits| F::from_bits(bits.into()));
    let round = match rounding {
        Rounding::Even => Round::NearestTiesToEven,
        Rounding::Away => Round::NearestTiesToAway,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    };
    let result = match operation {
        Arithmetic::Add => a.add_r(b, round),
        Arithmetic::Multiply => a.mul_r(b, round),
        Arithmetic::Divide => a.div_r(b, round),
        Arithmetic::Fused => a.mul_add_r(b, c, round),
    };
    result.value.to_bits() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_apfloat() {
        let mut state = 1u64;
        for _ in 0..20_000 {
            state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            // Few set digits make ties common; the exponents span half's range and beyond.
            let digits = state >> 12 & !((1 << (state >> 5 & 63).min(51)) - 1);
            let bits = state & 1 << 63 | (983 + (state >> 20) % 60) << 52 | digits;
            for (ours, theirs) in [
                (Rounding::Even, Round::NearestTiesToEven),
                (Rounding::Away, Round::NearestTiesToAway),
                (Rounding::Zero, Round::TowardZero),
                (Rounding::Down, Round::TowardNegative),
                (Rounding::Up, Round::TowardPositive),
            ] {
                let half: Half = Double::from_bits(bits.into())
                    .convert_r(theirs, &mut false)
                    .value;
                let rounded = Format::Half.round(f64::from_bits(bits), ours);
                assert_eq!(u128::from(rounded), half.to_bits(), "{bits:x} {ours:?}");
                assert_eq!(
                    Format::Half.round(Format::Half.value(rounded), ours),
                    rounded
                );
            }
        }
    }
}
