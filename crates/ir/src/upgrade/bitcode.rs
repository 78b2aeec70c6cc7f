//! What LLVM mends in a whole module only when it reads bitcode.

use crate::verify::misfit_attributes;
use crate::{AttributeList, AttributeSet, ConstKind, Diagnostic, GlobalId, Module, Type};

pub(super) fn mend(module: &mut Module) -> Result<(), Diagnostic> {
    refuse_old_objective_c(module)?;
    linker_options(module);
    for id in (0..module.global_count() as u32).map(GlobalId) {
        if module[id].function().is_some() {
            let (list, signature) = (module[id].attributes, module[id].value_type);
            module[id].attributes = without_misfits(module, list, signature);
        }
    }
    let count = module.call_sites.items().len() as u32;
    let mend_site = |number: u32| {
        let site = module.call_sites[number];
        let attributes = without_misfits(module, site.attributes, site.signature);
        (module.call_sites).intern(crate::CallSite { attributes, ..site })
    };
    let sites: Vec<u32> = (0..count).map(mend_site).collect();
    if !sites.iter().copied().eq(0..count) {
        for id in module.defined_functions() {
            let mut body = module.take_body(id).expect("a defined function");
            for value in body.instructions().collect::<Vec<_>>() {
                if body[value].op.is_call() {
                    body[value].aux = sites[body[value].aux as usize];
                }
            }
            module.put_body(id, body);
        }
    }
    Ok(())
}

/// Old releases let an attribute stand on a type for which it means nothing.
fn without_misfits(module: &mut Module, list: AttributeList, signature: Type) -> AttributeList {
    let sets = module.attributes.sets(list);
    let misfits = |(ty, &set): (Type, &AttributeSet)| match module.attributes.mask(set) {
        0 => 0,
        mask => mask & misfit_attributes(&module.types, ty),
    };
    let slots = module.types.parts(signature).zip(sets.iter().skip(1));
    if slots.clone().all(|slot| misfits(slot) == 0) {
        return list;
    }
    let (masks, mut sets): (Vec<u128>, _) = (slots.map(misfits).collect(), sets.to_vec());
    for (set, mask) in sets[1..].iter_mut().zip(masks) {
        let mut items = module.attributes.items(*set).to_vec();
        items.retain(|item| item.kind().is_none_or(|kind| kind.bit() & mask == 0));
        *set = module.attributes.make_set(&items);
    }
    module.attributes.make_list(&sets)
}

/// The module flag became a named list.
fn linker_options(module: &mut Module) {
    let pool = &mut module.metadata;
    let flag = (module.symbols.find("Linker Options")).and_then(|key| pool.module_flag(key));
    if let Some(options) = flag.filter(|_| pool.named("llvm.linker.options").is_empty()) {
        *pool.named_mut(b"llvm.linker.options") = pool.operands(options).to_vec();
    }
}

/// In bitcode, its calls of the runtime stand for intrinsics and its markers for other markers.
pub fn refuse_old_objective_c(module: &Module) -> Result<(), Diagnostic> {
    const MARKER: &[u8] = b"# marker for objc_retainAutoreleaseReturnValue";
    let is_marker = |index| match module.constants[crate::Const(index)].kind {
        ConstKind::InlineAsm(assembly) => module.symbols[assembly.text].ends_with(MARKER),
        _ => false,
    };
    let markers = (module.metadata).named("clang.arc.retainAutoreleasedReturnValueMarker");
    if markers.is_empty()
        && module.find_global("clang.arc.use").is_none()
        && !(0..module.constants.count() as u32).any(is_marker)
    {
        return Ok(());
    }
    let origin = module.globals().next().map(|(_, global)| global.origin);
    let message = "Objective-C reference counting from before LLVM 9 is not supported";
    Err(Diagnostic::new(origin.unwrap_or_default(), message))
}
