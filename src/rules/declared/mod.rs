//! The findings of the checks that are declared in YAML.

pub mod assess;
pub mod library;

use std::collections::HashSet;
use std::net::IpAddr;

use rayon::prelude::*;

use crate::base::text::count;
use crate::facts::{Node, NodeId, Observation, Snapshot, UnreadFile};
use crate::job::declared::Check;
use crate::job::{Scope, Severity};
use crate::rules::declared::assess::{Assessment, Outcome, assess};
use crate::rules::finding::{Finding, Fix};
use crate::rules::grouping::group;
use crate::rules::headline::naming;
use crate::rules::{Cluster, Code, FindingCode};

/// One for each of the snapshot's checks.
pub fn assess_all(snapshot: &Snapshot) -> Vec<Assessment> {
    (0..snapshot.declared.len()).into_par_iter().map(|index| assess(snapshot, index)).collect()
}

/// `built_in` are the findings that are shown, which a check may need to be absent.
pub fn judge(cluster: &Cluster, assessments: &[Assessment], built_in: &[Finding]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (check, assessment) in cluster.snapshot.declared.iter().zip(assessments) {
        let is_cause = |it: &&Finding| {
            check
                .needs
                .0
                .iter()
                .any(|need| need == it.code.as_str() || (need == it.area() && it.severity != Severity::Note))
        };
        // A note must not hide an alarm.
        let causes =
            built_in.iter().filter(is_cause).filter(|it| it.severity <= check.severity().max(Severity::Warning));
        let explained: HashSet<&str> = causes.flat_map(|it| &it.hosts).map(String::as_str).collect();
        let own = assessment.complaints.iter().filter(|(node, ..)| !explained.contains(cluster.name(*node)));
        for (outcome, seen) in group(own.map(|(node, outcome, words)| (*outcome, (*node, words.clone())))) {
            findings.push(finding(cluster, check, assessment, outcome, seen));
        }
        findings.extend(matches_no_host(cluster, check));
    }
    findings.extend(cluster.snapshot.unread_files.iter().map(unread_file));
    findings
}

fn unread_file(file: &UnreadFile) -> Finding {
    let finding = Finding::unknown(Code::SystemBadCheckFile, format!("a YAML file has a mistake: {}", file.mistake))
        .effect("what it declares was left out; the other checks were made");
    if file.is_needed {
        return finding.fix(Fix::advice("correct that line; `clustercheck checks` reads the files again"));
    }
    Finding { inconclusive: false, ..finding }
        .fix(Fix::advice("correct that line, or tell the administrator; your job does not need that file"))
}

fn code(check: &Check) -> FindingCode {
    FindingCode::Declared(check.id.clone())
}

/// A slip in `hosts` would turn a check off for good, and nobody would know.
fn matches_no_host(cluster: &Cluster, check: &Check) -> Option<Finding> {
    let (snapshot, choice) = (cluster.snapshot, check.choice_of_hosts()?);
    let listed = || snapshot.nodes.iter().enumerate().filter(|(_, node)| !node.listed.is_empty());
    // A host that is listed by its address and is down has not told its name.
    let is_nameless = |node: &Node| node.machine.is_none() && node.name.parse::<IpAddr>().is_ok();
    let may_match = listed().any(|(_, node)| node.is_chosen_by(check) || is_nameless(node));
    let is_slurm_silent = check.chooses_by_slurm() && matches!(snapshot.slurm, Observation::Failed(_));
    let has_busy_nodes = snapshot.job.partition.as_ref().is_some_and(|it| !it.busy.is_empty());
    if snapshot.scope == Scope::Part || may_match || is_slurm_silent || has_busy_nodes {
        return None;
    }
    let summary = format!("{} was not checked: `{choice}` matches no host", check.id);
    let names = cluster.names(&Vec::from_iter(listed().map(|(id, _)| id)));
    let hint = check.hosts.as_ref().map(|it| it.suggestion(listed().map(|(_, node)| node.name.as_str())));
    let hint = hint.unwrap_or_default();
    let finding = Finding::new(Severity::Warning, code(check), summary)
        .seen(format!("the hosts are {names}{hint}"))
        .effect("the check never runs, so nobody is told of the fault that it looks for")
        .fix(Fix::advice("correct that in the check; `clustercheck checks` shows its file"))
        .fix(Fix::advice(format!("if it is for other hosts, set `thresholds: {{{}: {{enabled: false}}}}`", check.id)));
    Some(finding.into_note_if(snapshot.scope == Scope::Unsure || check.severity() == Severity::Note))
}

fn finding(
    cluster: &Cluster,
    check: &Check,
    assessment: &Assessment,
    outcome: Outcome,
    seen: Vec<(NodeId, String)>,
) -> Finding {
    let nodes: Vec<NodeId> = seen.iter().map(|(node, _)| *node).collect();
    let (names, evidence) = (cluster.names(&nodes), cluster.observations(seen));
    // A site may word its title in any way, so the title is never made a part of our sentence.
    let expected = format!("(expected: {})", check.title);
    let Outcome::Failed(severity) = outcome else {
        let advice = match outcome {
            Outcome::Ambiguous => "say what the bound is: add `as: version` or `as: number` to the check's `expect`",
            _ => "try it there by hand; if the run was cut short, give it a longer --timeout",
        };
        return cluster
            .unknown(code(check), naming!(names, "a check could not be made on {hosts} {expected}"), &nodes)
            .seen_all(evidence)
            .fix(Fix::advice(advice))
            .into_note_if(check.severity() == Severity::Note);
    };
    let usual = assessment.usual.as_ref().map(|usual| format!("{}: {usual}", cluster.names(&assessment.passed)));
    cluster
        .finding(severity, code(check), naming!(names, "a check fails on {hosts} {expected}"), &nodes)
        .seen_all(evidence.into_iter().chain(usual))
        .effect(check.effect.as_deref().unwrap_or_default().trim())
        .fixes(check.fix.as_deref().map(|fix| Fix::advice(fix.trim())))
        .into_note_if(severity == Severity::Note)
}

/// The table's detail for a site's own area; or why nothing was checked. Also the hosts that it left out.
pub fn describe(snapshot: &Snapshot, assessments: &[Assessment], area: &str) -> (Result<String, String>, Vec<String>) {
    let own = || snapshot.declared.iter().zip(assessments).filter(|(check, _)| check.area() == area).map(|it| it.1);
    let made = own().filter(|it| !it.passed.is_empty() || !it.complaints.is_empty()).count();
    let hosts: HashSet<NodeId> =
        own().flat_map(|it| it.passed.iter().copied().chain(it.complaints.iter().map(|it| it.0))).collect();
    let rest = own().count() - made;
    let rest = if rest == 0 { String::new() } else { format!("; {rest} did not apply") };
    let detail = match made {
        0 => Err("no check was made on any of these hosts".to_owned()),
        _ => Ok(format!("{} on {}{rest}", count(made, "check"), count(hosts.len(), "host"))),
    };
    let left_out = snapshot.workers().filter(|host| !hosts.contains(&host.id)).map(|host| host.name().to_owned());
    (detail, left_out.collect())
}
