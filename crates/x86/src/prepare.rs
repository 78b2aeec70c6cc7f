//! Rewrites a function until it holds only what selection takes.

mod bulk;
mod bundles;
mod expansions;
mod library;
mod named;
mod variadic;
mod vectors;
mod whole;

pub use named::CURRENT_ROUNDING;
pub use whole::is_uniform;

use crate::shape::{Kind, widest};
use ferrocast_analysis::{Knowledge, remove_dead_code};
use ferrocast_ir::{
    Body, Build, Diagnostic, Flags, Intrinsic, Module, Op, Outcome, Rewriter, RmwOp, Type,
    TypeKind, Value,
};
use ferrocast_lower::{HighProducts, Machine, Operation, divide_by_constant, legalize};
use ferrocast_target::x86::Features;

pub const MULTIPLY_HIGH: HighProducts = ["llvm.x86.mul.high", "llvm.x86.imul.high"];

#[derive(Clone, Copy)]
struct Processor {
    features: Features,
    widest: u8,
}

impl Processor {
    fn has(self, features: Features) -> bool {
        self.features.has(features)
    }

    fn kind(self, module: &Module, ty: Type) -> Kind {
        Kind::of(module, ty, self.widest)
    }

    fn has_float_intrinsic(self, which: Intrinsic) -> bool {
        use Intrinsic::*;
        match which {
            FAbs | CopySign | Sqrt | MinNum | MaxNum => true,
            Fma => self.has(Features::FMA),
            Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven => self.has(Features::SSE41),
            _ => false,
        }
    }

    fn has_integer_intrinsic(self, which: Intrinsic, bits: u32) -> bool {
        use Intrinsic::*;
        match which {
            Cttz => (2..=64).contains(&bits),
            CtPop => matches!(bits, 32 | 64) && self.has(Features::POPCNT),
            Ctlz | Abs | SMulOverflow | UMulOverflow => matches!(bits, 32 | 64),
            BSwap => matches!(bits, 16 | 32 | 64),
            _ => which.checked_operation().is_some() && matches!(bits, 8 | 16 | 32 | 64),
        }
    }

    /// What must happen while vectors are still whole.
    fn first_look(self, b: &mut Rewriter, value: Value) -> Result<Outcome, Diagnostic> {
        let inst = b.body[value];
        Ok(match inst.op {
            Op::VaArg => return variadic::next_argument(b, value),
            Op::Call => match b.module.intrinsic_of(b.body, value) {
                None => Outcome::Keep,
                Some(which) if which.is_bulk() => bulk::expand(b, self.widest, value, which),
                Some(which) => vectors::call(b, self, value, which),
            },
            _ if b.module.types.is_vector(inst.ty) => vectors::instruction(b, self, value),
            _ => Outcome::Keep,
        })
    }
}

impl Machine for Processor {
    fn supports(&self, module: &Module, operation: Operation, _: Flags, ty: Type) -> bool {
        let is_float = matches!(ty, Type::FLOAT | Type::DOUBLE);
        match (operation, &module.types[ty]) {
            (Operation::Plain(op), TypeKind::Int(1)) => matches!(op, Op::And | Op::Or | Op::Xor),
            (Operation::Plain(_), TypeKind::Int(..=64) | TypeKind::Pointer(_)) => true,
            (Operation::Plain(op), _) => is_float && op != Op::FRem,
            (Operation::Intrinsic(which), &TypeKind::Int(bits)) => {
                self.has_integer_intrinsic(which, bits)
            }
            (Operation::Intrinsic(which), _) => is_float && self.has_float_intrinsic(which),
        }
    }

    fn converts(&self, from: Type, to: Type) -> bool {
        let is_usual = |ty| matches!(ty, Type::FLOAT | Type::DOUBLE | Type::I32 | Type::I64);
        match (from, to) {
            (Type::HALF, Type::FLOAT) | (Type::FLOAT, Type::HALF) => self.has(Features::F16C),
            _ => is_usual(from) && is_usual(to),
        }
    }

    fn has_atomic(&self, operation: Option<RmwOp>, ty: Type) -> bool {
        let is_word = matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::PTR);
        is_word && matches!(operation, None | Some(RmwOp::Add | RmwOp::Xchg))
    }

    fn widest_access(&self) -> u64 {
        8
    }

    fn usable_alignment(&self, _: u32, _: u64) -> u64 {
        8
    }

    fn multiply_high(&self) -> &'static str {
        MULTIPLY_HIGH[0]
    }

    fn has_vector(&self, module: &Module, ty: Type) -> bool {
        self.kind(module, ty).is_packed()
    }

    fn takes_whole(&self, module: &Module, body: &Body, value: Value) -> bool {
        whole::is_selected(*self, module, body, value)
    }

    fn expand(&self, b: &mut Rewriter, value: Value) -> Option<Outcome> {
        let (inst, first) = (b.body[value], b.ty(b.body.operand(value, 0)));
        let which = b.module.intrinsic_of(b.body, value);
        let is_lanewise =
            inst.op.is_pure() || which.is_some_and(|which| which < Intrinsic::PtrMask);
        let is_vector = b.module.types.is_vector(inst.ty) || b.module.types.is_vector(first);
        let is_quad = |ty| self.kind(b.module, ty) == Kind::Float(16);
        let replacement = match which {
            _ if is_vector && is_lanewise => return Some(Outcome::Keep),
            Some(Intrinsic::Prefetch) => return Some(Outcome::Keep),
            Some(Intrinsic::FShl | Intrinsic::FShr)
                if matches!(first, Type::I8 | Type::I16 | Type::I32 | Type::I64)
                    && b.body.operand(value, 0) == b.body.operand(value, 1) =>
            {
                return Some(Outcome::Keep);
            }
            Some(which) => expansions::intrinsic(b, *self, value, which),
            None if inst.is_plain_access() && (is_quad(inst.ty) || is_quad(first)) => {
                return Some(Outcome::Keep);
            }
            None if matches!(inst.op, Op::Load | Op::Store) => {
                return vectors::boolean_access(b, *self, value);
            }
            None if inst.op.is_division() => divide_by_constant(b, value, MULTIPLY_HIGH),
            None => None,
        };
        (replacement.or_else(|| library::call_for(b, *self, value))).map(Outcome::Replace)
    }
}

pub fn run(
    module: &mut Module,
    body: &mut Body,
    knowledge: &Knowledge,
    features: Features,
) -> Result<(), Diagnostic> {
    let processor = Processor {
        features,
        widest: widest(features),
    };
    body.drop_unreachable();
    if bundles::run(module, body, processor) {
        remove_dead_code(module, body, knowledge);
    }
    // Each rewrite is in terms of simpler operations, so the rounds are few.
    loop {
        let mut rewriter = Rewriter::new(module, body);
        let changed = rewriter.visit(|b, value| processor.first_look(b, value))?;
        rewriter.finish();
        if !changed {
            return legalize(module, body, knowledge, &processor);
        }
    }
}
