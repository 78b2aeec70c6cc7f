//! Brings what older releases of LLVM wrote to the form that LLVM 22 gives it. Both readers use it.
//!
//! The result is the module that LLVM itself would hold, down to the order of the declarations and
//! the names of temporaries. Old intrinsics of targets other than NVPTX pass through as they are.

mod annotations;
mod attributes;
mod bitcode;
mod calls;
mod intrinsics;
mod layout;
mod overloads;
mod rules;

pub use annotations::nvvm_annotations;
pub use attributes::{argument_with_element_type, string_attributes};
pub use bitcode::refuse_old_objective_c;
use intrinsics::{Order, Upgrades};
pub use layout::data_layout;

use crate::{
    Diagnostic, GlobalId, Inst, MemoryEffects, MemoryRegion, Module, RecordKind, Shape, Value,
};

/// Upgrades a module that was read from text, which may call intrinsics without declaring them.
pub fn text_module(
    module: &mut Module,
    undeclared: &[GlobalId],
    keep_names: bool,
) -> Result<(), Diagnostic> {
    let written = module.listing.len();
    intrinsics::declare_from_calls(module, undeclared)?;
    rewrite_module(module, Order::ByDeclaration { written }, keep_names)
}

/// Upgrades a module that was read from bitcode.
pub fn bitcode_module(module: &mut Module, keep_names: bool) -> Result<(), Diagnostic> {
    bitcode::mend(module)?;
    rewrite_module(module, Order::ByFunction, keep_names)
}

fn rewrite_module(module: &mut Module, order: Order, keep_names: bool) -> Result<(), Diagnostic> {
    let mut upgrades = Upgrades::plan(module, order, keep_names)?;
    if !upgrades.is_empty() {
        for id in module.defined_functions() {
            let mut body = module.take_body(id).expect("a defined function");
            upgrades.apply(module, id, &mut body)?;
            module.put_body(id, body);
        }
        upgrades.finish(module);
    }
    nvvm_annotations(module);
    category_sections(module);
    Ok(())
}

/// The section of Objective-C categories was once spelled with spaces.
fn category_sections(module: &mut Module) {
    for id in (0..module.global_count() as u32).map(GlobalId) {
        let section = &module.symbols[module[id].section];
        if section.starts_with(b"__DATA, __objc_catlist") && module[id].variable().is_some() {
            let parts: Vec<_> = section
                .split(|&byte| byte == b',')
                .map(<[u8]>::trim_ascii)
                .collect();
            module[id].section = module.symbols.intern(parts.join(&b','));
        }
    }
}

/// The effects that a function attribute from before `memory(...)` allows.
pub fn old_memory_attribute(name: &[u8]) -> Option<MemoryEffects> {
    let (arguments, inaccessible) = (
        MemoryEffects::only(MemoryRegion::Argument),
        MemoryEffects::only(MemoryRegion::Inaccessible),
    );
    Some(match name {
        b"readnone" => MemoryEffects::NONE,
        b"readonly" => MemoryEffects::READ,
        b"writeonly" => MemoryEffects::WRITE,
        b"argmemonly" => arguments,
        b"inaccessiblememonly" => inaccessible,
        b"inaccessiblemem_or_argmemonly" => arguments.union(inaccessible),
        _ => return None,
    })
}

/// Whether calls of the function with this name become debug records.
pub fn is_debug_intrinsic(name: &[u8]) -> bool {
    matches!(
        name.strip_prefix(b"llvm.dbg."),
        Some(b"value" | b"declare" | b"assign" | b"label" | b"addr")
    )
}

/// The debug record for a call of an `llvm.dbg` intrinsic; see [`RecordKind::arrange`].
pub fn debug_intrinsic(
    module: &mut Module,
    callee: GlobalId,
    list: Option<&[Value]>,
    arguments: &[Value],
    operands: &mut Vec<Value>,
) -> Option<Inst> {
    let mut arguments = arguments.to_vec();
    let kind = match module.name_of(callee).strip_prefix(b"llvm.dbg.")? {
        b"addr" => {
            let expression = arguments.last_mut()?;
            let elements = dereferenced(module.metadata.numbers(expression.as_meta()?));
            *expression = module
                .metadata
                .intern(Shape::Expression, &[], &elements)
                .into();
            RecordKind::Value
        }
        // It once took an offset, which nothing set to anything but zero.
        b"value" if arguments.len() == 4 => {
            module
                .as_int(arguments.remove(1))
                .filter(|&offset| offset == 0)?;
            RecordKind::Value
        }
        name => RecordKind::from_name(name)?,
    };
    kind.arrange(list, &arguments, operands)
}

/// An expression with a load added before its closing operations.
fn dereferenced(mut elements: &[u64]) -> Vec<u64> {
    const DEREF: u64 = 0x06;
    const NO_OFFSET: [u64; 2] = [0x23, 0];
    const CLOSING: [u64; 2] = [0x9f, 0x1000];
    let mut result = Vec::new();
    while let Some(&operation) = elements.first().filter(|first| !CLOSING.contains(first)) {
        let length = 1 + crate::schema::expression_arguments(operation);
        let step;
        (step, elements) = elements.split_at(length.min(elements.len()));
        result.extend(step.iter().filter(|_| step != NO_OFFSET));
    }
    [&result, &[DEREF][..], elements].concat()
}
