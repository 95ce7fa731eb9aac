//! Whether every host has the launcher's daemon and files, in one build.

use crate::base::text::quote;
use crate::facts::{File, LAUNCH, Node, NodeId, PathProbe, PathState, ReachedHost, Role};
use crate::job::Severity;
use crate::launch::{Failure, Remedy};
use crate::rules::cluster::{Cluster, Judged, distinct};
use crate::rules::finding::{Finding, Fix};

const ONE_BUILD: &str = "install one build on every host, or use an MPI in a shared directory";

fn is_missing(probe: &PathProbe) -> bool {
    matches!(probe.state, PathState::Missing { .. } | PathState::Denied { .. } | PathState::Stale { .. })
        || probe.entry().is_some_and(|it| !it.executable)
}

/// Whether the launcher's installation is not where it should be on this host.
pub fn lacks_installation(host: ReachedHost) -> bool {
    let lacks_daemon = host.node.probe(Role::Daemon).is_some_and(is_missing)
        && host.node.probe(Role::DaemonBesideLauncher).is_none_or(is_missing);
    let lacks_libraries =
        host.node.probe(Role::Daemon).and_then(PathProbe::libraries).is_some_and(|it| !it.missing.is_empty());
    host.id != LAUNCH && (lacks_daemon || lacks_libraries || host.node.mpi_version.is_some())
}

/// The daemon's name, and the remote hosts whose probe of it `select` picks.
fn daemons<'a>(
    cluster: &Cluster<'a>,
    select: impl Fn(ReachedHost, &PathProbe) -> bool,
) -> Option<(&'a str, Vec<ReachedHost<'a>>, Vec<NodeId>)> {
    let hosts: Vec<ReachedHost> = cluster
        .snapshot
        .remotes()
        .filter(|&host| host.node.probe(Role::Daemon).is_some_and(|it| select(host, it)))
        .collect();
    let nodes = distinct(hosts.iter().map(|host| host.id));
    Some((&hosts.first()?.node.probe(Role::Daemon)?.path, hosts, nodes))
}

fn has_own_beside_launcher(cluster: &Cluster, host: ReachedHost) -> bool {
    let original = cluster.snapshot.nodes[LAUNCH].probe(Role::Daemon).and_then(PathProbe::file);
    host.node
        .probe(Role::DaemonBesideLauncher)
        .and_then(PathProbe::file)
        .zip(original)
        .is_some_and(|(it, original)| it.is_same_as(original))
}

pub fn not_on_path(cluster: &Cluster) -> Option<Judged> {
    let launcher = cluster.snapshot.job.launcher()?;
    let is_by_name = !cluster.model.daemon(launcher).contains('/');
    let (name, hosts, nodes) = daemons(cluster, |host, probe| {
        is_by_name && is_missing(probe) && host.node.probe(Role::DaemonBesideLauncher).is_some_and(|it| !is_missing(it))
    })?;
    let finding = cluster
        .finding(
            Severity::Error,
            "mpi.daemon-not-on-path",
            format!("a non-interactive login to {} does not find `{name}`", cluster.names(&nodes)),
            &nodes,
        )
        .seen(format!(
            "it is in {}, but on {} PATH is {}",
            launcher.directory,
            hosts[0].name(),
            hosts[0].machine.variable("PATH").unwrap_or("empty")
        ))
        .effect(format!("\"{name}: command not found\", and {}", cluster.model.symptom(Failure::Login)))
        .fix(Fix::advice(format!(
            "or start mpirun by its full path, {}, which makes it tell the hosts where it lives",
            quote(&format!("{}/mpirun", launcher.directory))
        )))
        .fix(Fix::advice(format!(
            "for good, put {} on PATH at the top of {}, above any early return",
            launcher.directory,
            cluster.startup_file(hosts[0])
        )));
    Some(finding.cured_by(Remedy::Daemon(format!("{}/{name}", launcher.directory))))
}

pub fn absent(cluster: &Cluster) -> Option<Finding> {
    let (mpi, launcher) = (cluster.snapshot.job.mpi.as_ref()?, cluster.snapshot.job.launcher()?);
    let is_absent = |host: ReachedHost, probe: &PathProbe| {
        is_missing(probe) && host.node.probe(Role::DaemonBesideLauncher).is_none_or(is_missing)
    };
    let (name, hosts, nodes) = daemons(cluster, is_absent)?;
    let own_prefix = launcher.directory.trim_end_matches("/bin");
    let seen = hosts.iter().map(|host| match &host.node.mpi_version {
        Some(other) => (host.id, format!("{} holds {other}, and no usable {name}", launcher.directory)),
        None => (host.id, format!("there is no usable {name}")),
    });
    let finding = cluster
        .finding(
            Severity::Error,
            "mpi.daemon-missing",
            format!("{} is not installed on {}", mpi.title, cluster.names(&nodes)),
            &nodes,
        )
        .seen_all(cluster.observations(seen))
        .effect(cluster.model.symptom(Failure::Login))
        .fix(Fix::advice(
            match cluster.snapshot.job.settings.prefix.as_deref().filter(|&prefix| prefix != own_prefix) {
                Some(prefix) => format!("correct or remove `--prefix {prefix}`; here MPI is in {own_prefix}"),
                None => format!("install the same build in {own_prefix} there, or use an MPI in a shared directory"),
            },
        ));
    Some(finding)
}

pub fn cannot_load(cluster: &Cluster) -> Option<Finding> {
    let missing = |probe: &PathProbe| probe.libraries()?.complaint();
    let (name, hosts, nodes) = daemons(cluster, |_, probe| missing(probe).is_some())?;
    let seen = hosts.iter().filter_map(|host| Some((host.id, missing(host.node.probe(Role::Daemon)?)?)));
    let advice = format!(
        "install them there, or set LD_LIBRARY_PATH at the top of {}; a daemon does not get this shell's environment",
        cluster.startup_file(hosts[0])
    );
    let finding = cluster
        .finding(
            Severity::Error,
            "mpi.daemon-broken",
            format!("`{name}` cannot load its libraries on {}", cluster.names(&nodes)),
            &nodes,
        )
        .seen_all(cluster.observations(seen))
        .effect(cluster.model.symptom(Failure::Login))
        .fix(Fix::advice(advice));
    Some(finding)
}

pub fn differs(cluster: &Cluster) -> Option<Finding> {
    let launcher = cluster.snapshot.job.launcher()?;
    let (ours, original) = (launcher.version.as_ref()?, cluster.snapshot.nodes[LAUNCH].probe(Role::Daemon)?.file()?);
    let is_other_build = |probe: &PathProbe| {
        let loads = probe.libraries().is_none_or(|it| it.missing.is_empty());
        loads
            && !is_missing(probe)
            && probe.file().is_some_and(|it| !it.is_same_as(original) || !it.has_same_mpi_as(original))
    };
    let clashes = |host: ReachedHost| host.node.mpi_version.as_ref().is_some_and(|theirs| !theirs.works_with(ours));
    let clashing = daemons(cluster, |host, probe| is_other_build(probe) && clashes(host));
    let is_fatal = clashing.is_some();
    let (_, hosts, nodes) = clashing.or_else(|| daemons(cluster, |_, probe| is_other_build(probe)))?;
    let seen = hosts.iter().filter_map(|host| {
        let version = host.node.mpi_version.as_ref().map_or("an unknown version".to_owned(), ToString::to_string);
        Some((host.id, format!("{} is {version}", host.node.probe(Role::Daemon)?.entry()?.real_path)))
    });
    let names = cluster.names(&nodes);
    let finding = match is_fatal {
        true => cluster
            .finding(
                Severity::Error,
                "mpi.version-differs",
                format!("a login to {names} finds another release than {ours}"),
                &nodes,
            )
            .effect("the daemons cannot understand each other, and the job stops or hangs"),
        false if hosts.iter().any(|host| host.node.mpi_version.as_ref().is_some_and(|theirs| theirs != ours)) => {
            cluster
                .unknown("mpi.version-differs", format!("a login to {names} finds another release than {ours}"), &nodes)
                .effect(
                    "releases of one series sometimes work together, and sometimes do not; `clustercheck trial` tells",
                )
        }
        false => cluster
            .finding(
                Severity::Warning,
                "mpi.build-differs",
                format!("a login to {names} finds another build of {ours}"),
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
pub fn files_differ(cluster: &Cluster) -> Option<Finding> {
    let launch = &cluster.snapshot.nodes[LAUNCH];
    let daemon = |node: &'_ Node| Some(node.probe(Role::Daemon)?.entry()?.real_path.clone());
    let loads_program =
        |host: &ReachedHost| host.node.paths.iter().filter_map(PathProbe::libraries).all(|it| it.missing.is_empty());
    let has_other_settings = |host: ReachedHost| {
        cluster.host_settings.of(host).is_some_and(|own| !own.differences(&cluster.snapshot.job.settings).is_empty())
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
    let (severity, what, effect, seen) = match fatal.is_empty() {
        false => (Severity::Error, "is incomplete", "the ranks there cannot start, or cannot reach the others", fatal),
        true => {
            let effect = "the ranks there may behave differently";
            (Severity::Warning, "differs", effect, differing)
        }
    };
    let summary = |hosts: &str| format!("the MPI installation {what} on {hosts}");
    Some(cluster.about(severity, "mpi.build-differs", summary, seen)?.effect(effect).fix(Fix::advice(ONE_BUILD)))
}
