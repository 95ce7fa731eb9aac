//! Judgement: pure functions from a snapshot to findings, and the report that holds them.

mod accepted;
mod blame;
pub mod catalog;
mod catalog_command;
mod cluster;
mod code;
mod container;
mod curing;
pub mod declared;
mod dns;
mod doubt;
pub mod drift;
mod engine;
mod fabric;
mod faults;
pub mod finding;
pub mod grouping;
pub mod headline;
mod hostfile;
mod iface;
pub mod log;
mod mistakes;
mod mpi;
mod networks;
mod paths;
mod pingpong;
mod placement;
mod ports;
mod proof;
mod python;
pub mod rehearsal;
pub mod report;
mod rows;
mod scheduler;
mod script;
mod security;
mod ssh;
mod summary;
mod system;
#[cfg(test)]
mod tests;
mod torch;

use std::collections::BTreeSet;

use rayon::prelude::*;

pub use self::cluster::Cluster;
pub use self::code::{Code, FindingCode};
use self::engine::Rule;
pub use self::hostfile::judge_host_list;
pub use self::placement::request::more_room;
use crate::base::text;
use crate::facts::{Probe, Snapshot};
use crate::job::{Areas, Severity};
use crate::launch::{Plan, Remedy};
use crate::rules::finding::{Finding, Fix};
use crate::rules::report::Report;

/// A row of the table.
pub struct Area {
    pub id: &'static str,
    pub title: &'static str,
    rules: &'static [&'static [Rule]],
    /// What was seen, for the table; or why nothing could be.
    describe: fn(&Cluster) -> Result<String, String>,
    /// Otherwise it has no row, unless it has a finding.
    applies: fn(&Snapshot) -> bool,
}

/// In order of cause: a fault in one area can make those after it fail.
pub const AREAS: &[Area] = &[
    Area {
        id: "script",
        title: "The script comes to its launch line",
        rules: &[script::RULES],
        describe: script::describe,
        applies: script::applies,
    },
    Area {
        id: "hostfile",
        title: "The launcher reads the host list as it was meant",
        rules: &[hostfile::RULES],
        describe: hostfile::describe,
        applies: |_| true,
    },
    Area {
        id: "dns",
        title: "Every host resolves every name, to the right machine",
        rules: dns::ALL_RULES,
        describe: dns::describe,
        applies: |_| true,
    },
    Area {
        id: "ssh",
        title: "The launcher's logins work without a prompt",
        rules: ssh::ALL_RULES,
        describe: ssh::describe,
        applies: |_| true,
    },
    Area {
        id: "scheduler",
        title: "Slurm grants the request, and starts a task on every node",
        rules: scheduler::ALL_RULES,
        describe: scheduler::describe,
        applies: scheduler::applies,
    },
    Area {
        id: "paths",
        title: "The directories, the program and its libraries are everywhere",
        rules: paths::ALL_RULES,
        describe: paths::describe,
        applies: |_| true,
    },
    Area {
        id: "container",
        title: "The container starts everywhere, and holds the program",
        rules: &[container::RULES],
        describe: container::describe,
        applies: container::applies,
    },
    Area {
        id: "python",
        title: "Every host's Python finds what the script imports",
        rules: &[python::RULES],
        describe: python::describe,
        applies: python::applies,
    },
    Area {
        id: "torch",
        title: "PyTorch's hosts can meet, and agree on what NCCL needs",
        rules: torch::ALL_RULES,
        describe: torch::describe,
        applies: torch::applies,
    },
    Area {
        id: "mpi",
        title: "One MPI is everywhere, and the program was built for it",
        rules: mpi::ALL_RULES,
        describe: mpi::describe,
        applies: |snapshot| !torch::applies(snapshot),
    },
    Area {
        id: "iface",
        title: "The networks that the job would use join all hosts",
        rules: iface::ALL_RULES,
        describe: iface::describe,
        applies: |_| true,
    },
    Area {
        id: "ports",
        title: "Every host connects to every other on the job's ports",
        rules: ports::ALL_RULES,
        describe: ports::describe,
        applies: |_| true,
    },
    Area {
        id: "fabric",
        title: "RDMA messages pass between the hosts, on the ports that the job would use",
        rules: fabric::ALL_RULES,
        describe: fabric::describe,
        applies: fabric::applies,
    },
    Area {
        id: "security",
        title: "Firewalls, SELinux and fapolicyd, where they explain a failure",
        rules: &[security::RULES],
        describe: security::describe,
        applies: |_| true,
    },
    Area {
        id: "system",
        title: "Temporary space, limits, clocks and the shipped checks",
        rules: system::ALL_RULES,
        describe: system::describe,
        applies: |_| true,
    },
    Area {
        id: "pingpong",
        title: "No host or link is slow or lossy",
        rules: &[pingpong::RULES],
        describe: pingpong::describe,
        applies: |_| true,
    },
    Area {
        id: "placement",
        title: "The ranks fit the hosts, and land where they were meant to",
        rules: placement::ALL_RULES,
        describe: placement::describe,
        applies: |_| true,
    },
    Area {
        id: "launch",
        title: "The real launcher starts a stand-in for each rank, and the ranks exchange messages",
        rules: &[rehearsal::RULES],
        describe: rehearsal::describe,
        applies: rehearsal::applies,
    },
];

pub struct Judgement {
    pub report: Report,
    /// For each error or warning that a setting could cure, its code and the change that it needs.
    pub remedies: Vec<(Code, Remedy)>,
}

fn rules() -> impl Iterator<Item = (&'static Area, &'static Rule)> {
    AREAS.iter().flat_map(|area| area.rules.iter().copied().flatten().map(move |rule| (area, rule)))
}

/// The rounds that the rules of these areas need.
pub fn probes(areas: &Areas) -> BTreeSet<Probe> {
    let needs = rules().filter(|(area, _)| areas.includes(area.id)).flat_map(|(_, rule)| rule.needs);
    let mut probes = BTreeSet::from_iter(needs.copied());
    // Whether TCP matters depends on whether the RDMA ports open.
    if probes.contains(&Probe::Components) && probes.contains(&Probe::Connections) {
        probes.insert(Probe::Fabric);
    }
    probes
}

pub fn judge(snapshot: &Snapshot) -> Judgement {
    let plans = Plan::all(snapshot);
    let clusters: Vec<Cluster> = plans.par_iter().map(|plan| Cluster::new(snapshot, plan)).collect();
    let cluster = &clusters[0];
    let under = |cluster: &Cluster| rehearsal::overrule(snapshot, doubt::under_either_transport(cluster));
    let (mut findings, remedies) = if clusters.len() == 1 {
        let findings = rehearsal::explain(cluster, under(cluster));
        let alarms = findings.iter().filter(|it| it.severity != Severity::Note);
        let remedies = alarms.filter_map(|it| Some((it.code.built_in()?, it.remedy.clone()?))).collect();
        (findings.into_iter().map(|finding| cluster.with_cure(finding)).collect(), remedies)
    } else {
        let by_mpi = clusters.par_iter().map(|it| (it.plan.title(), under(it)));
        (rehearsal::explain(cluster, doubt::under_any_mpi(snapshot, by_mpi.collect())), Vec::new())
    };
    let proofs = proof::all(cluster);
    let mistakes = mistakes::findings(snapshot);
    findings.extend(proof::unaccounted(cluster, &proofs, &[&mistakes[..], &findings].concat()));
    // These are the same under any MPI, and leave out the hosts that the findings so far explain.
    let assessments = declared::assess_all(snapshot);
    findings.extend(drift::judge(cluster, &findings));
    findings.extend(declared::judge(cluster, &assessments, &findings));
    let findings = mistakes::ahead_of(mistakes, script::weigh(snapshot, findings), &snapshot.job);
    let mut findings: Vec<Finding> = findings.into_iter().map(|it| accepted::apply(it, snapshot)).collect();
    scheduler::advise_exclusion(snapshot, &mut findings);
    // A suspected fault says more than the doubt that it rests on.
    findings.sort_by_key(|it| (it.gravity(), it.code == Code::ScriptNotFollowed));
    let rows = rows::all(cluster, &proofs, &findings, &assessments);
    Judgement { report: summary::report(cluster, findings, rows), remedies }
}

/// The built-in areas, then those that only declared checks have.
pub fn areas<'a>(declared: impl IntoIterator<Item = &'a crate::job::declared::Check>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    let all = AREAS.iter().map(|area| area.id).chain(declared.into_iter().map(|check| check.area()));
    all.filter(|id| seen.insert(*id)).collect()
}
