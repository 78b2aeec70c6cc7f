//! Where poison can come from, and where it goes.

use ferrocast_ir::{
    AttributeKind, AttributeList, Body, ConstKind, Flags, Intrinsic, MetaKind, Module, Op,
    POISON_LANE, Value,
};
use ferrocast_target::intrinsic_range;

/// How many instructions deep the searches go.
const MOST_DEPTH: u32 = 4;

/// Whether an instruction without its flags can turn well-defined operands into poison or undef.
pub fn creates_poison_without_flags(module: &Module, body: &Body, value: Value) -> bool {
    let inst = &body[value];
    let below = |operand: usize, limit: u64| {
        module
            .as_splat_bits(body.operand(value, operand))
            .is_some_and(|bits| bits < limit.into())
    };
    let lanes = || {
        module
            .types
            .lanes(module.type_of(body, body.operand(value, 0)))
            .map_or(0, u64::from)
    };
    match inst.op {
        Op::Shl | Op::LShr | Op::AShr => !below(1, module.bit_size(module.types.scalar(inst.ty))),
        Op::FpToUi | Op::FpToSi | Op::AddrSpaceCast => true,
        Op::ExtractElement => !below(1, lanes()),
        Op::InsertElement => !below(2, lanes()),
        Op::ShuffleVector => module.indices[inst.indices()].contains(&POISON_LANE),
        Op::Call if module.call_site(inst).attributes != AttributeList::EMPTY => true,
        Op::Call => match module.intrinsic_of(body, value) {
            Some(Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz) => !below(1, 1),
            Some(Intrinsic::SShlSat | Intrinsic::UShlSat) => true,
            Some(which) => which > Intrinsic::RoundEven,
            None => true,
        },
        op => !op.is_pure(),
    }
}

/// Whether a value is never poison or undef, in a function with these attributes.
pub fn is_well_defined(
    module: &Module,
    body: &Body,
    attributes: AttributeList,
    value: Value,
) -> bool {
    well_defined(module, body, attributes, value, MOST_DEPTH)
}

fn well_defined(
    module: &Module,
    body: &Body,
    attributes: AttributeList,
    value: Value,
    depth: u32,
) -> bool {
    let recurse =
        |operand: Value| depth > 0 && well_defined(module, body, attributes, operand, depth - 1);
    let Some(inst) = body.get(value) else {
        return match module.const_kind(value) {
            Some(ConstKind::Undef | ConstKind::Poison | ConstKind::Expr { .. }) => false,
            Some(_) => (value.as_const().iter())
                .flat_map(|&c| module.parts(c))
                .all(|&part| recurse(part.into())),
            None => true,
        };
    };
    let promised = match inst.op {
        Op::Freeze | Op::Alloca => true,
        Op::Argument => {
            module
                .attributes
                .has_param(attributes, value.index(), AttributeKind::NoUndef)
        }
        Op::Load => module
            .metadata
            .attachment(inst.attachments, MetaKind::NOUNDEF)
            .is_some(),
        Op::Call => {
            let says = |list| module.attributes.has_return(list, AttributeKind::NoUndef);
            let reports_launch =
                |id| intrinsic_range(&module.symbols.text(module[id].name)).is_some();
            says(module.call_site(inst).attributes)
                || module
                    .direct_callee(body, value)
                    .is_some_and(|id| says(module[id].attributes) || reports_launch(id))
        }
        _ => false,
    };
    let operands = body.operands(value);
    promised
        || operands.len() <= 4
            && !inst.flags.has_any(Flags::POISONING)
            && (inst.op == Op::Phi || !creates_poison_without_flags(module, body, value))
            && operands.iter().all(|&operand| recurse(operand))
}

/// Whether `result` is poison whenever `source` is.
pub fn implies_poison(module: &Module, body: &Body, source: Value, result: Value) -> bool {
    poison_reaches(module, body, source, result, 2)
}

fn poison_reaches(module: &Module, body: &Body, source: Value, result: Value, depth: u32) -> bool {
    if module.as_splat_bits(source).is_some() || flows_into(body, source, result, 2) {
        return true;
    }
    // If `source` makes no poison of its own, it is enough that each of its operands flows there.
    body.get(source).is_some_and(|inst| {
        depth > 0
            && inst.op <= Op::Select
            && inst.op != Op::BitCast
            && !inst.flags.has_any(Flags::POISONING)
            && !creates_poison_without_flags(module, body, source)
            && body
                .operands(source)
                .iter()
                .all(|&operand| poison_reaches(module, body, operand, result, depth - 1))
    })
}

/// Follows only operations that work lane by lane.
fn flows_into(body: &Body, source: Value, result: Value, depth: u32) -> bool {
    let passes = |op: Op| op <= Op::FCmp && op != Op::BitCast;
    source == result
        || depth > 0
            && body.get(result).is_some_and(|inst| passes(inst.op))
            && body
                .operands(result)
                .iter()
                .any(|&operand| flows_into(body, source, operand, depth - 1))
}
