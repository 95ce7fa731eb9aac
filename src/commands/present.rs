//! The options that say how a report is given out.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::output;
use crate::report::changes::{self, Changes};
use crate::report::{Report, Verdict, html, junit, nagios, prometheus, table, terminal};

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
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

impl Present {
    /// Returns the exit status.
    pub fn report(&self, report: &Report) -> Result<u8> {
        self.report_since(report, None)
    }

    /// A file always gets the whole report, since monitoring reads it afresh. What has changed goes to stdout.
    pub fn report_since(&self, report: &Report, changes: Option<&Changes>) -> Result<u8> {
        let format = self.format.unwrap_or_default();
        let is_silent = self.quiet && changes.map_or(report.verdict == Verdict::Ready, Changes::is_empty);
        let news = changes.filter(|_| self.output.is_some() || format == ReportFormat::Table);
        if self.output.is_some() || (news.is_none() && !is_silent) {
            self.text(&self.render(report, changes))?;
        }
        if let Some(changes) = news.filter(|_| !is_silent) {
            terminal::print(&changes::render(report, changes, terminal::width()))?;
        }
        Ok(if format == ReportFormat::Nagios {
            nagios::exit_status(report)
        } else {
            report.verdict.exit_status(self.strict)
        })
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
