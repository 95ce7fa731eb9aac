//! The processes of users who have no job on this node. They are only named, and never signalled.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::agent::processes::{self, Process};
use crate::agent::read_small;
use crate::base::account::user_name;
use crate::base::text::count;

/// What a login brings with it, and our own other runs.
const PLUMBING: [&str; 8] =
    ["sshd", "sshd-session", "systemd", "(sd-pam)", "dbus-daemon", "dbus-broker", "dbus-broker-lau", "clustercheck"];
const USUAL_FIRST_UID: u32 = 1000;
/// From here on the ids are systemd's dynamic users, and `nobody`.
const RESERVED_UIDS: std::ops::RangeInclusive<u32> = 61184..=65535;
/// For the question to travel from the launch host.
const MARGIN: Duration = Duration::from_secs(1);
const MAX_USERS: usize = 4;

static ASKED: OnceLock<Instant> = OnceLock::new();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobOwners {
    pub uids: BTreeSet<u32>,
    /// How long ago Slurm was asked. A younger process may belong to a job that has started since.
    pub age: Duration,
}

pub struct Leftover {
    pub pid: u32,
    uid: u32,
    name: String,
}

/// Other checks may take their time before the processes are read.
pub fn note_the_time() {
    ASKED.get_or_init(Instant::now);
}

pub fn find(jobs: &JobOwners) -> Vec<Leftover> {
    let all = processes::all();
    let youngest = jobs.age + ASKED.get().map_or(Duration::ZERO, Instant::elapsed) + MARGIN;
    let first_uid = first_uid();
    let is_person = |uid: u32| uid >= first_uid && !RESERVED_UIDS.contains(&uid);
    let mut excused: HashSet<u32> = all.iter().filter(|it| it.name == "slurmstepd").map(|it| it.pid).collect();
    // Whoever runs this check is logged in for that purpose.
    excused.extend(processes::ancestry(&all, std::process::id()).filter(|&pid| uid_of(pid).is_some_and(is_person)));
    let leftover = |it: &Process| {
        let uid = uid_of(it.pid).filter(|&uid| is_person(uid) && !jobs.uids.contains(&uid))?;
        let is_excused = processes::ancestry(&all, it.pid).any(|pid| excused.contains(&pid));
        (!is_excused && !is_plumbing(it)).then(|| Leftover { pid: it.pid, uid, name: it.name.clone() })
    };
    all.iter().filter(|it| it.state != 'Z' && it.age_seconds > youngest.as_secs_f64()).filter_map(leftover).collect()
}

/// One text for each user.
pub fn describe(leftovers: &[Leftover]) -> Vec<String> {
    let mut by_user: BTreeMap<u32, Vec<&Leftover>> = BTreeMap::new();
    leftovers.iter().for_each(|it| by_user.entry(it.uid).or_default().push(it));
    let describe = |(uid, own): (u32, Vec<&Leftover>)| {
        let more = if own.len() > 1 { format!(" and {}", count(own.len() - 1, "other")) } else { String::new() };
        format!("{} has no job here but runs {} (process {}){more}", user_name(uid), own[0].name, own[0].pid)
    };
    by_user.into_iter().take(MAX_USERS).map(describe).collect()
}

/// The real user, since the folder in /proc is root's for a process that cannot be traced.
fn uid_of(pid: u32) -> Option<u32> {
    let status = read_small(format!("/proc/{pid}/status"))?;
    status.lines().find_map(|line| line.strip_prefix("Uid:"))?.split_whitespace().next()?.parse().ok()
}

fn first_uid() -> u32 {
    let settings = read_small("/etc/login.defs").unwrap_or_default();
    settings.lines().find_map(|line| line.strip_prefix("UID_MIN")?.trim().parse().ok()).unwrap_or(USUAL_FIRST_UID)
}

fn is_plumbing(process: &Process) -> bool {
    let is_login_shell = || process.words().is_some_and(|words| words.first().is_some_and(|it| it.starts_with('-')));
    // A site may run a service under an account with a high id. What escapes from a job stays in Slurm's own group.
    let is_service =
        |group: &str| group.contains("/system.slice/") && !group.contains("slurm") && !group.contains("ssh");
    let group = |pid: &str| read_small(format!("/proc/{pid}/cgroup")).unwrap_or_default();
    let own_group = group(&process.pid.to_string());
    PLUMBING.contains(&process.name.as_str())
        || is_login_shell()
        || (is_service(&own_group) && own_group != group("self"))
}
