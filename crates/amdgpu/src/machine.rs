//! Which operations a chip does directly.

use crate::Result;
use ferrocast_analysis::Knowledge;
use ferrocast_gcn::{Chip, Generation};
use ferrocast_ir::{Body, Flags, Inst, Intrinsic, Module, Op, RmwOp, Symbol, Type, TypeKind};
use ferrocast_lower::{Machine, Operation};
use ferrocast_target::{Arch, amdgpu};

struct Abilities<'c>(&'c Chip);

pub fn legalize(
    module: &mut Module,
    body: &mut Body,
    knowledge: &Knowledge,
    chip: &Chip,
) -> Result<()> {
    ferrocast_lower::legalize(module, body, knowledge, &Abilities(chip))
}

fn has_integer(operation: Operation, bits: u32) -> bool {
    use Intrinsic::*;
    match operation {
        Operation::Plain(Op::And | Op::Or | Op::Xor) => bits <= 64,
        Operation::Plain(_) => (2..=64).contains(&bits),
        Operation::Intrinsic(Abs | SMax | SMin | UMax | UMin) => (2..=32).contains(&bits),
        Operation::Intrinsic(CtPop | Ctlz | Cttz | BitReverse | BSwap | FShl | FShr) => {
            matches!(bits, 32 | 64)
        }
        Operation::Intrinsic(UAddSat | USubSat | SAddSat | SSubSat) => matches!(bits, 16 | 32),
        Operation::Intrinsic(_) => false,
    }
}

fn has_float(operation: Operation, flags: Flags, ty: Type) -> bool {
    use Intrinsic::*;
    match operation {
        Operation::Plain(Op::FDiv) => ty != Type::HALF,
        Operation::Plain(op) => op != Op::FRem,
        Operation::Intrinsic(
            FAbs | CopySign | Sqrt | Fma | FMulAdd | MinNum | MaxNum | MinimumNum | MaximumNum
            | Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven | Canonicalize | IsFpClass,
        ) => true,
        Operation::Intrinsic(Ldexp | Frexp) => ty != Type::HALF,
        Operation::Intrinsic(Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Sin | Cos) => {
            ty == Type::FLOAT
        }
        Operation::Intrinsic(Pow) => ty == Type::FLOAT && flags.has(Flags::AFN),
        Operation::Intrinsic(_) => false,
    }
}

/// The packed operations on two 16-bit lanes.
fn has_packed(operation: Operation, lane: Type) -> bool {
    use Intrinsic::*;
    match operation {
        Operation::Plain(Op::And | Op::Or | Op::Xor) => true,
        Operation::Plain(Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::LShr | Op::AShr)
        | Operation::Intrinsic(SMax | SMin | UMax | UMin | UAddSat | USubSat | SAddSat | SSubSat) => {
            lane == Type::I16
        }
        Operation::Plain(Op::FAdd | Op::FSub | Op::FMul)
        | Operation::Intrinsic(Fma | FMulAdd | MinNum | MaxNum) => lane == Type::HALF,
        Operation::Plain(Op::FNeg) | Operation::Intrinsic(FAbs) => true,
        _ => false,
    }
}

impl Machine for Abilities<'_> {
    fn supports(&self, module: &Module, operation: Operation, flags: Flags, ty: Type) -> bool {
        let scalar = module.types.scalar(ty);
        match module.types[scalar] {
            TypeKind::Pointer(_) => true,
            _ if scalar != ty => has_packed(operation, scalar),
            TypeKind::Int(bits) => has_integer(operation, bits),
            _ => {
                matches!(ty, Type::HALF | Type::FLOAT | Type::DOUBLE)
                    && has_float(operation, flags, ty)
            }
        }
    }

    fn converts(&self, from: Type, to: Type) -> bool {
        matches!(
            (from, to),
            (
                Type::I32 | Type::I64,
                Type::HALF | Type::FLOAT | Type::DOUBLE
            ) | (
                Type::FLOAT | Type::DOUBLE,
                Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE
            ) | (Type::HALF, Type::FLOAT)
                | (Type::FLOAT, Type::HALF)
        )
    }

    fn has_atomic(&self, operation: Option<RmwOp>, ty: Type) -> bool {
        use RmwOp::*;
        match (operation, ty) {
            (None | Some(Xchg), Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE | Type::PTR) => {
                true
            }
            (
                Some(Add | Sub | And | Or | Xor | Max | Min | UMax | UMin | UIncWrap | UDecWrap),
                Type::I32 | Type::I64,
            ) => true,
            (Some(FAdd), Type::FLOAT) => true,
            (Some(FAdd), Type::DOUBLE) => self.0.generation == Generation::Gfx94,
            _ => false,
        }
    }

    /// PCIe carries only additions and exchanges, and some chips do float atomics only in their cache.
    /// Only gfx942 keeps an update of a narrow scope off the bus wherever its memory is.
    fn reaches_memory(&self, module: &Module, update: &Inst, space: u32) -> bool {
        let is_promised = |name: &str| {
            let kind = module.metadata.find_kind(name.as_bytes());
            kind.is_some_and(|kind| {
                module
                    .metadata
                    .attachment(update.attachments, kind)
                    .is_some()
            })
        };
        let scope = module.sync_scope_name(update.access().scope);
        let is_system = scope == Symbol::EMPTY || &module.symbols[scope] == b"one-as";
        let is_coarse = is_promised("amdgpu.no.fine.grained.memory");
        let stays_on_chip = !is_system && self.0.generation == Generation::Gfx94;
        let is_near = stays_on_chip || is_coarse || is_promised("amdgpu.no.remote.memory");
        match (update.access().operation, self.0.generation) {
            _ if space == amdgpu::LOCAL => true,
            (RmwOp::Add | RmwOp::Xchg, _) => true,
            (RmwOp::FAdd, Generation::Gfx9) => false,
            (RmwOp::FAdd, Generation::Gfx11) => is_coarse,
            _ => is_near,
        }
    }

    fn widest_access(&self) -> u64 {
        16
    }

    fn usable_alignment(&self, space: u32, align: u64) -> u64 {
        Arch::Amdgpu.usable_alignment(space, align)
    }

    fn multiply_high(&self) -> &'static str {
        "llvm.amdgcn.ferrocast.mulhi"
    }
}
