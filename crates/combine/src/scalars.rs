//! Rewrites that hold for every type, or that are about poison itself.

use crate::Simplifier;
use ferrocast_analysis::{creates_poison_without_flags, implies_poison};

use ferrocast_ir::{Attachments, Block, Build, Const, Flags, Inst, Op, Type, Value};

impl Simplifier<'_> {
    pub(crate) fn put_constant_last(&mut self, value: Value) {
        let &[first, second, ..] = self.body.operands(value) else {
            return;
        };
        if !first.is_const() || second.is_const() {
            return;
        }
        let inst = self.body[value];
        self.body[value].detail = match inst.op {
            Op::ICmp => inst.int_predicate().swapped() as u8,
            Op::FCmp => inst.float_predicate().swapped() as u8,
            Op::Call if self.has_commutative_callee(value) => inst.detail,
            op if op.is_commutative() => inst.detail,
            _ => return,
        };
        self.body.operands_mut(value).swap(0, 1);
        self.changed = true;
    }

    /// Arithmetic, a cast or a comparison with an operand that is poison or undef.
    pub(crate) fn of_undefined(&mut self, value: Value) -> Option<Value> {
        let (inst, operands) = (self.body[value], self.operands(value));
        let is_divisor = inst.op.is_division() && self.module.is_undefined(operands[1]);
        if is_divisor
            || operands
                .iter()
                .any(|&operand| self.module.is_poison(operand))
        {
            return Some(self.poison(inst.ty));
        }
        match inst.op {
            Op::Add | Op::Sub | Op::Xor => Some(self.undef(inst.ty)),
            Op::Or => Some(self.int(inst.ty, -1)),
            op if op.is_int_binary()
                && op != Op::And
                && op != Op::Mul
                && self.module.is_undefined(operands[1]) =>
            {
                Some(self.poison(inst.ty))
            }
            op if op.is_int_binary() => Some(self.int(inst.ty, 0)),
            _ => None,
        }
    }

    /// What `arm` is when `condition` has this value, if it is a select on that condition.
    fn within_arm(&self, arm: Value, condition: Value, holds: bool) -> Option<Value> {
        (self.body.is(arm, Op::Select) && self.body.operand(arm, 0) == condition)
            .then(|| self.body.operand(arm, if holds { 1 } else { 2 }))
    }

    /// Whether `phi` is `other` on every edge but those on which `condition` has this value.
    fn has_chosen(&self, phi: Value, other: Value, condition: Value, holds: bool) -> bool {
        if !self.body.is(phi, Op::Phi)
            || self.body.incoming(phi).len() != 2
            || self.body[phi].flags != Flags::NONE
        {
            return false;
        }
        let home = |value: Value| self.slots.get(value.index()).map(|slot| slot.home);
        let Some(Some(block)) = home(phi) else {
            return false;
        };
        // Neither may have been computed again since the edge was taken.
        let is_earlier = |value| {
            home(value).is_none_or(|own| {
                own.is_some_and(|own| own != block && self.dominators.dominates(own, block))
            })
        };
        let is_behind = |from: Block| match *self.cfg.predecessors(from) {
            [before] if self.body[self.body.terminator(before)].op == Op::Br => {
                matches!(*self.body.operands(self.body.terminator(before)), [tested, yes, no] if tested == condition && yes != no && (yes == from.into()) == holds)
            }
            _ => false,
        };
        self.body
            .incoming(phi)
            .all(|(input, from)| input == other || is_behind(from))
            && is_earlier(other)
            && is_earlier(condition)
    }

    pub(crate) fn choice(&mut self, select: Value) -> Option<Value> {
        let &[condition, yes, no] = self.body.operands(select) else {
            return None;
        };
        let inst = Inst {
            attachments: Attachments::NONE,
            ..self.body[select]
        };
        let gives_way = |arm, other| {
            self.module.is_poison(arm) || self.module.is_undefined(arm) && self.is_defined(other)
        };
        match self.constant(condition) {
            Some(1) => return Some(yes),
            Some(_) => return Some(no),
            None if self.module.is_poison(condition) => return Some(self.poison(inst.ty)),
            None if yes == no || self.module.is_undefined(condition) || gives_way(yes, no) => {
                return Some(no);
            }
            None if gives_way(no, yes) => return Some(yes),
            None => {}
        }
        if self.body.is(condition, Op::Xor)
            && self.constant(self.body.operand(condition, 1)) == Some(1)
            && !yes.is_const()
            && !no.is_const()
        {
            return Some(self.insert(inst, &[self.body.operand(condition, 0), no, yes]));
        }
        if let Some(phi) = [(yes, no, true), (no, yes, false)]
            .into_iter()
            .find(|&(phi, other, holds)| self.has_chosen(phi, other, condition, holds))
        {
            return Some(phi.0);
        }
        let arms = [
            self.within_arm(yes, condition, true).unwrap_or(yes),
            self.within_arm(no, condition, false).unwrap_or(no),
        ];
        if arms != [yes, no] {
            return Some(self.insert(inst, &[condition, arms[0], arms[1]]));
        }
        let (op, other) = match (yes.as_const(), no.as_const()) {
            (None, Some(Const::FALSE)) => (Op::And, yes),
            (Some(Const::TRUE), None) => (Op::Or, no),
            _ => return None,
        };
        implies_poison(self.module, self.body, other, condition)
            .then(|| self.binary(op, condition, other))
    }

    /// An operation on a choice of constants, or a member of a choice of aggregates.
    pub(crate) fn through_choice(&mut self, value: Value) -> Option<Value> {
        let (inst, mut operands) = (self.body[value], self.operands(value));
        let select = Some(operands[0]).filter(|&first| self.body.is(first, Op::Select))?;
        let &[condition, yes, no] = self.body.operands(select) else {
            return None;
        };
        let is_lanewise = inst.op <= Op::FCmp && inst.op != Op::BitCast;
        let is_member = matches!(inst.op, Op::ExtractValue | Op::ExtractElement)
            && self.ty(condition) == Type::I1;
        (is_member || is_lanewise && self.has_one_use(select)).then_some(())?;
        let mut arm = |arm: Value| {
            operands[0] = arm;
            match self.module.fold(&inst, &operands) {
                None if inst.op == Op::ExtractValue => self.inserted_member(value, arm),
                constant => constant.map(Value::from),
            }
        };
        let (yes, no) = (arm(yes)?, arm(no)?);
        Some(self.select(condition, yes, no))
    }

    /// Moves a freeze to the one operand that may be poison, and drops the flags on its way.
    pub(crate) fn freeze(&mut self, freeze: Value) -> Option<Value> {
        let source = self.body.operand(freeze, 0);
        if self.is_defined(source) {
            return Some(source);
        }
        let inst = *self.body.get(source)?;
        if inst.op > Op::GetElementPtr
            || !self.has_one_use(source)
            || creates_poison_without_flags(self.module, self.body, source)
        {
            return None;
        }
        let mut operands = self.operands(source);
        let mut doubtful = operands
            .iter()
            .copied()
            .filter(|&operand| !self.is_defined(operand));
        let first = doubtful.next();
        if doubtful.any(|other| Some(other) != first) || inst.op.is_division() {
            return None;
        }
        if let Some(first) = first {
            let frozen = self.unary(Op::Freeze, first);
            operands
                .iter_mut()
                .filter(|operand| **operand == first)
                .for_each(|operand| *operand = frozen);
        }
        let flags = inst.flags.without(Flags::POISONING | Flags::NSZ);
        Some(self.insert(
            Inst {
                flags,
                attachments: Attachments::NONE,
                ..inst
            },
            &operands,
        ))
    }
}
