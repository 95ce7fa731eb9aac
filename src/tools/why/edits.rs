//! The user goes on working while a job runs. A file that has changed since the start says nothing of that job.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use crate::agent::launchers::Launcher;
use crate::agent::machine::{hostname, now};
use crate::agent::{processes, trace};
use crate::base::process;

/// A script may write the file just before it launches, and a file server's clock may run a little ahead.
const SLACK_SECONDS: f64 = 1.0;
const LOOKUP_LIMIT: Duration = Duration::from_secs(5);

/// A file that has been removed counts as changed.
pub fn has_changed(path: &Path, launcher: &Launcher) -> bool {
    let started = now() - launcher.age_seconds;
    let is_older = |it: std::fs::Metadata| it.ctime() as f64 + it.ctime_nsec() as f64 / 1e9 < started + SLACK_SECONDS;
    !path.metadata().is_ok_and(is_older)
}

/// The hosts that the launcher is seen to use, as a list for `-H`. It lacks those that have not called the launcher.
pub fn hosts_in_use(launcher: &Launcher) -> String {
    let callers = Vec::from_iter(launcher.callers().iter().map(ToString::to_string));
    let all = processes::all();
    let has_ranks_here = processes::family(&all, launcher.pid).any(|it| trace::rank(it, &all).is_some());
    if callers.is_empty() {
        return hostname();
    }
    let entries = process::run(process::system_tool("getent").arg("hosts").args(&callers), LOOKUP_LIMIT, 8 << 20);
    let name_of = |address: &String| {
        let mut lines = entries.stdout.lines().map(str::split_whitespace);
        lines.find_map(|mut words| if words.next()? == address { words.next() } else { None }).map(str::to_owned)
    };
    let others = callers.iter().map(|address| name_of(address).unwrap_or_else(|| address.clone()));
    Vec::from_iter(has_ranks_here.then(hostname).into_iter().chain(others)).join(",")
}
