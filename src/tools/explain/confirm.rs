//! Holds the causes read from a log against what the preflight observed.

use std::collections::HashMap;

use crate::job::Severity;
use crate::job::hosts::host_key;
use crate::rules::finding::Finding;
use crate::rules::report::{Report, Status};

/// Confirmed causes first, as the preflight found them; then its other errors and warnings, which are all there is
/// after a silent hang; then the causes that it did not confirm.
pub fn confirm(causes: Vec<Finding>, preflight: &Report) -> Vec<Finding> {
    let (mut confirmed, mut unrelated, mut explained_lines) = (Vec::new(), Vec::new(), Vec::new());
    for observed in &preflight.findings {
        let same_code = causes.iter().find(|cause| cause.code == observed.code && observed.severity != Severity::Note);
        let cause = same_code.or_else(|| causes.iter().find(|cause| is_akin(cause, observed)));
        match cause.filter(|_| !observed.inconclusive) {
            Some(cause) => {
                explained_lines.extend(line_of(cause));
                confirmed.push(with_log_line(observed, cause));
            }
            None if observed.severity != Severity::Note => unrelated.push(observed.clone()),
            None => {}
        }
    }
    if !causes.is_empty() {
        for finding in &mut unrelated {
            finding.evidence.insert(0, "found by the preflight; the log does not show it".to_owned());
        }
    }
    // The other readings of a line that is now explained are of no more use.
    let open = causes.into_iter().filter(|cause| line_of(cause).is_none_or(|line| !explained_lines.contains(&line)));
    confirmed.into_iter().chain(unrelated).chain(open.map(|cause| unconfirmed(cause, preflight))).collect()
}

fn line_of(cause: &Finding) -> Option<usize> {
    cause.spans.first().map(|span| span.line)
}

fn is_akin(cause: &Finding, observed: &Finding) -> bool {
    // Logs have names as the hosts print them, often without the domain that the hostfile gives.
    let same_host = |a: &str, b: &str| {
        let extends = |long: &str, short: &str| long.strip_prefix(short).is_some_and(|rest| rest.starts_with('.'));
        a.eq_ignore_ascii_case(b) || extends(a, b) || extends(b, a)
    };
    let mut by_key: HashMap<String, Vec<&String>> = HashMap::new();
    cause.hosts.iter().for_each(|host| by_key.entry(host_key(host)).or_default().push(host));
    let is_named = |host: &String| by_key.get(&host_key(host)).into_iter().flatten().any(|it| same_host(it, host));
    let shares_host = observed.hosts.iter().any(is_named);
    observed.severity == Severity::Error
        && cause.area() == observed.area()
        && (shares_host || cause.hosts.is_empty() || observed.hosts.is_empty())
}

fn with_log_line(observed: &Finding, cause: &Finding) -> Finding {
    let mut finding = observed.clone();
    finding.severity = Severity::Error;
    finding.summary = format!("confirmed: {}", finding.summary.claim()).into();
    let spans = cause.spans.iter().cloned().map(|mut span| {
        span.label = "explained by this finding".to_owned();
        span
    });
    finding.spans.splice(0..0, spans);
    finding
}

/// The log shows a failure that the preflight cannot account for, so the verdict is at best `unknown`.
fn unconfirmed(mut cause: Finding, preflight: &Report) -> Finding {
    let status = preflight.checks.iter().find(|check| check.id == cause.area()).map(|check| check.status);
    let reason = match status {
        Some(Status::Ok | Status::Warn | Status::Fail) => {
            "the preflight does not see this now: it was fixed, comes and goes, or is beyond its checks".to_owned()
        }
        Some(Status::Unknown | Status::Skipped) | None => format!("the preflight could not check `{}`", cause.area()),
    };
    cause.summary = format!("not confirmed: {}", cause.summary.claim()).into();
    cause.severity = Severity::Warning;
    cause.inconclusive = true;
    cause.seen(reason)
}
