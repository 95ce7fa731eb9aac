//! Two looks at the processes and sockets of one running job. It only reads `/proc`, and signals nothing.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::activity::{rank_of, state};
use super::processes::Process;
use super::sockets::{Socket, SocketState};
use super::{Question, launchers, processes, read_small, sockets};
use crate::job::Environment;

const DAEMONS: [&str; 5] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_pr", "pmi_proxy"];
const SIZE_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];
/// By these a daemon or a task is told where its launcher listens.
const CALL_BACK_SIGNS: [&str; 3] = ["hnp_uri", "control-port", "SLURM_SRUN_COMM_PORT"];
/// TCP has by then sent a segment again several times, which a busy network alone does not cause.
const UNACKNOWLEDGED_MS: u32 = 3000;

#[derive(Clone, Serialize, Deserialize)]
pub struct WatchJob {
    pub launcher: Trace,
    pub between_looks: Duration,
}

/// What tells this job's processes from those of the user's others.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trace {
    /// Only on its own host.
    pub pid: Option<u32>,
    /// Those that it listens on.
    pub ports: Vec<u16>,
    pub age_seconds: f64,
    /// Each host has a launcher of its own.
    pub is_on_each_host: bool,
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
    pub name: String,
    pub rank: Option<u32>,
    pub doing: Doing,
    /// It got data from the network, or wrote something, between the looks.
    pub has_moved_data: bool,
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
    written: Option<u64>,
}

impl Glance {
    fn at(pid: u32) -> Self {
        let field = |file: &str, key: &str| {
            read_small(format!("/proc/{pid}/{file}"))?
                .lines()
                .find_map(|line| line.strip_prefix(key)?.trim().parse().ok())
        };
        Self {
            state: state(pid),
            cpu_seconds: processes::one(pid).map_or(0.0, |it| it.cpu_seconds),
            switches: field("status", "voluntary_ctxt_switches:"),
            written: field("io", "wchar:"),
        }
    }
}

impl Trace {
    pub fn of(pid: u32, age_seconds: f64, is_on_each_host: bool) -> Self {
        let (all, sockets) = (processes::all(), sockets::all().unwrap_or_default());
        let family = all.iter().filter(|it| processes::ancestry(&all, it.pid).any(|ancestor| ancestor == pid));
        let own = family.flat_map(|process| sockets_of(process, &sockets));
        let ports = own.filter(|it| it.state == SocketState::Listening).map(|it| it.port).collect();
        Self { pid: Some(pid), ports, age_seconds, is_on_each_host }
    }

    /// Whether it calls this launcher, or is told to. None if nothing shows which launcher it has.
    fn is_followed_by(&self, process: &Process, sockets: &[Socket]) -> Option<bool> {
        let port = process.environment()?.remove(CALL_BACK_SIGNS[2]).filter(|_| !DAEMONS.contains(&&*process.name));
        let told = port.map_or_else(
            || process.words().unwrap_or_default().join(" "),
            |port| format!("{} {port}", CALL_BACK_SIGNS[2]),
        );
        let mut numbers = told.split([' ', ':', ',']).filter_map(|word| word.parse().ok());
        let calls = sockets_of(process, sockets).iter().any(|it| self.ports.contains(&it.peer.port()));
        let is_ours = calls || numbers.any(|number| self.ports.contains(&number));
        (is_ours || CALL_BACK_SIGNS.iter().any(|sign| told.contains(sign))).then_some(is_ours)
    }

    /// The launcher or its daemons, and all that they have started.
    fn members<'p>(&self, all: &'p [Process], sockets: &[Socket]) -> Vec<&'p Process> {
        let own: HashSet<u32> = processes::ancestry(all, std::process::id()).collect();
        let ours = Vec::from_iter(all.iter().filter(|it| it.is_ours() && !own.contains(&it.pid) && it.state != 'Z'));
        let is_part = |it: &&&Process| {
            DAEMONS.contains(&&*it.name)
                || rank(it).is_some()
                || (self.is_on_each_host && launchers::line_of(it).is_some())
        };
        let parts: HashSet<u32> = ours.iter().filter(is_part).map(|it| it.pid).chain(self.pid).collect();
        let roots = ours.iter().filter(|it| {
            parts.contains(&it.pid) && !processes::ancestry(all, it.parent).any(|pid| parts.contains(&pid))
        });
        let roots = Vec::from_iter(
            roots.filter(|it| Some(it.pid) != self.pid).map(|it| (it, self.is_followed_by(it, sockets))),
        );
        let is_any_known = roots.iter().any(|(_, follows)| *follows == Some(true)) || self.pid.is_some();
        let may_follow =
            |root: &Process| !is_any_known && (self.is_on_each_host || root.age_seconds < self.age_seconds + 2.0);
        let roots = roots.iter().filter(|(root, follows)| follows.unwrap_or_else(|| may_follow(root)));
        let roots: HashSet<u32> = roots.map(|(root, _)| root.pid).chain(self.pid).collect();
        ours.into_iter().filter(|it| processes::ancestry(all, it.pid).any(|pid| roots.contains(&pid))).collect()
    }
}

fn rank(process: &Process) -> Option<u32> {
    launchers::line_of(process).is_none().then_some(())?;
    Some(rank_of(&process.name, &process.environment()?)?.1)
}

fn sockets_of<'s>(process: &Process, all: &'s [Socket]) -> Vec<&'s Socket> {
    let inodes: HashSet<u32> = process.sockets().into_iter().map(|(_, inode)| inode).collect();
    all.iter().filter(|socket| inodes.contains(&socket.inode)).collect()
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
        let before: HashMap<u32, Glance> = members.iter().map(|it| (it.pid, Glance::at(it.pid))).collect();
        std::thread::sleep(self.between_looks);
        let (sockets, mut view) = (list_sockets()?, JobView::default());
        let calling: HashSet<u32> =
            earlier.iter().filter(|it| it.state == SocketState::SynSent).map(|it| it.inode).collect();
        for process in members {
            let (before, now) = (&before[&process.pid], Glance::at(process.pid));
            let has_terminal = || process.descriptors().iter().any(|(_, target)| target == "/dev/tty");
            let (own, rank) = (sockets_of(process, &sockets), rank(process));
            let is_stuck = |it: &&&Socket| match it.state {
                SocketState::SynSent => calling.contains(&it.inode),
                _ => it.unacknowledged > 0 && it.retransmits > 1 && it.ms_since_acknowledgement > UNACKNOWLEDGED_MS,
            };
            let has_received = |it: &&Socket| {
                it.state == SocketState::Established && u128::from(it.ms_since_data) < self.between_looks.as_millis()
            };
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
            let size = |it: Environment| SIZE_VARIABLES.iter().find_map(|name| it.get(*name)?.parse().ok());
            view.size = view.size.or_else(|| rank.and(process.environment()).and_then(size));
            view.listening.extend(own.iter().filter(|it| it.state == SocketState::Listening).map(|it| it.port));
            view.members.push(Member {
                pid: process.pid,
                name: process.name.clone(),
                rank,
                doing,
                has_moved_data: before.written != now.written || own.iter().any(has_received),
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
