//! A trial, for a person.

use std::fmt::Write;

use super::spawn::{Landing, SpawnTrial};
use super::wiring::Wire;
use super::{Messages, Trial};
use crate::base::text::{count, printable, shorten};
use crate::job::hosts::fold;
use crate::report::table;
use crate::report::terminal::BOLD;
use crate::rules::finding::Finding;

const MAX_RANKS_DRAWN: usize = 8;

pub fn trial(trial: &Trial, width: Option<usize>) -> String {
    let mut out = format!("{BOLD}{}{BOLD:#} · {}\n\n", printable(&trial.mpi), printable(&trial.command));
    if !trial.ranks.is_empty() {
        out += &tree(trial);
    }
    // A remote rank shows the most.
    let example = trial.ranks.iter().find(|wire| wire.host != trial.launch_host).or(trial.ranks.first());
    if let Some(wire) = example.filter(|wire| !wire.carriers.is_empty()) {
        let rows = wire.carriers.iter().map(|it| [&it.name, &it.value, &it.meaning].map(|it| printable(it)).to_vec());
        let title = printable(&format!("given to {} on {}", rank_name(wire), wire.host));
        let _ = writeln!(out, "\n{}\n", table::columns(&[&title, "value", "meaning"], rows, width).trim_end());
    }
    let messages = match &trial.messages {
        Messages::Passed { by } => format!("they exchanged messages through {}", printable(by)),
        Messages::Failed { .. } | Messages::Alone { .. } | Messages::NotTried { .. } => {
            "no exchange of messages was completed".to_owned()
        }
    };
    let (started, asked) = (trial.ranks.len(), count(trial.ranks_asked, "rank"));
    let verdict = trial.verdict.name();
    out + &findings(&trial.findings, width)
        + &format!("{BOLD}{verdict}:{BOLD:#} {started} of {asked} started; {messages} ({:.1} s)\n", trial.seconds)
}

fn rank_name(wire: &Wire) -> String {
    wire.rank.map_or_else(|| "a rank".to_owned(), |rank| format!("rank {rank}"))
}

fn tree(trial: &Trial) -> String {
    let mut out = format!("launcher on {}\n", printable(&trial.launch_host));
    let (drawn, rest) = trial.ranks.split_at(trial.ranks.len().min(MAX_RANKS_DRAWN));
    for (index, wire) in drawn.iter().enumerate() {
        let (branch, stem) = if index + 1 == trial.ranks.len() { ("└─", "  ") } else { ("├─", "│ ") };
        let reaches = wire.rank_calls.as_ref().map(|it| format!(", by {it}")).unwrap_or_default();
        let rank = printable(&format!("{}{reaches}", rank_name(wire)));
        let calls = wire.daemon_calls.map(|peer| format!(", connected to {peer}")).unwrap_or_default();
        let _ = match ["mpirun", "mpiexec", "orterun", "prterun"].iter().any(|name| wire.daemon.starts_with(name)) {
            true => writeln!(out, "{branch} {rank}, with no daemon between"),
            false => {
                let daemon = printable(&format!("{} on {}", wire.daemon, wire.host));
                writeln!(out, "{branch} {daemon}{calls}\n{stem} └─ {rank}")
            }
        };
    }
    if !rest.is_empty() {
        let hosts = printable(&shorten(&fold(rest.iter().map(|wire| &wire.host)), 200));
        let _ = writeln!(out, "└─ {} more, on {hosts}", rest.len());
    }
    out
}

fn findings(findings: &[Finding], width: Option<usize>) -> String {
    findings.iter().map(|finding| table::finding(finding, width) + "\n").collect()
}

pub fn spawn(trial: &SpawnTrial, width: Option<usize>) -> String {
    let rows = trial.forms.iter().map(|attempt| {
        let result = match attempt.result {
            Landing::Works => "works",
            Landing::Misplaced => "MISPLACED",
            Landing::Fails => "FAILS",
            Landing::Hangs => "HANGS",
        };
        [&attempt.start, &attempt.info.join(" "), result, &fold(&attempt.children)].map(printable).to_vec()
    });
    let best = trial.forms.iter().find(|attempt| Some(attempt.form) == trial.recommended);
    format!(
        "{BOLD}{}{BOLD:#} · {} children, meant for {}\n\n{}\n\n{}{BOLD}{}:{BOLD:#} {}\n",
        printable(&trial.mpi),
        trial.wanted.len(),
        printable(&fold(&trial.wanted)),
        table::columns(&["parent", "MPI_Info", "result", "children ran on"], rows, width).trim_end(),
        findings(&trial.findings, width),
        trial.verdict.name(),
        printable(&best.map_or_else(|| "no form of spawn works here".to_owned(), |best| best.advice())),
    )
}
