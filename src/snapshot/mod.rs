//! Everything that a survey saw, with no judgement. `--save` stores it, so a field added later needs a default.

mod files;
mod login;
mod machine;
mod names;
mod network;
mod placement;
mod readings;
mod site;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

pub use self::files::*;
pub use self::login::*;
pub use self::machine::*;
pub use self::names::*;
pub use self::network::*;
pub use self::placement::*;
pub use self::readings::*;
pub use self::site::*;
pub use self::stored::FORMAT_VERSION;
use crate::declared::Check;
use crate::hosts::{Host, HostList, Scheduler};
use crate::mpi::refusal::Refusal;
use crate::mpi::{Installation, Settings, Version};

/// An index into `Snapshot::nodes`.
pub type NodeId = usize;

/// The machine on which clustercheck runs, and mpirun would.
pub const LAUNCH: NodeId = 0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub format_version: u32,
    /// Seconds since 1970.
    pub started: u64,
    pub seconds: f64,
    /// The run's deadline passed before every question was asked.
    pub out_of_time: bool,
    pub via: Via,
    pub areas: Areas,
    pub job: Job,
    /// The launch host, whether listed or not, then the other hosts in their order.
    pub nodes: Vec<Node>,
    /// Sorted.
    pub endpoints: Vec<Endpoint>,
    /// Whether every host dialled every other, rather than a sample.
    pub all_pairs: bool,
    pub tree_logins: Vec<TreeLogin>,
    pub speeds: Vec<Speed>,
    /// For a listed name that does not resolve, a similar one that does.
    pub near_misses: BTreeMap<String, String>,
    /// The declared checks that were made, without their command lines.
    #[serde(default)]
    pub declared: Vec<Check>,
    #[serde(default)]
    pub accepted: Vec<Accepted>,
    #[serde(default)]
    pub scope: Scope,
    /// What `--state` remembered of each host.
    #[serde(default)]
    pub earlier_links: BTreeMap<String, Link>,
}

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

/// The choice made with `--only` and `--skip`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Areas {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// As in the host list; the hostname for a launch host that is not listed.
    pub name: String,
    /// Its entries in the host list. Only the launch host can have none, or several.
    pub listed: Vec<usize>,
    /// None on the launch host.
    pub login: Option<Login>,
    /// The launcher's shortened name failed, so `login` used the name as listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short_name_login: Option<Login>,
    pub machine: Option<Machine>,
    /// The least by which its clock can be ahead of the launch host's, in seconds.
    pub clock_skew: f64,
    pub names: Option<Names>,
    pub paths: Vec<PathProbe>,
    /// What its own launcher says, asked only if its MPI files differ from the launch host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mpi_version: Option<Version>,
    /// For each list of providers that its ranks would be given, those that libfabric then offers there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub providers: BTreeMap<String, BTreeSet<String>>,
    /// libfabric did not load there, or offered not even TCP.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_libfabric: bool,
    /// Whether UCX offers an RDMA transport there. Asked only if every host has an active port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ucx_has_rdma: Option<bool>,
    /// What its own files of settings say, read only if they differ from the launch host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_settings: Option<Settings>,
    /// Asked only if the job has a placement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<Topology>,
    pub listeners: Vec<Listener>,
    pub dials: Vec<DialRun>,
    /// One for each of `Snapshot::declared`, or none.
    pub readings: Vec<Reading>,
}

impl Areas {
    pub fn includes(&self, area: &str) -> bool {
        let names = |list: &[String]| list.iter().any(|name| name == area);
        (self.only.is_empty() || names(&self.only)) && !names(&self.skip)
    }
}

impl Node {
    pub fn probe(&self, role: Role) -> Option<&PathProbe> {
        self.paths.iter().find(|probe| probe.role == role)
    }

    pub fn probe_at(&self, role: Role, path: &str) -> Option<&PathProbe> {
        self.paths.iter().find(|probe| probe.role == role && probe.path == path)
    }

    /// None if the name was not looked up here, or the answer was the launch host's and so was not kept.
    pub fn lookup(&self, name: &str) -> Option<&Lookup> {
        self.names.as_ref()?.lookups.get(name)
    }

    /// The address that a launcher here would get for `name`.
    pub fn address_of(&self, name: &str) -> Option<IpAddr> {
        name.parse().ok().or_else(|| self.lookup(name)?.first())
    }

    pub fn port(&self, range: PortRange) -> Option<u16> {
        self.listeners.iter().find(|listener| listener.range == range)?.port.as_ref().ok().copied()
    }

    /// Whether its agent started and stayed to the end.
    pub fn is_reached(&self) -> bool {
        self.machine.is_some() && self.login.as_ref().is_none_or(|login| login.failure.is_none())
    }
}

/// A node that answered.
#[derive(Clone, Copy)]
pub struct Reached<'a> {
    pub id: NodeId,
    pub node: &'a Node,
    pub machine: &'a Machine,
}

impl<'a> Reached<'a> {
    pub fn name(&self) -> &'a str {
        &self.node.name
    }
}

impl Snapshot {
    pub fn reached(&self, id: NodeId) -> Option<Reached<'_>> {
        let node = self.nodes.get(id).filter(|node| node.is_reached())?;
        Some(Reached { id, node, machine: node.machine.as_ref()? })
    }

    /// The launch host included.
    pub fn all_reached(&self) -> impl Iterator<Item = Reached<'_>> + Clone {
        (0..self.nodes.len()).filter_map(|id| self.reached(id))
    }

    /// The hosts that would run ranks.
    pub fn workers(&self) -> impl Iterator<Item = Reached<'_>> + Clone {
        self.all_reached().filter(|host| !host.node.listed.is_empty())
    }

    /// The nodes of the host list, reached or not, in its order.
    pub fn listed(&self) -> Vec<(NodeId, &Node)> {
        let mut listed: Vec<_> = self.nodes.iter().enumerate().filter(|(_, node)| !node.listed.is_empty()).collect();
        listed.sort_by_key(|(_, node)| node.listed[0]);
        listed
    }

    /// The hosts that need a daemon started on them.
    pub fn remotes(&self) -> impl Iterator<Item = Reached<'_>> + Clone {
        self.all_reached().filter(|host| host.id != LAUNCH)
    }

    /// How many ranks a node would take if its slots were filled.
    pub fn slots(&self, node: &Node) -> u32 {
        node.listed.iter().map(|&entry| self.job.hosts.hosts[entry].slots.unwrap_or(1)).fold(0, u32::saturating_add)
    }

    /// Its slots, if the host list gives it a count.
    pub fn written_slots(&self, node: &Node) -> Option<u32> {
        node.listed.iter().any(|&entry| self.job.hosts.hosts[entry].slots.is_some()).then(|| self.slots(node))
    }

    /// The address of its own by which the launch host reaches a host, or names itself.
    pub fn known_address(&self, host: Reached) -> Option<IpAddr> {
        let logged_in_at = host.node.login.as_ref().and_then(|login| login.address).map(|address| address.ip());
        let named = [host.name(), &host.machine.hostname].map(|name| self.nodes[LAUNCH].address_of(name));
        let is_own = |address: &IpAddr| !address.is_loopback() && host.machine.owns(*address);
        logged_in_at.into_iter().chain(named.into_iter().flatten()).find(is_own)
    }

    /// The interface that has that address.
    pub fn known_interface<'a>(&self, host: Reached<'a>) -> Option<&'a Interface> {
        host.machine.interface_with(self.known_address(host)?)
    }

    /// None if `from` did not dial it.
    pub fn outcome(&self, from: NodeId, endpoint: Endpoint) -> Option<Outcome> {
        let index = self.endpoints.binary_search(&endpoint).ok()? as u32;
        let runs = &self.nodes[from].dials;
        let run = runs.get(runs.partition_point(|run| run.1 < index))?;
        (run.0 <= index).then_some(run.2)
    }

    pub fn dials(&self, from: NodeId) -> impl Iterator<Item = (Endpoint, Outcome)> + '_ {
        let runs = self.nodes[from].dials.iter();
        runs.flat_map(|&DialRun(first, last, outcome)| {
            self.endpoints[first as usize..=last as usize].iter().map(move |&endpoint| (endpoint, outcome))
        })
    }
}
