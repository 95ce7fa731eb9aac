//! Temporary space, limits and clocks.

mod limits;
mod space;

pub use self::limits::limit_line;
use crate::base::text::size;
use crate::facts::Role;
use crate::job::Severity;
use crate::rules::finding::{Finding, Fix};
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::SystemNoSysfs], no_sysfs),
    Rule::one(&[Code::SystemClockSkew], clock_skew),
    Rule::one(&[Code::SystemOutOfTime], out_of_time).always_shown(),
];

const NOTABLE_SKEW_SECONDS: f64 = 2.0;
const HARMFUL_SKEW_SECONDS: f64 = 60.0;

pub const ALL_RULES: &[&[Rule]] = &[space::RULES, limits::RULES, super::fabric::MEMORY_RULES, RULES];

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let workers = || cluster.snapshot.workers();
    let least_free =
        |role, path| workers().filter_map(|host| host.node.probe_at(role, path)?.directory()?.free_bytes).min();
    let room = [(Role::Temporary, "/tmp"), (Role::SharedMemory, "/dev/shm")]
        .into_iter()
        .filter_map(|(role, path)| Some(format!("{} free in {path}", size(least_free(role, path)?))));
    let files =
        workers().map(|host| host.machine.open_files.soft.unwrap_or(u64::MAX)).min().ok_or("no host could be asked")?;
    Ok(format!("at least {}", room.chain([format!("{files} open files")]).collect::<Vec<_>>().join(", ")))
}

fn no_sysfs(cluster: &Cluster) -> Option<Finding> {
    let matters = cluster.plan.traffic.needs_sysfs && cluster.ranks_span_hosts();
    let seen = cluster.rank_hosts().filter(|host| matters && host.machine.lacks_sysfs);
    let seen = seen.map(|host| (host.id, "there is no /sys/class/net".to_owned()));
    let finding = cluster.about(
        Severity::Error,
        Code::SystemNoSysfs,
        |hosts| naming!(hosts, "/sys is not mounted on {hosts}"),
        seen,
    )?;
    let fix = Fix::run("mount /sys", "test -d /sys/class || mount -t sysfs sysfs /sys").as_root().on(&finding.hosts);
    Some(finding.effect("UCX finds no network there, and MPI_Init fails").fix(fix))
}

fn clock_skew(cluster: &Cluster) -> Option<Finding> {
    let mut skews: Vec<f64> = cluster.snapshot.all_reached().map(|host| host.node.clock_skew).collect();
    skews.sort_by(f64::total_cmp);
    // Against the median, since the launch host may be the one that is wrong.
    let common = if skews.len() > 2 { skews[skews.len() / 2] } else { 0.0 };
    let apart = || {
        cluster
            .snapshot
            .all_reached()
            .map(|host| (host.id, host.node.clock_skew - common))
            .filter(|(_, skew)| skew.abs() > NOTABLE_SKEW_SECONDS)
    };
    let seen = apart().map(|(node, skew)| {
        (node, format!("about {:.0} s {}", skew.abs(), if skew > 0.0 { "ahead" } else { "behind" }))
    });
    let finding = cluster.about(
        Severity::Warning,
        Code::SystemClockSkew,
        |hosts| naming!(hosts, "the clock is off on {hosts}"),
        seen,
    )?;
    let fix = Fix::run("synchronise that clock", "timedatectl set-ntp true").as_root().on(finding.hosts.clone());
    let is_harmful = apart().any(|(_, skew)| skew.abs() > HARMFUL_SKEW_SECONDS);
    let effect = "files on a shared disk get wrong times, which confuses `make`. Over five minutes, Slurm and \
        Kerberos refuse the host";
    Some(finding.effect(effect).fix(fix).or_note(is_harmful, "file times and logs disagree by that much"))
}

fn out_of_time(cluster: &Cluster) -> Option<Finding> {
    cluster.snapshot.out_of_time.then(|| {
        Finding::unknown(Code::SystemOutOfTime, "the run reached its --timeout before every check was made")
            .effect("the findings here are true, but the other checks were not made")
            .fix(Fix::advice("give a longer --timeout, or a larger --fanout"))
    })
}
