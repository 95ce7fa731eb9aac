//! From a layout to the file and the command that follow it, or to the reason why it does not fit.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use super::layout::Layout;
use super::recipe::{Launcher, Map, Place};
use super::{fit, verify};
use crate::agent::this_machine::ThisMachine;
use crate::base::text::shorten;
use crate::base::{output, text};
use crate::facts::Topology;
use crate::job::hosts::host_key;
use crate::job::{Job, PmiKind, Severity};
use crate::launch::rehearsal::launcher_word;
use crate::launch::{queries, spoken_pmi};
use crate::rules::finding::Finding;
use crate::rules::report::{SCHEMA_VERSION, Verdict};
use crate::rules::{Code, more_room};
use crate::survey::Survey;
use crate::tools::trial;
use crate::{rules, survey};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum For {
    #[default]
    Mpirun,
    Srun,
}

pub struct LayoutRequest<'a> {
    pub layout: &'a Layout,
    pub ranks: Option<u32>,
    pub threads: Option<u32>,
    pub starter: For,
    pub output: &'a Path,
    /// With its arguments.
    pub program: &'a [String],
    pub verify: bool,
}

#[derive(Serialize)]
pub struct Placed {
    pub schema_version: u32,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// None unless it is fit to run.
    pub command: Option<String>,
    pub verified: bool,
    pub hosts: Vec<PlacedHost>,
}

#[derive(Serialize)]
pub struct PlacedHost {
    pub name: String,
    pub ranks: Vec<u32>,
}

fn launcher(job: &Job, starter: For) -> Result<Launcher> {
    let For::Srun = starter else {
        let none = "a layout belongs to one MPI, and none that clustercheck models is on PATH; load yours, name it \
            with --mpi, or give --for srun";
        return job.flavor().map(Launcher::of).context(none);
    };
    let in_slurm = job.slurm_allocation().is_some();
    ensure!(in_slurm, "--for srun works only inside a Slurm allocation; run this under salloc or sbatch");
    let (Some(flavor), Some(pmi)) = (job.flavor(), queries::srun_pmi(job, &ThisMachine)) else {
        return Ok(Launcher::Srun(None));
    };
    let fitting = spoken_pmi(flavor).iter().copied().find(|kind| pmi.offered.contains(kind));
    ensure!(
        fitting.is_some() || pmi.has_own_library,
        "no --mpi of this srun fits {}; leave --for srun out",
        flavor.title()
    );
    // A site that has built its MPI for Slurm has also chosen the default for it.
    Ok(Launcher::Srun(fitting.filter(|_| !pmi.has_own_library || pmi.default.is_none_or(|it| it == PmiKind::None))))
}

pub fn place(request: &LayoutRequest, job: &Job, options: &survey::Options) -> Result<Placed> {
    let hosts = &job.hosts.hosts;
    let launcher = launcher(job, request.starter)?;
    let refused = |findings: Vec<Finding>| Placed {
        schema_version: SCHEMA_VERSION,
        verdict: Verdict::of(&findings),
        findings,
        command: None,
        verified: false,
        hosts: Vec::new(),
    };
    if !job.hosts.unreadable.is_empty() {
        return Ok(refused(rules::judge_host_list(job).into_iter().take(1).collect()));
    }
    let least = request.layout.least_hosts(request.ranks);
    if least > hosts.len() {
        let summary = format!("the layout needs {least} hosts, but the job has {}", hosts.len());
        let fix = more_room(job, &request.layout.counts(request.ranks, &vec![1; least])?, request.threads);
        return Ok(refused(vec![Finding::new(Severity::Error, Code::PlacementTooFewSlots, summary).fix(fix)]));
    }
    let mut counts = request.layout.counts(request.ranks, &vec![1; hosts.len()])?;
    let shares = job.shares();
    let share = |index: usize| shares.get(&host_key(&hosts[index].name)).copied();
    let allocated: Option<Vec<u32>> = (0..hosts.len()).map(|index| share(index)?.cpus).collect();
    let must_weigh = *request.layout == Layout::Cores && allocated.is_none();
    let mut topologies = vec![None; hosts.len()];
    if must_weigh || launcher.needs_topology(request.threads) {
        topologies = count_cores(job, options)?;
        let is_needed = |index: &usize| {
            (*request.layout == Layout::Cores || counts[*index] > 0) && (shares.is_empty() || share(*index).is_some())
        };
        let silent = (0..hosts.len()).filter(is_needed).filter(|&index| topologies[index].is_none());
        let silent: Vec<&String> = silent.map(|index| &hosts[index].name).collect();
        if !silent.is_empty() {
            let summary =
                format!("the cores of {} could not be counted", shorten(&crate::job::hosts::fold(&silent), 200));
            return Ok(refused(vec![
                Finding::unknown(Code::PlacementUnreached, summary).on(silent).fix(trial::preflight(job)),
            ]));
        }
    }
    if *request.layout == Layout::Cores {
        let real = || topologies.iter().map(|it| it.as_ref().map_or(1, Topology::usable_cores)).collect();
        counts = request.layout.counts(request.ranks, &allocated.unwrap_or_else(real))?;
    }
    let places = topologies.into_iter().enumerate().map(|(index, topology)| Place {
        host: hosts[index].clone(),
        share: share(index),
        topology,
        ranks: Vec::new(),
    });
    let map = Map::new(places.collect(), request.layout.hosts_of_ranks(&counts), request.threads);
    if let Some(refusal) = fit::refusal(job, &map, launcher) {
        return Ok(refused(vec![refusal]));
    }

    let path = text::operand(request.output.to_str().context("the name of the output file is not UTF-8")?);
    let recipe =
        map.recipe(launcher, &job.launcher().map_or("mpirun".to_owned(), |it| launcher_word(it, &ThisMachine)), &path)?;
    output::write(request.output, recipe.contents.as_bytes())?;
    let mut findings = if request.verify { verify::run(job, options, &map, &recipe)? } else { Vec::new() };
    let is_sound = findings.is_empty();
    findings.extend(fit::remarks(&map));
    Ok(Placed {
        command: is_sound.then(|| text::command_line(recipe.command.iter().chain(request.program))),
        verified: request.verify && is_sound,
        hosts: map.places.into_iter().map(|place| PlacedHost { name: place.host.name, ranks: place.ranks }).collect(),
        ..refused(findings)
    })
}

/// For each listed host.
fn count_cores(job: &Job, options: &survey::Options) -> Result<Vec<Option<Topology>>> {
    let mut survey = Survey::start(job.clone(), options)?;
    survey.count_cores();
    let mut topologies = vec![None; job.hosts.hosts.len()];
    for node in &survey.snapshot.nodes {
        node.listed.iter().for_each(|&entry| topologies[entry] = node.topology.seen().cloned());
    }
    Ok(topologies)
}
