//! `clustercheck env`: the settings under which the job runs.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::Format;
use super::target::{Hosts, Work};
use crate::base::shell::Shell;
use crate::base::text;
use crate::base::text::{printable, quote};
use crate::cli::invocation::Invocation;
use crate::facts::Snapshot;
use crate::job::{Assignment, Job, Origin, Severity};
use crate::launch::line::torch;
use crate::launch::{Launch, StartedBy};
use crate::report::{table, terminal};
use crate::rules;
use crate::rules::AREAS;
use crate::rules::finding::{Finding, Fix, Purpose};
use crate::rules::report::{SCHEMA_VERSION, Verdict};
use crate::survey::Survey;
use crate::tools::cure;
use crate::tools::cure::{Cure, Target};
use crate::tools::rehearse::When;

/// Print the environment variables that make the job run
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  eval \"$(clustercheck env hosts.txt -- ./solver)\"
  mpirun $(clustercheck env hosts.txt --flags) --hostfile hosts.txt ./solver

Exit status: 0 if the job runs with these settings, 2 if no setting can help, 3 if that is not known.")]
pub struct Args {
    /// The shell to write for [default: the one that runs this command]
    #[arg(long, value_enum)]
    shell: Option<Shell>,

    /// Print options for mpirun or torchrun instead
    #[arg(long, conflicts_with = "shell")]
    flags: bool,

    /// If a firewall is in the way, look for a range of ports that it leaves open among these hosts
    #[arg(long)]
    find_ports: bool,

    /// Go by the other checks alone, and print a cure that no rehearsal has tried
    #[arg(long, value_name = "AREA", value_parser = ["launch"])]
    skip: Option<String>,

    /// Work from a file written by --save, without contacting any host
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "hostfile", "list", "find_ports", "command", "mpi", "ranks", "threads", "rankfile", "paths", "ports",
    ])]
    snapshot: Option<PathBuf>,

    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    hosts: Hosts,

    #[command(flatten)]
    work: Work,
}

#[derive(Serialize)]
struct SettingsReport<'a> {
    schema_version: u32,
    /// With the settings made.
    verdict: Verdict,
    settings: &'a [Assignment],
    findings: &'a [Finding],
}

pub fn run(args: Args) -> Result<u8> {
    let no_model = "settings belong to one MPI, and none that clustercheck models is on PATH; load yours, name it with \
        --mpi, or give your torchrun line after `--`";
    let (job, cure) = match &args.snapshot {
        Some(path) => {
            let mut snapshot = Snapshot::load(path)?;
            ensure!(snapshot.job.is_modelled(), no_model);
            let skipped = AREAS
                .iter()
                .map(|area| area.id)
                .find(|&id| !["pingpong", "launch"].contains(&id) && !snapshot.areas.includes(id));
            if let Some(area) = skipped {
                bail!("{} was saved without the area `{area}`; save it again with no --only or --skip", path.display());
            }
            (snapshot.job.clone(), cure::find_settings(Target::Saved(&mut snapshot))?)
        }
        None => {
            let mut invocation = Invocation::new(&args.hosts, &args.work)?;
            ensure!(invocation.job.is_modelled(), no_model);
            invocation.options.areas.skip.extend(["pingpong".to_owned()].into_iter().chain(args.skip.clone()));
            let mut survey = Survey::start(invocation.job.clone(), &invocation.options)?;
            args.work.allow_for_other_hosts(&mut survey.snapshot);
            survey.observe(&rules::probes(&survey.snapshot.areas))?;
            let when = if args.work.starts_next { When::Predicted } else { When::Always };
            let target = Target::Live { survey: &mut survey, find_ports: args.find_ports, when };
            (invocation.job, cure::find_settings(target)?)
        }
    };
    let verdict = cure.report.verdict;
    let settings = if verdict == Verdict::Blocked { &[] } else { &cure.assignments[..] };
    terminal::print(&match args.format {
        Format::Json => terminal::json(&SettingsReport {
            schema_version: SCHEMA_VERSION,
            verdict,
            settings,
            findings: &cure.report.findings,
        }),
        Format::Table if args.flags => flags(&job, settings)?,
        Format::Table => lines(args.shell.unwrap_or_else(Shell::of_caller), settings),
    })?;
    terminal::eprint(&account(&job, &cure, &args));
    Ok(verdict.exit_status(false))
}

/// Lines for csh and fish end in a semicolon, since their backquotes and brackets join them.
fn lines(shell: Shell, settings: &[Assignment]) -> String {
    let end = if shell == Shell::Sh { "\n" } else { ";\n" };
    settings.iter().map(|it| shell.assign(it.name, it.value.as_deref()) + end).collect()
}

/// `$(…)` does not read quotes and `eval` does, so only words that need none are printed.
fn flags(job: &Job, settings: &[Assignment]) -> Result<String> {
    let is_plain = |word: &String| quote(&word.replace('^', "-")).len() == word.len();
    let mut words = Vec::new();
    for assignment in settings {
        match Launch::of(job).options_for(assignment).filter(|flags| flags.iter().all(is_plain)) {
            Some(flags) => words.extend(flags),
            None => {
                bail!(
                    "{} cannot be printed as an option of the launcher; leave --flags out, and export it",
                    assignment.name
                )
            }
        }
    }
    Ok(if words.is_empty() { String::new() } else { words.join(" ") + "\n" })
}

/// For stderr: what the settings are for, or why there are none.
fn account(job: &Job, cure: &Cure, args: &Args) -> String {
    let standing =
        cure.report.findings.iter().filter(|finding| finding.severity == Severity::Error || finding.inconclusive);
    let is_done = |fix: &Fix| args.find_ports && fix.purpose == Some(Purpose::FindPorts);
    let show = |mut finding: Finding| {
        finding.fixes.retain(|fix| !is_done(fix));
        table::finding(&finding, terminal::width()) + "\n"
    };
    let mut out: String = standing.cloned().map(show).collect();
    out += &match cure.report.verdict {
        Verdict::Blocked if cure.runs_on_fewer_hosts && !cure.wants_port_search => {
            let write = format!("{} --write-hostfile good.txt", job.hosts.given_to("clustercheck"));
            format!(
                "no setting can help on all of these hosts. To write a hostfile of those that work, type:\n  {}",
                printable(&write)
            )
        }
        Verdict::Blocked if cure.wants_port_search && !args.find_ports => {
            "no setting can help, unless --find-ports finds a range that is open".to_owned()
        }
        Verdict::Blocked if cure.wants_port_search => {
            "no setting can help: no range of 20 ports or more is open on all hosts".to_owned()
        }
        Verdict::Blocked => "no setting can help".to_owned(),
        _ if cure.is_withheld => {
            "no setting is printed, since none could be tried in a rehearsal. To see one that may \
             help, add `--skip launch`"
                .to_owned()
        }
        Verdict::Unknown => "not everything could be checked, so these settings may not be enough".to_owned(),
        _ if cure.cured.is_empty() => "the job needs no setting here".to_owned(),
        _ if Launch::of(job).startup().started_by == StartedBy::User => {
            format!(
                "these settings cure {}. Set them on every host, or put them right before the word that starts the job \
                 there, such as `torchrun`",
                text::list(&cure.cured)
            )
        }
        _ => format!("these settings cure {}", text::list(&cure.cured)),
    };
    for assignment in cure.assignments.iter().filter(|_| cure.report.verdict != Verdict::Blocked) {
        if let Some(origin @ (Origin::LaunchLine | Origin::OptionsFile(_))) =
            job.settings.setting(assignment.name).map(|it| &it.origin)
        {
            let _ = write!(
                out,
                "\nalso remove {} from {}. The value there would overrule the new one",
                torch::option_of(assignment.name).unwrap_or(assignment.name.to_owned()),
                printable(&origin.to_string())
            );
        }
    }
    out + "\n"
}
