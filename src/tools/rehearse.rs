//! Deciding whether a launch is to be rehearsed, how long to wait for it, and what to try if it fails.

use std::time::Duration;

use crate::agent::stand_in::order::{Task, host_number};
use crate::agent::this_machine::ThisMachine;
use crate::facts::{LaunchEnd, Observation, Rehearsal, Showing, Snapshot};
use crate::job::{Sequel, Severity};
use crate::launch::rehearsal::{self, Line};
use crate::rules::rehearsal::{Basis, basis};
use crate::rules::report::Report;
use crate::rules::{self, Code};
use crate::survey::Survey;
use crate::survey::rehearsal::{Performance, Request};

/// Where the survey expects a hang, a launch that stands still only confirms it.
const PATIENCE_IF_PREDICTED: Duration = Duration::from_secs(2);
pub const PATIENCE: Duration = Duration::from_secs(7);
/// In seconds. On busy hosts, Open MPI 4 under Slurm's PMIx lets a rank leave MPI_Init while another is still deep in
/// it, and a message crashes that other. A stand-in sends sooner than most programs, so its second try waits.
const PAUSE_ON_SECOND_TRY: u32 = 1;
/// They travel on the launch line.
const MAX_DOUBTED_PAIRS: usize = 24;

/// When a launch is rehearsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Whenever the job has a program, a launch line or a script.
    Given,
    /// Only before a job would be refused on a prediction. Otherwise the job itself is the test.
    Predicted,
    /// Even for hosts alone, with the launcher's own MPI.
    Always,
}

/// Rehearses the survey's launch, if that is due. The snapshot gets the result.
pub fn if_due(survey: &mut Survey, when: When) {
    survey.snapshot.rehearsal = Observation::default();
    let snapshot = &survey.snapshot;
    let is_wanted = rehearsal::is_needed(snapshot) || (when == When::Always && snapshot.job.is_bare());
    if !is_wanted || !snapshot.areas.includes("launch") || snapshot.out_of_time {
        return;
    }
    let mut report = rules::judge(snapshot).report;
    if when == When::Predicted && !has_errors(&report) {
        return survey.snapshot.leave_out_rehearsal();
    }
    // The survey has left the test step to the job, but a rehearsal must know that a step gives its CPUs back.
    if when == When::Predicted && !is_hopeless(snapshot, &report) {
        survey.try_step();
        report = rules::judge(&survey.snapshot).report;
    }
    if !is_hopeless(&survey.snapshot, &report) {
        perform(survey, &report, None, false);
    }
}

fn has_errors(report: &Report) -> bool {
    report.findings.iter().any(|finding| finding.severity == Severity::Error)
}

/// Whether the survey saw what stops this launch. A login that was refused is never tried again.
fn is_hopeless(snapshot: &Snapshot, report: &Report) -> bool {
    let mut errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
    // Ranks that touched a file system which hangs could not be ended.
    let has_hung_mount = report.findings.iter().any(|finding| finding.code == Code::PathsHung);
    rehearsal::repeats_failed_login(snapshot)
        || has_hung_mount
        || snapshot.job.outlook.mistakes.iter().any(|it| it.sequel == Sequel::Fails)
        || errors.any(|finding| basis(snapshot, finding) == Basis::Seen)
}

/// `report` is the survey's own. The snapshot gets the result.
pub fn perform(
    survey: &mut Survey,
    report: &Report,
    patience: Option<Duration>,
    shows_wiring: bool,
) -> Option<Performance> {
    // PyTorch's hosts look for each other only once in a second or two.
    let is_expected = has_errors(report) && !survey.snapshot.job.is_pytorch();
    let patience = patience.unwrap_or(if is_expected { PATIENCE_IF_PREDICTED } else { PATIENCE });
    let doubted = doubted_pairs(&survey.snapshot, report);
    let exchange = |pause_seconds| Task::Exchange { pause_seconds, doubted: doubted.clone() };
    let request = Request { task: exchange(0), patience, shows_wiring };
    let performance = attempt(survey, &request, None).and_then(|first| {
        // A launcher may crash now and then on a sound cluster.
        if first.rehearsal.showing() != Showing::Failed || has_errors(report) {
            return Ok(first);
        }
        let mut second = attempt(survey, &Request { task: exchange(PAUSE_ON_SECOND_TRY), ..request }, None)?;
        second.rehearsal.is_second_try = true;
        Ok(second)
    });
    let mut performance = performance.map_err(|reason| survey.snapshot.rehearsal = Observation::Failed(reason)).ok()?;
    let rehearsal = &mut performance.rehearsal;
    if rehearsal.end == LaunchEnd::Stalled && rehearsal.has_delivered_all() && !has_errors(report) {
        rehearsal.end = LaunchEnd::Lingered;
    }
    if !survey.snapshot.job.is_pytorch() && may_have_wrong_pmi(rehearsal, report) {
        let request = Request { patience: PATIENCE_IF_PREDICTED, ..request };
        let others = rehearsal::other_pmis(&survey.snapshot);
        let passes =
            |pmi: &&str| attempt(survey, &request, Some(pmi)).is_ok_and(|it| it.rehearsal.showing() == Showing::Passed);
        rehearsal.working_pmi = others.into_iter().find(passes).map(str::to_owned);
    }
    survey.snapshot.rehearsal = Observation::Seen(rehearsal.clone());
    Some(performance)
}

fn attempt(survey: &mut Survey, request: &Request, pmi: Option<&str>) -> Result<Performance, String> {
    survey.perform(request, |survey, stage| {
        let mut line = Line::of(&survey.snapshot, &stage.stand_in(request.task.clone()), &ThisMachine)?;
        pmi.inspect(|pmi| line.use_pmi(pmi));
        Ok(line)
    })
}

fn may_have_wrong_pmi(rehearsal: &Rehearsal, report: &Report) -> bool {
    let is_predicted = report.findings.iter().any(|finding| finding.code == Code::PlacementNoPmi);
    let none_joined = !rehearsal.ranks.is_empty() && rehearsal.ranks.iter().all(|rank| rank.size.is_none());
    match rehearsal.showing() {
        Showing::LoneRanks => true,
        Showing::Failed => is_predicted || (none_joined && !has_errors(report)),
        Showing::Stalled => is_predicted,
        Showing::Passed | Showing::OnlyStarted | Showing::Nothing(_) => false,
    }
}

/// The pairs of hosts between which a connection of the survey's failed.
fn doubted_pairs(snapshot: &Snapshot, report: &Report) -> Vec<[u32; 2]> {
    let number = |name: &str| Some(host_number(&snapshot.all_reached().find(|it| it.name() == name)?.machine.hostname));
    let pairs = report.connectivity.failed.iter().flat_map(|failed| failed.to.iter().map(|to| (&failed.from, to)));
    pairs.take(MAX_DOUBTED_PAIRS).filter_map(|(from, to)| Some([number(from)?, number(to)?])).collect()
}
