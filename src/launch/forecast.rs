//! How many ranks a launcher would put on each host.

use std::collections::HashMap;

use crate::facts::{LAUNCH, Node, NodeId, Snapshot, Topology};
use crate::job::hosts::host_key;
use crate::job::rankfile::{Entry, Rankfile};
use crate::job::{HostsGiven, Mapping, Share};
use crate::launch::{PlacementRules, Starter, is_plainly_local};

/// A listed host, as the launcher sees it.
pub struct RankHost<'a> {
    pub node: NodeId,
    pub topology: &'a Topology,
    pub share: Option<Share>,
    /// The count that the host list gives it.
    pub written: Option<u32>,
    /// The ranks that the launcher thinks it has room for.
    pub slots: u64,
    /// What Open MPI can bind to.
    pub cores: u64,
    pub ranks: u64,
}

pub struct Forecast<'a> {
    /// In the order of the host list.
    pub hosts: Vec<RankHost<'a>>,
    pub ranks: u64,
    pub threads: u64,
    /// As the launch line fixes it.
    pub per_host: Option<u64>,
    /// Otherwise only the total can be relied on.
    pub is_exact: bool,
}

impl<'a> Forecast<'a> {
    /// The error says what is not known.
    pub(super) fn new(
        snapshot: &'a Snapshot,
        starter: &dyn Starter,
        rules: &PlacementRules,
    ) -> Result<Self, &'static str> {
        let (job, placement) = (&snapshot.job, &snapshot.job.placement);
        if !job.has_placement() {
            return Err("give -n, --rankfile or a launch line");
        } else if let Some(reason) = rules.is_open_because {
            return Err(reason);
        } else if placement.hosts_given == HostsGiven::Otherwise {
            return Err("the launcher is given its hosts in a way that clustercheck does not follow");
        }
        let hosts = rank_hosts(snapshot, starter).ok_or("not every host could be asked for its cores")?;
        let sockets = |host: &RankHost| host.topology.cores.last().map_or(1, |core| core.socket + 1);
        let alike = hosts.first().map(sockets).filter(|&first| hosts.iter().all(|host| sockets(host) == first));
        let by_socket = placement.ranks_per_socket.zip(alike).map(|(ranks, sockets)| ranks.saturating_mul(sockets));
        let per_host = placement.ranks_per_host.or(by_socket).map(u64::from).filter(|_| !rules.ignores_ranks_per_host);
        let threads = placement.threads.map_or(1, u64::from);
        let slots: u64 = hosts.iter().map(|host| host.slots).sum();
        let rankfile = placement.rankfile.as_ref().zip(rules.rankfile.as_ref());
        let unstated = match (rankfile, per_host, starter.default_ranks(&hosts)) {
            (Some((file, rules)), ..) if rules.sets_size || !job.has_launch_line() => file.entries.len() as u64,
            (_, Some(per_host), _) => per_host * hosts.len() as u64,
            (_, _, Some(ranks)) => ranks,
            _ if placement.reserves_threads || !job.has_launch_line() => (slots / threads).max(1),
            _ => slots,
        };
        let is_exact = placement.mapping != Mapping::Other || by_socket.is_some();
        let mut forecast = Self { hosts, ranks: job.ranks.map_or(unstated, u64::from), threads, per_host, is_exact };
        let (counts, is_exact) = match rankfile {
            Some((file, _)) => (from_rankfile(snapshot, &forecast.hosts, file, forecast.ranks), true),
            None => starter.distribute(&forecast),
        };
        forecast.hosts.iter_mut().zip(counts).for_each(|(host, count)| host.ranks = count);
        forecast.is_exact &= is_exact;
        Ok(forecast)
    }

    /// For each host: the number that the launch line fixes, or else what `room` says.
    pub(super) fn room(&self, room: impl Fn(&RankHost) -> u64) -> Vec<u64> {
        self.hosts.iter().map(|host| self.per_host.unwrap_or_else(|| room(host))).collect()
    }
}

fn rank_hosts<'a>(snapshot: &'a Snapshot, starter: &dyn Starter) -> Option<Vec<RankHost<'a>>> {
    let (placement, shares) = (&snapshot.job.placement, snapshot.job.shares());
    let rank_host = |(id, node): (NodeId, &'a Node)| {
        let topology = node.topology.seen()?;
        let (share, written) = (shares.get(&host_key(&node.name)).copied(), snapshot.written_slots(node));
        let cpus = topology.cores.iter().map(|core| core.cpus.len()).sum();
        let cores = if placement.hardware_threads { cpus } else { topology.cores.len() } as u64;
        let host = RankHost { node: id, topology, share, written, slots: 0, cores, ranks: 0 };
        Some(RankHost { slots: starter.slots(&host)?.into(), ..host })
    };
    let listed = snapshot.listed().into_iter().filter(|&(id, _)| !(id == LAUNCH && placement.spares_launch_host));
    listed.map(rank_host).collect::<Option<Vec<_>>>().filter(|hosts| !hosts.is_empty())
}

/// Each host in turn up to its room, and round again.
pub(super) fn fill(ranks: u64, room: &[u64]) -> Vec<u64> {
    let total = room.iter().sum::<u64>().max(1);
    let mut left = ranks % total;
    let share = |&room: &u64| {
        let taken = room.min(left);
        left -= taken;
        ranks / total * room + taken
    };
    room.iter().map(share).collect()
}

/// One rank to each host that has room, over and over.
pub(super) fn spread(ranks: u64, room: &[u64]) -> Vec<u64> {
    let placed = |level: u64| room.iter().map(|&room| room.min(level)).sum::<u64>();
    if ranks >= placed(u64::MAX) {
        return fill(ranks, room);
    }
    let (mut low, mut high) = (0, ranks + 1);
    while high - low > 1 {
        let middle = low.midpoint(high);
        if placed(middle) <= ranks { low = middle } else { high = middle }
    }
    let mut left = ranks - placed(low);
    let share = |&room: &u64| {
        let extra = u64::from(room > low && left > 0);
        left -= extra;
        room.min(low) + extra
    };
    room.iter().map(share).collect()
}

/// For each entry, the place of its host in `hosts`.
pub fn hosts_of_entries<'f>(
    snapshot: &Snapshot,
    hosts: &[RankHost],
    file: &'f Rankfile,
) -> Vec<(&'f Entry, Option<usize>)> {
    let mut by_name: HashMap<String, usize> = HashMap::new();
    for (at, host) in hosts.iter().enumerate() {
        let node = &snapshot.nodes[host.node];
        let own = node
            .machine
            .iter()
            .flat_map(|it| it.addresses().map(|it| it.addr().to_string()).chain([it.hostname.clone()]));
        let names = node.listed.iter().map(|&entry| snapshot.job.hosts.hosts[entry].name.clone());
        own.for_each(|name| _ = by_name.entry(host_key(&name)).or_insert(at));
        by_name.extend(names.map(|name| (host_key(&name), at)));
    }
    let launch = snapshot.nodes[LAUNCH].machine.as_ref();
    let launch_index = hosts.iter().position(|it| it.node == LAUNCH);
    let host_of = |entry: &Entry| match entry.relative_host() {
        Some(index) => (index < hosts.len()).then_some(index),
        None if launch.is_some_and(|it| is_plainly_local(&entry.host, it)) => launch_index,
        None => by_name.get(&host_key(&entry.host)).copied(),
    };
    file.entries.iter().map(|entry| (entry, host_of(entry))).collect()
}

fn from_rankfile(snapshot: &Snapshot, hosts: &[RankHost], file: &Rankfile, ranks: u64) -> Vec<u64> {
    let last: HashMap<u32, Option<usize>> =
        hosts_of_entries(snapshot, hosts, file).into_iter().map(|(it, at)| (it.rank, at)).collect();
    let mut counts = vec![0; hosts.len()];
    last.into_iter()
        .filter(|&(rank, _)| u64::from(rank) < ranks)
        .filter_map(|(_, at)| at)
        .for_each(|at| counts[at] += 1);
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filling_wraps_round_and_spreading_skips_full_hosts() {
        assert_eq!(fill(9, &[1, 3, 3]), [2, 4, 3]);
        assert_eq!(fill(4, &[4, 4, 4]), [4, 0, 0]);
        assert_eq!(spread(6, &[1, 3, 3]), [1, 3, 2]);
        assert_eq!(spread(2, &[4, 4, 4]), [1, 1, 0]);
    }
}
