//! The names of overloaded intrinsics that [`crate::Intrinsic`] does not list.
//!
//! LLVM mends a name whose suffixes do not spell its overloaded types, and front ends rely on it.
//! A name that is not known here passes through as it is.

use crate::{Module, Type, is_one_type};

/// The overloaded types of `stem`: `r` is the result and a digit a parameter.
fn positions(stem: &str) -> Option<&'static str> {
    let (family, rest) = stem.split_once('.').unwrap_or((stem, ""));
    Some(match (family, rest) {
        ("annotation", "") | ("ptr", "annotation") | ("vector", "insert") => "r1",
        ("var", "annotation") | ("vp", "store" | "scatter") => "01",
        ("vector", "extract") | ("vp", "load" | "gather") => "r0",
        ("vector", "reverse") | ("experimental", "vp.reverse") => "r",
        ("experimental", "vp.strided.load") => "r01",
        ("experimental", "vp.strided.store") => "012",
        ("launder" | "strip", "invariant.group") | ("threadlocal", "address") => "r",
        ("masked", "expandload") | ("asin" | "acos" | "atan" | "atan2" | "sinh" | "cosh", "") => {
            "r"
        }
        ("frameaddress" | "addressofreturnaddress" | "sponentry" | "vscale", "") => "r",
        ("masked", "compressstore") => "0",
        ("amdgcn", _) => match rest {
            "readlane" | "readfirstlane" | "writelane" | "permlane16" | "permlanex16"
            | "permlane64" | "mov.dpp" | "mov.dpp8" | "update.dpp" | "set.inactive" | "ballot"
            | "wqm" | "wwm" | "strict.wqm" | "strict.wwm" => "r",
            "cs.chain" => "0123",
            _ if rest.starts_with("raw.") || rest.starts_with("struct.") => {
                match rest.split_once("buffer.")?.1 {
                    "load" | "load.format" => "r",
                    "store" | "store.format" => "0",
                    _ => return None,
                }
            }
            _ => return None,
        },
        ("nvvm", "fabs" | "fabs.ftz" | "ex2.approx" | "ex2.approx.ftz") => "r",
        ("spv", "length" | "distance" | "normalize" | "frac" | "rsqrt" | "saturate") => "0",
        ("aarch64", "sve.fcvtzs" | "sve.fcvtzu" | "sve.scvtf" | "sve.ucvtf") => "r2",
        _ => return None,
    })
}

/// The result, then the bias, the gradients, the coordinates, the image and the sampler.
fn sampling_positions(stem: &str, count: usize) -> Option<Vec<usize>> {
    let has = |modifier: &str| stem.split('.').any(|piece| piece == modifier);
    let first = 2 + usize::from(has("o"));
    let mut positions = Vec::from_iter((!has("nortn")).then_some(0));
    positions.extend(has("b").then_some(first));
    positions.extend((has("d") || has("cd")).then_some(first + usize::from(has("c"))));
    positions.extend(count.checked_sub(5)?..count - 2);
    Some(positions)
}

/// Such a stem ends in the type of the inputs' elements, which looks like a suffix. Its true
/// suffixes begin with a vector.
fn matrix_stem(name: &str) -> Option<&str> {
    let stem = name.strip_prefix("llvm.")?;
    Some(stem.split_once(".v").map_or(stem, |parts| parts.0))
}

/// The name that the intrinsic written as `name` has with this signature, if that is known.
pub(super) fn overloaded_name(module: &Module, name: &str, signature: Type) -> Option<String> {
    let mut stem = name.strip_prefix("llvm.")?;
    while let Some((rest, last)) = stem.rsplit_once('.')
        && (is_one_type(last) || last.is_empty() || last.starts_with("sl_"))
    {
        stem = rest;
    }
    let types: Vec<Type> = module.types.parts(signature).collect();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| stem.starts_with(prefix));
    let positions = if starts(&["amdgcn.image.sample.", "amdgcn.image.gather4."]) {
        sampling_positions(stem, types.len() - 1)?
    } else if starts(&["amdgcn.image.load.", "amdgcn.image.store."]) {
        // The data, the first coordinate and the image.
        let data = usize::from(stem.contains(".store."));
        vec![data, data + 2, types.len().checked_sub(3)?]
    } else if starts(&["amdgcn.swmmac."]) && types.len() == 5 {
        stem = matrix_stem(name).filter(|stem| stem.ends_with("f16"))?;
        vec![0, 1, 2, 4]
    } else if starts(&["amdgcn.wmma."]) && stem.contains(".16x16x16") {
        stem = matrix_stem(name)?;
        vec![0, 1 + usize::from(types.get(1) == Some(&Type::I1))]
    } else {
        let position = |letter: char| letter.to_digit(10).map_or(0, |index| index as usize + 1);
        positions(stem)?.chars().map(position).collect()
    };
    let overloads: Option<Vec<Type>> = positions.iter().map(|&at| types.get(at).copied()).collect();
    let overloads = overloads.filter(|all| !all.contains(&Type::VOID))?;
    Some(module.intrinsic_name(stem, &overloads))
}
