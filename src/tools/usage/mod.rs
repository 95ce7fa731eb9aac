//! How much of what it asked for a running job uses.

mod patterns;
pub mod render;
pub mod slurm;

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;

use crate::agent::activity::{Activity, Rank, Sample};
use crate::facts::{NodeId, Topology};
use crate::job::hosts::host_key;
use crate::rules::finding::Finding;
use crate::rules::report::{SCHEMA_VERSION, Verdict};
use crate::survey::Survey;

#[derive(Serialize)]
pub struct Usage {
    pub schema_version: u32,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub seconds: f64,
    /// Both totals cover the hosts that were sampled.
    pub cores_used: f64,
    pub cores_requested: u64,
    /// Fractions.
    #[serde(rename = "use")]
    pub share: f64,
    pub min_use: f64,
    pub hosts: Vec<HostUsage>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct HostUsage {
    pub name: String,
    pub cores_requested: u32,
    /// None if the host could not be sampled.
    pub cores_used: Option<f64>,
    pub ranks: Vec<Rank>,
    /// The CPUs on which ranks could run.
    #[serde(skip)]
    pub cpus: u32,
}

/// In the order of the host list.
pub fn sample(survey: &mut Survey, duration: Duration, slurm_job: Option<String>) -> Vec<HostUsage> {
    survey.count_cores();
    let is_job_known = slurm_job.is_some();
    let workers: Vec<NodeId> = survey.snapshot.workers().map(|host| host.id).collect();
    let question = Sample { duration, slurm_job };
    let mut answers: HashMap<NodeId, Activity> =
        survey.ask("sampling", workers.into_iter().map(|node| (node, question.clone()))).into_iter().collect();
    // With no job to go by, an editor or a compiler is counted only if there is no rank to count instead.
    let counts_others = is_job_known || answers.values().all(|activity| activity.ranks.is_empty());

    let (snapshot, shares) = (&survey.snapshot, survey.snapshot.job.shares());

    let hosts = snapshot.listed().into_iter().map(|(id, node)| {
        let requested = (shares.get(&host_key(&node.name)).and_then(|share| share.cpus.or(share.tasks)))
            .or(snapshot.written_slots(node))
            .or(node.topology.seen().map(Topology::usable_cores));
        let activity = answers.remove(&id);
        let used = |it: &Activity| {
            it.ranks.iter().fold(if counts_others { it.other_cores } else { 0.0 }, |sum, rank| sum + rank.cores)
        };
        HostUsage {
            name: node.name.clone(),
            cores_requested: requested.unwrap_or(1),
            cores_used: activity.as_ref().map(used),
            ranks: activity.map(|activity| activity.ranks).unwrap_or_default(),
            cpus: node.topology.seen().map_or(0, Topology::usable_cpus),
        }
    });
    hosts.collect()
}

impl Usage {
    /// `is_job_known` says that a job holds these hosts, even if nothing runs on them.
    pub fn judge(hosts: Vec<HostUsage>, duration: Duration, min_use: f64, is_job_known: bool) -> Self {
        let sampled = || hosts.iter().filter_map(|host| Some((host.cores_used?, u64::from(host.cores_requested))));
        let (cores_used, cores_requested) = sampled().fold((0.0, 0), |sum, host| (sum.0 + host.0, sum.1 + host.1));
        let mut usage = Self {
            schema_version: SCHEMA_VERSION,
            verdict: Verdict::Unknown,
            findings: Vec::new(),
            seconds: duration.as_secs_f64(),
            cores_used,
            cores_requested,
            share: cores_used / cores_requested.max(1) as f64,
            min_use,
            hosts,
        };
        usage.findings = patterns::find(&usage, is_job_known);
        usage.verdict = Verdict::of(&usage.findings);
        usage
    }
}
