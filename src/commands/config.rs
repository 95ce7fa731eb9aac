//! The configuration file, which fills in what the command line leaves unsaid.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::preflight::Args;
use super::present::ReportFormat;
use crate::declared::{Library, Threshold, standard_folders};
use crate::hosts::HostList;
use crate::mpi::command;
use crate::snapshot::{Accepted, PortRange, Via};
use crate::text;
use crate::yaml::{self, Parsed, Words};

/// Where a site's own settings and checks come from.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Site checks and settings")]
pub struct Site {
    /// Read hosts, options, thresholds and accepted findings from this file
    /// [default: config.yaml in ~/.config/clustercheck, or else in /etc/clustercheck]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Also load the YAML checks in this directory or file; may be repeated
    #[arg(long, value_name = "DIR")]
    pub checks: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Keys {
    hostfile: Option<PathBuf>,
    hosts: Option<Words>,
    mpi: Option<String>,
    #[serde(deserialize_with = "yaml::any_case")]
    via: Option<Via>,
    fanout: Option<NonZeroU16>,
    login_timeout: Option<Parsed<Duration>>,
    timeout: Option<Parsed<Duration>>,
    agent: Option<String>,
    all_logins: bool,
    paths: Words,
    ports: Ports,
    only: Words,
    skip: Words,
    #[serde(deserialize_with = "yaml::any_case")]
    format: Option<ReportFormat>,
    output: Option<PathBuf>,
    strict: bool,
    quiet: bool,
    state: Option<PathBuf>,
    checks: Words,
    thresholds: BTreeMap<String, Threshold>,
    accept: Vec<Accepted>,
}

#[derive(Default)]
pub struct Config {
    pub path: Option<PathBuf>,
    text: String,
    keys: Keys,
}

/// One port or range, or several in a list or between commas.
#[derive(Default, Deserialize)]
#[serde(try_from = "Words")]
struct Ports(Vec<PortRange>);

impl TryFrom<Words> for Ports {
    type Error = String;

    fn try_from(words: Words) -> Result<Self, String> {
        words.0.iter().flat_map(|word| word.split(',')).map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Site {
    pub fn config(&self) -> Result<Config> {
        let standard = || standard_folders().iter().rev().map(|it| it.join("config.yaml")).find(|it| it.exists());
        let Some(path) = self.config.clone().or_else(standard) else { return Ok(Config::default()) };
        let (name, text) = (path.to_string_lossy(), yaml::read_trusted(&path)?);
        let keys: Option<Keys> = yaml_serde::from_str(&text).map_err(|error| yaml::located(&name, &text, &error))?;
        let config = Config { path: Some(path), text, keys: keys.unwrap_or_default() };
        if config.keys.hostfile.is_some() && config.keys.hosts.is_some() {
            bail!("{}: give `hosts` or `hostfile`, not both", config.place("hostfile"));
        }
        Ok(config)
    }

    /// Every declared check, with the configuration's thresholds.
    pub fn library(&self, config: &Config) -> Result<Library> {
        let configured = config.keys.checks.0.iter().map(|folder| config.resolve(Path::new(folder)));
        let mut library = Library::load(&configured.chain(self.checks.iter().cloned()).collect::<Vec<_>>())?;
        for Accepted { code, reason, .. } in &config.keys.accept {
            let hint = || text::suggestion(code, library.codes());
            ensure!(
                library.codes().any(|it| it == code),
                "{}: there is no code `{code}`{}",
                config.place(code),
                hint()
            );
            ensure!(!reason.trim().is_empty(), "{}: give a reason for accepting `{code}`", config.place(code));
        }
        for (id, threshold) in &config.keys.thresholds {
            library.adjust(id, threshold).with_context(|| config.place(id))?;
        }
        Ok(library)
    }
}

impl Config {
    /// The file, and the first line that holds `word`.
    fn place(&self, word: &str) -> String {
        let line = self.text.lines().position(|line| line.split('#').next().is_some_and(|it| it.contains(word)));
        format!("{}:{}", self.path.as_deref().unwrap_or(Path::new("")).display(), line.unwrap_or(0) + 1)
    }

    /// A path is relative to the file, since cron's working directory is no concern of the site's.
    fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::var_os("HOME")) {
            (Ok(rest), Some(home)) => Path::new(&home).join(rest),
            _ => self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(path),
        }
    }

    /// Fills in `args`, and returns the accepted findings that apply to this run.
    pub fn fill(&self, args: &mut Args) -> Vec<Accepted> {
        let (keys, is_named) = (&self.keys, args.site.config.is_some());
        let resolve = |path: &Option<PathBuf>| path.as_deref().map(|path| self.resolve(path));
        let reach = &mut args.hosts.reach;
        reach.fanout = reach.fanout.or(keys.fanout.map(NonZeroU16::get));
        reach.login_timeout = reach.login_timeout.or(keys.login_timeout.as_ref().map(|it| it.value));
        reach.timeout = reach.timeout.or(keys.timeout.as_ref().map(|it| it.value));
        reach.agent = reach.agent.take().or(keys.agent.clone());
        reach.all_logins |= keys.all_logins;

        let has_launch_line = !matches!(command::launch_line(&args.work.command), Ok(None));
        let is_allocated = || !matches!(HostList::from_allocation(&super::plan::environment()), Ok(None));
        let has_own_hosts = args.local
            || has_launch_line
            || args.hosts.hostfile.is_some()
            || args.hosts.list.is_some()
            || (!is_named && is_allocated());
        if !has_own_hosts {
            args.hosts.hostfile = resolve(&keys.hostfile);
            args.hosts.list = keys.hosts.as_ref().map(|hosts| hosts.0.join(","));
        }
        // A standard file that names hosts describes the site's watch over them. Somebody's own job must not write
        // that watch's files, nor be called ready because the site lives with a dead node.
        if !is_named && has_own_hosts && (keys.hostfile.is_some() || keys.hosts.is_some()) {
            return if args.local { keys.accept.clone() } else { Vec::new() };
        }
        args.hosts.reach.via = args.hosts.reach.via.or(keys.via);
        args.hosts.mpi = args.hosts.mpi.take().or(keys.mpi.clone().filter(|_| !has_launch_line));
        if args.work.paths.is_empty() {
            args.work.paths = keys.paths.0.clone();
        }
        if args.work.ports.is_empty() {
            args.work.ports = keys.ports.0.clone();
        }
        if args.only.is_empty() && args.skip.is_empty() {
            (args.only, args.skip) = (keys.only.0.clone(), keys.skip.0.clone());
        }
        // A listing, or a report in another format, must not replace the file that monitoring reads.
        if !args.dry_run && args.present.format.is_none_or(|format| Some(format) == keys.format) {
            args.present.format = keys.format;
            args.present.output = args.present.output.take().or(resolve(&keys.output));
            args.present.quiet |= keys.quiet;
            args.state = args.state.take().or(resolve(&keys.state));
        }
        args.present.strict |= keys.strict;
        keys.accept.clone()
    }
}
