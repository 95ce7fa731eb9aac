//! `--state`: what the last run found, so that this one can tell what is new.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::checks::drift;
use crate::report::changes::{Alarm, Changes};
use crate::report::{Report, Status};
use crate::snapshot::{Link, Snapshot};
use crate::{output, text};

const FORMAT_VERSION: u32 = 1;
const KIND: &str = "clustercheck-state";
const MOST_BYTES: u64 = 256 << 20;
const REMEMBERED_SPEEDS: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    alarms: Vec<Alarm>,
    links: BTreeMap<String, History>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct History {
    nominal: Option<f64>,
    fabric: Option<f64>,
    /// The latest bandwidths that raised no alarm.
    measured: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    kind: String,
    format_version: u32,
    #[serde(flatten)]
    state: T,
}

impl State {
    /// The state, and a lock on it that lasts as long as the file; or none if another run holds it.
    pub fn open(path: &Path) -> Result<Option<(Self, File)>> {
        // Also before locking, so that no lock is left beside a file that is not ours.
        Self::load(path)?;
        // The state file is replaced on each run, so the lock is on another.
        let lock = path.canonicalize().unwrap_or_else(|_| path.to_owned()).with_added_extension("lock");
        let cannot_lock = || format!("cannot lock {}", lock.display());
        let file = File::options().append(true).create(true).open(&lock).with_context(cannot_lock)?;
        match file.try_lock() {
            Ok(()) => Ok(Some((Self::load(path)?, file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot_lock),
        }
    }

    /// A file that is missing or empty is a first run.
    pub fn load(path: &Path) -> Result<Self> {
        let name = path.display();
        ensure!(path != Path::new("-") && (path.is_file() || !path.exists()), "--state {name} is not a plain file");
        let json = if path.exists() { text::read(path, MOST_BYTES)? } else { String::new() };
        if json.trim().is_empty() {
            return Ok(Self::default());
        }
        let header = serde_json::from_str::<Stored<()>>(&json).ok().filter(|header| header.kind == KIND);
        let header = header
            .with_context(|| format!("{name} is not a state file, and will not be overwritten; name another file"))?;
        ensure!(
            header.format_version <= FORMAT_VERSION,
            "{name} was written by a later clustercheck; upgrade to read it"
        );
        let stored = serde_json::from_str::<Stored<Self>>(&json);
        Ok(stored.with_context(|| format!("{name} is damaged; delete it to start afresh"))?.state)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let stored = Stored { kind: KIND.to_owned(), format_version: FORMAT_VERSION, state: self };
        output::write(path, (serde_json::to_string_pretty(&stored)? + "\n").as_bytes())
    }

    /// Bandwidth is held against the lowest of the latest runs, so that a noisy network raises no alarm.
    pub fn links(&self) -> BTreeMap<String, Link> {
        let link = |it: &History| Link {
            nominal: it.nominal,
            fabric: it.fabric,
            measured: it.measured.iter().copied().reduce(f64::min),
        };
        self.links.iter().map(|(host, history)| (host.clone(), link(history))).collect()
    }

    /// Whether the ping-pong has news, which is worth measuring again before anyone is told.
    pub fn doubts(&self, report: &Report) -> bool {
        let (_, changes) = Changes::between(&self.alarms, &report.findings, |_, _| true);
        changes.appeared.iter().chain(&changes.changed).any(|alarm| alarm.area() == "pingpong")
    }

    /// Takes in a run, and says how it differs from the last.
    pub fn advance(&mut self, snapshot: &Snapshot, report: &Report) -> Changes {
        let links = drift::links(snapshot, &report.findings);
        let mut unmeasured = BTreeSet::new();
        for (&node, now) in &links {
            let name = &snapshot.nodes[node].name;
            let history = self.links.entry(name.clone()).or_default();
            if now.measured.is_none() {
                unmeasured.insert(name.as_str());
            }
            history.note(*now);
        }
        let unreached: BTreeSet<&str> = report.hosts.iter().filter(|it| !it.reached).map(|it| &*it.name).collect();
        let was_looked_for = |alarm: &Alarm, host: Option<&str>| {
            let area = alarm.area();
            let is_skipped = report.checks.iter().any(|it| it.id == area && it.status == Status::Skipped);
            let is_hidden = |host: &str| match area {
                "hostfile" | "ssh" => false,
                // No bandwidth is measured on a host that is busy.
                "pingpong" => unreached.contains(host) || unmeasured.contains(host),
                _ => unreached.contains(host),
            };
            let is_left_out = !snapshot.areas.includes(area) && alarm.code != "system.out-of-time";
            !(snapshot.out_of_time
                || is_left_out
                || (is_skipped && !unreached.is_empty())
                || host.is_some_and(is_hidden))
        };
        let (alarms, changes) = Changes::between(&self.alarms, &report.findings, was_looked_for);
        self.alarms = alarms;
        changes
    }
}

impl History {
    /// A figure that has halved is not taken in, so that it is reported until it recovers.
    fn note(&mut self, now: Link) {
        for (kept, now) in [(&mut self.nominal, now.nominal), (&mut self.fabric, now.fabric)] {
            *kept = kept.iter().copied().chain(now).reduce(f64::max);
        }
        if !drift::has_halved(self.measured.iter().copied().reduce(f64::min), now.measured) {
            self.measured.extend(now.measured.map(f64::round));
            self.measured.drain(..self.measured.len().saturating_sub(REMEMBERED_SPEEDS));
        }
    }
}
