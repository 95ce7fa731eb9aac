//! The directories that the job needs: there, usable, and the same everywhere.

use std::path::Path;

use super::context::{Context, Judged, distinct, group, minority};
use super::program;
use crate::finding::{Finding, Fix, Severity};
use crate::snapshot::{LAUNCH, Mount, NodeId, PathProbe, PathState, Reached, Role};
use crate::text::quote;

pub fn judge(context: &Context) -> Vec<Judged> {
    let mut judged: Vec<Judged> = hung(context).into_iter().chain(unusable(context)).map(Judged::from).collect();
    let copies = program::differs(context);
    let job = &context.snapshot.job;
    let directories = [(Role::WorkingDirectory, &job.working_directory)]
        .into_iter()
        .chain(job.paths.iter().map(|it| (Role::Extra, it)));
    for (role, path) in directories {
        // A stale program is the sharper way to say that a directory is a copy.
        let is_explained = role == Role::WorkingDirectory && copies.iter().any(|it| it.severity != Severity::Note);
        let found = not_shared(context, role, path).filter(|_| !is_explained);
        judged.extend(
            found
                .or_else(|| read_only(context, role, path))
                .or_else(|| mounts_differ(context, role, path))
                .map(Judged::from),
        );
    }
    judged.extend(copies.into_iter().map(Judged::from).chain(program::cannot_start(context)));
    if judged.iter().all(|it| it.finding.severity != Severity::Error) {
        judged.extend(ids_differ(context).into_iter().chain(unseen(context)).map(Judged::from));
    }
    judged
}

pub fn describe(context: &Context) -> Result<String, String> {
    let snapshot = context.snapshot;
    let job = &snapshot.job;
    if snapshot.workers().all(|host| host.node.paths.is_empty()) {
        return Err("no host could be asked".to_owned());
    }
    let home = context.launch().and_then(|launch| launch.machine.variable("HOME"));
    let shown = |path: &str| match home.and_then(|home| Path::new(path).strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()).trim_end_matches('/').to_owned(),
        None => path.to_owned(),
    };
    let state = |role, path: &str| {
        let mut remotes = snapshot.remotes().filter_map(|host| host.node.probe_at(role, path)).peekable();
        let is_alone = remotes.peek().is_none();
        let what = match remotes.map(|it| it.directory().map(|it| it.has_token)).min() {
            _ if is_alone => "is usable",
            Some(Some(Some(true))) => "is one shared directory",
            Some(Some(_)) => "is on every host",
            _ => "is the same everywhere",
        };
        format!("{} {what}", shown(path))
    };
    let extras = job.paths.iter().map(|path| state(Role::Extra, path));
    let parts = [state(Role::WorkingDirectory, &job.working_directory)]
        .into_iter()
        .chain(job.program.iter().map(|it| state(Role::Program, it)));
    Ok(parts.chain(extras).collect::<Vec<_>>().join("; "))
}

fn hung(context: &Context) -> Option<Finding> {
    let first_hung = |host: Reached| {
        let seen = host.node.paths.iter().find_map(|probe| match &probe.state {
            PathState::Hung { mount: Some(mount) } => Some(format!("no answer for {}, on {mount}", probe.path)),
            PathState::Hung { mount: None } => Some(format!("no answer for {}", probe.path)),
            _ => None,
        });
        Some((host.id, seen?))
    };
    let seen: Vec<(NodeId, String)> = context.snapshot.all_reached().filter_map(first_hung).collect();
    let nodes = distinct(seen.iter().map(|(node, _)| *node));
    (!nodes.is_empty()).then(|| {
        context
            .unknown("paths.hung", format!("a file system does not answer on {}", context.names(&nodes)), &nodes)
            .seen_all(context.observations(seen))
            .effect("unless it is only very slow, the job hangs at start-up, and says nothing")
            .fix(
                Fix::advice("see that the file server is up and reachable, then remount")
                    .as_root()
                    .on(context.hosts_of(&nodes)),
            )
    })
}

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
        PathState::Found(entry) if probe.role == Role::Program => {
            (!entry.executable || entry.file.is_none()).then_some(Obstacle::Denied)
        }
        PathState::Found(entry) => (!entry.readable && probe.role == Role::Extra).then_some(Obstacle::Denied),
        PathState::Hung { .. } => None,
    }
}

fn unusable(context: &Context) -> Vec<Finding> {
    let job = &context.snapshot.job;
    let place = |probe: &PathProbe| Path::new(&job.working_directory).join(&probe.path);
    let mut cases = Vec::new();
    for host in context.snapshot.workers() {
        let is_needed = |probe: &&PathProbe| {
            matches!(probe.role, Role::WorkingDirectory | Role::Home | Role::Program | Role::Extension | Role::Extra)
        };
        let bad: Vec<&PathProbe> =
            host.node.paths.iter().filter(is_needed).filter(|probe| obstacle(probe).is_some()).collect();
        let is_within = |inner: &PathProbe, outer: &PathProbe| {
            (inner.role != Role::Program || inner.path.contains('/')) && place(inner).starts_with(place(outer))
        };
        for (index, &probe) in bad.iter().enumerate() {
            // What lies inside an unusable directory is folded into it.
            let is_folded = bad.iter().enumerate().any(|(other, outer)| {
                other != index && is_within(probe, outer) && (other < index || !is_within(outer, probe))
            });
            let stops_job = |inner: &&PathProbe| {
                inner.role != Role::Home
                    && (inner.role != Role::WorkingDirectory || context.model.needs().working_directory)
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
        let (hosts, role) = (context.names(&nodes), cases[0].1.role);
        let (code, summary) = match obstacle {
            Obstacle::Stale => ("paths.stale", format!("{path} is on a broken mount on {hosts}")),
            Obstacle::Missing if !path.contains('/') && role == Role::Program => {
                ("paths.missing", format!("`{path}` is not on the ranks' PATH on {hosts}"))
            }
            Obstacle::Missing => ("paths.missing", format!("{path} does not exist on {hosts}")),
            Obstacle::Denied => (
                "paths.denied",
                format!("you may not {} {path} on {hosts}", if role == Role::Program { "run" } else { "use" }),
            ),
        };
        let effect = match role {
            Role::Home if is_harmless => "the job starts, but without your start-up and settings files there",
            _ if is_harmless => "the ranks there start in another directory, so relative paths go astray",
            Role::Extra => "the job fails when it needs that path",
            _ => "mpirun cannot start the program there, and stops or hangs",
        };
        context
            .finding(if is_harmless { Severity::Warning } else { Severity::Error }, code, summary, &nodes)
            .seen_all(context.observations(
                cases.iter().filter_map(|&(host, probe)| Some((host.id, why_unusable(context, host, probe)?))),
            ))
            .seen_all(
                original_mount(context, cases[0].1)
                    .filter(|_| obstacle == Obstacle::Missing)
                    .map(|it| format!("{}: it is on {it}", context.name(LAUNCH))),
            )
            .effect(effect)
            .fixes(way_out(context, obstacle, cases[0], &nodes))
    });
    findings.collect()
}

fn original<'a>(context: &Context<'a>, probe: &PathProbe) -> Option<&'a crate::snapshot::Entry> {
    context.snapshot.nodes[LAUNCH].probe_at(probe.role, &probe.path)?.entry()
}

fn original_mount<'a>(context: &Context<'a>, probe: &PathProbe) -> Option<&'a Mount> {
    original(context, probe)?.mount.as_ref()
}

fn why_unusable(context: &Context, host: Reached, probe: &PathProbe) -> Option<String> {
    let (at, owner) = match &probe.state {
        PathState::Stale { error, mount } => {
            return Some(format!("{error}{}", mount.as_ref().map(|it| format!(", on {it}")).unwrap_or_default()));
        }
        PathState::Missing { mount, .. } => {
            return mount.as_ref().map(|mount| format!("its nearest parent is on {mount}"));
        }
        PathState::Found(entry) if entry.directory.is_some() && probe.role == Role::Program => {
            return Some("it is a directory".to_owned());
        }
        PathState::Found(entry) => {
            match entry.mount.as_ref().filter(|mount| mount.has("noexec") && probe.role == Role::Program) {
                Some(mount) => return Some(format!("it is on {mount}")),
                None => (&probe.path, entry.owner),
            }
        }
        PathState::Denied { at, owner } => (at, *owner),
        PathState::Hung { .. } => return None,
    };
    let elsewhere = context.launch().filter(|launch| launch.machine.uid != host.machine.uid);
    let elsewhere =
        elsewhere.map(|launch| format!(", but uid {} on {}", launch.machine.uid, launch.name())).unwrap_or_default();
    Some(format!(
        "{at} has mode {:o}, uid {} and gid {}; you are uid {} there{elsewhere}",
        owner.mode, owner.uid, owner.gid, host.machine.uid
    ))
}

fn way_out(
    context: &Context,
    obstacle: Obstacle,
    (host, probe): (Reached, &PathProbe),
    nodes: &[NodeId],
) -> Option<Fix> {
    let as_root = |fix: Fix| Some(fix.as_root().on(context.hosts_of(nodes)));
    let launch = context.launch()?.machine;
    match (obstacle, &probe.state, original(context, probe)) {
        (_, PathState::Stale { mount: Some(mount), .. }, _) => {
            as_root(Fix::run("remount it", format!("umount -l {0} && mount {0}", quote(&mount.point))))
        }
        (Obstacle::Stale, ..) => None,
        (Obstacle::Missing, _, None) => Some(Fix::advice("correct the path; it is not on this machine either")),
        (Obstacle::Missing, _, Some(entry)) if !probe.path.contains('/') && probe.role == Role::Program => {
            Some(Fix::advice(format!("give mpirun the program's full path, {}", quote(&entry.real_path))))
        }
        (Obstacle::Missing, _, Some(entry)) => match entry.mount.as_ref().filter(|mount| mount.is_remote()) {
            Some(mount) => as_root(Fix::run(
                "mount it there too",
                format!(
                    "mkdir -p {2} && mount -t {} {} {2}",
                    quote(&mount.kind),
                    quote(&mount.source),
                    quote(&mount.point)
                ),
            )),
            None => Some(copy_to(
                context,
                &Path::new(&context.snapshot.job.working_directory)
                    .join(&probe.path)
                    .components()
                    .collect::<std::path::PathBuf>()
                    .to_string_lossy(),
                nodes,
            )),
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
        (Obstacle::Denied, PathState::Found(entry), _) if probe.role == Role::Program && entry.file.is_some() => Some(
            Fix::run("make it executable", format!("chmod +x {}", quote(&entry.real_path))).on(context.hosts_of(nodes)),
        ),
        (Obstacle::Denied, ..) => Some(Fix::advice("ask its owner for access, or use another path")),
    }
}

/// Copies the launch host's file or directory to the same place on these hosts.
pub fn copy_to(context: &Context, path: &str, nodes: &[NodeId]) -> Fix {
    let hosts =
        crate::text::command_line(context.hosts_of(nodes).into_iter().filter(|&name| name != context.name(LAUNCH)));
    let command = format!("for h in {hosts}; do tar -cPf - {} | ssh \"$h\" tar -xPf -; done", quote(path));
    Fix::run("use a directory that all hosts share, or copy this machine's over", command)
}

fn not_shared(context: &Context, role: Role, path: &str) -> Option<Finding> {
    let original = context.snapshot.nodes[LAUNCH].probe_at(role, path)?.directory()?;
    let seen: Vec<_> = context
        .snapshot
        .remotes()
        .filter_map(|host| Some((host.id, host.node.probe_at(role, path)?.entry()?)))
        .collect();
    let is_copy =
        |directory: &crate::snapshot::Directory| directory.digest.is_some() && directory.digest == original.digest;
    let is_apart = |directory: &crate::snapshot::Directory| {
        directory.has_token == Some(false) || (directory.has_token.is_none() && directory.digest != original.digest)
    };
    let apart: Vec<_> = seen.iter().filter(|(_, entry)| entry.directory.as_ref().is_some_and(is_apart)).collect();
    let nodes = distinct(apart.iter().map(|(node, _)| *node));
    let all_copies = apart.iter().all(|(_, entry)| entry.directory.as_ref().is_some_and(is_copy));
    // Where no host shares the working directory, the cluster is built that way; where most do, a mount is missing.
    let is_alarm = !all_copies && (role == Role::Extra || nodes.len() < seen.len());
    let mounts = apart.iter().filter_map(|(node, entry)| Some((*node, format!("it is on {}", entry.mount.as_ref()?))));
    let at_launch = context.snapshot.nodes[LAUNCH]
        .probe_at(role, path)?
        .entry()?
        .mount
        .as_ref()
        .map(|it| (LAUNCH, format!("it is on {it}")));
    (!nodes.is_empty()).then(|| {
        let holds = if all_copies { "with files of the same names and sizes" } else { "with other contents" };
        context
            .finding(
                Severity::Warning,
                "paths.not-shared",
                format!("{path} is a separate directory on {}, {holds}", context.names(&nodes)),
                &nodes,
            )
            .seen_all(
                original
                    .has_token
                    .map(|_| format!("a file just written on {} does not appear there", context.name(LAUNCH))),
            )
            .seen_all(context.observations(mounts.chain(at_launch)))
            .effect("the ranks there read other input, and their output stays on those hosts")
            .fix(Fix::advice("mount the shared file system there").as_root().on(context.hosts_of(&nodes)))
            .or_note(is_alarm, "what the ranks write there stays on those hosts")
    })
}

fn read_only(context: &Context, role: Role, path: &str) -> Option<Finding> {
    let entries =
        || context.snapshot.workers().filter_map(|host| Some((host, host.node.probe_at(role, path)?.entry()?)));
    let is_full = |entry: &crate::snapshot::Entry| {
        entry.directory.as_ref().is_some_and(|it| it.free_bytes == Some(0) || it.free_inodes == Some(0))
    };
    let barred: Vec<_> = entries().filter(|(_, entry)| !entry.writable || is_full(entry)).collect();
    let nodes = distinct(barred.iter().map(|(host, _)| host.id));
    // Input may well be read-only everywhere.
    let is_alarm = entries().any(|(_, entry)| entry.writable);
    let seen = barred.iter().map(|(host, entry)| {
        let why = match entry.mount.as_ref().filter(|mount| mount.has("ro")) {
            Some(mount) => format!("it is on {mount}"),
            None if entry.writable => "its file system is full".to_owned(),
            None => format!(
                "it has mode {:o} and uid {}; you are uid {}",
                entry.owner.mode, entry.owner.uid, host.machine.uid
            ),
        };
        (host.id, why)
    });
    (!nodes.is_empty() && (is_alarm || role == Role::WorkingDirectory)).then(|| {
        context
            .finding(
                Severity::Warning,
                "paths.read-only",
                format!("you cannot write to {path} on {}", context.names(&nodes)),
                &nodes,
            )
            .seen_all(context.observations(seen))
            .effect("the job starts, and fails when a rank there writes its output")
            .fix(Fix::advice("make room, or have it mounted and owned as on the other hosts"))
            .or_note(is_alarm, "the job must write its output elsewhere")
    })
}

fn mounts_differ(context: &Context, role: Role, path: &str) -> Option<Finding> {
    // The server of a shared directory has it on a local disk, and that is no difference.
    let mounts = context.snapshot.workers().filter_map(|host| {
        Some((host.id, host.node.probe_at(role, path)?.entry()?.mount.as_ref().filter(|it| it.is_remote())?))
    });
    let mounts: Vec<(NodeId, String)> = mounts.map(|(node, mount)| (node, mount.to_string())).collect();
    let (_, nodes) = minority(mounts.iter().cloned())?;
    let finding = context.finding(
        Severity::Note,
        "paths.mount-differs",
        format!("{path} is mounted differently on {}", context.names(&nodes)),
        &nodes,
    );
    Some(
        finding
            .seen_all(context.observations(mounts))
            .or_note(false, "the files are the same, but locking and caching may differ"),
    )
}

fn ids_differ(context: &Context) -> Option<Finding> {
    let launch = context.launch()?;
    let same_user = || context.snapshot.all_reached().filter(|host| host.machine.user == launch.machine.user);
    let ids = || same_user().map(|host| (host.id, format!("uid {}, gid {}", host.machine.uid, host.machine.gid)));
    let (_, nodes) = minority(ids())?;
    let finding = context.finding(
        Severity::Note,
        "paths.ids-differ",
        format!("your account has other ids on {}", context.names(&nodes)),
        &nodes,
    );
    Some(
        finding
            .seen_all(context.observations(ids()))
            .or_note(false, "files that the ranks there write to a shared directory get another owner"),
    )
}

fn unseen(context: &Context) -> Option<Finding> {
    let nodes = distinct(context.snapshot.workers().filter(|host| host.node.paths.is_empty()).map(|host| host.id));
    (!nodes.is_empty() && !context.snapshot.out_of_time).then(|| {
        context
            .unknown("paths.unchecked", format!("files could not be looked at on {}", context.names(&nodes)), &nodes)
            .seen("the agent could not start a process there")
            .effect("a limit on processes, memory or open files would stop the job too")
            .fix(Fix::run(
                "see the limits of a login",
                format!("ssh {} 'sh -c \"ulimit -a\"'", quote(context.name(nodes[0]))),
            ))
    })
}
