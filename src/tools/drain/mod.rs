//! `--drain`: taking this node out of service while it has an error, and putting it back when it is mended.

mod reason;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use self::reason::{Reason, our_cause};
use crate::agent::machine::now;
use crate::base::text::{count, quote, shorten};
use crate::facts::{LAUNCH, NodeRecord, Snapshot};
use crate::job::Severity;
use crate::launch::System;
use crate::launch::slurm_nodes::{self, Among};
use crate::rules::finding::{Finding, Fix};
use crate::rules::report::{Report, Verdict};
use crate::rules::{Code, FindingCode};

/// A node that was drained this often within `FLAPPING_TIME` is not resumed.
const FLAPS: usize = 3;
const FLAPPING_TIME: u64 = 24 * 3600;
const MAX_STAGGER_MILLIS: u64 = 500;

#[derive(Clone, Debug)]
pub struct Drain {
    /// In seconds since 1970.
    pub at: u64,
    pub code: FindingCode,
    pub words: String,
}

/// What earlier runs on this node have left.
pub struct Past<'a> {
    pub drains: &'a mut Vec<Drain>,
    /// Those that have not been seen to clear.
    pub standing_errors: Vec<FindingCode>,
}

struct Node<'a> {
    /// As the report names it.
    host: &'a str,
    name: &'a str,
    system: &'a dyn System,
}

/// slurmd's spool directory is the node's own, is root's, and outlasts a reboot.
pub fn usual_state_file(snapshot: &Snapshot) -> Option<PathBuf> {
    let (folder, node) = (&snapshot.slurm.seen()?.spool_directory, &snapshot.nodes[LAUNCH].slurm.as_ref()?.record);
    Some(Path::new(&folder.replace("%n", &node.name).replace("%h", &node.hostname)).join("clustercheck-state.json"))
}

/// Returns what was done or withheld, if anything.
pub fn act(snapshot: &Snapshot, report: &mut Report, past: Past, system: &dyn System) -> Option<Finding> {
    let here = &snapshot.nodes[LAUNCH];
    let mut act = || {
        let gap = snapshot.slurm.gap().map_or("Slurm has no node with this machine's name", |gap| {
            if snapshot.slurm.was_tried() { gap } else { "Slurm's `scontrol` or its configuration was not found" }
        });
        let record = &here.slurm.as_ref().context(gap.to_owned())?.record;
        let node = Node { host: &here.name, name: &record.name, system };
        past.drains.retain(|drain| report.started.saturating_sub(drain.at) < FLAPPING_TIME);
        // A slow run must not undo what a later one has found. A drain in the future means that the clock was set back.
        let is_outdated = past.drains.iter().any(|drain| (report.started + 1..=now() as u64).contains(&drain.at));
        let has_cleared = |cause: &str| past.standing_errors.iter().all(|code| code.as_str() != cause);
        let is_mended =
            report.verdict != Verdict::Unknown && !is_outdated && our_cause(record).is_some_and(has_cleared);
        match Reason::all(snapshot, report) {
            reasons if !reasons.is_empty() => {
                // slurmd checks all nodes at the same moment. They must take turns to see each other's drains.
                if record.reason.is_none() {
                    std::thread::sleep(Duration::from_millis(
                        RandomState::new().hash_one(node.name) % MAX_STAGGER_MILLIS,
                    ));
                }
                node.drain(&reasons, past.drains, report.started).map(Some)
            }
            _ if is_mended => node.resume(past.drains, report),
            _ if report.verdict == Verdict::Unknown && our_cause(record).is_some() => {
                let summary = format!("{} stays drained, because some checks could not be made", node.name);
                Ok(Some(node.note(summary).fix(Fix::advice("mend the findings above; the next check then resumes it"))))
            }
            _ => Ok(None),
        }
    };
    act().unwrap_or_else(|error: anyhow::Error| {
        let finding =
            Finding::unknown(Code::SchedulerDrainFailed, format!("--drain cannot set the state of {}", here.name))
                .seen(format!("{error:#}"))
                .effect("the node stays as it is in Slurm")
                .fix(Fix::advice("run this as root on a node of Slurm, with `scontrol` and `sinfo` on PATH"));
        Some(finding.on([&here.name]))
    })
}

impl Node<'_> {
    fn drain(&self, reasons: &[Reason], drains: &mut Vec<Drain>, now: u64) -> Result<Finding> {
        // An administrator may have drained the node while the checks ran.
        let own = self.record()?;
        if let Some(code) = our_cause(&own) {
            let reason = reasons.iter().find(|it| it.code.as_str() == code).unwrap_or(&reasons[0]);
            self.keep_drained(&own, reason)?;
            return Ok(self.note(format!("{} stays drained", self.name)).seen(reason.text()));
        }
        if let Some(theirs) = &own.reason {
            let summary = format!("{} is out of service for another reason, and was left as it is", self.name);
            return Ok(self.note(summary).seen(shorten(theirs, 200)));
        }
        let mut crowds = Vec::new();
        for reason in reasons {
            if let Some(crowd) = self.drain_unless_crowded(reason)? {
                crowds.push(crowd);
                continue;
            }
            drains.push(Drain { at: now, code: reason.code.clone(), words: reason.words.clone() });
            return Ok(self.note(format!("{} was drained", self.name)).seen(reason.text()));
        }
        let summary = format!("{} was not drained, because too many nodes have the same fault", self.name);
        Ok(Finding::new(Severity::Warning, Code::SchedulerDrainWithheld, summary)
            .on([self.host])
            .seen_all(crowds)
            .effect("jobs still start on this node, and may fail")
            .fix(Fix::run("look for one shared cause, such as a file server or a mistake in the check", "sinfo -R")))
    }

    /// Returns why the node was not drained, if it was not.
    fn drain_unless_crowded(&self, reason: &Reason) -> Result<Option<String>> {
        if let Some(crowd) = self.crowd(&reason.code)? {
            return Ok(Some(crowd));
        }
        self.update(&["State=DRAIN", &format!("Reason={}", reason.text())])?;
        // Another node may have drained since we counted.
        let crowd = self.crowd(&reason.code)?;
        if crowd.is_some() && our_cause(&self.record()?).is_some() {
            self.update(&["State=RESUME"])?;
        }
        Ok(crowd)
    }

    /// Words for a partition of this node in which one more drain for this code would be over half.
    fn crowd(&self, code: &FindingCode) -> Result<Option<String>> {
        let nodes = Vec::from_iter(slurm_nodes::list(Among::All, self.system)?.into_iter().map(|node| node.record));
        let mut partitions = nodes.iter().filter(|it| it.name == self.name).flat_map(|it| &it.partitions);
        Ok(partitions.find_map(|partition| {
            let members = Vec::from_iter(nodes.iter().filter(|it| it.partitions.contains(partition)));
            let others =
                members.iter().filter(|it| it.name != self.name && our_cause(it) == Some(code.as_str())).count();
            let of_all = format!("{others} of {}", count(members.len(), "node"));
            (others >= (members.len() / 2).max(1)).then(|| format!("{code} has drained {of_all} in `{partition}`"))
        }))
    }

    fn resume(&self, drains: &[Drain], report: &mut Report) -> Result<Option<Finding>> {
        let own = self.record()?;
        if our_cause(&own).is_none() {
            return Ok(None);
        }
        let Some(last) = drains.last().filter(|_| drains.len() >= FLAPS) else {
            self.update(&["State=RESUME"])?;
            // The survey saw the node while it was still drained.
            report.findings.retain(|finding| finding.code != Code::SchedulerOutOfService);
            return Ok(Some(self.note(format!("{} has no error any more, and was resumed", self.name))));
        };
        let words = format!("held back after {} drains in a day; last: {}", drains.len(), last.words);
        let reason = Reason { code: last.code.clone(), words };
        self.keep_drained(&own, &reason)?;
        let resume = format!("scontrol update NodeName={} State=RESUME", quote(self.name));
        let summary = format!("{} passes its checks now, but stays drained because it keeps failing", self.name);
        let finding = Finding::new(Severity::Warning, Code::SchedulerFlapping, summary)
            .seen(reason.text())
            .effect("Slurm starts no job there until those drains are a day old")
            .fix(Fix::run("when you have found the cause, resume the node", resume).as_root());
        Ok(Some(finding.on([self.host])))
    }

    fn keep_drained(&self, own: &NodeRecord, reason: &Reason) -> Result<()> {
        if own.reason == Some(reason.text()) {
            return Ok(());
        }
        self.update(&["State=DRAIN", &format!("Reason={}", reason.text())])
    }

    fn record(&self) -> Result<NodeRecord> {
        let listed = slurm_nodes::list(Among::Nodes(self.name), self.system)?.pop();
        Ok(listed.context("Slurm no longer lists the node")?.record)
    }

    fn update(&self, changes: &[&str]) -> Result<()> {
        let node = format!("NodeName={}", self.name);
        let output = self.system.run(Path::new("scontrol"), &[&["update", &node], changes].concat(), &[]);
        let last_words = shorten(output.stderr.lines().last().unwrap_or("no answer"), 200);
        ensure!(output.succeeded(), "scontrol fails: {last_words}");
        Ok(())
    }

    fn note(&self, summary: String) -> Finding {
        Finding::new(Severity::Note, Code::SchedulerDrain, summary).on([self.host])
    }
}
