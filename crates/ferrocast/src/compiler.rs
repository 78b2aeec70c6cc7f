//! A compiler that lives across calls.

use crate::{Diagnostic, Options, Source};

/// Holds libraries, such as libdevice, for any number of compilations on any number of threads.
///
/// ```
/// use ferrocast::{Compiler, Emit, Options, Source};
///
/// let mut compiler = Compiler::new();
/// compiler.add_library("seven.ll", "define i32 @seven() { ret i32 7 }");
///
/// let caller = "
///     declare i32 @seven()
///     define i32 @f() {
///       %result = call i32 @seven()
///       ret i32 %result
///     }";
/// let mut options = Options::default();
/// options.emit = Emit::LlvmIr;
/// let compile = || compiler.compile(&[Source::new("f.ll", caller.as_bytes())], &options);
/// let ir = std::thread::scope(|scope| scope.spawn(compile).join().unwrap())?;
/// assert!(String::from_utf8_lossy(&ir).contains("ret i32 7"));
///
/// let error = compiler.compile(&[Source::new("bad.ll", b"\ndefine oops")], &options).unwrap_err();
/// assert_eq!(error.position.map(|at| (at.line, at.column)), Some((2, 8)));
/// # Ok::<(), ferrocast::Diagnostic>(())
/// ```
#[derive(Clone, Default)]
pub struct Compiler {
    libraries: Vec<(String, Vec<u8>)>,
}

impl Compiler {
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps a module, as text or bitcode, from which each compilation takes only what it needs.
    /// `name` is only for diagnostics.
    pub fn add_library(&mut self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) {
        self.libraries.push((name.into(), bytes.into()));
    }

    /// [`compile`](crate::compile), with this compiler's libraries after those of `options`.
    pub fn compile(&self, sources: &[Source], options: &Options) -> Result<Vec<u8>, Diagnostic> {
        let mut options = options.clone();
        let kept = self.libraries.iter();
        options
            .libraries
            .extend(kept.map(|(name, bytes)| Source::new(name, bytes)));
        crate::compile(sources, &options)
    }
}

impl std::fmt::Debug for Compiler {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let names = Vec::from_iter(self.libraries.iter().map(|(name, _)| name));
        out.debug_struct("Compiler")
            .field("libraries", &names)
            .finish()
    }
}
