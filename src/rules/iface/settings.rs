//! Settings that ask for a network that is not there.

use super::{ON_FABRIC, may_leave_fabric};
use crate::base::text::list;
use crate::facts::ReachedHost;
use crate::job::Severity;
use crate::launch::{Layer, Remedy};
use crate::rules::cluster::{Cluster, Judged, distinct, group};
use crate::rules::finding::{Finding, Fix};

pub fn judge(cluster: &Cluster) -> Vec<Judged> {
    // A list of components that Open MPI cannot read says nothing of the transports that were meant.
    let is_readable = crate::rules::mpi::components(cluster).is_none();
    let [no_self, no_fabric, loopback] =
        [missing_self, absent_fabric, offered_loopback].map(|check| check(cluster).filter(|_| is_readable));
    let pins = absent_pins(cluster).filter(|_| loopback.is_none());
    let all = [conflict(cluster), second_address(cluster), no_self, no_fabric, loopback, no_loopback(cluster), pins];
    let mut judged: Vec<Judged> = all.into_iter().flatten().collect();
    judged.extend(over_udp(cluster));
    if is_readable && judged.iter().all(|it| it.finding.severity != Severity::Error) {
        judged.extend(super::own_settings::judge(cluster));
    }
    judged
}

fn over_udp(cluster: &Cluster) -> Option<Judged> {
    let finding = Finding::unknown("iface.fabric-not-exercised", "the ranks are to use UDP, and only TCP was tried")
        .seen_all(cluster.source_of("FI_PROVIDER"))
        .effect("the job hangs if a firewall drops UDP between the hosts")
        .fix(Fix::advice("`clustercheck trial` makes a real launch"));
    (cluster.model.uses_udp() && cluster.ranks_span_hosts()).then(|| cluster.without(finding, "FI_PROVIDER"))
}

fn missing_self(cluster: &Cluster) -> Option<Judged> {
    let mended = cluster.model.missing_self().filter(|_| !cluster.on_fabric)?;
    let finding = Finding::new(Severity::Error, "iface.settings-conflict", "the list of transports lacks `self`")
        .seen_all(cluster.source_of(mended.name))
        .effect("Open MPI says that processes are unable to reach each other, and stops");
    Some(finding.cured_by(Remedy::Exactly(mended)))
}

fn offered_loopback(cluster: &Cluster) -> Option<Judged> {
    let matters = cluster.ranks_span_hosts() && !cluster.on_fabric && cluster.model.conflict().is_none();
    let mended =
        cluster.snapshot.workers().filter(|_| matters).find_map(|it| cluster.model.offers_loopback(it.machine))?;
    let finding = Finding::new(
        Severity::Error,
        "iface.loopback-offered",
        "the choice of interfaces lets MPI use loopback between hosts",
    )
    .seen_all(cluster.source_of(mended.name))
    .effect("a host dials its peers at 127.0.0.1, reaches itself, and the job hangs or aborts");
    Some(cluster.mended(finding, mended))
}

fn no_loopback(cluster: &Cluster) -> Option<Judged> {
    let lacks_it = |host: &ReachedHost| !host.machine.interfaces.is_empty() && host.machine.interface("lo").is_none();
    let nodes = distinct(cluster.snapshot.workers().filter(lacks_it).map(|host| host.id));
    nodes.first().filter(|_| cluster.model.needs().loopback)?;
    let finding = cluster
        .finding(Severity::Error, "iface.no-loopback", format!("loopback is down on {}", cluster.names(&nodes)), &nodes)
        .effect("MPI's processes there cannot reach each other, and the job hangs")
        .fix(Fix::run("bring it up", "ip link set lo up").as_root().on(cluster.hosts_of(&nodes)));
    Some(finding.into())
}

fn conflict(cluster: &Cluster) -> Option<Judged> {
    let [include, exclude] = cluster.model.conflict().filter(|_| cluster.is_multi_host())?;
    let finding = Finding::new(Severity::Error, "iface.settings-conflict", "interfaces are both included and excluded")
        .seen_all([include, exclude].into_iter().filter_map(|variable| cluster.source_of(variable)))
        .effect("Open MPI refuses the two together, and is left without TCP")
        .or_note(!cluster.on_fabric || !include.contains("btl"), ON_FABRIC);
    Some(cluster.without(finding, exclude))
}

fn second_address(cluster: &Cluster) -> Option<Judged> {
    let variable = cluster.model.second_address().filter(|_| cluster.ranks_span_hosts() && !cluster.on_fabric)?;
    let finding =
        Finding::new(Severity::Error, "iface.settings-conflict", "the ranks are given an interface, but mpirun is not")
            .seen_all(cluster.source_of(variable))
            .effect("mpirun gives each rank a host name too, and MPI_Init refuses to have both")
            .fix(Fix::advice("to choose an interface, give it to mpirun with `-iface`"));
    Some(cluster.without(finding, variable))
}

fn absent_fabric(cluster: &Cluster) -> Option<Judged> {
    let variable = cluster.model.fabric_demand().filter(|_| cluster.ranks_span_hosts())?;
    let nodes = distinct(cluster.snapshot.workers().filter(|host| host.machine.fabric.is_empty()).map(|host| host.id));
    nodes.first()?;
    let finding = cluster
        .finding(
            Severity::Error,
            "iface.fabric-unusable",
            format!("MPI may not use TCP, and no RDMA port is active on {}", cluster.names(&nodes)),
            &nodes,
        )
        .seen_all(cluster.source_of(variable))
        .effect("the ranks cannot reach each other, and MPI_Init or the first message fails");
    Some(match may_leave_fabric(cluster) {
        true => cluster.without(finding, variable),
        false => finding
            .fix(Fix::run("see to the port, or leave the host out", "ibstat").on(cluster.hosts_of(&nodes)))
            .into(),
    })
}

fn absent_pins(cluster: &Cluster) -> Option<Judged> {
    let snapshot = cluster.snapshot;
    let hosts = snapshot.all_reached().filter(|_| snapshot.nodes.len() > 1);
    let pins = hosts.flat_map(|host| {
        let in_force = cluster.host_settings.on(host, |model| model.absent_pins(host));
        cluster
            .model
            .absent_pins(host)
            .into_iter()
            .filter(move |pin| in_force.contains(pin))
            .map(move |pin| (pin, host))
    });
    let pins = group(pins.filter(|(pin, host)| {
        pin.layer == Layer::Daemons || (!host.node.listed.is_empty() && cluster.is_multi_host())
    }));
    let (pin, hosts) = pins.into_iter().min_by_key(|(pin, _)| !(pin.is_binding && cluster.matters(pin.layer)))?;
    let setting = snapshot.job.settings.setting(pin.variable)?;
    let is_unknown = |item: &&str| !item.contains('/') && hosts[0].machine.interface(item).is_none();
    let absent = setting.value.split(',').find(is_unknown).unwrap_or(&setting.value);
    let nodes = distinct(hosts.iter().map(|host| host.id));
    let has = hosts.iter().map(|host| {
        let interfaces: Vec<String> =
            host.machine.outward().filter_map(|it| Some(format!("{} ({})", it.name, it.primary()?))).collect();
        (host.id, format!("it has {}", list(&interfaces)))
    });
    let finding = cluster
        .finding(
            Severity::Error,
            "iface.pinned-absent",
            match setting.value.parse::<std::net::IpAddr>() {
                Ok(address) => format!("MPI is pinned to {address}, which is neither an interface nor a subnet"),
                Err(_) => {
                    format!("MPI is pinned to `{absent}`, which does not exist on {}", cluster.names(&nodes))
                }
            },
            &nodes,
        )
        .seen_all(cluster.source_of(pin.variable))
        .seen_all(cluster.observations(has))
        .effect("MPI finds no interface there, and the job stops or hangs as it starts")
        .or_note(
            pin.is_binding && cluster.matters(pin.layer),
            if pin.is_binding { ON_FABRIC } else { "the setting is silently ignored there" },
        );
    Some(finding.cured_by(cluster.network_remedy()))
}
