//! How the user means to place the ranks.

use crate::job::rankfile::Rankfile;

/// What is known of the launch beyond its hosts and number of ranks. No option's value is kept as text.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub hosts_given: HostsGiven,
    pub threads: Option<u32>,
    /// The launcher itself reserves a core, or a CPU, for each thread.
    pub reserves_threads: bool,
    pub ranks_per_host: Option<u32>,
    pub ranks_per_socket: Option<u32>,
    /// The least that srun's `--nodes` accepts.
    pub fewest_hosts: Option<u32>,
    /// Open MPI's `--nolocal`.
    pub spares_launch_host: bool,
    /// The last that Open MPI's `--cpu-set` names.
    pub highest_cpu: Option<u32>,
    /// The last that Hydra's `-bind-to user:` names for each rank of a host.
    pub highest_cpus_by_rank: Vec<u32>,
    pub mapping: Mapping,
    pub binding: Binding,
    pub oversubscribe: bool,
    /// Open MPI counts hardware threads as cores.
    pub hardware_threads: bool,
    pub rankfile: Option<Rankfile>,
    pub rankfile_option: Option<RankfileOption>,
    /// Under Slurm, the CPUs that the job holds on each host of the allocation, in order.
    pub allocated_cpus: Vec<u32>,
    /// As named by srun's `--mpi`.
    pub pmi_chosen: Option<PmiKind>,
}

/// How the launcher is told of the hosts, which decides what it makes of their counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostsGiven {
    /// Not on a launch line, so the reading that works best is assumed.
    #[default]
    Unstated,
    Hostfile,
    Machinefile,
    List,
    /// Only the rankfile names them.
    Rankfile,
    /// In a way that we do not follow, so their slots are not known.
    Otherwise,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mapping {
    #[default]
    Default,
    BySlot,
    ByNode,
    /// One that we do not follow, so only totals are judged.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Default,
    None,
    Core,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankfileOption {
    /// `-rf`
    Short,
    /// `--rankfile`
    Long,
    /// `--map-by rankfile:file=`
    MapBy,
}

/// One of srun's ways to introduce ranks to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PmiKind {
    None,
    Pmi2,
    Pmix,
    Other,
}

impl PmiKind {
    pub fn of(name: &str) -> Self {
        match name {
            "none" | "(null)" => Self::None,
            "pmi2" => Self::Pmi2,
            _ if name.starts_with("pmix") => Self::Pmix,
            _ => Self::Other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Pmi2 => "pmi2",
            Self::Pmix => "pmix",
            Self::Other => "another",
        }
    }
}
