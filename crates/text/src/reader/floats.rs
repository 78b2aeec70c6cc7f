//! Floating-point literals, in the spellings of every LLVM release.

use ferrocast_ir::FloatFormat;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, ppc};

/// Why a literal was refused.
pub(super) type Refusal = &'static str;

const MALFORMED: Refusal = "expected a floating-point number";
const OTHER_TYPE: Refusal = "this number is spelled for another floating-point type";

/// The bits of the literal `text`. A decimal is rounded once, to nearest; bits must fit exactly.
pub(super) fn parse(text: &str, format: FloatFormat) -> Result<u128, Refusal> {
    if let Some(digits) = text.strip_prefix("f0x") {
        return if digits.len() as u32 * 4 == format.bits() {
            hexadecimal(digits)
        } else {
            Err(OTHER_TYPE)
        };
    }
    if let Some(digits) = text
        .strip_prefix("0x")
        .filter(|digits| !digits.contains(['.', 'p', 'P']))
    {
        return bit_pattern(digits, format);
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_number =
        unsigned.starts_with(|first: char| first.is_ascii_digit()) && unsigned.contains('.');
    if !is_number && unsigned != "inf" {
        return Err(MALFORMED);
    }
    match format {
        _ if unsigned.starts_with("0x") => in_software(text, format),
        FloatFormat::Single => text
            .parse::<f32>()
            .map(|value| value.to_bits().into())
            .or(Err(MALFORMED)),
        FloatFormat::Double => text
            .parse::<f64>()
            .map(|value| value.to_bits().into())
            .or(Err(MALFORMED)),
        _ => in_software(text, format),
    }
}

fn in_software(text: &str, format: FloatFormat) -> Result<u128, Refusal> {
    fn bits<F: Float>(text: &str) -> Result<u128, Refusal> {
        match text {
            "+inf" => Ok(F::INFINITY.to_bits()),
            _ => text.parse::<F>().map(F::to_bits).or(Err(MALFORMED)),
        }
    }
    match format {
        FloatFormat::Half => bits::<Half>(text),
        FloatFormat::BFloat => bits::<BFloat>(text),
        FloatFormat::Single => bits::<Single>(text),
        FloatFormat::Double => bits::<Double>(text),
        FloatFormat::X87 => bits::<X87DoubleExtended>(text),
        FloatFormat::Quad => bits::<Quad>(text),
        FloatFormat::DoubleDouble => bits::<ppc::DoubleDouble>(text),
    }
}

/// The bits of a NaN: `payload` lies below the quiet bit.
pub(super) fn nan(
    format: FloatFormat,
    negative: bool,
    quiet: bool,
    payload: u128,
) -> Result<u128, Refusal> {
    let format = if format == FloatFormat::DoubleDouble {
        FloatFormat::Double
    } else {
        format
    };
    let (quiet_bit, sign_bit) = (1 << (format.precision() - 2), 1u128 << (format.bits() - 1));
    if payload >= quiet_bit || !quiet && payload == 0 {
        return Err("this NaN's payload does not fit its type");
    }
    let exponent = sign_bit - 2 * quiet_bit;
    Ok(
        if negative { sign_bit } else { 0 }
            | exponent
            | if quiet { quiet_bit } else { 0 }
            | payload,
    )
}

pub(super) fn hexadecimal(digits: &str) -> Result<u128, Refusal> {
    u128::from_str_radix(digits, 16)
        .ok()
        .filter(|_| !digits.starts_with('+'))
        .ok_or(MALFORMED)
}

fn bit_pattern(digits: &str, format: FloatFormat) -> Result<u128, Refusal> {
    let spelled = match digits.as_bytes().first() {
        Some(b'H') => FloatFormat::Half,
        Some(b'R') => FloatFormat::BFloat,
        Some(b'K') => FloatFormat::X87,
        Some(b'L') => FloatFormat::Quad,
        Some(b'M') => FloatFormat::DoubleDouble,
        _ => {
            return narrow(
                u64::try_from(hexadecimal(digits)?).or(Err(MALFORMED))?,
                format,
            );
        }
    };
    let digits = &digits[1..];
    if spelled != format {
        return Err(OTHER_TYPE);
    }
    // The long forms come in two pieces, and a short second piece is not padded on its right.
    let pieces = |first: usize| {
        let (head, tail) = digits.split_at(first.min(digits.len()));
        Ok::<_, Refusal>((
            hexadecimal(head)?,
            if tail.is_empty() {
                0
            } else {
                hexadecimal(tail)?
            },
        ))
    };
    match format {
        _ if format.bits() == 16 => hexadecimal(digits).and_then(|bits| {
            if bits >> 16 == 0 {
                Ok(bits)
            } else {
                Err(MALFORMED)
            }
        }),
        _ if digits.len() as u32 * 4 > format.bits() => Err(MALFORMED),
        FloatFormat::X87 => pieces(4).map(|(high, low)| high << 64 | low),
        _ if digits.len() < 16 => hexadecimal(digits).map(|high| high << 64),
        _ => pieces(16).map(|(low, high)| high << 64 | low),
    }
}

/// The value of the double with these bits in `format`, which must hold it exactly.
fn narrow(double: u64, format: FloatFormat) -> Result<u128, Refusal> {
    const INEXACT: Refusal = "this number cannot be held exactly by its type";
    fn convert<F: Float>(double: u64) -> Result<u128, Refusal>
    where
        Double: FloatConvert<F>,
    {
        let mut loses = false;
        let value: F = Double::from_bits(double.into()).convert(&mut loses).value;
        if loses {
            Err(INEXACT)
        } else {
            Ok(value.to_bits())
        }
    }
    let value = f64::from_bits(double);
    match format {
        FloatFormat::Double => Ok(double.into()),
        FloatFormat::X87 | FloatFormat::Quad | FloatFormat::DoubleDouble => Err(OTHER_TYPE),
        // Conversion would quiet a signalling NaN.
        _ if value.is_nan() => {
            let (payload, dropped) = (double & ((1 << 51) - 1), 53 - format.precision());
            if payload.trailing_zeros() < dropped {
                return Err(INEXACT);
            }
            nan(
                format,
                value.is_sign_negative(),
                double >> 51 & 1 == 1,
                (payload >> dropped).into(),
            )
        }
        FloatFormat::Single if f64::from(value as f32) == value => {
            Ok((value as f32).to_bits().into())
        }
        FloatFormat::Single => Err(INEXACT),
        FloatFormat::Half => convert::<Half>(double),
        FloatFormat::BFloat => convert::<BFloat>(double),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_and_new_spellings_agree() {
        let single = |text| parse(text, FloatFormat::Single);
        assert_eq!(single("f0x3FB8AA3B"), single("0x3FF7154760000000"));
        assert_eq!(single("-inf"), single("0xFFF0000000000000"));
        assert_eq!(single("0x1.8p1"), single("3.000000e+00"));
        assert_eq!(parse("+inf", FloatFormat::Half), Ok(0x7c00));
        assert_eq!(
            parse("1.5", FloatFormat::BFloat),
            parse("0xR3FC0", FloatFormat::BFloat)
        );
    }

    #[test]
    fn a_signalling_nan_stays_signalling() {
        assert_eq!(
            parse("0x7FF4000000000000", FloatFormat::Single),
            Ok(0x7fa0_0000)
        );
    }

    #[test]
    fn bits_that_do_not_fit_are_refused() {
        assert!(parse("0x3FB999999999999A", FloatFormat::Single).is_err());
        assert!(parse("f0x3C00", FloatFormat::Single).is_err());
        assert!(parse("1", FloatFormat::Double).is_err());
    }
}
