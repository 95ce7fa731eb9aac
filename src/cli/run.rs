//! `clustercheck run`: the preflight, and then the launch line. All our own work is done by children, so that no
//! fault in it can cost the user the job. This process itself becomes the job.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use serde::Deserialize;

use super::values::duration;
use crate::base::process;
use crate::base::text::{command_line, printable, shorten};
use crate::job::Severity;
use crate::report::{table, terminal};
use crate::rules::finding::Finding;
use crate::rules::report::Verdict;
use crate::tools::run::watcher::{self, Silence, Watcher};
use crate::tools::run::{self, inherited};

/// Check a launch line, and then run it, unless it is sure to fail
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clustercheck run -- srun ./solver
  clustercheck run --cure --stalled 10m -- mpirun --hostfile hosts.txt ./solver

Exit status: 2 if the preflight is blocked; otherwise the job's own.")]
pub struct Args {
    /// The hosts, for a line that names none
    hostfile: Option<String>,

    /// First make the settings that `clustercheck env` would print
    #[arg(long)]
    cure: bool,

    /// If the job prints nothing for this long, run `clustercheck why` once; the job is left alone
    #[arg(long, value_name = "TIME", value_parser = duration)]
    stalled: Option<Duration>,

    /// Leave these areas out of the check
    #[arg(long, value_name = "AREAS")]
    skip: Option<String>,

    /// Start the job if the check has not finished by then
    #[arg(long, short = 't', value_name = "TIME", default_value = "2m", value_parser = duration)]
    timeout: Duration,

    /// The launch line
    #[arg(last = true, required = true, value_name = "LINE")]
    line: Vec<OsString>,
}

/// What is needed of the JSON of the preflight, or of `env`.
#[derive(Deserialize)]
struct Answer {
    verdict: Verdict,
    findings: Vec<Finding>,
    #[serde(default)]
    settings: Vec<Setting>,
}

#[derive(Deserialize)]
struct Setting {
    name: String,
    value: Option<String>,
}

fn ourselves() -> Command {
    let mut command = process::ourselves();
    command.stdin(Stdio::null());
    // SAFETY: a bare system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?)) };
    command
}

fn say(text: &str) {
    terminal::eprint(&format!("clustercheck: {}\n", printable(text)));
}

pub fn run(args: Args) -> u8 {
    inherited::ignore_notices();
    if args.cure {
        args.cure();
    }
    let answer = args.ask(ourselves().args(args.skip.as_ref().map(|areas| format!("--skip={areas}"))));
    match answer {
        Ok(Answer { verdict: Verdict::Ready, .. }) => say("ready"),
        Ok(Answer { verdict, findings, .. }) => {
            let alarms = findings.iter().filter(|it| it.severity != Severity::Note);
            alarms.for_each(|finding| terminal::eprint(&(table::finding(finding, None) + "\n")));
            if verdict == Verdict::Blocked {
                if args.cure {
                    say("--cure found no setting that helps");
                }
                say("blocked, so the job was not started. To start it anyway, take `clustercheck run --` off the line");
                return verdict.exit_status(false);
            }
            say(&format!("{}; starting the job", verdict.name()));
        }
        Err(reason) => say(&format!("the preflight gave no answer ({reason}); starting the job")),
    }
    watcher::leave(args.stalled.is_some(), |watcher| args.watch(watcher));
    let error = run::become_job(&args.line);
    say(&format!("cannot start {}: {error}", args.line[0].display()));
    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
}

impl Args {
    /// The error is the child's last words.
    fn ask(&self, command: &mut Command) -> Result<Answer, String> {
        command.args(["--format=json", "--starts-next"]).arg(format!("--timeout={}ms", self.timeout.as_millis()));
        command.args(self.hostfile.as_deref().map(crate::base::text::operand).as_deref()).arg("--").args(&self.line);
        let mut said = Vec::new();
        let heard = io::pipe().and_then(|(mut reader, writer)| {
            let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
            command.stdout(Stdio::null()).stderr(Stdio::null());
            reader.read_to_end(&mut said)?;
            child.wait()
        });
        let said = String::from_utf8_lossy(&said);
        let json =
            said.find('{').and_then(|at| serde_json::Deserializer::from_str(&said[at..]).into_iter().next()?.ok());
        json.ok_or_else(|| match (said.lines().next(), heard) {
            (Some(line), _) => shorten(line.trim_start_matches("error: "), 300),
            (None, Ok(status)) => status.to_string(),
            (None, Err(error)) => error.to_string(),
        })
    }

    fn cure(&self) {
        let skip =
            self.skip.as_ref().filter(|areas| areas.split(',').any(|it| it == "launch")).map(|_| "--skip=launch");
        let settings = self.ask(ourselves().arg("env").args(skip)).map(|answer| answer.settings).unwrap_or_default();
        let words = settings
            .iter()
            .map(|Setting { name, value }| value.as_ref().map_or(format!("-u{name}"), |it| format!("{name}={it}")));
        if !settings.is_empty() {
            say(&format!("--cure puts this in front of the line: env {}", command_line(words)));
        }
        for Setting { name, value } in &settings {
            run::set_variable(name.as_ref(), value.as_deref().map(OsStr::new));
        }
    }

    fn watch(&self, watcher: &Watcher) {
        if let Some(patience) = self.stalled {
            self.look_into_stall(watcher, patience);
        }
        if let Some(output) = watcher.output_of_failure() {
            explain(&output);
        }
    }

    fn look_into_stall(&self, watcher: &Watcher, patience: Duration) {
        match watcher.wait_for_silence(patience) {
            Silence::JobEnded => {}
            Silence::CannotTell => say("--stalled cannot see what this job prints; send its output to a file"),
            Silence::Lasted => {
                let time = humantime::format_duration(patience);
                say(&format!("the job has printed nothing for {time}; it goes on while we look"));
                let mut why = ourselves();
                why.args(["why", &format!("--pid={}", watcher.job)]).args(&self.hostfile).stdout(io::stderr());
                if let Ok(child) = why.spawn() {
                    watcher.wait_while_job_runs(child);
                }
            }
        }
    }
}

/// Says nothing unless the output shows a cause.
fn explain(output: &[u8]) -> Option<()> {
    let mut command = ourselves();
    command.args(["explain", "-", "--format=json"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let _ = child.stdin.take()?.write_all(output);
    let answer: Answer = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    (answer.verdict == Verdict::Blocked).then(|| {
        let findings = answer.findings.iter().map(|finding| format!("\n{}", table::finding(finding, None)));
        // The job's script has gone on by now, and one write keeps its lines out of ours.
        terminal::eprint(&format!(
            "clustercheck: the job has ended, and its output points to this:\n{}",
            String::from_iter(findings)
        ));
    })
}
