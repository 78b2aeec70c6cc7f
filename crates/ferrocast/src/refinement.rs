//! Proves that one function refines another.

use crate::guard::guarded;
use crate::input::Inputs;
use crate::{Diagnostic, Emit, Options, Source, Verdict};
use ferrocast_ir::Module;
use ferrocast_validate::{Checker, Function, Program, Settings};
use std::path::PathBuf;
use std::time::Duration;

/// The settings of [`check`]. Start from [`CheckOptions::default`] and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckOptions {
    /// An SMT solver's program. By default, the first of Z3, Bitwuzla and cvc5 on `PATH`.
    pub solver: Option<PathBuf>,
    /// For each pair of functions.
    pub timeout: Duration,
    /// How often a loop may repeat where that depends on the input.
    pub unroll: u32,
}

impl Default for CheckOptions {
    fn default() -> Self {
        let Settings {
            timeout, unroll, ..
        } = Settings::default();
        Self {
            solver: None,
            timeout,
            unroll,
        }
    }
}

/// Decides whether each function of `after` refines its namesake in `before`, or without `after`
/// whether `@tgt` refines `@src`. Gives each function's name and verdict.
///
/// ```
/// use ferrocast::{CheckOptions, Source, Verdict, check};
///
/// let pair = "
///     define i8 @src(i8 %x) {
///       %y = sdiv i8 %x, 2
///       ret i8 %y
///     }
///     define i8 @tgt(i8 %x) {
///       %y = ashr i8 %x, 1
///       ret i8 %y
///     }";
/// let verdicts = check(Source::new("halve.ll", pair.as_bytes()), None, &CheckOptions::default())?;
/// assert!(matches!(verdicts[0].1, Verdict::Refuted(_)));
/// # Ok::<(), ferrocast::Diagnostic>(())
/// ```
pub fn check(
    before: Source,
    after: Option<Source>,
    options: &CheckOptions,
) -> Result<Vec<(String, Verdict)>, Diagnostic> {
    let mut settings = Settings {
        timeout: options.timeout,
        unroll: options.unroll,
        ..Settings::default()
    };
    if let Some(name) = &options.solver {
        let missing = || Diagnostic::new(None, format!("there is no solver `{}`", name.display()));
        settings.solver = Some(Program::named(name).ok_or_else(missing)?);
    }
    let sources: Vec<Source> = [before].into_iter().chain(after).collect();
    guarded(&sources, |progress| {
        ferrocast_opt::Observer::began(progress, "checking");
        let mut verdicts = Vec::new();
        check_each(&sources, None, settings, |name, verdict| {
            verdicts.push((name, verdict));
            Ok::<(), Diagnostic>(())
        })?;
        Ok(verdicts)
    })
}

/// Reports each verdict as soon as it is known. There are one or two `sources`.
pub fn check_each<E: From<Diagnostic>>(
    sources: &[Source],
    target: Option<String>,
    settings: Settings,
    mut report: impl FnMut(String, Verdict) -> Result<(), E>,
) -> Result<(), E> {
    let options = Options {
        target,
        emit: Emit::LlvmIr,
        ..Options::default()
    };
    let load = |source: &Source| {
        let inputs = Inputs::new(&[*source], &[])?;
        inputs.load(&options).map_err(|error| inputs.locate(error))
    };
    let modules = sources.iter().map(load).collect::<Result<Vec<_>, _>>()?;
    let pairs =
        pairs(&modules).map_err(|message| Diagnostic::new(Some(sources[0].name), message))?;
    let mut checker = Checker::new(settings);
    for (name, source, target) in pairs {
        let lost = || Verdict::Undecided("the second file does not define it".to_owned());
        report(
            name,
            target.map_or_else(lost, |target| checker.check(source, target)),
        )?;
    }
    Ok(())
}

fn defined<'a>(module: &'a Module, name: &[u8]) -> Option<Function<'a>> {
    Function::new(module, module.find_global(name)?)
}

/// A name, its function in the source and, unless that has been lost, in the target.
type Pair<'a> = (String, Function<'a>, Option<Function<'a>>);

fn pairs(modules: &[Module]) -> Result<Vec<Pair<'_>>, &'static str> {
    let [before, after] = modules else {
        let both = defined(&modules[0], b"src").zip(defined(&modules[0], b"tgt"));
        let (source, target) = both.ok_or("the file must define @src and @tgt")?;
        return Ok(vec![("tgt".to_owned(), source, Some(target))]);
    };
    let pair = |id| {
        let target = defined(after, before.name_of(id));
        let name = before.symbols.text(before[id].name).into_owned();
        let is_needed = target.is_some() || !before[id].linkage.is_discardable();
        is_needed.then_some((name, Function::new(before, id)?, target))
    };
    let pairs: Vec<Pair> = before
        .defined_functions()
        .into_iter()
        .filter_map(pair)
        .collect();
    match pairs.iter().any(|pair| pair.2.is_some()) {
        true => Ok(pairs),
        false => Err("the two files define no function of the same name"),
    }
}
