//! Telling the processes of one running job from those of the user's others.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::activity::rank_of;
use super::launchers::{self, Launcher, LauncherKind, SRUN_PORT};
use super::processes::{self, Process};
use super::seat::Seat;
use super::sockets::{self, Socket};

const DAEMONS: [&str; 5] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_pr", "pmi_proxy"];
/// By these a daemon or a task is told where its launcher listens.
const CALL_BACK_SIGNS: [&str; 3] = ["hnp_uri", "control-port", SRUN_PORT];

#[derive(Clone, Serialize, Deserialize)]
pub struct Trace {
    /// The launcher's process, only on its own host.
    pub pid: Option<u32>,
    /// Those that the job's processes call.
    ports: Vec<u16>,
    age_seconds: f64,
    /// Each host has a launcher of its own.
    is_on_each_host: bool,
    slurm_job: Option<String>,
    /// Where PyTorch's launchers meet.
    meeting: Option<String>,
}

impl Trace {
    pub fn of(launcher: &Launcher, is_on_each_host: bool) -> Self {
        // The other hosts' launchers are tasks of the same srun as this one.
        let shared_port = launcher.srun_port.filter(|_| launcher.kind == LauncherKind::OnEachHost);
        Self {
            pid: Some(launcher.pid),
            ports: launcher.ports.iter().copied().chain(shared_port).collect(),
            age_seconds: launcher.age_seconds,
            is_on_each_host,
            slurm_job: launcher.slurm_job.clone(),
            meeting: launcher.seat.as_ref().map(|seat| seat.meeting.clone()),
        }
    }

    pub fn on_another_host(&self) -> Self {
        Self { pid: None, ..self.clone() }
    }

    /// Whether it calls this launcher, or is told to. None if nothing shows which launcher it has.
    fn is_followed_by(&self, process: &Process, sockets: &[Socket]) -> Option<bool> {
        let port = process.environment()?.remove(SRUN_PORT).filter(|_| !DAEMONS.contains(&&*process.name));
        let told =
            port.map_or_else(|| process.words().unwrap_or_default().join(" "), |port| format!("{SRUN_PORT} {port}"));
        let mut numbers = told.split([' ', ':', ',']).filter_map(|word| word.parse().ok());
        let calls = sockets::of(process, sockets).iter().any(|it| self.ports.contains(&it.peer.port()));
        let is_ours = calls || numbers.any(|number| self.ports.contains(&number));
        (is_ours || CALL_BACK_SIGNS.iter().any(|sign| told.contains(sign))).then_some(is_ours)
    }

    /// A script may start each host's launcher with an srun of its own.
    fn meets(&self, process: &Process) -> bool {
        let (Some(meeting), Some(job)) = (&self.meeting, &self.slurm_job) else { return false };
        let Some((line, variables)) = launchers::line_of(process).zip(process.environment()) else { return false };
        variables.get("SLURM_JOB_ID") == Some(job)
            && Seat::of(&line, &variables).is_some_and(|seat| seat.meeting == *meeting)
    }

    /// The launcher or its daemons, and all that they have started.
    pub(super) fn members<'p>(&self, all: &'p [Process], sockets: &[Socket]) -> Vec<&'p Process> {
        let own: HashSet<u32> = processes::ancestry(all, std::process::id()).collect();
        let ours = Vec::from_iter(all.iter().filter(|it| it.is_ours() && !own.contains(&it.pid) && it.state != 'Z'));
        let is_part = |it: &&&Process| {
            DAEMONS.contains(&&*it.name)
                || numbered(it).is_some()
                || (self.is_on_each_host && launchers::line_of(it).is_some())
                || is_launcher_on_each_host(it) && it.environment().is_some_and(|it| it.contains_key(SRUN_PORT))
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
        let partners = ours.iter().filter(|it| self.meets(it)).map(|it| it.pid);
        let roots: HashSet<u32> = roots.map(|(root, _)| root.pid).chain(partners).chain(self.pid).collect();
        ours.into_iter().filter(|it| processes::ancestry(all, it.pid).any(|pid| roots.contains(&pid))).collect()
    }
}

fn is_launcher_on_each_host(process: &Process) -> bool {
    launchers::line_of(process).is_some_and(|line| launchers::is_on_each_host(&line))
}

fn numbered(process: &Process) -> Option<u32> {
    if launchers::line_of(process).is_some() {
        return None;
    }
    Some(rank_of(&process.name, &process.environment()?)?.1)
}

/// A task that only starts torchrun has a number from srun, but the ranks are the workers that torchrun starts.
pub fn rank(process: &Process, all: &[Process]) -> Option<u32> {
    let number = numbered(process)?;
    if process.environment()?.contains_key("LOCAL_RANK") {
        return Some(number);
    }
    let mut relatives = processes::family(all, process.pid);
    let is_around = relatives.any(is_launcher_on_each_host);
    let mut elders = processes::ancestry(all, process.parent).filter_map(processes::one);
    let is_helper = elders.any(|it| is_launcher_on_each_host(&it));
    (!is_around && !is_helper).then_some(number)
}
