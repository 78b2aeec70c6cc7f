//! PTX's fundamental types and state spaces.

use crate::ieee::{Format, Rounding};
use crate::lex::Literal;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

/// `lanes` values of `bits` bits each, packed into one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    pub lanes: u32,
}

pub fn mask(bits: u32) -> u64 {
    if bits >= 64 {
        u64::MAX
    } else {
        (1 << bits) - 1
    }
}

impl Type {
    pub const PRED: Self = Self::scalar(Kind::Predicate, 1);
    pub const B32: Self = Self::scalar(Kind::Bits, 32);
    pub const B64: Self = Self::scalar(Kind::Bits, 64);

    pub const fn scalar(kind: Kind, bits: u32) -> Self {
        Self {
            kind,
            bits,
            lanes: 1,
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (name, lanes) = name.strip_suffix("x2").map_or((name, 1), |name| (name, 2));
        let (kind, bits) = match name {
            "pred" => (Kind::Predicate, 1),
            "f16" => (Kind::Float(Format::Half), 16),
            "bf16" => (Kind::Float(Format::BFloat), 16),
            "f32" => (Kind::Float(Format::Single), 32),
            "tf32" => (Kind::Float(Format::Tensor), 32),
            "f64" => (Kind::Float(Format::Double), 64),
            "e4m3" => (Kind::Float(Format::E4M3), 8),
            "e5m2" => (Kind::Float(Format::E5M2), 8),
            _ => match name.split_at_checked(1)? {
                (letter @ ("b" | "u" | "s"), bits @ ("8" | "16" | "32" | "64")) => {
                    let kind = match letter {
                        "b" => Kind::Bits,
                        "u" => Kind::Unsigned,
                        _ => Kind::Signed,
                    };
                    (kind, bits.parse().ok()?)
                }
                _ => return None,
            },
        };
        (bits * lanes <= 64).then_some(Self { kind, bits, lanes })
    }

    pub fn width(self) -> u32 {
        self.bits * self.lanes
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.width() / 8)
    }

    pub fn format(self) -> Option<Format> {
        match self.kind {
            Kind::Float(format) => Some(format),
            _ => None,
        }
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    /// The number that the low lane of a register stands for.
    pub fn value(self, register: u64) -> i128 {
        let unused = 64 - self.bits;
        match self.kind {
            Kind::Signed => i128::from((register << unused) as i64 >> unused),
            _ => i128::from(register << unused >> unused),
        }
    }

    pub fn clamp(self, value: i128) -> u64 {
        let span = 1i128 << self.bits;
        let low = if self.is_signed() { -span / 2 } else { 0 };
        value.clamp(low, low + span - 1) as u64
    }

    /// Applies `operation` to each lane of the inputs and packs the results.
    pub fn map<const N: usize>(
        self,
        inputs: [u64; N],
        mut operation: impl FnMut([u64; N]) -> u64,
    ) -> u64 {
        let lane = mask(self.bits);
        (0..self.lanes).fold(0, |packed, index| {
            let shift = index * self.bits;
            packed | (operation(inputs.map(|input| input >> shift & lane)) & lane) << shift
        })
    }

    /// The bits of a literal that stands where this type is expected.
    pub fn encode(self, literal: Literal) -> Result<u64> {
        let convert = |from: Format, bits, to: Format| to.round(from.value(bits), Rounding::Even);
        Ok(match (literal, self.kind, self.width()) {
            (Literal::Integer(value), Kind::Predicate, _) => u64::from(value != 0),
            (Literal::Integer(value), Kind::Bits | Kind::Unsigned | Kind::Signed, _) => value,
            (Literal::Single(bits), Kind::Bits | Kind::Float(Format::Single), 32) => bits.into(),
            (Literal::Double(bits), Kind::Bits | Kind::Float(Format::Double), 64) => bits,
            (Literal::Single(bits), Kind::Float(Format::Double), _) => {
                convert(Format::Single, bits.into(), Format::Double)
            }
            (Literal::Double(bits), Kind::Float(Format::Single), 32) => {
                convert(Format::Double, bits, Format::Single)
            }
            _ => {
                return Err(Error::unreadable(
                    "a literal does not suit its operand's type",
                ));
            }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Const,
    /// A kernel's parameters. Those of device functions and calls live in local memory.
    Param,
}

impl Space {
    pub const NAMES: [(&str, Self); 9] = [
        ("global", Self::Global),
        ("shared", Self::Shared),
        ("shared::cta", Self::Shared),
        ("shared::cluster", Self::Shared),
        ("local", Self::Local),
        ("const", Self::Const),
        ("param", Self::Param),
        ("param::entry", Self::Param),
        ("param::func", Self::Param),
    ];
}
