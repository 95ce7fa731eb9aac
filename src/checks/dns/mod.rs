//! Names: each from each host, and each host's own.

use std::collections::HashMap;
use std::net::IpAddr;

use super::context::{Context, Judged, distinct, examples, group};
use super::faults::Kind;
use crate::finding::{Finding, Fix, Severity};
use crate::mpi::{Failure, Family, Home, Layer, Remedy};
use crate::snapshot::{Cause, LAUNCH, Lookup, NodeId, Reached, short_name};
use crate::text::{count, quote};

mod identity;
mod servers;

pub fn judge(context: &Context) -> Vec<Judged> {
    let mut judged = Vec::from_iter(unresolvable(context));
    judged.extend(short_names(context));
    let same_machine = identity::same_machine(context);
    // Two names for one machine make its names look wrong too.
    let is_explained = same_machine.as_ref().is_some_and(|it| it.finding.severity == Severity::Error);
    judged.extend(same_machine.into_iter().chain(identity::same_name(context)));
    judged.extend(own_name(context).into_iter().chain(home_name(context)).chain(loopback(context)));
    judged.extend(disagreement(context).filter(|_| !is_explained));
    judged.extend(servers::slow(context).into_iter().chain(unchecked(context)));
    if judged.is_empty() {
        judged.extend(peers(context));
    }
    judged
}

pub fn describe(context: &Context) -> Result<String, String> {
    let hosts = || context.snapshot.all_reached().filter_map(|host| host.node.names.as_ref());
    let answered = hosts().filter(|names| names.lookups.values().any(|lookup| *lookup != Lookup::Unanswered)).count();
    match (context.snapshot.nodes.len(), answered) {
        (1, _) => Err("one machine needs no name server".to_owned()),
        (_, 0) if hosts().all(|names| names.lookups.is_empty()) => Err("no names to resolve".to_owned()),
        (_, 0) => Err("no host could be asked".to_owned()),
        _ => Ok(format!("{} on {}", count(hosts().map(|names| names.asked).sum(), "lookup"), count(answered, "host"))),
    }
}

/// The address that `host` ought to be known by.
fn true_address(context: &Context, host: Reached) -> Option<IpAddr> {
    context.snapshot.known_address(host).or_else(|| context.networks.first()?.addresses.get(&host.id).copied())
}

/// A command that makes `name` mean `host` on the hosts `on`. With `replace`, it first takes the name off other lines.
fn hosts_entry(context: &Context, name: &str, host: Reached, on: &[NodeId], replace: bool) -> Option<Fix> {
    let add = format!("echo {} >> /etc/hosts", quote(&format!("{} {name}", true_address(context, host)?)));
    let pattern = regex::escape(name).replace("\\-", "-");
    let remove = format!("sed -i -E {}", quote(&format!(r"s/\s{pattern}(\s|$)/\1/; /^[0-9a-f.:]+\s*$/d")));
    // sed would obey a slash or a line break in a name that a node gave itself.
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let command = if replace { format!("{remove} /etc/hosts && {add}") } else { add };
    is_plain.then(|| Fix::run("for good", command).as_root().on(context.hosts_of(on)))
}

/// One fix for each of a few hosts, or one for them all.
fn own_entries(context: &Context, hosts: &[Reached], replace: bool) -> Vec<Fix> {
    match hosts {
        [_] | [_, _] => {
            hosts.iter().filter_map(|&host| hosts_entry(context, host.name(), host, &[host.id], replace)).collect()
        }
        _ => {
            let example = hosts
                .first()
                .and_then(|&host| Some(format!(", as in `{} {}`", true_address(context, host)?, host.name())));
            vec![
                Fix::advice(format!(
                    "for good, map each host's name to its real address in its /etc/hosts{}",
                    example.unwrap_or_default()
                ))
                .as_root(),
            ]
        }
    }
}

fn ids(hosts: &[Reached]) -> Vec<NodeId> {
    hosts.iter().map(|host| host.id).collect()
}

fn unresolvable(context: &Context) -> Option<Judged> {
    let snapshot = context.snapshot;
    let nodes: Vec<NodeId> = (0..snapshot.nodes.len())
        .filter(|&id| snapshot.nodes[id].login.as_ref().and_then(|it| it.cause()) == Some(Cause::Unresolvable))
        .collect();
    let &first = nodes.first()?;
    let near =
        nodes.iter().filter_map(|&node| Some((context.name(node), snapshot.near_misses.get(context.name(node))?)));
    let mut fixes: Vec<Fix> = near
        .take(4)
        .map(|(name, near)| {
            Fix::advice(format!("did you mean `{near}`, not `{name}`? That name resolves, and is not listed"))
                .tentative()
        })
        .collect();
    if fixes.is_empty() {
        let entry = format!("echo {} >> /etc/hosts", quote(&format!("ADDRESS {}", context.name(first))));
        fixes = vec![
            Fix::advice("correct the name, or list the host's address in its place"),
            Fix::run("or give the name an address", entry).as_root().with_placeholder(),
        ];
    }
    let finding = context
        .finding(
            Severity::Error,
            "dns.unresolvable",
            format!("{} cannot resolve {}", context.name(LAUNCH), context.names(&nodes)),
            &nodes,
        )
        .seen_all(snapshot.nodes[first].login.iter().flat_map(|login| login.said().last().cloned()))
        .seen_all(servers::evidence(context, &[LAUNCH]))
        .effect(context.model.symptom(Failure::Login))
        .fixes(fixes);
    Some(super::ssh::unless_scheduled(context, finding).into())
}

fn short_names(context: &Context) -> Option<Judged> {
    let snapshot = context.snapshot;
    let by_short_name = group(
        snapshot
            .job
            .hosts
            .hosts
            .iter()
            .filter(|_| context.model.merges_short_names())
            .map(|it| (short_name(&it.name).to_lowercase(), &it.name)),
    );
    let is_other_machine = |names: &Vec<&String>| {
        let addresses: Vec<_> = names.iter().filter_map(|name| snapshot.nodes[LAUNCH].address_of(name)).collect();
        addresses.len() < 2 || addresses.iter().any(|address| *address != addresses[0])
    };
    let merged = by_short_name.into_iter().find(|(_, names)| names.len() > 1 && is_other_machine(names));
    let is_cut =
        |host: &Reached| host.node.short_name_login.is_some() && context.model.login_name(host.name()) != host.name();
    let cut: Vec<Reached> = snapshot.remotes().filter(is_cut).collect();
    let finding = match (merged, cut.first()) {
        (Some((short, names)), _) => Finding::new(
            Severity::Error,
            "dns.short-name",
            format!(
                "Open MPI cuts names at the first dot, and takes {} for one, `{short}`",
                count(names.len(), "host")
            ),
        )
        .on(names)
        .effect("mpirun rejects the hostfile, or silently uses only one of them"),
        (None, Some(first)) => context
            .finding(
                Severity::Error,
                "dns.short-name",
                format!(
                    "Open MPI logs in to `{}`, not `{}`, and only the full name works",
                    short_name(first.name()),
                    first.name()
                ),
                &ids(&cut),
            )
            .seen_all(first.node.short_name_login.iter().flat_map(|login| login.said().last().cloned()))
            .effect(context.model.symptom(Failure::Login)),
        (None, None) => return None,
    };
    Some(finding.cured_by(Remedy::FullNames))
}

fn lacks_ipv4(host: Reached, name: &str) -> bool {
    match host.node.lookup(name) {
        Some(Lookup::NotFound) => true,
        Some(found @ Lookup::Found { .. }) => {
            found.first().is_some_and(|it| it.is_ipv6()) && host.machine.addresses().any(|it| it.addr().is_ipv4())
        }
        Some(Lookup::Unanswered) | None => false,
    }
}

fn own_name(context: &Context) -> Option<Judged> {
    let (snapshot, launch) = (context.snapshot, context.launch()?);
    let code = "dns.self-unresolvable";
    let nothing = |name: &str| format!("`getent ahostsv4 {}` finds nothing", quote(name));
    if let Home::UnresolvableName(name) = context.model.home(launch) {
        let finding = context
            .finding(
                Severity::Error,
                code,
                format!("{} cannot resolve its own hostname, `{name}`", launch.name()),
                &[LAUNCH],
            )
            .seen(format!("on {}, {}", launch.name(), nothing(&name)))
            .effect("mpirun stops with \"unable to get local hostname\"")
            .fixes(hosts_entry(context, &name, launch, &ids(&snapshot.all_reached().collect::<Vec<_>>()), false));
        return Some(finding.cured_by(context.network_remedy()));
    }
    let hosts: Vec<Reached> = snapshot.workers().filter(|&host| lacks_ipv4(host, host.name())).collect();
    let Some(&first) = hosts.first() else {
        let hosts: Vec<Reached> = snapshot.workers().filter(|&host| lacks_ipv4(host, &host.machine.hostname)).collect();
        let finding = context
            .finding(
                Severity::Note,
                code,
                format!("the hostname of {} does not resolve there", context.names(&ids(&hosts))),
                &ids(&hosts),
            )
            .seen(format!("on {}, {}", hosts.first()?.name(), nothing(&hosts[0].machine.hostname)));
        return Some(finding.or_note(false, "harmless here, since the job goes by the names in the host list").into());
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
    Some(finding.or_note(is_fatal, "harmless under this MPI; MPICH with ch3 and Intel MPI before 2019 would stop with a \"business card\" error").cured_by(context.network_remedy()))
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

fn home_name(context: &Context) -> Option<Judged> {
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

fn loopback(context: &Context) -> Option<Judged> {
    let is_loopback =
        |host: Reached, name: &str| host.node.address_of(name).is_some_and(|address| address.is_loopback());
    // The hostfile's own `localhost` has a finding of its own.
    let is_literal = |name: &str| name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok();
    if let Some((name, parent, nodes)) =
        callers(context, is_loopback).filter(|(name, parent, _)| !(is_literal(name) && *name == parent.name()))
    {
        let hostname = &parent.machine.hostname;
        let (seen, culprits, fix) = match is_literal(name) {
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

fn disagreement(context: &Context) -> Option<Judged> {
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

fn unchecked(context: &Context) -> Option<Judged> {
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

fn peers(context: &Context) -> Option<Judged> {
    let failures = context.snapshot.remotes().filter_map(|host| {
        let names =
            host.node.names.iter().flat_map(|names| &names.lookups).filter(|(_, lookup)| **lookup == Lookup::NotFound);
        let names = crate::hosts::fold(
            names.map(|(name, _)| name).filter(|&name| context.snapshot.nodes[LAUNCH].address_of(name).is_some()),
        );
        (!names.is_empty()).then(|| (host.id, format!("cannot resolve {}", crate::text::shorten(&names, 100))))
    });
    let failures: Vec<(NodeId, String)> = failures.collect();
    let nodes = distinct(failures.iter().map(|(node, _)| *node));
    (!nodes.is_empty()).then(|| {
        context
            .finding(
                Severity::Note,
                "dns.peer-unresolvable",
                format!("{} cannot resolve every other host", context.names(&nodes)),
                &nodes,
            )
            .seen_all(context.observations(failures))
            .or_note(false, "harmless here, since this MPI does not make those lookups")
            .into()
    })
}
