//! Who logs in to whom, which daemons run and whom they call, and what environment a rank gets.

mod each_host;
pub mod hydra;
mod intel;
mod mpich;
mod open_mpi;
pub mod open_mpi_parameters;
mod open_mpi_placement;
pub mod srun;

use super::forecast::{Forecast, RankHost};
use super::{Setup, forecast};
use crate::facts::{Machine, NodeId, ReachedHost, RelayPort, SlurmConfig, Snapshot};
use crate::job::{Assignment, Flavor, LaunchedBy};
use crate::launch::{Flaw, Home, Remedy, Startup, Temporary};

pub fn choose<'a>(setup: Setup<'a>, flavor: Option<Flavor>) -> Box<dyn Starter + 'a> {
    match (&setup.job.launched_by, flavor) {
        (LaunchedBy::Srun(_), _) => Box::new(srun::Srun(setup)),
        (&LaunchedBy::EachHost(launcher), _) => Box::new(each_host::EachHost { setup, launcher }),
        (_, Some(flavor @ (Flavor::OpenMpi4 | Flavor::OpenMpi5))) => Box::new(open_mpi::OpenMpi::new(setup, flavor)),
        (_, Some(flavor @ (Flavor::Intel2018 | Flavor::Intel))) => Box::new(intel::IntelHydra::new(setup, flavor)),
        (_, Some(flavor)) => Box::new(mpich::MpichHydra::new(setup, flavor)),
        (_, None) => Box::new(Unknown(setup)),
    }
}

/// What does not depend on a host is in `Startup`. Each default is that of a starter which has no such thing.
pub trait Starter: Sync {
    fn startup(&self) -> Startup;

    /// Whether it takes `name` for the launch host.
    fn is_local(&self, name: &str, launch: ReachedHost) -> bool {
        super::resolves_to_launch_host(name, launch)
    }

    /// Who starts whose daemon, as (parent, child), for these hosts in their listed order. Those left out are
    /// started by the launcher itself.
    fn spawn_tree(&self, _listed: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        Vec::new()
    }

    /// Where the daemons that `parent` starts call back to.
    fn home(&self, _parent: ReachedHost) -> Option<Home> {
        None
    }

    /// Whether remote ranks get a variable, if the launcher has it.
    fn exports(&self, _variable: &str) -> bool {
        true
    }

    /// The connections that its PMI makes among these hosts, in their listed order, as (from, to, where).
    fn relays(&self, _hosts: &[NodeId], _slurm: &SlurmConfig) -> Vec<(NodeId, NodeId, RelayPort)> {
        Vec::new()
    }

    /// Its own setting that names an interface, if it hands that interface's address to each rank.
    fn interface_variable(&self) -> Option<&'static str> {
        None
    }

    fn temporary(&self, _machine: &Machine) -> Option<Temporary> {
        None
    }

    /// Whether its hwloc would look for X displays on a host that has the plug-in for that.
    fn searches_for_displays(&self, _host: ReachedHost) -> bool {
        false
    }

    /// The ranks that it thinks a host has room for.
    fn slots(&self, host: &RankHost) -> Option<u32> {
        Some(host.written.unwrap_or(1))
    }

    /// The size of a job that is given none, if that is not its slots.
    fn default_ranks(&self, _hosts: &[RankHost]) -> Option<u64> {
        None
    }

    /// The ranks on each host, and whether those counts can be relied on.
    fn distribute(&self, forecast: &Forecast) -> (Vec<u64>, bool) {
        (forecast::fill(forecast.ranks, &forecast.room(|host| host.slots)), false)
    }

    fn flaws(&self, _snapshot: &Snapshot) -> Vec<Flaw> {
        Vec::new()
    }

    fn flaws_on(&self, _host: ReachedHost) -> Vec<Flaw> {
        Vec::new()
    }

    /// Its own part of a cure.
    fn cure(&self, _remedy: &Remedy) -> Vec<Assignment> {
        Vec::new()
    }

    /// What else must be set for these to reach the ranks.
    fn forward(&self, _for_ranks: &[Assignment]) -> Option<Assignment> {
        None
    }

    /// The option that hands a variable on to the ranks.
    fn forwarding_option(&self, _variable: &str) -> Option<String> {
        None
    }

    fn options_for(&self, _assignment: &Assignment) -> Option<Vec<String>> {
        None
    }
}

/// Stands in while the survey has no MPI to go by.
struct Unknown<'a>(Setup<'a>);

impl Starter for Unknown<'_> {
    fn startup(&self) -> Startup {
        Startup::plain(self.0.job)
    }
}
