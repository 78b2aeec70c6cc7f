//! Errors with a place in the input.

/// A byte of the input. All sources of one job share one range of numbers: each is given a
/// start, and its byte `n` is `start + n`. Everything in a bitcode file is at the file's start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Origin(pub u32);

impl Origin {
    pub const UNKNOWN: Self = Self(0);

    #[inline]
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0.saturating_add(bytes as u32))
    }
}

/// Why input was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: Box<str>,
    pub origin: Origin,
}

impl Diagnostic {
    #[cold]
    pub fn new(origin: Origin, message: impl Into<Box<str>>) -> Self {
        Self {
            message: message.into(),
            origin,
        }
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// What the text and bitcode readers are told.
#[derive(Clone, Copy, Debug)]
pub struct ReadOptions<'a> {
    /// The origin of the source's first byte.
    pub start: Origin,
    /// Whether arguments, instructions and blocks keep their names.
    pub keep_names: bool,
    /// Replaces the module's triple.
    pub triple: Option<&'a str>,
    /// Replaces the module's data layout.
    pub data_layout: Option<&'a str>,
    /// The data layout for a module that states none, given its triple.
    pub default_layout: fn(triple: &str) -> Option<&'static str>,
    pub threads: crate::parallel::Threads,
}

impl Default for ReadOptions<'_> {
    fn default() -> Self {
        Self {
            start: Origin(1),
            threads: Default::default(),
            keep_names: true,
            triple: None,
            data_layout: None,
            default_layout: |_| None,
        }
    }
}

impl ReadOptions<'_> {
    /// Gives `module` its triple and layout, from those that its source states and these options.
    pub fn set_target(
        &self,
        module: &mut crate::Module,
        triple: &str,
        layout: &str,
    ) -> Result<(), String> {
        module.triple = self.triple.unwrap_or(triple).to_owned();
        let stated = self.data_layout.unwrap_or(layout);
        let implied = (self.default_layout)(&module.triple).filter(|_| stated.is_empty());
        module.layout = crate::DataLayout::parse(implied.unwrap_or(stated))?;
        module.layout.text.truncate(stated.len());
        module.layout.implied = implied.unwrap_or_default();
        Ok(())
    }
}
