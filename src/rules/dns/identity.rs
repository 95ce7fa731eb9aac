//! Two names for one machine, and two machines with one name.

use super::entries::rename;
use crate::facts::{NodeId, Probe, ReachedHost};
use crate::job::Severity;
use crate::job::hosts::short_name;
use crate::rules::faults::Kind;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, examples, group};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::DnsSameMachine], same_machine).needs(&[Probe::Names, Probe::Connections]),
    Rule::one(&[Code::DnsSameName], same_name),
];

/// Of each group, the hosts that do not bear their listed name; all of it if that does not tell them apart.
fn misnamed_hosts(groups: &[Vec<ReachedHost>]) -> Vec<NodeId> {
    let is_misnamed =
        |host: &&ReachedHost| !short_name(host.name()).eq_ignore_ascii_case(short_name(&host.machine.hostname));
    distinct(groups.iter().flat_map(|hosts| {
        let any = hosts.iter().any(|host| is_misnamed(&host));
        hosts.iter().filter(move |host| !any || is_misnamed(host)).map(|host| host.id)
    }))
}

fn names(cluster: &Cluster, hosts: &[ReachedHost]) -> String {
    cluster.names(&super::ids(hosts))
}

fn same_machine(cluster: &Cluster) -> Option<Finding> {
    let by_identity = group(cluster.snapshot.workers().map(|host| (&host.machine.identity, host)));
    let groups: Vec<Vec<ReachedHost>> = by_identity.into_values().filter(|hosts| hosts.len() > 1).collect();
    let (first, culprits) = (groups.first()?, misnamed_hosts(&groups));
    let misleads_ranks = cluster
        .faults
        .iter()
        .any(|fault| fault.kind == Kind::WrongName && culprits.binary_search(&fault.endpoint.node).is_ok());
    let (severity, effect) = match cluster.plan.startup.needs_distinct_hostnames || misleads_ranks {
        true => (Severity::Error, "the job hangs or aborts"),
        false => (Severity::Warning, "that machine gets the ranks of both, and the machine that was meant stays idle"),
    };
    let finding = cluster
        .finding(severity, Code::DnsSameMachine, naming!(names(cluster, first), "{hosts} are one machine"), &culprits)
        .seen_all(examples(
            groups
                .iter()
                .map(|hosts| format!("logins to {} all reach `{}`", names(cluster, hosts), hosts[0].machine.hostname)),
        ))
        .effect(effect)
        .fix(Fix::advice(format!("list that machine once, or correct what {} resolves to", cluster.names(&culprits))));
    Some(finding)
}

fn same_name(cluster: &Cluster) -> Option<Finding> {
    let by_hostname = group(cluster.snapshot.workers().map(|host| (host.machine.hostname.to_lowercase(), host)));
    let is_several =
        |hosts: &Vec<ReachedHost>| hosts.iter().any(|host| host.machine.identity != hosts[0].machine.identity);
    let groups: Vec<Vec<ReachedHost>> = by_hostname.into_values().filter(is_several).collect();
    let (first, culprits) = (groups.first()?, misnamed_hosts(&groups));
    let (severity, effect) = match cluster.plan.startup.needs_distinct_hostnames {
        true => (Severity::Error, "the launcher takes them for one host, and the job hangs"),
        false => {
            (Severity::Warning, "the job starts, but any program that compares hostnames takes them for one machine")
        }
    };
    let renamed = culprits.iter().take(2).filter_map(|&node| cluster.snapshot.reached(node)).map(rename);
    let finding = cluster
        .finding(
            severity,
            Code::DnsSameName,
            naming!(
                names(cluster, first),
                "{hosts} are different machines that all call themselves `{}`",
                first[0].machine.hostname
            ),
            &culprits,
        )
        .effect(effect)
        .fixes(renamed);
    Some(finding)
}
