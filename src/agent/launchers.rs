//! The launchers that are running on this host, and what each was started with.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::machine::hostname;
use super::processes::Process;
use super::seat::Seat;
use super::sockets::SocketState;
use super::{Question, gate, processes, sockets};
use crate::base::process::{self, Output};
use crate::base::process::{is_executable, which_on};
use crate::job::hosts::short_name;
use crate::job::{Environment, Word};
use crate::launch::line::{command, scripts, torch};

/// By this a task is told where its srun listens.
pub const SRUN_PORT: &str = "SLURM_SRUN_COMM_PORT";

#[derive(Clone, Serialize, Deserialize)]
pub struct Launcher {
    pub pid: u32,
    /// Such as `mpirun`.
    pub name: String,
    pub kind: LauncherKind,
    pub age_seconds: f64,
    pub slurm_job: Option<String>,
    /// Those that it, or a process that it has started, listens on.
    pub ports: Vec<u16>,
    /// That of the srun whose task it is a part of.
    pub srun_port: Option<u16>,
    pub seat: Option<Seat>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LauncherKind {
    /// It starts the ranks on all hosts, as mpirun and srun do.
    Central,
    /// Each host has one of its own, as with torchrun.
    OnEachHost,
    /// Slurm's copy of a job's script, which may do its work without any launcher.
    BatchScript,
}

/// As it would be typed. Of another user's process, only the words that `ps` shows are read.
pub fn line_of(process: &Process) -> Option<Vec<String>> {
    if !process.is_ours() {
        return command::as_typed(&process.words()?, &Environment::new());
    }
    let variables = process.environment().unwrap_or_default();
    let line = command::as_typed(&process.words()?, &variables)?;
    let path = variables.get("PATH").cloned().unwrap_or_default();
    let is_program = |word: &str| {
        let is_in_directory = || directory_of(process.pid).is_some_and(|it| is_executable(&it.join(word)));
        word != short_name(&hostname()) && (which_on(path.as_ref(), word).is_some() || is_in_directory())
    };
    (!is_users_script(process)).then(|| with_lists_joined(line, is_program))
}

/// Hydra cuts these lists up in place, so `/proc` shows each item, and each count of a host, as a word of its own.
fn with_lists_joined(line: Vec<String>, is_program: impl Fn(&str) -> bool) -> Vec<String> {
    const LISTS: [&str; 5] = ["hosts", "host", "hostlist", "genvlist", "envlist"];
    let is_list = |option: &String| option.starts_with('-') && LISTS.contains(&option.trim_start_matches('-'));
    let mut joined: Vec<String> = Vec::new();
    for word in line {
        let is_item = || !word.starts_with(['-', ':']) && !word.contains('/') && !is_program(&word);
        match &mut joined[..] {
            [.., option, list] if is_list(option) && is_item() => {
                list.push(if word.parse::<u32>().is_ok() { ':' } else { ',' });
                list.push_str(&word);
            }
            _ => joined.push(word),
        }
    }
    joined
}

pub fn is_on_each_host(line: &[String]) -> bool {
    torch::Line::of(&Word::all(line)).is_some()
}

fn is_batch_script(process: &Process) -> bool {
    process.words().unwrap_or_default().iter().take(3).any(|word| word.ends_with("/slurm_script"))
}

/// A job script may be called `mpirun.case1`. The launcher is then the process that it starts.
fn is_users_script(process: &Process) -> bool {
    let words = process.words().unwrap_or_default();
    let [shell, script, ..] = &words[..] else { return false };
    let path = directory_of(process.pid).unwrap_or_default().join(script);
    scripts::is_shell(shell) && path.is_file() && gate::admit(path).is_err()
}

pub fn directory_of(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// The launchers and batch scripts of all users. One that we run inside is no job to look at.
fn candidates(all: &[Process]) -> Vec<&Process> {
    let own: HashSet<u32> = processes::ancestry(all, std::process::id()).collect();
    let is_job =
        |line: Vec<String>| !line.iter().any(|word| word == "--pty" || word.starts_with("--job-name=clustercheck"));
    // srun keeps a copy of itself, which cleans up after it.
    let is_copy = |it: &Process| processes::one(it.parent).is_some_and(|parent| parent.words() == it.words());
    let others = all.iter().filter(|it| !own.contains(&it.pid) && it.state != 'Z');
    others.filter(|it| line_of(it).map_or_else(|| is_batch_script(it), is_job) && !is_copy(it)).collect()
}

/// The users who have a job on this host, each with a process of it.
pub fn owners() -> BTreeMap<u32, u32> {
    candidates(&processes::all()).into_iter().rev().filter_map(|it| Some((it.owner()?, it.pid))).collect()
}

/// The Slurm job whose tasks this user has on this host, if there is just one.
pub fn job_of_tasks() -> Option<String> {
    let variables = processes::all().into_iter().filter(Process::is_ours).filter_map(|it| it.environment());
    let tasks = variables.filter(|it| it.contains_key(SRUN_PORT));
    let mut jobs = BTreeSet::from_iter(tasks.filter_map(|mut it| it.remove("SLURM_JOB_ID")));
    if jobs.len() > 1 {
        return None;
    }
    jobs.pop_first()
}

/// This user's. Of a launcher that starts others, only the outermost.
pub fn running() -> Vec<Launcher> {
    let (all, sockets) = (processes::all(), sockets::all().unwrap_or_default());
    let ours = candidates(&all).into_iter().filter(|it| it.is_ours());
    let found = Vec::from_iter(ours.map(|process| (process, describe(process, &all, &sockets))));
    let starters = found.iter().filter(|(_, it)| it.kind != LauncherKind::BatchScript);
    let starters: HashSet<u32> = starters.map(|(_, it)| it.pid).collect();
    let is_outermost = |it: &Process| processes::ancestry(&all, it.parent).all(|pid| !starters.contains(&pid));
    found.into_iter().filter(|(process, _)| is_outermost(process)).map(|(_, launcher)| launcher).collect()
}

fn describe(process: &Process, all: &[Process], sockets: &[sockets::Socket]) -> Launcher {
    let (line, environment) = (line_of(process).unwrap_or_default(), process.environment().unwrap_or_default());
    let (name, kind) = match line.first() {
        None => ("the batch script", LauncherKind::BatchScript),
        Some(first) if !is_on_each_host(&line) => (command::file_name(first), LauncherKind::Central),
        Some(_) if line.iter().any(|word| torch::is_torchrun(word)) => ("torchrun", LauncherKind::OnEachHost),
        Some(first) => (command::file_name(first), LauncherKind::OnEachHost),
    };
    let own_sockets = processes::family(all, process.pid).flat_map(|it| sockets::of(it, sockets));
    Launcher {
        pid: process.pid,
        name: name.to_owned(),
        kind,
        age_seconds: process.age_seconds,
        slurm_job: environment.get("SLURM_JOB_ID").cloned(),
        ports: sockets::listening(own_sockets),
        srun_port: environment.get(SRUN_PORT).and_then(|it| it.parse().ok()),
        seat: Seat::of(&line, &environment),
    }
}

impl Launcher {
    /// The addresses from which its daemons have called it.
    pub fn callers(&self) -> BTreeSet<IpAddr> {
        let sockets = sockets::all().unwrap_or_default();
        let calls = sockets.iter().filter(|it| it.state == SocketState::Established && self.ports.contains(&it.port));
        calls.map(|it| it.peer.ip().to_canonical()).filter(|it| !it.is_loopback()).collect()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FindLaunchers;

impl Question for FindLaunchers {
    type Answer = Vec<Launcher>;

    fn budget(&self) -> Duration {
        Duration::from_secs(2)
    }

    fn answer(self) -> Vec<Launcher> {
        running()
    }
}

/// Runs `clustercheck why` here, so that the launcher's line and environment never leave this host.
#[derive(Clone, Serialize, Deserialize)]
pub struct AskWhy {
    pub pid: u32,
    /// For a line that names none.
    pub hosts: Option<String>,
    pub takes_stacks: bool,
}

impl Question for AskWhy {
    type Answer = Output;

    fn budget(&self) -> Duration {
        Duration::from_secs(180)
    }

    fn answer(self) -> Output {
        let mut command = process::ourselves();
        command.args(["why", "--format=json", &format!("--pid={}", self.pid)]);
        command.args(self.hosts.iter().map(|hosts| format!("--hosts={hosts}")));
        command.args(self.takes_stacks.then_some("--stacks"));
        process::run(&mut command, self.budget(), 8 << 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_hydra_has_cut_up_is_joined_again() {
        for (shown, typed) in [
            ("mpirun -hosts a b -n 2 ./d", "mpirun -hosts a,b -n 2 ./d"),
            ("mpirun -hosts a 1 b 4 python a.py", "mpirun -hosts a:1,b:4 python a.py"),
            ("mpirun --host a,b ./d 3", "mpirun --host a,b ./d 3"),
        ] {
            let words = shown.split(' ').map(str::to_owned).collect();
            assert_eq!(with_lists_joined(words, |word| word == "python").join(" "), typed);
        }
    }
}
