//! Everything that a survey saw, with no judgement. `--save` stores it, so a field added later needs a default.

mod files;
mod login;
mod machine;
mod names;
mod network;
mod placement;
mod readings;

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
pub use self::stored::FORMAT_VERSION;
use crate::job::declared::{Check, Selector};
use crate::job::{Accepted, Areas, Job, PortRange, Scope, Settings, Version};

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

impl Node {
    /// By its name in the host list, or by its own.
    pub fn is_among(&self, hosts: &Selector) -> bool {
        hosts.holds(&self.name) || self.machine.as_ref().is_some_and(|machine| hosts.holds(&machine.hostname))
    }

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
pub struct ReachedHost<'a> {
    pub id: NodeId,
    pub node: &'a Node,
    pub machine: &'a Machine,
}

impl<'a> ReachedHost<'a> {
    pub fn name(&self) -> &'a str {
        &self.node.name
    }
}

impl Snapshot {
    pub fn reached(&self, id: NodeId) -> Option<ReachedHost<'_>> {
        let node = self.nodes.get(id).filter(|node| node.is_reached())?;
        Some(ReachedHost { id, node, machine: node.machine.as_ref()? })
    }

    /// The launch host included.
    pub fn all_reached(&self) -> impl Iterator<Item = ReachedHost<'_>> + Clone {
        (0..self.nodes.len()).filter_map(|id| self.reached(id))
    }

    /// The hosts that would run ranks.
    pub fn workers(&self) -> impl Iterator<Item = ReachedHost<'_>> + Clone {
        self.all_reached().filter(|host| !host.node.listed.is_empty())
    }

    /// The nodes of the host list, reached or not, in its order.
    pub fn listed(&self) -> Vec<(NodeId, &Node)> {
        let mut listed: Vec<_> = self.nodes.iter().enumerate().filter(|(_, node)| !node.listed.is_empty()).collect();
        listed.sort_by_key(|(_, node)| node.listed[0]);
        listed
    }

    /// The hosts that need a daemon started on them.
    pub fn remotes(&self) -> impl Iterator<Item = ReachedHost<'_>> + Clone {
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
    pub fn known_address(&self, host: ReachedHost) -> Option<IpAddr> {
        let logged_in_at = host.node.login.as_ref().and_then(|login| login.address).map(|address| address.ip());
        let named = [host.name(), &host.machine.hostname].map(|name| self.nodes[LAUNCH].address_of(name));
        let is_own = |address: &IpAddr| !address.is_loopback() && host.machine.owns(*address);
        logged_in_at.into_iter().chain(named.into_iter().flatten()).find(is_own)
    }

    /// The interface that has that address.
    pub fn known_interface<'a>(&self, host: ReachedHost<'a>) -> Option<&'a Interface> {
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
