//! Why a job waits in the queue, and whether it can ever start.

use std::path::Path;

use super::record::Record;
use crate::base::text::{quote, shorten, wildcard_matches};
use crate::job::Severity;
use crate::launch::System;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};

#[derive(Clone, Copy)]
enum Outlook {
    /// It starts by itself.
    Starts,
    /// It starts when the site has done something, which may be never.
    DependsOnSite,
    NeedsRelease,
    NeedsLessTime,
    NeedsOtherDependency,
    NeedsOtherRequest,
    NeedsAdministrator,
}

/// Slurm's reasons, with wildcards. The first that fits counts.
const REASONS: [(&str, Outlook, &str); 27] = {
    use Outlook::*;
    [
        ("Priority", Starts, "other jobs are ahead of it"),
        ("Resources", Starts, "other jobs are using the nodes that it needs"),
        ("BeginTime", Starts, "its start time has not come yet"),
        (
            "DependencyNeverSatisfied",
            NeedsOtherDependency,
            "the job that it waits for has failed, or has ended in another way than was asked",
        ),
        ("Dependency", Starts, "a job that it depends on has not ended yet"),
        ("JobArrayTaskLimit", Starts, "as many tasks of its array are running as you allowed"),
        ("JobHeldUser", NeedsRelease, "you have put it on hold"),
        ("JobHeldAdmin JobHoldMaxRequeue", NeedsAdministrator, "an administrator or Slurm has put it on hold"),
        ("*held* *Held*", NeedsRelease, "it failed to start or was queued again, and Slurm has put it on hold"),
        ("PartitionTimeLimit *MaxWallDuration*", NeedsLessTime, "it asks for more time than a job may have here"),
        ("PartitionNodeLimit", NeedsOtherRequest, "its number of nodes is outside the limits of its partition"),
        (
            "PartitionConfig BadConstraints MaxMemPerLimit",
            NeedsOtherRequest,
            "no nodes of its partition have what it asks for",
        ),
        ("PartitionDown PartitionInactive", DependsOnSite, "its partition is closed for now"),
        (
            "InvalidAccount AccountNotAllowed",
            NeedsOtherRequest,
            "its account is unknown, or may not use that partition",
        ),
        ("InvalidQOS QOSNotAllowed", NeedsOtherRequest, "its quality of service is unknown, or may not be used there"),
        ("QOSMin*", NeedsOtherRequest, "it asks for less than its quality of service demands, such as one GPU"),
        ("*Max*PerJob* *Max*PerNode", NeedsOtherRequest, "it asks for more than one job may have"),
        ("*RunMin*", Starts, "your group's running jobs have booked as much time as they may"),
        (
            "*Grp*Minutes* *GrpWall* QOSUsageThreshold",
            NeedsAdministrator,
            "your group has too little of its computing time left",
        ),
        (
            "*Max* *Grp* QOS*Limit Association*Limit",
            DependsOnSite,
            "with it, you or your group would hold more at one time than a limit allows. It can start when your other \
             jobs end, unless it is over that limit by itself",
        ),
        (
            "*maintenance*",
            DependsOnSite,
            "it would not end before a planned maintenance. With less time, it might start before that",
        ),
        (
            "ReqNodeNotAvail* NodeDown Nodes_required*",
            DependsOnSite,
            "nodes that it needs are down, drained or reserved",
        ),
        ("ReservationDeleted ReservationInvalid", NeedsOtherRequest, "its reservation is gone"),
        ("Reservation", Starts, "its reservation has not begun, or is in use"),
        ("Licenses", Starts, "the licences that it needs are in use"),
        ("Prolog Cleaning BurstBuffer*", Starts, "Slurm is preparing for it"),
        (" SchedDefer WaitingForScheduling", Starts, "the scheduler has not looked at it yet"),
    ]
};

/// Slurm gives one reason for every limit of a partition, so the partition is asked for its limit on time.
fn time_allowed(record: &Record, system: &dyn System) -> Option<String> {
    let partition = format!("--partition={}", record.get("Partition"));
    let limits = system.run(Path::new("sinfo"), &["--noheader", "--format=%l", &partition], &[]).stdout;
    let longest = limits.lines().map(str::trim).max_by_key(|limit| seconds(limit).unwrap_or(u64::MAX))?;
    (seconds(longest)? < seconds(record.get("TimeLimit"))?).then(|| longest.to_owned())
}

/// Of a time as Slurm prints it, such as `10:00` or `2-12:00:00`.
fn seconds(time: &str) -> Option<u64> {
    let parts = time.rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
    parts.map(|(number, unit)| Some(u64::from(number.parse::<u32>().ok()?) * unit)).sum()
}

/// When a partition is full, Slurm gives that reason to every job in it, also to one that waits for another job.
fn reason_of(record: &Record) -> &str {
    let (reason, dependencies) = (record.get("Reason"), record.get("Dependency"));
    if dependencies.is_empty() || !["Resources", "Priority", "Dependency", ""].contains(&reason) {
        return reason;
    }
    // Of those between `?`, one is enough. Of those between commas, all are needed.
    let is_hopeless = dependencies.split('?').all(|all_of| all_of.contains("(failed)"));
    if is_hopeless { "DependencyNeverSatisfied" } else { "Dependency" }
}

pub fn pending(record: &Record, system: &dyn System) -> Finding {
    let id = record.id();
    let is_over_a_limit = ["PartitionConfig", "PartitionTimeLimit"].contains(&record.get("Reason"));
    let time_allowed = is_over_a_limit.then(|| time_allowed(record, system)).flatten();
    let reason = if time_allowed.is_some() { "PartitionTimeLimit" } else { reason_of(record) };
    let fits = |names: &str| names.split(' ').any(|name| wildcard_matches(name, reason));
    let unknown = (Outlook::DependsOnSite, "its reason is not one that clustercheck knows");
    let (outlook, words) = REASONS.iter().find(|(names, ..)| fits(names)).map_or(unknown, |it| (it.1, it.2));
    let (headline, more) = words.split_once(". ").map_or((words, None), |(first, rest)| (first, Some(rest.to_owned())));
    let job = quote(&id);
    let waiting = Finding::unknown(Code::SchedulerPending, format!("job {id} waits, because {headline}"));
    let stuck = |fix: Fix| {
        Finding::new(
            Severity::Error,
            Code::SchedulerNeverStarts,
            format!("job {id} will not start, because {headline}"),
        )
        .effect("it stays in the queue until it is changed or cancelled")
        .fix(fix)
    };
    let finding = match outlook {
        Outlook::Starts => Finding { severity: Severity::Note, ..waiting.effect("it can start; you need only wait") },
        Outlook::DependsOnSite => waiting
            .effect("it is not certain that it can ever start")
            .fix(Fix::run("see which partitions and nodes are in service", "sinfo")),
        Outlook::NeedsRelease => stuck(Fix::run("let it start", format!("scontrol release {job}"))),
        Outlook::NeedsLessTime => {
            let command = format!("scontrol update JobId={job} TimeLimit=HOURS:00:00");
            stuck(Fix::run("ask for less; `sinfo` shows each partition's limit", command).with_placeholder())
        }
        Outlook::NeedsOtherDependency => {
            stuck(Fix::run("if it can do without the other job", format!("scontrol update JobId={job} Dependency=")))
        }
        Outlook::NeedsOtherRequest => {
            stuck(Fix::run("cancel it, change the request, and submit it again", format!("scancel {job}")))
        }
        Outlook::NeedsAdministrator => stuck(Fix::advice("ask your administrator, and give the job's number")),
    };
    let told = |label: &str, name: &str| {
        Some(record.get(name)).filter(|value| !value.is_empty()).map(|value| format!("{label} {}", shorten(value, 200)))
    };
    let request = [("nodes", "NumNodes"), ("CPUs", "NumCPUs"), ("time", "TimeLimit"), ("partition", "Partition")];
    let request = Vec::from_iter(request.into_iter().filter_map(|(label, name)| told(label, name))).join(", ");
    finding
        .seen_all(more)
        .seen_all(told("Slurm's reason is", "Reason"))
        .seen_all(told("it depends on", "Dependency"))
        .seen(format!("its request: {request}"))
        .seen_all(time_allowed.map(|limit| format!("its partition allows the time {limit}")))
        .seen_all(told("Slurm expects to start it at", "StartTime"))
        .seen_all(
            told("it was started before; the count of its restarts is", "Restarts")
                .filter(|_| record.get("Restarts") != "0"),
        )
}
