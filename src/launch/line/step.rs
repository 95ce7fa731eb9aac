//! Which hosts of its allocation a step of `srun` runs on.

use super::options::LaunchLine;
use crate::job::hosts::{Host, expand, host_key};

/// With these, Slurm passes over the nodes that lack something.
const DEMANDS: [&str; 8] = ["C", "constraint", "gres", "G", "gpus", "gpus-per-node", "gpus-per-task", "tmp"];

/// `allocated` is in Slurm's order, and `cpus` has the job's CPUs on each. None if only Slurm can tell.
pub fn hosts(line: &LaunchLine, allocated: &[Host], cpus: &[u32]) -> Option<Vec<Host>> {
    let excluded = match line.value(&["x", "exclude"]) {
        Some(list) => Vec::from_iter(expand(list).ok()?.iter().map(|name| host_key(name))),
        None => Vec::new(),
    };
    let number = |options: &[&str]| line.value(options)?.rsplit('-').next()?.parse::<usize>().ok();
    let offered = allocated.iter().skip(number(&["r", "relative"]).unwrap_or(0));
    let mut hosts = Vec::from_iter(offered.filter(|host| !excluded.contains(&host_key(&host.name))).cloned());
    let limits = number(&["N", "nodes"]).into_iter().chain(line.ranks.map(|ranks| ranks as usize));
    if let Some(most) = limits.min().filter(|&most| most < hosts.len()) {
        // Of nodes that are alike, Slurm takes the first.
        if line.has(&DEMANDS) || cpus.windows(2).any(|pair| pair[0] != pair[1]) {
            return None;
        }
        hosts.truncate(most);
    }
    // srun refuses a step that is left with no host, and says why.
    Some(if hosts.is_empty() { allocated.to_vec() } else { hosts })
}
