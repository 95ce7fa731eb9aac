//! `clustercheck trial`: a rehearsal on request, with its wiring shown.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Format;
use super::target::{Hosts, Work};
use super::values::duration;
use crate::agent::this_machine::ThisMachine;
use crate::base::process::environment;
use crate::cli::invocation::Invocation;
use crate::launch::batch::Submission;
use crate::launch::line::scripts::Found;
use crate::report::table;
use crate::report::terminal;
use crate::rules::report::Verdict;
use crate::tools::trial;
use crate::tools::trial::{render, spawn};

/// Launch a tiny job under the real launcher, and show how it was wired up
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clustercheck trial hosts.txt
  clustercheck trial -- ibrun ./solver
  clustercheck trial -- sbatch job.sbatch
  clustercheck trial --spawn -H node01,node02

Exit status: 0 if the job ran, 2 if it failed or hung, 3 if no messages could be tried.")]
pub struct Args {
    /// A hostfile, or `-` for stdin [default: the allocation, or else this machine]
    hostfile: Option<PathBuf>,

    /// The hosts themselves, such as `a,b` or `node[01-16]`
    #[arg(short = 'H', long = "hosts", value_name = "LIST", conflicts_with = "hostfile")]
    list: Option<String>,

    /// The launcher to try, such as mpirun.mpich [default: the mpirun on PATH]
    #[arg(long, value_name = "MPI")]
    mpi: Option<String>,

    /// Try each form of MPI_Comm_spawn instead, and see where the children land
    #[arg(long)]
    spawn: bool,

    /// End the job when nothing has moved for this long [default: 7 s]
    #[arg(long, short = 't', value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,

    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// A program or a launch line. Its launcher is run, whatever it is, with a stand-in for the program
    #[arg(last = true, value_name = "LINE", conflicts_with = "spawn")]
    command: Vec<String>,
}

pub fn run(args: Args) -> Result<u8> {
    let typed = Found::typed(&args.command, environment(), std::env::current_dir()?.to_string_lossy().into_owned());
    if let Some(submission) = Submission::of(&typed, &ThisMachine) {
        return run_batch(&args, &submission, &typed);
    }
    let hosts = Hosts { hostfile: args.hostfile, list: args.list, mpi: args.mpi, ..Hosts::default() };
    let work = Work { command: args.command, trusts_launcher: true, ..Work::default() };
    let Invocation { job, options, .. } = Invocation::new(&hosts, &work)?;
    ensure!(!job.hosts.hosts.is_empty(), "no line of the hostfile can be read; `clustercheck --dry-run FILE` says why");
    ensure!(
        !job.is_bare() || job.launcher().is_some(),
        "a trial needs the mpirun of Open MPI, MPICH or Intel MPI; load yours, name it with --mpi, or give \
         your launch line after `--`"
    );
    ensure!(!job.is_batch(), "to try a batch job, give its `sbatch` line itself after `--`");
    ensure!(
        !job.is_pytorch() || crate::launch::rehearsal::can_start(&job),
        "a trial cannot start this PyTorch job on each host; leave out `trial`, to check it without starting it"
    );
    let survey = trial::survey(job, &options)?;
    let (verdict, json, table) = if args.spawn {
        let trial = spawn::run(survey, args.timeout)?;
        (trial.verdict, terminal::json(&trial), render::spawn(&trial, terminal::width()))
    } else {
        let trial = trial::run(survey, args.timeout);
        (trial.verdict, terminal::json(&trial), render::trial(&trial, terminal::width()))
    };
    terminal::print(if args.format == Format::Json { &json } else { &table })?;
    Ok(verdict.exit_status(false))
}

/// Nothing is submitted for a job that is already seen to be blocked.
fn run_batch(args: &Args, submission: &Submission, typed: &Found) -> Result<u8> {
    let work = Work { command: args.command.clone(), ..Work::default() };
    let mut blocked = None;
    for invocation in Invocation::all(&Hosts::default(), &work)? {
        let report = crate::rules::judge(&super::preflight::survey(invocation)?).report;
        blocked = blocked.or((report.verdict == Verdict::Blocked).then_some(report));
    }
    let report = match blocked {
        Some(report) => report,
        None => {
            let copy = submission
                .trial(typed, &ThisMachine)
                .map_err(|why| anyhow::anyhow!("this job cannot be tried: {why}"))?;
            trial::batch::run(&copy, &args.command[0])?
        }
    };
    terminal::print(&if args.format == Format::Json {
        terminal::json(&report)
    } else {
        table::render(&report, terminal::width())
    })?;
    Ok(report.verdict.exit_status(false))
}
