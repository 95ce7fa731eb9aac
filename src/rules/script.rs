//! Whether a script comes to its launch line, and what it leaves open.

use crate::base::text::{operand, quote};
use crate::facts::Snapshot;
use crate::job::{Doubt, FaultIn, Job, Premise, Queued, Remainder, Script, ScriptFault, Severity};
use crate::launch::batch::SPOOL;
use crate::rules::finding::{Finding, Fix};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::many(
        &[Code::ScriptWindowsLineEnds, Code::ScriptStops, Code::PathsDenied, Code::MpiNotFound, Code::PathsMissing],
        faults,
    ),
    Rule::one(&[Code::ScriptNotFollowed], not_followed)
        .explained_by(&[Code::ScriptStops, Code::SchedulerRequestRefused, Code::MpiBadOption])
        .always_shown(),
];

/// The one advice for whatever is known only when a script runs.
pub const GUARD: &str = "put `clustercheck run --` in front of the launcher. It checks the job as it starts";

pub fn applies(snapshot: &Snapshot) -> bool {
    snapshot.job.script.is_some()
}

pub fn describe(cluster: &Cluster) -> Result<String, String> {
    let span = cluster.snapshot.job.script.as_ref().and_then(|script| script.launch_line.as_ref());
    let what = if cluster.snapshot.job.has_launch_line() { "launch" } else { "program" };
    span.map(|it| format!("the {what} is on line {} of {}", it.line, it.file))
        .ok_or("no launch line was reached".to_owned())
}

fn faults(cluster: &Cluster) -> Vec<Finding> {
    let script = cluster.snapshot.job.script.iter();
    script.flat_map(|script| script.faults.iter().filter_map(|fault| finding_for(script, fault))).collect()
}

fn finding_for(script: &Script, FaultIn { script: path, fault }: &FaultIn) -> Option<Finding> {
    let typed = quote(&operand(path)).into_owned();
    let error = |code, summary: String| Finding::new(Severity::Error, code, summary).concerning(path);
    Some(match fault {
        ScriptFault::WindowsLineEnds => {
            error(Code::ScriptWindowsLineEnds, format!("{path} was saved with Windows line ends"))
                .effect(match script.batch.is_some() && *path == script.path {
                    true => "sbatch refuses it: \"Batch script contains DOS line breaks\"",
                    false => {
                        "the shell takes the extra character for part of a name, and says that there is no such file"
                    }
                })
                .fix(Fix::run("convert its line ends", format!(r"sed -i 's/\r$//' {typed}")))
        }
        ScriptFault::NotExecutable => error(Code::PathsDenied, format!("you may not run {path}"))
            .effect("the shell says \"Permission denied\"")
            .fix(Fix::run("make it executable", format!("chmod +x {typed}"))),
        ScriptFault::Stops(span) => error(Code::ScriptStops, format!("{path} does not get as far as starting its job"))
            .at([span.clone()])
            .effect("no job is started")
            .fix(Fix::advice("change that line, or give the script the arguments, variables and files that it needs")),
        ScriptFault::NoLauncher(name) => error(Code::MpiNotFound, format!("`{name}` is not on the PATH of {path}"))
            .effect("the shell says \"command not found\"")
            .fix(Fix::advice("load your MPI, in the script or before it, or correct the script's PATH")),
        ScriptFault::NoOutputFolder(folder) => {
            error(Code::PathsMissing, format!("the job's output is to go in {folder}, which does not exist"))
                .effect("this Slurm does not make it; the job fails at once, and leaves no output")
                .fix(Fix::run("make it", format!("mkdir -p {}", quote(&operand(folder)))))
        }
        ScriptFault::Refused(_) => return None,
    })
}

fn not_followed(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let mut open = Vec::from_iter(job.doubts.iter().filter(|doubt| doubt.about.may_hide_faults()));
    open.dedup_by_key(|doubt| &doubt.what);
    let first = open.first()?;
    let is_stand_in = open.iter().any(|doubt| doubt.about == Premise::Hosts);
    let summary = match &job.script {
        Some(script) => format!("not all of {} can be checked without running it", script.path),
        None if is_stand_in => "the job's hosts are known only when it runs".to_owned(),
        None => "not all that the ranks run can be checked without running it".to_owned(),
    };
    let finding = Finding::unknown(Code::ScriptNotFollowed, summary)
        .at(open.iter().filter_map(|doubt| doubt.span.clone()))
        .seen_all(open.iter().take(6).map(|doubt| placed(doubt)))
        .effect(if is_stand_in {
            "nothing is known of the job's hosts"
        } else {
            "the job may still fail for that reason"
        });
    let line = job.script.as_ref().and_then(|script| script.launch_line.as_ref());
    let is_in_wrapper = |doubt: &&Doubt| doubt.span.as_ref().is_none_or(|span| job.rank.wrappers.contains(&span.file));
    Some(finding.fix(Fix::advice(match line {
        _ if !is_stand_in && is_in_wrapper(first) && !job.is_batch() => {
            "set the environment up before the launch line, and name the program itself on that line".to_owned()
        }
        Some(span) if job.unstored.is_guarded => {
            format!("none is needed: `clustercheck run` on line {} checks the rest when the job starts", span.line)
        }
        Some(span) => format!("on line {} of {}, {GUARD}", span.line, span.file),
        None if job.script.is_none() => "to check the hosts too, give the launcher a plain file".to_owned(),
        None => format!("in the script, {GUARD}"),
    })))
}

fn placed(doubt: &Doubt) -> String {
    doubt
        .span
        .as_ref()
        .map_or(doubt.what.clone(), |span| format!("line {} of {}: {}", span.line, span.file, doubt.what))
}

/// About the script's `#SBATCH` lines, and not its launch line.
fn is_about_request(finding: &Finding) -> bool {
    finding.code == Code::SchedulerRequestRefused && finding.subject.is_some()
}

enum Standing {
    Holds,
    InDoubt,
    /// It is about a machine that only stands in for the job's hosts.
    Void,
}

fn standing(finding: &Finding, premise: Premise) -> Standing {
    use Code::*;
    let (code, area) = (finding.code.built_in(), finding.area());
    let is = |codes: &[Code]| code.is_some_and(|code| codes.contains(&code));
    let path = finding.subject.as_deref().filter(|_| is(&[PathsMissing, PathsDenied, PathsStale, PathsNotAProgram]));
    let is_about_files = ["paths", "python", "container"].contains(&area);
    let holds = match premise {
        _ if area == "script" || is(&[HostfileSyntax, SystemBadCheckFile]) || is_about_request(finding) => true,
        // A job starts in the directory that it was submitted from, which must then be shared.
        Premise::Hosts if path.is_some_and(|it| !it.starts_with('/')) => true,
        Premise::Hosts if is(&[MpiBadOption, MpiRunAsRoot, MpiBadComponent, MpiWrongLibrary, PlacementNoPmi]) => true,
        Premise::Hosts if is(&[SchedulerRequestRefused, MpiUnknownLaunch, PythonBadSyntax]) => true,
        Premise::Hosts if (is_about_files || is(&[MpiNotFound])) && finding.severity == Severity::Error => false,
        Premise::Hosts => return Standing::Void,
        Premise::Line | Premise::Environment => {
            ["ssh", "scheduler"].contains(&area) || is(&[DnsUnresolvable]) || path.is_some()
        }
        Premise::Ranks => area != "placement" || is(&[PlacementNoPmi]),
        Premise::Files => !is_about_files && area != "launch" && !is(&[MpiWrongLibrary, PlacementNoPmi]),
        Premise::Reached => false,
    };
    if holds { Standing::Holds } else { Standing::InDoubt }
}

/// Before submission, this machine stands in for the job's nodes.
fn standing_before_submission(finding: &Finding, job: &Job, queued: &Queued) -> Standing {
    use Code::*;
    let is = |codes: &[Code]| codes.iter().any(|code| finding.code == *code);
    let is_about_files = ["paths", "python", "container"].contains(&finding.area()) || is(&[MpiNotFound]);
    let is_made = job.doubts.iter().any(|doubt| doubt.about == Premise::Files);
    match standing(finding, Premise::Hosts) {
        // The script makes its program, or a site's own launcher starts it. Both are left for the job's start.
        _ if is_made
            && matches!(standing(finding, Premise::Files), Standing::InDoubt)
            && !is(&[MpiNotFound])
            && finding.subject.as_ref() != job.script.as_ref().map(|it| &it.path) =>
        {
            Standing::Void
        }
        _ if is(&[MpiUnknownLaunch]) && job.program.is_some() => Standing::Void,
        _ if is(&[MpiWrongLibrary, MpiRunAsRoot, MpiBadComponent]) && !job.has_launch_line() => Standing::Void,
        _ if is(&[TorchNodeCount, TorchNodeRank, TorchEndpoint, TorchTooFewGpus, MpiNoHome]) => Standing::Holds,
        _ if is_about_files && finding.inconclusive => Standing::Holds,
        // A library or a package of the system may be installed on the nodes alone.
        Standing::InDoubt
            if queued.is_on_a_node || (queued.has_shared_files && !is(&[PathsLibraryMissing, MpiNotFound])) =>
        {
            Standing::Holds
        }
        standing => standing,
    }
}

/// What only the start of a job that is not yet submitted can show.
pub fn left_for_start(job: &Job) -> Vec<String> {
    let Some(queued) = &job.outlook.queued else { return Vec::new() };
    let made = job.doubts.iter().find(|doubt| doubt.about == Premise::Files).and_then(|doubt| doubt.span.as_ref());
    let made = made.map(|span| Remainder::FilesMadeBy { line: span.line });
    let made = made.filter(|it| !queued.remainders.contains(it)).map(|it| it.to_string());
    let launcher = job.unknown_launcher().map(|name| format!("the options of {name}"));
    let nodes = if job.queued().is_some() { "its nodes and their network" } else { "the launch itself" };
    [nodes.to_owned()]
        .into_iter()
        .chain(made)
        .chain(launcher)
        .chain(queued.remainders.iter().map(Remainder::to_string))
        .collect()
}

/// An error that rests on something which the script may change is not known to stop the job.
pub fn weigh(snapshot: &Snapshot, findings: Vec<Finding>) -> Vec<Finding> {
    let job = &snapshot.job;
    let line = job.script.as_ref().and_then(|script| script.launch_line.clone());
    let weigh = |finding: Finding| {
        let mut faults = job.script.iter().flat_map(|script| &script.faults);
        let is_about_script = finding.area() == "script"
            || (finding.code != Code::MpiNotFound && faults.any(|it| finding.subject.as_ref() == Some(&it.script)));
        let is_about_line = finding.severity == Severity::Error && !is_about_script && !is_about_request(&finding);
        let is_about_name = is_about_line && ["paths", "mpi"].contains(&finding.area());
        let suspect = job.outlook.suspect.clone().filter(|_| is_about_name);
        let line = line.clone().filter(|line| is_about_line && suspect.as_ref().is_none_or(|it| it.line != line.line));
        let mut finding = finding.at(suspect).at(line);
        if is_about_name && finding.subject.as_ref().is_some_and(|path| path.starts_with(SPOOL)) {
            let copy =
                "the scheduler runs a copy of the script in a folder of its own, so `$0` does not lead to your files";
            finding.fixes = vec![Fix::advice("use `$SLURM_SUBMIT_DIR`, or under PBS `$PBS_O_WORKDIR`")];
            finding = finding.seen(copy);
        }
        match job.queued().map(|queued| standing_before_submission(&finding, job, queued)) {
            Some(Standing::Void) => return None,
            Some(Standing::InDoubt) => {
                finding =
                    finding.seen("this is so on this machine; the job's nodes may have other software").into_unknown()
            }
            Some(Standing::Holds) | None => {}
        }
        job.doubts.iter().try_fold(finding, |finding, doubt| match standing(&finding, doubt.about) {
            Standing::Void => None,
            Standing::InDoubt if finding.severity == Severity::Error => {
                Some(finding.seen(format!("this may not hold; {}", placed(doubt))).into_unknown())
            }
            _ => Some(finding),
        })
    };
    findings.into_iter().filter_map(weigh).collect()
}
