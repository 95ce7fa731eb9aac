//! What the rehearsal has shown, and what that does to the survey's findings.

mod failure;
mod predictions;

use std::collections::BTreeSet;

pub use self::failure::{explain, held_by_another_step};
pub use self::predictions::{Basis, basis, overrule};
use crate::base::text::{count, shorten};
use crate::facts::{LaunchEnd, Linked, RankRun, Rehearsal, Showing, Snapshot};
use crate::job::Severity;
use crate::job::hosts::fold;
use crate::launch::rehearsal;
use crate::rules::finding::{Finding, Fix};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::MpiLoneCopies], lone_copies),
    Rule::one(&[Code::LaunchSecondTry], second_try),
    Rule::one(&[Code::LaunchStalled], lingered),
];

pub fn applies(snapshot: &Snapshot) -> bool {
    rehearsal::is_needed(snapshot) || snapshot.rehearsal.was_tried()
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let rehearsal = cluster.snapshot.rehearsal.seen().ok_or("it was not rehearsed")?;
    let hosts = BTreeSet::from_iter(rehearsal.ranks.iter().map(|rank| &rank.host));
    let (ranks, hosts) = (count(rehearsal.ranks.len(), "rank"), count(hosts.len(), "host"));
    let messages = match rehearsal.ranks.iter().filter(|rank| rank.uses_mpi()).count() {
        _ if rehearsal.showing() != Showing::Passed => return Err("its rehearsal did not pass".to_owned()),
        2.. if cluster.snapshot.job.is_pytorch() => "two all-reduces gave the right sums",
        _ if cluster.snapshot.job.is_pytorch() => "PyTorch starts",
        0 => "the program uses no MPI",
        1 => "MPI starts",
        _ if rehearsal.all_pairs => "every pair exchanged messages",
        _ => "each exchanged messages with a few others",
    };
    Ok(format!("{} started {ranks} on {hosts}, and {messages}", rehearsal.launcher))
}

fn passed<'a>(cluster: &Cluster<'a>) -> Option<&'a Rehearsal> {
    cluster.snapshot.rehearsal.seen().filter(|rehearsal| rehearsal.showing() == Showing::Passed)
}

/// The hosts of these ranks, as the host list spells them.
fn hosts_of<'r>(snapshot: &Snapshot, ranks: impl IntoIterator<Item = &'r RankRun>) -> Vec<String> {
    let own = BTreeSet::from_iter(ranks.into_iter().map(|rank| rank.host.as_str()));
    let listed = |hostname: &str| snapshot.all_reached().find(|host| host.machine.hostname == hostname);
    own.into_iter().map(|hostname| listed(hostname).map_or(hostname, |host| host.name()).to_owned()).collect()
}

/// An MPI's own launcher is for MPI programs. A scheduler's is for any.
fn lone_copies(cluster: &Cluster) -> Option<Finding> {
    let (job, rehearsal) = (&cluster.snapshot.job, passed(cluster)?);
    let copies = rehearsal.ranks.len();
    let is_for_mpi = job.has_launch_line() && cluster.plan.startup.daemon.is_some();
    if !is_for_mpi || copies < 2 || rehearsal.ranks.iter().any(|rank| rank.linked != Some(Linked::Nothing)) {
        return None;
    }
    let (program, how) = match (job.rank.is_python, &job.program) {
        (true, _) => ("the script", "imports nothing that loads an MPI library"),
        (false, program) => (program.as_deref()?, "loads no MPI library"),
    };
    let summary = format!("{program} uses no MPI, so {copies} copies of it will run alone");
    let finding = Finding::new(Severity::Warning, Code::MpiLoneCopies, summary)
        .seen(format!("on {}, it {how}", shorten(&fold(hosts_of(cluster.snapshot, &rehearsal.ranks)), 200)))
        .effect("each copy does all the work, and they may write over each other's files")
        .fix(Fix::advice("use the build of the program that has MPI, or start it once, with no launcher"));
    Some(finding)
}

fn second_try(cluster: &Cluster) -> Option<Finding> {
    let rehearsal = passed(cluster).filter(|rehearsal| rehearsal.is_second_try)?;
    let summary = format!("{} failed once, and worked on the second try", rehearsal.launcher);
    let effect = "the job may now and then fail as it starts; if so, start it again";
    Some(Finding::new(Severity::Note, Code::LaunchSecondTry, summary).effect(effect))
}

fn lingered(cluster: &Cluster) -> Option<Finding> {
    passed(cluster).filter(|rehearsal| rehearsal.end == LaunchEnd::Lingered)?;
    let summary = "in a rehearsal, all messages arrived, but then the ranks did not end";
    let effect = "the job does its work, but may then wait in MPI_Finalize until you stop it";
    Some(Finding::new(Severity::Note, Code::LaunchStalled, summary).effect(effect))
}
