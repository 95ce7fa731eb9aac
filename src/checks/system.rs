//! Temporary space, limits and clocks.

use super::context::{Context, Judged};
use crate::finding::{Finding, Fix, Severity};
use crate::mpi::Remedy;
use crate::snapshot::{LAUNCH, NodeId, PathProbe, PathState, Reached, Role};
use crate::text::{quote, size};

const FEWEST_INODES: u64 = 8;
/// Shared-memory transports map from 4 to 16 MiB for each rank.
const SHARED_BYTES_PER_RANK: u64 = 4 << 20;
/// The kernel's default is 64 KiB or 8 MiB; RDMA pins far more.
const LEAST_LOCKED_BYTES: u64 = 32 << 20;
const NOTABLE_SKEW_SECONDS: f64 = 2.0;
const HARMFUL_SKEW_SECONDS: f64 = 60.0;

pub fn judge(context: &Context) -> Vec<Judged> {
    let others = [shared_memory(context), open_files(context), locked_memory(context), clock_skew(context)];
    temporary(context).into_iter().chain(others.into_iter().flatten().map(Judged::from)).collect()
}

pub fn describe(context: &Context) -> Result<String, String> {
    let workers = || context.snapshot.workers();
    let least_free =
        |role, path| workers().filter_map(|host| host.node.probe_at(role, path)?.directory()?.free_bytes).min();
    let room = [(Role::Temporary, "/tmp"), (Role::SharedMemory, "/dev/shm")]
        .into_iter()
        .filter_map(|(role, path)| Some(format!("{} free in {path}", size(least_free(role, path)?))));
    let files =
        workers().map(|host| host.machine.open_files.soft.unwrap_or(u64::MAX)).min().ok_or("no host could be asked")?;
    Ok(format!("at least {}", room.chain([format!("{files} open files")]).collect::<Vec<_>>().join(", ")))
}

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
            Some(directory) if directory.free_inodes.is_some_and(|free| free < FEWEST_INODES) => {
                "has no inodes left".to_owned()
            }
            Some(directory) => format!("has {} free", size(directory.free_bytes.filter(|&free| free < bytes)?)),
        },
    };
    Some(format!("{} {why}", probe.path))
}

fn temporary(context: &Context) -> Option<Judged> {
    let needed = context.model.needs().temporary_bytes;
    let bytes = needed.unwrap_or(1);
    let lacking = |host: Reached| {
        let mut paths = context.model.temporary_directories(host.machine);
        paths.extend(paths.is_empty().then(|| "/tmp".to_owned()));
        let too_small = host.machine.file_bytes.soft.filter(|&most| most < bytes / 2);
        let why = paths.iter().find_map(|path| lack(host.node.probe_at(Role::Temporary, path)?, bytes));
        Some((host.id, why.or(too_small.map(|most| format!("`ulimit -f` allows files of only {}", size(most))))?))
    };
    let seen: Vec<(NodeId, String)> = context.snapshot.all_reached().filter_map(lacking).collect();
    let is_usable = |host: Reached, path| {
        host.machine.file_bytes.soft.is_none_or(|most| most >= bytes / 2)
            && host.node.paths.iter().any(|it| it.path == path && it.directory().is_some() && lack(it, bytes).is_none())
    };
    let failing = || seen.iter().filter_map(|(node, _)| context.snapshot.reached(*node));
    let is_in_use = |path: &str| {
        failing().any(|host| context.model.temporary_directories(host.machine).iter().any(|it| it == path))
    };
    let elsewhere = ["/tmp", "/var/tmp", "/dev/shm"]
        .into_iter()
        .find(|&path| !is_in_use(path) && context.snapshot.all_reached().all(|host| is_usable(host, path)));
    let is_limited = failing().any(|host| host.machine.file_bytes.soft.is_some_and(|most| most < bytes / 2));
    let advice =
        if is_limited { "raise `ulimit -f` for your logins" } else { "for good, make room in it, or make it writable" };
    let finding = context.about(
        Severity::Error,
        "system.tmp-unusable",
        |hosts| format!("the temporary directory is unusable on {hosts}"),
        seen,
    )?;
    let hosts = finding.hosts.clone();
    let finding = finding
        .effect("Open MPI cannot make its session directory there, and stops")
        .fix(Fix::advice(advice).on(hosts))
        .or_note(needed.is_some(), "this MPI does not need it, but your program may");
    Some(finding.cured_by(elsewhere.map(|path| Remedy::TemporaryDirectory(path.to_owned()))))
}

fn shared_memory(context: &Context) -> Option<Finding> {
    let lacking = |fewest_ranks: u32, bytes_per_rank: u64| -> Vec<(NodeId, String)> {
        let hosts = context.snapshot.workers().filter(|&host| context.ranks_on(host) >= fewest_ranks);
        let bytes = |host| u64::from(context.ranks_on(host)) * bytes_per_rank;
        hosts.filter_map(|host| Some((host.id, lack(host.node.probe(Role::SharedMemory)?, bytes(host))?))).collect()
    };
    // A lone rank creates its files there, but never touches their pages.
    let fatal =
        context.model.needs().shared_memory_from.map(|ranks| lacking(ranks, if ranks > 1 { 64 << 10 } else { 0 }));
    let (severity, seen, effect) = match (fatal.unwrap_or_default(), lacking(2, SHARED_BYTES_PER_RANK)) {
        (fatal, _) if !fatal.is_empty() => (Severity::Error, fatal, "the ranks there die in MPI_Init"),
        (_, crowded) if !crowded.is_empty() => {
            (Severity::Warning, crowded, "ranks that share a host fall back to slower paths, or die of a bus error")
        }
        _ => (
            Severity::Note,
            lacking(1, SHARED_BYTES_PER_RANK),
            "harmless with one rank there; give the launch line to have more judged",
        ),
    };
    let finding = context
        .about(severity, "system.shm-unusable", |hosts| format!("shared memory is unusable on {hosts}"), seen)?
        .effect(effect);
    let fix =
        Fix::run("remove what dead jobs have left in /dev/shm, or remount it", "mount -o remount,rw,size=50% /dev/shm")
            .as_root()
            .on(finding.hosts.clone());
    Some(finding.fixes((severity != Severity::Note).then_some(fix)))
}

fn open_files(context: &Context) -> Option<Finding> {
    let (snapshot, needs) = (context.snapshot, context.model.needs());
    let all_ranks = snapshot
        .job
        .ranks
        .map_or_else(|| snapshot.workers().map(|host| u64::from(context.ranks_on(host))).sum(), u64::from);
    let to_start = |host: Reached| {
        let logins = if host.id == LAUNCH && !snapshot.job.is_scheduler_launched() {
            snapshot.nodes.len() as u64 - 1
        } else {
            0
        };
        needs.open_files
            + 3 * u64::from(context.ranks_on(host).saturating_sub(1))
            + needs.launcher_files_per_host * logins
    };
    // Over TCP a rank holds a socket for each peer that it talks to.
    let to_talk = |_: Reached| 2 * needs.open_files + if context.on_fabric { 0 } else { all_ranks };
    let short = |needed: &dyn Fn(Reached) -> u64| -> Vec<Reached> {
        snapshot.all_reached().filter(|&it| it.machine.open_files.soft.is_some_and(|soft| soft < needed(it))).collect()
    };
    let (severity, hosts, needed, effect): (_, _, &dyn Fn(Reached) -> u64, _) = match short(&to_start) {
        hosts if !hosts.is_empty() => {
            (Severity::Error, hosts, &to_start, "the job stops or hangs with \"Too many open files\"")
        }
        _ => (
            Severity::Warning,
            short(&to_talk),
            &to_talk,
            "the job starts, and fails with \"Too many open files\" if a rank talks to all the others",
        ),
    };
    let seen = hosts.iter().map(|&host| {
        (
            host.id,
            format!(
                "a login may open {} files; this job needs about {}",
                host.machine.open_files.soft.unwrap_or(0),
                needed(host)
            ),
        )
    });
    let finding = context
        .about(severity, "system.open-files", |hosts| format!("too few files may be open on {hosts}"), seen)?
        .effect(effect);
    let fix = match hosts.iter().all(|&host| host.machine.open_files.hard.is_none_or(|hard| hard >= needed(host))) {
        true => Fix::advice("put `ulimit -n \"$(ulimit -Hn)\"` at the top of ~/.bashrc, and type it in this shell"),
        false => Fix::run(
            "remove any `ulimit -n` from your start-up files; if there is none, raise the limit",
            limit_line(context, "nofile 65536"),
        )
        .as_root()
        .on(finding.hosts.clone()),
    };
    Some(finding.fix(fix))
}

fn limit_line(context: &Context, limit: &str) -> String {
    let user = context.launch().map_or("*", |launch| &launch.machine.user);
    format!("echo {} >> /etc/security/limits.conf", quote(&format!("{user} - {limit}")))
}

fn locked_memory(context: &Context) -> Option<Finding> {
    let limits = context
        .snapshot
        .workers()
        .filter(|_| context.on_fabric)
        .filter_map(|host| Some((host.id, host.machine.locked_bytes.soft?)));
    let seen = limits
        .filter(|&(_, bytes)| bytes < LEAST_LOCKED_BYTES)
        .map(|(node, bytes)| (node, format!("`ulimit -l` allows {}", size(bytes))));
    let finding = context.about(
        Severity::Warning,
        "system.locked-memory",
        |hosts| format!("too little memory may be locked for RDMA on {hosts}"),
        seen,
    )?;
    let fix = Fix::run(
        "lift the limit, and under Slurm also set LimitMEMLOCK=infinity for slurmd",
        limit_line(context, "memlock unlimited"),
    )
    .as_root()
    .on(finding.hosts.clone());
    Some(finding.effect("the ranks fail to register memory, or fall back to TCP").fix(fix))
}

fn clock_skew(context: &Context) -> Option<Finding> {
    let mut skews: Vec<f64> = context.snapshot.all_reached().map(|host| host.node.clock_skew).collect();
    skews.sort_by(f64::total_cmp);
    // Against the median, since the launch host may be the one that is wrong.
    let common = if skews.len() > 2 { skews[skews.len() / 2] } else { 0.0 };
    let apart = || {
        context
            .snapshot
            .all_reached()
            .map(|host| (host.id, host.node.clock_skew - common))
            .filter(|(_, skew)| skew.abs() > NOTABLE_SKEW_SECONDS)
    };
    let seen = apart().map(|(node, skew)| {
        (node, format!("about {:.0} s {}", skew.abs(), if skew > 0.0 { "ahead" } else { "behind" }))
    });
    let finding =
        context.about(Severity::Warning, "system.clock-skew", |hosts| format!("the clock is off on {hosts}"), seen)?;
    let fix = Fix::run("synchronise it", "timedatectl set-ntp true").as_root().on(finding.hosts.clone());
    let is_harmful = apart().any(|(_, skew)| skew.abs() > HARMFUL_SKEW_SECONDS);
    let effect =
        "file times on a shared disk mislead make and restarts; past five minutes Slurm and Kerberos refuse the host";
    Some(finding.effect(effect).fix(fix).or_note(is_harmful, "file times and logs disagree by that much"))
}
