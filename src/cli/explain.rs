//! `clustercheck explain`: the causes of a failed launch, or the meaning of one code.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::target::{Hosts, Reach, Work};
use super::usage::job_id;
use super::{Format, preflight};
use crate::agent::this_machine::ThisMachine;
use crate::base::account::user_name;
use crate::base::text;
use crate::cli::invocation::Invocation;
use crate::report::terminal::{GREEN, YELLOW};
use crate::report::{table, terminal};
use crate::rules;
use crate::rules::declared::library::Library;
use crate::rules::finding::Finding;
use crate::rules::report::{SCHEMA_VERSION, Verdict};
use crate::rules::{Code, catalog};
use crate::tools::explain::job::{self, Record, State};
use crate::tools::explain::manual::ManualEntry;
use crate::tools::explain::{Harmless, LOG_LIMIT};
use crate::tools::{explain, owner};

/// A log may start with a copy of its script, so only these names show that a file is one.
const SCRIPT_ENDINGS: [&str; 5] = ["sh", "bash", "sbatch", "slurm", "pbs"];

/// Name the likely causes in a failed job's output, or explain one error code
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clustercheck explain slurm-1234.out
  clustercheck explain --job 1234
  timeout 60 mpirun --hostfile hosts.txt ./solver 2>&1 | clustercheck explain -
  clustercheck explain hung.log --hostfile hosts.txt -- ./solver
  clustercheck explain dns.self-unresolvable

Exit status: 2 if a cause was found, 3 if none is known, 0 for a code or for a job that has ended well.")]
pub struct Args {
    /// A file of at most 64 MiB, `-` for stdin, or the code of a finding
    #[arg(value_name = "LOG|CODE", required_unless_present_any = ["hostfile", "job"])]
    subject: Option<PathBuf>,

    /// A Slurm job that has failed, or that waits in the queue
    #[arg(long, value_name = "ID", value_parser = job_id, conflicts_with_all = ["subject", "hostfile"])]
    job: Option<String>,

    /// Also check these hosts, and say which cause that confirms
    #[arg(long, value_name = "FILE")]
    hostfile: Option<PathBuf>,

    /// Also know the codes of the YAML checks in this directory
    #[arg(long, value_name = "DIR")]
    checks: Vec<PathBuf>,

    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    reach: Reach,

    #[command(flatten)]
    work: Work,
}

#[derive(Serialize)]
struct Explanation<'a> {
    schema_version: u32,
    verdict: Verdict,
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    harmless: &'a [Harmless],
}

pub fn run(args: Args) -> Result<u8> {
    if let Some(id) = &args.job {
        return explain_job(id, args.format);
    }
    let path = args.subject.unwrap_or_else(|| "/dev/null".into());
    let subject = path.to_string_lossy();
    let is_stdin = path == Path::new("-");
    if !is_stdin && !path.exists() {
        if let Some(entry) = Code::named(&subject).map(Code::entry) {
            return teach(&ManualEntry::of(entry), args.format);
        }
        let library = Library::load(&args.checks)?;
        if let Some(check) = library.checks().find(|check| check.id.eq_ignore_ascii_case(&subject)) {
            return teach(&ManualEntry::of_declared(check), args.format);
        }
        ensure!(job_id(&subject).is_err(), "there is no file `{subject}`; for a Slurm job, type `--job {subject}`");
        if let Some(code) = catalog::nearest(&subject) {
            bail!("`{subject}` is neither a file nor a code; did you mean `{code}`?");
        }
        ensure!(subject.contains('/'), "`{subject}` is neither a file nor the code of a built-in finding");
    }
    ensure!(!path.is_dir(), "{subject} is a folder; name the log in it, or give `--job ID`");
    if is_stdin && std::io::stdin().is_terminal() {
        terminal::eprint("Paste the launcher's output, then press Ctrl-D.\n");
    }
    let log = text::read(&path, LOG_LIMIT)?;
    let is_script =
        log.starts_with("#!") && path.extension().is_some_and(|it| SCRIPT_ENDINGS.iter().any(|own| it == *own));
    ensure!(
        !is_script && !log.starts_with("\x7fELF"),
        "{subject} is a program or a script, and `explain` reads a job's output. To check a job before it starts, put \
         `clustercheck --` in front of its launch line, or of `sbatch`"
    );
    let scan = explain::Scan::new(&log);
    let findings = explain::causes(&scan, if is_stdin { "stdin" } else { &subject });
    let harmless = explain::harmless(&scan);
    if args.hostfile.is_none() {
        return report(&findings, &harmless, &unexplained(&log), args.format);
    }
    let invocation =
        Invocation::new(&Hosts { hostfile: args.hostfile, reach: args.reach, ..Hosts::default() }, &args.work)?;
    let preflight = rules::judge(&preflight::survey(invocation)?).report;
    let all_clear = "neither the log nor the preflight shows a cause. `clustercheck trial` launches a real job.";
    report(&explain::confirm(findings, &preflight), &harmless, all_clear, args.format)
}

fn explain_job(id: &str, format: Format) -> Result<u8> {
    let Some(record) = Record::of(id, &ThisMachine)? else {
        bail!(
            "Slurm does not know job {id}, or has forgotten it. Give its output: `clustercheck explain slurm-{id}.out`"
        );
    };
    if record.state() == State::Pending {
        return report(&[job::pending(&record, &ThisMachine)], &[], "", format);
    }
    if rustix::process::geteuid().is_root() {
        let uid = record.owner().context("Slurm does not say whose job it is")?;
        if uid != 0 {
            owner::become_user(uid)?;
        }
    }
    let (mut in_output, mut unread) = (Vec::new(), Vec::new());
    // Errors come first, if they have a file of their own.
    for file in record.output_files().into_iter().rev() {
        match text::of_job(&file).and_then(|file| text::read(file, LOG_LIMIT)) {
            Ok(log) => in_output.push(explain::causes(&explain::Scan::new(&log), &file.to_string_lossy())),
            Err(error) => unread.push((file, format!("{error:#}"))),
        }
    }
    let canceller = record.cancelled_by.map(user_name);
    let findings = job::join(&record, canceller, explain::most_telling(in_output), &unread);
    let account = job::account(&record);
    match (record.state(), unread.first()) {
        (State::Completed, None) if findings.is_empty() => {
            print(Verdict::Ready, &[], &[], &format!("the job's output shows no error. {account}."), format)
        }
        (_, Some((_, reason))) => report(&findings, &[], &format!("{reason}. {account}."), format),
        (_, None) => {
            let advice = format!("If it hangs, type `clustercheck why --job {id}`");
            report(&findings, &[], &format!("the job is running, and its output shows no error. {advice}."), format)
        }
    }
}

fn teach(entry: &ManualEntry, format: Format) -> Result<u8> {
    terminal::print(&match format {
        Format::Table => entry.render(terminal::width()),
        Format::Json => terminal::json(entry),
    })?;
    Ok(0)
}

/// A launch has failed, so finding nothing is `unknown`, never `ready`.
fn report(findings: &[Finding], harmless: &[Harmless], if_none: &str, format: Format) -> Result<u8> {
    let verdict = if Verdict::of(findings) == Verdict::Blocked { Verdict::Blocked } else { Verdict::Unknown };
    print(verdict, findings, harmless, if_none, format)
}

fn print(verdict: Verdict, findings: &[Finding], harmless: &[Harmless], if_none: &str, format: Format) -> Result<u8> {
    let width = terminal::width();
    terminal::print(&match format {
        Format::Table if findings.is_empty() => last_line(verdict, if_none, width) + &render_harmless(harmless, width),
        Format::Table => {
            let shown = Vec::from_iter(findings.iter().map(|finding| table::finding(finding, width)));
            shown.join("\n") + &render_harmless(harmless, width)
        }
        Format::Json => terminal::json(&Explanation { schema_version: SCHEMA_VERSION, verdict, findings, harmless }),
    })?;
    Ok(verdict.exit_status(false))
}

fn last_line(verdict: Verdict, text: &str, width: Option<usize>) -> String {
    let (label, style) = if verdict == Verdict::Ready { ("ok: ", GREEN) } else { ("unknown: ", YELLOW) };
    let message = table::wrap(text, label, "  ", width);
    format!("{style}{label}{style:#}{}\n", &message[label.len()..])
}

fn render_harmless(harmless: &[Harmless], width: Option<usize>) -> String {
    let one = |Harmless { line, phrase, reason }: &Harmless| {
        format!("\n{}\n", table::wrap(&format!("line {line}, `{phrase}`. {reason}"), "harmless: ", "  ", width))
    };
    harmless.iter().map(one).collect()
}

fn unexplained(log: &str) -> String {
    let reason = if log.trim().is_empty() {
        "the log is empty. Launchers write their errors to stderr, which `2>&1` captures, and many hangs print nothing."
    } else if log.chars().take(16).any(|c| c == char::REPLACEMENT_CHARACTER) {
        "the log is not plain text. If it is compressed, type `zcat LOG | clustercheck explain -`."
    } else {
        "this log shows no error. If the job failed, its errors may be in another file. If it hangs, \
         type `clustercheck why`."
    };
    format!("{reason} Add `--hostfile FILE` to test the hosts.")
}
