//! Integers and booleans.

use super::{Outcome, Selector};
use crate::build::{Logic, ONES, Shift, Term, Word, Words, ZERO, request};
use ferrocast_gcn::Flags;
use ferrocast_gcn::Op::*;
use ferrocast_ir::{IntPredicate, Intrinsic, Op, Type, Value};

pub(super) fn logic(op: Op) -> Logic {
    [Logic::And, Logic::Or, Logic::Xor][op as usize - Op::And as usize]
}

fn shift(op: Op) -> Shift {
    [Shift::Left, Shift::Right, Shift::SignedRight][op as usize - Op::Shl as usize]
}

impl Selector<'_> {
    /// A value of up to 32 bits, filling its word.
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Word {
        if signed && self.ty(value) == Type::I1 {
            let mask = self.mask(value);
            return self.b.select(mask, ONES, ZERO);
        }
        let word = self.word(value);
        self.b.extend(word, self.bits(value), signed)
    }

    /// A value of up to 64 bits, filling a pair.
    pub(super) fn extended_pair(&mut self, value: Value, signed: bool) -> Term {
        let bits = self.bits(value);
        if bits > 32 {
            let pair = self.pair(value);
            return Term::pair(pair.low(), self.b.extend(pair.high(), bits - 32, signed));
        }
        let low = self.extended(value, signed);
        self.b
            .widen(low, signed && !self.facts(value).is_non_negative())
    }

    fn fits_word(&self, value: Value, signed: bool) -> bool {
        if signed {
            self.facts(value).fits_signed(32)
        } else {
            self.greatest(value) <= u32::MAX.into()
        }
    }

    /// Two words whose whole product a 64-bit value is, and whether they are signed.
    fn as_product(&mut self, value: Value) -> Option<(Word, Word, bool)> {
        let (inst, &[a, b]) = self.source(value)? else {
            return None;
        };
        let factor = match inst.op {
            Op::Shl => Some(1 << self.module.as_int(b).filter(|&by| by < 31)?),
            Op::Mul => None,
            _ => return None,
        };
        let signed = [false, true]
            .into_iter()
            .find(|&signed| self.fits_word(a, signed) && self.fits_word(b, signed))?;
        Some((
            self.word(a),
            factor.map_or_else(|| self.word(b), Word::Constant),
            signed,
        ))
    }

    /// A 64-bit value added to a pair, taking in the scaling of an index.
    pub(super) fn add_to(&mut self, sum: Term, value: Value) -> Term {
        let pair = self.pair(value);
        if pair.is_vector()
            && !(pair.high() == ZERO && self.b.is_cdna() && !self.is_used_once(value))
        {
            if self.b.is_cdna()
                && let Some((inst, &[index, by])) = self.source(value)
                && let (Op::Shl, Some(by @ ..=4)) = (inst.op, self.module.as_int(by))
                && self.pair(index).high().is_vector()
                && !self.fits_word(index, true)
            {
                let index = self.pair(index);
                return self
                    .b
                    .alu(v_lshl_add_u64, &[index, (by as u32).into(), sum]);
            }
            if let Some((a, b, signed)) = self.as_product(value) {
                return self.b.multiply_add(a, b, signed, sum);
            }
        }
        self.b.add_wide(sum, pair)
    }

    fn multiply(&mut self, a: Value, b: Value) -> Word {
        let (x, y) = (self.word(a), self.word(b));
        let is_cheap = |word: Word| {
            word.constant()
                .is_some_and(|factor| factor.count_ones() <= 1)
        };
        if (x.is_vector() || y.is_vector()) && !is_cheap(x) && !is_cheap(y) {
            // Only the low bits of a narrow product count.
            if self.bits(a) <= 24 || self.greatest(a).max(self.greatest(b)) < 1 << 24 {
                return self.b.op(v_mul_u32_u24, &[x, y]);
            }
            if self.facts(a).fits_signed(24) && self.facts(b).fits_signed(24) {
                return self.b.op(v_mul_i32_i24, &[x, y]);
            }
        }
        self.b.mul(x, y)
    }

    fn binary_word(&mut self, op: Op, a: Value, b: Value) -> Word {
        let (bits, signed) = (self.bits(a), matches!(op, Op::SDiv | Op::SRem | Op::AShr));
        let (x, y) = (self.word(a), self.word(b));
        match op {
            Op::Add => self.b.add(x, y),
            Op::Sub => self.b.sub(x, y),
            Op::Mul => self.multiply(a, b),
            Op::And | Op::Or | Op::Xor => {
                // All ones at any width are a `not`.
                let y = if y.constant().is_some() && op == Op::Xor {
                    self.extended(b, true)
                } else {
                    y
                };
                self.b.logic(logic(op), x, y)
            }
            Op::Shl | Op::LShr | Op::AShr => {
                let amount = if bits < 5 { self.extended(b, false) } else { y };
                let x = if op == Op::Shl {
                    x
                } else {
                    self.extended(a, signed)
                };
                self.b.shift(shift(op), x, amount)
            }
            _ => {
                let (x, y) = (self.extended(a, signed), self.extended(b, signed));
                self.divide_words(op, [x, y], a, b)
            }
        }
    }

    fn divide_words(&mut self, op: Op, [x, y]: [Word; 2], a: Value, b: Value) -> Word {
        let is_signed = matches!(op, Op::SDiv | Op::SRem)
            && !(self.facts(a).is_non_negative() && self.facts(b).is_non_negative());
        let results = if is_signed {
            self.b.divide_signed(x, y)
        } else {
            self.b
                .divide(x, y, (self.greatest(a) | 1).ilog2().min(31) + 1)
        };
        results[usize::from(matches!(op, Op::URem | Op::SRem))]
    }

    fn binary_pair(&mut self, value: Value, op: Op, a: Value, b: Value) -> Term {
        let (x, y, signed) = (
            self.pair(a),
            self.pair(b),
            matches!(op, Op::SDiv | Op::SRem | Op::AShr),
        );
        if self.fits_word(value, false) && matches!(op, Op::Add | Op::Sub | Op::Mul) {
            return Term::pair(self.binary_word(op, a, b), ZERO);
        }
        match op {
            Op::Add if self.bits(a) < 64 => self.b.add_wide(x, y),
            Op::Add if self.is_used_once(a) && self.as_product(a).is_some() => self.add_to(y, a),
            Op::Add if self.is_used_once(b) => self.add_to(x, b),
            Op::Add => self.b.add_wide(x, y),
            Op::Sub => self.b.sub_wide(x, y),
            Op::Mul => match self.as_product(value) {
                Some((x, y, signed)) => self.b.multiply_add(x, y, signed, Term::wide(0)),
                None => self.b.mul_wide(x, y, Term::wide(0)),
            },
            Op::And | Op::Or | Op::Xor => self.b.logic_wide(logic(op), x, y),
            Op::Shl if self.fits_word(value, false) && self.greatest(b) < 32 => {
                Term::pair(self.b.shift(Shift::Left, x.low(), y.low()), ZERO)
            }
            Op::Shl => self.b.shift_wide(Shift::Left, x, y.low()),
            Op::LShr | Op::AShr => {
                let x = self.extended_pair(a, signed);
                self.b.shift_wide(shift(op), x, y.low())
            }
            _ => {
                let is_signed =
                    signed && !(self.facts(a).is_non_negative() && self.facts(b).is_non_negative());
                let wanted = usize::from(matches!(op, Op::URem | Op::SRem));
                let (x, y) = (self.extended_pair(a, signed), self.extended_pair(b, signed));
                match is_signed {
                    false if self.fits_word(a, false) && self.fits_word(b, false) => {
                        Term::pair(self.divide_words(op, [x.low(), y.low()], a, b), ZERO)
                    }
                    false => self.b.divide_wide(x, y, (self.greatest(a) | 1).ilog2() + 1)[wanted],
                    true => self.b.divide_wide_signed(x, y)[wanted],
                }
            }
        }
    }

    /// A boolean as another one, and whether it is that one's opposite.
    pub(super) fn polarity(&mut self, value: Value) -> (Term, bool) {
        match self.source(value) {
            Some((inst, &[inner, ones]))
                if inst.op == Op::Xor && self.module.as_int(ones) == Some(1) =>
            {
                (self.mask(inner), true)
            }
            _ => (self.mask(value), false),
        }
    }

    fn boolean(&mut self, logic: Logic, a: Value, b: Value) -> Term {
        let ((x, x_is_inverted), (y, y_is_inverted)) = (self.polarity(a), self.polarity(b));
        let (plain, inverted) = match (x_is_inverted, y_is_inverted) {
            (_, true) => (self.mask(a), y),
            (true, _) => (y, x),
            _ => return self.b.mask_logic(logic, x, y),
        };
        let ops = [
            [s_andn2_b32, s_andn2_b64],
            [s_orn2_b32, s_orn2_b64],
            [s_xnor_b32, s_xnor_b64],
        ];
        self.b
            .alu(self.b.for_masks(ops[logic as usize]), &[plain, inverted])
    }

    pub(super) fn binary(&mut self, value: Value, a: Value, b: Value) -> Outcome {
        let op = self.body[value].op;
        let result = match self.bits(value) {
            1 => self.boolean(logic(op), a, b),
            ..=32 => self.binary_word(op, a, b).into(),
            _ => {
                let result = self.binary_pair(value, op, a, b);
                if self.fits_word(value, false) {
                    Term::pair(result.low(), ZERO)
                } else {
                    result
                }
            }
        };
        self.define_term(value, result)
    }

    pub(super) fn resize(&mut self, value: Value, source: Value) -> Outcome {
        let (inst, count) = (&self.body[value], self.word_count(self.body[value].ty));
        let signed = inst.op == Op::SExt;
        let mut words = match (inst.op, self.bits(source)) {
            (Op::Trunc, _) => self.words(source),
            (_, ..=32) if count == 1 => Words::from_slice(&[self.extended(source, signed)]),
            (_, ..=64) => Words::from_slice(&self.extended_pair(source, signed).words),
            (_, bits) => {
                let mut words = self.words(source);
                let last = words.len() - 1;
                words[last] = self.b.extend(words[last], bits - 32 * last as u32, signed);
                words
            }
        };
        let fill = if signed && count > words.len() {
            self.b.sign_of(words[words.len() - 1])
        } else {
            ZERO
        };
        words.resize(count, fill);
        self.define_stored(value, &words)
    }

    pub(super) fn comparison(
        &mut self,
        predicate: IntPredicate,
        a: Value,
        b: Value,
    ) -> Outcome<Term> {
        let (x, y, bits) = (self.pair(a), self.pair(b), self.bits(a));
        let is_integer = self.module.types.int_bits(self.ty(a)).is_some();
        Ok(match bits {
            16 if x.is_vector() || y.is_vector() => self.b.compare_lanes(predicate, 16, x, y),
            ..=32 => {
                let [x, y] = [a, b].map(|operand| self.extended(operand, predicate.is_signed()));
                self.b.compare(predicate, x, y)
            }
            // Sign extension keeps the unsigned order too.
            33..=64 if is_integer && self.fits_word(a, true) && self.fits_word(b, true) => {
                self.b.compare(predicate, x.low(), y.low())
            }
            33..=64 => {
                let [x, y] =
                    [a, b].map(|operand| self.extended_pair(operand, predicate.is_signed()));
                self.b.compare_wide(predicate, x, y)
            }
            _ if predicate.is_equality() => {
                let same = self.same_words(a, b);
                self.b.mask_logic(
                    Logic::Xor,
                    same,
                    Term::boolean(predicate == IntPredicate::Ne),
                )
            }
            _ => return Err("pointers of this address space have no order".to_owned()),
        })
    }

    pub(super) fn same_words(&mut self, a: Value, b: Value) -> Term {
        let (x, y, mut same) = (self.words(a), self.words(b), Term::TRUE);
        for (x, y) in x.chunks(2).zip(y.chunks(2)) {
            let here = match x.len() {
                1 => self.b.compare(IntPredicate::Eq, x[0], y[0]),
                _ => self
                    .b
                    .compare_wide(IntPredicate::Eq, Term::of(x), Term::of(y)),
            };
            same = self.b.mask_logic(Logic::And, same, here);
        }
        same
    }

    pub(super) fn compare(&mut self, value: Value, a: Value, b: Value) -> Outcome {
        let mask = self.comparison(self.body[value].int_predicate(), a, b)?;
        self.define_term(value, mask)
    }

    pub(super) fn choose(&mut self, value: Value, operands: &[Value]) -> Outcome {
        let &[condition, yes, no] = operands else {
            unreachable!("a select has three operands")
        };
        if self.body[value].ty == Type::I1 {
            let mask = match (self.module.as_int(yes), self.module.as_int(no)) {
                (_, Some(0)) => self.boolean(Logic::And, condition, yes),
                (Some(1), _) => self.boolean(Logic::Or, condition, no),
                _ => {
                    let [condition, yes, no] =
                        [condition, yes, no].map(|operand| self.mask(operand));
                    let (taken, other) = (
                        self.b.lanes_where(yes, condition, true),
                        self.b.lanes_where(no, condition, false),
                    );
                    self.b.mask_logic(Logic::Or, taken, other)
                }
            };
            return self.define_term(value, mask);
        }
        let (mask, is_inverted) = self.polarity(condition);
        let (yes, no) = if is_inverted { (no, yes) } else { (yes, no) };
        if self.body[value].ty == Type::FLOAT
            && let [yes, no] = [yes, no].map(|operand| self.term(operand))
            && (yes.neg || yes.abs || no.neg || no.abs)
            && mask.low().reg().is_some()
        {
            let chosen = self.b.alu(v_cndmask_b32, &[no, yes, mask]);
            return self.define_term(value, chosen);
        }
        let (yes, no, mut words) = (self.words(yes), self.words(no), Words::new());
        for (yes, no) in yes.chunks(2).zip(no.chunks(2)) {
            match yes.len() {
                1 => words.push(self.b.select(mask, yes[0], no[0])),
                _ => words.extend(self.b.select_wide(mask, Term::of(yes), Term::of(no)).words),
            }
        }
        self.define(value, &words)
    }

    fn funnel_shift(&mut self, is_left: bool, arguments: &[Value]) -> Term {
        let (bits, amount) = (self.bits(arguments[0]), self.word(arguments[2]));
        let (mut high, mut low) = (self.pair(arguments[0]), self.pair(arguments[1]));
        let funnel = |this: &mut Self, high: Term, low: Term, amount| match bits {
            32 => this.b.funnel(high.low(), low.low(), amount).into(),
            _ => this.b.funnel_wide(high, low, amount),
        };
        let amount = match amount.constant().map(|amount| amount % bits) {
            _ if !is_left => amount,
            Some(0) => return high,
            _ if amount.constant().is_some() || arguments[0] == arguments[1] => {
                self.b.sub(ZERO, amount)
            }
            _ => {
                // Moving right by one first leaves an amount that is never the whole width.
                (high, low) = (
                    funnel(self, Term::wide(0), high, 1.into()),
                    funnel(self, high, low, 1.into()),
                );
                self.b.xor(amount, ONES)
            }
        };
        funnel(self, high, low, amount)
    }

    pub(super) fn integer_intrinsic(
        &mut self,
        value: Value,
        which: Intrinsic,
        arguments: &[Value],
    ) -> Outcome {
        use Intrinsic::*;
        let (bits, words) = (self.bits(arguments[0]), self.words(arguments[0]));
        let result: Term = match which {
            SMax | SMin | UMax | UMin => {
                let signed = matches!(which, SMax | SMin);
                let [x, y] = [0, 1].map(|at| self.extended(arguments[at], signed));
                self.b
                    .extreme(matches!(which, SMax | UMax), signed, x, y)
                    .into()
            }
            Abs => {
                let x = self.extended(arguments[0], true);
                self.b.abs(x).into()
            }
            CtPop => Term::pair(
                words
                    .iter()
                    .fold(ZERO, |sum, &word| self.b.count_ones(word, sum)),
                ZERO,
            ),
            Ctlz | Cttz => {
                let count = self.b.count_zeros(&words, which == Ctlz);
                let may_be_zero = self.module.as_int(arguments[1]) == Some(0)
                    && !self.facts(arguments[0]).is_non_zero();
                Term::pair(
                    if may_be_zero {
                        self.b.extreme(false, false, count, bits.into())
                    } else {
                        count
                    },
                    ZERO,
                )
            }
            BitReverse => Term::of(
                &words
                    .iter()
                    .rev()
                    .map(|&word| self.b.either([s_brev_b32, v_bfrev_b32], &[word]))
                    .collect::<Words>(),
            ),
            BSwap => Term::of(
                &words
                    .iter()
                    .rev()
                    .map(|&word| self.b.swap_bytes(word))
                    .collect::<Words>(),
            ),
            FShl | FShr => self.funnel_shift(which == FShl, arguments),
            UAddSat | USubSat | SAddSat | SSubSat => {
                let ops = match which {
                    UAddSat => [v_add_u16, v_add_u32],
                    USubSat => [v_sub_u16, v_sub_u32],
                    SAddSat => [v_add_i16, v_add_i32],
                    _ => [v_sub_i16, v_sub_i32],
                };
                let terms = [0, 1].map(|at| self.pair(arguments[at]));
                self.b.alu(
                    request(ops[usize::from(bits == 32)]).flags(Flags::CLAMP),
                    &terms,
                )
            }
            _ => return Err(self.unsupported(value)),
        };
        self.define_term(value, result)
    }
}
