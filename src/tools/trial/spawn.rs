//! `MPI_Comm_spawn` in each of its forms, judged by where the children really land.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;

use super::End;
use crate::agent::stand_in::order::Task;
use crate::agent::this_machine::ThisMachine;
use crate::base::scratch::Remover;
use crate::facts::{LAUNCH, Rehearsal};
use crate::job::hosts::{self, Dialect, Host, fold};
use crate::job::{Family, Job, Severity};
use crate::launch::rehearsal::{Line, launcher_word};
use crate::rules::finding::{Finding, Fix};
use crate::rules::report::{SCHEMA_VERSION, Verdict};
use crate::rules::{Code, log};
use crate::survey::Survey;
use crate::survey::rehearsal::{Performance, Request};

/// How long one form may stand still.
const PATIENCE: Duration = Duration::from_secs(4);
/// Two, since children on one host must also reach each other.
const CHILDREN_PER_HOST: usize = 2;
/// An `MPI_Info` value may be as short as 255 characters.
const MAX_HOSTS: usize = 2;

#[derive(Serialize)]
pub struct SpawnTrial {
    pub schema_version: u32,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub mpi: String,
    /// The host that each child was meant for.
    pub wanted: Vec<String>,
    pub forms: Vec<Attempt>,
    /// The `form` to use.
    pub recommended: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Attempt {
    pub form: &'static str,
    /// How the parent is started.
    pub start: String,
    /// The `MPI_Info` keys, as `key=value`.
    pub info: Vec<String>,
    pub result: Landing,
    /// The host that each child reported.
    pub children: Vec<String>,
    pub seconds: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    Works,
    Misplaced,
    Fails,
    Hangs,
}

struct Form {
    name: &'static str,
    /// Empty for a singleton.
    launcher: Vec<String>,
    info: Vec<(String, String)>,
}

/// The most dependable comes last.
fn forms(job: &Job, folder: &Path, here: &str, targets: &[Host], is_remote: bool) -> Result<Vec<Form>> {
    let none = "--spawn needs the mpirun of Open MPI, MPICH or Intel MPI; load yours, or name it with --mpi";
    let (launcher, family) = job.launcher().zip(job.mpi.as_ref().and_then(|mpi| mpi.family())).context(none)?;
    let write_hosts = |name: &str, hosts: &[Host]| -> Result<String> {
        let (path, dialect) =
            (folder.join(name), if family == Family::OpenMpi { Dialect::OpenMpi } else { Dialect::Hydra });
        crate::base::output::write(&path, hosts::write(hosts, dialect).as_bytes())?;
        Ok(path.to_string_lossy().into_owned())
    };
    let key = |name: &str, value: &str| (name.to_owned(), value.to_owned());
    let with_slots = |host: &Host, slots: usize| Host { slots: Some(slots as u32), max_slots: None, ..host.clone() };
    let children: Vec<Host> = targets.iter().map(|host| with_slots(host, CHILDREN_PER_HOST)).collect();
    let all = match is_remote {
        true => [vec![with_slots(&Host::named(here), 1)], children.clone()].concat(),
        false => vec![with_slots(&targets[0], CHILDREN_PER_HOST + 1)],
    };
    let (children_file, all_file) = (write_hosts("CHILD_HOSTS", &children)?, write_hosts("ALL_HOSTS", &all)?);
    let joined = |each: &dyn Fn(&str) -> String| targets.iter().map(|it| each(&it.name)).collect::<Vec<_>>().join(",");
    let counted = joined(&|name| format!("{name}:{CHILDREN_PER_HOST}"));
    let repeated = joined(&|name| [name; CHILDREN_PER_HOST].join(","));
    let singleton = |name, value: &str| Form { name, launcher: Vec::new(), info: vec![key(name, value)] };
    let launched = |option: &str, info| {
        let launcher =
            [&launcher_word(launcher, &ThisMachine), "-n", "1", option, &all_file].map(str::to_owned).to_vec();
        Form { name: "mpirun", launcher, info }
    };
    Ok(match family {
        Family::OpenMpi => vec![
            singleton("add-host", &repeated),
            singleton("add-hostfile", &children_file),
            launched("--hostfile", vec![key("host", &counted), key("bind_to", "none")]),
        ],
        Family::Mpich | Family::Intel => vec![
            singleton("hosts", &repeated),
            singleton("hostfile", &children_file),
            launched("-f", vec![key("hostfile", &children_file)]),
        ],
    })
}

/// `limit` is shared by the forms.
pub fn run(mut survey: Survey, limit: Option<Duration>) -> Result<SpawnTrial> {
    let (job, snapshot) = (survey.snapshot.job.clone(), &survey.snapshot);
    let here = snapshot.reached(LAUNCH).map(|launch| launch.machine.hostname.clone()).unwrap_or_default();
    let others = snapshot.nodes[1..].iter().map(|node| job.hosts.hosts[node.listed[0]].clone());
    let mut targets: Vec<Host> = others.take(MAX_HOSTS).collect();
    let is_remote = !targets.is_empty();
    targets.extend((!is_remote).then(|| Host::named(&here)));
    let wanted: Vec<String> = targets.iter().flat_map(|host| vec![host.name.clone(); CHILDREN_PER_HOST]).collect();
    let (folder, _remover) = scratch_folder()?;
    let mut forms = forms(&job, folder.path(), &here, &targets, is_remote)?;
    let mut findings = Vec::new();
    if crate::launch::rehearsal::repeats_failed_login(snapshot) {
        findings = super::alarms(snapshot);
        forms.clear();
    }

    let patience = limit.map_or(PATIENCE, |limit| limit / 3);
    let (mut attempts, mut rehearsals) = (Vec::new(), Vec::new());
    for form in forms {
        let Performance { rehearsal, children, wirings, .. } = try_form(&mut survey, &form, wanted.len(), patience)?;
        let has_finished = End::of(&rehearsal) == End::Succeeded && children.len() == wanted.len();
        // Children that never answer have still said where they started, as the parent did first.
        let children =
            if children.is_empty() { wirings.into_iter().skip(1).map(|it| it.host).collect() } else { children };
        // A host may call itself otherwise than the list does, so the children are judged by how they spread.
        let hosts: HashSet<&String> = children.iter().collect();
        let is_as_asked = hosts.len() == targets.len() && hosts.iter().all(|host| (**host == here) != is_remote);
        let result = match End::of(&rehearsal) {
            _ if children.len() == wanted.len() && !is_as_asked => Landing::Misplaced,
            _ if has_finished => Landing::Works,
            End::Hung => Landing::Hangs,
            End::Succeeded | End::Failed => Landing::Fails,
        };
        let shown = |word: &str| word.replace(&format!("{}/", folder.path().display()), "");
        let start = form.launcher.iter().map(|word| shown(word)).chain(["./parent".to_owned()]);
        attempts.push(Attempt {
            form: form.name,
            start: crate::base::text::command_line(start),
            info: form.info.iter().map(|(key, value)| format!("{key}={}", shown(value))).collect(),
            result,
            children,
            seconds: rehearsal.seconds,
        });
        rehearsals.push(rehearsal);
    }
    let best = attempts.iter().rfind(|attempt| attempt.result == Landing::Works);
    findings.extend(judge(&job, &attempts, &rehearsals, best));
    Ok(SpawnTrial {
        schema_version: SCHEMA_VERSION,
        verdict: Verdict::of(&findings),
        findings,
        mpi: job.mpi.map(|mpi| mpi.title).unwrap_or_default(),
        wanted,
        recommended: best.map(|attempt| attempt.form),
        forms: attempts,
    })
}

/// A directory on this machine that goes when the trial ends, however it ends.
fn scratch_folder() -> Result<(tempfile::TempDir, Option<Remover>)> {
    let make = |base: &Path| tempfile::Builder::new().prefix("clustercheck-trial-").tempdir_in(base).ok();
    let Some(folder) = [&std::env::temp_dir(), Path::new("/dev/shm")].into_iter().find_map(make) else {
        bail!("neither the temporary directory nor /dev/shm can be written")
    };
    let remover = Remover::watch(folder.path());
    Ok((folder, remover))
}

fn try_form(survey: &mut Survey, form: &Form, children: usize, patience: Duration) -> Result<Performance> {
    let request = Request { task: Task::Start, patience, shows_wiring: false };
    let performance = survey.perform(&request, |survey, stage| {
        let task = Task::Spawn { children, info: form.info.clone(), words: stage.stand_in(Task::AnswerParent) };
        let mut line = Line::written(&survey.snapshot.job, &[form.launcher.clone(), stage.stand_in(task)].concat());
        // The children may crowd one host.
        line.environment.insert("OMPI_MCA_mpi_yield_when_idle".to_owned(), "1".to_owned());
        Ok(line)
    });
    performance.map_err(|reason| anyhow!("no spawn could be tried: {reason}"))
}

impl Attempt {
    pub fn advice(&self) -> String {
        format!("start the parent as `{}`, and spawn with {}", self.start, crate::base::text::list(&self.info))
    }
}

fn judge(job: &Job, attempts: &[Attempt], outcomes: &[Rehearsal], best: Option<&Attempt>) -> Vec<Finding> {
    let severity = if best.is_some() { Severity::Warning } else { Severity::Error };
    let fix = best.map_or_else(|| super::preflight(job), |best| Fix::advice(best.advice()));
    let with = |results: &[Landing]| -> Vec<(&Attempt, &Rehearsal)> {
        attempts.iter().zip(outcomes).filter(|(attempt, _)| results.contains(&attempt.result)).collect()
    };
    let names =
        |some: &[(&Attempt, &Rehearsal)]| crate::base::text::list(&some.iter().map(|it| it.0.form).collect::<Vec<_>>());
    let (misplaced, failed) = (with(&[Landing::Misplaced]), with(&[Landing::Fails, Landing::Hangs]));
    let mut findings = Vec::new();
    if !misplaced.is_empty() {
        let summary = format!("with {}, the children start on the wrong hosts", names(&misplaced));
        let finding = Finding::new(severity, Code::MpiSpawnMisplaced, summary)
            .seen_all(misplaced.iter().map(|(it, _)| format!("{}: they ran on {}", it.form, fold(&it.children))))
            .effect("the spawn reports success, and the hosts that were asked for stay idle");
        findings.push(finding.fix(fix.clone()));
    }
    if !failed.is_empty() {
        let causes = |outcome: &Rehearsal| log::causes(&log::Scan::new(&outcome.said), "the launcher's output");
        let seen = failed.iter().map(|(attempt, outcome)| {
            let what = if attempt.result == Landing::Hangs {
                format!("unfinished after {:.0} s", attempt.seconds)
            } else {
                "failed".to_owned()
            };
            let shown = causes(outcome).into_iter().flat_map(|cause| cause.spans).next();
            let said = shown.map(|span| crate::base::text::shorten(span.text.trim(), 200)).or_else(|| {
                outcome
                    .said
                    .lines()
                    .rfind(|line| line.contains(char::is_alphabetic))
                    .map(|line| crate::base::text::shorten(line.trim(), 200))
            });
            format!("{}: {what}{}", attempt.form, said.map(|it| format!("; {it}")).unwrap_or_default())
        });
        let finding =
            Finding::new(severity, Code::MpiSpawnFailed, format!("spawning does not work with {}", names(&failed)))
                .seen_all(seen)
                .effect("a parent that spawns in that way fails, or waits for minutes");
        findings.push(finding.fix(fix));
        // With no form left, the cause lies in the cluster, and the most dependable form shows it best.
        let last = failed.last().filter(|_| best.is_none()).map(|(_, outcome)| causes(outcome));
        findings.splice(
            0..0,
            last.into_iter().flatten().filter(|it| it.severity == Severity::Error && it.code != Code::MpiSpawnFailed),
        );
    }
    findings
}
