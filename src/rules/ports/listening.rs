//! What keeps MPI from listening, or from reaching its own processes on a host.

use crate::base::text::count;
use crate::facts::{Probe, ReachedHost};
use crate::job::{PortRange, Severity};
use crate::launch::{Flaw, Layer, Remedy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::distinct;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::PortsLoopbackBlocked], loopback_blocked),
    Rule::one(&[Code::PortsLoopbackBlocked], display_search_hangs),
    Rule::one(&[Code::PortsCannotListen], cannot_listen).needs(&[Probe::Connections]),
    Rule::one(&[Code::PortsRangeTooSmall], range_too_small),
    Rule::one(&[Code::PortsRangeTooSmall], few_local_ports),
    Rule::one(&[Code::PortsBadRange], unreadable_range),
];

const ALLOW_LOOPBACK: &str =
    "start the firewall's input rules with `iif lo accept`, or under iptables `-i lo -j ACCEPT`";

fn loopback_blocked(cluster: &Cluster) -> Option<Finding> {
    let is_blocked = |host: &ReachedHost| host.machine.loopback_fails && host.machine.interface("lo").is_some();
    let hosts = cluster.rank_hosts().filter(is_blocked).filter(|_| cluster.plan.resources.loopback);
    let seen = hosts.map(|host| (host.id, "a connection to a listener of its own at 127.0.0.1 fails".to_owned()));
    let summary = |hosts: &str| naming!(hosts, "connections over loopback are blocked on {hosts}");
    let finding = cluster.about(Severity::Error, Code::PortsLoopbackBlocked, summary, seen)?;
    let fix = Fix::advice(ALLOW_LOOPBACK);
    let fix = fix.as_root().on(&finding.hosts);
    Some(finding.effect("MPI's processes there cannot reach each other, and the job hangs").fix(fix))
}

/// hwloc's `gl` plug-in connects to the X displays of its own host, and waits minutes for each.
fn display_search_hangs(cluster: &Cluster) -> Option<Finding> {
    let hangs = |host: &ReachedHost| {
        host.machine.display_search_hangs && !host.machine.loopback_fails && cluster.plan.searches_for_displays(*host)
    };
    let hosts = cluster.snapshot.all_reached().filter(hangs);
    let seen = hosts.map(|host| {
        (host.id, "ports 6000-6009 are dropped at 127.0.0.1, and hwloc looks for X displays there".to_owned())
    });
    let summary = |hosts: &str| naming!(hosts, "some connections over loopback are blocked on {hosts}");
    let finding = cluster.about(Severity::Error, Code::PortsLoopbackBlocked, summary, seen)?;
    let fix = Fix::advice(ALLOW_LOOPBACK).as_root().on(&finding.hosts);
    Some(finding.effect("MPI's daemon there hangs as it starts").fix(fix).cured_by(Remedy::NoDisplaySearch))
}

fn cannot_listen(cluster: &Cluster) -> Option<Finding> {
    let [for_daemons, for_ranks] = [Layer::Daemons, Layer::Ranks].map(|layer| cluster.plan.port_ranges(layer));
    let failures = cluster.snapshot.all_reached().filter_map(|host| {
        let is_needed = |range| {
            (host.id == crate::facts::LAUNCH && for_daemons.contains(range))
                || (!host.node.listed.is_empty() && for_ranks.contains(range))
        };
        let (range, error) = host
            .node
            .listeners
            .iter()
            .filter(|it| is_needed(&it.range))
            .find_map(|it| Some((it.range, it.port.as_ref().err()?)))?;
        Some((host.id, format!("{range}: {error}")))
    });
    let summary = |hosts: &str| naming!(hosts, "no port of the range can be opened on {hosts}");
    let finding = cluster.about(Severity::Error, Code::PortsCannotListen, summary, failures)?;
    let fix =
        Fix::run("see which programs use the ports, then end them or widen the range", "ss -ltnp").on(&finding.hosts);
    Some(finding.effect("the job cannot listen there, and stops as it starts").fix(fix))
}

fn range_too_small(cluster: &Cluster) -> Option<Finding> {
    let range = cluster.plan.traffic.ports;
    let is_limited = range != PortRange::ANY && cluster.is_multi_host() && cluster.matters(Layer::Ranks);
    let nodes = distinct(
        cluster
            .snapshot
            .workers()
            .filter(|&host| is_limited && cluster.ranks_on(host) > range.size())
            .map(|host| host.id),
    );
    (!nodes.is_empty()).then(|| {
        cluster
            .finding(
                Severity::Error,
                Code::PortsRangeTooSmall,
                naming!(
                    cluster.names(&nodes),
                    "the ranks' port range, {range}, has fewer ports than {hosts} has ranks"
                ),
                &nodes,
            )
            .effect("each rank needs a port of its own; those left without one fail in MPI_Init")
            .fix(Fix::advice("widen the range; UCX_TCP_PORT_RANGE takes it only as `low-high`"))
    })
}

fn few_local_ports(cluster: &Cluster) -> Option<Finding> {
    let seen = cluster.rank_hosts().filter_map(|host| {
        let ports = host.machine.local_ports.filter(|&ports| ports < cluster.plan.resources.local_ports)?;
        Some((host.id, format!("net.ipv4.ip_local_port_range holds {}", count(ports as usize, "port"))))
    });
    let summary = |hosts: &str| naming!(hosts, "the kernel has too few ports to choose from on {hosts}");
    let finding = cluster.about(Severity::Error, Code::PortsRangeTooSmall, summary, seen)?;
    let fix = Fix::run("restore the default", "sysctl -w net.ipv4.ip_local_port_range='32768 60999'");
    let fix = fix.as_root().on(&finding.hosts);
    Some(finding.effect("the daemon or the ranks there cannot connect, and the job stops").fix(fix))
}

fn unreadable_range(cluster: &Cluster) -> Option<Finding> {
    let mended = cluster
        .plan
        .flaws
        .iter()
        .find_map(|it| if let Flaw::UnreadablePorts(mended) = it { Some(mended.clone()) } else { None })?;
    let finding =
        Finding::new(Severity::Error, Code::PortsBadRange, "mpirun reads a range of ports only as `low:high`")
            .seen_all(cluster.source_of(mended.name))
            .effect("the launcher stops before it starts any rank");
    Some(cluster.mended(finding, mended))
}
