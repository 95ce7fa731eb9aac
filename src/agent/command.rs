//! Running commands on the agent's host.

use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::gate::Barred;
use super::{Question, gate};
use crate::base::process;
use crate::base::process::Output;

const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// Runs each call, without a shell, side by side.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunAll {
    pub commands: Vec<Call>,
    pub limit: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Call {
    /// The launcher's ssh command, with its arguments.
    Login(Vec<String>),
    /// A file, which may be on a dead mount.
    Read(String),
    /// A program of an installation, which this host's gate must admit.
    Tool { program: String, arguments: Vec<String>, variables: Vec<(String, String)> },
}

impl Call {
    pub fn tool(program: &str, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&word| word.to_owned()).collect();
        Self::Tool { program: program.to_owned(), arguments, variables: Vec::new() }
    }

    pub fn run(&self, limit: Duration, most_bytes: usize) -> Output {
        self.command().map_or_else(Output::not_started, |mut command| process::run(&mut command, limit, most_bytes))
    }

    fn command(&self) -> Result<Command, Barred> {
        match self {
            Self::Login(words) => Ok(unprompted(words)),
            Self::Read(path) => {
                let mut cat = process::system_tool("cat");
                cat.args(["--", path]);
                Ok(cat)
            }
            Self::Tool { program, arguments, variables } => {
                let mut command = gate::admit(program)?.command();
                command.args(arguments).envs(variables.iter().cloned());
                Ok(command)
            }
        }
    }
}

/// An ssh inside a proxy script does not inherit BatchMode. It has no terminal, and these variables deny it a window.
pub fn unprompted(login: &[String]) -> Command {
    let mut command = gate::login_client(login.first().map_or("", String::as_str)).command();
    command.args(login.iter().skip(1)).env("SSH_ASKPASS_REQUIRE", "never").env_remove("DISPLAY");
    command
}

impl Question for RunAll {
    type Answer = Vec<Output>;

    fn budget(&self) -> Duration {
        self.limit * self.commands.len().div_ceil(16) as u32
    }

    fn answer(self) -> Vec<Output> {
        process::map_parallel(&self.commands, |call| call.run(self.limit, MAX_OUTPUT_BYTES))
    }
}
