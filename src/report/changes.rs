//! How a run differs from the one before. Wording holds timings and ports, so only codes, severities and hosts count.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::Report;
use super::table::{self, heading, tally, wrap};
use super::terminal::{BOLD, GREEN};
use crate::finding::{Finding, Severity};
use crate::hosts::fold;

/// The errors, or the warnings, that have one code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alarm {
    pub code: String,
    pub severity: Severity,
    pub hosts: BTreeSet<String>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Changes {
    pub appeared: Vec<Alarm>,
    /// As they were; the findings say how they are.
    pub changed: Vec<Alarm>,
    pub cleared: Vec<Alarm>,
}

impl Alarm {
    pub fn area(&self) -> &str {
        self.code.split_once('.').map_or(&self.code, |(area, _)| area)
    }
}

impl Changes {
    /// Also returns the alarms that now stand. One that was not looked for, on a host or at all, has not cleared.
    pub fn between(
        before: &[Alarm],
        findings: &[Finding],
        was_looked_for: impl Fn(&Alarm, Option<&str>) -> bool,
    ) -> (Vec<Alarm>, Self) {
        let mut standing: BTreeMap<(&str, Severity), BTreeSet<String>> = BTreeMap::new();
        for finding in findings.iter().filter(|finding| finding.severity != Severity::Note) {
            standing.entry((&finding.code, finding.severity)).or_default().extend(finding.hosts.iter().cloned());
        }
        for alarm in before {
            let unseen: Vec<String> =
                alarm.hosts.iter().filter(|it| !was_looked_for(alarm, Some(it))).cloned().collect();
            if !unseen.is_empty() || !was_looked_for(alarm, None) {
                standing.entry((&alarm.code, alarm.severity)).or_default().extend(unseen);
            }
        }
        let alarm = |((code, severity), hosts): ((&str, _), _)| Alarm { code: code.to_owned(), severity, hosts };
        let now: Vec<Alarm> = standing.into_iter().map(alarm).collect();
        let with_code =
            |alarms: &[Alarm], code: &str| alarms.iter().filter(|it| it.code == code).cloned().collect::<Vec<_>>();
        let appeared = now.iter().filter(|it| with_code(before, &it.code).is_empty()).cloned().collect();
        let differing = before.iter().filter(|it| with_code(before, &it.code) != with_code(&now, &it.code));
        let (cleared, changed) = differing.cloned().partition(|it| with_code(&now, &it.code).is_empty());
        (now, Self { appeared, changed, cleared })
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

pub fn render(report: &Report, changes: &Changes, width: Option<usize>) -> String {
    let (verdict, tally) = (report.verdict.name(), tally(&report.findings));
    if changes.is_empty() {
        return format!("{verdict}: {tally}; nothing new\n");
    }
    let mut out = format!("{BOLD}{verdict}{BOLD:#}: {tally}\n{}\n", wrap(&heading(report), "", "", width));
    let describe = |alarm: &Alarm| {
        let place = if alarm.hosts.is_empty() { String::new() } else { format!(" on {}", fold(&alarm.hosts)) };
        wrap(&format!("{}[{}]{place}", alarm.severity.name(), alarm.code), "", "  ", width)
    };
    let has = |alarms: &[Alarm], finding: &Finding| alarms.iter().any(|alarm| alarm.code == finding.code);
    for finding in report.findings.iter().filter(|finding| finding.severity != Severity::Note) {
        if has(&changes.appeared, finding) {
            out += "\nnew:\n";
        } else if has(&changes.changed, finding) {
            let was: Vec<String> = changes.changed.iter().filter(|it| it.code == finding.code).map(describe).collect();
            let _ = writeln!(out, "\nchanged, from {}:", was.join(" and "));
        } else {
            continue;
        }
        out += &table::finding(finding, width);
    }
    let is_reported =
        |alarm: &Alarm| report.findings.iter().any(|it| it.code == alarm.code && it.severity != Severity::Note);
    for alarm in changes.changed.iter().filter(|alarm| !is_reported(alarm)) {
        let _ = writeln!(out, "\ncleared where it could be checked: {}", describe(alarm));
    }
    for alarm in &changes.cleared {
        let _ = writeln!(out, "\n{GREEN}cleared:{GREEN:#} {}", describe(alarm));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(summary: &str, hosts: &[&str]) -> Finding {
        Finding::new(Severity::Error, "ports.dropped", summary).on(hosts.iter().copied())
    }

    #[test]
    fn wording_is_no_change_and_hosts_are() {
        let (first, changes) = Changes::between(&[], &[error("port 4001", &["a"])], |_, _| true);
        assert_eq!(changes.appeared, first);
        assert!(Changes::between(&first, &[error("port 5002", &["a"])], |_, _| true).1.is_empty());
        assert_eq!(Changes::between(&first, &[error("port 4001", &["a", "b"])], |_, _| true).1.changed, first);
        assert_eq!(Changes::between(&first, &[], |_, _| true).1.cleared, first);
    }

    #[test]
    fn what_was_not_looked_for_has_not_cleared() {
        let (first, _) = Changes::between(&[], &[error("", &["a"])], |_, _| true);
        assert_eq!(Changes::between(&first, &[], |_, host| host != Some("a")), (first.clone(), Changes::default()));
    }
}
