//! How each check went on each host.

use std::collections::{HashMap, HashSet};

use crate::rules::finding::Finding;
use crate::rules::report::{Report, Status};

/// The areas that say something about a host that could not be examined.
const SEEN_FROM_OUTSIDE: [&str; 3] = ["hostfile", "dns", "ssh"];

pub struct Grid<'a> {
    /// The listed hosts, then any other that a finding names, such as the launch host.
    pub hosts: Vec<&'a str>,
    pub columns: Vec<Column<'a>>,
}

pub struct Column<'a> {
    pub area: &'a str,
    /// One for each of `Grid::hosts`.
    pub cells: Vec<Cell>,
}

pub struct Cell {
    pub status: Status,
    /// Indexes into the report's findings. One that names no host is in every cell of its area.
    pub findings: Vec<usize>,
}

impl<'a> Grid<'a> {
    pub fn of(report: &'a Report) -> Self {
        let named = report.findings.iter().flat_map(|finding| &finding.hosts);
        let mut hosts = distinct(report.hosts.iter().map(|host| &host.name).chain(named).map(String::as_str));
        if hosts.is_empty() {
            hosts.push(&report.launch_host);
        }
        let areas =
            report.checks.iter().map(|check| check.id.as_str()).chain(report.findings.iter().map(Finding::area));
        let columns = distinct(areas).into_iter().map(|area| column(report, area, &hosts)).collect();
        Self { hosts, columns }
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

fn column<'a>(report: &Report, area: &'a str, hosts: &[&str]) -> Column<'a> {
    let reached: HashMap<&str, bool> = report.hosts.iter().map(|host| (host.name.as_str(), host.reached)).collect();
    let in_area: Vec<(usize, HashSet<&str>)> = (report.findings.iter().enumerate())
        .filter(|(_, finding)| finding.area() == area)
        .map(|(index, finding)| (index, finding.hosts.iter().map(String::as_str).collect()))
        .collect();
    let overall = report.checks.iter().find(|check| check.id == area).map_or(Status::Skipped, |check| check.status);
    let rows = report.checks.iter().filter(|check| check.id == area);
    let left_out: HashSet<&str> = rows.flat_map(|check| &check.left_out).map(String::as_str).collect();
    let is_unexplained = Status::of(in_area.iter().map(|(index, _)| &report.findings[*index])) == Status::Ok;

    let cell = |host: &&str| {
        let examined = reached.get(host).is_some_and(|&reached| reached || SEEN_FROM_OUTSIDE.contains(&area));
        let applies = |named: &HashSet<&str>| named.contains(host) || named.is_empty();
        let findings: Vec<usize> =
            in_area.iter().filter(|(_, named)| applies(named)).map(|(index, _)| *index).collect();
        let status = match Status::of(findings.iter().map(|&index| &report.findings[index])) {
            Status::Ok if !examined || left_out.contains(host) || overall == Status::Skipped => Status::Skipped,
            Status::Ok if is_unexplained => overall,
            status => status,
        };
        Cell { status, findings }
    };
    Column { area, cells: hosts.iter().map(cell).collect() }
}

pub fn status_name(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Warn => "warn",
        Status::Fail => "fail",
        Status::Unknown => "unknown",
        Status::Skipped => "skipped",
    }
}
