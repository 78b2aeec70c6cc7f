//! The x86-64 back end, for ELF and the System V ABI. All its code is position-independent.
//!
//! Each function is [prepared](prepare) until it holds only what can be [selected](select), then
//! [tidied](tidy), [allocated](allocate) and [finished](finish). Vectors keep their shapes in the
//! IR; selection gives each as many registers as it needs.

mod allocate;
mod assembly;
mod code;
mod convention;
mod data;
mod elf;
mod encode;
mod finish;
mod form;
mod frame;
mod inst;
mod prepare;
mod print;
mod select;
mod shape;
mod text;
mod tidy;
mod unit;

use ferrocast_analysis::Knowledge;
use ferrocast_ir::parallel::{Batch, Threads};
use ferrocast_ir::{AttributeKind, Diagnostic, GlobalId, Linkage, Module, Origin};
use ferrocast_target::x86::Features;
use ferrocast_target::{Form, Usage};
use form::Op;
use rustc_hash::FxHashSet;
use unit::Output;

/// The stages after which there is machine IR to write.
const STAGES: [&str; 2] = ["select", "allocate"];

/// What the caller chooses. A processor or features given here replace each function's own.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub cpu: Option<&'a str>,
    pub features: Option<&'a str>,
    /// Whether the allocation of registers is checked.
    pub verifies: bool,
    pub threads: Threads,
}

fn features_of_cpu(cpu: &str) -> Result<Features, String> {
    Features::of_cpu(cpu).ok_or_else(|| {
        format!("unknown x86-64 processor `{cpu}`; try x86-64, x86-64-v2, x86-64-v3 or x86-64-v4")
    })
}

impl Settings<'_> {
    /// A function's own features stay under another processor, since its code may need them.
    fn features_of(&self, module: &Module, id: GlobalId) -> Result<Features, String> {
        let cpu = self
            .cpu
            .or_else(|| module.string_attribute(id, "target-cpu"));
        let own = module
            .string_attribute(id, "target-features")
            .unwrap_or_default();
        let features = features_of_cpu(cpu.unwrap_or_default())?.adjusted(own);
        let features = features.adjusted(self.features.unwrap_or_default());
        if !features.has(Features::SSE2)
            || module.string_attribute(id, "use-soft-float") == Some("true")
        {
            return Err("x86-64 code without SSE2 is not supported".to_owned());
        }
        Ok(features)
    }
}

fn check_module(module: &Module, settings: &Settings) -> Result<(), String> {
    let others = [
        "darwin", "macos", "ios", "win", "mingw", "cygwin", "uefi", "x32",
    ];
    let system = module.triple.split_once('-').map_or("", |halves| halves.1);
    if others.iter().any(|name| system.contains(name)) {
        let triple = &module.triple;
        return Err(format!(
            "only ELF with the 64-bit System V ABI is supported, not `{triple}`"
        ));
    }
    if module.layout.big_endian || module.layout.pointer(0).index_bits != 64 {
        return Err("x86-64 needs a little-endian data layout with 64-bit pointers".to_owned());
    }
    if !module.symbols[module.assembly].trim_ascii().is_empty() {
        return Err("module-level assembly is not supported on x86-64".to_owned());
    }
    features_of_cpu(settings.cpu.unwrap_or_default()).map(drop)
}

fn check_names(module: &Module) -> Result<(), Diagnostic> {
    let mut defined = FxHashSet::default();
    for (id, global) in module.globals() {
        let comdat = global
            .comdat
            .map(|index| module.comdats[index as usize].name);
        let mut names = [global.name, global.section].into_iter().chain(comdat);
        if names.any(|name| module.symbols[name].contains(&0)) {
            return Err(Diagnostic::new(
                global.origin,
                "a name in ELF cannot hold a zero byte",
            ));
        }
        if !global.is_declaration()
            && global.linkage != Linkage::AvailableExternally
            && let Some(name) = defined.replace(unit::symbol_name(module, id))
        {
            let message = format!("the symbol `{}` is defined twice", name.escape_ascii());
            return Err(Diagnostic::new(global.origin, message));
        }
    }
    Ok(())
}

/// Makes sure that nothing beyond the function's features is written.
fn check_features(text: &text::Text) -> Result<(), String> {
    for inst in &text.insts {
        let needs = inst.needs(inst.encoding(text.features, inst.has_high_register()));
        if let Some(missing) = text.features.first_missing(needs) {
            return Err(format!(
                "`{}` needs the feature `{missing}`",
                inst.op.names().0
            ));
        }
    }
    Ok(())
}

fn usage(name: &[u8], text: &text::Text, allocated: &allocate::Allocated, stack: u32) -> Usage {
    let count = |bank: usize| allocated.banks[bank].used.iter().count() as u32;
    let is_real = |inst: &&inst::Inst| !matches!(inst.op, Op::Label | Op::FrameNote);
    Usage {
        function: String::from_utf8_lossy(name).into_owned(),
        instructions: text.insts.iter().filter(is_real).count(),
        registers: count(0) * 2 + count(1) * u32::from(allocated.widest / 4),
        predicates: count(2),
        stack_bytes: stack.into(),
    }
}

fn selected(
    module: &mut Module,
    id: GlobalId,
    knowledge: &Knowledge,
    settings: &Settings,
) -> Result<code::Code, Diagnostic> {
    let refuse = |message: String| Diagnostic::new(module[id].origin, message);
    let features = settings.features_of(module, id).map_err(refuse)?;
    let function = module[id].function().expect("a function");
    if function.prefix.or(function.prologue).is_some()
        || (module.attributes).has_function(module[id].attributes, AttributeKind::Naked)
    {
        return Err(refuse(
            "naked functions, and prefix and prologue data, are not supported".into(),
        ));
    }
    let mut body = module.take_body(id).expect("a defined function");
    prepare::run(module, &mut body, knowledge, features)?;
    let mut code = select::run(module, &body, id, features)?;
    drop(body);
    tidy::run(&mut code);
    Ok(code)
}

fn machine_ir(
    mut module: Module,
    functions: &[GlobalId],
    settings: &Settings,
    stage: &str,
) -> Result<Vec<u8>, Diagnostic> {
    if !STAGES.contains(&stage) {
        let message = format!(
            "unknown stage `{stage}`; there are {}",
            STAGES.join(" and ")
        );
        return Err(Diagnostic::new(Origin::UNKNOWN, message));
    }
    let (knowledge, mut listing) = (Knowledge::new(&module), String::new());
    for &id in functions {
        let mut code = selected(&mut module, id, &knowledge, settings)?;
        let refuse = |message: String| Diagnostic::new(module[id].origin, message);
        let is_allocated = stage != STAGES[0];
        match is_allocated {
            true => _ = allocate::run(&mut code, settings.verifies).map_err(refuse)?,
            false => _ = allocate::lower(&mut code),
        }
        listing += &format!("{:?}:\n", module.symbols.text(module[id].name));
        ferrocast_mir::print(&code.function, &allocate::Names, is_allocated, &mut listing);
    }
    Ok(listing.into_bytes())
}

struct Compiled {
    text: text::Text,
    constants: Vec<code::Constant>,
    align: u64,
    usage: Option<Usage>,
}

fn compile(
    module: &mut Module,
    id: GlobalId,
    knowledge: &Knowledge,
    settings: &Settings,
    measures: bool,
) -> Result<Compiled, Diagnostic> {
    let mut code = selected(module, id, knowledge, settings)?;
    let refuse = |message: String| Diagnostic::new(module[id].origin, message);
    let allocated = allocate::run(&mut code, settings.verifies).map_err(refuse)?;
    let frame = frame::Frame::new(&code.demands, &allocated);
    let text = finish::run(&code, &allocated, &frame);
    check_features(&text).map_err(refuse)?;
    let least = match code.hot.is_empty() {
        true => 16,
        false => finish::LOOP_ALIGN.into(),
    };
    let align = module[id].align.unwrap_or(1).max(least);
    if align > data::GREATEST_ALIGN {
        let most = data::GREATEST_ALIGN;
        return Err(refuse(format!("code is aligned to at most {most}")));
    }
    Ok(Compiled {
        usage: measures.then(|| usage(module.name_of(id), &text, &allocated, frame.bytes())),
        text,
        constants: code.constants,
        align,
    })
}

/// Writes a verified module, using up its function bodies.
pub fn generate(
    mut module: Module,
    settings: &Settings,
    form: Form,
    mut usages: Option<&mut Vec<Usage>>,
) -> Result<Vec<u8>, Diagnostic> {
    check_module(&module, settings).map_err(|why| Diagnostic::new(Origin::UNKNOWN, why))?;
    check_names(&module)?;
    let mut functions = module.listed_globals();
    functions.retain(|&id| {
        module[id].body().is_some() && module[id].linkage != Linkage::AvailableExternally
    });
    let out: &mut dyn Output = match form {
        Form::MachineIr(stage) => {
            return machine_ir(module, &functions, settings, stage.unwrap_or(STAGES[0]));
        }
        Form::Assembly => &mut assembly::Assembly::default(),
        _ => &mut elf::Elf::new(),
    };
    let (mut knowledge, mut pool) = (Knowledge::new(&module), unit::Pool::default());
    let measures = usages.is_some();
    Batch::using_up(&module, &functions, settings.threads).run(
        &mut module,
        &mut knowledge,
        |module, knowledge, at| compile(module, functions[at], knowledge, settings, measures),
        |module, at, mut compiled, globals| {
            if let Some(usages) = &mut usages {
                usages.extend(compiled.usage);
            }
            compiled.text.link(&compiled.constants, &mut pool, globals);
            out.function(module, functions[at], &compiled.text, compiled.align);
            Ok(())
        },
    )?;
    let mut is_written = vec![false; module.global_count()];
    functions
        .iter()
        .for_each(|id| is_written[id.index()] = true);
    data::write(&mut module, is_written, out)?;
    out.finish(&module, &pool)
}
