//! Float instructions and intrinsics, on one lane.
//!
//! Arithmetic that gives a NaN may give any. Arithmetic on a NaN does not depend on which it is, so
//! operands are stripped of that choice, and formulas about numbers stay free of it.

use super::Run;
use crate::choices::Freedom;
use crate::ieee::{Float, negate, with_sign};
use crate::integer::least_signed;
use crate::value::{Kind, Lane, Lanes, kinds};
use crate::{Result, unsupported};
use ferrocast_ir::{AttributeList, Flags, Inst, Intrinsic, MetaKind, Module, Op, Slot, Symbol};
use ferrocast_smt::{FloatOp, Format, Rounding, Term};

const LICENCES: [(Flags, &str); 4] = [
    (Flags::REASSOC, "reassoc"),
    (Flags::ARCP, "arcp"),
    (Flags::CONTRACT, "contract"),
    (Flags::AFN, "afn"),
];

/// The attributes that let a function flush subnormals, each with its value.
pub fn flushing(module: &Module, list: AttributeList) -> impl Iterator<Item = [Symbol; 2]> {
    let strings = module.attributes.strings(list, Slot::Function);
    strings.map(<[Symbol; 2]>::from).filter(|&[key, mode]| {
        module.symbols[key].starts_with(b"denormal-fp-math")
            && !matches!(&module.symbols[mode], b"ieee" | b"ieee,ieee")
    })
}

impl Run<'_> {
    /// The same number, with whichever NaN is simplest.
    fn number(&mut self, bits: Term, format: Format) -> Float {
        let mut pending = vec![bits];
        while let Some(&term) = pending.last() {
            let known = |term| self.numbers.get(&(term, format)).copied();
            let number = match (known(term), &term.operands()[..]) {
                (Some(number), _) => number,
                (None, &[condition, yes, no]) if term.op() == ferrocast_smt::Op::Select => {
                    let (Some(yes), Some(no)) = (known(yes), known(no)) else {
                        pending.extend([yes, no]);
                        continue;
                    };
                    condition.select(yes, no)
                }
                _ => term,
            };
            self.numbers.insert((term, format), number);
            pending.pop();
        }
        let bits = self.numbers[&(bits, format)];
        Float { bits, format }
    }

    /// The result of arithmetic. If `operands` has a NaN, that is the source's first guess.
    fn any_nan(&mut self, result: Float, operands: &[Lane]) -> Term {
        let (format, is_nan) = (result.format, result.is_nan());
        if is_nan.is_zero() {
            return result.bits;
        }
        let mut alike = operands.iter().map(|lane| lane.bits);
        let guess = alike.find(|bits| bits.width() == format.width() && !bits.is_constant());
        let subject = Some(result.bits);
        let bits =
            (self.choices).choose(Freedom::NanPayload, subject, guess.unwrap_or(format.nan()));
        let nan = Float { bits, format }.is_nan().select(bits, format.nan());
        let bits = is_nan.select(nan, result.bits);
        self.numbers.insert((bits, format), result.bits);
        bits
    }

    /// Changes only the sign, in a way that does not depend on the old one's NaN.
    fn resign(&mut self, bits: Term, format: Format, change: impl Fn(Term) -> Term) -> Term {
        let number = change(self.number(bits, format).bits);
        self.numbers.insert((change(bits), format), number);
        change(bits)
    }

    /// What `nnan`, `ninf` and `nsz` do to an operand or a result.
    fn loosen(&mut self, mut lane: Lane, kind: Kind, flags: Flags) -> Lane {
        let Kind::Float(format) = kind else {
            return lane;
        };
        if !flags.has_any(Flags::NNAN | Flags::NINF | Flags::NSZ) {
            return lane;
        }
        let number = self.number(lane.bits, format);
        lane.poison |= Term::truth(flags.has(Flags::NNAN)) & number.is_nan();
        lane.poison |= Term::truth(flags.has(Flags::NINF)) & number.is_infinite();
        if flags.has(Flags::NSZ) && !number.is_zero().is_zero() {
            let zero = with_sign(
                lane.bits.like(0),
                self.choices.alternative(number.bits, number.bits.sign()),
            );
            lane.bits = number.is_zero().select(zero, lane.bits);
        }
        lane
    }

    /// Applies the flags of a `phi` or `select` to its result.
    pub(super) fn with_fast_math(&mut self, inst: &Inst, lanes: Lanes) -> Result<Lanes> {
        if !inst.flags.has_any(Flags::NNAN | Flags::NINF | Flags::NSZ) {
            return Ok(lanes);
        }
        let pairs = lanes.into_iter().zip(kinds(self.module, inst.ty)?);
        pairs
            .map(|(lane, kind)| match kind {
                Kind::Exotic(_) => unsupported("fast-math flags on this float format"),
                _ => Ok(self.loosen(lane, kind, inst.flags)),
            })
            .collect()
    }

    /// Notes what lets the result of arithmetic be other than the exact one.
    fn note_licences(&mut self, flags: Flags, result: Float, operands: &[Float]) {
        for (_, name) in LICENCES.iter().filter(|licence| flags.has(licence.0)) {
            let what = format!("the flag `{name}`");
            self.claim(Term::truth(true), what.clone(), result.bits, &what);
        }
        if flushing(self.module, self.function.attributes)
            .next()
            .is_some()
        {
            let is_tiny = Term::any(operands.iter().chain([&result]).map(|x| x.is_subnormal()));
            self.doubt(is_tiny, "the flushing of subnormals");
        }
    }

    /// Notes the error that `!fpmath` allows in a result.
    pub(super) fn note_accuracy(&mut self, inst: &Inst, lanes: &[Lane]) -> Result<()> {
        let Some(node) = self
            .module
            .metadata
            .attachment(inst.attachments, MetaKind::FPMATH)
        else {
            return Ok(());
        };
        let error = Vec::from_iter(
            self.numbers_of(node)?
                .iter()
                .filter_map(|bits| bits.small()),
        );
        let name = format!("`!fpmath` {error:x?}");
        for (lane, kind) in lanes.iter().zip(kinds(self.module, inst.ty)?) {
            let subject = match kind {
                Kind::Float(format) => self.number(lane.bits, format).bits,
                _ => lane.bits,
            };
            self.claim(Term::truth(true), name.clone(), subject, "`!fpmath`");
        }
        Ok(())
    }

    fn compute(&mut self, op: FloatOp, flags: Flags, from: Format, operands: &[Lane]) -> Term {
        let numbers = Vec::from_iter(operands.iter().map(|lane| self.number(lane.bits, from)));
        let bits = Term::float(op, from, &Vec::from_iter(numbers.iter().map(|x| x.bits)));
        let format = if let FloatOp::Convert(to) = op {
            to
        } else {
            from
        };
        self.note_licences(flags, Float { bits, format }, &numbers);
        let result = self.any_nan(Float { bits, format }, operands);
        if result != bits {
            self.may_signal
                .insert(result, self.has_signaling(operands, from));
        }
        result
    }

    fn has_signaling(&self, operands: &[Lane], format: Format) -> Term {
        Term::any(operands.iter().map(|&Lane { bits, .. }| {
            let may = self.may_signal.get(&bits).copied();
            Float { bits, format }.is_signaling() & may.unwrap_or(Term::truth(true))
        }))
    }

    /// An operation of which only is known that it is a function.
    pub(super) fn opaque(&mut self, name: &str, flags: Flags, operands: &[Lane], to: Kind) -> Lane {
        self.doubt(Term::truth(true), format!("`{name}`"));
        let arguments = Vec::from_iter(operands.iter().map(|lane| lane.bits));
        let bits = self
            .world
            .unknown(&format!("{name} {to:?}"), &arguments, to.width());
        for flag in (0..16)
            .map(|at| Flags(1 << at))
            .filter(|&flag| flags.has(flag))
        {
            self.claim(
                Term::truth(true),
                format!("a flag of `{name}` ({})", flag.0),
                bits,
                "a flag",
            );
        }
        Lane::computed(bits, operands)
    }

    pub(super) fn float_instruction(
        &mut self,
        inst: &Inst,
        from: Kind,
        to: Kind,
        operands: &[Lane],
    ) -> Result<Lane> {
        let (op, flags) = (inst.op, inst.flags);
        // The sign of a zero does not matter to a comparison.
        let loose = if op == Op::FCmp {
            flags.without(Flags::NSZ)
        } else {
            flags
        };
        let operands = Vec::from_iter(operands.iter().map(|&lane| self.loosen(lane, from, loose)));
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let mut is_broken = Term::truth(false);
        let bits = match (op, from, to) {
            (Op::FNeg, Kind::Float(format), _) => self.resign(a.bits, format, negate),
            (Op::FCmp, Kind::Float(format), _) => {
                let (a, b) = (self.number(a.bits, format), self.number(b.bits, format));
                self.note_licences(Flags::NONE, a, &[b]);
                a.compare(inst.float_predicate(), b)
            }
            (Op::FSub, Kind::Float(format), _) => {
                let negated = b.with_bits(self.resign(b.bits, format, negate));
                self.compute(FloatOp::Add, flags, format, &[a, negated])
            }
            (_, Kind::Float(format), Kind::Float(to)) => {
                let operation = match op {
                    Op::FAdd => FloatOp::Add,
                    Op::FMul => FloatOp::Mul,
                    Op::FDiv => FloatOp::Div,
                    Op::FRem => FloatOp::Rem,
                    _ => FloatOp::Convert(to),
                };
                self.compute(operation, flags, format, &operands)
            }
            (_, Kind::Float(format), Kind::Integer(width @ ..=128)) => {
                let (bits, fits) = self
                    .number(a.bits, format)
                    .to_integer(op == Op::FpToSi, width);
                is_broken = !fits;
                bits
            }
            (_, Kind::Integer(..=128), Kind::Float(format)) => {
                is_broken = Term::truth(flags.has(Flags::NNEG)) & a.bits.sign();
                let signed = op == Op::SiToFp;
                Term::float(FloatOp::FromInteger { signed }, format, &[a.bits])
            }
            _ => {
                let name = format!("{} {} {from:?}", op.name(), inst.detail);
                return Ok(self.opaque(&name, flags, &operands, to));
            }
        };
        Ok(self.loosen(
            Lane::computed(bits, &operands).poison_if(is_broken),
            to,
            flags,
        ))
    }

    fn extreme(&mut self, which: Intrinsic, format: Format, operands: &[Lane]) -> Term {
        use Intrinsic::*;
        let [a, b] = [0, 1].map(|at| self.number(operands[at].bits, format));
        let (low, high) = if a.bits < b.bits { (a, b) } else { (b, a) };
        let subject = Term::concat(&[low.bits, high.bits]);
        let mut takes_a = match which {
            MinNum | Minimum | MinimumNum => a.precedes(b),
            _ => b.precedes(a),
        };
        let mut gives_nan = match which {
            Minimum | Maximum => a.is_nan() | b.is_nan(),
            _ => a.is_nan() & b.is_nan(),
        };
        if matches!(which, MinNum | MaxNum) {
            let deviates = self.choices.alternative(subject, Term::truth(false));
            gives_nan |= deviates & self.has_signaling(operands, format);
            takes_a = takes_a ^ deviates & a.is_zero() & b.is_zero();
        }
        let number = (b.is_nan() | takes_a & !a.is_nan()).select(a.bits, b.bits);
        let bits = gives_nan.select(format.nan(), number);
        self.note_licences(Flags::NONE, a, &[b]);
        self.any_nan(Float { bits, format }, operands)
    }

    fn multiply_add(&mut self, flags: Flags, format: Format, operands: &[Lane]) -> Term {
        let fused = self.compute(FloatOp::Fma, flags, format, operands);
        let product = Lane::defined(self.compute(FloatOp::Mul, flags, format, &operands[..2]));
        let apart = self.compute(FloatOp::Add, flags, format, &[product, operands[2]]);
        let subject = self.number(fused, format).bits;
        self.choices
            .alternative(subject, Term::truth(true))
            .select(fused, apart)
    }

    /// A lane-wise intrinsic whose first operand is a float; `None` if it is not modelled.
    pub(super) fn float_intrinsic(
        &mut self,
        which: Intrinsic,
        flags: Flags,
        (format, to): (Format, Kind),
        operands: &[Lane],
    ) -> Option<Lane> {
        use Intrinsic::*;
        let floats = if matches!(which, IsFpClass | PowI | Ldexp) {
            1
        } else {
            operands.len()
        };
        let mut operands = operands.to_vec();
        for lane in &mut operands[..floats] {
            *lane = self.loosen(*lane, Kind::Float(format), flags);
        }
        let (a, b) = (operands[0].bits, operands[operands.len() - 1].bits);
        let mut compute = |op| self.compute(op, flags, format, &operands);
        let bits = match (which, to) {
            (Sqrt, _) if format != Format::Quad => compute(FloatOp::Sqrt),
            (Fma, _) => compute(FloatOp::Fma),
            (Floor, _) => compute(FloatOp::Integral(Rounding::Down)),
            (Ceil, _) => compute(FloatOp::Integral(Rounding::Up)),
            (Trunc, _) => compute(FloatOp::Integral(Rounding::TowardZero)),
            (Round, _) => compute(FloatOp::Integral(Rounding::NearestAway)),
            (Rint | NearbyInt | RoundEven, _) => compute(FloatOp::Integral(Rounding::NearestEven)),
            (FMulAdd, _) => self.multiply_add(flags, format, &operands),
            (FAbs, _) => self.resign(a, format, |bits| with_sign(bits, Term::truth(false))),
            (CopySign, _) => self.resign(a, format, |bits| with_sign(bits, b.sign())),
            (IsFpClass, _) => Float { bits: a, format }.is_in(b.small()?),
            (MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum, _) => {
                self.extreme(which, format, &operands)
            }
            (FpToSiSat | FpToUiSat, Kind::Integer(width @ ..=128)) => {
                let (number, signed) = (self.number(a, format), which == FpToSiSat);
                let (bits, fits) = number.to_integer(signed, width);
                let least = if signed {
                    least_signed(width)
                } else {
                    bits.like(0)
                };
                let limit = number.bits.sign().select(least, !least);
                fits.select(bits, number.is_nan().select(bits.like(0), limit))
            }
            _ => return None,
        };
        Some(self.loosen(Lane::computed(bits, &operands), to, flags))
    }
}
