//! RDMA: whether every host can open the ports that the job would use, and whether messages pass between them.

mod devices;
mod memory;
mod messages;

use std::collections::BTreeSet;

use crate::base::text::{list, shorten};
use crate::facts::{Probe, ReachedHost, Snapshot};
use crate::job::Severity;
use crate::launch::Transport;
use crate::rules::finding::{Finding, Fix};
use crate::rules::{Cluster, Code, Rule};

pub const ALL_RULES: &[&[Rule]] = &[RULES, devices::RULES, messages::RULES];
pub use self::memory::RULES as MEMORY_RULES;

const NEEDS: &[Probe] = &[Probe::Paths, Probe::Components, Probe::Fabric];

const RULES: &[Rule] = &[Rule::one(&[Code::IfaceFabricNotExercised], not_exercised).needs(NEEDS)];

pub fn applies(snapshot: &Snapshot) -> bool {
    snapshot.has_some_fabric() || snapshot.job.unstored.measures_rdma
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let seen = || cluster.snapshot.workers().filter_map(|host| host.node.rdma.seen());
    let open = seen().flat_map(|it| &it.rails).filter(|rail| rail.failure.is_none());
    let ports = Vec::from_iter(BTreeSet::from_iter(open.map(|rail| &rail.port)));
    match seen().map(|it| it.peers).sum() {
        0 if users(cluster).next().is_none() => Err("this job does not use the RDMA ports".to_owned()),
        0 => Err("no RDMA message was sent".to_owned()),
        _ if seen().any(|it| !it.losses.is_empty()) => Err("some RDMA messages did not arrive".to_owned()),
        directions => Ok(format!(
            "small and full-size messages arrive on all {directions} paths between hosts, on {}",
            shorten(&list(&ports), 60)
        )),
    }
}

/// The hosts whose ranks may send RDMA messages to another host.
fn users<'a>(cluster: &Cluster<'a>) -> impl Iterator<Item = ReachedHost<'a>> {
    let matters = cluster.snapshot.has_some_fabric() && cluster.ranks_span_hosts();
    cluster.rank_hosts().filter(move |&host| matters && cluster.plan.favours(host) != Transport::Tcp)
}

fn trial(cluster: &Cluster) -> Fix {
    Fix::run("send real MPI messages between the hosts", cluster.snapshot.job.hosts.given_to("clustercheck trial"))
}

/// An error stands only if the ranks are known to take the fabric.
fn if_taken(cluster: &Cluster, finding: Finding) -> Finding {
    if finding.severity != Severity::Error || users(cluster).any(|host| cluster.plan.favours(host) == Transport::Fabric)
    {
        return finding;
    }
    let effect = format!("it is not known whether this job uses RDMA. If it does, {}", finding.effect);
    finding.effect(effect).fix(trial(cluster)).into_unknown()
}

fn not_exercised(cluster: &Cluster) -> Option<Finding> {
    let host = users(cluster).next().filter(|_| cluster.plan.transport != Transport::Tcp)?;
    let used = cluster.plan.rdma(host);
    let would = if cluster.plan.transport == Transport::Fabric { "would" } else { "may" };
    let finding = |fabric: &str| {
        let summary = format!(
            "the ranks {would} use {fabric} ({}), which was not tested as they use it",
            list(&host.machine.fabric)
        );
        Finding::unknown(Code::IfaceFabricNotExercised, summary).fix(trial(cluster))
    };
    match (used.active().first().map(|port| port.kind).filter(|kind| !kind.can_be_exercised()), used.doubt) {
        (Some(kind), _) => Some(
            finding(kind.title()).effect("everything else was checked, but a fault in this fabric would not be seen"),
        ),
        (None, Some(doubt)) => Some(finding("RDMA").effect(doubt)),
        (None, None) => None,
    }
}
