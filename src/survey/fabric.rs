//! Sending RDMA messages between the hosts, on each rail that the job would use.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::speed::Pair;
use super::{Survey, sample};
use crate::agent::listen::random;
use crate::agent::pingpong::{Exchange, Timing};
use crate::agent::rdma::bench::{Converse, Offer};
use crate::agent::rdma::{Address, CollectDatagrams, Destination, OpenRails, SendDatagrams};
use crate::facts::{FabricKind, Loss, LossKind, NodeId, Observation, ReachedHost};
use crate::launch::{Plan, RailChoice, Transport};

/// A datagram may be lost on a sound network, but not this many times running.
const ATTEMPTS: usize = 3;
const SEND_LIMIT: Duration = Duration::from_millis(1500);
const ARRIVAL_LIMIT: Duration = Duration::from_millis(150);
/// What an MPI whose needs are not known should be able to register.
const USUAL_LOCKED_BYTES: u64 = 32 << 20;
/// Linux keeps 1,024 neighbours by default, and the host needs some for itself.
const MAX_NEIGHBOURS: usize = 512;

/// On RoCE, each port of a peer takes a place in the table of neighbours.
/// A full table loses packets, and not only ours.
fn fits_neighbour_table(hosts: usize, rails: impl Iterator<Item = FabricKind>) -> bool {
    hosts * rails.filter(|kind| *kind == FabricKind::Roce).count() <= MAX_NEIGHBOURS
}

/// A rail that opened.
#[derive(Clone)]
pub(super) struct OpenRail {
    /// Among those that its host was asked to open.
    place: u32,
    choice: RailChoice,
    address: Address,
}

/// From one host's rail to another's.
struct Trip {
    from: (NodeId, OpenRail),
    to: (NodeId, OpenRail),
    has_arrived: [bool; 2],
    obstacle: Option<LossKind>,
}

impl Trip {
    fn destination(&self) -> Destination {
        let (own, peer) = (&self.from.1, &self.to.1);
        Destination { rail: own.place, peer: peer.address, is_global: own.choice.is_global(&peer.choice) }
    }

    fn loss(&self) -> Option<LossKind> {
        match self.has_arrived {
            [_, true] => None,
            [true, false] => Some(LossKind::FullSizeDropped),
            [false, false] => Some(self.obstacle.unwrap_or(LossKind::Dropped)),
        }
    }
}

impl Survey {
    pub(super) fn exercise_fabric(&mut self) {
        self.snapshot.nodes.iter_mut().for_each(|node| node.rdma = Observation::default());
        self.rails.clear();
        if !self.snapshot.has_some_fabric() {
            return;
        }
        // A key with its top bit set is root's.
        let key = u32::from_ne_bytes(random()) >> 1;
        self.open_rails(key);
        if self.plan_trips().1.iter().any(|(_, loss)| loss.kind == LossKind::NoCommonRail) {
            self.ask_netmod_release();
        }
        let (mut trips, mut losses) = self.plan_trips();
        for _ in 0..ATTEMPTS {
            self.travel(&mut trips, key);
        }
        let mut peers: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
        for trip in &trips {
            let (port, to_port) = (trip.from.1.choice.name(), trip.to.1.choice.name());
            losses.extend(trip.loss().map(|kind| (trip.from.0, Loss { kind, port, to: trip.to.0, to_port })));
            peers.entry(trip.from.0).or_default().push(trip.to.0);
        }
        // What a host that has failed since did not get says nothing of the fabric.
        let is_there = |node: NodeId| self.snapshot.reached(node).is_some_and(|it| it.node.rdma.seen().is_some());
        losses.retain(|(_, loss)| is_there(loss.to) && !self.fleet.was_cut_short());
        for (node, loss) in losses {
            peers.entry(node).or_default().push(loss.to);
            self.snapshot.nodes[node].rdma.seen_mut().into_iter().for_each(|it| it.losses.push(loss.clone()));
        }
        for (node, mut peers) in peers {
            peers.sort_unstable();
            peers.dedup();
            self.snapshot.nodes[node].rdma.seen_mut().into_iter().for_each(|it| it.peers = peers.len());
        }
    }

    fn open_rails(&mut self, key: u32) {
        let (plan, pace) = (Plan::of(&self.snapshot), self.pace());
        let is_wanted = self.snapshot.workers().any(|host| plan.favours(host) != Transport::Tcp);
        let peers = sample(0, self.snapshot.workers().count(), self.snapshot.all_pairs).len() as u32;
        let question = |host: ReachedHost| {
            let ((library, library_path), used) = (plan.verbs_library(host), plan.rdma(host));
            let lock = host.machine.locked_bytes.soft.map(|_| used.locked_bytes.unwrap_or(USUAL_LOCKED_BYTES));
            let rails = plan.rails(host).into_iter().flatten().collect();
            let question = OpenRails { library, library_path, rails, key, peers, lock, pace };
            (!plan.rails(host).is_empty()).then(|| (host.id, (question, plan.ucx_module(host).is_some())))
        };
        let questions = BTreeMap::from_iter(self.snapshot.workers().filter(|_| is_wanted).filter_map(question));
        drop(plan);
        for (id, answer) in self.ask("opening RDMA ports", questions.iter().map(|(&id, (it, _))| (id, it.clone()))) {
            let ((question, is_ucx_module), node) = (&questions[&id], &mut self.snapshot.nodes[id]);
            let Ok((rdma, addresses)) = answer.inspect_err(|how| node.rdma = Observation::Failed(how.clone())) else {
                continue;
            };
            if *is_ucx_module {
                node.ucx_has_rdma = Observation::Seen(rdma.library_error.is_none());
            }
            node.rdma = Observation::Seen(rdma);
            let rails = question.rails.iter().zip(addresses).zip(0..);
            let open = rails.filter_map(|((choice, address), place)| {
                Some(OpenRail { place, choice: choice.clone(), address: address? })
            });
            self.rails.extend(Some(Vec::from_iter(open)).filter(|it| !it.is_empty()).map(|it| (id, it)));
        }
    }

    /// One for each rail of `from` that leads to `to`.
    fn trips(&self, plan: &Plan, (from, to): Pair) -> Vec<Trip> {
        let (Some(host), Some(own), Some(theirs)) =
            (self.snapshot.reached(from), self.rails.get(&from), self.rails.get(&to))
        else {
            return Vec::new();
        };
        let (used, choices) = (plan.rdma(host), Vec::from_iter(theirs.iter().map(|it| &it.choice)));
        let trip = |(place, rail): (usize, &OpenRail)| {
            let peer = theirs[used.peer_of(host.machine, place, &rail.choice, &choices)?].clone();
            Some(Trip { from: (from, rail.clone()), to: (to, peer), has_arrived: [false; 2], obstacle: None })
        };
        own.iter().enumerate().filter_map(trip).collect()
    }

    /// With the pairs that no rail joins.
    fn plan_trips(&self) -> (Vec<Trip>, Vec<(NodeId, Loss)>) {
        let (plan, hosts) = (Plan::of(&self.snapshot), Vec::from_iter(self.rails.keys().copied()));
        let (mut trips, mut losses) = (Vec::new(), Vec::new());
        let fits = |rails: &Vec<OpenRail>| fits_neighbour_table(hosts.len(), rails.iter().map(|it| it.choice.kind));
        let all_pairs = self.snapshot.all_pairs && self.rails.values().all(fits);
        for (place, &from) in hosts.iter().enumerate() {
            let mut peers = sample(place, hosts.len(), all_pairs);
            // Each starts with its successor, so that no host gets everything at once.
            peers.sort_by_key(|&peer| peer < place);
            for to in peers.into_iter().filter(|&peer| peer != place).map(|peer| hosts[peer]) {
                let own = self.trips(&plan, (from, to));
                let [port, to_port] = [from, to].map(|node| self.rails[&node][0].choice.name());
                losses
                    .extend(own.is_empty().then_some((from, Loss { kind: LossKind::NoCommonRail, port, to, to_port })));
                trips.extend(own);
            }
        }
        (trips, losses)
    }

    /// Sends what has not yet arrived. A trip's place is its tag, so only the intended rail's word counts.
    fn travel(&mut self, trips: &mut [Trip], key: u32) {
        let mut sends: BTreeMap<NodeId, Vec<(Destination, u32, u32)>> = BTreeMap::new();
        for (trip, tag) in trips.iter().zip(0..).filter(|(it, _)| it.loss().is_some_and(|it| it != LossKind::NoRoute)) {
            let bytes = trip.from.1.address.mtu.min(trip.to.1.address.mtu);
            sends.entry(trip.from.0).or_default().push((trip.destination(), tag, bytes));
        }
        let [limit, wait] = [SEND_LIMIT, ARRIVAL_LIMIT].map(|it| it.mul_f64(self.pace()));
        let questions = sends.iter().map(|(&node, it)| (node, SendDatagrams { destinations: it.clone(), key, limit }));
        let mut expected: BTreeMap<NodeId, BTreeMap<u32, u32>> = BTreeMap::new();
        let answers = self.ask("sending RDMA messages", questions);
        for (node, obstacles) in self.unless_failed(answers) {
            for (&(_, tag, _), obstacle) in sends[&node].iter().zip(obstacles) {
                let trip = &mut trips[tag as usize];
                trip.obstacle = obstacle;
                *expected.entry(trip.to.0).or_default().entry(trip.to.1.place).or_default() +=
                    if obstacle.is_none() { 2 } else { 0 };
            }
        }
        let questions = expected
            .into_iter()
            .map(|(node, it)| (node, CollectDatagrams { expected: it.into_iter().collect(), limit: wait }));
        let answers = self.ask("", questions);
        for (node, arrivals) in self.unless_failed(answers) {
            for (rail, tag, is_full_size) in arrivals {
                let trip = trips.get_mut(tag as usize).filter(|it| (it.to.0, it.to.1.place) == (node, rail));
                trip.into_iter().for_each(|it| it.has_arrived[usize::from(is_full_size)] = true);
            }
        }
    }

    fn unless_failed<T>(&mut self, answers: Vec<(NodeId, Result<T, String>)>) -> Vec<(NodeId, T)> {
        let kept = answers.into_iter().filter_map(|(id, answer)| {
            let rdma = &mut self.snapshot.nodes[id].rdma;
            Some((id, answer.map_err(|how| rdma.seen().is_some().then(|| *rdma = Observation::Failed(how))).ok()?))
        });
        kept.collect()
    }

    /// As `ping_pong`, on the best rail that was seen to join each pair. No host may be in two pairs.
    pub(super) fn converse(
        &mut self,
        pairs: &[Pair],
        exchanges: impl Fn(&Self, Pair) -> Vec<Exchange>,
    ) -> Vec<(Pair, Vec<Timing>)> {
        let plan = Plan::of(&self.snapshot);
        let is_lost = |(from, rail): &(NodeId, OpenRail), to: NodeId| {
            let rdma = self.snapshot.nodes[*from].rdma.seen();
            rdma.is_none_or(|it| it.losses.iter().any(|loss| loss.to == to && loss.port == rail.choice.name()))
        };
        let works = |trip: &Trip| !is_lost(&trip.from, trip.to.0) && !is_lost(&trip.to, trip.from.0);
        let trips = Vec::from_iter(pairs.iter().filter_map(|&pair| self.trips(&plan, pair).into_iter().find(works)));
        drop(plan);
        let ends = trips.iter().flat_map(|it| [&it.from, &it.to]).map(|(node, rail)| (*node, Offer(rail.place)));
        let queues: HashMap<NodeId, u32> =
            self.ask("", ends).into_iter().filter_map(|(node, it)| Some((node, it.ok()?))).collect();
        let (mut serving, mut measuring, mut partners) = (Vec::new(), Vec::new(), HashMap::new());
        for mut trip in trips {
            let (Some(&ours), Some(&theirs)) = (queues.get(&trip.from.0), queues.get(&trip.to.0)) else { continue };
            (trip.from.1.address.queue, trip.to.1.address.queue) = (ours, theirs);
            let pair = (trip.from.0, trip.to.0);
            measuring.push((pair.0, Converse::Measure(trip.destination(), exchanges(self, pair))));
            serving.push((pair.1, Converse::Serve(Trip { from: trip.to, to: trip.from, ..trip }.destination())));
            partners.insert(pair.0, pair.1);
        }
        self.ask("", serving);
        let answers = self.ask("RDMA ping-pong", measuring);
        self.ask("", partners.values().map(|&node| (node, Converse::Rest)));
        answers.into_iter().filter_map(|(from, timings)| Some(((from, partners[&from]), timings.ok()?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_pairs_are_tried_only_while_the_roce_peers_fit_the_table_of_neighbours() {
        let fits = |(hosts, kind, rails)| fits_neighbour_table(hosts, std::iter::repeat_n(kind, rails));
        let (roce, infiniband) = (FabricKind::Roce, FabricKind::InfiniBand);
        let clusters = [(200, roce, 8), (64, roce, 8), (200, roce, 2), (200, infiniband, 8)];
        assert_eq!(clusters.map(fits), [false, true, true, true]);
    }
}
