//! RDMA messages that were sent and did not arrive.

use std::collections::{BTreeSet, HashSet};

use ipnet::IpNet;

use super::{NEEDS, if_taken, users};
use crate::base::text::{list, quote, size};
use crate::facts::{FabricKind, Loss, LossKind, NodeId, RdmaPort, ReachedHost};
use crate::job::{PortRange, Severity};
use crate::launch::{Remedy, Spread};
use crate::rules::blame::Tested;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, examples, group};
use crate::rules::headline::naming;
use crate::rules::security::firewalls::{Opening, Protocol, explain_blocked};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::many(&[Code::FabricDeadRail, Code::FabricDropped, Code::FabricLargePacketsLost], lost).needs(NEEDS),
    Rule::one(&[Code::FabricUnchecked], not_sent)
        .needs(NEEDS)
        .explained_by(&[Code::FabricDeadRail, Code::FabricDropped]),
];

/// RoCE v2 travels in UDP packets to this port.
const ROCE_PORT: u16 = 4791;

type Lost<'a> = (ReachedHost<'a>, &'a Loss);

/// Those between ports that this plan uses.
fn losses<'a>(cluster: &Cluster<'a>) -> Vec<Lost<'a>> {
    let is_used =
        |host: ReachedHost, port: &str| cluster.plan.rails(host).iter().flatten().any(|rail| rail.name() == port);
    let members: HashSet<NodeId> = users(cluster).map(|host| host.id).collect();
    let all = users(cluster)
        .flat_map(|host| host.node.rdma.seen().into_iter().flat_map(|it| &it.losses).map(move |it| (host, it)));
    let counts = |(host, loss): &Lost| {
        members.contains(&loss.to)
            && is_used(*host, &loss.port)
            && cluster.snapshot.reached(loss.to).is_some_and(|to| is_used(to, &loss.to_port))
    };
    all.filter(counts).collect()
}

fn not_sent(cluster: &Cluster) -> Option<Finding> {
    let losses = losses(cluster);
    // Otherwise the peers that used up the time have a finding.
    losses.iter().all(|(_, loss)| loss.kind == LossKind::NotSent).then_some(())?;
    let seen = losses.iter().map(|(host, loss)| (host.id, format!("{} was too slow to send to every host", loss.port)));
    let finding = cluster.about(
        Severity::Warning,
        Code::FabricUnchecked,
        |hosts| naming!(hosts, "RDMA was only partly tested on {hosts}"),
        BTreeSet::from_iter(seen),
    )?;
    Some(
        finding
            .effect("a fault between the other hosts would not be seen")
            .fix(Fix::advice("run the check again"))
            .into_unknown(),
    )
}

fn lost(cluster: &Cluster) -> Vec<Finding> {
    let mut losses = losses(cluster);
    losses.retain(|(_, loss)| !matches!(loss.kind, LossKind::NoCommonRail | LossKind::NotSent));
    let good = good_rails(cluster, &losses);
    let by_size = group(losses.into_iter().map(|lost| (lost.1.kind == LossKind::FullSizeDropped, lost)));
    by_size.into_iter().map(|(is_of_size, losses)| finding(cluster, &losses, is_of_size, &good)).collect()
}

/// The names of the ports that lost nothing on any host, if every host has one of them.
fn good_rails(cluster: &Cluster, losses: &[Lost]) -> Vec<String> {
    let bad: HashSet<&String> = losses.iter().flat_map(|(_, loss)| [&loss.port, &loss.to_port]).collect();
    let of_host = |host: ReachedHost| {
        let rails = host.node.rdma.seen()?.rails.iter().filter(|it| it.failure.is_none() && !bad.contains(&it.port));
        Some(Vec::from_iter(rails.map(|it| it.port.clone()))).filter(|it| !it.is_empty())
    };
    let all: Option<Vec<Vec<String>>> = users(cluster).filter(|_| !losses.is_empty()).map(of_host).collect();
    BTreeSet::from_iter(all.into_iter().flatten().flatten()).into_iter().collect()
}

fn finding(cluster: &Cluster, losses: &[Lost], is_of_size: bool, good: &[String]) -> Finding {
    let peers = Vec::from_iter(cluster.snapshot.nodes.iter().map(|node| node.rdma.seen().map_or(0, |it| it.peers)));
    let nodes = Tested { outbound: peers.clone(), inbound: peers }
        .blame(losses.iter().map(|(host, loss)| (host.id, loss.to)))
        .hosts();
    let ends = losses.iter().flat_map(|(host, loss)| [(host.id, &loss.port), (loss.to, &loss.to_port)]);
    let ends = BTreeSet::from_iter(ends.filter(|(node, _)| nodes.binary_search(node).is_ok()));
    let ports: Vec<(ReachedHost, &RdmaPort)> = (ends.iter())
        .filter_map(|&(node, name)| {
            let host = cluster.snapshot.reached(node)?;
            Some((host, host.machine.rdma_ports.iter().find(|port| port.name() == *name)?))
        })
        .collect();
    let port_names = list(&Vec::from_iter(BTreeSet::from_iter(ends.iter().map(|it| it.1))));
    let hosts = cluster.names(&nodes);
    let (code, summary) = match (is_of_size, good.is_empty()) {
        (true, _) => (
            Code::FabricLargePacketsLost,
            naming!(hosts, "small RDMA messages pass {port_names} of {hosts}, but those of the full MTU are lost"),
        ),
        (false, true) => (Code::FabricDropped, naming!(hosts, "RDMA messages are lost at {port_names} of {hosts}")),
        (false, false) => (
            Code::FabricDeadRail,
            naming!(hosts, "RDMA messages are lost at {port_names} of {hosts}, though {} works", list(good)),
        ),
    };
    let finding = cluster.finding(Severity::Error, code, summary, &nodes).seen_all(evidence(cluster, losses));
    let finding =
        if is_of_size { with_mtu_fixes(cluster, finding, &ports) } else { with_path_fixes(cluster, finding, &ports) };
    let finding = finding.cured_by((!good.is_empty()).then(|| Remedy::Rails(good.to_vec())));
    let hangs = match is_of_size {
        true => "ping works, but the job hangs at its first large message, and says nothing",
        false => "the job hangs as it starts, or stops after a while with a timeout",
    };
    // Without a reason to prefer another, every rank opens its connections on the first port.
    let is_spare = |(host, port): &(ReachedHost, &RdmaPort)| {
        let used = cluster.plan.rdma(*host);
        used.active().first().is_some_and(|first| first.name() != port.name() && first.numa_node == port.numa_node)
    };
    let is_passed_over = |(host, port): &(ReachedHost, &RdmaPort)| cluster.plan.rdma(*host).passes_over(port);
    match ports.first().filter(|_| !good.is_empty()).map(|(host, _)| cluster.plan.rdma(*host).spread) {
        Some(Spread::Unknown) => finding.effect(format!("if the job takes that port, {hangs}")).into_unknown(),
        Some(Spread::Lanes) if ports.iter().all(is_spare) => Finding {
            severity: Severity::Warning,
            ..finding.effect("the job starts, but hangs if a message is large enough to be split over two ports")
        },
        Some(Spread::ByGpu) if ports.iter().all(is_passed_over) => Finding {
            severity: Severity::Warning,
            ..finding.effect(
                "each GPU has a faster or nearer port, so the job should run. It hangs if it takes this one too",
            )
        },
        _ => if_taken(cluster, finding.effect(hangs)),
    }
}

/// Lines such as "node[1-2] to node3 (mlx5_0:1): nothing arrives".
fn evidence(cluster: &Cluster, losses: &[Lost]) -> Vec<String> {
    let mut groups = Vec::from_iter(group(losses.iter().map(|lost| ((lost.1.to, &lost.1.to_port, lost.1.kind), lost))));
    groups.sort_by_key(|(_, losses)| std::cmp::Reverse(losses.len()));
    examples(groups.into_iter().map(|((to, port, kind), losses)| {
        let (host, loss) = losses[0];
        let mtu = |node: NodeId, port: &str| Some(cluster.snapshot.nodes[node].rdma.seen()?.rail(port)?.mtu);
        let what = match kind {
            LossKind::FullSizeDropped => format!(
                "a message of {} never arrives",
                size(mtu(host.id, &loss.port).min(mtu(to, port)).unwrap_or(0).into())
            ),
            LossKind::NoRoute => "nothing on the link answers to its address".to_owned(),
            _ => "no message arrives".to_owned(),
        };
        format!(
            "{} to {} ({port}): {what}",
            cluster.names(&distinct(losses.iter().map(|(host, _)| host.id))),
            cluster.name(to)
        )
    }))
}

fn interface_of(cluster: &Cluster, (host, port): (ReachedHost, &RdmaPort)) -> Option<String> {
    cluster.plan.rails(host).into_iter().flatten().find(|rail| rail.name() == port.name())?.interface
}

fn with_mtu_fixes(cluster: &Cluster, finding: Finding, ports: &[(ReachedHost, &RdmaPort)]) -> Finding {
    let switch =
        Fix::advice("to fix this permanently, set the switch ports on the way to pass frames of that size").as_root();
    let interface = ports.first().and_then(|&port| port.0.machine.interface(&interface_of(cluster, port)?));
    let smaller = interface.filter(|it| it.mtu > 1500).map(|it| {
        let fix = Fix::run(
            "or lower the MTU on every host, until the next restart",
            format!("ip link set {} mtu 1500", quote(&it.name)),
        );
        fix.as_root().on(users(cluster).map(|host| host.name())).tentative()
    });
    finding.seen_all(interface.map(|it| format!("{} has MTU {}", it.name, it.mtu))).fix(switch).fixes(smaller)
}

fn with_path_fixes(cluster: &Cluster, finding: Finding, ports: &[(ReachedHost, &RdmaPort)]) -> Finding {
    let guarded = ports.iter().filter(|(host, port)| port.is_software && !host.machine.security.firewalls.is_empty());
    let openings = guarded.filter_map(|&(host, port)| {
        let interface = host.machine.interface(&interface_of(cluster, (host, port))?)?;
        let peers: Vec<IpNet> = interface.ipv4().map(|it| it.trunc()).collect();
        Some((
            host.id,
            Opening {
                protocol: Protocol::Udp,
                ports: vec![PortRange::single(ROCE_PORT)],
                peers,
                interface: Some(interface.name.clone()),
            },
        ))
    });
    let advice = match ports.first().map(|(_, port)| port.kind) {
        Some(FabricKind::Roce) => {
            format!(
                "if no firewall is the cause, check the cable and the switch port, and that nothing on the way \
                 drops UDP port {ROCE_PORT}"
            )
        }
        _ => "check the cable and the switch port, and that the subnet manager has put the port in the job's partition"
            .to_owned(),
    };
    explain_blocked(cluster, finding, openings).fix(Fix::advice(advice).as_root())
}
