//! Reading a saved snapshot.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Snapshot;
use crate::base::text;

/// Raised only by a change that defaults cannot absorb; `load` must then migrate the older versions.
pub const FORMAT_VERSION: u32 = 1;

const MAX_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
struct Header {
    format_version: u32,
}

impl Snapshot {
    pub fn load(path: &Path) -> Result<Self> {
        let too_large = path.metadata().is_ok_and(|file| file.len() > MAX_BYTES);
        ensure!(!too_large, "{} is over the limit of {}", path.display(), text::size(MAX_BYTES));
        let json = text::read(path, MAX_BYTES)?;
        let parsed = serde_json::from_str::<Self>(&json);
        let version = match &parsed {
            Ok(snapshot) => Some(snapshot.format_version),
            Err(_) => serde_json::from_str::<Header>(&json).ok().map(|header| header.format_version),
        };
        ensure!(
            version.is_none_or(|version| version <= FORMAT_VERSION),
            "{} was saved by a later clustercheck; upgrade to read it",
            path.display()
        );
        let snapshot = parsed.with_context(|| format!("{} is not a snapshot written by --save", path.display()))?;
        ensure!(snapshot.is_consistent(), "{} is damaged: it refers to hosts that it does not hold", path.display());
        Ok(snapshot)
    }

    /// Whether every index is in range, as the checks take for granted.
    fn is_consistent(&self) -> bool {
        let is_node = |id: usize| id < self.nodes.len();
        let listeners = self.nodes.iter().flat_map(|node| &node.listeners).map(|listener| listener.range);
        !self.nodes.is_empty()
            && listeners.chain(self.job.ports.iter().copied()).all(|range| range.low <= range.high)
            && self.endpoints.iter().all(|endpoint| is_node(endpoint.node))
            && self.speeds.iter().all(|speed| is_node(speed.from) && is_node(speed.to))
            && self.tree_logins.iter().all(|login| is_node(login.parent) && is_node(login.child))
            && self.nodes.iter().all(|node| {
                node.listed.iter().all(|&entry| entry < self.job.hosts.hosts.len())
                    && node.dials.iter().all(|run| run.0 <= run.1 && (run.1 as usize) < self.endpoints.len())
            })
    }
}
