//! Global variables.

use crate::text::Text;
use crate::unit::Unit;
use ferrocast_analysis::has_fixed_size;
use ferrocast_ir::{Diagnostic, GlobalId, Linkage, Meta, Module, ThreadLocal};
use ferrocast_lower::{Image, Reference};
use ferrocast_target::nvptx::*;
use rustc_hash::FxHashSet;

/// Far above any GPU's memory, and far below where sizes saturate.
const GREATEST_VARIABLE: u64 = 1 << 48;

/// The space that a variable's memory is in. PTX has no variables in the generic one.
pub fn home_space(module: &Module, id: GlobalId) -> u32 {
    match module[id].space {
        GENERIC => GLOBAL,
        space => space,
    }
}

/// The globals that the front end marked with any of these properties in `!nvvm.annotations`.
fn annotated(module: &Module, properties: &[&str]) -> FxHashSet<GlobalId> {
    let metadata = &module.metadata;
    let properties: Vec<_> = properties
        .iter()
        .filter_map(|name| module.symbols.find(name))
        .collect();
    let subject = |&node: &Meta| {
        let mut strings = metadata
            .operands(node)
            .iter()
            .filter_map(|&part| metadata.as_string(part));
        strings.find(|string| properties.contains(string))?;
        module.as_global(metadata.as_const(metadata.operand(node, 0))?.into())
    };
    metadata
        .named("nvvm.annotations")
        .iter()
        .filter_map(subject)
        .collect()
}

fn image_of(module: &mut Module, id: GlobalId, unit: &Unit) -> Result<Option<Image>, String> {
    let Some(variable) = module[id].variable().copied() else {
        return Ok(None);
    };
    let initializer = variable
        .initializer
        .filter(|&value| unit.is_defined(id) && !module.is_zero(value));
    if unit.is_defined(id) && module.lists_constructors(id) {
        return Err("PTX has no global constructors or destructors".to_owned());
    }
    if module.name_of(id).starts_with(b"llvm.") {
        return Ok(None);
    }
    if module[id].thread_local != ThreadLocal::No || module[id].linkage == Linkage::Appending {
        return Err("PTX has no thread-local or appending variables".to_owned());
    }
    let mut image = Image::default();
    if let Some(initializer) = initializer {
        image.add(module, initializer, 0)?;
    }
    Ok(Some(image))
}

/// Writes each variable after those that its initializer names, as PTX demands.
pub fn write(module: &mut Module, unit: &mut Unit) -> Result<Text, Diagnostic> {
    if let Some(&id) = annotated(module, &["texture", "surface", "sampler"])
        .iter()
        .min()
    {
        let message = "texture, surface and sampler references are not supported; pass an object";
        return Err(Diagnostic::new(module[id].origin, message));
    }
    let managed = annotated(module, &["managed"]);
    let mut images = Vec::with_capacity(unit.names.len());
    for id in (0..unit.names.len() as u32).map(GlobalId) {
        images.push(
            image_of(module, id, unit)
                .map_err(|message| Diagnostic::new(module[id].origin, message))?,
        );
    }
    let (mut out, mut is_open) = (Text::default(), vec![false; images.len()]);
    let mut pending: Vec<(GlobalId, usize)> = (0..images.len() as u32)
        .rev()
        .map(|at| (GlobalId(at), 0))
        .collect();
    while let Some((id, next)) = pending.pop() {
        let Some(image) = &images[id.index()] else {
            continue;
        };
        let refuse = |message| Diagnostic::new(module[id].origin, message);
        is_open[id.index()] = next < image.references.len();
        match image.references.get(next) {
            Some(reference) if is_open[reference.global.index()] => {
                return Err(refuse(
                    "PTX cannot initialize variables that refer to each other".to_owned(),
                ));
            }
            Some(reference) => {
                unit.is_named[reference.global.index()] = true;
                pending.extend([(id, next + 1), (reference.global, 0)]);
            }
            None => {
                write_one(module, id, image, managed.contains(&id), unit, &mut out)
                    .map_err(refuse)?;
                images[id.index()] = None;
            }
        }
    }
    Ok(out)
}

fn write_one(
    module: &Module,
    id: GlobalId,
    image: &Image,
    is_managed: bool,
    unit: &mut Unit,
    out: &mut Text,
) -> Result<(), String> {
    let (global, space) = (&module[id], home_space(module, id));
    let is_defined = unit.is_defined(id);
    let state_space = match space {
        GLOBAL => ".global",
        SHARED => ".shared",
        CONSTANT => ".const",
        _ => return Err(format!("PTX has no variables in address space {space}")),
    };
    if is_defined && !has_fixed_size(module, global.value_type) {
        return Err("this variable has no fixed size".to_owned());
    }
    if space == SHARED
        && (image.bytes.iter().any(|&byte| byte != 0) || !image.references.is_empty())
    {
        return Err("shared memory cannot have an initializer".to_owned());
    }
    let (size, align) = (
        module.alloc_size(global.value_type),
        global
            .align
            .unwrap_or(module.preferred_align(global.value_type)),
    );
    if size > GREATEST_VARIABLE {
        return Err(format!(
            "a variable is larger than the limit of {GREATEST_VARIABLE} bytes"
        ));
    }
    // An empty shared array stands for the memory whose size the launch gives.
    let is_dynamic = size == 0 && (space == SHARED || !is_defined);
    let word = match image.references.first() {
        Some(first) => first.size,
        None if image.bytes.is_empty() => 1,
        None => 4,
    };
    let fits =
        |reference: &Reference| reference.size == word && reference.position.is_multiple_of(word);
    let word = if size % word == 0 && align >= word && image.references.iter().all(fits) {
        word
    } else {
        1
    };
    out.put(if is_dynamic {
        ".extern "
    } else {
        unit.linkage(module, id)
    })
    .put(state_space);
    if is_managed {
        unit.chip.require("a managed variable", 30, 40)?;
        out.put(" .attribute(.managed)");
    }
    out.put(" .align ")
        .number(align)
        .put(if word == 1 { " .b" } else { " .u" })
        .number(word * 8);
    out.put(" ").put(&unit.names[id.index()]).put("[");
    if !is_dynamic {
        out.number((size / word).max(1));
    }
    out.put("]");
    if space != SHARED && !image.bytes.is_empty() {
        write_initializer(module, image, word, unit, out)?;
    }
    out.put(";\n");
    Ok(())
}

fn write_initializer(
    module: &Module,
    image: &Image,
    word: u64,
    unit: &mut Unit,
    out: &mut Text,
) -> Result<(), String> {
    let mut references = image.references.iter().peekable();
    for (position, bytes) in (0..)
        .step_by(word as usize)
        .zip(image.bytes.chunks(word as usize))
    {
        out.put(if position == 0 { " = {" } else { ", " });
        references.next_if(|reference| reference.position + reference.size <= position);
        match references
            .peek()
            .filter(|reference| reference.position <= position)
        {
            None => {
                _ = out.number(
                    bytes
                        .iter()
                        .rev()
                        .fold(0u64, |number, &byte| number << 8 | u64::from(byte)),
                )
            }
            Some(reference) if word > 1 => write_reference(module, reference, unit, out)?,
            Some(reference) => {
                unit.chip
                    .require("an unaligned address in an initializer", 0, 71)?;
                out.put("0xFF")
                    .put("00".repeat((position - reference.position) as usize))
                    .put("(");
                write_reference(module, reference, unit, out)?;
                out.put(")");
            }
        }
    }
    out.put("}");
    Ok(())
}

fn write_reference(
    module: &Module,
    reference: &Reference,
    unit: &Unit,
    out: &mut Text,
) -> Result<(), String> {
    let (name, home) = (
        &unit.names[reference.global.index()],
        home_space(module, reference.global),
    );
    match reference.space {
        _ if module[reference.global].variable().is_none() && reference.addend == 0 => {
            out.put(name)
        }
        GENERIC if matches!(home, GLOBAL | CONSTANT) => out.put("generic(").put(name).put(")"),
        GLOBAL | CONSTANT if reference.space == home => out.put(name),
        _ => {
            return Err(
                "an initializer can hold only addresses of global and constant memory".to_owned(),
            );
        }
    }
    .offset(reference.addend);
    Ok(())
}
