//! The PTX back end. PTX has as many registers as it likes, so it is written straight from IR.
//!
//! Each function has its calling convention made explicit, is legalized, has the patterns that
//! PTX does in one instruction marked, and is printed. Calls and parameters are laid out as
//! NVIDIA's ABI says, so the result links with what other compilers make.

mod chip;
mod convention;
mod dialect;
mod division;
mod function;
mod machine;
mod names;
mod nvvm;
mod reflect;
mod select;
mod signature;
mod signs;
mod text;
mod unit;
mod variables;

pub use chip::{CHIPS, Chip};
pub use dialect::translate_nvvm;
pub use reflect::fold_reflection;

use ferrocast_analysis::{Knowledge, remove_dead_code};
use ferrocast_ir::parallel::{Batch, Threads};
use ferrocast_ir::{Diagnostic, Module, Origin};
use ferrocast_target::Usage;

/// Writes a verified module as PTX, using up its function bodies.
pub fn generate(
    mut module: Module,
    chip: Chip,
    threads: Threads,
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
    let unit = unit::Unit::new(&module, chip)?;
    let (functions, measures) = (module.defined_functions(), usages.is_some());
    let compile = |module: &mut Module, (knowledge, templates): &mut (Knowledge, _), at: usize| {
        let id = functions[at];
        let mut body = module.take_body(id).expect("a defined function");
        convention::make_explicit(module, &mut body, id)?;
        division::shorten(module, &mut body);
        ferrocast_lower::legalize(module, &mut body, knowledge, &chip)?;
        body.compact();
        let forms = select::select(module, &mut body, &chip);
        remove_dead_code(module, &mut body, knowledge);
        function::write(module, (id, &body), &forms, &unit, templates, measures)
    };
    let (mut caches, mut written) = ((Knowledge::new(&module), Default::default()), Vec::new());
    let batch = Batch::using_up(&module, &functions, threads);
    batch.run(
        &mut module,
        &mut caches,
        compile,
        |_, _, mut function, _| {
            if let Some(usages) = &mut usages {
                usages.extend(function.usage.take());
            }
            written.push(function);
            Ok(())
        },
    )?;
    unit.finish(&mut module, written)
}
