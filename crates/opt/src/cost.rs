//! What it costs to copy or to run an instruction, and whether it may be copied at all.

use crate::manager::Function;
use ferrocast_analysis::Effects;
use ferrocast_ir::{AttributeKind, Block, Body, Intrinsic, Module, Op, Type, Value};

/// Roughly how many machine instructions it becomes.
pub fn size_of(module: &Module, body: &Body, value: Value) -> usize {
    use Op::*;
    let inst = &body[value];
    match inst.op {
        Phi | BitCast | Freeze | ExtractValue | InsertValue | Alloca | DebugRecord | PtrToInt
        | IntToPtr | Trunc | Unreachable => 0,
        ExtractElement | InsertElement | ShuffleVector
            if body
                .operands(value)
                .last()
                .is_some_and(|index| index.is_const()) =>
        {
            0
        }
        GetElementPtr => usize::from(
            !body.operands(value)[1..]
                .iter()
                .all(|index| index.is_const()),
        ),
        Br => usize::from(inst.operand_count > 1),
        Switch => inst.operand_count as usize / 2,
        Call => match module.intrinsic_of(body, value) {
            Some(
                Intrinsic::LifetimeStart
                | Intrinsic::LifetimeEnd
                | Intrinsic::Assume
                | Intrinsic::NoAliasScopeDecl,
            ) => 0,
            Some(_) => 1,
            None => 1 + inst.operand_count as usize / 2,
        },
        op if op.is_binary() => module
            .types
            .lanes(inst.ty)
            .map_or(1, |lanes| lanes.min(4) as usize),
        _ => 1,
    }
}

impl Function<'_> {
    pub fn effects(&self, value: Value) -> Effects {
        self.knowledge.effects(self.module, self.body, value)
    }

    pub fn size_of_block(&self, block: Block) -> usize {
        self.body[block]
            .insts
            .iter()
            .map(|&value| size_of(self.module, self.body, value))
            .sum()
    }

    /// Whether a function may have several copies of a block. Unless each thread still runs the
    /// same copy as its neighbours, ask [`Self::is_convergent`] as well.
    pub fn may_copy(&self, block: Block) -> bool {
        let forbids = |list| {
            self.module
                .attributes
                .has_function(list, AttributeKind::NoDuplicate)
        };
        self.body[block].insts.iter().all(|&value| {
            let inst = &self.body[value];
            let is_unique = || {
                forbids(self.module.call_site(inst).attributes)
                    || self.module.intrinsic_of(self.body, value)
                        == Some(Intrinsic::NoAliasScopeDecl)
                    || self
                        .module
                        .as_global(self.body.callee(value))
                        .is_some_and(|id| forbids(self.module[id].attributes))
            };
            let is_data = inst.ty == Type::VOID
                || ferrocast_analysis::has_fixed_size(self.module, inst.ty)
                    && inst.ty != Type::TOKEN
                    && self.module.store_size(inst.ty) > 0;
            is_data && inst.op != Op::Alloca && !(inst.op == Op::Call && is_unique())
        })
    }

    pub fn is_convergent(&self, block: Block) -> bool {
        self.body[block]
            .insts
            .iter()
            .any(|&value| self.effects(value).has_any(Effects::CONVERGENT))
    }

    /// What it costs to run an instruction where it is not needed; `None` if it cannot be.
    pub fn speculation_cost(&self, value: Value) -> Option<usize> {
        let inst = &self.body[value];
        let is_slow = match inst.op {
            Op::FDiv | Op::FRem => true,
            Op::Call
                if self.module.call_site(inst).attributes != ferrocast_ir::AttributeList::EMPTY
                    && self.promises_definedness(value) =>
            {
                return None;
            }
            Op::Call => self
                .module
                .intrinsic_of(self.body, value)
                .is_none_or(|which| {
                    which == Intrinsic::Sqrt
                        || which > Intrinsic::RoundEven && which != Intrinsic::Other
                }),
            op => op.is_division(),
        };
        (self.effects(value) == Effects::NONE).then(|| {
            if is_slow {
                8
            } else {
                size_of(self.module, self.body, value)
            }
        })
    }

    /// Whether a call is undefined behaviour if an argument or its result is poison.
    fn promises_definedness(&self, call: Value) -> bool {
        let attributes = &self.module.attributes;
        let sets = attributes.sets(self.module.call_site(&self.body[call]).attributes);
        self.body[call].operand_count > 1
            && sets
                .iter()
                .any(|&set| attributes.mask(set) & AttributeKind::NoUndef.bit() != 0)
    }
}

/// Takes `cost` out of a budget, if that much is left.
pub fn spend(budget: &mut usize, cost: usize) -> bool {
    budget
        .checked_sub(cost)
        .map(|left| *budget = left)
        .is_some()
}
