//! Facts are checked against every pair of concrete values, at small widths.

use ferrocast_analysis::{
    Facts, binary_facts, intrinsic_facts, mask, provable_flags, resize_facts, signed,
};
use ferrocast_ir::fold::integer;
use ferrocast_ir::{Flags, IntPredicate, Intrinsic, Op};

fn allows(facts: Facts, value: u64, bits: u32) -> bool {
    let in_bounds = (facts.min..=facts.max).contains(&signed(value, bits));
    in_bounds
        && value & facts.zeros == 0
        && !value & facts.ones == 0
        && (facts.zeros | facts.ones) <= mask(bits)
}

/// The best facts of every set of values if `bits` is at most 3, and of a seeded sample otherwise,
/// each with the values that those facts allow.
fn all_facts(bits: u32) -> Vec<(Facts, Vec<u64>)> {
    let mut found: Vec<Facts> = Vec::new();
    let mut state = 1u64;
    for set in 1..256u64 {
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            state >> 40 & mask(bits)
        };
        let values: Vec<u64> = match bits {
            ..=3 => (0..=mask(bits))
                .filter(|value| set >> value & 1 == 1)
                .collect(),
            _ if set < 80 => (0..=set % 3).map(|_| random()).collect(),
            _ => break,
        };
        let facts = values
            .iter()
            .map(|&value| Facts::constant(value, bits))
            .reduce(Facts::or);
        found.extend(facts.filter(|facts| !found.contains(facts)));
    }
    let members = |facts| {
        (0..=mask(bits))
            .filter(|&value| allows(facts, value, bits))
            .collect()
    };
    found
        .into_iter()
        .map(|facts| (facts, members(facts)))
        .collect()
}

fn for_all_pairs(mut check: impl FnMut(u32, Facts, Facts, &[(u64, u64)])) {
    for bits in 1..=5 {
        let all = all_facts(bits);
        for (a, xs) in &all {
            for (b, ys) in &all {
                let pairs: Vec<_> = xs
                    .iter()
                    .flat_map(|&x| ys.iter().map(move |&y| (x, y)))
                    .collect();
                check(bits, *a, *b, &pairs);
            }
        }
    }
}

#[test]
fn binary_operations_keep_their_facts_and_flags() {
    for_all_pairs(|bits, a, b, pairs| {
        for &op in Op::ALL.iter().filter(|op| op.is_int_binary()) {
            let choices: &[Flags] = match op {
                Op::Add | Op::Sub | Op::Mul | Op::Shl => &[Flags::NONE, Flags::NUW, Flags::NSW],
                Op::Or => &[Flags::NONE, Flags::DISJOINT],
                _ => &[Flags::NONE],
            };
            let proved = provable_flags(op, a, b, bits);
            for &flags in choices {
                let facts = binary_facts(op, flags, a, b, bits);
                for &(x, y) in pairs {
                    let run = |flags| integer::binary(op, flags, x.into(), y.into(), bits);
                    assert_eq!(
                        run(flags),
                        run(flags | proved),
                        "{op:?} {proved:?} i{bits} {x} {y}"
                    );
                    let holds = run(flags).is_none_or(|result| allows(facts, result as u64, bits));
                    assert!(
                        holds,
                        "{op:?} {flags:?} i{bits} {x} {y}: {a:?} {b:?} gave {facts:?}"
                    );
                }
            }
        }
    });
}

#[test]
fn intrinsics_keep_their_facts() {
    use Intrinsic::*;
    for_all_pairs(|bits, a, b, pairs| {
        for which in [SMin, SMax, UMin, UMax, Abs, CtPop, Ctlz, Cttz, USubSat] {
            let facts = intrinsic_facts(which, a, b, bits);
            for &(x, y) in pairs {
                let result = integer::intrinsic(which, &[x.into(), y.into()], bits).unwrap();
                assert!(
                    result.is_none_or(|r| allows(facts, r as u64, bits)),
                    "{which:?} i{bits} {x} {y}"
                );
            }
        }
    });
}

#[test]
fn comparisons_decide_and_teach_only_what_is_true() {
    for_all_pairs(|bits, a, b, pairs| {
        for &predicate in IntPredicate::ALL {
            let (decided, learned) = (a.compare(predicate, b, bits), a.given(predicate, b, bits));
            for &(x, y) in pairs {
                let holds = integer::compare(predicate, x.into(), y.into(), bits);
                assert!(
                    decided.is_none_or(|outcome| outcome == holds),
                    "{predicate:?} i{bits} {x} {y}"
                );
                assert!(
                    !holds || allows(learned, x, bits),
                    "{predicate:?} i{bits} {x} {y}"
                );
            }
        }
    });
}

#[test]
fn resizing_keeps_its_facts() {
    let casts = [
        (Op::Trunc, Flags::NSW),
        (Op::ZExt, Flags::NNEG),
        (Op::SExt, Flags::NONE),
    ];
    for from in 1..=5 {
        for (facts, values) in all_facts(from) {
            for ((op, flag), to) in casts
                .into_iter()
                .flat_map(|cast| [1, 2, 4, 7, 64].map(|to| (cast, to)))
            {
                if to == from || (to < from) != (op == Op::Trunc) {
                    continue;
                }
                for (flags, &value) in values.iter().flat_map(|v| [(Flags::NONE, v), (flag, v)]) {
                    let result = integer::resize(op, flags, value.into(), from, to);
                    let after = resize_facts(op, flags, facts, from, to);
                    assert!(
                        result.is_none_or(|r| allows(after, r as u64, to)),
                        "{op:?} i{from} {value} to i{to}"
                    );
                }
            }
        }
    }
}
