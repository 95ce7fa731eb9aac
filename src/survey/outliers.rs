//! Comparing ping-pongs with one another. The survey uses this to choose its retests, and the check to read them.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::{NodeId, Speed};

/// A link of the next speed down is at most 0.4 of its peers; healthy pairs differ by far less.
const SLOW_FRACTION: f64 = 1.0 / 3.0;
const LAGGY_FACTOR: f64 = 10.0;
const LAGGY_LEAST_US: f64 = 1000.0;

#[derive(Clone, Copy, Debug)]
pub struct Baseline {
    pub latency_us: f64,
    pub mb_per_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    Lossy,
    Slow,
    Laggy,
}

/// The median; of very few values the best, since one bad host may be in most of them.
fn typical(mut values: Vec<f64>, best_last: impl Fn(&f64, &f64) -> std::cmp::Ordering) -> Option<f64> {
    values.sort_by(best_last);
    values.get(if values.len() <= 3 { values.len().checked_sub(1)? } else { values.len() / 2 }).copied()
}

impl Baseline {
    pub fn of<'a>(speeds: impl Iterator<Item = &'a Speed> + Clone) -> Option<Self> {
        Some(Self {
            latency_us: typical(speeds.clone().map(|speed| speed.latency_us).collect(), |a, b| b.total_cmp(a))?,
            mb_per_s: typical(speeds.filter_map(Speed::slower_direction).collect(), f64::total_cmp),
        })
    }

    /// That of the first round, in which every host was measured once.
    pub fn of_first_round(speeds: &[Speed]) -> Option<Self> {
        Self::of(speeds.iter().filter(|speed| !speed.retest))
    }

    pub fn is_slow(&self, mb_per_s: f64) -> bool {
        self.mb_per_s.is_some_and(|typical| mb_per_s < typical * SLOW_FRACTION)
    }

    pub fn trouble(&self, speed: &Speed) -> Option<Trouble> {
        // A retest must convict the network, so time spent waiting for a core is not held against it.
        let [small, bulk] = speed.queued.map(|share| if speed.retest { 1.0 - share } else { 1.0 });
        // One lost packet is reason to look again, and no more.
        if speed.retransmissions >= if speed.retest { 2 } else { 1 } {
            Some(Trouble::Lossy)
        } else if speed.slower_direction().is_some_and(|rate| self.is_slow(rate / bulk)) {
            Some(Trouble::Slow)
        } else {
            (speed.latency_us * small > (self.latency_us * LAGGY_FACTOR).max(LAGGY_LEAST_US)).then_some(Trouble::Laggy)
        }
    }
}

/// What the retests confirm.
#[derive(Default)]
pub struct Culprits<'a> {
    /// Hosts that do badly with more than one partner, and each of those measurements.
    pub hosts: BTreeMap<NodeId, Vec<&'a Speed>>,
    /// Pairs that do badly although neither host is to blame.
    pub links: Vec<&'a Speed>,
}

impl<'a> Culprits<'a> {
    pub fn find(speeds: &'a [Speed], baseline: Baseline) -> Self {
        let pair = |speed: &Speed| (speed.from.min(speed.to), speed.from.max(speed.to));
        let good: BTreeSet<_> =
            speeds.iter().filter(|speed| speed.retest && baseline.trouble(speed).is_none()).map(pair).collect();
        let bad: BTreeMap<_, &Speed> =
            speeds.iter().filter(|it| it.retest && !good.contains(&pair(it))).map(|it| (pair(it), it)).collect();
        let mut culprits = Self { hosts: BTreeMap::new(), links: bad.into_values().collect() };
        loop {
            let partners = |node: NodeId| culprits.links.iter().filter(|speed| speed.involves(node)).count();
            let good_partners = |node: NodeId| good.iter().filter(|(a, b)| *a == node || *b == node).count();
            let ends = culprits.links.iter().flat_map(|speed| [speed.from, speed.to]);
            let Some(worst) = ends
                .filter(|&node| partners(node) >= 2 && partners(node) > good_partners(node))
                .max_by_key(|&it| partners(it))
            else {
                return culprits;
            };
            let own = culprits.links.extract_if(.., |speed| speed.involves(worst)).collect();
            culprits.hosts.insert(worst, own);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retest_is_slow_only_if_waiting_for_a_core_does_not_account_for_it() {
        let baseline = Baseline { latency_us: 11.0, mb_per_s: Some(1500.0) };
        let trouble = |mb_per_s, queued| {
            baseline.trouble(&Speed {
                from: 0,
                to: 1,
                retest: true,
                latency_us: 11.0,
                round_trips: 400,
                retransmissions: 0,
                mb_per_s: Some([1500.0, mb_per_s]),
                queued: [0.0, queued],
            })
        };
        assert_eq!(trouble(273.0, 0.0), Some(Trouble::Slow));
        assert_eq!(trouble(273.0, 0.6), None);
        assert_eq!(trouble(12.0, 0.6), Some(Trouble::Slow));
    }
}
