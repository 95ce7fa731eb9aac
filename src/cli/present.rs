//! The options that say how a report is given out.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use regex::Regex;
use serde::Serialize;

use crate::base::output;
use crate::report::changes::Changes;
use crate::report::{changes, html, junit, nagios, prometheus, table, terminal};
use crate::rules::report::{Report, Verdict};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Output")]
pub struct Present {
    /// How to print the report [default: table]
    #[arg(long, value_enum)]
    pub format: Option<ReportFormat>,

    /// Replace this file with the report, atomically, instead of printing it
    #[arg(long, short = 'o', value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Exit 1 if the verdict is degraded
    #[arg(long)]
    pub strict: bool,

    /// Print nothing when the verdict is ready; with --state, when nothing has changed
    #[arg(long, short)]
    pub quiet: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    #[default]
    Table,
    Json,
    Nagios,
    Prometheus,
    Junit,
    Html,
}

#[derive(Serialize)]
struct WithChanges<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<&'a Changes>,
}

/// Whether the file starts as a report does, in any format.
pub fn is_report(path: &Path) -> bool {
    const STARTS: &str = concat!(
        r#"(?s)\A(\d+ hosts?, \d+ slots? · |\{\s*"schema_version"[^{]*"verdict"|"#,
        r#"CLUSTERCHECK [A-Z]+: |\# HELP clustercheck_|<.*(<title>|<testsuites name=")clustercheck)"#
    );
    let mut head = Vec::new();
    let was_read = File::open(path).and_then(|file| file.take(512).read_to_end(&mut head)).is_ok();
    was_read && Regex::new(STARTS).expect("the pattern is valid").is_match(&String::from_utf8_lossy(&head))
}

impl Present {
    /// Returns the exit status.
    pub fn report(&self, report: &Report) -> Result<u8> {
        self.write_file(report, None)?;
        terminal::print(&self.for_stdout(report, None))?;
        Ok(self.exit_status(report))
    }

    /// A file always gets the whole report, since monitoring reads it afresh.
    pub fn write_file(&self, report: &Report, changes: Option<&Changes>) -> Result<()> {
        self.output.as_ref().map_or(Ok(()), |_| self.text(&self.render(report, changes)))
    }

    /// What has changed, the whole report, or nothing.
    pub fn for_stdout(&self, report: &Report, changes: Option<&Changes>) -> String {
        let is_silent = self.quiet && changes.map_or(report.verdict == Verdict::Ready, Changes::is_empty);
        let tells_news = self.output.is_some() || self.format.unwrap_or_default() == ReportFormat::Table;
        match changes {
            _ if is_silent => String::new(),
            Some(changes) if tells_news => changes::render(report, changes, terminal::width()),
            _ if self.output.is_some() => String::new(),
            _ => self.render(report, changes),
        }
    }

    /// For stdout, when the file cannot be written.
    /// It goes to a mail or a journal, where markup and metrics say little.
    pub fn instead_of_file(&self, report: &Report, changes: Option<&Changes>) -> String {
        match self.format {
            Some(ReportFormat::Json | ReportFormat::Nagios) => self.render(report, changes),
            _ => table::render(report, terminal::width()),
        }
    }

    pub fn exit_status(&self, report: &Report) -> u8 {
        match self.format {
            Some(ReportFormat::Nagios) => nagios::exit_status(report),
            _ => report.verdict.exit_status(self.strict),
        }
    }

    /// Nagios reads only stdout, so it is told there why a run has no report.
    pub fn failure(&self, reason: &str) {
        if self.format == Some(ReportFormat::Nagios) {
            let _ = terminal::print(&nagios::failure(reason));
        }
    }

    fn render(&self, report: &Report, changes: Option<&Changes>) -> String {
        match self.format.unwrap_or_default() {
            ReportFormat::Table => table::render(report, terminal::width().filter(|_| self.output.is_none())),
            ReportFormat::Json => terminal::json(&WithChanges { report, changes }),
            ReportFormat::Nagios => nagios::render(report),
            ReportFormat::Prometheus => prometheus::render(report),
            ReportFormat::Junit => junit::render(report),
            ReportFormat::Html => html::render(report),
        }
    }

    pub fn text(&self, text: &str) -> Result<()> {
        match &self.output {
            Some(path) => output::write(path, anstream::adapter::strip_str(text).to_string().as_bytes()),
            None => terminal::print(text),
        }
    }
}
