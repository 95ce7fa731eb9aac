//! What the rest of a log says about one of its lines.

use std::collections::HashMap;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;

use super::lines::Log;
use super::pattern::fixed;
use super::scan::{Sighting, searcher};
use crate::rules::Code;
use crate::rules::catalog::{self, Rank};

/// Lines of several copies of a program stand at most this far apart, if their output is not buffered.
const LINES_BETWEEN_COPIES: usize = 10;
/// No more lines of a log than these are compared with each other.
const LINES_COMPARED: usize = 20_000;
/// A job has outlived a message if it then prints so many steps of its work, and ends with a word of success.
const STEPS_OF_WORK: usize = 4;

static NOISE: LazyLock<AhoCorasick> = LazyLock::new(|| searcher(catalog::noise().map(|(phrase, _)| phrase), 0));
static PYTHON_FRAME: LazyLock<Regex> = LazyLock::new(|| fixed(r#"File "[^"]*", line \d+, in \S+$"#));
static PYTHON_EXCEPTION: LazyLock<Regex> =
    LazyLock::new(|| fixed(r"(?:^|[:)] )[\w.]*(?:Error|Exception|error)(?::|$)"));
/// A line that `set -x` shows, a line that calls itself a warning or less, or one that says how the program goes on.
static NO_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let goes_on =
        "continuing|ignoring|ignored|fall(?:ing|s)? ?back|retrying|skipping|will (?:proceed|retry|use)|instead";
    fixed(&format!(r"^\++ |\b(?:INFO|DEBUG|WARN|NOTE)\b|^\[?[WI]\d{{3}}| [WI] \S+:\d+\]|(?i-u:warning|{goes_on})"))
});
/// Open MPI's help texts speak of errors at length, also where it goes on.
static OPEN_MPI_HELP: LazyLock<Regex> = LazyLock::new(|| fixed(r"Open\sMPI|PMIx|\bMCA\b|mpirun|prterun|[Hh]ost: "));
static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    fixed(
        r"(?i-u)\b(?:success(?:ful|fully)?|completed?|done|finished|converged|elapsed|wall ?time|normal termination)\b",
    )
});

/// Whether the line is noise, or only quotes a message.
pub fn is_no_message(log: &Log, offset: usize, rank: Rank) -> bool {
    let line = log.line_at(offset);
    let is_in_traceback = || log.line_above(offset).is_some_and(|above| PYTHON_FRAME.is_match(above));
    NOISE.is_match(line)
        || (is_in_traceback() && !PYTHON_EXCEPTION.is_match(line))
        || (matches!(rank, Rank::PassedOn | Rank::Complaint) && is_no_failure(line))
        || (rank == Rank::Complaint && log.frame_around(offset).is_some_and(|it| OPEN_MPI_HELP.is_match(&log.text[it])))
}

fn is_no_failure(line: &str) -> bool {
    NO_FAILURE.is_match(line) && !line.contains("NCCL WARN") && !PYTHON_EXCEPTION.is_match(line)
}

/// Whether the log's last lines say that the program came to its end.
pub fn ends_well(log: &Log) -> bool {
    SUCCESS.is_match(&log.text[log.tail(2)])
}

/// Whether the job did its work after all these failures. A script goes on after a command that fails, a library turns
/// to another network, and a program catches an exception.
pub fn are_outlived(log: &Log, failures: &[&Sighting]) -> bool {
    let may_be_outlived = |found: &&Sighting| match found.message.rank {
        Rank::Cause => found.entry.code.area() == "script",
        Rank::Symptom => !found.message.repeated && !found.message.by_each_copy,
        rank => rank == Rank::Fatal && found.entry.code != Code::ProgramCrashed,
    };
    let is_before_work = |last: &&Sighting| shows_work(&log.text[last.range.end..]);
    failures.iter().all(may_be_outlived) && ends_well(log) && failures.last().is_some_and(is_before_work)
}

/// Steps of work are lines that differ only in their numbers. A site's summary of a job has none.
fn shows_work(text: &str) -> bool {
    let lines = text.lines().rev().take(LINES_COMPARED);
    let mut steps: HashMap<String, usize> = HashMap::new();
    for line in lines.filter(|line| line.contains(|c: char| c.is_ascii_digit()) && !line.contains("0x")) {
        *steps.entry(line.replace(|c: char| c.is_ascii_digit() || "-+.".contains(c), "")).or_default() += 1;
    }
    steps.values().any(|count| *count >= STEPS_OF_WORK)
}

/// Whether several copies of a program printed the same line. One program that runs twice prints it twice too, but not
/// close together, and not with all its other lines.
pub fn is_printed_by_copies(log: &Log, found: &[Sighting]) -> bool {
    let line = |found: &Sighting| log.line_at(found.range.start);
    let Some(first) = found.first() else { return false };
    let Some(twin) =
        found.iter().find(|it| line(it) == line(first) && it.range.start > log.line_around(first.range.end).end)
    else {
        return false;
    };
    if twin.range.start < log.widened(&first.range, 0, LINES_BETWEEN_COPIES).end {
        return true;
    }
    // The times of copies differ, but their tables of results agree.
    let mut counts: HashMap<&str, usize> = HashMap::new();
    log.text.lines().take(LINES_COMPARED).for_each(|line| *counts.entry(line).or_default() += 1);
    let is_figures = |line: &&str| line.contains(' ') && line.split(' ').all(|word| word.parse::<f64>().is_ok());
    let results = Vec::from_iter(counts.iter().filter(|(line, _)| is_figures(line)).map(|(_, count)| *count));
    let repeated = counts.values().filter(|count| **count > 1).count();
    2 * repeated > counts.len() && results.iter().all(|count| *count > 1)
}

/// The tools that have left their own marks in a log.
pub struct Tools {
    srun: bool,
    mpirun: bool,
    pytorch: bool,
}

impl Tools {
    pub fn of(log: &Log) -> Self {
        let shows = |marks: &str| fixed(marks).is_match(&log.text);
        Self {
            srun: shows("srun:|slurmstepd"),
            mpirun: shows(r"mpirun|mpiexec|prterun|\[proxy:|BAD TERMINATION"),
            pytorch: shows("torch|NCCL|nccl|c10d|gloo|deepspeed"),
        }
    }

    /// Whether a cause is about a tool that did not start this job.
    pub fn rule_out(&self, code: Code) -> bool {
        let is_absent = match code.area() {
            "torch" => !self.pytorch,
            _ => code == Code::PlacementNoPmi && !self.srun,
        };
        is_absent && self.mpirun
    }
}
