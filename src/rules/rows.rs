//! The table's row for each area. A row is `ok` only from what was seen.

use std::collections::BTreeSet;

use super::declared::assess::Assessment;
use super::proof::{self, Proof, Proofs};
use super::report::{Check, SkipReason, Status};
use super::{AREAS, Cluster, declared};
use crate::base::text::shorten;
use crate::job::hosts::fold;
use crate::job::{Premise, Severity};
use crate::rules::finding::Finding;

pub fn all(cluster: &Cluster, proofs: &Proofs, findings: &[Finding], assessments: &[Assessment]) -> Vec<Check> {
    let snapshot = cluster.snapshot;
    let is_declared = |id: &str| snapshot.declared.iter().any(|check| check.area() == id);
    let has_findings = |id: &str| findings.iter().any(|finding| finding.area() == id);
    let has_stand_in = snapshot.job.doubts.iter().any(|doubt| doubt.about == Premise::Hosts);
    let rows = super::areas(&snapshot.declared).into_iter().filter_map(|id| {
        // What was seen of a machine that only stands in for the job's hosts says nothing of them.
        let is_of_job = id == "script" || (snapshot.job.queued().is_some() && ["python", "container"].contains(&id));
        if (has_stand_in || snapshot.job.queued().is_some()) && !is_of_job && !has_findings(id) {
            return None;
        }
        match AREAS.iter().find(|area| area.id == id && (area.applies)(snapshot)) {
            Some(area) => Some(row(cluster, id, proofs, findings, || (area.describe)(cluster))),
            None => (is_declared(id) || has_findings(id)).then(|| {
                let (detail, left_out) = declared::describe(snapshot, assessments, id);
                Check { left_out, ..row(cluster, id, proofs, findings, || detail) }
            }),
        }
    });
    rows.collect()
}

fn row(
    cluster: &Cluster,
    id: &str,
    proofs: &Proofs,
    findings: &[Finding],
    describe: impl FnOnce() -> Result<String, String>,
) -> Check {
    let own = findings.iter().filter(|finding| finding.area() == id);
    let row = |status, detail, reason| Check { id: id.to_owned(), status, reason, detail, left_out: Vec::new() };
    match Status::of(own.clone()) {
        Status::Ok if !cluster.snapshot.areas.includes(id) => {
            row(Status::Skipped, "not asked for".to_owned(), Some(SkipReason::LeftOut))
        }
        // Its cause is a finding of another area.
        Status::Ok if id == "launch" && proof::of_area(proofs, id).any(|it| matches!(it, Proof::Broke(_))) => {
            let is_certain = findings.iter().any(|finding| finding.severity == Severity::Error);
            let status = if is_certain { Status::Fail } else { Status::Unknown };
            row(status, describe().unwrap_or_else(|detail| detail), None)
        }
        Status::Ok => match as_far_as_seen(cluster, id, proofs, describe()) {
            Ok(detail) => row(Status::Ok, detail, None),
            Err((reason, detail)) => row(Status::Skipped, detail, Some(reason)),
        },
        status => row(status, culprits(own), None),
    }
}

/// Adds the hosts on which nothing was seen, or says why that is all of them.
fn as_far_as_seen(
    cluster: &Cluster,
    id: &str,
    proofs: &Proofs,
    detail: Result<String, String>,
) -> Result<String, (SkipReason, String)> {
    let snapshot = cluster.snapshot;
    let open = proof::of_area(proofs, id).filter_map(|it| if let Proof::Open(gaps) = it { Some(gaps) } else { None });
    let gaps = Vec::from_iter(open.flatten());
    let mut unseen = BTreeSet::from_iter(gaps.iter().filter_map(|gap| gap.node));
    let is_everywhere =
        gaps.iter().any(|gap| gap.node.is_none()) || snapshot.workers().all(|it| unseen.contains(&it.id));
    unseen.extend((0..snapshot.nodes.len()).filter(|&node| !snapshot.nodes[node].is_reached()));
    let is_cut_off = !gaps.is_empty() || !unseen.is_empty() || !cluster.faults.is_empty() || snapshot.out_of_time;
    let detail = match (detail, gaps.first().filter(|_| is_everywhere)) {
        (Err(detail), gap) if gap.is_none() || !snapshot.out_of_time => {
            return Err((if is_cut_off { SkipReason::NotChecked } else { SkipReason::DoesNotApply }, detail));
        }
        (_, Some(gap)) => return Err((SkipReason::NotChecked, gap.reason.clone())),
        (detail, None) => detail.unwrap_or_default(),
    };
    if unseen.is_empty() || ["script", "hostfile", "ssh"].contains(&id) {
        Ok(detail)
    } else if snapshot.remotes().next().is_none() {
        Err((SkipReason::NotChecked, "no other host was reached".to_owned()))
    } else {
        let names = fold(unseen.into_iter().map(|node| cluster.name(node)));
        Ok(format!("{detail}; not checked on {}", shorten(&names, 40)))
    }
}

/// The table's detail for an area that has alarms.
fn culprits<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let alarms: Vec<&Finding> = findings.filter(|finding| finding.severity != Severity::Note).collect();
    let hosts: BTreeSet<&String> = alarms.iter().flat_map(|finding| &finding.hosts).collect();
    match alarms.first() {
        Some(first) if hosts.is_empty() => first.summary.to_string(),
        _ => shorten(&fold(hosts), 200),
    }
}
