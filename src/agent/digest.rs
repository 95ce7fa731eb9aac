//! Digests of files and directories, by which copies on different hosts are compared.

use std::fs;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::text::hex;
use crate::facts::Tree;

/// Up to this size a file is simply read; a larger one only if its size and time leave a doubt.
pub const SMALL_FILE_BYTES: u64 = 1 << 20;
pub const MAX_DIGESTED_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: usize = 100_000;

/// How much of a directory to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Depth {
    /// The listing, and a few small files.
    Glance,
    Contents,
}

pub fn file(path: &Path) -> Option<String> {
    let mut digest = Sha256::new();
    read_into(&mut digest, path, None)?;
    Some(hex(&digest.finalize()))
}

fn read_into(digest: &mut Sha256, path: &Path, deadline: Option<Instant>) -> Option<()> {
    let (mut file, mut buffer) = (fs::File::open(path).ok()?, vec![0; 64 << 10]);
    while deadline.is_none_or(|deadline| Instant::now() < deadline) {
        match file.read(&mut buffer).ok()? {
            0 => return Some(()),
            length => digest.update(&buffer[..length]),
        }
    }
    None
}

/// In order of name. Hidden files belong to the host, and are left out.
fn entries(directory: &Path, deadline: Instant) -> Option<Vec<(PathBuf, Metadata)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory).ok()?.flatten() {
        (entries.len() < MAX_ENTRIES && Instant::now() < deadline).then_some(())?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            // A link to a file counts as that file. A link to a directory is not followed.
            let metadata = entry.path().metadata().ok().filter(Metadata::is_file).or_else(|| entry.metadata().ok())?;
            entries.push((entry.path(), metadata));
        }
    }
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Some(entries)
}

fn listing(root: &Path, entries: &[(PathBuf, Metadata)], column: impl Fn(&Metadata) -> String) -> String {
    let mut digest = Sha256::new();
    for (path, metadata) in entries {
        digest.update(format!("{:?} {:?}\n", path.strip_prefix(root), metadata.is_file().then(|| column(metadata))));
    }
    hex(&digest.finalize())
}

pub fn top_level(root: &Path) -> Option<String> {
    let entries = entries(root, Instant::now() + Duration::from_secs(1))?;
    Some(listing(root, &entries, |file| file.len().to_string()))
}

/// None if there is too much to list. It stays on one file system.
pub fn tree(root: &Path, depth: Depth) -> Option<Tree> {
    let (time, small_bytes, large_bytes) = match depth {
        Depth::Glance => (Duration::from_millis(500), 16 * SMALL_FILE_BYTES, 0),
        Depth::Contents => (Duration::from_secs(2), MAX_DIGESTED_BYTES, MAX_DIGESTED_BYTES),
    };
    let (deadline, device) = (Instant::now() + time, root.metadata().ok()?.dev());
    let mut all = entries(root, deadline)?;
    let mut next = 0;
    while let Some((path, metadata)) = all.get(next) {
        if metadata.is_dir() && metadata.dev() == device {
            all.extend(entries(path, deadline).filter(|more| all.len() + more.len() <= MAX_ENTRIES)?);
        }
        next += 1;
    }
    let contents = |is_small: bool, most_bytes: u64| {
        let files = || all.iter().filter(|(_, it)| it.is_file() && (it.len() <= SMALL_FILE_BYTES) == is_small);
        (files().map(|(_, file)| file.len()).fold(0, u64::saturating_add) <= most_bytes).then_some(())?;
        let mut digest = Sha256::new();
        files().try_for_each(|(path, _)| read_into(&mut digest, path, Some(deadline)))?;
        Some(hex(&digest.finalize()))
    };
    Some(Tree {
        names_and_sizes: listing(root, &all, |file| file.len().to_string()),
        times: listing(root, &all, |file| format!("{}.{}", file.mtime(), file.mtime_nsec())),
        small_files: contents(true, small_bytes),
        large_files: contents(false, large_bytes),
    })
}
