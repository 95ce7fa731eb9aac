//! The launchers that are running on this host, and what each was started with.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::processes::Process;
use super::{Question, gate, processes};
use crate::base::process::{self, Output};
use crate::launch::line::{command, scripts};

#[derive(Clone, Serialize, Deserialize)]
pub struct Launcher {
    pub pid: u32,
    /// Such as `mpirun`.
    pub name: String,
    pub age_seconds: f64,
    pub is_ours: bool,
    pub slurm_job: Option<String>,
}

/// As it would be typed.
pub fn line_of(process: &Process) -> Option<Vec<String>> {
    let line = command::as_typed(&process.words()?, &process.environment().unwrap_or_default())?;
    (!is_users_script(process)).then_some(line)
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

/// Of a launcher that starts others, only the outermost. One that we run inside is no job to look at.
pub fn running() -> Vec<Launcher> {
    let all = processes::all();
    let own: HashSet<u32> = processes::ancestry(&all, std::process::id()).collect();
    let is_job =
        |line: Vec<String>| !line.iter().any(|word| word == "--pty" || word.starts_with("--job-name=clustercheck"));
    let found = Vec::from_iter(
        all.iter().filter(|it| !own.contains(&it.pid) && it.state != 'Z' && line_of(it).is_some_and(is_job)),
    );
    let is_outermost =
        |process: &&&Process| processes::ancestry(&all, process.parent).all(|pid| found.iter().all(|it| it.pid != pid));
    let launcher = |process: &&Process| {
        let line = line_of(process)?;
        let name = line
            .iter()
            .find(|word| word.starts_with("torch."))
            .map_or(command::file_name(&line[0]), |_| "torchrun")
            .to_owned();
        let slurm_job = process.environment().and_then(|mut it| it.remove("SLURM_JOB_ID"));
        Some(Launcher {
            pid: process.pid,
            name,
            age_seconds: process.age_seconds,
            is_ours: process.is_ours(),
            slurm_job,
        })
    };
    found.iter().filter(is_outermost).filter_map(launcher).collect()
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
    pub hosts: String,
}

impl Question for AskWhy {
    type Answer = Output;

    fn budget(&self) -> Duration {
        Duration::from_secs(120)
    }

    fn answer(self) -> Output {
        let mut command = process::ourselves();
        command.args(["why", "--format=json", &format!("--pid={}", self.pid), &format!("--hosts={}", self.hosts)]);
        process::run(&mut command, self.budget(), 8 << 20)
    }
}
