//! Answers the questions that libdevice and CUDA's headers ask about the compilation.

use crate::Chip;
use ferrocast_analysis::underlying_object;
use ferrocast_ir::{
    Body, Build, ConstKind, Diagnostic, GlobalId, Module, Op, Outcome, Rewriter, Value,
};

const QUERIES: [&str; 3] = ["__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect"];

fn question<'m>(module: &'m Module, body: &Body, call: Value) -> Option<&'m [u8]> {
    let string = underlying_object(module, body, *module.arguments(body, call).first()?);
    let contents = module[module.as_global(string)?].variable()?.initializer?;
    match module.constants[contents].kind {
        ConstKind::Bytes(bytes) => module.symbols[bytes].strip_suffix(b"\0"),
        _ => None,
    }
}

fn flag(module: &Module, name: &str) -> Option<i128> {
    let value = module.metadata.module_flag(module.symbols.find(name)?)?;
    module.as_signed(module.metadata.as_const(value)?.into())
}

/// Replaces each call of `__nvvm_reflect` by its answer. Gives the functions that had one.
pub fn fold_reflection(module: &mut Module, chip: Chip) -> Result<Vec<GlobalId>, Diagnostic> {
    let declared = QUERIES.iter().filter_map(|name| module.find_global(name));
    let queries: Vec<GlobalId> = declared.filter(|&id| module[id].is_declaration()).collect();
    let asks = |module: &Module, body: &Body, value: Value| {
        body[value].op == Op::Call
            && module.types.int_bits(body[value].ty).is_some()
            && module
                .as_global(body.callee(value))
                .is_some_and(|id| queries.contains(&id))
    };
    let mut askers = if queries.is_empty() {
        Vec::new()
    } else {
        module.defined_functions()
    };
    askers.retain(|&id| {
        let body = module[id].body().expect("a defined function");
        body.instructions().any(|value| asks(module, body, value))
    });
    for &id in &askers {
        let mut body = module.take_body(id).expect("a defined function");
        let mut b = Rewriter::new(module, &mut body);
        b.visit(|b, call| {
            if !asks(b.module, b.body, call) {
                return Ok(Outcome::Keep);
            }
            let answer = match question(b.module, b.body, call) {
                Some(b"__CUDA_ARCH") => Some(i128::from(chip.sm) * 10),
                Some(b"__CUDA_FTZ") => flag(b.module, "nvvm-reflect-ftz"),
                Some(b"__CUDA_PREC_SQRT") => flag(b.module, "nvvm-reflect-prec-sqrt"),
                Some(b"__CUDA_PREC_DIV") => flag(b.module, "nvvm-reflect-prec-div"),
                Some(_) => None,
                None => {
                    let message = "the argument of `__nvvm_reflect` must be a constant string";
                    return Err(Diagnostic::new(b.body[call].origin, message));
                }
            };
            Ok(Outcome::Replace(b.int_like(call, answer.unwrap_or(0))))
        })?;
        b.finish();
        module.put_body(id, body);
    }
    Ok(askers)
}
