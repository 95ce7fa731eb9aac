//! `clustercheck [HOSTFILE]`: the preflight.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::config::{Config, Site, Terms};
use super::delivery::Delivery;
use super::present::Present;
use super::target::{Hosts, Work};
use super::watch::Watch;
use super::{drain, dry_run, limits, watchdog, write_hostfile};
use crate::agent::machine::hostname;
use crate::base::output;
use crate::base::process::environment;
use crate::cli::invocation::Invocation;
use crate::facts::{Snapshot, UnreadFile, Via};
use crate::job::hosts::{HostList, Source};
use crate::job::{Areas, Severity};
use crate::rules;
use crate::rules::Code;
use crate::rules::declared::assess::assess;
use crate::rules::declared::library::Library;
use crate::rules::report::{Report, Verdict};
use crate::survey::Survey;
use crate::survey::slurm_job::OwnJob;
use crate::tools::rehearse;
use crate::tools::state::{Extent, State};

const MAX_REMEASUREMENTS: usize = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Check only these areas, such as `dns,ssh`
    #[arg(long, value_name = "AREAS", value_delimiter = ',')]
    pub(super) only: Vec<String>,

    /// Leave these areas out
    #[arg(long, value_name = "AREAS", value_delimiter = ',')]
    pub(super) skip: Vec<String>,

    /// Check this machine alone, whatever allocation or configuration there is
    #[arg(long, conflicts_with_all = ["hostfile", "list", "partition"])]
    pub(super) local: bool,

    /// With --local, as root: drain this node in Slurm if it has an error, and resume it when it is mended
    #[arg(long, requires = "local", conflicts_with_all = ["dry_run", "command"])]
    pub(super) drain: bool,

    /// Give a built-in code another severity, such as `system.tmp-unusable=error`; may be repeated
    #[arg(long, value_name = "CODE=SEVERITY", value_parser = super::values::severity)]
    pub(super) severity: Vec<(Code, Severity)>,

    /// Remember the findings in this file, and report only what appeared, changed or cleared
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    pub(super) state: Option<PathBuf>,

    /// List the hosts and their slots, and contact nothing
    #[arg(long, conflicts_with = "save")]
    pub(super) dry_run: bool,

    /// Store what was seen, for `clustercheck report`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// Write the hosts that work as a hostfile for this launcher; with --dry-run, all the hosts
    #[arg(long, value_name = "FILE")]
    write_hostfile: Option<PathBuf>,

    #[command(flatten)]
    pub(super) hosts: Hosts,

    #[command(flatten)]
    pub(super) work: Work,

    #[command(flatten)]
    pub(super) site: Site,

    #[command(flatten)]
    pub(super) present: Present,
}

pub fn run(mut args: Args) -> Result<u8> {
    preflight(&mut args).map_err(limits::explain).inspect_err(|error| args.present.failure(&format!("{error:#}")))
}

/// Applies the configuration, and sets the watchdog before the first file is read.
fn configure(args: &mut Args) -> Result<(Config, Terms)> {
    if args.local {
        // SAFETY: no other thread is at work yet.
        HostList::allocation_variables().for_each(|name| unsafe { std::env::remove_var(name) });
    }
    let (started, typed) = (Instant::now(), args.hosts.reach.timeout);
    typed.inspect(|&timeout| watchdog::start(started, timeout, args.present.clone()));
    let mut config = args.site.config();
    let terms = config.fill(args)?;
    if let (None, Some(timeout)) = (typed, args.hosts.reach.timeout) {
        watchdog::start(started, timeout, args.present.clone());
    }
    Ok((config, terms))
}

fn preflight(args: &mut Args) -> Result<u8> {
    let (mut config, mut terms) = configure(args)?;
    let mut library = args.site.library(&mut config)?;
    terms.unread_files = config.unread_files(&library, &terms);
    if !args.work.command.is_empty() {
        config.spare_job(&mut library);
    }
    if args.drain {
        library.raise_those_that_drain();
    }
    let areas = areas(&args.only, &args.skip, &library)?;
    let own_job = start_own_job(args)?;
    let mut invocations = Invocation::all(&args.hosts, &args.work)?;
    let unread = invocations[0].unread_programs.iter().cloned();
    terms.unread_files.extend(unread.map(|mistake| UnreadFile { mistake, is_needed: false }));
    let has_no_hosts = !args.local && invocations[0].job.hosts.source == Source::ThisMachine;
    if has_no_hosts {
        config.ensure_not_emptied(!args.work.command.is_empty())?;
    }
    let mut inputs =
        Vec::from_iter(config.path.into_iter().chain(library.entries.iter().filter_map(|it| it.file.clone())));
    inputs.extend(library.mistakes.iter().map(|it| it.file.clone()));
    for invocation in &mut invocations {
        if args.local {
            (invocation.job.hosts, invocation.job.lacks_hosts) = (HostList::this_machine(&hostname()), false);
        }
        invocation.options.areas = areas.clone();
        // The line may lead to other hosts.
        if args.local && invocation.job.has_launch_line() {
            invocation.options.areas.skip.push("launch".to_owned());
        }
        inputs.append(&mut invocation.inputs);
    }
    library.narrow(&areas);
    let outputs = [&args.save, &args.write_hostfile, &args.present.output, &args.state];
    output::ensure_apart(&outputs.into_iter().flatten().map(PathBuf::as_path).collect::<Vec<_>>(), &inputs)?;
    if args.dry_run {
        let job = &invocations[0].job;
        let status = dry_run::run(&args.present, job)?;
        if let Some(path) = args.write_hostfile.as_ref().filter(|_| job.hosts.unreadable.is_empty()) {
            write_hostfile::write(path, &job.hosts.hosts, job)?;
        }
        return Ok(status);
    }
    let deadline = invocations[0].options.limits.deadline;
    let watch = args.state.as_deref().map(|path| Watch::open(path, deadline));
    if let Some(watch) = watch.as_ref().filter(|_| has_no_hosts) {
        watch.ensure_no_other_hosts()?;
    }
    let (mut snapshot, mut report) =
        worst_of(invocations, &args.work, &library, &terms, watch.as_ref().map(Watch::state))?;
    drop(own_job);
    let shortage = limits::take_blame(&mut report);
    let extent = if snapshot.out_of_time || shortage.is_some() { Extent::CutShort } else { Extent::Complete };
    let news = if args.drain {
        drain::settle(watch, &snapshot, &mut report, extent, deadline)
    } else {
        watch.map(|watch| watch.advance(&snapshot, &mut report, extent, |_, _| ()))
    };
    let is_drain_withheld = drain::was_withheld(&report);

    let mut delivery = Delivery::new(report, news, shortage);
    if let Some(path) = &args.save {
        delivery.note_write(output::write(path, &snapshot.to_json()?));
    }
    // A host whose fault is accepted still does not work.
    (snapshot.accepted, snapshot.severities, snapshot.scope) = Default::default();
    if let Some(path) = &args.write_hostfile {
        delivery.note_write(write_hostfile::working(path, &snapshot));
    }
    let status = delivery.give_out(&args.present);
    Ok(if is_drain_withheld { Verdict::Unknown.exit_status(false) } else { status })
}

/// Asking for srun outside an allocation is the consent to a short job. From here on the run is inside that job.
fn start_own_job(args: &mut Args) -> Result<Option<OwnJob>> {
    let wants_step = args.hosts.reach.via.is_some_and(Via::is_step) && !args.dry_run;
    let Some(partition) = args.hosts.partition.as_deref().filter(|_| wants_step) else { return Ok(None) };
    if HostList::from_allocation(&environment())?.is_some() {
        return Ok(None);
    }
    let job = OwnJob::start(partition, args.hosts.reach.timeout)?;
    // SAFETY: the only other thread at work is the watchdog, which reads no variable while it sleeps.
    job.variables.iter().for_each(|(name, value)| unsafe { std::env::set_var(name, value) });
    args.hosts.has_own_job = true;
    Ok(Some(job))
}

/// A script's launches are checked in turn, up to the first that is blocked.
fn worst_of(
    invocations: Vec<Invocation>,
    work: &Work,
    library: &Library,
    terms: &Terms,
    state: Option<&State>,
) -> Result<(Snapshot, Report)> {
    let gravity = |report: &Report| {
        [Verdict::Degraded, Verdict::Unknown, Verdict::Blocked].iter().position(|it| *it == report.verdict)
    };
    let mut worst: Option<(Snapshot, Report)> = None;
    for invocation in invocations {
        let snapshot = observe(invocation, work, library, terms.clone(), state)?;
        let report = rules::judge(&snapshot).report;
        if report.verdict == Verdict::Blocked {
            return Ok((snapshot, report));
        }
        worst = worst.filter(|(_, earlier)| gravity(earlier) > gravity(&report)).or(Some((snapshot, report)));
    }
    worst.context("there is nothing to check")
}

pub fn survey(invocation: Invocation) -> Result<Snapshot> {
    let mut survey = Survey::start(invocation.job, &invocation.options)?;
    survey.observe(&rules::probes(&survey.snapshot.areas))?;
    survey.finish()
}

fn observe(
    invocation: Invocation,
    work: &Work,
    library: &Library,
    terms: Terms,
    state: Option<&State>,
) -> Result<Snapshot> {
    let mut survey = Survey::start(invocation.job, &invocation.options)?;
    (survey.snapshot.accepted, survey.snapshot.severities, survey.snapshot.scope) =
        (terms.accepted, terms.severities, terms.scope);
    (survey.snapshot.unread_files, survey.snapshot.most_out_of_service) =
        (terms.unread_files, Some(terms.most_out_of_service));
    survey.duty = terms.duty;
    work.allow_for_other_hosts(&mut survey.snapshot);
    let began = Instant::now();
    survey.observe(&rules::probes(&survey.snapshot.areas))?;
    // A repeat that was cut short would lose what is already known.
    let needed = began.elapsed() * 2;
    let has_time = || invocation.options.limits.deadline.is_none_or(|deadline| Instant::now() + needed < deadline);
    if let Some(state) = state.filter(|_| invocation.options.areas.includes("pingpong")) {
        survey.snapshot.earlier_links = state.links();
        for _ in 0..MAX_REMEASUREMENTS {
            if !has_time() || !state.doubts(&rules::judge(&survey.snapshot).report) {
                break;
            }
            survey.observe(&rules::probes(&survey.snapshot.areas))?;
        }
    }
    rehearse::if_due(&mut survey, if work.starts_next { rehearse::When::Predicted } else { rehearse::When::Given });
    // Last, so that a site's commands neither use up the others' time nor disturb the ping-pong.
    // The shipped checks read only the kernel's files and the root file system.
    let checks = Vec::from_iter(library.entries.iter().map(|entry| (&entry.check, entry.file.is_some())));
    survey.observe_declared(
        &checks,
        |snapshot, index| assess(snapshot, index).passed,
        invocation.options.limits.deadline,
    );
    survey.finish()
}

fn areas(only: &[String], skip: &[String], library: &Library) -> Result<Areas> {
    let known = rules::areas(library.checks());
    let clean = |names: &[String]| -> Vec<String> {
        names.iter().map(|name| name.trim().to_lowercase()).filter(|it| !it.is_empty()).collect()
    };
    let areas = Areas { only: clean(only), skip: clean(skip) };
    // A file that could not be read may hold the area.
    let unknown = areas.only.iter().chain(&areas.skip).find(|name| !known.contains(&name.as_str()));
    match unknown.filter(|_| library.mistakes.is_empty()) {
        Some(name) => bail!("there is no area `{name}`; the areas are {}", known.join(", ")),
        None => Ok(areas),
    }
}
