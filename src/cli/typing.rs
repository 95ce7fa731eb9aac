//! What people type out of habit, or by mistake.

use std::ffi::OsString;

use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::Cli;
use crate::base::text::{printable, suggestion};

/// mpirun's users type `-np`, which clap would read as `-n p`, and `--hostfile` before a hostfile.
pub fn ours(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut own: Vec<OsString> = arguments.collect();
    let command = own.split_off(own.iter().position(|word| word == "--").unwrap_or(own.len()));
    own.iter_mut().filter(|word| *word == "-np").for_each(|word| *word = "-n".into());
    // `explain` has a log in that place, and an option of that name.
    if own.get(1).is_none_or(|word| word != "explain") {
        own.retain(|word| word != "--hostfile");
    }
    [own, command].concat()
}

/// For a stray word, which is most often a program, or follows a misspelt command.
pub fn hint(error: &clap::Error, arguments: &[OsString]) -> Option<String> {
    let ContextValue::String(stray) =
        error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand))?
    else {
        return None;
    };
    let first = arguments.get(1)?.to_string_lossy();
    let is_stray = matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::ArgumentConflict)
        && (!stray.starts_with('-') || first.starts_with("mpi"));
    let cli = Cli::command();
    let commands = cli.get_subcommands().filter(|it| !it.is_hide_set()).map(clap::Command::get_name);
    let meant = suggestion(&first, commands.filter(|name| *name != first));
    is_stray.then(|| match meant.is_empty() {
        true => "\nA program, or a whole mpirun line, goes after `--`: clustercheck hosts.txt -- ./solver\n".to_owned(),
        false => format!("\nThere is no command `{}`{meant}\n", printable(&first)),
    })
}
