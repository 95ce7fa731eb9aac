//! Two looks at the processes and sockets of one running job. It only reads `/proc`, and signals nothing.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::activity::state;
use super::processes::Process;
use super::seat::Seat;
use super::sockets::{Socket, SocketState};
use super::trace::{Trace, rank};
use super::{Question, launchers, processes, read_small, sockets};
use crate::job::Environment;

const SIZE_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];
/// The names of the libraries through which ranks talk start so.
const MESSAGE_LIBRARIES: [&str; 3] = ["/libmpi", "/libtorch", "/libnccl"];
/// A thread wakes another by writing this much to an eventfd, and a watchdog gets no more for an answer.
const SIGNAL_BYTES: u64 = 8;
/// TCP has by then sent a segment again several times, which a busy network alone does not cause.
const UNACKNOWLEDGED_MS: u32 = 3000;

#[derive(Clone, Serialize, Deserialize)]
pub struct WatchJob {
    pub launcher: Trace,
    pub between_looks: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobView {
    pub members: Vec<Member>,
    /// The size of the job, as its ranks were told.
    pub size: Option<u32>,
    pub listening: Vec<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    pub rank: Option<u32>,
    /// Some if it is a launcher of PyTorch's, in a job of several hosts.
    pub seat: Option<Seat>,
    /// It has loaded MPI or PyTorch, so it is no wrapper.
    pub can_talk: bool,
    pub doing: Doing,
    /// It got data from the network, or wrote something, between the looks.
    pub has_moved_data: bool,
    /// It read on, or wrote on, in a file.
    pub has_moved_in_file: bool,
    pub stuck: Vec<Stuck>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Doing {
    Stopped,
    /// In one and the same call to a disk or a file server.
    InFileSystem,
    AtPrompt,
    Running,
    Asleep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stuck {
    /// Otherwise its call is not even answered.
    pub is_connected: bool,
    pub peer: SocketAddr,
}

/// One look at one process.
struct Glance {
    state: Option<char>,
    cpu_seconds: f64,
    switches: Option<u64>,
    written: u64,
    writes: u64,
    /// How far it is in each open file.
    positions: Vec<u64>,
}

impl Glance {
    fn at(process: &Process) -> Self {
        let pid = process.pid;
        let files = process.descriptors().into_iter().filter(|(_, target)| target.starts_with('/'));
        let field = |file: &str, key: &str| {
            read_small(format!("/proc/{pid}/{file}"))?
                .lines()
                .find_map(|line| line.strip_prefix(key)?.trim().parse().ok())
        };
        Self {
            state: state(pid),
            cpu_seconds: processes::one(pid).map_or(0.0, |it| it.cpu_seconds),
            switches: field("status", "voluntary_ctxt_switches:"),
            written: field("io", "wchar:").unwrap_or(0),
            writes: field("io", "syscw:").unwrap_or(0),
            positions: files.filter_map(|(number, _)| field(&format!("fdinfo/{number}"), "pos:")).collect(),
        }
    }

    fn has_written_since(&self, before: &Self) -> bool {
        self.written.saturating_sub(before.written) != SIGNAL_BYTES * self.writes.saturating_sub(before.writes)
    }
}

fn size_in(variables: &Environment) -> Option<u32> {
    SIZE_VARIABLES.iter().find_map(|name| variables.get(*name)?.parse().ok())
}

fn seat_of(process: &Process) -> Option<Seat> {
    let line = launchers::line_of(process).filter(|line| launchers::is_on_each_host(line))?;
    Seat::of(&line, &process.environment()?)
}

fn can_talk(process: &Process) -> bool {
    let maps = read_small(format!("/proc/{}/maps", process.pid)).unwrap_or_default();
    MESSAGE_LIBRARIES.iter().any(|name| maps.contains(name))
}

impl Question for WatchJob {
    type Answer = Result<JobView, String>;

    fn budget(&self) -> Duration {
        self.between_looks + Duration::from_secs(3)
    }

    fn answer(self) -> Self::Answer {
        let list_sockets = || sockets::all().map_err(|error| format!("the kernel does not list its sockets: {error}"));
        let (all, earlier) = (processes::all(), list_sockets()?);
        let members = self.launcher.members(&all, &earlier);
        let before: HashMap<u32, Glance> = members.iter().map(|it| (it.pid, Glance::at(it))).collect();
        std::thread::sleep(self.between_looks);
        let (sockets, mut view) = (list_sockets()?, JobView::default());
        let calling: HashSet<u32> =
            earlier.iter().filter(|it| it.state == SocketState::SynSent).map(|it| it.inode).collect();
        let received: HashMap<u32, u64> =
            earlier.iter().filter_map(|it| Some((it.inode, it.bytes_received?))).collect();
        for process in members {
            let (before, now) = (&before[&process.pid], Glance::at(process));
            let has_terminal = || process.descriptors().iter().any(|(_, target)| target == "/dev/tty");
            let (own, rank) = (sockets::of(process, &sockets), rank(process, &all));
            let variables = process.environment().unwrap_or_default();
            // PyTorch's watchdog goes on asking the store, however stuck the workers are.
            let store: Option<u16> = variables.get("MASTER_PORT").and_then(|it| it.parse().ok());
            let is_stuck = |it: &&&Socket| match it.state {
                SocketState::SynSent => calling.contains(&it.inode),
                _ => it.unacknowledged > 0 && it.retransmits > 1 && it.ms_since_acknowledgement > UNACKNOWLEDGED_MS,
            };
            let has_received = |it: &&Socket| {
                let is_to_store = store.is_some_and(|port| port == it.port || port == it.peer.port());
                let is_fresh = u128::from(it.ms_since_data) < self.between_looks.as_millis();
                let counts = it.bytes_received.zip(received.get(&it.inode));
                let is_a_message = counts.is_none_or(|(now, before)| now.saturating_sub(*before) > SIGNAL_BYTES);
                it.state == SocketState::Established && is_fresh && is_a_message && !is_to_store
            };
            let is_store = own.iter().any(|it| it.state == SocketState::Listening && Some(it.port) == store);
            let doing = match (before.state, now.state) {
                (_, None | Some('Z')) => continue,
                _ if process.name == "ssh" && has_terminal() => Doing::AtPrompt,
                (Some('T' | 't'), Some('T' | 't')) if before.switches == now.switches => Doing::Stopped,
                (Some('D'), Some('D')) if before.switches == now.switches => Doing::InFileSystem,
                // On a crowded host a rank that yields while it waits gets next to no time.
                (Some('R'), Some('R')) => Doing::Running,
                _ if now.cpu_seconds - before.cpu_seconds > self.between_looks.as_secs_f64() / 20.0 => Doing::Running,
                _ => Doing::Asleep,
            };
            view.size = view.size.or_else(|| rank.and(size_in(&variables)));
            view.listening.extend(sockets::listening(own.iter().copied()));
            view.members.push(Member {
                pid: process.pid,
                parent: process.parent,
                name: process.name.clone(),
                rank,
                seat: seat_of(process),
                can_talk: rank.is_some() && can_talk(process),
                doing,
                has_moved_data: (now.has_written_since(before) && !is_store) || own.iter().any(has_received),
                has_moved_in_file: now.positions != before.positions,
                stuck: own
                    .iter()
                    .filter(is_stuck)
                    .take(64)
                    .map(|it| Stuck { is_connected: it.state != SocketState::SynSent, peer: it.peer })
                    .collect(),
            });
        }
        Ok(view)
    }
}
