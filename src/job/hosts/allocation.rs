//! The hosts that a scheduler has given to this job.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::line::check_name;
use super::read::{LARGEST_FILE, Tally};
use super::{Host, HostList, MAX_HOSTS, MAX_SLOTS, Scheduler, Source, expand};
use crate::base::text;
use crate::base::text::{count, shorten};

type Environment = BTreeMap<String, String>;
type Reader = fn(&mut Tally, &str, &Environment) -> Result<()>;

/// The first variable that is set wins. Slurm leads, since its PBS wrappers set `PBS_NODEFILE` too.
const VARIABLES: [(&str, Scheduler, Reader); 8] = [
    ("SLURM_JOB_NODELIST_HET_GROUP_0", Scheduler::Slurm, slurm_groups),
    ("SLURM_JOB_NODELIST", Scheduler::Slurm, slurm),
    ("SLURM_NODELIST", Scheduler::Slurm, slurm),
    ("PBS_NODEFILE", Scheduler::Pbs, file_of_slots),
    ("LSB_MCPU_HOSTS", Scheduler::Lsf, names_and_counts),
    ("LSB_DJOB_HOSTFILE", Scheduler::Lsf, file_of_slots),
    ("LSB_HOSTS", Scheduler::Lsf, name_for_each_slot),
    ("PE_HOSTFILE", Scheduler::Sge, grid_engine),
];

impl HostList {
    pub fn allocation_variables() -> impl Iterator<Item = &'static str> {
        VARIABLES.into_iter().map(|(variable, ..)| variable)
    }

    /// The files in which a scheduler lists this job's hosts.
    pub fn allocation_files(environment: &Environment) -> impl Iterator<Item = &str> {
        ["PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "PE_HOSTFILE"].into_iter().filter_map(|name| value(environment, name))
    }

    /// The scheduler's allocation, if this environment is inside one.
    pub fn from_allocation(environment: &Environment) -> Result<Option<Self>> {
        for (variable, scheduler, read) in VARIABLES {
            let Some(value) = value(environment, variable) else { continue };
            let mut tally = Tally::default();
            let list =
                read(&mut tally, value, environment).and_then(|()| tally.into_list(Source::Allocation(scheduler)));
            return list.map(Some).with_context(|| format!("cannot read the allocation in {variable}"));
        }
        Ok(None)
    }
}

fn value<'a>(environment: &'a Environment, variable: &str) -> Option<&'a str> {
    environment.get(variable).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn add(tally: &mut Tally, name: &str, slots: Option<u32>) -> Result<()> {
    check_name(name, name).map_err(|bad| bad.in_words(name))?;
    tally.add(Host { slots, ..Host::named(name) })
}

fn slots(text: &str) -> Result<u32> {
    let slots = text.parse().ok().filter(|&slots| slots <= MAX_SLOTS);
    slots.with_context(|| format!("`{}` is not a count", shorten(text, 60)))
}

fn slurm(tally: &mut Tally, nodes: &str, environment: &Environment) -> Result<()> {
    slurm_group(tally, nodes, environment, "")
}

fn slurm_groups(tally: &mut Tally, _: &str, environment: &Environment) -> Result<()> {
    for suffix in (0..).map(|group| format!("_HET_GROUP_{group}")) {
        let Some(nodes) = value(environment, &format!("SLURM_JOB_NODELIST{suffix}")) else { break };
        slurm_group(tally, nodes, environment, &suffix)?;
    }
    Ok(())
}

fn slurm_group(tally: &mut Tally, nodes: &str, environment: &Environment, suffix: &str) -> Result<()> {
    let names = expand(nodes)?;
    // Inside a step the tasks cover only the step's nodes, while the CPUs still cover the job's.
    let mut counts = Vec::new();
    for variable in ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"].map(|name| format!("{name}{suffix}")) {
        let Some(list) = value(environment, &variable) else { continue };
        counts = repeated_counts(list).context(variable)?;
        if counts.len() == names.len() {
            break;
        }
    }
    let fits = counts.len() == names.len();
    names.iter().enumerate().try_for_each(|(index, name)| add(tally, name, fits.then(|| counts[index])))
}

/// `2(x3),1` as 2, 2, 2, 1.
fn repeated_counts(list: &str) -> Result<Vec<u32>> {
    let mut counts = Vec::new();
    for item in list.split(',') {
        let (each, times) = item.strip_suffix(')').and_then(|item| item.split_once("(x")).unwrap_or((item, "1"));
        let total = counts.len() + slots(times)? as usize;
        ensure!(total <= MAX_HOSTS, "more than the limit of {}", count(MAX_HOSTS, "host"));
        counts.resize(total, slots(each)?);
    }
    Ok(counts)
}

fn name_for_each_slot(tally: &mut Tally, names: &str, _: &Environment) -> Result<()> {
    names.split_whitespace().try_for_each(|name| add(tally, name, Some(1)))
}

fn file_of_slots(tally: &mut Tally, path: &str, environment: &Environment) -> Result<()> {
    name_for_each_slot(tally, &text::read(text::of_job(Path::new(path))?, LARGEST_FILE)?, environment)
}

/// `a 4 b 2`.
fn names_and_counts(tally: &mut Tally, pairs: &str, _: &Environment) -> Result<()> {
    let mut words = pairs.split_whitespace();
    while let Some(name) = words.next() {
        add_counted(tally, name, words.next())?;
    }
    Ok(())
}

/// Lines of `host slots queue processors`.
fn grid_engine(tally: &mut Tally, path: &str, _: &Environment) -> Result<()> {
    for mut words in text::read(text::of_job(Path::new(path))?, LARGEST_FILE)?.lines().map(str::split_whitespace) {
        if let Some(name) = words.next() {
            add_counted(tally, name, words.next())?;
        }
    }
    Ok(())
}

fn add_counted(tally: &mut Tally, name: &str, count: Option<&str>) -> Result<()> {
    let count = count.with_context(|| format!("`{}` has no count", shorten(name, 60)))?;
    add(tally, name, Some(slots(count)?))
}
