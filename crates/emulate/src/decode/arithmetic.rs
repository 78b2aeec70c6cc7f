//! Decodes the instructions that compute one register from others.

use super::{Decoder, require, unknown};
use crate::Result;
use crate::convert::Conversion;
use crate::float::{Class, FloatMode, FloatOp};
use crate::ieee::{Format, Rounding};
use crate::instruction::{Comparison, Logic, Op, Slot};
use crate::integer::{Carry, IntegerOp, Part, Permutation};
use crate::types::{Kind, Type};

const ROUNDINGS: [(&str, Rounding); 5] = [
    ("rn", Rounding::Even),
    ("rna", Rounding::Away),
    ("rz", Rounding::Zero),
    ("rm", Rounding::Down),
    ("rp", Rounding::Up),
];
const INTEGRAL_ROUNDINGS: [(&str, Rounding); 4] = [
    ("rni", Rounding::Even),
    ("rzi", Rounding::Zero),
    ("rmi", Rounding::Down),
    ("rpi", Rounding::Up),
];
const PARTS: [(&str, Part); 3] = [("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)];
const CLAMPS: [(&str, bool); 2] = [("clamp", true), ("wrap", false)];
const PERMUTATIONS: [(&str, Permutation); 6] = [
    ("f4e", Permutation::Forward),
    ("b4e", Permutation::Backward),
    ("rc8", Permutation::Replicate8),
    ("ecl", Permutation::ClampLeft),
    ("ecr", Permutation::ClampRight),
    ("rc16", Permutation::Replicate16),
];
const CLASSES: [(&str, Class); 6] = [
    ("finite", Class::Finite),
    ("infinite", Class::Infinite),
    ("number", Class::Number),
    ("notanumber", Class::NotANumber),
    ("normal", Class::Normal),
    ("subnormal", Class::Subnormal),
];

/// Each test with its outcomes: 1 less, 2 equal, 4 greater, 8 unordered.
const EQUALITIES: [(&str, u8); 2] = [("eq", 2), ("ne", 5)];
const ORDERINGS: [(&str, u8); 4] = [("lt", 1), ("le", 3), ("gt", 4), ("ge", 6)];
const UNSIGNED_ORDERINGS: [(&str, u8); 4] = [("lo", 1), ("ls", 3), ("hi", 4), ("hs", 6)];
const FLOAT_TESTS: [(&str, u8); 8] = [
    ("equ", 10),
    ("neu", 13),
    ("ltu", 9),
    ("leu", 11),
    ("gtu", 12),
    ("geu", 14),
    ("num", 7),
    ("nan", 8),
];

impl Decoder<'_, '_> {
    pub(super) fn arithmetic(&mut self, name: &str) -> Result<Op> {
        let ty = self.next_type().or_else(|_| unknown())?;
        if name == "cvt" {
            return self.conversion(ty);
        }
        require(
            ty.bits != 8 && ty.format() != Some(Format::Tensor),
            "not a type for arithmetic",
        )?;
        match (name, ty.kind) {
            ("setp", _) => self.comparison(ty, None),
            ("set", _) => {
                let compared = self.next_type()?;
                self.ty = Some(compared);
                self.comparison(compared, Some(ty))
            }
            ("selp", kind) if kind != Kind::Predicate => self
                .operands(ty, &[ty, ty, Type::PRED])
                .map(|()| Op::Select),
            ("slct", _) => {
                let by = self.next_type()?;
                self.operands(ty, &[ty, ty, by])?;
                Ok(Op::SelectBySign {
                    by,
                    flush: self.has("ftz"),
                })
            }
            (_, Kind::Float(_)) => self.float(name, ty),
            (_, Kind::Signed | Kind::Unsigned) => self.numeric(name, ty).map(Op::Integer),
            _ => self.bitwise(name, ty).map(Op::Integer),
        }
    }

    fn numeric(&mut self, name: &str, ty: Type) -> Result<IntegerOp> {
        let word = Type::B32;
        let (op, output, inputs): (_, _, &[Type]) = match name {
            "add" if ty.is_signed() && self.has("sat") => (IntegerOp::AddSaturating, ty, &[ty, ty]),
            "sub" if ty.is_signed() && self.has("sat") => {
                (IntegerOp::SubtractSaturating, ty, &[ty, ty])
            }
            "add" | "addc" => (IntegerOp::Add(self.carry(name)), ty, &[ty, ty]),
            "sub" | "subc" => (IntegerOp::Subtract(self.carry(name)), ty, &[ty, ty]),
            "mul" | "mad" | "madc" => {
                let part = self.one_of(&PARTS)?;
                require(
                    part != Part::Wide || ty.bits < 64,
                    "no type is twice as wide",
                )?;
                let result = if part == Part::Wide {
                    Type::scalar(ty.kind, 2 * ty.bits)
                } else {
                    ty
                };
                let op = IntegerOp::MultiplyAdd(part, self.carry(name));
                (
                    op,
                    result,
                    &[ty, ty, result][..if name == "mul" { 2 } else { 3 }],
                )
            }
            "mul24" => (
                IntegerOp::MultiplyAdd24(self.one_of(&PARTS[..2])?),
                ty,
                &[ty, ty],
            ),
            "mad24" => (
                IntegerOp::MultiplyAdd24(self.one_of(&PARTS[..2])?),
                ty,
                &[ty, ty, ty],
            ),
            "div" => (IntegerOp::Divide, ty, &[ty, ty]),
            "rem" => (IntegerOp::Remainder, ty, &[ty, ty]),
            "abs" if ty.is_signed() => (IntegerOp::Abs, ty, &[ty]),
            "neg" if ty.is_signed() => (IntegerOp::Negate, ty, &[ty]),
            "min" => (
                IntegerOp::Min {
                    relu: self.has("relu"),
                },
                ty,
                &[ty, ty],
            ),
            "max" => (
                IntegerOp::Max {
                    relu: self.has("relu"),
                },
                ty,
                &[ty, ty],
            ),
            "sad" => (IntegerOp::AbsoluteDifference, ty, &[ty, ty, ty]),
            "dp4a" | "dp2a" => {
                let halves = [("lo", (2, 0)), ("hi", (2, 2))];
                let (count, first) = if name == "dp4a" {
                    (4, 0)
                } else {
                    self.one_of(&halves)?
                };
                let signed_bytes = self.next_type()?.is_signed();
                (
                    IntegerOp::Dot {
                        count,
                        first,
                        signed_bytes,
                    },
                    word,
                    &[word; 3],
                )
            }
            "shr" => (IntegerOp::ShiftRight, ty, &[ty, word]),
            "bfind" if ty.bits >= 32 => (
                IntegerOp::FindTop {
                    as_shift: self.has("shiftamt"),
                },
                word,
                &[ty],
            ),
            "bfe" if ty.bits >= 32 => (IntegerOp::Extract, ty, &[ty, word, word]),
            "szext" => (
                IntegerOp::Extend {
                    clamp: self.one_of(&CLAMPS)?,
                },
                word,
                &[word; 2],
            ),
            _ => return unknown(),
        };
        self.operands(output, inputs).map(|()| op)
    }

    fn carry(&mut self, name: &str) -> Carry {
        Carry {
            reads: name.ends_with('c'),
            writes: self.has("cc"),
        }
    }

    fn bitwise(&mut self, name: &str, ty: Type) -> Result<IntegerOp> {
        let word = Type::B32;
        let (op, output, inputs): (_, _, &[Type]) = match (name, ty.bits) {
            ("and", _) => (IntegerOp::Logic(Logic::And), ty, &[ty, ty]),
            ("or", _) => (IntegerOp::Logic(Logic::Or), ty, &[ty, ty]),
            ("xor", _) => (IntegerOp::Logic(Logic::Xor), ty, &[ty, ty]),
            ("not", _) => (IntegerOp::Not, ty, &[ty]),
            ("cnot", 16..) => (IntegerOp::IsZero, ty, &[ty]),
            ("shl", 16..) => (IntegerOp::ShiftLeft, ty, &[ty, word]),
            ("shr", 16..) => (IntegerOp::ShiftRight, ty, &[ty, word]),
            ("popc", 32..) => (IntegerOp::CountOnes, word, &[ty]),
            ("clz", 32..) => (IntegerOp::LeadingZeros, word, &[ty]),
            ("brev", 32..) => (IntegerOp::Reverse, ty, &[ty]),
            ("bfi", 32..) => (IntegerOp::Insert, ty, &[ty, ty, word, word]),
            ("lop3", 32) => (IntegerOp::Table, word, &[word; 4]),
            ("bmsk", 32) => (
                IntegerOp::Mask {
                    clamp: self.one_of(&CLAMPS)?,
                },
                word,
                &[word; 2],
            ),
            ("shf", 32) => {
                let left = self.one_of(&[("l", true), ("r", false)])?;
                (
                    IntegerOp::Funnel {
                        left,
                        clamp: self.one_of(&CLAMPS)?,
                    },
                    word,
                    &[word; 3],
                )
            }
            ("prmt", 32) => {
                let mode = self.choice(&PERMUTATIONS).unwrap_or(Permutation::Selectors);
                (IntegerOp::Permute(mode), word, &[word; 3])
            }
            _ => return unknown(),
        };
        self.operands(output, inputs).map(|()| op)
    }

    fn float_mode(&mut self, rounding: Option<Rounding>) -> FloatMode {
        FloatMode {
            rounding: rounding.unwrap_or(Rounding::Even),
            flush: self.has("ftz"),
            saturate: self.has("sat"),
            relu: self.has("relu"),
        }
    }

    fn float(&mut self, name: &str, ty: Type) -> Result<Op> {
        let rounding = self.choice(&ROUNDINGS);
        let approximate = self.has("approx") || (name == "div" && self.has("full"));
        if approximate || rounding.is_none() && matches!(name, "add" | "sub" | "mul") {
            self.scope
                .first_inexact_line
                .get_or_insert(self.tokens.line());
        }
        let exact_or_not = (rounding.is_some() || approximate) && ty.bits >= 32;
        let (op, count) = match name {
            "add" => (FloatOp::Add, 2),
            "sub" => (FloatOp::Subtract, 2),
            "mul" => (FloatOp::Multiply, 2),
            "fma" | "mad" if rounding.is_some() => (FloatOp::Fused, 3),
            "div" if exact_or_not => (FloatOp::Divide, 2),
            "rcp" if exact_or_not => (FloatOp::Reciprocal, 1),
            "sqrt" if exact_or_not => (FloatOp::SquareRoot, 1),
            "abs" => (FloatOp::Abs, 1),
            "neg" => (FloatOp::Negate, 1),
            "copysign" if ty.bits >= 32 => (FloatOp::CopySign, 2),
            "min" => (
                FloatOp::Min {
                    keep_nan: self.has("NaN"),
                },
                2,
            ),
            "max" => (
                FloatOp::Max {
                    keep_nan: self.has("NaN"),
                },
                2,
            ),
            "testp" => (FloatOp::Test(self.one_of(&CLASSES)?), 1),
            "rsqrt" if approximate => (FloatOp::Approximate(|x| 1.0 / x.sqrt()), 1),
            "sin" if approximate => (FloatOp::Approximate(f64::sin), 1),
            "cos" if approximate => (FloatOp::Approximate(f64::cos), 1),
            "lg2" if approximate => (FloatOp::Approximate(f64::log2), 1),
            "ex2" if approximate => (FloatOp::Approximate(f64::exp2), 1),
            "tanh" if approximate => (FloatOp::Approximate(f64::tanh), 1),
            _ => return unknown(),
        };
        self.operands(
            if name == "testp" { Type::PRED } else { ty },
            &[ty; 3][..count],
        )?;
        Ok(Op::Float(op, self.float_mode(rounding)))
    }

    fn comparison(&mut self, ty: Type, result: Option<Type>) -> Result<Op> {
        let holds = match ty.kind {
            Kind::Predicate => return unknown(),
            Kind::Unsigned => self
                .choice(&UNSIGNED_ORDERINGS)
                .or_else(|| self.choice(&ORDERINGS)),
            Kind::Float(_) => self
                .choice(&FLOAT_TESTS)
                .or_else(|| self.choice(&ORDERINGS)),
            Kind::Signed => self.choice(&ORDERINGS),
            Kind::Bits => None,
        };
        let holds = holds.map_or_else(|| self.one_of(&EQUALITIES), Ok)?;
        let join = self.choice(&Logic::NAMES);
        self.output(result.unwrap_or(Type::PRED))?;
        self.second_output()?;
        self.input(ty)?;
        self.input(ty)?;
        match join {
            Some(_) => self.input(Type::PRED)?,
            None => self.inputs.push(Slot::TRUE),
        }
        let test = Comparison {
            holds,
            flush: self.has("ftz"),
            join: join.unwrap_or(Logic::And),
        };
        let result = result.map(|result| {
            let truth = result
                .format()
                .map_or(u64::MAX, |format| format.round(1.0, Rounding::Even));
            (
                Type {
                    kind: result.kind,
                    bits: result.width() / ty.lanes,
                    lanes: ty.lanes,
                },
                truth,
            )
        });
        Ok(Op::Compare { test, result })
    }

    fn conversion(&mut self, to: Type) -> Result<Op> {
        let from = self.next_type()?;
        let typed = |ty: Type| !matches!(ty.kind, Kind::Bits | Kind::Predicate);
        require(
            typed(to) && typed(from) && to.lanes >= from.lanes,
            "no such conversion",
        )?;
        let (rounding, integral) = (self.choice(&ROUNDINGS), self.choice(&INTEGRAL_ROUNDINGS));
        let suitable = match (from.format(), to.format()) {
            (None, None) => rounding.is_none() && integral.is_none(),
            (Some(_), None) => integral.is_some(),
            (None, Some(_)) => rounding.is_some(),
            (Some(_), Some(_)) => to.bits >= from.bits || rounding.is_some(),
        };
        require(suitable, "the rounding modifier does not suit these types")?;
        self.allows_wider = true;
        self.operands(to, &[from; 2][..(to.lanes / from.lanes) as usize])?;
        let (mode, finite) = (
            self.float_mode(rounding.or(integral)),
            self.has("satfinite"),
        );
        Ok(Op::Convert(Conversion {
            from,
            mode,
            integral: integral.is_some(),
            finite,
        }))
    }
}
