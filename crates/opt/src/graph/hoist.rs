//! Moves what all sides of a branch start with before the branch.

use super::Cleaner;
use ferrocast_analysis::Effects;
use ferrocast_ir::{AttributeKind, Block, Meta, Op, TailKind, Type, Value};

use smallvec::SmallVec;

impl Cleaner<'_, '_> {
    /// Whether two instructions could be one, given the same operands, which are brought up to date.
    pub(super) fn are_alike(&mut self, first: Value, second: Value) -> bool {
        let (a, b) = (self.f.body[first], self.f.body[second]);
        if (a.op, a.detail, a.ty, a.aux) != (b.op, b.detail, b.ty, b.aux)
            || a.op.is_terminator()
            || a.ty == Type::TOKEN
        {
            return false;
        }
        let is_pinned = match a.op {
            Op::Phi | Op::Alloca | Op::DebugRecord => true,
            Op::Call => {
                let (module, site) = (&*self.f.module, self.f.module.call_site(&a));
                let forbids = |list| module.attributes.has_function(list, AttributeKind::NoMerge);
                site.tail == TailKind::MustTail
                    || forbids(site.attributes)
                    || module
                        .direct_callee(self.f.body, first)
                        .is_some_and(|id| forbids(module[id].attributes))
            }
            _ => false,
        };
        [first, second]
            .into_iter()
            .for_each(|value| self.substitution.update(self.f.body, value));
        !is_pinned
            && self.f.body.operands(first).len() == self.f.body.operands(second).len()
            && !self.f.effects(first).has_any(Effects::CONVERGENT)
    }

    fn are_identical(&mut self, first: Value, second: Value) -> bool {
        self.are_alike(first, second) && self.f.body.operands(first) == self.f.body.operands(second)
    }

    pub(super) fn merge_into(&mut self, kept: Value, dropped: Value) {
        let (other, own) = (self.f.body[dropped], &mut self.f.body[kept]);
        own.flags = own.flags & other.flags;
        if own.location != other.location && own.op != Op::Call {
            own.location = Meta::NONE;
        }
        own.attachments =
            (self.f.module.metadata).common_attachments(own.attachments, other.attachments);
        self.add_uses(kept, 1);
        self.replace(dropped, kept);
    }

    pub(super) fn hoist_common(&mut self, block: Block) -> bool {
        let sides: SmallVec<[Block; 4]> = self.f.body.successors(block).collect();
        if sides.len() < 2
            || !sides
                .iter()
                .all(|&side| self.has_only_predecessor(side, block))
        {
            return false;
        }
        let mut count = 0;
        loop {
            let next: SmallVec<[Value; 4]> = sides
                .iter()
                .map(|&side| self.f.body[side].insts[count])
                .collect();
            if !next[1..]
                .iter()
                .all(|&other| self.are_identical(next[0], other))
            {
                break;
            }
            next[1..]
                .iter()
                .for_each(|&other| self.merge_into(next[0], other));
            self.f.body.insert_before_terminator(block, next[0]);
            count += 1;
        }
        sides
            .iter()
            .for_each(|&side| _ = self.f.body[side].insts.drain(..count));
        if count > 0 {
            self.pending.extend(sides);
        }
        count > 0
    }
}
