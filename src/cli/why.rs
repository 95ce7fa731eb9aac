//! `clustercheck why`: the cause of a hang, read off the running job.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::present::{Present, is_report};
use super::target::{Hosts, Work};
use super::usage::{enter, job_id};
use crate::agent::launchers::{self, AskWhy, FindLaunchers, Launcher};
use crate::agent::processes;
use crate::base::output;
use crate::base::process::environment;
use crate::base::text::{self, list};
use crate::cli::invocation::Invocation;
use crate::facts::LAUNCH;
use crate::job::hosts::{Source, fold};
use crate::rules::report::Report;
use crate::survey::Survey;
use crate::tools::usage::slurm;
use crate::tools::why;

/// They are about this terminal and this login, and not about the job.
const KEPT_VARIABLES: [&str; 6] = ["COLUMNS", "TERM", "NO_COLOR", "CLICOLOR_FORCE", "SSH_AUTH_SOCK", "KRB5CCNAME"];
const DIRECTORY_LIMIT: Duration = Duration::from_secs(4);

/// Say why your running job hangs. It only looks, and leaves the job alone
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clustercheck why                on the host where mpirun, srun or torchrun runs
  clustercheck why --job 1234     from a login node
  clustercheck why hosts.txt      for a line that names no hosts, such as torchrun's

Exit status: 0 if the cluster is not the cause, 2 if it is, 3 if no job was found or a host could not be seen.")]
pub struct Args {
    /// The launcher's process, if you have several
    #[arg(long, value_name = "PID")]
    pid: Option<u32>,

    /// A running Slurm job of yours
    #[arg(long, value_name = "ID", value_parser = job_id, conflicts_with_all = ["hostfile", "list", "pid"])]
    job: Option<String>,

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
    let report = ensure_replaceable(args.present.output.as_deref())
        .and_then(|()| diagnose(&args))
        .inspect_err(|error| args.present.failure(&format!("{error:#}")))?;
    args.present.report(&report)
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
    let (ours, others): (Vec<Launcher>, Vec<Launcher>) = launchers::running().into_iter().partition(|it| it.is_ours);
    let is_meant = |it: &Launcher| {
        (slurm_job.is_none() || it.slurm_job == slurm_job) && args.pid.is_none_or(|pid| is_within(it, pid))
    };
    let mut found = Vec::from_iter(ours.into_iter().filter(is_meant));
    if let Some(hostfile) = args.hosts.hostfile.as_ref().filter(|path| found.iter().any(|it| names_file(it, path))) {
        found.retain(|launcher| names_file(launcher, hostfile));
    }
    match (&found[..], args.pid) {
        ([launcher], _) => why::diagnose(survey(launcher, &args.hosts)?, launcher),
        ([], Some(pid)) => match processes::one(pid) {
            None => bail!("there is no process {pid} on this host"),
            Some(process) if !process.is_ours() => {
                bail!("process {pid} belongs to another user, who alone can look at that job")
            }
            Some(process) => bail!(
                "process {pid} is `{}`, which is not mpirun, srun or torchrun, and has not started one",
                process.name
            ),
        },
        ([], None) if slurm_job.is_some() || args.hosts.hostfile.is_some() || args.hosts.list.is_some() => {
            job.into_iter().for_each(enter);
            elsewhere(&args.hosts, slurm_job)
        }
        ([], None) if let Some(id) = environment().remove("SLURM_JOB_ID") => elsewhere(&args.hosts, Some(id)),
        ([], None) => {
            let foreign =
                if others.is_empty() { "" } else { " Another user has one, but only that user can look at it." };
            bail!(
                "no mpirun, srun or torchrun of yours is running on this host.{foreign} Run this where the job was started, \
                 or give `--job ID` or the job's hostfile. If the job has ended, give its output to `clustercheck explain`"
            )
        }
        _ => bail!(
            "you have several jobs on this host; choose one with --pid: {}",
            described(found.iter().map(|it| (it, None)))
        ),
    }
}

fn described<'a>(launchers: impl Iterator<Item = (&'a Launcher, Option<&'a str>)>) -> String {
    let describe = |(it, host): (&Launcher, Option<&str>)| {
        let age = humantime::format_duration(Duration::from_secs(it.age_seconds as u64));
        format!(
            "{} ({}{}, started {age} ago)",
            it.pid,
            it.name,
            host.map(|host| format!(" on {host}")).unwrap_or_default()
        )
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

/// Takes on the launcher's directory and variables, so that everything is checked as that launch met it.
fn survey(launcher: &Launcher, typed: &Hosts) -> Result<Survey> {
    let ended = || format!("{} has just ended", launcher.name);
    let process = processes::one(launcher.pid).with_context(ended)?;
    let (command, mut variables) = launchers::line_of(&process).zip(process.environment()).with_context(ended)?;
    if launcher.name == "srun"
        && !variables.contains_key("SLURM_JOB_ID")
        && let Some(job) = slurm::job_of_srun(launcher.pid, &rustix::system::uname().nodename().to_string_lossy())
    {
        variables.extend(slurm::environment_of(&job)?.into_iter().map(|(name, value)| (name.to_owned(), value)));
    }
    let own = environment();
    variables.extend(
        KEPT_VARIABLES.iter().filter_map(|name| own.get_key_value(*name)).map(|(name, it)| (name.clone(), it.clone())),
    );
    // SAFETY: no other thread is at work yet.
    unsafe {
        own.keys().for_each(|name| std::env::remove_var(name));
        variables.iter().filter(|(name, _)| !name.is_empty()).for_each(|(name, value)| std::env::set_var(name, value));
    }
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

    let work = Work { command, is_running: true, ..Work::default() };
    let mut invocation = Invocation::new(&Hosts { hostfile: None, list: None, ..typed.clone() }, &work)?;
    if invocation.job.hosts.source == Source::ThisMachine
        && invocation.job.lacks_hosts
        && (typed.hostfile.is_some() || typed.list.is_some())
    {
        invocation = Invocation::new(typed, &work)?;
    }
    Survey::start(invocation.job, &invocation.options)
}

/// Finds the launcher on one of these hosts, and has the agent there do the work.
fn elsewhere(hosts: &Hosts, slurm_job: Option<String>) -> Result<Report> {
    let invocation = Invocation::new(hosts, &Work::default())?;
    let names = fold(invocation.job.hosts.hosts.iter().map(|host| &host.name));
    let mut survey = Survey::start(invocation.job, &invocation.options)?;
    let answers = survey.ask_all("looking for the launcher", &FindLaunchers);
    let all = answers
        .into_iter()
        .filter(|(node, _)| *node != LAUNCH)
        .flat_map(|(node, it)| it.into_iter().map(move |it| (node, it)));
    let mut found =
        Vec::from_iter(all.filter(|(_, it)| it.is_ours && (slurm_job.is_none() || it.slurm_job == slurm_job)));
    // One job has a torchrun on every host.
    found.dedup_by(|(node, one), (earlier, other)| node != earlier && one.name == other.name && one.name == "torchrun");
    ensure!(
        found.len() < 2,
        "you have several launchers there; log in to the host, and choose one with --pid: {}",
        described(found.iter().map(|(node, it)| (it, Some(&*survey.snapshot.nodes[*node].name))))
    );
    let unreached = fold(survey.snapshot.nodes.iter().filter(|node| !node.is_reached()).map(|node| &node.name));
    let doubt = if unreached.is_empty() { String::new() } else { format!(", but {unreached} could not be reached") };
    let Some((node, launcher)) = found.pop() else {
        let absent = format!("no mpirun, srun or torchrun of yours was found on {names}{doubt}");
        return why::after_the_end(survey, &absent)?.context(absent);
    };
    let host = survey.snapshot.nodes[node].name.clone();
    let output = survey
        .ask_one(node, AskWhy { pid: launcher.pid, hosts: names })
        .with_context(|| format!("{host} stopped answering"))?;
    serde_json::from_str(&output.stdout)
        .ok()
        .with_context(|| format!("on {host}: {}", output.stderr.trim().trim_start_matches("error: ")))
}
