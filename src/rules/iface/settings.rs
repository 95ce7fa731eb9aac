//! Settings that ask for a network that is not there.

use super::{ON_FABRIC, may_leave_fabric};
use crate::base::text::list;
use crate::facts::{Probe, ReachedHost};
use crate::job::Severity;
use crate::launch::{Flaw, Launch, Layer, Pin};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, group};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::many(&[Code::IfaceSettingsConflict], conflicts),
    Rule::one(&[Code::IfaceSettingsConflict], second_address).needs(&[Probe::Paths, Probe::Components]),
    Rule::one(&[Code::IfaceSettingsConflict], missing_self).needs(&[Probe::Paths, Probe::Components]),
    Rule::one(&[Code::IfaceFabricUnusable], absent_fabric)
        .needs(&[Probe::Paths, Probe::Components])
        .explained_by(&[Code::MpiBadComponent, Code::IfaceSettingsConflict])
        .for_whole_job(),
    Rule::one(&[Code::IfaceLoopbackOffered], offered_loopback).needs(&[Probe::Paths, Probe::Components]),
    Rule::one(&[Code::IfaceNoLoopback], no_loopback),
    Rule::one(&[Code::IfacePinnedAbsent], absent_pins)
        .needs(&[Probe::Names, Probe::Paths, Probe::Components, Probe::Connections])
        .explained_by(&[Code::IfaceLoopbackOffered])
        .for_whole_job(),
    Rule::one(&[Code::IfaceFabricNotExercised], over_udp),
];

fn over_udp(cluster: &Cluster) -> Option<Finding> {
    let finding = Finding::unknown(Code::IfaceFabricNotExercised, "the ranks are to use UDP, and only TCP was tried")
        .seen_all(cluster.source_of("FI_PROVIDER"))
        .effect("the job hangs if a firewall drops UDP between the hosts")
        .fix(Fix::advice("`clustercheck trial` makes a real launch"));
    (cluster.plan.traffic.uses_udp && cluster.ranks_span_hosts()).then(|| cluster.without(finding, "FI_PROVIDER"))
}

fn missing_self(cluster: &Cluster) -> Option<Finding> {
    let mended = cluster
        .plan
        .flaws
        .iter()
        .find_map(|it| if let Flaw::MissingSelf(list) = it { Some(list.clone()) } else { None })
        .filter(|_| !cluster.on_fabric)?;
    let finding = Finding::new(Severity::Error, Code::IfaceSettingsConflict, "the list of transports lacks `self`")
        .seen_all(cluster.source_of(mended.name))
        .effect("Open MPI says that processes are unable to reach each other, and stops");
    Some(cluster.mended(finding, mended))
}

fn offered_loopback(cluster: &Cluster) -> Option<Finding> {
    let matters = cluster.ranks_span_hosts() && !cluster.on_fabric;
    let mut flaws = cluster.snapshot.workers().filter(|_| matters).flat_map(|host| cluster.plan.launch.flaws_on(host));
    let mended = flaws.find_map(|it| if let Flaw::OffersLoopback(mended) = it { Some(mended) } else { None })?;
    let finding = Finding::new(
        Severity::Error,
        Code::IfaceLoopbackOffered,
        "the choice of interfaces lets the job use loopback between hosts",
    )
    .seen_all(cluster.source_of(mended.name))
    .effect("a host connects to its peers at 127.0.0.1, reaches itself, and the job hangs or aborts");
    Some(cluster.mended(finding, mended))
}

fn no_loopback(cluster: &Cluster) -> Option<Finding> {
    let lacks_it = |host: &ReachedHost| !host.machine.interfaces.is_empty() && host.machine.interface("lo").is_none();
    let nodes = distinct(cluster.snapshot.workers().filter(lacks_it).map(|host| host.id));
    nodes.first().filter(|_| cluster.plan.resources.loopback)?;
    let finding = cluster
        .finding(
            Severity::Error,
            Code::IfaceNoLoopback,
            naming!(cluster.names(&nodes), "loopback is down on {hosts}"),
            &nodes,
        )
        .effect("MPI's processes there cannot reach each other, and the job hangs")
        .fix(Fix::run("bring the loopback interface up", "ip link set lo up").as_root().on(cluster.hosts_of(&nodes)));
    Some(finding)
}

fn conflicts(cluster: &Cluster) -> Vec<Finding> {
    cluster.plan.flaws.iter().filter(|_| cluster.is_multi_host()).filter_map(|flaw| conflict(cluster, flaw)).collect()
}

fn conflict(cluster: &Cluster, flaw: &Flaw) -> Option<Finding> {
    let &Flaw::Conflict { include, exclude, layer } = flaw else { return None };
    let finding =
        Finding::new(Severity::Error, Code::IfaceSettingsConflict, "interfaces are both included and excluded")
            .seen_all([include, exclude].into_iter().filter_map(|variable| cluster.source_of(variable)))
            .effect("Open MPI refuses the two together, and is left without TCP")
            .or_note(!cluster.on_fabric || layer == Layer::Daemons, ON_FABRIC);
    Some(cluster.without(finding, exclude))
}

fn second_address(cluster: &Cluster) -> Option<Finding> {
    let variable = cluster
        .plan
        .flaws
        .iter()
        .find_map(|it| if let Flaw::SecondAddress(variable) = it { Some(*variable) } else { None })
        .filter(|_| cluster.ranks_span_hosts() && !cluster.on_fabric)?;
    let finding = Finding::new(
        Severity::Error,
        Code::IfaceSettingsConflict,
        "the ranks are given an interface, but mpirun is not",
    )
    .seen_all(cluster.source_of(variable))
    .effect("mpirun gives each rank a hostname too, and MPI_Init refuses to have both")
    .fix(Fix::advice("to choose an interface, give it to mpirun with `-iface`"));
    Some(cluster.without(finding, variable))
}

fn absent_fabric(cluster: &Cluster) -> Option<Finding> {
    let variable = cluster.plan.traffic.fabric_demand.filter(|_| cluster.ranks_span_hosts())?;
    let nodes = distinct(cluster.snapshot.workers().filter(|host| host.machine.fabric.is_empty()).map(|host| host.id));
    nodes.first()?;
    let finding = cluster
        .finding(
            Severity::Error,
            Code::IfaceFabricUnusable,
            naming!(cluster.names(&nodes), "the job may not use TCP, and no RDMA port is active on {hosts}"),
            &nodes,
        )
        .seen_all(cluster.source_of(variable))
        .effect("the ranks cannot reach each other, and the job fails as it starts")
        .concerning(variable);
    Some(match may_leave_fabric(cluster) {
        true => cluster.without(finding, variable),
        false => finding.fix(Fix::run("see to the port, or leave the host out", "ibstat").on(cluster.hosts_of(&nodes))),
    })
}

fn absent_pins(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let hosts = snapshot.all_reached().filter(|_| snapshot.nodes.len() > 1);
    let pins = hosts.flat_map(|host| {
        let absent = |launch: &Launch| -> Vec<Pin> {
            let flaws = launch.flaws_on(host).into_iter();
            flaws.filter_map(|it| if let Flaw::AbsentInterface(pin) = it { Some(pin) } else { None }).collect()
        };
        let in_force = cluster.plan.on(host, absent);
        absent(&cluster.plan.launch).into_iter().filter(move |pin| in_force.contains(pin)).map(move |pin| (pin, host))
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
            Code::IfacePinnedAbsent,
            match setting.value.parse::<std::net::IpAddr>() {
                Ok(address) => {
                    format!("{} is {address}, which is neither an interface nor a subnet", pin.variable).into()
                }
                Err(_) => {
                    naming!(cluster.names(&nodes), "{} names `{absent}`, which does not exist on {hosts}", pin.variable)
                }
            },
            &nodes,
        )
        .seen_all(cluster.source_of(pin.variable))
        .seen_all(cluster.observations(has))
        .effect("the job finds no interface there, and stops or hangs as it starts")
        .or_note(
            pin.is_binding && cluster.matters(pin.layer),
            if pin.is_binding { ON_FABRIC } else { "the setting is silently ignored there" },
        );
    Some(finding.concerning(pin.variable).cured_by(cluster.network_remedy()))
}
