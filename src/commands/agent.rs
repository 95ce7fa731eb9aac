//! `clustercheck agent`: what clustercheck runs on each host. It is not for people.

use anyhow::Result;

use crate::agent;
use crate::transport::wire::SOLE;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = SOLE, allow_hyphen_values = true)]
    tag: String,

    #[arg(long)]
    inspect: bool,
}

pub fn run(args: Args) -> Result<u8> {
    // Started through /proc/self/exe or the cache, it would show in `ps` under a name that means nothing.
    let _ = rustix::thread::set_name(c"clustercheck");
    if args.inspect { agent::paths::inspect_as_child() } else { agent::serve(&args.tag) }.map(|()| 0)
}
