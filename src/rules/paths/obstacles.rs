//! Paths that are missing, barred or on a broken mount.

use std::path::{Path, PathBuf};

use super::copy_to;
use crate::base::text::quote;
use crate::facts::{Entry, LAUNCH, NodeId, PathProbe, PathState, Probe, ReachedHost, Role};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, group};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] =
    &[Rule::many(&[Code::PathsStale, Code::PathsMissing, Code::PathsDenied], unusable).needs(&[Probe::Paths])];

/// Each of these is one finding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    Stale,
    Missing,
    Denied,
}

fn obstacle(probe: &PathProbe) -> Option<Obstacle> {
    match &probe.state {
        PathState::Stale { .. } => Some(Obstacle::Stale),
        PathState::Missing { .. } => Some(Obstacle::Missing),
        PathState::Denied { .. } => Some(Obstacle::Denied),
        PathState::Found(entry) if probe.role.is_run() => {
            (!entry.executable || entry.file.is_none()).then_some(Obstacle::Denied)
        }
        PathState::Found(entry) => {
            (!entry.readable && matches!(probe.role, Role::Extra | Role::Image)).then_some(Obstacle::Denied)
        }
        PathState::Hung { .. } => None,
    }
}

fn unusable(cluster: &Cluster) -> Vec<Finding> {
    let job = &cluster.snapshot.job;
    let place = |probe: &PathProbe| Path::new(&job.working_directory).join(&probe.path);
    let mut cases = Vec::new();
    for host in cluster.rank_hosts() {
        let is_needed = |probe: &&PathProbe| {
            probe.role.is_run()
                || matches!(
                    probe.role,
                    Role::WorkingDirectory | Role::Home | Role::Extension | Role::Extra | Role::Image
                )
        };
        let bad: Vec<&PathProbe> =
            host.node.paths.iter().filter(is_needed).filter(|probe| obstacle(probe).is_some()).collect();
        let is_within = |inner: &PathProbe, outer: &PathProbe| {
            (!inner.role.is_run() || inner.path.contains('/')) && place(inner).starts_with(place(outer))
        };
        for (index, &probe) in bad.iter().enumerate() {
            // What lies inside an unusable directory is folded into it.
            let is_folded = bad.iter().enumerate().any(|(other, outer)| {
                other != index && is_within(probe, outer) && (other < index || !is_within(outer, probe))
            });
            let stops_job = |inner: &&PathProbe| {
                inner.role != Role::Home
                    && (inner.role != Role::WorkingDirectory
                        || cluster.plan.startup.needs_working_directory
                        || job.demands_directory)
            };
            let is_fatal =
                bad.iter().filter(|inner| std::ptr::eq(**inner, probe) || is_within(inner, probe)).any(stops_job);
            cases.extend(
                obstacle(probe)
                    .filter(|_| !is_folded)
                    .map(|obstacle| ((!is_fatal, obstacle, probe.path.as_str()), (host, probe))),
            );
        }
    }
    let findings = group(cases).into_iter().map(|((is_harmless, obstacle, path), cases)| {
        let nodes = distinct(cases.iter().map(|(host, _)| host.id));
        let (hosts, role) = (cluster.names(&nodes), cases[0].1.role);
        let (code, summary) = match obstacle {
            Obstacle::Stale => (Code::PathsStale, naming!(hosts, "{path} is on a broken mount on {hosts}")),
            Obstacle::Missing if !path.contains('/') && role.is_run() => {
                (Code::PathsMissing, naming!(hosts, "`{path}` is not found on {hosts}, in the PATH that the ranks get"))
            }
            Obstacle::Missing => (Code::PathsMissing, naming!(hosts, "{path} does not exist on {hosts}")),
            Obstacle::Denied => (
                Code::PathsDenied,
                naming!(hosts, "you may not {} {path} on {hosts}", if role.is_run() { "run" } else { "use" }),
            ),
        };
        // Each program of a `:` line needs to be only on the hosts that run it.
        let may_be_unneeded =
            role == Role::Program && !job.other_programs.is_empty() && nodes.len() < cluster.rank_hosts().count();
        let effect = match role {
            _ if may_be_unneeded => "the job fails if the launch line puts that program there",
            Role::Home if is_harmless => "the job starts, but without your start-up and settings files there",
            _ if is_harmless => "the ranks there start in another directory, so relative paths go astray",
            Role::Extra => "the job fails when it needs that path",
            _ => "the launcher cannot start the program there, and stops or hangs",
        };
        let finding = cluster
            .finding(
                if is_harmless || may_be_unneeded { Severity::Warning } else { Severity::Error },
                code,
                summary,
                &nodes,
            )
            .seen_all(cluster.observations(
                cases.iter().filter_map(|&(host, probe)| Some((host.id, why_unusable(cluster, host, probe)?))),
            ))
            .seen_all(
                original(cluster, cases[0].1)
                    .filter(|_| obstacle == Obstacle::Missing)
                    .and_then(|entry| {
                        let on_path = entry.found_at.as_ref().map(|found| format!("`{path}` is {found}"));
                        on_path.or_else(|| Some(format!("{path} is on the mount {}", entry.mount.as_ref()?)))
                    })
                    .map(|place| format!("{}: {place}", cluster.name(LAUNCH))),
            )
            .effect(effect);
        if path.trim().is_empty() && role.is_run() {
            return finding
                .fix(Fix::advice("a space is taken for the program; remove any that follows a `\\` at a line's end"));
        }
        // What a bare name means depends on PATH.
        let finding = if role.is_run() && !path.contains('/') { finding } else { finding.concerning(path) };
        match cases[0]
            .0
            .node
            .probe(Role::LaunchHostsProgram)
            .filter(|_| role == Role::Program && obstacle == Obstacle::Missing)
        {
            Some(_) => crate::rules::python::with_launch_hosts_program(cluster, finding, &nodes),
            None => finding.fixes(way_out(cluster, obstacle, cases[0], &nodes)),
        }
    });
    findings.collect()
}

fn original<'a>(cluster: &Cluster<'a>, probe: &PathProbe) -> Option<&'a Entry> {
    cluster.snapshot.nodes[LAUNCH].probe_at(probe.role, &probe.path)?.entry()
}

fn link_target(probe: &PathProbe) -> Option<&str> {
    if let PathState::Missing { link_target, .. } = &probe.state { link_target.as_deref() } else { None }
}

fn why_unusable(cluster: &Cluster, host: ReachedHost, probe: &PathProbe) -> Option<String> {
    let (at, owner) = match &probe.state {
        PathState::Stale { error, mount } => {
            return Some(format!("{error}{}", mount.as_ref().map(|it| format!(", on {it}")).unwrap_or_default()));
        }
        PathState::Missing { link_target: Some(target), .. } => {
            return Some(format!("it is a link to {target}, which does not exist"));
        }
        PathState::Missing { mount, .. } => {
            return mount.as_ref().map(|mount| format!("the nearest directory above it is on the mount {mount}"));
        }
        PathState::Found(entry) if entry.directory.is_some() && probe.role.is_run() => {
            return Some("it is a directory".to_owned());
        }
        PathState::Found(entry) => {
            match entry.mount.as_ref().filter(|mount| mount.has("noexec") && probe.role.is_run()) {
                Some(mount) => return Some(format!("the file is on the mount {mount}")),
                None => (&probe.path, entry.owner),
            }
        }
        PathState::Denied { at, owner } => (at, *owner),
        PathState::Hung { .. } => return None,
    };
    let elsewhere = cluster.launch().filter(|launch| launch.machine.uid != host.machine.uid);
    let elsewhere =
        elsewhere.map(|launch| format!(", but uid {} on {}", launch.machine.uid, launch.name())).unwrap_or_default();
    Some(format!(
        "{at} has mode {:o}, uid {} and gid {}; you are uid {} there{elsewhere}",
        owner.mode, owner.uid, owner.gid, host.machine.uid
    ))
}

fn way_out(
    cluster: &Cluster,
    obstacle: Obstacle,
    (host, probe): (ReachedHost, &PathProbe),
    nodes: &[NodeId],
) -> Option<Fix> {
    let as_root = |fix: Fix| Some(fix.as_root().on(cluster.hosts_of(nodes)));
    let launch = cluster.launch()?.machine;
    let sought: PathBuf = Path::new(&cluster.snapshot.job.working_directory).join(&probe.path).components().collect();
    let sought = sought.to_string_lossy();
    match (obstacle, &probe.state, original(cluster, probe)) {
        (_, PathState::Stale { mount: Some(mount), .. }, _) => {
            let command = format!("findmnt --fstab {0} && umount -l {0} && mount {0}", quote(&mount.point));
            as_root(Fix::run("mount that file system again, if /etc/fstab lists it", command))
        }
        (Obstacle::Stale, ..) => None,
        (Obstacle::Missing, _, None) if !probe.path.contains('/') && probe.role.is_run() => Some(Fix::advice(format!(
            "for a file in this directory, write ./{}; otherwise correct the name, or load its module",
            probe.path
        ))),
        (Obstacle::Missing, _, None) => {
            Some(Fix::advice(format!("correct the path; this machine has no {sought} either")))
        }
        (Obstacle::Missing, _, Some(entry)) if !probe.path.contains('/') && probe.role.is_run() => {
            Some(Fix::advice(format!(
                "give {} the program's full path, {}",
                cluster.plan.startup.name,
                quote(entry.found_at.as_ref().unwrap_or(&entry.real_path))
            )))
        }
        (Obstacle::Missing, _, Some(entry)) => match entry.mount.as_ref().filter(|mount| mount.is_remote()) {
            Some(mount) => as_root(Fix::run(
                "mount it there too",
                format!(
                    "mkdir -p {2} && (findmnt -S {1} -M {2} || mount {2} || mount -t {0} {1} {2})",
                    quote(&mount.kind),
                    quote(&mount.source),
                    quote(&mount.point)
                ),
            )),
            None => Some(copy_to(cluster, link_target(probe).unwrap_or(&sought), entry, nodes)),
        },
        (Obstacle::Denied, ..) if host.machine.uid != launch.uid && host.machine.user == launch.user => {
            as_root(Fix::run(
                "give the account one uid everywhere",
                format!("usermod -u {} {}", launch.uid, quote(&launch.user)),
            ))
        }
        (Obstacle::Denied, PathState::Found(entry), _) if entry.mount.as_ref().is_some_and(|it| it.has("noexec")) => {
            Some(Fix::advice("move the program to a file system that allows programs"))
        }
        (Obstacle::Denied, PathState::Found(entry), _) if probe.role.is_run() && entry.file.is_some() => Some(
            Fix::run("make it executable", format!("chmod +x {}", quote(&entry.real_path))).on(cluster.hosts_of(nodes)),
        ),
        (Obstacle::Denied, ..) => Some(Fix::advice("ask its owner for access, or use another path")),
    }
}
