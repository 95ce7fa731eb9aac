//! From what was typed, the environment and MPI's files to one checked job.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::target::{Hosts, Work};
use crate::agent::machine::hostname;
use crate::agent::this_machine::ThisMachine;
use crate::base::process::{environment, which};
use crate::base::text::{self, shorten};
use crate::job::hosts::{HostList, Source, fold};
use crate::job::rankfile::Rankfile;
use crate::job::{
    Allocation, ContainerUse, Doubt, Environment, HostsGiven, Job, Placement, Premise, Refusal, ScriptFault, Unstored,
};
use crate::launch::line::JobCommand;
use crate::launch::line::options::{LaunchLine, OtherProgram};
use crate::launch::line::scripts::Found;
use crate::launch::shell::is_known;
use crate::launch::{Within, queries, slurm};
use crate::survey;

const MAX_PORT_RANGES: usize = 16;

pub struct Invocation {
    pub job: Job,
    pub options: survey::Options,
    /// The files that it was read from or names, which no output may replace.
    pub inputs: Vec<PathBuf>,
}

impl Invocation {
    /// For a command that takes one launch.
    pub fn new(typed: &Hosts, work: &Work) -> Result<Self> {
        let mut all = Self::all(typed, work)?;
        ensure!(all.len() == 1, "this script has {} different launch lines; after `--`, give one of them", all.len());
        Ok(all.remove(0))
    }

    /// One for each launch line of a script, or else just one.
    pub fn all(typed: &Hosts, work: &Work) -> Result<Vec<Self>> {
        ensure!(work.ports.len() <= MAX_PORT_RANGES, "--ports takes at most {MAX_PORT_RANGES} ports or ranges");
        let options = typed.reach.options(Instant::now());
        let here = std::env::current_dir().context("cannot tell the working directory")?.to_string_lossy().into_owned();
        let mut found = Found::typed(&work.command, environment(), here.clone());
        found.trusts_launcher = work.trusts_launcher;
        let launches = found.launches(&ThisMachine);
        launches.into_iter().map(|found| Self::of(found, &here, typed, work, options.clone())).collect()
    }

    fn of(mut found: Found, here: &str, typed: &Hosts, work: &Work, options: survey::Options) -> Result<Self> {
        if !is_known(&found.directory) {
            let span = found.script.as_ref().and_then(|script| script.launch_line.clone());
            let what = "the directory that the job starts in is known only when the script runs";
            found.doubts.extend([Premise::Line, Premise::Files].map(|about| Doubt::new(about, what, span.clone())));
            found.directory = here.to_owned();
        }
        let moved = Some(found.directory.clone()).filter(|it| it != here).unwrap_or_default();
        let system = Within { system: &ThisMachine, directory: &moved, environment: found.environment.clone() };
        let mut launch = JobCommand::read(&mut found, typed.mpi.as_deref(), &system)?;
        let (mut doubts, environment) = (launch.doubts(&found), &found.environment);
        allow_for_earlier_commands(&mut launch, &found, &mut doubts);
        settle_hostfile(&mut launch, &found, &moved, &mut doubts);

        let line = &launch.line;
        let allocated = HostList::from_allocation(environment)?;
        let mut placement = placement(&launch, work, environment, &moved)?;
        let partition = typed.partition.as_deref().map(|name| slurm::partition(name, &ThisMachine)).transpose()?;
        let (partition, out_of_service) = partition.unzip();
        let mut hosts = host_list(typed, partition, &launch, allocated.as_ref(), &mut placement, &mut doubts)?;
        // A running step may be on any host, since other steps may have held the first ones.
        if matches!(hosts.source, Source::Allocation(_)) && !work.is_running {
            match launch.hosts_in(&hosts.hosts, &placement, environment) {
                Some(used) => hosts.hosts = used,
                None => doubts.push(Doubt::new(Premise::Reached, "Slurm chooses which hosts the step runs on", None)),
            }
        }
        let is_stand_in = hosts.source == Source::ThisMachine;
        for doubt in &mut doubts {
            doubt.about = match doubt.about {
                Premise::Hosts if !is_stand_in => Premise::Ranks,
                Premise::Line if is_stand_in && !line.unsettled.is_empty() => Premise::Hosts,
                about => about,
            };
        }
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
        let is_placed = ranks.is_some() || launch.launched_by.has_line() || placement.rankfile.is_some();
        let exported = environment.get("OMP_NUM_THREADS").filter(|_| is_placed).map(String::as_str);
        let logs_in = allocation.is_none() && !is_stand_in;
        placement.threads = placement.threads.or(work.threads).or(launch.threads(exported, logs_in));

        let start = Path::new(&found.directory);
        let working_directory = line.working_directory.as_ref().map_or(start.to_owned(), |path| start.join(path));
        let mut seen = HashSet::new();
        let context = &launch.context;
        let paths: Vec<String> =
            work.paths.iter().chain(&context.files).filter(|path| seen.insert(*path)).cloned().collect();
        let image =
            if let Some(ContainerUse::Image { image, .. }) = &context.rank.container { Some(image) } else { None };
        let others = line.other_programs.iter().map(|other| &other.name);
        let programs = context.program.iter().chain(&context.rank.wrappers).chain(others).filter(|_| image.is_none());
        let folders = [&found.directory].into_iter().chain(&line.working_directory);
        let folders = folders.filter(|folder| found.is_named_earlier(folder) || !start.join(folder).exists());
        let maker = programs.chain(&paths).chain(image).chain(folders).find_map(|file| found.maker_of(file));
        doubts.extend(
            maker.map(|span| Doubt::new(Premise::Files, "an earlier command may make the job's files", span.clone())),
        );

        let named = typed.reach.agent.iter().chain(&paths).chain(&context.program).map(String::as_str);
        let named = named.chain(HostList::allocation_files(environment));
        let of_app_file = line.options.iter().flat_map(|(_, values)| values).chain(&line.program);
        let mut inputs =
            files_named(work.command.iter().chain(&found.words).chain(of_app_file), named, &working_directory);
        inputs.extend(typed.hostfile.clone().into_iter().chain(hosts.path().map(PathBuf::from)));
        inputs.extend(placement.rankfile.as_ref().map(|file| PathBuf::from(&file.path)));
        inputs.extend(context.program.as_ref().and_then(|name| which(name)));

        let mut script = found.script;
        if let Some((script, name)) = script.as_mut().zip(launch.absent_launcher.clone()) {
            script.add_faults(&script.path.clone(), [ScriptFault::NoLauncher(name)]);
        }
        let job = Job {
            lacks_hosts: is_stand_in && !launch.stays_here(),
            hosts,
            allocation,
            other_programs: line.other_programs.iter().map(|other| locate(other, line, start)).collect(),
            sends_program: launch.sends_program(),
            sends_files: launch.sends_files(),
            demands_directory: launch.demands_directory(),
            unstored: Unstored {
                measures_rdma: false,
                is_running: work.is_running,
                starter_options: launch.starter_options(),
                environment: found.environment,
                command: launch.context.command,
                line: launch.typed,
                is_guarded: found.is_guarded,
            },
            program: launch.context.program,
            rank: launch.context.rank,
            launched_by: launch.launched_by,
            refusal: launch.refusal,
            mpi: launch.mpi,
            settings: launch.settings,
            script,
            doubts,
            out_of_service: out_of_service.unwrap_or_default(),
            ranks,
            placement,
            working_directory: working_directory.to_string_lossy().into_owned(),
            paths,
            ports: work.ports.clone(),
        };
        Ok(Self { job, options, inputs })
    }
}

/// Finds a script's hostfile from our own directory. One that the script may write is not read.
fn settle_hostfile(launch: &mut JobCommand, found: &Found, directory: &str, doubts: &mut Vec<Doubt>) {
    let Some(name) = launch.line.hostfile.take_if(|_| found.script.is_some()) else { return };
    let path = Path::new(directory).join(&name);
    let is_lost = doubts.iter().any(|doubt| doubt.about == Premise::Files) && !name.starts_with('/');
    match found.maker_of(&name).filter(|_| !path.exists() || found.is_named_earlier(&name)) {
        Some(span) => doubts.push(Doubt::new(Premise::Hosts, format!("the script may write {name}"), span.clone())),
        None if is_lost => doubts.push(Doubt::new(Premise::Hosts, format!("it is not known where {name} is"), None)),
        None if path.exists() => launch.line.hostfile = Some(path.to_string_lossy().into_owned()),
        None => {
            launch.refusal.get_or_insert(Refusal::NoFile(path.to_string_lossy().into_owned()));
            doubts.push(Doubt::new(Premise::Hosts, format!("there is no {name} to name the hosts"), None));
        }
    }
}

/// Takes back what was said of a missing launcher, file or folder that the script may make before it launches.
fn allow_for_earlier_commands(launch: &mut JobCommand, found: &Found, doubts: &mut Vec<Doubt>) {
    if let Some(Refusal::NoFile(path) | Refusal::NoOutputFolder(path)) = &launch.refusal
        && found.maker_of(path).is_some()
    {
        launch.refusal = None;
    }
    if let Some((name, _)) = launch.rankfile().filter(|(name, _)| found.is_named_earlier(name)) {
        doubts.push(Doubt::new(Premise::Line, format!("the script may write {name}"), found.maker_of(name).cloned()));
    }
    if let Some(span) = launch.absent_launcher.as_ref().and_then(|name| found.maker_of(name)) {
        doubts.push(Doubt::new(Premise::Environment, "an earlier command may install the launcher", span.clone()));
        launch.absent_launcher = None;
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

fn placement(launch: &JobCommand, work: &Work, environment: &Environment, directory: &str) -> Result<Placement> {
    let mut placement = launch.placement(environment);
    let named = launch.rankfile().filter(|_| work.rankfile.is_none());
    let on_line = named.map(|(path, _)| Path::new(directory).join(path));
    let rankfile = work.rankfile.as_deref().or(on_line.as_deref().map(text::of_job).transpose()?);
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
    partition: Option<HostList>,
    launch: &JobCommand,
    allocated: Option<&HostList>,
    placement: &mut Placement,
    doubts: &mut Vec<Doubt>,
) -> Result<HostList> {
    let own = match (&typed.hostfile, &typed.list) {
        (Some(path), _) if !path.exists() && looks_like_hosts(path) => {
            bail!("there is no file `{}`; to name the hosts themselves, put -H before them", path.display())
        }
        (Some(path), _) => Some(HostList::read(path)?),
        (None, list) => list.as_deref().map(HostList::from_argument).transpose()?.or(partition),
    };
    let on_line = match (&launch.line.hosts, &launch.line.hostfile) {
        (Some(list), _) => Some(HostList::from_argument(list)?),
        (None, path) => path.as_ref().map(|path| HostList::read(text::of_job(path.as_ref())?)).transpose()?,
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
    if let Some(list) = on_line.or(own).or_else(|| allocated.filter(|_| !launch.stays_here()).cloned()) {
        return Ok(list);
    }
    if let Some(path) = launch.default_hostfile() {
        if let Err(why) = text::of_job(path.as_ref()) {
            doubts.push(Doubt::new(Premise::Hosts, why.to_string(), None));
            return Ok(HostList::this_machine(&hostname()));
        }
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
    command: impl Iterator<Item = &'a String> + Clone,
    others: impl Iterator<Item = &'a str>,
    working_directory: &Path,
) -> Vec<PathBuf> {
    let values = command.clone().filter_map(|word| Some(word.split_once('=')?.1));
    let names = command.map(String::as_str).chain(values).chain(others);
    names.flat_map(|name| [PathBuf::from(name), working_directory.join(name)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_that_a_launch_line_may_name_is_an_input() {
        let command = ["mpirun", "--app", "appfile", "./solver", "--mesh=wing.msh"].map(String::from);
        let inputs = files_named(command.iter(), ["agent"].into_iter(), Path::new("/run"));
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
