//! Turns a `switch` into a binary search.

use ferrocast_ir::{Block, Body, Inst, IntPredicate, Module, Op, Type, Value, low_mask};
use rustc_hash::FxHashMap;

/// Up to this many ranges are tested one after another.
const CHAIN: usize = 4;

#[derive(Clone, Copy)]
struct Range {
    first: u128,
    last: u128,
    target: Block,
}

fn ranges(module: &Module, cases: &[Value], default: Block) -> Vec<Range> {
    let range = |case: &[Value]| {
        let number = module.as_int(case[0]).expect("a case is a constant");
        Range {
            first: number,
            last: number,
            target: case[1].block(),
        }
    };
    let mut ranges: Vec<Range> = cases
        .chunks_exact(2)
        .map(range)
        .filter(|range| range.target != default)
        .collect();
    ranges.sort_unstable_by_key(|range| range.first);
    ranges.dedup_by(|next, kept| {
        let continues = next.target == kept.target && next.first == kept.last + 1;
        kept.last = if continues { next.last } else { kept.last };
        continues
    });
    ranges
}

pub fn expand(module: &mut Module, body: &mut Body, block: Block) {
    let switch = body.terminator(block);
    let (position, selector, default) = (
        body[switch],
        body.operand(switch, 0),
        body.operand(switch, 1).block(),
    );
    let (ty, ranges) = (
        module.type_of(body, selector),
        ranges(module, &body.operands(switch)[2..], default),
    );
    if ranges.is_empty() {
        return body.keep_only_edge(block, Some(default));
    }
    let targets = body.distinct_successors(block);
    body[block].insts.pop();
    let mut sources: FxHashMap<Block, Vec<Block>> = FxHashMap::default();
    let mut pending = vec![(block, &ranges[..])];
    while let Some((here, ranges)) = pending.pop() {
        let mut append = |body: &mut Body, inst: Inst, left: Value, number: u128| {
            let number = module.int(ty, number & low_mask(module.bit_size(ty) as u32));
            body.append(here, inst.at(&position), &[left, number.into()])
        };
        let compare =
            |predicate: IntPredicate| Inst::new(Op::ICmp, Type::I1).with_detail(predicate as u8);
        let mut search = |body: &mut Body, rest| {
            pending.push((body.append_block(), rest));
            pending[pending.len() - 1].0
        };
        let (condition, yes, no) = if ranges.len() > CHAIN {
            let (below, above) = ranges.split_at(ranges.len() / 2);
            (
                append(body, compare(IntPredicate::Ult), selector, above[0].first),
                search(body, below),
                search(body, above),
            )
        } else {
            let Range {
                first,
                last,
                target,
            } = ranges[0];
            let condition = if first == last {
                append(body, compare(IntPredicate::Eq), selector, first)
            } else {
                let distance = append(body, Inst::new(Op::Sub, ty), selector, first);
                append(body, compare(IntPredicate::Ule), distance, last - first)
            };
            (
                condition,
                target,
                if ranges.len() == 1 {
                    default
                } else {
                    search(body, &ranges[1..])
                },
            )
        };
        body.append(
            here,
            Inst::new(Op::Br, Type::VOID).at(&position),
            &[condition, yes.into(), no.into()],
        );
        [yes, no]
            .into_iter()
            .for_each(|target| sources.entry(target).or_default().push(here));
    }
    for target in targets {
        for phi in body.phis(target).to_vec() {
            let value = body.incoming_from(phi, block).expect("a verified phi");
            let entries: Vec<Value> = sources[&target]
                .iter()
                .flat_map(|&from| [value, from.into()])
                .collect();
            body.retain_incoming(phi, |from| from != block);
            body.extend_operands(phi, &entries);
        }
    }
}
