//! Judgement: pure functions from a snapshot to findings, one file for each area.

mod accepted;
mod blame;
pub mod catalog;
mod cluster;
pub mod declared;
mod dns;
pub mod drift;
mod faults;
pub mod finding;
mod hostfile;
mod iface;
mod mpi;
mod networks;
mod paths;
mod pingpong;
mod placement;
mod ports;
pub mod report;
mod security;
mod ssh;
mod summary;
mod system;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub use self::cluster::Cluster;
use self::cluster::Judged;
pub use self::hostfile::judge_host_list;
pub use self::placement::request::more_room;
use crate::base::text;
use crate::facts::Snapshot;
use crate::job::{Flavor, Severity};
use crate::launch::{Remedy, Transport, wiring};
use crate::rules::finding::{Finding, Fix};
use crate::rules::report::{Check, Report, Status};

/// A row of the table.
pub struct Area {
    pub id: &'static str,
    pub title: &'static str,
    judge: fn(&Cluster) -> Vec<Judged>,
    /// What was seen, for the table; or why nothing could be.
    describe: fn(&Cluster) -> Result<String, String>,
}

/// In order of cause: a fault in one area can make those after it fail.
pub const AREAS: &[Area] = &[
    Area {
        id: "hostfile",
        title: "The launcher reads the host list as it was meant",
        judge: hostfile::judge,
        describe: hostfile::describe,
    },
    Area {
        id: "dns",
        title: "Every host resolves every name, to the right machine",
        judge: dns::judge,
        describe: dns::describe,
    },
    Area {
        id: "ssh",
        title: "The launcher's logins work without a prompt",
        judge: ssh::judge,
        describe: ssh::describe,
    },
    Area {
        id: "paths",
        title: "The directories, the program and its libraries are everywhere",
        judge: paths::judge,
        describe: paths::describe,
    },
    Area {
        id: "mpi",
        title: "One MPI is everywhere, and the program was built for it",
        judge: mpi::judge,
        describe: mpi::describe,
    },
    Area {
        id: "iface",
        title: "The networks that MPI would use join all hosts",
        judge: iface::judge,
        describe: iface::describe,
    },
    Area {
        id: "ports",
        title: "Every host connects to every other on MPI's ports",
        judge: ports::judge,
        describe: ports::describe,
    },
    Area {
        id: "security",
        title: "Firewalls and SELinux, where they explain a failure",
        judge: |_| Vec::new(),
        describe: security::describe,
    },
    Area {
        id: "system",
        title: "Temporary space, limits, clocks and the shipped checks",
        judge: system::judge,
        describe: system::describe,
    },
    Area {
        id: "pingpong",
        title: "No host or link is slow or lossy",
        judge: pingpong::judge,
        describe: pingpong::describe,
    },
    Area {
        id: "placement",
        title: "The ranks fit the hosts, and land where they were meant to",
        judge: placement::judge,
        describe: placement::describe,
    },
];

pub struct Judgement {
    pub report: Report,
    /// For each error or warning that a setting could cure, its code and the change that it needs.
    pub remedies: Vec<(String, Remedy)>,
}

pub fn judge(snapshot: &Snapshot) -> Judgement {
    let models = snapshot.job.models();
    let clusters: Vec<Cluster> = models.par_iter().map(|model| Cluster::new(snapshot, &**model)).collect();
    let mut by_model: Vec<Vec<Judged>> = clusters.par_iter().map(judge_either_transport).collect();
    let (mut findings, remedies) = match (snapshot.job.flavor(), by_model.first_mut()) {
        (Some(_), Some(judged)) => {
            let alarms = judged.iter().filter(|it| it.finding.severity != Severity::Note);
            let remedies = alarms.filter_map(|it| Some((it.finding.code.clone(), it.remedy.clone()?))).collect();
            (judged.drain(..).map(|judged| clusters[0].with_cure(judged)).collect(), remedies)
        }
        _ => (merge(snapshot, models.iter().map(|model| model.flavor()).zip(by_model)), Vec::new()),
    };
    let assessments = declared::assess_all(snapshot);
    findings.extend(drift::judge(&clusters[0], &findings));
    findings.extend(declared::judge(&clusters[0], &assessments, &findings));
    findings.extend(mpi::unknown_launch(&clusters[0]));
    findings.extend(snapshot.out_of_time.then(summary::out_of_time));
    let mut findings: Vec<Finding> = findings.into_iter().map(|it| accepted::apply(it, &snapshot.accepted)).collect();
    findings.sort_by_key(|finding: &Finding| (finding.severity, !finding.inconclusive));
    let unreached: Vec<usize> = (0..snapshot.nodes.len()).filter(|&id| !snapshot.nodes[id].is_reached()).collect();
    let unreached = text::shorten(&clusters[0].names(&unreached), 40);
    let rows = areas(&snapshot.declared).into_iter().map(|id| match AREAS.iter().find(|area| area.id == id) {
        Some(area) => row(id, snapshot, &unreached, &findings, || (area.describe)(&clusters[0])),
        None => {
            let (detail, left_out) = declared::describe(snapshot, &assessments, id);
            Check { left_out, ..row(id, snapshot, &unreached, &findings, || detail) }
        }
    });
    let checks = rows.collect();
    Judgement { report: summary::report(&clusters[0], findings, checks), remedies }
}

/// The built-in areas, then those that only declared checks have.
pub fn areas<'a>(declared: impl IntoIterator<Item = &'a crate::job::declared::Check>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    let all = AREAS.iter().map(|area| area.id).chain(declared.into_iter().map(|check| check.area()));
    all.filter(|id| seen.insert(*id)).collect()
}

/// Where the ranks may or may not take the fabric, what would stop them only over TCP is in doubt.
fn judge_either_transport(cluster: &Cluster) -> Vec<Judged> {
    let mut judged = judge_under(cluster);
    if wiring::transport(cluster.snapshot, cluster.model) != Transport::Unknown {
        return judged;
    }
    let mut over_tcp = Cluster::new(cluster.snapshot, cluster.model);
    over_tcp.on_fabric = false;
    for Judged { finding, .. } in judge_under(&over_tcp) {
        let is_twin = |other: &Judged| other.finding.code == finding.code;
        if finding.severity == Severity::Error
            && !judged.iter().any(|it| is_twin(it) && it.finding.severity == Severity::Error)
        {
            judged.retain(|other| !is_twin(other));
            let effect = format!(
                "harmless if the ranks take the RDMA fabric, but this MPI could not be asked whether they do. Over TCP, {}",
                finding.effect
            );
            let trial = Fix::run(
                "see which it takes, with a real launch",
                cluster.snapshot.job.hosts.given_to("clustercheck trial"),
            );
            judged.push(finding.effect(effect).fix(trial).into_unknown().into());
        }
    }
    judged
}

fn judge_under(cluster: &Cluster) -> Vec<Judged> {
    let mut all = Vec::new();
    for area in AREAS {
        let mut judged = (area.judge)(cluster);
        if !cluster.snapshot.areas.includes(area.id) {
            // Leaving an area out must not let a host that was never examined pass.
            judged.retain(|it| it.finding.severity != Severity::Note && cluster.names_unreached_host(&it.finding));
            judged.iter_mut().for_each(|it| (it.finding.severity, it.finding.inconclusive) = (Severity::Warning, true));
        }
        all.extend(judged);
    }
    all
}

/// Where the MPI is not known: what breaks every MPI is an error, and what breaks some is a warning that names them.
fn merge(snapshot: &Snapshot, by_flavor: impl Iterator<Item = (Flavor, Vec<Judged>)>) -> Vec<Finding> {
    let (mut merged, mut broken): (Vec<Finding>, BTreeMap<String, Vec<Flavor>>) = Default::default();
    for (flavor, finding) in
        by_flavor.flat_map(|(flavor, judged)| judged.into_iter().map(move |it| (flavor, it.finding)))
    {
        let flavors = broken.entry(finding.code.clone()).or_default();
        if finding.severity == Severity::Error && flavors.last() != Some(&flavor) {
            flavors.push(flavor);
        }
        match merged.iter_mut().find(|other| other.code == finding.code && other.hosts == finding.hosts) {
            Some(other) if finding.severity < other.severity => *other = finding,
            Some(_) => {}
            None => merged.push(finding),
        }
    }
    let all_break = Flavor::ALL.iter().all(|flavor| broken.values().any(|flavors| flavors.contains(flavor)));
    let has_common_cause = broken.values().any(|flavors| flavors.len() == Flavor::ALL.len());
    if snapshot.job.unknown_launcher.is_some() {
        merged.retain(|it| it.severity != Severity::Error || broken[&it.code].len() == Flavor::ALL.len());
    }
    for finding in merged.iter_mut().filter(|finding| finding.severity == Severity::Error) {
        let flavors = &broken[&finding.code];
        if flavors.len() == Flavor::ALL.len() {
            finding.effect = "the job fails or hangs under every MPI".to_owned();
        } else {
            let titles: Vec<&str> = flavors.iter().map(|flavor| flavor.title()).collect();
            finding.effect = format!("the job fails or hangs under {}; name yours with --mpi", text::list(&titles));
            // Each MPI may break for a reason of its own.
            finding.severity = if all_break && !has_common_cause { Severity::Error } else { Severity::Warning };
        }
    }
    merged
}

fn row(
    id: &str,
    snapshot: &Snapshot,
    unreached: &str,
    findings: &[Finding],
    describe: impl FnOnce() -> Result<String, String>,
) -> Check {
    let own = findings.iter().filter(|finding| finding.area() == id);
    let (status, detail) = match Status::of(own.clone()) {
        Status::Ok if !snapshot.areas.includes(id) => (Status::Skipped, "not asked for".to_owned()),
        Status::Ok => match describe() {
            Ok(detail) if unreached.is_empty() || ["hostfile", "ssh"].contains(&id) => (Status::Ok, detail),
            Ok(_) if snapshot.remotes().next().is_none() => (Status::Skipped, "no other host was reached".to_owned()),
            Ok(detail) => (Status::Ok, format!("{detail}; not checked on {unreached}")),
            Err(reason) => (Status::Skipped, reason),
        },
        status => (status, summary::culprits(own)),
    };
    Check { id: id.to_owned(), status, detail, left_out: Vec::new() }
}
