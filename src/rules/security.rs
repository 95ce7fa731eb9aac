//! Firewalls and SELinux. They explain a failed probe; alone they are no alarm.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::base::text::{list, quote};
use crate::facts::{Firewall, NodeId, Role, Security};
use crate::job::PortRange;
use crate::rules::Cluster;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let hosts = || cluster.snapshot.all_reached();
    let active =
        group(hosts().flat_map(|host| host.machine.security.firewalls.iter().map(move |it| (it.name(), host.id))));
    let enforcing: Vec<NodeId> = hosts()
        .filter(|host| host.machine.security.selinux.as_ref().is_some_and(|it| it.enforcing))
        .map(|it| it.id)
        .collect();
    let mut parts: Vec<String> =
        active.iter().map(|(name, nodes)| format!("{name} on {}", cluster.names(nodes))).collect();
    if parts.is_empty() {
        parts.push("no firewall service seen".to_owned());
    }
    parts.push(if enforcing.is_empty() {
        "SELinux not enforcing".to_owned()
    } else {
        format!("SELinux enforcing on {}", cluster.names(&enforcing))
    });
    Err(format!("only root can read firewall rules; {}", parts.join("; ")))
}

/// The firewall whose command a host would need, and whether it was seen to be active.
fn likeliest(security: &Security) -> Option<(Firewall, bool)> {
    security.firewalls.first().map(|&it| (it, true)).or(security.firewall_tools.first().map(|&it| (it, false)))
}

/// Adds what guards these hosts, and the narrowest command that lets the cluster's own addresses in on `ports`.
pub fn explain_blocked(
    cluster: &Cluster,
    finding: Finding,
    nodes: &[NodeId],
    peers: &[IpNet],
    ports: impl Fn(NodeId) -> Vec<PortRange>,
) -> Finding {
    let hosts = nodes.iter().filter_map(|&node| cluster.snapshot.reached(node));
    let peers: Vec<String> = peers.iter().map(ToString::to_string).collect();
    let by_firewall = group(hosts.map(|host| ((likeliest(&host.machine.security), ports(host.id)), host.id)));
    by_firewall.into_iter().fold(finding, |finding, ((firewall, ports), nodes)| {
        let Some((firewall, is_active)) = firewall else {
            let advice = format!(
                "no firewall shows on {}; allow TCP ports {} from {} in the switch or the cloud's security group",
                cluster.names(&nodes),
                list(&Vec::from_iter(ports.iter().map(ToString::to_string))),
                list(&peers)
            );
            return finding.fix(Fix::advice(advice).as_root().tentative());
        };
        let commands: Vec<String> =
            peers.iter().flat_map(|peer| ports.iter().map(move |&range| opening(firewall, peer, range))).collect();
        let reload = if firewall == Firewall::Firewalld { " && firewall-cmd --reload" } else { "" };
        let lasting = if matches!(firewall, Firewall::Firewalld | Firewall::Ufw) {
            "for good"
        } else {
            "until the rules are reloaded"
        };
        let fix = Fix::run(format!("{lasting}, let the cluster in"), commands.join(" && ") + reload)
            .as_root()
            .on(cluster.hosts_of(&nodes));
        match is_active {
            true => finding.seen(format!("{} is active on {}", firewall.name(), cluster.names(&nodes))).fix(fix),
            false => finding.fix(fix.tentative()),
        }
    })
}

fn opening(firewall: Firewall, peer: &str, ports: PortRange) -> String {
    let is_ipv6 = peer.split('/').next().and_then(|it| it.parse::<IpAddr>().ok()).is_some_and(|it| it.is_ipv6());
    let with_colon = ports.to_string().replace('-', ":");
    match firewall {
        Firewall::Firewalld => {
            let family = if is_ipv6 { "ipv6" } else { "ipv4" };
            format!(
                "firewall-cmd --permanent --add-rich-rule='rule family={family} source address={peer} port port={ports} protocol=tcp accept'"
            )
        }
        Firewall::Ufw => format!("ufw allow proto tcp from {peer} to any port {with_colon}"),
        Firewall::Iptables => format!(
            "ip{}tables -I INPUT -p tcp -s {peer} --dport {with_colon} -j ACCEPT",
            if is_ipv6 { "6" } else { "" }
        ),
        // A packet must pass every input chain, and only root can learn their names.
        Firewall::Nftables => format!(
            "nft list chains | awk '/^table/ {{t = $2 \" \" $3}} /chain/ {{c = $2}} /hook input/ {{print t, c}}' | \
             while read -r chain; do nft \"insert rule $chain ip{} saddr {peer} tcp dport {ports} accept\"; done",
            if is_ipv6 { "6" } else { "" }
        ),
    }
}

/// A host that refuses the key cannot be asked, but it is probably set up like the launch host.
pub fn explain_refused_key(cluster: &Cluster, finding: Finding) -> Finding {
    let Some(launch) = cluster.launch() else { return finding };
    let Some(selinux) = launch.machine.security.selinux.as_ref().filter(|selinux| selinux.enforcing) else {
        return finding;
    };
    let home_is_nfs = launch
        .node
        .probe(Role::Home)
        .and_then(|it| it.entry()?.mount.as_ref())
        .is_some_and(|it| it.kind.starts_with("nfs"));
    let labels =
        launch.node.paths.iter().filter_map(|probe| Some((&probe.path, probe.entry()?.selinux_label.as_ref()?)));
    let hosts = finding.hosts.clone();
    match labels.into_iter().find(|(_, label)| !label.contains(":ssh_home_t")) {
        _ if home_is_nfs && selinux.use_nfs_home_dirs == Some(false) => finding
            .seen(format!(
                "on {}, SELinux is enforcing, home is on NFS, and use_nfs_home_dirs is off, \
                 so sshd may not read ~/.ssh",
                launch.name()
            ))
            .fix(
                Fix::run("let sshd read homes on NFS", "setsebool -P use_nfs_home_dirs 1")
                    .as_root()
                    .on(hosts)
                    .tentative(),
            ),
        Some((path, label)) if !home_is_nfs => finding
            .seen(format!("on {}, SELinux is enforcing, and {path} is labelled {label}, not ssh_home_t", launch.name()))
            .fix(
                Fix::run(
                    "log in with a password, and restore the labels",
                    format!("/sbin/restorecon -R {}", quote(path)),
                )
                .on(hosts)
                .tentative(),
            ),
        _ => finding,
    }
}
