//! Names: each from each host, and each host's own.

mod entries;
mod identity;
mod listed;
mod lookups;
mod servers;

pub use self::entries::is_localhost;
use super::context::{Context, Judged};
use crate::finding::Severity;
use crate::snapshot::{Lookup, NodeId, Reached};
use crate::text::count;

pub fn judge(context: &Context) -> Vec<Judged> {
    let mut judged = Vec::from_iter(listed::unresolvable(context));
    judged.extend(listed::short_names(context));
    let same_machine = identity::same_machine(context);
    // Two names for one machine make its names look wrong too.
    let is_explained = same_machine.as_ref().is_some_and(|it| it.finding.severity == Severity::Error);
    judged.extend(same_machine.into_iter().chain(identity::same_name(context)));
    judged.extend(
        lookups::own_name(context).into_iter().chain(lookups::home_name(context)).chain(lookups::loopback(context)),
    );
    judged.extend(lookups::disagreement(context).filter(|_| !is_explained));
    judged.extend(servers::slow(context).into_iter().chain(lookups::unchecked(context)));
    if judged.is_empty() {
        judged.extend(lookups::peers(context));
    }
    judged
}

pub fn describe(context: &Context) -> Result<String, String> {
    let hosts = || context.snapshot.all_reached().filter_map(|host| host.node.names.as_ref());
    let answered = hosts().filter(|names| names.lookups.values().any(|lookup| *lookup != Lookup::Unanswered)).count();
    match (context.snapshot.nodes.len(), answered) {
        (1, _) => Err("one machine needs no name server".to_owned()),
        (_, 0) if hosts().all(|names| names.lookups.is_empty()) => Err("no names to resolve".to_owned()),
        (_, 0) => Err("no host could be asked".to_owned()),
        _ => Ok(format!("{} on {}", count(hosts().map(|names| names.asked).sum(), "lookup"), count(answered, "host"))),
    }
}

fn ids(hosts: &[Reached]) -> Vec<NodeId> {
    hosts.iter().map(|host| host.id).collect()
}
