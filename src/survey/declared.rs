//! The rounds of the declared checks: one for all that need no other, and one more for each link of a chain.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Survey;
use crate::agent::observe::{Observe, Query};
use crate::facts::{NodeId, ReachedHost, Reading, Snapshot};
use crate::job::declared::Check;

/// Left of the run's time for the answers to come back.
const MARGIN: Duration = Duration::from_millis(500);

/// A check that is about to be made.
struct Due<'a> {
    index: usize,
    check: &'a Check,
    query: Query,
    /// For each check that it needs, the hosts that passed.
    cleared: Vec<HashSet<NodeId>>,
}

impl Due<'_> {
    fn applies_to(&self, host: ReachedHost) -> bool {
        self.check.hosts.as_ref().is_none_or(|hosts| host.node.is_among(hosts))
            && self.cleared.iter().all(|passed| passed.contains(&host.id))
    }
}

impl Survey {
    /// `checks` come each after those that it needs, with whether its paths may lie on a dead mount. `passed` gives the
    /// hosts that have passed the check at an index.
    pub fn observe_declared(
        &mut self,
        checks: &[(&Check, bool)],
        passed: fn(&Snapshot, usize) -> Vec<NodeId>,
        deadline: Option<Instant>,
    ) {
        self.snapshot.declared = checks.iter().map(|(check, _)| check.without_command()).collect();
        let place = |id: &String| checks.iter().position(|(check, _)| check.id == *id);
        let mut depths: Vec<usize> = Vec::new();
        for (check, _) in checks {
            depths.push(check.needs.0.iter().filter_map(place).map(|need| depths[need] + 1).max().unwrap_or(0));
        }
        for depth in 0..depths.iter().max().map_or(0, |deepest| deepest + 1) {
            let entries = checks.iter().enumerate().filter(|(index, _)| depths[*index] == depth);
            let due = entries.filter_map(|(index, &(check, may_hang))| {
                let needs = check.needs.0.iter().filter_map(place);
                let cleared = needs.map(|need| passed(&self.snapshot, need).into_iter().collect()).collect();
                Some(Due { index, check, query: check.query(may_hang)?, cleared })
            });
            let mut round: Vec<Due> = due.collect();
            // A check that outlasted the run would take the other answers of its round with it.
            if let Some(left) = deadline.map(|it| it.saturating_duration_since(Instant::now())) {
                let most = Duration::from_millis(left.saturating_sub(MARGIN).max(left / 2).as_millis() as u64);
                round.iter_mut().for_each(|due| due.query.limit = due.query.limit.min(most));
            }
            self.make(&round);
        }
    }

    fn make(&mut self, round: &[Due]) {
        let own = |host| (0..round.len()).filter(move |&place| round[place].applies_to(host)).collect::<Vec<_>>();
        let mut asked = vec![Vec::new(); self.snapshot.nodes.len()];
        self.snapshot.workers().for_each(|host| asked[host.id] = own(host));
        let questions = asked.iter().enumerate().filter(|(_, places)| !places.is_empty()).map(|(node, places)| {
            (node, Observe { queries: places.iter().map(|&place| round[place].query.clone()).collect() })
        });
        for (node, answer) in self.ask("making the declared checks", questions) {
            let readings = &mut self.snapshot.nodes[node].readings;
            readings.resize(self.snapshot.declared.len(), Reading::Skipped);
            for (&place, reading) in asked[node].iter().zip(answer) {
                readings[round[place].index] = reading;
            }
        }
    }
}
