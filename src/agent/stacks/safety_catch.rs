//! A debugger stops a process with SIGSTOP. If it is killed at the wrong moment, the process stays stopped for good.
//!
//! No process of ours can be counted on to mend that, since Slurm kills all of a step at once. So the kernel does it:
//! a pipe is set to send SIGCONT to the process when it is closed, and the debugger holds it open while it lives.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::pipe::{PipeFlags, pipe_with};

/// The crate `libc` lacks it for glibc.
const F_SETSIG: libc::c_int = 10;

pub struct SafetyCatch([OwnedFd; 2]);

impl SafetyCatch {
    /// Both ends are set, because the one that is closed first gives the signal through the other.
    pub fn set(pid: u32, debugger: &mut Command) -> io::Result<Self> {
        let catch = Self(pipe_with(PipeFlags::CLOEXEC)?.into());
        for end in catch.ends() {
            control(end, libc::F_SETOWN, pid.cast_signed())?;
            control(end, F_SETSIG, libc::SIGCONT)?;
            control(end, libc::F_SETFL, libc::O_ASYNC)?;
        }
        let ends = catch.ends();
        // SAFETY: a bare system call, which is safe between fork and exec.
        unsafe { debugger.pre_exec(move || ends.into_iter().try_for_each(|end| control(end, libc::F_SETFD, 0))) };
        Ok(catch)
    }

    /// For a debugger that has let go by itself. The process then gets no signal.
    pub fn lift(self) {
        for end in self.ends() {
            // Failure costs only a SIGCONT to a process that is running.
            let _ = control(end, libc::F_SETFL, 0);
        }
    }

    fn ends(&self) -> [RawFd; 2] {
        self.0.each_ref().map(AsRawFd::as_raw_fd)
    }
}

fn control(descriptor: RawFd, request: libc::c_int, value: libc::c_int) -> io::Result<()> {
    // SAFETY: each request that this file makes takes a number, and no pointer.
    if unsafe { libc::fcntl(descriptor, request, value) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;
    use crate::base::process::shell;

    #[test]
    fn a_process_goes_on_when_the_debugger_that_stopped_it_is_killed() {
        let mut rank =
            shell().args(["-c", "read -r line; exit 7"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
        let mut debugger = shell();
        debugger.args(["-c", &format!("kill -STOP {}; kill -KILL $$", rank.id())]);
        let catch = SafetyCatch::set(rank.id(), &mut debugger).unwrap();
        assert_eq!(debugger.status().unwrap().signal(), Some(libc::SIGKILL));
        drop(catch);
        assert_eq!(rank.wait().unwrap().code(), Some(7));
    }
}
