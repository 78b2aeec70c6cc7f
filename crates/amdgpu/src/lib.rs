//! The AMDGPU back end.
//!
//! Each function is legalized, has its control flow planned for a wave, and goes through the
//! [`STAGES`] of the machine IR. Waits and hazards are settled last, on physical instructions.

mod allocate;
mod build;
mod builtins;
mod code;
mod finish;
mod flow;
mod kernel;
mod lds;
mod machine;
mod resources;
mod select;
mod settings;
mod survey;
mod symbols;
mod tidy;
mod unit;

pub use ferrocast_gcn::Chip;

use builtins::Builtins;
use ferrocast_analysis::Knowledge;
use ferrocast_hsaco::{Definition, Function, Item, Resources, Role};
use ferrocast_ir::parallel::{Batch, Threads};
use ferrocast_ir::{Diagnostic, GlobalId, Module, Origin};
use ferrocast_target::{Form, Usage};
use settings::Settings;
use unit::Unit;

/// What [`Form::MachineIr`] can stop after.
const STAGES: [&str; 4] = ["select", "tidy", "schedule", "allocate"];

type Result<T> = std::result::Result<T, Diagnostic>;

/// What is learnt about the globals of a module, to which compiling adds some.
type Caches = (Knowledge, Builtins);

fn refusal(message: impl ToString) -> Diagnostic {
    Diagnostic::new(Origin::UNKNOWN, message.to_string())
}

/// `is_asked` says that the features are the user's, and not only what a function was written for.
pub fn chip(module: &Module, cpu: &str, features: &str, is_asked: bool) -> Result<Chip> {
    let chip = Chip::from_name(cpu).map_err(refusal)?;
    let is_free = |feature: &&str| {
        *feature == "+wavefrontsize32"
            && !chip.is_gfx11()
            && !is_asked
            && !builtins::sees_waves(module)
    };
    let kept: Vec<&str> = features
        .split(',')
        .filter(|feature| !is_free(feature))
        .collect();
    chip.with_features(&kept.join(",")).map_err(refusal)
}

/// Takes a function through the stages up to `last`.
fn translate(
    module: &mut Module,
    unit: &Unit,
    (knowledge, builtins): &mut Caches,
    (id, settings): (GlobalId, &Settings),
    last: usize,
) -> Result<(select::Selected, allocate::Registers)> {
    let mut body = module.take_body(id).expect("a defined function");
    machine::legalize(module, &mut body, knowledge, &unit.chip)?;
    body.compact();
    let flow = flow::plan(module, &mut body, id, builtins, knowledge)?;
    let mut selected = select::select(module, &body, (id, settings), &flow, unit, builtins)?;
    drop((body, flow));
    let mut registers = allocate::Registers::default();
    if last >= 1 {
        tidy::tidy(&mut selected.code, &unit.chip);
    }
    if last >= 2 {
        tidy::schedule(&mut selected.code, &unit.chip, settings.vgprs);
    }
    if last >= 3 {
        registers = allocate::allocate(&mut selected, &unit.chip, settings, unit.checks_registers)
            .map_err(|message| Diagnostic::new(module[id].origin, message))?;
    }
    Ok((selected, registers))
}

fn machine_ir(
    mut module: Module,
    unit: &Unit,
    mut caches: Caches,
    stage: Option<&str>,
) -> Result<Vec<u8>> {
    let stage = stage.unwrap_or(STAGES[1]);
    let Some(last) = STAGES.iter().position(|&name| name == stage) else {
        let known = STAGES.join(", ");
        return Err(refusal(format!(
            "there is no stage `{stage}`; the stages are {known}"
        )));
    };
    let mut text = String::new();
    for id in module.defined_functions() {
        let settings = Settings::new(&module, id, unit)?;
        let (selected, _) = translate(&mut module, unit, &mut caches, (id, &settings), last)?;
        text += &format!("function {:?}\n", module.symbols.text(module[id].name));
        ferrocast_mir::print(
            &selected.code.function,
            &selected.code,
            last == 3,
            &mut text,
        );
    }
    Ok(text.into_bytes())
}

fn usage(module: &Module, id: GlobalId, function: &Function, resources: &Resources) -> Usage {
    let is_code = |item: &&Item| !matches!(item, Item::Label(_) | Item::Location { .. });
    Usage {
        function: module.symbols.text(module[id].name).into(),
        instructions: function.code.iter().filter(is_code).count(),
        registers: resources.vgprs + resources.agprs,
        predicates: 0,
        stack_bytes: resources.scratch_size.into(),
    }
}

/// Compiles a verified module, using up its function bodies.
pub fn generate(
    mut module: Module,
    chip: Chip,
    form: Form,
    checks_registers: bool,
    threads: Threads,
    mut usages: Option<&mut Vec<Usage>>,
) -> Result<Vec<u8>> {
    let mut caches = (Knowledge::new(&module), Builtins::default());
    let mut unit = Unit::new(&mut module, chip, &mut caches.1)?;
    unit.checks_registers = checks_registers;
    if let Form::MachineIr(stage) = form {
        return machine_ir(module, &unit, caches, stage);
    }
    let functions = module.defined_functions();
    let compile = |module: &mut Module, caches: &mut Caches, at: usize| {
        let settings = Settings::new(module, functions[at], &unit)?;
        let subject = (functions[at], &settings);
        let (selected, registers) = translate(module, &unit, caches, subject, STAGES.len())?;
        let (code, resources) = finish::finish(module, &unit, subject, &selected, &registers)?;
        let is_callable = settings.kind == settings::Kind::Callable;
        Ok((
            Function {
                role: selected.role,
                code,
            },
            is_callable,
            resources,
        ))
    };
    let (mut definitions, mut finished) = (Vec::new(), Vec::new());
    let batch = Batch::using_up(&module, &functions, threads);
    batch.run(
        &mut module,
        &mut caches,
        compile,
        |module, at, (function, is_callable, resources), _| {
            if let Some(usages) = &mut usages {
                usages.push(usage(module, functions[at], &function, &resources));
            }
            definitions.push(function);
            finished.push((functions[at], is_callable, resources));
            Ok(())
        },
    )?;
    for (id, function) in functions.iter().zip(definitions) {
        unit.symbols[id.index()].definition = Definition::Function(function);
    }
    for (id, resources) in resources::with_callees(&unit, &finished) {
        if let Definition::Function(function) = &mut unit.symbols[id.index()].definition {
            match &mut function.role {
                Role::Kernel(kernel) => kernel.resources = resources,
                Role::Shader(shader) => shader.resources = resources,
                Role::Callable => {}
            }
        }
    }
    let output = unit.into_output(&module, batch.threads);
    match form {
        Form::Object => ferrocast_hsaco::code_object(&output),
        Form::Relocatable => ferrocast_hsaco::object(&output),
        _ => ferrocast_hsaco::assembly(&output).map(String::into_bytes),
    }
    .map_err(refusal)
}
