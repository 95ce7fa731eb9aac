//! Writing files: whole or not at all, and never over the user's input.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use crate::base::scratch;
use crate::base::scratch::Remover;

/// Every file that this process has read, or has seen a script name.
static PROTECTED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// From now on, `ensure_apart` takes this file for an input.
pub fn protect(path: &Path) {
    PROTECTED.lock().unwrap_or_else(PoisonError::into_inner).extend(std::path::absolute(path));
}

/// Refuses an output that is, under any name, one of the inputs, a protected file or another output.
pub fn ensure_apart(outputs: &[&Path], inputs: &[PathBuf]) -> Result<()> {
    let protected = PROTECTED.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let identity = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|file| (file.dev(), file.ino()));
    let stdin = identity(Path::new("/dev/stdin"));
    for (index, output) in outputs.iter().enumerate() {
        if *output == Path::new("-") {
            bail!("`-` is not a file to write; to print it, name /dev/stdout");
        }
        let own = identity(output);
        if own.is_some() && (own == stdin || inputs.iter().chain(&protected).any(|input| identity(input) == own)) {
            bail!("{} is an input of this command, and will not be overwritten; name another file", output.display());
        }
        if own.is_some() && is_program(output) {
            bail!("{} is a program, and will not be overwritten; name another file", output.display());
        }
        if outputs[..index].iter().any(|other| resolve(other) == resolve(output)) && !is_device(output) {
            bail!("{} is named for two outputs", output.display());
        }
    }
    Ok(())
}

fn is_program(path: &Path) -> bool {
    // Python imports modules that no line names.
    if path.extension().is_some_and(|it| it == "py") {
        return true;
    }
    let mut head = [0; 4];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok() && crate::base::text::is_program(&head)
}

/// With links followed, even if the file itself does not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let in_parent = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_parent).unwrap_or_else(|| path.to_owned())
}

fn is_device(path: &Path) -> bool {
    path.starts_with("/dev/stdout") || path.starts_with("/dev/stderr") || path.metadata().is_ok_and(|it| !it.is_file())
}

/// Replaces the file atomically. On failure the old contents remain.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    if is_device(path) {
        let written = fs::File::options().append(true).open(path).and_then(|mut it| it.write_all(contents));
        return written.with_context(|| cannot_write(path));
    }
    stage(path, contents)?.commit()
}

/// New contents that are on the disk, but not yet in the file's place.
pub struct Staged {
    path: PathBuf,
    part: NamedTempFile,
    _remover: Option<Remover>,
}

pub fn stage(path: &Path, contents: &[u8]) -> Result<Staged> {
    let staged = || -> std::io::Result<Staged> {
        let path = resolve(path);
        // The suffix keeps node_exporter from reading it; the umask applies to the mode.
        let (_remover, mut part) =
            scratch::part(path.parent().unwrap_or(Path::new(".")), ".clustercheck-", ".part", 0o666)?;
        if let Ok(old) = path.metadata() {
            part.as_file().set_permissions(old.permissions())?;
        }
        part.as_file_mut().write_all(contents)?;
        part.as_file().sync_all()?;
        Ok(Staged { path, part, _remover })
    };
    staged().with_context(|| cannot_write(path))
}

impl Staged {
    pub fn commit(self) -> Result<()> {
        self.part.persist(&self.path).map(drop).map_err(|it| it.error).with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_is_known_under_another_name() {
        let folder = tempfile::tempdir().unwrap();
        let [input, link, other] = ["hosts", "link", "other"].map(|name| folder.path().join(name));
        fs::write(&input, "a\n").unwrap();
        std::os::unix::fs::symlink(&input, &link).unwrap();
        let inputs = [input];
        assert!(ensure_apart(&[&link], &inputs).is_err());
        assert!(ensure_apart(&[&other, &folder.path().join("./other")], &inputs).is_err());
        assert!(ensure_apart(&[Path::new("-")], &inputs).is_err());
        assert!(ensure_apart(&[&other], &inputs).is_ok());
    }
}
