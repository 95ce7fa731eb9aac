//! Getting a blocked job to run without root: by settings, or by leaving hosts out.

use std::collections::HashSet;

use anyhow::Result;

use super::rehearse::{self, When};
use crate::facts::{LAUNCH, Node, Observation, Showing, Snapshot};
use crate::job::hosts::Host;
use crate::job::{Assignment, Severity};
use crate::launch::{Plan, Remedy, StartedBy, rehearsal};
use crate::rules;
use crate::rules::Judgement;
use crate::rules::finding::Finding;
use crate::rules::report::{Report, Verdict};
use crate::survey::Survey;

/// Each pass cures at least one kind of fault, and there are only so many kinds.
const MAX_PASSES: usize = 8;

pub struct Cure {
    pub assignments: Vec<Assignment>,
    /// There may be a cure, but no rehearsal has passed with it.
    pub is_withheld: bool,
    /// The codes of the findings that they cure.
    pub cured: Vec<String>,
    /// Of the cluster with the assignments made.
    pub report: Report,
    pub wants_port_search: bool,
    /// The job is still blocked, but would run if some hosts were left out.
    pub runs_on_fewer_hosts: bool,
}

/// The cluster on which a cure is tried.
pub enum Target<'a> {
    Live {
        survey: &'a mut Survey,
        find_ports: bool,
        /// When to rehearse a launch that needs no setting. A cure is always rehearsed.
        when: When,
    },
    /// Only what was probed before can be judged again.
    Saved(&'a mut Snapshot),
}

impl Target<'_> {
    fn snapshot(&mut self) -> &mut Snapshot {
        match self {
            Self::Live { survey, .. } => &mut survey.snapshot,
            Self::Saved(snapshot) => snapshot,
        }
    }
}

/// Applies one remedy at a time and looks again, so that the result holds only what was needed and seen to work.
pub fn find_settings(mut target: Target) -> Result<Cure> {
    let (mut assignments, mut cured, mut tried): (Vec<Assignment>, Vec<String>, Vec<Remedy>) = Default::default();
    let mut judgement = rules::judge(target.snapshot());
    let mut is_rehearsed = false;
    loop {
        let untried = judgement.remedies.iter().find(|(_, remedy)| !tried.contains(remedy));
        let Some((code, remedy)) = untried.filter(|_| tried.len() < MAX_PASSES).cloned() else {
            let (Target::Live { survey, when, .. }, false) = (&mut target, is_rehearsed) else { break };
            // What the rehearsal shows may have a remedy of its own.
            rehearse::if_due(survey, if assignments.is_empty() { *when } else { When::Always });
            (judgement, is_rehearsed) = (rules::judge(&survey.snapshot), true);
            continue;
        };
        tried.push(remedy.clone());
        let remedy = match (remedy, &mut target) {
            (Remedy::Ports { range: None, for_ranks }, Target::Live { survey, find_ports: true, .. }) => {
                Remedy::Ports { range: survey.find_open_ports(), for_ranks }
            }
            (remedy, _) => remedy,
        };
        let cure = apply(target.snapshot(), &remedy);
        if cure.is_empty() {
            continue;
        }
        if let Target::Saved(snapshot) = &mut target {
            snapshot.leave_out_rehearsal();
        }
        assignments.retain(|old| cure.iter().all(|new| new.name != old.name));
        assignments.extend(cure);
        cured.push(code.to_string());
        if let Target::Live { survey, .. } = &mut target {
            (survey.snapshot.rehearsal, is_rehearsed) = (Observation::default(), false);
            survey.observe(&rules::probes(&survey.snapshot.areas))?;
        }
        judgement = rules::judge(target.snapshot());
    }
    let snapshot = target.snapshot();
    let is_to_be_rehearsed = rehearsal::is_needed(snapshot) || snapshot.rehearsal.was_tried();
    let has_passed = snapshot.rehearsal.seen().is_some_and(|it| it.showing() == Showing::Passed);
    let is_withheld = !assignments.is_empty() && is_to_be_rehearsed && snapshot.areas.includes("launch") && !has_passed;
    assignments.extend(nccl_interface(snapshot));
    if is_withheld {
        assignments.clear();
    }
    let wants_port_search = judgement.remedies.iter().any(|(_, remedy)| matches!(remedy, Remedy::Ports { .. }));
    let runs_on_fewer_hosts = judgement.report.verdict == Verdict::Blocked && working_hosts(target.snapshot()).is_ok();
    Ok(Cure { assignments, is_withheld, cured, report: judgement.report, wants_port_search, runs_on_fewer_hosts })
}

/// Returns the assignments that changed something.
fn apply(snapshot: &mut Snapshot, remedy: &Remedy) -> Vec<Assignment> {
    let plan = Plan::of(snapshot);
    let (mut cure, is_by_hand) = (plan.launch.cure(remedy), plan.startup.started_by == StartedBy::User);
    drop(plan);
    let job = &mut snapshot.job;
    // What this shell has already may still have to be set on the other hosts.
    cure.retain(|it| {
        job.settings.is_changed_by(it) || (is_by_hand && it.value.is_some() && !job.settings.cured.contains(&it.name))
    });
    cure.iter().for_each(|assignment| job.settings.apply(assignment));
    cure
}

/// NCCL starts up over TCP even on a fabric, and picks its interface apart from MPI.
fn nccl_interface(snapshot: &Snapshot) -> Option<Assignment> {
    let name = "NCCL_SOCKET_IFNAME";
    let is_wanted = snapshot.workers().any(|host| host.machine.has_gpu) && snapshot.job.settings.get(name).is_none();
    let plan = (is_wanted && !snapshot.job.is_pytorch()).then(|| Plan::of(snapshot))?;
    let Remedy::Network(choice) = rules::Cluster::new(snapshot, &plan).network_remedy()? else { return None };
    // Without the equals sign, the names are prefixes.
    Some(Assignment::set(name, format!("={}", choice.interfaces.join(","))))
}

pub struct WorkingHosts {
    pub hosts: Vec<Host>,
    /// The codes of the faults that remain on them, for `env` to cure.
    pub need_settings_for: Vec<String>,
}

/// The listed hosts on which the job would run, or the finding that neither leaving hosts out nor a setting cures.
pub fn working_hosts(snapshot: &Snapshot) -> Result<WorkingHosts, Box<Finding>> {
    let mut need_settings_for = Vec::new();
    let mut snapshot = snapshot.clone();
    snapshot.job.ranks = None;
    // A rehearsal that passed has settled the predictions, and any other says nothing of fewer hosts.
    let failed_on =
        snapshot.rehearsal.seen().filter(|it| it.showing() != Showing::Passed).map(|_| rules::judge(&snapshot));
    let unexplained = failed_on.and_then(|it| it.report.findings.into_iter().next());
    if snapshot.rehearsal.seen().is_none_or(|it| it.showing() != Showing::Passed) {
        snapshot.leave_out_rehearsal();
    }
    let is_predicted = |cause: &Finding| rules::judge(&snapshot).report.findings.iter().any(|it| it.code == cause.code);
    let mut unexplained = unexplained.filter(|cause| !is_predicted(cause));
    // The file that is written will be in the launcher's dialect.
    snapshot.job.hosts.source = crate::job::hosts::Source::Argument;
    snapshot.job.hosts.unreadable.clear();
    loop {
        let Judgement { report, remedies } = rules::judge(&snapshot);
        let Some(finding) = unexplained
            .take()
            .into_iter()
            .chain(report.findings)
            .find(|it| it.severity == Severity::Error || it.inconclusive)
        else {
            break;
        };
        let named: HashSet<&String> = finding.hosts.iter().collect();
        let is_blamed = |node: &Node| !node.listed.is_empty() && named.contains(&node.name);
        let mut blamed: Vec<usize> = (0..snapshot.nodes.len()).filter(|&id| is_blamed(&snapshot.nodes[id])).collect();
        if blamed.is_empty() || blamed.len() == snapshot.listed().len() {
            let mut own = remedies
                .iter()
                .filter(|(code, _)| finding.code == *code && !need_settings_for.contains(&code.to_string()));
            if own.any(|(_, remedy)| !apply(&mut snapshot, remedy).is_empty()) {
                need_settings_for.push(finding.code.to_string());
                continue;
            } else if blamed.len() != 2 {
                return Err(Box::new(finding));
            }
        }
        // Of two hosts that trouble only each other, one may stay.
        if blamed.len() == 2 {
            blamed.remove(0);
        }
        for id in blamed {
            let node = &mut snapshot.nodes[id];
            node.listed.clear();
            if id != LAUNCH {
                (node.machine, node.login) = (None, None);
            }
        }
    }
    let mut entries: Vec<usize> = snapshot.nodes.iter().flat_map(|node| node.listed.iter().copied()).collect();
    entries.sort_unstable();
    let hosts = entries.into_iter().map(|entry| snapshot.job.hosts.hosts[entry].clone()).collect();
    Ok(WorkingHosts { hosts, need_settings_for })
}
