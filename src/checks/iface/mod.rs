//! Interfaces and networks: whether those that this MPI would pick join the hosts.

use std::collections::HashSet;

use ipnet::IpNet;

use super::context::{Context, Judged, distinct, examples, group, minority};
use super::faults::{Fault, Kind};
use crate::finding::{Finding, Fix, Severity};
use crate::mpi::{Failure, Family, Flavor, Home, Layer};
use crate::snapshot::{Cause, LAUNCH, NodeId, Reached};
use crate::text::{list, quote};

mod settings;

pub const ON_FABRIC: &str = "harmless, since these ranks use a fabric or share one host; a job over TCP would fail";

pub fn judge(context: &Context) -> Vec<Judged> {
    let pins = settings::judge(context);
    let mut judged: Vec<Judged> =
        large_packets(context).into_iter().chain(translated(context)).map(Judged::from).collect();
    if pins.iter().all(|it| it.finding.severity != Severity::Error) {
        judged.extend(no_network(context).map(|it| it.cured_by(context.network_remedy())));
    }
    let wrong_choices = [shared_address(context), unreachable_address(context), broken_network(context)];
    judged.extend(
        pins.into_iter().chain(wrong_choices.into_iter().flatten().map(|it| it.cured_by(context.network_remedy()))),
    );
    if judged.is_empty() {
        judged.extend(partial_network(context).into_iter().chain(mtu_differs(context)).map(Judged::from));
    }
    judged.extend(fabric(context).map(Judged::from));
    judged
}

pub fn describe(context: &Context) -> Result<String, String> {
    let networks: Vec<String> = context.networks.iter().map(|network| network.describe(context.snapshot)).collect();

    match networks.len() {
        0 if context.snapshot.nodes.len() == 1 => Err("one machine needs only loopback".to_owned()),
        0 if context.tested.directions() == 0 => Err("no two hosts could be tried".to_owned()),
        0 => Err("no network could be tried through to every host".to_owned()),
        1 => Ok(format!("{} joins all hosts", networks[0])),
        _ => Ok(format!("{} each join all hosts", list(&networks))),
    }
}

/// The faults of one kind; only those that stop the job, if any does.
pub fn faults_of(context: &Context, kind: Kind) -> (Vec<Fault>, bool) {
    let (fatal, harmless): (Vec<Fault>, Vec<Fault>) =
        context.faults.iter().filter(|it| it.kind == kind).partition(|it| context.matters(it.layer));
    if fatal.is_empty() { (harmless, false) } else { (fatal, true) }
}

pub fn symptom(context: &Context, faults: &[Fault]) -> &'static str {
    let stops_daemons = faults.iter().any(|fault| fault.layer == Layer::Daemons);
    context.model.symptom(if stops_daemons { Failure::CallHome } else { Failure::RankConnection })
}

fn interface_of<'a>(context: &Context<'a>, fault: &Fault) -> &'a str {
    let machine = context.snapshot.reached(fault.endpoint.node).map(|host| host.machine);
    machine.and_then(|it| it.interface_with(fault.endpoint.address)).map_or("?", |interface| &interface.name)
}

/// Lines such as "node[1-2] to node3 at 10.2.0.3 (eth1): no route", the largest groups first.
pub fn evidence(context: &Context, faults: &[Fault]) -> Vec<String> {
    let mut groups: Vec<_> = group(faults.iter().map(|it| ((it.endpoint.node, it.endpoint.address, it.outcome), it)))
        .into_values()
        .collect();
    groups.sort_by_key(|faults| std::cmp::Reverse(faults.len()));
    examples(groups.iter().map(|faults| {
        let (first, from) = (faults[0], context.names(&distinct(faults.iter().map(|fault| fault.from))));
        let port = context.snapshot.nodes[first.endpoint.node].port(first.endpoint.range).unwrap_or(0);
        let address = std::net::SocketAddr::new(first.endpoint.address, port);
        format!(
            "{from} to {} at {address} ({}): {}",
            context.name(first.endpoint.node),
            interface_of(context, first),
            first.outcome.words()
        )
    }))
}

fn works_instead(context: &Context) -> Option<String> {
    context.networks.first().map(|network| format!("{} does join all hosts", network.describe(context.snapshot)))
}

fn shared_address(context: &Context) -> Option<Finding> {
    let (faults, is_fatal) = faults_of(context, Kind::SharedAddress);
    let holders = group(
        context.snapshot.all_reached().flat_map(|host| host.machine.addresses().map(move |it| (it.addr(), host))),
    );
    let dialled: HashSet<_> = faults.iter().map(|fault| fault.endpoint.address).collect();
    let is_used = |address| faults.is_empty() || dialled.contains(&address);
    let is_shared = |hosts: &[Reached]| hosts.iter().any(|host| host.machine.identity != hosts[0].machine.identity);
    let (address, hosts) = holders.into_iter().find(|(address, hosts)| is_shared(hosts) && is_used(*address))?;
    let nodes = distinct(hosts.iter().map(|host| host.id));
    let interface = &hosts[0].machine.interface_with(address)?.name;
    let finding = context
        .finding(
            Severity::Error,
            "iface.shared-address",
            format!("{} all have the address {address}, on {interface}", context.names(&nodes)),
            &nodes,
        )
        .seen_all(
            is_fatal.then(|| "this MPI would use it, so a host that dials a peer there reaches only itself".to_owned()),
        )
        .seen_all(works_instead(context).filter(|_| is_fatal))
        .effect(symptom(context, &faults));
    Some(finding.or_note(
        is_fatal,
        if faults.is_empty() { "harmless here, since this MPI as it is set up does not use it" } else { ON_FABRIC },
    ))
}

fn unreachable_address(context: &Context) -> Option<Finding> {
    let (faults, is_fatal) = faults_of(context, Kind::UnreachableAddress);
    let (first, nodes) = (faults.first()?, distinct(faults.iter().map(|fault| fault.endpoint.node)));
    let host = context.snapshot.reached(first.endpoint.node)?;
    let by_name = context.snapshot.reached(first.from)?.node.address_of(host.name()) == Some(first.endpoint.address);
    let summary = format!(
        "this MPI would call {} on {}, which the other hosts cannot reach",
        context.names(&nodes),
        interface_of(context, first)
    );
    let right = context.networks.first().and_then(|network| network.addresses.get(&host.id)).filter(|_| by_name);
    let finding = context
        .finding(Severity::Error, "iface.unreachable-address", summary, &nodes)
        .seen_all(evidence(context, &faults).into_iter().chain(works_instead(context)))
        .effect(symptom(context, &faults))
        .fixes(right.map(|address| {
            Fix::advice(format!("for good, make `{}` resolve to {address} on the cluster", host.name())).as_root()
        }));
    Some(finding.or_note(is_fatal, ON_FABRIC))
}

fn broken_network(context: &Context) -> Option<Finding> {
    let (faults, is_fatal) = faults_of(context, Kind::BrokenNetwork);
    let first = faults.first()?;
    let subnet = context
        .snapshot
        .reached(first.endpoint.node)?
        .machine
        .addresses()
        .find(|it| it.addr() == first.endpoint.address)?
        .trunc();
    let nodes = context.tested.blame(faults.iter().map(Fault::pair)).hosts();
    let interface = interface_of(context, first);
    let finding = context
        .finding(
            Severity::Error,
            "iface.broken-network",
            format!("{subnet} ({interface}) does not work for {}, and this MPI would use it", context.names(&nodes)),
            &nodes,
        )
        .seen_all(evidence(context, &faults).into_iter().chain(works_instead(context)))
        .effect(symptom(context, &faults))
        .fix(
            Fix::advice(format!("for good, see to the cable, switch port and firewall of {interface}"))
                .as_root()
                .on(context.hosts_of(&nodes)),
        );
    Some(finding.or_note(is_fatal, ON_FABRIC))
}

fn no_network(context: &Context) -> Option<Finding> {
    let snapshot = context.snapshot;
    let code = "iface.no-common-network";
    let lacks_ipv4 =
        |host: &Reached| snapshot.nodes.len() > 1 && host.machine.addresses().all(|address| address.addr().is_ipv6());
    let without_ipv4 = distinct(snapshot.all_reached().filter(lacks_ipv4).map(|host| host.id));
    let is_open_mpi = context.model.flavor().family() == Family::OpenMpi;
    let ipv6 = snapshot.job.settings.build.map(|build| build.ipv6);
    let is_modelled = context.model.flavor() == Flavor::OpenMpi5 && ipv6 == Some(true);
    if !without_ipv4.is_empty() && snapshot.remotes().next().is_some() && !is_modelled {
        let summary = format!("there is no IPv4 address on {}", context.names(&without_ipv4));
        let unmodelled = "only an Open MPI built for IPv6 can start, and its choice of addresses is not modelled; `clustercheck trial` tells";
        let only_ipv4 = "this MPI's launcher speaks only IPv4, so its daemons cannot call home";
        let finding = match is_open_mpi && ipv6 != Some(false) {
            true => context.unknown(code, summary, &without_ipv4).effect(unmodelled),
            false => context.finding(Severity::Error, code, summary, &without_ipv4).effect(only_ipv4),
        };
        return Some(
            finding
                .seen_all(works_instead(context))
                .fix(Fix::advice("give the hosts IPv4 addresses, or use an Open MPI built with --enable-ipv6")),
        );
    }
    let (faults, is_fatal) = faults_of(context, Kind::NoNetwork);
    // Where a launcher finds no address to try, there is no dial to fail.
    let has_no_way = |from: Reached, to: Reached| {
        !context.model.ranks_resolve_own_name() && context.model.rank_addresses(from, to).is_empty()
    };
    let first = snapshot.workers().next()?;
    let is_cut_off = |host: &Reached| context.matters(Layer::Ranks) && has_no_way(first, *host);
    let mut cut_off: Vec<NodeId> = snapshot.workers().skip(1).filter(is_cut_off).map(|host| host.id).collect();
    if cut_off.len() > 1 && cut_off.len() + 1 == snapshot.workers().count() {
        let mut others = snapshot.workers().skip(1);
        let is_the_odd_one = others.next().zip(others.next()).is_some_and(|(second, third)| !has_no_way(second, third));
        cut_off = [first.id].into_iter().chain(cut_off.into_iter().filter(|_| !is_the_odd_one)).collect();
    }
    let homeless =
        context.calls.iter().filter(|call| call.home == Home::Addresses(Vec::new())).map(|call| call.parent.id);
    let untried = distinct(cut_off.into_iter().chain(homeless));
    let nodes = distinct(
        context.tested.blame(faults.iter().map(Fault::pair)).hosts().into_iter().chain(untried.iter().copied()),
    );
    let addresses = snapshot
        .all_reached()
        .map(|host| (host.id, list(&host.machine.addresses().map(|it| it.trunc().to_string()).collect::<Vec<_>>())));
    let summary = format!("no network that this MPI may use joins {} to the other hosts", context.names(&nodes));
    let advice =
        "put the hosts on one network, or route between theirs without NAT; and see that no interface list excludes it";
    (!nodes.is_empty()).then(|| {
        context
            .finding(Severity::Error, code, summary, &nodes)
            .seen_all(
                evidence(context, &faults)
                    .into_iter()
                    .chain(context.observations(addresses))
                    .chain(works_instead(context)),
            )
            .effect(symptom(context, &faults))
            .fix(Fix::advice(advice))
            .or_note(is_fatal || !untried.is_empty(), ON_FABRIC)
    })
}

fn translated(context: &Context) -> Option<Finding> {
    let (faults, is_fatal) = faults_of(context, Kind::Translated);
    let nodes = distinct(faults.iter().map(|fault| fault.from));
    faults.first()?;
    let finding = context
        .finding(
            Severity::Error,
            "iface.translated-address",
            format!("connections from {} pass through NAT", context.names(&nodes)),
            &nodes,
        )
        .seen_all(evidence(context, &faults))
        .effect("a rank does not recognise a peer that calls from another address, and the job hangs")
        .fix(
            Fix::advice(
                "exempt traffic between the hosts from NAT or masquerading; in containers, use the host's network",
            )
            .as_root()
            .on(context.hosts_of(&nodes)),
        );
    Some(finding.or_note(is_fatal, ON_FABRIC))
}

fn large_packets(context: &Context) -> Option<Finding> {
    let snapshot = context.snapshot;
    let stalled =
        distinct((0..snapshot.nodes.len()).filter(|&id| {
            snapshot.nodes[id].login.as_ref().and_then(|it| it.cause()) == Some(Cause::LargePacketsLost)
        }));
    let (faults, is_fatal) = faults_of(context, Kind::LargePackets);
    let all_stalled = stalled.len() > 1 && stalled.len() + 1 == snapshot.nodes.len();
    let blamed = context.tested.blame(faults.iter().map(Fault::pair)).hosts();
    let nodes = distinct(blamed.into_iter().chain(if all_stalled { vec![LAUNCH] } else { stalled.clone() }));
    let interface = match (faults.first(), stalled.first()) {
        (Some(fault), _) => snapshot.reached(fault.endpoint.node)?.machine.interface_with(fault.endpoint.address),
        (None, stalled) => {
            let address = snapshot.nodes[*stalled?].login.as_ref()?.address?.ip();
            context.launch()?.machine.outward().find(|it| it.addresses.iter().any(|own| own.contains(&address)))
        }
    };
    let smaller = interface.map(|it| {
        Fix::run(
            "or lower the MTU on every host",
            format!("ip link set {} mtu {}", quote(&it.name), if it.mtu > 1500 { 1500 } else { 1400 }),
        )
    });
    let finding = context
        .finding(
            Severity::Error,
            "iface.large-packets-lost",
            format!("small packets reach {}, but full-size ones vanish", context.names(&nodes)),
            &nodes,
        )
        .seen_all((!stalled.is_empty()).then(|| {
            format!(
                "ssh to {} connects and then stalls; a full-size packet to it is never acknowledged",
                context.names(&stalled)
            )
        }))
        .seen_all(
            evidence(context, &faults).into_iter().chain(interface.map(|it| format!("{} has MTU {}", it.name, it.mtu))),
        )
        .effect("ping works, but the job hangs at its first large message, and says nothing")
        .fix(
            Fix::advice(format!("have the switch ports of {} pass frames of that size", context.names(&nodes)))
                .as_root(),
        )
        .fixes(smaller.map(|fix| fix.as_root().tentative()));
    Some(finding.or_note(is_fatal || !stalled.is_empty(), ON_FABRIC))
}

fn partial_network(context: &Context) -> Option<Finding> {
    let workers = || context.snapshot.workers();
    let joining: HashSet<&IpNet> = context.networks.iter().flat_map(|network| &network.subnets).collect();
    let members = group(workers().flat_map(|host| {
        host.machine.addresses().filter(|it| it.addr().is_ipv4()).map(move |it| (it.trunc(), host.id))
    }));
    let count = workers().count();
    let is_partial =
        |(subnet, nodes): &(IpNet, Vec<NodeId>)| !joining.contains(subnet) && nodes.len() > 1 && nodes.len() < count;
    let (subnet, nodes) = members.into_iter().filter(is_partial).max_by_key(|(_, nodes)| nodes.len())?;
    let outside = distinct(workers().map(|host| host.id).filter(|node| nodes.binary_search(node).is_err()));
    let finding = context.finding(
        Severity::Note,
        "iface.partial-network",
        format!("{subnet} joins {}, but not {}", context.names(&nodes), context.names(&outside)),
        &outside,
    );
    Some(finding.or_note(false, "harmless, unless MPI is pinned to it"))
}

fn mtu_differs(context: &Context) -> Option<Finding> {
    let network = context.networks.first()?;
    let mtus =
        || network.interfaces(context.snapshot).map(|(node, interface)| (node, format!("MTU {}", interface.mtu)));
    let (_, nodes) = minority(mtus())?;
    let finding = context.finding(
        Severity::Note,
        "iface.mtu-differs",
        format!("the MTU differs on {}", context.names(&nodes)),
        &nodes,
    );
    Some(
        finding
            .seen_all(context.observations(mtus()))
            .or_note(false, "TCP agrees on the smaller one, and full-size packets did arrive"),
    )
}

fn fabric(context: &Context) -> Option<Finding> {
    let devices = list(&context.snapshot.workers().next().filter(|_| context.on_fabric)?.machine.fabric);
    let finding = Finding::new(
        Severity::Note,
        "iface.fabric-not-exercised",
        format!("the ranks would use the RDMA fabric ({devices}), which was not exercised"),
    );
    Some(finding.effect("every host has an active port; `clustercheck trial` sends real messages over it"))
}
