//! Bulk copies between shared memory and the tensor that a tensor map describes.

use super::{Form, Numbers, choices, list};

const DIRECTIONS: &str = "(g2s.cta|g2s|s2g|prefetch|reduce.add=add|reduce.min=min|reduce.max=max|reduce.inc=inc|reduce.dec=dec|reduce.and=and|reduce.or=or|reduce.xor=xor)";
const MODES: &str = "(tile.gather4=tile::gather4|tile.scatter4=tile::scatter4|tile|im2col.w.128=im2col::w::128|im2col.w=im2col::w|im2col)";

pub(super) fn form(name: &str, parameters: usize) -> Option<Form> {
    let pattern = format!("cp.async.bulk.tensor.{DIRECTIONS}.{MODES}.(1|2|3|4|5)d");
    let [direction, mode, rank] = choices(&pattern, name)?[..] else {
        return None;
    };
    let (is_load, is_prefetch) = (direction.starts_with("g2s"), direction == "prefetch");
    let rank: usize = rank.parse().ok()?;
    let offsets = match mode {
        "im2col" if is_load || is_prefetch => rank.checked_sub(2).filter(|&count| count > 0)?,
        "im2col::w" | "im2col::w::128" => 2,
        _ => 0,
    };
    // Four rows are given by one column and four row numbers.
    let coordinates = if mode.starts_with("tile::") { 5 } else { rank };
    let pointers = if is_load {
        3
    } else if is_prefetch {
        1
    } else {
        2
    };
    let mut numbers = Numbers(pointers);
    let tensor = format!("[${}, {}]", pointers - 1, list(numbers.take(coordinates)));
    let mut trailing = match offsets {
        0 => String::new(),
        _ => format!(", {}", list(numbers.take(offsets))),
    };
    let mut signature = [
        ":",
        &"a".repeat(pointers),
        &"R".repeat(coordinates),
        &"H".repeat(offsets),
    ]
    .concat();
    let mut modifiers = String::new();
    let options: &[_] = &[(".multicast::cluster", 'H'), (".L2::cache_hint", 'L')]
        [usize::from(direction != "g2s")..];
    for ((modifier, code), value) in options.iter().zip(numbers.take(options.len())) {
        let flag = numbers.next();
        modifiers += &format!("?{flag}({modifier})");
        trailing += &format!("?{flag}(, ${value})");
        signature.push(*code);
    }
    // Newer versions of the intrinsic also say how many blocks share the barrier.
    let block_group = (direction == "g2s" && parameters > numbers.0).then(|| numbers.next());
    if let Some(group) = block_group {
        modifiers += &format!("?{group}(.cta_group::${group})");
    }
    signature += &"n".repeat(numbers.0 + 1 - signature.len());
    let stored = if mode == "im2col" {
        "im2col_no_offs"
    } else {
        mode
    };
    let text = match direction {
        "g2s" | "g2s.cta" => {
            let scope = if direction == "g2s" { "cluster" } else { "cta" };
            format!(
                "cp.async.bulk.tensor.{rank}d.shared::{scope}.global.{mode}.mbarrier::complete_tx::bytes{modifiers} [$0], {tensor}, [$1]"
            )
        }
        "prefetch" => {
            format!("cp.async.bulk.prefetch.tensor.{rank}d.L2.global.{mode}{modifiers} {tensor}")
        }
        "s2g" => format!(
            "cp.async.bulk.tensor.{rank}d.global.shared::cta.{stored}.bulk_group{modifiers} {tensor}, [$0]"
        ),
        operation => format!(
            "cp.reduce.async.bulk.tensor.{rank}d.global.shared::cta.{operation}.{stored}.bulk_group{modifiers} {tensor}, [$0]"
        ),
    };
    let is_late = mode.contains("::");
    let ptx = if is_late || direction == "g2s.cta" {
        86
    } else {
        80
    };
    Some(Form {
        block_group,
        ..Form::new(signature, text + &trailing, (90, ptx))
    })
}
