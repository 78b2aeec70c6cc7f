//! Attributes that old bitcode spells differently or leaves out.

use crate::{Attribute, AttributeKind, Symbols};

/// Replaces the string attributes that have been renamed or have become built in.
pub fn string_attributes(symbols: &mut Symbols, items: &mut Vec<Attribute>) {
    let (mut always, mut in_callers, mut null_is_valid) = (None, false, false);
    items.retain(|item| {
        let Attribute::String(key, value) = *item else {
            return true;
        };
        let is_true = symbols[value] == *b"true";
        match &symbols[key] {
            b"no-frame-pointer-elim" => always = Some(is_true),
            b"no-frame-pointer-elim-non-leaf" => in_callers = true,
            b"null-pointer-is-valid" => null_is_valid = is_true,
            _ => return true,
        }
        false
    });
    let frame_pointer = match (always, in_callers) {
        (Some(true), _) => Some("all"),
        (_, true) => Some("non-leaf"),
        (Some(false), _) => Some("none"),
        (None, _) => None,
    };
    if let Some(value) = frame_pointer {
        let key = symbols.intern("frame-pointer");
        items.push(Attribute::String(key, symbols.intern(value)));
    }
    items.extend(null_is_valid.then_some(Attribute::Flag(AttributeKind::NullPointerIsValid)));
}

/// The argument of this intrinsic whose pointee became an `elementtype` attribute.
pub fn argument_with_element_type(name: &[u8]) -> Option<usize> {
    let stem = str::from_utf8(name).ok()?.strip_prefix("llvm.")?;
    match stem.split_once(".p").map_or(stem, |parts| parts.0) {
        "preserve.array.access.index" | "preserve.struct.access.index" => Some(0),
        "aarch64.ldaxr" | "aarch64.ldxr" | "arm.ldaex" | "arm.ldrex" => Some(0),
        "aarch64.stlxr" | "aarch64.stxr" | "arm.stlex" | "arm.strex" => Some(1),
        _ => None,
    }
}
