//! What the job asks Slurm for, against what Slurm would grant.

use crate::base::span::Span;
use crate::facts::{Probe, TestStep};
use crate::job::{ScriptFault, Severity};
use crate::launch::slurm;
use crate::rules::finding::{Finding, Fix, Purpose};
use crate::rules::{Cluster, Code, Rule};

pub const RULES: &[Rule] = &[
    Rule::one(&[Code::SchedulerRequestRefused], batch_refused),
    Rule::one(&[Code::SchedulerRequestRefused], more_nodes_than_requested),
    Rule::one(&[Code::SchedulerRequestRefused, Code::SchedulerStepFailed], step_refused)
        .needs(&[Probe::Scheduler])
        .explained_by(&[
            Code::HostfileOutsideAllocation,
            Code::MpiBadOption,
            Code::PlacementNoPmi,
            Code::PlacementTooFewSlots,
            Code::SchedulerSlurmdDown,
            Code::SchedulerSpoolFull,
            Code::SchedulerPmiBlocked,
            Code::SystemTmpUnusable,
        ]),
];

const SIGNS_OF_PLUGIN: [&str; 3] = ["plugin", "plug-in", "load pmix library"];
/// What srun says, in lower case, of a step that wants more than its job has.
const SIGNS_OF_SHORTAGE: [&str; 6] =
    ["more processors", "memory", "node configuration", "generic resource", "only allocated", "node count"];

pub fn ask_for_other_nodes() -> Fix {
    Fix::run(
        "ask for other nodes, or for less: fewer nodes, CPUs or GPUs, or less memory. This lists what each node has",
        "sinfo --format='%P %N %T %c %m %G %f %l'",
    )
}

fn batch_refused(cluster: &Cluster) -> Option<Finding> {
    let script = cluster.snapshot.job.script.as_ref()?;
    let refusal = script.faults.iter().find_map(|it| match &it.fault {
        ScriptFault::Refused(refusal) => Some(refusal),
        _ => None,
    })?;
    // Only the first line is Slurm's.
    let said = refusal.lines().next().unwrap_or_default();
    let look = match said {
        _ if said.contains("partition") => Some(Fix::run("see which partitions there are", "sinfo --summarize")),
        _ if said.contains("configuration") || said.contains("specification") => Some(ask_for_other_nodes()),
        _ => None,
    };
    let summary = match said.contains(slurm::UNAVAILABLE) {
        true => "Slurm cannot give this job the nodes that it asks for",
        false => "sbatch would refuse this job",
    };
    let finding = Finding::new(Severity::Error, Code::SchedulerRequestRefused, summary)
        .seen_all(format!("`sbatch --test-only` says: {refusal}").lines().map(str::to_owned))
        .effect("sbatch refuses the job, or the job waits in the queue and does not start")
        .fix(Fix::advice("correct the request, in the script's #SBATCH lines or on the command line"));
    // sbatch does not say which line it means, but its words often name the option.
    let directives = &script.batch.as_ref()?.directives;
    let is_named = |span: &&Span| {
        let option = span.text.chars().skip(span.column).take(span.length).collect::<String>();
        option.strip_prefix("--").is_some_and(|name| said.to_lowercase().contains(name))
    };
    let named = Vec::from_iter(directives.iter().filter(is_named).cloned());
    let tried = Vec::from_iter(directives.iter().filter(|span| !span.label.is_empty()).cloned());
    let blamed = [named, tried, directives.clone()].into_iter().find(|spans| !spans.is_empty());
    Some(finding.at(blamed.unwrap_or_default()).fixes(look).concerning(&script.path))
}

fn more_nodes_than_requested(cluster: &Cluster) -> Option<Finding> {
    let job = &cluster.snapshot.job;
    let requested = job.script.as_ref()?.batch.as_ref()?.most_nodes?;
    let asked = job.placement.fewest_hosts?.min(job.ranks.unwrap_or(u32::MAX));
    let summary = format!("srun is asked for {asked} nodes, but the job requests only {requested}");
    let finding = Finding::new(Severity::Error, Code::SchedulerRequestRefused, summary).effect("srun refuses to start");
    (asked > requested)
        .then(|| finding.fix(Fix::advice("give both the same `--nodes`, or leave it out of srun's line")))
}

fn step_refused(cluster: &Cluster) -> Option<Finding> {
    let (said, has_ended) = match cluster.snapshot.steps.test_step.as_ref()? {
        TestStep::Ran => return None,
        TestStep::Failed(said) => (said, true),
        TestStep::TimedOut(said) => (said, false),
    };
    if (0..cluster.snapshot.nodes.len()).any(|node| super::nodes::blame_in_test_step(cluster, node).is_some()) {
        return None;
    }
    let seen = said.iter().filter(|line| line.contains("error") || !has_ended).take(2).cloned();
    let says = |sign: &str| said.iter().any(|line| line.to_lowercase().contains(sign));
    Some(match has_ended {
        true if !says("launch failed") && SIGNS_OF_PLUGIN.into_iter().any(says) => {
            Finding::new(Severity::Error, Code::SchedulerStepFailed, "srun cannot load a plug-in that this step needs")
                .seen_all(seen)
                .effect("srun stops before it starts any rank")
                .fix(Fix::advice("send srun's message to the administrator, who can install or mend that plug-in"))
                .fixes(says("mpi/").then(|| {
                    Fix::run("or choose another value of --mpi", "srun --mpi=list").meant_to(Purpose::ChoosePmi)
                }))
        }
        true if !says("launch failed") => {
            let advice = match SIGNS_OF_SHORTAGE.into_iter().any(says) {
                true => "ask srun for no more than the job has, or ask for a larger allocation",
                false => "correct the option that srun complains of; if it names none, ask the administrator",
            };
            let summary = "srun cannot start this step in this allocation";
            Finding::new(Severity::Error, Code::SchedulerRequestRefused, summary)
                .seen_all(seen)
                .effect("srun stops before it starts any rank")
                .fix(Fix::advice(advice))
        }
        true => Finding::new(Severity::Error, Code::SchedulerStepFailed, "a step with the line's options fails")
            .seen_all(seen)
            .effect("srun cannot start the job")
            .fix(
                Fix::advice(
                    "ask the administrator to read slurmd's log; a plug-in for this --mpi may be broken on a node",
                )
                .meant_to(Purpose::ChoosePmi),
            ),
        false => Finding::unknown(Code::SchedulerStepFailed, "a step with the line's options did not end in time")
            .seen_all(seen)
            .effect("the job may wait for another step that holds its resources")
            .fix(Fix::run("see which steps are running", "squeue --steps --me")),
    })
}
