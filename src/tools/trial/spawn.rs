//! `MPI_Comm_spawn` in each of its forms, judged by where the children really land.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::Serialize;

use super::launch::{End, Launch, Outcome};
use super::probe::Sighting;
use super::{Stage, build, is_this_machine, judge, launcher_word, probe};
use crate::agent::machine::hostname;
use crate::job::hosts::{Host, fold};
use crate::job::{Family, Job, Severity};
use crate::rules::Code;
use crate::rules::finding::{Finding, Fix};
use crate::rules::report::{SCHEMA_VERSION, Verdict};
use crate::tools::explain;

pub const DEFAULT_LIMIT: Duration = Duration::from_secs(20);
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
    info: Vec<String>,
}

/// The most dependable comes last.
fn forms(stage: &Stage, targets: &[Host], is_remote: bool) -> Result<Vec<Form>> {
    let with_slots = |host: &Host, slots: usize| Host { slots: Some(slots as u32), max_slots: None, ..host.clone() };
    let children: Vec<Host> = targets.iter().map(|host| with_slots(host, CHILDREN_PER_HOST)).collect();
    let all = match is_remote {
        true => [vec![with_slots(&Host::named(hostname()), 1)], children.clone()].concat(),
        false => vec![with_slots(&targets[0], CHILDREN_PER_HOST + 1)],
    };
    let (children_file, all_file) =
        (stage.write_hosts("CHILD_HOSTS", &children)?, stage.write_hosts("ALL_HOSTS", &all)?);
    let joined = |each: &dyn Fn(&str) -> String| targets.iter().map(|it| each(&it.name)).collect::<Vec<_>>().join(",");
    let counted = joined(&|name| format!("{name}:{CHILDREN_PER_HOST}"));
    let repeated = joined(&|name| [name; CHILDREN_PER_HOST].join(","));
    let singleton = |name, value: &str| Form { name, launcher: Vec::new(), info: vec![format!("{name}={value}")] };
    let launched = |option: &str, info| {
        let launcher = [&launcher_word(stage.launcher), "-n", "1", option, &all_file].map(str::to_owned).to_vec();
        Form { name: "mpirun", launcher, info }
    };
    Ok(match stage.family {
        Family::OpenMpi => vec![
            singleton("add-host", &repeated),
            singleton("add-hostfile", &children_file),
            launched("--hostfile", vec![format!("host={counted}"), "bind_to=none".to_owned()]),
        ],
        Family::Mpich | Family::Intel => vec![
            singleton("hosts", &repeated),
            singleton("hostfile", &children_file),
            launched("-f", vec![format!("hostfile={children_file}")]),
        ],
    })
}

pub fn run(job: &Job, limit: Duration) -> Result<SpawnTrial> {
    let stage = Stage::new(job)?;
    let messenger =
        build::compile(&stage).map_err(|reason| anyhow!("--spawn needs a program of its own, but {reason}"))?;
    let others = job.hosts.hosts.iter().filter(|host| !is_this_machine(&host.name));
    let mut targets: Vec<Host> = others.take(MAX_HOSTS).cloned().collect();
    let is_remote = !targets.is_empty();
    targets.extend((!is_remote).then(|| Host::named(hostname())));
    let wanted: Vec<String> = targets.iter().flat_map(|host| vec![host.name.clone(); CHILDREN_PER_HOST]).collect();
    // Only these hosts can be left with anything to clean up.
    let mut involved = job.clone();
    involved.hosts.hosts.clone_from(&targets);

    let forms = forms(&stage, &targets, is_remote)?;
    let (mut left, count, folder) = (limit, forms.len(), format!("{}/", stage.folder.path().display()));
    let (mut attempts, mut outcomes) = (Vec::new(), Vec::new());
    for form in forms {
        // Time that one form does not need goes to the next.
        let mut launch = Launch::new(&involved, left / (count - attempts.len()) as u32);
        // The children may crowd one host.
        launch.variables.push(("OMPI_MCA_mpi_yield_when_idle", "1".to_owned()));
        let request = ["unpack", "spawn", &wanted.len().to_string()].map(str::to_owned);
        let mut child = probe::command(&launch, &messenger.words);
        if stage.family != Family::OpenMpi {
            // Hydra's spawn request takes only a few short words, but its children inherit the environment.
            launch.variables.push(("CLUSTERCHECK_CHILD", format!("exec {}", crate::base::text::command_line(&child))));
            let short = ["/bin/sh", "-c", "eval${IFS}\"$CLUSTERCHECK_CHILD\"", "end"].map(str::to_owned);
            child = short.into_iter().chain(messenger.words.iter().cloned()).collect();
        }
        let parent = probe::command(&launch, &[&request[..], &form.info, &["child".to_owned()], &child].concat());
        let outcome = launch.run(&[&form.launcher[..], &parent].concat())?;
        left = left.saturating_sub(Duration::from_secs_f64(outcome.seconds));
        let answered: Vec<String> = outcome.records_of("child").map(|fields| fields[0].to_owned()).collect();
        let has_finished = outcome.end == End::Succeeded && answered.len() == wanted.len();
        // Children that never answer have still said where they started, as the parent did first.
        let started = || outcome.records_of("rank").skip(1).map(|fields| Sighting::parse(&fields).host);
        let children = if answered.is_empty() { started().collect() } else { answered };
        // A host may call itself otherwise than the list does, so the children are judged by how they spread.
        let hosts: HashSet<&String> = children.iter().collect();
        let is_as_asked = hosts.len() == targets.len() && hosts.iter().all(|host| is_this_machine(host) != is_remote);
        let result = match outcome.end {
            _ if children.len() == wanted.len() && !is_as_asked => Landing::Misplaced,
            _ if has_finished => Landing::Works,
            End::Hung => Landing::Hangs,
            End::Succeeded | End::Failed => Landing::Fails,
        };
        let start = form.launcher.iter().map(|word| word.replace(&folder, "")).chain(["./parent".to_owned()]);
        attempts.push(Attempt {
            form: form.name,
            start: crate::base::text::command_line(start),
            info: form.info.iter().map(|key| key.replace(&folder, "")).collect(),
            result,
            children,
            seconds: outcome.seconds,
        });
        outcomes.push(outcome);
    }
    let best = attempts.iter().rfind(|attempt| attempt.result == Landing::Works);
    let findings = findings(job, &attempts, &outcomes, best);
    Ok(SpawnTrial {
        schema_version: SCHEMA_VERSION,
        verdict: Verdict::of(&findings),
        findings,
        mpi: stage.title.to_owned(),
        wanted,
        recommended: best.map(|attempt| attempt.form),
        forms: attempts,
    })
}

impl Attempt {
    pub fn advice(&self) -> String {
        format!("start the parent as `{}`, and spawn with {}", self.start, crate::base::text::list(&self.info))
    }
}

fn findings(job: &Job, attempts: &[Attempt], outcomes: &[Outcome], best: Option<&Attempt>) -> Vec<Finding> {
    let severity = if best.is_some() { Severity::Warning } else { Severity::Error };
    let fix = best.map_or_else(|| judge::preflight(job), |best| Fix::advice(best.advice()));
    let with = |results: &[Landing]| -> Vec<(&Attempt, &Outcome)> {
        attempts.iter().zip(outcomes).filter(|(attempt, _)| results.contains(&attempt.result)).collect()
    };
    let names =
        |some: &[(&Attempt, &Outcome)]| crate::base::text::list(&some.iter().map(|it| it.0.form).collect::<Vec<_>>());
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
        let causes = |outcome: &Outcome| explain::causes(&outcome.log, "the launcher's output");
        let seen = failed.iter().map(|(attempt, outcome)| {
            let what = if attempt.result == Landing::Hangs {
                format!("unfinished after {:.0} s", attempt.seconds)
            } else {
                "failed".to_owned()
            };
            let shown = causes(outcome).into_iter().flat_map(|cause| cause.spans).next();
            let said = shown
                .map(|span| crate::base::text::shorten(span.text.trim(), 200))
                .or_else(|| judge::last_words(&outcome.log).pop());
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
