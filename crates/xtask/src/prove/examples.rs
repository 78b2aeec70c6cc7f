//! Pairs of functions whose verdict is known, which test the validator with its solver.

use super::{Failure, Outcome, check_pair, read};
use anyhow::{Context, Result};
use ferrocast_validate::{Checker, Verdict};
use std::path::Path;

pub struct Example {
    pub name: String,
    expected: String,
    ir: String,
}

/// In each file, a line `;; VERDICT: TITLE` starts a pair. What comes before the first is shared.
pub fn all() -> Result<Vec<Example>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../validate/tests/pairs");
    let mut examples = Vec::new();
    for entry in folder
        .read_dir()
        .with_context(|| folder.display().to_string())?
    {
        let path = entry?.path();
        let (text, file) = (
            std::fs::read_to_string(&path)?,
            path.file_stem().unwrap_or_default(),
        );
        let mut pieces = text.split("\n;; ");
        let shared = pieces.next().unwrap_or_default();
        for piece in pieces {
            let (expected, rest) = piece.split_once(": ").context("a pair lacks its verdict")?;
            let (title, pair) = rest.split_once('\n').context("a pair is empty")?;
            examples.push(Example {
                name: format!("{}: {title}", file.display()),
                expected: expected.to_owned(),
                ir: format!("{shared}\n{pair}"),
            });
        }
    }
    examples.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(examples)
}

impl Example {
    pub fn check(&self, checker: &mut Checker) -> Outcome {
        checker.settings.undef_inputs = true;
        match (
            self.expected.as_str(),
            check_pair(checker, &read(&self.ir)?),
        ) {
            ("proved", Verdict::Proved)
            | ("bounded", Verdict::Bounded(_))
            | ("refuted", Verdict::Refuted(_))
            | ("undecided", Verdict::Undecided(_)) => Ok(1),
            (expected, verdict) => Err(Failure {
                why: format!("it should be {expected}, and is {verdict:?}"),
                ir: self.ir.clone(),
            }),
        }
    }
}
