//! Why a rehearsal failed or stalled. The cause is the survey's finding if there is one, and otherwise comes from the
//! ranks' own reports, the launcher's output, and the stage that each host reached.

use std::collections::BTreeSet;

use super::hosts_of;
use crate::base::text::{count, list, shorten};
use crate::facts::{LAUNCH, LaunchEnd, RankRun, RankStage, Rehearsal, Showing, Trouble};
use crate::job::{Assignment, Severity};
use crate::launch::Remedy;
use crate::rules::finding::{Finding, Fix, Purpose};
use crate::rules::grouping::{examples, group};
use crate::rules::headline::{self, Headline, naming};
use crate::rules::{Cluster, Code, log};

const LINES_SHOWN: usize = 5;
const SAME_FATE: &str = "your job would stop in the same way";
/// srun says this where another step holds what the line asks for.
const BUSY: &str = "Requested nodes are busy";

/// Adds the cause of a rehearsal's failure to the survey's findings, or the rehearsal's evidence to their cause.
pub fn explain(cluster: &Cluster, mut findings: Vec<Finding>) -> Vec<Finding> {
    let Some(rehearsal) = cluster.snapshot.rehearsal.seen() else { return findings };
    let own = match rehearsal.showing() {
        Showing::Passed | Showing::OnlyStarted | Showing::Nothing(_) => return findings,
        Showing::LoneRanks => Some(lone_ranks(cluster, rehearsal)),
        Showing::Failed | Showing::Stalled => reported_by_ranks(cluster, rehearsal),
    };
    let is_error = |finding: &&mut Finding| finding.severity == Severity::Error && finding.code.built_in().is_some();
    let fits = |finding: &&mut Finding| own.as_ref().is_none_or(|own| is_same_kind(own, finding));
    if let Some(cause) = findings.iter_mut().filter(is_error).find(fits) {
        cause.evidence.push(format!("in a rehearsal, {}", account(cluster, rehearsal)));
        offer_pmi(cluster, rehearsal, cause);
        return findings;
    }
    let mut cause = own
        .or_else(|| waits_for_step(rehearsal))
        .or_else(|| from_output(cluster, rehearsal))
        .unwrap_or_else(|| from_stage(cluster, rehearsal));
    offer_pmi(cluster, rehearsal, &mut cause);
    if !rehearsal.omitted.is_empty() {
        let omitted = list(&rehearsal.omitted);
        cause = cause.seen(format!("the rehearsal left out {omitted}, so the job may still work")).into_unknown();
    }
    if cause.inconclusive {
        // A doubt that names a host says more than one that names none.
        findings.insert(if cause.hosts.is_empty() { findings.len() } else { 0 }, cause);
        return findings;
    }
    // What the survey could only doubt, or could not look at, is now known to fail.
    findings.retain(|finding| !finding.inconclusive || super::basis(cluster.snapshot, finding) == super::Basis::Seen);
    findings.insert(0, cause);
    findings
}

/// Whether a finding of the survey's says what the ranks have reported.
fn is_same_kind(reported: &Finding, predicted: &Finding) -> bool {
    let areas: &[&str] = match reported.area() {
        "paths" | "python" => &["paths", "python", "mpi"],
        "torch" => return true,
        _ => &["placement", "mpi", "container"],
    };
    areas.contains(&predicted.area())
}

fn offer_pmi(cluster: &Cluster, rehearsal: &Rehearsal, cause: &mut Finding) {
    let Some(pmi) = &rehearsal.working_pmi else { return };
    cause.fixes.retain(|fix| fix.purpose != Some(Purpose::ChoosePmi));
    cause.fixes.insert(0, Fix::advice(format!("give srun `--mpi={pmi}`; a rehearsal with that option passed")));
    if cluster.snapshot.job.placement.pmi_chosen.is_none() {
        cause.remedy = Some(Remedy::Exactly(Assignment::set("SLURM_MPI_TYPE", pmi)));
    }
}

fn names<'r>(cluster: &Cluster, ranks: impl IntoIterator<Item = &'r RankRun>) -> String {
    headline::names(hosts_of(cluster.snapshot, ranks))
}

fn place(cluster: &Cluster, rank: &RankRun) -> String {
    let is_torch = cluster.snapshot.job.is_pytorch();
    match (rank.stage, &rank.importing) {
        (RankStage::Started, None) if is_torch => "before the import of PyTorch".to_owned(),
        (RankStage::Loaded, _) if is_torch && !rank.uses_mpi() => {
            "where the launcher waits for the other hosts".to_owned()
        }
        (RankStage::Loaded, _) if is_torch => "in init_process_group".to_owned(),
        (RankStage::Started, Some(module)) => format!("in Python's import of {module}"),
        (RankStage::Started, None) => "before the loading of MPI".to_owned(),
        (RankStage::Loaded, _) => "in MPI_Init".to_owned(),
        (RankStage::Initialised, _) => "at the first messages".to_owned(),
        (RankStage::SmallMessages, _) => "at the large messages".to_owned(),
        (RankStage::LargeMessages, _) => "after all messages have arrived".to_owned(),
        (RankStage::Finished, _) => "after its end".to_owned(),
    }
}

/// The first rank to end by itself.
fn first_lost(rehearsal: &Rehearsal) -> Option<&RankRun> {
    rehearsal.ranks.first().filter(|rank| rank.trouble.is_some())
}

/// The hosts that should have had a rank, or a daemon, and were never heard from while others were.
fn absent_hosts(cluster: &Cluster, rehearsal: &Rehearsal) -> Vec<String> {
    let heard = BTreeSet::from_iter(rehearsal.ranks.iter().map(|rank| &rank.host));
    if heard.is_empty() {
        let has_others = rehearsal.present.iter().any(|&node| node != LAUNCH);
        let absent = cluster.snapshot.remotes().filter(|host| has_others && !rehearsal.present.contains(&host.id));
        return absent.map(|host| host.name().to_owned()).collect();
    }
    // A launcher that stops early does not start the rest.
    let hosts = cluster.rank_hosts().filter(|_| first_lost(rehearsal).is_none());
    hosts.filter(|host| !heard.contains(&host.machine.hostname)).map(|host| host.name().to_owned()).collect()
}

/// How far it came, in one sentence.
fn account(cluster: &Cluster, rehearsal: &Rehearsal) -> Headline {
    let verb = if rehearsal.end == LaunchEnd::Stalled { "stalls" } else { "fails" };
    let absent = absent_hosts(cluster, rehearsal);
    match (first_lost(rehearsal), rehearsal.ranks.iter().min_by_key(|rank| rank.stage)) {
        _ if rehearsal.showing() == Showing::LoneRanks => "each rank runs alone".into(),
        (Some(rank), _) => naming!(names(cluster, [rank]), "a rank on {hosts} stops {}", place(cluster, rank)),
        _ if !absent.is_empty() => {
            naming!(headline::names(&absent), "the launch {verb}, and nothing starts on {hosts}")
        }
        (None, Some(rank)) => format!("the launch {verb} {}", place(cluster, rank)).into(),
        (None, None) => format!("the launch {verb} before any rank starts").into(),
    }
}

fn lone_ranks(cluster: &Cluster, rehearsal: &Rehearsal) -> Finding {
    let (launcher, started) = (&rehearsal.launcher, rehearsal.ranks.len());
    let size = rehearsal.ranks.iter().filter_map(|rank| rank.size).min().unwrap_or(1);
    let is_torch = cluster.snapshot.job.is_pytorch();
    let (code, advice) = if is_torch {
        (
            Code::TorchNotLaunched,
            "start the workers with `torchrun`, or give `accelerate launch` the option `--multi_gpu`",
        )
    } else if cluster.plan.startup.daemon.is_none() {
        (Code::PlacementNoPmi, "launch with the mpirun of the program's own MPI, which needs no help from Slurm")
    } else {
        (Code::MpiWrongLibrary, "use the launcher of the MPI that the program was built for")
    };
    Finding::new(Severity::Error, code, format!("under this {launcher}, the ranks do not find each other"))
        .seen(format!(
            "in a rehearsal, {} started, and {} had {}",
            count(started, "rank"),
            if is_torch { "each one's group" } else { "MPI_COMM_WORLD" },
            count(size as usize, "rank")
        ))
        .effect("the program runs once for each rank, each time alone, and the job may still exit with status 0")
        .fix(Fix::advice(advice))
}

/// For a rank that knows why it cannot start.
fn reported_by_ranks(cluster: &Cluster, rehearsal: &Rehearsal) -> Option<Finding> {
    let trouble = first_lost(rehearsal)?.trouble.as_ref()?;
    let alike = Vec::from_iter(rehearsal.ranks.iter().filter(|rank| rank.trouble.as_ref() == Some(trouble)));
    let hosts = names(cluster, alike.iter().copied());
    let (code, summary, seen, advice) = match trouble {
        Trouble::NoProgram(name) if name.contains('=') => (
            Code::PathsMissing,
            format!("the launcher takes `{name}` for the program").into(),
            format!("the ranks on {hosts} find no program of that name"),
            "to set a variable for the ranks, put the word `env` in front of it",
        ),
        Trouble::WrapperStops(place) => (
            Code::LaunchFailed,
            naming!(hosts, "on {hosts}, a script stops before it starts the program"),
            place.clone(),
            "correct that line, or make what it needs on every host",
        ),
        Trouble::NoProgram(name) => (
            Code::PathsMissing,
            naming!(hosts, "the ranks on {hosts} do not find {name}"),
            "it is not in their directory or on their PATH".to_owned(),
            "give its full path, in a directory that all hosts share",
        ),
        Trouble::Libraries(complaint) => (
            Code::PathsLibraryMissing,
            naming!(hosts, "the program's libraries do not load on {hosts}"),
            complaint.clone(),
            "install that library there, or pass LD_LIBRARY_PATH on to the ranks",
        ),
        Trouble::Import { module, error } => (
            Code::PythonImportFails,
            naming!(hosts, "Python finds {module} on {hosts}, but cannot import it"),
            error.clone(),
            "install that package again there, or use an environment that all hosts share",
        ),
        Trouble::Raised(error) => (
            Code::TorchWorkerError,
            naming!(hosts, "PyTorch fails on {hosts}, {}", place(cluster, first_lost(rehearsal)?)),
            error.clone(),
            "read PyTorch's message above; it names what it did not accept",
        ),
        _ => return None,
    };
    let finding = Finding::new(Severity::Error, code, summary).on(hosts_of(cluster.snapshot, alike));
    Some(finding.seen(format!("in a rehearsal: {seen}")).effect(SAME_FATE).fix(Fix::advice(advice)))
}

fn waits_for_step(rehearsal: &Rehearsal) -> Option<Finding> {
    if !rehearsal.ranks.is_empty() || !rehearsal.said.contains(BUSY) {
        return None;
    }
    Some(held_by_another_step(format!("in a rehearsal, srun says: {BUSY}"), rehearsal.is_inside_step))
}

/// A step that srun itself runs inside cannot end first, so only then is the wait known to be endless.
pub fn held_by_another_step(seen: String, is_inside_step: bool) -> Finding {
    let finding =
        Finding::new(Severity::Error, Code::SchedulerStepFailed, "another step holds the CPUs that this one needs")
            .seen(seen);
    let overlap = Fix::advice("give srun `--overlap`, so that the two steps share them");
    if is_inside_step {
        let finding = finding.seen("this shell is itself a step of the job");
        return finding.effect("srun waits for that step to end, which it never does").fix(overlap);
    }
    let look = Fix::run("see which steps are running", "squeue --steps --me");
    finding.effect("srun waits until that step has ended").fix(look).fix(overlap).into_unknown()
}

/// The lines that say something, without the frames that Open MPI draws.
fn first_words(rehearsal: &Rehearsal) -> impl Iterator<Item = String> {
    let lines = rehearsal.said.lines().map(str::trim).filter(|line| line.contains(char::is_alphabetic));
    let lines = Vec::from_iter(lines.take(LINES_SHOWN).map(|line| format!("  {}", shorten(line, 200))));
    (!lines.is_empty()).then(|| format!("{} says:", rehearsal.launcher)).into_iter().chain(lines)
}

/// The host of the rank that failed first, unless its fellows failed in the same way.
fn culprits(cluster: &Cluster, rehearsal: &Rehearsal) -> Vec<String> {
    let Some(first) = first_lost(rehearsal) else { return absent_hosts(cluster, rehearsal) };
    let is_alike = |rank: &&RankRun| rank.trouble == first.trouble && rank.stage == first.stage;
    hosts_of(cluster.snapshot, rehearsal.ranks.iter().filter(is_alike))
}

fn from_output(cluster: &Cluster, rehearsal: &Rehearsal) -> Option<Finding> {
    let mut cause = log::certain_cause(&log::Scan::new(&rehearsal.said), "the rehearsal's output")?;
    // None of the user's program has run, so a crash is the MPI's.
    if cause.area() == "program" {
        return None;
    }
    // A log names hosts as they call themselves, or by an address.
    cause.hosts.retain(|host| cluster.snapshot.nodes.iter().any(|node| node.name == *host));
    // The advice for a log is often to make the very check that has just been made.
    cause.fixes.retain(|fix| fix.purpose != Some(Purpose::Preflight));
    let culprits = culprits(cluster, rehearsal);
    if cause.hosts.is_empty() {
        cause.hosts = culprits;
    }
    let said =
        cause.spans.drain(..).map(|span| format!("{} says: {}", rehearsal.launcher, shorten(span.text.trim(), 200)));
    cause.evidence = [format!("in a rehearsal, {}", account(cluster, rehearsal))].into_iter().chain(said).collect();
    Some(cause)
}

fn from_stage(cluster: &Cluster, rehearsal: &Rehearsal) -> Finding {
    let least = first_lost(rehearsal).or(rehearsal.ranks.iter().min_by_key(|rank| rank.stage));
    let is_in_init =
        least.is_some_and(|rank| rank.stage == RankStage::Loaded || rank.importing.is_some() && rank.size.is_none());
    let code = match rehearsal.showing() {
        Showing::Stalled => Code::LaunchStalled,
        _ if is_in_init && first_lost(rehearsal).is_some() && !cluster.snapshot.job.is_pytorch() => Code::MpiInitFailed,
        _ if rehearsal.ranks.is_empty() && !cluster.plan.startup.logins.are_made => Code::SchedulerStepFailed,
        _ => Code::LaunchFailed,
    };
    let stages = group(rehearsal.ranks.iter().map(|rank| (place(cluster, rank), rank)));
    let stages = stages.into_iter().map(|(place, ranks)| {
        format!("{}: {} stood {place}", names(cluster, ranks.clone()), count(ranks.len(), "rank"))
    });
    let stuck =
        rehearsal.stuck.iter().map(|call| format!("{} gets no answer from {}", cluster.name(call.from), call.peer));
    let finding =
        Finding::new(Severity::Error, code, Headline::from("in a rehearsal, ").then(account(cluster, rehearsal)))
            .on(culprits(cluster, rehearsal))
            .seen_all(first_lost(rehearsal).and_then(|rank| ending(rank.trouble.as_ref()?)))
            .seen_all(examples(stages))
            .seen_all(examples(stuck))
            .seen_all(first_words(rehearsal));
    if code != Code::LaunchStalled {
        return finding
            .effect(SAME_FATE)
            .fix(Fix::advice("read what the launcher says above; it names what it did not accept"));
    }
    if !rehearsal.stuck.is_empty() {
        let advice =
            "have the job use a network that joins all hosts, or have the firewall let these connections through";
        return finding.effect("your job would hang in the same way").fix(Fix::advice(advice));
    }
    finding
        .seen(format!("it was ended after {:.0} s, when nothing had moved for some seconds", rehearsal.seconds))
        .effect("your job would probably hang in the same way, unless this cluster is only slow to start jobs")
        .fix(Fix::advice("start the job, and if it hangs, type `clustercheck why` while it still runs"))
        .into_unknown()
}

fn ending(trouble: &Trouble) -> Option<String> {
    match trouble {
        Trouble::WrongData => Some("a message arrived with other contents than were sent".to_owned()),
        Trouble::Signalled(signal) => Some(format!(
            "the rank was killed by {}",
            signal_hook::low_level::signal_name(*signal).unwrap_or("a signal")
        )),
        _ => None,
    }
}
