//! Learning what a job prints, without standing between it and its reader.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use crate::agent::processes;

/// Of the start of the output, and again of its end.
const KEPT_BYTES: u64 = 1 << 20;

/// Where a process's stdout and stderr go.
pub struct Output {
    /// As /proc names them, such as `pipe:[123]` or `/dev/pts/0`.
    destinations: Vec<PathBuf>,
    logs: Vec<Log>,
}

/// A destination that is a plain file, and so can be read back.
struct Log {
    file: File,
    /// Its length before the job.
    start: u64,
}

fn streams(pid: u32) -> impl Iterator<Item = (PathBuf, String)> {
    let links = [1, 2].map(|stream| format!("/proc/{pid}/fd/{stream}"));
    links.into_iter().filter_map(|link| Some((fs::read_link(&link).ok()?, link)))
}

impl Output {
    pub fn of_this_process() -> Self {
        let mut streams = Vec::from_iter(streams(std::process::id()));
        streams.dedup_by(|one, other| one.0 == other.0);
        let log = |link: &str| {
            let start = fs::metadata(link).ok().filter(|it| it.is_file())?.len();
            Some(Log { file: File::open(link).ok()?, start })
        };
        let logs = streams.iter().filter_map(|(_, link)| log(link)).collect();
        Self { destinations: streams.into_iter().map(|(destination, _)| destination).collect(), logs }
    }

    pub fn can_be_read(&self) -> bool {
        !self.logs.is_empty()
    }

    /// A number that changes when the job prints. None if that cannot be seen.
    pub fn progress(&self, job: u32) -> Option<u64> {
        let logged = self.logs.iter().filter_map(|log| Some(log.file.metadata().ok()?.len())).sum();
        if self.logs.len() == self.destinations.len() {
            return Some(logged);
        }
        // A pipe or a terminal keeps no count, but the kernel counts all that each process writes.
        let all = processes::all();
        let is_of_job = |pid: &u32| processes::ancestry(&all, *pid).any(|it| it == job);
        let prints_here = |pid: &u32| streams(*pid).any(|(it, _)| self.destinations.contains(&it));
        let others = all.iter().map(|it| it.pid).filter(|pid| *pid != job).filter(is_of_job).filter(prints_here);
        Some(logged + bytes_written(job)? + others.filter_map(bytes_written).sum::<u64>())
    }

    /// The start and the end of what the job has added to each file.
    pub fn read_back(&self) -> Vec<u8> {
        let mut kept = Vec::new();
        for Log { file, start } in &self.logs {
            let (mut file, length) = (file, file.metadata().map_or(0, |it| it.len()));
            for from in [*start, length.saturating_sub(KEPT_BYTES).max(start + KEPT_BYTES)] {
                let _ = file.seek(SeekFrom::Start(from)).and_then(|_| file.take(KEPT_BYTES).read_to_end(&mut kept));
            }
        }
        kept
    }
}

fn bytes_written(pid: u32) -> Option<u64> {
    let counts = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
    counts.lines().find_map(|line| line.strip_prefix("wchar: "))?.parse().ok()
}
