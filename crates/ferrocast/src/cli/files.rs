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

/// Before ext4 renames a file whose blocks are still to be chosen, it starts writing them to disk.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn reserve(file: &fs::File, length: usize) {
    use std::os::fd::AsRawFd;
    // SAFETY: no memory is passed. A refusal only costs time.
    unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, length as libc::off_t) };
}

/// Writes beside the old file and renames, so that a failure leaves the old one whole.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let target = if old.is_some() && path.is_symlink() {
        fs::canonicalize(path)?
    } else {
        path.to_owned()
    };
    let draft = target.with_file_name(format!(".ferrocast-{}.tmp", std::process::id()));
    let written = fs::File::create(&draft).and_then(|mut file| {
        #[cfg(target_os = "linux")]
        reserve(&file, bytes.len());
        file.write_all(bytes)?;
        if let Some(kept) = old.map(|old| old.permissions())
            && kept != file.metadata()?.permissions()
        {
            file.set_permissions(kept)?;
        }
        fs::rename(&draft, target)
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
