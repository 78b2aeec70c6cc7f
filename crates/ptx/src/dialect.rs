//! Rewrites the intrinsics that libNVVM has and LLVM lacks, which Numba calls, as LLVM's.

use ferrocast_ir::{
    Build, Diagnostic, Flags, GlobalId, Module, Op, Outcome, Rewriter, Type, Value,
};

#[derive(Clone, Copy)]
enum Family {
    /// `(mask, mode, value, lane, clamp)`
    Shuffle,
    /// `(mask, mode, predicate)`
    Vote,
    /// `(mask, value)`
    MatchAll(&'static str),
}

/// Each gives `{i32, i1}`.
const INTRINSICS: [(&str, Family, &[Type]); 4] = [
    ("llvm.nvvm.shfl.sync.i32", Family::Shuffle, &[Type::I32; 5]),
    (
        "llvm.nvvm.vote.sync",
        Family::Vote,
        &[Type::I32, Type::I32, Type::I1],
    ),
    (
        "llvm.nvvm.match.all.sync.i32",
        Family::MatchAll("llvm.nvvm.match.all.sync.i32p"),
        &[Type::I32; 2],
    ),
    (
        "llvm.nvvm.match.all.sync.i64",
        Family::MatchAll("llvm.nvvm.match.all.sync.i64p"),
        &[Type::I32, Type::I64],
    ),
];

/// The call's result if its mode is `mode`, from 0 to 3.
fn in_mode(
    b: &mut Rewriter,
    family: Family,
    mode: usize,
    pair: Type,
    arguments: &[Value],
) -> Value {
    match family {
        Family::MatchAll(name) => b.call_named(name, pair, arguments, Flags::NONE),
        Family::Shuffle => {
            let name = format!(
                "llvm.nvvm.shfl.sync.{}.i32p",
                ["idx", "up", "down", "bfly"][mode]
            );
            b.call_named(
                &name,
                pair,
                &[&arguments[..1], &arguments[2..]].concat(),
                Flags::NONE,
            )
        }
        Family::Vote => {
            let name = format!(
                "llvm.nvvm.vote.{}.sync",
                ["all", "any", "uni", "ballot"][mode]
            );
            let (ty, member) = if mode == 3 {
                (Type::I32, 0)
            } else {
                (Type::I1, 1)
            };
            let answer = b.call_named(&name, ty, &[arguments[0], arguments[2]], Flags::NONE);
            let unset = b.undef(pair);
            b.insert_value(unset, answer, &[member])
        }
    }
}

/// Replaces each call whose mode is a constant. Numba passes some modes through a function's
/// parameter, so this is run again once they have been inlined; `is_last` then refuses the rest.
pub fn translate_nvvm(module: &mut Module, is_last: bool) -> Result<(), Diagnostic> {
    let mut declared: Vec<(GlobalId, Family, Type)> = Vec::new();
    for (name, family, parameters) in INTRINSICS {
        if let Some(id) = module.find_global(name) {
            let pair = module.types.literal_struct(&[Type::I32, Type::I1], false);
            declared.push((id, family, module.types.function(pair, parameters, false)));
        }
    }
    if declared.is_empty() {
        return Ok(());
    }
    for id in module.defined_functions() {
        let mut body = module.take_body(id).expect("a defined function");
        let mut b = Rewriter::new(module, &mut body);
        b.visit(|b, call| {
            let callee = (b.body[call].op == Op::Call)
                .then(|| b.module.direct_callee(b.body, call))
                .flatten();
            let is_called = |&&(id, _, signature): &&(GlobalId, Family, Type)| {
                Some(id) == callee && b.module[id].value_type == signature
            };
            let Some(&(_, family, _)) = declared.iter().find(is_called) else {
                return Ok(Outcome::Keep);
            };
            let arguments = b.module.arguments(b.body, call).to_vec();
            let mode = match (family, b.module.as_signed(arguments[1])) {
                (Family::MatchAll(_), _) => 0,
                (_, Some(mode @ 0..=3)) => mode as usize,
                _ if !is_last => return Ok(Outcome::Keep),
                _ => {
                    let message = "the mode of a shuffle or a vote must be a constant from 0 to 3";
                    return Err(Diagnostic::new(b.body[call].origin, message));
                }
            };
            let pair = b.body[call].ty;
            Ok(Outcome::Replace(in_mode(b, family, mode, pair, &arguments)))
        })?;
        b.finish();
        module.put_body(id, body);
    }
    Ok(())
}
