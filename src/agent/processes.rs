//! The process table, from `/proc`.

use std::os::unix::fs::MetadataExt;

use super::read_small;
use crate::job::Environment;

pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    /// `R`, `S`, `D` and so on.
    pub state: char,
    pub cpu_seconds: f64,
    /// Of the children that it has waited for.
    pub reaped_seconds: f64,
    pub age_seconds: f64,
    pub page_faults: u64,
}

impl Process {
    pub fn is_ours(&self) -> bool {
        self.owner() == Some(rustix::process::geteuid().as_raw())
    }

    /// The user who runs it. None for a set-uid program, or another process that hides from its user: the kernel
    /// shows those as root's, although a user has chosen their words and variables.
    pub fn owner(&self) -> Option<u32> {
        let shown = std::fs::metadata(format!("/proc/{}", self.pid)).ok()?.uid();
        if shown == 0 && (self.status("Uid:") != Some(0) || self.has_gained_rights()) {
            return None;
        }
        Some(shown)
    }

    /// The first number behind this key in the process's `status`.
    pub fn status(&self, key: &str) -> Option<u32> {
        let status = read_small(format!("/proc/{}/status", self.pid))?;
        status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
    }

    fn has_gained_rights(&self) -> bool {
        let vector = std::fs::read(format!("/proc/{}/auxv", self.pid)).unwrap_or_default();
        let secure = [libc::AT_SECURE, 1].map(libc::c_ulong::to_ne_bytes).concat();
        vector.chunks(secure.len()).any(|entry| entry == secure)
    }

    fn strings(&self, file: &str) -> Option<Vec<String>> {
        let bytes = std::fs::read(format!("/proc/{}/{file}", self.pid)).ok()?;
        Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
    }

    pub fn words(&self) -> Option<Vec<String>> {
        self.strings("cmdline")
    }

    /// As it was when the program started. None for another user's.
    pub fn environment(&self) -> Option<Environment> {
        let pairs = self.strings("environ")?;
        Some(
            pairs
                .iter()
                .filter_map(|it| it.split_once('='))
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
        )
    }

    /// Each open descriptor, with what it leads to.
    pub fn descriptors(&self) -> Vec<(u32, String)> {
        let entries = std::fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten().flatten();
        let descriptor = |entry: std::fs::DirEntry| {
            let target = entry.path().read_link().ok()?.into_os_string().into_string().ok()?;
            Some((entry.file_name().to_str()?.parse().ok()?, target))
        };
        entries.filter_map(descriptor).collect()
    }

    /// Each descriptor that is a socket, with the socket's inode.
    pub fn sockets(&self) -> Vec<(u32, u32)> {
        let inode = |target: &str| target.strip_prefix("socket:[")?.trim_end_matches(']').parse().ok();
        self.descriptors().into_iter().filter_map(|(fd, target)| Some((fd, inode(&target)?))).collect()
    }

    /// Whether it has kept a core busy for most of its life, and for long enough to be more than a start-up.
    pub fn is_heavy(&self) -> bool {
        self.cpu_seconds > 2.0 && self.cpu_seconds > self.age_seconds / 2.0
    }
}

/// Every process that this user may see, in order of their ids.
pub fn all() -> Vec<Process> {
    let uptime = uptime();
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut all: Vec<Process> = entries
        .filter_map(|entry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            parse(pid, &read_small(entry.path().join("stat"))?, uptime)
        })
        .collect();
    all.sort_unstable_by_key(|process| process.pid);
    all
}

/// The process itself, and all that it has started.
pub fn family(all: &[Process], pid: u32) -> impl Iterator<Item = &Process> {
    all.iter().filter(move |it| ancestry(all, it.pid).any(|ancestor| ancestor == pid))
}

/// The process itself, its parent, and so on.
pub fn ancestry(all: &[Process], pid: u32) -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| Some(all[all.binary_search_by_key(pid, |it| it.pid).ok()?].parent);
    std::iter::successors(Some(pid), parent).take(all.len() + 1)
}

pub fn one(pid: u32) -> Option<Process> {
    parse(pid, &read_small(format!("/proc/{pid}/stat"))?, uptime())
}

fn uptime() -> f64 {
    read_small("/proc/uptime").and_then(|text| text.split(' ').next()?.parse().ok()).unwrap_or(0.0)
}

fn parse(pid: u32, stat: &str, uptime: f64) -> Option<Process> {
    // The name may itself hold spaces and brackets.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').collect();
    let seconds =
        |index: usize| Some(fields.get(index)?.parse::<f64>().ok()? / rustix::param::clock_ticks_per_second() as f64);
    Some(Process {
        pid,
        parent: fields.get(1)?.parse().ok()?,
        name: name.to_owned(),
        state: fields.first()?.chars().next()?,
        cpu_seconds: seconds(11)? + seconds(12)?,
        reaped_seconds: seconds(13)? + seconds(14)?,
        age_seconds: uptime - seconds(19)?,
        page_faults: fields.get(7..=10)?.iter().filter_map(|it| it.parse::<u64>().ok()).sum(),
    })
}
