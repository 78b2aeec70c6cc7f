//! Takes the unchanging terms of a narrow index out of a small loop, as part of the address.
//!
//! The copies that unrolling makes of the access then share a base, and can be merged. Each such
//! base takes registers, so larger loops are left alone.

use super::Nest;
use super::partial::is_small;
use crate::manager::Function;
use ferrocast_ir::{Block, Body, Build, Flags, Op, Rewriter, Value};
use smallvec::SmallVec;

const MOST_TERMS: usize = 6;

/// An index that is a sum, extended and then perhaps shifted or multiplied by a constant.
struct Index {
    fixed: SmallVec<[Value; MOST_TERMS]>,
    changing: Value,
    is_signed: bool,
    scaling: Option<(Op, Value)>,
}

fn index_of(body: &Body, mut value: Value, is_fixed: impl Fn(Value) -> bool) -> Option<Index> {
    let mut scaling = None;
    if let (op @ (Op::Shl | Op::Mul), &[scaled, by]) = (body.get(value)?.op, body.operands(value))
        && by.is_const()
    {
        (value, scaling) = (scaled, Some((op, by)));
    }
    let extension = body
        .get(value)
        .filter(|inst| matches!(inst.op, Op::SExt | Op::ZExt))?;
    let is_signed = extension.op == Op::SExt || extension.flags.has(Flags::NNEG);
    let exactness = if is_signed { Flags::NSW } else { Flags::NUW };
    let (mut fixed, mut changing) = (SmallVec::new(), None);
    let mut pending = SmallVec::<[Value; MOST_TERMS]>::from_slice(body.operands(value));
    while let Some(term) = pending.pop() {
        if is_fixed(term) {
            fixed.push(term);
        } else if body.is(term, Op::Add) && body[term].flags.has(exactness) {
            pending.extend_from_slice(body.operands(term));
        } else if changing.replace(term).is_some() {
            return None;
        }
        (fixed.len() + pending.len() < MOST_TERMS).then_some(())?;
    }
    (fixed.iter().any(|term: &Value| term.is_local())).then_some(Index {
        fixed,
        changing: changing?,
        is_signed,
        scaling,
    })
}

impl Index {
    /// Moves a pointer as `address` would if its index had only this term.
    fn apply(&self, b: &mut Rewriter, address: Value, pointer: Value, term: Value) -> Value {
        let mut index = b.resize(term, b.ty(b.body.operand(address, 1)), self.is_signed);
        if let Some((op, by)) = self.scaling {
            index = b.binary(op, index, by);
        }
        b.insert(b.body[address].with_flags(Flags::NONE), &[pointer, index])
    }
}

pub fn split_in(f: &mut Function, nest: &Nest) -> bool {
    let small = Vec::from_iter(nest.loops.all().filter(|&id| is_small(f, nest, id)));
    if small.is_empty() {
        return false;
    }
    let (homes, mut b, mut changed): (Vec<Block>, _, _) =
        (f.body.homes(), Rewriter::new(f.module, f.body), false);
    for id in small {
        let [entry, block] = nest.entry_and_latch(id);
        let is_fixed = |value: Value| homes.get(value.index()) != Some(&block);
        let mut split = Vec::new();
        for value in b.body[block].insts.clone() {
            if let (Op::GetElementPtr, &[base, index]) = (b.body[value].op, b.body.operands(value))
                && is_fixed(base)
                && b.module.types.space(b.body[value].ty).is_some()
                && b.ty(index) == b.offset_type(b.body[value].ty)
                && let Some(index) = index_of(b.body, index, is_fixed)
            {
                let start = b.at_end(entry, |b| {
                    (index.fixed.iter())
                        .fold(base, |pointer, &term| index.apply(b, value, pointer, term))
                });
                split.push((value, start, index));
            }
        }
        if split.is_empty() {
            continue;
        }
        let mut split = split.into_iter().peekable();
        for value in std::mem::take(&mut b.body[block].insts) {
            if let Some((_, start, index)) = split.next_if(|own| own.0 == value) {
                b.position = b.body[value];
                let address = index.apply(&mut b, value, start, index.changing);
                b.substitution.replace(value, address);
            }
            b.placed.push(value);
        }
        (b.body[block].insts, changed) = (std::mem::take(&mut b.placed), true);
    }
    b.finish();
    changed
}
