//! `clustercheck report`: judging a saved snapshot, offline.

use std::path::PathBuf;

use anyhow::Result;

use super::present::Present;
use crate::base::output;
use crate::facts::Snapshot;
use crate::rules;

/// Judge and print what --save stored, without contacting any host
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clustercheck hosts.txt --save cluster.json
  clustercheck report cluster.json --format html --output cluster.html")]
pub struct Args {
    /// A file written by --save, or `-` for stdin
    snapshot: PathBuf,

    #[command(flatten)]
    present: Present,
}

pub fn run(args: Args) -> Result<u8> {
    output::ensure_apart(&Vec::from_iter(args.present.output.as_deref()), std::slice::from_ref(&args.snapshot))?;
    let snapshot = Snapshot::load(&args.snapshot)?;
    let report = rules::judge(&snapshot).report;
    // Freeing a large snapshot would take longer than judging it.
    std::mem::forget(snapshot);
    args.present.report(&report)
}
