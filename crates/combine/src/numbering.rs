//! Finds an earlier instruction that computes the same value.

use crate::Simplifier;
use ferrocast_ir::{Attachments, Body, Op, Value};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

/// Each instruction with its hash. One that no longer dominates the walk never will again, so it
/// is overwritten and there are no scopes.
pub type Table = HashTable<(u32, Value)>;

fn may_swap(op: Op) -> bool {
    op.is_commutative() || matches!(op, Op::ICmp | Op::FCmp)
}

fn hash(body: &Body, value: Value) -> u32 {
    let (inst, mut hasher) = (&body[value], FxHasher::default());
    hasher.write_u64(u64::from(inst.aux) << 32 | u64::from(inst.ty.0) << 8 | inst.op as u64);
    match *body.operands(value) {
        [a, b] if may_swap(inst.op) => (a.min(b), a.max(b)).hash(&mut hasher),
        ref operands => operands
            .iter()
            .for_each(|operand| operand.hash(&mut hasher)),
    }
    hasher.finish() as u32
}

/// The table takes its tags from the high bits.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

pub fn are_alike(body: &Body, first: Value, second: Value) -> bool {
    let (a, b) = (&body[first], &body[second]);
    let swapped_detail = || match a.op {
        Op::ICmp => a.int_predicate().swapped() as u8,
        Op::FCmp => a.float_predicate().swapped() as u8,
        _ => a.detail,
    };
    let (left, right) = (body.operands(first), body.operands(second));
    (a.op, a.ty, a.aux) == (b.op, b.ty, b.aux)
        && (a.detail == b.detail && left == right
            || may_swap(a.op) && swapped_detail() == b.detail && left.iter().eq(right.iter().rev()))
}

impl Simplifier<'_> {
    pub(crate) fn number_value(&mut self, value: Value) -> Option<Value> {
        let (own, body) = (hash(self.body, value), &*self.body);
        let is_alike = |entry: &(u32, Value)| entry.0 == own && are_alike(body, entry.1, value);
        let earlier = match self
            .numbering
            .entry(spread(own), is_alike, |entry| spread(entry.0))
        {
            Entry::Vacant(entry) => {
                entry.insert((own, value));
                return None;
            }
            Entry::Occupied(entry) => &mut entry.into_mut().1,
        };
        let home = self.slots[earlier.index()].home?;
        if home != self.block
            && (body[value].op == Op::Phi || !self.dominators.dominates(home, self.block))
        {
            *earlier = value;
            return None;
        }
        let earlier = *earlier;
        self.merge_promises(earlier, value);
        Some(self.as_known_constant(earlier).unwrap_or(earlier))
    }

    /// Leaves `kept` with only the promises that `dropped`, which it is to stand for, makes too.
    pub(crate) fn merge_promises(&mut self, kept: Value, dropped: Value) {
        let (old, other) = (self.body[kept], self.body[dropped]);
        if other.flags.has(old.flags)
            && (old.attachments.is_none() || old.attachments == other.attachments)
        {
            return;
        }
        self.body[kept].flags = old.flags & other.flags;
        if old.attachments != Attachments::NONE {
            self.body[kept].attachments =
                (self.module.metadata).common_attachments(old.attachments, other.attachments);
        }
        self.weaken(kept, dropped);
    }
}
