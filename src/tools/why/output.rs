//! What the running job has printed. A rank that has ended can no longer be looked at, but it may have said why.

use std::time::Duration;

use crate::base::process;
use crate::rules::finding::Finding;
use crate::rules::log::certain_cause;

const MAX_BYTES: usize = 1 << 20;
const LIMIT: Duration = Duration::from_secs(3);

/// The cause that the launcher's output shows, if that goes to a file. It is no proof: the job may have got over it.
pub fn cause_printed_by(launcher: u32) -> Option<Finding> {
    let cause = [2, 1].into_iter().find_map(|stream| cause_in(&format!("/proc/{launcher}/fd/{stream}")))?;
    Some(cause.into_unknown())
}

fn cause_in(stream: &str) -> Option<Finding> {
    let path = std::fs::read_link(stream).ok()?;
    // Reading a pipe or a terminal would take the text away. A child does it, since the file server may be dead.
    let script = format!("test -f {stream} && PATH=/usr/bin:/bin exec tail -c {MAX_BYTES} {stream}");
    let text = process::run(process::shell().args(["-c", &script]), LIMIT, MAX_BYTES).stdout;
    let mut cause = certain_cause(&text, &path.to_string_lossy())?;
    if text.len() >= MAX_BYTES {
        // The lines were not counted from the file's start.
        let lines = std::mem::take(&mut cause.spans).into_iter().map(|span| span.text);
        cause.evidence.extend(lines.map(|line| format!("the job has printed: {line}")));
    }
    Some(cause)
}
