//! A corpus: a folder of real IR, with a `MANIFEST.tsv` that says how to compile each file.

use crate::compiler::Job;
use crate::target::Target;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Entry {
    pub name: String,
    pub job: Job,
}

/// A line of a manifest, by the titles of its columns.
pub struct Row(BTreeMap<String, String>);

impl Row {
    pub fn field(&self, title: &str) -> Result<&str> {
        let field = self.0.get(title).map(String::as_str);
        field.with_context(|| format!("a row has no `{title}`"))
    }
}

fn read_file(folder: &Path, path: &str) -> Result<String> {
    let path = folder.join(path);
    std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn rows(folder: &Path) -> Result<Vec<Row>> {
    let table = read_file(folder, "MANIFEST.tsv")?;
    let mut lines = table
        .lines()
        .map(|line| line.split('\t').map(str::to_owned));
    let header = Vec::from_iter(lines.next().into_iter().flatten());
    let row = |fields| Row(header.iter().cloned().zip(fields).collect());
    Ok(lines.map(row).collect())
}

/// The folder `libraries` in a corpus, or else beside it.
pub fn usual_libraries(folder: &Path) -> PathBuf {
    match folder.join("libraries") {
        inside if inside.is_dir() => inside,
        _ => folder.join("../libraries"),
    }
}

/// The files for a target.
pub fn read(folder: &Path, libraries: Option<&Path>, target: Target) -> Result<Vec<Entry>> {
    let libraries = libraries.map_or_else(|| usual_libraries(folder), Path::to_owned);
    let read = |path: &str| read_file(folder, path);
    let mut entries = Vec::new();
    for row in rows(folder)? {
        let field = |title| row.field(title);
        if Target::of_triple(field("triple")?) != Some(target) {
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
