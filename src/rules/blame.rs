//! From many failed pairs to the few hosts behind them.

use std::collections::BTreeSet;

use crate::facts::NodeId;

/// For each node, how many peers it dialled and was dialled by.
#[derive(Default)]
pub struct Tested {
    pub outbound: Vec<usize>,
    pub inbound: Vec<usize>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Blame {
    /// Hosts that most peers cannot reach.
    pub inbound: Vec<NodeId>,
    /// Hosts that cannot reach most peers.
    pub outbound: Vec<NodeId>,
    /// What is left, as (from, to).
    pub pairs: Vec<(NodeId, NodeId)>,
}

impl Tested {
    pub fn directions(&self) -> usize {
        self.outbound.iter().sum()
    }

    pub fn blame(&self, failed: impl IntoIterator<Item = (NodeId, NodeId)>) -> Blame {
        let mut left = BTreeSet::from_iter(failed);
        let mut blame = Blame::default();
        // Hosts that fail with every peer explain the most, so they go first; a firewall usually guards the way in.
        for (is_inbound, share) in [(true, 1.0), (false, 1.0), (true, 0.51), (false, 0.51)] {
            let end = |&(from, to): &(NodeId, NodeId)| if is_inbound { to } else { from };
            let tested = if is_inbound { &self.inbound } else { &self.outbound };
            let mut failures = vec![0; tested.len()];
            left.iter().for_each(|pair| failures[end(pair)] += 1);
            let is_culprit = |node: NodeId| failures[node] > 0 && failures[node] as f64 >= tested[node] as f64 * share;
            left.retain(|pair| !is_culprit(end(pair)));
            let culprits = if is_inbound { &mut blame.inbound } else { &mut blame.outbound };
            culprits.extend((0..tested.len()).filter(|&node| is_culprit(node)));
        }
        Blame { pairs: left.into_iter().collect(), ..blame }
    }
}

impl Blame {
    /// Of a lone pair, either end may be at fault.
    pub fn hosts(&self) -> Vec<NodeId> {
        let ends = self.pairs.iter().flat_map(|&(from, to)| [from, to]);
        super::grouping::distinct(self.inbound.iter().chain(&self.outbound).copied().chain(ends))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blame_among_six(fails: impl Fn(NodeId, NodeId) -> bool) -> Blame {
        let pairs = (0..6).flat_map(|from| (0..6).map(move |to| (from, to)));
        Tested { outbound: vec![5; 6], inbound: vec![5; 6] }
            .blame(pairs.filter(|&(from, to)| from != to && fails(from, to)))
    }

    #[test]
    fn blames_a_host_a_direction_or_a_pair() {
        assert_eq!(blame_among_six(|_, to| to == 2), Blame { inbound: vec![2], ..Blame::default() });
        assert_eq!(blame_among_six(|from, _| from == 2), Blame { outbound: vec![2], ..Blame::default() });
        assert_eq!(blame_among_six(|from, to| from == 2 || to == 2).hosts(), [2]);
        assert_eq!(blame_among_six(|from, to| (from, to) == (1, 2)), Blame { pairs: vec![(1, 2)], ..Blame::default() });
        assert_eq!(blame_among_six(|_, _| true), Blame { inbound: (0..6).collect(), ..Blame::default() });
    }
}
