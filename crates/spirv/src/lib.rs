//! The SPIR-V back end, for OpenCL kernels. It is written straight from IR.
//!
//! Vectors and aggregates that SPIR-V has stay whole, and the rest is legalized. Each pointer is
//! given a pointee type, and is cast where a use wants another. Calls of OpenCL's builtins become
//! instructions. Types, capabilities and extensions are declared when something first needs them.

mod builtins;
mod constants;
mod entry_points;
mod environment;
mod function;
mod layout;
mod machine;
mod mangling;
mod negations;
mod prepare;
mod signature;
mod sources;
mod text;
mod types;
mod unit;
mod variables;
mod words;
mod wrappers;

pub use prepare::prepare;

use environment::Environment;
use ferrocast_analysis::Knowledge;
use ferrocast_ir::parallel::{self, Threads};
use ferrocast_ir::{Body, Diagnostic, GlobalId, Module, Origin};
use ferrocast_target::{Form, Usage};
use layout::Layouts;
use machine::Device;
use unit::Unit;

/// Looks at the body of each function, on several threads if that pays. Each has its own layouts.
fn survey<R: Send>(
    module: &Module,
    functions: &[GlobalId],
    threads: Threads,
    look: impl Fn(&Layouts, &Body) -> R + Sync,
) -> Vec<R> {
    let threads = threads.for_functions(module, functions);
    let shares = functions.chunks(functions.len().div_ceil(threads).max(1));
    let survey = |share: &[GlobalId]| {
        let layouts = Layouts::default();
        let body = |&id: &GlobalId| module[id].body().expect("a defined function");
        Vec::from_iter(share.iter().map(|id| look(&layouts, body(id))))
    };
    let found = parallel::map(threads, shares.collect(), survey);
    found.into_iter().flatten().collect()
}

/// Writes a verified module that has been through [`prepare`].
pub fn generate(
    mut module: Module,
    form: Form,
    threads: Threads,
    mut usages: Option<&mut Vec<Usage>>,
) -> Result<Vec<u8>, Diagnostic> {
    let unplaced = |message: String| Diagnostic::new(Origin::UNKNOWN, message);
    if let Form::MachineIr(_) = form {
        let message = "there is no machine IR: SPIR-V is written straight from the IR";
        return Err(unplaced(message.to_owned()));
    }
    let environment = Environment::of(&module).map_err(unplaced)?;
    let (knowledge, layouts) = (Knowledge::new(&module), Layouts::default());
    wrappers::wrap_kernels(&mut module, &layouts, threads);
    let (functions, device) = (module.defined_functions(), Device::new(&layouts));
    let has_barriers = negations::has_barriers(&module);
    let are_legal = survey(&module, &functions, threads, |layouts, body| {
        Device::new(layouts).takes_whole(&module, body)
    });
    for (&id, is_legal) in functions.iter().zip(are_legal) {
        let mut body = module.take_body(id).expect("a defined function");
        if !is_legal {
            body.drop_unreachable();
            machine::widen_atomic_accesses(&mut module, &mut body);
            ferrocast_lower::legalize(&mut module, &mut body, &knowledge, &device)?;
        }
        if has_barriers {
            negations::hide(&mut module, &mut body);
        }
        module.put_body(id, body);
    }
    let images = variables::images(&mut module, &layouts)?;
    let mut unit = Unit::new(&module, environment, &layouts, &images);
    unit.define_exported_variables()?;
    for &id in &functions {
        let extent = function::write(&mut unit, id)?;
        if let Some(usages) = &mut usages {
            usages.push(extent.usage(&unit, id));
        }
    }
    unit.declare_entry_points(&functions)?;
    let sections = unit.finish()?;
    // The bytes can then take the memory of the bodies.
    drop(module);
    Ok(match form {
        Form::Assembly => text::print(&sections),
        _ => words::to_bytes(&sections),
    })
}
