//! Calls.

use crate::Simplifier;
use crate::control::CONDITION_DEPTH;
use crate::numbering::are_alike;
use ferrocast_analysis::{Effects, provable_flags};
use ferrocast_ir::{AttributeList, Build, Const, Flags, Intrinsic, Op, Type, Value};

use ferrocast_target::Arch;

impl Simplifier<'_> {
    pub(crate) fn has_commutative_callee(&self, call: Value) -> bool {
        self.module
            .intrinsic_of(self.body, call)
            .is_some_and(Intrinsic::is_commutative)
            && self.module.call_site(&self.body[call]).attributes == AttributeList::EMPTY
    }

    pub(crate) fn call_of(&mut self, call: Value) -> Option<Value> {
        if let Some(which) = self
            .module
            .intrinsic_of(self.body, call)
            .filter(|&which| which != Intrinsic::Other)
        {
            if let Some(constant) = self.module.fold(&self.body[call], self.body.operands(call)) {
                return Some(constant.into());
            }
            if let better @ Some(_) = self.known_intrinsic(call, which) {
                return better;
            }
        }
        if self.aliasing.knowledge.arch == Arch::X86_64
            && self.fuel > 0
            && let select @ Some(_) = self.select_for_blend(call)
        {
            return select;
        }
        let effects = self
            .aliasing
            .knowledge
            .effects(self.module, self.body, call);
        if effects.is_repeatable() && self.body[call].ty != Type::TOKEN && !self.is_must_tail(call)
        {
            return self.pure(call);
        }
        // AMD's lanes run in step, so an exchange that directly follows its like gives the same.
        if self.aliasing.knowledge.arch == Arch::Amdgpu
            && effects == Effects::EXCHANGE
            && let Some(&earlier) = self.placed.last()
            && are_alike(self.body, earlier, call)
            && !self.is_must_tail(call)
        {
            self.merge_promises(earlier, call);
            return Some(earlier);
        }
        self.record_effects(call, effects);
        self.learn(call);
        None
    }

    fn is_must_tail(&self, call: Value) -> bool {
        self.module.call_site(&self.body[call]).tail == ferrocast_ir::TailKind::MustTail
    }

    fn known_intrinsic(&mut self, call: Value, which: Intrinsic) -> Option<Value> {
        let (operands, nothing) = (self.operands(call), Value::from(Const::FALSE));
        match which {
            Intrinsic::Expect | Intrinsic::ExpectWithProbability => Some(operands[0]),
            Intrinsic::Assume
                if operands == [Const::TRUE.into(), self.body.callee(call)].into() =>
            {
                Some(nothing)
            }
            Intrinsic::Assume => {
                self.assume(operands[0], true, CONDITION_DEPTH);
                None
            }
            Intrinsic::DoNothing => Some(nothing),
            _ if which.is_bulk() => {
                let is_idle = self.constant(operands[2]) == Some(0)
                    || which.is_memory_transfer() && operands[0] == operands[1];
                (is_idle && self.constant(operands[3]) == Some(0)).then_some(nothing)
            }
            _ => self.never_overflowing(call, which.checked_operation()?),
        }
    }

    fn never_overflowing(&mut self, call: Value, (op, signed): (Op, bool)) -> Option<Value> {
        let (a, b, ty) = (
            self.body.operand(call, 0),
            self.body.operand(call, 1),
            self.body[call].ty,
        );
        let (bits, flag) = (
            self.lanes_of(a).integer_bits()?,
            if signed { Flags::NSW } else { Flags::NUW },
        );
        provable_flags(op, self.facts(a, bits), self.facts(b, bits), bits)
            .has(flag)
            .then(|| {
                let (result, blank) = (self.binary_with(op, flag, a, b), self.module.zero(ty));
                self.insert_value(blank.into(), result, &[0])
            })
    }
}
