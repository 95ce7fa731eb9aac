//! What keeps hosts apart whichever address is picked: no network, NAT, and lost packets.

use super::{ON_FABRIC, evidence, faults_of, symptom, works_instead};
use crate::base::text::{list, quote};
use crate::facts::{Cause, LAUNCH, NodeId, Probe, ReachedHost};
use crate::job::Severity;
use crate::launch::{Home, Ipv6, Layer};
use crate::rules::faults::{Fault, Kind};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::distinct;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::IfaceLargePacketsLost], large_packets).needs(&[
        Probe::Names,
        Probe::Paths,
        Probe::Components,
        Probe::Connections,
    ]),
    Rule::one(&[Code::IfaceTranslatedAddress], translated).needs(&[
        Probe::Names,
        Probe::Paths,
        Probe::Components,
        Probe::Connections,
    ]),
    Rule::one(&[Code::IfaceNoCommonNetwork], no_route).needs(&[
        Probe::Names,
        Probe::Paths,
        Probe::Components,
        Probe::Connections,
    ]),
    Rule::one(&[Code::IfaceNoCommonNetwork], no_address)
        .needs(&[Probe::Names, Probe::Paths, Probe::Components, Probe::Connections])
        .explained_by(&[
            Code::IfaceSettingsConflict,
            Code::IfaceFabricUnusable,
            Code::IfaceLoopbackOffered,
            Code::IfacePinnedAbsent,
            Code::IfaceLoginSetting,
            Code::IfaceNodeSetting,
            Code::TorchNcclFails,
        ]),
];

/// Connections that were seen to find no way.
fn no_route(cluster: &Cluster) -> Option<Finding> {
    no_network(cluster).filter(|_| cluster.faults.iter().any(|fault| fault.kind == Kind::NoNetwork))
}

/// Hosts for which the launch finds no address to try.
fn no_address(cluster: &Cluster) -> Option<Finding> {
    no_network(cluster).filter(|_| cluster.faults.iter().all(|fault| fault.kind != Kind::NoNetwork))
}

fn no_network(cluster: &Cluster) -> Option<Finding> {
    Some(without_ipv4(cluster).or_else(|| cut_off(cluster))?.cured_by(cluster.network_remedy()))
}

fn without_ipv4(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let code = Code::IfaceNoCommonNetwork;
    let lacks_ipv4 = |host: &ReachedHost| {
        snapshot.nodes.len() > 1 && host.machine.addresses().all(|address| address.addr().is_ipv6())
    };
    let without_ipv4 = distinct(snapshot.all_reached().filter(lacks_ipv4).map(|host| host.id));
    let ipv6 = cluster.plan.startup.ipv6;
    (!without_ipv4.is_empty() && snapshot.remotes().next().is_some() && ipv6 != Ipv6::Yes).then(|| {
        let summary = naming!(cluster.names(&without_ipv4), "there is no IPv4 address on {hosts}");
        let unmodelled = "only an Open MPI built for IPv6 can start, and its choice of addresses is not modelled; \
            `clustercheck trial` tells";
        let only_ipv4 = "this launcher speaks only IPv4, so its daemons cannot connect back to mpirun";
        let finding = match ipv6 == Ipv6::Unknown {
            true => cluster.unknown(code, summary, &without_ipv4).effect(unmodelled),
            false => cluster.finding(Severity::Error, code, summary, &without_ipv4).effect(only_ipv4),
        };
        finding
            .seen_all(works_instead(cluster))
            .fix(Fix::advice("give the hosts IPv4 addresses, or use an Open MPI built with --enable-ipv6"))
    })
}

fn cut_off(cluster: &Cluster) -> Option<Finding> {
    let (snapshot, code) = (cluster.snapshot, Code::IfaceNoCommonNetwork);
    let (faults, is_fatal) = faults_of(cluster, Kind::NoNetwork);
    // Where a launcher finds no address to try, there is no dial to fail.
    let has_no_way = |from: ReachedHost, to: ReachedHost| {
        cluster.plan.launch.own_name(to).is_none() && cluster.plan.launch.addresses(from, to).is_empty()
    };
    let first = snapshot.workers().next()?;
    let is_cut_off = |host: &ReachedHost| cluster.matters(Layer::Ranks) && has_no_way(first, *host);
    let mut cut_off: Vec<NodeId> = snapshot.workers().skip(1).filter(is_cut_off).map(|host| host.id).collect();
    if cut_off.len() > 1 && cut_off.len() + 1 == snapshot.workers().count() {
        let mut others = snapshot.workers().skip(1);
        let is_the_odd_one = others.next().zip(others.next()).is_some_and(|(second, third)| !has_no_way(second, third));
        cut_off = [first.id].into_iter().chain(cut_off.into_iter().filter(|_| !is_the_odd_one)).collect();
    }
    let homeless =
        cluster.plan.calls.iter().filter(|call| call.home == Home::Addresses(Vec::new())).map(|call| call.parent.id);
    let untried = distinct(cut_off.into_iter().chain(homeless));
    let nodes = distinct(
        cluster.tested.blame(faults.iter().map(Fault::pair)).hosts().into_iter().chain(untried.iter().copied()),
    );
    let addresses = snapshot
        .all_reached()
        .map(|host| (host.id, list(&host.machine.addresses().map(|it| it.trunc().to_string()).collect::<Vec<_>>())));
    let summary = naming!(cluster.names(&nodes), "no network that this job may use joins {hosts} to the other hosts");
    let advice =
        "put the hosts on one network, or route between theirs without NAT; and see that no interface list excludes it";
    (!nodes.is_empty()).then(|| {
        cluster
            .finding(Severity::Error, code, summary, &nodes)
            .seen_all(
                evidence(cluster, &faults)
                    .into_iter()
                    .chain(cluster.observations(addresses))
                    .chain(works_instead(cluster)),
            )
            .effect(symptom(cluster, &faults))
            .fix(Fix::advice(advice))
            .or_note(is_fatal || !untried.is_empty(), ON_FABRIC)
    })
}

fn translated(cluster: &Cluster) -> Option<Finding> {
    let (faults, is_fatal) = faults_of(cluster, Kind::Translated);
    let nodes = distinct(faults.iter().map(|fault| fault.from));
    faults.first()?;
    let finding = cluster
        .finding(
            Severity::Error,
            Code::IfaceTranslatedAddress,
            naming!(cluster.names(&nodes), "connections from {hosts} pass through NAT"),
            &nodes,
        )
        .seen_all(evidence(cluster, &faults))
        .effect("a rank does not recognise a peer that connects from another address, and the job hangs")
        .fix(
            Fix::advice(
                "exempt traffic between the hosts from NAT or masquerading; in containers, use the host's network",
            )
            .as_root()
            .on(cluster.hosts_of(&nodes)),
        );
    Some(finding.or_note(is_fatal, ON_FABRIC))
}

fn large_packets(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let stalled =
        distinct((0..snapshot.nodes.len()).filter(|&id| {
            snapshot.nodes[id].login.as_ref().and_then(|it| it.cause()) == Some(Cause::LargePacketsLost)
        }));
    let (faults, is_fatal) = faults_of(cluster, Kind::LargePackets);
    let all_stalled = stalled.len() > 1 && stalled.len() + 1 == snapshot.nodes.len();
    let blamed = cluster.tested.blame(faults.iter().map(Fault::pair)).hosts();
    let nodes = distinct(blamed.into_iter().chain(if all_stalled { vec![LAUNCH] } else { stalled.clone() }));
    let interface = match (faults.first(), stalled.first()) {
        (Some(fault), _) => snapshot.reached(fault.endpoint.node)?.machine.interface_with(fault.endpoint.address),
        (None, stalled) => {
            let address = snapshot.nodes[*stalled?].login.as_ref()?.address?.ip();
            cluster.launch()?.machine.outward().find(|it| it.addresses.iter().any(|own| own.contains(&address)))
        }
    };
    let smaller = interface.map(|it| {
        Fix::run(
            "or lower the MTU on every host",
            format!("ip link set {} mtu {}", quote(&it.name), if it.mtu > 1500 { 1500 } else { 1400 }),
        )
    });
    let finding = cluster
        .finding(
            Severity::Error,
            Code::IfaceLargePacketsLost,
            naming!(cluster.names(&nodes), "small packets reach {hosts}, but full-size ones vanish"),
            &nodes,
        )
        .seen_all((!stalled.is_empty()).then(|| {
            format!(
                "ssh to {} connects and then stalls; a full-size packet to it is never acknowledged",
                cluster.names(&stalled)
            )
        }))
        .seen_all(
            evidence(cluster, &faults).into_iter().chain(interface.map(|it| format!("{} has MTU {}", it.name, it.mtu))),
        )
        .effect("ping works, but the job hangs at its first large message, and says nothing")
        .fix(
            Fix::advice(format!("have the switch ports of {} pass frames of that size", cluster.names(&nodes)))
                .as_root(),
        )
        .fixes(smaller.map(|fix| fix.as_root().on(snapshot.nodes.iter().map(|node| &node.name)).tentative()));
    Some(finding.or_note(is_fatal || !stalled.is_empty(), ON_FABRIC))
}
