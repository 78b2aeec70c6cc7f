//! The names that globals have in PTX.

use ferrocast_ir::{GlobalId, Module};
use rustc_hash::FxHashSet;
use std::fmt::Write;

/// Starts every label and variable that the back end makes up.
pub const OWN_PREFIX: &str = "$L__";
pub const RETURN_VALUE: &str = "func_retval0";
pub const PARAMETER_INFIX: &str = "_param_";
/// `ptxas` takes two words of `.loc` for keywords everywhere, and defines `A7` itself.
const RESERVED: [&str; 5] = [RETURN_VALUE, "WARP_SZ", "function_name", "inlined_at", "A7"];

fn may_follow(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

fn is_usable(module: &Module, name: &[u8]) -> bool {
    let starts_well = match name {
        [b'_' | b'$', _, ..] => true,
        [first, ..] => first.is_ascii_alphabetic(),
        [] => false,
    };
    let digits = name
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let owner = name[..name.len() - digits].strip_suffix(PARAMETER_INFIX.as_bytes());
    starts_well
        && name.iter().copied().all(may_follow)
        && !name.starts_with(OWN_PREFIX.as_bytes())
        && !RESERVED.iter().any(|word| word.as_bytes() == name)
        && owner.is_none_or(|owner| digits == 0 || module.find_global(owner).is_none())
}

/// A name for each global: its own if PTX can spell it, else an escaped one that no other has.
pub fn assign(module: &Module) -> Vec<Box<[u8]>> {
    let mut names = vec![Box::default(); module.global_count()];
    let mut escaped = FxHashSet::default();
    for (id, _) in module
        .globals()
        .filter(|(_, global)| global.intrinsic.is_none())
    {
        let own = module.name_of(id);
        if is_usable(module, own) {
            names[id.index()] = own.into();
            continue;
        }
        let mut name = escape(own, id);
        while module.find_global(&name).is_some() || !escaped.insert(name.clone()) {
            write!(name, "${}", id.0).expect("a string takes any text");
        }
        names[id.index()] = name.into_bytes().into();
    }
    names
}

fn escape(own: &[u8], id: GlobalId) -> String {
    if own.is_empty() {
        return format!("__unnamed_{}", id.0);
    }
    let mut name = String::new();
    if own.iter().copied().all(may_follow) || own[0].is_ascii_digit() || own[0] == b'$' {
        name.push_str("_$_");
    }
    for &byte in own {
        match byte {
            _ if may_follow(byte) => name.push(byte.into()),
            b'.' => name.push_str("_$_"),
            _ => write!(name, "_${byte:02X}").expect("a string takes any text"),
        }
    }
    name
}
