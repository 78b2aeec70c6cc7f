//! The PTX back end. PTX has as many registers as it likes, so it is written straight from IR.
//!
//! Each function has its calling convention made explicit, is legalized, has the patterns that
//! PTX does in one instruction marked, and is printed. Calls and parameters are laid out as
//! NVIDIA's ABI says, so the result links with what other compilers make.

mod chip;
mod convention;
mod dialect;
mod function;
mod machine;
mod names;
mod nvvm;
mod reflect;
mod select;
mod signature;
mod text;
mod unit;
mod variables;

pub use chip::{CHIPS, Chip};
pub use dialect::translate_nvvm;
pub use reflect::fold_reflection;

use ferrocast_analysis::{Knowledge, remove_dead_code};
use ferrocast_ir::{Diagnostic, Module, Origin};
use ferrocast_target::Usage;

/// Writes a verified module as PTX, using up its function bodies.
pub fn generate(
    mut module: Module,
    chip: Chip,
    mut usages: Option<&mut Vec<Usage>>,
) -> Result<Vec<u8>, Diagnostic> {
    let bits = if module.triple.starts_with("nvptx64") {
        64
    } else {
        32
    };
    if module.layout.big_endian || module.layout.pointer(0).bits != bits {
        let message = format!(
            "`{}` needs a little-endian data layout with {bits}-bit pointers",
            module.triple
        );
        return Err(Diagnostic::new(Origin::UNKNOWN, message));
    }
    translate_nvvm(&mut module, true)?;
    let knowledge = Knowledge::new(&module);
    let mut unit = unit::Unit::new(&module, chip)?;
    for id in module.defined_functions() {
        let mut body = module.take_body(id).expect("a defined function");
        convention::make_explicit(&mut module, &mut body, id)?;
        ferrocast_lower::legalize(&mut module, &mut body, &knowledge, &chip)?;
        let forms = select::select(&mut module, &mut body, &chip);
        remove_dead_code(&module, &mut body, &knowledge);
        let usages = usages.as_deref_mut();
        function::write(&mut module, &body, id, &forms, &mut unit, usages)?;
    }
    unit.finish(&mut module)
}
