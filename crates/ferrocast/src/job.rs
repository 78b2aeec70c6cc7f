//! One compilation, from bytes to bytes.

use crate::input::Inputs;
use crate::{Diagnostic, Options, Source, output};
use ferrocast_opt::{Observer, Pipeline, Setting};
use ferrocast_target::Arch;

pub fn run(
    sources: &[Source],
    options: &Options,
    pipeline: &Pipeline,
    observer: &mut dyn Observer,
) -> Result<Vec<u8>, Diagnostic> {
    let inputs = Inputs::new(sources, &options.libraries)?;
    let mut stages = || {
        observer.began("reading and linking");
        let mut module = inputs.load(options)?;
        observer.finished("read and link");
        observer.began("optimization");
        // IR that is handed on without a chip keeps its questions for whoever chooses one.
        if (options.form().is_some() || options.cpu.is_some() && !pipeline.is_empty())
            && let Some(chip) = output::nvidia_chip(&module, options)?
        {
            ferrocast_ptx::translate_nvvm(&mut module, false)?;
            let askers = ferrocast_ptx::fold_reflection(&mut module, chip)?;
            pipeline.see_to_dead_branches(&mut module, &askers);
        }
        if options.form().is_some() && Arch::of_triple(&module.triple) == Arch::SpirvKernel {
            ferrocast_spirv::prepare(&mut module);
        }
        let [cpu, features] =
            [&options.cpu, &options.features].map(|text| text.as_deref().unwrap_or_default());
        let threads = options.threads();
        pipeline.run_for(
            &mut module,
            Setting {
                cpu,
                features,
                threads,
            },
            observer,
        )?;
        observer.began("code generation");
        output::write(module, options, observer.usages()).inspect(|_| observer.finished("write"))
    };
    stages().map_err(|error| inputs.locate(error))
}
