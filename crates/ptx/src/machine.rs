//! Which operations a chip does directly.

use crate::Chip;
use ferrocast_ir::{Flags, Intrinsic, Module, Op, Outcome, Rewriter, RmwOp, Type, TypeKind, Value};
use ferrocast_lower::{HighProducts, Machine, Operation, divide_by_constant};

const MULTIPLY_HIGH: HighProducts = ["llvm.nvvm.mulhi.ull", "llvm.nvvm.mulhi.ll"];

impl Chip {
    fn has_integer(&self, operation: Operation, bits: u32) -> bool {
        use Intrinsic::*;
        match operation {
            Operation::Plain(Op::And | Op::Or | Op::Xor) => bits <= 64,
            Operation::Plain(_) | Operation::Intrinsic(Abs | SMax | SMin | UMax | UMin) => {
                (2..=64).contains(&bits)
            }
            Operation::Intrinsic(CtPop | Ctlz | BitReverse | BSwap) => matches!(bits, 32 | 64),
            Operation::Intrinsic(FShl | FShr) => bits == 32 && self.sm >= 32,
            Operation::Intrinsic(_) => false,
        }
    }

    /// On `half` or `bfloat`, one at a time or in pairs.
    fn has_narrow_float(&self, operation: Operation, scalar: Type) -> bool {
        use Intrinsic::*;
        let first = if scalar == Type::HALF { 53 } else { 90 };
        self.sm
            >= match operation {
                Operation::Plain(Op::FCmp) => first,
                Operation::Plain(Op::FAdd | Op::FSub | Op::FMul)
                | Operation::Intrinsic(Fma | FMulAdd) => first.min(80),
                Operation::Plain(Op::FNeg)
                | Operation::Intrinsic(
                    FAbs | MinNum | MaxNum | MinimumNum | MaximumNum | Minimum | Maximum,
                ) => 80,
                _ => return false,
            }
    }

    fn has_float(&self, operation: Operation, flags: Flags, ty: Type) -> bool {
        use Intrinsic::*;
        let which = match operation {
            Operation::Plain(op) => return op != Op::FRem,
            Operation::Intrinsic(which) => which,
        };
        match which {
            FAbs | CopySign | Sqrt | Fma | FMulAdd | MinNum | MaxNum | MinimumNum | MaximumNum
            | Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven => true,
            _ if ty != Type::FLOAT => false,
            Minimum | Maximum => self.sm >= 80,
            Exp2 => true,
            Sin | Cos | Log2 => flags.has(Flags::AFN),
            Tanh => flags.has(Flags::AFN) && self.sm >= 80,
            _ => false,
        }
    }
}

impl Machine for Chip {
    fn supports(&self, module: &Module, operation: Operation, flags: Flags, ty: Type) -> bool {
        let scalar = module.types.scalar(ty);
        match module.types[scalar] {
            TypeKind::Int(_) if scalar != ty => {
                matches!(operation, Operation::Plain(Op::And | Op::Or | Op::Xor))
            }
            TypeKind::Int(bits) => self.has_integer(operation, bits),
            TypeKind::Float(format) => match format.bits() {
                16 => self.has_narrow_float(operation, scalar),
                32 | 64 => self.has_float(operation, flags, ty),
                _ => false,
            },
            _ => true,
        }
    }

    fn converts(&self, from: Type, to: Type) -> bool {
        let is_plain = |ty| {
            matches!(
                ty,
                Type::I16 | Type::I32 | Type::I64 | Type::HALF | Type::FLOAT | Type::DOUBLE
            )
        };
        match (from, to) {
            (Type::FLOAT, Type::BFLOAT) => self.sm >= 80,
            (Type::BFLOAT, Type::FLOAT) => self.sm >= 80 && self.ptx >= 71,
            _ => is_plain(from) && is_plain(to),
        }
    }

    fn has_atomic(&self, operation: Option<RmwOp>, ty: Type) -> bool {
        use RmwOp::*;
        match (operation, ty) {
            (None | Some(Xchg), Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE | Type::PTR) => {
                true
            }
            (Some(Add), Type::I32 | Type::I64) | (Some(UIncWrap | UDecWrap), Type::I32) => true,
            (Some(And | Or | Xor | Max | Min | UMax | UMin), _) => {
                ty == Type::I32 || ty == Type::I64 && self.sm >= 32
            }
            (Some(FAdd), Type::FLOAT) => true,
            (Some(FAdd), Type::DOUBLE) => self.sm >= 60,
            (Some(FAdd), Type::HALF) => self.sm >= 70 && self.ptx >= 63,
            (Some(FAdd), Type::BFLOAT) => self.sm >= 90,
            _ => false,
        }
    }

    fn widest_access(&self) -> u64 {
        16
    }

    fn multiply_high(&self) -> &'static str {
        MULTIPLY_HIGH[0]
    }

    /// `ptxas` divides by a constant as slowly as by a register. Odd widths keep the instruction,
    /// without which the expansions of their funnel shifts cannot be proved.
    fn expand(&self, b: &mut Rewriter, value: Value) -> Option<Outcome> {
        let inst = &b.body[value];
        (inst.op.is_division() && (Type::I8..=Type::I64).contains(&inst.ty)).then_some(())?;
        divide_by_constant(b, value, MULTIPLY_HIGH).map(Outcome::Replace)
    }
}
