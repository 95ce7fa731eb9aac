//! The connections that a job would make. The survey dials them, and the checks look up how each dial went.

use std::collections::HashMap;
use std::net::IpAddr;

use super::{Home, Launcher, Layer};
use crate::snapshot::{LAUNCH, NodeId, PortRange, Reached, Snapshot};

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
    pub child: Reached<'a>,
    pub parent: Reached<'a>,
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

/// Whether the ranks' messages would bypass TCP.
pub fn uses_fabric(snapshot: &Snapshot, model: &dyn Launcher) -> bool {
    // MVAPICH's ch3 is built for InfiniBand.
    let is_mvapich = snapshot.job.mpi.as_ref().is_some_and(|mpi| mpi.title.starts_with("MVAPICH"));
    let workers = || snapshot.workers();
    (model.prefers_fabric() || is_mvapich)
        && workers().count() > 1
        && workers().all(|host| !host.machine.fabric.is_empty())
}
