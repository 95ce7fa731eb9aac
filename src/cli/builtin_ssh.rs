//! `clustercheck builtin-ssh`: the client that `--via builtin-ssh` starts in place of `ssh`. It is not for people.

use crate::survey::connectors::builtin_ssh;

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, default_value_t = 22)]
    port: u16,

    #[arg(short = 'l')]
    user: Option<String>,

    host: String,

    #[arg(allow_hyphen_values = true)]
    command: String,
}

pub fn run(args: Args) -> u8 {
    builtin_ssh::run(&args.host, args.port, args.user.as_deref(), &args.command).unwrap_or_else(|error| {
        builtin_ssh::log(&format!("{error:#}"));
        // As OpenSSH does.
        u8::MAX
    })
}
