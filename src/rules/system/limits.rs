//! What a login may use, against what the launcher and its ranks need.

use crate::base::text::{append_line, size};
use crate::facts::{LAUNCH, Limit, Probe, ReachedHost};
use crate::job::Severity;
use crate::rules::cluster::Cluster;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::SystemTightLimit], too_tight),
    Rule::many(&[Code::SystemOpenFiles], open_files)
        .needs(&[Probe::Paths, Probe::Components])
        .explained_by(&[Code::SystemOpenFiles]),
];

const STEP_LIMITS: &str = "raise the limit with `ulimit` in this shell, since srun passes it on to the ranks; if that \
    does not help, ask the administrator to raise the limit of slurmd";

/// Limits under which MPI itself cannot start, whatever the program.
fn too_tight(cluster: &Cluster) -> Option<Finding> {
    let needs = cluster.plan.resources;
    let obstacle = |host: ReachedHost| {
        let machine = host.machine;
        let limits: [(&str, &str, Limit, u64); 3] = [
            ("-v", "of memory", machine.address_bytes, needs.address_bytes),
            ("-s", "of stack", machine.stack_bytes, needs.stack_bytes),
            (
                "-f",
                "in a file",
                machine.file_bytes,
                if cluster.ranks_on(host) < needs.file_from_ranks { 0 } else { needs.file_bytes },
            ),
        ];
        let short = limits.into_iter().find_map(|(option, what, limit, needed)| {
            let allowed = size(limit.soft.filter(|&soft| soft < needed)?);
            Some(format!("`ulimit {option}` allows {allowed} {what}; MPI alone needs about {}", size(needed)))
        });
        let umask = machine.umask.filter(|mask| mask & 0o700 != 0 && needs.temporary_bytes.is_some());
        let locked_out =
            umask.map(|mask| format!("`umask {mask:03o}` shuts you out of the directories that MPI makes"));
        Some((host.id, short.or(locked_out)?))
    };
    let hosts = cluster.launch().filter(|launch| launch.node.listed.is_empty()).into_iter().chain(cluster.rank_hosts());
    let summary = |hosts: &str| naming!(hosts, "your limits on {hosts} are too tight for MPI");
    let finding = cluster.about(Severity::Error, Code::SystemTightLimit, summary, hosts.filter_map(obstacle))?;
    let advice = if cluster.snapshot.via.is_step() {
        STEP_LIMITS
    } else {
        "remove that setting from your start-up files; if it is not there, ask the administrator to raise \
         the limit in limits.conf"
    };
    Some(finding.effect("the daemon or the ranks there die as they start").fix(Fix::advice(advice)))
}

fn open_files(cluster: &Cluster) -> Vec<Finding> {
    let (snapshot, needs) = (cluster.snapshot, cluster.plan.resources);
    let all_ranks = snapshot
        .job
        .ranks
        .map_or_else(|| snapshot.workers().map(|host| u64::from(cluster.ranks_on(host))).sum(), u64::from);
    let to_start = |host: ReachedHost| {
        let logins =
            if host.id == LAUNCH && cluster.plan.startup.logins.are_made { snapshot.nodes.len() as u64 - 1 } else { 0 };
        needs.open_files
            + needs.open_files_per_rank * u64::from(cluster.ranks_on(host).saturating_sub(1))
            + cluster.plan.startup.logins.open_files * logins
    };
    // Over TCP a rank holds a socket for each peer that it talks to.
    let to_talk = |_: ReachedHost| 2 * needs.open_files + if cluster.on_fabric { 0 } else { all_ranks };
    let findings = [
        too_few_files(cluster, Severity::Error, &to_start, "the job stops or hangs with \"Too many open files\""),
        too_few_files(
            cluster,
            Severity::Warning,
            &to_talk,
            "the job starts, and fails with \"Too many open files\" if a rank talks to all the others",
        ),
    ];
    findings.into_iter().flatten().collect()
}

fn too_few_files(
    cluster: &Cluster,
    severity: Severity,
    needed: &dyn Fn(ReachedHost) -> u64,
    effect: &str,
) -> Option<Finding> {
    let is_short = |host: &ReachedHost| host.machine.open_files.soft.is_some_and(|soft| soft < needed(*host));
    let hosts: Vec<ReachedHost> = cluster.snapshot.all_reached().filter(is_short).collect();
    let seen = hosts.iter().map(|&host| {
        (
            host.id,
            format!(
                "you may open {} files; this job needs about {}",
                host.machine.open_files.soft.unwrap_or(0),
                needed(host)
            ),
        )
    });
    let finding = cluster
        .about(severity, Code::SystemOpenFiles, |hosts| naming!(hosts, "too few files may be open on {hosts}"), seen)?
        .effect(effect);
    let fix = match hosts.iter().all(|&host| host.machine.open_files.hard.is_none_or(|hard| hard >= needed(host))) {
        _ if cluster.snapshot.via.is_step() => Fix::advice(STEP_LIMITS),
        true => {
            let file = cluster.startup_file(hosts[0]);
            let command = if file == "~/.cshrc" { "unlimit descriptors" } else { "ulimit -n \"$(ulimit -Hn)\"" };
            Fix::advice(format!("put `{command}` at the top of {file}, and type it in this shell"))
        }
        false => Fix::run(
            "remove any `ulimit -n` from your start-up files; if there is none, raise the limit",
            limit_line(cluster, "nofile 65536"),
        )
        .as_root()
        .on(finding.hosts.clone()),
    };
    Some(finding.fix(fix))
}

pub fn limit_line(cluster: &Cluster, limit: &str) -> String {
    let user = cluster.launch().map_or("*", |launch| &launch.machine.user);
    append_line(&format!("{user} - {limit}"), "/etc/security/limits.conf")
}
