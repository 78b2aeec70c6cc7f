//! Reads the sources of one job into one verified module.

use crate::{Diagnostic, Options, Position, modes};
use ferrocast_ir::{Module, Origin, ReadOptions, limits, verify_on};

/// LLVM IR, as text or as bitcode.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub(crate) name: &'a str,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Source<'a> {
    /// `name` is only for diagnostics.
    pub fn new(name: &'a str, bytes: &'a [u8]) -> Self {
        Self { name, bytes }
    }

    pub(crate) fn is_bitcode(&self) -> bool {
        ferrocast_bitcode::is_bitcode(self.bytes)
    }
}

/// The modules of a job and then its libraries, each with the origin of its first byte.
pub struct Inputs<'a> {
    sources: Vec<(Source<'a>, Origin)>,
    module_count: usize,
}

impl<'a> Inputs<'a> {
    pub fn new(modules: &[Source<'a>], libraries: &[Source<'a>]) -> Result<Self, Diagnostic> {
        if modules.is_empty() {
            return Err(Diagnostic::new(None, "there is no input"));
        }
        let (mut sources, mut next) = (Vec::new(), 1);
        for source in modules.iter().chain(libraries) {
            sources.push((*source, Origin(next as u32)));
            next += source.bytes.len() + 1;
            if next > limits::FILE_SIZE {
                let message = limits::exceeded("the size of the input in bytes", limits::FILE_SIZE);
                return Err(Diagnostic::new(Some(source.name), message));
            }
        }
        Ok(Self {
            sources,
            module_count: modules.len(),
        })
    }

    /// Gives an error its file and line. One without an origin is about the first file.
    pub fn locate(&self, error: ferrocast_ir::Diagnostic) -> Diagnostic {
        let holder = self
            .sources
            .iter()
            .rfind(|(_, start)| *start <= error.origin);
        let mut located = Diagnostic::new(
            Some(holder.unwrap_or(&self.sources[0]).0.name),
            error.message,
        );
        if let Some((source, start)) = holder.filter(|(source, _)| !source.is_bitcode()) {
            located.position = Some(Box::new(Position::of_byte(
                source.bytes,
                (error.origin.0 - start.0) as usize,
            )));
        }
        located
    }

    pub fn load(&self, options: &Options) -> Result<Module, ferrocast_ir::Diagnostic> {
        let read_options = |start| ReadOptions {
            start,
            keep_names: options.form().is_none(),
            triple: options.target.as_deref(),
            data_layout: options.data_layout.as_deref(),
            threads: options.threads(),
            default_layout: ferrocast_target::default_layout,
        };
        let read = |&(source, start): &(Source, Origin)| match source.is_bitcode() {
            true => ferrocast_bitcode::read(source.bytes, read_options(start)),
            false => ferrocast_text::read(source.bytes, read_options(start)),
        };
        let (modules, libraries) = self.sources.split_at(self.module_count);
        let mut module = read(&modules[0])?;
        verify_on(&module, options.threads())?;
        for other in &modules[1..] {
            ferrocast_link::link(&mut module, read(other)?)?;
        }
        modes::relax_arithmetic(&mut module, options);
        let libraries: Vec<_> = (libraries.iter())
            .map(|&(source, start)| (source.bytes, read_options(start)))
            .collect();
        ferrocast_link::link_libraries(&mut module, &libraries)?;
        if options.flush_to_zero {
            modes::flush_to_zero(&mut module);
        }
        if !options.line_info {
            modes::drop_lines(&mut module);
        }
        Ok(module)
    }
}
