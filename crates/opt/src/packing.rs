//! Joins the phis that carry the narrow lanes of one register, so that a loop does not take the
//! register apart only to put it together again.

use crate::manager::Function;
use ferrocast_ir::{Block, Build, Inst, Op, Rewriter, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What a phi gets on each edge: one lane of a register, or a constant.
type Sources = SmallVec<[Option<Value>; 2]>;

/// The lane that a phi carries, the type of its vectors, and those.
fn carried_lane(f: &Function, phi: Value) -> Option<(u32, Type, Sources)> {
    let (module, body, mut own) = (&*f.module, &*f.body, None);
    matches!(
        body[phi].ty,
        Type::I8 | Type::I16 | Type::HALF | Type::BFLOAT
    )
    .then_some(())?;
    let source = |(input, _): (Value, Block)| {
        if input.is_const() {
            return Some(None);
        }
        let vector = body
            .is(input, Op::ExtractElement)
            .then(|| body.operand(input, 0))?;
        let lane = (
            module.as_int(body.operand(input, 1))?,
            module.type_of(body, vector),
        );
        (*own.get_or_insert(lane) == lane).then_some(Some(vector))
    };
    let sources = body.incoming(phi).map(source).collect::<Option<_>>()?;
    let (lane, ty) = own.filter(|&(lane, ty)| {
        module.bit_size(ty) == 32 && Some(lane) < module.types.lanes(ty).map(u128::from)
    })?;
    Some((lane as u32, ty, sources))
}

/// The sets of a block's phis that together carry whole vectors, lane by lane.
fn groups(f: &Function, block: Block) -> Vec<(Type, Sources, [Value; 4])> {
    let (mut places, mut groups) = (FxHashMap::default(), Vec::new());
    let edges = |phi| f.body.incoming(phi).map(|(_, from)| from);
    for &phi in f.body.phis(block) {
        if let Some((lane, ty, sources)) = carried_lane(f, phi) {
            let key = (
                sources.clone(),
                SmallVec::<[Block; 2]>::from_iter(edges(phi)),
            );
            let at = *places.entry(key).or_insert_with(|| {
                groups.push((ty, sources, [Value::NONE; 4]));
                groups.len() - 1
            });
            groups[at].2[lane as usize] = phi;
        }
    }
    groups.retain(|(ty, _, phis)| {
        !phis[..f.module.types.lanes(*ty).unwrap_or(0) as usize].contains(&Value::NONE)
    });
    groups
}

pub fn run(f: &mut Function) -> bool {
    let all: Vec<_> = (f.body.order.iter().map(|&block| (block, groups(f, block))))
        .filter(|own| !own.1.is_empty())
        .collect();
    if all.is_empty() || !f.has_plain_edges() {
        return false;
    }
    let mut b = Rewriter::new(f.module, f.body);
    for (block, groups) in all {
        let mut packed = Vec::new();
        for (ty, sources, phis) in groups {
            let phis = &phis[..b.module.types.lanes(ty).unwrap_or(0) as usize];
            let mut operands = b.operands(phis[0]);
            for (edge, source) in sources.into_iter().enumerate() {
                let lanes = phis
                    .iter()
                    .filter_map(|&phi| b.body.operand(phi, 2 * edge).as_const());
                operands[2 * edge] =
                    source.unwrap_or_else(|| b.module.aggregate(ty, &Vec::from_iter(lanes)).into());
            }
            b.position = b.body[phis[0]];
            let whole = b
                .body
                .create(Inst::new(Op::Phi, ty).at(&b.position), &operands);
            packed.push(whole);
            for (lane, &phi) in (0..).zip(phis) {
                let own = b.extract_lane(whole, lane);
                b.substitution.replace(phi, own);
            }
        }
        let end = b.body.phis(block).len();
        b.body[block]
            .insts
            .splice(end..end, packed.into_iter().chain(b.placed.drain(..)));
    }
    b.finish();
    true
}
