//! Integer arithmetic, comparisons and selection.

use super::Writer;
use super::operand::{Class, Operand};
use crate::select::Form;
use ferrocast_ir::{Inst, Intrinsic, Op, Type, Value};

impl Writer<'_> {
    pub(super) fn integer(&mut self, value: Value, inst: &Inst, operands: &[Value]) {
        let (class, a, b) = (self.class(inst.ty), operands[0], operands[1]);
        if let Form::Product { wide } = self.forms[value.index()] {
            let sources = [a, b, operands[operands.len() - 1]].map(|operand| self.source(operand));
            let name = if operands.len() == 3 { "mad" } else { "mul" };
            let parts = match wide {
                Some(signed) => [name, ".wide", Class::B32.integer(signed)],
                None => [name, ".lo", class.integer(true)],
            };
            return self.define(value, &parts, &sources[..operands.len()]);
        }
        if class == Class::Predicate && matches!(inst.op, Op::And | Op::Or) {
            let sides = [a, b].map(|side| self.register(side));
            return self.join_predicates(value, inst.op, sides);
        }
        let signed = matches!(inst.op, Op::SDiv | Op::SRem | Op::AShr);
        self.is_clean[value.index()] = matches!(inst.op, Op::UDiv | Op::URem | Op::LShr);
        let (name, suffix) = match inst.op {
            Op::Add => ("add", class.integer(true)),
            // `ptxas` takes a signed 16-bit negation never to wrap, and finds zeros in registers too.
            Op::Sub => ("sub", class.integer(class != Class::B16)),
            Op::Mul => ("mul.lo", class.integer(true)),
            Op::UDiv | Op::SDiv => ("div", class.integer(signed)),
            Op::URem | Op::SRem => ("rem", class.integer(signed)),
            Op::LShr | Op::AShr => ("shr", class.integer(signed)),
            op => (op.name(), class.bits()),
        };
        let sources = match inst.op {
            Op::Xor if self.raw(b) == Operand::Integer(-1) => {
                let source = self.source(a);
                return self.define(value, &["not", suffix], &[source]);
            }
            Op::Sub if class != Class::B16 && self.raw(a) == Operand::Integer(0) => {
                let source = self.source(b);
                return self.define(value, &["neg", suffix], &[source]);
            }
            Op::Shl => [self.source(a), self.shift_amount(b)],
            Op::LShr | Op::AShr => [self.extended(a, signed), self.shift_amount(b)],
            op if op.is_division() => [self.extended(a, signed), self.extended(b, signed)],
            _ => [self.source(a), self.source(b)],
        };
        self.define(value, &[name, suffix], &sources);
    }

    fn shift_amount(&mut self, amount: Value) -> Operand {
        match self.extended(amount, false) {
            Operand::Integer(places) => Operand::Integer(places & 127),
            register => self.reclass(register, Class::B32),
        }
    }

    pub(super) fn address_step(&mut self, value: Value, inst: &Inst, operands: &[Value]) {
        let class = self.class(inst.ty);
        match *operands {
            [base] => self.alias(value, base),
            [base, bytes]
                if inst.element_type() == Type::I8
                    && self.module.bit_size(self.ty(bytes)) == class.width().into() =>
            {
                let sources = [self.source(base), self.source(bytes)];
                self.define(value, &["add", class.integer(true)], &sources);
            }
            _ => self.refuse_operation(inst.op),
        }
    }

    pub(super) fn compare_integers(&mut self, value: Value, inst: &Inst, operands: &[Value]) {
        const NAMES: [&str; 6] = [".eq", ".ne", ".gt", ".ge", ".lt", ".le"];
        let (predicate, class) = (inst.int_predicate(), self.class_of(operands[0]));
        let signed = predicate.is_signed();
        let sources = [operands[0], operands[1]].map(|operand| self.extended(operand, signed));
        self.define(
            value,
            &[
                "setp",
                NAMES[predicate.unsigned() as usize],
                class.integer(signed),
            ],
            &sources,
        );
    }

    pub(super) fn select(&mut self, value: Value, operands: &[Value]) {
        let class = self.class_of(value);
        if class == Class::Predicate {
            return self.select_predicate(value, [operands[0], operands[1], operands[2]]);
        }
        let condition = self.source(operands[0]);
        let [yes, no] = [operands[1], operands[2]].map(|operand| match self.raw(operand) {
            literal @ Operand::Integer(_) => literal,
            _ => self.source(operand),
        });
        self.define(value, &["selp", class.bits()], &[yes, no, condition]);
    }

    /// `None` if PTX lacks the operation.
    pub(super) fn integer_intrinsic(
        &mut self,
        value: Value,
        which: Intrinsic,
        arguments: &[Value],
    ) -> Option<()> {
        use Intrinsic::*;
        let class = Class::of(self.module, self.body[value].ty)?;
        let signed = matches!(which, Abs | SMax | SMin);
        let first = self.extended(arguments[0], signed);
        match which {
            // `ptxas` takes `abs` never to wrap, which holds only where that would be poison.
            Abs if self.module.as_int(arguments[1]) == Some(0) => {
                let operands = [Operand::Integer(0), first];
                let negated = self.compute(class, &["sub", class.integer(false)], &operands);
                self.define(value, &["max", class.integer(true)], &[first, negated]);
            }
            Abs => self.define(value, &["abs", class.integer(true)], &[first]),
            SMax | SMin | UMax | UMin => {
                let name = if matches!(which, SMax | UMax) {
                    "max"
                } else {
                    "min"
                };
                let second = self.extended(arguments[1], signed);
                self.define(value, &[name, class.integer(signed)], &[first, second]);
            }
            CtPop | Ctlz => {
                let parts = [if which == CtPop { "popc" } else { "clz" }, class.bits()];
                let count = self.compute(Class::B32, &parts, &[first]);
                self.places[value.index()] = Some(self.reclass(count, class));
            }
            BitReverse => self.define(value, &["brev", class.bits()], &[first]),
            BSwap => self.swap_bytes(value, first, class),
            FShl | FShr => {
                let sources = [self.source(arguments[1]), first, self.source(arguments[2])];
                self.define(
                    value,
                    &[if which == FShl { "shf.l" } else { "shf.r" }, ".wrap.b32"],
                    &sources,
                );
            }
            _ => return None,
        }
        Some(())
    }

    fn swap_bytes(&mut self, value: Value, source: Operand, class: Class) {
        let reversal = |word| [word, Operand::Integer(0), Operand::Integer(0x0123)];
        if class == Class::B32 {
            return self.define(value, &["prmt.b32"], &reversal(source));
        }
        let [low, high] = [(); 2].map(|()| self.fresh(Class::B32).into());
        let (halves, whole) = (self.tuple(&[low, high]), self.in_register(source, class));
        self.emit(&["mov.b64"], &[halves, whole.into()]);
        let swapped =
            [high, low].map(|word| self.compute(Class::B32, &["prmt.b32"], &reversal(word)));
        let swapped = self.tuple(&swapped);
        self.define(value, &["mov.b64"], &[swapped]);
    }
}
