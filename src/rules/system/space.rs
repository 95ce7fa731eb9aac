//! Room for MPI's session directory and shared memory.

use crate::base::text::size;
use crate::facts::{NodeId, PathProbe, PathState, Probe, ReachedHost, Role};
use crate::job::Severity;
use crate::launch::{Remedy, StartedBy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::SystemTmpUnusable], temporary).needs(&[Probe::Paths]),
    Rule::many(&[Code::SystemShmUnusable], shared_memory)
        .needs(&[Probe::Paths])
        .explained_by(&[Code::SystemShmUnusable]),
];

const MIN_INODES: u64 = 8;
/// Shared-memory transports map from 4 to 16 MiB for each rank.
const SHARED_BYTES_PER_RANK: u64 = 4 << 20;
/// What each rank touches of that as it starts, at the least.
const MIN_SHARED_BYTES: u64 = 64 << 10;

/// Why a directory cannot take `bytes` more; none if it can, or is not known.
fn lack(probe: &PathProbe, bytes: u64) -> Option<String> {
    let why = match &probe.state {
        PathState::Missing { creatable: true, .. } if probe.role == Role::Temporary => return None,
        PathState::Hung { .. } => return None,
        PathState::Missing { .. } => "does not exist".to_owned(),
        PathState::Denied { .. } => "may not be entered".to_owned(),
        PathState::Stale { error, .. } => format!("fails with: {error}"),
        PathState::Found(entry) => match &entry.directory {
            None => "is not a directory".to_owned(),
            Some(_) if entry.mount.as_ref().is_some_and(|mount| mount.has("ro")) => "is mounted read-only".to_owned(),
            Some(_) if !entry.writable => format!("has mode {:o}, and you may not write to it", entry.owner.mode),
            Some(directory) if directory.free_inodes.is_some_and(|free| free < MIN_INODES) => {
                "has no inodes left".to_owned()
            }
            Some(directory) => format!("has {} free", size(directory.free_bytes.filter(|&free| free < bytes)?)),
        },
    };
    Some(format!("{} {why}", probe.path))
}

fn temporary(cluster: &Cluster) -> Option<Finding> {
    let needed = cluster.plan.resources.temporary_bytes;
    let bytes = needed.unwrap_or(1);
    let chosen = |host: ReachedHost| cluster.plan.temporary(host.machine);
    // Where the scheduler makes the session directory, it does so as root.
    let is_only_barred = |probe: &PathProbe| {
        probe.directory().is_some_and(|it| it.free_inodes.is_none_or(|free| free >= MIN_INODES))
            && probe.entry().is_some_and(|it| it.mount.as_ref().is_none_or(|mount| !mount.has("ro")))
    };
    let is_fine = |probe: &&PathProbe| cluster.plan.startup.started_by == StartedBy::Scheduler && is_only_barred(probe);
    let lack_at = |host: ReachedHost, path: &str| {
        lack(host.node.probe_at(Role::Temporary, path).filter(|it| !is_fine(it))?, bytes)
    };
    let in_base = |host: ReachedHost| lack_at(host, chosen(host).as_ref().map_or("/tmp", |it| &it.base));
    let lacking =
        |host: ReachedHost| Some((host.id, in_base(host).or_else(|| lack_at(host, &chosen(host)?.session?))?));
    let seen: Vec<(NodeId, String)> = cluster.snapshot.all_reached().filter_map(lacking).collect();
    let is_usable = |host: ReachedHost, path| {
        host.node.paths.iter().any(|it| it.path == path && it.directory().is_some() && lack(it, bytes).is_none())
    };
    let failing = || seen.iter().filter_map(|(node, _)| cluster.snapshot.reached(*node));
    let is_in_use = |path: &str| failing().filter_map(chosen).any(|it| it.base == path);
    let elsewhere = ["/tmp", "/var/tmp", "/dev/shm"]
        .into_iter()
        .find(|&path| !is_in_use(path) && cluster.snapshot.all_reached().all(|host| is_usable(host, path)));
    let advice = match failing().all(|host| in_base(host).is_none()) {
        true => "to fix this permanently, ask its owner to remove that old directory",
        false => "to fix this permanently, create that directory, make room in it, or make it writable",
    };
    let finding = cluster.about(
        Severity::Error,
        Code::SystemTmpUnusable,
        |hosts| naming!(hosts, "the temporary directory is unusable on {hosts}"),
        seen,
    )?;
    let hosts = finding.hosts.clone();
    let finding = finding
        .effect("Open MPI cannot make its session directory there, and stops")
        .fix(Fix::advice(advice).on(hosts))
        .or_note(needed.is_some(), "the launcher does not need it, but your program may");
    Some(finding.cured_by(elsewhere.map(|path| Remedy::TemporaryDirectory(path.to_owned()))))
}

fn shared_memory(cluster: &Cluster) -> Vec<Finding> {
    let lacking = |fewest_ranks: u32| -> Vec<(NodeId, String)> {
        let hosts = cluster.snapshot.workers().filter(|&host| cluster.ranks_on(host) >= fewest_ranks);
        let bytes = |host| u64::from(cluster.ranks_on(host)) * SHARED_BYTES_PER_RANK;
        hosts.filter_map(|host| Some((host.id, lack(host.node.probe(Role::SharedMemory)?, bytes(host))?))).collect()
    };
    let needs = cluster.plan.resources;
    let fatal = cluster.snapshot.workers().filter_map(|host| {
        let (probe, ranks) = (host.node.probe(Role::SharedMemory)?, cluster.ranks_on(host));
        let why = match lack(probe, 0) {
            Some(why) => (ranks > 0 && needs.shared_memory_files).then_some(why),
            None => lack(probe, u64::from(ranks) * MIN_SHARED_BYTES)
                .filter(|_| needs.shared_memory_from.is_some_and(|it| ranks >= it)),
        };
        Some((host.id, why?))
    });
    let kinds = [
        (Severity::Error, Vec::from_iter(fatal), "the ranks there die in MPI_Init"),
        (Severity::Warning, lacking(2), "ranks that share a host fall back to slower paths, or die of a bus error"),
        (Severity::Note, lacking(1), "harmless with one rank there; give the launch line to have more judged"),
    ];
    let findings = kinds.into_iter().filter_map(|(severity, seen, effect)| {
        let finding = cluster
            .about(
                severity,
                Code::SystemShmUnusable,
                |hosts| naming!(hosts, "shared memory is unusable on {hosts}"),
                seen,
            )?
            .effect(effect);
        let fix = Fix::run(
            "remove what dead jobs have left in /dev/shm, or remount it",
            "mount -o remount,rw,size=50% /dev/shm",
        )
        .as_root()
        .on(finding.hosts.clone());
        Some(finding.fixes((severity != Severity::Note).then_some(fix)))
    });
    findings.collect()
}
