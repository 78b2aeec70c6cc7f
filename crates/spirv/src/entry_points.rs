//! Kernels as entry points: their interfaces, modes, and what `clGetKernelArgInfo` reports.

use crate::unit::Unit;
use crate::words::{Id, Operands};
use ferrocast_ir::{Diagnostic, GlobalId, Meta, Module, Type};
use spirv::{Capability, Decoration, ExecutionMode, ExecutionModel, Op, SourceLanguage};

/// The operands of a kernel's metadata of this name.
fn attached<'m>(module: &'m Module, kernel: GlobalId, name: &str) -> Option<&'m [Meta]> {
    let kind = module.metadata.find_kind(name.as_bytes())?;
    module.metadata.as_tuple(
        module
            .metadata
            .attachment(module[kernel].attachments, kind)?,
    )
}

fn numbers(module: &Module, operands: &[Meta]) -> Option<Operands> {
    let number =
        |&meta: &Meta| u32::try_from(module.as_int(module.metadata.as_const(meta)?.into())?).ok();
    operands.iter().map(number).collect()
}

fn texts<'m>(module: &'m Module, kernel: GlobalId, name: &str) -> Option<Vec<&'m [u8]>> {
    let text = |&meta: &Meta| Some(&module.symbols[module.metadata.as_string(meta)?]);
    attached(module, kernel, name)?.iter().map(text).collect()
}

fn vector_hint(module: &Module, kernel: GlobalId) -> Option<u32> {
    let example = module
        .metadata
        .as_const(*attached(module, kernel, "vec_type_hint")?.first()?)?;
    let ty = module.constants[example].ty;
    let lanes = [
        Type::I8,
        Type::I16,
        Type::I32,
        Type::I64,
        Type::HALF,
        Type::FLOAT,
        Type::DOUBLE,
    ];
    let lane = lanes
        .iter()
        .position(|&lane| lane == module.types.scalar(ty))?;
    Some(module.types.lanes(ty).unwrap_or(0) << 16 | lane as u32)
}

impl Unit<'_> {
    /// `first` is the id of the kernel's first parameter.
    pub fn describe_arguments(&mut self, kernel: GlobalId, first: Id, count: usize) {
        let module = self.module;
        let listed = |name| texts(module, kernel, name).filter(|texts| texts.len() == count);
        for (id, name) in (first..).zip(listed("kernel_arg_name").unwrap_or_default()) {
            self.name(id, name);
        }
        for (id, words) in (first..).zip(listed("kernel_arg_type_qual").unwrap_or_default()) {
            if words
                .split(|&byte| byte == b' ')
                .any(|word| word == b"volatile")
            {
                self.decorate(id, Decoration::Volatile, &[]);
            }
        }
        // Runtimes look for these two as strings of this form.
        for key in ["kernel_arg_type", "kernel_arg_type_qual"] {
            if let Some(texts) = listed(key) {
                let mut line = [key.as_bytes(), b".", module.name_of(kernel), b"."].concat();
                line.extend(texts.iter().flat_map(|text| text.iter().chain(b",")));
                self.debug_string(&line);
            }
        }
    }

    pub fn declare_entry_points(&mut self, functions: &[GlobalId]) -> Result<(), Diagnostic> {
        let module = self.module;
        let mut visitors = vec![None; module.global_count()];
        let mut stated = vec![Vec::new(); module.global_count()];
        for &node in module.metadata.named("spirv.ExecutionMode") {
            if let Some((&first, rest)) = module
                .metadata
                .as_tuple(node)
                .and_then(<[Meta]>::split_first)
                && let Some(kernel) = module
                    .metadata
                    .as_const(first)
                    .and_then(|c| module.as_global(c.into()))
            {
                stated[kernel.index()].push(numbers(module, rest).unwrap_or_default());
            }
        }
        for &kernel in functions.iter().filter(|&&id| module[id].is_kernel()) {
            let own = self.signature(kernel).function;
            if module.name_of(kernel).is_empty() {
                self.refuse("a kernel needs a name");
            }
            let mut rest = self.string(module.name_of(kernel));
            rest.extend(self.interface(kernel, &mut visitors));
            self.entry_points.put_both(
                Op::EntryPoint,
                &[ExecutionModel::Kernel as u32, own],
                &rest,
            );
            self.declare_modes(kernel, own, std::mem::take(&mut stated[kernel.index()]));
            self.check(module[kernel].origin)?;
        }
        let version = module.metadata.named("opencl.ocl.version").first();
        let version = version.and_then(|&node| numbers(module, module.metadata.as_tuple(node)?));
        if let Some(&[major @ ..100, minor @ ..100]) = version.as_deref() {
            let source = [
                SourceLanguage::OpenCL_C as u32,
                major * 100_000 + minor * 1000,
            ];
            self.strings.put(Op::Source, &source);
        }
        Ok(())
    }

    /// The variables that a kernel reaches. Before SPIR-V 1.4 only the built-in ones are listed.
    fn interface(&self, kernel: GlobalId, visitors: &mut [Option<GlobalId>]) -> Vec<Id> {
        let (mut pending, mut variables) = (vec![kernel], Vec::new());
        while let Some(id) = pending.pop() {
            if visitors[id.index()].replace(kernel) != Some(kernel) {
                let written = &self.written[id.index()];
                pending.extend(&written.mentions);
                variables.extend(&written.inputs);
                variables.extend(
                    (written.pointee != 0 && self.environment.version >= 4).then_some(written.id),
                );
            }
        }
        variables.sort_unstable();
        variables.dedup();
        variables
    }

    /// Each of `modes` is a mode's number and then its operands.
    fn declare_modes(&mut self, kernel: GlobalId, own: Id, mut modes: Vec<Operands>) {
        use ExecutionMode::*;
        let module = self.module;
        let sizes = [
            ("reqd_work_group_size", LocalSize, 3),
            ("work_group_size_hint", LocalSizeHint, 3),
            ("intel_reqd_sub_group_size", SubgroupSize, 1),
        ];
        for (name, mode, count) in sizes {
            if let Some(operands) = attached(module, kernel, name) {
                let mut words = numbers(module, operands)
                    .filter(|sizes| sizes.len() <= count)
                    .unwrap_or_else(|| {
                        self.refuse(format!("`!{name}` must be at most {count} numbers"));
                        Operands::new()
                    });
                words.resize(count, 1);
                words.insert(0, mode as u32);
                modes.push(words);
            }
        }
        modes.extend(
            vector_hint(module, kernel)
                .map(|hint| Operands::from_slice(&[VecTypeHint as u32, hint])),
        );
        if !module
            .metadata
            .named
            .iter()
            .any(|list| &*list.name == b"opencl.enable.FP_CONTRACT")
        {
            modes.push(Operands::from_slice(&[ContractionOff as u32]));
        }
        modes.sort_by_key(|words| words.first().copied());
        modes.dedup_by_key(|words| words.first().copied());
        for words in modes {
            match (
                words
                    .first()
                    .and_then(|&mode| ExecutionMode::from_u32(mode)),
                words.len(),
            ) {
                (Some(LocalSize | LocalSizeHint), 4)
                | (Some(VecTypeHint), 2)
                | (Some(ContractionOff), 1) => {}
                (Some(SubgroupSize | SubgroupsPerWorkgroup), 2) => {
                    self.need(Capability::SubgroupDispatch)
                }
                (Some(mode), _) => {
                    _ = self.refuse(format!("the execution mode {mode:?} is not supported"))
                }
                (None, _) => _ = self.refuse("`!spirv.ExecutionMode` names no known mode"),
            }
            self.modes.put_both(Op::ExecutionMode, &[own], &words);
        }
    }
}
