//! Chooses the back end, and writes a module in the form that was asked for.

use crate::{Emit, Options};
use ferrocast_ir::{Diagnostic, Module, Origin};
use ferrocast_ptx::Chip;
use ferrocast_target::{Arch, Form, Usage};

pub const TARGETS: &[&str] = &["nvptx64", "nvptx", "amdgcn", "spirv64", "spirv32", "x86_64"];

/// The first value that a function of the module has for a string attribute.
fn stated(module: &Module, key: &str) -> Option<String> {
    let mut defined = module.defined_functions().into_iter();
    defined.find_map(|id| Some(module.string_attribute(id, key)?.to_owned()))
}

/// `None` if the module is not for an NVIDIA chip.
pub fn nvidia_chip(module: &Module, options: &Options) -> Result<Option<Chip>, Diagnostic> {
    if Arch::of_triple(&module.triple) != Arch::Nvptx {
        return Ok(None);
    }
    let cpu = options
        .cpu
        .clone()
        .or_else(|| stated(module, "target-cpu"))
        .unwrap_or_default();
    let chip = match &options.features {
        Some(features) => Chip::new(&cpu, features),
        // What a function was written for is a floor, and no reason to refuse a newer chip.
        None => Chip::new(&cpu, "")
            .map(|chip| chip.with_floor(&stated(module, "target-features").unwrap_or_default())),
    };
    chip.map(Some)
        .map_err(|message| Diagnostic::new(Origin::UNKNOWN, message))
}

fn amd_chip(module: &Module, options: &Options) -> Result<ferrocast_amdgpu::Chip, Diagnostic> {
    let versioned = || {
        let version = module.triple.split('-').next()?.strip_prefix("amdgpu")?;
        (!version.is_empty()).then(|| format!("gfx{}", version.replace('.', "")))
    };
    let given = |option: &Option<String>, key| option.clone().or_else(|| stated(module, key));
    let cpu = given(&options.cpu, "target-cpu")
        .or_else(versioned)
        .ok_or_else(|| refusal("the module names no AMD chip; give one, such as gfx942"))?;
    let is_asked = options.features.is_some();
    let features = given(&options.features, "target-features").unwrap_or_default();
    ferrocast_amdgpu::chip(module, &cpu, &features, is_asked)
}

fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Origin::UNKNOWN, message.into())
}

fn generate(
    module: Module,
    options: &Options,
    form: Form,
    usages: Option<&mut Vec<Usage>>,
) -> Result<Vec<u8>, Diagnostic> {
    match Arch::of_triple(&module.triple) {
        Arch::Nvptx => match form {
            Form::Assembly => {
                let chip = nvidia_chip(&module, options)?.expect("the triple is NVIDIA's");
                ferrocast_ptx::generate(module, chip, options.threads(), usages)
            }
            Form::MachineIr(_) => Err(refusal(
                "there is no machine IR: PTX is written straight from the IR",
            )),
            _ => Err(refusal("there are no object files: PTX is text")),
        },

        Arch::Amdgpu => {
            let chip = amd_chip(&module, options)?;
            ferrocast_amdgpu::generate(
                module,
                chip,
                form,
                options.checks_registers,
                options.threads(),
                usages,
            )
        }
        Arch::X86_64 => {
            let settings = ferrocast_x86::Settings {
                cpu: options.cpu.as_deref(),
                features: options.features.as_deref(),
                verifies: options.checks_registers,
                threads: options.threads(),
            };
            ferrocast_x86::generate(module, &settings, form, usages)
        }
        Arch::SpirvKernel => ferrocast_spirv::generate(module, form, options.threads(), usages),
        Arch::SpirvShader => Err(refusal(format!(
            "`{}` is for Vulkan shaders, which are not supported; spirv64 and spirv32 are for OpenCL",
            module.triple
        ))),
        _ if module.triple.is_empty() => Err(refusal(
            "the module names no target; give one, such as nvptx64-nvidia-cuda",
        )),
        _ => Err(refusal(format!(
            "there is no back end for `{}`; the targets are {}",
            module.triple,
            TARGETS.join(", ")
        ))),
    }
}

/// Not inlined, so that its large frame is not on the stack while the input is read.
#[inline(never)]
pub fn write(
    module: Module,
    options: &Options,
    usages: Option<&mut Vec<Usage>>,
) -> Result<Vec<u8>, Diagnostic> {
    match options.form() {
        Some(form) => generate(module, options, form, usages),
        None if options.emit == Emit::LlvmIr => Ok(ferrocast_text::print(&module)),
        None => ferrocast_bitcode::write(&module),
    }
}
