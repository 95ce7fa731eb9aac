//! Listed names under which the launcher cannot log in.

use super::{ids, servers};
use crate::base::text::{append_line, count};
use crate::facts::{Cause, LAUNCH, NodeId, Probe, ReachedHost};
use crate::job::Severity;
use crate::job::hosts::{host_key, short_name};
use crate::launch::{Failure, Remedy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule, ssh};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::DnsUnresolvable], unresolvable).needs(&[Probe::Names]),
    Rule::one(&[Code::DnsShortName], short_names),
];

fn unresolvable(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let nodes: Vec<NodeId> = (0..snapshot.nodes.len())
        .filter(|&id| snapshot.nodes[id].login.as_ref().and_then(|it| it.cause()) == Some(Cause::Unresolvable))
        .collect();
    let &first = nodes.first()?;
    let near =
        nodes.iter().filter_map(|&node| Some((cluster.name(node), snapshot.near_misses.get(cluster.name(node))?)));
    let mut fixes: Vec<Fix> = near
        .take(4)
        .map(|(name, near)| {
            Fix::advice(format!("did you mean `{near}`, not `{name}`? That name resolves, and is not listed"))
                .tentative()
        })
        .collect();
    if fixes.is_empty() {
        let entry = append_line(&format!("ADDRESS {}", cluster.name(first)), "/etc/hosts");
        fixes = vec![
            Fix::advice("correct the name, or list the host's address in its place"),
            Fix::run("or give the name an address", entry).as_root().with_placeholder(),
        ];
    }
    let finding = cluster
        .finding(
            Severity::Error,
            Code::DnsUnresolvable,
            naming!(cluster.names(&nodes), "{} cannot resolve {hosts}", cluster.name(LAUNCH)),
            &nodes,
        )
        .seen_all(snapshot.nodes[first].login.iter().flat_map(|login| login.said().last().cloned()))
        .seen_all(servers::evidence(cluster, &[LAUNCH]))
        .effect(cluster.plan.symptom(Failure::Login))
        .fixes(fixes);
    Some(ssh::unless_scheduled(cluster, finding))
}

fn short_names(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let by_short_name = group(
        snapshot
            .job
            .hosts
            .hosts
            .iter()
            .filter(|_| cluster.plan.startup.logins.merges_short_names)
            .map(|it| (host_key(&it.name), &it.name)),
    );
    let is_other_machine = |names: &Vec<&String>| {
        let addresses: Vec<_> = names.iter().filter_map(|name| snapshot.nodes[LAUNCH].address_of(name)).collect();
        addresses.len() < 2 || addresses.iter().any(|address| *address != addresses[0])
    };
    let merged = by_short_name.into_iter().find(|(_, names)| names.len() > 1 && is_other_machine(names));
    let is_cut = |host: &ReachedHost| {
        host.node.short_name_login.is_some() && cluster.plan.startup.logins.name(host.name()) != host.name()
    };
    let cut: Vec<ReachedHost> = snapshot.remotes().filter(is_cut).collect();
    let finding = match (merged, cut.first()) {
        (Some((short, names)), _) => Finding::new(
            Severity::Error,
            Code::DnsShortName,
            format!(
                "Open MPI cuts names at the first dot, and takes {} for one, `{short}`",
                count(names.len(), "host")
            ),
        )
        .on(names)
        .effect("mpirun rejects the hostfile, or silently uses only one of them"),
        (None, Some(first)) => cluster
            .finding(
                Severity::Error,
                Code::DnsShortName,
                format!(
                    "Open MPI logs in to `{}`, not `{}`, and only the full name works",
                    short_name(first.name()),
                    first.name()
                ),
                &ids(&cut),
            )
            .seen_all(first.node.short_name_login.iter().flat_map(|login| login.said().last().cloned()))
            .effect(cluster.plan.symptom(Failure::Login)),
        (None, None) => return None,
    };
    Some(finding.cured_by(Remedy::FullNames))
}
