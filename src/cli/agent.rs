//! `clustercheck agent`: what clustercheck runs on each host. It is not for people.

use anyhow::Result;

use crate::agent;
use crate::agent::wire::SOLE;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = SOLE, allow_hyphen_values = true)]
    tag: String,

    /// Do one job that may hang in the kernel, for an agent that can then abandon it
    #[arg(long, value_enum)]
    child: Option<Child>,

    /// For a child that no variable reaches
    question: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Child {
    Container,
    Inspect,
    Observe,
}

pub fn run(args: Args) -> Result<u8> {
    // Started through /proc/self/exe or the cache, it would show in `ps` under a name that means nothing.
    let _ = rustix::thread::set_name(c"clustercheck");
    match args.child {
        None => agent::serve(&args.tag)?,
        Some(Child::Container) => agent::container::look_as_child(&args.question.unwrap_or_default())?,
        Some(Child::Inspect) => agent::paths::inspect_as_child()?,
        Some(Child::Observe) => agent::observe::look_as_child()?,
    }
    Ok(0)
}
