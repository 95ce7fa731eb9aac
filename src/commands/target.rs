//! The options that say which hosts and which job, and how to reach them. Every command that uses hosts takes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::agent::machine::hostname;
use crate::declared::yaml::FromText;
use crate::hosts::{HostList, Source};
use crate::mpi::launch_line::{self, LaunchLine, Syntax};
use crate::mpi::{Family, Flavor, Installation, Origin};
use crate::placement::rankfile::Rankfile;
use crate::placement::request;
use crate::snapshot::{Allocation, Areas, HostsGiven, Job, PortRange, Via};
use crate::survey::{self, installation};
use crate::transport::Limits;

const DEFAULT_FANOUT: u16 = 64;
const DEFAULT_SAMPLE_ABOVE: u16 = 200;
/// The plan of all pairs grows with the square of this.
const MOST_FOR_ALL_PAIRS: i64 = 2000;
const MOST_PORT_RANGES: usize = 16;

#[derive(clap::Args, Clone, Default)]
pub struct Hosts {
    /// A hostfile in any launcher's dialect, or `-` for stdin [default: the allocation, or else this machine]
    pub hostfile: Option<PathBuf>,

    /// The hosts themselves, such as `a:4,b` or `node[01-16]`
    #[arg(short = 'H', long = "hosts", value_name = "LIST", conflicts_with = "hostfile")]
    pub list: Option<String>,

    /// Judge for this MPI, or for this mpirun [default: the mpirun on PATH]
    ///
    /// One of openmpi-4, openmpi-5, mpich-ch3, mpich-ucx, mpich-ofi, intel-2018 and intel; or a launcher such as
    /// mpirun.mpich or /opt/mpi/bin/mpiexec.
    #[arg(long, value_name = "MPI")]
    pub mpi: Option<String>,

    #[command(flatten)]
    pub reach: Reach,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Reaching the hosts")]
pub struct Reach {
    /// How to start the agents [default: srun inside a Slurm allocation, or else ssh]
    #[arg(long, value_enum)]
    pub via: Option<Via>,

    /// How many hosts to work on at once [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub fanout: Option<u16>,

    /// Wait this long for each login [default: a few seconds past the other hosts]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub login_timeout: Option<Duration>,

    /// Stop after this long, and report what is known
    #[arg(long, short = 't', value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,

    /// Run this installed clustercheck on the hosts, instead of sending a copy
    #[arg(long, value_name = "PATH")]
    pub agent: Option<String>,

    /// Try every node-to-node login of the launcher's spawn tree, even those that are set up alike
    #[arg(long)]
    pub all_logins: bool,

    /// With more hosts than this, test each against a sample of the others [default: 200]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=MOST_FOR_ALL_PAIRS))]
    pub sample_above: Option<u16>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "The job")]
pub struct Work {
    /// Check that this many ranks fit
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub ranks: Option<u32>,

    /// The threads of each rank [default: OMP_NUM_THREADS, if the ranks would get it]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 16))]
    pub threads: Option<u32>,

    /// Check this Open MPI rankfile
    #[arg(long, value_name = "FILE")]
    pub rankfile: Option<PathBuf>,

    /// A file or directory that every host needs; may be repeated
    #[arg(long = "path", value_name = "PATH")]
    pub paths: Vec<String>,

    /// Test these ports instead of those that MPI would use, such as `5000,20000-20199`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub ports: Vec<PortRange>,

    /// The program, or a whole mpirun line; it is read, and not run
    #[arg(last = true, value_name = "PROGRAM")]
    pub command: Vec<String>,
}

/// What was typed, checked and made into a job.
pub struct Plan {
    pub job: Job,
    pub options: survey::Options,
    /// The files that it was read from or names, which no output may replace.
    pub inputs: Vec<PathBuf>,
}

/// Seconds, or a time with its unit such as `90s` or `5m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    Duration::from_text(text)
}

pub fn environment() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Under Slurm, the job's CPUs on each of its hosts, which may be more than its tasks.
fn allocated_cpus(environment: &BTreeMap<String, String>) -> Result<Vec<u32>> {
    let mut without_tasks = environment.clone();
    without_tasks.retain(|name, _| name.starts_with("SLURM_") && !name.starts_with("SLURM_TASKS_PER_NODE"));
    let hosts = HostList::from_allocation(&without_tasks)?.map(|list| list.hosts).unwrap_or_default();
    Ok(hosts.iter().map(|host| host.slots).collect::<Option<_>>().unwrap_or_default())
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

impl Hosts {
    pub fn plan(&self, work: &Work) -> Result<Plan> {
        let (started, environment) = (Instant::now(), environment());
        let launcher = work.command.first().map(String::as_str).filter(|word| launch_line::is_launcher(word));
        let mpi = self.installation(launcher)?;
        let mut settings = installation::settings(mpi.as_ref(), &environment);
        let family = mpi
            .as_ref()
            .and_then(|mpi| mpi.flavor.map(Flavor::family).or(Some(mpi.launcher.as_ref()?.version.as_ref()?.family)));
        let line = match launcher {
            Some(launcher) => {
                let syntax = Syntax::of(launcher, family);
                let line = LaunchLine::parse(&work.command[1..], syntax)?;
                if let (Some(option), Some(mpi)) =
                    (line.foreign_option(syntax), mpi.as_ref().filter(|_| family.is_some()))
                {
                    bail!("`-{option}` on the launch line is another MPI's option; {} would refuse it", mpi.title);
                }
                // Open MPI takes an absolute path to itself for its prefix.
                settings.prefix = launcher
                    .rsplit_once("/bin/")
                    .filter(|_| launcher.starts_with('/') && syntax == Syntax::OpenMpi)
                    .map(|(it, _)| it.to_owned());
                line.apply_to(&mut settings, syntax, &Origin::LaunchLine);
                line
            }
            None => LaunchLine { program: work.command.clone(), ..LaunchLine::default() },
        };

        let allocated = HostList::from_allocation(&environment)?;
        let syntax = launcher.map(|launcher| Syntax::of(launcher, family));
        let mut placement = request::read(&line, syntax, family, &settings, &environment);
        let named_rankfile = request::rankfile_of(&line).filter(|_| work.rankfile.is_none());
        let rankfile = work.rankfile.clone().or(named_rankfile.map(|(path, _)| path.into()));
        placement.rankfile = rankfile.as_deref().map(Rankfile::read).transpose()?;
        placement.rankfile_option = named_rankfile.map(|(_, option)| option);
        placement.allocated_cpus = allocated_cpus(&environment)?;
        let hostfile = self.hostfile.clone().or(line
            .hostfile
            .as_ref()
            .filter(|_| self.list.is_none() && line.hosts.is_none())
            .map(PathBuf::from));
        let mut hosts = match (&hostfile, self.list.as_ref().or(line.hosts.as_ref()), &allocated) {
            (Some(path), ..) if !path.exists() && path.to_string_lossy().contains([',', '[']) => {
                bail!("there is no file `{}`; to name the hosts themselves, put -H before them", path.display())
            }
            (Some(path), ..) => HostList::read(path)?,
            (None, Some(list), _) => HostList::from_argument(list)?,
            (None, None, Some(allocated)) => allocated.clone(),
            (None, None, None) => match placement.rankfile.as_ref().and_then(Rankfile::host_list) {
                Some(list) => {
                    placement.hosts_given = HostsGiven::Rankfile;
                    HostList::from_argument(&list).context("cannot take the hosts from the rankfile")?
                }
                None => HostList::this_machine(&hostname()),
            },
        };
        let allocation = allocated.and_then(|list| match list.source {
            Source::Allocation(scheduler) => Some(Allocation { scheduler, hosts: list.hosts }),
            _ => None,
        });
        let ranks = work.ranks.or(line.ranks);
        if let (Some(ranks), Some(Family::Mpich), Some(Syntax::Hydra), None) = (line.ranks, family, syntax, &allocation)
        {
            // Hydra logs in only to hosts that get a rank. With counts in the list, all of them may.
            let per_host =
                placement.ranks_per_host.or(hosts.hosts.iter().all(|host| host.slots.is_none()).then_some(1));
            hosts.hosts.truncate(per_host.map_or(usize::MAX, |per_host| ranks.div_ceil(per_host).max(1) as usize));
        }
        // Over ssh, Open MPI passes on only the variables that it is told to.
        let is_inherited = family != Some(Family::OpenMpi)
            || allocation.is_some()
            || hosts.source == Source::ThisMachine
            || settings.forwarded.iter().any(|name| name == "OMP_NUM_THREADS");
        let is_placed = ranks.is_some() || syntax.is_some() || rankfile.is_some();
        let inherited = environment.get("OMP_NUM_THREADS").filter(|_| is_inherited && is_placed);
        placement.threads =
            placement.threads.or(work.threads).or(request::threads(&line, inherited.map(String::as_str)));
        if work.ports.len() > MOST_PORT_RANGES {
            bail!("--ports takes at most {MOST_PORT_RANGES} ports or ranges");
        }
        let here = std::env::current_dir().context("cannot tell the working directory")?;
        let working_directory = line.working_directory.as_ref().map_or(here.clone(), |path| here.join(path));
        let mut paths = work.paths.clone();
        let mut seen = std::collections::HashSet::new();
        paths.retain(|path| seen.insert(path.clone()));
        let named =
            self.reach.agent.iter().chain(&paths).map(String::as_str).chain(HostList::allocation_files(&environment));
        let mut inputs = files_named(&work.command, named, &working_directory);
        inputs.extend(hostfile.into_iter().chain(rankfile));
        inputs.extend(line.program.first().and_then(|name| installation::which(name)));
        let job = Job {
            hosts,
            allocation,
            mpi,
            settings,
            program: line.program.first().cloned(),
            other_programs: line.other_programs.clone(),
            ranks,
            placement,
            working_directory: working_directory.to_string_lossy().into_owned(),
            paths,
            ports: work.ports.clone(),
        };
        let Reach { via, fanout, login_timeout, timeout, agent, all_logins, sample_above } = self.reach.clone();
        let limits = Limits {
            fanout: fanout.unwrap_or(DEFAULT_FANOUT).into(),
            login_timeout,
            deadline: timeout.map(|it| started + it),
        };
        Ok(Plan {
            job,
            options: survey::Options {
                via,
                limits,
                agent,
                areas: Areas::default(),
                all_logins,
                sample_above: sample_above.unwrap_or(DEFAULT_SAMPLE_ABOVE).into(),
            },
            inputs,
        })
    }

    fn installation(&self, launcher: Option<&str>) -> Result<Option<Installation>> {
        let launcher = launcher.filter(|launcher| !Path::new(launcher).ends_with("srun"));
        let flavor = self.mpi.as_deref().and_then(|name| clap::ValueEnum::from_str(name, true).ok());
        let named = self.mpi.as_deref().filter(|_| flavor.is_none());
        let found = installation::find(named.or(launcher));
        match (flavor, found, named, launcher) {
            (Some(flavor), found, ..) => Ok(Some(installation::overrule(found, flavor))),
            (None, None, Some(name), _) => {
                bail!(
                    "--mpi `{name}` is neither a launcher nor one of openmpi-4, openmpi-5, mpich-ch3, mpich-ucx, mpich-ofi, intel-2018 and intel"
                )
            }
            (None, None, None, Some(launcher)) => {
                bail!("the launch line's `{launcher}` is not on PATH; load your MPI first")
            }
            (None, found, ..) => Ok(found),
        }
    }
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
