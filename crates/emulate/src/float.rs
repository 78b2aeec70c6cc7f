//! Floating-point arithmetic, comparisons, and the arithmetic of atomics.

use crate::ieee::{Arithmetic, Format, Rounding};
use crate::instruction::{AtomicOp, Comparison};
use crate::types::{Type, mask};
use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Finite,
    Infinite,
    Number,
    NotANumber,
    Normal,
    Subnormal,
}

#[derive(Clone, Copy)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Fused,
    Divide,
    Reciprocal,
    SquareRoot,
    Abs,
    Negate,
    CopySign,
    Min {
        keep_nan: bool,
    },
    Max {
        keep_nan: bool,
    },
    Test(Class),
    /// The hardware's approximations are not published, so these are computed in double precision
    /// and rounded, exactly as the interpreter does.
    Approximate(fn(f64) -> f64),
}

#[derive(Clone, Copy)]
pub struct FloatMode {
    pub rounding: Rounding,
    pub flush: bool,
    pub saturate: bool,
    pub relu: bool,
}

impl FloatMode {
    /// Applies the modifiers that act on a rounded result.
    pub fn finish(self, format: Format, mut bits: u64) -> u64 {
        if self.flush {
            bits = format.flush(bits);
        }
        if !self.saturate && !self.relu {
            return bits;
        }
        match format.value(bits) {
            value if value <= 0.0 || (self.saturate && value.is_nan()) => 0,
            value if self.saturate && value > 1.0 => format.round(1.0, Rounding::Even),
            _ => bits,
        }
    }
}

pub fn evaluate(op: FloatOp, mode: FloatMode, ty: Type, inputs: [u64; 3]) -> u64 {
    let format = ty.format().expect("the decoder checks the type");
    ty.map(inputs, |inputs| {
        let [a, b, c] = if mode.flush {
            inputs.map(|bits| format.flush(bits))
        } else {
            inputs
        };
        let sign = format.sign();
        let compute = |operation, a, b| format.compute(operation, [a, b, c], mode.rounding);
        let bits = match op {
            FloatOp::Add => compute(Arithmetic::Add, a, b),
            FloatOp::Subtract => compute(Arithmetic::Add, a, b ^ sign),
            FloatOp::Multiply => compute(Arithmetic::Multiply, a, b),
            FloatOp::Fused => compute(Arithmetic::Fused, a, b),
            FloatOp::Divide => compute(Arithmetic::Divide, a, b),
            FloatOp::Reciprocal => {
                compute(Arithmetic::Divide, format.round(1.0, Rounding::Even), a)
            }
            FloatOp::SquareRoot => format.square_root(a, mode.rounding),
            // The manual leaves open which NaN these give, and an H100 does not keep the bits.
            FloatOp::Abs | FloatOp::Negate if format.value(a).is_nan() => format.nan(),
            FloatOp::Abs => a & !sign,
            FloatOp::Negate => a ^ sign,
            FloatOp::CopySign => a & sign | b & !sign,
            FloatOp::Min { keep_nan } => extreme(format, a, b, Ordering::Less, keep_nan),
            FloatOp::Max { keep_nan } => extreme(format, a, b, Ordering::Greater, keep_nan),
            FloatOp::Test(class) => is_in(class, format, a).into(),
            FloatOp::Approximate(function) => {
                format.round(function(format.value(a)), Rounding::Even)
            }
        };
        mode.finish(format, bits)
    })
}

fn extreme(format: Format, a: u64, b: u64, wanted: Ordering, keep_nan: bool) -> u64 {
    let (x, y) = (format.value(a), format.value(b));
    match (x.is_nan(), y.is_nan()) {
        (false, false) if x.total_cmp(&y) == wanted => a,
        (false, false) => b,
        (true, false) if !keep_nan => b,
        (false, true) if !keep_nan => a,
        _ => format.nan(),
    }
}

fn is_in(class: Class, format: Format, bits: u64) -> bool {
    let value = format.value(bits);
    match class {
        Class::Finite => value.is_finite(),
        Class::Infinite => value.is_infinite(),
        Class::Number => !value.is_nan(),
        Class::NotANumber => value.is_nan(),
        // PTX counts zero as normal.
        Class::Normal => value.is_finite() && !format.is_subnormal(bits),
        Class::Subnormal => format.is_subnormal(bits),
    }
}

/// Compares the low lanes of two registers, integer or float.
pub fn compare(test: Comparison, ty: Type, a: u64, b: u64) -> bool {
    let order = match ty.format() {
        None => Some(ty.value(a).cmp(&ty.value(b))),
        Some(format) => {
            let value = |bits| format.value(if test.flush { format.flush(bits) } else { bits });
            value(a & mask(ty.bits)).partial_cmp(&value(b & mask(ty.bits)))
        }
    };
    let outcome = match order {
        Some(Ordering::Less) => Comparison::LESS,
        Some(Ordering::Equal) => Comparison::EQUAL,
        Some(Ordering::Greater) => Comparison::GREATER,
        None => Comparison::UNORDERED,
    };
    test.holds & outcome != 0
}

/// The value that an atomic operation leaves in memory.
pub fn combine(op: AtomicOp, ty: Type, flush: bool, [old, b, c]: [u64; 3]) -> u64 {
    if ty.format().is_some() && op != AtomicOp::Exchange {
        let op = match op {
            AtomicOp::Min => FloatOp::Min { keep_nan: false },
            AtomicOp::Max => FloatOp::Max { keep_nan: false },
            _ => FloatOp::Add,
        };
        let mode = FloatMode {
            rounding: Rounding::Even,
            flush,
            saturate: false,
            relu: false,
        };
        return evaluate(op, mode, ty, [old, b, 0]);
    }
    let (x, y) = (ty.value(old), ty.value(b));
    match op {
        AtomicOp::Logic(logic) => logic.apply(old, b),
        AtomicOp::Add => old.wrapping_add(b),
        AtomicOp::Min => x.min(y) as u64,
        AtomicOp::Max => x.max(y) as u64,
        AtomicOp::Increment if x >= y => 0,
        AtomicOp::Increment => old + 1,
        AtomicOp::Decrement if x == 0 || x > y => b,
        AtomicOp::Decrement => old - 1,
        AtomicOp::Exchange => b,
        AtomicOp::CompareExchange if x == y => c,
        AtomicOp::CompareExchange => old,
    }
}
