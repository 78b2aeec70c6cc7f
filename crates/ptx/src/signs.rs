//! Finds where `fneg` and `fabs` must keep a NaN's bits.
//!
//! In the IR they change only the sign bit, while PTX's `neg` and `abs` may turn a NaN into any
//! other. Those two cost nothing as operands of arithmetic, so they stay wherever that cannot show.

use ferrocast_ir::{Body, Intrinsic, Module, Op, Value};

/// The names after `llvm.nvvm.` of the arithmetic that libdevice is built from.
const NVVM_ARITHMETIC: [&str; 15] = [
    "add.",
    "mul.",
    "div.",
    "fma.",
    "rcp.",
    "sqrt.",
    "rsqrt.",
    "ex2.",
    "lg2.",
    "sin.",
    "cos.",
    "saturate.",
    "round.",
    "f2i.",
    "d2i.r",
];

/// What an instruction does with the bits of a NaN among its operands.
#[derive(PartialEq, Eq)]
enum Use {
    Ignores,
    PassesOn,
    Shows,
}

fn use_by(module: &Module, body: &Body, user: Value) -> Use {
    use Intrinsic::*;
    match body[user].op {
        Op::FNeg
        | Op::Phi
        | Op::Select
        | Op::Freeze
        | Op::ExtractElement
        | Op::InsertElement
        | Op::ExtractValue
        | Op::InsertValue => Use::PassesOn,
        Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FCmp | Op::DebugRecord => Use::Ignores,
        Op::FpTrunc | Op::FpExt | Op::FpToSi | Op::FpToUi => Use::Ignores,
        Op::Call => match module.intrinsic_of(body, user) {
            Some(FAbs | CopySign) => Use::PassesOn,
            Some(which) if (Sqrt..=Pow).contains(&which) => Use::Ignores,
            Some(Other) if is_nvvm_arithmetic(module, body.callee(user)) => Use::Ignores,
            _ => Use::Shows,
        },
        _ => Use::Shows,
    }
}

fn is_nvvm_arithmetic(module: &Module, callee: Value) -> bool {
    let name = module.as_global(callee).map(|id| module.name_of(id));
    let stem = name.and_then(|name| name.strip_prefix(b"llvm.nvvm."));
    stem.is_some_and(|stem| {
        (NVVM_ARITHMETIC.iter()).any(|start| stem.starts_with(start.as_bytes()))
    })
}

/// For each value, whether one NaN could be told from another there.
pub fn shown_values(module: &Module, body: &Body) -> Vec<bool> {
    let (mut is_shown, mut pending) = (vec![false; body.value_count()], Vec::new());
    for user in body.instructions() {
        if use_by(module, body, user) == Use::Shows {
            pending.extend(body.operands(user));
        } else if module.intrinsic_of(body, user) == Some(Intrinsic::CopySign) {
            // The sign of a NaN becomes that of a number.
            pending.push(body.operand(user, 1));
        }
        while let Some(value) = pending.pop() {
            let seen = is_shown.get_mut(value.index());
            if seen.is_some_and(|seen| !std::mem::replace(seen, true))
                && use_by(module, body, value) == Use::PassesOn
            {
                pending.extend(body.operands(value));
            }
        }
    }
    is_shown
}
