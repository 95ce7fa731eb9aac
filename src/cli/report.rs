//! `clustercheck report`: judging a saved snapshot, offline.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;

use super::present::{Present, ReportFormat};
use crate::base::output;
use crate::facts::Snapshot;
use crate::report::terminal;
use crate::rules;
use crate::rules::report::Report;
use crate::tools::since;
use crate::tools::since::Difference;

/// Judge and print what --save stored, without contacting any host
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clustercheck hosts.txt --save cluster.json
  clustercheck report cluster.json --format html --output cluster.html
  clustercheck report today.json --since yesterday.json")]
pub struct Args {
    /// A file written by --save, or `-` for stdin
    snapshot: PathBuf,

    /// Show what has changed since this earlier snapshot, as a table or as JSON
    #[arg(long, value_name = "FILE")]
    since: Option<PathBuf>,

    #[command(flatten)]
    present: Present,
}

#[derive(Serialize)]
struct WithDifferences<'a> {
    #[serde(flatten)]
    report: &'a Report,
    differences: &'a [Difference],
}

pub fn run(args: Args) -> Result<u8> {
    let inputs = Vec::from_iter([args.snapshot.clone()].into_iter().chain(args.since.clone()));
    output::ensure_apart(&Vec::from_iter(args.present.output.as_deref()), &inputs)?;
    let snapshot = Snapshot::load(&args.snapshot)?;
    let report = rules::judge(&snapshot).report;
    if let Some(path) = &args.since {
        let old = Snapshot::load(path)?;
        let before = rules::judge(&old).report;
        let differences = since::differences((&old, &before), (&snapshot, &report));
        let text = match args.present.format.unwrap_or_default() {
            ReportFormat::Table if args.present.quiet && differences.is_empty() => String::new(),
            ReportFormat::Table => since::render((&old, &before), &report, &differences),
            ReportFormat::Json => terminal::json(&WithDifferences { report: &report, differences: &differences }),
            _ => bail!("--since prints only a table or JSON"),
        };
        args.present.text(&text)?;
        return Ok(args.present.exit_status(&report));
    }
    // Freeing a large snapshot would take longer than judging it.
    std::mem::forget(snapshot);
    args.present.report(&report)
}
