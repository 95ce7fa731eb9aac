//! A Slurm job seen from outside it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::agent::machine::hostname;
use crate::agent::this_machine::ThisMachine;
use crate::base::cpus;
use crate::base::process::which;
use crate::base::text::shorten;
use crate::job::hosts::{expand, short_name};
use crate::launch::System;

/// The variables that a shell inside the job would have, its id first.
pub fn environment_of(job: &str) -> Result<Vec<(&'static str, String)>> {
    which("scontrol").context("--job needs Slurm, and scontrol is not on PATH; name the job's hostfile instead")?;
    let record = ThisMachine.ask(Path::new("scontrol"), &["--details", "show", "job", job]);
    read(&record, rustix::process::geteuid().as_raw()).with_context(|| format!("cannot look at job {job}"))
}

/// The id of the user whose job it is.
pub fn owner_of(job: &str) -> Option<u32> {
    // Unlike scontrol's record, this holds no text that the user has chosen.
    let owners = ThisMachine.ask(Path::new("squeue"), &["--noheader", "--states=all", "--format=%U", "--jobs", job]);
    owners.lines().next()?.trim().parse().ok()
}

pub struct Step {
    /// Such as `1234.0`.
    pub id: String,
    pub name: String,
    pub is_pending: bool,
    /// The host and the process id of its srun.
    srun: Option<(String, u32)>,
}

impl Step {
    fn read(record: &str) -> Option<Self> {
        let value = |key: &str| record.split_whitespace().find_map(|word| word.strip_prefix(key));
        let srun = value("SrunHost:Pid=").and_then(|it| it.rsplit_once(':'));
        Some(Self {
            id: value("StepId=")?.to_owned(),
            name: value("Name=").unwrap_or_default().to_owned(),
            is_pending: value("State=") == Some("PENDING"),
            srun: srun.and_then(|(host, pid)| Some((host.to_owned(), pid.parse().ok()?))),
        })
    }

    /// Whether this process of this host has asked for it.
    pub fn is_of_srun(&self, pid: u32) -> bool {
        self.srun.as_ref().is_some_and(|(host, own)| *own == pid && short_name(host) == short_name(&hostname()))
    }

    /// The job's own script or shell holds none, and nor do our agents.
    pub fn may_hold_cpus(&self) -> bool {
        let is_numbered = self.id.rsplit('.').next().is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        is_numbered && !self.is_pending && !self.name.starts_with("clustercheck")
    }
}

/// Those of one job, or of all.
pub fn steps(job: Option<&str>) -> Vec<Step> {
    let arguments = Vec::from_iter(["--oneliner", "show", "steps"].into_iter().chain(job));
    ThisMachine.ask(Path::new("scontrol"), &arguments).lines().filter_map(Step::read).collect()
}

/// The job of an `srun` on this host that has made its own allocation. None while it is still in the queue.
pub fn job_of_srun(pid: u32) -> Option<String> {
    let step = steps(None).into_iter().find(|step| step.is_of_srun(pid))?;
    Some(step.id.split_once('.')?.0.to_owned())
}

fn read(record: &str, uid: u32) -> Result<Vec<(&'static str, String)>> {
    // Each of these starts its line, so the job's name or comment cannot stand in for it.
    let values = |key: &'static str| record.lines().filter_map(move |line| line.trim_start().strip_prefix(key));
    let first_word = |key| values(key).next().and_then(|rest| rest.split(' ').next()).unwrap_or_default();
    match values("JobId=").count() {
        0 => bail!("{}", shorten(record.trim(), 200)),
        1 => {}
        _ => bail!("it has several parts; name one, such as 1234_5 or 1234+0"),
    }
    ensure!(first_word("UserId=").ends_with(&format!("({uid})")), "it belongs to {}", first_word("UserId="));
    let advice = format!("`clustercheck explain --job {}`", first_word("JobId="));
    if let Some(rest) = values("JobState=").next().and_then(|it| it.strip_prefix("PENDING Reason=")) {
        let reason = shorten(rest.split(' ').next().unwrap_or_default(), 200);
        bail!("it still waits in the queue, and Slurm's reason is {reason}. {advice} says whether it can ever start");
    }
    let state = first_word("JobState=");
    ensure!(state == "RUNNING", "its state is {state}, so it does not run now. {advice} says what has happened");
    let (mut hosts, mut counts) = (Vec::new(), Vec::new());
    for (nodes, rest) in values("Nodes=").filter_map(|line| line.split_once(" CPU_IDs=")) {
        let held = rest.split(' ').next().and_then(cpus::parse).context("scontrol's list of CPUs cannot be read")?;
        counts.push(format!("{}(x{})", held.len(), expand(nodes)?.len()));
        hosts.push(nodes);
    }
    ensure!(!hosts.is_empty(), "scontrol does not say which CPUs it holds");
    Ok(vec![
        ("SLURM_JOB_ID", first_word("JobId=").to_owned()),
        ("SLURM_JOB_NODELIST", hosts.join(",")),
        ("SLURM_JOB_CPUS_PER_NODE", counts.join(",")),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: &str = "JobId=19 ArrayJobId=17 JobName=x
        UserId=user(2000) GroupId=user(2000)
        JobState=RUNNING Reason=None
          Nodes=a[1-2] CPU_IDs=0-1,4 Mem=0
          Nodes=a3 CPU_IDs=7 Mem=0";

    #[test]
    fn only_a_running_job_of_ones_own_is_read() {
        let values: Vec<String> = read(RECORD, 2000).unwrap().into_iter().map(|(_, value)| value).collect();
        assert_eq!(values, ["19", "a[1-2],a3", "3(x2),1(x1)"]);
        assert_eq!(read(RECORD, 200).unwrap_err().to_string(), "it belongs to user(2000)");
        let pending = read(&RECORD.replace("RUNNING Reason=None", "PENDING Reason=Resources"), 2000).unwrap_err();
        assert!(pending.to_string().starts_with("it still waits in the queue, and Slurm's reason is Resources."));
    }
}
