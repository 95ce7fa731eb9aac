//! Naming the ways in which a job wastes its cores. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::{HostUsage, Usage};
use crate::agent::activity::Rank;
use crate::base::cpus;
use crate::base::text::{count, shorten};
use crate::job::Severity;
use crate::job::hosts::fold;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};

/// Of one core; below it a rank or a host counts as asleep.
const MIN_WORK: f64 = 0.1;

fn waits_for_io(rank: &Rank) -> bool {
    rank.in_io > 0.5
}

/// A rank that wants a CPU is working, however little of one it gets.
fn works(rank: &Rank) -> bool {
    !waits_for_io(rank) && (rank.cores >= MIN_WORK || rank.runnable > 0.5)
}

fn is_idle(host: &HostUsage) -> bool {
    host.cores_used.is_some_and(|cores| cores < MIN_WORK) && !host.ranks.iter().any(|it| works(it) || waits_for_io(it))
}

pub fn find(usage: &Usage, is_job_known: bool) -> Vec<Finding> {
    let hosts = &usage.hosts;
    let unreached = about(Code::PlacementUnreached, "nothing is known of", hosts, |host| host.cores_used.is_none())
        .map(|it| {
            Finding { inconclusive: true, ..it }.fix(Fix::advice("the preflight says why no agent starts there"))
        });
    if !is_job_known && hosts.iter().all(|host| host.ranks.is_empty() && (host.cores_used.is_none() || is_idle(host))) {
        let none = Finding::unknown(Code::PlacementNoJob, "no job of yours was seen on these hosts");
        return unreached
            .into_iter()
            .chain([none.fix(Fix::advice("name the job's hostfile, or under Slurm give --job"))])
            .collect();
    }
    let patterns = [sleepers(hosts), empty_hosts(hosts), piled(hosts), io_wait(hosts)];
    low_use(usage).into_iter().chain(unreached).chain(patterns.into_iter().flatten()).collect()
}

fn about(code: Code, summary: &str, hosts: &[HostUsage], applies: impl Fn(&HostUsage) -> bool) -> Option<Finding> {
    let names: Vec<&String> = hosts.iter().filter(|host| applies(host)).map(|host| &host.name).collect();
    let summary = format!("{summary} {}", shorten(&fold(&names), 200));
    (!names.is_empty()).then(|| Finding::new(Severity::Warning, code, summary).on(names))
}

/// Only if it holds however busy the hosts are that could not be sampled.
fn low_use(usage: &Usage) -> Option<Finding> {
    let unseen: f64 =
        usage.hosts.iter().filter(|it| it.cores_used.is_none()).map(|it| f64::from(it.cores_requested)).sum();
    let at_most = (usage.cores_used + unseen) / (usage.cores_requested as f64 + unseen);
    let limit = (usage.min_use * 1000.0).round() / 10.0;
    let summary = format!("the job uses {:.1}% of its cores, under the limit of {limit}%", usage.share * 100.0);
    (at_most < usage.min_use).then(|| {
        Finding::new(Severity::Error, Code::PlacementLowUse, summary)
            .effect("if this lasts, a site with that rule stops the job")
            .fix(Fix::advice("ask for fewer cores; `clustercheck scaling` says how many are worth having"))
    })
}

fn sleepers(hosts: &[HostUsage]) -> Option<Finding> {
    let ranks = || hosts.iter().flat_map(|host| host.ranks.iter().map(move |rank| (host, rank)));
    let awake: Vec<_> = ranks().filter(|(_, rank)| works(rank) || waits_for_io(rank)).collect();
    let warning = |code, summary: String| Finding::new(Severity::Warning, code, summary);
    match (&awake[..], ranks().count()) {
        (_, 0) => None,
        ([], _) => Some(
            warning(Code::PlacementAsleep, "every rank is asleep".to_owned())
                .effect("they wait for a message, a lock or their input")
                .fix(Fix::advice("if the job has never printed anything, run the preflight on its hosts")),
        ),
        ([(host, rank)], 2..) => Some(
            warning(Code::PlacementOneRankWorks, format!("rank {} works while the others sleep", rank.rank))
                .on([&host.name])
                .effect("the job is in a serial phase, in which more cores do not help")
                .fix(Fix::advice("sample again later; if it lasts, run that phase as a job of its own")),
        ),
        _ => {
            let is_asleep = |host: &HostUsage| !host.ranks.is_empty() && is_idle(host);
            let finding = about(Code::PlacementIdleHosts, "every rank is asleep on", hosts, is_asleep)?;
            Some(
                finding
                    .effect("the work is spread unevenly")
                    .fix(Fix::advice("share it out anew, or ask for fewer hosts")),
            )
        }
    }
}

fn empty_hosts(hosts: &[HostUsage]) -> Option<Finding> {
    let finding =
        about(Code::PlacementIdleHosts, "nothing runs on", hosts, |host| host.ranks.is_empty() && is_idle(host))?;
    let fix = Fix::advice("start more ranks, spread them with `clustercheck place`, or ask for fewer hosts");
    Some(finding.effect("the job holds those hosts for nothing").fix(fix))
}

fn piled(hosts: &[HostUsage]) -> Option<Finding> {
    let pile = |host: &HostUsage| {
        let mut by_cpus: BTreeMap<&str, usize> = BTreeMap::new();
        host.ranks.iter().filter(|rank| works(rank)).for_each(|rank| *by_cpus.entry(&rank.cpus).or_default() += 1);
        let taken: BTreeSet<u32> = by_cpus.keys().filter_map(|list| cpus::parse(list)).flatten().collect();
        let is_pile = |list: &str, ranks: usize| cpus::parse(list).is_some_and(|cpus| cpus.len() < ranks);
        let (list, ranks) =
            by_cpus.into_iter().find(|&(list, ranks)| taken.len() < host.cpus as usize && is_pile(list, ranks))?;
        Some(format!("{}: {} may run only on CPU {list}, of {}", host.name, count(ranks, "busy rank"), host.cpus))
    };
    let finding = about(Code::PlacementPiled, "ranks are piled on one core on", hosts, |host| pile(host).is_some())?;
    let fix = Fix::advice("launch with `--bind-to none`, or with a layout from `clustercheck place --threads 1`");
    Some(
        finding
            .seen_all(hosts.iter().filter_map(pile).take(4))
            .effect("they take turns, while other cores are free")
            .fix(fix),
    )
}

fn io_wait(hosts: &[HostUsage]) -> Option<Finding> {
    let finding = about(Code::PlacementIoWait, "ranks are waiting for I/O on", hosts, |host| {
        host.ranks.iter().any(waits_for_io)
    })?;
    let waiting = hosts.iter().flat_map(|host| &host.ranks).filter(|rank| waits_for_io(rank)).count();
    let finding = finding
        .seen(format!("{} spent most of the sample waiting for a disk or a file server", count(waiting, "rank")))
        .effect("more cores would not make the job faster");
    Some(finding.fix(Fix::advice("write less often or from fewer ranks, or use a local or parallel file system")))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Each letter is a rank: busy, asleep, in I/O, or piled on CPU 0. `?` is a host that gave no answer.
    fn codes(hosts: &[&str], is_job_known: bool) -> Vec<String> {
        let rank = |letter| match letter {
            'b' => Rank { cores: 1.0, runnable: 1.0, cpus: "0-3".into(), ..Rank::default() },
            'p' => Rank { cores: 0.5, runnable: 1.0, cpus: "0".into(), ..Rank::default() },
            'i' => Rank { in_io: 0.9, ..Rank::default() },
            _ => Rank::default(),
        };
        let host = |letters: &&str| {
            let ranks: Vec<Rank> = letters.trim_matches('?').chars().map(rank).collect();
            let cores_used = (*letters != "?").then(|| ranks.iter().map(|rank| rank.cores).sum());
            HostUsage { name: "a".into(), cores_requested: 4, cores_used, ranks, cpus: 4 }
        };
        let usage = Usage::judge(hosts.iter().map(host).collect(), Duration::from_secs(1), 0.1, is_job_known);
        usage.findings.iter().map(|finding| finding.code.as_str().replace("placement.", "")).collect()
    }

    #[test]
    fn each_pattern_is_named() {
        assert_eq!(codes(&["bb", "bb"], false), [""; 0]);
        assert_eq!(codes(&["bb", ""], false), ["idle-hosts"]);
        assert_eq!(codes(&["bb", "ss"], false), ["idle-hosts"]);
        assert_eq!(codes(&["bs", "ss", "ss"], false), ["low-use", "one-rank-works"]);
        assert_eq!(codes(&["ss", "ss"], false), ["low-use", "asleep"]);
        assert_eq!(codes(&["pp", "bb"], false), ["piled"]);
        assert_eq!(codes(&["ii", "bb"], false), ["io-wait"]);
    }

    #[test]
    fn what_was_not_seen_is_not_called_idle() {
        assert_eq!(codes(&["", ""], false), ["no-job"]);
        assert_eq!(codes(&["", ""], true), ["low-use", "idle-hosts"]);
        assert_eq!(codes(&["ss", "?"], false), ["unreached", "asleep"]);
    }
}
