//! What constant memory holds.

use crate::{Address, cast_source, has_fixed_size};
use ferrocast_ir::{Body, Const, ConstKind, Module, Type, TypeKind};

/// The member of an aggregate that a byte is in, and how far into it the byte is.
pub fn member_holding(module: &Module, ty: Type, offset: u64) -> Option<(u64, u64)> {
    let index = match module.types[ty] {
        TypeKind::Struct { .. } => module.field_at(ty, offset)?,
        TypeKind::Array { element, .. } => offset.checked_div(module.alloc_size(element))?,
        TypeKind::Vector { element, .. }
            if module.bit_size(element) == module.alloc_size(element) * 8 =>
        {
            offset / module.alloc_size(element)
        }
        _ => return None,
    };
    (index < module.types.member_count(ty)?)
        .then(|| (index, offset - module.member_offset(ty, index)))
}

/// The value of type `ty` that is `offset` bytes into a constant.
fn read(module: &mut Module, mut constant: Const, mut offset: u64, ty: Type) -> Option<Const> {
    let lane = module.types.scalar(ty);
    let is_number =
        module.types.int_bits(lane).is_some() || module.types.float_format(lane).is_some();
    loop {
        let (record, size) = (module.constants[constant], module.store_size(ty));
        (offset.checked_add(size)? <= module.store_size(record.ty)).then_some(())?;
        match record.kind {
            _ if record.ty == ty => return Some(constant),
            ConstKind::Zero
                if !matches!(module.types[ty], TypeKind::Target { .. } | TypeKind::X86Amx) =>
            {
                return Some(module.zero(ty));
            }
            ConstKind::Bytes(bytes)
                if is_number && size <= 16 && module.bit_size(ty) == size * 8 =>
            {
                let bytes = module.symbols[bytes][offset as usize..][..size as usize].iter();
                let append = |number, byte: &u8| number << 8 | u128::from(*byte);
                let number = if module.layout.big_endian {
                    bytes.fold(0, append)
                } else {
                    bytes.rev().fold(0, append)
                };
                let integer = module.types.int(size as u32 * 8);
                let bits = module.int(integer, number);
                return module.reinterpret(bits, ty);
            }
            _ if [record.ty, ty]
                .iter()
                .all(|&ty| !module.types.is_aggregate(ty))
                && module.bit_size(record.ty) == module.bit_size(ty) =>
            {
                let has_pointers = [record.ty, ty]
                    .iter()
                    .any(|&ty| module.types.space(module.types.scalar(ty)).is_some());
                return if has_pointers {
                    None
                } else {
                    module.reinterpret(constant, ty)
                };
            }
            _ => {}
        }
        let index;
        (index, offset) = member_holding(module, record.ty, offset)?;
        constant = module.member(constant, index)?;
    }
}

/// What a load of this address gives, if it is in a constant variable.
#[inline]
pub fn constant_at(
    module: &mut Module,
    body: &Body,
    mut address: Address,
    ty: Type,
) -> Option<Const> {
    if let Some(source) = cast_source(module, body, address.base) {
        let inner = Address::of(module, body, source);
        address = Address {
            base: inner.base,
            offset: inner.offset.wrapping_add(address.offset),
        };
    }
    let global = &module[module.as_global(address.base)?];
    let variable = global
        .variable()
        .filter(|variable| variable.is_constant && !variable.externally_initialized)?;
    let initializer = variable
        .initializer
        .filter(|_| !global.linkage.is_interposable() && has_fixed_size(module, ty))?;
    read(module, initializer, address.offset.try_into().ok()?, ty)
}
