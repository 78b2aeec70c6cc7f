//! Where a value can live, going by its own instruction alone.

use crate::builtins::{BufferAccess, Builtin, Builtins, Input};
use crate::settings::{Kind, kind};
use ferrocast_analysis::{Effects, Knowledge, Loops, underlying_object};
use ferrocast_gcn::Traits;
use ferrocast_ir::{
    AttributeKind, AttributeList, Body, ConstKind, GlobalId, Intrinsic, MetaKind, Module, Op,
    Ordering, Value,
};
use ferrocast_target::amdgpu::{CONSTANT, CONSTANT_32, FLAT, GLOBAL, LOCAL, PRIVATE};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Scalar,
    /// The same in all lanes, but made by the vector unit.
    UniformVector,
    Divergent,
}

/// Which loads may go through the scalar cache, which does not see a kernel's own stores.
pub struct ScalarLoads {
    /// Of a kernel; those of another function say nothing of what ran before it.
    attributes: AttributeList,
    /// Whether each value is a load that runs before anything can have written global memory.
    is_early: Vec<bool>,
}

fn may_change_global_memory(
    module: &Module,
    body: &Body,
    knowledge: &Knowledge,
    value: Value,
) -> bool {
    let is_elsewhere = |pointer| {
        matches!(
            module.types.space(module.type_of(body, pointer)),
            Some(LOCAL | PRIVATE)
        )
    };
    match body[value].op {
        Op::Load => body[value].access().ordering > Ordering::Monotonic,
        Op::Store | Op::AtomicRmw | Op::CmpXchg => {
            !is_elsewhere(body.address(value))
                || body[value].access().ordering > Ordering::Monotonic
        }
        Op::Call
            if module
                .intrinsic_of(body, value)
                .is_some_and(Intrinsic::is_lifetime_marker) =>
        {
            false
        }
        Op::Call => knowledge
            .effects(module, body, value)
            .has_any(Effects::WRITES),
        op => op == Op::Fence,
    }
}

impl ScalarLoads {
    pub(super) fn new(
        module: &Module,
        body: &Body,
        id: GlobalId,
        knowledge: &Knowledge,
        loops: &Loops,
    ) -> Self {
        let mut loads = Self {
            attributes: AttributeList::EMPTY,
            is_early: vec![false; body.value_count()],
        };
        if !module[id].is_kernel() {
            return loads;
        }
        loads.attributes = module[id].attributes;
        // Those in a loop count only once the whole loop is found to write nothing.
        let mut found = Vec::new();
        'scan: for &block in &loops.layout {
            let is_looping = loops.innermost(block).is_some();
            for &value in &body[block].insts {
                found.extend((body[value].op == Op::Load).then_some(value));
                if !is_looping {
                    found
                        .drain(..)
                        .for_each(|load| loads.is_early[load.index()] = true);
                }
                if may_change_global_memory(module, body, knowledge, value) {
                    break 'scan;
                }
            }
        }
        loads
    }

    /// Whether the memory never changes while the kernel runs.
    pub fn is_invariant(&self, module: &Module, body: &Body, load: Value) -> bool {
        let (inst, address) = (&body[load], body.address(load));
        match module.types.space(module.type_of(body, address)) {
            _ if inst.aux != 0 => false,
            Some(CONSTANT | CONSTANT_32) => true,
            Some(GLOBAL) => {
                let object = underlying_object(module, body, address);
                let has = |kind| {
                    body.is(object, Op::Argument)
                        && module
                            .attributes
                            .has_param(self.attributes, object.index(), kind)
                };
                module
                    .metadata
                    .attachment(inst.attachments, MetaKind::INVARIANT_LOAD)
                    .is_some()
                    || has(AttributeKind::NoAlias) && has(AttributeKind::ReadOnly)
            }
            _ => false,
        }
    }

    /// Whether a load may be scalar if its address is uniform and aligned.
    pub fn allow(&self, module: &Module, body: &Body, load: Value) -> bool {
        let is_global =
            || module.types.space(module.type_of(body, body.address(load))) == Some(GLOBAL);
        self.is_invariant(module, body, load)
            || self.is_early[load.index()] && body[load].aux == 0 && is_global()
    }
}

pub fn of_parameter(module: &Module, id: GlobalId, index: usize) -> Level {
    let is_kernel =
        kind(module[id].function().expect("a function").convention) == Some(Kind::Kernel);
    let is_scalar = is_kernel
        || module
            .attributes
            .has_param(module[id].attributes, index, AttributeKind::InReg);
    if is_scalar {
        Level::Scalar
    } else {
        Level::Divergent
    }
}

/// Whether an intrinsic gives one result for the wave, whatever its operands are.
pub fn is_always_scalar(builtin: Builtin) -> bool {
    use Builtin::*;
    matches!(builtin, ReadFirstLane | ReadLane | Ballot | CompareLanes)
}

fn of_builtin(builtin: Builtin) -> Level {
    use Builtin::*;
    match builtin {
        Input(input) if self::Input::ITEMS.contains(&input) => Level::Divergent,
        Crossing(_)
        | WriteLane
        | InverseBallot
        | Dpp { .. }
        | Dpp8
        | Permute16(_)
        | Swizzle
        | Mfma(_)
        | Wmma(_) => Level::Divergent,
        // A descriptor can add the lane's number to the index.
        Buffer(buffer) if buffer.has_index || buffer.access != BufferAccess::Load => {
            Level::Divergent
        }
        Image(op, _) if op.is(Traits::ATOMIC) => Level::Divergent,
        Alu(_) | Sized(_) | MixedSigns(_) | Class | DivScale | DivFmas | FromFp8(_) | ToFp8(_)
        | Buffer(_) | Image(..) => Level::UniformVector,
        _ => Level::Scalar,
    }
}

/// The least level of an instruction's result.
pub fn of_instruction(
    module: &Module,
    body: &Body,
    value: Value,
    builtins: &Builtins,
    loads: &ScalarLoads,
) -> Level {
    use Intrinsic::*;
    let inst = &body[value];
    match inst.op {
        Op::FAdd
        | Op::FSub
        | Op::FMul
        | Op::FDiv
        | Op::FpTrunc
        | Op::FpExt
        | Op::FpToUi
        | Op::FpToSi
        | Op::UiToFp
        | Op::SiToFp => Level::UniformVector,
        Op::Load => match module
            .types
            .space(module.type_of(body, body.address(value)))
        {
            Some(FLAT | PRIVATE) => Level::Divergent,
            _ if loads.allow(module, body, value) => Level::Scalar,
            _ => Level::UniformVector,
        },
        Op::AtomicRmw | Op::CmpXchg => Level::Divergent,
        Op::Call => match (
            module.intrinsic_of(body, value),
            module.const_kind(body.callee(value)),
        ) {
            (Some(Other), Some(&ConstKind::Global(callee))) => {
                builtins[callee].map_or(Level::Divergent, of_builtin)
            }
            (Some(which), _) if (Sqrt..=IsFpClass).contains(&which) => Level::UniformVector,
            (Some(_), _) => Level::Scalar,
            (None, Some(ConstKind::InlineAsm(assembly)))
                if has_only_scalar_results(&module.symbols[assembly.constraints]) =>
            {
                Level::Scalar
            }
            (None, _) => Level::Divergent,
        },
        _ => Level::Scalar,
    }
}

fn has_only_scalar_results(constraints: &[u8]) -> bool {
    let mut results = constraints
        .split(|&byte| byte == b',')
        .filter(|constraint| constraint.starts_with(b"="));
    results.all(|result| matches!(result, b"=s" | b"=&s"))
}
