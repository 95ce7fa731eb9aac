//! Connecting to other agents' probe ports, many at a time.

use std::io;
use std::io::{ErrorKind, Read};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use super::listen::{AgentId, GREETING_BYTES, Purpose, REPLY_BYTES, Secret, own_id, widened};
use super::{Question, read_small};
use crate::base::process;
use crate::facts::{DialRun, Outcome};

const FIRST_WAIT: Duration = Duration::from_millis(400);
/// Covers two retransmissions of a lost SYN.
const SECOND_WAIT: Duration = Duration::from_millis(2200);
const MAX_AT_ONCE: usize = 256;
const MAX_YOUNG: usize = 16;
const YOUNG_SHARE: u32 = 32;
/// Of a 9000-byte frame; loopback's and InfiniBand's larger segments prove nothing more.
const MAX_PADDING: u32 = 9000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target(pub SocketAddr, pub AgentId);

#[derive(Clone, Serialize, Deserialize)]
pub struct Dial {
    pub secret: Secret,
    /// May include the agent's own, so that one question serves every host.
    pub targets: Vec<Target>,
    pub pace: f64,
    /// Try again, at length, what did not answer at once.
    pub thorough: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Small,
    Full,
}

/// Later variants say more, so the greatest of several attempts stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Unanswered,
    /// The kernel accepted, and nothing replied.
    Mute,
    Failed(Outcome),
    SmallEchoed,
    /// In full, and whether the source address was rewritten on the way.
    FullEchoed {
        translated: bool,
    },
}

struct Attempt {
    socket: Socket,
    target: usize,
    size: Size,
    started: Instant,
    /// How long the reply must be, once the greeting has gone.
    expected: Option<usize>,
    received: Vec<u8>,
}

impl Question for Dial {
    /// Runs of indices into `targets`.
    type Answer = Vec<DialRun>;

    fn budget(&self) -> Duration {
        (FIRST_WAIT + SECOND_WAIT).mul_f64(self.pace * 1.5) * (self.targets.len() * 4).div_ceil(MAX_AT_ONCE) as u32
    }

    fn answer(self) -> Vec<DialRun> {
        let others: Vec<usize> = (0..self.targets.len()).filter(|&it| self.targets[it].1 != own_id()).collect();
        let mut progress = vec![Progress::Unanswered; self.targets.len()];
        // Each host starts somewhere else in the list, so that no listener has them all at once.
        let (before, after) = others.split_at(own_id() as usize % others.len().max(1));
        self.attempt(after.iter().chain(before).map(|&target| (target, Size::Full)), FIRST_WAIT, &mut progress);
        if self.thorough {
            let silent: Vec<usize> = others.iter().copied().filter(|&it| progress[it] <= Progress::Mute).collect();
            let sizes: &[Size] = match silent.len() * 4 <= window() {
                true => &[Size::Small, Size::Full, Size::Small, Size::Full],
                false => &[Size::Small, Size::Full],
            };
            let again = silent.iter().flat_map(|&target| sizes.iter().map(move |&size| (target, size)));
            self.attempt(again, SECOND_WAIT, &mut progress);
        }
        let any_failed = others.iter().any(|&target| progress[target] <= Progress::SmallEchoed);
        let absent = if any_failed { absent_neighbours() } else { Vec::new() };
        DialRun::pack(others.into_iter().map(|target| {
            let outcome = match progress[target] {
                Progress::FullEchoed { translated: false } => Outcome::Connected,
                Progress::FullEchoed { translated: true } => Outcome::Translated,
                Progress::SmallEchoed => Outcome::LargePacketsLost,
                Progress::Mute => Outcome::WrongAnswerer,
                Progress::Unanswered | Progress::Failed(Outcome::Rejected)
                    if absent.contains(&self.targets[target].0.ip()) =>
                {
                    Outcome::NoNeighbour
                }
                Progress::Unanswered => Outcome::Dropped,
                Progress::Failed(outcome) => outcome,
            };
            (target as u32, outcome)
        }))
    }
}

/// Half of the descriptors are left to this agent's own listener.
fn window() -> usize {
    (process::spare_descriptors() / 2).saturating_sub(2).clamp(2, MAX_AT_ONCE)
}

impl Dial {
    fn attempt(&self, wanted: impl Iterator<Item = (usize, Size)>, wait: Duration, progress: &mut [Progress]) {
        let (wait, window) = (wait.mul_f64(self.pace), window());
        let (mut wanted, mut attempts) = (wanted.peekable(), Vec::<Attempt>::new());
        let mut buffer = vec![0; 16 << 10];
        loop {
            let young = wait / YOUNG_SHARE;
            // Each wait scans every socket, so the window widens only past those that are slow to answer.
            let has_room = |attempts: &[Attempt]| {
                attempts.len() < window
                    && attempts.iter().rev().nth(MAX_YOUNG - 1).is_none_or(|it| it.started.elapsed() >= young)
            };
            while let Some((target, size)) = wanted.next_if(|_| has_room(&attempts)) {
                match connect(self.targets[target].0) {
                    Ok(socket) => attempts.push(Attempt {
                        socket,
                        target,
                        size,
                        started: Instant::now(),
                        expected: None,
                        received: Vec::new(),
                    }),
                    Err(error) => progress[target] = progress[target].max(classify(&error)),
                }
            }
            let Some(oldest) = attempts.first() else { return };
            let timeout =
                wait.saturating_sub(oldest.started.elapsed()).min(if wanted.peek().is_some() { young } else { wait });
            let interest = |attempt: &Attempt| if attempt.expected.is_some() { PollFlags::IN } else { PollFlags::OUT };
            let mut fds: Vec<PollFd> = attempts.iter().map(|it| PollFd::new(&it.socket, interest(it))).collect();
            process::poll(&mut fds, timeout);
            let ready: Vec<bool> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
            let mut ready = ready.into_iter();
            attempts.retain_mut(|attempt| {
                let ending = match ready.next() {
                    Some(true) => self.advance(attempt, &mut buffer).unwrap_or_else(|error| Some(classify(&error))),
                    _ if attempt.started.elapsed() < wait => None,
                    _ if attempt.expected.is_some() => Some(Progress::Mute),
                    _ => Some(Progress::Unanswered),
                };
                progress[attempt.target] = progress[attempt.target].max(ending.unwrap_or(Progress::Unanswered));
                ending.is_none()
            });
            attempts.retain(|attempt| progress[attempt.target] <= Progress::SmallEchoed);
        }
    }

    /// None while there is more to come.
    fn advance(&self, attempt: &mut Attempt, buffer: &mut [u8]) -> io::Result<Option<Progress>> {
        let Some(expected) = attempt.expected else {
            attempt.socket.take_error()?.map_or(Ok(()), Err)?;
            // The greeting and its reply are each exactly one full segment.
            let segment =
                if attempt.size == Size::Full { attempt.socket.tcp_mss()?.min(MAX_PADDING) as usize } else { 0 };
            let padding = segment.saturating_sub(GREETING_BYTES) as u16;
            attempt.socket.send_with_flags(&self.secret.greeting(Purpose::Echo { padding }), libc::MSG_NOSIGNAL)?;
            attempt.expected = Some(REPLY_BYTES.max(segment));
            return Ok(None);
        };
        let length = (&attempt.socket).read(buffer)?;
        attempt.received.extend(&buffer[..length]);
        let reply = self.secret.reply(self.targets[attempt.target].1);
        let agrees = attempt.received.iter().zip(&reply).all(|(got, wanted)| got == wanted);
        Ok(match attempt.size {
            _ if length == 0 || !agrees => Some(Progress::Failed(Outcome::WrongAnswerer)),
            _ if attempt.received.len() < expected => None,
            Size::Small => Some(Progress::SmallEchoed),
            Size::Full => {
                Some(Progress::FullEchoed { translated: !is_own(&attempt.received[reply.len()..REPLY_BYTES]) })
            }
        })
    }
}

fn is_own(source: &[u8]) -> bool {
    static OWN: LazyLock<Vec<Ipv6Addr>> =
        LazyLock::new(|| if_addrs::get_if_addrs().unwrap_or_default().iter().map(|it| widened(it.ip())).collect());
    OWN.is_empty() || OWN.iter().any(|own| own.octets() == source)
}

fn connect(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_linger(Some(Duration::ZERO))?;
    // The greeting then completes the handshake, which saves two packets and a wake-up.
    socket.set_tcp_quickack(false)?;
    match socket.connect(&address.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket),
    }
}

/// None for an error that says nothing of the way there.
pub(super) fn outcome_of(error: &io::Error) -> Option<Outcome> {
    match error.kind() {
        ErrorKind::ConnectionRefused => Some(Outcome::Refused),
        ErrorKind::HostUnreachable | ErrorKind::PermissionDenied => Some(Outcome::Rejected),
        ErrorKind::NetworkUnreachable | ErrorKind::AddrNotAvailable | ErrorKind::InvalidInput => Some(Outcome::NoRoute),
        _ => None,
    }
}

fn classify(error: &io::Error) -> Progress {
    match error.kind() {
        // A busy listener sheds callers this way too, so it is worth a second attempt.
        ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Progress::Mute,
        _ => outcome_of(error).map_or(Progress::Unanswered, Progress::Failed),
    }
}

/// Addresses for which ARP has had no reply. This tells a dead link from a firewall, which the error does not.
fn absent_neighbours() -> Vec<IpAddr> {
    let table = read_small("/proc/net/arp").unwrap_or_default();
    let incomplete = table.lines().filter(|line| line.split_whitespace().nth(2) == Some("0x0"));
    incomplete.filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
}
