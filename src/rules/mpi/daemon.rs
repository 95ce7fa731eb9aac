//! Whether every host has the launcher's daemon and can run it.

use crate::base::text::quote;
use crate::facts::{LAUNCH, NodeId, PathProbe, PathState, Probe, ReachedHost, Role};
use crate::job::Severity;
use crate::launch::{Failure, Remedy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::distinct;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::MpiDaemonNotOnPath], not_on_path).needs(&[Probe::Paths]),
    Rule::one(&[Code::MpiDaemonMissing], absent).needs(&[Probe::Paths]),
    Rule::one(&[Code::MpiDaemonBroken], cannot_load).needs(&[Probe::Paths]),
];

pub fn is_missing(probe: &PathProbe) -> bool {
    matches!(probe.state, PathState::Missing { .. } | PathState::Denied { .. } | PathState::Stale { .. })
        || probe.entry().is_some_and(|it| !it.executable)
}

/// Whether the launcher's installation is not where it should be on this host.
pub fn lacks_installation(host: ReachedHost) -> bool {
    let lacks_daemon = host.node.probe(Role::Daemon).is_some_and(is_missing)
        && host.node.probe(Role::DaemonBesideLauncher).is_none_or(is_missing);
    let lacks_libraries =
        host.node.probe(Role::Daemon).and_then(PathProbe::libraries).is_some_and(|it| !it.missing.is_empty());
    host.id != LAUNCH && (lacks_daemon || lacks_libraries || host.node.mpi_version.seen().is_some())
}

/// The daemon's name, and the remote hosts whose probe of it `select` picks.
pub fn daemons<'a>(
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

fn not_on_path(cluster: &Cluster) -> Option<Finding> {
    let launcher = cluster.snapshot.job.launcher()?;
    let is_by_name = !cluster.plan.daemon_program()?.contains('/');
    let (name, hosts, nodes) = daemons(cluster, |host, probe| {
        is_by_name && is_missing(probe) && host.node.probe(Role::DaemonBesideLauncher).is_some_and(|it| !is_missing(it))
    })?;
    let finding = cluster
        .finding(
            Severity::Error,
            Code::MpiDaemonNotOnPath,
            naming!(cluster.names(&nodes), "a non-interactive login to {hosts} does not find `{name}`"),
            &nodes,
        )
        .seen(format!(
            "it is in {}, but on {} PATH is {}",
            launcher.directory,
            hosts[0].name(),
            hosts[0].machine.variable("PATH").unwrap_or("empty")
        ))
        .effect(format!("\"{name}: command not found\", and {}", cluster.plan.symptom(Failure::Login)))
        .fix(Fix::advice(format!(
            "or start mpirun by its full path, {}, so that mpirun tells the hosts where it is installed",
            quote(&format!("{}/mpirun", launcher.directory))
        )))
        .fix(Fix::advice(format!(
            "to fix this permanently, put {} on PATH at the top of {}, above any early return",
            launcher.directory,
            cluster.startup_file(hosts[0])
        )));
    Some(finding.cured_by(Remedy::Daemon(format!("{}/{name}", launcher.directory))))
}

fn absent(cluster: &Cluster) -> Option<Finding> {
    let (mpi, launcher) = (cluster.snapshot.job.mpi.as_ref()?, cluster.snapshot.job.launcher()?);
    let is_absent = |host: ReachedHost, probe: &PathProbe| {
        is_missing(probe) && host.node.probe(Role::DaemonBesideLauncher).is_none_or(is_missing)
    };
    let (name, hosts, nodes) = daemons(cluster, is_absent)?;
    let own_prefix = launcher.directory.trim_end_matches("/bin");
    let seen = hosts.iter().map(|host| match host.node.mpi_version.seen() {
        Some(other) => (host.id, format!("{} holds {other}, and no usable {name}", launcher.directory)),
        None => (host.id, format!("there is no usable {name}")),
    });
    let finding = cluster
        .finding(
            Severity::Error,
            Code::MpiDaemonMissing,
            naming!(cluster.names(&nodes), "{} is not installed on {hosts}", mpi.title),
            &nodes,
        )
        .seen_all(cluster.observations(seen))
        .effect(cluster.plan.symptom(Failure::Login))
        .fix(Fix::advice(
            match cluster.snapshot.job.settings.prefix.as_deref().filter(|&prefix| prefix != own_prefix) {
                Some(prefix) => format!("correct or remove `--prefix {prefix}`; here MPI is in {own_prefix}"),
                None => format!("install the same build in {own_prefix} there, or use an MPI in a shared directory"),
            },
        ));
    Some(finding)
}

fn cannot_load(cluster: &Cluster) -> Option<Finding> {
    let missing = |probe: &PathProbe| probe.libraries()?.complaint();
    let (name, hosts, nodes) = daemons(cluster, |_, probe| missing(probe).is_some())?;
    let seen = hosts.iter().filter_map(|host| Some((host.id, missing(host.node.probe(Role::Daemon)?)?)));
    let advice = format!(
        "install those libraries there, or set LD_LIBRARY_PATH at the top of {}; a daemon does not get \
         this shell's environment",
        cluster.startup_file(hosts[0])
    );
    let finding = cluster
        .finding(
            Severity::Error,
            Code::MpiDaemonBroken,
            naming!(cluster.names(&nodes), "`{name}` cannot load its libraries on {hosts}"),
            &nodes,
        )
        .seen_all(cluster.observations(seen))
        .effect(cluster.plan.symptom(Failure::Login))
        .fix(Fix::advice(advice));
    Some(finding)
}
