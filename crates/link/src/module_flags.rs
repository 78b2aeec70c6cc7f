//! Merges `!llvm.module.flags`, each flag as its first operand says.

use ferrocast_ir::{Diagnostic, Meta, Metadata, Module, NamedMetadata, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::copy::Copier;

pub const FLAGS: &str = "llvm.module.flags";

const ERROR: u128 = 1;
const WARNING: u128 = 2;
const REQUIRE: u128 = 3;
const OVERRIDE: u128 = 4;
const APPEND: u128 = 5;
const APPEND_UNIQUE: u128 = 6;
const MAXIMUM: u128 = 7;
const MINIMUM: u128 = 8;

/// Adds flags that have already been copied to the destination's metadata.
pub fn merge(copier: &mut Copier, incoming: &NamedMetadata) -> Result<(), Diagnostic> {
    let (module, pool) = (&*copier.translator.into, &mut copier.metadata);
    let mut flags = pool.named(FLAGS).to_vec();
    let is_requirement = |pool: &Metadata, flag| number(module, pool, flag, 0) == Some(REQUIRE);
    let keyed = (flags.iter().zip(0..)).filter(|&(&flag, _)| !is_requirement(pool, flag));
    let positions: FxHashMap<Meta, usize> = keyed
        .map(|(&flag, at)| (pool.operand(flag, 1), at))
        .collect();
    for &flag in &incoming.operands {
        let key = pool.operand(flag, 1);
        let Some(&position) = positions.get(&key).filter(|_| !is_requirement(pool, flag)) else {
            flags.push(flag);
            continue;
        };
        flags[position] = merged(module, pool, flags[position], flag).ok_or_else(|| {
            let name = module.symbols.text(pool.as_string(key).unwrap_or_default());
            let message = format!("the inputs disagree on the module flag `{name}`");
            Diagnostic::new(incoming.origin, message)
        })?;
    }
    *pool.named_mut(FLAGS.as_bytes()) = flags;
    Ok(())
}

fn number(module: &Module, pool: &Metadata, flag: Meta, index: usize) -> Option<u128> {
    module.as_int(pool.as_const(pool.operand(flag, index))?.into())
}

/// `None` if the two conflict.
fn merged(module: &Module, pool: &mut Metadata, old: Meta, new: Meta) -> Option<Meta> {
    let (old_value, new_value) = (pool.operand(old, 2), pool.operand(new, 2));
    let is_same = || is_equal(pool, old_value, new_value);
    let value = |flag| number(module, pool, flag, 2);
    let chosen = match (number(module, pool, old, 0)?, number(module, pool, new, 0)?) {
        (ERROR, ERROR) | (OVERRIDE, OVERRIDE) => return is_same().then_some(old),
        (OVERRIDE, _) | (WARNING, WARNING) => return Some(old),
        (_, OVERRIDE) => return Some(new),
        (MAXIMUM, MAXIMUM | WARNING) | (WARNING, MAXIMUM) => value(new)? > value(old)?,
        (MINIMUM, MINIMUM | WARNING) | (WARNING, MINIMUM) => value(new)? < value(old)?,
        (rule @ APPEND, APPEND) | (rule @ APPEND_UNIQUE, APPEND_UNIQUE) => {
            let mut all = [pool.operands(old_value), pool.operands(new_value)].concat();
            let mut seen = FxHashSet::default();
            all.retain(|&item| rule == APPEND || seen.insert(key(pool, item)));
            let operands = [pool.operand(old, 0), pool.operand(old, 1), pool.tuple(&all)];
            return Some(pool.tuple(&operands));
        }
        _ => return None,
    };
    Some(if chosen { new } else { old })
}

fn key(pool: &Metadata, node: Meta) -> (Shape, Vec<Meta>, Vec<u64>) {
    let (operands, numbers) = (pool.operands(node), pool.numbers(node));
    (pool.shape(node), operands.to_vec(), numbers.to_vec())
}

/// Equal nodes may have different handles, so this compares what they hold.
fn is_equal(pool: &Metadata, first: Meta, second: Meta) -> bool {
    let (mut pending, mut seen) = (vec![(first, second)], FxHashSet::default());
    while let Some((a, b)) = pending.pop() {
        if a == b || !seen.insert((a, b)) {
            continue;
        }
        let head = |node| {
            (
                pool.shape(node),
                pool.operands(node).len(),
                pool.numbers(node),
            )
        };
        if head(a) != head(b) || pool.is_distinct(a) || pool.is_distinct(b) {
            return false;
        }
        pending.extend((pool.operands(a).iter().copied()).zip(pool.operands(b).iter().copied()));
    }
    true
}
