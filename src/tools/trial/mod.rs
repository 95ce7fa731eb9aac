//! Tiny real jobs under the user's own launcher. They need no agent: each rank is `/bin/sh` with a script.

mod build;
pub mod judge;
pub mod launch;
pub mod probe;
pub mod render;
pub mod spawn;
mod sweep;
mod wiring;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use tempfile::TempDir;

use self::launch::{End, Launch};
use self::wiring::Wire;
use crate::agent::machine::hostname;
use crate::base::process::which;
use crate::base::scratch::Remover;
use crate::base::text;
use crate::job::hosts::{Dialect, Host, Source, host_key};
use crate::job::{Family, Job, LauncherFile, hosts};
use crate::rules::finding::Finding;
use crate::rules::report::{SCHEMA_VERSION, Verdict};

#[derive(Serialize)]
pub struct Trial {
    pub schema_version: u32,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub mpi: String,
    pub launch_host: String,
    /// Without the ranks' program.
    pub command: String,
    pub end: End,
    pub seconds: f64,
    pub ranks_asked: usize,
    pub ranks: Vec<Wire>,
    pub messages: Messages,
}

#[derive(Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Messages {
    Passed {
        by: String,
    },
    Failed {
        by: String,
    },
    /// Each rank took itself for the whole job.
    Alone {
        by: String,
    },
    NotTried {
        reason: String,
    },
}

/// The launcher in use, and a directory on this machine that goes when the trial ends.
struct Stage<'a> {
    job: &'a Job,
    title: &'a str,
    launcher: &'a LauncherFile,
    family: Family,
    folder: TempDir,
    _remover: Option<Remover>,
}

impl<'a> Stage<'a> {
    fn new(job: &'a Job) -> Result<Self> {
        let none = "a trial needs the mpirun of Open MPI, MPICH or Intel MPI; load yours, or name it with --mpi";
        let (mpi, launcher) = job.mpi.as_ref().zip(job.launcher()).context(none)?;
        let family =
            launcher.version.as_ref().map(|it| it.family).or(mpi.flavor.map(|it| it.family())).context(none)?;
        launch::catch_interrupts();
        let make = |base: PathBuf| tempfile::Builder::new().prefix("clustercheck-trial-").tempdir_in(base).ok();
        let folder = [std::env::temp_dir(), "/dev/shm".into(), ".".into()].into_iter().find_map(make);
        let folder = folder.context("no directory can be written")?;
        Ok(Self { job, title: &mpi.title, launcher, family, _remover: Remover::watch(folder.path()), folder })
    }

    fn write_hosts(&self, name: &str, hosts: &[Host]) -> Result<String> {
        let dialect = if self.family == Family::OpenMpi { Dialect::OpenMpi } else { Dialect::Hydra };
        let path = self.folder.path().join(name);
        crate::base::output::write(&path, hosts::write(hosts, dialect).as_bytes())?;
        Ok(path.to_string_lossy().into_owned())
    }

    /// One rank on each host, with the user's own file if there is one, since it may be what is wrong.
    fn command(&self, ranks: usize) -> Result<Vec<String>> {
        let list = &self.job.hosts;
        let hostfile = match &list.source {
            Source::File { path, .. } if list.path().is_some() && Path::new(path).is_file() => Some(path.clone()),
            Source::File { .. } | Source::Argument => Some(self.write_hosts("hosts", &list.hosts)?),
            Source::Allocation(_) | Source::ThisMachine => None,
        };
        let (option, spread): (&str, &[&str]) = match self.family {
            Family::OpenMpi if ranks > list.hosts.len() => ("--hostfile", &["--oversubscribe", "--bind-to", "none"]),
            Family::OpenMpi => ("--hostfile", &["--map-by", "node", "--bind-to", "none"]),
            Family::Mpich | Family::Intel => ("-f", &["-ppn", "1"]),
        };
        let mut words = vec![launcher_word(self.launcher)];
        words.extend(hostfile.into_iter().flat_map(|path| [option.to_owned(), path]));
        words.extend(spread.iter().map(|&word| word.to_owned()).chain(["-n".to_owned(), ranks.to_string()]));
        Ok(words)
    }
}

/// The launcher as a user would type it. Open MPI behaves differently when it is called by its full path.
pub fn launcher_word(launcher: &LauncherFile) -> String {
    let name = launcher.path.rsplit('/').next().unwrap_or_default();
    let is_on_path = which(name).is_some_and(|found| found == Path::new(&launcher.path));
    if is_on_path { name.to_owned() } else { launcher.path.clone() }
}

/// As far as can be told without an agent or a name server.
fn is_this_machine(name: &str) -> bool {
    match name.parse::<IpAddr>() {
        Ok(address) => if_addrs::get_if_addrs().unwrap_or_default().iter().any(|own| own.ip() == address),
        Err(_) => [host_key(&hostname()).as_str(), "localhost"].contains(&host_key(name).as_str()),
    }
}

/// Time enough for a healthy launch on this many hosts.
pub fn default_limit(hosts: usize) -> Duration {
    Duration::from_secs(20 + hosts as u64 / 10)
}

pub fn run(job: &Job, limit: Duration) -> Result<Trial> {
    let stage = Stage::new(job)?;
    let ranks_asked = job.hosts.hosts.len().max(2);
    let messenger = build::compile(&stage).or_else(|reason| build::benchmark(&stage, ranks_asked).ok_or(reason));
    let command = stage.command(ranks_asked)?;
    let mut launch = Launch::new(job, limit);
    // Inside an allocation Intel MPI would otherwise ignore -ppn.
    launch.variables.push(("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "0".to_owned()));
    let rank = probe::command(&launch, messenger.as_ref().map_or(&[], |it| &it.words));
    let outcome = launch.run(&[&command[..], &rank].concat())?;
    let sightings = probe::sightings(&outcome);
    let messages = match messenger {
        Ok(messenger) => judge::messages(messenger, &outcome, ranks_asked),
        Err(reason) => Messages::NotTried { reason },
    };
    let findings = judge::findings(job, &outcome, &sightings, &messages, ranks_asked);
    Ok(Trial {
        schema_version: SCHEMA_VERSION,
        verdict: Verdict::of(&findings),
        findings,
        mpi: stage.title.to_owned(),
        launch_host: hostname(),
        command: text::command_line(&command),
        end: outcome.end,
        seconds: outcome.seconds,
        ranks_asked,
        ranks: sightings.iter().map(Wire::of).collect(),
        messages,
    })
}
