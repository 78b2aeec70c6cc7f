//! The table of types, in which every type follows its parts.

use ferrocast_ir::{FloatFormat, Module, Symbol, Type, TypeKind};

use super::stream::Stream;
use super::{Numbering, Writer};
use crate::codes::{block, ty};

#[derive(Default)]
pub(super) struct TypeTable(Numbering<Type>);

impl Writer<'_> {
    pub(super) fn type_number(&mut self, ty: Type) -> u64 {
        if let Some(number) = self.types.0.get(ty) {
            return number;
        }
        for part in self.pools.types.parts(ty).collect::<Vec<_>>() {
            self.type_number(part);
        }
        self.types.0.number(ty)
    }

    pub(super) fn push_type(&mut self, ty: Type) {
        let number = self.type_number(ty);
        self.record.push(number);
    }
}

impl TypeTable {
    pub fn write(&self, module: &Module, pools: &Module, file: &mut Stream) {
        file.enter(block::TYPES);
        file.record(ty::COUNT, &[self.0.items.len() as u64]);
        for &ty in &self.0.items {
            let parts = pools.types.parts(ty).map(|part| self.0.numbers[&part]);
            let (code, head, tail): (_, &[u64], &[u32]) = match pools.types[ty] {
                TypeKind::Int(bits) => (ty::INTEGER, &[bits.into()], &[]),
                TypeKind::Pointer(space) => (ty::POINTER, &[space.into()], &[]),
                TypeKind::Array { length, .. } => (ty::ARRAY, &[length], &[]),
                TypeKind::Vector {
                    lanes, scalable, ..
                } => (ty::VECTOR, &[lanes.into()], &[1][..scalable.into()]),
                TypeKind::Struct { packed, name, .. } => {
                    let code = name.map_or(ty::LITERAL_STRUCT, |_| ty::NAMED_STRUCT);
                    (code, &[packed.into()], &[])
                }
                TypeKind::Opaque { .. } => (ty::OPAQUE, &[0], &[]),
                TypeKind::Function { variadic, .. } => (ty::FUNCTION, &[variadic.into()], &[]),
                TypeKind::Target {
                    name,
                    types,
                    integers,
                } => {
                    file.text(ty::NAME, &[], &module.symbols[name]);
                    let count = pools.types[types].len() as u64;
                    (ty::TARGET, &[count], &module.indices[integers])
                }
                kind => (plain_code(kind), &[], &[]),
            };
            if let Some(name) = pools.types.struct_name(ty).filter(|&n| n != Symbol::EMPTY) {
                file.text(ty::NAME, &[], &module.symbols[name]);
            }
            let tail = tail.iter().map(|&number| u64::from(number));
            let operands: Vec<u64> = head.iter().copied().chain(parts).chain(tail).collect();
            file.record(code, &operands);
        }
        file.leave();
    }
}

fn plain_code(kind: TypeKind) -> u32 {
    match kind {
        TypeKind::Label => ty::LABEL,
        TypeKind::Metadata => ty::METADATA,
        TypeKind::Token => ty::TOKEN,
        TypeKind::X86Amx => ty::AMX,
        TypeKind::Float(FloatFormat::Half) => ty::HALF,
        TypeKind::Float(FloatFormat::BFloat) => ty::BFLOAT,
        TypeKind::Float(FloatFormat::Single) => ty::FLOAT,
        TypeKind::Float(FloatFormat::Double) => ty::DOUBLE,
        TypeKind::Float(FloatFormat::X87) => ty::X87,
        TypeKind::Float(FloatFormat::Quad) => ty::QUAD,
        TypeKind::Float(FloatFormat::DoubleDouble) => ty::DOUBLE_DOUBLE,
        _ => ty::VOID,
    }
}
