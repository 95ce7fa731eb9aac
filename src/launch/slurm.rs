//! Asking Slurm about itself and its nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::System;
use super::slurm_nodes::{self, Among};
use super::version::release;
use crate::base::process::{Ending, Output};
use crate::base::text::{count, list, shorten};
use crate::facts::{NodeRecord, Observation, SlurmConfig, SlurmNode, TestStep};
use crate::job::hosts::fold;
use crate::job::{Environment, Job, PortRange};

const CONFIGURATIONS: [&str; 4] =
    ["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"];
/// srun's options that ask for resources or a PMI. The others may write files, or run the user's own commands.
const KEPT_IN_TEST_STEP: &str = "n ntasks N nodes c cpus-per-task w nodelist x exclude r relative m distribution C \
    constraint G gres O overcommit exact hint mpi het-group threads-per-core cpu-bind cpus-per-gpu";
const KEPT_IN_TEST_STEP_STARTS: [&str; 3] = ["ntasks-per-", "gpu", "mem"];

/// Slurm says this of a request that is too large, and also of one for a node that is drained or down.
pub const UNAVAILABLE: &str = "configuration is not available";

/// Without a configuration, Slurm's commands search DNS for one, slowly.
pub fn is_configured(environment: &Environment, system: &dyn System) -> bool {
    let Some(scontrol) = system.which("scontrol", None) else { return false };
    let beside = scontrol.ancestors().nth(2).map(|prefix| prefix.join("etc/slurm.conf"));
    environment.keys().any(|name| name.starts_with("SLURM_CONF"))
        || CONFIGURATIONS.map(Path::new).into_iter().chain(beside.as_deref()).any(|path| system.exists(path))
}

/// The names and values that `scontrol show config` prints.
pub fn parameters(said: &str) -> BTreeMap<&str, &str> {
    said.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.trim(), value.trim())).collect()
}

/// `output` is that of `scontrol show config`.
pub fn configuration(output: &Output) -> Observation<SlurmConfig> {
    let values = parameters(&output.stdout);
    let read = || {
        Some(SlurmConfig {
            release: release(values.get("SLURM_VERSION")?),
            slurmd_port: values.get("SlurmdPort")?.parse().ok()?,
            spool_directory: (*values.get("SlurmdSpoolDir")?).to_owned(),
            srun_ports: values.get("SrunPortRange").and_then(|it| it.parse().ok()).unwrap_or(PortRange::ANY),
            // A socket of the site's own is one that `munge` would not find.
            uses_munge: values.get("AuthType") == Some(&"auth/munge")
                && values.get("AuthInfo").is_none_or(|it| !it.contains('/')),
            connects_directly: values.get("PMIxDirectConn") != Some(&"no"),
            overrides_hardware: values.get("SlurmdParameters").is_some_and(|it| it.contains("config_overrides")),
            hides_jobs: values.get("PrivateData").is_some_and(|it| it.contains("jobs")),
        })
    };
    Observation::of(read(), &shorten(output.stderr.lines().last().unwrap_or("scontrol got no answer"), 200))
}

/// What Slurm said of a request, then lines for what may be the reason: nodes out of service, and what there is.
/// `wanted` are the nodes that the request names, if any.
pub fn explain_refusal(said: &str, wanted: &[&str], system: &dyn System) -> String {
    let is_about_size = [UNAVAILABLE, "generic resource", "Memory specification"].iter().any(|it| said.contains(it));
    let is_about_partition = said.contains("Invalid partition");
    let nodes = (is_about_size || is_about_partition).then(|| slurm_nodes::list(Among::All, system).ok());
    let nodes = nodes.flatten().unwrap_or_default();
    let offer = match is_about_partition {
        _ if nodes.is_empty() => String::new(),
        true => {
            let names = Vec::from_iter(BTreeSet::from_iter(nodes.iter().flat_map(|it| &it.record.partitions)));
            format!("\nthe cluster's partitions: {}", shorten(&list(&names), 200))
        }
        false => {
            let most = |of: fn(&NodeRecord) -> u64| nodes.iter().map(|it| of(&it.record)).max().unwrap_or(0) as usize;
            format!(
                "\nthe cluster has {}, each with at most {}, {} and {} MB of memory",
                count(nodes.len(), "node"),
                count(most(|it| it.cpus.into()), "CPU"),
                count(most(|it| it.gpus.into()), "whole GPU"),
                most(|it| it.memory_mib),
            )
        }
    };
    let mut by_state: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let is_wanted = |node: &SlurmNode| wanted.is_empty() || wanted.contains(&node.record.name.as_str());
    for node in nodes.into_iter().filter(|node| said.contains(UNAVAILABLE) && is_wanted(node)) {
        let name = node.record.name;
        node.out_of_service.into_iter().for_each(|state| by_state.entry(state).or_default().push(name.clone()));
    }
    let out = by_state
        .iter()
        .take(3)
        .map(|(state, names)| format!("\nSlurm starts no jobs on {}: {state}", shorten(&fold(names), 80)));
    shorten(said, 300) + &String::from_iter(out) + &offer
}

/// An empty one, which only this user can decode.
pub fn credential(uid: u32, system: &dyn System) -> Option<String> {
    let output = system.run(Path::new("munge"), &["--no-input", &format!("--restrict-uid={uid}")], &[]);
    output.succeeded().then_some(output.stdout)
}

/// Whether a step has the job's CPUs for each task. In the two releases between, it has one unless it is told.
pub fn srun_inherits_cpus_per_task(system: &dyn System) -> bool {
    let version = system.ask(Path::new("srun"), &["--version"]);
    !([22, 5, 0]..[23, 11, 0]).contains(&release(version.split_whitespace().last().unwrap_or_default()))
}

/// Whether srun is told which variables to pass on.
pub fn chooses_variables(job: &Job) -> bool {
    job.settings.get(super::starters::srun::EXPORT).is_some()
}

pub fn hands_out_gpus(system: &dyn System) -> bool {
    system.ask(Path::new("sinfo"), &["--noheader", "--all", "--format=%G"]).contains("gpu")
}

pub const TEST_STEP: &str = "clustercheck-test";

/// The names of the steps that the controller takes to be running, apart from the job's own shell or script.
pub fn running_steps(job: &Job, system: &dyn System) -> Vec<String> {
    let Some(id) = job.unstored.environment.get("SLURM_JOB_ID") else { return Vec::new() };
    let names = system.ask(Path::new("squeue"), &["--steps", "--noheader", "--format=%j", "--jobs", id]);
    names.lines().filter(|name| !["batch", "extern", "interactive"].contains(name)).map(str::to_owned).collect()
}

/// Starts `true` as the launch line would start its program.
pub fn try_step(job: &Job, system: &dyn System) -> TestStep {
    let is_kept = |option: &&str| {
        let name = option.strip_prefix("--").and_then(|it| it.split('=').next()).or(option.get(1..2)).unwrap_or("");
        KEPT_IN_TEST_STEP.split(' ').any(|it| it == name)
            || KEPT_IN_TEST_STEP_STARTS.iter().any(|it| name.starts_with(it))
    };
    let own = [&format!("--job-name={TEST_STEP}"), "--input=none", "--output=none", "--chdir=/", "/bin/true"];
    let options = job.unstored.starter_options.iter().map(String::as_str).filter(is_kept).chain(own);
    let environment =
        job.unstored.environment.iter().filter(|(name, _)| name.starts_with("SLURM_") || name.starts_with("SRUN_"));
    let environment = environment.map(|(name, value)| (name.as_str(), Some(value.as_str())));
    // A cure may have changed these.
    let settings = job.settings.values.iter().filter(|(name, _)| name.starts_with("SLURM_"));
    let environment = environment.chain(settings.map(|(name, it)| (name.as_str(), Some(it.value.as_str()))));
    let side_effects = SIDE_EFFECTS.map(|name| (name, None));
    let variables = Vec::from_iter(environment.chain(side_effects).chain([("SLURM_OVERLAP", Some("1"))]));
    let output = system.run(Path::new("srun"), &Vec::from_iter(options), &variables);
    let said = output.stderr.lines().take(20).map(|line| shorten(line, 200)).collect();
    match output.ending {
        // srun exits 0 if the tasks that did start have ended by then.
        Ending::Exited(0) if !output.stderr.contains("launch failed") => TestStep::Ran,
        Ending::Exited(_) => TestStep::Failed(said),
        _ => TestStep::TimedOut(said),
    }
}

/// The variables with which srun would write the job's files, or run its commands. No step of ours has them.
pub const SIDE_EFFECTS: [&str; 15] = [
    "SLURM_BCAST",
    "SLURM_EPILOG",
    "SLURM_EXCLUSIVE",
    "SLURM_LABELIO",
    "SLURM_PROLOG",
    "SLURM_SRUN_MULTI",
    "SLURM_STDERRMODE",
    "SLURM_STDINMODE",
    "SLURM_STDOUTMODE",
    "SLURM_TASK_EPILOG",
    "SLURM_TASK_PROLOG",
    "SLURM_UNBUFFEREDIO",
    "SRUN_ERROR",
    "SRUN_INPUT",
    "SRUN_OUTPUT",
];
