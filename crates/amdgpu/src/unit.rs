//! What the functions of one module share.

use crate::builtins::Builtins;
use crate::lds::Layout;
use crate::survey::Survey;
use crate::{Result, refusal, symbols};
use ferrocast_analysis::SourceFiles;
use ferrocast_gcn::Chip;
use ferrocast_hsaco::{Item, SourceFile, Symbol, System};
use ferrocast_ir::{Meta, Module};

pub struct Unit {
    pub chip: Chip,
    pub system: System,
    pub survey: Survey,
    pub lds: Layout,
    pub checks_registers: bool,
    /// One for each global, by its number.
    pub symbols: Vec<Symbol>,
    files: SourceFiles,
}

fn system(module: &Module) -> Result<System> {
    let version = || {
        let flag = module
            .metadata
            .module_flag(module.symbols.find("amdhsa_code_object_version")?)?;
        module.as_int(module.metadata.as_const(flag)?.into())
    };
    Ok(
        match (module.triple.split('-').nth(2), version().unwrap_or(600)) {
            (Some("amdhsa"), version @ (500 | 600)) => System::Hsa((version / 100) as u8),
            (Some("amdhsa"), version) => {
                return Err(refusal(format!(
                    "the module asks for code object version {version}; 500 and 600 are supported"
                )));
            }
            (Some("amdpal"), _) => System::Pal,
            (Some("mesa3d"), _) => System::Mesa,
            _ => System::Unknown,
        },
    )
}

impl Unit {
    pub fn new(module: &mut Module, chip: Chip, builtins: &mut Builtins) -> Result<Self> {
        let pointers = [0, 1, 3, 4, 5].map(|space| module.layout.pointer(space).bits);
        if module.layout.big_endian || pointers != [64, 64, 32, 64, 32] {
            return Err(refusal(format!(
                "the data layout is not one for `{}`",
                module.triple
            )));
        }
        if chip.is_gfx11() && chip.wave_size == 64 {
            return Err(refusal(format!(
                "waves of 64 lanes are not supported on {}",
                chip.name
            )));
        }
        if module.assembly != ferrocast_ir::Symbol::EMPTY {
            return Err(refusal("`module asm` is not supported on AMDGPU"));
        }
        builtins.refresh(module);
        let survey = Survey::new(module, builtins);
        Ok(Self {
            chip,
            system: system(module)?,
            lds: Layout::new(module, &survey, &chip)?,
            survey,
            symbols: symbols::describe(module)?,
            checks_registers: false,
            files: SourceFiles::of(module),
        })
    }

    pub fn location(&self, module: &Module, location: Meta) -> Option<Item> {
        let at = module.metadata.as_location(location)?;
        Some(Item::Location {
            file: self.files.number(at.scope)?,
            line: at.line,
            column: at.column,
        })
    }

    pub fn into_output(self, module: &Module, threads: usize) -> ferrocast_hsaco::Module {
        let format = |&node: &Meta| {
            let text = module
                .metadata
                .as_string(*module.metadata.as_tuple(node)?.first()?)?;
            Some(module.symbols.text(text).into())
        };
        let file = |&(directory, name): &(_, _)| SourceFile {
            directory: module.symbols.text(directory).into(),
            name: module.symbols.text(name).into(),
        };
        ferrocast_hsaco::Module {
            chip: self.chip,
            system: self.system,
            symbols: self.symbols,
            threads,
            files: self.files.paths.iter().map(file).collect(),
            printf_formats: module
                .metadata
                .named("llvm.printf.fmts")
                .iter()
                .filter_map(format)
                .collect(),
        }
    }
}
