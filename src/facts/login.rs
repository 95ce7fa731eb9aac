//! How an attempt to start the agent on a host went.

use std::net::SocketAddr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Via {
    /// The system's ssh client, as mpirun uses it.
    #[default]
    Ssh,
    /// One Slurm job step.
    Srun,
    /// Grid Engine's tasks, inside one of its jobs.
    Qrsh,
    /// The built-in client, in builds with the `builtin-ssh` feature.
    BuiltinSsh,
}

impl Via {
    /// Whether a scheduler starts the agents, with this shell's environment and no login.
    pub fn is_scheduled(self) -> bool {
        self.scheduler_command().is_some()
    }

    /// The command by which a scheduler starts the agents.
    pub fn scheduler_command(self) -> Option<&'static str> {
        match self {
            Self::Srun => Some("srun"),
            Self::Qrsh => Some("qrsh"),
            Self::Ssh | Self::BuiltinSsh => None,
        }
    }

    /// Whether the agents are the tasks of one step of the allocation, and so have a step's limits.
    pub fn is_step(self) -> bool {
        self == Self::Srun
    }

    /// Whether our logins take the path that the launcher's would.
    pub fn is_launchers_login(self) -> bool {
        self == Self::Ssh
    }
}

/// How far a login had come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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

#[derive(Clone, Debug, Default)]
pub struct Login {
    /// The name given to ssh.
    pub name: String,
    pub millis: u64,
    pub stage: Stage,
    pub address: Option<SocketAddr>,
    pub failure: Option<LoginFailure>,
    /// With `Cause::JumpHost`.
    pub jump_failure: Option<Box<JumpFailure>>,
    /// What the launcher's login would have, and ours went without.
    pub options: Vec<SshOption>,
}

#[derive(Clone, Debug)]
pub struct JumpFailure {
    pub host: JumpHost,
    /// The login to the jump host itself.
    pub login: Login,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JumpHost {
    pub name: String,
    pub user: Option<String>,
    pub port: Option<u16>,
    /// The jump hosts before it, as `-J` takes them.
    pub behind: Option<String>,
    /// ssh is told more about it than this, which is not kept.
    pub has_more_options: bool,
    /// A `ProxyCommand` other than ssh hides which host it is, if there is one at all.
    pub is_hidden: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SshOption {
    StdinNull,
    ForkAfterAuthentication,
    /// Any but the one that runs a command.
    SessionType,
    /// A local or dynamic one, under `ExitOnForwardFailure`.
    Forward {
        listen: String,
        is_free: bool,
    },
    /// ssh would become a master, and cannot make its socket.
    ControlDirectoryMissing(String),
    ControlPathTooLong,
}

#[derive(Clone, Debug)]
pub struct LoginFailure {
    pub cause: Cause,
    /// The last things that ssh and the remote shell said.
    pub said: Vec<String>,
    /// The user cannot change `Login::blamed_file`.
    pub is_file_foreign: bool,
    /// Grid Engine's parallel environment lets the job start no tasks.
    pub forbids_tasks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    /// sshd turned this machine away before its banner, as under `PerSourcePenalties`.
    Penalised,
    /// It never got as far as the host; `Login::jump_failure` says why.
    JumpHost,
    /// A jump host accepted the login, and would not carry it further.
    ForwardingRefused,
    /// A start-up file went on only when its input was closed.
    ReadsInput,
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
#[derive(Clone, Debug)]
pub struct TreeLogin {
    pub parent: super::NodeId,
    pub child: super::NodeId,
    pub login: Login,
}

impl SshOption {
    /// Whether it is about a port or socket that only a new connection opens.
    pub fn binds(&self) -> bool {
        matches!(self, Self::Forward { .. } | Self::ControlDirectoryMissing(_) | Self::ControlPathTooLong)
    }
}

impl Login {
    pub fn cause(&self) -> Option<Cause> {
        self.failure.as_ref().map(|failure| failure.cause)
    }

    pub fn said(&self) -> &[String] {
        self.failure.as_ref().map_or(&[], |failure| &failure.said)
    }

    /// The file that ssh objects to: one with an old host key, or a configuration that others can change.
    pub fn blamed_file(&self) -> Option<&str> {
        self.said().iter().rev().find_map(|line| {
            let old_key = || Some(line.strip_prefix("Offending ")?.split_once(" in ")?.1.rsplit_once(':')?.0);
            line.strip_prefix("Bad owner or permissions on ").or_else(old_key)
        })
    }

    pub fn fail(&mut self, cause: Cause, said: Vec<String>) {
        self.failure = Some(LoginFailure { cause, said, is_file_foreign: false, forbids_tasks: false });
    }
}
