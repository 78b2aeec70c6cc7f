//! Lets pointers that go round a loop a constant distance apart share one variable.
//!
//! The distances become offsets of the accesses, which frees registers and saves the steps.

use super::Nest;
use crate::manager::Function;
use ferrocast_analysis::Address;
use ferrocast_ir::{Block, Body, Build, Inst, Module, Op, Rewriter, Type, Value};
use rustc_hash::FxHashMap;

/// What such pointers have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Course {
    base: Value,
    element: Type,
    step: Value,
}

/// The course of a phi, and how far from its base the phi starts.
fn course_of(
    module: &Module,
    body: &Body,
    phi: Value,
    [entry, latch]: [Block; 2],
) -> Option<(Course, i64)> {
    module.types.space(body[phi].ty)?;
    let next = body.incoming_from(phi, latch)?;
    let &[from, step] = body
        .is(next, Op::GetElementPtr)
        .then(|| body.operands(next))?
    else {
        return None;
    };
    let Address { base, offset } = Address::of(module, body, body.incoming_from(phi, entry)?);
    let element = body[next].element_type();
    (from == phi).then_some((
        Course {
            base,
            element,
            step,
        },
        offset,
    ))
}

pub fn merge_in(f: &mut Function, nest: &Nest) -> bool {
    let mut b = Rewriter::new(f.module, f.body);
    for id in nest.loops.all() {
        let (header, edges @ [entry, latch]) = (nest.loops[id].header, nest.entry_and_latch(id));
        let (mut places, mut groups) = (FxHashMap::default(), Vec::new());
        for &phi in b.body.phis(header) {
            if let Some((course, offset)) = course_of(b.module, b.body, phi, edges) {
                let at = *places.entry(course).or_insert_with(|| {
                    groups.push((course, Vec::new()));
                    groups.len() - 1
                });
                groups[at].1.push((phi, offset));
            }
        }
        groups.retain(|(_, members)| members.len() > 1);
        let (mut phis, mut offsets) = (Vec::new(), Vec::new());
        for (course, members) in groups {
            // It promises nothing, since each old pointer promised only for itself.
            let like = b.body[members[0].0];
            let address = |element: Type| {
                Inst::new(Op::GetElementPtr, like.ty)
                    .with_aux(element.0)
                    .at(&like)
            };
            let phi = b.body.create(
                Inst::new(Op::Phi, like.ty).at(&like),
                &[course.base, entry.into()],
            );
            let next = b.body.create(address(course.element), &[phi, course.step]);
            b.body.insert_before_terminator(latch, next);
            b.body.extend_operands(phi, &[next, latch.into()]);
            phis.push(phi);
            for (old, offset) in members {
                let ty = b.offset_type(like.ty);
                let bytes = b.int(ty, offset.into());
                let moved = b.body.create(address(Type::I8), &[phi, bytes]);
                b.substitution.replace(old, moved);
                offsets.push(moved);
            }
        }
        let end = b.body.phis(header).len();
        b.body[header]
            .insts
            .splice(end..end, phis.into_iter().chain(offsets));
    }
    let changed = !b.substitution.is_empty();
    b.finish();
    changed
}
