//! From what was typed, the environment and MPI's files to one checked job.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::target::{Hosts, Work};
use crate::agent::machine::hostname;
use crate::agent::this_machine::ThisMachine;
use crate::base::process::which;
use crate::base::text::shorten;
use crate::job::hosts::{HostList, Source, fold};
use crate::job::rankfile::Rankfile;
use crate::job::{Allocation, HostsGiven, Job, Placement};
use crate::launch::line::options::{LaunchLine, OtherProgram};
use crate::launch::line::{Environment, JobCommand, command};
use crate::launch::queries;
use crate::survey;

const MAX_PORT_RANGES: usize = 16;

pub struct Invocation {
    pub job: Job,
    pub options: survey::Options,
    /// The files that it was read from or names, which no output may replace.
    pub inputs: Vec<PathBuf>,
}

pub fn environment() -> Environment {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

impl Invocation {
    pub fn new(typed: &Hosts, work: &Work) -> Result<Self> {
        ensure!(work.ports.len() <= MAX_PORT_RANGES, "--ports takes at most {MAX_PORT_RANGES} ports or ranges");
        let (options, mut environment) = (typed.reach.options(Instant::now()), environment());
        let launch = JobCommand::read(&work.command, typed.mpi.as_deref(), &mut environment, &ThisMachine)?;
        let line = &launch.line;
        let allocated = HostList::from_allocation(&environment)?;
        let mut placement = placement(&launch, work, &environment)?;
        let mut hosts = host_list(typed, &launch, allocated.as_ref(), &mut placement)?;
        let allocation = allocated.and_then(|list| match list.source {
            Source::Allocation(scheduler) => {
                let launcher = launch.mpi.as_ref().and_then(|mpi| mpi.launcher.as_ref());
                let support = launcher.and_then(|it| queries::scheduler_support(it, scheduler, &ThisMachine));
                Some(Allocation { scheduler, hosts: list.hosts, support: support.unwrap_or_default() })
            }
            _ => None,
        });
        if allocation.is_none() {
            hosts.hosts.truncate(launch.hosts_used(&hosts, &placement));
        }
        let ranks = work.ranks.or(line.ranks);
        let is_placed = ranks.is_some() || placement.starter.is_some() || placement.rankfile.is_some();
        let exported = environment.get("OMP_NUM_THREADS").filter(|_| is_placed).map(String::as_str);
        let logs_in = allocation.is_none() && hosts.source != Source::ThisMachine;
        placement.threads = placement.threads.or(work.threads).or(launch.threads(exported, logs_in));

        let here = std::env::current_dir().context("cannot tell the working directory")?;
        let working_directory = line.working_directory.as_ref().map_or(here.clone(), |path| here.join(path));
        let mut seen = HashSet::new();
        let paths: Vec<String> = work
            .paths
            .iter()
            .chain(command::script(&line.program))
            .filter(|path| seen.insert(*path))
            .cloned()
            .collect();

        let named = typed.reach.agent.iter().chain(&paths).map(String::as_str);
        let named = named.chain(HostList::allocation_files(&environment));
        let mut inputs = files_named(&work.command, named, &working_directory);
        inputs.extend(typed.hostfile.clone().into_iter().chain(hosts.path().map(PathBuf::from)));
        inputs.extend(placement.rankfile.as_ref().map(|file| PathBuf::from(&file.path)));
        inputs.extend(line.program.first().and_then(|name| which(name)));

        let job = Job {
            lacks_hosts: hosts.source == Source::ThisMachine,
            hosts,
            allocation,
            program: line.program.first().cloned(),
            other_programs: line.other_programs.iter().map(|other| locate(other, line, &here)).collect(),
            sends_program: launch.sends_program(),
            sends_files: launch.sends_files(),
            demands_directory: launch.demands_directory(),
            starter_options: launch.starter_options(),
            unknown_launcher: launch.unknown_launcher,
            refusal: launch.refusal,
            mpi: launch.mpi,
            settings: launch.settings,
            ranks,
            placement,
            working_directory: working_directory.to_string_lossy().into_owned(),
            paths,
            ports: work.ports.clone(),
        };
        Ok(Self { job, options, inputs })
    }
}

/// The name under which another program of the line is found from the first one's directory.
fn locate(other: &OtherProgram, line: &LaunchLine, here: &Path) -> String {
    if other.working_directory == line.working_directory || !other.name.contains('/') {
        return other.name.clone();
    }
    let path = here.join(other.working_directory.as_deref().unwrap_or(".")).join(&other.name);
    path.components().collect::<PathBuf>().to_string_lossy().into_owned()
}

fn placement(launch: &JobCommand, work: &Work, environment: &Environment) -> Result<Placement> {
    let mut placement = launch.placement(environment);
    let named = launch.rankfile().filter(|_| work.rankfile.is_none());
    let rankfile = work.rankfile.as_deref().or(named.map(|(path, _)| Path::new(path)));
    placement.rankfile = rankfile.map(Rankfile::read).transpose()?;
    placement.rankfile_option = named.map(|(_, option)| option);
    placement.allocated_cpus = allocated_cpus(environment)?;
    Ok(placement)
}

/// Under Slurm, the job's CPUs on each of its hosts, which may be more than its tasks.
fn allocated_cpus(environment: &Environment) -> Result<Vec<u32>> {
    let mut without_tasks = environment.clone();
    without_tasks.retain(|name, _| name.starts_with("SLURM_") && !name.starts_with("SLURM_TASKS_PER_NODE"));
    let hosts = HostList::from_allocation(&without_tasks)?.map(|list| list.hosts).unwrap_or_default();
    Ok(hosts.iter().map(|host| host.slots).collect::<Option<_>>().unwrap_or_default())
}

/// The hosts that were typed, or else the launch line's, the allocation's, a default hostfile's or the rankfile's.
fn host_list(
    typed: &Hosts,
    launch: &JobCommand,
    allocated: Option<&HostList>,
    placement: &mut Placement,
) -> Result<HostList> {
    let own = match (&typed.hostfile, &typed.list) {
        (Some(path), _) if !path.exists() && looks_like_hosts(path) => {
            bail!("there is no file `{}`; to name the hosts themselves, put -H before them", path.display())
        }
        (Some(path), _) => Some(HostList::read(path)?),
        (None, list) => list.as_deref().map(HostList::from_argument).transpose()?,
    };
    let on_line = match (&launch.line.hosts, &launch.line.hostfile) {
        (Some(list), _) => Some(HostList::from_argument(list)?),
        (None, path) => path.as_ref().map(|path| HostList::read(path.as_ref())).transpose()?,
    };
    if let (Some(own), Some(on_line)) = (&own, &on_line) {
        let [ours, theirs] = [own, on_line].map(|list| fold(list.hosts.iter().map(|host| &host.name)));
        ensure!(
            ours == theirs,
            "the launch line's hosts are {}, not {}; a launcher follows its own line, so leave the others out",
            shorten(&theirs, 100),
            shorten(&ours, 100)
        );
    }
    if let Some(list) = on_line.or(own).or_else(|| allocated.cloned()) {
        return Ok(list);
    }
    if let Some(path) = launch.default_hostfile() {
        placement.hosts_given = HostsGiven::Hostfile;
        return HostList::read(path.as_ref()).context("cannot take the hosts from the launcher's default hostfile");
    }
    let Some(list) = placement.rankfile.as_ref().and_then(Rankfile::host_list) else {
        return Ok(HostList::this_machine(&hostname()));
    };
    placement.hosts_given = HostsGiven::Rankfile;
    HostList::from_argument(&list).context("cannot take the hosts from the rankfile")
}

fn looks_like_hosts(path: &Path) -> bool {
    let word = path.to_string_lossy();
    word.contains([',', '[']) || (!word.contains('/') && word.ends_with(|c: char| c.is_ascii_digit()))
}

/// Any word of a command may be a file, and so may what follows its `=`; either here or where the ranks start.
fn files_named<'a>(
    command: &'a [String],
    others: impl Iterator<Item = &'a str>,
    working_directory: &Path,
) -> Vec<PathBuf> {
    let values = command.iter().filter_map(|word| Some(word.split_once('=')?.1));
    let names = command.iter().map(String::as_str).chain(values).chain(others);
    names.flat_map(|name| [PathBuf::from(name), working_directory.join(name)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_that_a_launch_line_may_name_is_an_input() {
        let command = ["mpirun", "--app", "appfile", "./solver", "--mesh=wing.msh"].map(String::from);
        let inputs = files_named(&command, ["agent"].into_iter(), Path::new("/run"));
        for path in ["appfile", "wing.msh", "/run/wing.msh", "/run/solver", "agent"] {
            assert!(inputs.contains(&PathBuf::from(path)), "{path}");
        }
    }

    #[test]
    fn every_schedulers_file_is_an_input() {
        let variables = [("PBS_NODEFILE", "a"), ("LSB_DJOB_HOSTFILE", "b"), ("PE_HOSTFILE", "c"), ("LSB_HOSTS", "d")];
        let environment = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        assert_eq!(Vec::from_iter(HostList::allocation_files(&environment)), ["a", "b", "c"]);
    }
}
