//! Makes the calling convention explicit, so that legalization splits what is passed.
//!
//! Each `.param` variable becomes an alloca in the parameter space whose operand says which
//! [`Role`] it has. Arguments and results are loaded from those and stored to them. A call
//! becomes one of [`CALL`], with the callee, the result's variable and those of the arguments.

use crate::signature::{Declared, Signature};
use ferrocast_analysis::steps_to_loads;
use ferrocast_ir::{
    AttributeKind, AttributeList, Body, Build, ConstKind, Diagnostic, Flags, GlobalId, Inst,
    Intrinsic, Module, Op, Outcome, Rewriter, Slot, Type, Value, align_at,
};
use ferrocast_target::nvptx::{GENERIC, LOCAL, PARAMETER};

pub const CALL: &str = "llvm.ptx.call";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Parameter(u32),
    Result,
    /// An argument or the result of one call.
    Passed,
}

impl Role {
    fn number(self) -> i128 {
        match self {
            Self::Parameter(at) => at.into(),
            Self::Result => -1,
            Self::Passed => -2,
        }
    }

    /// `None` if `value` is no `.param` variable.
    pub fn of(module: &Module, body: &Body, value: Value) -> Option<Self> {
        let inst = body.get(value).filter(|inst| inst.op == Op::Alloca)?;
        (module.types.space(inst.ty) == Some(PARAMETER)).then_some(())?;
        Some(match module.as_signed(body.operand(value, 0))? {
            -1 => Self::Result,
            -2 => Self::Passed,
            at => Self::Parameter(at as u32),
        })
    }
}

fn variable(b: &mut Rewriter, declared: Declared, role: Role) -> Value {
    let (ty, role) = (
        b.module.types.pointer(PARAMETER),
        b.int(Type::I32, role.number()),
    );
    b.insert(
        Inst::new(Op::Alloca, ty)
            .with_aux(declared.ty.0)
            .with_align(declared.align),
        &[role],
    )
}

fn receive(b: &mut Rewriter, variable: Value, declared: Declared, ty: Type) -> Value {
    if !declared.is_scalar(b.module) {
        return b.load(ty, variable, declared.align);
    }
    let whole = b.load(declared.ty, variable, declared.align);
    b.cast(Op::Trunc, whole, ty)
}

fn send(b: &mut Rewriter, mut value: Value, variable: Value, declared: Declared, signed: bool) {
    if declared.is_scalar(b.module) {
        value = b.resize(value, declared.ty, signed);
    }
    b.store(value, variable, declared.align);
}

/// Copies without a loop, since `.param` variables are written only at constant offsets.
fn copy(b: &mut Rewriter, to: Value, from: Value, size: u64, align: u64) {
    let mut offset = 0;
    while offset < size {
        let length = align_at(align.min(8), offset).min(1 << (size - offset).ilog2());
        let word = b.module.types.int(length as u32 * 8);
        let [to, from] = [to, from].map(|base| b.ptr_offset(base, offset as i64));
        let value = b.load(word, from, length);
        b.store(value, to, length);
        offset += length;
    }
}

/// Each search for loads sweeps the function, so only this many parameters get one.
const MOST_SEARCHES: usize = 64;

fn receive_parameters(b: &mut Rewriter, id: GlobalId, signature: &Signature) {
    let (attributes, is_kernel) = (b.module[id].attributes, b.module[id].is_kernel());
    let by_value = |module: &Module, at| {
        module
            .attributes
            .ty(attributes, Slot::Param(at), AttributeKind::ByVal)
    };
    let searched = b
        .body
        .parameters()
        .filter(|parameter| by_value(b.module, parameter.index()).is_some());
    let read_in_place: Vec<(Value, Vec<Value>)> = (searched.take(MOST_SEARCHES))
        .filter_map(|parameter| {
            Some((
                parameter,
                steps_to_loads(b.module, b.body, parameter, is_kernel)?,
            ))
        })
        .collect();
    let entry = b.body.entry();
    let rest = std::mem::take(&mut b.body[entry].insts);
    b.position.origin = b.module[id].origin;
    for (parameter, &declared) in b.body.parameters().zip(&signature.parameters) {
        let (at, ty) = (parameter.index(), b.ty(parameter));
        let variable = variable(b, declared, Role::Parameter(at as u32));
        let is_grid_constant = |module: &Module| {
            let key = module.symbols.find("nvvm.grid_constant");
            key.is_some_and(|key| {
                module
                    .attributes
                    .string(attributes, Slot::Param(at), key)
                    .is_some()
            })
        };
        let received = match (
            by_value(b.module, at),
            read_in_place.iter().find(|read| read.0 == parameter),
        ) {
            (None, _) => receive(b, variable, declared, ty),
            (Some(_), Some((_, steps))) => {
                steps
                    .iter()
                    .for_each(|&step| b.body[step].ty = b.body[variable].ty);
                variable
            }
            _ if b.module.types.space(ty) == Some(PARAMETER) => variable,
            // Taking the address of a device function's parameter moves it to the stack.
            _ if !is_kernel => {
                let local = b.module.types.pointer(LOCAL);
                let local = b.cast(Op::AddrSpaceCast, variable, local);
                b.cast(Op::AddrSpaceCast, local, ty)
            }
            _ if is_grid_constant(b.module) => b.cast(Op::AddrSpaceCast, variable, ty),
            (Some(held), None) => {
                let own = b.stack_slot(held, declared.align);
                copy(b, own, variable, b.module.alloc_size(held), declared.align);
                b.cast(Op::AddrSpaceCast, own, ty)
            }
        };
        b.substitution.replace(parameter, received);
    }
    b.placed.extend(rest);
    b.body[entry].insts = std::mem::take(&mut b.placed);
}

/// Puts the further arguments of a variadic call into a buffer, each at its natural alignment.
fn variadic_buffer(
    b: &mut Rewriter,
    arguments: &[Value],
    first: usize,
    attributes: AttributeList,
) -> Value {
    let held = |at: usize| {
        b.module
            .attributes
            .ty(attributes, Slot::Param(at), AttributeKind::ByVal)
    };
    let by_value: Vec<Option<Type>> = (first..arguments.len()).map(held).collect();
    let arguments = arguments[first..].iter().copied().zip(by_value);
    let fields: Vec<Type> = arguments
        .clone()
        .map(|(value, held)| held.unwrap_or(b.ty(value)))
        .collect();
    let layout = b.module.types.literal_struct(&fields, false);
    let align = b.module.abi_align(layout).max(8);
    let buffer = b.stack_slot(layout, align);
    for (at, (value, held)) in (0..).zip(arguments) {
        let offset = b.module.member_offset(layout, at);
        let (address, value) = (
            b.ptr_offset(buffer, offset as i64),
            held.map_or(value, |ty| b.load(ty, value, 1)),
        );
        b.store(value, address, align_at(align, offset));
    }
    b.cast(Op::AddrSpaceCast, buffer, Type::PTR)
}

fn next_variadic_argument(b: &mut Rewriter, list: Value, ty: Type) -> Value {
    let (align, size) = (b.module.abi_align(ty), b.module.store_size(Type::PTR));
    let next = b.load(Type::PTR, list, size);
    let bits = b.as_bits(next);
    let padding = b.negate(bits);
    let padding = b.binary_imm(Op::And, padding, (align - 1).into());
    let address = b.ptr_add(next, padding, Flags::NONE);
    let after = b.ptr_offset(address, b.module.alloc_size(ty) as i64);
    b.store(after, list, size);
    b.load(ty, address, align)
}

fn call(b: &mut Rewriter, call: Value) -> Result<Outcome, String> {
    let (site, mut callee) = (*b.module.call_site(&b.body[call]), b.body.callee(call));
    let named = b
        .module
        .as_global(callee)
        .map(|id| &b.module[b.module.aliased(id)]);
    if named.is_some_and(|function| function.is_kernel()) {
        return Err("a kernel cannot be called".to_owned());
    }
    let direct =
        named.filter(|global| global.function().is_some() && global.value_type == site.signature);
    let attributes = direct.map_or(site.attributes, |function| function.attributes);
    if direct.is_none() {
        // As a number it is called through a prototype, whatever it was declared as.
        let bits = b.bits_type(b.ty(callee));
        callee = b
            .body
            .create(Inst::new(Op::PtrToInt, bits).at(&b.position), &[callee]);
        b.placed.push(callee);
    }
    let signature = Signature::new(b.module, site.signature, attributes, false)?;
    let mut arguments = b.module.arguments(b.body, call).to_vec();
    let (_, fixed, variadic) = b
        .module
        .types
        .signature(site.signature)
        .expect("a function type");
    let fixed = fixed.len();
    if variadic {
        let buffer = variadic_buffer(b, &arguments, fixed, site.attributes);
        arguments.splice(fixed.., [buffer]);
    }
    let result = signature
        .result
        .map(|declared| (variable(b, declared, Role::Passed), declared));
    let mut operands = vec![callee, result.map_or(callee, |result| result.0)];
    for (at, (&argument, &declared)) in arguments.iter().zip(&signature.parameters).enumerate() {
        let (variable, slot) = (variable(b, declared, Role::Passed), Slot::Param(at));
        let known = &b.module.attributes;
        match known
            .ty(attributes, slot, AttributeKind::ByVal)
            .filter(|_| at < fixed)
        {
            Some(held) => {
                let stated = known.int(site.attributes, slot, AttributeKind::Align);
                let align = stated
                    .unwrap_or(b.module.abi_align(held))
                    .min(declared.align);
                copy(b, variable, argument, b.module.alloc_size(held), align);
            }
            None => {
                let signed = [attributes, site.attributes]
                    .iter()
                    .any(|&list| known.has(list, slot, AttributeKind::SignExt));
                send(b, argument, variable, declared, signed);
            }
        }
        operands.push(variable);
    }
    b.call_named(CALL, Type::VOID, &operands, Flags::NONE);
    Ok(match result {
        Some((variable, declared)) => Outcome::Replace(receive(b, variable, declared, b.ty(call))),
        None => Outcome::Remove,
    })
}

/// Takes only what [`needs_rewriting`].
fn rewrite(
    b: &mut Rewriter,
    value: Value,
    id: GlobalId,
    signature: &Signature,
) -> Result<Outcome, String> {
    let (inst, first) = (b.body[value], b.body.operands(value).first().copied());
    let word = u64::from(b.module.layout.pointer(GENERIC).bits / 8);
    match (inst.op, first) {
        (Op::Ret, Some(result)) => {
            let declared = signature.result.expect("a verified return");
            let signed = b
                .module
                .attributes
                .has_return(b.module[id].attributes, AttributeKind::SignExt);
            let variable = variable(b, declared, Role::Result);
            send(b, result, variable, declared, signed);
            b.body.set_operands(value, &[]);
        }
        (Op::VaArg, Some(list)) => {
            return Ok(Outcome::Replace(next_variadic_argument(b, list, inst.ty)));
        }
        (Op::Call, Some(list)) => match b.module.intrinsic_of(b.body, value) {
            Some(Intrinsic::VaStart) => {
                let at = b.body.parameter_count();
                let declared = *signature
                    .parameters
                    .get(at)
                    .ok_or("this function is not variadic")?;
                let variable = variable(b, declared, Role::Parameter(at as u32));
                let buffer = receive(b, variable, declared, Type::PTR);
                b.store(buffer, list, word);
                return Ok(Outcome::Remove);
            }
            Some(Intrinsic::VaCopy) => {
                let next = b.load(Type::PTR, b.body.operand(value, 1), word);
                b.store(next, list, word);
                return Ok(Outcome::Remove);
            }
            Some(which) if which.is_lifetime_marker() => return Ok(Outcome::Remove),
            Some(_) => {}
            None => return call(b, value),
        },
        _ => {}
    }
    Ok(Outcome::Keep)
}

fn is_generic_alloca(module: &Module, inst: &Inst) -> bool {
    inst.op == Op::Alloca && module.types.space(inst.ty) == Some(GENERIC)
}

/// Gives every alloca the type of the space that it is really in.
fn localize_allocas(b: &mut Rewriter) {
    let local = b.module.types.pointer(LOCAL);
    b.visit_all(|b, value| {
        let inst = b.body[value];
        if !is_generic_alloca(b.module, &inst) {
            return Outcome::Keep;
        }
        let own = b.insert(Inst { ty: local, ..inst }, &[b.body.operand(value, 0)]);
        Outcome::Replace(b.cast(Op::AddrSpaceCast, own, inst.ty))
    });
}

fn needs_rewriting(module: &Module, body: &Body, value: Value) -> bool {
    use Intrinsic::{VaCopy, VaStart};
    match body[value].op {
        Op::Ret => !body.operands(value).is_empty(),
        Op::VaArg => true,
        Op::Call => match module.intrinsic_of(body, value) {
            Some(which) => matches!(which, VaStart | VaCopy) || which.is_lifetime_marker(),
            None => !matches!(
                module.const_kind(body.callee(value)),
                Some(ConstKind::InlineAsm(_))
            ),
        },
        _ => false,
    }
}

pub fn make_explicit(module: &mut Module, body: &mut Body, id: GlobalId) -> Result<(), Diagnostic> {
    body.drop_unreachable();
    let (mut has_generic_allocas, mut has_work) = (false, false);
    for &block in &body.order {
        for &value in &body[block].insts {
            let inst = &body[value];
            has_work = has_work || needs_rewriting(module, body, value);
            has_generic_allocas |= is_generic_alloca(module, inst);
            if inst.op == Op::Alloca
                && !matches!(module.types.space(inst.ty), Some(GENERIC | LOCAL))
            {
                let message = "an alloca must be in the generic or the local address space";
                return Err(Diagnostic::new(inst.origin, message));
            }
        }
    }
    let (signature, count) = (Signature::of_function(module, id)?, body.value_count());
    let mut b = Rewriter::new(module, body);
    receive_parameters(&mut b, id, &signature);
    if has_work {
        b.visit(|b, value| match needs_rewriting(b.module, b.body, value) {
            true => rewrite(b, value, id, &signature)
                .map_err(|message| Diagnostic::new(b.position.origin, message)),
            false => Ok(Outcome::Keep),
        })?;
    }
    let mut added = (count..b.body.value_count()).map(Value::local);
    if has_generic_allocas || added.any(|value| is_generic_alloca(b.module, &b.body[value])) {
        localize_allocas(&mut b);
    }
    b.finish();
    Ok(())
}
