//! Whether the launcher would read the host list as we did.

use std::collections::HashSet;

use super::faults::Kind;
use crate::base::text::{count, operand, quote, shorten};
use crate::facts::{LAUNCH, Probe};
use crate::job::hosts::{Host, HostList, Source, fold, host_key};
use crate::job::{Job, Severity};
use crate::launch::{Home, Launch};
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::many(&[Code::HostfileSyntax, Code::HostfileRejected, Code::HostfileMisread], written),
    Rule::one(&[Code::HostfileLocalhost], localhost).needs(&[Probe::Names, Probe::Connections]),
    Rule::one(&[Code::HostfileOutsideAllocation], outside_allocation),
];

fn written(cluster: &Cluster) -> Vec<Finding> {
    judge_host_list(&cluster.snapshot.job)
}

/// What can be said without contacting any host.
pub fn judge_host_list(job: &Job) -> Vec<Finding> {
    unreadable(&job.hosts).into_iter().chain(objections(job)).chain(zero_count(job)).collect()
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let list = &cluster.snapshot.job.hosts;
    let names = shorten(&fold(list.hosts.iter().map(|host| cluster.snapshot.job.shown_name(host))), 200);
    Ok(match list.source {
        Source::ThisMachine => format!("{names}, this machine alone"),
        Source::Allocation(_) => format!("{names}, from the allocation"),
        Source::File { .. } | Source::Argument => names,
    })
}

fn unreadable(list: &HostList) -> Option<Finding> {
    let lines: HashSet<usize> = list.unreadable.iter().map(|span| span.line).collect();
    (!lines.is_empty()).then(|| {
        Finding::new(
            Severity::Error,
            Code::HostfileSyntax,
            format!("{} of the hostfile cannot be read", count(lines.len(), "line")),
        )
        .at(list.unreadable.iter().cloned())
        .effect("mpirun rejects the file, or launches on other hosts than were meant")
        .fix(Fix::advice(
            "put one host on each line, as `name`, `name slots=4` (Open MPI) or `name:4` (MPICH, Intel MPI)",
        ))
    })
}

fn objections(job: &Job) -> Option<Finding> {
    // With no launcher in sight, a file in one dialect is not blamed for not being in the other.
    let (dialect, title) = (Launch::of(job).startup().dialect?, &job.mpi.as_ref()?.title);
    let (fatal, misread): (Vec<_>, Vec<_>) = job.hosts.objections(dialect).into_iter().partition(|it| it.fatal);
    let (severity, code, verb, effect, objections) = match (fatal.is_empty(), misread.is_empty()) {
        (true, true) => return None,
        (true, false) => (
            Severity::Warning,
            Code::HostfileMisread,
            "would misread",
            "the job starts with other hosts or slots than were meant",
            misread,
        ),
        (false, _) => (
            Severity::Error,
            Code::HostfileRejected,
            "would reject",
            "mpirun stops before it starts any rank",
            fatal.into_iter().chain(misread).collect(),
        ),
    };

    let path = operand(job.hosts.path().unwrap_or("HOSTFILE"));
    let copy = format!("{path}.fixed");
    let rewrite = Fix::run(
        "write the same hosts in the form that this launcher reads, and launch with that file",
        format!("clustercheck {} --dry-run --write-hostfile {}", quote(&path), quote(&copy)),
    );
    let finding = Finding::new(severity, code, format!("{title} {verb} this hostfile"))
        .at(objections.into_iter().map(|objection| objection.span))
        .effect(effect)
        .fix(if job.hosts.path().is_some() { rewrite } else { rewrite.with_placeholder() });
    Some(finding)
}

/// MPICH divides by each count, unless `-ppn` replaces them.
fn zero_count(job: &Job) -> Option<Finding> {
    Launch::of(job).startup().divides_by_counts.then_some(())?;
    let empty: Vec<&Host> = job.hosts.hosts.iter().filter(|host| host.slots == Some(0)).collect();
    let (severity, code, effect) = match job.has_launch_line() {
        true => (Severity::Error, Code::HostfileRejected, "mpirun dies of a floating point exception"),
        false => {
            (Severity::Warning, Code::HostfileMisread, "without `-ppn`, mpirun dies of a floating point exception")
        }
    };
    let finding = Finding::new(severity, code, "MPICH cannot take a count of 0").at(job.hosts.spans_of(&empty));
    (!empty.is_empty()).then(|| finding.effect(effect).fix(Fix::advice("leave such hosts out")))
}

fn localhost(cluster: &Cluster) -> Option<Finding> {
    let launch = cluster.launch()?;
    let is_loopback = super::dns::is_localhost(launch.name())
        || launch.name().parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback());
    let is_listed_so = is_loopback && !launch.node.listed.is_empty();
    let is_called = cluster.plan.calls.iter().any(|call| call.home == Home::Name(launch.name().to_owned()));
    let is_published =
        cluster.faults.iter().any(|fault| fault.kind == Kind::WrongName && fault.endpoint.node == LAUNCH);
    (is_listed_so && (is_called || is_published)).then(|| {
        cluster
            .finding(
                Severity::Error,
                Code::HostfileLocalhost,
                format!("`{}` is listed beside other hosts", launch.name()),
                &[LAUNCH],
            )
            .seen(format!(
                "the launcher tells the other hosts to connect to `{}`, so each of them connects to itself",
                launch.name()
            ))
            .effect(cluster.plan.symptom(crate::launch::Failure::CallHome))
            .fix(Fix::advice(match super::dns::is_localhost(&launch.machine.hostname) {
                true => "to fix this permanently, write the name or address by which the other hosts know this one"
                    .to_owned(),
                false => format!("to fix this permanently, write `{}` in its place", launch.machine.hostname),
            }))
            .cured_by(cluster.network_remedy())
    })
}

fn outside_allocation(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let allocation = job.allocation.as_ref().filter(|_| !cluster.plan.startup.logins.are_made)?;
    let allocated: HashSet<String> = allocation.hosts.iter().map(|host| host_key(&host.name)).collect();
    let nodes = &cluster.snapshot.nodes;
    let is_outside = |id: &usize| {
        let hostname = nodes[*id].machine.as_ref().map(|machine| host_key(&machine.hostname));
        !allocated.contains(&host_key(&nodes[*id].name)) && hostname.is_none_or(|it| !allocated.contains(&it))
    };
    let is_fatal_here = cluster.plan.startup.needs_launch_host_allocated() && job.hosts.source != Source::ThisMachine;
    let outside: Vec<usize> = (0..nodes.len())
        .filter(|&id| !nodes[id].listed.is_empty() && (id != LAUNCH || is_fatal_here))
        .filter(is_outside)
        .collect();
    (!outside.is_empty()).then(|| {
        cluster
            .finding(
                Severity::Error,
                Code::HostfileOutsideAllocation,
                naming!(cluster.names(&outside), "this job's allocation does not hold {hosts}"),
                &outside,
            )
            .seen(format!("the allocation is {}", shorten(&fold(allocation.hosts.iter().map(|host| &host.name)), 200)))
            .effect("the launcher refuses hosts outside the allocation")
            .fix(Fix::advice("name no hosts: inside a job, the launcher and clustercheck both use the allocation"))
    })
}
