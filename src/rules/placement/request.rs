//! What to ask the scheduler for.

use crate::job::Job;
use crate::job::hosts::Scheduler;
use crate::rules::Fix;
use crate::rules::placement::count;

/// The request to make of Slurm for these ranks on each host.
pub fn more_room(job: &Job, counts: &[u32], threads: Option<u32>) -> Fix {
    let (hosts, most) = (counts.len(), counts.iter().max().copied().unwrap_or(1));
    let each = threads
        .filter(|&it| it > 1)
        .map(|it| format!(" --cpus-per-task={it} --threads-per-core=1"))
        .unwrap_or_default();
    match job.allocation.as_ref().map(|allocation| allocation.scheduler) {
        Some(Scheduler::Slurm) => Fix::run(
            "ask salloc or sbatch for room for the fullest host on every node",
            format!("salloc --nodes={hosts} --ntasks-per-node={most}{each}"),
        ),
        Some(_) => Fix::advice(format!(
            "ask the scheduler for {} with {} each",
            count(hosts, "host"),
            count(most as usize, "slot")
        )),
        None => Fix::advice("list more hosts or slots, or ask for fewer ranks or threads"),
    }
}
