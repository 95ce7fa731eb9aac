//! The reason that a drained node has in Slurm: `clustercheck: WORDS [CODE]`.
//! Its two ends are how a later run, or another node, knows a drain of ours and its cause.

use crate::base::text::{printable, shorten};
use crate::facts::{NodeRecord, NodeState, Snapshot};
use crate::job::Severity;
use crate::rules::FindingCode;
use crate::rules::declared::assess::assess;
use crate::rules::finding::Finding;
use crate::rules::report::Report;

const PREFIX: &str = "clustercheck: ";
const MAX_WORDS_LENGTH: usize = 160;

#[derive(Clone)]
pub struct Reason {
    pub code: FindingCode,
    pub words: String,
}

impl Reason {
    /// One for each error, the root cause first.
    pub fn all(snapshot: &Snapshot, report: &Report) -> Vec<Self> {
        let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let words = |finding| of_declared(snapshot, finding).unwrap_or_else(|| of_built_in(finding));
        errors
            .map(|it| Self { code: it.code.clone(), words: shorten(&printable(&words(it)), MAX_WORDS_LENGTH) })
            .collect()
    }

    pub fn text(&self) -> String {
        format!("{PREFIX}{} [{}]", self.words, self.code)
    }
}

/// The value comes first, since `sinfo -R` shows only the start of a reason.
fn of_declared(snapshot: &Snapshot, finding: &Finding) -> Option<String> {
    let index = snapshot.declared.iter().position(|check| check.id == finding.code.as_str())?;
    let (check, (.., seen)) = (&snapshot.declared[index], assess(snapshot, index).complaints.pop()?);
    let speaks_for_itself = check.fact.is_some_and(|fact| fact.asks_gpus() || fact.needs_slurm());
    Some(if speaks_for_itself { seen } else { format!("{seen} (expected: {})", check.title) })
}

fn of_built_in(finding: &Finding) -> String {
    finding.evidence.first().map_or(finding.summary.to_string(), |seen| format!("{} ({seen})", finding.summary))
}

/// The code for which we have drained the node. None if a person has written or changed the reason.
pub fn our_cause(node: &NodeRecord) -> Option<&str> {
    let reason = node.reason.as_deref().filter(|_| node.state == NodeState::Drained)?;
    let (_, code) = reason.strip_prefix(PREFIX)?.strip_suffix(']')?.rsplit_once(" [")?;
    (code.contains('.') && !code.contains(' ')).then_some(code)
}
