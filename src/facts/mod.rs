//! Everything that a survey saw, with no judgement.

mod fabric;
mod files;
mod launcher;
mod login;
mod machine;
mod names;
mod network;
mod observation;
mod placement;
mod rank;
mod readings;
mod rehearsal;
mod slurm;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

pub use self::fabric::*;
pub use self::files::*;
pub use self::launcher::*;
pub use self::login::*;
pub use self::machine::*;
pub use self::names::*;
pub use self::network::*;
pub use self::observation::*;
pub use self::placement::*;
pub use self::rank::*;
pub use self::readings::*;
pub use self::rehearsal::*;
pub use self::slurm::*;
use crate::base::yaml::Words;
use crate::job::declared::{Check, Selector};
use crate::job::{Accepted, Areas, Job, PortRange, Refusal, Scope, Settings, Severity, Version};

/// An index into `Snapshot::nodes`.
pub type NodeId = usize;

/// The machine on which clustercheck runs, and mpirun would.
pub const LAUNCH: NodeId = 0;
/// How a look at a host's files fails.
pub const NO_CHILD: &str = "the agent could not start a process there";

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Seconds since 1970.
    pub started: u64,
    pub seconds: f64,
    /// The run's deadline passed before every question was asked.
    pub out_of_time: bool,
    pub via: Via,
    pub areas: Areas,
    pub job: Job,
    pub launcher: LauncherFacts,
    /// Asked for only where Slurm has a part.
    pub slurm: Observation<SlurmConfig>,
    pub steps: Steps,
    /// The launch host, whether listed or not, then the other hosts in their order.
    pub nodes: Vec<Node>,
    /// Sorted.
    pub endpoints: Vec<Endpoint>,
    /// Whether every host dialled every other, rather than a sample.
    pub all_pairs: bool,
    pub tree_logins: Observation<Vec<TreeLogin>>,
    pub speeds: Observation<Vec<Speed>>,
    /// If it failed, that says why nothing could be launched.
    pub rehearsal: Observation<Rehearsal>,
    /// For a listed name that does not resolve, a similar one that does.
    pub near_misses: BTreeMap<String, String>,
    /// The declared checks that were made, without their command lines.
    pub declared: Vec<Check>,
    pub accepted: Vec<Accepted>,
    /// What the site or the user has chosen for built-in codes.
    pub severities: BTreeMap<String, Severity>,
    pub scope: Scope,
    pub unread_files: Vec<UnreadFile>,
    /// The share of a watch's nodes that Slurm may have out of service.
    pub most_out_of_service: Option<f64>,
    /// What `--state` remembered of each host.
    pub earlier_links: BTreeMap<String, Link>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// As in the host list; the hostname for a launch host that is not listed.
    pub name: String,
    /// Its entries in the host list. Only the launch host can have none, or several.
    pub listed: Vec<usize>,
    /// None on the launch host.
    pub login: Option<Login>,
    /// The launcher's shortened name failed, so `login` used the name as listed.
    pub short_name_login: Option<Login>,
    pub machine: Option<Machine>,
    /// The least by which its clock can be ahead of the launch host's, in seconds.
    pub clock_skew: f64,
    pub names: Observation<Names>,
    pub paths: Observation<Vec<PathProbe>>,
    /// What its own launcher says, asked only if its MPI files differ from the launch host's.
    pub mpi_version: Observation<Version>,
    pub providers: Observation<Providers>,
    /// Whether UCX offers an RDMA transport there. Asked only where a port is active.
    pub ucx_has_rdma: Observation<bool>,
    /// Tried only where a port is active, and the job may use it.
    pub rdma: Observation<Rdma>,
    /// What its own files of settings say, read only if they differ from the launch host's.
    pub file_settings: Observation<Settings>,
    pub python: Observation<Python>,
    /// `python` failed because the interpreter itself is broken, and not because it was slow or barred.
    pub python_cannot_start: bool,
    pub container: Observation<Container>,
    /// None if Slurm was not asked, or does not know the host.
    pub slurm: Option<SlurmNode>,
    /// Asked only if the job has a placement.
    pub topology: Observation<Topology>,
    pub listeners: Observation<Vec<Listener>>,
    pub dials: Observation<Vec<DialRun>>,
    /// One for each of `Snapshot::declared`, or none.
    pub readings: Vec<Reading>,
}

impl Node {
    /// By its name in the host list, its own, or Slurm's.
    pub fn is_among(&self, hosts: &Selector) -> bool {
        let others = [self.machine.as_ref().map(|it| &it.hostname), self.slurm.as_ref().map(|it| &it.record.name)];
        hosts.holds(&self.name) || others.into_iter().flatten().any(|name| !name.is_empty() && hosts.holds(name))
    }

    /// Whether the check's `hosts`, `partition` and `feature` all take it in.
    pub fn is_chosen_by(&self, check: &Check) -> bool {
        let has_one = |wanted: &Option<Words>, own: fn(&NodeRecord) -> &Vec<String>| {
            let has = |name| self.slurm.as_ref().is_some_and(|it| own(&it.record).contains(name));
            wanted.as_ref().is_none_or(|names| names.0.iter().any(has))
        };
        check.hosts.as_ref().is_none_or(|hosts| self.is_among(hosts))
            && has_one(&check.partition, |it| &it.partitions)
            && has_one(&check.feature, |it| &it.features)
    }

    pub fn probe(&self, role: Role) -> Option<&PathProbe> {
        self.paths.iter().find(|probe| probe.role == role)
    }

    pub fn probe_at(&self, role: Role, path: &str) -> Option<&PathProbe> {
        self.paths.iter().find(|probe| probe.role == role && probe.path == path)
    }

    /// None if the name was not looked up here, or the answer was the launch host's and so was not kept.
    pub fn lookup(&self, name: &str) -> Option<&Lookup> {
        self.names.seen()?.lookups.get(name)
    }

    /// The address that a launcher here would get for `name`.
    pub fn address_of(&self, name: &str) -> Option<IpAddr> {
        name.parse().ok().or_else(|| self.lookup(name)?.first())
    }

    /// The providers that libfabric offers there under this list; none if it was not asked.
    pub fn providers_under(&self, list: &str) -> Option<&BTreeSet<String>> {
        self.providers.seen()?.by_list.get(list)
    }

    pub fn torch(&self) -> Option<&Torch> {
        self.python.seen()?.torch.as_ref()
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
    /// Why the launcher would turn its line down.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.job.refusal.as_ref().or_else(|| self.launcher.refusal.seen()?.as_ref())
    }

    /// Has the models decide, as with `--skip launch`.
    pub fn leave_out_rehearsal(&mut self) {
        self.rehearsal = Observation::default();
        if self.areas.includes("launch") {
            self.areas.skip.push("launch".to_owned());
        }
    }

    /// Our tasks that srun did not start.
    pub fn failed_tasks(&self) -> impl Iterator<Item = (NodeId, &Login)> {
        let remote = self.nodes.iter().enumerate().filter(|_| self.via.is_step());
        let tasks = remote.filter_map(|(id, node)| Some((id, node.login.as_ref()?)));
        let tasks = self.steps.own_task.iter().map(|task| (LAUNCH, task)).chain(tasks);
        tasks.filter(|(_, task)| matches!(task.cause(), Some(Cause::Closed | Cause::Silent | Cause::NoClient)))
    }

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

    /// Whether the ranks have a fabric to choose at all.
    pub fn has_fabric(&self) -> bool {
        self.workers().count() > 1 && self.workers().all(|host| !host.machine.fabric.is_empty())
    }

    /// Whether they would have one, if every host were like the best.
    pub fn has_some_fabric(&self) -> bool {
        self.workers().count() > 1 && self.workers().any(|host| !host.machine.fabric.is_empty())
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
        let runs = self.nodes[from].dials.items();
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
