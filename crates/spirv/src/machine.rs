//! Which operations SPIR-V has directly.

use crate::layout::{Layouts, is_float, is_integer, is_number};
use ferrocast_ir::{
    Access, Body, Build, Flags, Inst, Intrinsic, Module, Op, Ordering, Outcome, Rewriter, RmwOp,
    Type, TypeKind, Value,
};
use ferrocast_lower::{Machine, Operation, holds_expression};
use ferrocast_target::spirv::GENERIC;
use ferrocast_target::{Arch, Cast};

pub struct Device<'l> {
    layouts: &'l Layouts,
}

impl<'l> Device<'l> {
    pub fn new(layouts: &'l Layouts) -> Self {
        Self { layouts }
    }

    /// Whether a function needs no legalization, as most do not.
    pub fn takes_whole(&self, module: &Module, body: &Body) -> bool {
        let is_expression = |operand: &Value| {
            operand
                .as_const()
                .is_some_and(|c| holds_expression(module, c))
        };
        let is_whole = |&value: &Value| {
            self.keeps(module, body, value) && !body.operands(value).iter().any(is_expression)
        };
        (body.order.iter()).all(|&block| body[block].insts.iter().all(is_whole))
    }

    fn keeps_call(&self, module: &Module, body: &Body, call: Value) -> bool {
        use Intrinsic::*;
        let ty = |at| module.type_of(body, body.operand(call, at));
        match module.intrinsic_of(body, call) {
            None | Some(MemCpy | MemCpyInline | LifetimeStart | LifetimeEnd) => true,
            // Only a window and the generic space can overlap.
            Some(MemMove) => {
                let [to, from] = [0, 1].map(|at| module.types.space(ty(at)).unwrap_or(0));
                to.max(from) <= GENERIC && Arch::SpirvKernel.cast(to, from) == Cast::Opaque
            }
            Some(Other) => {
                let callee = module.as_global(body.callee(call));
                !callee.is_some_and(|id| module.name_of(id).starts_with(b"llvm.convert."))
            }
            Some(which) => {
                which.is_lanewise()
                    && self.supports(module, Operation::Intrinsic(which), body[call].flags, ty(0))
            }
        }
    }
}

fn is_atomic(inst: &Inst) -> bool {
    inst.aux != 0 && inst.access().ordering != Ordering::NotAtomic
}

impl Machine for Device<'_> {
    fn supports(&self, module: &Module, operation: Operation, _: Flags, ty: Type) -> bool {
        use Intrinsic::*;
        let lane = module.types.scalar(ty);
        match (operation, module.types[lane]) {
            (Operation::Plain(op), TypeKind::Int(1)) => matches!(op, Op::And | Op::Or | Op::Xor),
            (Operation::Plain(_), TypeKind::Int(bits)) => bits <= 64,
            (Operation::Plain(_), TypeKind::Pointer(_)) => true,
            (Operation::Plain(_), _) => is_float(lane),
            // Runtimes do this one in `float`, which changes a signaling NaN.
            (Operation::Intrinsic(CopySign), _) if lane == Type::HALF => false,
            (Operation::Intrinsic(which), _) if is_integer(lane) => {
                (Abs..=UMin).contains(&which) || (BitReverse..=USubSat).contains(&which)
            }
            (Operation::Intrinsic(which), _) => {
                is_float(lane)
                    && ((FAbs..=MaxNum).contains(&which)
                        || (MinimumNum..=RoundEven).contains(&which)
                        || (Sin..=Pow).contains(&which))
            }
        }
    }

    fn converts(&self, from: Type, to: Type) -> bool {
        [from, to].iter().all(|&ty| is_float(ty) || is_integer(ty))
    }

    fn has_atomic(&self, operation: Option<RmwOp>, ty: Type) -> bool {
        match operation {
            Some(RmwOp::Nand) => false,
            Some(RmwOp::Xchg) => matches!(ty, Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE),
            _ => matches!(ty, Type::I32 | Type::I64) && operation <= Some(RmwOp::UMin),
        }
    }

    fn widest_access(&self) -> u64 {
        16
    }

    /// Each access states its alignment.
    fn usable_alignment(&self, _: u32, align: u64) -> u64 {
        align.max(16)
    }

    fn multiply_high(&self) -> &'static str {
        "llvm.spv.u_mul_hi"
    }

    fn packs_lanes(&self) -> bool {
        false
    }

    fn holds(&self, module: &Module, ty: Type) -> bool {
        self.layouts.is_value(module, ty)
    }

    fn keeps(&self, module: &Module, body: &Body, value: Value) -> bool {
        let (inst, operands) = (&body[value], body.operands(value));
        let is_value = |&operand: &Value| self.holds(module, module.type_of(body, operand));
        if !self.holds(module, inst.ty) || !operands.iter().all(is_value) {
            return false;
        }
        let first = operands
            .first()
            .map_or(Type::VOID, |&first| module.type_of(body, first));
        let lanes = || [first, inst.ty].map(|ty| module.types.scalar(ty));
        match inst.op {
            op if op <= Op::FNeg || matches!(op, Op::ICmp | Op::FCmp) => {
                self.supports(module, Operation::Plain(op), inst.flags, first)
            }
            op if (Op::FpTrunc..=Op::SiToFp).contains(&op) => self.converts(lanes()[0], lanes()[1]),
            Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr => {
                module.bit_size(first) == module.bit_size(inst.ty)
            }
            Op::BitCast => first == inst.ty || lanes().into_iter().all(is_number),
            Op::Select => !module.types.is_aggregate(inst.ty),
            Op::GetElementPtr => {
                !module.types.is_vector(inst.ty)
                    && self.layouts.is_natural(module, inst.element_type())
            }
            Op::Load | Op::Store => {
                let ty = if inst.op == Op::Load { inst.ty } else { first };
                match is_atomic(inst) {
                    true => {
                        self.has_atomic(Some(RmwOp::Xchg), ty)
                            && inst.align() >= module.store_size(ty)
                    }
                    false => self.layouts.is_accessible(module, ty),
                }
            }
            Op::AtomicRmw | Op::CmpXchg => false,
            Op::Switch => first != Type::I1,
            Op::Call => self.keeps_call(module, body, value),
            _ => true,
        }
    }
}

/// SPIR-V's atomic loads and stores are of numbers of 32 or 64 bits. Others go through an integer,
/// and narrow ones become updates, which legalization builds from the word around them.
pub fn widen_atomic_accesses(module: &mut Module, body: &mut Body) {
    let is_access = |inst: &Inst| matches!(inst.op, Op::Load | Op::Store) && is_atomic(inst);
    if !body.instructions().any(|value| is_access(&body[value])) {
        return;
    }
    let mut b = Rewriter::new(module, body);
    b.visit_all(|b, value| {
        let inst = b.body[value];
        if !is_access(&inst) {
            return Outcome::Keep;
        }
        let stored = (inst.op == Op::Store).then(|| b.body.operand(value, 0));
        let (ty, address) = (b.ty(stored.unwrap_or(value)), b.body.address(value));
        let bits = b.module.bit_size(ty) as u32;
        let int = b.module.types.int(bits);
        let stored = stored.map(|stored| b.reinterpret(stored, int));
        let update = |operation| {
            let ordering = inst.access().ordering.max(Ordering::Monotonic);
            let access = Access {
                operation,
                ordering,
                ..inst.access()
            };
            Inst {
                op: Op::AtomicRmw,
                ty: int,
                ..inst.with_aux(access.pack())
            }
        };
        let zero = b.int(int, 0);
        let result = match stored {
            Some(stored) if bits < 32 => b.insert(update(RmwOp::Xchg), &[address, stored]),
            Some(stored) => b.insert(inst, &[stored, address]),
            None if bits < 32 => b.insert(update(RmwOp::Or), &[address, zero]),
            None => b.insert(Inst { ty: int, ..inst }, &[address]),
        };
        match stored {
            Some(_) => Outcome::Remove,
            None => Outcome::Replace(b.reinterpret(result, ty)),
        }
    });
    b.finish();
}
