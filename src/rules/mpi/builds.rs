//! Whether every host has the same build of MPI.

use super::daemon::{daemons, is_missing};
use crate::base::text::quote;
use crate::facts::{File, LAUNCH, Node, PathProbe, PathState, Probe, ReachedHost, Role};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::minority;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[Rule::many(&[Code::MpiVersionDiffers, Code::MpiBuildDiffers], builds_differ)
    .needs(&[Probe::Paths])
    .explained_by(&[
        Code::MpiDaemonMissing,
        Code::MpiDaemonBroken,
        Code::MpiDaemonNotOnPath,
        Code::MpiVersionDiffers,
        Code::MpiBuildDiffers,
    ])];

const ONE_BUILD: &str = "install one build on every host, or use an MPI in a shared directory";

/// The most direct sign comes first, and explains the others on its hosts.
fn builds_differ(cluster: &Cluster) -> Vec<Finding> {
    daemon_differs(cluster).into_iter().chain(files_differ(cluster)).chain(mixed_libraries(cluster)).collect()
}

fn has_own_beside_launcher(cluster: &Cluster, host: ReachedHost) -> bool {
    let original = cluster.snapshot.nodes[LAUNCH].probe(Role::Daemon).and_then(PathProbe::file);
    host.node
        .probe(Role::DaemonBesideLauncher)
        .and_then(PathProbe::file)
        .zip(original)
        .is_some_and(|(it, original)| it.is_same_as(original))
}

fn daemon_differs(cluster: &Cluster) -> Option<Finding> {
    let launcher = cluster.snapshot.job.launcher()?;
    let (ours, original) = (launcher.version.as_ref()?, cluster.snapshot.nodes[LAUNCH].probe(Role::Daemon)?.file()?);
    let is_other_build = |probe: &PathProbe| {
        let loads = probe.libraries().is_none_or(|it| it.missing.is_empty());
        loads
            && !is_missing(probe)
            && probe.file().is_some_and(|it| !it.is_same_as(original) || !it.has_same_mpi_as(original))
    };
    let clashes = |host: ReachedHost| host.node.mpi_version.seen().is_some_and(|theirs| !theirs.works_with(ours));
    let clashing = daemons(cluster, |host, probe| is_other_build(probe) && clashes(host));
    let is_fatal = clashing.is_some();
    let (_, hosts, nodes) = clashing.or_else(|| daemons(cluster, |_, probe| is_other_build(probe)))?;
    let seen = hosts.iter().filter_map(|host| {
        let version = host.node.mpi_version.seen().map_or("an unknown version".to_owned(), ToString::to_string);
        Some((host.id, format!("{} is {version}", host.node.probe(Role::Daemon)?.entry()?.real_path)))
    });
    let names = cluster.names(&nodes);
    let finding = match is_fatal {
        true => cluster
            .finding(
                Severity::Error,
                Code::MpiVersionDiffers,
                naming!(names, "a login to {hosts} finds another release than {ours}"),
                &nodes,
            )
            .effect("the daemons cannot understand each other, and the job stops or hangs"),
        false if hosts.iter().any(|host| host.node.mpi_version.seen().is_some_and(|theirs| theirs != ours)) => cluster
            .unknown(
                Code::MpiVersionDiffers,
                naming!(names, "a login to {hosts} finds another release than {ours}"),
                &nodes,
            )
            .effect("releases of one series sometimes work together, and sometimes do not; `clustercheck trial` tells"),
        false => cluster
            .finding(
                Severity::Warning,
                Code::MpiBuildDiffers,
                naming!(names, "a login to {hosts} finds another build of {ours}"),
                &nodes,
            )
            .effect("the job usually starts, but builds with different options can misread each other's messages"),
    };
    let fix = match hosts.iter().all(|&host| has_own_beside_launcher(cluster, host)) {
        true => format!("start mpirun by its full path, {}, so that every host uses this one", quote(&launcher.path)),
        false => ONE_BUILD.to_owned(),
    };
    Some(finding.seen_all(cluster.observations(seen)).fix(Fix::advice(fix)))
}

/// The installation's other files, on hosts that run its daemon.
fn files_differ(cluster: &Cluster) -> Vec<Finding> {
    let launch = &cluster.snapshot.nodes[LAUNCH];
    let daemon = |node: &'_ Node| Some(node.probe(Role::Daemon)?.entry()?.real_path.clone());
    let loads_program =
        |host: &ReachedHost| host.node.paths.iter().filter_map(PathProbe::libraries).all(|it| it.missing.is_empty());
    let has_other_settings = |host: ReachedHost| {
        cluster.plan.own_settings(host).is_some_and(|own| !own.differences(&cluster.snapshot.job.settings).is_empty())
    };
    let (mut fatal, mut differing) = (Vec::new(), Vec::new());
    for host in cluster.snapshot.remotes().filter(|host| daemon(host.node) == daemon(launch)).filter(loads_program) {
        for probe in host.node.paths.iter().filter(|probe| probe.role == Role::MpiFile) {
            let Some(at_launch) = launch.probe_at(Role::MpiFile, &probe.path) else { continue };
            let Some(original) = at_launch.file() else { continue };
            let path = &probe.path;
            let is_helper = path.contains("/bin/") && !is_missing(at_launch);
            let is_same = |file: &File| {
                file.stamp.bytes == original.stamp.bytes && (file.digest.is_none() || file.is_same_as(original))
            };
            match probe.file() {
                _ if is_helper && is_missing(probe) => fatal.push((host.id, format!("there is no usable {path}"))),
                Some(file) if is_same(file) => {}
                // What its settings do is judged with the networks.
                _ if path.ends_with(".conf") && has_other_settings(host) => {}
                Some(_) => differing.push((host.id, format!("{path} is not the launch host's"))),
                None if matches!(probe.state, PathState::Hung { .. }) => {}
                None if path.contains(".so") && !cluster.on_fabric => {
                    fatal.push((host.id, format!("{path} is missing")))
                }
                None => differing.push((host.id, format!("{path} is missing"))),
            }
        }
    }
    let kinds = [
        (Severity::Error, "is incomplete", "the ranks there cannot start, or cannot reach the others", fatal),
        (Severity::Warning, "differs", "the ranks there may behave differently", differing),
    ];
    let findings = kinds.into_iter().filter_map(|(severity, what, effect, seen)| {
        let summary = |hosts: &str| naming!(hosts, "the MPI installation {what} on {hosts}");
        Some(cluster.about(severity, Code::MpiBuildDiffers, summary, seen)?.effect(effect).fix(Fix::advice(ONE_BUILD)))
    });
    findings.collect()
}

/// A host's own `LD_LIBRARY_PATH` can lead the program to another release, while the daemon is the right one.
fn mixed_libraries(cluster: &Cluster) -> Option<Finding> {
    let loaded = cluster.rank_hosts().filter_map(|host| {
        let libraries =
            [Role::Extension, Role::Program].into_iter().find_map(|role| host.node.probe(role)?.libraries())?;
        Some((host.id, &libraries.mpi.iter().find(|it| it.name.starts_with("libmpi.so."))?.real_path))
    });
    // In libmpi.so.40.30.6, the first two numbers stand for a series of Open MPI.
    let differing = |numbers: usize| {
        let release =
            |path: &str| Some(path.rsplit_once(".so.")?.1.split('.').take(numbers).collect::<Vec<_>>().join("."));
        Some(minority(loaded.clone().filter_map(|(node, path)| Some((node, release(path)?))))?.1)
    };
    let (severity, code, effect, nodes) = match differing(2).filter(|_| cluster.plan.resources.one_series) {
        Some(nodes) => {
            (Severity::Error, Code::MpiVersionDiffers, "ranks of the two releases cannot reach each other", nodes)
        }
        None => (
            Severity::Warning,
            Code::MpiBuildDiffers,
            "the job may start, but releases are not made to be mixed",
            differing(3)?,
        ),
    };
    let summary = naming!(cluster.names(&nodes), "the program loads another release of MPI on {hosts}");
    let finding = cluster
        .finding(severity, code, summary, &nodes)
        .seen_all(cluster.observations(loaded.map(|(node, path)| (node, path.clone()))))
        .effect(effect)
        .fix(Fix::advice("take the other MPI off LD_LIBRARY_PATH in the start-up files there"));
    // With no daemon to compare, this is the only sign of two releases of one series.
    let is_in_doubt =
        severity != Severity::Error && cluster.plan.resources.one_series && cluster.plan.startup.daemon.is_none();
    Some(if is_in_doubt { finding.into_unknown() } else { finding })
}
