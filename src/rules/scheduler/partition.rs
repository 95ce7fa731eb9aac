//! A partition as a whole: how much of it is in service, and how much of it this run could see.

use crate::base::text::{count, shorten};
use crate::facts::{Cause, NodeState, Probe};
use crate::job::hosts::fold;
use crate::job::{Scope, Severity};
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::{self, naming};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::SchedulerTooManyOut], too_many_out).needs(&[Probe::Scheduler]),
    Rule::one(&[Code::SchedulerBusyNodes], busy_nodes).always_shown(),
];

fn too_many_out(cluster: &Cluster) -> Option<Finding> {
    let (snapshot, job) = (cluster.snapshot, &cluster.snapshot.job);
    let most = snapshot.most_out_of_service.filter(|_| snapshot.scope == Scope::Whole)?;
    let partition = job.partition.clone().unwrap_or_default();
    let listed = snapshot.nodes.iter().filter(|node| {
        node.slurm.as_ref().is_some_and(|it| it.out_of_service.is_some() && it.record.state != NodeState::Resting)
    });
    let left_out = job.out_of_service.keys().filter(|name| !partition.resting.contains(*name));
    let out = Vec::from_iter(left_out.chain(listed.map(|node| &node.name)));
    let all = job.hosts.hosts.len() + job.out_of_service.len() + partition.busy.len();
    if out.len() as f64 <= most * all as f64 {
        return None;
    }
    let summary = format!("Slurm has {} of {} out of service", out.len(), count(all, "node"));
    let severity = if out.len() == all { Severity::Error } else { Severity::Warning };
    let finding = Finding::new(severity, Code::SchedulerTooManyOut, summary)
        .seen(format!("{}: that is more than {:.0}% of the nodes", shorten(&fold(&out), 200), most * 100.0))
        .effect("jobs wait longer in the queue, and large ones may not start at all")
        .fix(Fix::run("see why they are out of service", "sinfo -R"));
    Some(finding.on(out))
}

fn busy_nodes(cluster: &Cluster) -> Option<Finding> {
    let busy = cluster.snapshot.job.partition.as_ref().map(|it| &it.busy).filter(|busy| !busy.is_empty())?;
    let summary = naming!(headline::names(busy), "the check left out {hosts}, where jobs are running");
    let finding = Finding::new(Severity::Note, Code::SchedulerBusyNodes, summary);
    Some(finding.effect("the verdict is about the idle nodes only").on(busy))
}

/// Slurm needs no login to start a job. So where a site keeps users out, the nodes are unchecked and not broken.
pub fn allow_for_closed_site(cluster: &Cluster, cause: Cause, finding: Finding) -> Finding {
    let snapshot = cluster.snapshot;
    let is_same_everywhere = snapshot.remotes().next().is_none();
    let is_policy = match cause {
        Cause::AccountRefused => true,
        Cause::KeyRefused | Cause::PasswordWanted | Cause::HostKeyUnknown | Cause::Refused | Cause::Closed => {
            is_same_everywhere
        }
        _ => false,
    };
    if !is_policy || snapshot.job.partition.is_none() || !snapshot.job.is_bare() {
        return finding;
    }
    let in_job = Fix::advice("add `--via srun`, which checks the idle nodes in a short job of your own");
    let own_fixes = finding.fixes.iter().filter(|_| cause == Cause::HostKeyUnknown).cloned();
    let fixes = [in_job].into_iter().chain(own_fixes).collect();
    let effect =
        "most sites let users onto the nodes only through Slurm. Jobs may run well, but these nodes were not checked";
    Finding { fixes, ..finding }.into_unknown().effect(effect)
}
