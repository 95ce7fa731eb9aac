//! Dead and slow name servers.

use crate::base::text::list;
use crate::facts::{DnsServer, Names, NodeId, Probe};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::one(&[Code::DnsSlow], slow).needs(&[Probe::Names])];

const SLOW_LOOKUP_MS: u64 = 900;
const SLOW_SERVER_MS: u64 = 500;
/// So slow that no load on the host explains it, whatever the servers say.
const HOPELESS_LOOKUP_MS: u64 = 4000;

fn is_bad(server: &DnsServer) -> bool {
    server.answered_ms.is_none_or(|millis| millis > SLOW_SERVER_MS)
}

/// What each of these hosts' servers said when it was asked directly.
pub fn evidence(cluster: &Cluster, nodes: &[NodeId]) -> Vec<String> {
    let servers = nodes.iter().flat_map(|&node| {
        cluster.snapshot.nodes[node].names.seen().into_iter().flat_map(|it| &it.servers).map(move |it| (node, it))
    });
    cluster.observations(servers.map(|(node, server)| {
        let said = match (server.answered_ms, server.addresses.first()) {
            (None, _) => "does not answer".to_owned(),
            (Some(millis), _) if millis > SLOW_SERVER_MS => format!("takes {:.1} s to answer", millis as f64 / 1000.0),
            (Some(_), Some(address)) => format!("says that `{}` is {address}", server.name),
            (Some(_), None) => format!("does not know `{}`", server.name),
        };
        (node, format!("DNS server {} {said}", server.address))
    }))
}

fn slow(cluster: &Cluster) -> Option<Finding> {
    let is_slow = |names: &Names| {
        names.slowest_ms > Some(if names.servers.iter().any(is_bad) { SLOW_LOOKUP_MS } else { HOPELESS_LOOKUP_MS })
    };
    let slow: Vec<(NodeId, &Names)> = cluster
        .snapshot
        .all_reached()
        .filter_map(|host| Some((host.id, host.node.names.seen().filter(|it| is_slow(it))?)))
        .collect();
    let nodes: Vec<NodeId> = slow.iter().map(|(node, _)| *node).collect();
    let seconds = slow.iter().filter_map(|(_, names)| names.slowest_ms).max()? as f64 / 1000.0;
    let servers = &slow[0].1.servers;
    let bad: Vec<String> = servers.iter().filter(|it| is_bad(it)).map(|server| server.address.to_string()).collect();
    let fix = match &bad[..] {
        [server] if servers.len() > 1 => Fix::run(
            "stop asking the bad server",
            format!("sed -i '/^nameserver[[:space:]]*{}[[:space:]]*$/d' /etc/resolv.conf", server.replace('.', r"\.")),
        ),
        [] => Fix::advice("see the `hosts:` line of /etc/nsswitch.conf for the source that is slow"),
        _ => Fix::advice(format!("repair {}, or list the hosts in /etc/hosts", list(&bad))),
    };
    let finding = cluster
        .finding(
            Severity::Warning,
            Code::DnsSlow,
            naming!(cluster.names(&nodes), "a lookup takes {seconds:.1} s on {hosts}"),
            &nodes,
        )
        .seen_all(evidence(cluster, &nodes))
        .effect("every launch waits that long for each name, and looks hung")
        .fix(fix.as_root().on(cluster.hosts_of(&nodes)));
    Some(finding)
}
