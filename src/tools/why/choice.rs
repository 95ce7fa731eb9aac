//! Which of the launchers that were found stand for a job of their own.

use crate::agent::launchers::{self, Launcher, LauncherKind};
use crate::facts::{LAUNCH, NodeId};

pub type Sighted = (NodeId, Launcher);

/// Keeps one launcher for each job: the one from which all of that job can be seen.
pub fn one_for_each_job(found: &[Sighted]) -> Vec<Sighted> {
    let without_tasks = |(_, it): &&Sighted| match it.kind {
        LauncherKind::BatchScript => {
            !found.iter().any(|(_, other)| other.kind != it.kind && other.slurm_job == it.slurm_job)
        }
        _ if let Some((_, srun)) = found.iter().find(|(_, other)| is_task_of(it, other)) => {
            is_only_a_shell(srun, found)
        }
        _ => !is_only_a_shell(it, found),
    };
    let mut chosen: Vec<Sighted> = Vec::new();
    for sighted in found.iter().filter(without_tasks) {
        if !chosen.iter().any(|earlier| are_partners(earlier, sighted)) {
            chosen.push(sighted.clone());
        }
    }
    chosen
}

/// Whether other sruns on this host start other parts of the same job of PyTorch's.
pub fn is_one_of_several_sruns(launcher: &Launcher) -> bool {
    let own = (LAUNCH, launcher.clone());
    let mut others = launchers::running().into_iter().filter(|it| it.name == "srun" && it.pid != launcher.pid);
    launcher.name == "srun" && others.any(|other| are_partners(&own, &(LAUNCH, other)))
}

fn is_task_of(task: &Launcher, srun: &Launcher) -> bool {
    let is_of_its_job = srun.slurm_job.is_none() || srun.slurm_job == task.slurm_job;
    srun.name == "srun" && is_of_its_job && task.srun_port.is_some_and(|port| srun.ports.contains(&port))
}

/// Whether the launcher's step only runs a script, in which the job's real launcher stands.
fn is_only_a_shell(launcher: &Launcher, found: &[Sighted]) -> bool {
    let tasks = Vec::from_iter(found.iter().filter(|(_, it)| is_task_of(it, launcher)));
    matches!(tasks[..], [(_, only)] if only.kind == LauncherKind::Central)
}

/// Whether both are parts of one job of PyTorch's.
fn are_partners((one_host, one): &Sighted, (other_host, other): &Sighted) -> bool {
    let Some((one_seat, other_seat)) = one.seat.as_ref().zip(other.seat.as_ref()) else { return false };
    if one.slurm_job != other.slurm_job {
        return false;
    }
    // The hosts may spell the meeting place differently, and outside Slurm a second job on one host may reuse it.
    let is_one_each = one_host != other_host && one.kind == LauncherKind::OnEachHost && other.kind == one.kind;
    is_one_each || (one.slurm_job.is_some() && one_seat.meeting == other_seat.meeting)
}
