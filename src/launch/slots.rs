//! The cores that Open MPI takes a rankfile's `slot=` to mean.

use std::collections::BTreeSet;

use crate::base::cpus;
use crate::facts::Topology;
use crate::job::rankfile::Entry;

/// The cores that a slot list picks on one host.
#[derive(Debug, PartialEq, Eq)]
pub enum Picked {
    Cores(BTreeSet<u32>),
    Absent,
    /// Releases read it differently.
    Unclear,
}

impl Entry {
    pub fn picks(&self, topology: &Topology) -> Picked {
        let mut picked = BTreeSet::new();
        for item in self.slots.split(';').filter(|item| !item.is_empty()) {
            for piece in item.split(',').filter(|piece| !piece.is_empty()) {
                let (sockets, cores) = match (piece.split_once(':'), piece.strip_prefix(['S', 's', 'P', 'p'])) {
                    (Some((socket, cores)), _) => (Some(socket.trim_start_matches(['S', 's', 'P', 'p'])), cores),
                    (None, Some(sockets)) => (Some(sockets), "*"),
                    (None, None) if item.contains(':') => return Picked::Unclear,
                    // Alone, `*` is read as the number 0.
                    (None, None) => (None, if piece == "*" { "0" } else { piece }),
                };
                match pick(topology, sockets, cores) {
                    Picked::Cores(more) => picked.extend(more),
                    other => return other,
                }
            }
        }
        Picked::Cores(picked)
    }
}

fn pick(topology: &Topology, sockets: Option<&str>, cores: &str) -> Picked {
    let numbered = || (0..).zip(&topology.cores);
    let groups: Vec<Vec<u32>> = match sockets.map(cpus::range) {
        None => vec![numbered().map(|(number, _)| number).collect()],
        Some(None) => return Picked::Unclear,
        Some(Some((_, last))) if topology.cores.iter().all(|core| core.socket < last) => return Picked::Absent,
        Some(Some((first, last))) => (first..=last)
            .map(|socket| numbered().filter(|(_, core)| core.socket == socket).map(|(number, _)| number).collect())
            .collect(),
    };
    if cores == "*" {
        return Picked::Cores(groups.into_iter().flatten().collect());
    }
    let Some((first, last)) = cpus::range(cores) else { return Picked::Unclear };
    let chosen: Option<Vec<&[u32]>> = groups.iter().map(|group| group.get(first as usize..=last as usize)).collect();
    chosen.map_or(Picked::Absent, |chosen| Picked::Cores(chosen.concat().into_iter().collect()))
}
