//! Respells what the optimizer would otherwise not understand, or would take apart.
//!
//! `to_global` and its kin become the intrinsic that address-space inference folds, and loads of
//! built-in variables become calls.

use crate::builtins::{self, Builtin};
use ferrocast_analysis::{Address, Knowledge, cast_source, remove_dead_code};
use ferrocast_ir::{Build, Flags, GlobalId, Module, Op, Outcome, Rewriter, Type, Value};
use ferrocast_target::spirv::GENERIC;

/// How many casts may lie between a built-in variable and a load of it.
const MOST_CASTS: usize = 4;

pub fn prepare(module: &mut Module) {
    let is_respelled = |id: GlobalId| match module[id].function() {
        Some(_) => module[id].intrinsic.is_none() && builtins::is_explicit_cast(module.name_of(id)),
        None => Builtin::of_variable(module.name_of(id)).is_some(),
    };
    let respelled: Vec<bool> = (0..module.global_count() as u32)
        .map(GlobalId)
        .map(|id| module[id].is_declaration() && is_respelled(id))
        .collect();
    if !respelled.contains(&true) {
        return;
    }
    let knowledge = Knowledge::new(module);
    let is_respelled = |id: &GlobalId| respelled.get(id.index()) == Some(&true);
    for id in module.defined_functions() {
        let mut body = module.take_body(id).expect("a defined function");
        let mut b = Rewriter::new(module, &mut body);
        let changed = b.visit_all(|b, value| match b.body[value].op {
            Op::Call
                if b.module
                    .direct_callee(b.body, value)
                    .filter(is_respelled)
                    .is_some() =>
            {
                explicit_cast(b, value).into()
            }
            Op::Load => place(b, b.body.address(value))
                .filter(|(id, _)| is_respelled(id))
                .and_then(|(id, offset)| read_variable(b, id, offset, b.ty(value)))
                .into(),
            _ => Outcome::Keep,
        });
        b.finish();
        if changed {
            remove_dead_code(module, &mut body, &knowledge);
        }
        module.put_body(id, body);
    }
}

fn explicit_cast(b: &mut Rewriter, call: Value) -> Option<Value> {
    let (ty, &pointer) = (b.ty(call), b.module.arguments(b.body, call).first()?);
    b.module.types.space(ty)?;
    (b.module.types.space(b.ty(pointer))? == GENERIC).then_some(())?;
    let name = b
        .module
        .intrinsic_name("spv.generic.cast.to.ptr.explicit", &[ty]);
    Some(b.call_named(&name, ty, &[pointer], Flags::NONE))
}

/// The global that an address is in, and how far in.
fn place(b: &Rewriter, mut pointer: Value) -> Option<(GlobalId, i64)> {
    let mut offset = 0i64;
    for _ in 0..MOST_CASTS {
        let address = Address::of(b.module, b.body, pointer);
        offset = offset.wrapping_add(address.offset);
        match cast_source(b.module, b.body, address.base) {
            Some(source) => pointer = source,
            None => return Some((b.module.as_global(address.base)?, offset)),
        }
    }
    None
}

fn read_variable(b: &mut Rewriter, variable: GlobalId, offset: i64, ty: Type) -> Option<Value> {
    let (whole, lane) = (b.module[variable].value_type, b.module.types.scalar(ty));
    let size = i64::from(b.module.types.int_bits(lane)?.div_ceil(8));
    let count = i64::from(b.module.types.lanes(ty).unwrap_or(1));
    let fits = lane == b.module.types.scalar(whole)
        && offset % size == 0
        && (0..=i64::from(b.module.types.lanes(whole).unwrap_or(1)) - count)
            .contains(&(offset / size));
    fits.then_some(())?;
    let stem = format!("spv.{}", b.module.symbols.text(b.module[variable].name));
    let name = b.module.intrinsic_name(&stem, &[lane]);
    let read = |at: i64| {
        let axis = b.int(Type::I32, (offset / size + at).into());
        b.call_named(&name, lane, &[axis], Flags::NONE)
    };
    let lanes: Vec<Value> = (0..count).map(read).collect();
    Some(if ty == lane {
        lanes[0]
    } else {
        b.compose(ty, &lanes)
    })
}
