//! The table's row for each area. A row is `ok` only from what was seen.

use std::collections::BTreeSet;

use super::declared::assess::Assessment;
use super::report::{Check, Status};
use super::{AREAS, Cluster, declared};
use crate::base::text::shorten;
use crate::facts::{Node, Probe};
use crate::job::hosts::fold;
use crate::job::{Premise, Severity};
use crate::rules::finding::Finding;

pub fn all(cluster: &Cluster, findings: &[Finding], assessments: &[Assessment]) -> Vec<Check> {
    let snapshot = cluster.snapshot;
    let is_declared = |id: &str| snapshot.declared.iter().any(|check| check.area() == id);
    let has_findings = |id: &str| findings.iter().any(|finding| finding.area() == id);
    let has_stand_in = snapshot.job.doubts.iter().any(|doubt| doubt.about == Premise::Hosts);
    let rows = super::areas(&snapshot.declared).into_iter().filter_map(|id| {
        // What was seen of a machine that only stands in for the job's hosts says nothing of them.
        if has_stand_in && id != "script" && !has_findings(id) {
            return None;
        }
        match AREAS.iter().find(|area| area.id == id && (area.applies)(snapshot)) {
            Some(area) => Some(row(cluster, id, area.rests_on, findings, || (area.describe)(cluster))),
            None => (is_declared(id) || has_findings(id)).then(|| {
                let (detail, left_out) = declared::describe(snapshot, assessments, id);
                Check { left_out, ..row(cluster, id, None, findings, || detail) }
            }),
        }
    });
    rows.collect()
}

fn row(
    cluster: &Cluster,
    id: &str,
    rests_on: Option<Probe>,
    findings: &[Finding],
    describe: impl FnOnce() -> Result<String, String>,
) -> Check {
    let own = findings.iter().filter(|finding| finding.area() == id);
    let (status, detail) = match Status::of(own.clone()) {
        Status::Ok if !cluster.snapshot.areas.includes(id) => (Status::Skipped, "not asked for".to_owned()),
        Status::Ok => match as_far_as_seen(cluster, id, rests_on, describe()) {
            Ok(detail) => (Status::Ok, detail),
            Err(reason) => (Status::Skipped, reason),
        },
        status => (status, culprits(own)),
    };
    Check { id: id.to_owned(), status, detail, left_out: Vec::new() }
}

/// Adds the hosts on which nothing was seen, or says why that is all of them.
fn as_far_as_seen(
    cluster: &Cluster,
    id: &str,
    rests_on: Option<Probe>,
    detail: Result<String, String>,
) -> Result<String, String> {
    let snapshot = cluster.snapshot;
    let gap = |node| snapshot.gap(rests_on?, node);
    let mut workers = snapshot.workers().map(|host| gap(host.node));
    let everywhere = workers.next().flatten().filter(|_| workers.all(|gap| gap.is_some()));
    let detail = match (detail, everywhere) {
        (Err(reason), _) if everywhere.is_none() || !snapshot.out_of_time => return Err(reason),
        (_, Some(gap)) => return Err(gap.to_owned()),
        (detail, None) => detail?,
    };
    let is_unseen = |node: &&Node| {
        !node.is_reached() || (!node.listed.is_empty() && rests_on.is_some_and(|it| snapshot.gap(it, node).is_some()))
    };
    let unseen = fold(snapshot.nodes.iter().filter(is_unseen).map(|node| &node.name));
    if unseen.is_empty() || ["script", "hostfile", "ssh"].contains(&id) {
        Ok(detail)
    } else if snapshot.remotes().next().is_none() {
        Err("no other host was reached".to_owned())
    } else {
        Ok(format!("{detail}; not checked on {}", shorten(&unseen, 40)))
    }
}

/// The table's detail for an area that has alarms.
fn culprits<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let alarms: Vec<&Finding> = findings.filter(|finding| finding.severity != Severity::Note).collect();
    let hosts: BTreeSet<&String> = alarms.iter().flat_map(|finding| &finding.hosts).collect();
    match alarms.first() {
        Some(first) if hosts.is_empty() => first.summary.clone(),
        _ => shorten(&fold(hosts), 200),
    }
}
