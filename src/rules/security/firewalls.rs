//! The narrowest command that lets the cluster's own addresses through a host's firewall.

use ipnet::IpNet;

use crate::base::text::{list, quote};
use crate::facts::{Firewall, NodeId, Security};
use crate::job::PortRange;
use crate::rules::Cluster;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
}

/// What one host must let in.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Opening {
    pub protocol: Protocol,
    pub ports: Vec<PortRange>,
    pub peers: Vec<IpNet>,
    /// Where their packets arrive.
    pub interface: Option<String>,
}

/// The firewall whose command a host would need, and whether it was seen to be active.
fn likeliest(security: &Security) -> Option<(Firewall, bool)> {
    security.firewalls.first().map(|&it| (it, true)).or(security.firewall_tools.first().map(|&it| (it, false)))
}

/// Adds what guards these hosts, and how to open it.
pub fn explain_blocked(
    cluster: &Cluster,
    finding: Finding,
    openings: impl Iterator<Item = (NodeId, Opening)>,
) -> Finding {
    let guards = openings.filter_map(|(node, opening)| {
        let security = &cluster.snapshot.reached(node)?.machine.security;
        Some(((likeliest(security), security.firewall_tools.contains(&Firewall::Iptables), opening), node))
    });
    group(guards).into_iter().fold(finding, |finding, ((firewall, has_iptables, opening), nodes)| {
        let Some((firewall, is_active)) = firewall else {
            let advice = format!(
                "no firewall shows on {}; allow {} ports {} from {} in the switch or the cloud's security group",
                cluster.names(&nodes),
                opening.protocol().to_uppercase(),
                list(&Vec::from_iter(opening.ports.iter().map(ToString::to_string))),
                list(&Vec::from_iter(opening.peers.iter().map(ToString::to_string)))
            );
            return finding.fix(Fix::advice(advice).as_root().tentative());
        };
        let fix =
            |firewall, leaves_iptables| opening.fix(firewall, leaves_iptables).as_root().on(cluster.hosts_of(&nodes));
        match (is_active, firewall) {
            (true, _) => finding
                .seen(format!("{} is active on {}", firewall.name(), cluster.names(&nodes)))
                .fix(fix(firewall, false)),
            // Only root can see which of the two wrote the rules, and nft must not change those of iptables.
            (false, Firewall::Nftables) if has_iptables => {
                finding.fixes([fix(firewall, true).tentative(), fix(Firewall::Iptables, false).tentative()])
            }
            (false, _) => finding.fix(fix(firewall, false).tentative()),
        }
    })
}

impl Opening {
    fn protocol(&self) -> &'static str {
        if self.protocol == Protocol::Tcp { "tcp" } else { "udp" }
    }

    fn fix(&self, firewall: Firewall, leaves_iptables: bool) -> Fix {
        let description = match firewall {
            Firewall::Firewalld => {
                "with firewalld, open these ports to the cluster, now and permanently. The command first finds the \
                 zone (the set of rules) that applies"
            }
            Firewall::Ufw => "with ufw, open these ports to the cluster, now and permanently",
            Firewall::Iptables => {
                "with iptables, open these ports to the cluster. To keep the rule after a restart, add \
                 it to the saved rules too"
            }
            Firewall::Nftables => {
                "with nftables, open these ports to the cluster. The command puts one rule at the top of every input \
                 chain. To keep the rule after a restart, add it to nftables.conf too"
            }
        };
        let rules = self.peers.iter().flat_map(|&peer| self.ports.iter().map(move |&ports| (peer, ports)));
        let commands = rules.map(|(peer, ports)| self.command(firewall, peer, ports, leaves_iptables));
        Fix::run(description, Vec::from_iter(commands).join(" && "))
    }

    fn command(&self, firewall: Firewall, peer: IpNet, ports: PortRange, leaves_iptables: bool) -> String {
        let (protocol, with_colon) = (self.protocol(), ports.to_string().replace('-', ":"));
        let (family, six) = if peer.addr().is_ipv6() { ("ipv6", "6") } else { ("ipv4", "") };
        match firewall {
            // A reload would lose every rule that was added without --permanent.
            Firewall::Firewalld => {
                let of_interface =
                    self.interface.iter().map(|it| format!("firewall-cmd --get-zone-of-interface={} || ", quote(it)));
                format!(
                    "zone=$({{ firewall-cmd --get-zone-of-source={peer} || {}firewall-cmd --get-default-zone; }} \
                     2>/dev/null | tail -n 1) && for lasting in '' --permanent; do firewall-cmd $lasting \
                     --zone=\"$zone\" --add-rich-rule='rule family={family} source address={peer} port port={ports} \
                     protocol={protocol} accept'; done",
                    String::from_iter(of_interface)
                )
            }
            // At the end it could come after a rule that denies.
            Firewall::Ufw => format!("ufw prepend allow proto {protocol} from {peer} to any port {with_colon}"),
            Firewall::Iptables => {
                let rule = format!("INPUT -p {protocol} -s {peer} --dport {with_colon} -j ACCEPT");
                format!("{{ ip{six}tables -C {rule} 2>/dev/null || ip{six}tables -I {rule}; }}")
            }
            // A packet must pass every input chain, and only root can learn their names.
            Firewall::Nftables => format!(
                "nft list chains | awk '/^table/ {{t = $2 \" \" $3}} /chain/ {{c = $2}} /hook input/{} {{print t, c}}' \
                 | while read -r chain; do nft \"insert rule $chain ip{six} saddr {peer} {protocol} \
                 dport {ports} accept\"; done",
                if leaves_iptables { " && (t ~ /^inet/ || c != \"INPUT\")" } else { "" }
            ),
        }
    }
}
