//! The connections that a job would make. The survey dials them, and the checks look up how each dial went.

use std::collections::HashMap;
use std::net::IpAddr;

use super::{Home, Launcher, Layer, Transport};
use crate::facts::{LAUNCH, NodeId, ReachedHost, Snapshot};
use crate::job::variables::RANK_SETTINGS;
use crate::job::{Job, Origin, PortRange};
use crate::launch::{Flavor, Settings};

/// The node-to-node logins that the launcher would make, as (parent, child).
pub fn spawn_tree(snapshot: &Snapshot, model: &dyn Launcher) -> Vec<(NodeId, NodeId)> {
    if snapshot.job.is_scheduler_launched() {
        return Vec::new();
    }
    let listed: Vec<NodeId> = snapshot.listed().into_iter().map(|(id, _)| id).collect();
    model.spawn_tree(&listed)
}

/// One daemon's call to whoever started it.
pub struct Call<'a> {
    pub child: ReachedHost<'a>,
    pub parent: ReachedHost<'a>,
    pub home: Home,
}

impl Call<'_> {
    /// Any one of them will do.
    pub fn addresses(&self) -> Vec<IpAddr> {
        match &self.home {
            Home::Name(name) => Vec::from_iter(self.child.node.address_of(name).filter(IpAddr::is_ipv4)),
            Home::UnresolvableName(_) => Vec::new(),
            Home::Addresses(addresses) => addresses.clone(),
        }
    }
}

pub fn calls<'a>(snapshot: &'a Snapshot, model: &dyn Launcher) -> Vec<Call<'a>> {
    let parents: HashMap<NodeId, NodeId> =
        spawn_tree(snapshot, model).into_iter().map(|(parent, child)| (child, parent)).collect();
    let calls = snapshot.remotes().filter_map(|child| {
        let parent = snapshot.reached(parents.get(&child.id).copied().unwrap_or(LAUNCH))?;
        Some(Call { child, parent, home: model.home(parent) })
    });
    calls.collect()
}

/// The ranges in each of which a listener is tested; it takes the lowest free port.
pub fn port_ranges(snapshot: &Snapshot, model: &dyn Launcher, layer: Layer) -> Vec<PortRange> {
    let mut ranges = Vec::new();
    for &range in &snapshot.job.ports {
        ranges.extend([range, PortRange::single(range.high)]);
    }
    if ranges.is_empty() {
        let range = model.ports(layer);
        ranges.push(range);
        // Where the user has fitted a range to a firewall, the last rank's port may be the one that does not fit.
        let most_ranks = snapshot.nodes.iter().map(|node| snapshot.slots(node)).max().unwrap_or(1);
        if layer == Layer::Ranks && range.high < u16::MAX && (2..=range.size()).contains(&most_ranks) {
            ranges.push(PortRange { low: range.low + (most_ranks - 1) as u16, high: range.high });
        }
    }
    ranges.dedup();
    ranges
}

/// Whether the ranks have a fabric to choose at all.
pub fn has_fabric(snapshot: &Snapshot) -> bool {
    snapshot.workers().count() > 1 && snapshot.workers().all(|host| !host.machine.fabric.is_empty())
}

pub fn transport(snapshot: &Snapshot, model: &dyn Launcher) -> Transport {
    let is_mvapich = snapshot.job.mpi.as_ref().is_some_and(|mpi| mpi.title.starts_with("MVAPICH"));
    match model.flavor() {
        _ if !has_fabric(snapshot) => Transport::Tcp,
        _ if model.fabric_demand().is_some() => Transport::Fabric,
        // It may have been built for InfiniBand, or for sockets.
        Flavor::MpichCh3 if is_mvapich => Transport::Unknown,
        _ => snapshot.workers().map(|host| model.transport(host)).min().unwrap_or(Transport::Tcp),
    }
}

/// The settings of the hosts whose own files or logins make them differ from the launch host's.
pub struct HostSettings<'a> {
    job: &'a Job,
    model: &'a dyn Launcher,
    own: HashMap<NodeId, Settings>,
}

impl<'a> HostSettings<'a> {
    pub fn new(snapshot: &'a Snapshot, model: &'a dyn Launcher) -> Self {
        let job = &snapshot.job;
        let logs_in = !job.is_scheduler_launched();
        let of_host = |host: ReachedHost| {
            let kept = RANK_SETTINGS.into_iter().filter(|name| logs_in && !model.passes_on(name));
            let of_login: Vec<_> = kept.filter_map(|name| Some((name, host.machine.variable(name)?))).collect();
            let mut settings = match &host.node.file_settings {
                Some(files) => job.settings.with_files_of(files),
                None => (!of_login.is_empty()).then(|| job.settings.clone())?,
            };
            of_login.into_iter().for_each(|(name, value)| settings.set(name, value, Origin::Environment));
            Some((host.id, settings))
        };
        Self { job, model, own: snapshot.remotes().filter_map(of_host).collect() }
    }

    /// None where they are the launch host's.
    pub fn of(&self, host: ReachedHost) -> Option<&Settings> {
        self.own.get(&host.id)
    }

    /// Asks the model as it behaves on one host.
    pub fn on<T>(&self, host: ReachedHost, ask: impl FnOnce(&dyn Launcher) -> T) -> T {
        match self.of(host) {
            Some(settings) => ask(&*self.model.flavor().model(self.job.release(), settings)),
            None => ask(self.model),
        }
    }

    /// Of the addresses that `to` offers, those that the settings of `from` would pick too, if there are any.
    pub fn rank_addresses(&self, from: ReachedHost, to: ReachedHost) -> Vec<IpAddr> {
        let mut offered = self.on(to, |model| model.rank_addresses(from, to));
        if self.of(from).or(self.of(to)).is_some() {
            let picked = self.on(from, |model| model.rank_addresses(from, to));
            if offered.iter().any(|address| picked.contains(address)) {
                offered.retain(|address| picked.contains(address));
            }
        }
        offered
    }
}
