//! A brief ping-pong on every host, and retests of those that stand out.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use ipnet::IpNet;

use super::Survey;
use crate::agent::pingpong::{Exchange, PingPong, Timing};
use crate::facts::{Endpoint, LAUNCH, NodeId, Speed};
use crate::survey::outliers::{Baseline, Culprits};

/// Enough to find a suspect; a retest sends twice as much.
const BULK_BYTES: u32 = 256 << 10;
/// Retesting stops after this many suspects in a row turn out well, or this many in all.
const FALSE_ALARMS: usize = 2;
const MAX_SUSPECTS: usize = 24;
const FAR_US: f64 = 2000.0;
const MOST_QUEUED_IF_FAR: f64 = 0.1;

pub type Pair = (NodeId, NodeId);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    First,
    RetestOfTypical,
    RetestOfSuspect,
}

impl Pass {
    fn bulk_repetitions(self) -> u32 {
        match self {
            Self::First => 3,
            Self::RetestOfTypical => 8,
            // The best transfer counts, and a slow link is slow in all of them. A few would fit into one bad moment,
            // and into one tick of the clock that counts the time stolen by a hypervisor.
            Self::RetestOfSuspect => 200,
        }
    }
}

/// Round `round` of a tournament: disjoint pairs, and over `rounds(count)` rounds every pair once.
pub fn tournament(hosts: &[NodeId], round: usize) -> Vec<Pair> {
    // The circle method. The last seat stays put, and is empty if the number of hosts is odd.
    let circle = rounds(hosts.len());
    let seats = (0..circle.div_ceil(2)).map(|step| match step {
        0 => (round % circle, circle),
        _ => ((round + step) % circle, (round + circle - step) % circle),
    });
    seats.filter_map(|(a, b)| Some((*hosts.get(a.min(b))?, *hosts.get(a.max(b))?))).collect()
}

pub fn rounds(hosts: usize) -> usize {
    hosts.next_multiple_of(2).saturating_sub(1)
}

/// Whether the way itself takes so long that a retest would give the same figures, and would take seconds.
fn is_far(speed: &Speed) -> bool {
    speed.latency_us > FAR_US && speed.queued[0] < MOST_QUEUED_IF_FAR
}

impl Survey {
    /// Where `from` is known to reach `to`: on `network` if given, and otherwise on the fastest link.
    pub fn route(&self, (from, to): Pair, network: Option<IpNet>) -> Option<Endpoint> {
        let snapshot = &self.snapshot;
        let host = snapshot.reached(from).and(snapshot.reached(to))?;
        if from == to {
            let listener = host.node.listeners.iter().find(|listener| listener.port.is_ok())?;
            return Some(Endpoint { range: listener.range, address: Ipv4Addr::LOCALHOST.into(), node: to });
        }
        let is_wanted =
            |endpoint: &Endpoint| endpoint.node == to && network.is_none_or(|it| it.contains(&endpoint.address));
        let connected = snapshot.dials(from).filter(|(endpoint, outcome)| outcome.connects() && is_wanted(endpoint));
        connected.map(|(endpoint, _)| endpoint).max_by_key(|endpoint| {
            let nominal = host.machine.interface_with(endpoint.address).and_then(|interface| interface.mbit_per_s);
            (nominal, snapshot.known_address(host) == Some(endpoint.address))
        })
    }

    /// Runs the pairs side by side. No host may start two of them.
    pub fn ping_pong(
        &mut self,
        pairs: &[Pair],
        exchanges: impl Fn(&Self, Pair) -> Vec<Exchange>,
    ) -> Vec<(Pair, Vec<Timing>)> {
        if self.snapshot.job.unstored.measures_rdma {
            return self.converse(pairs, exchanges);
        }
        let mut routes = std::collections::BTreeMap::new();
        for &(a, b) in pairs {
            // In a sample most pairs were not dialled, but every host was by its predecessor.
            let borrowed = || {
                (0..b)
                    .rev()
                    .chain(b + 1..b + 2)
                    .filter(|_| !self.snapshot.all_pairs)
                    .take(8)
                    .find_map(|other| self.route((other, b), self.network))
            };
            let route = self
                .route((a, b), self.network)
                .map(|it| (a, it))
                .or_else(|| Some((b, self.route((b, a), self.network)?)));
            routes.extend(route.or_else(|| Some((a, borrowed()?))));
        }
        let questions = routes.iter().filter_map(|(&from, &endpoint)| {
            let exchanges = exchanges(self, (from, endpoint.node));
            Some((from, PingPong { secret: self.secret, target: self.target(endpoint)?, exchanges }))
        });
        let answers = self.ask("ping-pong", questions.collect::<Vec<_>>());
        answers.into_iter().filter_map(|(from, timings)| Some(((from, routes[&from].node), timings.ok()?))).collect()
    }

    pub(super) fn measure_speed(&mut self) {
        let hosts: Vec<NodeId> = self.snapshot.workers().map(|host| host.id).collect();
        let neighbours = |pair: &[NodeId]| (pair[0], pair[1]);
        let rounds: Vec<Vec<Pair>> = match hosts[..] {
            [LAUNCH] if self.snapshot.nodes.len() == 1 => vec![vec![(LAUNCH, LAUNCH)]],
            [] | [LAUNCH] => Vec::new(),
            [only] => vec![vec![(only, LAUNCH)]],
            [_, _, _] => (0..3).map(|round| tournament(&hosts, round)).collect(),
            _ => vec![
                hosts.chunks_exact(2).map(neighbours).collect(),
                Vec::from_iter((hosts.len() % 2 == 1).then(|| neighbours(&hosts[hosts.len() - 2..]))),
            ],
        };
        self.measure_rounds(&rounds);
    }

    /// Measures each round's pairs together, then retests the suspects alone.
    pub fn measure_rounds(&mut self, rounds: &[Vec<Pair>]) {
        let first: Vec<Speed> = rounds.iter().flat_map(|pairs| self.measure(pairs, Pass::First)).collect();
        self.snapshot.speeds = self.found(first.clone());
        let Some(baseline) = Baseline::of_first_round(&first) else { return };
        let (mut suspects, mut good): (Vec<&Speed>, Vec<&Speed>) =
            first.iter().partition(|it| baseline.trouble(it).is_some());
        let rate = |speed: &Speed| speed.slower_direction().unwrap_or(0.0);
        suspects.sort_by(|a, b| (baseline.trouble(a).cmp(&baseline.trouble(b))).then(rate(a).total_cmp(&rate(b))));
        good.sort_by(|a, b| rate(a).total_cmp(&rate(b)));
        // A typical pair with the machines to itself gives the figures to show.
        if let Some(typical) = good.get(good.len() / 2).filter(|it| !is_far(it)) {
            self.retest((typical.from, typical.to), Pass::RetestOfTypical);
        }
        let partners: Vec<NodeId> = good.iter().rev().flat_map(|speed| [speed.from, speed.to]).collect();
        let mut false_alarms = 0;
        for suspect in suspects.into_iter().take(MAX_SUSPECTS) {
            let blamed: BTreeSet<NodeId> =
                Culprits::find(self.snapshot.speeds.items(), baseline).hosts.into_keys().collect();
            let (a, b) = (suspect.from, suspect.to);
            if false_alarms == FALSE_ALARMS || blamed.contains(&a) || blamed.contains(&b) {
                continue;
            }
            let mut is_bad =
                |pair| self.retest(pair, Pass::RetestOfSuspect).is_some_and(|speed| baseline.trouble(&speed).is_some());
            if !is_bad((a, b)) {
                false_alarms += 1;
                continue;
            }
            false_alarms = 0;
            let partner = partners.iter().copied().find(|it| *it != a && *it != b && !blamed.contains(it));
            if partner.is_none_or(|partner| [a, b].map(|end| is_bad((partner, end))) == [false, false]) {
                // Neither end is to blame, so the link gets one more chance.
                is_bad((a, b));
            }
        }
    }

    fn retest(&mut self, pair: Pair, pass: Pass) -> Option<Speed> {
        let speed = self.measure(&[pair], pass).pop()?;
        self.snapshot.speeds.seen_mut()?.push(speed.clone());
        Some(speed)
    }

    fn measure(&mut self, pairs: &[Pair], pass: Pass) -> Vec<Speed> {
        let retest = pass != Pass::First;
        let bulk_bytes = BULK_BYTES << u32::from(retest);
        let exchanges = |survey: &Self, (a, b): Pair| {
            let small = Exchange {
                out_bytes: 1,
                back_bytes: 1,
                warm_ups: 0,
                polling: retest,
                repetitions: if retest { 400 } else { 200 },
                limit: Duration::from_millis(if retest { 600 } else { 150 }),
            };
            let bulk = Exchange {
                polling: false,
                repetitions: pass.bulk_repetitions(),
                limit: Duration::from_millis(120),
                ..small
            };
            let is_busy = |node| survey.snapshot.reached(node).is_some_and(|host| host.machine.busy);
            match (is_busy(a) || is_busy(b)) && !survey.disturb {
                true => vec![small],
                false => {
                    vec![small, Exchange { out_bytes: bulk_bytes, ..bulk }, Exchange { back_bytes: bulk_bytes, ..bulk }]
                }
            }
        };
        let results = self.ping_pong(pairs, exchanges);
        results
            .into_iter()
            .filter_map(|((from, to), timings)| {
                let (small, bulk) = timings.split_first()?;
                let rate = |timing: &Timing| f64::from(bulk_bytes) / timing.best_us;
                Some(Speed {
                    from,
                    to,
                    retest,
                    latency_us: small.median_us / 2.0,
                    round_trips: small.repetitions,
                    retransmissions: small.retransmissions,
                    queued: [
                        small.queued,
                        bulk.iter().max_by(|a, b| a.best_us.total_cmp(&b.best_us)).map_or(0.0, |it| it.queued),
                    ],
                    mb_per_s: <&[Timing; 2]>::try_from(bulk).ok().map(|both| both.each_ref().map(rate)),
                })
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tournament_meets_every_pair_once_in_disjoint_rounds() {
        for count in 2..12 {
            let hosts: Vec<NodeId> = (0..count).collect();
            let mut met = Vec::new();
            for pairs in (0..rounds(count)).map(|round| tournament(&hosts, round)) {
                assert_eq!(BTreeSet::from_iter(pairs.iter().flat_map(|&(a, b)| [a, b])).len(), pairs.len() * 2);
                met.extend(pairs);
            }
            assert_eq!((met.len(), BTreeSet::from_iter(&met).len()), (count * (count - 1) / 2, met.len()));
        }
    }
}
