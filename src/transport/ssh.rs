//! The system's ssh: how to call it, and what its log means.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::process::Command;

use crate::hosts::Host;
use crate::snapshot::{Cause, Login, Stage};
use crate::text::shorten;

const MOST_SAID: usize = 30;

/// `client` is the launcher's own ssh command. Its options come first, because ssh keeps the first value.
pub fn command(client: &[String], host: &Host, name: &str, remote_command: &str) -> Vec<String> {
    let (program, options) = client.split_first().map_or(("ssh", &[][..]), |(program, options)| (program, options));
    let mut words = vec![program.to_owned()];
    let is_openssh = program.rsplit('/').next().is_some_and(|name| name.contains("ssh"));
    if is_openssh {
        // Neither changes whether a login succeeds: one forbids prompts, and the other shows how far it came.
        words.extend(["-o", "BatchMode=yes", "-o", "LogLevel=DEBUG1"].map(String::from));
    }
    // Launchers often pass -q, which would hide the reason for a failure.
    words.extend(options.iter().filter(|option| *option != "-q").cloned());
    if is_openssh {
        words.extend(["-x", "-T"].map(String::from));
    }
    words.extend(host.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
    words.extend(host.user.iter().flat_map(|user| ["-l".to_owned(), user.clone()]));
    words.extend([name.to_owned(), remote_command.to_owned()]);
    words
}

/// A jump host's ssh does not inherit BatchMode. It has no terminal, and these variables deny it a window.
pub fn unprompted(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("SSH_ASKPASS_REQUIRE", "never").env_remove("DISPLAY");
    command
}

/// Follows one login through what ssh and the remote shell print.
#[derive(Default)]
pub struct Transcript {
    pub stage: Stage,
    pub address: Option<SocketAddr>,
    pub proxied: bool,
    key_accepted: bool,
    said: VecDeque<String>,
}

impl Transcript {
    pub fn reach(&mut self, stage: Stage) {
        self.stage = self.stage.max(stage);
    }

    pub fn hear(&mut self, line: &str) {
        let debug = line.strip_prefix("debug1: ");
        let starts = |prefix: &str| debug.unwrap_or(line).starts_with(prefix);
        if starts("Connecting to ") {
            self.reach(Stage::Connecting);
            self.address = parse_address(line);
        } else if starts("Connection established") {
            self.reach(Stage::Connected);
        } else if starts("Executing proxy command") {
            self.proxied = true;
        } else if starts("Remote protocol version") {
            self.reach(Stage::Greeted);
        } else if starts("Server accepts key") {
            self.key_accepted = true;
        } else if starts("Authenticated to ")
            || starts("Authentication succeeded")
            || starts("mux_client_request_session")
        {
            self.reach(Stage::Accepted);
        } else if debug.is_none() && !line.is_empty() && !starts("Transferred: ") && !starts("Bytes per second") {
            if self.said.len() == MOST_SAID {
                self.said.pop_front();
            }
            self.said.push_back(shorten(line, 300));
        }
    }

    /// sshd sheds logins in this way past its `MaxStartups`.
    pub fn was_shed(&self) -> bool {
        let signs = ["_exchange_identification", "Exceeded MaxStartups", "Session open refused"];
        self.stage < Stage::Greeted && self.cause_of_exit() == Cause::Closed && self.mentions(&signs)
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        self.said.iter().any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
    }

    pub fn cause_of_exit(&self) -> Cause {
        let account = [
            "account is currently not available",
            "Access denied",
            "account has expired",
            "password has expired",
            "Password change required",
            "System is booting up",
            "System is going down",
            "Too many logins",
        ];
        let password_offered = |line: &String| {
            line.split_once("Permission denied (")
                .is_some_and(|(_, it)| it.contains("password") || it.contains("keyboard"))
        };
        let before_login: [(&[&str], Cause); 8] = [
            (
                &[
                    "Bad owner or permissions",
                    "Bad configuration option",
                    "bad configuration options",
                    "command-line and remote command",
                ],
                Cause::BadConfiguration,
            ),
            (
                &["Could not resolve hostname", "Name or service not known", "failure in name resolution"],
                Cause::Unresolvable,
            ),
            (&["No route to host", "Network is unreachable", "Host is down"], Cause::NoRoute),
            (&["Connection refused"], Cause::Refused),
            (&["timed out"], Cause::TimedOut),
            (&["HOST IDENTIFICATION HAS CHANGED", "has changed and you", "REVOKED HOST KEY"], Cause::HostKeyChanged),
            (&["Host key verification failed"], Cause::HostKeyUnknown),
            (&["Too many authentication failures"], Cause::KeyRefused),
        ];
        let known = before_login.iter().find(|(phrases, _)| self.mentions(phrases)).map(|&(_, cause)| cause);
        match known {
            _ if self.stage >= Stage::Shell => Cause::AgentCannotRun,
            _ if self.mentions(&account) => Cause::AccountRefused,
            _ if self.stage == Stage::Accepted => Cause::Closed,
            // With a changed key that the user's policy tolerates, the login goes on to fail for another reason.
            Some(cause) if !self.mentions(&["Permission denied ("]) => cause,
            _ if self.said.iter().any(password_offered) => Cause::PasswordWanted,
            _ if self.mentions(&["Permission denied ("]) => Cause::KeyRefused,
            _ if self.key_accepted => Cause::AccountRefused,
            _ => Cause::Closed,
        }
    }

    /// Why we are giving up on a login that is still running.
    pub fn cause_of_silence(&self) -> Cause {
        if matches!(self.stage, Stage::Connecting | Stage::Connected) { Cause::TimedOut } else { Cause::Silent }
    }

    pub fn into_login(self, name: &str, millis: u64, failure: Option<Cause>) -> Login {
        let mut login =
            Login { name: name.to_owned(), millis, stage: self.stage, address: self.address, failure: None };
        if let Some(cause) = failure {
            login.fail(cause, self.said.into());
        }
        login
    }
}

/// From "Connecting to node2 [10.1.0.2] port 22.".
fn parse_address(line: &str) -> Option<SocketAddr> {
    let (address, port) = line.split_once('[')?.1.split_once("] port ")?;
    Some(SocketAddr::new(address.parse().ok()?, port.trim_end_matches('.').parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(log: &str) -> Transcript {
        let mut transcript = Transcript::default();
        log.lines().for_each(|line| transcript.hear(line));
        transcript
    }

    #[test]
    fn tells_the_refusals_apart() {
        for (log, cause) in [
            ("u@a: Permission denied (publickey).", Cause::KeyRefused),
            ("u@a: Permission denied (publickey,password).", Cause::PasswordWanted),
            ("debug1: Server accepts key: id\nConnection closed by 192.0.2.1 port 22", Cause::AccountRefused),
            ("Access denied by pam_slurm_adopt: you have no active jobs on this node", Cause::AccountRefused),
            ("Authenticated to a\ncurl: Connection refused", Cause::Closed),
            (
                "channel 0: open failed: connect failed: No route to host\nkex_exchange_identification: closed",
                Cause::NoRoute,
            ),
        ] {
            assert_eq!(heard(log).cause_of_exit(), cause, "{log}");
        }
    }

    #[test]
    fn only_an_unexplained_early_close_is_worth_another_try() {
        assert!(heard("kex_exchange_identification: read: Connection reset by peer").was_shed());
        assert!(!heard("connect failed: Connection refused\nkex_exchange_identification: closed").was_shed());
    }
}
