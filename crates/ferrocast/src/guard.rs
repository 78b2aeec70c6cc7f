//! Turns a bug of ours into an error, so that it does not end the caller's process.

use crate::{Diagnostic, Source};
use ferrocast_ir::{GlobalId, Module};
use ferrocast_opt::Observer;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a job is doing.
#[derive(Default)]
pub struct Progress {
    stage: &'static str,
    /// Empty between passes.
    pass: String,
}

impl Observer for Progress {
    fn began(&mut self, stage: &'static str) {
        self.stage = stage;
    }

    fn before(&mut self, pass: &str, _: &Module, _: Option<GlobalId>) -> bool {
        pass.clone_into(&mut self.pass);
        true
    }

    fn after(
        &mut self,
        _: &str,
        _: &Module,
        _: Option<GlobalId>,
        _: bool,
    ) -> Result<(), ferrocast_ir::Diagnostic> {
        self.pass.clear();
        Ok(())
    }
}

pub fn guarded<T>(
    sources: &[Source],
    job: impl FnOnce(&mut Progress) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let mut progress = Progress::default();
    // A job owns all that it changes, so nothing half-done is seen afterwards.
    catch_unwind(AssertUnwindSafe(|| job(&mut progress))).unwrap_or_else(|payload| {
        let cause = (payload.downcast_ref::<String>().map(String::as_str))
            .or(payload.downcast_ref::<&str>().copied())
            .unwrap_or("unknown cause");
        let place = match progress.pass.as_str() {
            "" => progress.stage.to_owned(),
            pass => format!("the pass `{pass}`"),
        };
        let message = format!("a bug in ferrocast, in {place}: {cause}");
        Err(Diagnostic::new(
            sources.first().map(|source| source.name),
            message,
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, job};
    use ferrocast_opt::Pipeline;

    /// Panics as a pass or a stage starts.
    struct Fault<'a>(&'a mut Progress, &'static str);

    impl Observer for Fault<'_> {
        fn began(&mut self, stage: &'static str) {
            self.0.began(stage);
            assert!(stage != self.1, "broken");
        }

        fn before(&mut self, pass: &str, module: &Module, function: Option<GlobalId>) -> bool {
            self.0.before(pass, module, function);
            assert!(pass != self.1, "broken");
            true
        }

        fn after(
            &mut self,
            pass: &str,
            module: &Module,
            function: Option<GlobalId>,
            changed: bool,
        ) -> Result<(), ferrocast_ir::Diagnostic> {
            self.0.after(pass, module, function, changed)
        }
    }

    #[test]
    fn a_panic_is_an_error_that_names_its_place() {
        let sources = [Source::new("f.ll", b"define void @f() {\n ret void\n}")];
        let pipeline = Pipeline::parse("sroa,instcombine").unwrap();
        for (faulty, place) in [
            ("instcombine", "the pass `instcombine`"),
            ("code generation", "code generation"),
        ] {
            let outcome = guarded(&sources, |progress| {
                job::run(
                    &sources,
                    &Options::default(),
                    &pipeline,
                    &mut Fault(progress, faulty),
                )
            });
            assert_eq!(
                outcome.unwrap_err().to_string(),
                format!("f.ll: error: a bug in ferrocast, in {place}: broken")
            );
        }
    }
}
