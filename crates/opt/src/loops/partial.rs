//! Unrolls a loop a few times over, testing whether it goes on as seldom as can be known.

use super::copies::{Copies, Ending, decide, forbid_unrolling, repeat_body};
use super::unroll::REQUESTED_SIZE;
use super::{Nest, trips};
use crate::copying::Copier;
use crate::manager::Function;
use crate::sroa;
use ferrocast_analysis::{Effects, LoopId, UnrollHint};
use ferrocast_ir::{Attachments, Block, Build, Inst, IntPredicate, Op, Rewriter, Type, Value};

/// Unasked, a loop of one block that loads is unrolled this often, if it is no larger than this.
const PLAIN_COPIES: usize = 4;
const PLAIN_SIZE: usize = 20;
const MOST_TRIPS: usize = 1 << 14;
const GREATEST_STEP: i128 = 1 << 16;

/// A loop goes on while `predicate` holds of `phi + lead` and `bound`, and `phi` moves by `step`.
#[derive(Clone, Copy)]
struct Counter {
    phi: Value,
    lead: i128,
    step: i128,
    predicate: IntPredicate,
    bound: Value,
}

#[derive(Clone, Copy)]
enum Tests {
    InPlace(Ending),
    /// The copies run while enough iterations remain, and the loop itself does the rest.
    Ahead(Counter),
}

/// What a value adds to a phi, and that phi.
fn offset_from_phi(f: &Function, value: Value) -> Option<(Value, i128)> {
    match (f.body.get(value)?.op, f.body.operands(value)) {
        (Op::Phi, _) => Some((value, 0)),
        (Op::Add, &[phi, amount]) if f.body.is(phi, Op::Phi) => {
            Some((phi, f.module.as_signed(amount)?))
        }
        _ => None,
    }
}

/// `None` unless the loop is sure to reach its one test, and its threads need not keep together.
fn counter(f: &Function, nest: &Nest, id: LoopId) -> Option<Counter> {
    let (blocks, [_, latch]) = (nest.loops.blocks(id), nest.entry_and_latch(id));
    let branch = f.body.terminator(latch);
    let (Op::Br, &[test, yes, _]) = (f.body[branch].op, f.body.operands(branch)) else {
        return None;
    };
    let insts = || blocks.iter().flat_map(|&block| &f.body[block].insts);
    let goes_forward = |&block: &Block| {
        block == latch
            || f.body
                .successors(block)
                .all(|next| nest.loops.place(next) > nest.loops.place(block))
    };
    let is_plain = f.body.is(test, Op::ICmp)
        && matches!(nest.loops.exits(f.body, id)[..], [(from, _)] if from == latch)
        && blocks.iter().all(goes_forward)
        && !insts().any(|&value| {
            f.effects(value)
                .has_any(Effects::CONVERGENT.with(Effects::STOPS))
        });
    is_plain.then_some(())?;
    let (phi, lead) = offset_from_phi(f, f.body.operand(test, 0))
        .filter(|own| f.body.phis(blocks[0]).contains(&own.0))?;
    let (_, step) =
        offset_from_phi(f, f.body.incoming_from(phi, latch)?).filter(|next| next.0 == phi)?;
    let (own, bound) = (f.body[test].int_predicate(), f.body.operand(test, 1));
    let predicate = if yes == blocks[0].into() {
        own
    } else {
        own.inverse()
    };
    let approaches = match predicate.unsigned() {
        IntPredicate::Eq => false,
        IntPredicate::Ne => step != 0,
        IntPredicate::Ult | IntPredicate::Ule => step > 0,
        _ => step < 0,
    };
    let is_wide = matches!(f.body[phi].ty, Type::I32 | Type::I64);
    (approaches && is_wide && step.abs() <= GREATEST_STEP && !insts().any(|&value| value == bound))
        .then_some(Counter {
            phi,
            lead,
            step,
            predicate,
            bound,
        })
}

/// Whether a loop is of the kind that is unrolled unasked.
pub fn is_small(f: &Function, nest: &Nest, id: LoopId) -> bool {
    let loads =
        |block: Block| (f.body[block].insts.iter()).any(|&value| f.body[value].op == Op::Load);
    matches!(*nest.loops.blocks(id), [block] if f.size_of_block(block) <= PLAIN_SIZE && loads(block))
}

fn plan(f: &Function, nest: &Nest, id: LoopId, allowance: &mut usize) -> Option<(usize, Tests)> {
    let (blocks, [_, latch]) = (nest.loops.blocks(id), nest.entry_and_latch(id));
    let hint = UnrollHint::of(f.module, &f.body[f.body.terminator(latch)]);
    let copies = match hint {
        UnrollHint::Count(count) => count as usize,
        UnrollHint::Wanted | UnrollHint::None if is_small(f, nest, id) => PLAIN_COPIES,
        _ => return None,
    };
    let growth = copies
        * blocks
            .iter()
            .map(|&block| f.body[block].insts.len())
            .sum::<usize>();
    (growth <= REQUESTED_SIZE && blocks.iter().all(|&block| f.may_copy(block))).then_some(())?;
    let tests = match trips::count(f, nest, id, MOST_TRIPS) {
        Some(trips) => Tests::InPlace(Ending::Counted(trips.exiting, (trips.count - 1) % copies)),
        None => {
            counter(f, nest, id)
                .map(Tests::Ahead)
                .or(matches!(hint, UnrollHint::Count(_))
                    .then_some(Tests::InPlace(Ending::Repetition)))?
        }
    };
    *allowance = allowance.checked_sub(growth)?;
    Some((copies, tests))
}

/// Puts a loop of copies that do not test before the loop itself.
fn run_ahead(
    f: &mut Function,
    nest: &Nest,
    copier: &mut Copier,
    id: LoopId,
    count: usize,
    counter: Counter,
) {
    let (header, [entry, latch]) = (nest.loops[id].header, nest.entry_and_latch(id));
    let (ty, at) = (f.body[counter.phi].ty, f.body[f.body.terminator(latch)]);
    let (mut copies, top) = (Copies::new(f.body, nest, id), f.body.append_block());
    let firsts: Vec<Value> = copies
        .phis
        .iter()
        .filter_map(|&phi| f.body.incoming_from(phi, entry))
        .collect();
    let own_phi =
        |(&phi, &first): (&Value, &Value)| f.body.append(top, f.body[phi], &[first, entry.into()]);
    let own_phis: Vec<Value> = copies.phis.iter().zip(&firsts).map(own_phi).collect();
    let mut parts = vec![copies.add(f.body, copier, &own_phis)];
    for _ in 1..count {
        let inputs = copies.carried(copier);
        parts.push(copies.add(f.body, copier, &inputs));
    }
    let (lasts, last) = (copies.carried(copier), parts[count - 1].1);
    let phis = copies.finish(f.body, copier);
    for pair in parts.windows(2) {
        decide(
            f.body,
            pair[0].1,
            f.body.operand(f.body.terminator(latch), 1) == header.into(),
        );
        f.body.redirect(pair[0].1, header, pair[1].0);
    }
    // The last copy's own test runs once, after the copies' loop.
    let (after, test) = (
        f.body.append_block(),
        f.body[last].insts.pop().expect("a terminator"),
    );
    f.body[after].insts.push(test);
    f.body.move_outgoing_edges(last, after);
    for ((&phi, &own), &value) in phis.iter().zip(&own_phis).zip(&lasts) {
        f.body.extend_operands(phi, &[value, after.into()]);
        f.body.extend_operands(own, &[value, last.into()]);
    }
    let branch = Inst {
        attachments: Attachments::NONE,
        ..at
    };
    let closing = f.body.append(last, branch, &[top.into()]);
    // A bound that an earlier loop computes may now be read from the stack, inside this one.
    let mut bound = f
        .body
        .operand(f.body.operand(f.body.terminator(latch), 0), 1);
    if bound != counter.bound && f.body.is(bound, Op::Load) {
        bound = f.body.duplicate(bound);
        f.body.insert_before_terminator(entry, bound);
    }
    let (start, stride) = (
        f.body.incoming_from(counter.phi, entry).expect("an entry"),
        counter.step.abs(),
    );
    let mut b = Rewriter::new(f.module, f.body);
    // So many iterations remain if the first test passes with this much room to spare.
    let has_room =
        |b: &mut Rewriter, room| b.icmp_imm(IntPredicate::Sgt, room, (count as i128 - 2) * stride);
    let (room, enters) = b.at_end(entry, |b| {
        let tested = b.binary_imm(Op::Add, start, counter.lead);
        let [low, high] = if counter.step > 0 {
            [tested, bound]
        } else {
            [bound, tested]
        };
        let (room, passes) = (
            b.binary(Op::Sub, high, low),
            b.icmp(counter.predicate, tested, bound),
        );
        let is_far = has_room(b, room);
        (room, b.binary(Op::And, passes, is_far))
    });
    let remaining = b
        .body
        .append(top, Inst::new(Op::Phi, ty).at(&at), &[room, entry.into()]);
    b.body.append(top, branch, &[parts[0].0.into()]);
    let (left, repeats) = b.at_end(last, |b| {
        let left = b.binary_imm(Op::Sub, remaining, count as i128 * stride);
        (left, has_room(b, left))
    });
    f.body.extend_operands(remaining, &[left, last.into()]);
    f.body
        .set_operands(closing, &[repeats, top.into(), after.into()]);
    f.body.set_operands(
        f.body.terminator(entry),
        &[enters, top.into(), header.into()],
    );
    [closing, f.body.terminator(latch)]
        .into_iter()
        .for_each(|branch| forbid_unrolling(f, branch));
}

/// `allowance` is how many instructions may still be added.
pub fn run(f: &mut Function, allowance: &mut usize) -> bool {
    Nest::apply(f, |f, nest| run_on(f, nest, allowance))
}

pub fn run_on(f: &mut Function, nest: &Nest, allowance: &mut usize) -> bool {
    let plans = nest.choose(f, |f, id| plan(f, nest, id, allowance));
    if plans.is_empty() {
        return false;
    }
    let mut copier = Copier::new(f.body);
    for (id, (copies, tests)) in plans {
        match tests {
            Tests::InPlace(ending) => repeat_body(f, nest, &mut copier, id, copies, ending),
            Tests::Ahead(counter) => run_ahead(f, nest, &mut copier, id, copies, counter),
        }
    }
    sroa::run(f);
    true
}
