//! Floating-point arithmetic and comparisons.

use super::Writer;
use super::operand::Operand;
use super::tuples::Operands;
use crate::select::Form;
use ferrocast_ir::{Flags, FloatPredicate, Inst, Intrinsic, Module, Op, Type, Value};

/// How instructions spell a float type, or a pair of narrow floats.
pub fn float_suffix(module: &Module, ty: Type) -> Option<&'static str> {
    Some(match (module.types.scalar(ty), module.types.lanes(ty)) {
        (Type::FLOAT, None) => ".f32",
        (Type::DOUBLE, None) => ".f64",
        (Type::HALF, None) => ".f16",
        (Type::HALF, Some(2)) => ".f16x2",
        (Type::BFLOAT, None) => ".bf16",
        (Type::BFLOAT, Some(2)) => ".bf16x2",
        _ => return None,
    })
}

impl Writer<'_> {
    pub(super) fn float_suffix(&mut self, ty: Type) -> &'static str {
        float_suffix(self.module, ty).unwrap_or_else(|| {
            self.refuse("PTX computes only with half, bfloat, float and double");
            ""
        })
    }

    /// The modifier that flushes subnormals, if the function allows that for this type.
    pub(super) fn flush(&self, ty: Type) -> &'static str {
        match self.module.types.scalar(ty) {
            Type::FLOAT if self.flushes[0] => ".ftz",
            Type::HALF if self.flushes[1] => ".ftz",
            _ => "",
        }
    }

    fn float_operation(&mut self, value: Value, parts: [&str; 3], arguments: &[Value]) {
        let suffix = self.float_suffix(self.body[value].ty);
        let sources: Operands = arguments
            .iter()
            .map(|&argument| self.source(argument))
            .collect();
        self.define(value, &[parts[0], parts[1], parts[2], suffix], &sources);
    }

    /// Flips or clears the sign bit of each lane.
    fn change_sign_bit(&mut self, value: Value, source: Value, clears: bool) {
        let (ty, source) = (self.ty(value), self.register(source));
        let signs = match self.module.types.lanes(ty) {
            Some(2) => (0x8000_8000_u32 as i32).into(),
            _ => -1 << (source.0.width() - 1),
        };
        let (name, mask) = if clears {
            ("and", !signs)
        } else {
            ("xor", signs)
        };
        self.define(
            value,
            &[name, source.0.bits()],
            &[source.into(), Operand::Integer(mask)],
        );
    }

    /// Before `sm_90`, `fma` is the only arithmetic on `bfloat`.
    fn as_fused(&mut self, value: Value, inst: &Inst, [x, y]: [Value; 2]) {
        let mut number = |number: f32| {
            let upper_half = number.to_bits() >> 16;
            self.module.float_bits(inst.ty, upper_half.into()).into()
        };
        let operands = match inst.op {
            Op::FAdd => [y, number(1.0), x],
            Op::FSub => [y, number(-1.0), x],
            _ => [x, y, number(-0.0)],
        };
        self.float_operation(value, ["fma", ".rn", ""], &operands);
    }

    pub(super) fn float(&mut self, value: Value, inst: &Inst, operands: &[Value]) {
        // Without a stated rounding the assembler may fuse operations.
        let rounding = if inst.flags.has(Flags::CONTRACT) {
            ""
        } else {
            ".rn"
        };
        let flush = self.flush(inst.ty);
        let (parts, operands) = match inst.op {
            Op::FMul if self.forms[value.index()] != Form::Plain => {
                (["fma", ".rn", flush], operands)
            }
            Op::FAdd | Op::FSub | Op::FMul
                if self.chip.sm < 90 && self.module.types.scalar(inst.ty) == Type::BFLOAT =>
            {
                return self.as_fused(value, inst, [operands[0], operands[1]]);
            }
            Op::FAdd => (["add", rounding, flush], operands),
            Op::FSub => (["sub", rounding, flush], operands),
            Op::FMul => (["mul", rounding, flush], operands),
            Op::FNeg if self.forms[value.index()] == Form::SignBit => {
                return self.change_sign_bit(value, operands[0], false);
            }
            Op::FNeg => (["neg", "", ""], operands),
            Op::FDiv => {
                let may_approximate = inst.ty == Type::FLOAT && inst.flags.has(Flags::AFN);
                let rounding = if may_approximate { ".approx" } else { ".rn" };
                let one = [
                    Operand::Single(1f32.to_bits()),
                    Operand::Double(1f64.to_bits()),
                ];
                match one.contains(&self.source(operands[0])) {
                    true => (["rcp", rounding, flush], &operands[1..]),
                    false => (["div", rounding, flush], operands),
                }
            }
            op => return self.refuse_operation(op),
        };
        self.float_operation(value, parts, operands);
    }

    pub(super) fn compare_floats(&mut self, value: Value, inst: &Inst, operands: &[Value]) {
        const NAMES: [&str; 16] = [
            "", ".eq", ".gt", ".ge", ".lt", ".le", ".ne", ".num", ".nan", ".equ", ".gtu", ".geu",
            ".ltu", ".leu", ".neu", "",
        ];
        let (ty, predicate) = (self.ty(operands[0]), inst.float_predicate());
        if matches!(predicate, FloatPredicate::False | FloatPredicate::True) {
            let answer = self
                .module
                .int(inst.ty, (predicate == FloatPredicate::True).into());
            return self.alias(value, answer.into());
        }
        let parts = [
            "setp",
            NAMES[predicate as usize],
            self.flush(ty),
            self.float_suffix(ty),
        ];
        let (a, b, result) = (
            self.source(operands[0]),
            self.source(operands[1]),
            self.result_pieces(value),
        );
        let [low, high] = self.members_of(result)[..] else {
            return self.emit(&parts, &[result, a, b]);
        };
        self.out.put("\t").put(parts.concat()).put(" ");
        self.print(low);
        self.out.put(" |");
        self.finish_line(&[high, a, b]);
    }

    /// `None` if PTX lacks the operation.
    pub(super) fn float_intrinsic(
        &mut self,
        value: Value,
        which: Intrinsic,
        arguments: &[Value],
    ) -> Option<()> {
        use Intrinsic::*;
        let inst = self.body[value];
        let (flush, suffix) = (self.flush(inst.ty), float_suffix(self.module, inst.ty)?);
        let parts = match which {
            FAbs if self.forms[value.index()] == Form::SignBit => {
                self.change_sign_bit(value, arguments[0], true);
                return Some(());
            }
            FAbs => ["abs", "", ""],
            CopySign => {
                self.float_operation(value, ["copysign", "", ""], &[arguments[1], arguments[0]]);
                return Some(());
            }
            Sqrt if inst.ty == Type::FLOAT && inst.flags.has(Flags::AFN) => {
                ["sqrt.approx", flush, ""]
            }
            Sqrt => ["sqrt.rn", flush, ""],
            Fma | FMulAdd => ["fma.rn", flush, ""],
            MinNum | MinimumNum => ["min", flush, ""],
            MaxNum | MaximumNum => ["max", flush, ""],
            Minimum => ["min", flush, ".NaN"],
            Maximum => ["max", flush, ".NaN"],
            Floor => ["cvt.rmi", flush, suffix],
            Ceil => ["cvt.rpi", flush, suffix],
            Trunc => ["cvt.rzi", flush, suffix],
            Rint | NearbyInt | RoundEven => ["cvt.rni", flush, suffix],
            Exp2 => ["ex2.approx", flush, ""],
            Log2 => ["lg2.approx", flush, ""],
            Sin => ["sin.approx", flush, ""],
            Cos => ["cos.approx", flush, ""],
            Tanh => ["tanh.approx", "", ""],
            _ => return None,
        };
        self.float_operation(value, parts, arguments);
        Some(())
    }
}
