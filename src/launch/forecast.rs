//! How many ranks a launcher would put on each host. No I/O.

use std::collections::HashMap;

use crate::facts::{LAUNCH, Node, NodeId, Snapshot, Topology};
use crate::job::hosts::{Host, HostList, Source, host_key};
use crate::job::rankfile::{Entry, Rankfile};
use crate::job::{Binding, Family, Flavor, HostsGiven, Mapping, Placement, PmiKind, Share, StarterKind};
use crate::launch::is_plainly_local;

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
    pub fn new(snapshot: &'a Snapshot, flavor: Flavor) -> Result<Self, &'static str> {
        let (job, placement) = (&snapshot.job, &snapshot.job.placement);
        let is_srun = placement.starter == Some(StarterKind::Srun);
        if !job.has_placement() {
            return Err("give -n, --rankfile or a launch line");
        } else if is_srun && placement.allocated_cpus.is_empty() {
            return Err("srun has yet to choose the hosts");
        } else if placement.hosts_given == HostsGiven::Otherwise {
            return Err("the launcher is given its hosts in a way that clustercheck does not follow");
        }
        let mut hosts = rank_hosts(snapshot, flavor).ok_or("not every host could be asked for its cores")?;
        let (slots, host_count) = (hosts.iter().map(|host| host.slots).sum::<u64>(), hosts.len() as u64);
        let sockets = |host: &RankHost| host.topology.cores.last().map_or(1, |core| core.socket + 1);
        let alike = hosts.first().map(sockets).filter(|&first| hosts.iter().all(|host| sockets(host) == first));
        let by_socket = placement.ranks_per_socket.zip(alike).map(|(ranks, sockets)| ranks.saturating_mul(sockets));
        let per_host =
            placement.ranks_per_host.or(by_socket).map(u64::from).filter(|_| !ignores_ranks_per_host(snapshot, flavor));
        let rankfile = placement.rankfile.as_ref().filter(|_| flavor.family() == Family::OpenMpi && !is_srun);
        let unstated = match (rankfile, per_host) {
            (Some(file), _) if placement.starter.is_none() || flavor == Flavor::OpenMpi4 => file.entries.len() as u64,
            (_, Some(per_host)) => per_host * host_count,
            _ if is_srun => hosts.iter().map(|host| host.share.and_then(|it| it.tasks).map_or(1, u64::from)).sum(),
            _ if placement.reserves_threads || placement.starter.is_none() => {
                (slots / placement.threads.map_or(1, u64::from)).max(1)
            }
            _ => slots,
        };
        let ranks = job.ranks.map_or(unstated, u64::from);
        let threads = placement.threads.map_or(1, u64::from);
        let mut is_exact = placement.mapping != Mapping::Other || by_socket.is_some();

        let mut order: Vec<usize> = (0..hosts.len()).collect();
        let room =
            |of: &dyn Fn(&RankHost) -> u64, order: &[usize]| order.iter().map(|&at| of(&hosts[at])).collect::<Vec<_>>();
        let counts = match (flavor.family(), rankfile, per_host) {
            (_, Some(file), _) => from_rankfile(snapshot, &hosts, file, ranks),
            (_, _, Some(per_host)) if is_srun => spread(ranks, &room(&|_| per_host, &order)),
            _ if is_srun => {
                spread(ranks, &room(&|host| host.slots / if placement.reserves_threads { threads } else { 1 }, &order))
            }
            (Family::OpenMpi, ..) => {
                order.sort_by_key(|&at| hosts[at].node != LAUNCH);
                is_exact &= ranks <= slots && !(flavor == Flavor::OpenMpi5 && placement.oversubscribe);
                let bound = room(
                    &|host| host.slots.min(host.cores / if placement.reserves_threads { threads } else { 1 }),
                    &order,
                );
                let stops_at_cores = placement.reserves_threads
                    || (placement.mapping == Mapping::Default && placement.binding != Binding::None);
                match per_host {
                    Some(per_host) => fill(ranks, &room(&|_| per_host, &order)),
                    None if placement.mapping == Mapping::ByNode => spread(ranks, &room(&|host| host.slots, &order)),
                    None if flavor == Flavor::OpenMpi5 && stops_at_cores && ranks <= bound.iter().sum() => {
                        fill(ranks, &bound)
                    }
                    None => fill(ranks, &room(&|host| host.slots, &order)),
                }
            }
            (_, _, Some(per_host)) => fill(ranks, &room(&|_| per_host, &order)),
            _ => {
                // Hydra follows the file line by line, and we have added up the lines of each host.
                is_exact &= !repeats_hosts(&job.hosts.source, hosts.len()) || ranks.is_multiple_of(slots.max(1));
                fill(ranks, &room(&|host| host.slots, &order))
            }
        };
        order.into_iter().zip(counts).for_each(|(at, count)| hosts[at].ranks = count);
        Ok(Self { hosts, ranks, threads, per_host, is_exact })
    }
}

/// Whether Intel MPI fills the cores of each host whatever counts the list gives.
pub fn ignores_counts(snapshot: &Snapshot, flavor: Flavor) -> bool {
    let placement = &snapshot.job.placement;
    match (flavor, placement.hosts_given) {
        _ if placement.starter == Some(StarterKind::Srun) => false,
        (Flavor::Intel | Flavor::Intel2018, HostsGiven::Hostfile) => true,
        (Flavor::Intel2018, HostsGiven::List) => true,
        _ => false,
    }
}

pub fn ignores_ranks_per_host(snapshot: &Snapshot, flavor: Flavor) -> bool {
    let job = &snapshot.job;
    let follows_scheduler = flavor == Flavor::Intel2018
        && matches!(job.hosts.source, Source::Allocation(_))
        && job.settings.get("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT").is_none();
    flavor.family() == Family::Intel
        && job.placement.starter == Some(StarterKind::Mpirun)
        && (job.placement.hosts_given == HostsGiven::Machinefile || follows_scheduler)
}

fn rank_hosts(snapshot: &Snapshot, flavor: Flavor) -> Option<Vec<RankHost<'_>>> {
    let (placement, shares) = (&snapshot.job.placement, snapshot.job.shares());

    let host = |(id, node): (NodeId, &'_ Node)| {
        let topology = snapshot.nodes[id].topology.as_ref()?;
        let share = shares.get(&host_key(&node.name)).copied();
        let written = snapshot.written_slots(node);
        let cpus = topology.cores.iter().map(|core| core.cpus.len()).sum();
        let cores = if placement.hardware_threads { cpus } else { topology.cores.len() } as u32;
        let slots = match (flavor.family(), placement.hosts_given) {
            _ if placement.starter == Some(StarterKind::Srun) => share?.cpus?,
            (Family::OpenMpi, HostsGiven::List) => written.unwrap_or(1),
            (Family::OpenMpi, _) => written.or(share.and_then(|share| share.tasks)).unwrap_or(cores),
            (Family::Mpich, _) | (Family::Intel, HostsGiven::Machinefile) => written.unwrap_or(1),
            (Family::Intel, _) => {
                written.filter(|_| !ignores_counts(snapshot, flavor)).unwrap_or(topology.usable_cores())
            }
        };
        Some(RankHost { node: id, topology, share, written, slots: slots.into(), cores: cores.into(), ranks: 0 })
    };
    snapshot
        .listed()
        .into_iter()
        .filter(|&(id, _)| !(id == LAUNCH && placement.spares_launch_host))
        .map(host)
        .collect::<Option<Vec<_>>>()
        .filter(|hosts| !hosts.is_empty())
}

/// Of the first hosts of its list, how many Hydra can give a rank to, whatever their cores.
pub fn most_hosts_used(list: &HostList, family: Family, placement: &Placement, ranks: u32) -> usize {
    let is_machinefile = placement.hosts_given == HostsGiven::Machinefile;
    // The lines of a repeated host have been added up, which loses their order.
    let follows_counts = (family == Family::Mpich || is_machinefile)
        && matches!(list.source, Source::File { .. })
        && !repeats_hosts(&list.source, list.hosts.len());
    let per_host = placement.ranks_per_host.filter(|_| family == Family::Mpich || !is_machinefile);
    let least = |host: &Host| match placement.mapping {
        Mapping::Other => 1,
        _ => per_host.or(host.slots.filter(|_| follows_counts)).unwrap_or(host.slots.unwrap_or(1).min(1)),
    };
    let mut left = ranks;
    let is_last = |host| {
        left = left.saturating_sub(least(host));
        left == 0
    };
    list.hosts.iter().position(is_last).filter(|_| ranks > 0).map_or(list.hosts.len(), |last| last + 1)
}

fn repeats_hosts(source: &Source, hosts: usize) -> bool {
    let Source::File { text, .. } = source else { return false };
    text.lines().filter(|line| line.trim_start().starts_with(char::is_alphanumeric)).count() > hosts
}

/// Each host in turn up to its room, and round again.
fn fill(ranks: u64, room: &[u64]) -> Vec<u64> {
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
fn spread(ranks: u64, room: &[u64]) -> Vec<u64> {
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

/// For each entry, the host of its host.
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

/// The values of srun's `--mpi` that this MPI speaks by itself, the best first.
pub fn spoken_pmi(flavor: Flavor) -> &'static [PmiKind] {
    match flavor.family() {
        Family::OpenMpi => &[PmiKind::Pmix],
        Family::Intel if flavor == Flavor::Intel => &[PmiKind::Pmi2, PmiKind::Pmix],
        Family::Mpich | Family::Intel => &[PmiKind::Pmi2],
    }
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
