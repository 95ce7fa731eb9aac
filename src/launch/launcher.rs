//! What the model of a launcher must answer, and the terms in which it answers.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::facts::{Machine, NodeId, ReachedHost};
use crate::job::{Assignment, PortRange};
use crate::launch::search::Search;
use crate::launch::{Flavor, LauncherFile};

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

/// What carries the ranks' messages between hosts. Of two hosts' answers, the lesser holds for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transport {
    Tcp,
    Unknown,
    Fabric,
}

/// What a launcher needs of each host. An amount is the least with which the lab's job ran.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// For a daemon and one rank.
    pub open_files: u64,
    /// For each host that the launcher itself logs in to.
    pub launcher_files_per_host: u64,
    pub address_bytes: u64,
    pub stack_bytes: u64,
    /// The largest file that it makes.
    pub file_bytes: u64,
    /// Of those that the kernel hands out, for a daemon and one rank.
    pub local_ports: u32,
    /// In the session directory; none if it uses none.
    pub temporary_bytes: Option<u64>,
    /// Otherwise it goes elsewhere when it cannot make a file in /dev/shm.
    pub shared_memory_files: bool,
    /// From this many ranks on a host, the job dies if /dev/shm takes its files but is full.
    pub shared_memory_from: Option<u32>,
    /// Otherwise it starts the ranks somewhere else.
    pub working_directory: bool,
    pub distinct_hostnames: bool,
    /// Before a login it resolves its own hostname, whatever it is told.
    pub own_hostname: bool,
    /// A rank refuses a peer whose address was rewritten on the way.
    pub true_source: bool,
    /// Otherwise two ranks get by if the one that can reach the other happens to call first.
    pub both_directions: bool,
    /// A rank calls from its device's first address, and is known by the last.
    pub one_address_each: bool,
    /// The job's processes on a host talk over it.
    pub loopback: bool,
    /// Ranks find their interfaces there.
    pub sysfs: bool,
}

/// Shell code that a launcher has each login run ahead of its daemon.
pub struct Preamble {
    /// It runs `~/.profile`, which a remote `sh` or `ksh` would not.
    pub runs_profile: bool,
    /// It sets the library paths, in the language of one kind of shell.
    pub sets_paths: bool,
    /// It is written for the first remote host's shell, and not the launch host's.
    pub asks_for_shell: bool,
    /// Its form for `sh` reads variables that may not be set.
    pub reads_unset: bool,
}

/// Where a launcher keeps its files on a host. Each directory must be writable, or possible to create.
pub struct Temporary {
    pub base: String,
    /// The one inside it, if every job has the same.
    pub session: Option<String>,
}

/// A change of behaviour that settings may be able to bring about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    Network(NetworkChoice),
    Ports {
        /// None until one is found.
        range: Option<PortRange>,
        /// False where the ranks use a fabric, and must be left on it.
        for_ranks: bool,
    },
    TemporaryDirectory(String),
    FlatTree,
    AskForShell,
    FullNames,
    ForwardLibraryPath,
    OwnLibfabric,
    NoDisplaySearch,
    Daemon(String),
    /// Undoes what the hosts' own start-up files set.
    Overrule(&'static str),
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
    fn is_local(&self, name: &str, launch: ReachedHost) -> bool;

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

    /// The setting, if any, that has it start its daemons by other means than a login, even outside an allocation.
    fn other_starter(&self) -> Option<&'static str>;

    /// Who starts whose daemon, as (parent, child), for these hosts in their listed order. Those left out are
    /// started by the launcher itself.
    fn spawn_tree(&self, _listed: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        Vec::new()
    }

    /// A path, or a name that the remote shell must find.
    fn daemon(&self, launcher: &LauncherFile) -> String;

    fn preamble(&self, _launcher: &LauncherFile) -> Option<Preamble> {
        None
    }

    /// Files of the installation that ranks need. Those that the launch host lacks are not looked for elsewhere.
    fn files(&self, launcher: &LauncherFile) -> Vec<String>;

    /// How a remote rank's program and libraries are found.
    fn rank_search(&self, launcher: Option<&LauncherFile>) -> Search;

    /// Whether remote ranks get the launcher's value of a variable, in place of their login's.
    fn passes_on(&self, variable: &str) -> bool;

    fn home(&self, parent: ReachedHost) -> Home;

    /// Whether a daemon takes several addresses as they are listed, rather than the likeliest first.
    fn tries_addresses_in_order(&self) -> bool {
        false
    }

    /// The addresses of `to` that ranks on `from` would dial. Every one of them must work.
    fn rank_addresses(&self, from: ReachedHost, to: ReachedHost) -> Vec<IpAddr>;

    /// Whether each rank gets its address by resolving its host's listed name.
    fn ranks_resolve_own_name(&self) -> bool {
        false
    }

    /// What the ranks would take on a host that has an active RDMA port.
    fn transport(&self, host: ReachedHost) -> Transport;

    /// Whether its hwloc would look for X displays on a host that has the plug-in for that.
    fn searches_for_displays(&self, _launcher: &LauncherFile, _host: ReachedHost) -> bool {
        false
    }

    /// The setting, if any, that forbids the ranks to fall back to TCP.
    fn fabric_demand(&self) -> Option<&'static str>;

    /// The settings that choose among libfabric's providers, if the ranks use it.
    fn provider_lists(&self) -> &'static [&'static str] {
        &[]
    }

    /// The netmod of MPICH that chooses the ranks' interfaces.
    fn netmod(&self) -> Option<&'static str> {
        None
    }

    fn uses_udp(&self) -> bool {
        false
    }

    /// A list of transports that leaves out the one by which a rank reaches itself, and the list mended.
    fn missing_self(&self) -> Option<Assignment> {
        None
    }

    /// A choice of interfaces under which other hosts would be given a loopback address, and the choice mended.
    fn offers_loopback(&self, _machine: &Machine) -> Option<Assignment> {
        None
    }

    /// A setting that the ranks refuse beside the address that the launcher gives them.
    fn second_address(&self) -> Option<&'static str> {
        None
    }

    /// Two settings that it refuses to have together.
    fn conflict(&self) -> Option<[&'static str; 2]> {
        None
    }

    /// The settings that name an interface which this host lacks.
    fn absent_pins(&self, host: ReachedHost) -> Vec<Pin>;

    fn ports(&self, layer: Layer) -> PortRange;

    /// A range of ports that it cannot read, and the range mended.
    fn unreadable_ports(&self) -> Option<Assignment> {
        None
    }

    fn temporary(&self, _machine: &Machine) -> Option<Temporary> {
        None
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
