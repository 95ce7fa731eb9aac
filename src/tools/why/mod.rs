//! Why a running job hangs: what its processes show, joined with the preflight of that very launch.

mod findings;
mod picture;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use self::picture::Picture;
use crate::agent::job::{Trace, WatchJob};
use crate::agent::launchers::Launcher;
use crate::facts::{LAUNCH, Snapshot};
use crate::job::Severity;
use crate::rules;
use crate::rules::Code;
use crate::rules::finding::Finding;
use crate::rules::report::{Check, Report, Status, Verdict};
use crate::survey::Survey;

/// Long enough for TCP to repeat a call that got no answer.
const BETWEEN_LOOKS: Duration = Duration::from_millis(1200);
/// Their faults only keep a job from starting.
const AREAS_OF_THE_START: [&str; 4] = ["script", "hostfile", "ssh", "placement"];

pub fn diagnose(mut survey: Survey, launcher: &Launcher) -> Result<Report> {
    let trace = Trace::of(launcher.pid, launcher.age_seconds, survey.snapshot.job.is_pytorch());
    let question = |node| WatchJob {
        launcher: Trace { pid: trace.pid.filter(|_| node == LAUNCH), ..trace.clone() },
        between_looks: BETWEEN_LOOKS,
    };
    let questions = Vec::from_iter(survey.snapshot.all_reached().map(|host| (host.id, question(host.id))));
    let views = BTreeMap::from_iter(survey.ask("looking at the job", questions));

    let needs_preflight = Picture::new(&survey.snapshot, launcher, &views).needs_preflight();
    match needs_preflight {
        true => survey.snapshot.areas.skip.push("pingpong".to_owned()),
        false => survey.snapshot.areas.only.push("hostfile".to_owned()),
    }
    survey.observe(&rules::probes(&survey.snapshot.areas))?;
    let snapshot = survey.finish()?;
    let (picture, mut report) = (Picture::new(&snapshot, launcher, &views), rules::judge(&snapshot).report);
    report.findings.retain(|finding| needs_preflight && may_be_the_cause(&snapshot, &picture, finding));
    report.findings = findings::join(&picture, std::mem::take(&mut report.findings));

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

/// A job that hung may have been killed since. A fault that is still there is the likely reason; None if there is none.
pub fn after_the_end(mut survey: Survey, absent: &str) -> Result<Option<Report>> {
    survey.snapshot.areas.skip.push("pingpong".to_owned());
    survey.observe(&rules::probes(&survey.snapshot.areas))?;
    let mut report = rules::judge(&survey.finish()?).report;
    let Some(cause) = report.findings.first_mut().filter(|it| it.severity == Severity::Error) else { return Ok(None) };
    cause.evidence.insert(0, format!("{absent}; if your job has just ended, this fault may be why"));
    Ok(Some(Report { left_out: Vec::new(), ..report }))
}

fn may_be_the_cause(snapshot: &Snapshot, picture: &Picture, finding: &Finding) -> bool {
    let is_about_ports = [Code::PortsCannotListen, Code::TorchPortBusy].iter().any(|code| finding.code == *code);
    let holds_them = |name: &String| {
        let Some(host) = snapshot.all_reached().find(|host| host.name() == name) else { return false };
        let mut taken = host.node.listeners.iter().filter(|listener| listener.port.is_err());
        taken.all(|it| picture.listening(host.id).iter().any(|port| (it.range.low..=it.range.high).contains(port)))
    };
    let is_past = picture.has_all_ranks() && AREAS_OF_THE_START.contains(&finding.area());
    (finding.severity == Severity::Error || finding.inconclusive)
        && !is_past
        && !(is_about_ports && finding.hosts.iter().all(holds_them))
}
