//! A process that looks on while this one becomes the job. It is not the job's child, nor in its session.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, PidfdFlags, WaitOptions};

use super::output::Output;
use crate::agent::processes;
use crate::base::process;

const GLANCE: Duration = Duration::from_millis(100);
const GLANCES_PER_PATIENCE: u32 = 10;
/// Counted from the process's state, in /proc/PID/stat.
const EXIT_STATUS_FIELD: usize = 49;

pub struct Watcher {
    pub job: u32,
    /// Linux has these since 5.3.
    handle: Option<OwnedFd>,
    output: Output,
}

pub enum Silence {
    Lasted,
    JobEnded,
    /// The kernel does not show what the job writes.
    CannotTell,
}

/// Runs `watch` in a new process, if there is anything to watch. If that cannot be started, the job does without.
pub fn leave(watches_silence: bool, watch: impl FnOnce(&Watcher)) {
    if !watches_silence && !Output::of_this_process().can_be_read() {
        return;
    }
    let job = rustix::process::getpid();
    // SAFETY: `run` has no other thread at work, so no lock is held.
    match unsafe { libc::fork() } {
        -1 => {}
        0 => {
            let watcher = Watcher::set_up(job);
            // SAFETY: as above.
            // The process in the middle ends at once, and so the job has no child that it did not make.
            if unsafe { libc::fork() } == 0 {
                watch(&watcher);
            }
            signal_hook::low_level::exit(0)
        }
        child => _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Pid::from_raw(child), WaitOptions::empty())),
    }
}

impl Watcher {
    /// Of the job's descriptors it keeps only stderr, so that no reader and no lock waits for it.
    fn set_up(job: Pid) -> Self {
        let _ = rustix::process::setsid();
        let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let open: Vec<i32> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        for descriptor in open.into_iter().filter(|&it| it > libc::STDERR_FILENO) {
            // SAFETY: they were inherited, and nothing in this process owns them.
            unsafe { libc::close(descriptor) };
        }
        let output = Output::of_this_process();
        if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
            let _ = rustix::stdio::dup2_stdin(&null).and_then(|()| rustix::stdio::dup2_stdout(&null));
        }
        let handle = rustix::process::pidfd_open(job, PidfdFlags::empty()).ok();
        Self { job: job.as_raw_pid() as u32, handle, output }
    }

    fn ends_within(&self, time: Duration) -> bool {
        let deadline = Instant::now() + time;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let has_ended = if let Some(handle) = &self.handle {
                let mut handles = [PollFd::new(handle, PollFlags::IN)];
                process::poll(&mut handles, left);
                !handles[0].revents().is_empty()
            } else {
                std::thread::sleep(left.min(GLANCE));
                processes::one(self.job).is_none_or(|it| it.state == 'Z')
            };
            if has_ended || left.is_zero() {
                return has_ended;
            }
        }
    }

    /// Waits until the job has printed nothing for `patience`.
    pub fn wait_for_silence(&self, patience: Duration) -> Silence {
        let (mut progress, mut since) = (None, Instant::now());
        while !self.ends_within((patience / GLANCES_PER_PATIENCE).max(GLANCE)) {
            let now = self.output.progress(self.job);
            if now != progress {
                (progress, since) = (now, Instant::now());
            } else if since.elapsed() >= patience {
                return if now.is_some() { Silence::Lasted } else { Silence::CannotTell };
            }
        }
        Silence::JobEnded
    }

    /// Waits for a child of the watcher's, and ends it if the job ends first.
    pub fn wait_while_job_runs(&self, mut child: Child) {
        while child.try_wait().is_ok_and(|status| status.is_none()) && !self.ends_within(GLANCE) {}
        let _ = child.kill().and_then(|()| child.wait());
    }

    /// Waits for the job's end.
    /// None if its output cannot be read back, or it is known to have ended well or been told to.
    pub fn output_of_failure(&self) -> Option<Vec<u8>> {
        if !self.output.can_be_read() {
            return None;
        }
        while !self.ends_within(Duration::from_secs(3600)) {}
        let was_told = |signal| [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].contains(&signal);
        if self.status().is_some_and(|status| status.success() || status.signal().is_some_and(was_told)) {
            return None;
        }
        Some(self.output.read_back())
    }

    /// /proc shows it until the job's parent has collected it. After that, only Linux 6.15 and later do.
    fn status(&self) -> Option<ExitStatus> {
        let shown = || {
            let stat = fs::read_to_string(format!("/proc/{}/stat", self.job)).ok()?;
            stat.rsplit_once(") ")?.1.split_whitespace().nth(EXIT_STATUS_FIELD)?.parse().ok()
        };
        let kept = || {
            let wanted = u64::from(libc::PIDFD_INFO_EXIT);
            // SAFETY: a structure of zeros is valid, and the request names its size.
            let mut info: libc::pidfd_info = unsafe { std::mem::zeroed() };
            info.mask = wanted;
            // SAFETY: as above.
            let result = unsafe { libc::ioctl(self.handle.as_ref()?.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info) };
            (result == 0 && info.mask & wanted != 0).then_some(info.exit_code)
        };
        shown().or_else(kept).map(ExitStatus::from_raw)
    }
}
