//! What Slurm remembers of one job.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::base::text::shorten;
use crate::launch::System;

/// `scontrol` prints these up to the end of their line, since they may hold spaces.
const WHOLE_LINE: [&str; 6] = ["JobName", "Command", "Comment", "WorkDir", "StdOut", "StdErr"];
/// The columns of `sacct`, each with the name that `scontrol` has for it.
const ACCOUNTED: [(&str, &str); 12] = [
    ("JobID", "Step"),
    ("JobIDRaw", "JobId"),
    ("State", "JobState"),
    ("ExitCode", "ExitCode"),
    ("Elapsed", "RunTime"),
    ("Timelimit", "TimeLimit"),
    ("NodeList", "NodeList"),
    ("User", "UserId"),
    ("UID", "UID"),
    ("MaxRSS", "MaxRSS"),
    ("WorkDir", "WorkDir"),
    ("JobName", "JobName"),
];
/// No name or path holds this.
const SEPARATOR: &str = "\x1f";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Running,
    Completed,
    Failed,
    Cancelled,
    Preempted,
    TimedOut,
    OutOfMemory,
    NodeFailed,
}

/// Slurm's fields, under the names that `scontrol` gives them.
#[derive(Default)]
pub struct Record {
    fields: HashMap<String, String>,
    /// The job's steps. Only accounting knows them.
    steps: Vec<Record>,
    /// The user id of whoever cancelled it. Only accounting knows that.
    pub cancelled_by: Option<u32>,
    /// How many other tasks its array has.
    pub siblings: usize,
}

impl Record {
    /// The controller forgets a job some minutes after its end. Accounting keeps less of it, for longer.
    pub fn of(id: &str, system: &dyn System) -> Result<Option<Self>> {
        ensure!(system.which("scontrol", None).is_some(), "--job needs Slurm, and scontrol is not on PATH");
        let answer = system.run(Path::new("scontrol"), &["show", "job", id], &[]);
        if !answer.succeeded() && !answer.stderr.contains("Invalid job id") {
            bail!("Slurm does not answer: {}", shorten(answer.stderr.lines().last().unwrap_or_default(), 200));
        }
        let held = most_telling(answer.stdout.split("\n\n").filter_map(Self::from_scontrol).collect());
        if held.as_ref().is_some_and(|record| matches!(record.state(), State::Pending | State::Running)) {
            return Ok(held);
        }
        let accounted = Self::accounted(held.as_ref().map_or(id, |record| record.get("JobId")), system);
        Ok(match (held, accounted) {
            (Some(held), Some(accounted)) => Some(Self { fields: held.fields, siblings: held.siblings, ..accounted }),
            (held, accounted) => held.or(accounted),
        })
    }

    fn from_scontrol(text: &str) -> Option<Self> {
        let mut fields = HashMap::new();
        for mut rest in text.lines().map(str::trim_start) {
            while let Some((name, after)) = rest.split_once('=') {
                let name = name.rsplit(' ').next().unwrap_or(name);
                let value = if WHOLE_LINE.contains(&name) { after } else { after.split(' ').next().unwrap_or(after) };
                fields.entry(name.to_owned()).or_insert_with(|| value.to_owned());
                rest = &after[value.len()..];
            }
        }
        fields.contains_key("JobState").then(|| Self { fields, ..Self::default() })
    }

    fn accounted(id: &str, system: &dyn System) -> Option<Self> {
        let ask = |columns: &[(&str, &str)]| {
            let format = format!("--format={}", Vec::from_iter(columns.iter().map(|it| it.0)).join(","));
            let options = ["--noheader", "--parsable2", "--delimiter", SEPARATOR, &format, "--jobs", id];
            let listing = system.run(Path::new("sacct"), &options, &[]).stdout;
            let row = |line: &str| {
                let fields = columns.iter().zip(line.split(SEPARATOR)).map(|(it, value)| (it.1.into(), value.into()));
                Self { fields: fields.collect(), ..Self::default() }
            };
            Some(Vec::from_iter(listing.lines().map(row))).filter(|rows| !rows.is_empty())
        };
        // Accounting has the names of the output files from release 24.05 on.
        let with_files = [&ACCOUNTED[..], &[("StdOut", "StdOut"), ("StdErr", "StdErr")]].concat();
        let rows = ask(&with_files).or_else(|| ask(&ACCOUNTED))?;
        let (steps, jobs): (Vec<Self>, _) = rows.into_iter().partition(|row| row.get("Step").contains('.'));
        let mut job = most_telling(jobs)?;
        let own = format!("{}.", job.get("Step"));
        job.steps = steps.into_iter().filter(|step| step.get("Step").starts_with(&own)).collect();
        job.cancelled_by = job.get("JobState").strip_prefix("CANCELLED by ").and_then(|uid| uid.parse().ok());
        if let Some((array, task)) = own.trim_end_matches('.').split_once('_') {
            job.fields.extend([("ArrayJobId".into(), array.into()), ("ArrayTaskId".into(), task.into())]);
        }
        Some(job)
    }

    /// Empty if Slurm has no value for it.
    pub fn get(&self, name: &str) -> &str {
        let value = self.fields.get(name).map_or("", String::as_str);
        if ["(null)", "None", "None assigned", "Unknown", "N/A"].contains(&value) { "" } else { value }
    }

    /// As the user knows it, such as `17_3` for a task of an array.
    pub fn id(&self) -> String {
        match self.get("ArrayTaskId").parse::<u32>() {
            Ok(task) => format!("{}_{task}", self.get("ArrayJobId")),
            Err(_) => self.get("JobId").to_owned(),
        }
    }

    /// The id of the user whose job it is.
    pub fn owner(&self) -> Option<u32> {
        let in_brackets = self.get("UserId").split_once('(').map(|(_, uid)| uid.trim_end_matches(')'));
        in_brackets.unwrap_or(self.get("UID")).parse().ok()
    }

    pub fn state(&self) -> State {
        match self.get("JobState").split(' ').next().unwrap_or_default() {
            "PENDING" | "REQUEUED" | "REQUEUE_HOLD" | "SPECIAL_EXIT" | "RESV_DEL_HOLD" => State::Pending,
            "TIMEOUT" | "DEADLINE" => State::TimedOut,
            "CANCELLED" => State::Cancelled,
            "PREEMPTED" => State::Preempted,
            "NODE_FAIL" | "BOOT_FAIL" => State::NodeFailed,
            // A script may go on, and even end well, after one of its steps was killed.
            "OUT_OF_MEMORY" => State::OutOfMemory,
            _ if self.steps.iter().any(|step| step.state() == State::OutOfMemory) => State::OutOfMemory,
            "COMPLETED" => State::Completed,
            "FAILED" => State::Failed,
            _ => State::Running,
        }
    }

    /// The most memory that a task was seen to hold, in Slurm's words.
    pub fn peak_memory(&self) -> Option<&str> {
        let killed = self.steps.iter().filter(|step| step.state() == State::OutOfMemory);
        killed.map(|step| step.get("MaxRSS")).find(|size| !["", "0"].contains(size))
    }

    /// The files of its output and of its errors.
    pub fn output_files(&self) -> Vec<PathBuf> {
        if self.get("BatchFlag") == "0" {
            return Vec::new();
        }
        let default = if self.get("ArrayJobId").is_empty() { "slurm-%j.out" } else { "slurm-%A_%a.out" };
        let output = Some(self.get("StdOut")).filter(|name| !name.is_empty()).unwrap_or(default);
        let names = [output, self.get("StdErr")].into_iter().filter(|name| !name.is_empty());
        let mut files = Vec::from_iter(names.map(|name| Path::new(self.get("WorkDir")).join(self.filled(name))));
        files.dedup();
        files
    }

    /// Replaces the symbols of `sbatch --output` as Slurm does for the batch script.
    fn filled(&self, pattern: &str) -> String {
        let or = |name, other| Some(self.get(name)).filter(|value| !value.is_empty()).unwrap_or(other);
        let (mut name, mut rest) = (String::new(), pattern);
        while let Some((before, after)) = rest.split_once('%') {
            let symbol = after.trim_start_matches(|c: char| c.is_ascii_digit());
            let width = after[..after.len() - symbol.len()].parse().unwrap_or(0).min(10);
            let number = |value: &str| format!("{value:0>width$}");
            let mut characters = symbol.chars();
            name += before;
            name += &match characters.next() {
                Some('j' | 'J') => number(self.get("JobId")),
                Some('A') => number(or("ArrayJobId", self.get("JobId"))),
                Some('a') => number(or("ArrayTaskId", "4294967294")),
                Some('n' | 't') => number("0"),
                Some('s') => "batch".to_owned(),
                Some('N') => or("BatchHost", self.get("NodeList")).to_owned(),
                Some('u') => self.get("UserId").split('(').next().unwrap_or_default().to_owned(),
                Some('x') => self.get("JobName").to_owned(),
                Some('%') | None => "%".to_owned(),
                Some(other) => format!("%{other}"),
            };
            rest = characters.as_str();
        }
        name + rest
    }
}

/// Of an array's tasks, the first that went wrong, or else the first that has not ended.
fn most_telling(records: Vec<Record>) -> Option<Record> {
    let siblings = records.len().saturating_sub(1);
    let order = |record: &Record| {
        let interest = match record.state() {
            State::Completed => 2,
            State::Pending | State::Running => 1,
            _ => 0,
        };
        (interest, record.get("ArrayTaskId").parse::<u32>().ok())
    };
    Some(Record { siblings, ..records.into_iter().min_by_key(order)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_stand_in_for_a_field_and_symbols_are_filled_in() {
        let text = "JobId=19 ArrayJobId=17 ArrayTaskId=2 JobName=a JobState=COMPLETED
           UserId=ada(2000) GroupId=ada(2000)
           JobState=FAILED Reason=NonZeroExitCode Dependency=(null)
           WorkDir=/home/ada/my job
           StdErr=logs/%x-%4A_%a.%u.%%.err
           StdOut=/scratch/%j.out";
        let record = Record::from_scontrol(text).unwrap();
        assert_eq!((record.state(), record.id().as_str(), record.get("Dependency")), (State::Failed, "17_2", ""));
        let files = ["/scratch/19.out", "/home/ada/my job/logs/a JobState=COMPLETED-0017_2.ada.%.err"];
        assert_eq!(record.output_files(), files.map(PathBuf::from));
    }
}
