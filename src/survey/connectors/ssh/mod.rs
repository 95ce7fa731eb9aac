//! The system's ssh: how to call it, and what its log means.

mod arguments;
mod attempt;
mod config;
mod jumps;
mod logins;
mod route;
mod transcript;

use std::process::Command;

pub use self::jumps::{Admission, Gates, THROUGH_ONE_SERVER, in_waves};
pub use self::logins::Ssh;
pub use self::route::{Route, Target};
pub use self::transcript::Transcript;

/// FreeIPA's ProxyCommand only fetches the host's key, and then connects straight to it.
const FREEIPA_PROXY: &str = "sss_ssh_knownhostsproxy";

/// An ssh inside a proxy script does not inherit BatchMode. It has no terminal, and these variables deny it a window.
pub fn unprompted(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("SSH_ASKPASS_REQUIRE", "never").env_remove("DISPLAY");
    command
}
