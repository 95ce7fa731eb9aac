//! The lookups that daemons and ranks make once they have started.

use std::collections::HashMap;
use std::net::IpAddr;

use super::entries::{hosts_entry, is_localhost, own_entries, true_address};
use super::{ids, servers};
use crate::checks::context::{Context, Judged, distinct, examples, group};
use crate::checks::faults::Kind;
use crate::finding::Severity;
use crate::mpi::{Failure, Family, Home, Layer};
use crate::snapshot::{LAUNCH, Lookup, NodeId, Reached};
use crate::text::quote;

fn lacks_ipv4(host: Reached, name: &str) -> bool {
    match host.node.lookup(name) {
        Some(Lookup::NotFound) => true,
        Some(found @ Lookup::Found { .. }) => {
            found.first().is_some_and(|it| it.is_ipv6()) && host.machine.addresses().any(|it| it.addr().is_ipv4())
        }
        Some(Lookup::Unanswered) | None => false,
    }
}

pub fn own_name(context: &Context) -> Option<Judged> {
    let (snapshot, launch) = (context.snapshot, context.launch()?);
    let code = "dns.self-unresolvable";
    let nothing = |name: &str| format!("`getent ahostsv4 {}` finds nothing", quote(name));
    let name = &launch.machine.hostname;
    let logs_in = snapshot.nodes.len() > 1 && !snapshot.job.is_scheduler_launched();
    let is_incurable =
        logs_in && context.model.needs().own_hostname && launch.node.lookup(name) == Some(&Lookup::NotFound);
    if is_incurable || matches!(context.model.home(launch), Home::UnresolvableName(_)) {
        let finding = context
            .finding(
                Severity::Error,
                code,
                format!("{} cannot resolve its own hostname, `{name}`", launch.name()),
                &[LAUNCH],
            )
            .seen(format!("on {}, {}", launch.name(), nothing(name)))
            .effect("mpirun stops with \"unable to get local hostname\"")
            .fixes(hosts_entry(context, name, launch, &ids(&snapshot.all_reached().collect::<Vec<_>>()), false));
        return Some(finding.cured_by(context.network_remedy().filter(|_| !is_incurable)));
    }
    let hosts: Vec<Reached> = snapshot.workers().filter(|&host| lacks_ipv4(host, host.name())).collect();
    let Some(&first) = hosts.first() else {
        let is_called =
            |name: &str| context.calls.iter().any(|call| matches!(&call.home, Home::Name(it) if it == name));
        let is_harmless =
            |host: &Reached| lacks_ipv4(*host, &host.machine.hostname) && !is_called(&host.machine.hostname);
        let hosts: Vec<Reached> = snapshot.workers().filter(is_harmless).collect();
        let finding = context
            .finding(
                Severity::Note,
                code,
                format!("the hostname of {} does not resolve there", context.names(&ids(&hosts))),
                &ids(&hosts),
            )
            .seen(format!("on {}, {}", hosts.first()?.name(), nothing(&hosts[0].machine.hostname)));
        return Some(finding.into_note("harmless here, since the job goes by the names in the host list").into());
    };
    let others = snapshot.nodes[LAUNCH].address_of(first.name()).map(|it| format!("; {} says {it}", launch.name()));
    // Intel MPI needs no address while all ranks share memory.
    let needs_address = context.is_multi_host() || context.model.flavor().family() == Family::Mpich;
    let is_fatal = context.model.ranks_resolve_own_name() && context.matters(Layer::Ranks) && needs_address;
    let own = if hosts.len() == 1 { "its own name" } else { "their own names" };
    let finding = context
        .finding(Severity::Error, code, format!("{} cannot resolve {own}", context.names(&ids(&hosts))), &ids(&hosts))
        .seen(format!("on {}, {}{}", first.name(), nothing(first.name()), others.unwrap_or_default()))
        .seen_all(servers::evidence(context, &ids(&hosts)))
        .effect(context.model.symptom(Failure::OwnName))
        .fixes(own_entries(context, &hosts, false));
    let harmless =
        "harmless under this MPI; MPICH with ch3 and Intel MPI before 2019 would stop with a \"business card\" error";
    Some(finding.or_note(is_fatal, harmless).cured_by(context.network_remedy()))
}

/// The name that each daemon must resolve to call home, as (name, parent), with the daemons that `fails` picks.
fn callers<'a>(
    context: &'a Context,
    fails: impl Fn(Reached, &str) -> bool,
) -> Option<(&'a str, Reached<'a>, Vec<NodeId>)> {
    let named = context
        .calls
        .iter()
        .filter_map(|call| if let Home::Name(name) = &call.home { Some((call, name)) } else { None });
    let failing: Vec<_> = named.filter(|(call, name)| fails(call.child, name)).collect();
    let (first, name) = failing.first()?;
    Some((name, first.parent, failing.iter().map(|(call, _)| call.child.id).collect()))
}

/// When every daemon has the same trouble with a name, the fault is with the host that hands the name out.
fn at_fault(context: &Context, callers: &[NodeId], parent: Reached) -> Vec<NodeId> {
    let all = context.calls.iter().filter(|call| call.parent.id == parent.id).count();
    if callers.len() > 1 && callers.len() >= all { vec![parent.id] } else { callers.to_vec() }
}

pub fn home_name(context: &Context) -> Option<Judged> {
    let (name, parent, nodes) = callers(context, lacks_ipv4)?;
    let finding = context
        .finding(
            Severity::Error,
            "dns.head-unresolvable",
            format!("{} cannot resolve `{name}`, the name to call home to", context.names(&nodes)),
            &at_fault(context, &nodes, parent),
        )
        .seen(format!("on {}, `getent ahostsv4 {}` finds nothing", context.name(nodes[0]), quote(name)))
        .seen_all(servers::evidence(context, &nodes))
        .effect(format!("{}, although no firewall is involved", context.model.symptom(Failure::CallHome)))
        .fixes(hosts_entry(context, name, parent, &nodes, false));
    Some(finding.cured_by(context.network_remedy()))
}

pub fn loopback(context: &Context) -> Option<Judged> {
    let is_loopback =
        |host: Reached, name: &str| host.node.address_of(name).is_some_and(|address| address.is_loopback());
    // The hostfile's own `localhost` has a finding of its own.
    let is_literal = |name: &str| is_localhost(name) || name.parse::<IpAddr>().is_ok();
    let is_listed_so =
        |name: &str, parent: Reached| is_literal(name) && name == parent.name() && !parent.node.listed.is_empty();
    if let Some((name, parent, nodes)) =
        callers(context, is_loopback).filter(|&(name, parent, _)| !is_listed_so(name, parent))
    {
        let hostname = &parent.machine.hostname;
        let (seen, culprits, fix) = match is_literal(name) {
            true if is_localhost(hostname) => (
                format!("the hostname of {} is `{hostname}`, and the launcher hands out that name", parent.name()),
                vec![parent.id],
                hosts_entry(context, hostname, parent, &[parent.id], true),
            ),
            true => (
                format!(
                    "on {}, `{hostname}` is on the line of `{name}` in /etc/hosts, so the launcher hands out that name",
                    parent.name()
                ),
                vec![parent.id],
                hosts_entry(context, hostname, parent, &[parent.id], true),
            ),
            false => (
                format!("on {}, `{name}` is a loopback address", context.names(&nodes)),
                nodes.clone(),
                hosts_entry(context, name, parent, &nodes, true),
            ),
        };
        let finding = context
            .finding(
                Severity::Error,
                "dns.loopback",
                format!("{} would call loopback instead of {}", context.names(&nodes), parent.name()),
                &culprits,
            )
            .seen(seen)
            .effect(format!("{}, although no firewall is involved", context.model.symptom(Failure::CallHome)))
            .fixes(fix);
        return Some(finding.cured_by(context.network_remedy()));
    }
    let hosts: Vec<Reached> =
        context.snapshot.workers().filter(|&host| !is_literal(host.name()) && is_loopback(host, host.name())).collect();
    let first = hosts.first().filter(|_| context.is_multi_host())?;
    let is_fatal = context.faults.iter().any(|it| it.layer == Layer::Ranks && it.endpoint.address.is_loopback())
        && context.matters(Layer::Ranks);
    let own = if hosts.len() == 1 { "resolves its own name" } else { "resolve their own names" };
    let finding = context
        .finding(
            Severity::Error,
            "dns.loopback",
            format!("{} {own} to loopback", context.names(&ids(&hosts))),
            &ids(&hosts),
        )
        .seen(format!("on {0}, `{0}` is {1}", first.name(), first.node.address_of(first.name())?))
        .effect(format!(
            "ranks publish that address, so their peers dial themselves: {}",
            context.model.symptom(Failure::RankConnection)
        ))
        .fixes(own_entries(context, &hosts, true));
    Some(
        finding
            .or_note(is_fatal, "harmless under this MPI; under MPICH with ch3 the ranks would dial themselves")
            .cured_by(context.network_remedy()),
    )
}

pub fn disagreement(context: &Context) -> Option<Judged> {
    let snapshot = context.snapshot;
    let faults = context
        .faults
        .iter()
        .filter(|it| it.kind == Kind::WrongName && !it.endpoint.address.is_loopback() && context.matters(it.layer));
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
        let by_name: HashMap<&str, Reached> = snapshot.all_reached().map(|host| (host.name(), host)).collect();
        for host in snapshot.remotes() {
            for (name, lookup) in host.node.names.iter().flat_map(|names| &names.lookups) {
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
            snapshot.reached(named).and_then(|host| true_address(context, host)).map(|it| format!("; it is at {it}"));
        format!(
            "on {}, `{}` is {address}{}",
            context.names(&distinct(askers)),
            context.name(named),
            truth.unwrap_or_default()
        )
    });
    let failure = if askers.contains(&named.id) { Failure::RankConnection } else { Failure::CallHome };
    let own_askers = distinct(wrong.iter().filter(|it| it.1 == named.id).map(|it| it.0));
    let finding = context
        .finding(
            Severity::Error,
            "dns.disagree",
            format!("{} would find {} at an address that it does not have", context.names(&askers), named.name()),
            &at_fault(context, &askers, named),
        )
        .seen_all(examples(seen).into_iter().chain(servers::evidence(context, &askers)))
        .effect(context.model.symptom(failure))
        .fixes(hosts_entry(context, named.name(), named, &own_askers, true));
    Some(
        finding
            .or_note(is_fatal, "harmless here, since this MPI does not make that lookup")
            .cured_by(context.network_remedy()),
    )
}

pub fn unchecked(context: &Context) -> Option<Judged> {
    let is_unanswered = |host: Reached, name: &str| host.node.lookup(name) == Some(&Lookup::Unanswered);
    let for_ranks = context.model.ranks_resolve_own_name() && context.is_multi_host() && context.matters(Layer::Ranks);
    let own =
        context.snapshot.workers().filter(|&host| for_ranks && is_unanswered(host, host.name())).map(|host| host.id);
    let nodes = distinct(own.chain(callers(context, is_unanswered).into_iter().flat_map(|(.., nodes)| nodes)));
    (!nodes.is_empty()).then(|| {
        context
            .unknown(
                "dns.unchecked",
                format!("names that this MPI needs could not be looked up on {}", context.names(&nodes)),
                &nodes,
            )
            .seen("`getent` is missing there, or did not finish")
            .seen_all(servers::evidence(context, &nodes))
            .effect("the job starts only if those names resolve")
            .cured_by(context.network_remedy())
    })
}

pub fn peers(context: &Context) -> Option<Judged> {
    let failures = context.snapshot.remotes().filter_map(|host| {
        let names =
            host.node.names.iter().flat_map(|names| &names.lookups).filter(|(_, lookup)| **lookup == Lookup::NotFound);
        let names = crate::hosts::fold(
            names.map(|(name, _)| name).filter(|&name| context.snapshot.nodes[LAUNCH].address_of(name).is_some()),
        );
        (!names.is_empty()).then(|| (host.id, format!("cannot resolve {}", crate::text::shorten(&names, 100))))
    });
    let summary = |hosts: &str| format!("{hosts} cannot resolve every other host");
    let finding = context.about(Severity::Note, "dns.peer-unresolvable", summary, failures)?;
    Some(finding.into_note("harmless here, since this MPI does not make those lookups").into())
}
