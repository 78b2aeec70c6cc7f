//! Exception handling: pads, and the edges that may lead to them.

use super::operations::wrong_operands;
use super::{Check, Verifier};
use crate::{Block, Body, ConstKind, Global, Op, Type, Value};

/// The instruction that makes `block` a place to unwind to, if it has one.
pub(super) fn pad(body: &Body, block: Block) -> Option<Value> {
    let insts = &body[block].insts;
    let phis = insts.partition_point(|&value| body[value].op == Op::Phi);
    let mut rest = insts[phis..].iter().copied();
    let first = rest.find(|&value| body[value].op != Op::DebugRecord)?;
    let is_pad = matches!(
        body[first].op,
        Op::LandingPad | Op::CatchPad | Op::CleanupPad | Op::CatchSwitch
    );
    is_pad.then_some(first)
}

impl Verifier<'_> {
    pub(super) fn exception_handling(
        &self,
        function: &Global,
        body: &Body,
        value: Value,
        types: &[Type],
    ) -> Check {
        let (inst, operands) = (&body[value], body.operands(value));
        let parent_is = |op| body.is(operands[0], op);
        let is_within_pad = || {
            parent_is(Op::CatchPad)
                || parent_is(Op::CleanupPad)
                || self.module.const_kind(operands[0]) == Some(&ConstKind::Zero)
        };
        let all_labels = |types: &[Type]| types.iter().all(|&ty| ty == Type::LABEL);
        let fits = match (inst.op, types) {
            (Op::LandingPad, _) => {
                require!(
                    inst.detail == 1 || !types.is_empty(),
                    "a `landingpad` needs a clause, or `cleanup`"
                );
                (self.types.can_be_member(inst.ty) || inst.ty == Type::TOKEN)
                    && operands.iter().all(|clause| clause.is_const())
            }
            (Op::Resume, &[ty]) => self.types.can_be_member(ty) || ty == Type::TOKEN,
            (Op::CatchPad, [Type::TOKEN, ..]) => parent_is(Op::CatchSwitch),
            (Op::CleanupPad, [Type::TOKEN, ..]) => is_within_pad(),
            (Op::CatchSwitch, [Type::TOKEN, targets @ ..]) => {
                is_within_pad() && all_labels(targets) && targets.len() > inst.detail.into()
            }
            (Op::CatchRet, [Type::TOKEN, Type::LABEL]) => parent_is(Op::CatchPad),
            (Op::CleanupRet, [Type::TOKEN] | [Type::TOKEN, Type::LABEL]) => {
                parent_is(Op::CleanupPad)
            }
            _ => false,
        };
        if !fits {
            return Err(wrong_operands(inst.op));
        }
        require!(
            function.function().is_some_and(|f| f.personality.is_some()),
            "`{}` needs a function with a personality",
            inst.op.name()
        );
        Ok(())
    }

    /// Exactly the edges of unwinding lead to pads.
    pub(super) fn unwind_edges(&self, body: &Body, terminator: Value) -> Check {
        use Op::{CatchPad, CatchSwitch, CleanupPad, CleanupRet, Invoke, LandingPad};
        let inst = &body[terminator];
        let operands = body.operands(terminator).iter();
        let mut targets = operands.filter_map(|operand| operand.as_block()).peekable();
        while let Some(target) = targets.next() {
            let unwinds = targets.peek().is_none()
                && (matches!(inst.op, Invoke | CleanupRet)
                    || inst.op == CatchSwitch && inst.detail == 1);
            let found = pad(body, target);
            match found.map(|pad| body[pad].op) {
                Some(CleanupPad | CatchSwitch) if unwinds => {}
                Some(LandingPad) if unwinds && inst.op == Invoke => {}
                _ if unwinds => return Err("this must unwind to a pad of a fitting kind".into()),
                Some(CatchPad) if inst.op == CatchSwitch => {
                    require!(
                        found.and_then(|pad| body.operands(pad).first()) == Some(&terminator),
                        "a handler must be within the `catchswitch` that leads to it"
                    );
                }
                _ if inst.op == CatchSwitch => {
                    return Err("a handler must begin with `catchpad`".into());
                }
                Some(_) => return Err("only unwinding may lead to a pad".into()),
                None => {}
            }
        }
        Ok(())
    }
}
