//! Whether every host connects to every other on the ports that MPI would use.

mod listening;

use std::collections::{BTreeSet, HashSet};

use ipnet::IpNet;

use super::faults::{Fault, Kind};
use super::iface;
use super::security::firewalls::{Opening, Protocol, explain_blocked};
use crate::base::shell::ShellChange;
use crate::base::text::list;
use crate::facts::{NodeId, Outcome, Probe};
use crate::job::{PortRange, Severity};
use crate::launch::{Layer, Remedy};
use crate::rules::finding::{Finding, Fix, Purpose};
use crate::rules::grouping::{distinct, group};
use crate::rules::headline::{Headline, naming};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::many(&[Code::PortsRefused, Code::PortsRejected, Code::PortsDropped, Code::PortsWrongAnswerer], blocked_ports)
        .needs(&[Probe::Names, Probe::Paths, Probe::Components, Probe::Connections]),
    Rule::one(&[Code::PortsUnreachable], unreachable).needs(&[
        Probe::Names,
        Probe::Paths,
        Probe::Components,
        Probe::Connections,
    ]),
];

const UNPRIVILEGED: PortRange = PortRange { low: 1024, high: u16::MAX };

fn blocked_ports(cluster: &Cluster) -> Vec<Finding> {
    let (faults, is_fatal) = iface::faults_of(cluster, Kind::Port);
    // The kernel limits the rate of ICMP errors, so a host that rejects can seem to drop some connections too.
    let rejecting: HashSet<NodeId> =
        faults.iter().filter(|it| it.outcome != Outcome::Dropped).map(|it| it.endpoint.node).collect();
    let by_outcome = group(
        faults
            .iter()
            .filter(|it| it.outcome != Outcome::Dropped || !rejecting.contains(&it.endpoint.node))
            .map(|it| (it.outcome, it.endpoint.node)),
    );
    let mut judged = Vec::new();
    for (outcome, targets) in by_outcome {
        let targets: HashSet<NodeId> = targets.into_iter().collect();
        let own: Vec<Fault> = faults
            .iter()
            .filter(|it| targets.contains(&it.endpoint.node) && [outcome, Outcome::Dropped].contains(&it.outcome))
            .copied()
            .collect();
        let remedy = match &cluster.plan.rendezvous {
            None => Some(Remedy::Ports { range: None, for_ranks: !cluster.on_fabric }),
            // No setting limits the ports of PyTorch's workers.
            Some(store) => own
                .iter()
                .all(|it| it.endpoint.range == PortRange::single(store.port))
                .then(|| super::torch::next_port(store)),
        };
        let mut finding = blocked(cluster, outcome, &own);
        if may_be_spared(cluster, &own) {
            finding = finding.effect("the job hangs, unless the other host happens to call first").into_unknown();
        }
        judged.push(finding.or_note(is_fatal, iface::ON_FABRIC).cured_by(remedy));
    }
    judged
}

pub const ALL_RULES: &[&[Rule]] = &[RULES, listening::RULES];

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let tested = cluster.tested.directions();
    let failed = BTreeSet::from_iter(cluster.faults.iter().map(Fault::pair)).len();
    let hosts = cluster.snapshot.workers().count();
    let coverage = if cluster.snapshot.all_pairs {
        String::new()
    } else {
        format!("; they are a sample of {}, with every host in it", hosts * hosts.saturating_sub(1))
    };
    match tested {
        0 if cluster.snapshot.nodes.len() == 1 => Err("one machine needs only loopback".to_owned()),
        0 => Err("no two hosts could be tried".to_owned()),
        _ if cluster.faults.iter().any(|it| cluster.matters(it.layer)) => {
            Err("cannot be judged until the fault below is fixed".to_owned())
        }
        _ if failed > 0 => Ok(format!("TCP fails on {failed} of {tested} connections, which this job does not need")),
        _ => Ok(format!("all {tested} connections between hosts work{coverage}")),
    }
}

fn blocked(cluster: &Cluster, outcome: Outcome, faults: &[Fault]) -> Finding {
    let (code, what) = match outcome {
        Outcome::Dropped => (Code::PortsDropped, "are silently dropped"),
        Outcome::Refused => (Code::PortsRefused, "are refused, although a listener is there"),
        Outcome::WrongAnswerer => (Code::PortsWrongAnswerer, "are answered by something else"),
        _ => (Code::PortsRejected, "are rejected"),
    };
    let blame = cluster.tested.blame(faults.iter().map(Fault::pair));
    let (sources, targets): (Vec<NodeId>, Vec<NodeId>) = blame.pairs.iter().copied().unzip();
    let directions = [
        (!blame.inbound.is_empty()).then(|| naming!(cluster.names(&distinct(blame.inbound.clone())), "to {hosts}")),
        (!blame.outbound.is_empty()).then(|| naming!(cluster.names(&distinct(blame.outbound.clone())), "from {hosts}")),
        (!sources.is_empty()).then(|| {
            naming!(cluster.names(&distinct(sources)), "from {hosts}")
                .then(naming!(cluster.names(&distinct(targets.clone())), " to {hosts}"))
        }),
    ];
    let directions = directions.into_iter().flatten().reduce(|all, next| all.then(", and ").then(next));
    let summary = Headline::from("connections ").then(directions.unwrap_or_default()).then(format!(" {what}"));
    let finding = cluster
        .finding(Severity::Error, code, summary, &blame.hosts())
        .seen_all(iface::evidence(cluster, faults))
        .effect(iface::symptom(cluster, faults));
    let finding = finding.seen_all(super::torch::ports_in_use(cluster, faults.iter().map(|it| it.endpoint.range)));
    if outcome == Outcome::WrongAnswerer {
        return finding.fix(
            Fix::advice("look for another machine with the same address, or a proxy or NAT rule on the way").as_root(),
        );
    }
    let search = Fix::changing(
        "for now, look for ports that the site leaves open, and use those",
        ShellChange::Evaluate(format!("{} --find-ports", cluster.snapshot.job.hosts.given_to("clustercheck env"))),
    )
    .meant_to(Purpose::FindPorts);
    let finding = finding
        .fixes((!blame.inbound.is_empty() && cluster.snapshot.job.flavor().is_some()).then(|| search.tentative()));
    let all_ports: Vec<String> = needed_ports(cluster, faults.iter()).iter().map(ToString::to_string).collect();
    let outward = Fix::advice(format!("allow outgoing TCP to the other hosts on ports {}", list(&all_ports)));
    let finding =
        finding.fixes((!blame.outbound.is_empty()).then(|| outward.as_root().on(cluster.hosts_of(&blame.outbound))));
    let guarded = distinct(blame.inbound.iter().copied().chain(targets));
    let by_target = group(faults.iter().map(|fault| (fault.endpoint.node, fault)));
    let peers = subnets(cluster, faults);
    let opening = |node: NodeId| {
        let faults = || by_target.get(&node).into_iter().flatten().copied();
        let interface =
            faults().find_map(|it| cluster.snapshot.reached(node)?.machine.interface_with(it.endpoint.address));
        let (ports, interface) = (needed_ports(cluster, faults()), interface.map(|it| it.device().to_owned()));
        (node, Opening { protocol: Protocol::Tcp, ports, peers: peers.clone(), interface })
    };
    explain_blocked(cluster, finding, guarded.into_iter().map(opening))
}

/// The subnets that the blocked callers are on.
fn subnets(cluster: &Cluster, faults: &[Fault]) -> Vec<IpNet> {
    let subnet = |fault: &Fault| {
        let caller = cluster.snapshot.reached(fault.from)?;
        let known = cluster.snapshot.known_address(caller);
        let on_link = caller.machine.addresses().find(|own| own.contains(&fault.endpoint.address));
        on_link.or_else(|| caller.machine.addresses().find(|own| Some(own.addr()) == known)).map(|own| own.trunc())
    };
    IpNet::aggregate(&BTreeSet::from_iter(faults.iter().filter_map(subnet)).into_iter().collect())
}

/// The ports of the layers that these faults stop, with no two ranges touching.
fn needed_ports<'a>(cluster: &Cluster, faults: impl Iterator<Item = &'a Fault>) -> Vec<PortRange> {
    let mut ranges = BTreeSet::new();
    for (layer, node, range) in BTreeSet::from_iter(faults.map(|it| (it.layer, it.endpoint.node, it.endpoint.range))) {
        let any = cluster.snapshot.reached(node).and_then(|host| host.machine.ephemeral_ports).unwrap_or(UNPRIVILEGED);
        let own = Some(cluster.plan.port_ranges(layer)).filter(|it| !it.is_empty()).unwrap_or(vec![range]);
        ranges.extend(own.into_iter().map(|range| if range == PortRange::ANY { any } else { range }));
    }
    let mut merged: Vec<PortRange> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.low <= last.high.saturating_add(1) => last.high = last.high.max(range.high),
            _ => merged.push(range),
        }
    }
    merged
}

/// Connections that fail for a reason which an area that was left out would name.
fn unreachable(cluster: &Cluster) -> Option<Finding> {
    let is_unreported = |it: &&Fault| cluster.matters(it.layer) && !cluster.snapshot.areas.includes(it.kind.area());
    let faults: Vec<Fault> = cluster.faults.iter().filter(is_unreported).copied().collect();
    let area = faults.first()?.kind.area();
    let nodes = cluster.tested.blame(faults.iter().map(Fault::pair)).hosts();
    let summary = naming!(cluster.names(&nodes), "connections that this job would make to or from {hosts} fail");
    let finding = cluster
        .finding(Severity::Error, Code::PortsUnreachable, summary, &nodes)
        .seen_all(iface::evidence(cluster, &faults))
        .effect(iface::symptom(cluster, &faults));
    Some(finding.fix(Fix::advice(format!("run this again with the area `{area}`, which names the cause"))))
}

/// Whether every blocked pair of ranks could still connect the other way round.
fn may_be_spared(cluster: &Cluster, faults: &[Fault]) -> bool {
    let failed: HashSet<(NodeId, NodeId)> = cluster.faults.iter().map(Fault::pair).collect();
    let is_one_way = |it: &Fault| it.layer == Layer::Ranks && !failed.contains(&(it.endpoint.node, it.from));
    let blame = cluster.tested.blame(faults.iter().map(Fault::pair));
    cluster.plan.traffic.survives_one_way && faults.iter().all(is_one_way) && blame.pairs.len() == failed.len()
}
