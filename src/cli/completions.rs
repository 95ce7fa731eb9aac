//! `clustercheck completions`: shell completions and the man page, both made from the command line's definition.

use anyhow::Result;
use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;

use super::Cli;
use crate::report::terminal;

/// Print shell completions, or the man page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clustercheck completions bash > ~/.local/share/bash-completion/completions/clustercheck
  clustercheck completions man | man -l -")]
pub struct Args {
    #[arg(value_enum, value_name = "FOR")]
    reader: Reader,
}

#[derive(Clone, Copy, ValueEnum)]
enum Reader {
    Bash,
    Zsh,
    Fish,
    Man,
}

pub fn run(args: Args) -> Result<u8> {
    let (mut command, mut text) = (Cli::command(), Vec::new());
    let mut complete = |shell: Shell| clap_complete::generate(shell, &mut command, "clustercheck", &mut text);
    match args.reader {
        Reader::Bash => complete(Shell::Bash),
        Reader::Zsh => complete(Shell::Zsh),
        Reader::Fish => complete(Shell::Fish),
        Reader::Man => clap_mangen::Man::new(command).render(&mut text)?,
    }
    terminal::print(&String::from_utf8(text)?)?;
    Ok(0)
}
