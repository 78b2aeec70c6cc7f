//! The symbol of each global, and the contents of variables.

use crate::Result;
use ferrocast_analysis::Address;
use ferrocast_hsaco::{Data, Definition, Linkage, Pointer, Symbol, SymbolId, Visibility};
use ferrocast_ir::{self as ir, Body, Diagnostic, GlobalId, GlobalKind, Module, ThreadLocal};
use ferrocast_lower::Image;
use ferrocast_target::amdgpu::{CONSTANT, FLAT, GLOBAL, LOCAL};
use rustc_hash::FxHashSet;

pub fn is_in_device_memory(space: u32) -> bool {
    matches!(space, FLAT | GLOBAL | CONSTANT)
}

pub fn alignment(module: &Module, id: GlobalId) -> u64 {
    module[id]
        .align
        .unwrap_or_else(|| module.preferred_align(module[id].value_type))
}

fn data(
    module: &mut Module,
    id: GlobalId,
    contents: ir::Const,
    constant: bool,
) -> std::result::Result<Data, String> {
    let mut image = Image::default();
    image.add(module, contents, 0)?;
    let mut pointers = Vec::new();
    for reference in image.references {
        if reference.size != 8 || !is_in_device_memory(module[reference.global].space) {
            return Err(
                "an initializer can only hold 64-bit addresses of global memory".to_owned(),
            );
        }
        pointers.push(Pointer {
            at: reference.position,
            symbol: SymbolId(reference.global.0),
            offset: reference.addend,
        });
    }
    Ok(Data {
        constant,
        // Scalar loads read whole words.
        alignment: alignment(module, id).clamp(4, 1 << 31) as u32,
        size: module.alloc_size(module[id].value_type),
        bytes: image.bytes,
        pointers,
    })
}

fn definition(module: &mut Module, id: GlobalId) -> std::result::Result<Definition, String> {
    let global = &module[id];
    if module.lists_constructors(id) {
        return Err("AMDGPU has no global constructors or destructors".to_owned());
    }
    if global.linkage == ir::Linkage::AvailableExternally
        || module.name_of(id).starts_with(b"llvm.")
    {
        return Ok(Definition::External);
    }
    match global.kind {
        _ if global.thread_local != ThreadLocal::No => {
            Err("AMDGPU has no thread-local variables".to_owned())
        }
        GlobalKind::IFunc(_) => Err("AMDGPU has no ifuncs".to_owned()),
        GlobalKind::Function(ref function)
            if function.prefix.or(function.prologue).is_some() && !global.is_declaration() =>
        {
            Err("prefix and prologue data are not supported on AMDGPU".to_owned())
        }
        GlobalKind::Alias(target) if global.space != LOCAL => {
            let (mut place, mut offset) = (target.into(), 0i64);
            // The verifier has refused cycles.
            loop {
                let address = Address::of(module, &Body::default(), place);
                let target = module
                    .as_global(address.base)
                    .ok_or("an alias must name a place in a global")?;
                offset = offset.wrapping_add(address.offset);
                match module[target].kind {
                    GlobalKind::Alias(next) => place = next.into(),
                    _ => {
                        return Ok(Definition::Alias {
                            target: SymbolId(target.0),
                            offset,
                        });
                    }
                }
            }
        }
        GlobalKind::Variable(ir::Variable {
            initializer: Some(contents),
            is_constant,
            ..
        }) => match global.space {
            LOCAL if module.is_undefined(contents.into()) => Ok(Definition::External),
            LOCAL => Err("a variable in LDS cannot have an initializer".to_owned()),
            space if is_in_device_memory(space) => {
                data(module, id, contents, is_constant).map(Definition::Data)
            }
            space => Err(format!("AMDGPU has no variables in address space {space}")),
        },
        _ => Ok(Definition::External),
    }
}

/// Functions get their definitions later.
pub fn describe(module: &mut Module) -> Result<Vec<Symbol>> {
    let ids = (0..module.global_count() as u32).map(GlobalId);
    let describe = |id: GlobalId| {
        let definition = definition(module, id)
            .map_err(|message| Diagnostic::new(module[id].origin, message))?;
        let (global, name) = (&module[id], module.name_of(id));
        let mut name = name.strip_prefix(b"\x01").unwrap_or(name).to_vec();
        if name.is_empty() {
            name = format!("__unnamed_{}", id.0).into_bytes();
            while module.find_global(&name).is_some() {
                name.push(b'_');
            }
        }
        let linkage = match global.linkage {
            linkage if linkage.is_local() => Linkage::Local,
            ir::Linkage::External => Linkage::Global,
            ir::Linkage::AvailableExternally if global.function().is_none() => Linkage::Global,
            _ => Linkage::Weak,
        };
        let visibility = match global.visibility {
            ir::Visibility::Default => Visibility::Default,
            ir::Visibility::Hidden => Visibility::Hidden,
            ir::Visibility::Protected => Visibility::Protected,
        };
        Ok(Symbol {
            name,
            linkage,
            visibility,
            definition,
        })
    };
    let symbols = ids.map(describe).collect::<Result<Vec<_>>>()?;
    check_names(module, &symbols)?;
    Ok(symbols)
}

/// `@a` and `@"\01a"` are two globals with one symbol.
fn check_names(module: &Module, symbols: &[Symbol]) -> Result<()> {
    let mut defined = FxHashSet::default();
    for (id, global) in module.globals() {
        let name = &symbols[id.index()].name;
        let is_written = !global.is_declaration()
            && global.linkage != ir::Linkage::AvailableExternally
            && global.space != LOCAL;
        if is_written && !defined.insert(name) {
            let message = format!("the symbol `{}` is defined twice", name.escape_ascii());
            return Err(Diagnostic::new(global.origin, message));
        }
    }
    Ok(())
}
