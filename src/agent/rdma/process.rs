//! The running helper. It may hang in a driver, so every reply has a deadline, after which it is killed.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::orders::{LIBRARY_VARIABLE, MAX_WORDS, Order, Reply, bytes_of};
use crate::agent::preload;
use crate::base::process;
use crate::base::text::shorten;

pub const IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libverbs_helper.so"));

pub struct Helper {
    child: Child,
    stderr: File,
}

impl Helper {
    /// It leaves no file anywhere.
    pub fn start(library: &str, library_path: Option<&str>) -> io::Result<Self> {
        let (mut command, stderr) = (preload::host(), process::memory_file(b"")?);
        command.arg0("clustercheck-verbs").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
        process::detach(&mut command, Some(Signal::KILL)).env_remove("LD_PRELOAD");
        let image = preload::Image::for_child(IMAGE, &mut command)?;
        image.preload(&mut command);
        command
            .env(OsStr::from_bytes(LIBRARY_VARIABLE.to_bytes()), library)
            .env("LD_LIBRARY_PATH", library_path.unwrap_or(""));
        // UCX is loaded only to lead to its libibverbs.
        command.envs([("UCX_HANDLE_ERRORS", "none"), ("UCX_MEM_EVENTS", "no"), ("UCX_VFS_ENABLE", "no")]);
        Ok(Self { child: process::when_there_is_room(|| command.spawn())?, stderr })
    }

    /// The reply, and what follows it. The error says how the helper itself failed.
    pub fn ask(&mut self, order: Order, limit: Duration) -> Result<(Reply, Vec<u8>), String> {
        self.tell(order);
        self.hear(limit)
    }

    /// If it has died, `hear` says so.
    pub fn tell(&mut self, mut order: Order) {
        // SAFETY: an order has no padding.
        let _ = self.child.stdin.as_mut().map(|pipe| pipe.write_all(unsafe { bytes_of(&mut order) }));
    }

    pub fn hear(&mut self, limit: Duration) -> Result<(Reply, Vec<u8>), String> {
        let (deadline, mut reply) = (Instant::now() + limit, Reply::default());
        // SAFETY: a reply has no padding, and only our helper holds the pipe's other end.
        let heard = self.fill(unsafe { bytes_of(&mut reply) }, deadline).and_then(|()| {
            let mut rest = vec![0; (reply.length as usize).min(MAX_WORDS * size_of::<u32>())];
            self.fill(&mut rest, deadline).map(|()| (reply, rest))
        });
        heard.map_err(|error| {
            process::signal_group(&self.child, Signal::KILL);
            match error.kind() {
                io::ErrorKind::TimedOut => format!("a call to libibverbs did not return in {} s", limit.as_secs()),
                _ => format!("the program that calls libibverbs ended{}", self.last_words()),
            }
        })
    }

    fn fill(&mut self, mut buffer: &mut [u8], deadline: Instant) -> io::Result<()> {
        let pipe = self.child.stdout.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        while !buffer.is_empty() {
            let mut fds = [PollFd::new(pipe, PollFlags::IN)];
            process::poll(&mut fds, deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?);
            if !fds[0].revents().is_empty() {
                match pipe.read(buffer)? {
                    0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                    length => buffer = &mut buffer[length..],
                }
            }
        }
        Ok(())
    }

    fn last_words(&self) -> String {
        let mut said = [0; 1000];
        let length = self.stderr.read_at(&mut said, 0).unwrap_or(0);
        let said = String::from_utf8_lossy(&said[..length]);
        said.lines().last().map(|line| format!(": {}", shorten(line, 200))).unwrap_or_default()
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // One that is stuck in the kernel is abandoned.
        process::signal_group(&self.child, Signal::KILL);
        let _ = self.child.try_wait();
    }
}
