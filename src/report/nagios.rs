//! The report as a plug-in for Nagios or Icinga prints it.

use std::fmt::Write;

use super::speeds::Spread;
use super::table::{heading, left_out, tally};
use crate::base::text::{count, printable, shorten};
use crate::job::Severity;
use crate::job::hosts::fold;
use crate::rules::finding::Finding;
use crate::rules::report::{Report, Verdict};

/// Nagios 4 reads 8 KiB, and version 3 half of that.
const MAX_BYTES: usize = 4000;

pub fn exit_status(report: &Report) -> u8 {
    report.verdict.exit_status(true)
}

pub fn render(report: &Report) -> String {
    let state = match report.verdict {
        Verdict::Ready => "OK",
        Verdict::Degraded => "WARNING",
        Verdict::Blocked => "CRITICAL",
        Verdict::Unknown => "UNKNOWN",
    };
    let decisive = report.findings.iter().find(|&finding| Verdict::of([finding]) == report.verdict);
    let headline = match decisive.filter(|_| report.verdict != Verdict::Ready) {
        Some(finding) => summary(report, finding),
        None => format!("{}, {}", count(report.hosts.len(), "host"), tally(&report.findings)),
    };
    let (headline, left_out) = (line(&headline, 120), line(&left_out(report), 120));
    let mut out = format!("CLUSTERCHECK {state}: {headline}{left_out} | {}\n", performance(report));
    let _ = writeln!(out, "{}", line(&heading(report), 200));
    for (index, finding) in report.findings.iter().enumerate() {
        let hosts = if finding.hosts.is_empty() { String::new() } else { format!(" ({})", fold(&finding.hosts)) };
        let text =
            line(&format!("{}[{}]: {}{hosts}", finding.severity.name(), finding.code, summary(report, finding)), 300);
        if out.len() + text.len() > MAX_BYTES {
            let _ = writeln!(out, "and {} more", report.findings.len() - index);
            break;
        }
        let _ = writeln!(out, "{text}");
    }
    out
}

fn summary(report: &Report, finding: &Finding) -> String {
    let times = report.history.iter().filter(|it| it.repeats(finding)).map(|it| it.times_this_week).max();
    times.map_or(finding.summary.to_string(), |times| format!("{}, {times} times this week", finding.summary))
}

pub fn failure(reason: &str) -> String {
    format!("CLUSTERCHECK UNKNOWN: {}\n", line(reason, 300))
}

/// A `|` on any line would start the performance data.
fn line(text: &str, characters: usize) -> String {
    shorten(&printable(text), characters).replace('|', "¦")
}

fn performance(report: &Report) -> String {
    let with = |severity| report.findings.iter().filter(|finding| finding.severity == severity).count();
    let reached = report.hosts.iter().filter(|host| host.reached).count();
    let mut data = format!(
        "hosts_reached={reached};;;0;{} errors={};;0;0 warnings={};0;;0 time={:.3}s;;;0",
        report.hosts.len(),
        with(Severity::Error),
        with(Severity::Warning),
        report.seconds
    );
    if let Some(latency) = Spread::latency_us(&report.pingpong) {
        let _ = write!(data, " latency_median={:.1}us;;;0 latency_max={:.1}us;;;0", latency.median, latency.most);
    }
    if let Some(rate) = Spread::mb_per_s(&report.pingpong) {
        let _ = write!(data, " mb_per_s_median={:.1};;;0 mb_per_s_min={:.1};;;0", rate.median, rate.least);
    }
    data
}
