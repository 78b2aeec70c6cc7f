//! The operand and result types of each instruction.

use rustc_hash::FxHashSet;

use super::operations::wrong_operands;
use super::{Check, Verifier};
use crate::{Access, Body, Global, Inst, Op, Ordering, RmwOp, Type, Value, limits};

const LABEL: Type = Type::LABEL;

impl Verifier<'_> {
    /// `types` are those of the operands.
    #[inline(always)]
    pub(super) fn instruction(
        &mut self,
        function: &Global,
        body: &Body,
        value: Value,
        types: &[Type],
    ) -> Check {
        let (inst, operands) = (&body[value], body.operands(value));
        self.flags(inst)?;
        if inst.op.is_pure() {
            return self.operation(inst, operands, types);
        }
        match (inst.op, types) {
            (Op::Load, &[address]) => self.transfer(inst, address, inst.ty),
            (Op::Store, &[stored, address]) => self.transfer(inst, address, stored),
            (Op::Call | Op::Invoke | Op::CallBr, [_, ..]) => {
                self.call(function, body, value, types)
            }
            (Op::Phi, _) => self.phi(inst, types),
            (Op::Br, [LABEL] | [Type::I1, LABEL, LABEL]) | (Op::Unreachable, []) => Ok(()),
            (Op::Br, [_, LABEL, LABEL]) => Err("a branch's condition must be `i1`".into()),
            (Op::Ret, [] | [_]) => {
                let expected = self
                    .types
                    .signature(function.value_type)
                    .map(|parts| parts.0);
                require!(
                    expected == Some(types.first().copied().unwrap_or(Type::VOID)),
                    "the returned value must have the function's result type"
                );
                Ok(())
            }
            (Op::Alloca, &[count]) => self.alloca(inst, count),
            (Op::Switch, [_, LABEL, ..]) => self.switch(operands, types),
            (Op::AtomicRmw, &[address, operand]) => self.read_modify_write(inst, address, operand),
            (Op::CmpXchg, &[address, expected, new]) if expected == new => {
                self.compare_exchange(inst, address, new)
            }
            (Op::Fence, []) => {
                require!(
                    inst.access().ordering >= Ordering::Acquire,
                    "a fence must acquire, release or both"
                );
                Ok(())
            }
            (Op::VaArg, &[list]) if self.is_pointer(list) && self.types.can_be_member(inst.ty) => {
                Ok(())
            }
            (Op::IndirectBr, [address, targets @ ..])
                if self.is_pointer(*address) && targets.iter().all(|&ty| ty == LABEL) =>
            {
                Ok(())
            }
            (Op::DebugRecord, _) => {
                require!(
                    self.is_debug_record(inst, body.operands(value)) && !types.contains(&LABEL),
                    "this debug record has the wrong operands, or no location"
                );
                Ok(())
            }
            _ => self.exception_handling(function, body, value, types),
        }
    }

    fn phi(&self, inst: &Inst, types: &[Type]) -> Check {
        require!(
            self.types.can_be_member(inst.ty),
            "a phi cannot have this type"
        );
        require!(
            types.chunks(2).all(|pair| *pair == [inst.ty, LABEL]),
            "each incoming value must have the phi's type"
        );
        Ok(())
    }

    fn switch(&self, operands: &[Value], types: &[Type]) -> Check {
        require!(self.is_integer(types[0]), "`switch` takes an integer");
        require!(
            types.chunks(2).all(|pair| *pair == [types[0], LABEL]),
            "each case must have the type of the value switched on"
        );
        let mut seen = FxHashSet::default();
        for &case in operands.iter().step_by(2).skip(1) {
            require!(
                self.is_integer_constant(case),
                "a case must be a constant integer"
            );
            require!(seen.insert(case), "this `switch` has one case twice");
        }
        Ok(())
    }

    fn alloca(&self, inst: &Inst, count: Type) -> Check {
        let allocated = self.summary(inst.element_type());
        require!(allocated.sized, "`alloca` needs a type that has a size");
        require!(
            !allocated.never_local,
            "this target type cannot be on the stack"
        );
        require!(
            self.is_integer(count),
            "the count of `alloca` must be an integer"
        );
        require!(self.is_pointer(inst.ty), "`alloca` gives a pointer");
        require!(
            inst.detail & Inst::SWIFT_ERROR == 0 || self.is_pointer(inst.element_type()),
            "a `swifterror` alloca must hold a pointer"
        );
        alignment(inst)
    }

    #[inline]
    fn transfer(&self, inst: &Inst, address: Type, ty: Type) -> Check {
        let name = inst.op.name();
        require!(
            self.is_pointer(address),
            "the address of `{name}` must be a pointer"
        );
        require!(
            self.summary(ty).sized,
            "`{name}` needs a type that has a size"
        );
        if inst.aux != 0 {
            let Access {
                ordering, scope, ..
            } = inst.access();
            let wrong = match inst.op {
                Op::Load => Ordering::Release,
                _ => Ordering::Acquire,
            };
            require!(
                ordering != wrong && ordering != Ordering::AcqRel,
                "`{name}` cannot be `{}`",
                ordering.name()
            );
            if ordering == Ordering::NotAtomic {
                require!(scope == 0, "only an atomic `{name}` has a scope");
            } else {
                require!(
                    self.holds_integers(ty) || self.holds_floats(ty) || self.holds_pointers(ty),
                    "an atomic `{name}` takes integers, floats or pointers"
                );
                self.atomic_size(ty)?;
            }
        }
        alignment(inst)
    }

    fn atomic_size(&self, ty: Type) -> Check {
        let bits = self.module.bit_size(ty);
        require!(
            bits >= 8 && bits.is_power_of_two() && !self.summary(ty).scalable,
            "an atomic access must be of a power of two bytes"
        );
        Ok(())
    }

    fn read_modify_write(&self, inst: &Inst, address: Type, ty: Type) -> Check {
        use RmwOp::*;
        if !self.is_pointer(address) || inst.ty != ty {
            return Err(wrong_operands(inst.op));
        }
        let access = inst.access();
        require!(
            access.ordering >= Ordering::Monotonic,
            "`atomicrmw` must be at least `monotonic`"
        );
        let is_float = self.types.float_format(ty).is_some();
        let (fits, what) = match access.operation {
            Xchg => (
                self.is_integer(ty) || is_float || self.is_pointer(ty),
                "an integer, a float or a pointer",
            ),
            FAdd | FSub | FMax | FMin | FMaximum | FMinimum => (self.holds_floats(ty), "floats"),
            _ => (self.is_integer(ty), "an integer"),
        };
        require!(fits, "`atomicrmw {}` takes {what}", access.operation.name());
        self.atomic_size(ty)?;
        alignment(inst)
    }

    fn compare_exchange(&self, inst: &Inst, address: Type, ty: Type) -> Check {
        use Ordering::*;
        require!(
            self.is_pointer(address) && (self.is_integer(ty) || self.is_pointer(ty)),
            "`cmpxchg` takes an address and two integers or pointers"
        );
        let members = [0, 1, 2].map(|index| self.types.member_at(inst.ty, &[index]));
        require!(
            members == [Some(ty), Some(Type::I1), None],
            "`cmpxchg` gives the old value and an `i1`"
        );
        let access = inst.access();
        require!(
            access.ordering >= Monotonic,
            "`cmpxchg` must be at least `monotonic`"
        );
        require!(
            matches!(access.failure_ordering, Monotonic | Acquire | SeqCst),
            "a failed `cmpxchg` is `monotonic`, `acquire` or `seq_cst`"
        );
        self.atomic_size(ty)?;
        alignment(inst)
    }
}

#[inline]
fn alignment(inst: &Inst) -> Check {
    require!(
        inst.align() <= limits::ALIGNMENT,
        "{}",
        limits::exceeded("this alignment", limits::ALIGNMENT)
    );
    Ok(())
}
