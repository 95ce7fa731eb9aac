//! Findings that a site knows of and has chosen to live with.

use crate::job::Accepted;
use crate::job::hosts::fold;
use crate::rules::finding::Finding;

/// A finding that is accepted on all its hosts becomes a note; otherwise it keeps the remaining hosts.
pub fn apply(mut finding: Finding, accepted: &[Accepted]) -> Finding {
    let code = finding.code.clone();
    for rule in accepted.iter().filter(|rule| rule.code == code.as_str()) {
        let is_covered = |host: &String| rule.hosts.as_ref().is_none_or(|hosts| hosts.holds(host));
        let (covered, rest): (Vec<String>, Vec<String>) = finding.hosts.iter().cloned().partition(is_covered);
        if rest.is_empty() && (rule.hosts.is_none() || !covered.is_empty()) {
            return finding.seen(format!("accepted: {}", rule.reason)).into_note_if(true);
        } else if !covered.is_empty() {
            finding.evidence.push(format!("accepted on {}: {}", fold(&covered), rule.reason));
            finding = finding.narrowed_to(rest);
        }
    }
    finding
}
