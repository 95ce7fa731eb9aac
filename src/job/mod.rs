//! What the user wants to run, as plain data. Nothing here knows any other host.

pub mod declared;
pub mod hosts;
mod mpi;
mod placement;
mod ports;
pub mod rankfile;
mod refusal;
mod settings;
mod site;
pub mod variables;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use self::mpi::*;
pub use self::placement::*;
pub use self::ports::PortRange;
pub use self::refusal::Refusal;
pub use self::settings::*;
pub use self::site::*;
use crate::job::hosts::{Host, HostList, Scheduler, host_key};

/// What the user means to launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub hosts: HostList,
    /// The allocation that we are inside, if any.
    pub allocation: Option<Allocation>,
    pub mpi: Option<Installation>,
    pub settings: Settings,
    /// Its arguments may hold secrets, and are not kept.
    pub program: Option<String>,
    /// Those that a launch line joins to it with `:`.
    #[serde(default)]
    pub other_programs: Vec<String>,
    /// The launcher copies the program to the hosts.
    #[serde(default)]
    pub sends_program: bool,
    /// And other files.
    #[serde(default)]
    pub sends_files: bool,
    /// The command's launcher, if it is one that we have no model of.
    #[serde(default)]
    pub unknown_launcher: Option<String>,
    /// Nothing named the hosts, so this machine stands in for them.
    #[serde(default)]
    pub lacks_hosts: bool,
    /// Why the launcher would turn its line down.
    #[serde(default)]
    pub refusal: Option<Refusal>,
    pub ranks: Option<u32>,
    #[serde(default)]
    pub placement: Placement,
    pub working_directory: String,
    /// The launch line names it, so no other will do.
    #[serde(default)]
    pub demands_directory: bool,
    pub paths: Vec<String>,
    /// Ports to test in place of those that MPI would use.
    pub ports: Vec<PortRange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allocation {
    pub scheduler: Scheduler,
    pub hosts: Vec<Host>,
    #[serde(default)]
    pub support: SchedulerSupport,
}

/// How much of a scheduler the MPI was built to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SchedulerSupport {
    /// It has the scheduler start its daemons, or is not known not to.
    #[default]
    Full,
    /// It reads the allocation, and logs in by ssh.
    HostsOnly,
    None,
}

/// What the scheduler has given this job on one host.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub tasks: Option<u32>,
    /// Known only under Slurm.
    pub cpus: Option<u32>,
}

impl Job {
    pub fn flavor(&self) -> Option<Flavor> {
        self.mpi.as_ref()?.flavor
    }

    pub fn launcher(&self) -> Option<&LauncherFile> {
        self.mpi.as_ref()?.launcher.as_ref()
    }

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
