//! Floating-point intrinsics on one lane.

use crate::float::{self, Extreme, NEAREST};
use crate::integer::fits_signed;
use crate::{Datum, Interpreter, Result, Scalar, State, unsupported};
use ferrocast_ir::{FloatFormat, Intrinsic, Op, Type};
use rustc_apfloat::{Float, Round as Rounding};

/// A function that the IR does not define to the last bit, computed on the host in double precision.
pub fn approximate(
    format: FloatFormat,
    value: &Scalar,
    function: impl Fn(f64) -> f64,
) -> Result<Scalar> {
    if format.bits() > 64 {
        return unsupported("transcendental functions beyond double precision");
    }
    Ok(float::from_host(format, function(float::to_host(format, value))).depending_on(value))
}

fn transcendental(intrinsic: Intrinsic) -> Option<fn(f64) -> f64> {
    Some(match intrinsic {
        Intrinsic::Sin => libm::sin,
        Intrinsic::Cos => libm::cos,
        Intrinsic::Tan => libm::tan,
        Intrinsic::Tanh => libm::tanh,
        Intrinsic::Exp => libm::exp,
        Intrinsic::Exp2 => libm::exp2,
        Intrinsic::Exp10 => libm::exp10,
        Intrinsic::Log => libm::log,
        Intrinsic::Log2 => libm::log2,
        Intrinsic::Log10 => libm::log10,
        _ => return None,
    })
}

/// The fraction and exponent of `llvm.frexp`.
pub fn split_exponent(format: FloatFormat, value: &Scalar, width: u32) -> [Scalar; 2] {
    let (exact, mut exponent) = (float::widen(format, value), 0);
    let fraction = float::narrow(format, exact.frexp(&mut exponent), NEAREST);
    let exponent = match exact.is_finite() {
        true => Scalar::wrapped(exponent.into(), width),
        false => Scalar::new(0).with_state(State::Chosen),
    };
    [fraction, exponent].map(|part| part.depending_on(value))
}

impl Interpreter<'_> {
    pub(crate) fn float_intrinsic(
        &self,
        intrinsic: Intrinsic,
        ty: Type,
        operands: &[Datum],
        lane: usize,
    ) -> Result<Scalar> {
        use Intrinsic::*;
        let format = self.format(operands[0].ty)?;
        let last = &operands[operands.len() - 1];
        let (a, b) = (operands[0].lane(lane), last.lane(lane));
        let power =
            || crate::integer::saturate(b.signed(self.width(last.ty)), true, 32).low() as i32;
        Ok(match intrinsic {
            FAbs => float::with_sign(format, a, false),
            CopySign => {
                let result =
                    float::with_sign(format, a, float::is_negative(format, b)).depending_on(b);
                let is_open = matches!(b.state, State::Nan(_)) && result.state == State::Defined;
                if is_open {
                    result.with_state(State::Chosen)
                } else {
                    result
                }
            }
            Sqrt => float::square_root(format, a, NEAREST),
            Fma | FMulAdd => float::fused(format, [a, operands[1].lane(lane), b], NEAREST),
            MinNum | MaxNum => float::extreme(Extreme::Num, intrinsic == MaxNum, format, a, b),
            Minimum | Maximum => {
                float::extreme(Extreme::KeepNan, intrinsic == Maximum, format, a, b)
            }
            MinimumNum | MaximumNum => {
                float::extreme(Extreme::SkipNan, intrinsic == MaximumNum, format, a, b)
            }
            Floor => float::to_integral(format, a, Rounding::TowardNegative),
            Ceil => float::to_integral(format, a, Rounding::TowardPositive),
            Trunc => float::to_integral(format, a, Rounding::TowardZero),
            Rint | NearbyInt | RoundEven => float::to_integral(format, a, NEAREST),
            Round => float::to_integral(format, a, Rounding::NearestTiesToAway),
            LRound | LLRound | LRint | LLRint => {
                let round = if matches!(intrinsic, LRint | LLRint) {
                    NEAREST
                } else {
                    Rounding::NearestTiesToAway
                };
                let whole = float::to_integer(format, a, round)
                    .filter(|whole| fits_signed(whole, self.width(ty)));
                let unspecified = Scalar::new(0).with_state(State::Chosen);
                whole
                    .map_or(unspecified, |whole| Scalar::wrapped(whole, self.width(ty)))
                    .depending_on(a)
            }
            FpToSiSat | FpToUiSat => float::to_saturated(
                format,
                a,
                Rounding::TowardZero,
                intrinsic == FpToSiSat,
                self.width(ty),
            ),
            Canonicalize => {
                float::arithmetic(Op::FMul, format, a, &float::from_host(format, 1.0), NEAREST)
            }
            Ldexp => float::scale(format, a, power()).depending_on(b),
            IsFpClass => Scalar::new(float::class(format, a) & b.low() as u32 != 0).depending_on(a),
            Pow => {
                approximate(format, a, |x| libm::pow(x, float::to_host(format, b)))?.depending_on(b)
            }
            PowI => approximate(format, a, |x| x.powi(power()))?.depending_on(b),
            _ => match transcendental(intrinsic) {
                Some(function) => approximate(format, a, function)?,
                None => return unsupported(format!("`llvm.{}` on this type", intrinsic.name())),
            },
        })
    }
}
