//! Times the user's command on each rank count.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::Timing;
use super::render::duration;
use crate::agent::gate;
use crate::base::text::{command_line, printable};
use crate::report::terminal;

pub const PLACEHOLDER: &str = "{}";

/// Runs `command` with `ranks` for each placeholder. Its output goes to stderr, since stdout is the report's.
pub fn run(command: &[String], ranks: u64) -> Result<Timing> {
    let words: Vec<_> = command.iter().map(|word| word.replace(PLACEHOLDER, &ranks.to_string())).collect();
    let shown = command_line(&words);
    terminal::eprint(&format!("running {}\n", printable(&shown)));
    let started = Instant::now();
    // With no input, the first run cannot use up what the later ones would need.
    let status =
        gate::requested(&words[0]).command().args(&words[1..]).stdin(Stdio::null()).stdout(std::io::stderr()).status();
    let seconds = started.elapsed().as_secs_f64();
    let status = status.with_context(|| format!("cannot run `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed ({status})");
    terminal::eprint(&format!("took {}\n", duration(seconds)));
    Ok(Timing { ranks, seconds })
}
