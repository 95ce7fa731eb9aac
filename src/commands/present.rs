//! The options that say how a report is given out.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use crate::output;
use crate::report::{Report, html, junit, nagios, prometheus, table, terminal};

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

impl Present {
    /// Returns the exit status.
    pub fn report(&self, report: &Report) -> Result<u8> {
        let format = self.format.unwrap_or_default();
        self.text(&match format {
            ReportFormat::Table => table::render(report, terminal::width().filter(|_| self.output.is_none())),
            ReportFormat::Json => terminal::json(report),
            ReportFormat::Nagios => nagios::render(report),
            ReportFormat::Prometheus => prometheus::render(report),
            ReportFormat::Junit => junit::render(report),
            ReportFormat::Html => html::render(report),
        })?;
        Ok(if format == ReportFormat::Nagios {
            nagios::exit_status(report)
        } else {
            report.verdict.exit_status(self.strict)
        })
    }

    pub fn text(&self, text: &str) -> Result<()> {
        match &self.output {
            Some(path) => output::write(path, anstream::adapter::strip_str(text).to_string().as_bytes()),
            None => terminal::print(text),
        }
    }
}
