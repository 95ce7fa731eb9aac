//! `clustercheck place`: a rank layout, written for the launcher in use.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use super::Format;
use super::target::{Hosts, Plan, Work};
use crate::finding::{Finding, Severity};
use crate::hosts::Scheduler;
use crate::mpi::launch_line::is_launcher;
use crate::placement::layout::{Layout, MOST_RANKS};
use crate::placement::recipe::{Launcher, Map, Place};
use crate::placement::{cpus, fit, spoken_pmi, verify};
use crate::report::{SCHEMA_VERSION, Verdict, table, terminal};
use crate::snapshot::{Job, Topology, host_key};
use crate::survey::{self, Survey};
use crate::text::{self, count, printable, shorten};
use crate::trial::{judge, launcher_word};
use crate::{checks, output};

const MOST_HOSTS_SHOWN: usize = 16;

/// Write a rank layout for the launcher in use, and print the command that follows it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  launch=$(clustercheck place -n 7 --layout 1,rest -o ranks -- ./solver) && eval \"$launch\"
  clustercheck place hosts.txt -n 8 --threads 4 --verify -o ranks -- ./solver

Exit status: 0 with a command on stdout; 2, and no command, if the layout does not fit or fails --verify.")]
pub struct Args {
    /// The number of ranks [default: the sum of the layout's counts]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_RANKS)))]
    ranks: Option<u32>,

    /// Ranks on each host, such as `1,3,3` or `1,rest`; or `even`, `cyclic`, or in proportion to `cores`
    #[arg(long, default_value = "even")]
    layout: Layout,

    /// Give each rank this many cores of its own
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 16))]
    threads: Option<u32>,

    /// The rankfile, machinefile or SLURM_HOSTFILE to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The command to write for
    #[arg(long = "for", value_enum, default_value_t, value_name = "COMMAND")]
    starter: For,

    /// Launch a probe with the command, and see where its ranks land
    #[arg(long)]
    verify: bool,

    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    hosts: Hosts,

    /// The program and its arguments, to end the command with
    #[arg(last = true, value_name = "PROGRAM", help_heading = "Arguments")]
    program: Vec<String>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum For {
    #[default]
    Mpirun,
    Srun,
}

#[derive(Serialize)]
struct Placed {
    schema_version: u32,
    verdict: Verdict,
    findings: Vec<Finding>,
    /// None unless it is fit to run.
    command: Option<String>,
    verified: bool,
    hosts: Vec<PlacedHost>,
}

#[derive(Serialize)]
struct PlacedHost {
    name: String,
    ranks: Vec<u32>,
}

pub fn run(args: Args) -> Result<u8> {
    ensure!(
        !args.program.first().is_some_and(|word| is_launcher(word)),
        "after `--` give the program alone, without its launcher"
    );
    let plan = args.hosts.plan(&Work { command: args.program.clone(), ..Work::default() })?;
    output::ensure_apart(&[&args.output], &plan.inputs)?;
    let placed = place(&args, &plan)?;
    match args.format {
        Format::Json => terminal::print(&terminal::json(&placed))?,
        Format::Table => {
            terminal::eprint(&account(&placed, &args));
            // Unfiltered, since the shell must get the program's arguments as they were given.
            placed.command.iter().try_for_each(|command| terminal::print_unfiltered(&format!("{command}\n")))?;
        }
    }
    Ok(placed.verdict.exit_status(false))
}

fn launcher(job: &Job, starter: For) -> Result<Launcher> {
    let For::Srun = starter else {
        let none = "a layout belongs to one MPI, and none that clustercheck models is on PATH; load yours, name it with --mpi, or give --for srun";
        return job.flavor().map(Launcher::of).context(none);
    };
    let in_slurm = job.allocation.as_ref().is_some_and(|allocation| allocation.scheduler == Scheduler::Slurm);
    ensure!(in_slurm, "--for srun works only inside a Slurm allocation; run this under salloc or sbatch");
    let (Some(flavor), Some(pmi)) = (job.flavor(), survey::placement::pmi(job)) else {
        return Ok(Launcher::Srun(None));
    };
    let fitting = spoken_pmi(flavor).iter().copied().find(|kind| pmi.offered.contains(kind));
    ensure!(
        fitting.is_some() || pmi.has_own_library,
        "no --mpi of this srun fits {}; leave --for srun out",
        flavor.title()
    );
    // A site that has built its MPI for Slurm has also chosen the default for it.
    Ok(Launcher::Srun(
        fitting.filter(|_| !pmi.has_own_library || pmi.default.is_none_or(|it| it == crate::snapshot::PmiKind::None)),
    ))
}

fn place(args: &Args, plan: &Plan) -> Result<Placed> {
    let (job, hosts) = (&plan.job, &plan.job.hosts.hosts);
    let launcher = launcher(job, args.starter)?;
    let refused = |findings: Vec<Finding>| Placed {
        schema_version: SCHEMA_VERSION,
        verdict: Verdict::of(&findings),
        findings,
        command: None,
        verified: false,
        hosts: Vec::new(),
    };
    if !job.hosts.unreadable.is_empty() {
        return Ok(refused(checks::judge_host_list(job).into_iter().take(1).collect()));
    }
    let least = args.layout.least_hosts(args.ranks);
    if least > hosts.len() {
        let summary = format!("the layout needs {least} hosts, but the job has {}", hosts.len());
        let fix = fit::request(job, &args.layout.counts(args.ranks, &vec![1; least])?, args.threads);
        return Ok(refused(vec![Finding::new(Severity::Error, "placement.too-few-slots", summary).fix(fix)]));
    }
    let mut counts = args.layout.counts(args.ranks, &vec![1; hosts.len()])?;
    let shares = job.shares();
    let share = |index: usize| shares.get(&host_key(&hosts[index].name)).copied();
    let allocated: Option<Vec<u32>> = (0..hosts.len()).map(|index| share(index)?.cpus).collect();
    let must_weigh = args.layout == Layout::Cores && allocated.is_none();
    let mut topologies = vec![None; hosts.len()];
    if must_weigh || launcher.needs_topology(args.threads) {
        topologies = count_cores(plan)?;
        let is_needed = |index: &usize| {
            (args.layout == Layout::Cores || counts[*index] > 0) && (shares.is_empty() || share(*index).is_some())
        };
        let silent = (0..hosts.len()).filter(is_needed).filter(|&index| topologies[index].is_none());
        let silent: Vec<&String> = silent.map(|index| &hosts[index].name).collect();
        if !silent.is_empty() {
            let summary = format!("the cores of {} could not be counted", shorten(&crate::hosts::fold(&silent), 200));
            return Ok(refused(vec![
                Finding::unknown("placement.unreached", summary).on(silent).fix(judge::preflight(job)),
            ]));
        }
    }
    if args.layout == Layout::Cores {
        let real = || topologies.iter().map(|it| it.as_ref().map_or(1, Topology::usable_cores)).collect();
        counts = args.layout.counts(args.ranks, &allocated.unwrap_or_else(real))?;
    }
    let places = topologies.into_iter().enumerate().map(|(index, topology)| Place {
        host: hosts[index].clone(),
        share: share(index),
        topology,
        ranks: Vec::new(),
    });
    let map = Map::new(places.collect(), args.layout.hosts_of_ranks(&counts), args.threads);
    if let Some(refusal) = fit::refusal(job, &map, launcher) {
        return Ok(refused(vec![refusal]));
    }

    let path = args.output.to_str().context("the name of the output file is not UTF-8")?;
    let path = if path.starts_with('-') { format!("./{path}") } else { path.to_owned() };
    let recipe = map.recipe(launcher, &job.launcher().map_or("mpirun".to_owned(), launcher_word), &path)?;
    output::write(&args.output, recipe.contents.as_bytes())?;
    let mut findings = if args.verify { verify::run(job, &map, &recipe)? } else { Vec::new() };
    let is_sound = findings.is_empty();
    findings.extend(fit::remarks(&map));
    Ok(Placed {
        command: is_sound.then(|| text::command_line(recipe.command.iter().chain(&args.program))),
        verified: args.verify && is_sound,
        hosts: map.places.into_iter().map(|place| PlacedHost { name: place.host.name, ranks: place.ranks }).collect(),
        ..refused(findings)
    })
}

/// For each listed host.
fn count_cores(plan: &Plan) -> Result<Vec<Option<Topology>>> {
    let mut survey = Survey::start(plan.job.clone(), &plan.options)?;
    survey.count_cores();
    let mut topologies = vec![None; plan.job.hosts.hosts.len()];
    for node in &survey.snapshot.nodes {
        node.listed.iter().for_each(|&entry| topologies[entry].clone_from(&node.topology));
    }
    Ok(topologies)
}

/// For stderr.
fn account(placed: &Placed, args: &Args) -> String {
    let mut out = String::new();
    if !placed.hosts.is_empty() {
        let row = |host: &PlacedHost| {
            vec![
                printable(&host.name),
                host.ranks.len().to_string(),
                shorten(&cpus::fold(host.ranks.iter().copied()), 60),
            ]
        };
        let more = placed.hosts.len().saturating_sub(MOST_HOSTS_SHOWN);
        let rows =
            placed.hosts.iter().take(MOST_HOSTS_SHOWN).map(row).chain((more > 0).then(|| vec![format!("{more} more")]));
        out += &(table::columns(&["host", "count", "ranks"], rows, None).trim_end().to_owned() + "\n");
    }
    out.extend(placed.findings.iter().map(|finding| table::finding(finding, None)));
    if placed.command.is_some() {
        let each = args
            .threads
            .map(|it| format!("; each rank has {} of its own", count(it as usize, "core")))
            .unwrap_or_default();
        let verified = if placed.verified { "; a probe landed as shown" } else { "" };
        out += &format!("wrote {}{each}{verified}\n", printable(&args.output.to_string_lossy()));
    }
    out
}
