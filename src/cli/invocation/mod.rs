//! From what was typed, the environment and MPI's files to one checked job.

mod hosts;
mod outlook;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use self::hosts::{allocated_cpus, host_list, set_aside_edited_hostfile};
use self::outlook::Reviewed;
use super::partition;
use super::target::{Hosts, Work};
use crate::agent::this_machine::ThisMachine;
use crate::base::process::{environment, which};
use crate::base::text;
use crate::job::hosts::{HostList, Source};
use crate::job::rankfile::Rankfile;
use crate::job::{
    Allocation, ContainerUse, Doubt, Environment, Job, Placement, Premise, Refusal, ScriptFault, Unstored, Word,
};
use crate::launch::line::JobCommand;
use crate::launch::line::applications::Applications;
use crate::launch::line::options::{LaunchLine, OtherProgram};
use crate::launch::line::scripts::Found;
use crate::launch::shell::files::Use;
use crate::launch::{System, Within, batch, queries, shell, side_by_side};
use crate::rules::declared::library::standard_folders;
use crate::survey;
use crate::tools::why::choice;

const MAX_PORT_RANGES: usize = 16;

pub struct Invocation {
    pub job: Job,
    pub options: survey::Options,
    /// Each `programs.yaml` that was left out has its mistake here.
    pub unread_programs: Vec<String>,
    /// The files that it was read from or names, which no output may replace.
    pub inputs: Vec<PathBuf>,
    /// The hostfile of a running job, if it has changed since the start. The job's hosts are then not taken from it.
    pub edited_hostfile: Option<String>,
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
        let applications = if work.command.is_empty() {
            Applications::default()
        } else {
            Applications::load(&standard_folders(), &ThisMachine)
        };
        let (mut all, mut follows_background): (Vec<Self>, bool) = Default::default();
        for found in found.launches(&applications, &ThisMachine) {
            let is_in_background = found.is_in_background;
            let next = Self::of(found, &here, &applications, typed, work, options.clone())?;
            let is_beside =
                std::mem::replace(&mut follows_background, is_in_background) && side_by_side::is_part(&next.job);
            match all.last_mut().filter(|last| is_beside && side_by_side::is_part(&last.job)) {
                Some(last) => {
                    side_by_side::join(&mut last.job, next.job);
                    last.inputs.extend(next.inputs);
                }
                None => all.push(next),
            }
        }
        Ok(all)
    }

    fn of(
        mut found: Found,
        here: &str,
        applications: &Applications,
        typed: &Hosts,
        work: &Work,
        options: survey::Options,
    ) -> Result<Self> {
        if !found.place.has_shape() {
            let what = "the directory that the job starts in is known only when the script runs";
            found.doubts.extend([Premise::Line, Premise::Files].map(|about| Doubt::new(about, what, found.span())));
            found.directory = here.to_owned();
        }
        let moved = Some(found.directory.clone()).filter(|it| it != here).unwrap_or_default();
        let system = Within { system: &ThisMachine, directory: &moved, environment: found.environment.clone() };
        let mut launch = JobCommand::read(&mut found, typed.mpi.as_deref(), &system)?;
        let allocated = HostList::from_allocation(&found.environment)?;
        if launch.is_srun() && allocated.is_none() && found.request.is_none() && !work.is_running {
            found.request = Some(batch::request_of_srun(&launch.line.options, &system));
            found.submitted_from.clone_from(&found.directory);
        }
        let (mut doubts, environment) = (launch.doubts(&found), &found.environment);
        allow_for_earlier_commands(&mut launch, &found, &mut doubts);
        settle_hostfile(&mut launch, &found, &moved, &mut doubts);
        let edited_hostfile = work.launcher.as_ref().and_then(|it| set_aside_edited_hostfile(&mut launch, it));
        // Each of these sruns names only its own host, and the job is on all of the allocation's.
        launch.line.hosts.take_if(|_| work.launcher.as_ref().is_some_and(choice::is_one_of_several_sruns));

        let line = &launch.line;
        let mut placement = placement(&launch, work, environment, &moved, &system)?;
        let own_job = allocated.as_ref().filter(|_| typed.has_own_job);
        let chosen = typed
            .partition
            .as_deref()
            .map(|names| partition::choose(names, own_job, !work.command.is_empty()))
            .transpose()?;
        let of_partition = chosen.as_ref().map(|it| it.hosts.clone());
        let (out_of_service, partition) = chosen.map(|it| (it.out_of_service, it.partition)).unzip();
        let mut hosts = host_list(typed, of_partition, &launch, allocated.as_ref(), &mut placement, &mut doubts)?;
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
                Premise::Line if is_stand_in && found.request.is_none() && !line.unsettled.is_empty() => Premise::Hosts,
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
        // Before submission, another directory stands in for one that the script makes.
        let folders = [&found.directory].into_iter().filter(|_| found.request.is_none()).chain(&line.working_directory);
        let folders = folders.filter(|folder| found.changer_of(folder).is_some() || !start.join(folder).exists());
        let data = paths.iter().chain(image).chain(folders).map(|it| (it, Use::Data));
        doubts.extend(programs.map(|it| (it, Use::Program)).chain(data).find_map(|(file, kind)| {
            let span = found.maker_of(file, kind, &ThisMachine)?;
            Some(Doubt::new(
                Premise::Files,
                format!("an earlier command may make or change {}", text::shorten(file, 80)),
                span.clone(),
            ))
        }));
        let reviewed = Reviewed {
            launch: &launch,
            found: &found,
            placement: &placement,
            allocated_hosts: allocation
                .as_ref()
                .map(|_| hosts.hosts.len() as u32)
                .filter(|_| typed.hostfile.is_none() && typed.list.is_none()),
            has_named_hosts: allocation.is_none() && !is_stand_in,
            system: &system,
        };
        let outlook = reviewed.outlook(applications, &doubts);

        let words = Word::texts(&[&found.words[..], &line.program].concat());
        let named = typed.reach.agent.iter().chain(&paths).chain(&context.program).map(String::as_str);
        let named = named.chain(HostList::allocation_files(environment));
        let of_app_file = line.options.iter().flat_map(|(_, values)| values);
        let mut inputs = files_named(work.command.iter().chain(&words).chain(of_app_file), named, &working_directory);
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
                starts_next: work.starts_next,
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
            outlook,
            out_of_service: out_of_service.unwrap_or_default(),
            partition,
            ranks,
            placement,
            working_directory: working_directory.to_string_lossy().into_owned(),
            paths,
            ports: work.ports.clone(),
        };
        let options = survey::Options { known_python: launch.python, ..options };
        Ok(Self { job, options, unread_programs: applications.unread.clone(), inputs, edited_hostfile })
    }
}

/// Finds a script's hostfile from our own directory. One that the script may write is not read.
fn settle_hostfile(launch: &mut JobCommand, found: &Found, directory: &str, doubts: &mut Vec<Doubt>) {
    let is_batch = found.script.as_ref().is_some_and(|script| script.batch.is_some());
    // A batch job runs on the nodes that it is given, so none is logged in to now.
    launch.line.hosts.take_if(|_| is_batch);
    let Some(name) = launch.line.hostfile.take_if(|_| found.script.is_some()) else { return };
    if is_batch {
        launch.refusal = launch.refusal.take().or(found.lacks(&name, &ThisMachine).then_some(Refusal::NoFile(name)));
        return;
    }
    // The kernel cannot follow `..` out of a folder that the script has yet to make.
    let is_there = directory.is_empty() || Path::new(directory).exists();
    let path = if is_there { Path::new(directory).join(&name) } else { shell::locate(directory, &name).into() };
    let is_lost = doubts.iter().any(|doubt| doubt.about == Premise::Files) && !name.starts_with('/');
    match found.changer_of(&name).or(found.maker_of(&name, Use::Data, &ThisMachine).filter(|_| !path.exists())) {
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
        && found.script.is_some()
        && !found.lacks(path, &ThisMachine)
    {
        launch.refusal = None;
    }
    if let Some((name, span)) = launch.rankfile().and_then(|(name, _)| Some((name, found.changer_of(name)?))) {
        doubts.push(Doubt::new(Premise::Line, format!("the script may write {name}"), span.clone()));
    }
    if let Some(span) =
        launch.absent_launcher.as_ref().and_then(|name| found.maker_of(name, Use::Program, &ThisMachine))
    {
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

fn placement(
    launch: &JobCommand,
    work: &Work,
    environment: &Environment,
    directory: &str,
    system: &dyn System,
) -> Result<Placement> {
    let mut placement = launch.placement(environment, system);
    let named = launch.rankfile().filter(|_| work.rankfile.is_none());
    let on_line = named.map(|(path, _)| Path::new(directory).join(path));
    let rankfile = work.rankfile.as_deref().or(on_line.as_deref().map(text::of_job).transpose()?);
    placement.rankfile = rankfile.map(Rankfile::read).transpose()?;
    placement.rankfile_option = named.map(|(_, option)| option);
    placement.allocated_cpus = allocated_cpus(environment)?;
    Ok(placement)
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
