//! Which vector instructions selection takes as they stand. The rest are done lane by lane.

use super::Processor;
use crate::shape::{Kind, Shape};
use ferrocast_ir::{Body, Intrinsic, Module, Op, Type, Value};
use ferrocast_target::x86::Features;

fn is_float(ty: Type) -> bool {
    matches!(ty, Type::FLOAT | Type::DOUBLE)
}

/// Whether a value is one lane shuffled into all of them.
pub fn is_uniform(module: &Module, body: &Body, value: Value) -> bool {
    body.is(value, Op::ShuffleVector)
        && (module.indices[body[value].indices()].iter()).all(|&lane| lane == 0)
}

impl Processor {
    fn shifts_each_lane(self, lane: u8) -> bool {
        lane >= 4 && self.has(Features::AVX2) || lane == 2 && self.has(Features::AVX512)
    }

    fn orders(self, lane: u8) -> bool {
        lane < 8 || self.has(Features::SSE42)
    }

    /// Whether it converts between vectors of these integers and floats.
    fn converts_lanes(self, bits: u64, float: Type, is_awkward: bool) -> bool {
        is_float(float) && (self.has(Features::AVX512) || bits <= 32 && !is_awkward)
    }

    fn has_vector_intrinsic(self, which: Intrinsic, shape: Shape, arguments: &[Value]) -> bool {
        use Intrinsic::*;
        match which {
            Abs => true,
            SMax | SMin | UMax | UMin => self.orders(shape.lane),
            SAddSat | UAddSat | SSubSat | USubSat => shape.lane <= 2,
            CtPop => self.has(Features::SSSE3),
            Ctlz => shape.lane >= 4 && self.has(Features::AVX512.with(Features::AVX512CD)),
            FShl | FShr => {
                shape.lane >= 4 && self.has(Features::AVX512) && arguments[0] == arguments[1]
            }
            _ => false,
        }
    }

    pub(super) fn compresses(self, shape: Shape) -> bool {
        let has_lane = shape.lane >= 4 || self.has(Features::AVX512VBMI2);
        self.has(Features::AVX512) && has_lane && shape.parts() == 1
    }
}

fn is_call_selected(cpu: Processor, module: &Module, body: &Body, call: Value) -> bool {
    use Intrinsic::*;
    let Some(which) = module.intrinsic_of(body, call) else {
        return false;
    };
    let arguments = module.arguments(body, call);
    let ty_of = |at: usize| module.type_of(body, arguments[at]);
    let ty = if matches!(which, MaskedStore | MaskedScatter) {
        ty_of(0)
    } else {
        body[call].ty
    };
    let Kind::Vector(shape) = cpu.kind(module, ty) else {
        return false;
    };
    let is_plain = |at| {
        let pointer = module.types.scalar(ty_of(at));
        arguments.len() == 3
            && module.types.space(pointer).is_some_and(|space| space < 256)
            && module.bit_size(pointer) == 64
    };
    let has_masks = cpu.has(Features::AVX512);
    match which {
        MaskedLoad | MaskedStore => {
            is_plain(usize::from(which == MaskedStore))
                && (has_masks || shape.lane >= 4 && cpu.has(Features::AVX))
        }
        MaskedGather => is_plain(0) && shape.lane >= 4 && cpu.has(Features::AVX2),
        MaskedScatter => is_plain(1) && shape.lane >= 4 && has_masks,
        FAbs | CopySign => true,
        _ if is_float(module.types.scalar(ty)) => cpu.has_float_intrinsic(which),
        _ => cpu.has_vector_intrinsic(which, shape, arguments),
    }
}

pub fn is_selected(cpu: Processor, module: &Module, body: &Body, value: Value) -> bool {
    use Op::*;
    let (inst, operands) = (body[value], body.operands(value));
    if inst.op == Call {
        return is_call_selected(cpu, module, body, value);
    }
    let Some(&first) = operands.first().filter(|_| inst.op != Phi) else {
        return false;
    };
    let source = module.type_of(body, first);
    let (from, to) = (cpu.kind(module, source), cpu.kind(module, inst.ty));
    let [old, new] = [source, inst.ty].map(|ty| module.types.scalar(ty));
    match (inst.op, from, to) {
        (Add | Sub, Kind::Int(65..), _) | (Mul, Kind::Int(65..=128), _) => true,
        (BitCast, ..) => from != Kind::List && to != Kind::List,
        (Load | Select | InsertElement, ..) => to.is_packed(),
        (Store | ExtractElement, ..) => from.is_packed(),
        (GetElementPtr, _, Kind::Vector(shape)) => {
            shape.lane == 8
                && operands.len() == 2
                && ferrocast_analysis::has_fixed_size(module, inst.element_type())
                && matches!(
                    cpu.kind(module, module.type_of(body, operands[1])),
                    Kind::Vector(_)
                )
        }
        _ if !from.is_packed() || !to.is_packed() => false,
        (ShuffleVector | And | Or | Xor | Trunc | ZExt | SExt | FNeg, ..) => true,
        (PtrToInt | PtrToAddr | IntToPtr, ..) => true,
        (AddrSpaceCast, ..) => from == to,
        (Add | Sub | Mul, Kind::Vector(_), _) => true,
        (Shl | LShr | AShr, Kind::Vector(shape), _) => {
            module.as_splat_bits(operands[1]).is_some()
                || shape.lane > 1 && is_uniform(module, body, operands[1])
                || cpu.shifts_each_lane(shape.lane)
        }
        (ICmp, Kind::Vector(shape), _) => {
            inst.int_predicate().is_equality() || cpu.orders(shape.lane)
        }
        (FAdd | FSub | FMul | FDiv | FCmp, ..) => is_float(old),
        (FpExt | FpTrunc, ..) => match (old, new) {
            (Type::HALF, Type::FLOAT) | (Type::FLOAT, Type::HALF) => cpu.has(Features::F16C),
            (Type::BFLOAT, Type::FLOAT) => true,
            _ => is_float(old) && is_float(new),
        },
        (SiToFp | UiToFp, ..) => cpu.converts_lanes(module.bit_size(old), new, false),
        (FpToSi | FpToUi, _, Kind::Vector(shape)) => {
            let is_awkward = inst.op == FpToUi && shape.lane == 4 && old == Type::DOUBLE;
            cpu.converts_lanes(shape.bits().into(), old, is_awkward)
        }
        _ => false,
    }
}
