//! Judging where it is not known which transport the ranks take, or which MPI they use.

use std::collections::BTreeMap;

use super::{engine, rules};
use crate::facts::Snapshot;
use crate::job::Severity;
use crate::launch::Transport;
use crate::rules::finding::{Finding, Fix};
use crate::rules::{Cluster, FindingCode, text};

/// Where the ranks may or may not take the fabric, what would stop them only over TCP is in doubt.
pub fn under_either_transport(cluster: &Cluster) -> Vec<Finding> {
    let mut findings = engine::run(cluster, rules());
    if cluster.plan.transport != Transport::Unknown {
        return findings;
    }
    let mut over_tcp = Cluster::new(cluster.snapshot, cluster.plan);
    over_tcp.on_fabric = false;
    for finding in engine::run(&over_tcp, rules()) {
        let is_twin = |other: &Finding| other.code == finding.code;
        if finding.severity == Severity::Error
            && !findings.iter().any(|it| is_twin(it) && it.severity == Severity::Error)
        {
            findings.retain(|other| !is_twin(other));
            let effect = format!(
                "harmless if the ranks take the RDMA fabric, but this MPI could not be asked \
                 whether they do. Over TCP, {}",
                finding.effect
            );
            let trial = Fix::run(
                "see which it takes, with a real launch",
                cluster.snapshot.job.hosts.given_to("clustercheck trial"),
            );
            findings.push(finding.effect(effect).fix(trial).into_unknown().cured_by(None));
        }
    }
    findings
}

/// Where the MPI is not known: what breaks every MPI is an error, and what breaks some is a warning that names them.
pub fn under_any_mpi(snapshot: &Snapshot, by_mpi: Vec<(&'static str, Vec<Finding>)>) -> Vec<Finding> {
    let all = Vec::from_iter(by_mpi.iter().map(|(title, _)| *title));
    let (mut merged, mut broken): (Vec<Finding>, BTreeMap<FindingCode, Vec<&str>>) = Default::default();
    for (title, finding) in
        by_mpi.into_iter().flat_map(|(title, findings)| findings.into_iter().map(move |it| (title, it)))
    {
        let titles = broken.entry(finding.code.clone()).or_default();
        if finding.severity == Severity::Error && titles.last() != Some(&title) {
            titles.push(title);
        }
        match merged.iter_mut().find(|other| other.code == finding.code && other.hosts == finding.hosts) {
            Some(other) if finding.severity < other.severity => *other = finding,
            Some(_) => {}
            None => merged.push(finding),
        }
    }
    let all_break = all.iter().all(|title| broken.values().any(|titles| titles.contains(title)));
    let has_common_cause = broken.values().any(|titles| titles.len() == all.len());
    if snapshot.job.unknown_launcher().is_some() {
        merged.retain(|it| it.severity != Severity::Error || broken[&it.code].len() == all.len());
    }
    for finding in merged.iter_mut().filter(|finding| finding.severity == Severity::Error) {
        let titles = &broken[&finding.code];
        if titles.len() == all.len() {
            finding.effect = "the job fails or hangs under every MPI".to_owned();
        } else {
            finding.effect = format!("the job fails or hangs under {}; name yours with --mpi", text::list(titles));
            // Each MPI may break for a reason of its own.
            finding.severity = if all_break && !has_common_cause { Severity::Error } else { Severity::Warning };
        }
    }
    merged
}
