//! Turns an access through a choice of addresses into a choice of accesses, where that is all
//! that keeps an alloca in memory.

use super::survey::Survey;
use crate::manager::Function;
use ferrocast_analysis::{Address, Aliasing, Effects, Knowledge, address_step};
use ferrocast_ir::{
    Attachments, Block, Body, Build, Const, Flags, Inst, Intrinsic, Module, Op, Outcome, Rewriter,
    Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How far into its block a load of a phi may be.
const MOST_DISTANCE: usize = 32;
const MOST_EDGES: usize = 16;

/// The place and value of the only variable index, if a condition picks it from two constants.
pub fn chosen_index(module: &Module, body: &Body, gep: Value) -> Option<(usize, Value)> {
    let mut variable = body
        .operands(gep)
        .iter()
        .enumerate()
        .skip(1)
        .filter(|(_, index)| !index.is_const());
    let (at, &index) = variable.next().filter(|_| variable.next().is_none())?;
    let is_choice = match (body[index].op, body.operands(index)) {
        (Op::Select, [_, yes, no]) => yes.is_const() && no.is_const(),
        (op, _) => op == Op::ZExt,
    };
    (is_choice && module.type_of(body, body.operand(index, 0)) == Type::I1).then_some((at, index))
}

/// Whether each local value is a choice that leads to an alloca, and is only accessed.
fn wanted_choices(f: &Function, survey: &Survey) -> Vec<bool> {
    let body = &*f.body;
    let (mut is_wanted, mut derived) = (vec![false; body.value_count()], Vec::new());
    let wants = |is_wanted: &[bool], value: Value| is_wanted.get(value.index()) == Some(&true);
    for &choice in &survey.choices {
        let is_freed = |&pointer: &Value| {
            survey
                .candidate_of(pointer)
                .is_some_and(|candidate| candidate.waits_for_choices())
        };
        is_wanted[choice.index()] = body.operands(choice).iter().any(is_freed);
    }
    let mut blocked = Vec::new();
    for user in body.instructions() {
        for (at, &operand) in body.operands(user).iter().enumerate() {
            if !(wants(&is_wanted, operand) || body[user].op == Op::Phi && operand.is_local()) {
                continue;
            }
            let is_step = address_step(f.module, body, user).is_some_and(|step| step.1.is_some());
            if is_step || body[user].op == Op::Select {
                is_wanted[user.index()] = true;
                derived.push((user, operand));
            } else if !body[user].is_plain_access() || body[user].op == Op::Store && at == 0 {
                blocked.push(operand);
            }
        }
    }
    blocked
        .into_iter()
        .for_each(|value| is_wanted[value.index()] = false);
    for &(user, source) in derived.iter().rev() {
        is_wanted[source.index()] &= is_wanted[user.index()];
    }
    for &(user, source) in &derived {
        is_wanted[user.index()] &= is_wanted[source.index()];
    }
    is_wanted
}

fn moved(b: &mut Rewriter, pointer: Value, bytes: i64) -> Value {
    let Some(base) = pointer.as_const().filter(|_| bytes != 0) else {
        return b.ptr_offset(pointer, bytes);
    };
    let ty = b.offset_type(b.ty(pointer));
    let bytes = b.module.signed_int(ty, bytes.into());
    b.module
        .address_expr(Type::I8, Flags::NONE, &[], &[base, bytes])
        .into()
}

/// Whether a load that is about to be placed repeats one just before it, and so cannot fault.
fn was_just_loaded(b: &Rewriter, knowledge: &Knowledge, load: Value) -> bool {
    let (body, own) = (&*b.body, &b.body[load]);
    let keeps_memory = |&&value: &&Value| {
        body[value].op != Op::Call
            || knowledge.effects(b.module, body, value) == Effects::NONE
            || b.module.intrinsic_of(body, value) == Some(Intrinsic::LifetimeStart)
    };
    let is_same = |&value: &Value| {
        body[value].op == Op::Load
            && (body[value].ty, body[value].detail, body[value].aux) == (own.ty, own.detail, 0)
            && body.address(value) == body.address(load)
    };
    b.placed
        .iter()
        .rev()
        .take(MOST_DISTANCE)
        .take_while(keeps_memory)
        .any(is_same)
}

/// The condition of a choice, and the address on each side.
fn sides(b: &mut Rewriter, choice: Value) -> Option<(Value, [Value; 2])> {
    let (inst, mut operands) = (b.body[choice], b.operands(choice));
    if inst.op == Op::Select {
        return Some((operands[0], [operands[1], operands[2]]));
    }
    let (at, index) =
        (inst.op == Op::GetElementPtr).then(|| chosen_index(b.module, b.body, choice))??;
    let indices = match *b.body.operands(index) {
        [_, yes, no] => [yes, no],
        _ => [1, 0].map(|number| b.int_like(index, number)),
    };
    let addresses = indices.map(|index| {
        operands[at] = index;
        b.insert(inst, &operands)
    });
    Some((b.body.operand(index, 0), addresses))
}

fn split_access(
    b: &mut Rewriter,
    aliasing: Aliasing,
    access: Value,
    address: Address,
) -> Option<Outcome> {
    let (inst, (condition, addresses)) = (b.body[access], sides(b, address.base)?);
    let [yes, no] = addresses.map(|side| moved(b, side, address.offset));
    let mut on_side = |address: Value, holds: bool| {
        let mut operands = b.operands(access);
        *operands.last_mut().expect("an address") = address;
        let copy = b.body.create(inst, &operands);
        if inst.op == Op::Load
            && (aliasing.is_safe_to_load(b.module, b.body, copy)
                || was_just_loaded(b, aliasing.knowledge, copy))
        {
            return b.insert(
                Inst {
                    attachments: Attachments::NONE,
                    ..inst
                },
                &operands,
            );
        }
        let condition = if holds { condition } else { b.not(condition) };
        if inst.op == Op::Store {
            b.when(condition, [], |b| {
                b.placed.push(copy);
                []
            });
            return Const::FALSE.into();
        }
        let blank = b.poison(inst.ty);
        b.when(condition, [blank], |b| [b.insert(inst, &operands)])[0]
    };
    let (yes, no) = (on_side(yes, true), on_side(no, false));
    Some(if inst.op == Op::Store {
        Outcome::Remove
    } else {
        Outcome::Replace(b.select(condition, yes, no))
    })
}

/// The loads that start a block and read through one of its wanted phis.
fn loads_of_phis(
    f: &Function,
    block: Block,
    is_wanted: &[bool],
) -> SmallVec<[(Value, Address); 2]> {
    let phis = f.body.phis(block);
    let rest = f.body[block].insts[phis.len()..].iter().take(MOST_DISTANCE);
    let is_quiet = |&&value: &&Value| {
        !f.effects(value)
            .has_any(Effects::WRITES.with(Effects::STOPS))
    };
    let loads = rest
        .take_while(is_quiet)
        .filter(|&&value| f.body[value].is_plain_access());
    let addressed = loads.map(|&load| (load, Address::of(f.module, f.body, f.body.address(load))));
    addressed
        .filter(|(_, address)| {
            is_wanted.get(address.base.index()) == Some(&true) && phis.contains(&address.base)
        })
        .filter(|(_, address)| f.body.incoming(address.base).len() <= MOST_EDGES)
        .collect()
}

/// Moves a load of a phi to the edges, which get blocks of their own where it might fault.
fn load_on_edges(
    b: &mut Rewriter,
    aliasing: Aliasing,
    block: Block,
    load: Value,
    address: Address,
) {
    let (inst, mut loaded) = (
        Inst {
            attachments: Attachments::NONE,
            ..b.body[load]
        },
        FxHashMap::default(),
    );
    for (pointer, from) in Vec::from_iter(b.body.incoming(address.base)) {
        if b.body.successors(from).count() > 1 && b.body.successors(from).any(|next| next == block)
        {
            let pointer = b.at_end(from, |b| moved(b, pointer, address.offset));
            let trial = b.body.create(inst, &[pointer]);
            if !aliasing.is_safe_to_load(b.module, b.body, trial) {
                b.body.funnel(&[from], block);
            }
        }
    }
    let mut operands = Vec::new();
    for (pointer, from) in Vec::from_iter(b.body.incoming(address.base)) {
        let own = *loaded.entry(from).or_insert_with(|| {
            b.at_end(from, |b| {
                let pointer = moved(b, pointer, address.offset);
                b.insert(inst, &[pointer])
            })
        });
        operands.extend([own, from.into()]);
    }
    let phi = b
        .body
        .create(Inst::new(Op::Phi, inst.ty).at(&inst), &operands);
    b.body[block].insts.insert(0, phi);
    b.substitution.replace(load, phi);
}

pub fn split(f: &mut Function, survey: &Survey) -> bool {
    if !survey
        .candidates
        .iter()
        .any(|candidate| candidate.waits_for_choices())
        || !f.has_plain_edges()
    {
        return false;
    }
    // The entry block may be split, and its allocas must stay in it.
    f.body.put_allocas_first();
    let is_wanted = wanted_choices(f, survey);
    let of_block = |&block: &Block| {
        loads_of_phis(f, block, &is_wanted)
            .into_iter()
            .map(move |load| (block, load))
    };
    let loads: Vec<_> = f.body.order.iter().flat_map(of_block).collect();
    let aliasing = f.aliasing();
    let mut b = Rewriter::new(f.module, f.body);
    loads.iter().for_each(|&(block, (load, address))| {
        load_on_edges(&mut b, aliasing, block, load, address)
    });
    let has_split = b.visit_all(|b, value| {
        let address = b.body[value]
            .is_plain_access()
            .then(|| Address::of(b.module, b.body, b.body.address(value)));
        let address = address.filter(|address| is_wanted.get(address.base.index()) == Some(&true));
        address
            .and_then(|address| split_access(b, aliasing, value, address))
            .unwrap_or(Outcome::Keep)
    });
    b.finish();
    has_split || !loads.is_empty()
}
