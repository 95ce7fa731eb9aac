//! Timed exchanges of messages with another agent.

use std::io;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use serde::{Deserialize, Serialize};
use socket2::SockRef;

use super::Question;
use super::core_wait::CoreWait;
use super::dial::Target;
use super::listen::{Purpose, REPLY_BYTES, Secret};
use crate::base::process;

pub const MAX_MESSAGE_BYTES: u32 = 4 << 20;
const MAX_STALL_TIME: Duration = Duration::from_secs(8);
/// After this, what is awaited is slow enough for a wake-up not to matter.
const MAX_SPIN_TIME: Duration = Duration::from_millis(5);
/// A long message is written in pieces, so that the receiver copies one while the sender copies the next.
const PIECE_BYTES: usize = 128 << 10;
/// How long to keep the core without offering it to others.
const MAX_HOLD_TIME: Duration = Duration::from_micros(30);
/// A yield that takes longer than this has switched to another thread.
const IDLE_YIELD: Duration = Duration::from_micros(3);
const TIME_SLICE: Duration = Duration::from_micros(700);

#[derive(Clone, Serialize, Deserialize)]
pub struct PingPong {
    pub secret: Secret,
    pub target: Target,
    pub exchanges: Vec<Exchange>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Exchange {
    pub out_bytes: u32,
    /// Over RDMA it may be none: then many messages are under way at once.
    pub back_bytes: u32,
    pub warm_ups: u32,
    pub repetitions: u32,
    /// No repetition starts after this.
    pub limit: Duration,
    /// Wait for messages by polling, as MPI does.
    pub polling: bool,
}

/// Whole round trips.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub repetitions: u32,
    pub mean_us: f64,
    pub best_us: f64,
    pub median_us: f64,
    pub p99_us: f64,
    /// By both ends.
    pub retransmissions: u32,
    /// The share of the time, up to 1, that either end spent waiting for a core rather than for the network.
    pub queued: f64,
}

fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

impl Timing {
    /// There must be at least one.
    pub(super) fn of(mut samples: Vec<Duration>) -> Self {
        samples.sort();
        Self {
            repetitions: samples.len() as u32,
            mean_us: micros(samples.iter().sum()) / samples.len() as f64,
            best_us: micros(samples[0]),
            median_us: micros(samples[samples.len() / 2]),
            p99_us: micros(samples[samples.len() * 99 / 100]),
            retransmissions: 0,
            queued: 0.0,
        }
    }
}

impl Question for PingPong {
    type Answer = Result<Vec<Timing>, String>;

    fn budget(&self) -> Duration {
        // Room for one round trip past each limit, at 10 Mbit/s.
        let overrun = |it: &Exchange| Duration::from_micros(u64::from(it.out_bytes + it.back_bytes));
        self.exchanges.iter().map(|it| (it.limit + overrun(it)) * 2).sum::<Duration>() + MAX_STALL_TIME
    }

    fn answer(self) -> Self::Answer {
        self.measure().map_err(|error| error.to_string())
    }
}

impl PingPong {
    fn measure(&self) -> io::Result<Vec<Timing>> {
        let Target(address, agent_id) = self.target;
        let mut link = Link::new(TcpStream::connect_timeout(&address, MAX_STALL_TIME)?)?;
        let mut reply = [0; REPLY_BYTES];
        link.send(&self.secret.greeting(Purpose::PingPong))?;
        link.receive(&mut reply)?;
        if !reply.starts_with(&self.secret.reply(agent_id)) {
            return Err(io::Error::other("something else answered"));
        }
        let largest = self.exchanges.iter().map(|it| it.out_bytes.max(it.back_bytes)).max().unwrap_or(0);
        let (mut outgoing, mut incoming) = (vec![1; largest as usize], vec![1; largest as usize]);
        let mut timings = Vec::new();
        for exchange in &self.exchanges {
            let buffers = (&mut outgoing[..exchange.out_bytes as usize], &mut incoming[..exchange.back_bytes as usize]);
            link.prepare(exchange.polling, exchange.out_bytes.max(exchange.back_bytes));
            if exchange.warm_ups > 0 {
                link.repeat(buffers.0, buffers.1, exchange.warm_ups, exchange.limit / 4)?;
            }
            timings.push(link.repeat(buffers.0, buffers.1, exchange.repetitions, exchange.limit)?);
        }
        Ok(timings)
    }
}

/// The far end: echoes each series until the caller hangs up.
pub fn serve(stream: TcpStream) -> io::Result<()> {
    let mut link = Link::new(stream)?;
    let (mut incoming, mut outgoing) = (Vec::new(), Vec::new());
    loop {
        let mut order = [[0; 4]; 3];
        link.receive(order.as_flattened_mut())?;
        let [out_bytes, back_bytes, polling] = order.map(u32::from_be_bytes);
        incoming.resize(out_bytes.clamp(1, MAX_MESSAGE_BYTES) as usize, 1);
        outgoing.resize(back_bytes.clamp(1, MAX_MESSAGE_BYTES) as usize, 1);
        link.prepare(polling != 0, out_bytes.max(back_bytes));
        let before = link.counters();
        link.send(&[0])?;
        loop {
            link.receive(&mut incoming)?;
            link.send(&outgoing)?;
            if incoming[0] == LAST {
                break;
            }
        }
        // Asked for, so that it cannot overtake the count of the last reply's retransmissions.
        link.receive(&mut [0])?;
        link.send(link.counters_since(before).map(u32::to_be_bytes).as_flattened())?;
    }
}

/// The first byte of the last message of a series.
const LAST: u8 = 0;

struct Link {
    stream: TcpStream,
    polling: bool,
    /// How often a yield may still give a whole time slice to other work. Beside such work, sleeping is quicker.
    slices_to_lose: u32,
    /// The last yield let something else run, which may be the other end.
    shares_core: bool,
}

impl Link {
    fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
        Ok(Self { stream, polling: false, slices_to_lose: 0, shares_core: false })
    }

    fn prepare(&mut self, polling: bool, message_bytes: u32) {
        // With a long message, the other end may itself be what takes a slice.
        (self.polling, self.slices_to_lose) = (polling, if message_bytes as usize > PIECE_BYTES { 100 } else { 3 });
    }

    fn repeat(
        &mut self,
        outgoing: &mut [u8],
        incoming: &mut [u8],
        repetitions: u32,
        limit: Duration,
    ) -> io::Result<Timing> {
        let order = [outgoing.len() as u32, incoming.len() as u32, self.polling.into()].map(u32::to_be_bytes);
        self.send(order.as_flattened())?;
        self.receive(&mut [0])?;
        let before = self.counters();
        let mut samples: Vec<Duration> = Vec::with_capacity(repetitions as usize);
        let started = Instant::now();
        let mut previous = started;
        loop {
            let foreseen = previous - started + samples.last().copied().unwrap_or_default();
            let is_last = samples.len() + 1 >= repetitions as usize || foreseen >= limit;
            outgoing[0] = if is_last { LAST } else { 1 };
            self.send(outgoing)?;
            self.receive(incoming)?;
            let now = Instant::now();
            samples.push(now - previous);
            previous = now;
            if is_last {
                break;
            }
        }
        let (ours, mut theirs) = (self.counters_since(before), [[0; 4]; 2]);
        self.send(&[0])?;
        self.receive(theirs.as_flattened_mut())?;
        let [retransmissions, queued_us] = [0, 1].map(|it| ours[it].saturating_add(u32::from_be_bytes(theirs[it])));
        let queued = (f64::from(queued_us) / micros(previous - started)).min(1.0);
        Ok(Timing { retransmissions, queued, ..Timing::of(samples) })
    }

    fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes
                [self.when_ready(PollFlags::OUT, |stream| stream.write(&bytes[..bytes.len().min(PIECE_BYTES)]))?..];
        }
        Ok(())
    }

    fn receive(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        let mut filled = 0;
        while filled < bytes.len() {
            filled += self.when_ready(PollFlags::IN, |stream| stream.read(&mut bytes[filled..]))?;
        }
        Ok(())
    }

    fn when_ready(
        &mut self,
        event: PollFlags,
        mut transfer: impl FnMut(&mut TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut waiting_since = None;
        loop {
            match transfer(&mut self.stream) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                done => return done,
            }
            let waited = waiting_since.get_or_insert_with(Instant::now).elapsed();
            if self.polling && !self.shares_core && waited < MAX_HOLD_TIME {
                // Asking too often fights the arriving packet for the socket's lock.
                (0..20).for_each(|_| std::hint::spin_loop());
            } else if self.polling && self.slices_to_lose > 0 && waited < MAX_SPIN_TIME {
                // Free when the core is ours alone, and lets the other end run when it is not.
                let before = Instant::now();
                std::thread::yield_now();
                self.shares_core = before.elapsed() > IDLE_YIELD;
                self.slices_to_lose -= u32::from(before.elapsed() > TIME_SLICE);
            } else if waited < MAX_STALL_TIME {
                process::poll(&mut [PollFd::new(&self.stream, event)], MAX_STALL_TIME - waited);
            } else {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }

    fn counters(&self) -> (u32, CoreWait) {
        (tcp_info(&self.stream).tcpi_total_retrans, CoreWait::now())
    }

    /// Retransmissions, and the microseconds for which this thread has waited for a core.
    fn counters_since(&self, before: (u32, CoreWait)) -> [u32; 2] {
        let (retransmissions, core_wait) = self.counters();
        [retransmissions.wrapping_sub(before.0), core_wait.since(&before.1).as_micros() as u32]
    }
}

/// All zero if the kernel will not say.
pub fn tcp_info(stream: &TcpStream) -> libc::tcp_info {
    // SAFETY: the struct is plain integers, and the kernel writes at most `length` bytes of it.
    unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let mut length = size_of_val(&info) as libc::socklen_t;
        libc::getsockopt(stream.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut length);
        info
    }
}
