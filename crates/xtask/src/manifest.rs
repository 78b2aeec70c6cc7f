//! A corpus: a folder of real IR, with a `MANIFEST.tsv` that says how to compile each file.

use crate::compiler::Job;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

pub struct Entry {
    pub name: String,
    pub job: Job,
}

/// The files for NVPTX. Libraries are in `libraries`, or else in a folder of that name beside the
/// corpus.
pub fn read(folder: &Path, libraries: Option<&Path>) -> Result<Vec<Entry>> {
    let libraries: PathBuf = libraries.map_or_else(|| folder.join("../libraries"), Path::to_owned);
    let read = |path: &str| {
        let path = folder.join(path);
        std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let table = read("MANIFEST.tsv")?;
    let mut rows = table
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>());
    let header = rows.next().unwrap_or_default();
    let mut entries = Vec::new();
    for row in rows {
        let field = |name: &str| {
            let column = header.iter().position(|&title| title == name);
            column
                .and_then(|column| row.get(column).copied())
                .with_context(|| format!("a row has no `{name}`"))
        };
        if !field("triple")?.starts_with("nvptx") {
            continue;
        }
        let paths = [field("path")?]
            .into_iter()
            .chain(field("modules")?.split_whitespace());
        let library = |name| libraries.join(format!("{name}.bc"));
        let job = Job {
            sources: paths.map(read).collect::<Result<_>>()?,
            libraries: field("libraries")?
                .split_whitespace()
                .map(library)
                .collect(),
            triple: field("triple")?.to_owned(),
            cpu: field("cpu")?.to_owned(),
            features: field("features")?.to_owned(),
        };
        entries.push(Entry {
            name: field("path")?.to_owned(),
            job,
        });
    }
    Ok(entries)
}

pub fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}
