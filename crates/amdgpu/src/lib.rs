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

use ferrocast_analysis::Knowledge;
use ferrocast_hsaco::{Definition, Function, Item, Role};
use ferrocast_ir::{Diagnostic, GlobalId, Module, Origin};
use ferrocast_target::{Form, Usage};
use settings::Settings;
use unit::Unit;

/// What [`Form::MachineIr`] can stop after.
const STAGES: [&str; 4] = ["select", "tidy", "schedule", "allocate"];

type Result<T> = std::result::Result<T, Diagnostic>;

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
    unit: &mut Unit,
    knowledge: &Knowledge,
    (id, settings): (GlobalId, &Settings),
    last: usize,
) -> Result<(select::Selected, allocate::Registers)> {
    let mut body = module.take_body(id).expect("a defined function");
    machine::legalize(module, &mut body, knowledge, &unit.chip)?;
    let flow = flow::plan(module, &mut body, id, &mut unit.builtins, knowledge)?;
    let mut selected = select::select(module, &body, (id, settings), &flow, unit)?;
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

fn machine_ir(mut module: Module, mut unit: Unit, stage: Option<&str>) -> Result<Vec<u8>> {
    let stage = stage.unwrap_or(STAGES[1]);
    let Some(last) = STAGES.iter().position(|&name| name == stage) else {
        let known = STAGES.join(", ");
        return Err(refusal(format!(
            "there is no stage `{stage}`; the stages are {known}"
        )));
    };
    let (knowledge, mut text) = (Knowledge::new(&module), String::new());
    for id in module.defined_functions() {
        let settings = Settings::new(&module, id, &unit)?;
        let (selected, _) = translate(&mut module, &mut unit, &knowledge, (id, &settings), last)?;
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

/// Compiles a verified module, using up its function bodies.
pub fn generate(
    mut module: Module,
    chip: Chip,
    form: Form,
    checks_registers: bool,
    mut usages: Option<&mut Vec<Usage>>,
) -> Result<Vec<u8>> {
    let mut unit = Unit::new(&mut module, chip)?;
    unit.checks_registers = checks_registers;
    if let Form::MachineIr(stage) = form {
        return machine_ir(module, unit, stage);
    }
    let (knowledge, mut finished) = (Knowledge::new(&module), Vec::new());
    for id in module.defined_functions() {
        let settings = Settings::new(&module, id, &unit)?;
        let (selected, registers) = translate(
            &mut module,
            &mut unit,
            &knowledge,
            (id, &settings),
            STAGES.len(),
        )?;
        let (code, resources) =
            finish::finish(&module, &mut unit, (id, &settings), &selected, &registers)?;
        if let Some(usages) = &mut usages {
            let is_code = |item: &&Item| !matches!(item, Item::Label(_) | Item::Location { .. });
            usages.push(Usage {
                function: module.symbols.text(module[id].name).into(),
                instructions: code.iter().filter(is_code).count(),
                registers: resources.vgprs + resources.agprs,
                predicates: 0,
                stack_bytes: resources.scratch_size.into(),
            });
        }
        unit.symbols[id.index()].definition = Definition::Function(Function {
            role: selected.role,
            code,
        });
        finished.push((id, settings.kind == settings::Kind::Callable, resources));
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
    let output = unit.into_output(&module);
    match form {
        Form::Object => ferrocast_hsaco::code_object(&output),
        Form::Relocatable => ferrocast_hsaco::object(&output),
        _ => ferrocast_hsaco::assembly(&output).map(String::into_bytes),
    }
    .map_err(refusal)
}
