//! Keeps sums of multiples in one form, so that the distance between two addresses is plain to see.

use crate::term::{Operands, mask};
use crate::{Op, Term, UBig};
use smallvec::SmallVec;
use std::ops::{Add, Mul, Neg, Sub};

/// A longer sum is not opened when it is added to, which bounds the cost of an addition.
const MOST_SUMMANDS: usize = 12;

struct Sum {
    width: u32,
    constant: UBig,
    multiples: SmallVec<[(Term, UBig); 4]>,
}

impl Sum {
    fn new(width: u32) -> Self {
        Self {
            width,
            constant: UBig::ZERO,
            multiples: SmallVec::new(),
        }
    }

    fn with(mut self, term: Term, factor: &UBig) -> Self {
        debug_assert_eq!(self.width, term.width());
        let summands = match term.op() {
            Op::Sum if term.operands().len() <= MOST_SUMMANDS => term.operands(),
            _ => Operands::from_slice(&[term]),
        };
        for summand in summands {
            if let Some(value) = summand.value() {
                self.constant = (&self.constant + value * factor) & mask(self.width);
                continue;
            }
            let (atom, own) = summand.as_multiple();
            let known = self.multiples.iter().position(|known| known.0 == atom);
            let earlier = known.map_or(UBig::ZERO, |at| self.multiples.remove(at).1);
            let total = (earlier + own * factor) & mask(self.width);
            if !total.is_zero() {
                self.multiples.push((atom, total));
            }
        }
        self
    }

    fn finish(mut self) -> Term {
        self.multiples.sort_unstable_by_key(|multiple| multiple.0);
        let (width, constant) = (self.width, Term::constant(self.width, self.constant));
        let product = |(atom, factor): (Term, UBig)| match factor.is_one() {
            true => atom,
            false => Term::intern(Op::Mul, width, &[atom, Term::constant(width, factor)]),
        };
        let mut summands: Operands = self.multiples.into_iter().map(product).collect();
        if summands.is_empty() || !constant.is_zero() {
            summands.push(constant);
        }
        match summands[..] {
            [only] => only,
            _ if width == 1 => summands.into_iter().fold(Term::zero(1), |a, b| a ^ b),
            _ => Term::intern(Op::Sum, width, &summands),
        }
    }
}

impl Term {
    fn as_multiple(self) -> (Self, UBig) {
        if self.op() == Op::Mul
            && let Some(factor) = self.operands()[1].value()
        {
            return (self.operands()[0], factor);
        }
        (self, UBig::ONE)
    }

    /// Of at least one term.
    pub fn sum(terms: &[Self]) -> Self {
        let add = |sum: Sum, &term: &Self| sum.with(term, &UBig::ONE);
        terms.iter().fold(Sum::new(terms[0].width()), add).finish()
    }

    fn minus(self, other: Self) -> Sum {
        let width = self.width();
        (Sum::new(width).with(self, &UBig::ONE)).with(other, &mask(width))
    }

    pub(crate) fn constant_distance(self, other: Self) -> Option<UBig> {
        let distance = self.minus(other);
        distance.multiples.is_empty().then_some(distance.constant)
    }

    /// Truncates each summand, so that the aligned ones drop out.
    pub fn low_bits(self, width: u32) -> Self {
        let whole = Sum::new(self.width()).with(self, &UBig::ONE);
        let low = Sum::new(width).with(Self::constant(width, whole.constant), &UBig::ONE);
        let add = |sum: Sum, (atom, factor): &(Self, UBig)| sum.with(atom.zext(width), factor);
        whole.multiples.iter().fold(low, add).finish()
    }
}

impl Add for Term {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::sum(&[self, other])
    }
}

impl Sub for Term {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.minus(other).finish()
    }
}

impl Neg for Term {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(0) - self
    }
}

impl Mul for Term {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let ([a, b], width) = (self.ordered(other), self.width());
        if let Some(factor) = b.value() {
            return Sum::new(width).with(a, &factor).finish();
        }
        let [(a, first), (b, second)] = [a, b].map(Self::as_multiple);
        let product = match width {
            1 => a & b,
            _ => Self::intern(Op::Mul, width, &a.ordered(b)),
        };
        Sum::new(width).with(product, &(first * second)).finish()
    }
}
