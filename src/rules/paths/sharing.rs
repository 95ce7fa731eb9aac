//! Directories that are there, but are not one and the same to every host.

use crate::facts::{Directory, Entry, LAUNCH, Likeness, NodeId, Probe, Role};
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::{distinct, minority};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    // A stale program is the sharper way to say that the working directory is a copy.
    Rule::many(&[Code::PathsNotShared], separate_directories)
        .needs(&[Probe::Paths])
        .explained_by(&[Code::PathsDiffers]),
    Rule::many(&[Code::PathsReadOnly], unwritable_directories)
        .needs(&[Probe::Paths])
        .explained_by(&[Code::PathsNotShared]),
    Rule::many(&[Code::PathsMountDiffers], unlike_mounts)
        .needs(&[Probe::Paths])
        .explained_by(&[Code::PathsNotShared, Code::PathsReadOnly]),
    Rule::one(&[Code::PathsIdsDiffer], ids_differ).needs(&[Probe::Paths]).explained_by(&[
        Code::PathsDenied,
        Code::PathsMissing,
        Code::PathsStale,
    ]),
];

fn separate_directories(cluster: &Cluster) -> Vec<Finding> {
    for_each_directory(cluster, not_shared)
}

fn unwritable_directories(cluster: &Cluster) -> Vec<Finding> {
    for_each_directory(cluster, read_only)
}

fn unlike_mounts(cluster: &Cluster) -> Vec<Finding> {
    for_each_directory(cluster, mounts_differ)
}

fn for_each_directory(cluster: &Cluster, judge: fn(&Cluster, Role, &str) -> Option<Finding>) -> Vec<Finding> {
    let job = &cluster.snapshot.job;
    let extras = job.paths.iter().map(|path| (Role::Extra, path));
    let directories = [(Role::WorkingDirectory, &job.working_directory)].into_iter().chain(extras);
    directories.filter_map(|(role, path)| Some(judge(cluster, role, path)?.concerning(path))).collect()
}

fn not_shared(cluster: &Cluster, role: Role, path: &str) -> Option<Finding> {
    let original = cluster.snapshot.nodes[LAUNCH].probe_at(role, path)?.directory()?;
    let seen: Vec<_> = cluster
        .snapshot
        .remotes()
        .filter_map(|host| Some((host.id, host.node.probe_at(role, path)?.entry()?)))
        .collect();
    let is_apart = |directory: &Directory| match directory.has_token {
        Some(has_token) => !has_token,
        None => matches!(directory.likeness(original), Likeness::Different | Likeness::OtherTimes),
    };
    let apart: Vec<_> = seen.iter().filter(|(_, entry)| entry.directory.as_ref().is_some_and(is_apart)).collect();
    let nodes = distinct(apart.iter().map(|(node, _)| *node));
    let likeness = apart.iter().filter_map(|(_, entry)| Some(entry.directory.as_ref()?.likeness(original))).min()?;
    let all_copies = likeness >= Likeness::SameTopLevel;
    // Where no host shares the working directory, the cluster is built that way; where most do, a mount is missing.
    let is_alarm = !all_copies && (role == Role::Extra || nodes.len() < seen.len());
    let mounts = apart
        .iter()
        .filter_map(|(node, entry)| Some((*node, format!("the directory is on the mount {}", entry.mount.as_ref()?))));
    let at_launch = cluster.snapshot.nodes[LAUNCH]
        .probe_at(role, path)?
        .entry()?
        .mount
        .as_ref()
        .map(|it| (LAUNCH, format!("the directory is on the mount {it}")));
    (!nodes.is_empty()).then(|| {
        let holds = match likeness {
            Likeness::Different => "with other contents",
            Likeness::NotCompared => "whose contents could not be compared",
            Likeness::OtherTimes => "with files that have other times, and are too large to compare",
            Likeness::SameTopLevel => "with the same names and sizes at its top level; the rest was not compared",
            Likeness::SameTimes => "with files of the same names, sizes and times",
            Likeness::SameContents => "with the same files",
        };
        cluster
            .finding(
                Severity::Warning,
                Code::PathsNotShared,
                naming!(cluster.names(&nodes), "{path} is a separate directory on {hosts}, {holds}"),
                &nodes,
            )
            .seen_all(
                original
                    .has_token
                    .map(|_| format!("a file just written on {} does not appear there", cluster.name(LAUNCH))),
            )
            .seen_all(cluster.observations(mounts.chain(at_launch)))
            .effect("the ranks there read other input, and their output stays on those hosts")
            .fix(Fix::advice("mount the shared file system there").as_root().on(cluster.hosts_of(&nodes)))
            .or_note(is_alarm, "what the ranks write there stays on those hosts")
    })
}

fn read_only(cluster: &Cluster, role: Role, path: &str) -> Option<Finding> {
    let entries =
        || cluster.snapshot.workers().filter_map(|host| Some((host, host.node.probe_at(role, path)?.entry()?)));
    let is_full = |entry: &Entry| {
        entry.directory.as_ref().is_some_and(|it| it.free_bytes == Some(0) || it.free_inodes == Some(0))
    };
    let barred: Vec<_> = entries().filter(|(_, entry)| !entry.writable || is_full(entry)).collect();
    let nodes = distinct(barred.iter().map(|(host, _)| host.id));
    // Input may well be read-only everywhere.
    let is_alarm = entries().any(|(_, entry)| entry.writable);
    let seen = barred.iter().map(|(host, entry)| {
        let why = match entry.mount.as_ref().filter(|mount| mount.has("ro")) {
            Some(mount) => format!("the directory is on the mount {mount}"),
            None if entry.writable => "its file system is full".to_owned(),
            None => format!(
                "it has mode {:o} and uid {}; you are uid {}",
                entry.owner.mode, entry.owner.uid, host.machine.uid
            ),
        };
        (host.id, why)
    });
    (!nodes.is_empty() && (is_alarm || role == Role::WorkingDirectory)).then(|| {
        cluster
            .finding(
                Severity::Warning,
                Code::PathsReadOnly,
                naming!(cluster.names(&nodes), "you cannot write to {path} on {hosts}"),
                &nodes,
            )
            .seen_all(cluster.observations(seen))
            .effect("the job starts, and fails when a rank there writes its output")
            .fix(Fix::advice("make room, or have it mounted and owned as on the other hosts"))
            .or_note(is_alarm, "the job must write its output elsewhere")
    })
}

fn mounts_differ(cluster: &Cluster, role: Role, path: &str) -> Option<Finding> {
    // The server of a shared directory has it on a local disk, and that is no difference.
    let mounts = cluster.snapshot.workers().filter_map(|host| {
        Some((host.id, host.node.probe_at(role, path)?.entry()?.mount.as_ref().filter(|it| it.is_remote())?))
    });
    let mounts: Vec<(NodeId, String)> = mounts.map(|(node, mount)| (node, mount.to_string())).collect();
    let (_, nodes) = minority(mounts.iter().cloned())?;
    let finding = cluster.finding(
        Severity::Note,
        Code::PathsMountDiffers,
        naming!(cluster.names(&nodes), "{path} is mounted differently on {hosts}"),
        &nodes,
    );
    Some(
        finding
            .seen_all(cluster.observations(mounts))
            .into_note("the files are the same, but locking and caching may differ"),
    )
}

fn ids_differ(cluster: &Cluster) -> Option<Finding> {
    let launch = cluster.launch()?;
    let same_user = || cluster.snapshot.all_reached().filter(|host| host.machine.user == launch.machine.user);
    let ids = || same_user().map(|host| (host.id, format!("uid {}, gid {}", host.machine.uid, host.machine.gid)));
    let (_, nodes) = minority(ids())?;
    let finding = cluster.finding(
        Severity::Note,
        Code::PathsIdsDiffer,
        naming!(cluster.names(&nodes), "your account has other ids on {hosts}"),
        &nodes,
    );
    Some(
        finding
            .seen_all(cluster.observations(ids()))
            .into_note("files that the ranks there write to a shared directory get another owner"),
    )
}
