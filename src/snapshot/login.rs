//! How an attempt to start the agent on a host went.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    /// The system's ssh client, as mpirun uses it.
    #[default]
    Ssh,
    /// One Slurm job step.
    Srun,
    /// The built-in client, in builds with the `builtin-ssh` feature.
    BuiltinSsh,
}

/// How far a login had come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The client has said nothing of its progress.
    #[default]
    Started,
    Connecting,
    Connected,
    /// sshd has sent its banner.
    Greeted,
    Accepted,
    /// The start-up files have run, and so has our command.
    Shell,
    Agent,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Login {
    /// The name given to ssh.
    pub name: String,
    pub millis: u64,
    pub stage: Stage,
    pub address: Option<SocketAddr>,
    pub failure: Option<LoginFailure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoginFailure {
    pub cause: Cause,
    /// The last things that ssh and the remote shell said.
    pub said: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NoClient,
    BadConfiguration,
    Unresolvable,
    NoRoute,
    Refused,
    TimedOut,
    /// It fell silent, and a full-size packet to its sshd vanished where a small one arrived.
    LargePacketsLost,
    HostKeyUnknown,
    HostKeyChanged,
    KeyRefused,
    PasswordWanted,
    AccountRefused,
    /// Ended by the other side for no stated reason; `Login::stage` says when.
    Closed,
    /// Given up on; `Login::stage` says where it stood.
    Silent,
    AgentCannotRun,
    /// The agent answered, and later died, froze or talked nonsense.
    AgentLost,
    /// This process ran out of time or of open files first.
    NotTried,
}

/// A login from one node to another, which the launcher's spawn tree needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TreeLogin {
    pub parent: super::NodeId,
    pub child: super::NodeId,
    pub login: Login,
}

impl Login {
    pub fn cause(&self) -> Option<Cause> {
        self.failure.as_ref().map(|failure| failure.cause)
    }

    pub fn said(&self) -> &[String] {
        self.failure.as_ref().map_or(&[], |failure| &failure.said)
    }

    pub fn fail(&mut self, cause: Cause, said: Vec<String>) {
        self.failure = Some(LoginFailure { cause, said });
    }
}
