//! Addresses that this job would pick although another network works.

use std::collections::HashSet;

use super::{ON_FABRIC, evidence, faults_of, interface_of, symptom, works_instead};
use crate::base::text::{list, shorten};
use crate::facts::{Probe, ReachedHost};
use crate::job::Severity;
use crate::launch::Layer;
use crate::rules::faults::{Fault, Kind};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, group};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::IfaceSharedAddress], shared_address).needs(&[
        Probe::Names,
        Probe::Paths,
        Probe::Components,
        Probe::Connections,
    ]),
    Rule::one(&[Code::IfaceSeveralAddresses], several_addresses).needs(&[
        Probe::Names,
        Probe::Paths,
        Probe::Components,
        Probe::Connections,
    ]),
    Rule::one(&[Code::IfaceUnreachableAddress], unreachable_address)
        .needs(&[Probe::Names, Probe::Paths, Probe::Components, Probe::Connections])
        .explained_by(&[Code::IfaceSeveralAddresses]),
    Rule::one(&[Code::IfaceBrokenNetwork], broken_network).needs(&[
        Probe::Names,
        Probe::Paths,
        Probe::Components,
        Probe::Connections,
    ]),
];

fn shared_address(cluster: &Cluster) -> Option<Finding> {
    let (faults, is_fatal) = faults_of(cluster, Kind::SharedAddress);
    let holders = group(
        cluster.snapshot.all_reached().flat_map(|host| host.machine.addresses().map(move |it| (it.addr(), host))),
    );
    let dialled: HashSet<_> = faults.iter().map(|fault| fault.endpoint.address).collect();
    let is_used = |address| faults.is_empty() || dialled.contains(&address);
    let is_shared = |hosts: &[ReachedHost]| hosts.iter().any(|host| host.machine.identity != hosts[0].machine.identity);
    let (address, hosts) = holders.into_iter().find(|(address, hosts)| is_shared(hosts) && is_used(*address))?;
    let nodes = distinct(hosts.iter().map(|host| host.id));
    let interface = &hosts[0].machine.interface_with(address)?.name;
    let finding = cluster
        .finding(
            Severity::Error,
            Code::IfaceSharedAddress,
            naming!(cluster.names(&nodes), "{hosts} all have the address {address}, on {interface}"),
            &nodes,
        )
        .seen_all(is_fatal.then(|| {
            "this job would use that interface, so a host that connects to a peer at that \
             address reaches only itself"
                .to_owned()
        }))
        .seen_all(works_instead(cluster).filter(|_| is_fatal))
        .effect(symptom(cluster, &faults));
    Some(
        finding
            .or_note(
                is_fatal,
                if faults.is_empty() { "harmless here, since this job does not use it" } else { ON_FABRIC },
            )
            .cured_by(cluster.network_remedy()),
    )
}

fn several_addresses(cluster: &Cluster) -> Option<Finding> {
    let hosts = cluster.rank_hosts().filter(|_| cluster.plan.traffic.needs_one_address_each);
    let seen = hosts.filter_map(|host| {
        let on_device = |address| Some((host.machine.interface_with(address)?, host.machine.addresses_beside(address)));
        let mut used = cluster.dialled_at(&cluster.plan.launch, host).into_iter().filter_map(on_device);
        let (interface, addresses) = used.find(|(_, addresses)| addresses.len() > 1)?;
        let addresses: Vec<String> = addresses.iter().map(ToString::to_string).collect();
        Some((host.id, format!("{} has {}", interface.device(), shorten(&list(&addresses), 100))))
    });
    let summary =
        |hosts: &str| naming!(hosts, "an interface that this job would use has more than one address on {hosts}");
    // Two ranks need one connection, which the other may happen to make.
    let is_pair = cluster.rank_hosts().map(|host| u64::from(cluster.ranks_on(host))).sum::<u64>() == 2;
    let severity = if is_pair { Severity::Warning } else { Severity::Error };
    let finding = cluster.about(severity, Code::IfaceSeveralAddresses, summary, seen)?;
    let moved =
        Fix::advice("to fix this permanently, give each further address a device of its own, such as a macvlan");
    let moved = moved.as_root().on(&finding.hosts);
    let finding = finding
        .effect(
            "ranks there connect from one address and are known by another, so their peers drop them; the \
             job hangs, except by luck",
        )
        .fix(Fix::advice("leave those hosts out, or use Open MPI 5"))
        .fix(moved);
    Some(finding.or_note(cluster.matters(Layer::Ranks), ON_FABRIC).cured_by(cluster.network_remedy()))
}

fn unreachable_address(cluster: &Cluster) -> Option<Finding> {
    let (faults, is_fatal) = faults_of(cluster, Kind::UnreachableAddress);
    let (first, nodes) = (faults.first()?, distinct(faults.iter().map(|fault| fault.endpoint.node)));
    let host = cluster.snapshot.reached(first.endpoint.node)?;
    let by_name = cluster.snapshot.reached(first.from)?.node.address_of(host.name()) == Some(first.endpoint.address);
    let summary = naming!(
        cluster.names(&nodes),
        "this job would connect to {hosts} on {}, which the other hosts cannot reach",
        interface_of(cluster, first)
    );
    let right = cluster.networks.first().and_then(|network| network.addresses.get(&host.id)).filter(|_| by_name);
    let finding = cluster
        .finding(Severity::Error, Code::IfaceUnreachableAddress, summary, &nodes)
        .seen_all(evidence(cluster, &faults).into_iter().chain(works_instead(cluster)))
        .effect(symptom(cluster, &faults))
        .fixes(right.map(|address| {
            Fix::advice(format!("to fix this permanently, make `{}` resolve to {address} on the cluster", host.name()))
                .as_root()
        }));
    Some(finding.or_note(is_fatal, ON_FABRIC).cured_by(cluster.network_remedy()))
}

fn broken_network(cluster: &Cluster) -> Option<Finding> {
    let (faults, is_fatal) = faults_of(cluster, Kind::BrokenNetwork);
    let first = faults.first()?;
    let subnet = cluster
        .snapshot
        .reached(first.endpoint.node)?
        .machine
        .addresses()
        .find(|it| it.addr() == first.endpoint.address)?
        .trunc();
    let nodes = cluster.tested.blame(faults.iter().map(Fault::pair)).hosts();
    let interface = interface_of(cluster, first);
    let finding = cluster
        .finding(
            Severity::Error,
            Code::IfaceBrokenNetwork,
            naming!(
                cluster.names(&nodes),
                "{subnet} ({interface}) does not work for {hosts}, and this job would use it"
            ),
            &nodes,
        )
        .seen_all(evidence(cluster, &faults).into_iter().chain(works_instead(cluster)))
        .effect(symptom(cluster, &faults))
        .fix(
            Fix::advice(format!("to fix this permanently, check the cable, switch port and firewall of {interface}"))
                .as_root()
                .on(cluster.hosts_of(&nodes)),
        );
    Some(finding.or_note(is_fatal, ON_FABRIC).cured_by(cluster.network_remedy()))
}
