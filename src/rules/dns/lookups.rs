//! The lookups that daemons and ranks make once they have started.

use std::collections::HashMap;
use std::collections::HashSet;
use std::net::IpAddr;

use super::entries::{hosts_entry, is_localhost, own_entries, own_name_of, true_address};
use super::{ids, servers};
use crate::base::text::quote;
use crate::facts::{LAUNCH, Lookup, NodeId, Probe, ReachedHost};
use crate::job::Severity;
use crate::launch::{Failure, Home, Layer};
use crate::rules::faults::Kind;
use crate::rules::finding::Finding;
use crate::rules::grouping::{distinct, examples, group};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::DnsSelfUnresolvable], own_name).needs(&[Probe::Names, Probe::Components, Probe::Connections]),
    Rule::one(&[Code::DnsHeadUnresolvable], home_name).needs(&[Probe::Names, Probe::Components, Probe::Connections]),
    Rule::one(&[Code::DnsLoopback], loopback).needs(&[Probe::Names, Probe::Components, Probe::Connections]),
    // Two names for one machine make its names look wrong too.
    Rule::one(&[Code::DnsDisagree], disagreement)
        .needs(&[Probe::Names, Probe::Components, Probe::Connections])
        .explained_by(&[Code::DnsSameMachine]),
    Rule::one(&[Code::DnsUnchecked], unchecked).needs(&[Probe::Names, Probe::Components, Probe::Connections]),
    Rule::one(&[Code::DnsPeerUnresolvable], peers).needs(&[Probe::Names]).only_alone(),
];

fn lacks_ipv4(host: ReachedHost, name: &str) -> bool {
    match host.node.lookup(name) {
        Some(Lookup::NotFound) => true,
        Some(found @ Lookup::Found { .. }) => {
            found.first().is_some_and(|it| it.is_ipv6()) && host.machine.addresses().any(|it| it.addr().is_ipv4())
        }
        Some(Lookup::Unanswered) | None => false,
    }
}

/// The hosts whose own name is bad, and whether their ranks resolve it. If only some do, it is those.
fn with_bad_name<'a>(
    cluster: &Cluster<'a>,
    is_bad: impl Fn(ReachedHost, &str) -> bool,
) -> (Vec<ReachedHost<'a>>, bool) {
    let hosts = cluster.snapshot.workers().filter(|&host| is_bad(host, own_name_of(cluster, host)));
    let (resolving, others): (Vec<_>, Vec<_>) = hosts.partition(|&host| cluster.plan.launch.own_name(host).is_some());
    if resolving.is_empty() { (others, false) } else { (resolving, true) }
}

fn own_name(cluster: &Cluster) -> Option<Finding> {
    let (snapshot, launch) = (cluster.snapshot, cluster.launch()?);
    let code = Code::DnsSelfUnresolvable;
    let nothing = |name: &str| format!("`getent ahostsv4 {}` finds nothing", quote(name));
    let name = &launch.machine.hostname;
    let logs_in = snapshot.nodes.len() > 1 && cluster.plan.startup.logins.are_made;
    let is_incurable = logs_in
        && cluster.plan.startup.logins.resolve_own_hostname
        && launch.node.lookup(name) == Some(&Lookup::NotFound);
    if is_incurable || matches!(cluster.plan.home(launch), Some(Home::UnresolvableName(_))) {
        let finding = cluster
            .finding(
                Severity::Error,
                code,
                format!("{} cannot resolve its own hostname, `{name}`", launch.name()),
                &[LAUNCH],
            )
            .seen(format!("on {}, {}", launch.name(), nothing(name)))
            .effect("mpirun stops with \"unable to get local hostname\"")
            .fixes(hosts_entry(cluster, name, launch, &ids(&snapshot.all_reached().collect::<Vec<_>>()), false));
        return Some(finding.cured_by(cluster.network_remedy().filter(|_| !is_incurable)));
    }
    let (hosts, is_resolved) = with_bad_name(cluster, lacks_ipv4);
    let Some(&first) = hosts.first() else {
        let called = HashSet::<&str>::from_iter(cluster.plan.calls.iter().filter_map(|call| match &call.home {
            Home::Name(name) => Some(&**name),
            _ => None,
        }));
        let is_harmless =
            |host: &ReachedHost| lacks_ipv4(*host, &host.machine.hostname) && !called.contains(&*host.machine.hostname);
        let hosts: Vec<ReachedHost> = snapshot.workers().filter(is_harmless).collect();
        let finding = cluster
            .finding(
                Severity::Note,
                code,
                naming!(cluster.names(&ids(&hosts)), "the hostname of {hosts} does not resolve there"),
                &ids(&hosts),
            )
            .seen(format!("on {}, {}", hosts.first()?.name(), nothing(&hosts[0].machine.hostname)));
        return Some(finding.into_note("harmless here, since the job goes by the names in the host list"));
    };
    let others = snapshot.nodes[LAUNCH]
        .address_of(own_name_of(cluster, first))
        .map(|it| format!("; {} says {it}", launch.name()));
    let needs_address = cluster.is_multi_host() || cluster.plan.traffic.needs_address_alone;
    let is_fatal = is_resolved && cluster.matters(Layer::Ranks) && needs_address;
    let own = if hosts.len() == 1 { "its own hostname" } else { "their own hostnames" };
    let finding = cluster
        .finding(
            Severity::Error,
            code,
            naming!(cluster.names(&ids(&hosts)), "{hosts} cannot resolve {own}"),
            &ids(&hosts),
        )
        .seen(format!("on {}, {}{}", first.name(), nothing(own_name_of(cluster, first)), others.unwrap_or_default()))
        .seen_all(servers::evidence(cluster, &ids(&hosts)))
        .effect(cluster.plan.symptom(Failure::OwnName))
        .fixes(own_entries(cluster, &hosts, false));
    let harmless = "harmless for this job; some programs stop when they cannot resolve it";
    Some(finding.or_note(is_fatal, harmless).cured_by(cluster.network_remedy()))
}

/// The name that each daemon must resolve to call home, as (name, parent), with the daemons that `fails` picks.
fn callers<'a>(
    cluster: &'a Cluster,
    fails: impl Fn(ReachedHost, &str) -> bool,
) -> Option<(&'a str, ReachedHost<'a>, Vec<NodeId>)> {
    let named = cluster
        .plan
        .calls
        .iter()
        .filter_map(|call| if let Home::Name(name) = &call.home { Some((call, name)) } else { None });
    let failing: Vec<_> = named.filter(|(call, name)| fails(call.child, name)).collect();
    let (first, name) = failing.first()?;
    Some((name, first.parent, failing.iter().map(|(call, _)| call.child.id).collect()))
}

/// When every daemon has the same trouble with a name, the fault is with the host that hands the name out.
fn at_fault(cluster: &Cluster, callers: &[NodeId], parent: ReachedHost) -> Vec<NodeId> {
    let all = cluster.plan.calls.iter().filter(|call| call.parent.id == parent.id).count();
    if callers.len() > 1 && callers.len() >= all { vec![parent.id] } else { callers.to_vec() }
}

fn home_name(cluster: &Cluster) -> Option<Finding> {
    let (name, parent, nodes) = callers(cluster, lacks_ipv4)?;
    let finding = cluster
        .finding(
            Severity::Error,
            Code::DnsHeadUnresolvable,
            naming!(
                cluster.names(&nodes),
                "{hosts} cannot resolve `{name}`, the name of the host that it must connect to"
            ),
            &at_fault(cluster, &nodes, parent),
        )
        .seen(format!("on {}, `getent ahostsv4 {}` finds nothing", cluster.name(nodes[0]), quote(name)))
        .seen_all(servers::evidence(cluster, &nodes))
        .effect(format!("{}, although no firewall is involved", cluster.plan.symptom(Failure::CallHome)))
        .fixes(hosts_entry(cluster, name, parent, &nodes, false));
    Some(finding.cured_by(cluster.network_remedy()))
}

fn loopback(cluster: &Cluster) -> Option<Finding> {
    let is_loopback =
        |host: ReachedHost, name: &str| host.node.address_of(name).is_some_and(|address| address.is_loopback());
    // The hostfile's own `localhost` has a finding of its own.
    let is_literal = |name: &str| is_localhost(name) || name.parse::<IpAddr>().is_ok();
    let is_listed_so =
        |name: &str, parent: ReachedHost| is_literal(name) && name == parent.name() && !parent.node.listed.is_empty();
    if let Some((name, parent, nodes)) =
        callers(cluster, is_loopback).filter(|&(name, parent, _)| !is_listed_so(name, parent))
    {
        let hostname = &parent.machine.hostname;
        let (seen, culprits, fix) = match is_literal(name) {
            true if is_localhost(hostname) => (
                format!(
                    "the hostname of {} is `{hostname}`, and the launcher tells the other hosts \
                     to connect to that name",
                    parent.name()
                ),
                vec![parent.id],
                hosts_entry(cluster, hostname, parent, &[parent.id], true),
            ),
            true => (
                format!(
                    "on {}, `{hostname}` is on the line of `{name}` in /etc/hosts, so the launcher gives that \
                     name to the other hosts",
                    parent.name()
                ),
                vec![parent.id],
                hosts_entry(cluster, hostname, parent, &[parent.id], true),
            ),
            false => (
                format!("on {}, `{name}` is a loopback address", cluster.names(&nodes)),
                nodes.clone(),
                hosts_entry(cluster, name, parent, &nodes, true),
            ),
        };
        let finding = cluster
            .finding(
                Severity::Error,
                Code::DnsLoopback,
                naming!(
                    cluster.names(&nodes),
                    "{hosts} would connect to the loopback address, that is to themselves, instead of to {}",
                    parent.name()
                ),
                &culprits,
            )
            .seen(seen)
            .effect(format!("{}, although no firewall is involved", cluster.plan.symptom(Failure::CallHome)))
            .fixes(fix);
        return Some(finding.cured_by(cluster.network_remedy()));
    }
    let (hosts, _) = with_bad_name(cluster, |host, name| !is_literal(name) && is_loopback(host, name));
    let &first = hosts.first().filter(|_| cluster.is_multi_host())?;
    let name = own_name_of(cluster, first);
    let is_fatal = cluster.faults.iter().any(|it| it.layer == Layer::Ranks && it.endpoint.address.is_loopback())
        && cluster.matters(Layer::Ranks);
    let own = if hosts.len() == 1 { "resolves its own hostname" } else { "resolve their own hostnames" };
    let finding = cluster
        .finding(
            Severity::Error,
            Code::DnsLoopback,
            naming!(cluster.names(&ids(&hosts)), "{hosts} {own} to loopback"),
            &ids(&hosts),
        )
        .seen(format!("on {}, `{name}` is {}", first.name(), first.node.address_of(name)?))
        .effect(format!(
            "ranks publish that address, so their peers connect to themselves: {}",
            cluster.plan.symptom(Failure::RankConnection)
        ))
        .fixes(own_entries(cluster, &hosts, true));
    Some(
        finding
            .or_note(
                is_fatal,
                "harmless with these settings. With others, Gloo and some MPIs give that address to the other hosts",
            )
            .cured_by(cluster.network_remedy()),
    )
}

fn disagreement(cluster: &Cluster) -> Option<Finding> {
    let snapshot = cluster.snapshot;
    let faults = cluster
        .faults
        .iter()
        .filter(|it| it.kind == Kind::WrongName && !it.endpoint.address.is_loopback() && cluster.matters(it.layer));
    // Whose lookup it was: a daemon resolves its parent's name, and a rank its own host's.
    let fatal = faults.map(|fault| {
        (
            if fault.layer == Layer::Daemons { fault.from } else { fault.endpoint.node },
            fault.endpoint.node,
            fault.endpoint.address,
        )
    });
    let mut wrong: Vec<(NodeId, NodeId, IpAddr)> = fatal.collect();
    let is_fatal = !wrong.is_empty();
    if !is_fatal {
        let by_name: HashMap<&str, ReachedHost> = snapshot.all_reached().map(|host| (host.name(), host)).collect();
        for host in snapshot.remotes() {
            for (name, lookup) in host.node.names.seen().into_iter().flat_map(|names| &names.lookups) {
                let (Some(named), Some(address)) = (by_name.get(name.as_str()), lookup.first()) else { continue };
                let is_wrong = !named.machine.owns(address) && snapshot.nodes[LAUNCH].address_of(name) != Some(address);
                wrong.extend(is_wrong.then_some((host.id, named.id, address)));
            }
        }
    }
    let &(_, named, _) = wrong.first()?;
    let (named, askers) = (snapshot.reached(named)?, distinct(wrong.iter().map(|&(asker, ..)| asker)));
    let lines = group(wrong.iter().map(|&(asker, named, address)| ((named, address), asker)));
    let seen = lines.into_iter().map(|((named, address), askers)| {
        let truth =
            snapshot.reached(named).and_then(|host| true_address(cluster, host)).map(|it| format!("; it is at {it}"));
        format!(
            "on {}, `{}` is {address}{}",
            cluster.names(&distinct(askers)),
            cluster.name(named),
            truth.unwrap_or_default()
        )
    });
    let failure = if askers.contains(&named.id) { Failure::RankConnection } else { Failure::CallHome };
    let own_askers = distinct(wrong.iter().filter(|it| it.1 == named.id).map(|it| it.0));
    let finding = cluster
        .finding(
            Severity::Error,
            Code::DnsDisagree,
            naming!(cluster.names(&askers), "{hosts} would find {} at an address that it does not have", named.name()),
            &at_fault(cluster, &askers, named),
        )
        .seen_all(examples(seen).into_iter().chain(servers::evidence(cluster, &askers)))
        .effect(cluster.plan.symptom(failure))
        .fixes(hosts_entry(cluster, named.name(), named, &own_askers, true));
    Some(
        finding
            .or_note(is_fatal, "harmless here, since this job does not make that lookup")
            .cured_by(cluster.network_remedy()),
    )
}

fn unchecked(cluster: &Cluster) -> Option<Finding> {
    let is_unanswered = |host: ReachedHost, name: &str| host.node.lookup(name) == Some(&Lookup::Unanswered);
    let for_ranks = cluster.is_multi_host() && cluster.matters(Layer::Ranks);
    let is_unsure =
        |host: ReachedHost| cluster.plan.launch.own_name(host).is_some_and(|name| is_unanswered(host, name));
    let own = cluster.snapshot.workers().filter(|&host| for_ranks && is_unsure(host)).map(|host| host.id);
    let nodes = distinct(own.chain(callers(cluster, is_unanswered).into_iter().flat_map(|(.., nodes)| nodes)));
    (!nodes.is_empty()).then(|| {
        cluster
            .unknown(
                Code::DnsUnchecked,
                naming!(cluster.names(&nodes), "names that this job needs could not be looked up on {hosts}"),
                &nodes,
            )
            .seen("`getent` is missing there, or did not finish")
            .seen_all(servers::evidence(cluster, &nodes))
            .effect("the job starts only if those names resolve")
            .cured_by(cluster.network_remedy())
    })
}

fn peers(cluster: &Cluster) -> Option<Finding> {
    let failures = cluster.snapshot.remotes().filter_map(|host| {
        let names = host
            .node
            .names
            .seen()
            .into_iter()
            .flat_map(|names| &names.lookups)
            .filter(|(_, lookup)| **lookup == Lookup::NotFound);
        let names = crate::job::hosts::fold(
            names.map(|(name, _)| name).filter(|&name| cluster.snapshot.nodes[LAUNCH].address_of(name).is_some()),
        );
        (!names.is_empty()).then(|| (host.id, format!("cannot resolve {}", crate::base::text::shorten(&names, 100))))
    });
    let summary = |hosts: &str| naming!(hosts, "{hosts} cannot resolve every other host");
    let finding = cluster.about(Severity::Note, Code::DnsPeerUnresolvable, summary, failures)?;
    Some(finding.into_note("harmless here, since this job does not make those lookups"))
}
