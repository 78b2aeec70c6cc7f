//! Brings what older releases of LLVM wrote to the form that LLVM 22 gives it. Both readers use it.
//!
//! The result is the module that LLVM itself would hold, down to the order of the declarations and
//! the names of temporaries. Old intrinsics of targets other than NVPTX pass through as they are.

mod annotations;
mod attributes;
mod calls;
mod intrinsics;
mod rules;

pub use annotations::nvvm_annotations;
pub use attributes::{argument_with_element_type, string_attributes};
use intrinsics::{Order, Upgrades};

use crate::{
    Diagnostic, GlobalId, Inst, MemoryEffects, MemoryRegion, Module, RecordKind, Shape, Value,
};

/// Upgrades a module that was read from text, which may call intrinsics without declaring them.
pub fn text_module(
    module: &mut Module,
    undeclared: &[GlobalId],
    keep_names: bool,
) -> Result<(), Diagnostic> {
    intrinsics::declare_from_calls(module, undeclared)?;
    rewrite_module(module, Order::ByDeclaration, keep_names)
}

/// Upgrades a module that was read from bitcode.
pub fn bitcode_module(module: &mut Module, keep_names: bool) -> Result<(), Diagnostic> {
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
    Ok(())
}

/// The effects that a function attribute from before `memory(...)` allows.
pub fn old_memory_attribute(name: &str) -> Option<MemoryEffects> {
    let (arguments, inaccessible) = (
        MemoryEffects::only(MemoryRegion::Argument),
        MemoryEffects::only(MemoryRegion::Inaccessible),
    );
    Some(match name {
        "readnone" => MemoryEffects::NONE,
        "readonly" => MemoryEffects::READ,
        "writeonly" => MemoryEffects::WRITE,
        "argmemonly" => arguments,
        "inaccessiblememonly" => inaccessible,
        "inaccessiblemem_or_argmemonly" => arguments.union(inaccessible),
        _ => return None,
    })
}

/// The debug record for a call of an `llvm.dbg` intrinsic; see [`RecordKind::arrange`].
pub fn debug_intrinsic(
    module: &mut Module,
    callee: GlobalId,
    list: Option<&[Value]>,
    arguments: &[Value],
    operands: &mut Vec<Value>,
) -> Option<Inst> {
    const DW_OP_DEREF: u64 = 6;
    let mut arguments = arguments.to_vec();
    let kind = match module.name_of(callee).strip_prefix(b"llvm.dbg.")? {
        b"addr" => {
            let expression = arguments.last_mut()?;
            let elements = [
                module.metadata.numbers(expression.as_meta()?),
                &[DW_OP_DEREF],
            ]
            .concat();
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
        name => RecordKind::from_name(str::from_utf8(name).ok()?)?,
    };
    kind.arrange(list, &arguments, operands)
}
