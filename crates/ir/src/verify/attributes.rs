//! Attributes: where each may stand, on what type, and beside which others.

use super::{Check, Verifier};
use crate::AttributeKind::{self, *};
use crate::{Attribute, AttributeList, AttributeSet, Slot, Type, TypeKind};

const fn mask(kinds: &[AttributeKind]) -> u128 {
    match kinds {
        [] => 0,
        [first, rest @ ..] => first.bit() | mask(rest),
    }
}

const FOR_INTEGERS: u128 = mask(&[AllocAlign, SignExt, ZeroExt]);
const FOR_POINTERS: u128 = mask(&[
    Nest,
    NoAlias,
    NonNull,
    ReadNone,
    ReadOnly,
    Dereferenceable,
    DereferenceableOrNull,
    Writable,
    DeadOnUnwind,
    DeadOnReturn,
    Initializes,
    Captures,
    SwiftError,
    Preallocated,
    InAlloca,
    ByVal,
    StructRet,
    ByRef,
    ElementType,
    AllocPtr,
]);

/// Of each of these groups, a set may have one.
const EXCLUSIVE: [u128; 11] = [
    mask(&[ByVal, InAlloca, Preallocated, StructRet, Nest, ByRef]),
    mask(&[ByVal, InAlloca, Preallocated, InReg, Nest, ByRef]),
    mask(&[InAlloca, ReadOnly]),
    mask(&[StructRet, Returned]),
    mask(&[ZeroExt, SignExt, NoExt]),
    mask(&[ReadNone, ReadOnly, WriteOnly]),
    mask(&[ReadNone, ReadOnly, Writable]),
    mask(&[NoInline, AlwaysInline]),
    mask(&[OptNone, OptSize, OptDebug]),
    mask(&[OptNone, MinSize, OptDebug]),
    mask(&[SanitizeRealtime, SanitizeRealtimeBlocking]),
];

/// At most one parameter may have each of these.
const UNIQUE: u128 = mask(&[Nest, Returned, StructRet, SwiftSelf, SwiftAsync, SwiftError]);

fn first_name(mask: u128) -> &'static str {
    AttributeKind::ALL[mask.trailing_zeros() as usize].name()
}

/// The mask of the attributes that a value of this type cannot have.
pub(crate) fn misfit_attributes(types: &crate::Types, ty: Type) -> u128 {
    let unless = |fits: bool, kinds: u128| if fits { 0 } else { kinds };
    let lane = types.scalar(ty);
    unless(types.int_bits(ty).is_some(), FOR_INTEGERS)
        | unless(types.space(ty).is_some(), FOR_POINTERS)
        | unless(types.space(lane).is_some(), Align.bit())
        | unless(types.int_bits(lane).is_some(), Range.bit())
        | unless(types.takes_fast_math(ty), NoFpClass.bit())
        | unless(ty != Type::VOID, NoUndef.bit())
}

impl Verifier<'_> {
    pub(super) fn attribute_list(
        &self,
        list: AttributeList,
        result: Type,
        parameters: &[Type],
    ) -> Check {
        let pool = &self.module.attributes;
        let sets = pool.sets(list);
        require!(
            sets.len() <= parameters.len() + 2,
            "an attribute follows the last parameter"
        );
        let mut earlier = 0;
        for (index, &set) in sets
            .iter()
            .enumerate()
            .filter(|(_, set)| **set != AttributeSet::EMPTY)
        {
            let mask = pool.mask(set);
            let (place, fits): (_, fn(AttributeKind) -> bool) = match index {
                0 => ("a function", AttributeKind::fits_function),
                1 => ("a result", AttributeKind::fits_return),
                _ => ("a parameter", AttributeKind::fits_param),
            };
            for kind in pool.items(set).iter().filter_map(|item| item.kind()) {
                require!(fits(kind), "`{}` is no attribute of {place}", kind.name());
            }
            for found in EXCLUSIVE.map(|group| group & mask) {
                let others = found & found.wrapping_sub(1);
                require!(
                    others == 0,
                    "`{}` and `{}` exclude each other",
                    first_name(found),
                    first_name(others)
                );
            }
            let Some(parameter) = index.checked_sub(2) else {
                match index {
                    0 => self.function_attributes(list, parameters)?,
                    _ => self.value_attributes(set, result)?,
                }
                continue;
            };
            let ty = parameters[parameter];
            self.value_attributes(set, ty)?;
            let repeated = mask & earlier & UNIQUE;
            require!(
                repeated == 0,
                "only one parameter may be `{}`",
                first_name(repeated)
            );
            earlier |= mask;
            let has = |kind: AttributeKind| mask & kind.bit() != 0;
            require!(
                !has(StructRet) || parameter < 2,
                "`sret` must be on the first or second parameter"
            );
            require!(
                !has(StructRet) || result == Type::VOID,
                "a function with `sret` must return `void`"
            );
            require!(
                !has(InAlloca) || parameter + 1 == parameters.len(),
                "`inalloca` must be on the last parameter"
            );
            require!(
                !has(Returned)
                    || ty == result
                    || self.types.is_vector(ty)
                        && self.module.bit_size(ty) == self.module.bit_size(result),
                "a `returned` parameter must have the result's type"
            );
            require!(
                !has(Writable) || pool.memory(list).access(crate::MemoryRegion::Argument) & 2 != 0,
                "`writable` needs a function that may write through its arguments"
            );
            require!(
                !has(ImmArg) || mask & !Range.bit() == ImmArg.bit(),
                "`immarg` goes with no attribute but `range`"
            );
        }
        Ok(())
    }

    fn value_attributes(&self, set: AttributeSet, ty: Type) -> Check {
        let pool = &self.module.attributes;
        let misfits = pool.mask(set) & misfit_attributes(self.types, ty);
        require!(
            misfits == 0,
            "`{}` does not apply to this type",
            first_name(misfits)
        );
        let mut initialized = None;
        for &item in pool.items(set) {
            match item {
                Attribute::Type(kind, held) if kind != ElementType => {
                    let summary = self.summary(held);
                    require!(
                        summary.sized,
                        "`{}` needs a type that has a size",
                        kind.name()
                    );
                    require!(
                        kind != ByVal || !summary.never_local,
                        "this target type cannot be `byval`"
                    );
                    require!(
                        kind == StructRet || self.module.alloc_size(held) < 1 << 32,
                        "a `{}` argument must be smaller than 4 GiB",
                        kind.name()
                    );
                }
                Attribute::Range(range) => {
                    require!(
                        self.types[self.types.scalar(ty)] == TypeKind::Int(range.bits),
                        "`range` must have the value's type"
                    );
                }
                Attribute::Initializes(start, end) => {
                    require!(
                        start < end && initialized < Some(start),
                        "`initializes` takes intervals in order, not empty and not touching"
                    );
                    initialized = Some(end);
                }
                Attribute::Int(NoFpClass, classes) => {
                    require!(
                        (1..1024).contains(&classes),
                        "`nofpclass` has an invalid mask"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn function_attributes(&self, list: AttributeList, parameters: &[Type]) -> Check {
        let pool = &self.module.attributes;
        require!(
            !pool.has_function(list, OptNone) || pool.has_function(list, NoInline),
            "`optnone` needs `noinline`"
        );
        for &item in pool.items(pool.set(list, Slot::Function)) {
            match item {
                Attribute::Int(AllocSize, packed) => {
                    let is_integer = |at: u32| {
                        parameters
                            .get(at as usize)
                            .is_some_and(|&ty| self.is_integer(ty))
                    };
                    let (size, count) = ((packed >> 32) as u32, packed as u32);
                    require!(
                        size != count
                            && is_integer(size)
                            && (count == u32::MAX || is_integer(count)),
                        "`allocsize` must name different integer parameters"
                    );
                }
                Attribute::Int(AllocKind, kind) => {
                    let (action, contents) = (kind & 7, kind >> 3 & 3);
                    require!(
                        action.is_power_of_two() && contents != 3 && (action != 4 || kind == 4),
                        "this `allockind` contradicts itself, or lacks an action"
                    );
                }
                Attribute::Int(VScaleRange, packed) => {
                    let (least, most) = ((packed >> 32) as u32, packed as u32);
                    require!(
                        least.is_power_of_two()
                            && (most == 0 || most.is_power_of_two() && most >= least),
                        "`vscale_range` takes powers of two, in order"
                    );
                }
                Attribute::String(key, value) => {
                    let (key, value) = (&self.module.symbols[key], &self.module.symbols[value]);
                    require!(
                        is_valid_string(key, value),
                        "\"{}\" cannot be \"{}\"",
                        key.escape_ascii(),
                        value.escape_ascii()
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn is_valid_string(key: &[u8], value: &[u8]) -> bool {
    match key {
        b"frame-pointer" => matches!(
            value,
            b"all" | b"non-leaf" | b"non-leaf-no-reserve" | b"none" | b"reserved"
        ),
        b"less-precise-fpmad"
        | b"no-infs-fp-math"
        | b"no-nans-fp-math"
        | b"no-signed-zeros-fp-math"
        | b"no-jump-tables"
        | b"no-inline-line-tables"
        | b"profile-sample-accurate"
        | b"use-sample-profile" => matches!(value, b"" | b"true" | b"false"),
        b"patchable-function-prefix" | b"patchable-function-entry" | b"warn-stack-size" => {
            str::from_utf8(value).is_ok_and(|text| text.parse::<u32>().is_ok())
        }
        b"denormal-fp-math" | b"denormal-fp-math-f32" => {
            value.splitn(2, |&byte| byte == b',').all(|mode| {
                matches!(
                    mode,
                    b"" | b"ieee" | b"preserve-sign" | b"positive-zero" | b"dynamic"
                )
            })
        }
        b"sign-return-address" => matches!(value, b"none" | b"all" | b"non-leaf"),
        b"sign-return-address-key" => matches!(value, b"a_key" | b"b_key"),
        _ => true,
    }
}
