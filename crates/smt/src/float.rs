//! IEEE 754 operations on bit patterns.

use crate::term::mask;
use crate::{Term, UBig};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Format {
    Half,
    BFloat,
    Single,
    Double,
    Quad,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Up,
    Down,
    TowardZero,
}

/// Results round to nearest, ties to even. Integers have at most 128 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatOp {
    Add,
    Mul,
    Div,
    /// C's `fmod`. Solvers are told only that it is a function.
    Rem,
    Fma,
    /// Not of [`Format::Quad`].
    Sqrt,
    Integral(Rounding),
    Convert(Format),
    FromInteger {
        signed: bool,
    },
    /// Rounds toward zero. The result means nothing if it does not fit.
    ToInteger {
        signed: bool,
        width: u32,
    },
}

impl FloatOp {
    pub(crate) fn width(self, format: Format) -> u32 {
        match self {
            Self::Convert(to) => to.width(),
            Self::ToInteger { width, .. } => width,
            _ => format.width(),
        }
    }
}

impl Format {
    pub fn width(self) -> u32 {
        self.exponent_bits() + self.precision()
    }

    pub fn exponent_bits(self) -> u32 {
        [5, 8, 8, 11, 15][self as usize]
    }

    /// With the hidden bit.
    pub fn precision(self) -> u32 {
        [11, 8, 24, 53, 113][self as usize]
    }

    pub fn infinity(self) -> Term {
        let exponent = mask(self.exponent_bits());
        Term::constant(self.width(), exponent << (self.precision() as usize - 1))
    }

    pub fn nan(self) -> Term {
        self.infinity() | Term::bit_at(self.width(), self.precision() - 2)
    }
}

macro_rules! in_format {
    ($format:expr, $function:ident $arguments:tt) => {
        match $format {
            Format::Half => $function::<Half> $arguments,
            Format::BFloat => $function::<BFloat> $arguments,
            Format::Single => $function::<Single> $arguments,
            Format::Double => $function::<Double> $arguments,
            Format::Quad => $function::<Quad> $arguments,
        }
    };
}

fn bits_of<F: Float>(value: F) -> u128 {
    if value.is_nan() { F::NAN } else { value }.to_bits()
}

fn narrowed<F: Float>(value: Quad) -> u128
where
    Quad: FloatConvert<F>,
{
    bits_of::<F>(value.convert(&mut false).value)
}

fn compute_in<F: FloatConvert<Quad> + FloatConvert<Double>>(
    op: FloatOp,
    operands: &[(&UBig, u32)],
) -> u128
where
    Double: FloatConvert<F>,
{
    let bits = |at: usize| u128::try_from(operands[at].0).expect("at most 128 bits");
    let at = |at: usize| F::from_bits(bits(at));
    let result = match op {
        FloatOp::Add => at(0) + at(1),
        FloatOp::Mul => at(0) * at(1),
        FloatOp::Div => at(0) / at(1),
        FloatOp::Rem => at(0).c_fmod(at(1)),
        FloatOp::Fma => at(0).mul_add(at(1), at(2)),
        // A double has enough digits that rounding its root again does no harm.
        FloatOp::Sqrt => {
            let wide: Double = at(0).convert(&mut false).value;
            let root = f64::from_bits(wide.to_bits() as u64).sqrt();
            Double::from_bits(root.to_bits().into()).convert(&mut false)
        }
        FloatOp::Integral(rounding) => at(0).round_to_integral(match rounding {
            Rounding::NearestEven => Round::NearestTiesToEven,
            Rounding::NearestAway => Round::NearestTiesToAway,
            Rounding::Up => Round::TowardPositive,
            Rounding::Down => Round::TowardNegative,
            Rounding::TowardZero => Round::TowardZero,
        }),
        FloatOp::Convert(to) => return in_format!(to, narrowed(at(0).convert(&mut false).value)),
        FloatOp::FromInteger { signed: false } => F::from_u128(bits(0)),
        FloatOp::FromInteger { signed: true } => {
            let spare = 128 - operands[0].1;
            F::from_i128((bits(0) << spare) as i128 >> spare)
        }
        FloatOp::ToInteger { signed: true, .. } => return at(0).to_i128(128).value as u128,
        FloatOp::ToInteger { signed: false, .. } => return at(0).to_u128(128).value,
    };
    bits_of(result.value)
}

pub(crate) fn compute(op: FloatOp, format: Format, operands: &[(&UBig, u32)]) -> UBig {
    in_format!(format, compute_in(op, operands)).into()
}
