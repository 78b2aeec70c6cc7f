//! What a front end asks of a loop, in the `!llvm.loop` metadata of its back edge.

use ferrocast_ir::{Inst, Meta, MetaKind, Module};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UnrollHint {
    None,
    Never,
    /// `#pragma unroll`: completely if the trip count is known.
    Wanted,
    Count(u32),
}

/// The property of this name among those of the loop that `branch` closes.
pub fn loop_property(module: &Module, branch: &Inst, name: &str) -> Option<Meta> {
    let metadata = &module.metadata;
    let node = metadata.attachment(branch.attachments, MetaKind::LOOP)?;
    let name = module.symbols.find(name)?;
    let is_named =
        |&property: &Meta| metadata.as_string(metadata.operand(property, 0)) == Some(name);
    metadata
        .operands(node)
        .iter()
        .copied()
        .skip(1)
        .find(is_named)
}

impl UnrollHint {
    pub fn of(module: &Module, branch: &Inst) -> Self {
        let property = |name| loop_property(module, branch, name);
        let count = property("llvm.loop.unroll.count").and_then(|node| {
            let count = module.metadata.as_const(module.metadata.operand(node, 1))?;
            u32::try_from(module.as_int(count.into())?).ok()
        });
        match count {
            _ if property("llvm.loop.unroll.disable").is_some() => Self::Never,
            Some(0 | 1) => Self::Never,
            Some(count) => Self::Count(count),
            None if property("llvm.loop.unroll.full")
                .or(property("llvm.loop.unroll.enable"))
                .is_some() =>
            {
                Self::Wanted
            }
            None if property("llvm.loop.disable_nonforced").is_some() => Self::Never,
            None => Self::None,
        }
    }
}
