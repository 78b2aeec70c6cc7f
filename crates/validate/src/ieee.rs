//! What can be read off the bits of a float.

use crate::integer::least_signed;
use ferrocast_ir::FloatPredicate;
use ferrocast_smt::{FloatOp, Format, Rounding, Term, UBig};

#[derive(Clone, Copy)]
pub struct Float {
    pub bits: Term,
    pub format: Format,
}

pub fn with_sign(bits: Term, sign: Term) -> Term {
    Term::concat(&[bits.zext(bits.width() - 1), sign])
}

pub fn negate(bits: Term) -> Term {
    bits ^ least_signed(bits.width())
}

impl Float {
    fn magnitude(self) -> Term {
        self.bits.zext(self.bits.width() - 1)
    }

    fn infinity(self) -> Term {
        self.format.infinity().zext(self.bits.width() - 1)
    }

    pub fn is_nan(self) -> Term {
        self.infinity().ult(self.magnitude())
    }

    pub fn is_signaling(self) -> Term {
        self.is_nan() & !self.bits.bit(self.format.precision() - 2)
    }

    pub fn is_infinite(self) -> Term {
        self.magnitude().equals(self.infinity())
    }

    pub fn is_zero(self) -> Term {
        !self.magnitude().is_nonzero()
    }

    fn exponent(self) -> Term {
        let format = self.format;
        (self.bits).extract(format.precision() - 1, format.exponent_bits())
    }

    pub fn is_subnormal(self) -> Term {
        !self.exponent().is_nonzero() & !self.is_zero()
    }

    /// Whether it is in one of the classes of `llvm.is.fpclass`.
    pub fn is_in(self, classes: u64) -> Term {
        let is_finite = self.magnitude().ult(self.infinity());
        let is_normal = self.exponent().is_nonzero() & is_finite;
        let sizes = [
            self.is_zero(),
            self.is_subnormal(),
            is_normal,
            self.is_infinite(),
        ];
        let has = |class: usize| Term::truth(classes >> class & 1 == 1);
        let signed =
            |size: usize| sizes[size] & self.bits.sign().select(has(5 - size), has(6 + size));
        let is_quiet = self.bits.bit(self.format.precision() - 2);
        self.is_nan() & is_quiet.select(has(1), has(0)) | Term::any((0..4).map(signed))
    }

    /// The order of two numbers, in which -0 is below +0.
    pub fn precedes(self, other: Self) -> Term {
        let (a, b, is_negative) = (self.magnitude(), other.magnitude(), self.bits.sign());
        let alike = is_negative.select(b.ult(a), a.ult(b));
        (is_negative ^ other.bits.sign()).select(is_negative, alike)
    }

    pub fn compare(self, predicate: FloatPredicate, other: Self) -> Term {
        let are_zero = self.is_zero() & other.is_zero();
        let outcomes = [
            self.bits.equals(other.bits) | are_zero,
            other.precedes(self) & !are_zero,
            self.precedes(other) & !are_zero,
        ];
        let has = |outcome: usize| Term::truth(predicate as u8 >> outcome & 1 == 1);
        let ordered = match predicate as u8 & 7 {
            7 => Term::truth(true),
            _ => Term::any((0..3).map(|at| has(at) & outcomes[at])),
        };
        (self.is_nan() | other.is_nan()).select(has(3), ordered)
    }

    /// The bits of 2 to this power without the sign, or of infinity if that is too large.
    fn power(self, exponent: u32) -> Term {
        let bias = (1u32 << (self.format.exponent_bits() - 1)) - 1;
        let field = UBig::from(bias + exponent.min(bias + 1));
        Term::constant(
            self.bits.width() - 1,
            field << (self.format.precision() as usize - 1),
        )
    }

    /// The integer toward zero, and whether it fits `width` bits.
    pub fn to_integer(self, signed: bool, width: u32) -> (Term, Term) {
        let apply = |op| Term::float(op, self.format, &[self.bits]);
        let (size, is_negative) = (self.magnitude(), self.bits.sign());
        let limit = self.power(width - u32::from(signed));
        let negative_fits = match signed {
            false => size.ult(self.power(0)),
            // From there on, every float is an integer.
            true if width >= self.format.precision() => size.ule(limit) & size.ult(self.infinity()),
            true => {
                let whole = apply(FloatOp::Integral(Rounding::TowardZero));
                whole.zext(size.width()).ule(limit)
            }
        };
        let fits = is_negative.select(negative_fits, size.ult(limit));
        (apply(FloatOp::ToInteger { signed, width }), fits)
    }
}
