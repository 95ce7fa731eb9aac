//! Firewalls, SELinux and fapolicyd. They explain a failed probe; alone they are no alarm.

mod code;
pub mod firewalls;
pub mod homes;

pub use self::code::RULES;
use crate::facts::NodeId;
use crate::rules::Cluster;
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
    Err(format!("firewall rules are not read; {}", parts.join("; ")))
}
