//! A Slurm job's own record, joined with the causes in its output.

mod pending;
mod record;

use std::path::{Path, PathBuf};

pub use self::pending::pending;
pub use self::record::{Record, State};
use crate::base::span::Span;
use crate::base::text::{count, quote, shorten};
use crate::job::Severity;
use crate::job::hosts::expand;
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};

/// A file of the job's output that could not be read, with the reason.
pub type Unread = (PathBuf, String);

/// Slurm ends a job with this signal if it cannot open the job's output.
const CANNOT_OPEN_OUTPUT: &str = "0:53";
/// A log shows these when the scheduler kills a job, whatever the reason.
const ECHOES_OF_A_KILL: [Code; 4] =
    [Code::ProgramFailed, Code::SchedulerCancelled, Code::TorchStoppedBySignal, Code::TorchWorkerFailed];

/// `canceller` names whoever cancelled the job.
pub fn join(
    record: &Record,
    canceller: Option<String>,
    mut in_output: Vec<Finding>,
    unread: &[Unread],
) -> Vec<Finding> {
    if let Some(mut ending) = killed(record, canceller) {
        let echo = in_output.iter().find(|finding| finding.code == ending.code);
        let spans = echo.into_iter().flat_map(|finding| finding.spans.clone());
        ending.spans.extend(spans.map(|span| Span { label: "the job's end".to_owned(), ..span }));
        if ending.hosts.is_empty() {
            ending.hosts.extend(echo.into_iter().flat_map(|finding| finding.hosts.clone()));
        }
        in_output.retain(|it| it.code != ending.code && !ECHOES_OF_A_KILL.iter().any(|code| it.code == *code));
        // A job that hangs is stopped by a person or by its time limit, so an earlier error is then the cause.
        let may_have_hung = matches!(record.state(), State::TimedOut | State::Cancelled);
        let has_cause = in_output.first().is_some_and(|finding| finding.severity == Severity::Error);
        if record.state() == State::Cancelled && !has_cause {
            let advice = "if the job hung, submit it again, and type `clustercheck why --job ID` while it still runs";
            ending = ending.fix(Fix::advice(advice).with_placeholder());
        }
        in_output.insert(usize::from(may_have_hung && has_cause), ending);
    } else if in_output.is_empty() && record.state() == State::Failed {
        in_output.push(failed_in_silence(record, unread));
    }
    if record.state() == State::Completed {
        in_output = in_output.into_iter().map(perhaps_survived).collect();
    }
    if let Some(first) = in_output.first_mut() {
        first.evidence.push(account(record));
        first.evidence.extend(unread.iter().map(|(_, reason)| reason.clone()));
    }
    in_output
}

/// A script ends well if its last command does, so that proves nothing about an error before it.
fn perhaps_survived(finding: Finding) -> Finding {
    if finding.severity == Severity::Note {
        return finding;
    }
    let doubt = "the script went on, and its last command worked. If your results are there, this line did no harm";
    finding.into_unknown().effect(doubt)
}

/// Such as "Slurm's record of job 12: FAILED after 00:00:03 on node[1-2], with exit status 2".
pub fn account(record: &Record) -> String {
    let nodes = shorten(record.get("NodeList"), 120);
    let place = if nodes.is_empty() { String::new() } else { format!(" on {nodes}") };
    let status = match record.get("ExitCode").split_once(':') {
        None | Some(("0", "0")) => String::new(),
        Some(("124", "0")) => ", with exit status 124, which `timeout` gives when the time is up".to_owned(),
        Some((status, "0")) => format!(", with exit status {status}"),
        Some((_, signal)) => format!(", by signal {signal}"),
    };
    let others = match record.siblings {
        0 => String::new(),
        others => format!("; Slurm has {} under this number", count(others, "other record")),
    };
    let (id, state, time) = (record.id(), record.get("JobState"), record.get("RunTime"));
    let state = state.split(' ').next().unwrap_or(state);
    format!("Slurm's record of job {id}: {state} after {time}{place}{status}{others}")
}

fn killed(record: &Record, canceller: Option<String>) -> Option<Finding> {
    let id = record.id();
    let about = |code: Code, what: &str| Finding::new(Severity::Error, code, format!("job {id} {what}"));
    let with_fixes = |finding: Finding, code: Code| finding.fixes(code.entry().fixes(&[]));
    Some(match record.state() {
        State::OutOfMemory => with_fixes(about(Code::SystemOutOfMemory, "ran out of memory"), Code::SystemOutOfMemory)
            .seen_all(record.peak_memory().map(|peak| format!("Slurm last saw a task hold {peak}"))),
        State::TimedOut => {
            let what = format!("reached its time limit of {}", record.get("TimeLimit"));
            with_fixes(about(Code::SchedulerTimeLimit, &what), Code::SchedulerTimeLimit)
        }
        State::NodeFailed => with_fixes(about(Code::SchedulerNodeFailed, "lost a node"), Code::SchedulerNodeFailed)
            .on(expand(record.get("FailedNode")).unwrap_or_default()),
        State::Preempted => about(Code::SchedulerCancelled, "had to give its nodes to a job with higher priority")
            .fix(Fix::advice("submit it again, with `--requeue` or to a partition whose jobs keep their nodes")),
        State::Cancelled => match canceller {
            Some(name) => about(Code::SchedulerCancelled, &format!("was cancelled by {name}")),
            None => about(Code::SchedulerCancelled, "was cancelled")
                .seen("Slurm does not know who cancelled it; only a site with accounting keeps that"),
        },
        State::Pending | State::Running | State::Completed | State::Failed => return None,
    })
}

fn failed_in_silence(record: &Record, unread: &[Unread]) -> Finding {
    let id = record.id();
    let is_unstarted = record.get("ExitCode") == CANNOT_OPEN_OUTPUT || record.get("Reason") == "JobLaunchFailure";
    if let Some((file, _)) = unread.iter().find(|(file, _)| is_unstarted || !file.parent().is_some_and(Path::exists)) {
        let folder = file.parent().unwrap_or(file).to_string_lossy();
        let summary = format!("job {id} did not start, probably because Slurm could not create its output file");
        let check = format!("mkdir -p {0} && ls -ld {0}", quote(&folder));
        return Finding::new(Severity::Error, Code::PathsMissing, summary)
            .fix(Fix::run("make the folder, and see that you may write in it; it must be on the nodes too", check));
    }
    Finding::unknown(Code::ProgramFailed, format!("job {id} failed, and its output does not say why"))
        .effect("a batch job has the exit status of the last command of its script")
        .fix(Fix::advice("look at the end of the program's own log files"))
        .fix(Fix::run("to see which command fails, put this at the top of the script, and submit it again", "set -x"))
}
