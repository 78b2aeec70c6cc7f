//! How aligned an address must be, from how it is computed.

use crate::{address_step, cast_source, offset_of};
use ferrocast_ir::{AttributeKind, AttributeList, Body, Module, Op, Slot, Value};

const MOST_DEPTH: u32 = 8;
/// No window of an address space is less aligned, so casts keep this much.
const GREATEST_ZEROS: u32 = 7;

fn trailing_zeros(module: &Module, body: &Body, value: Value, depth: u32) -> u32 {
    let Some(inst) = body.get(value).filter(|_| depth > 0) else {
        return module
            .as_int(value)
            .map_or(0, |number| number.trailing_zeros().min(GREATEST_ZEROS));
    };
    let operand = |at| trailing_zeros(module, body, body.operand(value, at), depth / 2);
    let width = module.types.int_bits(inst.ty).unwrap_or(0);
    let zeros = match inst.op {
        Op::SExt | Op::ZExt | Op::Trunc => {
            trailing_zeros(module, body, body.operand(value, 0), depth - 1)
        }
        Op::Shl => {
            operand(0)
                + module
                    .as_int(body.operand(value, 1))
                    .map_or(0, |places| places.min(64) as u32)
        }
        Op::Mul => operand(0) + operand(1),
        Op::And => operand(0).max(operand(1)),
        Op::Add | Op::Sub | Op::Or | Op::Xor => operand(0).min(operand(1)),
        _ => 0,
    };
    zeros.min(width).min(GREATEST_ZEROS)
}

/// In bytes, within a function that has these attributes. `object` replaces the alignment of the
/// variable or alloca that the pointer is into.
pub fn known_alignment(
    module: &Module,
    body: &Body,
    attributes: AttributeList,
    mut pointer: Value,
    object: Option<u64>,
) -> u64 {
    let mut zeros = GREATEST_ZEROS;
    for _ in 0..MOST_DEPTH {
        pointer = match address_step(module, body, pointer) {
            Some((base, Some(bytes))) => {
                zeros = zeros.min(bytes.trailing_zeros());
                base
            }
            Some((base, None)) => {
                let offset = body.get(pointer).and_then(|inst| {
                    offset_of(module, inst.element_type(), &body.operands(pointer)[1..])
                });
                let Some(offset) = offset else { return 1 };
                let terms = offset.scaled.iter().map(|&(index, stride)| {
                    trailing_zeros(module, body, index, MOST_DEPTH) + stride.trailing_zeros()
                });
                zeros = terms.fold(zeros.min(offset.constant.trailing_zeros()), u32::min);
                base
            }
            None => match cast_source(module, body, pointer) {
                Some(source) => source,
                None => break,
            },
        };
    }
    let own = match (
        body.get(pointer),
        module.as_global(pointer).map(|id| &module[id]),
    ) {
        (Some(inst), _) if inst.op == Op::Alloca => object.max(Some(inst.align())),
        (Some(inst), _) if inst.op == Op::Argument => module.attributes.int(
            attributes,
            Slot::Param(pointer.index()),
            AttributeKind::Align,
        ),
        (_, Some(global)) if global.variable().is_some() => object.max(global.align),
        _ => None,
    };
    own.unwrap_or(1).min(1 << zeros)
}
