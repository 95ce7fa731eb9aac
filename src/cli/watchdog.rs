//! The last resort of `--timeout`, for a hang in this process itself, such as a hostfile on a dead mount.

use std::thread::Builder;
use std::time::{Duration, Instant};

use super::present::Present;
use crate::report::terminal;
use crate::rules::report::Verdict;

/// Time for a survey that stopped at its deadline to end its agents and report.
const GRACE: Duration = Duration::from_secs(4);

pub fn start(started: Instant, timeout: Duration, present: Present) {
    // With no thread to spare, the survey still keeps its own deadline.
    let _ = Builder::new().spawn(move || {
        std::thread::sleep((started + timeout + GRACE).saturating_duration_since(Instant::now()));
        // It may be the output that hangs, so the saying is not waited for.
        let _ = Builder::new().spawn(move || {
            let reason = "the run was still stuck after its --timeout; a file that it uses may be on a dead mount";
            present.failure(reason);
            terminal::eprint_error(reason);
        });
        std::thread::sleep(Duration::from_millis(200));
        // Unlike `process::exit`, it touches no state that another thread holds.
        signal_hook::low_level::exit(Verdict::Unknown.exit_status(false).into())
    });
}
