//! The files that commands read and write. `-` is standard input or output.

use crate::{Diagnostic, Source};
use ferrocast_ir::limits;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub struct File {
    name: String,
    bytes: Vec<u8>,
}

fn read_limited(reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let limit = limits::FILE_SIZE as u64;
    if expected > limit {
        return Err(io::Error::other(limits::exceeded(
            "its size in bytes",
            limit,
        )));
    }
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl File {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let (name, bytes) = match path == "-" {
            true => ("<stdin>".to_owned(), read_limited(io::stdin(), 0)),
            false => (
                path.display().to_string(),
                fs::File::open(path).and_then(|file| read_limited(&file, file.metadata()?.len())),
            ),
        };
        let bytes = bytes.map_err(|error| {
            Diagnostic::new(Some(&name), format!("cannot read the file: {error}"))
        })?;
        Ok(Self { name, bytes })
    }

    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>, Diagnostic> {
        paths.iter().map(|path| Self::read(path)).collect()
    }

    pub fn source(&self) -> Source<'_> {
        Source::new(&self.name, &self.bytes)
    }
}

/// Before ext4 renames a file over another it starts writing it to disk, which a small compilation
/// feels. Exchanging the two is as atomic, where the file system can do it.
#[cfg(target_os = "linux")]
fn rename_over(draft: &Path, old: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    match renameat_with(CWD, draft, CWD, old, RenameFlags::EXCHANGE) {
        Ok(()) => fs::remove_file(draft),
        Err(_) => fs::rename(draft, old),
    }
}

#[cfg(not(target_os = "linux"))]
use fs::rename as rename_over;

/// Writes beside the old file and renames, so that a failure leaves the old one whole.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let own = fs::symlink_metadata(path).ok();
    let is_link = own.as_ref().is_some_and(fs::Metadata::is_symlink);
    let old = if is_link {
        fs::metadata(path).ok()
    } else {
        own
    };
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let target = if old.is_some() && is_link {
        fs::canonicalize(path)?
    } else {
        path.to_owned()
    };
    let draft = target.with_file_name(format!(".ferrocast-{}.tmp", std::process::id()));
    let written = fs::File::create(&draft).and_then(|mut file| {
        file.write_all(bytes)?;
        let Some(kept) = old.map(|old| old.permissions()) else {
            return fs::rename(&draft, target);
        };
        if kept != file.metadata()?.permissions() {
            file.set_permissions(kept)?;
        }
        rename_over(&draft, &target)
    });
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Diagnostic> {
    let written = match path == "-" {
        true => io::stdout()
            .write_all(bytes)
            .and_then(|()| io::stdout().flush()),
        false => replace(path, bytes),
    };
    match written {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Diagnostic::new(
            Some(&path.display().to_string()),
            format!("cannot write the file: {error}"),
        )),
        _ => Ok(()),
    }
}
