//! Builds the replacement of a rule that has matched.
//!
//! Rules are proved lane by lane. Where the lanes of a constant differ, the rules are matched once
//! for each lane, and apply if the replacements differ only in their numbers.

use crate::Simplifier;
use crate::matching::Key;
use crate::walk::Operands;
use ferrocast_ir::{Build, Const, ConstKind, Flags, Inst, Intrinsic, Op, Type, Value};
use smallvec::SmallVec;
use std::cell::Cell;

const MOST_LANES: u32 = 64;

/// One step of a replacement, which takes its operands from a stack. `i1` stands for as many
/// booleans as the result has lanes.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Value(Value),
    Number(Type, u64),
    Float(Type, f64),
    Build(Type, Key, Flags, u8),
}

type Steps = SmallVec<[Step; 8]>;

#[derive(Default)]
pub struct Firing {
    steps: Steps,
    /// The lane that is being matched, if not all are at once.
    lane: Option<u32>,
    met_uneven_constant: Cell<bool>,
    /// Whether an undefined lane was taken to be a number. The instruction that has it still gives
    /// poison there, so the replacement cannot use that instruction.
    met_blank: Cell<bool>,
}

impl Simplifier<'_> {
    /// The bits of a constant in the lanes that are being matched.
    #[inline]
    pub(crate) fn matched_constant(&self, value: Value) -> Option<u64> {
        value.is_const().then(|| self.constant_lane(value))?
    }

    #[inline(never)]
    fn constant_lane(&self, value: Value) -> Option<u64> {
        let ConstKind::Aggregate(list) = *self.module.const_kind(value)? else {
            return self.constant(value);
        };
        self.firing.met_uneven_constant.set(true);
        let lanes = &self.module.constants[list];
        let own = lanes.get(self.firing.lane? as usize)?;
        let is_blank = |lane: &Const| self.module.is_undefined((*lane).into());
        if is_blank(own) {
            self.firing.met_blank.set(true);
            return self.constant((*lanes.iter().find(|lane| !is_blank(lane))?).into());
        }
        self.constant((*own).into())
    }

    #[inline(never)]
    pub(crate) fn fire(&mut self, steps: &[Step], reuses_instruction: bool) -> bool {
        self.firing.steps = Steps::from_slice(steps);
        !(reuses_instruction && self.firing.met_blank.get())
    }

    #[inline]
    pub(crate) fn apply_rules(&mut self, value: Value) -> Option<Value> {
        if self.match_rules(value) {
            self.firing.met_uneven_constant.set(false);
            let steps = std::mem::take(&mut self.firing.steps);
            return Some(self.build_replacement(value, &[steps]));
        }
        (self.firing.met_uneven_constant.take()).then(|| self.apply_by_lane(value))?
    }

    #[cold]
    fn apply_by_lane(&mut self, value: Value) -> Option<Value> {
        let count = self.module.types.lanes(self.body[value].ty);
        let of_lane = |lane| {
            self.firing.lane = Some(lane);
            (self.match_rules(value)).then(|| std::mem::take(&mut self.firing.steps))
        };
        let lanes: Option<Vec<Steps>> = (0..count.filter(|&count| count <= MOST_LANES)?)
            .map(of_lane)
            .collect();
        self.firing = Firing::default();
        let shape = |step: &Step| match *step {
            Step::Number(ty, _) => Step::Number(ty, 0),
            other => other,
        };
        let lanes = lanes?;
        (lanes.iter())
            .all(|steps| steps.iter().map(shape).eq(lanes[0].iter().map(shape)))
            .then(|| self.build_replacement(value, &lanes))
    }

    /// `lanes` has the steps of each lane, or once those of all.
    fn build_replacement(&mut self, value: Value, lanes: &[Steps]) -> Value {
        let (root, mut stack) = (self.body[value], Operands::new());
        for (at, &step) in lanes[0].iter().enumerate() {
            let mut full = |ty| match ty {
                Type::I1 => self.module.types.with_scalar(root.ty, ty),
                _ => ty,
            };
            let built = match step {
                Step::Value(value) => value,
                Step::Float(ty, number) => self.float(ty, number),
                Step::Number(ty, number) => match (full(ty), lanes.len()) {
                    (ty, 1) => self.number(ty, number),
                    (ty, _) => self.gather_numbers(ty, lanes.iter().map(|steps| steps[at])),
                },
                Step::Build(ty, key, flags, arity) => {
                    let ty = full(ty);
                    let operands: Operands = stack.drain(stack.len() - arity as usize..).collect();
                    self.build(&root, key, flags, ty, &operands)
                }
            };
            stack.push(built);
        }
        stack[0]
    }

    fn gather_numbers(&mut self, ty: Type, steps: impl Iterator<Item = Step>) -> Value {
        let scalar = self.module.types.scalar(ty);
        let lane = |step| match step {
            Step::Number(_, number) => self.module.int(scalar, number.into()),
            _ => unreachable!("all lanes have one shape"),
        };
        let lanes: Vec<Const> = steps.map(lane).collect();
        self.module.aggregate(ty, &lanes).into()
    }

    pub(crate) fn number(&mut self, ty: Type, number: u64) -> Value {
        self.module.int(ty, number.into()).into()
    }

    fn build(
        &mut self,
        root: &Inst,
        key: Key,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Value {
        let (op, detail) = key.parts();
        // Licences to approximate are no promises, and stay with the operation.
        let licences = root.flags & (Flags::CONTRACT | Flags::AFN | Flags::ARCP | Flags::REASSOC);
        let flags =
            flags | (licences & op.allowed_flags()).when(self.module.types.takes_fast_math(ty));
        match op {
            Op::Call => match Intrinsic::ALL[usize::from(detail)] {
                Intrinsic::Abs => {
                    self.intrinsic(Intrinsic::Abs, &[operands[0], Const::FALSE.into()])
                }
                which => self.intrinsic_with(which, flags, ty, operands),
            },
            _ if op.is_cast() && self.ty(operands[0]) == ty => operands[0],
            _ => self.insert(
                Inst::new(op, ty).with_detail(detail).with_flags(flags),
                operands,
            ),
        }
    }
}
