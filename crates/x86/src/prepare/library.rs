//! Calls of the C library and of the compiler's runtime, for what no short code can do.

use super::Processor;
use ferrocast_ir::{
    Build, CallSite, FloatFormat, FloatPredicate, Inst, IntPredicate, Intrinsic, Op, Rewriter,
    Type, Value,
};
use ferrocast_target::x86::Features;
use smallvec::SmallVec;

/// The intrinsics that the optimizer does not know, but that are functions of `libm`.
const OTHER_FUNCTIONS: [&str; 6] = ["asin", "acos", "atan", "atan2", "sinh", "cosh"];

/// The call has its own signature, whatever the module declares under this name.
pub fn call(b: &mut Rewriter, name: &str, result: Type, arguments: &[Value]) -> Value {
    let parameters: SmallVec<[Type; 4]> = arguments.iter().map(|&value| b.ty(value)).collect();
    let signature = b.module.types.function(result, &parameters, false);
    let callee = b.module.declare_function(name, signature);
    let site = b.module.call_sites.intern(CallSite::plain(signature));
    let mut operands: SmallVec<[Value; 4]> = arguments.into();
    operands.push(b.module.address_of(callee).into());
    b.insert(Inst::new(Op::Call, result).with_aux(site), &operands)
}

fn is_quad(b: &Rewriter, ty: Type) -> bool {
    b.module.types.float_format(ty) == Some(FloatFormat::Quad)
}

/// The runtime's letters for a type.
fn mode(b: &Rewriter, ty: Type) -> Option<&'static str> {
    Some(match ty {
        Type::HALF => "hf",
        Type::FLOAT => "sf",
        Type::DOUBLE => "df",
        Type::I32 => "si",
        Type::I64 => "di",
        _ if b.module.types.int_bits(ty) == Some(128) => "ti",
        _ => is_quad(b, ty).then_some("tf")?,
    })
}

fn mathematics(b: &mut Rewriter, stem: &str, arguments: &[Value]) -> Option<Value> {
    let ty = b.ty(*arguments.first()?);
    arguments
        .iter()
        .all(|&argument| b.ty(argument) == ty)
        .then_some(())?;
    let (working, suffix) = match b.module.types.float_format(ty)? {
        FloatFormat::Half | FloatFormat::BFloat | FloatFormat::Single => (Type::FLOAT, "f"),
        FloatFormat::Double => (ty, ""),
        FloatFormat::Quad => (ty, "f128"),
        _ => return None,
    };
    let widen = |&argument: &Value| b.cast(Op::FpExt, argument, working);
    let arguments: SmallVec<[Value; 3]> = arguments.iter().map(widen).collect();
    let result = call(b, &format!("{stem}{suffix}"), working, &arguments);
    Some(b.cast(Op::FpTrunc, result, ty))
}

fn intrinsic(b: &mut Rewriter, cpu: Processor, value: Value) -> Option<Value> {
    use Intrinsic::*;
    let (which, ty) = (b.module.intrinsic_of(b.body, value)?, b.body[value].ty);
    let arguments: SmallVec<[Value; 3]> = b.module.arguments(b.body, value).into();
    let is_lacking = match ty {
        Type::FLOAT | Type::DOUBLE => !cpu.has_float_intrinsic(which),
        _ => is_quad(b, ty),
    };
    let stem = match which {
        Sin | Cos | Tan | Tanh | Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow => which.name(),
        Sqrt | Fma | Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven if is_lacking => {
            which.name()
        }
        MinNum if is_lacking => "fmin",
        MaxNum if is_lacking => "fmax",
        Round if is_quad(b, ty) => "round",
        FMulAdd if is_quad(b, ty) => "fma",
        Other => {
            let name = b.module.name_of(b.module.direct_callee(b.body, value)?);
            let stem = name.split(|&byte| byte == b'.').nth(1)?;
            let stem = OTHER_FUNCTIONS
                .into_iter()
                .find(|own| own.as_bytes() == stem)?;
            let count = 1 + usize::from(stem == "atan2");
            (arguments.len() == count && b.ty(arguments[0]) == ty).then_some(stem)?
        }
        _ => return None,
    };
    mathematics(b, stem, &arguments)
}

fn compare_quads(b: &mut Rewriter, predicate: FloatPredicate, operands: &[Value]) -> Value {
    use FloatPredicate::*;
    let mut ask = |stem: &str, holds| {
        let answer = call(b, &format!("__{stem}tf2"), Type::I32, operands);
        b.icmp_imm(holds, answer, 0)
    };
    match predicate {
        Oeq => ask("eq", IntPredicate::Eq),
        Ogt => ask("gt", IntPredicate::Sgt),
        Oge => ask("ge", IntPredicate::Sge),
        Olt => ask("lt", IntPredicate::Slt),
        Ole => ask("le", IntPredicate::Sle),
        Ord => ask("unord", IntPredicate::Eq),
        One => {
            let sides = [ask("gt", IntPredicate::Sgt), ask("lt", IntPredicate::Slt)];
            b.binary(Op::Or, sides[0], sides[1])
        }
        False => b.int(Type::I1, 0),
        _ => {
            let opposite = compare_quads(b, predicate.inverse(), operands);
            b.not(opposite)
        }
    }
}

fn convert(b: &mut Rewriter, op: Op, value: Value, to: Type) -> Option<Value> {
    let signed = matches!(op, Op::FpToSi | Op::SiToFp);
    let [source, result] = [b.ty(value), to].map(|ty| match b.module.types.int_bits(ty) {
        Some(bits) => b.module.types.int(bits.next_power_of_two().max(32)),
        None => ty,
    });
    let (from, into) = (mode(b, source)?, mode(b, result)?);
    let name = match op {
        Op::FpExt => format!("__extend{from}{into}2"),
        Op::FpTrunc => format!("__trunc{from}{into}2"),
        Op::FpToSi => format!("__fix{from}{into}"),
        Op::FpToUi => format!("__fixuns{from}{into}"),
        Op::SiToFp => format!("__float{from}{into}"),
        _ => format!("__floatun{from}{into}"),
    };
    let value = b.resize(value, source, signed);
    let converted = call(b, &name, result, &[value]);
    Some(b.resize(converted, to, false))
}

/// The call that stands for a scalar instruction, if the processor needs one.
pub fn call_for(b: &mut Rewriter, cpu: Processor, value: Value) -> Option<Value> {
    use Op::*;
    let (inst, from) = (b.body[value], b.ty(b.body.operand(value, 0)));
    let is_double_word = || b.module.types.int_bits(from) == Some(128);
    let name = match inst.op {
        Call => return intrinsic(b, cpu, value),
        FRem => return mathematics(b, "fmod", &b.operands(value)),
        FCmp if is_quad(b, from) => {
            return Some(compare_quads(b, inst.float_predicate(), &b.operands(value)));
        }
        FpExt | FpTrunc | FpToSi | FpToUi | SiToFp | UiToFp => {
            let is_half = matches!(
                (from, inst.ty),
                (Type::HALF, Type::FLOAT) | (Type::FLOAT, Type::HALF)
            );
            let needs_call =
                is_half && !cpu.has(Features::F16C) || is_quad(b, from) || is_quad(b, inst.ty);
            return needs_call.then(|| convert(b, inst.op, b.body.operand(value, 0), inst.ty))?;
        }
        FAdd if is_quad(b, from) => "__addtf3",
        FSub if is_quad(b, from) => "__subtf3",
        FMul if is_quad(b, from) => "__multf3",
        FDiv if is_quad(b, from) => "__divtf3",
        UDiv if is_double_word() => "__udivti3",
        SDiv if is_double_word() => "__divti3",
        URem if is_double_word() => "__umodti3",
        SRem if is_double_word() => "__modti3",
        _ => return None,
    };
    Some(call(b, name, inst.ty, &b.operands(value)))
}
