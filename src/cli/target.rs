//! The options that say which hosts and which job, and how to reach them. Every command that uses hosts takes them.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::values::duration;
use crate::agent::launchers::Launcher;
use crate::facts::Snapshot;
use crate::facts::Via;
use crate::job::{Areas, PortRange};
use crate::launch::{Plan, StartedBy};
use crate::survey;
use crate::survey::connectors::Limits;

const DEFAULT_FANOUT: u16 = 64;
const DEFAULT_SAMPLE_ABOVE: u16 = 200;
/// The invocation of all pairs grows with the square of this.
const MAX_HOSTS_FOR_ALL_PAIRS: i64 = 2000;

#[derive(clap::Args, Clone, Default)]
pub struct Hosts {
    /// A hostfile in any launcher's dialect, or `-` for stdin [default: the allocation, or else this machine]
    pub hostfile: Option<PathBuf>,

    /// The hosts themselves, such as `a:4,b` or `node[01-16]`
    #[arg(short = 'H', long = "hosts", value_name = "LIST", conflicts_with = "hostfile")]
    pub list: Option<String>,

    /// The nodes of these Slurm partitions, but for those that are drained, down or off
    ///
    /// With `--via srun`, the preflight checks the idle nodes of one partition in a short job of its own.
    #[arg(long, value_name = "NAME", conflicts_with_all = ["hostfile", "list"])]
    pub partition: Option<String>,

    /// The allocation is a job that was started to check the partition.
    #[arg(skip)]
    pub has_own_job: bool,

    /// Judge for this MPI, or for this mpirun [default: the mpirun on PATH]
    ///
    /// One of openmpi-4, openmpi-5, mpich-ch3, mpich-ucx, mpich-ofi, intel-2018 and intel; or a launcher such as
    /// mpirun.mpich, or the path of one.
    #[arg(long, value_name = "MPI")]
    pub mpi: Option<String>,

    #[command(flatten)]
    pub reach: Reach,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Reaching the hosts")]
pub struct Reach {
    /// How to start the agents [default: as the launcher would: srun under Slurm, qrsh under Grid Engine, or else ssh]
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
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=MAX_HOSTS_FOR_ALL_PAIRS))]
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

    /// `clustercheck run` starts the line as soon as this check ends
    #[arg(long, hide = true)]
    pub starts_next: bool,

    /// `clustercheck trial` is the user's consent to run any launcher.
    #[arg(skip)]
    pub trusts_launcher: bool,

    /// The program, a whole mpirun or srun line, a script, or `sbatch` and its script; it is read, and not run
    #[arg(last = true, value_name = "PROGRAM")]
    pub command: Vec<String>,

    /// The command is that of a job which has started.
    #[arg(skip)]
    pub is_running: bool,

    /// That job's launcher, if it was seen.
    #[arg(skip)]
    pub launcher: Option<Launcher>,
}

impl Work {
    /// A line that is typed on each host may be running on the others already, or start there during the check.
    pub fn allow_for_other_hosts(&self, snapshot: &mut Snapshot) {
        if self.starts_next && Plan::of(snapshot).startup.started_by == StartedBy::User {
            snapshot.job.unstored.is_running = true;
        }
    }
}

impl Reach {
    /// The run's deadline counts from `started`.
    pub fn options(&self, started: Instant) -> survey::Options {
        let limits = Limits {
            fanout: self.fanout.unwrap_or(DEFAULT_FANOUT).into(),
            login_timeout: self.login_timeout,
            deadline: self.timeout.map(|it| started + it),
        };
        survey::Options {
            via: self.via,
            limits,
            agent: self.agent.clone(),
            areas: Areas::default(),
            all_logins: self.all_logins,
            sample_above: self.sample_above.unwrap_or(DEFAULT_SAMPLE_ABOVE).into(),
            known_python: None,
        }
    }
}
