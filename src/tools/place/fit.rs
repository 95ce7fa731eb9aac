//! Whether a layout fits its hosts, and what to ask the scheduler for if not.

use super::recipe::{Launcher, Map, Place};
use crate::base::text::{count, shorten};
use crate::job::hosts::fold;
use crate::job::{Job, Severity, Share};
use crate::rules::finding::Finding;
use crate::rules::{Code, more_room};

const MAX_EXAMPLES: usize = 4;

fn lack(job: &Job, map: &Map, place: &Place, launcher: Launcher) -> Option<String> {
    let (ranks, threads) = (place.ranks.len() as u64, u64::from(map.threads.unwrap_or(1)));
    let Share { tasks, cpus } = place.share.unwrap_or(Share { tasks: None, cpus: None });
    // Open MPI takes Slurm's tasks for its slots; the others may use every CPU.
    let tasks = tasks.filter(|_| cpus.is_none() || matches!(launcher, Launcher::OpenMpi4 | Launcher::OpenMpi5));
    let listed = place.host.slots.filter(|_| !matches!(job.hosts.source, crate::job::hosts::Source::Allocation(_)));
    let cores = place.topology.as_ref().filter(|_| map.threads.is_some()).map(|it| it.usable_cores());
    let over = |needed: u64, room: Option<u32>, noun: &str, whose: &str| {
        let room = room.filter(|&room| needed > room.into())?;
        Some(format!("needs {}, but {whose} {room}", count(needed as usize, noun)))
    };
    (job.allocation.is_some() && place.share.is_none() && ranks > 0)
        .then(|| "is not in the allocation".to_owned())
        .or_else(|| over(ranks * threads, cpus, "CPU", "the allocation has"))
        .or_else(|| over(ranks, tasks, "task", "the allocation has"))
        .or_else(|| over(ranks, listed, "slot", "the host list gives it"))
        .or_else(|| over(ranks * threads, cores, "core", "this job may use"))
}

pub fn refusal(job: &Job, map: &Map, launcher: Launcher) -> Option<Finding> {
    let lacking: Vec<(&str, String)> =
        map.places.iter().filter_map(|place| Some((&*place.host.name, lack(job, map, place, launcher)?))).collect();
    let names = || lacking.iter().map(|(name, _)| *name);
    let counts: Vec<u32> = map.places.iter().map(|place| place.ranks.len() as u32).collect();
    (!lacking.is_empty()).then(|| {
        Finding::new(
            Severity::Error,
            Code::PlacementTooFewSlots,
            format!("the layout does not fit {}", shorten(&fold(names()), 200)),
        )
        .on(names())
        .seen_all(lacking.iter().take(MAX_EXAMPLES).map(|(name, why)| format!("{name} {why}")))
        .effect("the launcher would refuse it, or the ranks would share cores")
        .fix(more_room(job, &counts, map.threads))
    })
}

/// What is allowed, but probably not meant.
pub fn remarks(map: &Map) -> Vec<Finding> {
    let remark = |code: Code, what: &str, applies: &dyn Fn(&Place) -> bool| {
        let names: Vec<&str> = map.places.iter().filter(|it| applies(it)).map(|place| &*place.host.name).collect();
        let summary = format!("{what} {}", shorten(&fold(&names), 200));
        (!names.is_empty()).then(|| Finding::new(Severity::Note, code, summary).on(names))
    };
    let is_crowded =
        |place: &Place| place.topology.as_ref().is_some_and(|it| place.ranks.len() > it.usable_cpus() as usize);
    let idle = remark(Code::PlacementIdleHosts, "no rank is placed on", &|place| place.ranks.is_empty());
    idle.into_iter()
        .chain(remark(Code::PlacementOversubscribed, "there are more ranks than CPUs on", &is_crowded))
        .collect()
}
