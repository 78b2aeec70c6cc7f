//! x86's variable blends, which choose each lane by the sign of a mask.

use crate::Simplifier;
use ferrocast_ir::{Build, IntPredicate, Op, Value};
use ferrocast_target::{is_blend, widen_mask};

const MOST_DEPTH: u32 = 4;

impl Simplifier<'_> {
    pub(crate) fn select_for_blend(&mut self, call: Value) -> Option<Value> {
        let id = self
            .module
            .direct_callee(self.body, call)
            .filter(|&id| is_blend(self.module.name_of(id)))?;
        let &[no, yes, mask] = self.module.arguments(self.body, call) else {
            return None;
        };
        [no, yes, mask]
            .iter()
            .all(|&operand| {
                self.ty(operand) == self.body[call].ty && self.module[id].is_declaration()
            })
            .then_some(())?;
        let bits = self.as_bits(mask);
        let condition = self.icmp_imm(IntPredicate::Slt, bits, 0);
        Some(self.select(condition, yes, no))
    }

    /// Whether each run of this many bits is poison either wholly or not at all.
    fn has_coarse_poison(&self, value: Value, bits: u32, depth: u32) -> bool {
        let own = self.width(self.ty(value));
        let operands_do = || {
            depth > 0
                && self
                    .body
                    .operands(value)
                    .iter()
                    .all(|&operand| self.has_coarse_poison(operand, bits, depth - 1))
        };
        own.is_multiple_of(bits)
            || self.is_defined(value)
            || self.module.is_poison(value)
            || bits.is_multiple_of(own)
                && match self.body.get(value) {
                    Some(inst) if inst.op == Op::ShuffleVector => {
                        let mask = &self.module.indices[inst.indices()];
                        let is_aligned = self
                            .lane_count(self.body.operand(value, 0))
                            .is_some_and(|count| count.is_multiple_of(bits / own));
                        is_aligned
                            && !mask.contains(&ferrocast_ir::POISON_LANE)
                            && widen_mask(mask, bits / own).is_some()
                            && operands_do()
                    }
                    inst => inst.is_some_and(|inst| inst.op == Op::BitCast) && operands_do(),
                }
    }

    /// A select by the signs of a mask that was made from booleans, by those booleans.
    pub(crate) fn select_by_booleans(&mut self, select: Value) -> Option<Value> {
        let (ty, &[test, yes, no]) = (self.body[select].ty, self.body.operands(select)) else {
            return None;
        };
        self.body
            .get(test)
            .filter(|inst| inst.op == Op::ICmp && inst.int_predicate() == IntPredicate::Slt)?;
        let mask = self
            .bitcast_source(self.body.operand(test, 0))
            .filter(|&mask| self.body.is(mask, Op::SExt))?;
        let (booleans, wide) = (self.body.operand(mask, 0), self.ty(mask));
        let (bits, count) = (self.width(wide), self.lane_count(mask)?);
        let is_sign_test = self.constant(self.body.operand(test, 1)) == Some(0)
            && self.width(self.ty(booleans)) == 1;
        let fits = self.lane_count(test)?.is_multiple_of(count)
            && self.lanes_of(yes).bits != 0
            && self.module.bit_size(ty) == self.module.bit_size(wide);
        (is_sign_test
            && fits
            && [yes, no]
                .iter()
                .all(|&arm| self.has_coarse_poison(arm, bits, MOST_DEPTH)))
        .then_some(())?;
        let [yes, no] = [yes, no].map(|arm| self.cast(Op::BitCast, arm, wide));
        let chosen = self.select(booleans, yes, no);
        Some(self.cast(Op::BitCast, chosen, ty))
    }
}
