//! Splits phis of structs and arrays, so that each member is optimized by itself.

use crate::manager::Function;
use ferrocast_ir::{Build, Inst, Op, Rewriter, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const MOST_MEMBERS: u64 = 1024;
/// How many levels of nested aggregates are split.
const MOST_ROUNDS: usize = 4;

/// The members of an aggregate, taken from the insertions that built it where there are any.
pub fn members(b: &mut Rewriter, aggregate: Value) -> SmallVec<[Value; 8]> {
    let count = b.module.types.member_count(b.ty(aggregate)).unwrap_or(0) as usize;
    let (mut members, mut rest) = (
        SmallVec::<[Value; 8]>::from_elem(Value::NONE, count),
        aggregate,
    );
    for _ in 0..2 * count {
        let Some(&[at]) = b
            .body
            .is(rest, Op::InsertValue)
            .then(|| &b.module.indices[b.body[rest].indices()])
        else {
            break;
        };
        if members[at as usize] == Value::NONE {
            members[at as usize] = b.substitution.resolve(b.body.operand(rest, 1));
        }
        rest = b.substitution.resolve(b.body.operand(rest, 0));
    }
    for (at, member) in (0..)
        .zip(&mut members)
        .filter(|(_, member)| **member == Value::NONE)
    {
        *member = b.extract_value(rest, &[at]);
    }
    members
}

fn split_once(f: &mut Function) -> bool {
    let types = &f.module.types;
    let is_split = |ty| {
        types.is_aggregate(ty)
            && types
                .member_count(ty)
                .is_some_and(|count| count <= MOST_MEMBERS)
    };
    let phis = f
        .body
        .order
        .iter()
        .flat_map(|&block| f.body.phis(block).iter().map(move |&phi| (block, phi)));
    let phis: Vec<_> = phis.filter(|&(_, phi)| is_split(f.body[phi].ty)).collect();
    let mut b = Rewriter::new(f.module, f.body);
    for &(block, phi) in &phis {
        let (inst, incoming) = (b.body[phi], Vec::from_iter(b.body.incoming(phi)));
        let mut columns: Vec<(SmallVec<[Value; 8]>, _)> = Vec::with_capacity(incoming.len());
        let mut first_edges = FxHashMap::default();
        for (edge, (value, from)) in incoming.into_iter().enumerate() {
            // Two edges from one block must bring the same values.
            let first = *first_edges.entry(from).or_insert(edge);
            let known = columns.get(first).map(|column| column.0.clone());
            columns.push((
                known.unwrap_or_else(|| b.at_end(from, |b| members(b, value))),
                from,
            ));
        }
        let own = |at: usize| {
            let operands: Vec<Value> = columns
                .iter()
                .flat_map(|(members, from)| [members[at], (*from).into()])
                .collect();
            b.body
                .create(Inst::new(Op::Phi, b.ty(operands[0])).at(&inst), &operands)
        };
        let parts: Vec<Value> = (0..columns.first().map_or(0, |column| column.0.len()))
            .map(own)
            .collect();
        b.position = inst;
        let whole = b.compose(inst.ty, &parts);
        let end = b.body.phis(block).len();
        b.body[block]
            .insts
            .splice(end..end, parts.into_iter().chain(b.placed.drain(..)));
        b.substitution.replace(phi, whole);
    }
    b.finish();
    !phis.is_empty()
}

pub fn split_phis(f: &mut Function) -> bool {
    f.has_plain_edges() && (0..MOST_ROUNDS).take_while(|_| split_once(f)).count() > 0
}
