//! The report as JUnit XML: a suite for each check, and a case for each host.
//!
//! An error is a `failure`, and what could not be checked an `error`. JUnit has no warning, so such a case passes
//! and says why in `system-out`.

use std::collections::HashSet;
use std::fmt::Write;

use super::grid::{Cell, Grid};
use super::markup::{escape, timestamp};
use super::table;
use crate::rules::report::{Report, Status};

pub fn render(report: &Report) -> String {
    let grid = Grid::of(report);
    let totals = counts(grid.columns.iter().flat_map(|column| &column.cells));
    let started = timestamp(report.started);
    let mut out = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned();
    let _ = writeln!(out, r#"<testsuites name="clustercheck" {totals} time="{:.3}">"#, report.seconds);
    let mut told = HashSet::new();
    for column in &grid.columns {
        let (area, counts) = (escape(column.area), counts(column.cells.iter()));
        let _ = writeln!(out, r#"  <testsuite name="{area}" {counts} timestamp="{started}">"#);
        let detail = report.checks.iter().find(|check| check.id == column.area).map_or("", |check| &check.detail);
        for (host, cell) in grid.hosts.iter().zip(&column.cells) {
            let _ = write!(out, r#"    <testcase classname="clustercheck.{area}" name="{}""#, escape(host));
            let _ = match outcome(report, cell, detail, &mut told) {
                Some(outcome) => writeln!(out, ">\n      {outcome}\n    </testcase>"),
                None => writeln!(out, "/>"),
            };
        }
        out += "  </testsuite>\n";
    }
    out + "</testsuites>\n"
}

fn counts<'a>(cells: impl Iterator<Item = &'a Cell> + Clone) -> String {
    let [failures, errors, skipped] = [Status::Fail, Status::Unknown, Status::Skipped]
        .map(|status| cells.clone().filter(|cell| cell.status == status).count());
    format!(r#"tests="{}" failures="{failures}" errors="{errors}" skipped="{skipped}""#, cells.count())
}

/// A finding is told in full at its first host only, which keeps the file small when it names hundreds.
fn outcome(report: &Report, cell: &Cell, detail: &str, told: &mut HashSet<usize>) -> Option<String> {
    let mut lines = Vec::new();
    for &index in &cell.findings {
        let text = anstream::adapter::strip_str(&table::finding(&report.findings[index], None)).to_string();
        lines.extend(text.lines().take(if told.insert(index) { usize::MAX } else { 1 }).map(escape));
    }
    let body = lines.join("\n");
    let decisive =
        cell.findings.iter().map(|&index| &report.findings[index]).find(|&one| Status::of([one]) == cell.status);
    let (code, message) = decisive.map_or(("", detail), |finding| (finding.code.as_str(), &finding.summary));
    let problem = |tag| format!(r#"<{tag} type="{}" message="{}">{body}</{tag}>"#, escape(code), escape(message));
    match cell.status {
        Status::Fail => Some(problem("failure")),
        Status::Unknown => Some(problem("error")),
        Status::Skipped => Some(r#"<skipped message="not checked on this host"/>"#.to_owned()),
        Status::Ok | Status::Warn => (!body.is_empty()).then(|| format!("<system-out>{body}</system-out>")),
    }
}
