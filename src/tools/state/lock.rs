//! The lock that keeps two runs from telling the same news.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// Held until it is dropped.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Waits this long for another run to finish with the state file.
    pub fn take(state: &Path, patience: Duration) -> Result<Self> {
        // The state file is replaced on each run, so the lock is on another.
        let path = state.canonicalize().unwrap_or_else(|_| state.to_owned()).with_added_extension("lock");
        let cannot_lock = || format!("cannot lock {}", path.display());
        let file = File::options().append(true).create(true).open(&path).with_context(cannot_lock)?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_lock),
                Err(TryLockError::WouldBlock) if began.elapsed() >= patience => {
                    let holder = holder(&file).map(|pid| format!(" (process {pid})")).unwrap_or_default();
                    bail!("another run{holder} still holds {}; if it is stuck, end it", path.display());
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }
}

/// From a line such as `1: FLOCK ADVISORY WRITE 4242 fd:01:131 0 EOF`.
fn holder(file: &File) -> Option<u32> {
    let (file, locks) = (file.metadata().ok()?, std::fs::read_to_string("/proc/locks").ok()?);
    let id = format!(" {:02x}:{:02x}:{} ", libc::major(file.dev()), libc::minor(file.dev()), file.ino());
    locks.lines().find_map(|line| line.split_once(&id)?.0.rsplit(' ').next()?.parse().ok())
}
