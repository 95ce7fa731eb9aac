//! Interfaces and networks: whether those that this job would pick join the hosts.

mod barriers;
mod choices;
mod own_settings;
mod settings;

use std::collections::HashSet;

use ipnet::IpNet;

use super::faults::{Fault, Kind};
use crate::base::text::list;
use crate::facts::{NodeId, Probe};
use crate::job::Severity;
use crate::launch::{Failure, Layer};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, examples, group, minority};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::IfacePartialNetwork], partial_network)
        .needs(&[Probe::Names, Probe::Paths, Probe::Components, Probe::Connections])
        .only_alone(),
    Rule::one(&[Code::IfaceMtuDiffers], mtu_differs)
        .needs(&[Probe::Names, Probe::Paths, Probe::Components, Probe::Connections])
        .only_alone(),
    Rule::one(&[Code::IfaceUnchecked], unchecked).needs(&[
        Probe::Names,
        Probe::Paths,
        Probe::Components,
        Probe::Connections,
    ]),
];

pub const ON_FABRIC: &str =
    "harmless for this job, whose ranks do not use TCP between hosts; a job that does would fail";

pub const ALL_RULES: &[&[Rule]] = &[RULES, barriers::RULES, settings::RULES, own_settings::RULES, choices::RULES];

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let networks: Vec<String> = cluster.networks.iter().map(|network| network.describe(cluster.snapshot)).collect();

    match networks.len() {
        0 if cluster.snapshot.nodes.len() == 1 => Err("one machine needs only loopback".to_owned()),
        0 if cluster.tested.directions() == 0 => Err("no two hosts could be tried".to_owned()),
        0 => Err("no network was seen to join all the hosts".to_owned()),
        1 => Ok(format!("{} joins all hosts", networks[0])),
        _ => Ok(format!("{} each join all hosts", list(&networks))),
    }
}

/// The faults of one kind; only those that stop the job, if any does.
pub fn faults_of(cluster: &Cluster, kind: Kind) -> (Vec<Fault>, bool) {
    let (fatal, harmless): (Vec<Fault>, Vec<Fault>) =
        cluster.faults.iter().filter(|it| it.kind == kind).partition(|it| cluster.matters(it.layer));
    if fatal.is_empty() { (harmless, false) } else { (fatal, true) }
}

pub fn symptom(cluster: &Cluster, faults: &[Fault]) -> &'static str {
    let stops_daemons = faults.iter().any(|fault| fault.layer == Layer::Daemons);
    cluster.plan.symptom(if stops_daemons { Failure::CallHome } else { Failure::RankConnection })
}

fn interface_of<'a>(cluster: &Cluster<'a>, fault: &Fault) -> &'a str {
    let machine = cluster.snapshot.reached(fault.endpoint.node).map(|host| host.machine);
    machine.and_then(|it| it.interface_with(fault.endpoint.address)).map_or("?", |interface| &interface.name)
}

/// Lines such as "node[1-2] to node3 at 10.2.0.3 (eth1): no route", the largest groups first.
pub fn evidence(cluster: &Cluster, faults: &[Fault]) -> Vec<String> {
    let mut groups: Vec<_> = group(faults.iter().map(|it| ((it.endpoint.node, it.endpoint.address, it.outcome), it)))
        .into_values()
        .collect();
    groups.sort_by_key(|faults| std::cmp::Reverse(faults.len()));
    examples(groups.iter().map(|faults| {
        let (first, from) = (faults[0], cluster.names(&distinct(faults.iter().map(|fault| fault.from))));
        let port = cluster.snapshot.nodes[first.endpoint.node].port(first.endpoint.range).unwrap_or(0);
        let address = std::net::SocketAddr::new(first.endpoint.address, port);
        format!(
            "{from} to {} at {address} ({}): {}",
            cluster.name(first.endpoint.node),
            interface_of(cluster, first),
            first.outcome.words()
        )
    }))
}

/// Where some hosts have a fabric, the cure for one that lacks it is not to take them all off it.
fn may_leave_fabric(cluster: &Cluster) -> bool {
    cluster.snapshot.workers().all(|host| host.machine.fabric.is_empty())
}

fn works_instead(cluster: &Cluster) -> Option<String> {
    cluster
        .networks
        .first()
        .map(|network| format!("all hosts can reach each other on {}", network.describe(cluster.snapshot)))
}

fn partial_network(cluster: &Cluster) -> Option<Finding> {
    let workers = || cluster.snapshot.workers();
    let joining: HashSet<&IpNet> = cluster.networks.iter().flat_map(|network| &network.subnets).collect();
    let members = group(workers().flat_map(|host| {
        host.machine.addresses().filter(|it| it.addr().is_ipv4()).map(move |it| (it.trunc(), host.id))
    }));
    let count = workers().count();
    let is_partial =
        |(subnet, nodes): &(IpNet, Vec<NodeId>)| !joining.contains(subnet) && nodes.len() > 1 && nodes.len() < count;
    let (subnet, nodes) = members.into_iter().filter(is_partial).max_by_key(|(_, nodes)| nodes.len())?;
    let outside = distinct(workers().map(|host| host.id).filter(|node| nodes.binary_search(node).is_err()));
    let finding = cluster.finding(
        Severity::Note,
        Code::IfacePartialNetwork,
        naming!(cluster.names(&outside), "{subnet} joins {}, but not {hosts}", cluster.names(&nodes)),
        &outside,
    );
    Some(finding.into_note("harmless, unless a setting tells the job to use it"))
}

fn mtu_differs(cluster: &Cluster) -> Option<Finding> {
    let network = cluster.networks.first()?;
    let mtus =
        || network.interfaces(cluster.snapshot).map(|(node, interface)| (node, format!("MTU {}", interface.mtu)));
    let (_, nodes) = minority(mtus())?;
    let finding = cluster.finding(
        Severity::Note,
        Code::IfaceMtuDiffers,
        naming!(cluster.names(&nodes), "the MTU differs on {hosts}"),
        &nodes,
    );
    Some(
        finding
            .seen_all(cluster.observations(mtus()))
            .into_note("TCP agrees on the smaller one, and full-size packets did arrive"),
    )
}

/// Otherwise the area `ports` says why.
fn unchecked(cluster: &Cluster) -> Option<Finding> {
    let areas = &cluster.snapshot.areas;
    let is_unreported = |it: &&Fault| cluster.matters(it.layer) && !areas.includes(it.kind.area());
    let faults: Vec<Fault> = cluster.faults.iter().filter(is_unreported).copied().collect();
    let area = faults.first().filter(|_| !areas.includes("ports"))?.kind.area();
    let nodes = cluster.tested.blame(faults.iter().map(Fault::pair)).hosts();
    let summary =
        naming!(cluster.names(&nodes), "the network could not be checked, because connections to or from {hosts} fail");
    let finding = cluster.unknown(Code::IfaceUnchecked, summary, &nodes).seen_all(evidence(cluster, &faults));
    Some(
        finding
            .effect(symptom(cluster, &faults))
            .fix(Fix::advice(format!("run this again with the area `{area}`, which names the cause"))),
    )
}
