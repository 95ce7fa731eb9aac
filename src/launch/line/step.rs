//! Which hosts of its allocation a step of `srun` runs on.

use super::options::LaunchLine;
use crate::job::Placement;
use crate::job::hosts::{Host, expand, host_key};

/// With these, a step may leave hosts out. Without them, the forecast tells which hosts get no rank.
pub const NARROWING: [&str; 6] = ["N", "nodes", "x", "exclude", "r", "relative"];
/// With these, Slurm passes over the nodes that lack something.
const DEMANDS: [&str; 8] = ["C", "constraint", "gres", "G", "gpus", "gpus-per-node", "gpus-per-task", "tmp"];

/// `allocated` is in Slurm's order. The answer is none if only Slurm can tell.
pub fn hosts(line: &LaunchLine, allocated: &[Host], placement: &Placement) -> Option<Vec<Host>> {
    let excluded = match line.value(&["x", "exclude"]) {
        Some(list) => Vec::from_iter(expand(list).ok()?.iter().map(|name| host_key(name))),
        None => Vec::new(),
    };
    let number = |options: &[&str]| line.value(options)?.rsplit('-').next()?.parse::<usize>().ok();
    let first = number(&["r", "relative"]).unwrap_or(0);
    let offered =
        Vec::from_iter((first..allocated.len()).filter(|&at| !excluded.contains(&host_key(&allocated[at].name))));
    let limits = number(&["N", "nodes"]).into_iter().chain(line.ranks.map(|ranks| ranks as usize));
    let (taken, others) = offered.split_at(limits.fold(offered.len(), usize::min));
    if taken.is_empty() {
        // srun refuses such a step, and says why.
        return Some(allocated.to_vec());
    }

    // Slurm takes the first hosts, unless they cannot hold the step and others can.
    let room = |at: &usize| placement.allocated_cpus.get(*at).map_or(1, |cpus| cpus / placement.threads.unwrap_or(1));
    let least = taken.iter().map(room).min().unwrap_or(0);
    let fits = least >= placement.ranks_per_host.unwrap_or(1)
        && taken.iter().map(room).sum::<u32>() >= line.ranks.unwrap_or(1);
    let may_be_better = |other: &usize| line.has(&DEMANDS) || (!fits && room(other) > least);
    if others.iter().any(may_be_better) {
        return None;
    }
    Some(taken.iter().map(|&at| allocated[at].clone()).collect())
}
