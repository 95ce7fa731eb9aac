//! Why a running job hangs: what its processes show, joined with the preflight of that very launch.

pub mod choice;
pub mod edits;
mod findings;
mod meeting;
mod output;
mod picture;
mod stacks;
mod step;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use self::picture::{Picture, Placed};
use crate::agent::job::{JobView, WatchJob};
use crate::agent::launchers::Launcher;
use crate::agent::stacks::{NoStack, Stack, TakeStacks};
use crate::agent::trace::Trace;
use crate::facts::{LAUNCH, NodeId, Snapshot};
use crate::job::Severity;
use crate::rules;
use crate::rules::Code;
use crate::rules::finding::Finding;
use crate::rules::grouping::group;
use crate::rules::report::{Check, Report, Status, Verdict};
use crate::survey::Survey;

/// Long enough for TCP to repeat a call that got no answer.
const BETWEEN_LOOKS: Duration = Duration::from_millis(1200);
/// Their faults only keep a job from starting.
const AREAS_OF_THE_START: [&str; 4] = ["script", "hostfile", "ssh", "placement"];

pub struct Inquiry<'a> {
    pub launcher: &'a Launcher,
    /// The name of the launcher's hostfile, if that has changed since the start.
    pub edited_hostfile: Option<String>,
    pub takes_stacks: bool,
}

type Views = BTreeMap<NodeId, Result<JobView, String>>;

pub fn diagnose(mut survey: Survey, inquiry: &Inquiry) -> Result<Report> {
    let views = look(&mut survey, inquiry.launcher);
    let first = Picture::new(&survey.snapshot, inquiry.launcher, &views);
    let waiting_step = step::waits(&first);
    let needs_preflight = first.needs_preflight() && waiting_step.is_none();
    let workers = Vec::from_iter(first.workers().into_iter().map(|(node, it)| (node, it.pid)));
    let mut stacks = inquiry.takes_stacks.then(|| take_stacks(&mut survey, workers));

    if needs_preflight {
        survey.snapshot.areas.skip.push("pingpong".to_owned());
    } else {
        survey.snapshot.areas.only.push("hostfile".to_owned());
    }
    survey.observe(&rules::probes(&survey.snapshot.areas))?;
    let snapshot = survey.finish()?;
    let (picture, mut report) = (Picture::new(&snapshot, inquiry.launcher, &views), rules::judge(&snapshot).report);
    report.findings.retain(|finding| needs_preflight && may_be_the_cause(&snapshot, &picture, inquiry, finding));
    report.findings = match waiting_step {
        Some(finding) => vec![finding],
        None => findings::join(&picture, inquiry, std::mem::take(&mut report.findings)),
    };
    if let Some(stacks) = &mut stacks {
        let lost = || Err(NoStack::Failed("clustercheck stopped answering there".to_owned()));
        let stack_of = |placed: Placed<'_>| stacks.remove(&(placed.0, placed.1.pid)).unwrap_or_else(lost);
        let workers = picture.workers();
        let taken = Vec::from_iter(workers.iter().copied().zip(workers.iter().copied().map(stack_of)));
        report.findings.extend(stacks::findings(&picture, &taken));
    }
    if !report.findings.iter().any(|it| it.code == Code::HangHostfileChanged) {
        report.findings.extend(inquiry.edited_hostfile.as_deref().map(findings::hostfile_changed));
    }

    let status = |area: &str| Status::of(report.findings.iter().filter(|it| it.area() == area));
    report.checks.retain(|check| needs_preflight && check.status == status(&check.id));
    let own = Check {
        id: "hang".to_owned(),
        status: Status::of(&report.findings),
        reason: None,
        detail: picture.summary(),
        left_out: Vec::new(),
    };
    report.checks.insert(0, own);
    Ok(Report { verdict: Verdict::of(&report.findings), left_out: Vec::new(), ..report })
}

fn look(survey: &mut Survey, launcher: &Launcher) -> Views {
    let trace = Trace::of(launcher, survey.snapshot.job.is_pytorch());
    let question = |node| WatchJob {
        launcher: if node == LAUNCH { trace.clone() } else { trace.on_another_host() },
        between_looks: BETWEEN_LOOKS,
    };
    let questions = Vec::from_iter(survey.snapshot.all_reached().map(|host| (host.id, question(host.id))));
    BTreeMap::from_iter(survey.ask("looking at the job", questions))
}

fn take_stacks(survey: &mut Survey, workers: Vec<(NodeId, u32)>) -> BTreeMap<(NodeId, u32), Result<Stack, NoStack>> {
    let by_host = group(workers);
    let questions = by_host.iter().map(|(&node, pids)| (node, TakeStacks { pids: pids.clone() }));
    let answers = survey.ask("taking stacks", questions).into_iter();
    answers.flat_map(|(node, stacks)| by_host[&node].iter().map(move |&pid| (node, pid)).zip(stacks)).collect()
}

/// One report for the launchers of one Slurm job, with the gravest first. None if there are none.
pub fn merge(mut reports: Vec<Report>) -> Option<Report> {
    // A step that only sleeps or computes says less than one that waits for it.
    let order = |finding: &Finding| (finding.gravity(), finding.code == Code::HangInProgram);
    reports.sort_by_key(|report| report.findings.iter().map(order).min());
    reports.into_iter().reduce(|mut all, next| {
        if let Some((row, other)) = all.checks.first_mut().zip(next.checks.first()) {
            row.detail = format!("{}. {}", row.detail, other.detail);
        }
        for finding in next.findings {
            if !all.findings.contains(&finding) {
                all.findings.push(finding);
            }
        }
        all
    })
}

/// A job that hung may have been killed since. A fault that is still there is the likely reason; None if there is none.
pub fn after_the_end(mut survey: Survey, absent: &str) -> Result<Option<Report>> {
    survey.snapshot.areas.skip.push("pingpong".to_owned());
    survey.observe(&rules::probes(&survey.snapshot.areas))?;
    let mut report = rules::judge(&survey.finish()?).report;
    let Some(cause) = report.findings.first_mut().filter(|it| it.severity == Severity::Error) else { return Ok(None) };
    cause.evidence.insert(0, format!("{absent}; if your job has just ended, this fault may be why"));
    Ok(Some(Report { left_out: Vec::new(), ..report }))
}

fn may_be_the_cause(snapshot: &Snapshot, picture: &Picture, inquiry: &Inquiry, finding: &Finding) -> bool {
    let is_alarm = finding.severity == Severity::Error || finding.inconclusive;
    let is_of_other_hosts = inquiry.edited_hostfile.is_some() && ["hostfile", "placement"].contains(&finding.area());
    is_alarm && !is_of_other_hosts && !is_past(snapshot, picture, finding) && !is_own_port(snapshot, picture, finding)
}

/// Whether the job has already done what this fault would keep it from doing.
fn is_past(snapshot: &Snapshot, picture: &Picture, finding: &Finding) -> bool {
    if meeting::refutes(picture, finding) {
        return true;
    }
    if !picture.has_all_ranks() {
        return false;
    }
    let job = &snapshot.job;
    let has_changed =
        |name: &String| edits::has_changed(&Path::new(&job.working_directory).join(name), picture.launcher);
    let mut edited = job.program.iter().filter(|it| it.contains('/')).chain(&job.paths).filter(|it| has_changed(it));
    AREAS_OF_THE_START.contains(&finding.area())
        || edited.any(|name| finding.subject.as_ref() == Some(name) || finding.area() == "python")
}

/// Whether it says that a port is taken, and the job itself has taken it.
fn is_own_port(snapshot: &Snapshot, picture: &Picture, finding: &Finding) -> bool {
    let is_about_ports = [Code::PortsCannotListen, Code::TorchPortBusy].iter().any(|code| finding.code == *code);
    let holds_them = |name: &String| {
        let Some(host) = snapshot.all_reached().find(|host| host.name() == name) else { return false };
        let mut taken = host.node.listeners.iter().filter(|listener| listener.port.is_err());
        taken.all(|it| picture.listening(host.id).iter().any(|port| (it.range.low..=it.range.high).contains(port)))
    };
    is_about_ports && finding.hosts.iter().all(holds_them)
}
