//! A child process as a stream of lines, never blocking on it.

use std::collections::VecDeque;
use std::io;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use crate::base::process;

/// Ours are under 1024 bytes; a longer one is cut into several.
const MAX_LINE_LENGTH: usize = 4096;

pub struct Stream {
    /// None where the other end is no process.
    child: Option<Child>,
    /// Both stdin and stdout, so that a host costs one descriptor.
    socket: UnixStream,
    stderr: Option<ChildStderr>,
    partial: [Vec<u8>; 2],
    outbox: VecDeque<Arc<Vec<u8>>>,
    sent: usize,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Has nothing to tidy, and may be killed.
    Login,
    /// srun or qrsh, which ends its tasks when asked politely.
    Step,
    /// This machine's agent. It has tokens to remove, and ends itself when its input closes.
    Local,
}

impl Kind {
    fn signal(self) -> Option<Signal> {
        match self {
            Self::Login => Some(Signal::KILL),
            Self::Step => Some(Signal::TERM),
            Self::Local => None,
        }
    }
}

pub enum Event {
    Line(Vec<u8>),
    Log(String),
    /// Some of what we had to send was taken.
    Sent,
    Closed,
}

impl Stream {
    pub fn spawn(mut command: Command, kind: Kind) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
        let mut child = process::detach(&mut command, kind.signal()).spawn()?;
        let stderr = child.stderr.take();

        stderr.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Self::new(socket, Some(child), stderr, kind)
    }

    pub fn new(socket: UnixStream, child: Option<Child>, stderr: Option<ChildStderr>, kind: Kind) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self { child, socket, stderr, partial: Default::default(), outbox: VecDeque::new(), sent: 0, kind })
    }

    pub fn send(&mut self, bytes: impl Into<Arc<Vec<u8>>>) {
        self.outbox.push_back(bytes.into());
        self.flush();
    }

    /// Frees a descriptor once the login has nothing more to explain.
    pub fn close_log(&mut self) {
        self.stderr = None;
    }

    /// Tells the other end that there are no more questions.
    pub fn hang_up(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Write);
    }

    pub fn has_exited(&self) -> bool {
        self.child.as_ref().is_none_or(process::has_exited)
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    fn flush(&mut self) -> bool {
        let mut progressed = false;
        while let Some(bytes) = self.outbox.front() {
            match self.socket.write(&bytes[self.sent..]) {
                Ok(length) => (self.sent, progressed) = (self.sent + length, true),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // Reading will report the end.
                Err(_) => self.sent = bytes.len(),
            }
            if self.sent == bytes.len() {
                self.outbox.pop_front();
                self.sent = 0;
            }
        }
        progressed
    }

    fn pump(&mut self, buffer: &mut [u8]) -> Vec<Event> {
        let mut events = Vec::from_iter(self.flush().then_some(Event::Sent));
        let (lines, closed) = read_lines(&mut self.socket, &mut self.partial[0], buffer);
        // The log is read after the stream and reported before it, so that an ending comes with its reason.
        if let Some(stderr) = &mut self.stderr {
            let (lines, log_closed) = read_lines(stderr, &mut self.partial[1], buffer);
            events.extend(lines.iter().map(|line| Event::Log(String::from_utf8_lossy(line).trim().to_owned())));
            if log_closed {
                self.stderr = None;
            }
        }
        events.extend(lines.into_iter().map(Event::Line).chain(closed.then_some(Event::Closed)));
        events
    }

    /// What the child still has to say as it exits.
    pub fn last_words(&mut self) -> Vec<String> {
        let mut words = Vec::new();
        for _ in 0..10 {
            let Some(stderr) = &self.stderr else { break };
            process::poll(&mut [PollFd::new(stderr, PollFlags::IN)], Duration::from_millis(10));
            let events = self.pump(&mut [0; 16 << 10]).into_iter();
            words.extend(events.filter_map(|event| if let Event::Log(line) = event { Some(line) } else { None }));
        }
        words
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let Some(child) = &mut self.child else { return };
        if let Some(signal) = self.kind.signal() {
            process::signal_group(child, signal);
        }
        let _ = child.try_wait();
    }
}

/// One read's worth of whole lines, and whether the source has ended.
fn read_lines(source: &mut impl Read, partial: &mut Vec<u8>, buffer: &mut [u8]) -> (Vec<Vec<u8>>, bool) {
    let length = match source.read(buffer) {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            return (Vec::new(), false);
        }
        Ok(0) | Err(_) => return (Vec::from_iter((!partial.is_empty()).then(|| std::mem::take(partial))), true),
        Ok(length) => length,
    };
    let mut lines = Vec::new();
    for piece in buffer[..length].split_inclusive(|&byte| byte == b'\n') {
        partial.extend(piece);
        if partial.pop_if(|last| *last == b'\n').is_some() || partial.len() > MAX_LINE_LENGTH {
            lines.push(std::mem::take(partial));
        }
    }
    (lines, false)
}

/// Waits for any of the streams, and returns each one's events in order.
pub fn wait<'a>(streams: impl IntoIterator<Item = &'a mut Stream>, timeout: Duration) -> Vec<Vec<Event>> {
    let mut streams: Vec<&mut Stream> = streams.into_iter().collect();
    let (mut fds, mut owners) = (Vec::new(), Vec::new());
    for (index, stream) in streams.iter().enumerate() {
        let writing = if stream.outbox.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        fds.push(PollFd::new(&stream.socket, PollFlags::IN | writing));
        fds.extend(stream.stderr.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        owners.resize(fds.len(), index);
    }
    process::poll(&mut fds, timeout);
    let mut ready = vec![false; streams.len()];
    for (fd, owner) in fds.iter().zip(owners) {
        ready[owner] |= !fd.revents().is_empty();
    }
    let mut buffer = [0; 64 << 10];
    streams
        .iter_mut()
        .zip(ready)
        .map(|(stream, ready)| if ready { stream.pump(&mut buffer) } else { Vec::new() })
        .collect()
}
