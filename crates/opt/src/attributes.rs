//! Infers from a function's body what calling it can do.

use crate::manager::Function;
use ferrocast_analysis::{Effects, underlying_object};
use ferrocast_ir::{Attribute, Cfg, Linkage, MemoryEffects, MemoryRegion, Op, Slot, Value};

/// What an instruction does that the function's callers can notice.
fn outward_effects(f: &Function, value: Value) -> Effects {
    let (inst, own) = (&f.body[value], f.effects(value));
    if matches!(inst.op, Op::Br | Op::Switch | Op::Ret | Op::Unreachable)
        || !own.has_any(Effects::READS.with(Effects::WRITES))
    {
        return if inst.op.is_terminator() {
            Effects::TRAPS
        } else {
            own
        };
    }
    let pointers = match inst.op {
        Op::Call => f.module.arguments(f.body, value),
        _ => &[f
            .body
            .operands(value)
            .get(usize::from(inst.op == Op::Store))
            .copied()
            .unwrap_or(value)],
    };
    let is_pointer = |pointer: &&Value| {
        f.module
            .types
            .space(f.module.types.scalar(f.module.type_of(f.body, **pointer)))
            .is_some()
    };
    let through = |&pointer: &Value| match f
        .body
        .get(underlying_object(f.module, f.body, pointer))
        .map(|object| object.op)
    {
        Some(Op::Alloca) if !own.has_any(Effects::ANYWHERE.with(Effects::OBSERVABLE)) => {
            own.without(Effects::READS.with(Effects::WRITES))
        }
        Some(Op::Argument) => own,
        _ => own.with(Effects::ANYWHERE),
    };
    pointers
        .iter()
        .filter(is_pointer)
        .map(through)
        .reduce(Effects::with)
        .unwrap_or(own)
}

/// Callees should have been visited first.
pub fn infer(f: &mut Function) -> bool {
    // Another module's copy of an inline function may have been optimized less.
    let linkage = f.module[f.id].linkage;
    if !(linkage.is_local() || linkage == Linkage::External) || f.module[f.id].is_kernel() {
        return false;
    }
    let start = if Cfg::new(f.body).has_cycle() {
        Effects::STOPS
    } else {
        Effects::NONE
    };
    let effects = f
        .body
        .instructions()
        .map(|value| outward_effects(f, value))
        .fold(start.with(Effects::TRAPS), Effects::with);
    f.knowledge.learn(f.module, f.id, effects);
    let mut memory = match effects.has_any(Effects::ANYWHERE.with(Effects::OBSERVABLE)) {
        true => MemoryEffects::ANY,
        false => MemoryEffects::only(MemoryRegion::Argument),
    };
    for (effect, other) in [
        (Effects::WRITES, MemoryEffects::READ),
        (Effects::READS, MemoryEffects::WRITE),
    ] {
        if !effects.has_any(effect.with(Effects::OBSERVABLE).with(Effects::CONVERGENT)) {
            memory = memory.intersect(other);
        }
    }
    let (list, attributes) = (f.module[f.id].attributes, &mut f.module.attributes);
    let stated = attributes.memory(list);
    let is_news = memory.intersect(stated) != stated;
    if is_news {
        f.module[f.id].attributes = attributes.with(
            list,
            Slot::Function,
            Attribute::memory(memory.intersect(stated)),
        );
    }
    is_news
}
