//! Running a launcher against a deadline, so that nothing outlives it: not after a hang, and not after Ctrl-C.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::fs::{MemfdFlags, OFlags};
use rustix::process::{Pid, Signal};
use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::sweep;
use crate::agent::listen::random;
use crate::base::{process, text};
use crate::job::Job;

const MAX_OUTPUT_BYTES: u64 = 32 << 20;
/// For a launcher that is told to stop to take its daemons with it.
const GRACE: Duration = Duration::from_millis(1500);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::default();
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
    }
    flag
});

pub struct Launch<'a> {
    job: &'a Job,
    /// Random. It marks this launch's processes, and the lines that its ranks print.
    pub mark: String,
    pub limit: Duration,
    pub variables: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Succeeded,
    Failed,
    Hung,
}

pub struct Outcome {
    pub end: End,
    pub seconds: f64,
    /// What the ranks printed behind the mark.
    pub records: Vec<String>,
    /// Everything else, from both streams.
    pub log: String,
}

/// From now on Ctrl-C and its kin only raise a flag, on which a launch cleans up and fails.
pub fn catch_interrupts() {
    LazyLock::force(&INTERRUPTED);
}

fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// A file with no name, which needs no room on any disk.
pub(super) fn memory_file(contents: &str) -> std::io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create("clustercheck", MemfdFlags::CLOEXEC)?);
    file.write_all(contents.as_bytes())?;
    file.rewind()?;
    Ok(file)
}

/// Whether the child ended before `is_over` said so. It is left unreaped.
pub(super) fn wait(child: &Child, is_over: impl Fn() -> bool) -> bool {
    while !process::has_exited(child) {
        if is_over() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

impl<'a> Launch<'a> {
    pub fn new(job: &'a Job, limit: Duration) -> Self {
        let mark = format!("trial{}", text::hex(&random::<8>()));
        // Open MPI copies its parameters, even unknown ones, to the command line of each daemon.
        let variables = ["OMPI_MCA_clustercheck", "PRTE_MCA_clustercheck"].map(|name| (name, mark.clone())).to_vec();
        Self { job, mark, limit, variables }
    }

    pub fn run(&self, words: &[String]) -> Result<Outcome> {
        catch_interrupts();
        ensure!(!is_interrupted(), "interrupted");
        let output = memory_file("")?;
        rustix::fs::fcntl_setfl(&output, OFlags::APPEND)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(self.variables.iter().cloned()).env("SSH_ASKPASS_REQUIRE", "never");
        // An open pipe, since some Hydras fail when they pass the end of input on to a rank that has gone.
        command.stdin(std::process::Stdio::piped()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let started = Instant::now();
        let mut child = (process::detach(&mut command, Some(Signal::TERM)).spawn())
            .with_context(|| format!("cannot run {}", words[0]))?;
        let length = || output.metadata().map_or(0, |it| it.len());
        let has_ended =
            wait(&child, || is_interrupted() || started.elapsed() > self.limit || length() > MAX_OUTPUT_BYTES);
        let seconds = started.elapsed().as_secs_f64();
        // Read now, because what a launcher says on being stopped is no cause of anything.
        let mut bytes = vec![0; length().min(MAX_OUTPUT_BYTES) as usize];
        let read = output.read_exact_at(&mut bytes, 0);

        let traces = sweep::traces(&self.mark, started.elapsed());
        if !has_ended {
            let stopping = Instant::now();
            let _ = rustix::process::kill_process(Pid::from_child(&child), Signal::TERM);
            wait(&child, || stopping.elapsed() > GRACE);
        }
        sweep::here(&traces);
        process::signal_group(&child, Signal::KILL);
        let end = match has_ended {
            true if child.wait().is_ok_and(|status| status.success()) => End::Succeeded,
            true => End::Failed,
            false => End::Hung,
        };
        // Even after a success, at which Open MPI 5 sometimes leaves a session directory.
        sweep::elsewhere(self.job, &traces);
        ensure!(!is_interrupted(), "interrupted; the trial job was ended");
        read?;
        let (records, log) = self.sort_lines(&text::decode(&bytes));
        Ok(Outcome { end, seconds, records, log })
    }

    fn sort_lines(&self, output: &str) -> (Vec<String>, String) {
        let (mut records, mut log, prefix) = (Vec::new(), String::new(), format!("{}\t", self.mark));
        // A launcher that prints a daemon's command line prints the job's keys with it.
        let may_hold_key = |line: &str| ["precondition_transports", "control-code"].iter().any(|it| line.contains(it));
        for line in output.lines().filter(|line| !may_hold_key(line)) {
            match line.split_once(&prefix) {
                Some((_, record)) => records.push(record.to_owned()),
                None => log.extend([line.trim_matches('\0'), "\n"]),
            }
        }
        (records, log)
    }
}

impl Outcome {
    /// The fields of each record of one kind.
    pub fn records_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
        let fields = self.records.iter().filter_map(move |record| record.strip_prefix(kind)?.strip_prefix('\t'));
        fields.map(|fields| fields.split('\t').collect())
    }
}
