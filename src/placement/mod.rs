//! Where ranks land: foreseeing what a launcher will do, and writing the file that makes it do what is wanted.

pub mod arrange;
pub mod fit;
pub mod forecast;
pub mod layout;
pub mod recipe;
pub mod render;
pub mod request;
pub mod verify;

use std::collections::HashMap;

use crate::mpi::{Family, Flavor};
use crate::snapshot::{Job, PmiKind, host_key};

/// What the scheduler has given this job on one host.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub tasks: Option<u32>,
    /// Known only under Slurm.
    pub cpus: Option<u32>,
}

impl Job {
    /// Whether the user has said anything of the ranks.
    pub fn has_placement(&self) -> bool {
        let placement = &self.placement;
        self.ranks.is_some()
            || placement.starter.is_some()
            || placement.rankfile.is_some()
            || placement.threads.is_some()
    }

    /// By `host_key`. Empty outside an allocation.
    pub fn shares(&self) -> HashMap<String, Share> {
        let hosts = self.allocation.iter().flat_map(|allocation| &allocation.hosts).enumerate();
        let share = |index: usize, tasks| Share { tasks, cpus: self.placement.allocated_cpus.get(index).copied() };
        hosts.map(|(index, host)| (host_key(&host.name), share(index, host.slots))).collect()
    }
}

/// The values of srun's `--mpi` that this MPI speaks by itself, the best first.
pub fn spoken_pmi(flavor: Flavor) -> &'static [PmiKind] {
    match flavor.family() {
        Family::OpenMpi => &[PmiKind::Pmix],
        Family::Intel if flavor == Flavor::Intel => &[PmiKind::Pmi2, PmiKind::Pmix],
        Family::Mpich | Family::Intel => &[PmiKind::Pmi2],
    }
}
