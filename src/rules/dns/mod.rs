//! Names: each from each host, and each host's own.

mod entries;
mod identity;
mod listed;
mod lookups;
mod servers;

pub use self::entries::is_localhost;
use super::cluster::{Cluster, Judged};
use crate::base::text::count;
use crate::facts::{Lookup, NodeId, ReachedHost};
use crate::job::Severity;

pub fn judge(cluster: &Cluster) -> Vec<Judged> {
    let mut judged = Vec::from_iter(listed::unresolvable(cluster));
    judged.extend(listed::short_names(cluster));
    let same_machine = identity::same_machine(cluster);
    // Two names for one machine make its names look wrong too.
    let is_explained = same_machine.as_ref().is_some_and(|it| it.finding.severity == Severity::Error);
    judged.extend(same_machine.into_iter().chain(identity::same_name(cluster)));
    judged.extend(
        lookups::own_name(cluster).into_iter().chain(lookups::home_name(cluster)).chain(lookups::loopback(cluster)),
    );
    judged.extend(lookups::disagreement(cluster).filter(|_| !is_explained));
    judged.extend(servers::slow(cluster).into_iter().chain(lookups::unchecked(cluster)));
    if judged.is_empty() {
        judged.extend(lookups::peers(cluster));
    }
    judged
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let hosts = || cluster.snapshot.all_reached().filter_map(|host| host.node.names.as_ref());
    let answered = hosts().filter(|names| names.lookups.values().any(|lookup| *lookup != Lookup::Unanswered)).count();
    match (cluster.snapshot.nodes.len(), answered) {
        (1, _) => Err("one machine needs no name server".to_owned()),
        (_, 0) if hosts().all(|names| names.lookups.is_empty()) => Err("no names to resolve".to_owned()),
        (_, 0) => Err("no host could be asked".to_owned()),
        _ => Ok(format!("{} on {}", count(hosts().map(|names| names.asked).sum(), "lookup"), count(answered, "host"))),
    }
}

fn ids(hosts: &[ReachedHost]) -> Vec<NodeId> {
    hosts.iter().map(|host| host.id).collect()
}
