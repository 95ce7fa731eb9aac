//! What each launcher does: how it logs in, calls home, picks addresses, and is told otherwise. No I/O.

mod hydra;
mod intel;
pub mod launch_line;
mod mpich;
mod netmod;
mod openmpi;
mod openmpi_pairing;
mod settings;
mod version;
pub mod wiring;

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

pub use self::settings::{Assignment, BuildOptions, Origin, Settings};
pub use self::version::{Family, Version};
use crate::hosts::Dialect;
use crate::search::Search;
use crate::snapshot::{Job, Machine, NodeId, PortRange, Reached};

/// The launchers whose behaviour we model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Flavor {
    #[value(name = "openmpi-4")]
    OpenMpi4,
    #[value(name = "openmpi-5")]
    OpenMpi5,
    #[value(alias = "mpich-3")]
    MpichCh3,
    #[value(alias = "mpich-4")]
    MpichUcx,
    MpichOfi,
    /// Intel MPI before 2019.
    #[value(name = "intel-2018")]
    Intel2018,
    Intel,
}

/// The MPI in use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installation {
    /// Such as `Open MPI 4.1.6`.
    pub title: String,
    /// None for a version that we do not model.
    pub flavor: Option<Flavor>,
    /// None if `--mpi` named an MPI that is not installed here.
    pub launcher: Option<LauncherFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LauncherFile {
    /// As found on `PATH`, or as typed.
    pub path: String,
    /// The directory that it really lives in, with its daemon.
    pub directory: String,
    pub version: Option<Version>,
}

/// Where a daemon is told to call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Home {
    /// Each daemon resolves it for itself.
    Name(String),
    /// The launcher first resolves this name itself, and cannot.
    UnresolvableName(String),
    /// Tried in turn.
    Addresses(Vec<IpAddr>),
}

/// A setting that names an interface.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin {
    pub variable: &'static str,
    pub layer: Layer,
    /// Otherwise a host without the interface falls back to its own choice.
    pub is_binding: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Daemons,
    Ranks,
}

/// What a launcher needs of each host.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// For a daemon and one rank; the least with which the lab's job ran.
    pub open_files: u64,
    /// For each host that the launcher itself logs in to.
    pub launcher_files_per_host: u64,
    /// In the session directory; none if it uses none.
    pub temporary_bytes: Option<u64>,
    /// From this many ranks on a host, the job dies without room in /dev/shm.
    pub shared_memory_from: Option<u32>,
    /// Otherwise it starts the ranks somewhere else.
    pub working_directory: bool,
    pub distinct_hostnames: bool,
    /// A rank refuses a peer whose address was rewritten on the way.
    pub true_source: bool,
    /// Ranks reach their daemon over it.
    pub loopback: bool,
}

/// A change of behaviour that settings may be able to bring about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    Network(NetworkChoice),
    /// With no range, one is yet to be found.
    Ports(Option<PortRange>),
    TemporaryDirectory(String),
    FlatTree,
    FullNames,
    ForwardLibraryPath,
    Daemon(String),
    Exactly(Assignment),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetworkChoice {
    pub subnets: Vec<IpNet>,
    /// Its interfaces' names, the commonest first.
    pub interfaces: Vec<String>,
    pub launch_interface: String,
    /// The names of all other interfaces.
    pub others: Vec<String>,
    /// False where the ranks use a fabric, and must be left on it.
    pub for_ranks: bool,
    pub has_ipv6: bool,
}

/// What the user sees when one of these goes wrong.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Login,
    CallHome,
    OwnName,
    RankConnection,
}

pub trait Launcher: Sync {
    fn flavor(&self) -> Flavor;

    /// Whether it starts ranks for `name` without a login.
    fn is_local(&self, name: &str, launch: Reached) -> bool;

    /// The name that it passes to ssh.
    fn login_name<'n>(&self, name: &'n str) -> &'n str {
        name
    }

    /// Whether it takes names that agree up to the first dot for one host.
    fn merges_short_names(&self) -> bool {
        false
    }

    fn ssh_command(&self) -> Vec<String>;

    /// Whether the user has told it to use ssh even inside an allocation.
    fn is_held_to_ssh(&self) -> bool;

    /// Who starts whose daemon, as (parent, child), for these hosts in their listed order. Those left out are
    /// started by the launcher itself.
    fn spawn_tree(&self, _listed: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        Vec::new()
    }

    /// A path, or a name that the remote shell must find.
    fn daemon(&self, launcher: &LauncherFile) -> String;

    /// Files of the installation that ranks need. Those that the launch host lacks are not looked for elsewhere.
    fn files(&self, launcher: &LauncherFile) -> Vec<String> {
        vec![format!("{}/lib/libmpi.so.12", launcher.directory.trim_end_matches("/bin"))]
    }

    /// How a remote rank's program and libraries are found.
    fn rank_search(&self, launcher: Option<&LauncherFile>) -> Search;

    fn home(&self, parent: Reached) -> Home;

    /// Whether a daemon takes several addresses as they are listed, rather than the likeliest first.
    fn tries_addresses_in_order(&self) -> bool {
        false
    }

    /// The addresses of `to` that ranks on `from` would dial. Every one of them must work.
    fn rank_addresses(&self, from: Reached, to: Reached) -> Vec<IpAddr>;

    /// Whether each rank gets its address by resolving its host's listed name.
    fn ranks_resolve_own_name(&self) -> bool {
        false
    }

    /// Whether ranks would take an RDMA fabric, if every host has one.
    fn prefers_fabric(&self) -> bool;

    /// The setting, if any, that forbids the ranks to fall back to TCP.
    fn fabric_demand(&self) -> Option<&'static str>;

    /// A list of transports that leaves out the one by which a rank reaches itself, and the list mended.
    fn missing_self(&self) -> Option<Assignment> {
        None
    }

    /// Two settings that it refuses to have together.
    fn conflict(&self) -> Option<[&'static str; 2]> {
        None
    }

    /// The settings that name an interface which this host lacks.
    fn absent_pins(&self, host: Reached) -> Vec<Pin>;

    fn ports(&self, layer: Layer) -> PortRange;

    /// Each must be writable, or possible to create.
    fn temporary_directories(&self, _machine: &Machine) -> Vec<String> {
        Vec::new()
    }

    fn needs(&self) -> Needs;

    /// Empty if no setting of this launcher does it.
    fn cure(&self, remedy: &Remedy) -> Vec<Assignment> {
        match remedy {
            Remedy::Exactly(assignment) => vec![assignment.clone()],
            _ => self.assignments(remedy),
        }
    }

    fn assignments(&self, remedy: &Remedy) -> Vec<Assignment>;

    /// The same as options of mpirun; none if it can only be exported.
    fn flags(&self, assignment: &Assignment) -> Option<Vec<String>>;

    fn symptom(&self, failure: Failure) -> &'static str;
}

impl Flavor {
    pub const ALL: [Self; 7] =
        [Self::OpenMpi4, Self::OpenMpi5, Self::MpichCh3, Self::MpichUcx, Self::MpichOfi, Self::Intel2018, Self::Intel];

    pub fn title(self) -> &'static str {
        match self {
            Self::OpenMpi4 => "Open MPI 4",
            Self::OpenMpi5 => "Open MPI 5",
            Self::MpichCh3 => "MPICH with ch3",
            Self::MpichUcx => "MPICH with UCX",
            Self::MpichOfi => "MPICH with libfabric",
            Self::Intel2018 => "Intel MPI before 2019",
            Self::Intel => "Intel MPI since 2019",
        }
    }

    pub fn family(self) -> Family {
        match self {
            Self::OpenMpi4 | Self::OpenMpi5 => Family::OpenMpi,
            Self::MpichCh3 | Self::MpichUcx | Self::MpichOfi => Family::Mpich,
            Self::Intel2018 | Self::Intel => Family::Intel,
        }
    }

    pub fn dialect(self, launcher: Option<&LauncherFile>) -> Dialect {
        let series = launcher.and_then(|launcher| launcher.version.as_ref()).map(Version::series);
        match self {
            Self::OpenMpi4 | Self::OpenMpi5 => Dialect::OpenMpi,
            Self::MpichCh3 | Self::MpichUcx | Self::MpichOfi if series >= Some((4, 3)) => Dialect::Hydra43,
            Self::MpichCh3 | Self::MpichUcx | Self::MpichOfi => Dialect::Hydra,
            Self::Intel2018 => Dialect::Intel2018,
            Self::Intel => Dialect::Intel,
        }
    }

    pub fn model(self, settings: &Settings) -> Box<dyn Launcher + '_> {
        match self.family() {
            Family::OpenMpi => Box::new(openmpi::OpenMpi::new(self, settings)),
            Family::Mpich => Box::new(mpich::Mpich::new(self, settings)),
            Family::Intel => Box::new(intel::Intel::new(self, settings)),
        }
    }
}

impl Job {
    pub fn flavor(&self) -> Option<Flavor> {
        self.mpi.as_ref()?.flavor
    }

    pub fn launcher(&self) -> Option<&LauncherFile> {
        self.mpi.as_ref()?.launcher.as_ref()
    }

    /// The model of the MPI in use.
    pub fn model(&self) -> Option<Box<dyn Launcher + '_>> {
        self.flavor().map(|flavor| flavor.model(&self.settings))
    }

    /// That model, or all of them where the MPI is not known.
    pub fn models(&self) -> Vec<Box<dyn Launcher + '_>> {
        match self.model() {
            Some(model) => vec![model],
            None => Flavor::ALL.iter().map(|flavor| flavor.model(&self.settings)).collect(),
        }
    }

    /// Whether the scheduler, not ssh, would start the daemons.
    pub fn is_scheduler_launched(&self) -> bool {
        self.allocation.is_some() && !self.model().is_some_and(|model| model.is_held_to_ssh())
    }
}

/// The names that every launcher takes for the launch host.
pub fn is_plainly_local(name: &str, launch: &Machine) -> bool {
    name.eq_ignore_ascii_case("localhost")
        || name.eq_ignore_ascii_case(&launch.hostname)
        || name.parse().is_ok_and(|address| launch.owns(address))
}

fn has_same_short_name(name: &str, launch: &Machine) -> bool {
    crate::snapshot::short_name(name).eq_ignore_ascii_case(crate::snapshot::short_name(&launch.hostname))
}

pub fn resolves_to_launch_host(name: &str, launch: Reached) -> bool {
    launch.node.address_of(name).is_some_and(|address| launch.machine.interface_with(address).is_some())
}
