//! The command line: one file for each command.

mod explain;
mod scaling;

use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};

use crate::report::Verdict;
use crate::report::terminal::{self, RED};
use crate::text::printable;

#[derive(Parser)]
#[command(name = "clustercheck", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Explain(explain::Args),
    Scaling(scaling::Args),
}

/// The formats of every command but the preflight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
}

pub fn main() -> ExitCode {
    let status = match Cli::parse().command {
        Command::Explain(args) => explain::run(args),
        Command::Scaling(args) => scaling::run(args),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        terminal::eprint(&format!("{RED}error:{RED:#} {}\n", printable(&format!("{error:#}"))));
        Verdict::Unknown.exit_status(false)
    }))
}
