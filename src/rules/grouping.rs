//! Making few lines of what many hosts say.

use std::collections::BTreeMap;

use crate::facts::NodeId;

/// Evidence is cut to this many lines of one kind.
const MAX_EXAMPLES: usize = 4;

pub fn group<K: Ord, V>(items: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups: BTreeMap<K, Vec<V>> = BTreeMap::new();
    items.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// The first few lines, and a count of the rest.
pub fn examples(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MAX_EXAMPLES);
    lines.take(MAX_EXAMPLES).chain((more > 0).then(|| format!("and {more} more like these"))).collect()
}

/// Each node once, in order.
pub fn distinct(nodes: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
    std::collections::BTreeSet::from_iter(nodes).into_iter().collect()
}

/// The commonest value, and the nodes that have another. A tie goes to the earliest node's.
pub fn minority<K: Ord + Clone>(values: impl IntoIterator<Item = (NodeId, K)>) -> Option<(K, Vec<NodeId>)> {
    let mut groups = group(values.into_iter().map(|(node, value)| (value, node)));
    let common = groups.iter().max_by_key(|(_, nodes)| (nodes.len(), std::cmp::Reverse(nodes[0])))?.0.clone();
    groups.remove(&common);
    (!groups.is_empty()).then(|| (common, distinct(groups.into_values().flatten())))
}
