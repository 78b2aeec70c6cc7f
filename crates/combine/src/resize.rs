//! Computes a tree of integer operations at the width of the cast that ends it, where that leaves
//! fewer instructions. Unlike the rules, this works at any width.

use crate::Simplifier;
use crate::matching::is_common_width;
use crate::walk::Operands;
use ferrocast_ir::{Build, Flags, Op, Type, Value, low_mask};
use smallvec::SmallVec;

const MOST_DEPTH: u32 = 5;

/// A step of the new tree, which takes its operands from a stack.
#[derive(Clone, Copy)]
enum Step {
    Resize { value: Value, signed: bool },
    Redo(Value),
}

struct Plan {
    /// `trunc`, `zext` or `sext`.
    cast: Op,
    to: Type,
    steps: SmallVec<[Step; 8]>,
}

#[derive(Clone, Copy)]
struct Estimate {
    /// How many casts go, less those that come.
    gain: i32,
    /// Whether the bits that widening adds are those that the cast would give.
    is_exact: bool,
}

impl Simplifier<'_> {
    pub(crate) fn resize_tree(&mut self, cast: Value) -> Option<Value> {
        let (inst, source) = (self.body[cast], self.body.operand(cast, 0));
        self.body
            .get(source)
            .filter(|source| source.op <= Op::SExt || source.op == Op::Select)?;
        let mut plan = Plan {
            cast: inst.op,
            to: inst.ty,
            steps: SmallVec::new(),
        };
        let (from, to) = (self.width(self.ty(source)), self.width(inst.ty));
        let is_dearer = to > from
            && (self.module.types.is_vector(inst.ty) || to > self.native_bits())
            || is_common_width(from) && !is_common_width(to);
        let is_free = self.has_one_use(source);
        let estimate = self.plan_resize(
            &mut plan,
            source,
            is_free,
            if is_dearer { 0 } else { MOST_DEPTH },
        );
        let repairs = match inst.op {
            Op::ZExt if !estimate.is_exact => 1,
            Op::SExt if !estimate.is_exact => 2,
            _ => 0,
        };
        (estimate.gain >= repairs && (repairs == 0 || from < 127)).then_some(())?;
        let mut stack = Operands::new();
        for step in plan.steps {
            let built = match step {
                Step::Resize { value, signed } => self.resize(value, inst.ty, signed),
                Step::Redo(old) => match (self.body[old].op, stack.pop()?, stack.pop()?) {
                    (Op::Select, no, yes) => self.select(self.body.operand(old, 0), yes, no),
                    (op, right, left) => self.binary(op, left, right),
                },
            };
            stack.push(built);
        }
        Some(match repairs {
            0 => stack[0],
            1 => self.binary_imm(Op::And, stack[0], low_mask(from) as i128),
            _ => {
                let high = self.binary_imm(Op::Shl, stack[0], (to - from).into());
                self.binary_imm(Op::AShr, high, (to - from).into())
            }
        })
    }

    fn native_bits(&self) -> u32 {
        if self.aliasing.knowledge.arch.is_gpu() {
            32
        } else {
            64
        }
    }

    /// `is_free` says that nothing outside the tree uses the value.
    fn plan_resize(
        &mut self,
        plan: &mut Plan,
        value: Value,
        is_free: bool,
        depth: u32,
    ) -> Estimate {
        let (start, signed) = (plan.steps.len(), plan.cast == Op::SExt);
        let deeper = self
            .body
            .get(value)
            .copied()
            .and_then(|inst| match inst.op {
                Op::Trunc | Op::ZExt | Op::SExt => {
                    let value = self.body.operand(value, 0);
                    let signed = inst.op == Op::SExt || inst.op == Op::Trunc && signed;
                    plan.steps.push(Step::Resize { value, signed });
                    let is_exact = match inst.op {
                        Op::Trunc => inst.flags.has(if signed { Flags::NSW } else { Flags::NUW }),
                        op => op == Op::ZExt || plan.cast == Op::SExt,
                    };
                    Some(Estimate {
                        gain: i32::from(is_free) - i32::from(self.ty(value) != plan.to),
                        is_exact,
                    })
                }
                _ if is_free && depth > 0 => self.plan_operation(plan, value, depth - 1),
                _ => None,
            });
        deeper
            .filter(|estimate| {
                estimate.gain >= 0 || estimate.gain == -1 && plan.steps.len() == start + 1
            })
            .unwrap_or_else(|| {
                plan.steps.truncate(start);
                plan.steps.push(Step::Resize { value, signed });
                Estimate {
                    gain: -i32::from(!value.is_const()),
                    is_exact: true,
                }
            })
    }

    fn plan_operation(&mut self, plan: &mut Plan, value: Value, depth: u32) -> Option<Estimate> {
        let (inst, to) = (self.body[value], self.width(plan.to));
        let ((Op::Select, &[_, a, b]) | (_, &[a, b])) = (inst.op, self.body.operands(value)) else {
            return None;
        };
        let is_shift = matches!(inst.op, Op::Shl | Op::LShr | Op::AShr);
        let is_possible = match inst.op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select => true,
            _ if plan.cast != Op::Trunc => is_shift && b.is_const(),
            _ if is_shift && self.greatest(b, MOST_DEPTH) >= to.into() => false,
            Op::Shl => true,
            Op::LShr => self.fits_unsigned(a, to),
            Op::AShr => self.fits_signed(a, to),
            Op::UDiv | Op::URem => self.fits_unsigned(a, to) && self.fits_unsigned(b, to),
            _ => false,
        };
        is_possible.then_some(())?;
        let is_free = |this: &Self, operand| this.use_count(operand) <= 1 + u32::from(a == b);
        let left = self.plan_resize(plan, a, is_free(self, a), depth);
        let right = self.plan_resize(plan, b, is_free(self, b), depth);
        plan.steps.push(Step::Redo(value));
        let both = left.is_exact && right.is_exact;
        let is_exact = match (inst.op, plan.cast) {
            (_, Op::Trunc) => true,
            (Op::And, Op::ZExt) => left.is_exact || right.is_exact,
            (Op::And | Op::Or | Op::Xor | Op::Select, _) => both,
            (Op::LShr, Op::ZExt) | (Op::AShr, Op::SExt) => both.then_some(true)?,
            (Op::LShr | Op::AShr, _) => return None,
            (_, Op::ZExt) => both && inst.flags.has(Flags::NUW),
            _ => both && inst.flags.has(Flags::NSW),
        };
        Some(Estimate {
            gain: left.gain + if a == b { 0 } else { right.gain },
            is_exact,
        })
    }

    /// An unsigned bound, which is `u128::MAX` if there is none below that.
    fn greatest(&mut self, value: Value, depth: u32) -> u128 {
        if let Some(bits) = self.lanes_of(value).integer_bits() {
            return self.facts(value, bits).unsigned(bits).1.into();
        }
        if let Some(constant) = value.as_const() {
            let lanes = self
                .module
                .members(constant)
                .unwrap_or([constant][..].into());
            let lanes = lanes
                .into_iter()
                .map(Value::from)
                .filter(|&lane| !self.module.is_poison(lane));
            return lanes
                .map(|lane| self.module.as_int(lane).unwrap_or(u128::MAX))
                .max()
                .unwrap_or(0);
        }
        let (op, operands) = (self.body[value].op, self.operands(value));
        let mut operand = |at: usize| self.greatest(operands[at], depth - 1);
        match op {
            _ if depth == 0 => u128::MAX,
            Op::ZExt | Op::LShr => operand(0),
            Op::And => operand(0).min(operand(1)),
            _ => u128::MAX,
        }
    }

    fn fits_unsigned(&mut self, value: Value, bits: u32) -> bool {
        self.greatest(value, MOST_DEPTH) <= low_mask(bits.min(127))
    }

    fn fits_signed(&mut self, value: Value, bits: u32) -> bool {
        match self.lanes_of(value).integer_bits() {
            Some(own) => self.facts(value, own).fits_signed(bits),
            None => {
                self.body.is(value, Op::SExt)
                    && self.width(self.ty(self.body.operand(value, 0))) <= bits
            }
        }
    }
}
