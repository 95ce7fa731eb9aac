//! What the running job has printed. A rank that has ended can no longer be looked at, but it may have said why.

use std::time::Duration;

use super::AREAS_OF_THE_START;
use super::picture::Picture;
use crate::base::process;
use crate::rules::finding::Finding;
use crate::rules::log::{Scan, causes, certain_cause};

const MAX_BYTES: usize = 1 << 20;
const LIMIT: Duration = Duration::from_secs(3);

/// The cause that the launcher's output shows, if that goes to a file. It is no proof: the job may have got over it.
pub fn cause(picture: &Picture) -> Option<Finding> {
    let streams = [2, 1].map(|number| format!("/proc/{}/fd/{number}", picture.launcher.pid));
    let mut cause = streams.iter().find_map(|stream| cause_in(stream, picture))?;
    // The other steps of a script print to the same file.
    if picture.has_all_ranks() && (AREAS_OF_THE_START.contains(&cause.area()) || cause.area() == "scheduler") {
        return None;
    }
    // A message seldom names its host, but the rank that printed it has ended.
    if cause.hosts.is_empty() && !picture.ranks().is_empty() {
        cause = cause.on(picture.hosts(picture.without_ranks()));
    }
    Some(cause.into_unknown())
}

fn cause_in(stream: &str, picture: &Picture) -> Option<Finding> {
    let path = std::fs::read_link(stream).ok()?;
    // Reading a pipe or a terminal would take the text away. A child does it, since the file server may be dead.
    let script = format!("test -f {stream} && PATH=/usr/bin:/bin exec tail -c {MAX_BYTES} {stream}");
    let text = process::run(process::shell().args(["-c", &script]), LIMIT, MAX_BYTES).stdout;
    let (scan, name) = (Scan::new(&text), path.to_string_lossy());
    // While no rank is missing, an error that is not a known cause may be one that the program has dealt with.
    let mut cause = if picture.missing_ranks().is_empty() {
        certain_cause(&scan, &name)?
    } else {
        causes(&scan, &name).into_iter().next()?
    };
    if text.len() >= MAX_BYTES {
        // The lines were not counted from the file's start.
        let lines = std::mem::take(&mut cause.spans).into_iter().map(|span| span.text);
        cause.evidence.extend(lines.map(|line| format!("the job has printed: {line}")));
    }
    Some(cause)
}
