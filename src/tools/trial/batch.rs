//! A trial of a batch job: a small copy of its request is submitted, and its script is rehearsed there.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::agent::this_machine::ThisMachine;
use crate::base::scratch::Remover;
use crate::base::text::{self, command_line, count, printable, quote, shorten};
use crate::job::Severity;
use crate::launch::System;
use crate::launch::batch::trial::{MINUTES, Trial};
use crate::report::terminal;
use crate::rules::Code;
use crate::rules::report::{Report, Verdict};

/// What a line with fixed numbers meets only because the job was cut down.
const OF_CUTTING: [Code; 7] = [
    Code::PlacementTooFewSlots,
    Code::PlacementWrongCount,
    Code::SchedulerRequestRefused,
    Code::HostfileOutsideAllocation,
    Code::TorchNodeCount,
    Code::TorchEndpoint,
    Code::MpiBadOption,
];
const MOST_BETWEEN_LOOKS: Duration = Duration::from_secs(10);

fn say(text: &str) {
    terminal::eprint(&format!("clustercheck: {}\n", printable(text)));
}

/// The nodes must see it, and the user's own folders stay as they are.
fn shared_folder() -> Result<tempfile::TempDir> {
    let cache = PathBuf::from(std::env::var_os("HOME").context("HOME is not set")?).join(".cache/clustercheck");
    std::fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
    Ok(tempfile::Builder::new().prefix("trial.").permissions(PermissionsExt::from_mode(0o700)).tempdir_in(cache)?)
}

pub fn run(trial: &Trial, sbatch: &str) -> Result<Report> {
    let folder = shared_folder()?;
    let _folder_remover = Remover::watch(folder.path());
    let [binary, report, log] =
        ["clustercheck", "report", "log"].map(|it| folder.path().join(it).to_string_lossy().into_owned());
    std::fs::copy("/proc/self/exe", &binary).context("cannot put a copy of this program in your home")?;
    let exports =
        String::from_iter(trial.variables.iter().map(|(name, value)| format!("export {name}={}\n", quote(value))));
    let check = format!("{} --format=json --timeout={}m", quote(&binary), MINUTES - 1);
    let script =
        format!("#!/bin/bash\n{exports}exec {check} -- {} >{}\n", command_line(&trial.command), quote(&report));

    say(&format!(
        "this submits a job of {} for at most {MINUTES} minutes; Ctrl-C cancels it",
        count(trial.nodes as usize, "node")
    ));
    let own = ["--parsable", "--job-name=clustercheck-trial", &format!("--output={log}"), &format!("--error={log}")];
    let arguments = Vec::from_iter(trial.options.iter().map(String::as_str).chain(own));
    // These variables would bring back the options that were left out.
    let unset = ["SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_INPUT", "SBATCH_SIGNAL"].map(|name| (name, None));
    let output = ThisMachine.feed(Path::new(sbatch), &arguments, &unset, &script);
    let id = output.stdout.lines().filter_map(|line| line.split(';').next()).rfind(|it| it.parse::<u64>().is_ok());
    let Some(id) = id else { bail!("sbatch refuses the trial: {}", shorten(output.stderr.trim(), 300)) };
    let _canceller = Remover::of_job(id);
    wait_for(id);

    // Opening the folder has NFS ask its server again.
    ThisMachine.list(folder.path());
    let parsed =
        text::read(Path::new(&report), 64 << 20).ok().and_then(|json| serde_json::from_str::<Report>(&json).ok());
    let said = text::read(Path::new(&log), 1 << 20)
        .unwrap_or_else(|_| "it left no output; the nodes may not see your home".to_owned());
    ensure!(parsed.is_some(), "job {id} gave no report: {}", shorten(said.trim(), 400));
    let mut report = parsed.context("there is no report")?;
    let may_be_ours = |it: &&mut crate::rules::finding::Finding| {
        OF_CUTTING.iter().any(|code| it.code == *code) && it.severity == Severity::Error
    };
    for finding in report.findings.iter_mut().filter(|_| trial.is_cut).filter(may_be_ours) {
        (finding.severity, finding.inconclusive) = (Severity::Warning, true);
        finding.evidence.push(format!(
            "the trial had only {}; a line that takes its numbers from Slurm's variables fits any",
            count(trial.nodes as usize, "node")
        ));
    }
    report.verdict = Verdict::of(&report.findings);
    Ok(report)
}

/// Tells each change of the job's state.
fn wait_for(id: &str) {
    let (started, mut told) = (Instant::now(), String::new());
    loop {
        let output = ThisMachine.run(Path::new("squeue"), &["--noheader", "--format=%T (%r)", "--jobs", id], &[]);
        let state = output.stdout.trim().trim_end_matches(" (None)").to_lowercase();
        // A controller that is busy says nothing of the job.
        if (output.succeeded() && state.is_empty())
            || state.starts_with("completing")
            || output.stderr.contains("Invalid job id")
        {
            return;
        } else if !state.is_empty() && state != told {
            say(&format!("job {id} is {state}"));
            told = state;
        }
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(300), MOST_BETWEEN_LOOKS));
    }
}
