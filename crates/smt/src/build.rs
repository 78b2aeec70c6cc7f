//! Makes terms, simplified by rewrites that look a fixed distance into their operands.

use crate::evaluate::compute;
use crate::term::Operands;
use crate::{FloatOp, Format, Op, Term};
use smallvec::SmallVec;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, Not};

impl Term {
    /// Folds constants, and simplifies nothing else.
    pub(crate) fn plain(op: Op, width: u32, operands: &[Self]) -> Self {
        if !operands.iter().all(|operand| operand.is_constant()) {
            return Self::intern(op, width, operands);
        }
        let values: SmallVec<[_; 3]> = operands.iter().filter_map(|term| term.value()).collect();
        let widths = operands.iter().map(|term| term.width());
        let sized: SmallVec<[_; 3]> = values.iter().zip(widths).collect();
        Self::constant(width, compute(op, width, &sized))
    }

    /// The same operation on other operands.
    pub(crate) fn rebuild(self, operands: &[Self]) -> Self {
        let at = |index: usize| operands[index];
        match self.op() {
            Op::Constant(_) => self,
            Op::Apply(symbol) => symbol.apply(operands),
            Op::Not => !at(0),
            Op::And => at(0) & at(1),
            Op::Or => at(0) | at(1),
            Op::Xor => at(0) ^ at(1),
            Op::Sum => Self::sum(operands),
            Op::Mul => at(0) * at(1),
            Op::UDiv => at(0).udiv(at(1)),
            Op::URem => at(0).urem(at(1)),
            Op::Shl => at(0).shift_left(at(1)),
            Op::LShr => at(0).lshr(at(1)),
            Op::AShr => at(0).ashr(at(1)),
            Op::Eq => at(0).equals(at(1)),
            Op::Ult => at(0).ult(at(1)),
            Op::Slt => at(0).slt(at(1)),
            Op::Select => at(0).select(at(1), at(2)),
            Op::Concat => Self::concat(operands),
            Op::Extract { low } => at(0).extract(low, self.width()),
            Op::SignExtend => at(0).sext(self.width()),
            Op::Float(op, format) => Self::float(op, format, operands),
        }
    }

    /// Constants come last.
    pub(crate) fn ordered(self, other: Self) -> [Self; 2] {
        match (self.is_constant(), self) <= (other.is_constant(), other) {
            true => [self, other],
            false => [other, self],
        }
    }

    fn is_inverse_of(self, other: Self) -> bool {
        let inverts = |a: Self, b: Self| a.op() == Op::Not && a.operands()[0] == b;
        inverts(self, other) || inverts(other, self)
    }

    /// `And` or `Or`.
    fn connect(self, op: Op, other: Self) -> Self {
        debug_assert_eq!(self.width(), other.width());
        let ([a, b], width) = (self.ordered(other), self.width());
        let (is_neutral, decides) = match op {
            Op::And => (b.is_ones(), b.is_zero()),
            _ => (b.is_zero(), b.is_ones()),
        };
        let holds = |whole: Self, part| whole.op() == op && whole.operands().contains(&part);
        match () {
            _ if is_neutral || a == b || holds(a, b) => a,
            _ if decides || holds(b, a) => b,
            _ if a.is_inverse_of(b) && op == Op::And => Self::zero(width),
            _ if a.is_inverse_of(b) => Self::ones(width),
            _ if op == Op::Or
                && let Some(common) = a.common_case(b) =>
            {
                common
            }
            _ => Self::plain(op, width, &[a, b]),
        }
    }

    /// `p`, if these are `p & c` and `p & !c`, as on the two sides of a branch.
    fn common_case(self, other: Self) -> Option<Self> {
        if self.op() != Op::And || other.op() != Op::And {
            return None;
        }
        let (first, second) = (self.operands(), other.operands());
        let mut places = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter();
        places
            .find(|&(i, j)| first[i] == second[j] && first[1 - i].is_inverse_of(second[1 - j]))
            .map(|(i, _)| first[i])
    }

    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(Self::truth(true), BitAnd::bitand)
    }

    pub fn any(terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(Self::truth(false), BitOr::bitor)
    }

    pub fn implies(self, other: Self) -> Self {
        !self | other
    }

    /// `yes` if this truth value holds, else `no`.
    pub fn select(self, yes: Self, no: Self) -> Self {
        debug_assert_eq!((self.width(), yes.width()), (1, no.width()));
        let (condition, yes, no) = match self.op() {
            Op::Constant(_) => return if self.is_zero() { no } else { yes },
            Op::Not => (self.operands()[0], no, yes),
            _ => (self, yes, no),
        };
        let within = |arm: Self, at: usize| match arm.op() {
            Op::Select if arm.operands()[0] == condition => arm.operands()[at],
            _ => arm,
        };
        let (yes, no) = (within(yes, 1), within(no, 2));
        match (yes.width(), yes.small(), no.small()) {
            _ if yes == no => yes,
            (1, Some(0), _) => !condition & no,
            (1, Some(_), _) => condition | no,
            (1, _, Some(0)) => condition & yes,
            (1, _, Some(_)) => !condition | yes,
            (width, ..) => Self::intern(Op::Select, width, &[condition, yes, no]),
        }
    }

    pub fn equals(self, other: Self) -> Self {
        debug_assert_eq!(self.width(), other.width());
        let [a, b] = self.ordered(other);
        if a == b {
            return Self::truth(true);
        }
        if a.width() == 1 {
            return !(a ^ b);
        }
        if a.op() == Op::Select
            && let [condition, yes, no] = a.operands()[..]
            && [yes, no, b].iter().all(|term| term.is_constant())
        {
            return condition.select(Self::truth(yes == b), Self::truth(no == b));
        }
        if a.op() == Op::Concat && b.is_constant() {
            let mut low = 0;
            return Self::all(a.operands().into_iter().map(|part| {
                low += part.width();
                part.equals_plainly(b.extract(low - part.width(), part.width()))
            }));
        }
        a.equals_plainly(b)
    }

    fn equals_plainly(self, other: Self) -> Self {
        match self.constant_distance(other) {
            Some(distance) => Self::truth(distance.is_zero()),
            None if self.width() == 1 => !(self ^ other),
            None => Self::plain(Op::Eq, 1, &self.ordered(other)),
        }
    }

    pub fn differs(self, other: Self) -> Self {
        !self.equals(other)
    }

    pub fn is_nonzero(self) -> Self {
        self.differs(self.like(0))
    }

    pub fn ult(self, other: Self) -> Self {
        debug_assert_eq!(self.width(), other.width());
        match self.width() {
            _ if self == other || other.is_zero() || self.is_ones() => Self::truth(false),
            1 => !self & other,
            _ => Self::plain(Op::Ult, 1, &[self, other]),
        }
    }

    pub fn slt(self, other: Self) -> Self {
        match self.width() {
            _ if self == other => Self::truth(false),
            1 => self & !other,
            _ if other.is_zero() => self.sign(),
            _ => Self::plain(Op::Slt, 1, &[self, other]),
        }
    }

    pub fn ule(self, other: Self) -> Self {
        !other.ult(self)
    }

    pub fn sle(self, other: Self) -> Self {
        !other.slt(self)
    }

    /// The exponent, if this is a constant power of two.
    pub(crate) fn logarithm(self) -> Option<u32> {
        let position = self.value()?.trailing_zeros()? as u32;
        (self == Self::bit_at(self.width(), position)).then_some(position)
    }

    pub fn udiv(self, divisor: Self) -> Self {
        match divisor.logarithm() {
            Some(places) => self.lshr(self.like(places.into())),
            None if self.width() == 1 => self | !divisor,
            None => Self::plain(Op::UDiv, self.width(), &[self, divisor]),
        }
    }

    pub fn urem(self, divisor: Self) -> Self {
        match divisor.logarithm() {
            Some(0) => self.like(0),
            Some(places) => self.extract(0, places).zext(self.width()),
            None if self.width() == 1 => self & !divisor,
            None => Self::plain(Op::URem, self.width(), &[self, divisor]),
        }
    }

    /// A constant amount to shift by, at most the width.
    fn places(self) -> Option<u32> {
        let width = self.width();
        let places = u32::try_from(self.value()?);
        Some(places.map_or(width, |places| places.min(width)))
    }

    pub fn shift_left(self, amount: Self) -> Self {
        match amount.places() {
            Some(places) => self * Self::bit_at(self.width(), places),
            None if self.width() == 1 => self & !amount,
            None => Self::plain(Op::Shl, self.width(), &[self, amount]),
        }
    }

    pub fn lshr(self, amount: Self) -> Self {
        let width = self.width();
        match amount.places() {
            Some(places) if places == width => self.like(0),
            Some(places) => self.extract(places, width - places).zext(width),
            None if width == 1 => self & !amount,
            None => Self::plain(Op::LShr, width, &[self, amount]),
        }
    }

    pub fn ashr(self, amount: Self) -> Self {
        let width = self.width();
        match amount.places().map(|places| places.min(width - 1)) {
            Some(places) => self.extract(places, width - places).sext(width),
            None if width == 1 => self,
            None => Self::plain(Op::AShr, width, &[self, amount]),
        }
    }

    /// The least significant part comes first.
    pub fn concat(parts: &[Self]) -> Self {
        let flat = parts.iter().flat_map(|&part| match part.op() {
            Op::Concat => part.operands(),
            _ => Operands::from_slice(&[part]),
        });
        let mut joined = Operands::new();
        for part in flat {
            match joined.last().and_then(|&last| last.adjoin(part)) {
                Some(both) => *joined.last_mut().expect("it was joined to") = both,
                None => joined.push(part),
            }
        }
        match joined[..] {
            [only] => only,
            _ => Self::intern(
                Op::Concat,
                joined.iter().map(|part| part.width()).sum(),
                &joined,
            ),
        }
    }

    /// Two constants, or two neighbouring pieces of one term, as one.
    fn adjoin(self, above: Self) -> Option<Self> {
        let width = self.width() + above.width();
        match (self.op(), above.op()) {
            (Op::Constant(_), Op::Constant(_)) => {
                Some(Self::plain(Op::Concat, width, &[self, above]))
            }
            (Op::Extract { low }, Op::Extract { low: next })
                if next == low + self.width() && self.operands() == above.operands() =>
            {
                Some(self.operands()[0].piece(low, width))
            }
            _ => None,
        }
    }

    /// Extracts from a term that is no concatenation.
    fn piece(self, low: u32, width: u32) -> Self {
        match self.op() {
            _ if width == self.width() => self,
            Op::Extract { low: first } => {
                Self::intern(Op::Extract { low: first + low }, width, &self.operands())
            }
            Op::SignExtend
                if low + width <= self.operands()[0].width()
                    && self.operands()[0].op() != Op::Concat =>
            {
                self.operands()[0].piece(low, width)
            }
            Op::SignExtend if low == 0 && width >= self.operands()[0].width() => {
                self.operands()[0].sext(width)
            }
            _ => Self::plain(Op::Extract { low }, width, &[self]),
        }
    }

    /// The parts of a product with a power of two, which may go beyond its width.
    fn shifted_parts(self) -> Option<Operands> {
        let (factor, places) = (self.operands()[0], self.operands()[1].logarithm()?);
        let mut parts = Operands::from_slice(&[Self::zero(places)]);
        match factor.op() {
            Op::Concat => parts.extend(factor.operands()),
            _ => parts.push(factor),
        }
        Some(parts)
    }

    pub fn extract(self, low: u32, width: u32) -> Self {
        debug_assert!(low + width <= self.width());
        let parts = match self.op() {
            Op::Concat => self.operands(),
            Op::Mul
                if width < self.width()
                    && let Some(parts) = self.shifted_parts() =>
            {
                parts
            }
            _ => return self.piece(low, width),
        };
        let (mut start, mut pieces) = (0, Operands::new());
        for part in parts {
            let (from, to) = (low.max(start), (low + width).min(start + part.width()));
            if from < to {
                pieces.push(part.piece(from - start, to - from));
            }
            start += part.width();
        }
        Self::concat(&pieces)
    }

    pub fn bit(self, position: u32) -> Self {
        self.extract(position, 1)
    }

    pub fn sign(self) -> Self {
        self.bit(self.width() - 1)
    }

    /// Extends with zeros, or truncates.
    pub fn zext(self, width: u32) -> Self {
        match width.checked_sub(self.width()) {
            None | Some(0) => self.extract(0, width),
            Some(more) => Self::concat(&[self, Self::zero(more)]),
        }
    }

    /// Extends with the sign, or truncates.
    pub fn sext(self, width: u32) -> Self {
        match self.op() {
            _ if width == self.width() => self,
            _ if width < self.width() => self.extract(0, width),
            Op::SignExtend => Self::intern(Op::SignExtend, width, &self.operands()),
            _ => Self::plain(Op::SignExtend, width, &[self]),
        }
    }

    pub fn extend(self, width: u32, signed: bool) -> Self {
        match signed {
            true => self.sext(width),
            false => self.zext(width),
        }
    }

    /// An operation on the bits of floats. A result that is no number is [`Format::nan`].
    pub fn float(op: FloatOp, format: Format, operands: &[Self]) -> Self {
        let mut operands = Operands::from_slice(operands);
        if matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma) {
            let ordered = operands[0].ordered(operands[1]);
            operands[..2].copy_from_slice(&ordered);
        }
        Self::plain(Op::Float(op, format), op.width(format), &operands)
    }
}

impl Not for Term {
    type Output = Self;

    fn not(self) -> Self {
        match self.op() {
            Op::Not => self.operands()[0],
            _ => Self::plain(Op::Not, self.width(), &[self]),
        }
    }
}

impl BitAnd for Term {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.connect(Op::And, other)
    }
}

impl BitOr for Term {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.connect(Op::Or, other)
    }
}

impl BitXor for Term {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        debug_assert_eq!(self.width(), other.width());
        match self.ordered(other) {
            [a, b] if a == b => a.like(0),
            [a, b] if b.is_zero() => a,
            [a, b] if b.is_ones() => !a,
            [a, b] if a.is_inverse_of(b) => Self::ones(a.width()),
            pair => Self::plain(Op::Xor, self.width(), &pair),
        }
    }
}

impl BitAndAssign for Term {
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}

impl BitOrAssign for Term {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
