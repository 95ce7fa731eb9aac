//! `clustercheck why`: the cause of a hang, read off the running job.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::present::{Present, is_report};
use super::target::{Hosts, Work};
use super::usage::{enter, job_id};
use crate::agent::launchers::{self, AskWhy, FindLaunchers, Launcher, LauncherKind};
use crate::agent::{Question, processes};
use crate::base::output;
use crate::base::process::{Output, environment, replace_environment};
use crate::base::text::{self, list};
use crate::cli::invocation::Invocation;
use crate::facts::LAUNCH;
use crate::job::hosts::{Source, fold};
use crate::rules::report::Report;
use crate::survey::Survey;
use crate::tools::owner;
use crate::tools::usage::slurm;
use crate::tools::why::choice::{Sighted, one_for_each_job};
use crate::tools::why::{self, Inquiry};

/// They are about this terminal and this login, and not about the job.
const KEPT_VARIABLES: [&str; 6] = ["COLUMNS", "TERM", "NO_COLOR", "CLICOLOR_FORCE", "SSH_AUTH_SOCK", "KRB5CCNAME"];
const DIRECTORY_LIMIT: Duration = Duration::from_secs(4);
/// Each takes some seconds, so the user chooses among more than these.
const MAX_LAUNCHERS_OF_A_JOB: usize = 4;

/// Say why your running job hangs. It only looks, and leaves the job alone
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clustercheck why                on the host where mpirun, srun or torchrun runs
  clustercheck why --job 1234     from a login node
  clustercheck why hosts.txt      for a line that names no hosts, such as torchrun's
  clustercheck why --stacks       also show where each rank is in its code

Exit status: 0 if the job makes progress, 2 if the cause of a hang was found, 3 if nothing was proved.")]
pub struct Args {
    /// The launcher's process, if you have several
    #[arg(long, value_name = "PID")]
    pid: Option<u32>,

    /// A running Slurm job of yours; root may name any user's
    #[arg(long, value_name = "ID", value_parser = job_id, conflicts_with_all = ["hostfile", "list", "pid"])]
    job: Option<String>,

    /// Also take each rank's stack with eu-stack, gdb or py-spy; this pauses each rank for a moment
    #[arg(long)]
    stacks: bool,

    #[command(flatten)]
    hosts: Hosts,

    #[command(flatten)]
    present: Present,
}

pub fn run(mut args: Args) -> Result<u8> {
    // Both are named from here, and we are about to move to the job's directory.
    for path in args.hosts.hostfile.iter_mut().chain(&mut args.present.output).filter(|it| *it != Path::new("-")) {
        *path = std::path::absolute(&path)?;
    }
    let report = become_owner(&args)
        .and_then(|()| ensure_replaceable(args.present.output.as_deref()))
        .and_then(|()| diagnose(&args))
        .inspect_err(|error| args.present.failure(&format!("{error:#}")))?;
    args.present.report(&report)
}

fn become_owner(args: &Args) -> Result<()> {
    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    match owner::of_job(args.job.as_deref(), args.pid)? {
        None | Some(0) => Ok(()),
        Some(uid) => owner::become_user(uid),
    }
}

/// Which files a running job uses cannot be told, least of all from another host. So only a report is replaced.
fn ensure_replaceable(output: Option<&Path>) -> Result<()> {
    let Some(path) = output else { return Ok(()) };
    output::ensure_apart(&[path], &[])?;
    ensure!(
        text::is_stream(path) || !path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) || is_report(path),
        "{} is not a report of clustercheck, and the job may need it; name another file",
        path.display()
    );
    Ok(())
}

fn diagnose(args: &Args) -> Result<Report> {
    let job = args.job.as_deref().map(slurm::environment_of).transpose()?;
    let slurm_job = job.as_ref().map(|variables| variables[0].1.clone());
    let found = launchers_here(args, slurm_job.as_deref());
    if let [(_, launcher)] = &found[..] {
        let (survey, edited_hostfile) = survey(launcher, &args.hosts)?;
        return why::diagnose(survey, &Inquiry { launcher, edited_hostfile, takes_stacks: args.stacks });
    }
    if !found.is_empty() {
        ensure!(
            are_of_one_job(&found),
            "you have several jobs on this host; choose one with --pid: {}",
            described(found.iter().map(|(_, it)| (it, None)))
        );
        let ask =
            |(_, it): &Sighted| report_in(AskWhy { pid: it.pid, hosts: None, takes_stacks: args.stacks }.answer());
        return why::merge(found.iter().map(ask).collect::<Result<_>>()?).context("the job has just ended");
    }
    if let Some(pid) = args.pid {
        let process = processes::one(pid).with_context(|| format!("there is no process {pid} on this host"))?;
        ensure!(process.is_ours(), "process {pid} belongs to another user; only that user and root can look at it");
        bail!("process {pid} is `{}`, which is not mpirun, srun or torchrun, and has not started one", process.name);
    }
    if slurm_job.is_some() || args.hosts.hostfile.is_some() || args.hosts.list.is_some() {
        job.into_iter().for_each(enter);
        return elsewhere(args, slurm_job);
    }
    if let Some(id) = environment().remove("SLURM_JOB_ID") {
        return elsewhere(args, Some(id));
    }
    if let Some(id) = launchers::job_of_tasks() {
        enter(slurm::environment_of(&id)?);
        return elsewhere(args, Some(id));
    }
    let foreign = if launchers::owners().is_empty() { "" } else { " Another user has one, which root can look at." };
    bail!(
        "no mpirun, srun or torchrun of yours is running on this host.{foreign} Run this where the job was started, \
         or give `--job ID` or the job's hostfile. If the job has ended, give its output to `clustercheck explain`"
    )
}

/// One for each job on this host that the arguments may mean.
fn launchers_here(args: &Args, slurm_job: Option<&str>) -> Vec<Sighted> {
    let mut found = launchers::running();
    if let Some(job) = slurm_job {
        found.retain(|it| job_of(it).as_deref() == Some(job));
    }
    if let Some(pid) = args.pid {
        let is_named = found.iter().any(|it| it.pid == pid && it.kind != LauncherKind::BatchScript);
        found.retain(|it| if is_named { it.pid == pid } else { is_within(it, pid) });
    }
    if let Some(hostfile) = args.hosts.hostfile.as_ref().filter(|path| found.iter().any(|it| names_file(it, path))) {
        found.retain(|launcher| names_file(launcher, hostfile));
    }
    one_for_each_job(&Vec::from_iter(found.into_iter().map(|it| (LAUNCH, it))))
}

/// An srun that has made its own allocation has no variable that names it.
fn job_of(launcher: &Launcher) -> Option<String> {
    if launcher.slurm_job.is_none() && launcher.name == "srun" {
        return slurm::job_of_srun(launcher.pid);
    }
    launcher.slurm_job.clone()
}

/// Whether they are a few steps of one Slurm job, which one report can cover.
fn are_of_one_job(found: &[Sighted]) -> bool {
    let mut jobs = found.iter().map(|(_, it)| &it.slurm_job);
    let first = jobs.next().filter(|it| it.is_some());
    first.is_some_and(|first| jobs.all(|it| it == first)) && found.len() <= MAX_LAUNCHERS_OF_A_JOB
}

fn report_in(output: Output) -> Result<Report> {
    serde_json::from_str(&output.stdout).ok().context(output.stderr.trim().trim_start_matches("error: ").to_owned())
}

fn described<'a>(launchers: impl Iterator<Item = (&'a Launcher, Option<&'a str>)>) -> String {
    let describe = |(it, host): (&Launcher, Option<&str>)| {
        let age = humantime::format_duration(Duration::from_secs(it.age_seconds as u64));
        let place = host.map(|host| format!(" on {host}")).unwrap_or_default();
        format!("{} ({}{place}, started {age} ago)", it.pid, it.name)
    };
    list(&Vec::from_iter(launchers.map(describe)))
}

/// Whether `pid` is the launcher, a script that started it, or a process that it started.
fn is_within(launcher: &Launcher, pid: u32) -> bool {
    let all = processes::all();
    processes::ancestry(&all, launcher.pid).any(|it| it == pid)
        || processes::ancestry(&all, pid).any(|it| it == launcher.pid)
}

fn names_file(launcher: &Launcher, file: &Path) -> bool {
    let words = processes::one(launcher.pid).and_then(|it| it.words()).unwrap_or_default();
    let directory = launchers::directory_of(launcher.pid).unwrap_or_default();
    words.iter().any(|word| directory.join(word.rsplit('=').next().unwrap_or(word)).components().eq(file.components()))
}

/// Takes on the launcher's directory and variables, so that everything is checked as that launch met it. Also returns
/// the name of its hostfile, if that has changed since.
fn survey(launcher: &Launcher, typed: &Hosts) -> Result<(Survey, Option<String>)> {
    let ended = || format!("{} has just ended", launcher.name);
    let process = processes::one(launcher.pid).filter(|it| it.is_ours()).with_context(ended)?;
    let mut variables = process.environment().with_context(ended)?;
    let command = launchers::line_of(&process).unwrap_or_default();
    if launcher.name == "srun" && launcher.slurm_job.is_none() {
        let queued = "Slurm shows no step of this srun, so it may still wait in the queue; `squeue --me` says why";
        let job = job_of(launcher).context(queued)?;
        variables.extend(slurm::environment_of(&job)?.into_iter().map(|(name, value)| (name.to_owned(), value)));
    }
    let own = environment();
    variables.extend(
        KEPT_VARIABLES.iter().filter_map(|name| own.get_key_value(*name)).map(|(name, it)| (name.clone(), it.clone())),
    );
    // SAFETY: no other thread is at work yet.
    unsafe { replace_environment(&variables) };
    let (directory, (done, entered)) =
        (launchers::directory_of(launcher.pid).with_context(ended)?, std::sync::mpsc::channel());
    let shown = directory.display().to_string();
    std::thread::spawn(move || done.send(std::env::set_current_dir(directory)));
    let entered = entered.recv_timeout(DIRECTORY_LIMIT).ok();
    entered
        .with_context(|| {
            format!("the job's directory, {shown}, does not answer on this host; a hung file system stops the job too")
        })?
        .with_context(|| format!("cannot enter the job's directory, {shown}"))?;

    let work = Work { command, is_running: true, launcher: Some(launcher.clone()), ..Work::default() };
    let mut invocation = Invocation::new(&Hosts { hostfile: None, list: None, ..typed.clone() }, &work)?;
    if invocation.job.hosts.source == Source::ThisMachine
        && invocation.job.lacks_hosts
        && (typed.hostfile.is_some() || typed.list.is_some())
    {
        invocation = Invocation::new(typed, &work)?;
    }
    Ok((Survey::start(invocation.job, &invocation.options)?, invocation.edited_hostfile))
}

/// Finds the launcher on one of these hosts, and has the agent there do the work.
fn elsewhere(args: &Args, slurm_job: Option<String>) -> Result<Report> {
    let invocation = Invocation::new(&args.hosts, &Work::default())?;
    let names = fold(invocation.job.hosts.hosts.iter().map(|host| &host.name));
    let mut survey = Survey::start(invocation.job, &invocation.options)?;
    let answers = survey.ask_all("looking for the launcher", &FindLaunchers).into_iter();
    let all =
        answers.filter(|(node, _)| *node != LAUNCH).flat_map(|(node, it)| it.into_iter().map(move |it| (node, it)));
    let found =
        one_for_each_job(&Vec::from_iter(all.filter(|(_, it)| slurm_job.is_none() || it.slurm_job == slurm_job)));
    ensure!(
        found.len() < 2 || are_of_one_job(&found),
        "you have several launchers there; log in to the host, and choose one with --pid: {}",
        described(found.iter().map(|(node, it)| (it, Some(&*survey.snapshot.nodes[*node].name))))
    );
    let ask = |(node, launcher): &Sighted| {
        let host = survey.snapshot.nodes[*node].name.clone();
        let question = AskWhy { pid: launcher.pid, hosts: Some(names.clone()), takes_stacks: args.stacks };
        let output = survey.ask_one(*node, question).with_context(|| format!("{host} stopped answering"))?;
        report_in(output).with_context(|| format!("on {host}"))
    };
    if let Some(report) = why::merge(found.iter().map(ask).collect::<Result<_>>()?) {
        return Ok(report);
    }
    let unreached = fold(survey.snapshot.nodes.iter().filter(|node| !node.is_reached()).map(|node| &node.name));
    let doubt = if unreached.is_empty() { String::new() } else { format!(", but {unreached} could not be reached") };
    let absent = format!("no mpirun, srun or torchrun of yours was found on {names}{doubt}");
    why::after_the_end(survey, &absent)?.context(absent)
}
